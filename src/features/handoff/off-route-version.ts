import semver from 'semver';
import { CRD_CHART } from '../../karpenter/names.ts';
import { EXTERNAL } from '../../karpenter/ownership.ts';
import type { Deployment } from '../../observe/controller.ts';
import type { LiveCrd } from '../../observe/crds.ts';
import type { Install } from '../../observe/install.ts';
import { observeControllerOwner, readDelivery } from '../../observe/owners.ts';
import type { Inspection, StepContext, Waiting } from '../step.ts';
import { declaredVersionOf } from '../verify/baseline.ts';
import { crdSourceOf } from './chart-change.ts';
import { crdsAheadFinding, skippedFinding, wentBackFinding } from './checks/off-route.ts';
import { readCrdRelease } from './crd-progress.ts';

/** Blocked when the controller is outside the two versions; the wait would otherwise hide that for good. */
export async function inspectStray(
  context: StepContext,
  deployment: Deployment,
  { from, version }: { from: string; version: string },
): Promise<Inspection | undefined> {
  const found = declaredVersionOf(deployment, context.notes);
  const [lowest = from, highest = version] = [from, version].sort(semver.compare);
  if (found === undefined || (semver.gte(found, lowest) && semver.lte(found, highest))) return undefined;

  const { controller } = await observeControllerOwner(context.kube, deployment, context.install.releaseName, 'Auto');
  const owner = controller ?? EXTERNAL;
  const isAhead = semver.gt(found, highest) === semver.gte(version, from);
  const finding = isAhead
    ? skippedFinding({ owner, found, wanted: version })
    : wentBackFinding({ owner, found, wanted: from });
  return { state: 'Blocked', finding };
}

/** The wait goes on, since the change that it has published is the way out. */
export async function noticeCrdsAhead(
  context: StepContext,
  wait: Waiting,
  { from, version }: { from: string; version: string },
  { live, install }: { live: LiveCrd[]; install: Install },
): Promise<Waiting> {
  if (semver.gt(from, version)) return wait;
  const owners = wait.pendingChange?.edits?.owners.slice(0, 1).flatMap((owner) => [owner, crdSourceOf(owner)]) ?? [];
  const [release, ...deliveries] = await Promise.all([
    readCrdRelease(context, live),
    ...owners.map((owner) => readDelivery(context.kube, owner)),
  ]);
  const declared = deliveries.map((delivery) => delivery.declaredVersion?.(CRD_CHART)).find(Boolean);
  const chartVersion = declared ?? (release?.chartName === CRD_CHART ? release.chartVersion : undefined);
  const finding = crdsAheadFinding({
    crds: live,
    chartVersion,
    due: version,
    hasWebhook: install.settings.webhookEnabled,
  });
  return finding ? { ...wait, message: `${wait.message}\n${finding.message} ${finding.remedy}`, finding } : wait;
}
