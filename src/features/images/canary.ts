import { z } from 'zod';
import { Problem } from '../../api/problem.ts';
import { GROUP, PROBE_LABEL } from '../../api/resource.ts';
import { unlessStatus } from '../../clients/kube/errors.ts';
import { NODES } from '../../clients/kube/resources.ts';
import { conditionsSchema, isTrue, metadataSchema } from '../../clients/kube/schemas.ts';
import { classFieldsSchema } from '../../karpenter/images/class-change.ts';
import { NODE_CLAIM, NODE_CLASS, NODE_POOL } from '../../karpenter/names.ts';
import { hashOf } from '../../lib/json.ts';
import { millisecondsOf, timestampOf } from '../../lib/units.ts';
import { typeAt } from '../../observe/crds.ts';
import { configObjectSchema, readConfigObjects, readProbeClaims, type Claim } from '../../observe/objects.ts';
import { formatObject, unreadyObjects } from '../../observe/readiness.ts';
import { daemonsAmong, describeUnready, hasFailed, podsOn } from '../nodes/waves/pod-health.ts';
import { defineNote, defineStep, toDo, waiting, type Inspection, type Note, type StepContext } from '../step.ts';
import { probeClaim } from '../verify/probe-objects.ts';
import { deleteOwnProbe, findProbeParts, inspectSweep, partsToDelete, sweepWithResult } from '../verify/sweep-probe.ts';
import { canaryClass, canaryPool, canaryPoolOf } from './planning/canary-objects.ts';

const [CLASSES, POOLS, CLAIMS] = [typeAt(NODE_CLASS, 'v1'), typeAt(NODE_POOL, 'v1'), typeAt(NODE_CLAIM, 'v1')];

/** On the canary's node: when it was opened to DaemonSets. */
const OPENED_AT = `${GROUP}/opened-at`;
// The DaemonSet controller and the scheduler need a moment to put the pods there.
const SHORTEST_WATCH_MS = 3000;

const argsSchema = z.object({
  /** The release that runs. */
  version: z.string(),
  nodeClass: z.string(),
  alias: z.string(),
  fields: classFieldsSchema,
});

interface Canary extends z.infer<typeof argsSchema> {
  name: string;
  context: StepContext;
}

/** The sweep removes the evidence. */
const resultOf = (name: string): Note<string> => defineNote(name, z.string());

export const launchCanary = defineStep({
  kind: 'LaunchCanary',
  interruptible: true,
  abandonsOnFailure: true,
  abandon: deleteOwnProbe,
  reversible: true,
  args: argsSchema,
  describe: ({ nodeClass, alias }) =>
    `Launch one node with ${alias} from a copy of the class ${nodeClass}, see its DaemonSets start, and remove it`,

  async inspect(args, context) {
    const { runId, hop, attempt, notes } = context;
    const name = `karpenter-upgrade-canary-${hashOf([runId, hop, attempt]).slice(0, 8)}`;
    const parts = await findProbeParts(context, { cached: true });
    const result = notes.read(resultOf(name));
    if (result) return sweepWithResult(context, parts, result);
    const stale = parts.filter(({ probe }) => probe !== name);
    if (partsToDelete(stale).length > 0) return inspectSweep(context, stale);
    const canary = { ...args, name, context };
    const [claim] = await readProbeClaims(context.kube, name);
    return claim ? inspectNode(canary, claim) : inspectCopies(canary);
  },
});

function problemOf({ nodeClass, alias }: Canary, cause: string, advice: string): Problem {
  return new Problem({
    code: 'CanaryFailed',
    object: `The canary of ${NODE_CLASS.kind} ${nodeClass} on ${alias}`,
    cause,
    remedy: `${advice} The class was not changed, and no workload has moved`,
  });
}

function awaiting(canary: Canary, message: string, advice: string): Inspection {
  const cause = `${message}, after ${canary.context.spec.verify.timeout}`;
  return waiting(message, { onTimeout: problemOf(canary, cause, advice) });
}

