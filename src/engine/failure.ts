import { messageOf, Problem } from '../api/problem.ts';
import { stepOfKind } from '../features/catalogue.ts';
import { RIVAL_WRITER } from '../features/controller/verify-rollout.ts';
import { timestampOf } from '../lib/units.ts';
import type { Pass } from './pass.ts';
import {
  endRun,
  isRollingBack,
  pendingSteps,
  resetStep,
  stepsOfOpenHop,
  type RunRecord,
  type RunStep,
} from './record.ts';
import { startStep } from './transitions.ts';

export function asProblem(error: unknown, step: RunStep): Problem {
  if (error instanceof Problem) return error;
  const remedy = 'This is a bug in the operator. Please report it, with the log';
  return new Problem({ code: 'InternalError', object: `Step ${step.kind}`, cause: messageOf(error), remedy });
}

export function timeoutProblem(step: RunStep, timeout: string): Problem {
  return new Problem({
    code: 'TimedOut',
    object: `Step ${step.kind} of the hop to ${step.hop}`,
    cause: `No progress for ${timeout}. ${step.message ?? 'Its change does not take effect'}`,
    remedy: 'Fix that, or raise spec.verify.timeout',
  });
}

function isPastReturn(record: RunRecord): boolean {
  return stepsOfOpenHop(record).some(({ reversible, state }) => !reversible && state !== 'Pending');
}

function mayRollBack(record: RunRecord, { details }: Problem): boolean {
  const { undoFor = details.code } = record.openHop ?? {};
  return !isPastReturn(record) && !isRollingBack(record) && details.code !== RIVAL_WRITER && details.code === undoFor;
}

/** Starts the rollback of the open hop, or else ends the run with its nodes held and its policies attached. */
export function failStep({ upgrade, clients, log }: Pass, record: RunRecord, step: RunStep, problem: Problem): void {
  const now = clients.clock.now();
  log.error({ step: step.kind, hop: step.hop, code: problem.details.code }, problem.message);
  const undo = upgrade.spec.onFailure === 'Rollback' && mayRollBack(record, problem) ? record.openHop?.undo : undefined;
  Object.assign(step, { state: 'Failed', message: problem.message, finishedAt: timestampOf(now) });

  if (isRollingBack(record)) record.rollbackFailure = problem.message;
  else record.failure = { code: problem.details.code, message: problem.message };
  const done = stepsOfOpenHop(record).flatMap(({ kind, state }) => (state === 'Done' ? kind : []));
  const undoSteps = pendingSteps(undo ?? [], 'undo').filter(({ undoes }) => !undoes || done.includes(undoes));
  record.steps.push(...undoSteps);
  if (undoSteps[0]) startStep(record, undoSteps[0], now);
  else endRun(record, 'Failed', now);
}

/** Goes on from the failed step, or from the controller's deployment before it: new values or a revert call for that. */
export function resumeFailedRun(record: RunRecord, retryToken: string | undefined): void {
  const failed = record.steps.findLast(({ state }) => state === 'Failed');
  const started = record.steps.filter(
    ({ part, hop, state }) => part === failed?.part && hop === failed.hop && state !== 'Pending',
  );
  const first = started.findIndex((step) => step === failed || stepOfKind(step.kind).deploys);
  // The steps are about to read as not begun, but what they did stays done.
  if (record.openHop && isPastReturn(record)) record.openHop.undo = undefined;
  for (const step of started.slice(first)) resetStep(step);
  record.attempt += 1;
  record.retryToken = retryToken;
  record.outcome = undefined;
  record.rollbackFailure = undefined;
  if (!isRollingBack(record)) record.failure = undefined;
  record.history = record.history.filter(({ runId }) => runId !== record.runId);
}
