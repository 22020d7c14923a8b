import { hintsOf } from '../features/controller/release.ts';
import { isReplacementOfAll } from '../features/nodes/replace/replace-nodes.ts';
import { stepsOf, type Plan } from '../plan/plan.ts';
import { closedGate } from './gate.ts';
import type { Pass } from './pass.ts';
import { liftHolds } from './pause.ts';
import { preflight } from './preflight.ts';
import { currentStep, endRun, finishedHops, planningInputsOf, stepsOfFinishedHops, type RunRecord } from './record.ts';
import { progressOfRecord, runStepsOf, type Report } from './report.ts';
import { reportOf } from './standing.ts';
import type { Run } from './store.ts';
import { startStep } from './transitions.ts';

/** Plans the rest of the route from the world as it is now, since days may have passed, and opens the hop if it may. */
export async function openNextHop(pass: Pass, run: Run): Promise<Report> {
  const { clients, upgrade } = pass;
  const { record } = run;
  const finished = finishedHops(record);
  const spec = { ...upgrade.spec, karpenter: hintsOf({ spec: upgrade.spec, install: record.install }) };
  const risksTaken = record.findings.filter(({ accepted, hop }) => accepted && finished.includes(hop ?? ''));
  const found = await preflight(clients, {
    spec,
    target: record.targetVersion,
    risksTaken,
    verifiedVersion: finished.at(-1),
    startedFrom: record.fromVersion,
    willRun: true,
  });
  const now = clients.clock.now();

  const closed = closedGate(found, spec, now, finished);
  if (closed || !found.plan) {
    await liftHolds(pass, run);
    const shown = found.plan?.hops.length ? withPlan(record, found.plan) : { ...record, findings: found.findings };
    return { ...reportOf(record), ...closed, progress: { ...progressOfRecord(shown), currentStep: undefined } };
  }
  if (finished.includes(found.plan.route.hops[0] ?? '')) refuseToRepeat(record, found.plan, now);
  else
    openHop(
      Object.assign(record, withPlan(record, found.plan), { plannedFor: planningInputsOf(spec) }),
      found.plan,
      now,
    );
  await run.save();
  return reportOf(record, 0);
}

function withPlan(record: RunRecord, plan: Plan): RunRecord {
  return {
    ...record,
    route: [...new Set([...finishedHops(record), ...plan.route.hops])],
    // The spec may have asked for it since the run began, and it must not be done again afterwards.
    replacesAllNodes: record.replacesAllNodes || stepsOf(plan).some(isReplacementOfAll),
    findings: plan.findings,
    steps: [...stepsOfFinishedHops(record), ...runStepsOf(plan)],
  };
}

export function openHop(record: RunRecord, { hops: [hop] }: Plan, now: Date): void {
  const step = currentStep(record);
  if (!hop || !step) return endRun(record, 'Succeeded', now);
  record.openHop = { version: hop.version, undo: hop.undo };
  startStep(record, step, now);
}

/** Someone has undone a hop of this run. Doing it again would start a fight. */
function refuseToRepeat(record: RunRecord, { route }: Plan, now: Date): void {
  const message = `The hop to ${route.hops[0]} was verified, but something else has since changed Karpenter or its CRDs back; it runs ${route.from}. Stop whatever else manages it, or set spec.karpenter.managedBy: External.`;
  record.currentVersion = route.from;
  record.failure = { code: 'HopUndone', message };
  endRun(record, 'Failed', now);
}
