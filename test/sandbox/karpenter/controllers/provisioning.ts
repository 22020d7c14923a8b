import pMap from 'p-map';
import { specOf } from '../model/dialects.ts';
import { BETA_KUBELET, CAPACITY_TYPE, INSTANCE_TYPE, NODE_CLASS, ZONE } from '../model/keys.ts';
import { annotationOf, ownerReferenceTo } from '../model/objects.ts';
import type { Claim, Pool, Strings } from '../model/objects.ts';
import { requirementsOf } from '../model/selectors.ts';
import { classNameOf } from './cluster.ts';
import type { Cluster, Fleet } from './cluster.ts';
import { launchInstance } from './launch.ts';
import { milliCpuOf, podsInNeed, Simulation } from './simulation.ts';
import type { Room } from './simulation.ts';
import { poolStamp } from './stamps.ts';

/** A claim as its pool's template has it. */
export function claimFrom({ dialect }: Fleet, pool: Pool, annotations: Strings): Claim {
  const { metadata, spec } = specOf(pool).template;
  return {
    apiVersion: dialect.apiVersion,
    kind: dialect.claimKind,
    metadata: {
      generateName: `${pool.metadata.name}-`,
      labels: { ...metadata?.labels, [dialect.poolLabel]: pool.metadata.name },
      annotations: { ...metadata?.annotations, ...annotations },
      ownerReferences: [ownerReferenceTo(pool)],
    } as unknown as Claim['metadata'],
    spec: { ...spec },
  };
}

async function fill(cluster: Cluster, { order, labels, pods }: Room): Promise<void> {
  if (!order || !cluster.process.running) return;
  const { traits } = cluster;
  const { fleet, pool } = order;
  const kubelet = traits.claimsInheritKubelet ? annotationOf(pool, BETA_KUBELET) : undefined;
  const claim = claimFrom(fleet, pool, {
    ...poolStamp(traits, fleet.dialect, pool),
    ...(kubelet && { [BETA_KUBELET]: kubelet }),
  });
  const { requirements = [] } = claim.spec;
  const custom = requirements.map(({ key }) => key).filter((key) => !/kubernetes\.io|karpenter\./.test(key));
  const keys = [INSTANCE_TYPE, ZONE, CAPACITY_TYPE, fleet.dialect.poolLabel, ...custom];
  const chosen: Strings = Object.fromEntries(Object.entries(labels).filter(([key]) => keys.includes(key)));
  if (traits.classLabel) chosen[NODE_CLASS] = classNameOf(claim.spec) ?? '';
  claim.spec.requirements = [...requirements.filter(({ key }) => !(key in chosen)), ...requirementsOf(chosen)];
  const cpu = `${pods.reduce((sum, pod) => sum + milliCpuOf(pod), 0)}m`;
  claim.spec.resources = { requests: { cpu, pods: String(pods.length) } };
  await (fleet.claims ? fleet.claims.create(claim) : launchInstance(cluster, fleet, claim));
}

/** Karpenter does not know the capacity of a claim that has no instance, and orders nothing until it does. */
function isSynced(cluster: Cluster): boolean {
  const claims = cluster.fleets.flatMap((fleet) => fleet.claims?.all() ?? []);
  return claims.every((claim) => claim.status?.providerID || !cluster.manages(claim.spec));
}

/** Orders nodes for the pods that fit on none that exists or is on its way. */
export async function provision(cluster: Cluster): Promise<void> {
  const pods = podsInNeed(cluster);
  if (pods.length === 0 || !isSynced(cluster)) return;
  const simulation = new Simulation(cluster);
  for (const pod of pods.sort((a, b) => milliCpuOf(b) - milliCpuOf(a))) simulation.place(pod);
  const orders = simulation.rooms.filter(({ order }) => order);
  const failures: unknown[] = [];
  await pMap(orders, (room) => fill(cluster, room).catch((error: unknown) => failures.push(error)), { concurrency: 8 });
  if (failures.length > 0) throw failures[0];
}
