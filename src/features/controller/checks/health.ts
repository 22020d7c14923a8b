import { counted, findingKind, type Finding } from '../../../api/finding.ts';
import type { ControllerPod } from '../../../observe/controller.ts';
import type { ReleaseFacts } from '../../../observe/release.ts';
import { isRetreat, type PlanContext } from '../../check.ts';

export const controllerDown = findingKind(
  'ControllerDown',
  'Risk',
  'No pod of the controller is ready, so there is no working release to roll back to.',
);
export const controllerDegraded = findingKind(
  'ControllerDegraded',
  'Warning',
  'Some pods of the controller are not ready, or none is and the route leads back from a failed upgrade.',
);
export const replicaUnschedulable = findingKind(
  'ReplicaUnschedulable',
  'Risk',
  'A replica of the controller has no node. The rollout never stops the one ready pod to make room, so the hop would time out.',
);

// In every rollout, a new pod waits a moment for the host of an old one.
export const SETTLING_MS = 60_000;

function hasSettled({ createdAt }: ControllerPod, now: Date): boolean {
  return now.getTime() - Date.parse(createdAt) > SETTLING_MS;
}

export function checkControllerHealth(context: PlanContext): Finding[] {
  const { namespace, fullName, pods } = context.cluster.install;
  const homeless = pods
    .filter((pod) => hasSettled(pod, context.now))
    .flatMap(({ name, nodeName, trouble }) => (!nodeName && trouble ? `${name}: ${trouble}` : []));
  if (homeless.length === 0 || !pods.some(({ ready }) => ready) || isRetreat(context)) return checkReadiness(context);
  return [
    replicaUnschedulable.found({
      message: `${counted('pod', homeless)} of Deployment ${namespace}/${fullName} cannot be scheduled. A new pod would find no node either, so the rollout would never end.`,
      remedy: "Add a node that Karpenter's controller may run on. The scheduler's message says what that node needs.",
    }),
  ];
}

function checkReadiness(context: PlanContext): Finding[] {
  const { namespace, fullName, pods, deployment } = context.cluster.install;
  const ready = pods.filter((pod) => pod.ready).length;
  // A pod that is only starting, or has only just begun to wait for a node, is not in trouble.
  const troubles = pods
    .filter((pod) => pod.nodeName !== undefined || hasSettled(pod, context.now))
    .flatMap(({ name, ready, trouble }) =>
      !ready && trouble && trouble !== 'ContainerCreating' ? `${name}: ${trouble}` : [],
    );
  const detail = troubles.length > 0 ? `, and ${counted('pod', troubles)} in trouble` : '';
  const kind = ready === 0 && !isRetreat(context) ? controllerDown : controllerDegraded;
  return kind.foundIf(ready === 0 || troubles.length > 0, {
    message: `Deployment ${namespace}/${fullName} has ${ready} of ${deployment.spec.replicas} replicas ready${detail}.`,
    remedy: `Fix that first, unless the upgrade itself is meant to fix it:\nkubectl describe -n ${namespace} deployment/${fullName}\nkubectl logs -n ${namespace} deployment/${fullName}`,
  });
}

export const releaseBusy = findingKind(
  'ReleaseBusy',
  'Blocker',
  "Someone else's Helm operation on Karpenter or its CRDs is under way, or was cut short.",
);
export const releaseFailed = findingKind(
  'ReleaseFailed',
  'Blocker',
  "Someone else's last Helm upgrade of Karpenter or its CRDs failed, so it is not clear which values are meant.",
);

export function checkReleaseBusy({ cluster: { install, crdRelease, owners } }: PlanContext): Finding[] {
  const ours = [owners.controller ? undefined : install.release, owners.crds ? undefined : crdRelease];
  // What a run left pending or failed is repaired by the next step.
  const foreign = ours.flatMap((release) => (release && !release.newest.mark ? [release] : []));
  return [...new Map(foreign.map((release) => [release.newest.name, release])).values()].flatMap((release) => {
    if (release.isPending) return busyFinding(release);
    const { name, namespace, number, status } = release.newest;
    // With no earlier revision, the failed one's values are the ones that the run reads.
    return releaseFailed.foundIf(status === 'failed' && number !== release.live.number, {
      message: `Revision ${number} of the Helm release ${namespace}/${name} failed. Some of its objects may be live, and the run would go on from the values of revision ${release.live.number}.`,
      remedy: `Run that upgrade again until it succeeds, or go back:\nhelm rollback ${name} ${release.live.number} -n ${namespace}`,
    });
  });
}

function busyFinding({ newest }: ReleaseFacts): Finding {
  const { name, namespace, number, status } = newest;
  const unlock = `kubectl delete secret -n ${namespace} sh.helm.release.v1.${name}.v${number}`;
  return releaseBusy.found({
    message: `Revision ${number} of the Helm release ${namespace}/${name} is ${status}, and no run of this operator made it.`,
    remedy: `Wait for that Helm command to end. If it was killed, save its values and drop the unfinished revision, which changes no object:\nhelm get values ${name} -n ${namespace} --revision ${number} > values-${number}.yaml\n${unlock}`,
  });
}
