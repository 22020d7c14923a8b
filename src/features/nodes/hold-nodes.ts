import { z } from 'zod';
import { HOLD_LABEL } from '../../api/resource.ts';
import type { KubeClient } from '../../clients/kube/client.ts';
import { isConversionFailure, isTimeout } from '../../clients/kube/errors.ts';
import { NODES } from '../../clients/kube/resources.ts';
import { NOT_AUTO_MODE } from '../../karpenter/auto-mode.ts';
import { CLASS_LABEL, POOL_LABEL, PROVISIONER_LABEL, REGISTERED_LABEL } from '../../karpenter/names.ts';
import { inParallel } from '../../lib/concurrency.ts';
import { NOT_A_PROBE, readAutoModePools, readClaims, type Claim } from '../../observe/objects.ts';
import { defineNote, defineStep, DONE, startSlice, toDo, type StepContext } from '../step.ts';
import { holdPatch, markedObjectSchema, patchAsSeen, releasePatch, type MarkedObject } from './node-marks.ts';

// A hold is Karpenter's do-not-disrupt annotation on a Node, with a label that says it is ours to lift.

const RELEASE_BATCH = 500;
// Reading claims may need the conversion webhook, which is down for part of a hop.
const CLAIMS_TIMEOUT_MS = 5000;

/** Set while only the nodes of this class are held. */
const HELD_CLASS = defineNote('heldClass', z.string().optional());

/** Karpenter's nodes that this run does not hold yet, and may. One that names no class may be of any. */
async function* nodesToHold(
  { kube, runId, notes }: StepContext,
  cached: boolean = false,
): AsyncGenerator<MarkedObject[]> {
  const holdable = holdableIn(kube, runId);
  const nodeClass = notes.read(HELD_CLASS);
  const scopes = nodeClass
    ? [`${POOL_LABEL},${CLASS_LABEL}=${nodeClass}`, `${POOL_LABEL},!${CLASS_LABEL}`]
    : [POOL_LABEL, PROVISIONER_LABEL];
  for (const scope of scopes) {
    const labelSelector = `${scope},${NOT_A_PROBE},${NOT_AUTO_MODE},${HOLD_LABEL}!=${runId}`;
    for await (const page of kube.pages(NODES, markedObjectSchema, { labelSelector, metadataOnly: true, cached })) {
      const nodes = await holdable(page);
      if (nodes.length > 0) yield nodes;
    }
  }
}

/** Returns a filter for pages of nodes. It reads pools and claims at most once, and only if a node calls for it. */
function holdableIn(kube: KubeClient, runId: string): (page: MarkedObject[]) => Promise<MarkedObject[]> {
  let autoModePools: Promise<string[]> | undefined;
  let awaitsProtection: Promise<(node: MarkedObject) => boolean> | undefined;
  return async (page) => {
    const nodes: MarkedObject[] = [];
    for (const node of page.filter((candidate) => holdPatch(candidate, runId))) {
      if ((await (autoModePools ??= readAutoModePools(kube))).includes(poolOf(node))) continue;
      const isRegistered = REGISTERED_LABEL in node.labels;
      if (isRegistered || !(await (awaitsProtection ??= readComingProtection(kube)))(node)) nodes.push(node);
    }
    return nodes;
  };
}

function poolOf({ labels }: MarkedObject): string {
  return labels[POOL_LABEL] ?? labels[PROVISIONER_LABEL] ?? '';
}

/**
 * Returns a test of whether an unregistered node may yet get the annotation from its claim, where it would pass for our
 * hold. Such a node can wait for its hold: Karpenter disrupts no node before it has registered it.
 */
async function readComingProtection(kube: KubeClient): Promise<(node: MarkedObject) => boolean> {
  let claims: Claim[];
  try {
    claims = await readClaims(kube.with({ retries: 0, timeoutMs: CLAIMS_TIMEOUT_MS }));
  } catch (error) {
    if (isConversionFailure(error) || isTimeout(error)) return () => true;
    throw error;
  }
  const protective = claims.filter(({ protectedByUser }) => protectedByUser);
  const names = new Set(protective.map(({ nodeName }) => nodeName));
  const pools = new Set(protective.filter(({ nodeName }) => !nodeName).map(({ pool }) => pool));
  return (node) => names.has(node.name) || pools.has(poolOf(node));
}

