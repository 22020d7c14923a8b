import { conditionOf, TRUE } from '../model/conditions.ts';
import type { ConditionChanges } from '../model/conditions.ts';
import { specOf } from '../model/dialects.ts';
import { amiFor } from '../model/images.ts';
import { KUBELET_HASH } from '../model/keys.ts';
import { ageOf, annotationOf } from '../model/objects.ts';
import type { Claim, KubeObject, Node, Pool } from '../model/objects.ts';
import { meets } from '../model/selectors.ts';
import { millisecondsOf } from '../model/units.ts';
import { classNameOf } from './cluster.ts';
import type { ClaimedFleet, Cluster, Fleet } from './cluster.ts';
import { isRealHash, kubeletStamp } from './stamps.ts';
import { setStatus } from './writes.ts';

/** Hashes of different versions say nothing of each other. */
function areComparable(owner: KubeObject, claim: Claim, key: string, versioned: string | undefined): boolean {
  const version = annotationOf(owner, `${key}-version`);
  return !versioned || (version !== undefined && version === annotationOf(claim, `${key}-version`));
}

function differ(first: string | undefined, second: string | undefined): boolean {
  return first !== undefined && second !== undefined && first !== second;
}

function hashesDiffer(owner: KubeObject, claim: Claim, key: string, versioned: string | undefined): boolean {
  const [wanted, actual] = [annotationOf(owner, key), annotationOf(claim, key)];
  return areComparable(owner, claim, key, versioned) && ![wanted, actual].some(isRealHash) && differ(wanted, actual);
}

function driftOf(cluster: Cluster, { dialect, classes }: Fleet, pool: Pool, claim: Claim): string | undefined {
  const { traits } = cluster;
  if (hashesDiffer(pool, claim, dialect.poolHash, dialect.poolHashVersion)) return `${pool.kind}Drifted`;
  const { spec } = specOf(pool).template;
  if (traits.staticDrift && !meets(claim.metadata.labels, spec.requirements)) return 'RequirementsDrifted';
  const nodeClass = classes.get(classNameOf(spec));
  if (!nodeClass) return undefined;
  const { classHash, classHashVersion } = dialect;
  if (hashesDiffer(nodeClass, claim, classHash, classHashVersion)) return 'NodeClassDrift';
  const kubeletHash = kubeletStamp(traits, pool, nodeClass.spec)[KUBELET_HASH];
  const comparable = areComparable(nodeClass, claim, classHash, classHashVersion);
  if (comparable && differ(kubeletHash, annotationOf(claim, KUBELET_HASH))) return 'NodeClassDrift';
  const image = cluster.instanceOf(claim.status?.providerID)?.imageId;
  const selected = nodeClass.status?.amis ?? [];
  // A node drifts as well when no image is left for its kind of machine.
  const isCurrent = !image || selected.length === 0 || amiFor(selected, claim.metadata.labels)?.id === image;
  return isCurrent ? undefined : 'AMIDrift';
}

/** Before 1.0 the pool's present setting applies to every node. A linked Machine is as old as its Node. */
export function untilExpiry(pool: Pool, claim: Claim | undefined, node: Node | undefined): number {
  const ages = [claim, node].map((object) => (object ? ageOf(object) : 0));
  return millisecondsOf(specOf(pool).disruption?.expireAfter) - Math.max(...ages);
}

/** Keeps a claim's Drifted and Expired conditions. From 1.0, expiry deletes it instead, whatever holds it. */
export async function markDisruption(cluster: Cluster, fleet: ClaimedFleet, claim: Claim): Promise<number | void> {
  const { traits, settings } = cluster;
  const { claims, dialect } = fleet;
  const pool = fleet.poolOf(claim);
  let remaining = millisecondsOf(claim.spec.expireAfter) - ageOf(claim);
  if (traits.v1Api && remaining <= 0) {
    cluster.log(`deleting expired nodeclaim ${claim.metadata.name}`);
    return claims.delete(claim);
  }
  if (pool) {
    if (!traits.v1Api) remaining = untilExpiry(pool, claim, cluster.nodeOf(claim.status?.providerID));
    const reason = settings.drift ? driftOf(cluster, fleet, pool, claim) : undefined;
    const drifted = `${dialect.conditionPrefix}Drifted`;
    const present = conditionOf(claim, drifted);
    const conditions: ConditionChanges = {
      [drifted]: reason ? (present?.reason === reason ? present : { ...TRUE, reason }) : null,
      ...(!traits.v1Api && { [`${dialect.conditionPrefix}Expired`]: remaining <= 0 ? TRUE : null }),
    };
    await setStatus(cluster, claims, claim, { conditions });
  }
  return remaining > 0 && remaining < Infinity ? remaining : undefined;
}
