import { z } from 'zod';
import { Problem } from '../../api/problem.ts';
import type { KubeClient, ListOptions } from '../../clients/kube/client.ts';
import { hasStatus, unlessStatus } from '../../clients/kube/errors.ts';
import { CRDS, NODES, type ResourceType } from '../../clients/kube/resources.ts';
import { stringMap } from '../../clients/kube/schemas.ts';
import { CONVERTED_KINDS, crdNameOf, NODE_CLAIM, NODE_POOL, POOL_LABEL } from '../../karpenter/names.ts';
import { updatedVersionMarks, versionMarksSchema } from '../../karpenter/version-marks.ts';
import { inParallel } from '../../lib/concurrency.ts';
import { sameJson } from '../../lib/json.ts';
import { readCrds } from '../../observe/crds.ts';
import { readAutoModePools, storedTypes } from '../../observe/objects.ts';
import { defineNote, defineStep, DONE, startSlice, toDo, toDoForEach, type Note, type StepContext } from '../step.ts';

// The steps that move objects from one API version to the other.

const apiVersion = z.enum(['v1', 'v1beta1']);

const objectSchema = z
  .object({ metadata: versionMarksSchema.extend({ name: z.string(), resourceVersion: z.string(), labels: stringMap }) })
  .transform(({ metadata }) => metadata);
type Target = z.infer<typeof objectSchema>;

// Nothing shows in which version an object is stored, and storedVersions may have been edited by hand. So every object
// is rewritten, and a note says how far that has come.
const cursorSchema = z.object({
  collection: z.number(),
  token: z.string().optional(),
  /** The last name that is done. A list is in the order of its names. */
  after: z.string().optional(),
  rewritten: z.number(),
});
type Cursor = z.infer<typeof cursorSchema>;

// The kinds, and then the Nodes, which name their claims as owners.
const COLLECTIONS = CONVERTED_KINDS.length + 1;

const noteOf = (version: string, { hop, attempt }: StepContext): Note<Cursor> =>
  defineNote(`rewrite:${hop}:${version}:${attempt}`, cursorSchema);

function cursorOf(version: string, context: StepContext): Cursor {
  return context.notes.read(noteOf(version, context)) ?? { collection: 0, rewritten: 0 };
}

export const rewriteObjects = defineStep({
  kind: 'RewriteObjects',
  reversible: true,
  args: z.object({ apiVersion }),
  describe: ({ apiVersion }) =>
    `Store every object as ${apiVersion}, and update its managedFields and owner references`,

  inspect({ apiVersion }, context) {
    const { collection, rewritten, after } = cursorOf(apiVersion, context);
    const note = `${rewritten} objects rewritten`;
    // Nodes are not counted, so the name is all that shows progress among them.
    const place = `${collection + 1} of ${COLLECTIONS} kinds${after ? `, up to ${after}` : ''}`;
    if (collection >= COLLECTIONS) return { state: 'Done', note };
    return toDo(() => rewriteSlice(apiVersion, context), `${note} (${place})`);
  },
});

async function rewriteSlice(version: string, context: StepContext): Promise<void> {
  const types = [...(await typesStoredAs(context.kube, version)), NODES];
  const isSliceOver = startSlice(context);
  let cursor = cursorOf(version, context);
  for (let type = types[cursor.collection]; type; type = isSliceOver() ? undefined : types[cursor.collection]) {
    cursor = await rewritePage(context.kube, type, version, cursor);
  }
  await context.notes.write(noteOf(version, context), cursor);
}

async function typesStoredAs(kube: KubeClient, version: string): Promise<ResourceType[]> {
  const types = await storedTypes(kube, CONVERTED_KINDS);
  if (types.length === CONVERTED_KINDS.length && types.every(({ apiVersion }) => apiVersion.endsWith(`/${version}`)))
    return types;
  throw new Problem({
    code: 'WrongStorageVersion',
    object: "Karpenter's CRDs",
    cause: `Not all of them store ${version}, so something else has changed them`,
    remedy: 'Stop whatever else manages them, then delete the KarpenterUpgrade and apply it again',
  });
}

async function rewritePage(kube: KubeClient, type: ResourceType, version: string, cursor: Cursor): Promise<Cursor> {
  const options: ListOptions = { metadataOnly: true, labelSelector: type === NODES ? POOL_LABEL : undefined };
  const page = await unlessStatus([410], kube.page(type, objectSchema, options, cursor.token));
  // A token expires after five minutes, which a slow rewrite outlasts every time.
  if (!page) return { ...cursor, token: undefined };
  // These are known only while nothing can be stored as v1beta1. Otherwise, one that was left out could be lost.
  const autoMode = version === 'v1' ? await readAutoModePools(kube) : [];
  const poolOf = ({ name, labels }: Target): string =>
    type.kind === NODE_POOL.kind ? name : (labels[POOL_LABEL] ?? '');
  const targets = page.items.filter((item) => item.name > (cursor.after ?? '') && !autoMode.includes(poolOf(item)));
  await inParallel(targets, (target) => unlessStatus([404], rewrite(kube, type, target, version)));
  const rewritten = cursor.rewritten + (type === NODES ? 0 : targets.length);
  if (!page.next) return { collection: cursor.collection + 1, rewritten };
  return { ...cursor, token: page.next, after: targets.at(-1)?.name ?? cursor.after, rewritten };
}

async function rewrite(kube: KubeClient, type: ResourceType, target: Target, version: string): Promise<unknown> {
  const ref = { ...type, name: target.name };
  // An empty patch of the status stores the object anew, even one that the present rules would reject.
  const touch = (): Promise<unknown> => kube.patch({ ...ref, subresource: 'status' }, {});
  const marks = updatedVersionMarks(target, version);
  if (Object.keys(marks).length === 0) return type === NODES ? undefined : touch();
  try {
    return await kube.patch(ref, { metadata: { ...marks, resourceVersion: target.resourceVersion } });
  } catch (error) {
    // Nobody applies a claim, and its spec cannot be corrected. For a pool or class, the error says what to fix.
    if (hasStatus(error, 422) && type.kind === NODE_CLAIM.kind) return touch();
    if (!hasStatus(error, 409)) throw error;
    const fresh = await kube.get(ref, objectSchema);
    return fresh && rewrite(kube, type, fresh, version);
  }
}

async function untrimmed(kube: KubeClient, version: string): Promise<string[]> {
  const crds = await readCrds(kube, CONVERTED_KINDS.map(crdNameOf));
  return crds.filter(({ status }) => !sameJson(status.storedVersions, [version])).map(({ metadata }) => metadata.name);
}

/** Safe only after RewriteObjects: the API server takes this on trust. */
export const trimStoredVersions = defineStep({
  kind: 'TrimStoredVersions',
  reversible: true,
  args: z.object({ apiVersion }),
  describe: ({ apiVersion }) => `Record in the CRDs that only ${apiVersion} is stored`,

  async inspect({ apiVersion }, { kube }) {
    const names = await untrimmed(kube, apiVersion);
    const patch = { status: { storedVersions: [apiVersion] } };
    return toDoForEach(names, (name) => kube.patch({ ...CRDS, name, subresource: 'status' }, patch)) ?? DONE;
  },
});
