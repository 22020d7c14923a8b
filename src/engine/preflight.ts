import type { Finding } from '../api/finding.ts';
import { Problem } from '../api/problem.ts';
import type { Spec } from '../api/spec.ts';
import type { Clients } from '../clients/index.ts';
import { unlessStatus } from '../clients/kube/errors.ts';
import { tryWrites } from '../features/admission/try-writes.ts';
import type { PlanContext } from '../features/check.ts';
import { checkReleases } from '../features/controller/checks/releases.ts';
import { awsHintsOf } from '../observe/aws/hints.ts';
import { awsBackupOf, observeAws } from '../observe/aws/index.ts';
import { observeCluster, type Cluster } from '../observe/cluster.ts';
import { observeSources } from '../observe/sources.ts';
import { observeRelatedObjects } from '../observe/related-objects.ts';
import { makePlan, planWithoutSteps, type Plan } from '../plan/plan.ts';
import { routeFor } from '../plan/route.ts';
import { isLatestRunUnfinished } from './store.ts';

export interface PreflightRequest {
  spec: Spec;
  /** Exact. */
  target: string;
  /** The risks of the run's finished hops. */
  risksTaken?: Finding[];
  /** The last of the run's finished hops. */
  verifiedVersion?: string;
  /** The version that the run started from, when it is under way. */
  startedFrom?: string;
  /** These credentials will carry out the run, so their rights are checked too. */
  willRun: boolean;
}

/** Both are absent when Karpenter could not be looked at; the findings then say why. */
export type Preflight = { findings: Finding[] } & (
  { cluster: Cluster; plan: Plan } | { cluster?: never; plan?: never }
);

/** Observes and plans, and writes nothing. A dry run, a real run and the `plan` command all start here. */
export async function preflight(clients: Clients, request: PreflightRequest): Promise<Preflight> {
  try {
    const cluster = await observeCluster(clients.kube, request.spec.karpenter);
    const plan = await planFor(clients, cluster, request);
    return { cluster, plan, findings: plan.findings };
  } catch (error) {
    if (!(error instanceof Problem) || error.details.transient) throw error;
    const { code, object, cause, remedy } = error.details;
    return { findings: [{ code, severity: 'Blocker', message: `${object}: ${cause}`, remedy }] };
  }
}

async function planFor(clients: Clients, cluster: Cluster, request: PreflightRequest): Promise<Plan> {
  const { spec, target, risksTaken = [], verifiedVersion } = request;
  // Someone who may read Karpenter but not the operator's namespace can still plan.
  const mustFinish =
    spec.nodes.replace === 'All' || (await unlessStatus([403], isLatestRunUnfinished(clients.store))) === true;
  const route = routeFor(cluster, target, mustFinish);
  const impossible = checkReleases({ route }).filter(({ severity }) => severity === 'Blocker');
  if (impossible.length > 0) return planWithoutSteps({ ...route, hops: [] }, impossible, []);
  if (route.hops.length === 0 && route.direction === 'up') return planWithoutSteps(route, [], []);

  const hints = route.hops.length > 0 ? awsHintsOf(cluster, spec) : undefined;
  const [related, sources, aws, origin] = await Promise.all([
    observeRelatedObjects(clients.kube, cluster, route.hops, clients.store.namespace),
    observeSources(clients, cluster, route.hops, spec.karpenter.values),
    hints && observeAws(clients.aws, { ...hints, checkOwnRights: request.willRun }, clients.signal),
    originOf(clients, request.startedFrom),
  ]);
  const now = clients.clock.now();
  const context = { now, cluster, related, sources, aws, spec, route, risksTaken, verifiedVersion, origin };
  return makePlan(context, aws ? awsBackupOf(aws) : {}, await tryWrites(clients, context, request.willRun));
}

async function originOf({ source, signal }: Clients, version: string | undefined): Promise<PlanContext['origin']> {
  if (version === undefined) return undefined;
  return source.template(version, signal).then(
    (template) => ({ version, template }),
    () => undefined,
  );
}
