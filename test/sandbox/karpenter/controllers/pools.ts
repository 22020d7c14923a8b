import { conditionOf, failed, isTrue, readiness, TRUE, UNKNOWN } from '../model/conditions.ts';
import type { ConditionChanges } from '../model/conditions.ts';
import { specOf } from '../model/dialects.ts';
import { INSTANCE_CPU, INSTANCE_MEMORY } from '../model/keys.ts';
import { labelOf } from '../model/objects.ts';
import type { KubeObject, Pool } from '../model/objects.ts';
import { classNameOf } from './cluster.ts';
import type { Cluster, Fleet } from './cluster.ts';
import { keepsRealHash, poolStamp, restamp } from './stamps.ts';
import { mark, setStatus } from './writes.ts';

export function membersOf(fleet: Fleet, pool: string): KubeObject[] {
  return fleet.claims ? fleet.claimsOfPool(pool) : fleet.nodesOfPool(pool);
}

function conditionsOf({ traits }: Cluster, fleet: Fleet, pool: Pool): ConditionChanges {
  const nodeClass = fleet.classes.get(classNameOf(specOf(pool).template.spec));
  const { status = 'Unknown', message = '' } = conditionOf(nodeClass, 'Ready') ?? {};
  const classReady = status === 'True' ? TRUE : failed('NodeClassNotReady', message);
  const dependents = {
    ValidationSucceeded: TRUE,
    NodeClassReady: nodeClass ? classReady : failed('NodeClassNotFound', 'NodeClass not found on cluster'),
  };
  const hasRegistered =
    isTrue(pool, 'NodeRegistrationHealthy') ||
    fleet.claimsOfPool(pool.metadata.name).some((claim) => isTrue(claim, 'Registered'));
  return {
    ...dependents,
    Ready: readiness(dependents),
    ...(traits.registrationHealth && { NodeRegistrationHealthy: hasRegistered ? TRUE : UNKNOWN }),
  };
}

export async function reconcilePool(cluster: Cluster, fleet: Fleet, name: string): Promise<void> {
  const { traits } = cluster;
  const { dialect, pools } = fleet;
  const found = pools.get(name);
  if (!found || !cluster.manages(specOf(found).template.spec)) return;
  const stamp = poolStamp(traits, dialect, found);
  const change = {
    owner: found,
    key: dialect.poolHash,
    version: dialect.poolHashVersion,
    claims: fleet.claimsOfPool(name),
  };
  await restamp(fleet, change, () => stamp);
  const pool = keepsRealHash(found, change.key, change.version)
    ? found
    : await mark(pools, found, 'annotations', stamp);
  const members = membersOf(fleet, name);
  const total = (key: string): number => members.reduce((sum, member) => sum + Number(labelOf(member, key) ?? 0), 0);
  await setStatus(cluster, pools, pool, {
    resources: {
      ...pool.status?.resources,
      cpu: String(total(INSTANCE_CPU)),
      memory: `${total(INSTANCE_MEMORY)}Mi`,
      ...(traits.v1Api && { nodes: String(members.length) }),
    },
    ...(traits.countsNodes && { nodes: members.length }),
    conditions: traits.v1Api ? conditionsOf(cluster, fleet, pool) : undefined,
  });
}
