import type { V1Container, V1ContainerState, V1ContainerStatus, V1Pod, V1PodStatus } from '@kubernetes/client-node';

export interface ContainerCondition {
  state: V1ContainerState;
  lastState?: V1ContainerState;
  ready: boolean;
  restartCount: number;
}

export interface PodFacts {
  ip: string;
  startTime: Date;
  conditionOf(container: V1Container): ContainerCondition;
}

export function completed(at: Date): ContainerCondition {
  const terminated = { exitCode: 0, reason: 'Completed', startedAt: at, finishedAt: at };
  return { state: { terminated }, ready: false, restartCount: 0 };
}

export function crashed(startedAt: Date, restartCount: number, message?: string): ContainerCondition {
  return {
    state: { waiting: { reason: 'CrashLoopBackOff', message: 'back-off restarting failed container' } },
    lastState: { terminated: { exitCode: 1, reason: 'Error', message, startedAt, finishedAt: new Date() } },
    ready: false,
    restartCount,
  };
}

/** A strategic merge patch, which leaves the conditions of the scheduler and the eviction API alone. */
export function statusOf(pod: V1Pod, { ip, startTime, conditionOf }: PodFacts): V1PodStatus {
  const containerStatuses = (pod.spec?.containers ?? []).map((one) => containerStatus(one, conditionOf(one)));
  const ready = containerStatuses.every((status) => status.ready) ? 'True' : 'False';
  const condition = (type: string, status: string) => {
    const before = pod.status?.conditions?.find((one) => one.type === type && one.status === status);
    return { type, status, lastTransitionTime: before?.lastTransitionTime ?? new Date() };
  };
  return {
    phase: phaseOf(containerStatuses),
    podIP: ip,
    podIPs: [{ ip }],
    startTime,
    conditions: [condition('Initialized', 'True'), condition('ContainersReady', ready), condition('Ready', ready)],
    initContainerStatuses: pod.spec?.initContainers?.map((one) => containerStatus(one, completed(startTime))),
    containerStatuses,
  };
}

function phaseOf(statuses: V1ContainerStatus[]): string {
  if (statuses.every(({ state }) => state?.terminated)) return 'Succeeded';
  return statuses.some(({ state, lastState }) => state?.waiting && !lastState) ? 'Pending' : 'Running';
}

function containerStatus({ name, image = '' }: V1Container, condition: ContainerCondition): V1ContainerStatus {
  const imageID = image.replace(/:[^:/@]+@/, '@');
  return { name, image, imageID, started: Boolean(condition.state.running), ...condition };
}