/** The nodes that any run holds or, given a run, those that it and its resource's earlier runs hold. */
export async function readHeldNodes(kube: KubeClient, runId?: string): Promise<MarkedObject[]> {
  const prefix = runId?.replace(/\d+$/, '') ?? '';
  // A node has some thirty labels, and there may be thousands of nodes.
  const schema = markedObjectSchema.transform((node) => ({
    ...node,
    labels: { [HOLD_LABEL]: node.labels[HOLD_LABEL] ?? '' },
  }));
  const held = await kube.list(NODES, schema, { labelSelector: HOLD_LABEL, metadataOnly: true });
  return held.filter(({ labels }) => labels[HOLD_LABEL].startsWith(prefix));
}

export async function listHeldNodes(kube: KubeClient, runId?: string): Promise<string[]> {
  return (await readHeldNodes(kube, runId)).map(({ name }) => name);
}

function hold(kube: KubeClient, nodes: MarkedObject[], runId: string): Promise<void> {
  return inParallel(nodes, (seen) =>
    patchAsSeen(kube, { ...NODES, name: seen.name }, seen, (node) => holdPatch(node, runId)),
  );
}

/** The claims are read after the nodes, so each held node's claim is among them. */
export interface HeldFleet {
  held: MarkedObject[];
  claims: Claim[];
}

/** Lifts the hold from these nodes, until `isSliceOver`. One whose claim or user asks for the annotation keeps it. */
export async function release(
  kube: KubeClient,
  names: Iterable<string>,
  { held, claims }: HeldFleet,
  isSliceOver?: () => boolean,
): Promise<void> {
  const wanted = new Set(names);
  const protective = claims.filter(({ protectedByUser }) => protectedByUser);
  const protectedByClaim = new Set(protective.map(({ nodeName }) => nodeName));
  const releaseOne = (seen: MarkedObject): Promise<void> =>
    patchAsSeen(kube, { ...NODES, name: seen.name }, seen, (node) =>
      releasePatch(node, protectedByClaim.has(node.name)),
    );
  const queue = held.filter(({ name }) => wanted.has(name));
  do await inParallel(queue.splice(0, RELEASE_BATCH), releaseOne);
  while (queue.length > 0 && !isSliceOver?.());
}

export const holdNodes = defineStep({
  kind: 'HoldNodes',
  hold: 'starts',
  reversible: true,
  args: z.object({ nodeClass: z.string().optional() }),
  describe: ({ nodeClass }) =>
    `Hold ${nodeClass ? `the nodes of the class ${nodeClass}` : "Karpenter's nodes"} against disruption`,

  async inspect({ nodeClass }, context) {
    const { kube, runId, clock, notes } = context;
    if (notes.read(HELD_CLASS) !== nodeClass) return toDo(() => notes.write(HELD_CLASS, nodeClass));
    const lookedAt = clock.now().getTime();
    const pages = nodesToHold(context);
    const first = await pages.next();
    if (first.done) return DONE;
    return toDo(async () => {
      const isSliceOver = startSlice(context, lookedAt);
      for (let page: IteratorResult<MarkedObject[]> = first; !page.done; page = await pages.next()) {
        await hold(kube, page.value, runId);
        if (isSliceOver()) return;
      }
    }, `Holding nodes, from ${first.value[0]?.name} on`);
  },
});

/** Holds the nodes that have joined since, and returns how many. The API server's cache is fresh enough for this. */
export async function holdNewNodes(context: StepContext): Promise<number> {
  const { kube, runId } = context;
  let count = 0;
  for await (const nodes of nodesToHold(context, true)) {
    await hold(kube, nodes, runId);
    count += nodes.length;
  }
  return count;
}
