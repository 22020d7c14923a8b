import { createHash } from 'node:crypto';
import { z } from 'zod';
import { PROBE_LABEL } from '../../api/resource.ts';
import { NODES, PODS } from '../../clients/kube/resources.ts';
import { NODE_CLAIM, NODE_POOL, PROVISIONER } from '../../karpenter/names.ts';
import { jsonObject } from '../../karpenter/owners/edits.ts';
import { hasReached } from '../../karpenter/releases.ts';
import { millisecondsOf } from '../../lib/units.ts';
import { nodeSchema } from '../../observe/nodes.ts';
import {
  readProbeClaims,
  readRecentClaims,
  storedTypes,
  type Claim,
  type ConfigObject,
} from '../../observe/objects.ts';
import { formatObject, unreadyObjects } from '../../observe/readiness.ts';
import { defineNote, defineStep, toDo, waiting, type Inspection, type Note, type StepContext } from '../step.ts';
import { compareWithBaseline, type Comparison } from './baseline.ts';
import { isAboutRights, launchExcuses, poolsFailingBefore } from './causes.ts';
import { isPool } from './config-changes.ts';
import { hasNodes, poolsToCopy } from './planning/probe-pool.ts';
import { probeClaim, probePod, probePool } from './probe-objects.ts';
import {
  deleteOwnProbe,
  findProbeParts,
  inspectSweep,
  partsToDelete,
  sweepWithResult,
  type ProbePart,
} from './sweep-probe.ts';
import { inspectReadiness } from './verify-objects.ts';

const argsSchema = z.object({
  /** A hop's second probe says why it is there, which also tells the two apart. */
  reason: z.string().optional(),
  pool: z.string().optional(),
});
type Args = z.infer<typeof argsSchema>;

/** Once its node has been Ready, a note says so, since the sweep removes the evidence. */
const readyNodeOf = (probe: string): Note<string> => defineNote(probe, z.string());

const stuckClaimOf = (probe: string): Note<string> => defineNote(`stuckClaim ${probe}`, z.string());

const keyOf = ({ reason = '' }: Args, { runId, hop, attempt }: StepContext): string =>
  `${runId} ${hop} ${attempt}${reason}`;

/** The pools whose copy could not launch, for a reason that need not be the upgrade's. */
const abandonedPoolsOf = (args: Args, context: StepContext): Note<string[]> =>
  defineNote(`abandonedProbePools ${keyOf(args, context)}`, z.array(z.string()));

const readAbandoned = (args: Args, context: StepContext): string[] =>
  context.notes.read(abandonedPoolsOf(args, context)) ?? [];

function nameOf(args: Args, context: StepContext): string {
  const key = [keyOf(args, context), ...readAbandoned(args, context)].join(' ');
  return `karpenter-upgrade-probe-${createHash('sha256').update(key).digest('hex').slice(0, 8)}`;
}

/** Whether this attempt's first probe of the hop got a node. */
export function hasProbeLaunched(context: StepContext): boolean {
  return context.notes.read(readyNodeOf(nameOf({}, context))) !== undefined;
}

export const probe = defineStep({
  kind: 'Probe',
  // A probe that failed would go on asking for a node.
  abandonsOnFailure: true,
  abandon: deleteOwnProbe,
  reversible: true,
  args: argsSchema,
  describe: ({ reason, pool }) =>
    `Launch one throwaway node${reason ? ` ${reason}` : ''}${pool ? `, as the pool ${pool} would` : ''}, and remove it`,

  async inspect(args, context) {
    const name = nameOf(args, context);
    const parts = await findProbeParts(context, { cached: true });
    const readyNode = context.notes.read(readyNodeOf(name));
    if (readyNode) return sweepWithResult(context, parts, resultOf(readyNode, context.notes.read(stuckClaimOf(name))));
    if (!context.spec.verify.provisioning) return sweepWithResult(context, parts, 'Turned off in the spec');
    const stale = parts.filter((part) => part.probe !== name);
    if (partsToDelete(stale).length > 0) return inspectSweep(context, stale);
    // The pod is made last.
    const pod = parts.find((part) => part.probe === name && part.kind === PODS.kind);
    return pod ? inspectLaunch(pod, args, context) : inspectCreation(parts, args, context);
  },
});

function resultOf(node: string, stuckClaim: string | undefined): string {
  const result = `Node ${node} became Ready, and was deleted`;
  return stuckClaim
    ? `${result}. The operator made its NodeClaim, since Karpenter orders no node while ${stuckClaim} cannot launch`
    : result;
}

async function inspectCreation(parts: ProbePart[], args: Args, context: StepContext): Promise<Inspection> {
  const findPool = async (): Promise<ConfigObject | undefined> =>
    (await findPoolsToCopy(args, await compareWithBaseline(context), context))[0];
  const original = await findPool();
  if (original) return toDo(() => create(nameOf(args, context), original, context));
  // A new leader turns pools unready for a moment while it checks them, which is no reason to skip the proof.
  const readiness = await inspectReadiness(context.hop, context);
  if (readiness.state === 'Waiting') return readiness;
  // It may have become ready between the two reads.
  const late = await findPool();
  if (late) return toDo(() => create(nameOf(args, context), late, context));
  const result = 'Not proved: no pool that the probe may copy could launch, for reasons other than the upgrade';
  return sweepWithResult(context, parts, result);
}

