import { unlessStatus } from '../../../clients/kube/errors.ts';
import { NODES, PODS } from '../../../clients/kube/resources.ts';
import { DO_NOT_DISRUPT } from '../../../karpenter/names.ts';
import { readEach } from '../../../lib/concurrency.ts';
import type { StepContext } from '../../step.ts';
import {
  isDraining,
  readDetails,
  type FleetNode,
  type LiveClaim,
  type NodeDetails,
  type PendingWork,
} from './fleet.ts';
import { cordon, cordonedAt } from './marks.ts';
import { Budgets, formatPod, podsToMove, protectionOf, unmetKeysOf, type Pod } from './pods.ts';

// A pod that outlasts its grace period by this much has no kubelet to end it.
const STUCK_AFTER_MS = 60_000;

interface Pair {
  node: FleetNode;
  old: NodeDetails | undefined;
  fresh: NodeDetails | undefined;
  pods: Pod[];
}

/** The user's own annotation, on the node or on one of its pods, that forbids a drain. */
export function protectionOn({ name, protectedByUser }: FleetNode, pods: Pod[], now: Date): string | undefined {
  if (protectedByUser) return `Node ${name} has ${DO_NOT_DISRUPT}`;
  const pod = pods.find((candidate) => protectionOf(candidate, now));
  return pod && `${formatPod(pod)} on Node ${name} has ${protectionOf(pod, now)}`;
}

function strandedIn(pods: Pod[], { labels }: NodeDetails, node: string): string | undefined {
  const pod = pods.find((candidate) => !candidate.deletionTimestamp && unmetKeysOf(candidate, labels).length > 0);
  if (!pod) return undefined;
  return `${formatPod(pod)} selects on ${unmetKeysOf(pod, labels).join(', ')}, so it could not run on the replacement of Node ${node}; change its workload, or delete it`;
}

function delayOf({ name, nodeName, deletedAt, launchFailure }: LiveClaim): string {
  if (deletedAt) return `NodeClaim ${name} is being deleted, and will be made again`;
  if (launchFailure) return `NodeClaim ${name} cannot be launched: ${launchFailure}`;
  return nodeName ? `the new Node ${nodeName} is not ready yet` : `NodeClaim ${name} has no node yet`;
}

/** Takes nodes whose replacement is Ready through cordon, eviction and removal. It cordons at most `room` more. */
export async function planDrains(
  context: StepContext,
  work: PendingWork,
  nodes: FleetNode[],
  room: number,
): Promise<void> {
  const pairs = await readEach(nodes, (node) => readPair(context, node));
  const budgets = pairs.some(({ pods }) => pods.length > 0) ? await Budgets.read(context.kube) : new Budgets([]);
  let free = room;
  for (const pair of pairs.filter((candidate) => mayDrain(context, work, candidate))) {
    const { node, old } = pair;
    if (isDraining(node) && old?.unschedulable) planEvictions(context, work, pair, budgets);
    else if (isDraining(node) || free-- > 0) work.writes.push(() => cordon(context, node, !!old?.unschedulable));
  }
}

async function readPair(context: StepContext, node: FleetNode): Promise<Pair> {
  const { nodeName, initialized, deletedAt } = node.replacement ?? {};
  const fresh = nodeName && initialized && !deletedAt ? await readDetails(context, nodeName) : undefined;
  if (!fresh?.ready || fresh.unschedulable) return { node, old: undefined, fresh: undefined, pods: [] };
  const [old, pods] = await Promise.all([readDetails(context, node.name), podsToMove(context.kube, node.name)]);
  return { node, old, fresh, pods };
}

function mayDrain({ clock }: StepContext, work: PendingWork, { node, old, fresh, pods }: Pair): boolean {
  if (!fresh && node.replacement) work.waits.push(delayOf(node.replacement));
  if (!fresh || !old) return false;
  const obstacle = protectionOn(node, pods, clock.now()) ?? strandedIn(pods, fresh, node.name);
  if (obstacle) work.obstacles.push(obstacle);
  return obstacle === undefined;
}

function planEvictions(context: StepContext, work: PendingWork, { node, pods }: Pair, budgets: Budgets): void {
  const { kube, clock } = context;
  // A pod that tolerates the cordon may come back each time it is evicted. It is evicted once.
  const cameBack = (pod: Pod): boolean =>
    pod.ignoresCordon && new Date(pod.creationTimestamp) > (cordonedAt(node) ?? 0);
  const isStuck = ({ deletionTimestamp = '' }: Pod): boolean =>
    clock.now().getTime() - Date.parse(deletionTimestamp) > STUCK_AFTER_MS;
  const staying = pods.filter((pod) => !cameBack(pod) && !isStuck(pod));
  // Karpenter's finalizer terminates the instance, whichever of the two is deleted.
  const { ref, uid } = node.claim ?? { ref: { ...NODES, name: node.name }, uid: node.uid };
  if (staying.length === 0) {
    // Those that came back go down with the node, so their budgets must allow it.
    const refusals = pods.filter((pod) => !pod.deletionTimestamp).flatMap((pod) => budgets.reserve(pod) ?? []);
    if (refusals.length > 0) work.obstacles.push(...refusals);
    else work.writes.push(() => kube.delete(ref, { uid }));
  }
  for (const pod of staying) {
    const obstacle = pod.deletionTimestamp ? `${formatPod(pod)} is shutting down` : budgets.reserve(pod);
    if (obstacle) work.obstacles.push(obstacle);
    else work.writes.push(() => evict(context, pod));
  }
}

/** A refusal is a 429, which is transient. With the uid, a StatefulSet's next pod of that name is safe. */
function evict({ kube }: StepContext, { name, namespace, uid }: Pod): Promise<unknown> {
  const eviction = {
    apiVersion: 'policy/v1',
    kind: 'Eviction',
    metadata: { name, namespace },
    deleteOptions: { preconditions: { uid } },
  };
  return unlessStatus([404, 409], kube.create({ ...PODS, namespace, name, subresource: 'eviction' }, eviction));
}
