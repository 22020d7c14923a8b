import { posix } from 'node:path';
import type { Checkout } from '../checkout.ts';
import { Expression, openHcl, type HclFile } from './expression.ts';
import { ANY_KEY } from './parse.ts';

/** An expression, and the folder of the module whose variables and locals it sees. */
export interface Scoped {
  expression: Expression;
  folder: string;
}

/** Where a value is written. Null stands for a caller that leaves it unset, and `computed` for one that is not text. */
export type Origin = (Scoped & { computed?: true }) | null;

const MAX_STEPS = 2000;
const AUTOMATIC = /(^|\/)terraform\.tfvars$|\.auto\.tfvars$/;

/** Follows variables and locals to where their values are written: one place for each caller or tfvars file. */
export class Resolver {
  private readonly checkout: Checkout;
  private steps = 0;

  constructor(checkout: Checkout) {
    this.checkout = checkout;
  }

  origins(start: Scoped, path: readonly string[] = []): Origin[] {
    this.steps = 0;
    const found = this.follow(start, path, 0);
    return [...new Map(found.map((origin) => [origin?.expression.place.id, origin])).values()];
  }

  /** The text of an expression that is the same for every caller. */
  constant(start: Scoped, path: readonly string[] = []): string | undefined {
    const texts = new Set(this.origins(start, path).map((origin) => origin?.expression.place.text));
    return texts.size === 1 ? [...texts][0] : undefined;
  }

  /** The file of the checkout that a call of `file` or `templatefile` reads. */
  fileReadBy({ expression, folder }: Scoped): string | undefined {
    const [first] = expression.items;
    if (!first || !/^(template)?file$/.test(expression.callee ?? '')) return undefined;
    const name = this.constant({ expression: first, folder })?.replace(/^\$\{path\.(module|root)\}\/?/, '');
    return this.checkout.find(folder, name ?? '');
  }

  private follow(at: Scoped, path: readonly string[], depth: number): Origin[] {
    const { node } = at.expression;
    const computed: Origin[] = [{ ...at, computed: true }];
    if (depth > 40 || (this.steps += 1) > MAX_STEPS) return computed;
    const next = (expression: Expression | undefined, rest: readonly string[], folder = at.folder): Origin[] =>
      expression ? this.follow({ expression, folder }, rest, depth + 1) : [null];
    switch (node.kind) {
      case 'reference':
        return this.referenced([...node.path, ...path], at.folder, next) ?? computed;
      case 'call':
        return this.called(at, path, next) ?? computed;
      case 'literal':
        return this.literal(at, path, next);
      case 'other':
        return computed;
      default:
        return path.length === 0 ? [at] : inside(at.expression, path, next);
    }
  }

  private literal(at: Scoped, path: readonly string[], next: Next): Origin[] {
    const { value } = at.expression.place;
    const [, reference] = /^\$\{((?:var|local)\.[\w.-]+)\}$/.exec(String(value)) ?? [];
    const found = reference && this.referenced([...reference.split('.'), ...path], at.folder, next);
    return found || (value === null || path.length > 0 ? [null] : [at]);
  }

  /** For a reference inside a string. */
  originsOf(reference: string, folder: string): Origin[] {
    const next: Next = (expression, rest, inner = folder) =>
      expression ? this.origins({ expression, folder: inner }, rest) : [null];
    return this.referenced(reference.split('.'), folder, next) ?? [];
  }

  private called({ expression }: Scoped, path: readonly string[], next: Next): Origin[] | undefined {
    const { items } = expression;
    const firstSet = (candidates: (() => Origin[])[]): Origin[] =>
      candidates.reduce<Origin[]>((found, candidate) => orElse(found, candidate), [null]);
    const each = items.map((item) => () => next(item, path));
    switch (expression.callee) {
      case 'try':
      case 'coalesce':
        return firstSet(each);
      case 'merge':
        return path.length > 0 ? firstSet(each.toReversed()) : undefined;
      case 'lookup': {
        const key = items[1]?.node.kind === 'literal' ? String(items[1].place.value) : ANY_KEY;
        return firstSet([() => next(items[0], [key, ...path]), () => next(items[2], path)]);
      }
      case '?':
        return each.flatMap((branch) => branch());
      default:
        return undefined;
    }
  }