async function inspectCopies(canary: Canary): Promise<Inspection> {
  const { name, version, context } = canary;
  const { kube } = context;
  const [nodeClass, pool] = await Promise.all(
    [CLASSES, POOLS].map((type) => kube.get({ ...type, name }, configObjectSchema)),
  );
  if (!nodeClass || !pool) return inspectOriginals(canary);
  // Karpenter deletes a claim whose class is not ready.
  const fault = unreadyObjects([nodeClass], true).get(formatObject(nodeClass));
  if (fault) return awaiting(canary, `The copy of the class is not ready: ${fault}`, 'Correct what that names.');
  return toDo(() => kube.createIfAbsent(CLAIMS, probeClaim(pool.raw, name, version)), 'Launching the canary');
}

async function inspectOriginals({ name, nodeClass, fields, context }: Canary): Promise<Inspection> {
  const { kube, runId, spec } = context;
  const [original, pools] = await Promise.all([
    kube.get({ ...CLASSES, name: nodeClass }, configObjectSchema),
    readConfigObjects(kube, NODE_POOL),
  ]);
  const pool = canaryPoolOf(pools, nodeClass, spec.verify.probe.nodePool);
  if (!original || !pool) return { state: 'Done', note: 'Not tried: no pool that may launch nodes uses this class' };
  const identity = { name, runId, copyOf: pool.metadata.name };
  return toDo(async () => {
    await kube.createIfAbsent(CLASSES, canaryClass(original, fields, identity));
    await kube.createIfAbsent(POOLS, canaryPool(pool, identity, spec.verify));
  }, `Copying the class, and the pool ${identity.copyOf}`);
}

const nodeSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({ taints: z.array(z.looseObject({ key: z.string() })).default([]) }),
  status: z.object({ conditions: conditionsSchema }),
});

async function inspectNode(canary: Canary, claim: Claim): Promise<Inspection> {
  const { kube, clock } = canary.context;
  const { nodeName: name, registered, providerId, launchFailure = 'it has no instance yet' } = claim;
  if (!providerId) return awaiting(canary, `The canary is not launched: ${launchFailure}`, 'Correct what that names.');
  const advice = "Check the class's user data, and the node role's access to the cluster.";
  const node = name && registered ? await kube.get({ ...NODES, name }, nodeSchema) : undefined;
  if (!name || !node) return awaiting(canary, `The instance ${providerId} has not joined the cluster`, advice);
  const { metadata, spec, status } = node;
  const openedAt = metadata.annotations[OPENED_AT];
  if (openedAt === undefined) {
    // A cordon keeps workloads off as the taint did, but every DaemonSet tolerates it.
    const patch = {
      metadata: { resourceVersion: metadata.resourceVersion, annotations: { [OPENED_AT]: clock.now().toISOString() } },
      spec: { unschedulable: true, taints: spec.taints.filter(({ key }) => key !== PROBE_LABEL) },
    };
    return toDo(async () => void (await unlessStatus([404, 409], kube.patch({ ...NODES, name }, patch))), 'It joined');
  }
  const isReady = claim.initialized && isTrue(status.conditions, 'Ready');
  return inspectDaemons(canary, name, isReady ? Date.parse(openedAt) : undefined);
}

/** `readyFrom` is absent while the node is not Ready, which a DaemonSet such as the CNI's may be the cause of. */
async function inspectDaemons(canary: Canary, node: string, readyFrom: number | undefined): Promise<Inspection> {
  const { name, context } = canary;
  const { notes, clock, spec } = context;
  const advice = 'Make its DaemonSets work on that image.';
  const pods = await daemonsAmong(context, await podsOn(context, [node]));
  const failed = pods.find((pod) => hasFailed(pod, spec.verify, clock.now()));
  if (failed) return { state: 'Failed', problem: problemOf(canary, describeUnready(failed), advice) };
  const unready = pods.find(({ ready }) => !ready);
  if (unready) return waiting(describeUnready(unready), { unlimited: true });
  if (readyFrom === undefined) return awaiting(canary, `Node ${node} is not Ready, or keeps a startup taint`, advice);
  const watchMs = Math.max(SHORTEST_WATCH_MS, millisecondsOf(spec.verify.soak));
  const end = new Date(Math.max(readyFrom, ...pods.map(({ since }) => since)) + watchMs);
  if (clock.now() < end) return waiting(`Watching Node ${node} until ${timestampOf(end)}`, { unlimited: true });
  const result = `Node ${node} became Ready with ${pods.length} DaemonSet ${pods.length === 1 ? 'pod' : 'pods'}, and was deleted`;
  return toDo(() => notes.write(resultOf(name), result));
}
