import { z } from 'zod';
import { allowedUnavailable } from '../../../api/spec.ts';
import { aliasOfClass } from '../../../karpenter/images/alias.ts';
import { NODE_CLASS } from '../../../karpenter/names.ts';
import { timestampOf } from '../../../lib/units.ts';
import { controlPlaneSchema, inspectRetreat, inspectUpdate } from '../../kubernetes/control-plane.ts';
import {
  defineNote,
  defineStep,
  toDo,
  waiting,
  type Abandonment,
  type Inspection,
  type StepContext,
} from '../../step.ts';
import { nextOpening } from '../../windows/checks/windows.ts';
import { isStatic } from '../checks/replacement.ts';
import type { ClassImages } from '../planning/class-images.ts';
import {
  inspectFleet,
  isLeaving,
  type FleetNode,
  type FleetState,
  type FleetVerdict,
  type LiveClaim,
} from '../replace/fleet.ts';
import { launchReplacements } from '../replace/launch.ts';
import { describeWait } from '../replace/replace-nodes.ts';
import { abandonReplacement } from '../replace/stop-replacing.ts';
import { chooseWave } from './next-wave.ts';
import { driftedAtStart, readClassImages } from './start.ts';
import { inspectWave, waveSchema, type Wave, type WaveScene } from './wave.ts';
import { recordWorkloads } from './workloads.ts';

const PAUSED_LOOK_MS = 5000;

const argsSchema = z.object({
  /** The release that runs. */
  version: z.string(),
  /** Absent to move the nodes of every class. */
  nodeClass: z.string().optional(),
  /** What that class must keep asking for. */
  alias: z.string().optional(),
  /** The minor that the control plane must keep. */
  controlPlane: controlPlaneSchema.optional(),
  isUndo: z.boolean().optional(),
});
type Args = z.infer<typeof argsSchema>;

export const moveNodes = defineStep({
  kind: 'MoveNodes',
  driftsNodes: true,
  interruptible: true,
  abandonsOnFailure: true,
  abandon: abandonOnce,
  reversible: true,
  args: argsSchema,
  describe: ({ nodeClass, isUndo }) =>
    isUndo
      ? 'Replace the nodes that got the new image'
      : `Replace the nodes${nodeClass ? ` of the class ${nodeClass}` : ''} in waves, each once the workloads that moved are healthy`,

  async inspect(args, context) {
    const retreat = args.controlPlane && (await inspectRetreat(args.controlPlane, context));
    if (retreat) return retreat;
    const spared = new Set(args.isUndo ? context.notes.read(driftedAtStart(context)) : []);
    return inspectFleet(context, async (fleet) => {
      const images = await readClassImages(context);
      const claims = fleet.claims.filter((claim) => images.isOf(claim, args.nodeClass) && !spared.has(claim.name));
      return inspectAlias(args, claims, images) ?? inspectWaves(args, context, { fleet, images, claims });
    });
  },
});

/** A failed run is looked at again and again, and by then another run may have a wave of its own under way. */
async function abandonOnce(context: StepContext): Promise<Abandonment | undefined> {
  const note = defineNote(`abandoned ${context.hop} ${context.attempt}`, z.boolean());
  if (context.notes.read(note)) return undefined;
  const left = await abandonReplacement(context);
  await context.notes.write(note, true);
  return left;
}

/** Going on would move the nodes to an image that nobody has tried. */
function inspectAlias({ nodeClass, alias }: Args, [claim]: LiveClaim[], images: ClassImages): Inspection | undefined {
  if (!alias || !claim || aliasOfClass(images.classOf(claim)?.spec) === alias) return undefined;
  const message = `Someone has changed ${NODE_CLASS.kind} ${nodeClass}, which no longer asks for ${alias}. Its nodes stay held. Put that alias back, or change spec.nodes.images to agree`;
  return waiting(message, { unlimited: true, recheckInMs: PAUSED_LOOK_MS });
}

interface Look {
  fleet: FleetState;
  images: ClassImages;
  /** Those that the step is about. */
  claims: LiveClaim[];
}

