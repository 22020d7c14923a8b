import { GROUP } from '../../api/resource.ts';
import type { ManifestObject } from '../../karpenter/manifest.ts';
import {
  controllerShapeIn,
  electsLeader,
  mayStopEveryPod,
  strategySchema,
} from '../../karpenter/rendered-controller.ts';
import type { Deployment } from '../../observe/controller.ts';
import { isAccepted } from '../acceptance.ts';
import { toDo, type Inspection, type StepContext } from '../step.ts';
import { controllerDowntime } from './checks/downtime.ts';
import { deploymentRef, readDeployment } from './release.ts';

// With one replica, the chart's strategy stops the old pod at once. Helm would undo a patch of the strategy in the
// very write that starts the rollout, and the user's values are not ours to change. So the Deployment is paused while
// Helm writes it, and resumed with a strategy that keeps a pod. The chart's own comes back once the new pod is ready.

/** Holds PAUSED while Helm writes, and then the chart's strategy as JSON. */
const STRATEGY_ANNOTATION = `${GROUP}/chart-strategy`;
const PAUSED = 'paused';

async function patchRollout(context: StepContext, annotation: string | null, spec: object): Promise<void> {
  const metadata = { annotations: { [STRATEGY_ANNOTATION]: annotation } };
  await context.kube.patch(deploymentRef(context), { metadata, spec });
}

export function isDowntimeAccepted({ spec, hop }: StepContext): boolean {
  return isAccepted(spec.acceptRisks, { code: controllerDowntime.code, hop });
}

export function isKeepingPod({ metadata }: Deployment): boolean {
  return STRATEGY_ANNOTATION in metadata.annotations;
}

/** Call before Helm deploys this manifest, and `inspectPause` after it. */
export async function pauseIfAllPodsWouldStop(context: StepContext, manifest: ManifestObject[]): Promise<void> {
  const controller = controllerShapeIn(manifest);
  if (!controller || !mayStopEveryPod(controller) || isDowntimeAccepted(context)) return;
  if (controller.strategy.type === 'Recreate' || !electsLeader(controller.env)) return;
  const deployment = await readDeployment(context);
  // A controller that is down has no pod to keep, and a broken one would only stand in the new one's way.
  if (deployment?.status.availableReplicas) await patchRollout(context, PAUSED, { paused: true });
}

/** Undefined unless the run has paused the Deployment. */
export async function inspectPause(context: StepContext): Promise<Inspection | undefined> {
  const deployment = await readDeployment(context);
  if (deployment?.metadata.annotations[STRATEGY_ANNOTATION] !== PAUSED) return undefined;
  return toDo(() => resume(context, deployment));
}

function resume(context: StepContext, { spec }: Deployment): Promise<void> {
  if (!mayStopEveryPod(spec) || spec.strategy.type === 'Recreate') return patchRollout(context, null, { paused: null });
  const { maxSurge } = spec.strategy.rollingUpdate;
  const rollingUpdate = {
    maxUnavailable: spec.replicas - 1,
    maxSurge: parseInt(String(maxSurge), 10) > 0 ? maxSurge : 1,
  };
  return patchRollout(context, JSON.stringify(spec.strategy), { paused: null, strategy: { rollingUpdate } });
}

/** Puts the chart's strategy back, unless Helm has written another since. */
export function stopKeepingPod(context: StepContext, { metadata, spec }: Deployment): Promise<void> {
  const saved = metadata.annotations[STRATEGY_ANNOTATION] ?? PAUSED;
  const isStillOurs = saved !== PAUSED && spec.strategy.rollingUpdate.maxUnavailable === spec.replicas - 1;
  const strategy = isStillOurs ? strategySchema.parse(JSON.parse(saved)) : undefined;
  return patchRollout(context, null, { paused: null, strategy });
}
