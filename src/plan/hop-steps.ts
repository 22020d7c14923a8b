import semver from 'semver';
import { awaitMachines } from '../features/alpha/await-machines.ts';
import { globalSettingsOf, hopThatLeavesAlpha } from '../features/alpha/checks/forecast.ts';
import { createBetaObjects } from '../features/alpha/create-beta-objects.ts';
import { deleteAlphaCrds, deleteAlphaObjects } from '../features/alpha/delete-alpha.ts';
import { fenceProvisioners } from '../features/alpha/fence-provisioners.ts';
import { planAwsUndo } from '../features/aws/planning/index.ts';
import { backUp } from '../features/backup/back-up.ts';
import type { PlanContext } from '../features/check.ts';
import { removeLeftovers } from '../features/controller/remove-leftovers.ts';
import { restoreController, upgradeController } from '../features/controller/upgrade-controller.ts';
import { verifyRollout } from '../features/controller/verify-rollout.ts';
import { restoreCrds } from '../features/crds/apply-crds.ts';
import { mayHoldV1 } from '../features/crds/checks/storage.ts';
import { rewriteObjects, trimStoredVersions } from '../features/crds/migrate-storage.ts';
import { proveConversion } from '../features/crds/prove-conversion.ts';
import { awaitInstanceTags } from '../features/nodes/await-instance-tags.ts';
import { checkExpiry } from '../features/nodes/check-expiry.ts';
import { holdNodes } from '../features/nodes/hold-nodes.ts';
import { releaseNodes } from '../features/nodes/release-nodes.ts';
import { replaceNodes } from '../features/nodes/replace/replace-nodes.ts';
import { stopReplacing } from '../features/nodes/replace/stop-replacing.ts';
import { completeClassReferences } from '../features/pools/complete-class-references.ts';
import { moveKubelet, restoreKubelet } from '../features/pools/move-kubelet.ts';
import type { RegisteredStep } from '../features/catalogue.ts';
import { plannedProbePool } from '../features/verify/planning/probe-pool.ts';
import { probe } from '../features/verify/probe.ts';
import { soak } from '../features/verify/soak.ts';
import { sweepProbe } from '../features/verify/sweep-probe.ts';
import { verifyObjects } from '../features/verify/verify-objects.ts';
import { storageVersionOf } from '../karpenter/crds.ts';
import { orderOfUndo, type Hop } from '../karpenter/hops.ts';
import { leftoversAt } from '../karpenter/leftovers.ts';
import { entersEra, eraOf, hasConversionWebhook, hasReached } from '../karpenter/releases.ts';
import { obstacleToGoingBack } from '../karpenter/routes.ts';
import { millisecondsOf } from '../lib/units.ts';
import { crdReleaseOf, moveOf, stepsOfChange, stepsToVerifyCrds, type HopInput } from './change-steps.ts';

export function stepsOfHop(context: PlanContext, hop: HopInput): RegisteredStep[] {
  const { from, to, isFirst, isLast } = hop;
  const { cluster, spec } = context;
  const findsCordons = isFirst && cluster.nodes.some(({ cordonedByRun }) => cordonedByRun);
  const replacesAll = isLast && spec.nodes.replace === 'All' && hasReached(to, 'alpha+beta');
  return [
    backUp.plan(to, { version: from, awsFiles: hop.awsFiles }),
    ...(spec.nodes.holdDisruption ? [holdNodes.plan(to, {})] : []),
    ...(findsCordons ? [stopReplacing.plan(to, {})] : []),
    ...alphaStepsBeforeChange(hop),
    ...hop.attach,
    ...(renewsExpiring(context, hop) ? [replaceNodes.plan(to, { scope: 'Expiring' })] : []),
    ...stepsBeforeChange(hop),
    ...withPointOfNoReturn(stepsOfChange(context, hop), hop),
    ...stepsAfterChange(context, hop),
    ...stepsOfProof(context, hop),
    ...alphaStepsAfterProof(context, hop),
    ...(replacesAll ? [replaceNodes.plan(to, { scope: 'All' })] : []),
  ];
}

export function renewsExpiring({ spec }: Pick<PlanContext, 'spec'>, { from, to }: Hop): boolean {
  return spec.nodes.replace === 'Expiring' && entersEra(from, to, 'beta+v1');
}

/** Where the release that a hop leaves could not take over again, a failure of the new controller can only be held. */
function withPointOfNoReturn(steps: RegisteredStep[], { from, to }: Hop): RegisteredStep[] {
  if (semver.lte(to, from) || obstacleToGoingBack(to, from) === undefined) return steps;
  return steps.map((step) => (step.kind === upgradeController.kind ? { ...step, reversible: false } : step));
}

/** The gates between two eras. They are planned whatever the objects say now, since days may pass before the hop. */
function stepsBeforeChange({ from, to }: Hop): RegisteredStep[] {
  if (entersEra(from, to, 'beta+v1')) return [checkExpiry.plan(to, {})];
  if (entersEra(to, from, 'beta+v1')) return [restoreKubelet.plan(to, {})];
  if (!entersEra(from, to, 'v1')) return [];
  return [
    moveKubelet.plan(to, {}),
    completeClassReferences.plan(to, {}),
    rewriteObjects.plan(to, { apiVersion: 'v1' }),
    awaitInstanceTags.plan(to, {}),
    trimStoredVersions.plan(to, { apiVersion: 'v1' }),
  ];
}

