import semver from 'semver';
import { findingKind, type Finding } from '../../../api/finding.ts';
import { formatOwner, type Owner } from '../../../karpenter/ownership.ts';
import { entersEra, eraOf, hasConversionWebhook, lastOfEra } from '../../../karpenter/releases.ts';
import { routeBetween } from '../../../karpenter/routes.ts';
import type { Cluster } from '../../../observe/cluster.ts';
import type { PlanContext } from '../../check.ts';

export const stopSkipped = findingKind(
  'StopSkipped',
  'Blocker',
  "The controller's owner has deployed a version beyond the next stop of the route.",
);
export const ownerWentBack = findingKind(
  'OwnerWentBack',
  'Blocker',
  "The controller's owner has deployed a version that the run had already left behind.",
);

export interface OffRouteVersion {
  owner: Owner;
  /** The version that the Deployment declares. */
  found: string;
  /** The version to return to. */
  wanted: string;
}

/** The way back is to the stop, never to before it: the stop alone can read what a newer release may have stored. */
export function skippedFinding({ owner, found, wanted }: OffRouteVersion): Finding {
  return stopSkipped.found({
    message: `${formatOwner(owner)} has deployed Karpenter ${found}, but the route must stop at ${wanted} first.`,
    remedy: wayOut(wanted),
  });
}

export function wentBackFinding({ owner, found, wanted }: OffRouteVersion): Finding {
  return ownerWentBack.found({
    message: `${formatOwner(owner)} has put Karpenter back to ${found}, after the run had verified ${wanted}.`,
    remedy: `${wayOut(wanted)} To go back on purpose, set spec.targetVersion instead.`,
  });
}

function wayOut(version: string): string {
  const webhook = hasConversionWebhook(version) ? ', with webhook.enabled: true' : '';
  return `Set the chart to ${version} in its source${webhook}, and the run goes on. Delete no CRD, and leave storedVersions as it is.`;
}

/** Between hops, and before the first. While a hop waits for the owner, its steps do the same. */
export function checkOnRoute({ cluster, route, verifiedVersion }: PlanContext): Finding[] {
  const [owner, found] = [cluster.owners.controller, cluster.install.declaredVersion];
  const from = verifiedVersion ?? cluster.install.version;
  // A lower target is the way out of a jump, and is judged as any way back is.
  if (!owner || semver.lt(route.target, verifiedVersion ?? found)) return [];
  if (verifiedVersion && semver.lt(found, from)) return [wentBackFinding({ owner, found, wanted: from })];
  const wanted = stopPassed(cluster, from);
  return wanted ? [skippedFinding({ owner, found, wanted })] : [];
}

function stopPassed(cluster: Cluster, from: string): string | undefined {
  const found = cluster.install.declaredVersion;
  const hops = semver.gt(found, from) ? routeBetween(from, found) : [];
  if (hops.length > 1) return hops[0];
  // Leaving 1.0 skips no release, but it does skip the work that is done there.
  return hasOwnerSkippedStorage(cluster) || entersEra(from, found, 'v1') ? lastOfEra('beta+v1') : undefined;
}

/** The controller's owner has deployed a release that cannot read all that may be stored. */
export function hasOwnerSkippedStorage({ owners, install, crds }: Cluster): boolean {
  const holdsBeta = crds.some(({ status }) => status.storedVersions.includes('v1beta1'));
  return owners.controller !== undefined && eraOf(install.declaredVersion) === 'v1' && holdsBeta;
}
