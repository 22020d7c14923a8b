import { createHash } from 'node:crypto';

export type JsonObject = Record<string, unknown>;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** The value at a path, or undefined where the path ends early. */
export function valueAt(root: unknown, path: readonly (string | number)[]): unknown {
  return path.reduce((value, step) => {
    if (Array.isArray(value)) return typeof step === 'number' ? (value[step] as unknown) : undefined;
    return isObject(value) && Object.hasOwn(value, step) ? value[step] : undefined;
  }, root);
}

export function mapValues<T, R>(map: Record<string, T>, change: (value: T, key: string) => R): Record<string, R> {
  return Object.fromEntries(Object.entries(map).map(([key, value]) => [key, change(value, key)]));
}

export function pickBy<T>(map: Record<string, T>, keeps: (value: T, key: string) => boolean): Record<string, T> {
  return Object.fromEntries(Object.entries(map).filter(([key, value]) => keeps(value, key)));
}

/** JSON with sorted keys, so that equal data gives equal text. */
export function canonicalJson(value: unknown): string {
  return JSON.stringify(value, (_key, inner: unknown) =>
    isObject(inner) ? Object.fromEntries(Object.entries(inner).sort(([a], [b]) => (a < b ? -1 : 1))) : inner,
  );
}

/** The SHA-256 of that text, in hex. */
export function hashOf(value: unknown): string {
  return createHash('sha256').update(canonicalJson(value)).digest('hex');
}

export function sameJson(a: unknown, b: unknown): boolean {
  return a === b || canonicalJson(a) === canonicalJson(b);
}

/** The value after a JSON merge patch (RFC 7386). */
export function withMergePatch(value: unknown, patch: unknown): unknown {
  if (!isObject(patch)) return patch;
  const patched = mapValues(patch, (inner, key) => withMergePatch(valueAt(value, [key]), inner));
  return pickBy({ ...(isObject(value) ? value : {}), ...patched }, (inner) => inner !== null);
}

/** The JSON merge patch that turns one value into the other. It leaves out the fields that stay as they are. */
export function mergePatchBetween(before: unknown, after: unknown): unknown {
  if (!isObject(before) || !isObject(after)) return after ?? null;
  const keys = Object.keys({ ...before, ...after }).filter((key) => !sameJson(before[key], after[key]));
  return Object.fromEntries(keys.map((key) => [key, mergePatchBetween(before[key], after[key])]));
}
