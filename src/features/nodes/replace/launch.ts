import { z } from 'zod';
import { HOLD_LABEL } from '../../../api/resource.ts';
import { DO_NOT_DISRUPT, NODE_CLAIM, POOL_HASH } from '../../../karpenter/names.ts';
import { INSTANCE_TYPE, replacementClaim, type ReplacementClaim } from '../../../karpenter/replacement-claim.ts';
import { readEach } from '../../../lib/concurrency.ts';
import { isObject } from '../../../lib/json.ts';
import { amountOf } from '../../../lib/units.ts';
import type { ConfigObject } from '../../../observe/objects.ts';
import { defineNote, type StepContext } from '../../step.ts';
import { holdAnnotations } from '../node-marks.ts';
import { protectionOn } from './drain.ts';
import { isDraining, PendingWork, readDetails, type FleetNode, type FleetState, type NodeDetails } from './fleet.ts';
import { claimNameFor, MADE_BY, makerOf } from './marks.ts';
import { podsToMove, type Pod } from './pods.ts';

type Capacity = Record<string, string>;

/** Karpenter checks a pool's limits only for the claims that it makes itself, so they are checked here for ours. */
export class PoolLimits {
  private readonly coming = new Map<string, Capacity[]>();

  /** Counts a node that the pool's status may not show yet. */
  expect(pool: string, capacity: Capacity): void {
    this.coming.set(pool, [...(this.coming.get(pool) ?? []), capacity]);
  }

  /** Sets room aside for one more node, or says why there is none. */
  reserve({ metadata: { name }, spec, status }: ConfigObject, capacity: Capacity): string | undefined {
    const used = isObject(status.resources) ? status.resources : {};
    const nodes = [...(this.coming.get(name) ?? []), capacity];
    const addedOf = (resource: string): number =>
      nodes.reduce((sum, node) => sum + (resource === 'nodes' ? 1 : amountOf(node[resource] ?? 0)), 0);
    const [resource, limit] =
      Object.entries(isObject(spec.limits) ? spec.limits : {}).find(
        ([key, bound]) => amountOf(used[key] ?? 0) + addedOf(key) > amountOf(bound),
      ) ?? [];
    if (resource === undefined) return void this.expect(name, capacity);
    return `NodePool ${name} has no room for one more node under its ${resource} limit of ${String(limit)}; raise spec.limits.${resource} for the time being`;
  }
}

const RELAUNCH_PAUSE_MS = 15_000;
const READ_AT_LEAST = 16;

/** By node id: how often its claim has been made, and when last. Karpenter deletes one that EC2 cannot fill. */
const launchesSchema = z.record(z.string(), z.object({ count: z.number(), at: z.number() }));
const LAUNCHES = defineNote('replacementLaunches', launchesSchema);

interface Candidate {
  node: FleetNode;
  details: NodeDetails | undefined;
  pods: Pod[];
}

const sortOf = ({ pool, labels }: FleetNode): string => `${pool} ${labels[INSTANCE_TYPE]}`;

/** Orders the replacements that are due in one look. */
export class Launcher {
  private readonly context: StepContext;
  private readonly fleet: FleetState;
  private readonly work: PendingWork;
  private readonly limits = new PoolLimits();
  /** The sorts of node whose pool is gone or has no room for them. Reading each would take thousands of requests. */
  private readonly closed = new Set<string>();
  private readonly launches: z.infer<typeof launchesSchema>;

  constructor(context: StepContext, fleet: FleetState, work: PendingWork) {
    this.context = context;
    this.fleet = fleet;
    this.work = work;
    const live = new Set(fleet.nodes.map(({ id }) => id));
    const noted = Object.entries(context.notes.read(LAUNCHES) ?? {});
    this.launches = Object.fromEntries(noted.filter(([id]) => live.has(id)));
  }

  /** Starts on up to `room` of the nodes, in order. One that cannot start takes no place from the others. */
  async start(nodes: FleetNode[], underWay: FleetNode[], room: number): Promise<void> {
    const [lost, queue] = [nodes.filter(isDraining), nodes.filter((node) => !isDraining(node))];
    if (lost.length === 0 && (room <= 0 || queue.length === 0)) return;
    await this.countLaunching(underWay);
    // A node that is cordoned already has its place, and has only lost its replacement.
    for (const candidate of await this.read(lost)) this.order(candidate);
    for (let free = room; free > 0 && queue.length > 0;) {
      const next = queue.splice(0, Math.max(free, READ_AT_LEAST)).filter((node) => !this.closed.has(sortOf(node)));
      for (const candidate of await this.read(next)) if (free > 0 && this.order(candidate)) free -= 1;
    }
  }

