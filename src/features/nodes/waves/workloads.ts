// Compares the workloads that a wave has moved with how they were before it.
import { z } from 'zod';
import type { KubeClient } from '../../../clients/kube/client.ts';
import { DEPLOYMENTS, PODS, REPLICA_SETS, STATEFUL_SETS } from '../../../clients/kube/resources.ts';
import { metadataSchema, selectorOf } from '../../../clients/kube/schemas.ts';
import { selectorSchema, selects } from '../../../karpenter/requirements.ts';
import { readEach } from '../../../lib/concurrency.ts';
import { millisecondsOf } from '../../../lib/units.ts';
import type { StepContext } from '../../step.ts';
import { describeUnready, hasFailed, podHealthSchema, podsOn, type PodHealth } from './pod-health.ts';

const TYPES = [DEPLOYMENTS, STATEFUL_SETS, REPLICA_SETS];
// The kubelet forgets a container's crashes once it has run for this long.
const LONGEST_CRASH_CYCLE_MS = 600_000;

/** By `Kind namespace/name`: how many replicas were not ready, and which template they had. */
export const workloadsSchema = z.record(z.string(), z.object({ unready: z.number(), revision: z.string().optional() }));
export type Workloads = z.infer<typeof workloadsSchema>;

const workloadSchema = z
  .object({
    metadata: metadataSchema,
    spec: z.object({ replicas: z.number().default(1), selector: selectorSchema }),
    status: z.object({ readyReplicas: z.number().default(0), updateRevision: z.string().optional() }).prefault({}),
  })
  .transform(({ metadata: { name, namespace, annotations }, spec, status }) => ({
    name,
    namespace,
    selector: spec.selector,
    unready: Math.max(0, spec.replicas - status.readyReplicas),
    revision: status.updateRevision ?? annotations['deployment.kubernetes.io/revision'],
  }));

type Workload = z.infer<typeof workloadSchema> & { key: string };

/** A Job or a bare pod has no count of replicas to come back to. */
function keysOf({ namespace, labels, owners }: PodHealth): string[] {
  const suffix = `-${labels['pod-template-hash']}`;
  return owners.map(({ kind, name }) =>
    kind === REPLICA_SETS.kind && name.endsWith(suffix)
      ? `${DEPLOYMENTS.kind} ${namespace}/${name.slice(0, -suffix.length)}`
      : `${kind} ${namespace}/${name}`,
  );
}

/** One list for each kind and namespace, since a wave of a large fleet moves thousands of workloads. */
async function readWorkloads(kube: KubeClient, keys: string[]): Promise<Workload[]> {
  const wanted = new Set(keys);
  const collections = [...new Set(keys.map((key) => key.slice(0, key.indexOf('/'))))].flatMap((place) => {
    const [kind, namespace] = place.split(' ');
    return TYPES.filter((type) => type.kind === kind).map((type) => ({ ...type, namespace }));
  });
  const lists = await readEach(collections, async (collection) =>
    (await kube.list(collection, workloadSchema)).map((workload) => ({
      ...workload,
      key: `${collection.kind} ${workload.namespace}/${workload.name}`,
    })),
  );
  return lists.flat().filter(({ key }) => wanted.has(key));
}

/** Those with a pod on these nodes. One that keeps restarting there could not be judged on the new ones. */
export async function recordWorkloads(context: StepContext, nodes: string[]): Promise<Workloads> {
  const pods = await podsOn(context, nodes);
  const since = context.clock.now().getTime() - LONGEST_CRASH_CYCLE_MS;
  const restless = new Set(pods.filter(({ restartedAt }) => restartedAt > since).flatMap(keysOf));
  const workloads = await readWorkloads(
    context.kube,
    pods.flatMap(keysOf).filter((key) => !restless.has(key)),
  );
  return Object.fromEntries(workloads.map(({ key, unready, revision }) => [key, { unready, revision }]));
}

export interface Ailment {
  key: string;
  message: string;
  /** Set when the new image is to blame. */
  failedPod?: PodHealth;
}

/** The workloads that are less healthy than they were. One that has been deleted is not among them. */
export async function ailingWorkloads(
  context: StepContext,
  before: Workloads,
  newNodes: ReadonlySet<string | undefined>,
): Promise<Ailment[]> {
  const { kube, spec, clock } = context;
  const workloads = await readWorkloads(kube, Object.keys(before));
  const worse = workloads.filter(({ key, unready }) => unready > (before[key]?.unready ?? 0));
  return readEach(worse, async ({ key, namespace, selector, revision }) => {
    const options = { labelSelector: selectorOf(selector.matchLabels), cached: true };
    const pods = await kube.list({ ...PODS, namespace }, podHealthSchema, options);
    const unready = pods.filter((pod) => selects(selector, pod.labels) && !pod.ready && !pod.isOver);
    const failed = unready.filter((pod) => pod.nodeName && hasFailed(pod, spec.verify, clock.now()));
    const [shown = unready[0]] = failed;
    const message = `${key} has fewer ready pods than before the wave${shown ? `: ${describeUnready(shown)}` : ''}`;
    if (revision !== before[key]?.revision) return { key, message: `${message}, though it was changed meanwhile` };
    if (failed.some(({ nodeName }) => !newNodes.has(nodeName)))
      return { key, message: `${message}, and it fails on old nodes too` };
    return { key, message, failedPod: failed[0] };
  });
}

/** A pod that crashes now and then is Ready at most looks. It counts as healthy once it has run for the whole soak. */
export function restartingWorkloads({ spec, clock }: StepContext, before: Workloads, pods: PodHealth[]): Ailment[] {
  const since = clock.now().getTime() - millisecondsOf(spec.verify.soak);
  return pods
    .filter(({ restartedAt }) => restartedAt > since)
    .flatMap((pod) =>
      keysOf(pod).map((key) => ({ key, message: `${pod.label} has restarted on Node ${pod.nodeName}` })),
    )
    .filter(({ key }) => key in before);
}
