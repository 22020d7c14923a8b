import { z } from 'zod';
import { stepOfKind } from '../features/catalogue.ts';
import { verifyRollout } from '../features/controller/verify-rollout.ts';
import { checkExpiry } from '../features/nodes/check-expiry.ts';
import { holdNodes } from '../features/nodes/hold-nodes.ts';
import { releaseNodes } from '../features/nodes/release-nodes.ts';
import { replaceNodes } from '../features/nodes/replace/replace-nodes.ts';
import { verifyObjects } from '../features/verify/verify-objects.ts';
import { timestampOf } from '../lib/units.ts';
import {
  currentStep,
  endRun,
  isRollingBack,
  resetStep,
  stepsOfOpenHop,
  type RunRecord,
  type RunStep,
} from './record.ts';

// How a record changes as its steps start and end. Nothing here reads or writes the world.

const CHECK_LIFETIME_MS = 3_600_000;

/** The next step belongs to a hop that has not passed its gate. */
export function isAtGate(record: RunRecord): boolean {
  return record.openHop === undefined && currentStep(record)?.part === 'hop';
}

/** No hop is open, and none of the last steps is half done. The next run can take over a release of the nodes. */
export function isBetweenHops(record: RunRecord): boolean {
  if (record.openHop) return false;
  return (
    currentStep(record)?.kind === releaseNodes.kind ||
    record.steps.every(({ part, state }) => part === 'hop' || state === 'Pending')
  );
}

/** Nodes that were replaced count too: planning the hop again would replace their successors. */
export function hasChangedKarpenter(record: RunRecord): boolean {
  if (stepsOfOpenHop(record).some(({ kind, state }) => kind === replaceNodes.kind && state === 'Done')) return true;
  return stepsOfOpenHop(record).some(
    ({ kind, reversible, state }) => (stepOfKind(kind).skew === 'starts' || !reversible) && state !== 'Pending',
  );
}

/** Whether stopping for good now would leave Karpenter, its CRDs and its rights in step with each other. */
export function isAtSafePoint(record: RunRecord): boolean {
  const step = currentStep(record);
  if (step?.part === 'undo') return false;
  if (step?.part === 'finishing') return step.reversible || step.state === 'Pending';
  const steps = stepsOfOpenHop(record);
  const isVerified = steps.some(({ kind, state }) => kind === verifyObjects.kind && state === 'Done');
  return isVerified || !steps.some(({ kind, state }) => stepOfKind(kind).skew === 'starts' && state !== 'Pending');
}

/** Nodes age while a hop is suspended, failed or waiting for its owner, so the expiry check does not stay done. */
export function reopenStaleCheck(record: RunRecord, now: Date): void {
  const steps = stepsOfOpenHop(record);
  const check = steps.find(({ kind, state }) => kind === checkExpiry.kind && state === 'Done');
  const isRolledOut = steps.some(({ kind, state }) => kind === verifyRollout.kind && state === 'Done');
  if (!check || isRolledOut || isRollingBack(record)) return;
  if (now.getTime() - Date.parse(check.finishedAt ?? '') > CHECK_LIFETIME_MS) resetStep(check);
}

export function startStep(record: RunRecord, step: RunStep, now: Date): void {
  step.state = 'Running';
  step.startedAt = timestampOf(now);
  if (step.kind === holdNodes.kind) record.holding = true;
  if (step.kind === releaseNodes.kind) record.holding = false;
}

/** Starts the next step too, so that both take one write. */
export function finishStep(record: RunRecord, step: RunStep, note: string | undefined, now: Date): void {
  Object.assign(step, { state: 'Done', message: note, finishedAt: timestampOf(now) });
  if (step.kind === verifyRollout.kind)
    record.currentVersion = z.object({ version: z.string() }).parse(step.args).version;

  const next = currentStep(record);
  if (next?.part === step.part && next.hop === step.hop) return startStep(record, next, now);
  if (isRollingBack(record)) {
    for (const undone of stepsOfOpenHop(record).filter(({ state }) => state === 'Done')) undone.state = 'Undone';
  }
  record.openHop = undefined;
  if (!next) endRun(record, isRollingBack(record) ? 'RolledBack' : 'Succeeded', now);
}
