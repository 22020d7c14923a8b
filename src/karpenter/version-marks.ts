import { z } from 'zod';
import { isObject, type JsonObject } from '../lib/json.ts';
import { CONVERTED_KINDS } from './names.ts';

/** The parts of an object's metadata that name an API version, and that no conversion touches. */
export const versionMarksSchema = z.object({
  managedFields: z.array(z.looseObject({ apiVersion: z.string().optional() })).default([]),
  ownerReferences: z.array(z.looseObject({ apiVersion: z.string(), kind: z.string() })).default([]),
});

type VersionMarks = z.infer<typeof versionMarksSchema>;
type Versioned = { apiVersion?: string };

const CONVERTED_GROUPS = new Set(CONVERTED_KINDS.map(({ group }) => group));

/**
 * The lists that name the other version, updated; empty when none does. Once that version is no longer served, such a
 * managedFields entry breaks every server-side apply, and the garbage collector cannot follow such an owner.
 */
export function updatedVersionMarks(marks: VersionMarks, version: string): Partial<VersionMarks> {
  const { managedFields, ownerReferences } = marks;
  const renamed = (apiVersion: string = ''): string => {
    const [group = '', named] = apiVersion.split('/');
    return CONVERTED_GROUPS.has(group) && (named === 'v1' || named === 'v1beta1') ? `${group}/${version}` : apiVersion;
  };
  const isStale = ({ apiVersion = '' }: Versioned): boolean => renamed(apiVersion) !== apiVersion;
  const update = <T extends Versioned>(entry: T): T => ({ ...entry, apiVersion: renamed(entry.apiVersion) });
  return {
    ...(managedFields.some(isStale) && { managedFields: withTwinsMerged(managedFields.map(update)) }),
    ...(ownerReferences.some(isStale) && { ownerReferences: withoutTwinOwners(ownerReferences.map(update)) }),
  };
}

/** The API server keeps one entry for a manager and version, so two that now agree must become one. */
function withTwinsMerged(entries: VersionMarks['managedFields']): VersionMarks['managedFields'] {
  const twins = Map.groupBy(entries, ({ manager, operation, subresource }) =>
    JSON.stringify([manager, operation, subresource]),
  );
  return [...twins.values()].map((group) =>
    group.reduce((all, entry) => ({ ...entry, fieldsV1: union(all.fieldsV1, entry.fieldsV1) })),
  );
}

function withoutTwinOwners(owners: VersionMarks['ownerReferences']): VersionMarks['ownerReferences'] {
  return [...new Map(owners.map((owner) => [owner.uid, owner])).values()];
}

function union(first: unknown, second: unknown): JsonObject {
  const [a, b] = [isObject(first) ? first : {}, isObject(second) ? second : {}];
  return Object.fromEntries(Object.keys({ ...a, ...b }).map((key) => [key, union(a[key], b[key])]));
}
