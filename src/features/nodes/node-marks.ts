import { z } from 'zod';
import { GROUP, HOLD_LABEL } from '../../api/resource.ts';
import type { KubeClient } from '../../clients/kube/client.ts';
import { hasStatus, unlessStatus } from '../../clients/kube/errors.ts';
import type { ObjectRef } from '../../clients/kube/resources.ts';
import { jsonObject, metadataSchema, type Metadata } from '../../clients/kube/schemas.ts';
import { DO_NOT_DISRUPT } from '../../karpenter/names.ts';
import { valueAt, type JsonObject } from '../../lib/json.ts';

// A run and a user set the same annotation and the same cordon. This tells whose each is, so that we undo only ours.

/** The value that do-not-disrupt had before a hold. Releases before 1.0 honour any value. */
const EARLIER_VALUE = `${GROUP}/earlier-do-not-disrupt`;

/** A Node or a claim. */
export interface MarkedObject extends Metadata {
  /** The annotation is set, and will still be once our hold is lifted. */
  protectedByUser: boolean;
  /** Someone else has asked for `spec.unschedulable` too. */
  cordonedByUser: boolean;
}

const managedFieldsSchema = z.array(z.object({ fieldsV1: jsonObject.default({}) })).default([]);

export const markedObjectSchema = z
  .object({ metadata: metadataSchema.extend({ managedFields: managedFieldsSchema }) })
  .transform(({ metadata: { managedFields, ...metadata } }): MarkedObject => {
    // A manager's name would not do: it is Karpenter that copies a replacement's hold from the claim to the node.
    const others = managedFields.map(({ fieldsV1 }) => fieldsV1).filter((fields) => !setsOurMarks(fields));
    const setByOthers = (...path: string[]): boolean => others.some((fields) => valueAt(fields, path) !== undefined);
    return {
      ...metadata,
      protectedByUser:
        metadata.annotations[DO_NOT_DISRUPT] === 'true' &&
        (!(HOLD_LABEL in metadata.labels) || setByOthers('f:metadata', 'f:annotations', `f:${DO_NOT_DISRUPT}`)),
      cordonedByUser: setByOthers('f:spec', 'f:unschedulable'),
    };
  });

function setsOurMarks(fields: JsonObject): boolean {
  return ['f:labels', 'f:annotations']
    .flatMap((map) => Object.keys(valueAt(fields, ['f:metadata', map]) ?? {}))
    .some((key) => key.startsWith(`f:${GROUP}/`));
}

interface Patch {
  metadata: JsonObject;
  spec?: JsonObject;
}

/** Patches the object only as it was seen. After a change by someone else, `patchFor` decides again. */
export async function patchAsSeen(
  kube: KubeClient,
  ref: ObjectRef,
  seen: MarkedObject | undefined,
  patchFor: (object: MarkedObject) => Patch | undefined,
): Promise<void> {
  const patch = seen && patchFor(seen);
  if (!patch) return;
  const metadata = { ...patch.metadata, resourceVersion: seen.resourceVersion };
  try {
    await unlessStatus([404], kube.patch(ref, { ...patch, metadata }));
  } catch (error) {
    if (!hasStatus(error, 409)) throw error;
    const fresh = await kube.get(ref, markedObjectSchema);
    // A conflict over an unchanged object has another cause, which the step's own retry deals with.
    if (fresh?.resourceVersion === seen.resourceVersion) throw error;
    await patchAsSeen(kube, ref, fresh, patchFor);
  }
}

/** Another run's hold is taken over; the user's own is left. */
export function holdPatch({ labels, annotations, deletionTimestamp }: MarkedObject, runId: string): Patch | undefined {
  const value = annotations[DO_NOT_DISRUPT];
  if (deletionTimestamp || labels[HOLD_LABEL] === runId || (value === 'true' && !(HOLD_LABEL in labels))) return;
  return { metadata: { labels: { [HOLD_LABEL]: runId }, annotations: holdAnnotations(annotations) } };
}

/** What a hold adds to these annotations. */
export function holdAnnotations({ [DO_NOT_DISRUPT]: value = 'true' }: Record<string, string>): Record<string, string> {
  return { [DO_NOT_DISRUPT]: 'true', ...(value !== 'true' && { [EARLIER_VALUE]: value }) };
}

/** Our label always goes. The annotation goes only if nobody else has asked for it. */
export function releasePatch(object: MarkedObject, protectedByClaim: boolean = false): Patch | undefined {
  const { labels, annotations, protectedByUser } = object;
  if (!(HOLD_LABEL in labels)) return;
  const isOurs = annotations[DO_NOT_DISRUPT] === 'true' && !protectedByUser && !protectedByClaim;
  const restored = isOurs ? (annotations[EARLIER_VALUE] ?? null) : undefined;
  return {
    metadata: { labels: { [HOLD_LABEL]: null }, annotations: { [DO_NOT_DISRUPT]: restored, [EARLIER_VALUE]: null } },
  };
}
