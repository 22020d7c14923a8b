import { isObject, type JsonObject } from '../../lib/json.ts';
import { OWNER_MARKS } from '../ownership.ts';
import { asList, asMap } from '../values/tree.ts';

const SERVER_FIELDS =
  /^(uid|resourceVersion|generation|selfLink|managedFields|ownerReferences|(creation|deletion)Timestamp|deletionGracePeriodSeconds)$/;
const CONTROLLER_ANNOTATIONS =
  /^(kubectl\.kubernetes\.io\/last-applied-configuration|karpenter\.(sh|k8s\.aws)\/(\w+-hash(-version)?|stored-version-migrated))$/;
const CONTROLLER_FINALIZER = /^karpenter\.(sh|k8s\.aws)\/termination$/;
const INSTALL_MARKS = new RegExp(`^app\\.kubernetes\\.io/(instance|managed-by)$|${OWNER_MARKS.source}`);

export function metadataOf(object: JsonObject): JsonObject {
  return asMap(object.metadata);
}

export function isLive(object: JsonObject): boolean {
  return metadataOf(object).uid !== undefined;
}

/** Metadata without what the API server, kubectl and Karpenter wrote there. */
export function cleanMetadata(object: JsonObject): JsonObject {
  const { finalizers, ...metadata } = withoutKeys(metadataOf(object), SERVER_FIELDS);
  const foreign = asList(finalizers).filter((name) => !CONTROLLER_FINALIZER.test(String(name)));
  const cleaned = withoutAnnotations(metadata, CONTROLLER_ANNOTATIONS);
  return foreign.length > 0 ? { ...cleaned, finalizers: foreign } : cleaned;
}

/**
 * Metadata for a new object that is made from another. The finalizers and owner marks of a live one stay behind:
 * Argo CD and Flux prune an object that bears their mark and is not in Git.
 */
export function derivedMetadata(source: JsonObject, name: string): JsonObject {
  const metadata: JsonObject = { ...cleanMetadata(source), name };
  if (!isLive(source)) return metadata;
  delete metadata.finalizers;
  return withoutEntries(withoutAnnotations(metadata, INSTALL_MARKS), 'labels', INSTALL_MARKS);
}

export function withoutAnnotations(metadata: JsonObject, keys: RegExp): JsonObject {
  return withoutEntries(metadata, 'annotations', keys);
}

export function withAnnotations(metadata: JsonObject, added: JsonObject): JsonObject {
  return { ...metadata, annotations: { ...asMap(metadata.annotations), ...added } };
}

function withoutEntries(metadata: JsonObject, field: string, keys: RegExp): JsonObject {
  const { [field]: entries, ...rest } = metadata;
  if (!isObject(entries) || !Object.keys(entries).some((key) => keys.test(key))) return metadata;
  const kept = withoutKeys(entries, keys);
  return Object.keys(kept).length > 0 ? { ...metadata, [field]: kept } : rest;
}

export function withoutKeys<Value>(entries: Record<string, Value>, keys: RegExp): Record<string, Value> {
  return Object.fromEntries(Object.entries(entries).filter(([key]) => !keys.test(key)));
}