  private referenced([scope, name = '', ...path]: string[], folder: string, next: Next): Origin[] | undefined {
    const files = this.filesNaming(this.checkout.filesIn(folder), /\.(tf|tofu)$|terragrunt\.hcl$/, name);
    if (scope === 'local') {
      const local = files.flatMap((file) => file.blocks(/^locals$/)).findLast((block) => block.at(name));
      return local && next(local.at(name), path, folder);
    }
    const [variable] = files.flatMap((file) => new Expression(file, []).at(`variable.${name}`, 0) ?? []);
    if (scope !== 'var' || !variable) return undefined;
    const fallback = (): Origin[] => next(variable.at('default'), path, folder);
    const given = this.arguments(folder, name).flatMap((argument) =>
      argument ? next(argument.expression, path, argument.folder) : fallback(),
    );
    const found = orElse(given, () => next(optionalDefault(variable, path), [], folder));
    return variable.at('default') || found.some(Boolean) ? found : undefined;
  }

  /** What each caller of a module gives for a variable, and what its own tfvars files do. */
  private arguments(folder: string, name: string): (Scoped | undefined)[] {
    const callers = this.callersOf(folder).map(({ expression, ...scope }) => {
      const argument = expression.at(name);
      return argument && { ...scope, expression: argument };
    });
    const own = this.checkout
      .cached('tfvars files', () => this.checkout.paths.filter((path) => path.endsWith('.tfvars')))
      .filter((path) => this.isFor(folder, path));
    const valueIn = (path: string): Scoped | undefined => {
      const expression = this.filesNaming([path], /./, name).map((file) => new Expression(file, []).at(name))[0];
      return expression && { expression, folder };
    };
    const automatic = own.filter((path) => posix.dirname(path) === folder && AUTOMATIC.test(path));
    const inOrder = automatic.toSorted((a, b) => Number(a.includes('.auto.')) - Number(b.includes('.auto.')));
    const base = inOrder.map(valueIn).findLast(Boolean);
    const named = own.filter((path) => !automatic.includes(path)).map(valueIn);
    if (callers.length > 0) return [...callers, ...[base, ...named].filter(Boolean)];
    return [...(base || named.length === 0 ? [base] : []), ...named.map((value) => value ?? base)];
  }

  /** A tfvars file belongs to the nearest module above it. One that has none may serve any. */
  private isFor(folder: string, path: string): boolean {
    for (let above = posix.dirname(path); ; above = posix.dirname(above)) {
      if (this.checkout.filesIn(above).some((file) => /\.(tf|tofu)$/.test(file))) return above === folder;
      if (above === posix.dirname(above)) return true;
    }
  }

  callersOf(folder: string): Scoped[] {
    return this.checkout.cached('calls of modules', () => this.calls()).filter(({ target }) => target === folder);
  }

  private calls(): (Scoped & { target: string })[] {
    return this.filesNaming(this.checkout.mentioning, /\.(tf|tofu)$|terragrunt\.hcl$/, 'source').flatMap((file) => {
      const own = posix.dirname(file.path);
      return file.blocks(/^module\.|^terraform$/).flatMap((block) => {
        const source = block.at('source')?.place.text ?? '';
        const target = /^\.\.?(\/|$)/.test(source) ? posix.join(own, source) : /^\$\{\w+\}\/+(.*)/.exec(source)?.[1];
        const expression = block.block === 'terraform' ? new Expression(file, []).at('inputs') : block;
        if (target === undefined || !expression) return [];
        return [{ expression, folder: own, target: posix.join(target, '.').replace(/\/$/, '') }];
      });
    });
  }

  private filesNaming(paths: readonly string[], kind: RegExp, name: string): HclFile[] {
    const real = paths.filter((path) => kind.test(path)).flatMap((path) => this.checkout.find('.', path) ?? []);
    return real
      .filter((path) => this.checkout.read(path).includes(name))
      .flatMap((path) => openHcl(this.checkout, path) ?? []);
  }
}

type Next = (expression: Expression | undefined, path: readonly string[], folder?: string) => Origin[];

function orElse(found: Origin[], fallback: () => Origin[]): Origin[] {
  return found.includes(null) ? [...found.filter(Boolean), ...fallback()] : found;
}

function inside(expression: Expression, [step = '', ...rest]: readonly string[], next: Next): Origin[] {
  return (step === ANY_KEY ? expression.keys : [step]).flatMap((key) => next(expression.at(key), rest));
}

/** The default in a type such as `object({ version = optional(string, "1.0.14") })`. */
function optionalDefault(variable: Expression, path: readonly string[]): Expression | undefined {
  const type = path.reduce(
    (outer, step) => (outer?.callee === 'optional' ? outer.at(0) : outer)?.at(0, step),
    variable.at('type'),
  );
  return type?.callee === 'optional' ? type.at(1) : undefined;
}
