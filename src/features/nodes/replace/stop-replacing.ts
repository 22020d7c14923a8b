import { counted } from '../../../api/finding.ts';
import { NODES } from '../../../clients/kube/resources.ts';
import { defineStep, DONE, toDo, type Abandonment, type StepContext } from '../../step.ts';
import { isDraining, PendingWork, readFleet, type FleetState, type LiveClaim } from './fleet.ts';
import { releaseReplacement, uncordon } from './marks.ts';

/** Makes a replacement an ordinary node. Where the run holds all nodes, its hold is lifted with the others. */
export async function settle(context: StepContext, { ref, nodeName }: LiveClaim): Promise<void> {
  if (nodeName && !context.spec.nodes.holdDisruption) await releaseReplacement(context, { ...NODES, name: nodeName });
  await releaseReplacement(context, ref);
}

/** Undoes what is half done. A new node that has joined may have pods already, so it stays. */
export function workToStop(context: StepContext, { nodes, marked }: FleetState): PendingWork {
  const work = new PendingWork();
  work.writes.push(
    ...nodes.filter(isDraining).map((node) => () => uncordon(context, node)),
    ...marked.map(
      (claim) => () => (claim.nodeName ? settle(context, claim) : context.kube.delete(claim.ref, { uid: claim.uid })),
    ),
  );
  return work;
}

export async function abandonReplacement(context: StepContext): Promise<Abandonment | undefined> {
  const fleet = await readFleet(context);
  await workToStop(context, fleet).carryOut();
  const names = fleet.nodes.filter(isDraining).map(({ name }) => name);
  if (names.length === 0) return undefined;
  return {
    reason: 'ReplacementStopped',
    message: `Uncordoned ${counted('node', names)}, which will not be replaced now.`,
  };
}

export const stopReplacing = defineStep({
  kind: 'StopReplacing',
  reversible: true,
  describe: () => 'Uncordon the nodes of an unfinished replacement, and withdraw the claims that got no node',

  async inspect(_args, context) {
    const work = workToStop(context, await readFleet(context));
    return work.writes.length > 0 ? toDo(() => work.carryOut()) : DONE;
  },
});
