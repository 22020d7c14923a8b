import type { Spec } from '../api/spec.ts';
import { minorOf } from '../karpenter/releases.ts';
import { timestampOf } from '../lib/units.ts';
import { isApproved, obstaclesAhead } from '../plan/acceptance.ts';
import { nextOpening } from '../plan/windows.ts';
import type { Preflight } from './preflight.ts';
import { blockedBy, RECHECK_MS, type Report, type Standing } from './report.ts';

export function obstacleOf({ findings, plan }: Preflight, spec: Spec, finishedHops?: string[]): Standing | undefined {
  return blockedBy(obstaclesAhead(findings, plan?.route.direction ?? 'up', spec, finishedHops));
}

/** Why the next hop may not start now; undefined when it may. */
export function closedGate(found: Preflight, spec: Spec, now: Date, finishedHops?: string[]): Report | undefined {
  const obstacle = obstacleOf(found, spec, finishedHops);
  if (obstacle) return { standing: obstacle, againInMs: RECHECK_MS };

  const { hops: [next] = [], direction = 'up' } = found.plan?.route ?? {};
  if (next === undefined) return undefined;
  if (!isApproved(spec.approvedUpTo, next, direction)) {
    const message = `The hop to ${next} needs approval. Set spec.approvedUpTo to "${minorOf(next)}".`;
    return { standing: { phase: 'Waiting', reason: 'AwaitingApproval', message }, againInMs: RECHECK_MS };
  }
  const opening = nextOpening(spec.windows, now);
  if (!opening) return undefined;
  const message = `The hop to ${next} starts in the next window, at ${timestampOf(opening)}.`;
  const againInMs = Math.min(RECHECK_MS, opening.getTime() - now.getTime());
  return { standing: { phase: 'Waiting', reason: 'AwaitingWindow', message }, againInMs };
}
