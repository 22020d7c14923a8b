import { posix } from 'node:path';
import { CRD_CHART } from '../../karpenter/names.ts';
import { isBlank, type Values } from '../../karpenter/values/tree.ts';
import { CannotEdit, type Checkout } from '../checkout.ts';
import { openHcl, type Expression } from '../hcl/expression.ts';
import { loadHclParser } from '../hcl/parse.ts';
import { Resolver, type Origin, type Scoped } from '../hcl/resolve.ts';
import { attributesOf, toHcl } from '../hcl/rewrite.ts';
import { chartNamed, crdChartBeside, IN_THE_REPOSITORY, pinAt, plainText } from '../layout.ts';
import type { Layout, NewCrdChart, Pin, Release } from '../layout.ts';
import { referenceTo } from '../masks.ts';
import { fileText, type Place } from '../place.ts';
import {
  FILE_NOT_READ,
  unreadableValues,
  valuesAt,
  valuesInSetList,
  valuesInText,
  type ValueSource,
} from '../value-sources.ts';

/** `helm_release` in the syntax of either major version of the provider. Other modules are only reported. */
export const terraform: Layout = {
  async find(checkout) {
    const blocks = await terraformBlocks(checkout, /helm_release|\bchart\w*\s*=/, /^(resource\.helm_release|module)\./);
    return blocks.flatMap((block) => new TerraformRelease(checkout, block).releases());
  },
};

/** The parser is loaded only for a checkout that needs it. */
export async function terraformBlocks(checkout: Checkout, text: RegExp, block: RegExp): Promise<Expression[]> {
  const files = checkout.mentioning.filter((file) => /\.(tf|tofu)$/.test(file) && text.test(checkout.read(file)));
  if (files.length > 0) await loadHclParser();
  return files.flatMap((file) => openHcl(checkout, file)?.blocks(block) ?? []);
}

/** What a release of the CRD chart shares with the controller's. */
const SHARED = /^(count|for_each|provider|depends_on|namespace|create_namespace|repository(_\w+)?)$/;

/** For charts that have no value with which to keep their CRDs. */
const NEVER_DESTROY = `  lifecycle {
    prevent_destroy = true # Deleting the CRDs would delete every node.
  }
`;

/** The arguments of one Helm release: a resource's own, or a map that a module is given. */
export class TerraformRelease {
  private readonly checkout: Checkout;
  private readonly resolver: Resolver;
  private readonly block: Expression;
  private readonly folder: string;

  constructor(checkout: Checkout, block: Expression) {
    this.checkout = checkout;
    this.resolver = new Resolver(checkout);
    this.block = block;
    this.folder = posix.dirname(block.file.path);
  }

  releases(): Release[] {
    const { block } = this;
    const address = this.constant('chart');
    const isModule = block.block.startsWith('module.');
    // A chart that is computed is known only by the name of its block.
    const isComputed = block.at('chart') !== undefined && plainText(address) === undefined;
    const chart =
      chartNamed(address) ??
      (isComputed
        ? chartNamed(
            block.block
              .replaceAll('.', '/')
              .replace('_', '-')
              .replace(/_crds?$/, '-crd'),
          )
        : undefined);
    if (!chart || (isModule && this.callsOwnRelease())) return [];
    const obstacle = isModule ? 'what that module does with its inputs is not known' : this.obstacleOfChart(address);
    const argument = isModule ? block.keys.find((key) => /^(chart|helm)\w*_version$/.test(key)) : 'version';
    const pins = this.pins([argument ?? 'chart_version']);
    return pins.map((pin) => ({
      layout: isModule ? 'terraform-module' : 'terraform',
      chart,
      title: block.block.replace(/^resource\./, ''),
      declared: block.place,
      pin,
      environment: environmentOf(pin, pins),
      releaseName: this.constant('name'),
      namespace: this.constant('namespace'),
      values: this.values([], pin),
      obstacle,
      addCrdChart: (crds) => this.addCrdChart(crds, address ?? ''),
      remainingWork: this.remainingWork(pin, ['version']),
    }));
  }

