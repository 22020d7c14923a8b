import type { Finding } from '../api/finding.ts';
import { isTransient, type Problem } from '../api/problem.ts';
import { withAcceptanceHint } from '../features/acceptance.ts';
import { backupName, keepFirstBackup } from '../clients/backups.ts';
import { stepOfKind } from '../features/catalogue.ts';
import { readInstall } from '../features/controller/release.ts';
import { holdNewNodes, listHeldNodes } from '../features/nodes/hold-nodes.ts';
import type { Inspection, StepContext, Waiting } from '../features/step.ts';
import { expireBaseline } from '../features/verify/baseline.ts';
import { sameJson } from '../lib/json.ts';
import { millisecondsOf, timestampOf } from '../lib/units.ts';
import { asProblem, failStep, timeoutProblem } from './failure.ts';
import { stepContextOf, type Pass } from './pass.ts';
import { changeSecretRefOf, stopWaiting, waitForOwner, withdrawChange } from './pending-change.ts';
import { currentStep, resetStep, stepsOfOpenHop, type RunStep } from './record.ts';
import { blockedBy, progressOfRecord, RECHECK_MS, reportOf, summaryOf, type Report } from './report.ts';
import { openNextHop } from './start.ts';
import type { Run } from './store.ts';
import { expiredStep, finishStep, guardsOf, hasChangedKarpenter, startStep } from './transitions.ts';

interface StepRun {
  pass: Pass;
  run: Run;
  step: RunStep;
  context: StepContext;
}

// Some steps need a few calls of `apply`. Past that, something is undoing their work, and haste will not help.
const APPLIES_WITHOUT_PAUSE = 5;
const SLOWEST_RETRY_MS = 30_000;

/** Looks at the current step once, and acts on it at most once. */
export async function advance(pass: Pass, run: Run): Promise<Report> {
  const { record } = run;
  const step = currentStep(record);
  if (!step) return openNextHop(pass, run);
  pass.timer.watch(`${record.runId} ${record.attempt} ${record.steps.indexOf(step)}`);
  if (step.state === 'Pending') {
    startStep(record, step, pass.clients.clock.now());
    await run.save();
    return reportOf(record, 0);
  }
  const stepRun = { pass, run, step, context: stepContextOf(pass, run, step.hop) };
  try {
    return await inspectAndAct(stepRun);
  } catch (error) {
    // A failed save has dropped this copy of the record, which may be ahead of the stored one or behind it.
    if (pass.clients.signal.aborted || (await pass.runs.load(pass.upgrade)) !== run) throw error;
    const problem = asProblem(error, step);
    if (problem !== error) pass.log.error({ err: error }, 'Unexpected error');
    return isTransient(problem) ? retryLater(stepRun, problem) : fail(stepRun, problem);
  } finally {
    pass.timer.rest();
  }
}

/** A step that still finds nothing is only dated anew, so that a long wait does not change phase each time. */
export async function repeatExpiredStep(pass: Pass, run: Run): Promise<Report> {
  const now = pass.clients.clock.now();
  const step = expiredStep(run.record, now);
  if (step) {
    const { state } = await stepOfKind(step.kind).inspect(step.args, stepContextOf(pass, run, step.hop));
    if (state === 'Done') step.finishedAt = timestampOf(now);
    else resetStep(step);
    await run.save();
  }
  return advance(pass, run);
}

async function inspectAndAct(stepRun: StepRun): Promise<Report> {
  const { pass, run, step, context } = stepRun;
  if (run.record.holding && !stepOfKind(step.kind).hold && pass.timer.isUpkeepDue()) {
    run.record.heldNodes += await holdNewNodes(context);
  }
  const lookedAt = context.clock.now().getTime();
  const inspection = await stepOfKind(step.kind).inspect(step.args, context);
  if (await reopensGuard(stepRun, inspection)) return reportOf(run.record, 0);
  const awaitsPerson = inspection.state === 'Blocked' || (inspection.state === 'Waiting' && inspection.pendingChange);
  if (!awaitsPerson) await stopWaiting(pass, run);
  switch (inspection.state) {
    case 'Done':
      return finish(stepRun, inspection.note);
    case 'ToDo':
      return apply(stepRun, inspection);
    case 'Waiting':
      return wait(stepRun, inspection, context.clock.now().getTime() - lookedAt);
    case 'Blocked':
      return block(stepRun, inspection.finding);
    case 'Failed':
      return fail(stepRun, inspection.problem);
  }
}

/** Sends the run back to an earlier step whose result has been undone, before this one builds on it. */
async function reopensGuard({ pass, run, step, context }: StepRun, { state }: Inspection): Promise<boolean> {
  const isDue = state === 'Failed' || (state !== 'Done' && state !== 'Blocked' && pass.timer.isGuardCheckDue());
  for (const guard of isDue ? guardsOf(run.record, step) : []) {
    if ((await stepOfKind(guard.kind).inspect(guard.args, context)).state === 'Done') continue;
    context.log.warn({ step: guard.kind }, `No longer done, so it runs again: ${guard.description}`);
    resetStep(guard);
    await run.save();
    return true;
  }
  if (isDue) pass.timer.guardsPassed();
  return false;
}

