import { FINALIZER, type KarpenterUpgrade } from '../api/resource.ts';
import type { Pass } from './pass.ts';
import type { Report } from './report.ts';

const TURN_POLL_MS = 2000;

function wantsToStart({ metadata, spec, status }: KarpenterUpgrade): boolean {
  const isAtRest = status.phase === 'Succeeded' || status.phase === 'Failed' || status.phase === 'RolledBack';
  const hasEnded = isAtRest && status.requestedVersion === spec.targetVersion;
  return !spec.dryRun && !spec.suspend && !metadata.deletionTimestamp && !hasEnded;
}

function byAge(a: KarpenterUpgrade, b: KarpenterUpgrade): number {
  const keyOf = ({ metadata }: KarpenterUpgrade): string => `${metadata.creationTimestamp} ${metadata.name}`;
  return keyOf(a).localeCompare(keyOf(b));
}

/** The resource whose run is under way, or else the oldest that is older than this one and wants to start. */
async function aheadOf({ upgrade, others, runs }: Pass): Promise<KarpenterUpgrade | undefined> {
  // The record decides, since status may lag, and a run that failed keeps its finalizer but no longer acts.
  for (const other of others.filter(({ metadata }) => metadata.finalizers.includes(FINALIZER))) {
    const run = await runs.load(other);
    if (run && !run.record.outcome) return other;
  }
  return others.filter((other) => wantsToStart(other) && byAge(other, upgrade) < 0).sort(byAge)[0];
}

/** For a resource that would start or resume a run. Undefined when it is its turn. */
export async function waitForTurn(pass: Pass): Promise<Report | undefined> {
  const ahead = (await aheadOf(pass))?.metadata.name;
  if (ahead === undefined) return undefined;
  const message = `KarpenterUpgrade ${ahead} goes first. Let it finish, or delete it.`;
  return { standing: { phase: 'Waiting', reason: 'AwaitingTurn', message }, againInMs: TURN_POLL_MS };
}
