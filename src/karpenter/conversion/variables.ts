import { canonicalJson, isObject, type JsonObject } from '../../lib/json.ts';
import { hasVariable } from './names.ts';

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
  private readonly byStandIn = new Map<
    string,
    { variable: string; index: number; path: (string | number)[]; isBack?: true }
  >();

  hide(input: JsonObject, index: number): JsonObject {
    const visit = (value: unknown, path: (string | number)[]): unknown => {
      if (Array.isArray(value)) return value.map((item, step) => visit(item, [...path, step]));
      if (isObject(value))
        return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, visit(item, [...path, key])]));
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
    return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, this.restore(item, index)])) as Value;
  }

  /** The variables whose content the conversion would have to know. */
  deciding(): { index: number; path: (string | number)[] }[] {
    return [...this.byStandIn.values()].filter(({ isBack }) => !isBack);
  }
}
