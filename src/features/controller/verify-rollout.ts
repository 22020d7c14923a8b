import { z } from 'zod';
import { Problem } from '../../api/problem.ts';
import { DEPLOYMENTS, labelOf, LEASES } from '../../clients/kube/resources.ts';
import { versionOfImage } from '../../karpenter/image.ts';
import { LEADER_LEASE } from '../../karpenter/names.ts';
import {
  declaredImageOf,
  deploymentSchema,
  envOf,
  labelOfDeployment,
  listControllerPods,
  type ControllerPod,
  type Deployment,
} from '../../observe/controller.ts';
import { defineStep, DONE, waiting, type Inspection, type StepContext } from '../step.ts';
import { declaredVersionOf, readBaseline, type Baseline } from '../verify/baseline.ts';

/** Someone else changed the controller. Rolling back would fight them, so the run holds. */
export const RIVAL_WRITER = 'ControllerReverted';

// A controller may restart once or twice while its CRDs and certificate arrive.
const CRASH_LOOP_RESTARTS = 5;

const leaseSchema = z.object({
  spec: z.object({ holderIdentity: z.string().nullish(), renewTime: z.string().nullish() }).prefault({}),
});

export const verifyRollout = defineStep({
  kind: 'VerifyRollout',
  provesRollout: true,
  reversible: true,
  args: z.object({ version: z.string() }),
  describe: ({ version }) => `Wait until every pod runs ${version}, and one of them leads`,

  async inspect({ version }, context) {
    const baseline = readBaseline(context.notes);
    const deployment = await readDeploymentAt(version, context);
    const pods = await listControllerPods(context.kube, deployment);
    requireNewBinary(deployment, version, baseline);
    // After a retry, the pods still count the restarts from before the cause was mended.
    if (context.attempt === 0) requireNoCrashLoop(deployment, pods);
    const lag = rolloutLag(deployment, pods, baseline);
    return lag ? waiting(`${labelOfDeployment(deployment)}: ${lag}`) : inspectLease(context, deployment, pods);
  },
});

/** The Deployment, which must still declare the version that the run put there. */
export async function readDeploymentAt(version: string, { kube, install, notes }: StepContext): Promise<Deployment> {
  const ref = { ...DEPLOYMENTS, namespace: install.namespace, name: install.fullName };
  const deployment = await kube.get(ref, deploymentSchema);
  if (deployment && declaredVersionOf(deployment, notes) === version) return deployment;
  throw new Problem({
    code: RIVAL_WRITER,
    object: labelOf(ref),
    cause: deployment
      ? `Its image is ${declaredImageOf(deployment)}, not ${version}: something else changed it, or a value pins it`
      : 'It was deleted during the run',
    remedy: `If Git moved it, put Git back to ${version}. Otherwise stop whatever else manages it, or set spec.karpenter.managedBy: External. Then retry`,
  });
}

function requireNewBinary(deployment: Deployment, version: string, baseline: Baseline | undefined): void {
  const [digest, digestBefore] = [declaredImageOf(deployment), baseline?.image].map((image) => image?.split('@')[1]);
  if (digest === undefined || digest !== digestBefore || baseline?.version === version) return;
  // A run that adopts a stuck rollout finds the new image declared already.
  if (versionOfImage(baseline?.image ?? '') === version) return;
  throw new Problem({
    code: 'ImageNotNew',
    object: labelOfDeployment(deployment),
    cause: `Its image has the tag of ${version} but the digest of ${baseline?.version}, and the digest decides what runs`,
    remedy: 'Remove controller.image.digest from the values, or set it to the new one',
  });
}

function requireNoCrashLoop(deployment: Deployment, pods: ControllerPod[]): void {
  const image = declaredImageOf(deployment);
  const crashing = pods.find((pod) => pod.image === image && !pod.ready && pod.restarts >= CRASH_LOOP_RESTARTS);
  if (!crashing) return;
  const { namespace } = deployment.metadata;
  throw new Problem({
    code: 'ControllerCrashing',
    object: labelOf({ kind: 'Pod', namespace, name: crashing.name }),
    cause: `It is not ready after ${crashing.restarts} restarts (${crashing.trouble ?? 'it keeps exiting'})`,
    remedy: `Read why in its log, which a rollback removes: kubectl logs -n ${namespace} ${crashing.name} --previous`,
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
  // A pod that waits for a free host is often only waiting for the one that crashes.
  const troubled = current
    .toSorted((a, b) => b.restarts - a.restarts)
    .find(({ trouble }) => trouble && trouble !== 'ContainerCreating');
  return `${ready} of ${spec.replicas} new pods are ready${troubled ? `; ${troubled.name}: ${troubled.trouble}` : ''}`;
}

async function inspectLease(
  { kube, install }: StepContext,
  deployment: Deployment,
  pods: ControllerPod[],
): Promise<Inspection> {
  const { spec } = deployment.spec.template;
  const env = envOf(spec);
  if (env.LEADER_ELECT === 'false' || env.DISABLE_LEADER_ELECTION === 'true') return DONE;
  const ref = {
    ...LEASES,
    namespace: env.LEADER_ELECTION_NAMESPACE ?? install.namespace,
    name: env.LEADER_ELECTION_NAME ?? LEADER_LEASE,
  };
  const { holderIdentity: holder, renewTime } = (await kube.get(ref, leaseSchema))?.spec ?? {};
  // The holder is a host name. On the host's network that is the node's, which old and new pods share.
  const leads = (pod: ControllerPod): boolean =>
    spec.hostNetwork
      ? Boolean(holder) && Date.parse(renewTime ?? '') > Date.parse(pod.createdAt)
      : (holder ?? '').startsWith(`${pod.name}_`);
  return pods.some((pod) => pod.ready && leads(pod)) ? DONE : waiting(`${labelOf(ref)} is not held by a new pod yet`);
}
