import { Refusal } from '../../api/problem.ts';
import { canonicalJson, isObject, mapValues, type JsonObject } from '../../lib/json.ts';
import { convertObject, isConvertible } from './convert-object.ts';
import { provisionerPath } from './moved-fields.ts';
import { classNameOf, hasVariable, nameOf, textAt } from './names.ts';
import { placeKubelets } from './place-kubelets.ts';
import { DECIDING_VARIABLE } from './schemas.ts';
import type { ConvertOptions, Draft, Notes, Path } from './types.ts';

export { isConvertible } from './convert-object.ts';
export { planKubeletMove, type KubeletMove } from './kubelet-move.ts';
export { carriedField, convertedPath, MOVED_FIELDS, POOL_KUBELET_PATHS } from './moved-fields.ts';
export { KUBELET_ANNOTATION, REFERENCE_ANNOTATION, UBUNTU_ANNOTATION } from './names.ts';
export type { ConvertOptions } from './types.ts';

export interface Conversion {
  /** In the order of the input; a new class follows the object that it is made from. */
  objects: JsonObject[];
  /** For each object, the index of its input, and of the pool whose kubelet settings it took. */
  origins: { index: number; kubeletFrom?: number }[];
  warnings: string[];
}

export class ConversionRefusal extends Refusal {
  /** Each with the index of its input. */
  readonly causes: { index: number; message: string }[];

  constructor(causes: ConversionRefusal['causes']) {
    super(causes.map(({ message }) => message).join('\n'));
    this.causes = causes;
  }
}

/** Converts pools and classes of any age so that they behave as before. Throws one Refusal, a line for each cause. */
export function convertObjects(inputs: JsonObject[], options: ConvertOptions): Conversion {
  const warnings = inputs.map((): string[] => []);
  const causes: ConversionRefusal['causes'] = [];
  const [classNames, variables] = [classNamesOf(inputs), new Variables()];
  const notes = inputs.map((input, index): Notes => {
    const say = (path: Path, message: string): string => `${subjectOf(input, index, path, options)}: ${message}`;
    return {
      warn: (path, message) => warnings[index]?.push(say(path, message)),
      refuse: (path, message) => causes.push({ index, message: say(path, message) }),
    };
  });
  const converted = inputs.flatMap((given, index) => {
    const input =
      isConvertible(given) && /(alpha|beta)\d$/.test(String(given.apiVersion)) ? variables.hide(given, index) : given;
    return convertObject({ input, index, options, notes: notes[index] as Notes, classNames });
  });
  refuseTwins(converted, options);
  for (const draft of converted) draft.kubelet = variables.restore(draft.kubelet, draft.index);
  const drafts = options.to === 'v1' ? placeKubelets(converted, inputs, options) : converted;
  const objects = drafts.map(({ object, index, kind }) => (kind ? variables.restore(object, index) : object));
  const refused = new Set(causes.map(({ index }) => index));
  for (const { index, path } of variables.deciding().filter((one) => !refused.has(one.index))) {
    notes[index]?.refuse(path, `${path.join('.')} ${DECIDING_VARIABLE}`);
  }
  if (causes.length > 0) throw new ConversionRefusal(causes.sort((a, b) => a.index - b.index));
  return {
    objects,
    origins: drafts.map(({ index, kubeletFrom }) => ({ index, kubeletFrom })),
    warnings: warnings.flat(),
  };
}

/** The names of classes that exist or are referred to. */
function classNamesOf(inputs: JsonObject[]): Set<string> {
  const names = inputs.filter(isConvertible).map((input) => {
    if (input.kind === 'Provisioner') return textAt(input, ['spec', 'providerRef', 'name']) ?? '';
    return input.kind === 'NodePool' ? classNameOf(input) : nameOf(input);
  });
  return new Set(names);
}

function subjectOf(input: JsonObject, index: number, path: Path, { locate }: ConvertOptions): string {
  const place = locate?.(index, input.kind === 'Provisioner' ? provisionerPath(path) : path);
  const name = [textAt(input, ['metadata', 'namespace']), nameOf(input)].filter(Boolean).join('/');
  return `${place ? `${place}: ` : ''}${textAt(input, ['kind']) ?? 'object'} ${name}`.trimEnd();
}

/** Two objects of one kind and name in one file would overwrite each other. */
function refuseTwins(drafts: Draft[], { fileOf }: ConvertOptions): void {
  const seen = new Set<string>();
  for (const { kind, object, index, notes } of drafts.filter(({ kind }) => kind)) {
    const key = JSON.stringify([fileOf?.(index), kind, nameOf(object)]);
    if (seen.has(key))
      notes.refuse(
        ['metadata', 'name'],
        `an earlier object also gives ${kind} ${nameOf(object)}. Remove or rename one.`,
      );
    seen.add(key);
  }
}

/** A noncharacter, which no real value holds. */
const MARK = '\uFDD0';

const STAND_INS: [field: RegExp, standIn: (text: string) => unknown][] = [
  [/^(values|clusterDNS)$/, (text) => [text]],
  [/^requirements$/, (key) => [{ key, operator: 'Exists' }]],
  [/^(taints|startupTaints)$/, (key) => [{ key, effect: 'NoSchedule' }]],
  [/SelectorTerms$/, (id) => [{ id }]],
  [/^blockDeviceMappings$/, (deviceName) => [{ deviceName }]],
  [/^budgets$/, (nodes) => [{ nodes }]],
  [/^metadata$/, (text) => ({ labels: { [text]: '' } })],
  [
    /^(labels|annotations|tags|limits|resources|\w+Reserved|eviction(Hard|Soft|SoftGracePeriod))$/,
    (text) => ({ [text]: '' }),
  ],
];

/**
 * Lets a `${variable}` take the place of a list or a map. It is converted as one with a single marked entry. If that
 * comes out unchanged, the variable decided nothing and is put back.
 */
export class Variables {
  private readonly byStandIn = new Map<string, { variable: string; index: number; path: Path; isBack?: true }>();

  hide(input: JsonObject, index: number): JsonObject {
    const visit = (value: unknown, path: Path): unknown => {
      if (Array.isArray(value)) return value.map((item, step) => visit(item, [...path, step]));
      if (isObject(value)) return mapValues(value, (item, key) => visit(item, [...path, key]));
      const isEntryOfMap = /^(labels|annotations|tags)$|Selector$/.test(String(path.at(-2)));
      if (typeof value !== 'string' || !hasVariable(value) || isEntryOfMap) return value;
      const standIn = STAND_INS.find(([field]) => field.test(String(path.at(-1))))?.[1](MARK + value);
      const key = canonicalJson(standIn ?? null);
      if (standIn) this.byStandIn.set(`${index} ${key}`, { variable: value, index, path });
      return standIn ?? value;
    };
    return { ...input, spec: visit(input.spec, ['spec']) };
  }

  restore<Value>(value: Value, index: number): Value {
    if (this.byStandIn.size === 0 || typeof value !== 'object' || value === null) return value;
    const key = canonicalJson(value);
    const found = this.byStandIn.get(`${index} ${key}`);
    if (found) return Object.assign(found, { isBack: true }).variable as Value;
    if (Array.isArray(value)) return value.map((item: unknown) => this.restore(item, index)) as Value;
    return mapValues(value as JsonObject, (item) => this.restore(item, index)) as Value;
  }

  /** The variables whose content the conversion would have to know. */
  deciding(): { index: number; path: Path }[] {
    return [...this.byStandIn.values()].filter(({ isBack }) => !isBack);
  }
}
