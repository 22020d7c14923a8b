import { goalOf, isKarpenterHop, type Spec } from '../api/spec.ts';
import { hintsOf } from '../features/controller/release.ts';
import { timestampOf } from '../lib/units.ts';
import type { Cluster } from '../observe/cluster.ts';
import { allHopsOf, replacesAllNodes, stepsOf, type Plan } from '../plan/plan.ts';
import { targetOf } from '../plan/route.ts';
import { liftHolds } from './abandon.ts';
import { withdrawFollowUp } from './follow-up.ts';
import { closedGate, obstacleOf, waitForOtherRuns } from './gate.ts';
import { setFinalizer, type Pass } from './pass.ts';
import { preflight, type Preflight } from './preflight.ts';
import {
  currentStep,
  endRun,
  finishedHops,
  isKarpenterDone,
  planningInputsOf,
  runIdOf,
  stepsOfFinishedHops,
  type RunRecord,
} from './record.ts';
import {
  alreadyAtTarget,
  progressOfPlan,
  progressOfRecord,
  RECHECK_MS,
  reportOf,
  runStepsOf,
  type Progress,
  type Report,
  type Summary,
} from './report.ts';
import { retryTokenOf } from './state.ts';
import type { Run } from './store.ts';
import { hasDriftedNodes, isHalfDone, startStep } from './transitions.ts';

/** Plans, and begins a run if nothing stands in its way. Until then, only status is written. */
export async function startRun(pass: Pass, previous: Run | undefined): Promise<Report> {
  const { clients, upgrade } = pass;
  const { spec } = upgrade;
  if (!spec.dryRun) await close(pass, previous);
  const target = targetOf(spec);
  const history = previous?.record.history;
  const unplanned: Progress = { targetVersion: target, findings: [], steps: undefined, history };
  const queued = spec.dryRun ? undefined : await waitForOtherRuns(pass);
  if (queued) return { ...queued, progress: unplanned };

  const found = await preflight(clients, { spec, target, willRun: true });
  const progress = withPreflight(unplanned, found);
  if (spec.dryRun) return { summary: dryRunSummary(found, spec), progress, againInMs: RECHECK_MS };

  const closed = closedGate(found, spec, clients.clock.now());
  if (!closed && found.cluster && hasHops(found.plan)) return begin(pass, previous, found.cluster, found.plan);
  await settlePrevious(pass, previous, closed);
  return {
    summary: alreadyAtTarget(spec),
    ...closed,
    progress: { ...progress, heldNodes: previous?.record.heldNodes },
  };
}

function hasHops(plan: Plan | undefined): plan is Plan {
  return plan !== undefined && allHopsOf(plan).length > 0;
}

const namesOfHops = (plan: Plan): string[] => allHopsOf(plan).map(({ version }) => version);

async function close(pass: Pass, previous: Run | undefined): Promise<void> {
  if (!previous || previous.record.closed) return;
  await withdrawFollowUp(pass, previous);
  previous.record.closed = true;
  await previous.save();
}

/** While no new run can start. One that failed, or left its hop half done, holds its nodes until another takes over. */
async function settlePrevious(pass: Pass, previous: Run | undefined, gate: Report | undefined): Promise<void> {
  if (!previous) return setFinalizer(pass, false);
  const { record } = previous;
  // Of a record that was lost, only the new plan can tell whether the hop is half done.
  const isUnsound =
    record.steps.length === 0 ? gate?.summary.phase === 'Blocked' : isHalfDone(record) || hasDriftedNodes(record);
  if (record.outcome === 'Superseded' && !isUnsound) await liftHolds(pass, previous);
  await setFinalizer(pass, record.holding);
}

function withPreflight(unplanned: Progress, { findings, plan, cluster }: Preflight): Progress {
  return { ...unplanned, findings, ...(plan && progressOfPlan(plan, cluster.install.version)) };
}

function dryRunSummary(found: Preflight, spec: Spec): Summary {
  const { plan } = found;
  const message = hasHops(plan)
    ? `A real run would take ${stepsOf(plan).length} steps, through ${namesOfHops(plan).join(', ')}. Set spec.dryRun to false to start.`
    : 'Karpenter is at the target already, so a real run would do nothing.';
  return obstacleOf(found, spec) ?? { phase: 'Planned', reason: 'Planned', message };
}

