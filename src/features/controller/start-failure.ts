import { z } from 'zod';
import { Problem } from '../../api/problem.ts';
import { EVENTS, formatRef } from '../../clients/kube/resources.ts';
import { formatDeployment, type ControllerPod, type Deployment } from '../../observe/controller.ts';
import { defineNote, toDo, type Inspection, type StepContext } from '../step.ts';

// Tells a rollout that cannot succeed from one that is slow.

// The kubelet tries again after 10 seconds, so a failure of this age has happened twice at least.
const CERTAIN_AFTER_MS = 20_000;
// A controller may exit once or twice while its CRDs and certificate arrive. After two restarts it has exited thrice.
const CRASH_LOOP_RESTARTS = 2;
// A pod that is killed by its probes, or is seen only between its crashes.
const HOPELESS_RESTARTS = 5;

const PULL_FAILURES = ['ErrImagePull', 'ImagePullBackOff', 'ErrImageNeverPull', 'InvalidImageName'];
const CONFIG_FAILURES = ['CreateContainerConfigError', 'CreateContainerError', 'RunContainerError'];
const BUSY_REGISTRY = /\b(429|50[234]) [A-Z]|too ?many ?requests|rate exceeded|QPS exceeded/i;

/** What was wrong when the wait began. After a retry it is old news, and the kubelet may be minutes from a new try. */
const startSchema = z.object({ at: z.number(), restarts: z.record(z.string(), z.number()) });
type Start = z.infer<typeof startSchema>;

const eventSchema = z.object({ reason: z.string().optional(), message: z.string().default('') });

interface NewPods {
  version: string;
  deployment: Deployment;
  /** Only those with the Deployment's present image. */
  pods: ControllerPod[];
}

/** Undefined while the rollout may still succeed. */
export async function inspectStartFailure(context: StepContext, rollout: NewPods): Promise<Inspection | undefined> {
  const { notes, clock, hop, attempt } = context;
  const note = defineNote(`rollout:${hop}:${rollout.version}:${attempt}`, startSchema);
  const start = attempt === 0 ? { at: 0, restarts: {} } : notes.read(note);
  if (!start) {
    const troubled = rollout.pods.filter((pod) => pod.restarts > 0 || isRefused(pod));
    const restarts = Object.fromEntries(troubled.map((pod) => [pod.name, pod.restarts]));
    return toDo(() => notes.write(note, { at: clock.now().getTime(), restarts }));
  }
  const problem = await certainFailure(context, rollout, start);
  return problem && { state: 'Failed', problem };
}

function isRefused({ trouble = '' }: ControllerPod): boolean {
  return PULL_FAILURES.includes(trouble) || CONFIG_FAILURES.includes(trouble);
}

async function certainFailure(context: StepContext, rollout: NewPods, start: Start): Promise<Problem | undefined> {
  const { version, deployment, pods } = rollout;
  const restartsOf = (pod: ControllerPod): number => pod.restarts - (start.restarts[pod.name] ?? 0);
  const hopeless = pods.find((pod) => !pod.ready && restartsOf(pod) >= HOPELESS_RESTARTS);
  if (hopeless) return crashing(context, hopeless);
  if (deployment.spec.paused) return paused(deployment);
  // Nothing is gained by giving up early on a rollback, and one ready pod shows that the release can run.
  if (version !== context.hop || pods.some(({ ready }) => ready)) return undefined;

  const hasLasted = (since: string | undefined): boolean =>
    context.clock.now().getTime() - Math.max(Date.parse(since ?? ''), start.at) >= CERTAIN_AFTER_MS;
  if (pods.length === 0) return notCreated(deployment, hasLasted);
  const started = pods.filter(({ startedAt }) => hasLasted(startedAt));
  const looping = started.find((pod) => pod.trouble === 'CrashLoopBackOff' && restartsOf(pod) >= CRASH_LOOP_RESTARTS);
  if (looping) return crashing(context, looping);
  const refused = started.find((pod) => isRefused(pod) && !(pod.name in start.restarts));
  return refused && notStarted(context, refused);
}

function crashing({ install: { namespace } }: StepContext, pod: ControllerPod): Problem {
  return new Problem({
    code: 'ControllerCrashing',
    object: formatRef({ kind: 'Pod', namespace, name: pod.name }),
    cause: `It is not ready after ${pod.restarts} restarts (${pod.trouble ?? 'it keeps exiting'})`,
    remedy: `Read why in its log, which a rollback removes: kubectl logs -n ${namespace} ${pod.name} --previous`,
  });
}

function paused(deployment: Deployment): Problem {
  const { namespace, name } = deployment.metadata;
  return new Problem({
    code: 'ControllerNotStarting',
    object: formatDeployment(deployment),
    cause: 'Someone has paused it, so it starts no new pod',
    remedy: `Resume it, then retry: kubectl rollout resume deployment/${name} -n ${namespace}`,
  });
}

const conditionTimesSchema = z.object({
  conditions: z.array(z.object({ type: z.string(), lastTransitionTime: z.string().optional() })).default([]),
});

function notCreated(deployment: Deployment, hasLasted: (since: string | undefined) => boolean): Problem | undefined {
  const isFailure = ({ type }: { type: string }): boolean => type === 'ReplicaFailure';
  const failure = deployment.status.conditions.find(isFailure);
  const since = conditionTimesSchema.parse(deployment.raw.status).conditions.find(isFailure)?.lastTransitionTime;
  if (failure?.reason !== 'FailedCreate' || !hasLasted(since)) return undefined;
  return new Problem({
    code: 'ControllerNotStarting',
    object: formatDeployment(deployment),
    cause: `The API server refuses its new pod (FailedCreate): ${failure.message}`,
    remedy: "Change the quota or policy that the message names, or Karpenter's values. Then retry",
  });
}

/** A pod's status seldom says more than that the kubelet backs off. The reason is in its Events. */
async function notStarted({ kube, install }: StepContext, pod: ControllerPod): Promise<Problem | undefined> {
  const { namespace } = install;
  const fieldSelector = `involvedObject.name=${pod.name},type=Warning`;
  const events = await kube.list({ ...EVENTS, namespace }, eventSchema, { fieldSelector });
  const messages = events.filter(({ reason }) => reason !== 'FailedScheduling').map(({ message }) => message);
  const isPull = PULL_FAILURES.includes(pod.trouble ?? '');
  if (isPull && messages.some((message) => BUSY_REGISTRY.test(message))) return undefined;
  const [detail] = messages.toSorted((a, b) => b.length - a.length);
  const what = isPull ? `Its image ${pod.image} cannot be pulled` : 'Its container cannot be started';
  return new Problem({
    code: 'ControllerNotStarting',
    object: formatRef({ kind: 'Pod', namespace, name: pod.name }),
    cause: `${what} (${pod.trouble})${detail ? `: ${detail}` : ''}`,
    remedy: isPull
      ? 'Check that the image is in that registry and that the node can reach it, or correct controller.image in the values. Then retry'
      : 'Create the Secret or ConfigMap that it refers to, or correct the values. Then retry',
  });
}
