// How what is known of an install's health goes into status. It never changes the phase, or whether Ready holds.
import type { Finding } from '../api/finding.ts';
import type { KarpenterUpgrade } from '../api/resource.ts';
import { HEALTHY, type Condition, type Status } from '../api/status.ts';
import { controllerDegraded } from '../features/controller/checks/health.ts';
import { classNotReady, judgedForRelease } from '../features/health/checks/health.ts';
import { notChecked } from '../features/health/checks/not-checked.ts';
import { hasEnded } from '../features/health/checks/runs.ts';
import { imagesNotChecked } from '../features/images/checks/coverage.ts';
import { bySeverity, obstaclesIn } from '../plan/acceptance.ts';
import { conditionOf, type UpgradeEvent, type Verdict } from './status.ts';

export type Health = {
  /** Absent until the controller has been looked for. It has no version when none was found. */
  running?: { version: string | undefined } | undefined;
} & (
  | { state: 'RunNotEnded' | 'Checking' }
  | { state: 'OtherRun'; name: string }
  | { state: 'CheckFailed'; error: string }
  | { state: 'Checked'; findings: Finding[] }
);

/** These come and go by themselves, or say only that a right is lacking. Neither is worth a write. */
const UNLISTED = [controllerDegraded, classNotReady, notChecked, imagesNotChecked].map(({ code }) => code);

/** `status` is what the run has to say, and `upgrade` still has the status that is stored. */
export function withHealth(upgrade: KarpenterUpgrade, status: Status, health: Health, now: Date): Status {
  // After a restart, what is stored is the best that is known. A run's record only knows how that run ended.
  const stored = isSameEnd(upgrade.status, status) ? upgrade.status : undefined;
  const kept = health.state === 'Checking' ? healthyIn(stored) : undefined;
  const verdict = kept && kept.status !== 'Unknown' ? kept : verdictOf(health, upgrade);
  const currentVersion = health.running ? health.running.version : (stored ?? status).currentVersion;
  const told = (message: string): string => messageFor(message, status, currentVersion);
  const others = (status.conditions ?? []).map((condition) => ({ ...condition, message: told(condition.message) }));
  const conditions = [...others, conditionOf(verdict, upgrade, now)];
  return { ...status, currentVersion, message: told(status.message ?? ''), conditions };
}

function isSameEnd(before: Status, after: Status): boolean {
  return hasEnded(after) && (['phase', 'runId', 'targetVersion'] as const).every((key) => before[key] === after[key]);
}

function healthyIn(status: Status | undefined): Condition | undefined {
  return status?.conditions?.find(({ type }) => type === HEALTHY);
}

// The second form is read back as the answer of a run whose record is gone, so it must be recognised too.
const WHAT_RUNS = /^(?:Karpenter runs \d+\.\d+\.\d+(?: already)?|The run left Karpenter on [^;]+; [^\n]+? now)\./;

/** A success says what runs, which stops being true when someone changes the controller. */
function messageFor(message: string, { phase, targetVersion, runId }: Status, running: string | undefined): string {
  const isStillTrue = running === targetVersion;
  if (phase !== 'Succeeded' || !targetVersion || (isStillTrue && message.startsWith('Karpenter runs'))) return message;
  const sentence = isStillTrue
    ? `Karpenter runs ${running}${runId ? '' : ' already'}.`
    : `The run left Karpenter on ${targetVersion}; ${running ? `it runs ${running}` : 'it cannot be found'} now.`;
  return message.replace(WHAT_RUNS, sentence);
}

function verdictOf(health: Health, { spec }: KarpenterUpgrade): Verdict {
  const unknown = (reason: string, message: string): Verdict => ({ type: HEALTHY, status: 'Unknown', reason, message });
  switch (health.state) {
    case 'RunNotEnded':
      return unknown('RunNotEnded', 'The install is checked once a run has ended.');
    case 'OtherRun':
      return unknown('RunInProgress', `KarpenterUpgrade ${health.name} is changing the install.`);
    case 'Checking':
      return unknown('Checking', 'The install is being checked.');
    case 'CheckFailed':
      return unknown('CheckFailed', health.error);
    case 'Checked':
      return verdictOn(judgedFindings(health, spec.acceptRisks));
  }
}

/** The gravest first. */
export function judgedFindings(health: Health, acceptRisks: readonly string[]): Finding[] {
  const findings = health.state === 'Checked' ? health.findings : [];
  return judgedForRelease(findings, acceptRisks, health.running?.version).sort(bySeverity);
}

function verdictOn(findings: Finding[]): Verdict {
  const [first] = obstaclesIn(findings);
  const codes = findings.filter((finding) => finding !== first).map(({ code }) => code);
  const others = [...new Set(codes)].filter((code) => !UNLISTED.includes(code));
  const rest =
    others.length > 0
      ? `\n\`karpenter-upgrade check\` ${first ? 'also finds' : 'says more of'}: ${others.join(', ')}.`
      : '';
  return first
    ? { type: HEALTHY, status: 'False', reason: first.code, message: `${first.message} ${first.remedy}${rest}` }
    : { type: HEALTHY, status: 'True', reason: 'Sound', message: `There is no blocker and no unaccepted risk.${rest}` };
}

/** A fault, and its end. An install that was never found unsound is no news. */
export function healthEventsBetween(before: Status, after: Status): UpgradeEvent[] {
  const [was, is] = [healthyIn(before), healthyIn(after)];
  if (is?.status === 'False' && (was?.status !== 'False' || was.reason !== is.reason))
    return [{ type: 'Warning', reason: 'Unhealthy', message: is.message }];
  return is?.status === 'True' && was?.status === 'False'
    ? [{ type: 'Normal', reason: 'Healthy', message: is.message }]
    : [];
}
