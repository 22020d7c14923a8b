import { z } from 'zod';
import { counted } from '../../api/finding.ts';
import { allowedUnavailable } from '../../api/spec.ts';
import { readClaims, type Claim } from '../../observe/objects.ts';
import { nodeNamesOf, nodesDrifted } from '../findings.ts';
import { defineStep, DONE, startSlice, toDo, type Inspection, type StepContext } from '../step.ts';
import { acceptedDriftIn, describeDrift, driftCausedByRun } from './drift.ts';
import { readHeldNodes, release, type HeldFleet } from './hold-nodes.ts';

interface Holds extends HeldFleet {
  /** Held nodes whose release sets nothing off that the run caused. */
  calm: string[];
  /** Claims that drifted under a hold, and are still held. */
  drifted: Claim[];
  /** Claims that drifted under a hold and were released, but are not replaced yet. */
  leaving: Claim[];
}

async function readHolds(context: StepContext, runId?: string): Promise<Holds> {
  const { kube } = context;
  const held = await readHeldNodes(kube, runId);
  const names = new Set(held.map(({ name }) => name));
  // Never from a cache: a node whose drift it lacked would be released, and replaced.
  const claims = held.length > 0 ? await readClaims(kube) : [];
  const ours = await driftCausedByRun(context, claims);
  const drifted = ours.filter(({ nodeName }) => names.has(nodeName ?? ''));
  const leaving = ours.filter(({ nodeName }) => !names.has(nodeName ?? ''));
  for (const name of nodeNamesOf(drifted)) names.delete(name);
  return { held, claims, calm: [...names], drifted, leaving };
}

function unaccepted(drifted: Claim[], context: StepContext): Claim[] {
  const isAccepted = acceptedDriftIn(context, context.hop);
  return drifted.filter((claim) => !claim.deletedAt && !isAccepted(claim));
}

function nextDrifted({ drifted, leaving, claims }: Holds, context: StepContext): Claim[] {
  const room = allowedUnavailable(context.spec.nodes.maxUnavailable, claims.length) - leaving.length;
  return unaccepted(drifted, context).length > 0 ? [] : drifted.slice(0, Math.max(0, room));
}

function inspectDrifted(holds: Holds, context: StepContext, apply: () => Promise<void>): Inspection {
  const unexpected = unaccepted(holds.drifted, context);
  if (unexpected.length > 0) {
    const message = `${describeDrift(unexpected)}. They stay held, since Karpenter would replace them.`;
    const remedy = 'Undo the change to their pool or class that made them drift.';
    return { state: 'Blocked', finding: nodesDrifted.found({ hop: context.hop, message, remedy }) };
  }
  const progress = `Still holding ${counted('drifted node', nodeNamesOf(holds.drifted))}`;
  if (nextDrifted(holds, context).length > 0) return toDo(apply, progress);
  const message = `${progress}, until Karpenter has replaced ${counted('node', nodeNamesOf(holds.leaving))}`;
  return { state: 'Waiting', message, unlimited: true };
}

export const releaseNodes = defineStep({
  kind: 'ReleaseNodes',
  hold: 'ends',
  stage: 'CleanupComplete',
  reversible: true,
  args: z.object({ drifted: z.enum(['pace', 'keep']) }),
  describe: ({ drifted }) =>
    drifted === 'pace'
      ? 'Lift the hold from the nodes, releasing any that drifted a few at a time'
      : 'Lift the hold from nodes that have not drifted',

  async inspect({ drifted: policy }, context) {
    const lookedAt = context.clock.now().getTime();
    const holds = await readHolds(context);
    const names = [...holds.calm, ...(policy === 'pace' ? nodeNamesOf(nextDrifted(holds, context)) : [])];
    const apply = (): Promise<void> => release(context.kube, names, holds, startSlice(context, lookedAt));
    if (holds.calm.length > 0) return toDo(apply, `${holds.calm.length} nodes to release`);
    if (holds.drifted.length === 0) return DONE;
    if (policy === 'pace') return inspectDrifted(holds, context, apply);
    return { state: 'Done', note: `${counted('drifted node', nodeNamesOf(holds.drifted))} still held` };
  },
});

/** For a run that pauses or is deleted: lifts its resource's holds, except from nodes that drifted under them. */
export async function releaseCalmNodes(context: StepContext): Promise<void> {
  const holds = await readHolds(context, context.runId);
  await release(context.kube, holds.calm, holds);
}
