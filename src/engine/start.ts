import type { Spec } from '../api/spec.ts';
import { resolveVersion } from '../karpenter/releases.ts';
import { timestampOf } from '../lib/units.ts';
import type { Cluster } from '../observe/cluster.ts';
import { stepsOf, type Plan } from '../plan/plan.ts';
import { setFinalizer } from './finalizer.ts';
import { closedGate, obstacleOf } from './gate.ts';
import { openHop } from './next-hop.ts';
import { retryTokenOf, type Pass } from './pass.ts';
import { liftHolds } from './pause.ts';
import { preflight, type Preflight } from './preflight.ts';
import { planningInputsOf, type RunRecord } from './record.ts';
import { progressOfPlan, RECHECK_MS, runStepsOf, type Progress, type Report, type Standing } from './report.ts';
import { reportOf } from './standing.ts';
import type { Run } from './store.ts';
import { waitForTurn } from './turn.ts';

/** Plans, and begins a run if nothing stands in its way. Until then, only status is written. */
export async function startRun(pass: Pass, previous: Run | undefined): Promise<Report> {
  const { clients, upgrade } = pass;
  const { spec } = upgrade;
  const target = resolveVersion(spec.targetVersion);
  const unplanned: Progress = {
    targetVersion: target,
    findings: [],
    steps: undefined,
    history: previous?.record.history,
  };
  const queued = spec.dryRun ? undefined : await waitForTurn(pass);
  if (queued) return { ...queued, progress: unplanned };

  const found = await preflight(clients, { spec, target, willRun: true });
  const progress = withPreflight(unplanned, found);
  if (spec.dryRun) return { standing: dryRunStanding(found, spec), progress, againInMs: RECHECK_MS };

  const closed = closedGate(found, spec, clients.clock.now());
  if (!closed && found.plan?.hops.length) return begin(pass, previous, found.cluster, found.plan);
  if (previous) await settlePrevious(pass, previous);
  else await setFinalizer(pass, false);
  const met: Standing = { phase: 'Succeeded', reason: 'AlreadyAtTarget', message: `Karpenter runs ${target} already.` };
  return { standing: met, ...closed, progress: { ...progress, heldNodes: previous?.record.heldNodes } };
}

/** While no new run can start. One that failed holds on to its nodes until another takes over. */
async function settlePrevious(pass: Pass, previous: Run): Promise<void> {
  if (previous.record.outcome === 'Superseded') await liftHolds(pass, previous);
  await setFinalizer(pass, previous.record.holding);
}

function withPreflight(unplanned: Progress, { findings, plan, cluster }: Preflight): Progress {
  return { ...unplanned, findings, ...(plan && progressOfPlan(plan, cluster.install.version)) };
}

function dryRunStanding(found: Preflight, spec: Spec): Standing {
  const { plan } = found;
  const message = plan?.hops.length
    ? `A real run would take ${stepsOf(plan).length} steps, by ${plan.route.hops.join(', ')}. Set spec.dryRun to false to start.`
    : 'The target is met, so a real run would do nothing.';
  return obstacleOf(found, spec) ?? { phase: 'Planned', reason: 'Planned', message };
}

async function begin(pass: Pass, previous: Run | undefined, { install }: Cluster, plan: Plan): Promise<Report> {
  const { upgrade, clients } = pass;
  const now = clients.clock.now();
  const sequence = (previous?.record.sequence ?? 0) + 1;
  const record: RunRecord = {
    runId: `${upgrade.metadata.uid.slice(0, 8)}-${sequence}`,
    sequence,
    requestedVersion: upgrade.spec.targetVersion,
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
