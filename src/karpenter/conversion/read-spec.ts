import type { z } from 'zod';
import { isObject, valueAt, type JsonObject } from '../../lib/json.ts';
import { hasVariable } from './names.ts';
import type { Notes } from './notes.ts';
import type { Path } from './options.ts';

export const PATCH_HINT = 'If this is a Kustomize patch, pass the directory that holds its kustomization and its base.';
export const DECIDING_VARIABLE = 'is a variable, and the conversion depends on what it holds. Fill it in first.';

/** An object's spec as the API server stored it: without nulls, and without fields that its CRD did not know. */
export function readSpec<Spec>(schema: z.ZodType<Spec>, object: JsonObject, notes: Notes): Spec | undefined {
  const written = withoutNulls(object.spec ?? {});
  const { data, error } = schema.safeParse(written);
  for (const issue of error?.issues ?? []) {
    const path = ['spec', ...(issue.path as Path)];
    const isMissing = /received undefined/.test(issue.message);
    const value = valueAt(written, issue.path as Path);
    const invalid =
      typeof value === 'string' && hasVariable(value)
        ? DECIDING_VARIABLE
        : `is not valid (${issue.message}). Correct it.`;
    const cause = isMissing ? `is missing. Add it. ${PATCH_HINT}` : invalid;
    notes.refuse(path, `${path.join('.')} ${cause}`);
  }
  for (const path of error ? [] : droppedPaths(written, data, ['spec'])) {
    notes.warn(path, `${path.join('.')} is dropped: this API version has no such field, so it had no effect.`);
  }
  return data;
}

/** A deep copy without the keys whose value is null or undefined. */
export function withoutNulls<Value>(value: Value): Value {
  if (Array.isArray(value)) return value.map(withoutNulls) as Value;
  if (!isObject(value)) return value;
  const entries = Object.entries(value).filter(([, item]) => item !== null && item !== undefined);
  return Object.fromEntries(entries.map(([key, item]) => [key, withoutNulls(item)])) as Value;
}

function droppedPaths(written: unknown, kept: unknown, path: Path): Path[] {
  if (kept === undefined) return [path];
  if (Array.isArray(written) && Array.isArray(kept)) {
    return written.flatMap((item, index) => droppedPaths(item, kept[index], [...path, index]));
  }
  if (!isObject(written)) return [];
  return Object.entries(written).flatMap(([key, item]) => droppedPaths(item, valueAt(kept, [key]), [...path, key]));
}
