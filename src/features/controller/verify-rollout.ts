import { z } from 'zod';
import { Problem } from '../../api/problem.ts';
import { formatRef, LEASES } from '../../clients/kube/resources.ts';
import { leaseSchema } from '../../clients/kube/schemas.ts';
import { versionOfImage } from '../../karpenter/image.ts';
import { LEADER_LEASE } from '../../karpenter/names.ts';
import { electsLeader } from '../../karpenter/rendered-controller.ts';
import { millisecondsOf } from '../../lib/units.ts';
import {
  declaredImageOf,
  envOf,
  formatDeployment,
  listControllerPods,
  type ControllerPod,
  type Deployment,
} from '../../observe/controller.ts';
import { defineStep, DONE, toDo, waiting, type Inspection, type StepContext } from '../step.ts';
import { declaredVersionOf, readBaseline, type Baseline } from '../verify/baseline.ts';
import { controllerDowntime } from './checks/downtime.ts';
import { SETTLING_MS } from './checks/health.ts';
import { isDowntimeAccepted, isKeepingPod, stopKeepingPod } from './keep-pod-ready.ts';
import { deploymentRef, readDeployment, readInstall } from './release.ts';
import { inspectStartFailure } from './start-failure.ts';

/** Someone else changed the controller. Rolling back would fight them, so the run holds. */
export const RIVAL_WRITER = 'ControllerReverted';

export const verifyRollout = defineStep({
  kind: 'VerifyRollout',
  provesRollout: true,
  reversible: true,
  args: z.object({ version: z.string() }),
  describe: ({ version }) => `Wait until every pod runs ${version}, and one of them is the leader`,

  async inspect({ version }, context) {
    const baseline = readBaseline(context.notes);
    const deployment = await readDeploymentAt(version, context);
    const pods = await listControllerPods(context.kube, deployment);
    requireNewBinary(deployment, version, baseline);
    const lag = rolloutLag(deployment, pods, baseline);
    if (isKeepingPod(deployment) && (!lag || isDowntimeAccepted(context)))
      return toDo(() => stopKeepingPod(context, deployment));
    if (!lag) return inspectLease(context, deployment, pods);
    const current = pods.filter(({ image }) => image === declaredImageOf(deployment));
    const failure = await inspectStartFailure(context, { version, deployment, pods: current });
    return failure ?? waiting(`${formatDeployment(deployment)}: ${lag}${troubleOf(context, deployment, current)}`);
  },

  async abandon(context) {
    const deployment = await readDeployment(context);
    if (!deployment || !isKeepingPod(deployment)) return undefined;
    const message = `${formatDeployment(deployment)} is left with a lower maxUnavailable than its chart sets, which keeps its old pod running. The next Helm upgrade or rollback undoes that.`;
    return { reason: 'RolloutLeftUnfinished', message };
  },
});

/** The Deployment, which must still declare the version that the run put there. */
export async function readDeploymentAt(version: string, context: StepContext): Promise<Deployment> {
  const deployment = await readDeployment(context);
  if (deployment && declaredVersionOf(deployment, context.notes) === version) return deployment;
  throw new Problem({
    code: RIVAL_WRITER,
    object: formatRef(deploymentRef(context)),
    cause: deployment
      ? `Its image is ${declaredImageOf(deployment)}, not ${version}: something else changed it, or a value pins it`
      : 'It was deleted during the run',
    remedy: `Karpenter's CRDs may not match it now. If Git moved it, put Git back to ${version}. Otherwise stop whatever else manages it, or set spec.karpenter.managedBy: External. Then retry. To stay on the release that runs, set spec.targetVersion to that one, and the run applies its CRDs`,
  });
}

/** Neither the hop's CRDs nor those of the backup fit a third release. A retry is a person's word to replace it. */
export async function requireNoOtherRelease(context: StepContext): Promise<void> {
  const baseline = readBaseline(context.notes);
  if (context.attempt > 0 || baseline?.hop !== context.hop) return;
  const { deployment, declaredVersion, release, ownership } = await readInstall(context);
  const isExpected =
    declaredImageOf(deployment) === baseline.image || [context.hop, baseline.version].includes(declaredVersion);
  if (isExpected || ownership.controller || !release || release.live.mark) return;
  throw new Problem({
    code: RIVAL_WRITER,
    object: formatDeployment(deployment),
    cause: `Someone else deployed ${declaredVersion} during the hop to ${context.hop}, as Helm revision ${release.live.number}. Karpenter's CRDs may not match it`,
    remedy: `Stop whatever else manages it, then retry, which replaces ${declaredVersion} with the run's own release. To stay on ${declaredVersion}, set spec.targetVersion to it, and the run applies its CRDs`,
  });
}

