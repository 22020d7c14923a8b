import { isTrue } from '../model/conditions.ts';
import { specOf } from '../model/dialects.ts';
import { INITIALIZED } from '../model/keys.ts';
import { labelOf } from '../model/objects.ts';
import type { Node, Pool } from '../model/objects.ts';
import { millisecondsOf } from '../model/units.ts';
import { allowance, isHeld } from './brakes.ts';
import type { Reason } from './brakes.ts';
import type { Cluster, Fleet } from './cluster.ts';
import { untilExpiry } from './drift.ts';
import { isDeparting, movablePodsOn, podsInNeed, Simulation } from './simulation.ts';
import { setClosed } from './writes.ts';

/** Karpenter acts on an empty node only if it is still empty this much later. */
const VALIDATION_MS = 15_000;
/** Karpenter looks every ten seconds, so drift that is undone at once seldom costs a node. */
const SETTLING_MS = 2000;
const REPLACEMENT_TIMEOUT_MS = 600_000;
const SCHEDULE_CHECK_MS = 10_000;

interface Candidate {
  fleet: Fleet;
  pool: Pool;
  node: Node;
  reason: Reason;
  since: number;
}

/** Voluntary disruption: room for a node's pods comes first, then the node goes. */
export class Disruption {
  readonly #cluster: Cluster;
  readonly #provision: () => void;
  /** Since when each node has had its present reason to go. */
  #since = new Map<string, number>();
  #replacing: (Candidate & { deadline: number }) | undefined;
  #wakeIn = Infinity;

  constructor(cluster: Cluster, provision: () => void) {
    this.#cluster = cluster;
    this.#provision = provision;
  }

  async reconcile(): Promise<number | undefined> {
    this.#wakeIn = Infinity;
    await this.#finishReplacement();
    await this.#reopenAbandoned();
    const candidates = this.#candidates().filter(({ node, reason }) => !isHeld(this.#cluster, node, reason));
    if (candidates.length > 0) this.#wake(SCHEDULE_CHECK_MS);
    const groups = Map.groupBy(candidates, ({ pool, reason }) => `${pool.metadata.uid} ${reason}`);
    for (const group of groups.values()) await this.#disrupt(group);
    return this.#wakeIn < Infinity ? this.#wakeIn : undefined;
  }

  #wake(ms: number): void {
    this.#wakeIn = Math.min(this.#wakeIn, ms);
  }

  #reasonFor(fleet: Fleet, pool: Pool, node: Node): { reason: Reason; after: number } | undefined {
    const cluster = this.#cluster;
    const [claim] = fleet.claimsOfInstance(node.spec.providerID);
    if (!labelOf(node, INITIALIZED) || isDeparting(cluster, node)) return undefined;
    if (fleet.claims && (!claim || !cluster.manages(claim.spec))) return undefined;
    const remaining = cluster.traits.v1Api ? Infinity : untilExpiry(pool, claim, node);
    if (remaining <= 0) return { reason: 'Expired', after: SETTLING_MS };
    this.#wake(remaining);
    if (cluster.settings.drift && isTrue(claim, `${fleet.dialect.conditionPrefix}Drifted`)) {
      return { reason: 'Drifted', after: SETTLING_MS };
    }
    if (movablePodsOn(cluster, node.metadata.name).length > 0) return undefined;
    return {
      reason: 'Empty',
      after: VALIDATION_MS + millisecondsOf(specOf(pool).disruption?.consolidateAfter ?? '0s'),
    };
  }

  #candidates(): Candidate[] {
    const since = new Map<string, number>();
    const candidates: Candidate[] = [];
    for (const fleet of this.#cluster.fleets) {
      for (const node of this.#cluster.nodes.all()) {
        const pool = fleet.poolOf(node);
        const found = pool && this.#reasonFor(fleet, pool, node);
        if (!pool || !found) continue;
        const key = `${node.metadata.uid} ${found.reason}`;
        const first = this.#since.get(key) ?? Date.now();
        since.set(key, first);
        const wait = first + found.after - Date.now();
        if (wait > 0) this.#wake(wait);
        else candidates.push({ fleet, pool, node, reason: found.reason, since: first });
      }
    }
    this.#since = since;
    return candidates;
  }

  /** Where the node's pods would go, once those that already need room have theirs. */
  #roomsFor({ metadata: { name } }: Node): ReturnType<Simulation['place']>[] {
    const simulation = new Simulation(this.#cluster);
    const rooms = podsInNeed(this.#cluster).map((pod) => ({ pod, room: simulation.place(pod) }));
    return rooms.filter(({ pod }) => pod.spec.nodeName === name).map(({ room }) => room);
  }

  /** The candidates share a pool and a reason. Empty nodes go together, the others one at a time. */
  async #disrupt(candidates: Candidate[]): Promise<void> {
    const [first] = candidates.sort((a, b) => a.since - b.since);
    if (!first) return;
    const allowed = allowance(this.#cluster, first.fleet, first.pool, first.reason);
    if (allowed <= 0) return;
    const empty = candidates.filter(({ node }) => movablePodsOn(this.#cluster, node.metadata.name).length === 0);
    for (const candidate of empty.slice(0, allowed)) await this.#remove(candidate);
    if (empty.length === 0 && !this.#replacing) this.#startReplacement(first);
  }

  #startReplacement(candidate: Candidate): void {
    const { leaving } = this.#cluster;
    const { node, reason } = candidate;
    leaving.add(node.metadata.name);
    if (this.#roomsFor(node).every(Boolean)) {
      this.#replacing = { ...candidate, deadline: Date.now() + REPLACEMENT_TIMEOUT_MS };
      this.#provision();
      return this.#wake(0);
    }
    // Its pods have nowhere to go, so it joins the back of the line.
    leaving.delete(node.metadata.name);
    this.#since.delete(`${node.metadata.uid} ${reason}`);
    this.#wake(SETTLING_MS);
  }

  async #finishReplacement(): Promise<void> {
    const replacing = this.#replacing;
    if (!replacing) return;
    const cluster = this.#cluster;
    const node = cluster.nodes.get(replacing.node.metadata.name);
    if (node && Date.now() < replacing.deadline) {
      await setClosed(cluster, replacing.fleet.dialect, node, true);
      if (!this.#roomsFor(node).every((room) => room?.isUp)) return this.#wake(SCHEDULE_CHECK_MS);
      await this.#remove(replacing);
    } else if (node) {
      await setClosed(cluster, replacing.fleet.dialect, node, false);
    }
    cluster.leaving.delete(replacing.node.metadata.name);
    this.#replacing = undefined;
  }

  async #remove({ fleet, node, reason }: Candidate): Promise<void> {
    this.#cluster.log(`disrupting node ${node.metadata.name}: ${reason}`);
    const [claim] = fleet.claimsOfInstance(node.spec.providerID);
    await (claim ? fleet.claims?.delete(claim) : this.#cluster.nodes.delete(node));
  }

  /** Karpenter takes its taint off any node that it is not itself removing, whoever put it there. */
  async #reopenAbandoned(): Promise<void> {
    const cluster = this.#cluster;
    for (const fleet of cluster.fleets.filter(({ dialect }) => dialect.leavingTaint)) {
      const tainted = cluster.nodes
        .all()
        .filter(({ spec }) => spec.taints?.some(({ key }) => key === fleet.dialect.leavingTaint?.key));
      for (const node of tainted) {
        if (fleet.poolOf(node) && !isDeparting(cluster, node)) await setClosed(cluster, fleet.dialect, node, false);
      }
    }
  }
}
