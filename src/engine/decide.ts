import { FINALIZER, type KarpenterUpgrade } from '../api/resource.ts';
import { stepOfKind } from '../features/catalogue.ts';
import { abandonRun, abandonSteps } from './abandon.ts';
import { advance } from './advance.ts';
import { isResumable, resumeFailedRun } from './failure.ts';
import { setFinalizer } from './finalizer.ts';
import { openNextHop } from './next-hop.ts';
import { retryTokenOf, type Pass } from './pass.ts';
import { withdrawChange } from './pending-change.ts';
import { currentStep, endRun, planningInputsOf, type RunRecord } from './record.ts';
import { progressOfRecord, type Report, type Standing } from './report.ts';
import { reportOf } from './standing.ts';
import { startRun } from './start.ts';
import type { Run } from './store.ts';
import { isAtGate, isAtSafePoint, isBetweenHops, reopenStaleCheck } from './transitions.ts';
import { waitForTurn } from './turn.ts';

const PENDING: Standing = { phase: 'Pending', reason: 'Planning', message: 'Looking at the cluster and the route.' };

/** Does the one next thing for a resource. Undefined means that it is gone. */
export async function decide(pass: Pass): Promise<Report | undefined> {
  const { metadata } = pass.upgrade;
  if (metadata.deletionTimestamp && !metadata.finalizers.includes(FINALIZER)) return undefined;
  const run = await pass.runs.load(pass.upgrade);
  if (metadata.deletionTimestamp) return onDeletion(pass, run);
  if (run && !run.record.outcome) return continueRun(pass, run);
  if (run && !run.record.closed && run.record.requestedVersion === pass.upgrade.spec.targetVersion)
    return afterRun(pass, run);
  return beforeRun(pass, run);
}

function isPaused({ upgrade: { spec } }: Pass): boolean {
  return spec.suspend || spec.dryRun;
}

/** The run cannot go on without a person, who may prefer to leave it. */
function awaitsPerson({ upgrade: { status } }: Pass): boolean {
  return status.phase === 'Blocked' || status.pendingChange !== undefined;
}

function suspended(pass: Pass, record?: RunRecord): Report {
  pass.timer.reset();
  const message = `Set spec.${pass.upgrade.spec.suspend ? 'suspend' : 'dryRun'} to false to go on.`;
  return {
    standing: { phase: 'Suspended', reason: 'Suspended', message },
    progress: record && progressOfRecord(record),
  };
}

async function continueRun(pass: Pass, run: Run): Promise<Report | undefined> {
  const { record } = run;
  // A token that is set while the run is under way has nothing to retry.
  record.retryToken = retryTokenOf(pass.upgrade);
  if (isPaused(pass)) return suspended(pass, record);
  await setFinalizer(pass, true);
  if (isOutdated(pass, record)) {
    await withdrawChange(pass);
    endRun(record, 'Superseded', pass.clients.clock.now());
    record.closed = true;
    await run.save();
    return startRun(pass, run);
  }
  reopenStaleCheck(record, pass.clients.clock.now());
  const step = currentStep(record);
  const report = await (step && !isAtGate(record) ? advance(pass, run, step) : openNextHop(pass, run));
  // Status must not say that all is over while a finalizer is left, or a new target waits.
  return record.outcome ? decide(pass) : report;
}

/** The spec asks for another run, and this one is where it can be left. */
function isOutdated(pass: Pass, record: RunRecord): boolean {
  const { spec } = pass.upgrade;
  if (record.requestedVersion !== spec.targetVersion) return isBetweenHops(record) || awaitsPerson(pass);
  return record.plannedFor !== planningInputsOf(spec) && !isAtGate(record) && awaitsPerson(pass);
}

/** A finished run is inert, until it is retried or asked to replace the nodes. */
async function afterRun(pass: Pass, run: Run): Promise<Report> {
  const { record } = run;
  const token = retryTokenOf(pass.upgrade);
  const isRetried = token !== undefined && token !== record.retryToken;
  const wantsReplacement = pass.upgrade.spec.nodes.replace === 'All' && !record.replacesAllNodes;
  if (isRetried) return retry(pass, run);
  if (wantsReplacement && record.outcome === 'Succeeded') return beforeRun(pass, run);
  const failed = record.steps.filter(({ kind, state }) => state === 'Failed' && stepOfKind(kind).abandonsOnFailure);
  if (record.outcome === 'Failed') await abandonSteps(pass, run, failed);
  await setFinalizer(pass, record.outcome === 'Failed');
  return reportOf(record);
}

async function retry(pass: Pass, run: Run): Promise<Report> {
  const { record } = run;
  if (!isResumable(record, pass.upgrade.spec)) return beforeRun(pass, run);
  if (isPaused(pass)) return suspended(pass, record);
  const queued = await waitForTurn(pass);
  if (queued) return queued;
  resumeFailedRun(record, retryTokenOf(pass.upgrade));
  await run.save();
  return reportOf(record, 0);
}

/** Such a success leaves no record, so status is all that says so. */
function wasMetFromTheStart(upgrade: KarpenterUpgrade): boolean {
  const { spec, status } = upgrade;
  const isSameRequest =
    status.requestedVersion === spec.targetVersion && status.lastHandledRetry === retryTokenOf(upgrade);
  return status.phase === 'Succeeded' && status.runId === undefined && isSameRequest && spec.nodes.replace !== 'All';
}

async function beforeRun(pass: Pass, previous: Run | undefined): Promise<Report> {
  const { spec, status } = pass.upgrade;
  if (wasMetFromTheStart(pass.upgrade))
    return { standing: { phase: 'Succeeded', reason: 'AlreadyAtTarget', message: status.message ?? '' } };
  if (spec.suspend) return suspended(pass);
  // Preflight takes a while, and a new resource should show at once that it has been seen.
  if (status.phase === undefined) return { standing: PENDING, againInMs: 0 };
  if (previous && !previous.record.closed && !spec.dryRun) {
    previous.record.closed = true;
    await previous.save();
  }
  return startRun(pass, previous);
}

/** Goes on to the next safe point, tidies up, and lets go. Nothing is uninstalled. */
async function onDeletion(pass: Pass, run: Run | undefined): Promise<Report | undefined> {
  const step = run && !run.record.outcome ? currentStep(run.record) : undefined;
  if (run && step && !isAtSafePoint(run.record) && !isPaused(pass) && !awaitsPerson(pass)) {
    const report = await advance(pass, run, step);
    return { ...report, againInMs: report.standing.phase === 'Running' ? report.againInMs : 0 };
  }
  if (run) await abandonRun(pass, run);
  await setFinalizer(pass, false);
  pass.runs.forget(pass.upgrade);
  return undefined;
}
