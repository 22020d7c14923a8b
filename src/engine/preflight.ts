import type { Finding } from '../api/finding.ts';
import { Problem } from '../api/problem.ts';
import { goalOf, isKarpenterHop, type Spec } from '../api/spec.ts';
import type { Clients } from '../clients/index.ts';
import { unlessStatus } from '../clients/kube/errors.ts';
import { imageDryRuns } from '../features/admission/planning/image-dry-runs.ts';
import { tryDryRuns, tryWrites } from '../features/admission/try-writes.ts';
import type { PlanContext } from '../features/check.ts';
import { checkReleases } from '../features/controller/checks/releases.ts';
import { hasNodeWork, nodeWorkOf } from '../features/nodes/planning/goals.ts';
import type { Route } from '../karpenter/hops.ts';
import { awsHintsOf } from '../observe/aws/hints.ts';
import { awsBackupOf, observeAws } from '../observe/aws/index.ts';
import { observeCluster, type Cluster } from '../observe/cluster.ts';
import { observeNodeGoals } from '../observe/node-goals.ts';
import { observeSources } from '../observe/sources.ts';
import { observeRelatedObjects } from '../observe/related-objects.ts';
import { aheadFindings, hasV1Classes, nodeFindings } from '../plan/node-findings.ts';
import { afterFirstImages, planNodeHops } from '../plan/node-hops.ts';
import { makePlan, planWithoutSteps, withNodeHops, type Plan } from '../plan/plan.ts';
import { impliedTarget, routeFor } from '../plan/route.ts';
import { isLatestRunUnfinished } from './store.ts';

export interface PreflightRequest {
  spec: Spec;
  /** Exact. Absent to keep the present release if it serves, and to take the newest if not. */
  target: string | undefined;
  /** The risks of the run's finished hops. */
  risksTaken?: Finding[];
  finishedHops?: string[];
  /** The run has finished with Karpenter itself. */
  isKarpenterDone?: boolean;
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
  const { spec, finishedHops = [], risksTaken = [] } = request;
  const work = nodeWorkOf(cluster, spec, finishedHops);
  const route = await routeOfRequest(clients, cluster, request, hasNodeWork(work));
  const plan = await planKarpenter(clients, afterFirstImages(work, cluster, route), route, request);
  if (goalOf(spec) === spec.targetVersion) return plan;

  const carried = [...risksTaken.filter((risk) => !plan.findings.includes(risk)), ...aheadFindings(cluster, spec)];
  if (!hasNodeWork(work)) return withNodeHops(plan, undefined, carried, spec);
  const facts = await observeNodeGoals(clients, cluster, spec);
  const context = { now: clients.clock.now(), cluster, spec, route, work, facts };
  const images = hasV1Classes(context) ? work.images : [];
  const dryRuns = images.flatMap((image) => imageDryRuns(image, cluster.pools, spec, route.from));
  const found = [...carried, ...nodeFindings(context), ...(await tryDryRuns(clients.kube, dryRuns, request.willRun))];
  return withNodeHops(plan, planNodeHops(context), found, spec);
}

async function routeOfRequest(
  { store }: Clients,
  cluster: Cluster,
  { spec, target, isKarpenterDone }: PreflightRequest,
  movesNodes: boolean,
): Promise<Route> {
  const wanted = target ?? impliedTarget(cluster.install.version, spec.kubernetes?.version ?? cluster.kubernetes);
  // A hop that moves nodes takes over their holds and cordons, so those call for no hop of Karpenter's.
  const seen = movesNodes || isKarpenterDone ? { ...cluster, nodes: [] } : cluster;
  if (isKarpenterDone) return routeFor(seen, wanted, false);
  // Someone who may read Karpenter but not the operator's namespace can still plan.
  const mustFinish = spec.nodes.replace === 'All' || (await unlessStatus([403], isLatestRunUnfinished(store))) === true;
  return routeFor(seen, wanted, mustFinish);
}

async function planKarpenter(
  clients: Clients,
  cluster: Cluster,
  route: Route,
  request: PreflightRequest,
): Promise<Plan> {
  const { spec, risksTaken = [] } = request;
  const verifiedVersion = request.finishedHops?.findLast(isKarpenterHop);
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
