import semver from 'semver';
import { findingKind, type Finding } from '../../../api/finding.ts';
import { conversionServiceOf, storageVersionOf } from '../../../karpenter/crds.ts';
import { CRD_CHART, NODE_POOL, crdNameOf } from '../../../karpenter/names.ts';
import { formatOwner, type Owner } from '../../../karpenter/ownership.ts';
import { entersEra, eraOf, hasConversionWebhook, hasReached, lastOfEra } from '../../../karpenter/releases.ts';
import { routeBetween } from '../../../karpenter/routes.ts';
import type { Cluster } from '../../../observe/cluster.ts';
import type { LiveCrd } from '../../../observe/crds.ts';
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
export const crdsAhead = findingKind(
  'CRDsAhead',
  'Warning',
  "The CRDs' owner has applied those of a release that the run has not come to yet.",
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

export interface CrdPosition {
  crds: LiveCrd[];
  /** The version of the CRD chart, where its owner or its release names one. */
  chartVersion: string | undefined;
  /** The newest release whose CRDs the run has asked for. */
  due: string;
  /** The controller that is deployed has its webhook on. */
  hasWebhook: boolean;
}

export function crdsAheadFinding(position: CrdPosition): Finding | undefined {
  const { crds, chartVersion, due, hasWebhook } = position;
  const { spec } = crds.find(({ metadata }) => metadata.name === crdNameOf(NODE_POOL)) ?? {};
  if (!spec) return undefined;
  const back = `Set the chart ${CRD_CHART} to ${due} in its source, and stop any bot that moves it. Delete no CRD, and leave storedVersions as it is.`;
  const found = (message: string, remedy = back): Finding => crdsAhead.found({ message, remedy });
  if (eraOf(due) === 'beta' && conversionServiceOf(spec) && !hasWebhook) {
    const message =
      'The CRDs convert through a webhook that the controller does not run yet, so a read at their other version fails.';
    return found(message, "Apply the controller's change now, since it brings that webhook. Delete no CRD.");
  }
  const ahead = 'The CRDs have arrived ahead of the route:';
  if (semver.valid(chartVersion) && semver.gt(chartVersion ?? due, due))
    return found(`${ahead} their chart is at ${chartVersion}, and the run has only come to ${due}.`);
  const sign = signOfLaterEra(spec, due);
  return sign === undefined ? undefined : found(`${ahead} they ${sign}, unlike those of ${due}.`);
}

function signOfLaterEra(spec: LiveCrd['spec'], due: string): string | undefined {
  if (hasReached(due, 'v1') || storageVersionOf(spec) !== 'v1') return undefined;
  if (spec.versions.length === 1) return 'no longer serve v1beta1';
  return hasReached(due, 'beta+v1') ? undefined : 'store v1';
}

/** Before the first hop its own CRDs are no surprise, since an earlier run may have stopped half way. */
export function checkCrdsOnRoute({ cluster, route, verifiedVersion }: PlanContext): Finding[] {
  const [next] = route.hops;
  if (!cluster.owners.crds || !next || route.direction === 'down') return [];
  const { crds, crdRelease, install } = cluster;
  const chartVersion = crdRelease?.chartName === CRD_CHART ? crdRelease.chartVersion : undefined;
  const due = verifiedVersion ?? next;
  const finding = crdsAheadFinding({ crds, chartVersion, due, hasWebhook: install.settings.webhookEnabled });
  return finding ? [finding] : [];
}
