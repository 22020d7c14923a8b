import { z } from 'zod';
import { allowedUnavailable } from '../../../api/spec.ts';
import { MACHINE, PROVISIONER_LABEL } from '../../../karpenter/names.ts';
import { isAccepted } from '../../acceptance.ts';
import { defineNote, defineStep, toDo, type Inspection, type PlannedStep, type StepContext } from '../../step.ts';
import { renewableClaims } from '../checks/expiry.ts';
import { alphaReplacementFinding, isStatic } from '../checks/replacement.ts';
import { planDrains } from './drain.ts';
import { inspectFleet, isDraining, isLeaving, PendingWork, type FleetNode, type FleetState } from './fleet.ts';
import { MADE_BY, makerOf, replacedBy } from './marks.ts';
import { Launcher } from './launch.ts';
import { abandonReplacement, settle, workToStop } from './stop-replacing.ts';

const scopeSchema = z.enum(['Alpha', 'Expiring', 'All']);

/** Which nodes are replaced: those of Provisioners, or those that `spec.nodes.replace` asks for. */
type Scope = z.infer<typeof scopeSchema>;

/** The nodes that a step is to replace. They are recorded before any is touched. */
interface Selection {
  total: number;
  /** Those that still exist, oldest first. */
  left: FleetNode[];
  /** Absent when the record is up to date. */
  record?: () => Promise<void>;
}

function candidatesOf(scope: Scope, fleet: FleetState, context: StepContext): FleetNode[] {
  const nodes = fleet.nodes.filter((node) => !isLeaving(node));
  if (scope === 'Alpha') return nodes.filter(({ labels }) => PROVISIONER_LABEL in labels);
  // A replacement that an earlier run left ready is put to use, not replaced in its turn.
  const standingBy = new Set(nodes.map(({ replacement }) => replacement?.nodeName));
  const replaceable = nodes.filter(({ name, pool, labels, annotations }) => {
    const found = fleet.pools.get(pool);
    const isNew = annotations[MADE_BY] === makerOf(context) || standingBy.has(name);
    return found && !isStatic(found) && !isNew && !(PROVISIONER_LABEL in labels);
  });
  if (scope === 'All') return replaceable;
  const due = new Set(renewableClaims({ ...fleet, pools: [...fleet.pools.values()] }, context.clock.now()));
  return replaceable.filter(({ claim }) => claim && due.has(claim));
}

/** `All` means the nodes that were there at the start. The other scopes take in nodes that join or fall due later. */
function selectNodes(scope: Scope, fleet: FleetState, context: StepContext): Selection {
  const note = defineNote(`replace:${context.hop}:${scope}`, z.array(z.string()));
  const recorded = context.notes.read(note);
  const candidates = recorded && scope === 'All' ? [] : candidatesOf(scope, fleet, context);
  const ids = new Set([...(recorded ?? []), ...candidates.map(({ id }) => id)]);
  return {
    total: ids.size,
    left: fleet.nodes.filter(({ id }) => ids.has(id)),
    record: ids.size > (recorded?.length ?? 0) ? () => context.notes.write(note, [...ids]) : undefined,
  };
}

const NODES_OF: Record<Scope, string> = {
  Alpha: 'the nodes of Provisioners with nodes of NodePools',
  Expiring: 'the nodes that are overdue, or due to expire within 24 hours',
  All: 'every node of a NodePool',
};

export function isReplacementOfAll({ kind, args }: PlannedStep): boolean {
  return kind === replaceNodes.kind && replaceNodes.args.parse(args).scope === 'All';
}

const WAITS_SHOWN = 3;

async function look(scope: Scope, context: StepContext, fleet: FleetState): Promise<Inspection> {
  const selection = selectNodes(scope, fleet, context);
  const halt = reasonToHalt(scope, selection, context);
  if (halt) {
    const undoing = workToStop(context, fleet);
    return undoing.writes.length > 0 ? toDo(() => undoing.carryOut()) : halt;
  }
  if (selection.record) return toDo(selection.record, progressOf(selection));
  const limit = allowedUnavailable(context.spec.nodes.maxUnavailable, selection.total);
  const work = await workToReplace(context, fleet, selection.left, limit);
  if (scope === 'Alpha') awaitLateMachines(work, fleet);
  const progress = progressOf(selection);
  return inspectionOf(work, selection.left, progress) ?? { state: 'Done', note: progress };
}

/** The user may take back their word at any time. The nodes in hand are then uncordoned. */
function reasonToHalt(scope: Scope, selection: Selection, { spec, hop }: StepContext): Inspection | undefined {
  if (scope !== 'Alpha') {
    const note = `Stopped at ${progressOf(selection)}: spec.nodes.replace is now ${spec.nodes.replace}`;
    return spec.nodes.replace === scope ? undefined : { state: 'Done', note };
  }
  const names = selection.left.map(({ name }) => name);
  const finding = alphaReplacementFinding(names, hop);
  return names.length === 0 || isAccepted(spec.acceptRisks, finding) ? undefined : { state: 'Blocked', finding };
}

/** What is due to replace these nodes, with at most `limit` of them in hand. */
export async function workToReplace(
  context: StepContext,
  fleet: FleetState,
  left: FleetNode[],
  limit: number,
): Promise<PendingWork> {
  const work = new PendingWork();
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
  return work;
}

/** A Machine launched just before the fence will bring a node, or be deleted by Karpenter within 15 minutes. */
function awaitLateMachines(work: PendingWork, { claims }: FleetState): void {
  for (const { name, ref, nodeName, deletedAt } of claims)
    if (ref.kind === MACHINE.kind && !nodeName && !deletedAt) work.obstacles.push(`Machine ${name} has no node yet`);
}

function progressOf({ total, left }: Selection): string {
  return `${total - left.length}/${total} nodes replaced`;
}

/** Undefined once the nodes are gone, and nothing is left to do or to wait for. */
export function inspectionOf(work: PendingWork, left: FleetNode[], progress: string): Inspection | undefined {
  const { writes, waits, obstacles } = work;
  if (writes.length > 0) {
    // The text must change with real progress and only then, since a new one restarts the time-out.
    const away = left.filter((node) => isDraining(node) || isLeaving(node)).length;
    return toDo(() => work.carryOut(), away > 0 ? `${progress}, ${away} draining` : progress);
  }
  const reasons = [...obstacles, ...waits];
  if (left.length + reasons.length === 0) return undefined;
  return { state: 'Waiting', message: describeWait(progress, reasons), unlimited: obstacles.length > 0 };
}

export function describeWait(progress: string, all: string[]): string {
  const reasons = [...new Set(all)];
  const rest = reasons.length - WAITS_SHOWN;
  const shown = [...reasons.slice(0, WAITS_SHOWN), ...(rest > 0 ? [`and ${rest} more`] : [])];
  return `${progress}. Waiting: ${shown.join('; ')}`;
}

export const replaceNodes = defineStep({
  kind: 'ReplaceNodes',
  replacesNodes: true,
  abandon: abandonReplacement,
  // Expiring nodes are replaced by the release that a rollback returns to, so that way stays open.
  reversible: ({ scope }) => scope === 'Expiring',
  args: z.object({ scope: scopeSchema }),
  describe: ({ scope }) => `Replace ${NODES_OF[scope]}: launch each new node first, then drain and remove the old one`,

  inspect: ({ scope }, context) => inspectFleet(context, (fleet) => look(scope, context, fleet)),
});
