// Whether the pods on a new node work there.
import { z } from 'zod';
import type { Spec } from '../../../api/spec.ts';
import { DAEMON_SETS, PODS } from '../../../clients/kube/resources.ts';
import { metadataSchema } from '../../../clients/kube/schemas.ts';
import { readEach } from '../../../lib/concurrency.ts';
import { millisecondsOf } from '../../../lib/units.ts';
import type { StepContext } from '../../step.ts';

// One restart may be a dependency that was not up yet.
const RESTARTS_OF_A_LOOP = 2;

const containersSchema = z
  .array(
    z.object({
      restartCount: z.number().default(0),
      state: z.object({ waiting: z.object({ reason: z.string().optional() }).optional() }).prefault({}),
      lastState: z.object({ terminated: z.object({ finishedAt: z.string().nullish() }).optional() }).prefault({}),
    }),
  )
  .default([]);

export const podHealthSchema = z
  .object({
    metadata: metadataSchema.extend({
      ownerReferences: z.array(z.object({ kind: z.string(), name: z.string() })).default([]),
    }),
    spec: z.object({ nodeName: z.string().optional() }),
    status: z
      .object({
        phase: z.string().optional(),
        conditions: z
          .array(z.object({ type: z.string(), status: z.string(), lastTransitionTime: z.string().nullish() }))
          .default([]),
        containerStatuses: containersSchema,
        initContainerStatuses: containersSchema,
      })
      .prefault({}),
  })
  .transform(({ metadata, spec, status }) => {
    const ready = status.conditions.find(({ type }) => type === 'Ready');
    const containers = [...status.initContainerStatuses, ...status.containerStatuses];
    return {
      label: `Pod ${metadata.namespace}/${metadata.name}`,
      namespace: metadata.namespace,
      labels: metadata.labels,
      nodeName: spec.nodeName,
      owners: metadata.ownerReferences,
      daemonSet: metadata.ownerReferences.find(({ kind }) => kind === DAEMON_SETS.kind)?.name,
      isOver: metadata.deletionTimestamp !== undefined || ['Succeeded', 'Failed'].includes(status.phase ?? ''),
      createdAt: Date.parse(metadata.creationTimestamp),
      ready: ready?.status === 'True',
      /** Since when it has been ready, or has not. */
      since: Date.parse(ready?.lastTransitionTime ?? metadata.creationTimestamp),
      isCrashLooping: containers.some(
        ({ restartCount, state }) => restartCount >= RESTARTS_OF_A_LOOP && state.waiting?.reason === 'CrashLoopBackOff',
      ),
      /** When a container last ended and was started again, or 0. */
      restartedAt: Math.max(
        0,
        ...containers.map(({ lastState }) => Date.parse(lastState.terminated?.finishedAt ?? '') || 0),
      ),
      waitsFor: containers.map(({ state }) => state.waiting?.reason).find(Boolean),
    };
  });

export type PodHealth = z.infer<typeof podHealthSchema>;

/** The pod is not ready, and has had its time. */
export function hasFailed(pod: PodHealth, { failAfter, timeout }: Spec['verify'], now: Date): boolean {
  const isLoop = pod.isCrashLooping && now.getTime() - pod.createdAt >= millisecondsOf(failAfter);
  return !pod.ready && (isLoop || now.getTime() - pod.since >= millisecondsOf(timeout));
}

export function describeUnready({ label, nodeName, waitsFor }: PodHealth): string {
  if (!nodeName) return `${label} has not been scheduled`;
  return `${label} on Node ${nodeName} is not ready${waitsFor ? ` (${waitsFor})` : ''}`;
}

const isBrokenEverywhere = z
  .object({ status: z.object({ desiredNumberScheduled: z.number(), numberReady: z.number() }) })
  .transform(({ status }) => status.desiredNumberScheduled > 1 && status.numberReady === 0);

export async function podsOn({ kube }: StepContext, nodes: string[]): Promise<PodHealth[]> {
  const read = (node: string): Promise<PodHealth[]> =>
    kube.list(PODS, podHealthSchema, { fieldSelector: `spec.nodeName=${node}`, cached: true });
  return (await readEach(nodes, read)).flat().filter(({ isOver }) => !isOver);
}

/** The DaemonSet pods, but for those of a DaemonSet that works on no other node either. */
export async function daemonsAmong({ kube }: StepContext, pods: PodHealth[]): Promise<PodHealth[]> {
  const counting: PodHealth[] = [];
  for (const pod of pods) {
    const { daemonSet: name, namespace, ready } = pod;
    if (name === undefined) continue;
    if (ready || (await kube.get({ ...DAEMON_SETS, namespace, name }, isBrokenEverywhere)) === false)
      counting.push(pod);
  }
  return counting;
}
