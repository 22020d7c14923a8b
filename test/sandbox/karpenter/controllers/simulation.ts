import { conditionOf, isTrue } from '../model/conditions.ts';
import { specOf } from '../model/dialects.ts';
import { HOSTNAME, INITIALIZED, INSTANCE_CPU, UNREGISTERED } from '../model/keys.ts';
import { labelOf } from '../model/objects.ts';
import type { AffinityTerm, Node, Pod, Pool, Requirement, Strings, Taint } from '../model/objects.ts';
import { chooseOffering } from '../model/offerings.ts';
import { meets, nodeChoicesOf, selects, tolerates } from '../model/selectors.ts';
import { millisOf } from '../model/units.ts';
import { classNameOf, providerIdOf } from './cluster.ts';
import type { Cluster, Fleet } from './cluster.ts';
import { membersOf } from './pools.ts';
import { isMovable } from './termination.ts';

/** A node that exists, is on its way, or would have to be launched. */
export interface Room {
  labels: Strings;
  taints: Taint[];
  freeMilliCpu: number;
  freePods: number;
  pods: Pod[];
  isUp: boolean;
  order?: { fleet: Fleet; pool: Pool };
}

export function milliCpuOf({ spec }: Pod): number {
  return spec.containers.reduce((sum, { resources }) => sum + millisOf(resources?.requests?.cpu), 0);
}

export function movablePodsOn(cluster: Cluster, node: string): Pod[] {
  return cluster.podsOn(node).filter((pod) => isMovable(pod) && !pod.metadata.deletionTimestamp);
}

export function isDeparting(cluster: Cluster, { metadata, spec }: Node): boolean {
  if (metadata.deletionTimestamp || cluster.leaving.has(metadata.name)) return true;
  return cluster.fleets.some((fleet) => fleet.claimsOfInstance(spec.providerID)[0]?.metadata.deletionTimestamp);
}

/** Pods that the scheduler gave up on, and those on nodes that are going away. */
export function podsInNeed(cluster: Cluster): Pod[] {
  const isStuck = (pod: Pod): boolean => conditionOf(pod, 'PodScheduled')?.reason === 'Unschedulable';
  const departing = cluster.nodes.all().filter((node) => isDeparting(cluster, node));
  return [
    ...cluster.unboundPods().filter((pod) => isStuck(pod) && isMovable(pod) && !pod.metadata.deletionTimestamp),
    ...departing.flatMap(({ metadata }) => movablePodsOn(cluster, metadata.name)),
  ];
}

function antiAffinityOf({ spec }: Pod): AffinityTerm[] {
  return spec.affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [];
}

function repels(pod: Pod, other: Pod): boolean {
  return (
    pod.metadata.namespace === other.metadata.namespace &&
    antiAffinityOf(pod).some(
      (term) => term.topologyKey === HOSTNAME && selects(term.labelSelector, other.metadata.labels),
    )
  );
}

function emptyRoom(labels: Strings, taints: Taint[] = []): Room {
  return { labels, taints, freeMilliCpu: millisOf(labels[INSTANCE_CPU]), freePods: 110, pods: [], isUp: false };
}

function occupy(room: Room, pod: Pod): Room {
  room.freeMilliCpu -= milliCpuOf(pod);
  room.freePods -= 1;
  room.pods.push(pod);
  return room;
}