  private obstacleOfChart(address = ''): string | undefined {
    if (!chartNamed(address)) return 'its chart is computed';
    return this.block.at('repository') || /^oci:|^\$\{(?!path)|^\w[\w-]*\/[\w-]+$/.test(address)
      ? undefined
      : IN_THE_REPOSITORY;
  }

  /** Such a module's `helm_release` is found where it is written. */
  private callsOwnRelease(): boolean {
    const files = this.checkout.filesIn(
      posix.join(this.folder, this.block.at('source')?.place.text ?? '', '.').replace(/\/$/, ''),
    );
    return files.some(
      (file) => this.checkout.mentioning.includes(file) && this.checkout.read(file).includes('"helm_release"'),
    );
  }

  constant(...path: string[]): string | undefined {
    const origins = this.origins(path).map((origin) => origin?.expression.place.text);
    const texts = [...new Set(origins)];
    return texts.length === 1 ? (path[0] === 'chart' ? texts[0] : plainText(texts[0])) : undefined;
  }

  origins(path: readonly string[]): Origin[] {
    return this.resolver.origins(this.scoped(this.block), path);
  }

  pins(path: readonly string[]): Pin[] {
    return this.origins(path).flatMap((origin): Pin[] => {
      if (!origin) return [{ place: this.block.place.at(...path), obstacle: this.obstacleToAdding(path) }];
      const { place } = origin.expression;
      const prefixed = /^v\$\{([\w.-]+)\}$/.exec(place.text ?? '')?.[1];
      const inner = prefixed ? this.resolver.originsOf(prefixed, origin.folder).flatMap((one) => one ?? []) : [];
      return inner.length > 0
        ? inner.map((one) => ({ ...pinAt(one.expression.place), prefixedAt: place }))
        : [pinAt(place)];
    });
  }

  private obstacleToAdding(path: readonly string[]): string | undefined {
    const isComputed = path.some((_, end) => typeof this.block.place.at(...path.slice(0, end + 1)).value === 'string');
    return isComputed ? 'its version comes from a variable that nothing in this checkout sets' : undefined;
  }

  /** `above` leads from the block to the map that holds `values` and `set`. */
  values(above: readonly string[], pin: Pin): ValueSource[] {
    const argument = (name: string): Origin => this.nearest(this.origins([...above, name]), pin);
    const listed = argument('values');
    const sets = ['set', 'set_list', 'set_sensitive', 'set_wo'].flatMap((name) => {
      const [given, dynamic] = [argument(name), this.block.at(...above, `dynamic.${name}`)];
      return [
        ...(given ? this.flattened(given, pin).flatMap(({ expression }) => valuesInSetList(expression.place)) : []),
        ...(dynamic ? [unreadableValues(dynamic.place, 'a dynamic block')] : []),
      ];
    });
    if (!listed) return [newValues(this.block.place.at(...above, 'values')), ...sets];
    const items = this.flattened(listed, pin).flatMap(({ expression, folder }) =>
      expression.node.kind === 'list'
        ? expression.items.map((item) => this.valuesIn({ expression: item, folder }, pin))
        : [unreadableValues(expression.place, 'a computed list of values')],
    );
    return [...items, ...sets];
  }

  /** The lists that `concat` and its like put together. */
  private flattened(list: Scoped, pin: Pin, depth = 0): Scoped[] {
    if (!['concat', 'compact', 'distinct'].includes(list.expression.callee ?? '') || depth > 10) return [list];
    return list.expression.items.flatMap((expression) => {
      const origin = this.nearest(this.resolver.origins({ ...list, expression }), pin, expression);
      return origin ? this.flattened(origin, pin, depth + 1) : [];
    });
  }

  /** Of the values that several environments give, the one beside the pin. */
  private nearest(origins: Origin[], pin: Pin, written: Expression = this.block): Origin {
    const found = origins.flatMap((origin) => origin ?? []);
    const filled = found.filter(({ expression }) => !isBlank(expression.place.value));
    const beside = filled.filter(({ expression }) => expression.file.path === pin.place.file);
    const own = beside.filter(({ expression }) =>
      pin.place.id.startsWith(`${expression.file.path}/${expression.block}/`),
    );
    const [only] = [own, beside, filled].find((some) => some.length === 1) ?? [];
    return only ?? (filled.length === 0 ? (found[0] ?? null) : { ...this.scoped(written), computed: true });
  }

  private valuesIn(item: Scoped, pin: Pin): ValueSource {
    const { place } = item.expression;
    const origin = this.nearest(this.resolver.origins(item), pin);
    const { expression, folder } = origin ?? item;
    const [first] = expression.items;
    if (first && /^(yaml|json)encode$/.test(expression.callee ?? '')) {
      const map = this.nearest(this.resolver.origins({ expression: first, folder }), pin);
      if (map?.expression.node.kind === 'object') return valuesAt(map.expression.place);
    }
    const file = this.resolver.fileReadBy({ expression, folder });
    const text = file
      ? fileText(this.checkout, file, expression.callee === 'file' ? 'go' : 'terraform')
      : expression.text;
    return text ? valuesInText(this.checkout, text, place) : unreadableValues(place, descriptionOf(expression));
  }

  private addCrdChart(crds: NewCrdChart, address: string): void {
    const { block } = this;
    const shared = block.keys.filter((key) => SHARED.test(key)).map((key) => [key, block.place.at(key).value]);
    const name = this.appendCrdRelease(crds, {
      ...(Object.fromEntries(shared) as Values),
      chart: crdChartBeside(address),
      version: block.place.at('version').value,
    });
    block.place.at('skip_crds').set(true);
    if (crds.goesFirst) block.place.at('depends_on').append(referenceTo(`helm_release.${name}`));
  }

  /** Returns the name of the new resource. */
  appendCrdRelease({ values }: NewCrdChart, { count, for_each, provider, depends_on, ...rest }: Values): string {
    const own = this.block.block.startsWith('resource.') ? this.block.block.split('.').at(-1) : 'karpenter';
    const name = `${own}_crd`;
    const isTaken = this.checkout
      .filesIn(this.folder)
      .some((file) => file.endsWith('.tf') && this.checkout.read(file).includes(`"helm_release" "${name}"`));
    if (isTaken) throw new CannotEdit(`helm_release.${name} exists already`);
    const paragraphs = [
      attributesOf({ count, for_each, provider }, '  '),
      attributesOf({ name: CRD_CHART, ...rest }, '  '),
      isBlank(values) ? '' : `  values = [yamlencode(${toHcl(values, '  ')})]\n`,
      attributesOf({ depends_on }, '  '),
      values.additionalAnnotations ? '' : NEVER_DESTROY,
    ];
    this.block.file.appendBlock(`resource "helm_release" "${name}" {\n${paragraphs.filter(Boolean).join('\n')}}\n`);
    return name;
  }

  /** `path` leads from the block to its version. */
  remainingWork({ place }: Pin, path: readonly string[]): (version: string) => string[] {
    const hadPrefix = place.text?.startsWith('v');
    const variable = /\/variable\.([\w-]+)\//.exec(place.id)?.[1];
    const advice = `This is the default of variable ${variable}. If a caller, a tfvars file or a TF_VAR_ variable outside this checkout sets it, change that too.`;
    return (version) => [
      ...(variable ? [`${String(place)}: ${advice}`] : []),
      ...(hadPrefix && !version.startsWith('v') ? this.otherUsesOfVersion(path) : []),
    ];
  }

  private otherUsesOfVersion(path: readonly string[]): string[] {
    const reference = /\b(var|local)\.[\w.-]+/.exec(this.block.at(...path)?.source ?? '')?.[0];
    if (!reference) return [];
    const isUse = (line: string): boolean =>
      line.split(/[^\w.-]+/).includes(reference) && !/^\s*(#|\/\/|(chart_)?version\s*=)/.test(line);
    const advice = `This uses ${reference} too, which has lost its v, as charts do from 0.35 on. Karpenter's Git tags still have one. If this needs it, write v\${${reference}}.`;
    return this.checkout
      .filesIn(this.folder)
      .filter((file) => /\.(tf|tofu)$/.test(file))
      .flatMap((file) =>
        this.checkout
          .read(file)
          .split('\n')
          .flatMap((line, index) => (isUse(line) ? `${file}:${index + 1}: ${advice}` : [])),
      );
  }

  private scoped(expression: Expression): Scoped {
    return { expression, folder: this.folder };
  }
}

function descriptionOf({ callee = '' }: Expression): string {
  return /^(template)?file$/.test(callee) ? FILE_NOT_READ : 'a computed value';
}

/** The key or the module's name that tells a pin from the others in its file. */
export function environmentOf({ place }: Pin, all: readonly Pin[]): string | undefined {
  const other = all.find((pin) => pin.place.file === place.file && pin.place.id !== place.id)?.place.id.split('/');
  return other && place.id.split('/').find((step, index) => step !== other[index] && !/^\d+$/.test(step));
}

/** A `values` argument that is not there yet. */
function newValues(place: Place): ValueSource {
  const indent = '  '.repeat(place.path.length);
  let written: Values = {};
  return {
    ...valuesAt(place),
    form: 'absent',
    read: () => (place.value === undefined ? {} : written),
    write(values) {
      place.set([referenceTo(`yamlencode(${toHcl(values, indent)})`)]);
      written = values;
    },
  };
}