function requireNewBinary(deployment: Deployment, version: string, baseline: Baseline | undefined): void {
  const [digest, digestBefore] = [declaredImageOf(deployment), baseline?.image].map((image) => image?.split('@')[1]);
  if (digest === undefined || digest !== digestBefore || baseline?.version === version) return;
  // A run that adopts a stuck rollout finds the new image declared already.
  if (versionOfImage(baseline?.image ?? '') === version) return;
  throw new Problem({
    code: 'ImageNotNew',
    object: formatDeployment(deployment),
    cause: `Its image has the tag of ${version} but the digest of ${baseline?.version}, and the digest decides what runs`,
    remedy: 'Remove controller.image.digest from the values, or set it to the new one',
  });
}

/** A replica that could not run before the hop need not run after it. */
function rolloutLag(deployment: Deployment, pods: ControllerPod[], baseline: Baseline | undefined): string | undefined {
  const { metadata, spec, status } = deployment;
  const needed = Math.max(1, Math.min(spec.replicas, baseline?.availableReplicas ?? spec.replicas));
  const current = pods.filter(({ image }) => image === declaredImageOf(deployment));
  const ready = current.filter((pod) => pod.ready).length;
  const isSeen = status.observedGeneration >= (metadata.generation ?? 0);
  const onlyNew = status.updatedReplicas === status.replicas && current.length === pods.length;
  if (isSeen && onlyNew && Math.min(ready, status.availableReplicas) >= needed) return undefined;
  return `${ready} of ${spec.replicas} new pods are ready`;
}

/** In every rollout a new pod waits for an old one's node, so the scheduler is quoted only when nothing else moves. */
function troubleOf({ clock, spec }: StepContext, deployment: Deployment, pods: ControllerPod[]): string {
  const unready = pods.filter(({ ready }) => !ready).toSorted((a, b) => b.restarts - a.restarts);
  const starting = unready.filter(({ nodeName }) => nodeName);
  const troubled = starting.find(({ trouble }) => trouble && trouble !== 'ContainerCreating');
  if (starting.length > 0) return troubled ? `; ${troubled.name}: ${troubled.trouble}` : '';
  const patienceMs = Math.min(SETTLING_MS, millisecondsOf(spec.verify.timeout) / 2);
  const pending = unready.find(
    ({ trouble, createdAt }) => trouble && clock.now().getTime() - Date.parse(createdAt) > patienceMs,
  );
  if (!pending) return '';
  const hint = `. The old pod is kept until a new one is ready. Add a node for the new one, or add ${controllerDowntime.code} to spec.acceptRisks to stop the old one first`;
  return `; ${pending.name}: ${pending.trouble}${isKeepingPod(deployment) ? hint : ''}`;
}

async function inspectLease(
  { kube, install }: StepContext,
  deployment: Deployment,
  pods: ControllerPod[],
): Promise<Inspection> {
  const { spec } = deployment.spec.template;
  const env = envOf(spec);
  if (!electsLeader(env)) return DONE;
  const { LEADER_ELECTION_NAMESPACE: namespace = install.namespace, LEADER_ELECTION_NAME: name = LEADER_LEASE } = env;
  const ref = { ...LEASES, namespace, name };
  const { holderIdentity: holder, renewTime } = (await kube.get(ref, leaseSchema))?.spec ?? {};
  // The holder is a host name. On the host's network that is the node's, which old and new pods share.
  const leads = (pod: ControllerPod): boolean =>
    spec.hostNetwork
      ? Boolean(holder) && Date.parse(renewTime ?? '') > Date.parse(pod.createdAt)
      : (holder ?? '').startsWith(`${pod.name}_`);
  return pods.some((pod) => pod.ready && leads(pod)) ? DONE : waiting(`${formatRef(ref)} is not held by a new pod yet`);
}