  private async countLaunching(underWay: FleetNode[]): Promise<void> {
    const launching = underWay.filter(({ replacement }) => replacement && !replacement.initialized);
    for (const { node, details } of await this.read(launching)) this.limits.expect(node.pool, details?.capacity ?? {});
  }

  private read(nodes: FleetNode[]): Promise<Candidate[]> {
    return readEach(nodes, async (node) => ({
      node,
      details: await readDetails(this.context, node.name),
      pods: await podsToMove(this.context.kube, node.name),
    }));
  }

  /** False when the node is passed over. */
  private order(candidate: Candidate): boolean {
    const { node, details, pods } = candidate;
    const { work, context } = this;
    const pool = this.fleet.pools.get(node.pool);
    if (!details) return false;
    if (!pool || pool.metadata.deletionTimestamp) {
      work.obstacles.push(`NodePool ${node.pool} is gone, so nothing can replace Node ${node.name}`);
      this.closed.add(sortOf(node));
      return false;
    }
    const protection = protectionOn(node, pods, context.clock.now());
    const obstacle = protection ?? this.limits.reserve(pool, details.capacity);
    if (obstacle) {
      work.obstacles.push(obstacle);
      if (!protection) this.closed.add(sortOf(node));
      return false;
    }
    const wait = this.reasonToPause(node, pool);
    if (wait) work.waits.push(wait);
    else this.create({ ...candidate, details }, pool);
    return true;
  }

  private reasonToPause({ id, name }: FleetNode, { metadata }: ConfigObject): string | undefined {
    // A claim without its pool's hash would never be seen to drift.
    if (!(POOL_HASH in metadata.annotations)) return `Karpenter has not seen NodePool ${metadata.name} yet`;
    const { count = 0, at = 0 } = this.launches[id] ?? {};
    if (count < 2 || this.context.clock.now().getTime() - at > RELAUNCH_PAUSE_MS) return undefined;
    return `Karpenter has deleted NodeClaim ${claimNameFor(metadata.name, id)} ${count} times, as it does when EC2 has no capacity, or the pool allows no type as large as Node ${name}, in that zone; its log says which`;
  }

  private create({ node, details, pods }: Candidate & { details: NodeDetails }, pool: ConfigObject): void {
    const { kube, notes, clock, hop } = this.context;
    const count = this.launches[node.id]?.count ?? 0;
    const claim = replacementClaim({
      name: claimNameFor(node.pool, node.id),
      pool: pool.raw,
      version: hop,
      node: details,
      selectedKeys: pods.flatMap(({ nodeChoices }) => nodeChoices.flat().map(({ key }) => key)),
      sameType: count === 0,
    });
    const type = { ...NODE_CLAIM, apiVersion: String(claim.apiVersion) };
    this.work.writes.push(() => kube.createIfAbsent(type, held(claim, this.context)));
    this.launches[node.id] = { count: count + 1, at: clock.now().getTime() };
    // Noted after the claim is made, so that a crash in between cannot pass for a failed launch.
    this.work.afterwards = () => notes.write(LAUNCHES, this.launches);
  }
}

/** Launches a replacement for each of these nodes that has none, and touches nothing else. */
export async function launchReplacements(context: StepContext, fleet: FleetState, nodes: FleetNode[]): Promise<void> {
  const work = new PendingWork();
  const paired = nodes.filter(({ replacement }) => replacement);
  const unpaired = nodes.filter(({ replacement }) => !replacement);
  await new Launcher(context, fleet, work).start(unpaired, paired, unpaired.length);
  await work.carryOut();
}

/** The new node is empty at first, and Karpenter would consolidate it away. The pool's own hold is not ours to lift. */
function held(claim: ReplacementClaim, context: StepContext): ReplacementClaim {
  const { labels, annotations } = claim.metadata;
  const metadata = {
    ...claim.metadata,
    labels: annotations[DO_NOT_DISRUPT] === 'true' ? labels : { ...labels, [HOLD_LABEL]: context.runId },
    annotations: { ...annotations, ...holdAnnotations(annotations), [MADE_BY]: makerOf(context) },
  };
  return { ...claim, metadata };
}
