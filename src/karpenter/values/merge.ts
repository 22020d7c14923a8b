import { canonicalJson, isObject, mapValues, pickBy, valueAt, type JsonObject } from '../../lib/json.ts';
import { keyOf, keysOfBoth, sameInEffect, type Values } from './tree.ts';

/** Merges as Helm merges two files: maps key by key, all else whole. A null stays, to delete the chart's default. */
export function mergeValues(base: Values, overrides: Values): Values {
  return mapValues({ ...base, ...overrides }, (over, key) => {
    const under = valueAt(base, [key]);
    if (over === undefined) return under;
    return isObject(under) && isObject(over) ? mergeValues(under, over) : over;
  });
}

/** What a template sees of one key. */
export function overDefault(fallback: unknown, given: unknown): unknown {
  return withoutNulls(mergeValues({ key: fallback }, { key: given })).key;
}

function withoutNulls(map: JsonObject): JsonObject {
  const kept = pickBy(map, (value) => value !== null && value !== undefined);
  return mapValues(kept, (value) => (isObject(value) ? withoutNulls(value) : value));
}

/** The least that must be given for a default to become `wanted`; undefined when it is that already. */
export function overrideFor(fallback: unknown, wanted: unknown): unknown {
  if (sameInEffect(fallback, wanted)) return undefined;
  if (!isObject(fallback) || !isObject(wanted)) return wanted ?? null;
  const entries = keysOfBoth(wanted, fallback).map((key): [string, unknown] => {
    const [under, over] = [valueAt(fallback, [key]), valueAt(wanted, [key])];
    return [key, under === undefined ? over : overrideFor(under, over)];
  });
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

export interface ValuesDiff {
  added: string[];
  removed: string[];
  changed: string[];
}

/** Sorted key paths, never values. A list counts as one value. */
export function diffValues(before: Values, after: Values): ValuesDiff {
  const [old, next] = [new Map(leavesOf(before, [])), new Map(leavesOf(after, []))];
  return {
    added: [...next.keys()].filter((key) => !old.has(key)).sort(),
    removed: [...old.keys()].filter((key) => !next.has(key)).sort(),
    changed: [...next.keys()].filter((key) => old.has(key) && old.get(key) !== next.get(key)).sort(),
  };
}

export function changedKeys(before: Values, after: Values): string[] {
  const { added, removed, changed } = diffValues(before, after);
  return [...added, ...removed, ...changed].sort();
}

function leavesOf(map: JsonObject, above: readonly string[]): [string, string][] {
  return Object.entries(map).flatMap(([key, value]): [string, string][] =>
    isObject(value) ? leavesOf(value, [...above, key]) : [[keyOf([...above, key]), canonicalJson(value)]],
  );
}