async function begin(pass: Pass, previous: Run | undefined, { install }: Cluster, plan: Plan): Promise<Report> {
  const { upgrade, clients } = pass;
  const now = clients.clock.now();
  // Backups are named after the run, so an id is never used twice, even if the record has been deleted.
  const sequence = (previous?.record.sequence ?? (await pass.runs.lastSequence(upgrade))) + 1;
  const record: RunRecord = {
    runId: runIdOf(upgrade, sequence),
    sequence,
    requestedVersion: goalOf(upgrade.spec),
    fromVersion: plan.route.from,
    currentVersion: install.version,
    targetVersion: plan.route.target,
    route: plan.route.hops,
    replacesAllNodes: upgrade.spec.nodes.replace === 'All',
    plannedFor: planningInputsOf(upgrade.spec),
    startedAt: timestampOf(now),
    attempt: 0,
    retryToken: retryTokenOf(upgrade),
    install: { namespace: install.namespace, releaseName: install.releaseName, fullName: install.fullName },
    findings: plan.findings,
    steps: runStepsOf(plan),
    holding: false,
    heldNodes: previous?.record.heldNodes ?? 0,
    notes: {},
    history: previous?.record.history ?? [],
  };
  openHop(record, plan, now);
  await setFinalizer(pass, true);
  await pass.runs.begin(upgrade, record);
  pass.log.info({ run: record.runId, route: record.route }, 'Started a run');
  return reportOf(record, 0);
}

/** Plans the rest of the route from the world as it is now, since days may have passed, and opens the hop if it may. */
export async function openNextHop(pass: Pass, run: Run): Promise<Report> {
  const { clients, upgrade } = pass;
  const { record } = run;
  const finished = finishedHops(record);
  const spec = { ...upgrade.spec, karpenter: hintsOf({ spec: upgrade.spec, install: record.install }) };
  const risksTaken = record.findings.filter(({ accepted, hop }) => accepted && finished.includes(hop ?? ''));
  const found = await preflight(clients, {
    spec,
    // With no target of its own, the run follows whoever else moves Karpenter.
    target: spec.targetVersion === undefined && isKarpenterDone(record) ? undefined : record.targetVersion,
    risksTaken,
    finishedHops: finished,
    isKarpenterDone: isKarpenterDone(record),
    startedFrom: record.fromVersion,
    willRun: true,
  });
  const now = clients.clock.now();

  const closed = closedGate(found, spec, now, finished);
  if (closed || !found.plan) {
    await liftHolds(pass, run);
    const shown = hasHops(found.plan) ? withPlan(record, found.plan) : { ...record, findings: found.findings };
    return { ...reportOf(record), ...closed, progress: { ...progressOfRecord(shown), currentStep: undefined } };
  }
  if (finished.includes(namesOfHops(found.plan)[0] ?? '')) refuseToRepeat(record, found.plan, now);
  else {
    Object.assign(record, withPlan(record, found.plan), { plannedFor: planningInputsOf(spec) });
    openHop(record, found.plan, now);
  }
  await run.save();
  return reportOf(record, 0);
}

function withPlan(record: RunRecord, plan: Plan): RunRecord {
  return {
    ...record,
    route: [...new Set([...finishedHops(record).filter(isKarpenterHop), ...plan.route.hops])],
    // The spec may have asked for it since the run began, and it must not be done again afterwards.
    replacesAllNodes: record.replacesAllNodes || replacesAllNodes(plan),
    findings: plan.findings,
    steps: [...stepsOfFinishedHops(record), ...runStepsOf(plan)],
  };
}

function openHop(record: RunRecord, plan: Plan, now: Date): void {
  const [hop] = allHopsOf(plan);
  const step = currentStep(record);
  if (!hop || !step) return endRun(record, 'Succeeded', now);
  record.openHop = { component: hop.component, version: hop.version, undo: hop.undo, undoFor: hop.undoFor };
  startStep(record, step, now);
}

/** Someone has undone a hop of this run. Doing it again would start a fight. */
function refuseToRepeat(record: RunRecord, plan: Plan, now: Date): void {
  const { route } = plan;
  const [hop = ''] = namesOfHops(plan);
  const message = isKarpenterHop(hop)
    ? `The hop to ${hop} was verified, but something else has since changed Karpenter or its CRDs back; it runs ${route.from}. Stop whatever else manages it, or set spec.karpenter.managedBy: External.`
    : `The hop to ${hop} was finished, but something else has since changed that back. Change the spec to agree with it, or stop whatever did it.`;
  record.currentVersion = route.from;
  record.failure = { code: 'HopUndone', message };
  endRun(record, 'Failed', now);
}
