import { PROBE_LABEL, RUN_LABEL } from '../../api/resource.ts';
import { formatRef, NODES, PODS, type Collection, type ObjectRef } from '../../clients/kube/resources.ts';
import { MACHINE, NODE_CLAIM, NODE_CLASS, NODE_POOL, PROVISIONER } from '../../karpenter/names.ts';
import { millisecondsOf } from '../../lib/units.ts';
import { storedTypes } from '../../observe/objects.ts';
import { defineStep, DONE, toDo, waiting, type Inspection, type StepContext } from '../step.ts';
import { COPY_OF } from './probe-objects.ts';

export interface ProbePart extends ObjectRef {
  uid: string;
  /** The name of the probe that it belongs to. */
  probe: string;
  /** Only on its pod and pool, which the rest follow. */
  runId: string | undefined;
  /** Only on its pod: the name of the pool that was copied. */
  copyOf: string | undefined;
  createdAt: string;
  deletedAt: string | undefined;
}

const FLEET_KINDS = [NODE_CLAIM.kind, MACHINE.kind, NODES.kind];

/**
 * Of every probe, whichever run made it, in the order in which they are deleted. A step that waits asks for claims and
 * nodes from the API server's cache, which would otherwise read the whole fleet from etcd at each look.
 */
export async function findProbeParts(context: StepContext, { cached = false } = {}): Promise<ProbePart[]> {
  const { kube, store } = context;
  const karpenterTypes = await storedTypes(kube, [NODE_POOL, PROVISIONER, NODE_CLAIM, MACHINE, NODE_CLASS]);
  const collections: Collection[] = [{ ...PODS, namespace: store.namespace }, ...karpenterTypes, NODES];
  const find = async (collection: Collection): Promise<ProbePart[]> => {
    const options = { labelSelector: PROBE_LABEL, cached: cached && FLEET_KINDS.includes(collection.kind) };
    const found = await kube.listMetadata(collection, options);
    return found.map(({ name, uid, labels, annotations, creationTimestamp, deletionTimestamp }) => ({
      ...collection,
      name,
      uid,
      probe: labels[PROBE_LABEL] ?? '',
      runId: labels[RUN_LABEL],
      copyOf: annotations[COPY_OF],
      createdAt: creationTimestamp,
      deletedAt: deletionTimestamp,
    }));
  };
  const parts = (await Promise.all(collections.map(find))).flat();
  // A cache that lacks the claim must not cost the node.
  return cached && partsToDelete(parts).some(({ kind }) => kind === NODES.kind) ? findProbeParts(context) : parts;
}

/** Karpenter removes a claim's node. One deleted here before it has its finalizer would leave the instance running. */
export function partsToDelete(parts: ProbePart[]): ProbePart[] {
  const hasClaim = parts.some(({ kind }) => kind === NODE_CLAIM.kind || kind === MACHINE.kind);
  return parts.filter(({ kind, deletedAt }) => !deletedAt && !(kind === NODES.kind && hasClaim));
}

export async function deleteProbeParts({ kube }: StepContext, parts: ProbePart[]): Promise<void> {
  for (const part of partsToDelete(parts)) await kube.delete(part, { uid: part.uid });
}

/** A slow termination says nothing against the upgrade, so after `verify.timeout` the run goes on, and says so. */
export function inspectSweep(context: StepContext, parts: ProbePart[]): Inspection {
  if (partsToDelete(parts).length > 0) return toDo(() => deleteProbeParts(context, parts));
  const [remaining] = parts;
  if (!remaining) return DONE;
  const { timeout } = context.spec.verify;
  const deletedAt = Math.max(...parts.map((part) => (part.deletedAt ? Date.parse(part.deletedAt) : 0)));
  if (context.clock.now().getTime() - deletedAt < millisecondsOf(timeout))
    return waiting(`Karpenter has not removed the throwaway ${formatRef(remaining)} yet`, { unlimited: true });
  const note = `The throwaway ${formatRef(remaining)} is still terminating after ${timeout}. If it stays, Karpenter's log says why`;
  return { state: 'Done', note };
}

export function sweepWithResult(context: StepContext, parts: ProbePart[], result: string): Inspection {
  const swept = inspectSweep(context, parts);
  return swept.state === 'Done' ? { state: 'Done', note: swept.note ? `${result}. ${swept.note}` : result } : swept;
}

export const sweepProbe = defineStep({
  kind: 'SweepProbe',
  stage: 'CleanupComplete',
  reversible: true,
  describe: () => 'Remove what is left of a probe',

  inspect: async (_args, context) => inspectSweep(context, await findProbeParts(context)),
});

/** Deletes this run's probe, and leaves alone that of a run that has started since. Karpenter removes the node. */
export async function deleteOwnProbe(context: StepContext): Promise<undefined> {
  const parts = await findProbeParts(context);
  const own = new Set(parts.filter(({ runId }) => runId === context.runId).map(({ probe }) => probe));
  const ownParts = parts.filter(({ probe }) => own.has(probe));
  await deleteProbeParts(context, ownParts);
}
