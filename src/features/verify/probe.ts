import { createHash } from 'node:crypto';
import { z } from 'zod';
import { PROBE_LABEL } from '../../api/resource.ts';
import { unlessStatus } from '../../clients/kube/errors.ts';
import { NODES, PODS } from '../../clients/kube/resources.ts';
import { NODE_CLASS, NODE_POOL, PROVISIONER } from '../../karpenter/names.ts';
import { hasReached } from '../../karpenter/releases.ts';
import { nodeSchema } from '../../observe/nodes.ts';
import { readClaims, readConfigObjects, type ConfigObject } from '../../observe/objects.ts';
import { unreadyObjects } from '../../observe/readiness.ts';
import { defineNote, defineStep, toDo, waiting, type Note, type StepContext } from '../step.ts';
import { poolToCopy, probePod, probePool } from './probe-objects.ts';
import { deleteOwnProbe, findProbeParts, inspectSweep, partsToDelete, type ProbePart } from './sweep-probe.ts';
import { inspectReadiness } from './verify-objects.ts';

/** Where the probe stands. Once its node has been Ready, a note says so, since the sweep removes the evidence. */
type Stand =
  | { at: 'sweep'; parts: ProbePart[]; result?: string }
  | { at: 'create'; original: ConfigObject }
  | { at: 'launch'; message: string }
  | { at: 'ready'; node: string };

const readyNodeOf = (probe: string): Note<string> => defineNote(probe, z.string());

function nameOf({ reason = '' }: { reason?: string }, { runId, hop, attempt }: StepContext): string {
  return `karpenter-upgrade-probe-${createHash('sha256').update(`${runId} ${hop} ${attempt}${reason}`).digest('hex').slice(0, 8)}`;
}

/** Whether this attempt's first probe of the hop got a node. */
export function hasProbeLaunched(context: StepContext): boolean {
  return context.notes.read(readyNodeOf(nameOf({}, context))) !== undefined;
}

async function standOf(name: string, context: StepContext): Promise<Stand> {
  const parts = await findProbeParts(context);
  const readyNode = context.notes.read(readyNodeOf(name));
  if (readyNode) return { at: 'sweep', parts, result: `Node ${readyNode} became Ready, and was deleted` };
  if (!context.spec.verify.provisioning) return { at: 'sweep', parts, result: 'Turned off in the spec' };
  const stale = parts.filter((part) => part.probe !== name);
  if (partsToDelete(stale).length > 0) return { at: 'sweep', parts: stale };
  // The pod is made last.
  if (parts.some((part) => part.probe === name && part.kind === PODS.kind)) return launchOf(name, context);
  return standBeforeCreation(parts, context);
}

async function standBeforeCreation(parts: ProbePart[], context: StepContext): Promise<Stand> {
  const original = await findPoolToCopy(context);
  if (original) return { at: 'create', original };
  // A new leader turns pools unready for a moment while it checks them, which is no reason to skip the proof.
  const readiness = await inspectReadiness(context.hop, context);
  if (readiness.state === 'Waiting') return { at: 'launch', message: readiness.message };
  // It may have become ready between the two reads.
  const late = await findPoolToCopy(context);
  return late
    ? { at: 'create', original: late }
    : { at: 'sweep', parts, result: 'Not proved: no pool was ready to be copied, before the hop or after it' };
}

async function findPoolToCopy({ kube, hop }: StepContext): Promise<ConfigObject | undefined> {
  const kinds = [
    ...(hasReached(hop, 'alpha+beta') ? [NODE_POOL, NODE_CLASS] : []),
    ...(hasReached(hop, 'beta') ? [] : [PROVISIONER]),
  ];
  const objects = await readConfigObjects(kube, ...kinds);
  return poolToCopy(
    objects.filter(({ kind }) => kind !== NODE_CLASS.kind),
    unreadyObjects(objects, false),
  );
}

async function launchOf(name: string, { kube, store }: StepContext): Promise<Stand> {
  const labelSelector = `${PROBE_LABEL}=${name}`;
  const [claims, nodes] = await Promise.all([
    readClaims(kube, labelSelector),
    kube.list(NODES, nodeSchema, { labelSelector }),
  ]);
  const ready = nodes.find(
    (node) => node.ready && (claims.length === 0 || claims.some(({ registered }) => registered)),
  );
  if (ready) return { at: 'ready', node: ready.name };
  const [[node], [claim]] = [nodes, claims];
  if (node) return { at: 'launch', message: `The probe's node ${node.name} is not Ready yet` };
  if (!claim)
    return { at: 'launch', message: `Karpenter has not asked for a node for Pod ${store.namespace}/${name} yet` };
  const failure = claim.launchFailure ? `could not be launched: ${claim.launchFailure}` : 'has no node yet';
  return { at: 'launch', message: `The probe's claim ${claim.name} ${failure}` };
}

async function create(name: string, original: ConfigObject, context: StepContext): Promise<void> {
  const { kube, store, runId } = context;
  const identity = { name, runId };
  const { plural } = original.kind === NODE_POOL.kind ? NODE_POOL : PROVISIONER;
  const pools = { apiVersion: String(original.raw.apiVersion), kind: original.kind, plural };
  await unlessStatus([409], kube.create(pools, probePool(original, identity)));
  await unlessStatus([409], kube.create({ ...PODS, namespace: store.namespace }, probePod(identity)));
}

export const probe = defineStep({
  kind: 'Probe',
  // A probe that failed would go on asking for a node.
  abandonsOnFailure: true,
  abandon: deleteOwnProbe,
  reversible: true,
  // A hop's second probe says why it is there, which also tells the two apart.
  args: z.object({ reason: z.string().optional() }),
  describe: ({ reason }) => `Launch one throwaway node${reason ? ` ${reason}` : ''}, and remove it`,

  async inspect(args, context) {
    const name = nameOf(args, context);
    const stand = await standOf(name, context);
    if (stand.at === 'launch') return waiting(stand.message);
    if (stand.at === 'create') return toDo(() => create(name, stand.original, context));
    if (stand.at === 'ready') return toDo(() => context.notes.write(readyNodeOf(name), stand.node));
    const sweep = inspectSweep(context, stand.parts);
    return sweep.state === 'Done'
      ? { state: 'Done', note: [stand.result, sweep.note].filter(Boolean).join('. ') || undefined }
      : sweep;
  },
});
