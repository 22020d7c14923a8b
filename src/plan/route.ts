import semver from 'semver';
import type { Spec } from '../api/spec.ts';
import { hasAlphaObjects } from '../features/alpha/checks/forecast.ts';
import { mayHoldV1 } from '../features/crds/checks/storage.ts';
import { hasOwnerSkippedStorage } from '../features/handoff/checks/off-route.ts';
import { storageVersionOf } from '../karpenter/crds.ts';
import type { Route } from '../karpenter/hops.ts';
import { kubernetesMinorOf, supports } from '../karpenter/kubernetes-support.ts';
import {
  entersEra,
  eraOf,
  hasConversionWebhook,
  hasReached,
  mayExist,
  minorOf,
  NEWEST_RELEASE,
  resolveVersion,
} from '../karpenter/releases.ts';
import { obstacleToGoingBack, routeBetween } from '../karpenter/routes.ts';
import type { Cluster } from '../observe/cluster.ts';

/** The route between two releases, with no cluster to look at. */
export function routeOf(from: string, target: string): Route {
  const direction = semver.lt(target, from) ? 'down' : 'up';
  const isBarred =
    !mayExist(from) || !mayExist(target) || (direction === 'down' && obstacleToGoingBack(from, target) !== undefined);
  return { from, target, direction, hops: isBarred ? [] : routeBetween(from, target) };
}

/** Exact. Undefined when the spec leaves it to `impliedTarget`. */
export function targetOf({ targetVersion }: Spec): string | undefined {
  return targetVersion && resolveVersion(targetVersion);
}

/** The present release, if it can move nodes and supports that Kubernetes. Otherwise the newest. */
export function impliedTarget(present: string, kubernetes: string | undefined): string {
  const minor = kubernetesMinorOf(kubernetes ?? '');
  const serves = hasReached(present, 'v1') && (minor === undefined || supports(present, minor));
  return serves || semver.gt(present, NEWEST_RELEASE) ? present : resolveVersion(minorOf(NEWEST_RELEASE));
}

/** `mustFinish` asks for a hop even when the target is met, so that it is verified and the last steps run. */
export function routeFor(cluster: Cluster, target: string, mustFinish: boolean): Route {
  const { version, declaredVersion } = cluster.install;
  // In a rollout that is stuck, what the newer pods may have stored decides the way down.
  const route = routeOf(semver.lt(target, declaredVersion) ? declaredVersion : version, target);
  if (mustRewriteAsBeta(cluster, route)) return { ...route, hops: [route.from, ...route.hops] };
  if (route.direction === 'down') return route;
  const needsHopInPlace =
    route.hops.length === 0 ? mustFinish || hasWorkLeft(cluster) : isUnreadyToLeave(cluster, route);
  return needsHopInPlace ? { ...route, hops: [route.from, ...route.hops] } : route;
}

/**
 * Objects may be stored as v1, and the route stays among the beta releases or leads back to them. Only a release that
 * converts can rewrite them, so a hop in place comes first unless the next hop keeps the conversion going.
 */
function mustRewriteAsBeta({ crds, converting }: Cluster, { from, hops: [next] }: Route): boolean {
  if (next === undefined || !hasConversionWebhook(from) || !mayHoldV1(crds)) return false;
  return !hasReached(next, 'beta+v1') && !(converting && hasConversionWebhook(next));
}

/** The target is met, but an earlier run stopped short of the end. */
function hasWorkLeft(cluster: Cluster): boolean {
  const { install, nodes } = cluster;
  const newest = install.release?.newest;
  return (
    install.version !== install.declaredVersion ||
    hasOwnerSkippedStorage(cluster) ||
    (eraOf(install.version) === 'beta' && mayHoldV1(cluster.crds)) ||
    nodes.some(({ heldBy, isProbe, cordonedByRun }) => heldBy !== undefined || isProbe || cordonedByRun) ||
    (newest?.mark !== undefined && newest.status !== 'deployed')
  );
}

/** The release is the right stop, but the work of that stop has not been done. */
function isUnreadyToLeave(cluster: Cluster, { from, hops: [next = from] }: Route): boolean {
  if (eraOf(from) === 'alpha+beta' && hasReached(next, 'beta')) return hasAlphaObjects(cluster);
  if (entersEra(from, next, 'beta+v1')) return !cluster.converting;
  if (!entersEra(from, next, 'v1')) return false;
  const storesBeta = cluster.crds.some(({ spec }) => storageVersionOf(spec) === 'v1beta1');
  const mayHoldBeta = cluster.crds.some(({ status }) => status.storedVersions.includes('v1beta1'));
  return storesBeta || (mayHoldBeta && !cluster.converting);
}