/** Karpenter's scheduling, for cpu, pod count, node selection, taints and anti-affinity between hosts. */
export class Simulation {
  readonly rooms: Room[];
  readonly #cluster: Cluster;
  /** For each shape of pod, the first room that may still take one. Rooms only fill up, so the search is linear. */
  readonly #cursors = new Map<string, number>();
  readonly #pools: { fleet: Fleet; pool: Pool; spareMilliCpu: number }[];

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
    const open = cluster.nodes.all().filter((node) => !isDeparting(cluster, node) && !node.spec.unschedulable);
    const rooms = [
      ...open.map((node) => this.#roomOn(node)),
      ...cluster.fleets.flatMap((fleet) => this.#onTheWay(fleet)),
    ];
    this.rooms = rooms.sort((a, b) => Number(b.isUp) - Number(a.isUp));
    this.#pools = cluster.fleets
      .flatMap((fleet) => fleet.pools.all().map((pool) => ({ fleet, pool, spareMilliCpu: this.#spare(fleet, pool) })))
      .filter(({ fleet, pool }) => this.#canLaunch(fleet, pool))
      .sort((a, b) => (b.pool.spec.weight ?? 0) - (a.pool.spec.weight ?? 0));
  }

  /** Undefined when no node and no pool can take the pod. */
  place(pod: Pod): Room | undefined {
    const { nodeSelector, affinity, tolerations } = pod.spec;
    const milliCpu = milliCpuOf(pod);
    const choices = nodeChoicesOf(pod);
    const shape = JSON.stringify([
      pod.metadata.namespace,
      pod.metadata.labels,
      nodeSelector,
      affinity,
      tolerations,
      milliCpu,
    ]);
    const fits = (room: Room): boolean =>
      room.freeMilliCpu >= milliCpu &&
      room.freePods > 0 &&
      tolerates(pod, room.taints) &&
      choices.some((choice) => meets(room.labels, choice)) &&
      !room.pods.some((other) => repels(pod, other) || repels(other, pod));
    let index = this.#cursors.get(shape) ?? 0;
    while (index < this.rooms.length && !fits(this.rooms[index] as Room)) index += 1;
    this.#cursors.set(shape, index);
    const room = this.rooms[index] ?? this.#order(pod, choices);
    return room && occupy(room, pod);
  }

  #order(pod: Pod, choices: Requirement[][]): Room | undefined {
    for (const source of this.#pools) {
      const { fleet, pool } = source;
      const { metadata, spec } = specOf(pool).template;
      if (!tolerates(pod, spec.taints)) continue;
      const order = {
        region: this.#cluster.cloud.region,
        labels: { ...metadata?.labels, [fleet.dialect.poolLabel]: pool.metadata.name },
        requirements: spec.requirements ?? [],
        milliCpu: milliCpuOf(pod),
        turn: this.rooms.length,
      };
      const labels = choices.map((demands) => chooseOffering({ ...order, demands })).find(Boolean);
      const room = labels && { ...emptyRoom(labels, spec.taints), order: { fleet, pool } };
      if (!room || room.freeMilliCpu > source.spareMilliCpu) continue;
      source.spareMilliCpu -= room.freeMilliCpu;
      this.rooms.push(room);
      return room;
    }
    return undefined;
  }

  #roomOn(node: Node): Room {
    const pool = this.#cluster.fleets.map((fleet) => fleet.poolOf(node)).find(Boolean);
    const isStarting = pool !== undefined && !labelOf(node, INITIALIZED);
    const startupTaints = (pool && specOf(pool).template.spec.startupTaints) ?? [];
    const willPass = ({ key }: Taint): boolean =>
      key === UNREGISTERED || key.startsWith('node.') || startupTaints.some((taint) => taint.key === key);
    const { cpu, pods = 110 } = node.status?.allocatable ?? {};
    const room = {
      labels: node.metadata.labels ?? {},
      taints: node.spec.taints?.filter((taint) => !(isStarting && willPass(taint))) ?? [],
      freeMilliCpu: millisOf(cpu ?? labelOf(node, INSTANCE_CPU)),
      freePods: Number(pods),
      pods: [],
      isUp: !isStarting,
    };
    const residents = this.#cluster.podsOn(node.metadata.name).filter((pod) => !pod.metadata.deletionTimestamp);
    return residents.reduce<Room>(occupy, room);
  }

  #onTheWay(fleet: Fleet): Room[] {
    const cluster = this.#cluster;
    if (!fleet.claims) {
      return cluster.cloud
        .instances()
        .filter(({ tags, providerId }) => fleet.dialect.poolLabel in tags && !cluster.nodeOf(providerId))
        .map(({ node }) => {
          const pool = fleet.pools.get(node.labels[fleet.dialect.poolLabel]);
          return emptyRoom(node.labels, pool && specOf(pool).template.spec.taints);
        });
    }
    return fleet.claims
      .all()
      .filter(
        (claim) => !claim.metadata.deletionTimestamp && !claim.status?.nodeName && !cluster.nodeOf(providerIdOf(claim)),
      )
      .flatMap(({ metadata: { labels = {} }, spec: { requirements = [], resources, taints } }) => {
        const milliCpu = millisOf(resources?.requests?.cpu);
        const order = { region: cluster.cloud.region, labels, requirements, milliCpu, turn: 0 };
        const offering = INSTANCE_CPU in labels ? labels : chooseOffering(order);
        return offering ? [emptyRoom(offering, taints)] : [];
      });
  }

  #spare(fleet: Fleet, pool: Pool): number {
    const limit = specOf(pool).limits?.cpu;
    if (limit === undefined) return Infinity;
    const members = membersOf(fleet, pool.metadata.name).filter(({ metadata }) => !metadata.deletionTimestamp);
    return members.reduce((spare, member) => spare - millisOf(labelOf(member, INSTANCE_CPU) ?? 2), millisOf(limit));
  }

  #canLaunch(fleet: Fleet, pool: Pool): boolean {
    const { traits } = this.#cluster;
    const { spec } = specOf(pool).template;
    const name = classNameOf(spec);
    const nodeClass = fleet.classes.get(name);
    if (pool.metadata.deletionTimestamp || !this.#cluster.manages(spec)) return false;
    if (name && (!nodeClass || nodeClass.metadata.deletionTimestamp)) return false;
    return !traits.v1Api || isTrue(pool, 'Ready');
  }
}
