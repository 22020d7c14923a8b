// Takes one wave from the launch of its new nodes until the workloads that moved are as healthy as before.
import { z } from 'zod';
import { Problem } from '../../../api/problem.ts';
import { readEach } from '../../../lib/concurrency.ts';
import { pickBy } from '../../../lib/json.ts';
import { millisecondsOf, timestampOf } from '../../../lib/units.ts';
import { toDo, waiting, type Inspection, type StepContext } from '../../step.ts';
import { isDraining, replacedBy, type FleetNode, type FleetState, type LiveClaim } from '../replace/fleet.ts';
import { describeWait, inspectionOf, workToReplace } from '../replace/replace-nodes.ts';
import { daemonPodsOn, describeUnready, hasFailed, type PodHealth } from './pod-health.ts';
import { ailingWorkloads, workloadsSchema, type Ailment } from './workloads.ts';

const LOOK_EVERY_MS = 2500;

export const waveSchema = z.object({
  number: z.number(),
  /** The ids of its old nodes. */
  nodes: z.array(z.string()),
  /** How many nodes the earlier waves had. */
  earlier: z.number(),
  /** Those that have not been seen healthy since the soak. */
  workloads: workloadsSchema,
  /** When its last old node was seen gone. */
  drainedAt: z.number().optional(),
  isOver: z.boolean().optional(),
});
export type Wave = z.infer<typeof waveSchema>;

export interface WaveScene {
  context: StepContext;
  /** The release that runs. */
  version: string;
  fleet: FleetState;
  /** The names of the nodes that have the new image. */
  newNodes: ReadonlySet<string | undefined>;
  progress: string;
  /** On the way back nothing is judged, since there is nowhere else to go. */
  isUndo: boolean;
  /** What to do about a failure. */
  remedy: string;
  save(wave: Wave): Promise<void>;
}

/** Undefined once the wave is over. */
export async function inspectWave(wave: Wave, scene: WaveScene): Promise<Inspection | undefined> {
  const { context, fleet, isUndo } = scene;
  if (wave.isOver) return undefined;
  const ids = new Set(wave.nodes);
  const replacements = fleet.claims.filter(({ name, deletedAt }) => ids.has(replacedBy(name)) && !deletedAt);
  const [daemons, ailments] = await Promise.all([
    unreadyDaemonPods(context, isUndo ? [] : replacements),
    ailingWorkloads(context, wave.workloads, scene.newNodes),
  ]);
  const failure = failureIn(daemons, ailments, scene);
  if (failure) return { state: 'Failed', problem: failure };

  const left = fleet.nodes.filter(({ id }) => ids.has(id)).map((node) => awaitingDaemons(node, daemons));
  const work = await workToReplace({ ...context, hop: scene.version }, fleet, left, ids.size);
  const symptoms = [...daemons.map(describeUnready), ...ailments.map(({ message }) => message)];
  if (left.length > 0) work.obstacles.unshift(...symptoms);
  const moving = inspectionOf(work, left, scene.progress);
  if (moving?.state !== 'Waiting') return moving ?? inspectSoak(wave, ailments, symptoms, scene);
  return boundByJoining(moving.message, wave.number === 1 && !isUndo ? replacements : [], scene);
}

async function unreadyDaemonPods(context: StepContext, claims: LiveClaim[]): Promise<PodHealth[]> {
  const nodes = claims.flatMap(({ nodeName, initialized }) => (nodeName && initialized ? nodeName : []));
  return (await readEach(nodes, (node) => daemonPodsOn(context, node))).flat().filter(({ ready }) => !ready);
}

/** No drain starts for a new node whose DaemonSets are not up. */
function awaitingDaemons(node: FleetNode, daemons: PodHealth[]): FleetNode {
  const { replacement } = node;
  const isEarly = replacement && !isDraining(node) && daemons.some(({ nodeName }) => nodeName === replacement.nodeName);
  return isEarly ? { ...node, replacement: { ...replacement, initialized: false } } : node;
}

function failureIn(daemons: PodHealth[], ailments: Ailment[], { context, remedy }: WaveScene): Problem | undefined {
  const daemon = daemons.find((pod) => hasFailed(pod, context.spec.verify, context.clock.now()));
  const ailment = ailments.find(({ failedPod }) => failedPod);
  const pod = ailment?.failedPod ?? daemon;
  if (!pod) return undefined;
  return new Problem({
    code: 'WorkloadUnhealthy',
    object: ailment?.key ?? `DaemonSet ${pod.namespace}/${pod.daemonSet}`,
    cause: `It fails on the new image. ${describeUnready(pod)}`,
    remedy,
  });
}

/** A lack of capacity or a budget says nothing against the image, and may last. A first node that never joins does. */
function boundByJoining(message: string, replacements: LiveClaim[], { context, remedy }: WaveScene): Inspection {
  const first = replacements.find(({ providerId, initialized }) => providerId && !initialized);
  if (!first) return waiting(message, { unlimited: true });
  const onTimeout = new Problem({
    code: 'NodeNotReady',
    object: `NodeClaim ${first.name}`,
    cause: `Its instance ${first.providerId} has not become a Ready node within ${context.spec.verify.timeout}`,
    remedy,
  });
  return waiting(message, { onTimeout });
}

function inspectSoak(wave: Wave, ailments: Ailment[], symptoms: string[], scene: WaveScene): Inspection | undefined {
  const { context, progress, isUndo } = scene;
  const now = context.clock.now().getTime();
  const save = (changes: Partial<Wave>, news: string): Inspection =>
    toDo(() => scene.save({ ...wave, ...changes }), `${progress}, ${news}`);
  if (isUndo) return undefined;
  if (wave.drainedAt === undefined) return save({ drainedAt: now }, 'watching the workloads');
  const end = wave.drainedAt + millisecondsOf(context.spec.verify.soak);
  if (now < end) {
    const message = `${progress}. Watching the workloads that moved until ${timestampOf(new Date(end))}`;
    return waiting(message, { unlimited: true, recheckInMs: Math.min(end - now, LOOK_EVERY_MS) });
  }
  if (symptoms.length === 0) return save({ workloads: {}, isOver: true }, 'all healthy');
  // In a busy cluster some workload is always scaling, so each need be seen healthy only once.
  const workloads = pickBy(wave.workloads, (_before, key) => ailments.some((ailment) => ailment.key === key));
  if (ailments.length < Object.keys(wave.workloads).length) return save({ workloads }, `${ailments.length} unhealthy`);
  return waiting(describeWait(progress, symptoms), { unlimited: true, recheckInMs: LOOK_EVERY_MS });
}