async function inspectWaves(args: Args, context: StepContext, look: Look): Promise<FleetVerdict> {
  const { fleet, images, claims } = look;
  const { version, isUndo = false } = args;
  const note = defineNote(`wave ${context.hop}${isUndo ? ' back' : ''}`, waveSchema);
  const wave = context.notes.read(note);
  const due = nodesDue(look);
  const { replaced, total } = tally(wave, due, fleet);
  const scene: WaveScene = {
    ...{ context, version, fleet, isUndo, remedy: remedyFor(args) },
    newNodes: new Set(claims.filter((claim) => images.isCurrent(claim)).map(({ nodeName }) => nodeName)),
    progress: `${wave ? `Wave ${wave.number}, ` : ''}${replaced}/${total} nodes replaced`,
    save: (next) => context.notes.write(note, next),
  };
  const underWay = wave && (await inspectWave(wave, scene));
  if (underWay) return underWay;
  if (due.length > 0)
    return (
      inspectPause(wave, scene) ??
      (await inspectUpdate(args.controlPlane, context)) ??
      inspectNextWave(wave, due, total, scene)
    );
  // Only an alias follows the control plane, so no other class is waited for unless the hop has changed it.
  const awaited = claims.filter((claim) => args.nodeClass ?? aliasOfClass(images.classOf(claim)?.spec));
  const unresolved = awaited.flatMap((claim) => images.whyUnresolved(claim) ?? []);
  if (unresolved.length > 0) return waiting(describeWait(scene.progress, unresolved), { unlimited: true });
  return { state: 'Done', note: `${replaced}/${total} nodes replaced` };
}

function nodesDue({ fleet, images, claims }: Look): FleetNode[] {
  const isDue = (claim: LiveClaim): boolean => {
    const pool = fleet.pools.get(claim.pool);
    return pool !== undefined && !isStatic(pool) && images.isOutdated(claim) && !images.whyUnresolved(claim);
  };
  const due = new Set<LiveClaim | undefined>(claims.filter(isDue));
  const nodes = fleet.nodes.filter((node) => due.has(node.claim) && !isLeaving(node));
  // A node that an abandoned wave left with a replacement would be drained onto it, so that one goes first.
  return [
    ...nodes.filter(({ replacement }) => !due.has(replacement)),
    ...nodes.filter(({ replacement }) => due.has(replacement)),
  ];
}

function tally(wave: Wave | undefined, due: FleetNode[], fleet: FleetState): { replaced: number; total: number } {
  const ids = new Set(wave?.nodes);
  const begun = (wave?.earlier ?? 0) + ids.size;
  const left = fleet.nodes.filter(({ id }) => ids.has(id));
  return { replaced: begun - left.length, total: begun + due.filter(({ id }) => !ids.has(id)).length };
}

function remedyFor({ controlPlane }: Args): string {
  return controlPlane
    ? 'The other nodes stay held. Make it work on the new nodes, or have EKS roll the control plane back, and then retry'
    : 'Make it work on that image, or name another in spec.nodes.images';
}

/** The way back waits for neither a person nor a window. */
function inspectPause(wave: Wave | undefined, { context, progress, isUndo }: WaveScene): Inspection | undefined {
  const { spec, hop, clock } = context;
  if (isUndo) return undefined;
  const details = { unlimited: true, recheckInMs: PAUSED_LOOK_MS };
  if (wave && spec.nodes.pauseAfterFirstWave && !spec.nodes.approvedHops?.includes(hop)) {
    const message = `${progress}. The next wave needs approval. Add "${hop}" to spec.nodes.approvedHops.`;
    return waiting(message, { ...details, pause: 'AwaitingApproval' });
  }
  const opening = nextOpening(spec.windows, clock.now());
  if (!opening) return undefined;
  const message = `${progress}. The next wave starts in the next window, at ${timestampOf(opening)}.`;
  return waiting(message, { ...details, pause: 'AwaitingWindow' });
}

async function inspectNextWave(
  last: Wave | undefined,
  due: FleetNode[],
  total: number,
  scene: WaveScene,
): Promise<FleetVerdict> {
  const { context, fleet, progress, isUndo } = scene;
  const isTrial = !last && !isUndo;
  const size = isTrial ? 1 : allowedUnavailable(context.spec.nodes.maxUnavailable, total);
  const { nodes, obstacles } = await chooseWave(context, fleet, due, { size, isTrial });
  if (nodes.length === 0) return waiting(describeWait(progress, obstacles), { unlimited: true });
  const number = (last?.number ?? 0) + 1;
  const start = async (): Promise<void> => {
    const workloads = await recordWorkloads(context, isUndo ? [] : nodes.map(({ name }) => name));
    const earlier = last ? last.earlier + last.nodes.length : 0;
    await scene.save({ number, earlier, nodes: nodes.map(({ id }) => id), workloads });
    // The next look would launch the same nodes, but only after it had read the whole fleet again.
    await launchReplacements({ ...context, hop: scene.version }, fleet, nodes);
  };
  return { ...toDo(start, `Starting wave ${number}`), onlyLaunches: true };
}
