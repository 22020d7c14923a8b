import { FINALIZER } from '../api/resource.ts';
import { goalOf } from '../api/spec.ts';
import { stepOfKind } from '../features/catalogue.ts';
import { listHeldNodes } from '../features/nodes/hold-nodes.ts';
import { NEWEST_RELEASE } from '../karpenter/releases.ts';
import { timestampOf } from '../lib/units.ts';
import { abandonRun, abandonSteps } from './abandon.ts';
import { advance, repeatExpiredStep } from './advance.ts';
import { resumeFailedRun } from './failure.ts';
import { withFollowUp } from './follow-up.ts';
import { waitForOtherRuns } from './gate.ts';
import { setFinalizer, type Pass } from './pass.ts';
import { stopWaiting } from './pending-change.ts';
import { endRun, runIdOf, type RunRecord } from './record.ts';
import { alreadyAtTarget, progressOfRecord, reportOf, type Report } from './report.ts';
import { openNextHop, startRun } from './start.ts';
import { retryTokenOf, stateOf, type State } from './state.ts';
import type { Run } from './store.ts';
import { interruptibleStep } from './transitions.ts';

/** Undefined means that the resource is gone. */
type Action = (pass: Pass, run: Run | undefined) => Promise<Report | undefined> | Report | undefined;

/** Does the one next thing for a resource. */
export async function reconcileOnce(pass: Pass): Promise<Report | undefined> {
  const { upgrade, earlierAnswer, clients } = pass;
  const run = await loadRun(pass);
  // A token that is set while the run is under way has nothing to retry.
  if (run && !run.record.outcome) run.record.retryToken = retryTokenOf(upgrade);
  return actionFor(stateOf({ upgrade, record: run?.record, earlierAnswer, now: clients.clock.now() }))(pass, run);
}

function actionFor(state: State): Action {
  switch (state) {
    case 'NotStarted':
      return startRun;
    case 'Answered':
      return ({ upgrade, earlierAnswer }) => ({ summary: earlierAnswer ?? alreadyAtTarget(upgrade.spec) });
    case 'Suspended':
      return suspend;
    case 'AtGate':
      return underWay(openNextHop);
    case 'InStep':
      return underWay(advance);
    case 'StepExpired':
      return underWay(repeatExpiredStep);
    case 'Superseded':
      return withRun(supersede);
    case 'Ended':
      return withRun(stayEnded);
    case 'Resuming':
      return withRun(resume);
    case 'FinishingForDeletion':
      return withRun(finishForDeletion);
    case 'Abandoning':
      return abandon;
    case 'Gone':
      return () => undefined;
  }
}

/** For the states that only a resource with a run can be in. */
function withRun(action: (pass: Pass, run: Run) => Promise<Report | undefined>): Action {
  return (pass, run) => (run ? action(pass, run) : startRun(pass, run));
}

function underWay(action: (pass: Pass, run: Run) => Promise<Report>): Action {
  return withRun(async (pass, run) => {
    await setFinalizer(pass, true);
    const report = await action(pass, run);
    // Status must not say that all is over while a finalizer is left, or a new target waits.
    return run.record.outcome ? reconcileOnce(pass) : report;
  });
}

function suspend({ upgrade: { spec }, timer }: Pass, run: Run | undefined): Report {
  timer.reset();
  const message = `Set spec.${spec.suspend ? 'suspend' : 'dryRun'} to false to continue.`;
  const isForThisTarget = run && (!run.record.outcome || run.record.requestedVersion === goalOf(spec));
  const progress = isForThisTarget && !run.record.closed ? progressOfRecord(run.record) : undefined;
  return { summary: { phase: 'Suspended', reason: 'Suspended', message }, progress };
}

async function supersede(pass: Pass, run: Run): Promise<Report> {
  const interrupted = interruptibleStep(run.record);
  if (interrupted) await abandonSteps(pass, run, [interrupted]);
  await stopWaiting(pass, run);
  endRun(run.record, 'Superseded', pass.clients.clock.now());
  run.record.closed = true;
  await run.save();
  return startRun(pass, run);
}

/** A run that has ended is inert, until it is retried or asked to replace the nodes. */
async function stayEnded(pass: Pass, run: Run): Promise<Report> {
  const { record } = run;
  const failed = record.steps.filter(({ kind, state }) => state === 'Failed' && stepOfKind(kind).abandonsOnFailure);
  if (record.outcome === 'Failed') await abandonSteps(pass, run, failed);
  await setFinalizer(pass, record.outcome === 'Failed');
  return withFollowUp(pass, run, reportOf(record));
}

async function resume(pass: Pass, run: Run): Promise<Report> {
  const queued = await waitForOtherRuns(pass);
  if (queued) return queued;
  resumeFailedRun(run.record, retryTokenOf(pass.upgrade));
  await run.save();
  return reportOf(run.record, 0);
}

async function finishForDeletion(pass: Pass, run: Run): Promise<Report> {
  const report = await advance(pass, run);
  return { ...report, againInMs: report.summary.phase === 'Running' ? report.againInMs : 0 };
}

async function abandon(pass: Pass, run: Run | undefined): Promise<undefined> {
  if (run) await abandonRun(pass, run);
  await setFinalizer(pass, false);
  pass.runs.forget(pass.upgrade);
}

/**
 * The resource's latest run. Where someone has deleted the record of one that was under way, a record with no steps
 * takes its place, so that the next run takes a new id and the holds, and a deletion still releases the nodes.
 */
async function loadRun(pass: Pass): Promise<Run | undefined> {
  const { upgrade, runs, clients } = pass;
  const run = await runs.load(upgrade);
  if (run || !upgrade.metadata.finalizers.includes(FINALIZER)) return run;

  const held = await listHeldNodes(clients.kube, runIdOf(upgrade, 1));
  const sequence = Math.max(await runs.lastSequence(upgrade), Math.min(1, held.length));
  // The finalizer is added just before the first record is written.
  if (sequence === 0) return undefined;
  const record = placeholderRecord(pass, sequence, held.length);
  const message = `The record of run ${record.runId} is gone. A new run plans from what runs now. It cannot roll back to what the earlier run started from, but that run's backups are kept.`;
  await pass.warn('RunRecordLost', message);
  return runs.begin(upgrade, record);
}

function placeholderRecord({ upgrade, clients }: Pass, sequence: number, heldNodes: number): RunRecord {
  const { targetVersion = NEWEST_RELEASE } = upgrade.spec;
  return {
    ...{ runId: runIdOf(upgrade, sequence), sequence, startedAt: timestampOf(clients.clock.now()), attempt: 0 },
    ...{
      requestedVersion: goalOf(upgrade.spec),
      targetVersion,
      fromVersion: '',
      currentVersion: targetVersion,
      route: [],
    },
    ...{ plannedFor: '', replacesAllNodes: false, install: { namespace: '', releaseName: '', fullName: '' } },
    ...{ findings: [], steps: [], notes: {}, history: [], holding: true, heldNodes },
    ...{ outcome: 'Superseded', closed: true },
  };
}
