import { z } from 'zod';
import { allowedUnavailable } from '../../../api/spec.ts';
import { MACHINE } from '../../../karpenter/names.ts';
import { isAccepted } from '../../acceptance.ts';
import { defineStep, toDo, type Inspection, type PlannedStep, type StepContext } from '../../step.ts';
import { alphaReplacementFinding } from '../checks/replacement.ts';
import { planDrains } from './drain.ts';
import { isDraining, isLeaving, surveyFleet, type Survey } from './fleet.ts';
import { Launcher } from './launch.ts';
import { replacedBy } from './marks.ts';
import { rosterOf, scopeSchema, type ReplacementScope, type Roster } from './selection.ts';
import { abandonReplacement, agendaToStop, settle } from './stop-replacing.ts';
import { Agenda } from './work.ts';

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
  const survey = await surveyFleet(context);
  const roster = rosterOf(scope, survey, context);
  const halt = reasonToHalt(scope, roster, context);
  if (halt) {
    const undoing = agendaToStop(context, survey);
    return undoing.writes.length > 0 ? toDo(() => undoing.carryOut()) : halt;
  }
  if (roster.record) return toDo(roster.record, progressOf(roster));
  const agenda = new Agenda();
  await fillAgenda(context, agenda, survey, roster);
  if (scope === 'Alpha') awaitLateMachines(agenda, survey);
  return inspectionOf(agenda, roster);
}

/** The user may take back their word at any time. The nodes in hand are then uncordoned. */
function reasonToHalt(scope: ReplacementScope, roster: Roster, { spec, hop }: StepContext): Inspection | undefined {
  if (scope !== 'Alpha') {
    const note = `Stopped at ${progressOf(roster)}: spec.nodes.replace is now ${spec.nodes.replace}`;
    return spec.nodes.replace === scope ? undefined : { state: 'Done', note };
  }
  const names = roster.left.map(({ name }) => name);
  const finding = alphaReplacementFinding(names, hop);
  return names.length === 0 || isAccepted(spec.acceptRisks, finding) ? undefined : { state: 'Blocked', finding };
}

async function fillAgenda(
  context: StepContext,
  agenda: Agenda,
  survey: Survey,
  { left, total }: Roster,
): Promise<void> {
  const limit = allowedUnavailable(context.spec.nodes.maxUnavailable, total);
  const [leaving, staying] = [left.filter(isLeaving), left.filter((node) => !isLeaving(node))];
  const paired = staying.filter(({ replacement }) => replacement);
  const unpaired = staying.filter(({ replacement }) => !replacement);
  const draining = staying.filter(isDraining);

  await planDrains(context, agenda, paired, limit - leaving.length - draining.length);
  const room = limit - leaving.length - new Set([...paired, ...draining]).size;
  await new Launcher(context, survey, agenda).start(unpaired, paired, room);
  agenda.waits.push(...leaving.map(({ name }) => `Karpenter has not removed Node ${name} yet`));

  const inHand = new Set(left.map(({ id }) => id));
  for (const claim of survey.marked.filter(({ name }) => !inHand.has(replacedBy(name))))
    agenda.writes.push(() => settle(context, claim));
}

/** A Machine launched just before the fence will bring a node, or be deleted by Karpenter within 15 minutes. */
function awaitLateMachines(agenda: Agenda, { claims }: Survey): void {
  for (const { name, ref, nodeName, deletedAt } of claims)
    if (ref.kind === MACHINE.kind && !nodeName && !deletedAt) agenda.obstacles.push(`Machine ${name} has no node yet`);
}

function progressOf({ total, left }: Roster): string {
  return `${total - left.length}/${total} nodes replaced`;
}

function inspectionOf(agenda: Agenda, roster: Roster): Inspection {
  const { writes, waits, obstacles } = agenda;
  const progress = progressOf(roster);
  if (writes.length > 0) {
    // The text must change with real progress and only then, since a new one restarts the time-out.
    const away = roster.left.filter((node) => isDraining(node) || isLeaving(node)).length;
    return toDo(() => agenda.carryOut(), away > 0 ? `${progress}, ${away} draining` : progress);
  }
  const reasons = [...new Set([...obstacles, ...waits])];
  if (roster.left.length + reasons.length === 0) return { state: 'Done', note: progress };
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
