// One look at Karpenter's nodes and claims, for the steps that replace them.
import { z } from 'zod';
import { CORDON_LABEL } from '../../../api/resource.ts';
import { NODES, type ObjectRef, type ResourceType } from '../../../clients/kube/resources.ts';
import { conditionsSchema, isTrue, stringMap } from '../../../clients/kube/schemas.ts';
import { NOT_AUTO_MODE } from '../../../karpenter/auto-mode.ts';
import { MACHINE, NODE_CLAIM, NODE_POOL, POOL_LABEL, PROVISIONER_LABEL } from '../../../karpenter/names.ts';
import { inParallel } from '../../../lib/concurrency.ts';
import { millisecondsOf } from '../../../lib/units.ts';
import {
  listClaims,
  listRecentClaims,
  NOT_A_PROBE,
  readAutoModePools,
  readConfigObjects,
  storedTypes,
  type Claim,
  type ConfigObject,
} from '../../../observe/objects.ts';
import type { Inspection, StepContext } from '../../step.ts';
import { markedObjectSchema, type MarkedObject } from '../node-marks.ts';
import { idOf, makerOf, replacedBy } from './marks.ts';

export type LiveClaim = Claim & { ref: ObjectRef };

export interface FleetNode extends MarkedObject {
  id: string;
  /** The name of its NodePool, or of its Provisioner and so of that one's successor. */
  pool: string;
  claim: LiveClaim | undefined;
  /** The claim that was made to replace it. */
  replacement: LiveClaim | undefined;
}

/** Karpenter's nodes, in a few lists however many there are. Only those in hand are then read whole. */
export interface FleetState {
  nodes: FleetNode[];
  claims: LiveClaim[];
  pools: Map<string, ConfigObject>;
  /** The claims that still bear a replacement's hold. */
  marked: LiveClaim[];
}

const OURS = `${NOT_A_PROBE},${NOT_AUTO_MODE}`;

async function readFleetNodes({ kube }: StepContext, cached: boolean): Promise<MarkedObject[]> {
  // Each list costs the API server a read of every node, and a selector cannot ask for either of two labels.
  const options = { labelSelector: OURS, metadataOnly: true };
  const [autoMode, nodes] = await Promise.all([
    readAutoModePools(kube),
    cached
      ? kube.listCache(NODES, markedObjectSchema, '0', options).then(({ items }) => items)
      : kube.list(NODES, markedObjectSchema, options),
  ]);
  return nodes.filter(({ labels: { [POOL_LABEL]: pool, [PROVISIONER_LABEL]: provisioner } }) =>
    pool === undefined ? provisioner !== undefined : !autoMode.includes(pool),
  );
}

export async function readFleet(context: StepContext, cached: boolean = false): Promise<FleetState> {
  const { kube } = context;
  const types = await storedTypes(kube, [NODE_CLAIM, MACHINE]);
  const list = cached ? listRecentClaims : listClaims;
  const claimsOf = async (type: ResourceType): Promise<LiveClaim[]> =>
    (await list(kube, type)).map((claim) => ({ ...claim, ref: { ...type, name: claim.name } }));
  const [nodes, pools, claims] = await Promise.all([
    readFleetNodes(context, cached),
    readConfigObjects(kube, NODE_POOL),
    Promise.all(types.map(claimsOf)).then((lists) => lists.flat()),
  ]);
  const byNode = new Map(claims.map((claim) => [claim.nodeName, claim]));
  const byReplaced = new Map(claims.map((claim) => [replacedBy(claim.name), claim]));
  const joined = nodes.map((node): FleetNode => {
    const [id, pool] = [idOf(node), node.labels[POOL_LABEL] ?? node.labels[PROVISIONER_LABEL] ?? ''];
    return { ...node, id, pool, claim: byNode.get(node.name), replacement: byReplaced.get(id) };
  });
  return {
    nodes: joined.sort((a, b) => a.creationTimestamp.localeCompare(b.creationTimestamp) || (a.name < b.name ? -1 : 1)),
    claims,
    pools: new Map(pools.map((pool) => [pool.metadata.name, pool])),
    marked: claims.filter(({ hasHold, deletedAt }) => hasHold && !deletedAt),
  };
}

/** `onlyLaunches` marks work that cordons, evicts, releases and deletes nothing. */
export type FleetVerdict = Inspection & { onlyLaunches?: boolean };

const LONGEST_ON_CACHE_MS = 5 * 60_000;
/** By cluster and hop: when a look must next read etcd. */
const etcdDueAt = new Map<string, number>();

/**
 * Moving nodes takes hours, and a pause may take days. So a wait or a launch rests on the API server's cache, as
 * Karpenter's own do. Any other verdict is reached again from etcd.
 */
export async function inspectFleet(
  context: StepContext,
  judge: (fleet: FleetState) => Promise<FleetVerdict>,
): Promise<Inspection> {
  const [key, now] = [`${context.kube.server} ${makerOf(context)}`, context.clock.now().getTime()];
  // A cache that has stalled must not make a wait time out.
  const later = now + Math.min(LONGEST_ON_CACHE_MS, millisecondsOf(context.spec.verify.timeout) / 2);
  const dueAt = etcdDueAt.get(key) ?? later;
  etcdDueAt.set(key, dueAt);
  if (now < dueAt) {
    const verdict = await judge(await readFleet(context, true));
    if (verdict.state === 'Waiting' || verdict.onlyLaunches) return verdict;
  }
  const verdict = await judge(await readFleet(context));
  // Work mostly leads to more, and each such look would be made twice.
  etcdDueAt.set(key, verdict.state === 'Waiting' ? later : now);
  return verdict;
}

export function isLeaving({ deletionTimestamp, claim }: FleetNode): boolean {
  return (deletionTimestamp ?? claim?.deletedAt) !== undefined;
}

export function isDraining(node: FleetNode): boolean {
  return CORDON_LABEL in node.labels && !isLeaving(node);
}

const detailsSchema = z
  .object({
    metadata: z.object({ labels: stringMap }),
    spec: z.object({ unschedulable: z.boolean().default(false) }).prefault({}),
    status: z.object({ capacity: stringMap, conditions: conditionsSchema }).prefault({}),
  })
  .transform(({ metadata, spec, status }) => ({
    labels: metadata.labels,
    unschedulable: spec.unschedulable,
    capacity: status.capacity,
    ready: isTrue(status.conditions, 'Ready'),
  }));

export type NodeDetails = z.infer<typeof detailsSchema>;

export function readDetails({ kube }: StepContext, name: string): Promise<NodeDetails | undefined> {
  return kube.get({ ...NODES, name }, detailsSchema);
}

/** What one look at the fleet found: the writes that are due, and what is waited for. */
export class PendingWork {
  readonly writes: (() => Promise<unknown>)[] = [];
  /** Waits for Karpenter or AWS, which `verify.timeout` bounds. */
  readonly waits: string[] = [];
  /** Waits for the user or for their workloads, which may last any time. */
  readonly obstacles: string[] = [];
  /** Runs once the writes are made. */
  afterwards: (() => Promise<void>) | undefined;

  async carryOut(): Promise<void> {
    await inParallel(this.writes, (write) => write());
    await this.afterwards?.();
  }
}