function stepsAfterChange({ cluster }: PlanContext, { from, to, isFirst, sources }: HopInput): RegisteredStep[] {
  const { install } = cluster;
  const isRendered = (leftover: { kind: string; name: string }): boolean =>
    sources.manifest.some(({ kind, metadata }) => kind === leftover.kind && metadata.name === leftover.name);
  const objects = leftoversAt(to, install.namespace, install.fullName).filter((leftover) => !isRendered(leftover));
  const isBackOnBeta = eraOf(to) === 'beta' && (eraOf(from) === 'beta+v1' || (isFirst && mayHoldV1(cluster.crds)));
  return [
    ...(objects.length > 0 ? [removeLeftovers.plan(to, { version: to, objects })] : []),
    ...(hasConversionWebhook(to) ? [proveConversion.plan(to, {})] : []),
    ...(isBackOnBeta
      ? [rewriteObjects.plan(to, { apiVersion: 'v1beta1' }), trimStoredVersions.plan(to, { apiVersion: 'v1beta1' })]
      : []),
    verifyObjects.plan(to, { version: to }),
  ];
}

function stepsOfProof(context: PlanContext, hop: HopInput): RegisteredStep[] {
  const { verify } = context.spec;
  const pool = verify.probe.nodePool ?? plannedProbePool(context, hop.to)?.metadata.name;
  const steps = [
    ...(verify.provisioning ? [probe.plan(hop.to, { pool })] : []),
    ...(millisecondsOf(verify.soak) > 0 ? [soak.plan(hop.to, { duration: verify.soak })] : []),
  ];
  return steps.length > 0 ? [...steps, ...stepsToVerifyCrds(context.cluster, hop)] : [];
}

function alphaStepsBeforeChange({ from, to }: Hop): RegisteredStep[] {
  return entersEra(from, to, 'alpha+beta') ? [awaitMachines.plan(to, {})] : [];
}

/** These are points of no return, so they wait until the hop's controller is proved. */
function alphaStepsAfterProof(context: PlanContext, { from, to }: Hop): RegisteredStep[] {
  if (entersEra(from, to, 'beta')) return [deleteAlphaCrds.plan(to, {})];
  if (hopThatLeavesAlpha(context)?.to !== to) return [];
  return [
    createBetaObjects.plan(to, globalSettingsOf(context)),
    // Once the Provisioners are fenced, the cluster can only grow if the NodePools work.
    ...(context.spec.verify.provisioning ? [probe.plan(to, { reason: 'from a new NodePool' })] : []),
    fenceProvisioners.plan(to, {}),
    replaceNodes.plan(to, { scope: 'Alpha' }),
    deleteAlphaObjects.plan(to, {}),
  ];
}

/**
 * Takes a failed hop back to where it began, however far it got: a step with nothing to undo is done at once.
 * Undefined under another owner, who would only put its own version back.
 */
export function stepsToUndoHop(context: PlanContext, hop: HopInput): RegisteredStep[] | undefined {
  const { cluster, spec } = context;
  if (cluster.owners.controller ?? cluster.owners.crds) return undefined;
  const { from: version, to } = hop;
  const move = moveOf(cluster, hop);
  const revision = revisionBefore(context, hop);
  // An earlier run may have left the CRDs of 1.0, and then those are what comes back.
  const storedV1 = hop.isFirst && cluster.crds.some(({ spec }) => storageVersionOf(spec) === 'v1');
  const stepsOf: Record<'crds' | 'controller', RegisteredStep[]> = {
    crds: [restoreCrds.plan(to, { version, release: crdReleaseOf(cluster) })],
    controller: [restoreController.plan(to, { version, revision }), verifyRollout.plan(to, { version })],
  };
  const storedAsBetaAgain = [
    rewriteObjects.plan(to, { apiVersion: 'v1beta1' }),
    trimStoredVersions.plan(to, { apiVersion: 'v1beta1' }),
  ];
  return [
    ...orderOfUndo(move).flatMap((part) => stepsOf[part]),
    ...(move.converting ? [proveConversion.plan(to, {})] : []),
    ...(entersEra(version, to, 'beta+v1') && !storedV1 ? storedAsBetaAgain : []),
    verifyObjects.plan(to, { version }),
    // Only a working controller can remove the probe's node.
    sweepProbe.plan(to, {}),
    ...(renewsExpiring({ spec }, hop) ? [stopReplacing.plan(to, {})] : []),
    ...planAwsUndo(hop.attach),
    releaseNodes.plan(to, { drifted: 'keep' }),
  ];
}

/** Unknown for a later hop, which is planned again, and for a release that the hop has yet to make. */
function revisionBefore({ cluster, sources }: PlanContext, { isFirst }: HopInput): number | undefined {
  return isFirst && !sources.adoption ? cluster.install.release?.live.number : undefined;
}
