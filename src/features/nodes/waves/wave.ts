// Takes one wave from the launch of its new nodes until the workloads that moved are as healthy as before.
import { z } from 'zod';
import { Problem } from '../../../api/problem.ts';
import { pickBy } from '../../../lib/json.ts';
import { millisecondsOf, timestampOf } from '../../../lib/units.ts';
import { toDo, waiting, type Inspection, type StepContext } from '../../step.ts';
import { isDraining, type FleetNode, type FleetState, type LiveClaim } from '../replace/fleet.ts';
import { replacedBy } from '../replace/marks.ts';
import { describeWait, inspectionOf, workToReplace } from '../replace/replace-nodes.ts';
import { expelFailedPods } from './failed-pods.ts';
import { daemonsAmong, describeUnready, hasFailed, podsOn, type PodHealth } from './pod-health.ts';
import { ailingWorkloads, restartingWorkloads, workloadsSchema, type Ailment } from './workloads.ts';

const LOOK_EVERY_MS = 2500;
// Karpenter deletes a claim that has not registered after 15 minutes, and with it the evidence.
const LONGEST_JOIN_MS = 14 * 60_000;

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
  const judged = isUndo ? [] : replacements;
  const [pods, unready] = await Promise.all([
    podsOn(
      context,
      judged.flatMap(({ nodeName, initialized }) => (nodeName && initialized ? nodeName : [])),
    ),
    ailingWorkloads(context, wave.workloads, scene.newNodes),
  ]);
  const daemons = (await daemonsAmong(context, pods)).filter(({ ready }) => !ready);
  const ailments = [...unready, ...restartingWorkloads(context, wave.workloads, pods)];
  const failure = failureToJoin(judged, scene) ?? failureIn(daemons, ailments, scene);
  if (failure) return { state: 'Failed', problem: failure };

  const left = fleet.nodes.filter(({ id }) => ids.has(id)).map((node) => awaitingDaemons(node, daemons));
  const work = await workToReplace({ ...context, hop: scene.version }, fleet, left, ids.size);
  if (isUndo) await expelFailedPods(context, work, left);
  const symptoms = [...daemons.map(describeUnready), ...ailments.map(({ message }) => message)];
  if (left.length > 0) work.obstacles.unshift(...symptoms);
  const moving = inspectionOf(work, left, scene.progress);
  if (moving?.state !== 'Waiting') return moving ?? inspectSoak(wave, ailments, symptoms, scene);
  // A lack of capacity or a budget says nothing against the image, and may last.
  return { ...moving, unlimited: true };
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

/** One instance may fail for many reasons, so it counts only while its pool has no node with the new image. */
function failureToJoin(
  replacements: LiveClaim[],
  { context, fleet, newNodes, remedy }: WaveScene,
): Problem | undefined {
  const proved = new Set(
    fleet.claims.filter((one) => one.initialized && newNodes.has(one.nodeName)).map(({ pool }) => pool),
  );
  const timeoutMs = millisecondsOf(context.spec.verify.timeout);
  const isLate = ({ createdAt, registered }: LiveClaim): boolean =>
    context.clock.now().getTime() - Date.parse(createdAt) >
    Math.min(timeoutMs, registered ? Infinity : LONGEST_JOIN_MS);
  const late = replacements.find((one) => one.providerId && !one.initialized && !proved.has(one.pool) && isLate(one));
  if (!late) return undefined;
  const cause = `Its instance ${late.providerId} has not become a Ready node since ${late.createdAt}`;
  return new Problem({ code: 'NodeNotReady', object: `NodeClaim ${late.name}`, cause, remedy });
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
  const count = Object.keys(workloads).length;
  if (count < Object.keys(wave.workloads).length) return save({ workloads }, `${count} unhealthy`);
  return waiting(describeWait(progress, symptoms), { unlimited: true, recheckInMs: LOOK_EVERY_MS });
}
