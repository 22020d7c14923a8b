import { Problem } from '../../api/problem.ts';
import { isObject, valueAt, type JsonObject } from '../../lib/json.ts';

// Nothing here changes its input: YAML anchors make one object appear at several keys.

export type Values = JsonObject;

/** The value of a chart key such as `settings.clusterName`. No part of a chart key holds a dot. */
export function valueOf(values: unknown, key: string): unknown {
  return valueAt(values, key.split('.'));
}

/** Undefined removes the key. */
export function withKey(values: Values, key: string, value: unknown): Values {
  return withPath(values, key.split('.'), value);
}

/** Undefined removes the key, and each map above it that this leaves empty. */
export function withPath(values: Values, path: readonly string[], value: unknown): Values {
  if (value === undefined && valueAt(values, path) === undefined) return values;
  const [head = '', ...rest] = path;
  const inner = rest.length > 0 ? withPath(asMap(valueAt(values, [head])), rest, value) : value;
  const { [head]: _old, ...others } = values;
  return inner === undefined || (rest.length > 0 && isBlank(inner)) ? others : { ...values, [head]: inner };
}

export function asMap(value: unknown): JsonObject {
  return isObject(value) ? value : {};
}

export function asList(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

/** What a Helm template's `with` and `or` pass over. */
export function isBlank(value: unknown): boolean {
  return typeof value === 'object' && value !== null ? Object.keys(value).length === 0 : !value;
}

/** The text that a template prints for a scalar. */
export function textOf(value: unknown): string | undefined {
  return typeof value === 'string' || typeof value === 'number' || typeof value === 'boolean' ? `${value}` : undefined;
}

/** Equality as rendered: `1` is `"1"`, and a null or an empty map is as good as nothing. */
export function sameInEffect(a: unknown, b: unknown): boolean {
  if (typeof a !== 'object' && typeof b !== 'object') return (textOf(a) ?? '') === (textOf(b) ?? '');
  if (textOf(a) || textOf(b)) return false;
  const [left, right] = [{ ...(a ?? {}) }, { ...(b ?? {}) }];
  return keysOfBoth(left, right).every((key) => {
    const [x, y] = [valueAt(left, [key]), valueAt(right, [key])];
    // Inside a map, such as a node selector, an empty string is a value.
    return (x === '') === (y === '') && sameInEffect(x, y);
  });
}

export function keysOfBoth(a: JsonObject, b: JsonObject): string[] {
  return [...new Set([...Object.keys(a), ...Object.keys(b)])];
}

/** A path for people to read, written as `helm --set` takes it. */
export function keyOf(path: readonly string[]): string {
  return path.map((part) => part.replaceAll('.', '\\.')).join('.');
}

/** Undefined for text that is not JSON. */
export function parsedJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

const MAX_DEPTH = 100;

/** All that reads values recurses, so they pass here first. `holder` names where they come from. */
export function refuseDeepValues(values: unknown, holder: string): void {
  const isTooDeep = (value: unknown, depth: number): boolean =>
    typeof value === 'object' &&
    value !== null &&
    (depth > MAX_DEPTH || Object.values(value).some((inner) => isTooDeep(inner, depth + 1)));
  if (!isTooDeep(values, 1)) return;
  throw new Problem({
    code: 'InputInvalid',
    object: holder,
    cause: `The Helm values there are nested deeper than the limit of ${MAX_DEPTH} levels`,
    remedy: "Remove the deeply nested value; Karpenter's chart reads nothing that deep",
  });
}