async function findPoolsToCopy(args: Args, comparison: Comparison, context: StepContext): Promise<ConfigObject[]> {
  const { kube, hop, spec } = context;
  const { baseline, changes } = comparison;
  const unready = unreadyObjects(changes.objects, false);
  const failing = poolsFailingBefore(baseline, baseline?.unlaunched.length ? await readRecentClaims(kube) : []);
  const abandoned = readAbandoned(args, context);
  const isServed = ({ kind }: ConfigObject): boolean =>
    kind === NODE_POOL.kind ? hasReached(hop, 'alpha+beta') : !hasReached(hop, 'beta');
  // The Provisioners are fenced after a second probe, so it must be tried whatever their past.
  const isRuledOut = ({ metadata: { name } }: ConfigObject): boolean =>
    !args.reason && (failing.has(name) || abandoned.includes(name));
  return poolsToCopy(changes.objects.filter(isPool).filter(isServed), {
    named: spec.verify.probe.nodePool,
    planned: args.pool,
    canLaunch: (pool) => !unready.has(formatObject(pool)) && !isRuledOut(pool),
  });
}

async function create(name: string, original: ConfigObject, context: StepContext): Promise<void> {
  const { kube, store, runId, spec } = context;
  const identity = { name, runId, copyOf: original.metadata.name };
  const { plural } = original.kind === NODE_POOL.kind ? NODE_POOL : PROVISIONER;
  const pools = { apiVersion: String(original.raw.apiVersion), kind: original.kind, plural };
  await kube.createIfAbsent(pools, probePool(original, identity));
  await kube.createIfAbsent({ ...PODS, namespace: store.namespace }, probePod(identity, spec.verify.probe));
}

async function inspectLaunch(pod: ProbePart, args: Args, context: StepContext): Promise<Inspection> {
  const { kube, notes, clock, spec } = context;
  const [claims, nodes] = await Promise.all([
    readProbeClaims(kube, pod.probe),
    kube.list(NODES, nodeSchema, { labelSelector: `${PROBE_LABEL}=${pod.probe}`, cached: true }),
  ]);
  const ready = nodes.find(
    (node) => node.ready && (claims.length === 0 || claims.some(({ registered }) => registered)),
  );
  if (ready) return toDo(() => notes.write(readyNodeOf(pod.probe), ready.name));
  const [[node], [claim]] = [nodes, claims];
  if (node) return waiting(`The probe's node ${node.name} is not Ready yet`);

  const hasLasted = clock.now().getTime() - Date.parse(pod.createdAt) >= millisecondsOf(spec.verify.failAfter);
  const stalled = hasLasted && (await inspectStall(pod, claim, args, context));
  if (stalled) return stalled;
  if (!claim) return waiting(`Karpenter has not asked for a node for Pod ${pod.namespace}/${pod.name} yet`);
  const failure = claim.launchFailure ? `could not be launched: ${claim.launchFailure}` : 'has no node yet';
  return waiting(`The probe's claim ${claim.name} ${failure}`);
}

async function inspectStall(
  pod: ProbePart,
  claim: Claim | undefined,
  args: Args,
  context: StepContext,
): Promise<Inspection | undefined> {
  const paused = claim ? undefined : await inspectPause(pod, args, context);
  if (paused || !pod.copyOf || claim?.providerId || args.reason) return paused;
  return (await isPoolInDoubt(pod.copyOf, claim, args, context)) ? giveUpOn(pod.copyOf, args, context) : undefined;
}

function giveUpOn(pool: string, args: Args, context: StepContext): Inspection {
  const abandoned = [...readAbandoned(args, context), pool];
  return toDo(() => context.notes.write(abandonedPoolsOf(args, context), abandoned), `Giving up on the pool ${pool}`);
}

/**
 * Karpenter orders no node while any claim is unlaunched, which can last 15 minutes and then begin again. It does
 * launch a claim that it is given, so the probe makes its own. Undefined when no claim is in the way.
 */
async function inspectPause(pod: ProbePart, args: Args, context: StepContext): Promise<Inspection | undefined> {
  const { kube, notes, hop } = context;
  const claims = await readRecentClaims(kube);
  const stuck = claims.filter(({ launchFailure, providerId }) => launchFailure && !providerId);
  const [first] = stuck;
  if (!first) return undefined;
  const cause = `Karpenter orders no node while the claim ${first.name} cannot be launched: ${first.launchFailure}`;
  const [type] = await storedTypes(kube, [NODE_POOL]);
  const pool = type && (await kube.get({ ...type, name: pod.probe }, jsonObject));
  if (pool) {
    const claim = probeClaim(pool, pod.probe, hop);
    return toDo(async () => {
      await notes.write(stuckClaimOf(pod.probe), first.name);
      await kube.createIfAbsent({ ...NODE_CLAIM, apiVersion: type.apiVersion }, claim);
    }, cause);
  }
  // A Provisioner's copy cannot be given a claim.
  const isExcused = launchExcuses(claims, await compareWithBaseline(context), false);
  return pod.copyOf && stuck.every(isExcused) ? giveUpOn(pod.copyOf, args, context) : waiting(cause);
}

/** The copy's failure may be the pool's own: it has never launched a node, or someone has changed it during the hop. */
async function isPoolInDoubt(
  name: string,
  claim: Claim | undefined,
  args: Args,
  context: StepContext,
): Promise<boolean> {
  const comparison = await compareWithBaseline(context);
  const { changes } = comparison;
  const pool = changes.poolNamed(name);
  if (!pool) return true;
  const isChanged = changes.isChangedWithClass(pool);
  if (!isChanged && hasNodes(pool)) return false;
  const others = (await findPoolsToCopy(args, comparison, context)).filter(({ metadata }) => metadata.name !== name);
  if (others.length > 0) return true;
  // With no other pool to try, only a fault that the change can explain is excused. Silence from Karpenter is none.
  const unready = unreadyObjects(changes.objects, false);
  const fault = claim?.launchFailure ?? unready.get(formatObject(changes.classOf(pool) ?? pool));
  return isChanged && fault !== undefined && !isAboutRights(fault);
}
