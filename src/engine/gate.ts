import type { Spec } from '../api/spec.ts';
import { minorOf } from '../karpenter/releases.ts';
import { timestampOf } from '../lib/units.ts';
import { isApproved, obstaclesAhead } from '../plan/acceptance.ts';
import { allHopsOf } from '../plan/plan.ts';
import { nextOpening } from '../features/windows/checks/windows.ts';
import type { Pass } from './pass.ts';
import type { Preflight } from './preflight.ts';
import { blockedBy, RECHECK_MS, type Report, type Summary } from './report.ts';
import { stateOf, type Request } from './state.ts';

export function obstacleOf({ findings, plan }: Preflight, spec: Spec, finishedHops?: string[]): Summary | undefined {
  return blockedBy(obstaclesAhead(findings, plan?.route.direction ?? 'up', spec, finishedHops));
}

/** Why the next hop may not start now; undefined when it may. */
export function closedGate(found: Preflight, spec: Spec, now: Date, finishedHops?: string[]): Report | undefined {
  const obstacle = obstacleOf(found, spec, finishedHops);
  if (obstacle) return { summary: obstacle, againInMs: RECHECK_MS };

  const next = found.plan && allHopsOf(found.plan)[0]?.version;
  if (!found.plan || next === undefined) return undefined;
  if (!isApproved(spec.approvedUpTo, next, found.plan.route.direction)) {
    const message = `The hop to ${next} needs approval. Set spec.approvedUpTo to "${minorOf(next)}".`;
    return { summary: { phase: 'Waiting', reason: 'AwaitingApproval', message }, againInMs: RECHECK_MS };
  }
  const opening = nextOpening(spec.windows, now);
  if (!opening) return undefined;
  const message = `The hop to ${next} starts in the next window, at ${timestampOf(opening)}.`;
  const againInMs = Math.min(RECHECK_MS, opening.getTime() - now.getTime());
  return { summary: { phase: 'Waiting', reason: 'AwaitingWindow', message }, againInMs };
}

const QUEUE_POLL_MS = 2000;

function isOlder(a: Request, b: Request): boolean {
  const keyOf = ({ metadata }: Request): string => `${metadata.creationTimestamp} ${metadata.name}`;
  return keyOf(a).localeCompare(keyOf(b)) < 0;
}

/** The resource whose run is under way, or else the oldest that is older than this one and wants to start. */
async function aheadOf({ upgrade, others, runs, clients }: Pass): Promise<Request | undefined> {
  let oldest = upgrade;
  for (const other of others) {
    const record = await runs.peek(other.upgrade);
    const state = stateOf({ ...other, record, now: clients.clock.now() });
    if (record && !record.outcome && state !== 'Gone') return other.upgrade;
    if (state === 'NotStarted' && !other.upgrade.spec.dryRun && isOlder(other.upgrade, oldest)) oldest = other.upgrade;
  }
  return oldest === upgrade ? undefined : oldest;
}

/** For a resource that would start or resume a run. Undefined when no other is ahead of it. */
export async function waitForOtherRuns(pass: Pass): Promise<Report | undefined> {
  const ahead = (await aheadOf(pass))?.metadata.name;
  if (ahead === undefined) return undefined;
  const message = `KarpenterUpgrade ${ahead} goes first. Let it finish, or delete it.`;
  return { summary: { phase: 'Waiting', reason: 'AwaitingTurn', message }, againInMs: QUEUE_POLL_MS };
}
