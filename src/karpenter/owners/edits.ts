import { z } from 'zod';
import { isObject, sameJson, valueAt, type JsonObject } from '../../lib/json.ts';
import { keysOfBoth, withPath } from '../values/tree.ts';

export const jsonObject = z.record(z.string(), z.unknown());
export const objectName = z.object({ name: z.string(), namespace: z.string() });
type ObjectName = z.infer<typeof objectName>;

/** Who applies an object, and would undo anybody else's change to it. `kind` is that of an `OwnerType`. */
export const ownerSchema = z.object({ kind: z.string(), name: z.string(), namespace: z.string().optional() });
export type Owner = z.infer<typeof ownerSchema>;

/** An edit without a value removes the key. */
const valueEditSchema = z.object({ path: z.array(z.string()), value: z.unknown().optional() });
export type ValueEdit = z.infer<typeof valueEditSchema>;

/** A JSON patch, since a merge patch would replace a list of sources whole. */
const objectPatchSchema = objectName.extend({
  kind: z.string(),
  operations: z.array(z.object({ op: z.enum(['add', 'remove']), path: z.string(), value: z.unknown().optional() })),
});
export type ObjectPatch = z.infer<typeof objectPatchSchema>;

/** Rules for the fields that Karpenter itself writes, as entries of the list in which the owner's tool ignores fields. */
const ignoreEditSchema = z.object({ add: z.array(jsonObject), remove: z.array(jsonObject) });
export type IgnoreEdit = z.infer<typeof ignoreEditSchema>;

/** `values` are all of them, and may hold secrets. `valueEdits` are those that change. */
const chartEditSchema = z.object({
  name: z.string(),
  version: z.string(),
  /** The release that the source's values are written for, before this edit. */
  from: z.string().optional(),
  release: objectName,
  /** The Helm release exists already, so a tool that keeps a state must import it. */
  isInstalled: z.boolean().optional(),
  values: jsonObject,
  valueEdits: z.array(valueEditSchema),
  ignore: ignoreEditSchema.optional(),
});
export type ChartEdit = z.infer<typeof chartEditSchema>;

/** `before` and `after` hold those fields of an EC2NodeClass's spec that differ, each in full. */
const classEditSchema = z.object({
  name: z.string(),
  before: jsonObject,
  after: jsonObject,
  /** Those of the cluster's other classes, which must not change with this one if they share its value in Git. */
  otherAliases: z.array(z.string()),
});
export type ClassEdit = z.infer<typeof classEditSchema>;

/** One commit as data, in no one tool's terms but for its patches. It is stored, so a new field must be optional. */
export const changeEditsSchema = z.object({
  owners: z.array(ownerSchema),
  /** In the order that is best for a tool that can keep one. Any order is safe. */
  charts: z.array(chartEditSchema).optional(),
  /** The change of the charts, as edits to the owner's own objects. Absent where those are not known. */
  patches: z.array(objectPatchSchema).optional(),
  /** The owner's objects to add, which declare the chart. The main one is last. */
  newSource: z.array(jsonObject).optional(),
  /** Whole pools and classes, as they should be. */
  objects: z.array(jsonObject).optional(),
  /** Classes whose node image changes. */
  classes: z.array(classEditSchema).optional(),
  /** Objects to take out of their source. */
  removals: z.array(z.object({ kind: z.string(), name: z.string() })).optional(),
});
export type ChangeEdits = z.infer<typeof changeEditsSchema>;

/** What turns one set of values into the other. Only these are written to Git: the rest may come from a Secret. */
export function editsBetween(before: JsonObject, after: JsonObject, above: string[] = []): ValueEdit[] {
  return keysOfBoth(before, after).flatMap((key) => {
    const [path, old, value] = [[...above, key], valueAt(before, [key]), valueAt(after, [key])];
    if (sameJson(old, value)) return [];
    if (old === null && value === undefined) return [{ path, value }];
    const [from, to] = [old ?? {}, value === undefined ? {} : value];
    return isObject(from) && isObject(to) ? editsBetween(from, to, path) : [{ path, value }];
  });
}

/** A map that an edit leaves empty goes too. */
export function withEdits(values: JsonObject, edits: readonly ValueEdit[]): JsonObject {
  return edits.reduce((edited, { path, value }) => withPath(edited, path, value), values);
}

/** An edit to one of an owner's own objects. Two charts may share an object, so edits become patches only at the end. */
export interface ObjectEdit {
  kind: string;
  object: { metadata: ObjectName };
  apply(copy: unknown): void;
}

export function editOf<T extends { metadata: ObjectName }>(
  kind: string,
  object: T,
  edit: (copy: T) => void,
): ObjectEdit {
  return { kind, object, apply: (copy) => edit(copy as T) };
}

/** One patch for each object that the edits change. */
export function patchesOf(edits: readonly ObjectEdit[]): ObjectPatch[] {
  const byObject = Map.groupBy(
    edits,
    ({ kind, object: { metadata } }) => `${kind} ${metadata.namespace}/${metadata.name}`,
  );
  return [...byObject.values()].flatMap((group) => {
    const [{ kind, object }] = group as [ObjectEdit];
    const copy: unknown = JSON.parse(JSON.stringify(object));
    for (const edit of group) edit.apply(copy);
    const operations = operationsOf('', object, copy);
    return operations.length > 0 ? { kind, ...objectName.parse(object.metadata), operations } : [];
  });
}

/** Key by key, since a live map holds what a template or a substitution put there, which must not go into Git. */
function operationsOf(path: string, present: unknown, value: unknown): ObjectPatch['operations'] {
  if (sameJson(present, value)) return [];
  const isMaps = (list: unknown): list is JsonObject[] => Array.isArray(list) && list.every(isObject);
  if (isMaps(present) && isMaps(value) && present.length === value.length)
    return present.flatMap((item, index) => operationsOf(`${path}/${index}`, item, value[index]));
  if (!isObject(present) || !isObject(value))
    return [value === undefined ? { op: 'remove', path } : { op: 'add', path, value }];
  return keysOfBoth(present, value).flatMap((key) => {
    const pointer = `${path}/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`;
    return operationsOf(pointer, valueAt(present, [key]), valueAt(value, [key]));
  });
}

/** The list, with those of `entries` that it lacks. */
export function including<T>(list: T[] | undefined, entries: T[]): T[] | undefined {
  const added = entries.filter((entry) => !list?.some((other) => sameJson(other, entry)));
  return added.length > 0 ? [...(list ?? []), ...added] : list;
}

/** A list that this leaves empty goes. */
export function withIgnoreEdit(
  rules: JsonObject[] | undefined,
  edit: IgnoreEdit | undefined,
): JsonObject[] | undefined {
  const kept = rules?.filter((rule) => !edit?.remove.some((other) => sameJson(rule, other)));
  return including(kept?.length === 0 && rules?.length ? undefined : kept, edit?.add ?? []);
}
