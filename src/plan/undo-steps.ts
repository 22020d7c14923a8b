import { planAwsUndo } from '../features/aws/planning/index.ts';
import type { PlanContext } from '../features/check.ts';
import { restoreController } from '../features/controller/upgrade-controller.ts';
import { verifyRollout } from '../features/controller/verify-rollout.ts';
import { restoreCrds } from '../features/crds/apply-crds.ts';
import { rewriteObjects, trimStoredVersions } from '../features/crds/migrate-storage.ts';
import { proveConversion } from '../features/crds/prove-conversion.ts';
import { releaseNodes } from '../features/nodes/release-nodes.ts';
import { stopReplacing } from '../features/nodes/replace/stop-replacing.ts';
import type { RegisteredStep } from '../features/catalogue.ts';
import { sweepProbe } from '../features/verify/sweep-probe.ts';
import { verifyObjects } from '../features/verify/verify-objects.ts';
import { storageVersionOf } from '../karpenter/crds.ts';
import { orderOfUndo } from '../karpenter/hops.ts';
import { entersEra } from '../karpenter/releases.ts';
import { crdReleaseOf, moveOf, type HopInput } from './change-steps.ts';
import { renewsExpiring } from './hop-steps.ts';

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