async function finish({ run, step, context }: StepRun, note: string | undefined): Promise<Report> {
  const { record } = run;
  if (stepOfKind(step.kind).hold) record.heldNodes = (await listHeldNodes(context.kube)).length;
  finishStep(record, step, note, context.clock.now());
  await run.save();
  context.log.info({ step: step.kind, note }, `Done: ${step.description}`);
  return reportOf(record, record.outcome ? undefined : 0);
}

async function apply(stepRun: StepRun, toDo: Extract<Inspection, { state: 'ToDo' }>): Promise<Report> {
  const { pass, run, step } = stepRun;
  const { progress } = toDo;
  pass.timer.observe(progress);
  if (isOverdue(pass)) return timeOut(stepRun);
  Object.assign(step, { state: 'Running', message: progress });
  pass.timer.applies += 1;
  await toDo.apply();
  return reportOf(run.record, pass.timer.applies > APPLIES_WITHOUT_PAUSE ? retryDelayMs(pass) : 0);
}

async function wait(stepRun: StepRun, waiting: Waiting, lookTookMs: number): Promise<Report> {
  const { pass, run, step } = stepRun;
  Object.assign(step, { state: 'Waiting', message: waiting.message });
  pass.timer.observe(waiting.remaining);
  if (waiting.unlimited || waiting.pendingChange) pass.timer.restart();
  else if (isOverdue(pass)) return timeOut(stepRun, waiting.onTimeout);

  // A costly look, as at thousands of claims, is repeated less often.
  const againInMs = Math.max(waiting.recheckInMs ?? pass.timer.pollDelayMs(), lookTookMs);
  if (waiting.pendingChange) await waitForOwner(pass, run, waiting.pendingChange);
  const report = reportOfWait(stepRun, againInMs, waiting);
  const { pause: reason, message } = waiting;
  return reason ? { ...report, summary: { phase: 'Waiting', reason, message } } : report;
}

function reportOfWait({ pass, run: { record }, step }: StepRun, againInMs: number, waiting?: Waiting): Report {
  const { owner, summary = '', id } = record.waitingFor ?? {};
  if (owner === undefined) return reportOf(record, againInMs);
  const { sync, finding } = waiting ?? {};
  const pendingChange = { owner, summary, id, ...sync, secretRef: changeSecretRefOf(pass, record) };
  const findings = finding ? [finding, ...record.findings] : record.findings;
  const reason = sync?.state === 'Failed' ? 'OwnerFailed' : 'AwaitingOwner';
  const message = `${step.message}\nTo see the change: karpenter-upgrade status --changes`;
  const progress = { ...progressOfRecord(record), findings, pendingChange };
  return { summary: { phase: 'Waiting', reason, message }, progress, againInMs };
}

/** A hop that has changed nothing yet goes back to its gate, where a new plan can take the remedy in. */
async function block({ pass, run, step, context }: StepRun, found: Finding): Promise<Report> {
  const { record } = run;
  const finding = withAcceptanceHint(found);
  pass.timer.restart();
  Object.assign(step, { state: 'Waiting', message: finding.message });
  await withdrawChange(pass, record);
  const waitingFor = { summary: finding.code };
  if (step.part === 'hop' && !hasChangedKarpenter(record)) {
    await keepFirstBackup(context.store, backupName(record.runId, step.hop));
    stepsOfOpenHop(record).forEach(resetStep);
    Object.assign(record, { openHop: undefined, waitingFor: undefined });
    await expireBaseline(context.notes);
    await run.save();
  } else if (!sameJson(record.waitingFor, waitingFor)) {
    record.waitingFor = waitingFor;
    await run.save();
  }
  const progress = { ...progressOfRecord(record), findings: [finding, ...record.findings] };
  return { summary: blockedBy([finding]) ?? summaryOf(record), progress, againInMs: RECHECK_MS };
}

async function retryLater(stepRun: StepRun, problem: Problem): Promise<Report> {
  const { pass, step, context } = stepRun;
  context.log.warn({ step: step.kind, code: problem.details.code }, `Will try again: ${problem.message}`);
  step.message = `Trying again after: ${problem.details.object}: ${problem.details.cause}`;
  return isOverdue(pass) ? timeOut(stepRun) : reportOfWait(stepRun, retryDelayMs(pass));
}

/** Half the time already lost, which makes the back-off exponential. */
function retryDelayMs({ timer }: Pass): number {
  return Math.min(SLOWEST_RETRY_MS, 100 + timer.stalledForMs() / 2);
}

function isOverdue({ timer, upgrade }: Pass): boolean {
  return timer.stalledForMs() > millisecondsOf(upgrade.spec.verify.timeout);
}

function timeOut(stepRun: StepRun, problem?: Problem): Promise<Report> {
  return fail(stepRun, problem ?? timeoutProblem(stepRun.step, stepRun.pass.upgrade.spec.verify.timeout));
}

async function fail({ pass, run, step, context }: StepRun, problem: Problem): Promise<Report> {
  const install = await readInstall(context).catch(() => undefined);
  run.record.currentVersion = install?.version ?? run.record.currentVersion;
  await stopWaiting(pass, run);
  failStep(pass, run.record, step, problem);
  await run.save();
  return reportOf(run.record, run.record.outcome ? undefined : 0);
}
