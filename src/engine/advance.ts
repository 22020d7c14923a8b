import type { Finding } from '../api/finding.ts';
import { isTransient, type Problem } from '../api/problem.ts';
import { withAcceptanceHint } from '../features/acceptance.ts';
import { readInstall } from '../features/controller/release.ts';
import { holdNewNodes, holdNodes, listHeldNodes } from '../features/nodes/hold-nodes.ts';
import { releaseNodes } from '../features/nodes/release-nodes.ts';
import type { Inspection, StepContext } from '../features/step.ts';
import { stepOfKind } from '../features/catalogue.ts';
import { expireBaseline } from '../features/verify/baseline.ts';
import { millisecondsOf } from '../lib/units.ts';
import { asProblem, failStep, timeoutProblem } from './failure.ts';
import { stepContextOf, type Pass } from './pass.ts';
import { publishChange, withdrawChange } from './pending-change.ts';
import { resetStep, stepsOfOpenHop, type RunStep } from './record.ts';
import { blockedBy, progressOfRecord, RECHECK_MS, type Report } from './report.ts';
import { reportOf, standingOf } from './standing.ts';
import type { Run } from './store.ts';
import { finishStep, hasChangedKarpenter, startStep } from './transitions.ts';

interface Turn {
  pass: Pass;
  run: Run;
  step: RunStep;
  context: StepContext;
}

type Waiting = Extract<Inspection, { state: 'Waiting' }>;

// Some steps need a few calls of `apply`. Past that, something is undoing their work, and haste will not help.
const APPLIES_WITHOUT_PAUSE = 5;
const SLOWEST_RETRY_MS = 30_000;

/** Looks at the current step once, and acts on it at most once. */
export async function advance(pass: Pass, run: Run, step: RunStep): Promise<Report> {
  const { record } = run;
  pass.timer.watch(`${record.runId} ${record.attempt} ${record.steps.indexOf(step)}`);
  if (step.state === 'Pending') {
    startStep(record, step, pass.clients.clock.now());
    await run.save();
    return reportOf(record, 0);
  }
  const turn = { pass, run, step, context: stepContextOf(pass, run, step.hop) };
  try {
    return await inspectAndAct(turn);
  } catch (error) {
    // A failed save has dropped this copy of the record, which may be ahead of the stored one or behind it.
    if (pass.clients.signal.aborted || (await pass.runs.load(pass.upgrade)) !== run) throw error;
    const problem = asProblem(error, step);
    if (problem !== error) pass.log.error({ err: error }, 'Unexpected error');
    return isTransient(problem) ? retryLater(turn, problem) : fail(turn, problem);
  } finally {
    pass.timer.rest();
  }
}

async function inspectAndAct(turn: Turn): Promise<Report> {
  const { pass, run, step, context } = turn;
  if (run.record.holding && step.kind !== holdNodes.kind && pass.timer.isUpkeepDue()) {
    run.record.heldNodes += await holdNewNodes(context);
  }
  const lookedAt = context.clock.now().getTime();
  const inspection = await stepOfKind(step.kind).inspect(step.args, context);
  switch (inspection.state) {
    case 'Done':
      return finish(turn, inspection.note);
    case 'ToDo':
      return apply(turn, inspection);
    case 'Waiting':
      return wait(turn, inspection, context.clock.now().getTime() - lookedAt);
    case 'Blocked':
      return block(turn, inspection.finding);
    case 'Failed':
      return fail(turn, inspection.problem);
  }
}

async function finish({ pass, run, step, context }: Turn, note: string | undefined): Promise<Report> {
  const { record } = run;
  if (step.kind === holdNodes.kind || step.kind === releaseNodes.kind)
    record.heldNodes = (await listHeldNodes(context.kube)).length;
  await withdrawChange(pass);
  finishStep(record, step, note, context.clock.now());
  await run.save();
  context.log.info({ step: step.kind, note }, `Done: ${step.description}`);
  return reportOf(record, record.outcome ? undefined : 0);
}

async function apply(turn: Turn, toDo: Extract<Inspection, { state: 'ToDo' }>): Promise<Report> {
  const { pass, run, step } = turn;
  const { progress } = toDo;
  pass.timer.observe(progress);
  if (isOverdue(pass)) return timeOut(turn);
  Object.assign(step, { state: 'Running', message: progress });
  pass.timer.applies += 1;
  await toDo.apply();
  return reportOf(run.record, pass.timer.applies > APPLIES_WITHOUT_PAUSE ? retryDelayMs(pass) : 0);
}

async function wait(turn: Turn, waiting: Waiting, lookTookMs: number): Promise<Report> {
  const { pass, run, step } = turn;
  Object.assign(step, { state: 'Waiting', message: waiting.message });
  pass.timer.observe(waiting.remaining);
  if (waiting.unlimited || waiting.pendingChange) pass.timer.restart();
  else if (isOverdue(pass)) return timeOut(turn);

  // A costly look, as at thousands of claims, is repeated less often.
  const againInMs = Math.max(waiting.recheckInMs ?? pass.timer.pollDelayMs(), lookTookMs);
  if (!waiting.pendingChange) return reportOf(run.record, againInMs);
  const pendingChange = await publishChange(pass, run.record.runId, waiting.pendingChange);
  const message = `${waiting.message}\nTo see the change: karpenter-upgrade status --changes`;
  const standing = { phase: 'Waiting' as const, reason: 'AwaitingOwner', message };
  return { standing, progress: { ...progressOfRecord(run.record), pendingChange }, againInMs };
}

/** A hop that has changed nothing yet goes back to its gate, where a new plan can take the remedy in. */
async function block({ pass, run, step, context }: Turn, found: Finding): Promise<Report> {
  const { record } = run;
  const finding = withAcceptanceHint(found);
  pass.timer.restart();
  Object.assign(step, { state: 'Waiting', message: finding.message });
  if (step.part === 'hop' && !hasChangedKarpenter(record)) {
    stepsOfOpenHop(record).forEach(resetStep);
    record.openHop = undefined;
    await expireBaseline(context.notes);
    await run.save();
  }
  const progress = { ...progressOfRecord(record), findings: [finding, ...record.findings] };
  return { standing: blockedBy([finding]) ?? standingOf(record), progress, againInMs: RECHECK_MS };
}

async function retryLater(turn: Turn, problem: Problem): Promise<Report> {
  const { pass, run, step, context } = turn;
  context.log.warn({ step: step.kind, code: problem.details.code }, `Will try again: ${problem.message}`);
  step.message = `Trying again after: ${problem.details.object}: ${problem.details.cause}`;
  return isOverdue(pass) ? timeOut(turn) : reportOf(run.record, retryDelayMs(pass));
}

/** Half the time already lost, which makes the back-off exponential. */
function retryDelayMs({ timer }: Pass): number {
  return Math.min(SLOWEST_RETRY_MS, 100 + timer.stalledForMs() / 2);
}

function isOverdue({ timer, upgrade }: Pass): boolean {
  return timer.stalledForMs() > millisecondsOf(upgrade.spec.verify.timeout);
}

function timeOut(turn: Turn): Promise<Report> {
  return fail(turn, timeoutProblem(turn.step, turn.pass.upgrade.spec.verify.timeout));
}

async function fail({ pass, run, step, context }: Turn, problem: Problem): Promise<Report> {
  const install = await readInstall(context).catch(() => undefined);
  run.record.currentVersion = install?.version ?? run.record.currentVersion;
  failStep(pass, run.record, step, problem);
  await run.save();
  return reportOf(run.record, run.record.outcome ? undefined : 0);
}
