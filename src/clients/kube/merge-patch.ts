import { isObject, sameJson } from '../../lib/json.ts';

/** The JSON merge patch that turns one value into exactly the other. */
export function mergePatchBetween(before: unknown, after: unknown): unknown {
  if (!isObject(before) || !isObject(after)) return after ?? null;
  const keys = new Set([...Object.keys(before), ...Object.keys(after)]);
  return Object.fromEntries([...keys].map((key) => [key, mergePatchBetween(before[key], after[key])]));
}

/** The same without the fields that stay as they are, for people to read. */
export function leastMergePatch(before: unknown, after: unknown): unknown {
  if (!isObject(before) || !isObject(after)) return after ?? null;
  const keys = Object.keys({ ...before, ...after }).filter((key) => !sameJson(before[key], after[key]));
  return Object.fromEntries(keys.map((key) => [key, leastMergePatch(before[key], after[key])]));
}
