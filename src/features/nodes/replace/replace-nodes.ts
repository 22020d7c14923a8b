import { z } from 'zod';
import { allowedUnavailable } from '../../../api/spec.ts';
import { MACHINE } from '../../../karpenter/names.ts';
import { isAccepted } from '../../acceptance.ts';
import { defineStep, toDo, type Inspection, type PlannedStep, type StepContext } from '../../step.ts';
import { alphaReplacementFinding } from '../checks/replacement.ts';
import { planDrains } from './drain.ts';
import { isDraining, isLeaving, readFleet, type FleetState } from './fleet.ts';
import { Launcher } from './launch.ts';
import { replacedBy } from './marks.ts';
import { selectNodes, scopeSchema, type ReplacementScope, type Selection } from './selection.ts';
import { abandonReplacement, workToStop, settle } from './stop-replacing.ts';
import { PendingWork } from './pending-work.ts';

const NODES_OF: Record<ReplacementScope, string> = {
  Alpha: 'the nodes of Provisioners with nodes of NodePools',
  Expiring: 'the nodes that are overdue, or due to expire within 24 hours',
  All: 'every node of a NodePool',
};

export function isReplacementOfAll({ kind, args }: PlannedStep): boolean {
  return kind === replaceNodes.kind && replaceNodes.args.parse(args).scope === 'All';
}

const WAITS_SHOWN = 3;

async function look(scope: ReplacementScope, context: StepContext): Promise<Inspection> {
  const fleet = await readFleet(context);
  const selection = selectNodes(scope, fleet, context);
  const halt = reasonToHalt(scope, selection, context);
  if (halt) {
    const undoing = workToStop(context, fleet);
    return undoing.writes.length > 0 ? toDo(() => undoing.carryOut()) : halt;
  }
  if (selection.record) return toDo(selection.record, progressOf(selection));
  const work = new PendingWork();
  await fillAgenda(context, work, fleet, selection);
  if (scope === 'Alpha') awaitLateMachines(work, fleet);
  return inspectionOf(work, selection);
}

/** The user may take back their word at any time. The nodes in hand are then uncordoned. */
function reasonToHalt(
  scope: ReplacementScope,
  selection: Selection,
  { spec, hop }: StepContext,
): Inspection | undefined {
  if (scope !== 'Alpha') {
    const note = `Stopped at ${progressOf(selection)}: spec.nodes.replace is now ${spec.nodes.replace}`;
    return spec.nodes.replace === scope ? undefined : { state: 'Done', note };
  }
  const names = selection.left.map(({ name }) => name);
  const finding = alphaReplacementFinding(names, hop);
  return names.length === 0 || isAccepted(spec.acceptRisks, finding) ? undefined : { state: 'Blocked', finding };
}

async function fillAgenda(
  context: StepContext,
  work: PendingWork,
  fleet: FleetState,
  { left, total }: Selection,
): Promise<void> {
  const limit = allowedUnavailable(context.spec.nodes.maxUnavailable, total);
  const [leaving, staying] = [left.filter(isLeaving), left.filter((node) => !isLeaving(node))];
  const paired = staying.filter(({ replacement }) => replacement);
  const unpaired = staying.filter(({ replacement }) => !replacement);
  const draining = staying.filter(isDraining);

  await planDrains(context, work, paired, limit - leaving.length - draining.length);
  const room = limit - leaving.length - new Set([...paired, ...draining]).size;
  await new Launcher(context, fleet, work).start(unpaired, paired, room);
  work.waits.push(...leaving.map(({ name }) => `Karpenter has not removed Node ${name} yet`));

  const inHand = new Set(left.map(({ id }) => id));
  for (const claim of fleet.marked.filter(({ name }) => !inHand.has(replacedBy(name))))
    work.writes.push(() => settle(context, claim));
}

/** A Machine launched just before the fence will bring a node, or be deleted by Karpenter within 15 minutes. */
function awaitLateMachines(work: PendingWork, { claims }: FleetState): void {
  for (const { name, ref, nodeName, deletedAt } of claims)
    if (ref.kind === MACHINE.kind && !nodeName && !deletedAt) work.obstacles.push(`Machine ${name} has no node yet`);
}

function progressOf({ total, left }: Selection): string {
  return `${total - left.length}/${total} nodes replaced`;
}

function inspectionOf(work: PendingWork, selection: Selection): Inspection {
  const { writes, waits, obstacles } = work;
  const progress = progressOf(selection);
  if (writes.length > 0) {
    // The text must change with real progress and only then, since a new one restarts the time-out.
    const away = selection.left.filter((node) => isDraining(node) || isLeaving(node)).length;
    return toDo(() => work.carryOut(), away > 0 ? `${progress}, ${away} draining` : progress);
  }
  const reasons = [...new Set([...obstacles, ...waits])];
  if (selection.left.length + reasons.length === 0) return { state: 'Done', note: progress };
  const rest = reasons.length - WAITS_SHOWN;
  const shown = [...reasons.slice(0, WAITS_SHOWN), ...(rest > 0 ? [`and ${rest} more`] : [])];
  return { state: 'Waiting', message: `${progress}. Waiting: ${shown.join('; ')}`, unlimited: obstacles.length > 0 };
}

export const replaceNodes = defineStep({
  kind: 'ReplaceNodes',
  replacesNodes: true,
  abandon: abandonReplacement,
  // Expiring nodes are replaced by the release that a rollback returns to, so that way stays open.
  reversible: ({ scope }) => scope === 'Expiring',
  args: z.object({ scope: scopeSchema }),
  describe: ({ scope }) => `Replace ${NODES_OF[scope]}: new capacity first, then cordon, evict and remove`,

  inspect: ({ scope }, context) => look(scope, context),
});
