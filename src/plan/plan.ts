import type { Finding } from '../api/finding.ts';
import type { Spec } from '../api/spec.ts';
import type { RightsChange } from '../features/aws/checks/templates.ts';
import { planAws } from '../features/aws/planning/index.ts';
import type { Check, PlanContext } from '../features/check.ts';
import * as checks from '../features/checks.ts';
import { karpenterTooOld } from '../features/nodes/checks/waves.ts';
import { isReplacementOfAll } from '../features/nodes/replace/replace-nodes.ts';
import { releaseNodes } from '../features/nodes/release-nodes.ts';
import type { RegisteredStep } from '../features/catalogue.ts';
import { updateManagedFields } from '../features/pools/move-kubelet.ts';
import { sweepProbe } from '../features/verify/sweep-probe.ts';
import { hopsOf, type Route } from '../karpenter/hops.ts';
import type { StackChange } from '../karpenter/iam/stack-changes.ts';
import { ownerOf } from '../karpenter/ownership.ts';
import { eraOf } from '../karpenter/releases.ts';
import { diffValues, type ValuesDiff } from '../karpenter/values/index.ts';
import { judged, staleAcceptance } from './acceptance.ts';
import type { HopInput } from './change-steps.ts';
import { stepsOfHop, stepsToUndoHop } from './hop-steps.ts';

/** A blocked run is named after its first finding, so causes come before their effects. Unlisted checks come last. */
const FIRST_CHECKS: Check[] = [
  checks.checkOnRoute,
  checks.checkReleases,
  checks.checkWayBack,
  checks.checkObjectsLeftBehind,
  checks.checkKubernetes,
  checks.checkClusterName,
  checks.checkAwsDependencies,
  checks.checkSources,
  checks.checkAlphaObjects,
  checks.checkNodesReplaced,
  checks.checkNodesExpiring,
  checks.checkWindows,
  checks.checkAdoption,
  checks.checkOwners,
  checks.checkConversion,
  checks.checkWebhookPolicy,
  checks.checkSkippedStops,
  checks.checkTerminating,
  checks.checkDroppedObjects,
  checks.checkOwnedExtraObjects,
  checks.checkReleaseBusy,
  checks.checkControllerHealth,
  checks.checkDowntime,
  checks.checkImage,
  checks.checkStuckClaims,
  checks.checkClassReferences,
  checks.checkUbuntu,
  checks.checkNodeClassSplit,
  checks.checkNodesDrifted,
  checks.checkLegacyProtection,
  checks.checkConsolidationOff,
  checks.checkWorkloadKeys,
  checks.checkPlacement,
  checks.checkHold,
  checks.checkProbePool,
  checks.checkAutoMode,
  checks.checkValueNotes,
  checks.checkNewBehaviour,
  checks.checkVersionSkew,
  checks.checkGarbageCollector,
];

export const CHECKS: readonly Check[] = [...new Set([...FIRST_CHECKS, ...Object.values(checks)])];

export interface PlannedHop {
  component: RegisteredStep['component'];
  from: string;
  /** The hop, as its steps name it. */
  version: string;
  steps: RegisteredStep[];
  /** Absent where a failure can only be held. */
  undo: RegisteredStep[] | undefined;
  /** Only a failure with this code is undone. */
  undoFor?: string;
}

export interface HopPlan extends PlannedHop, RightsChange {
  values: ValuesDiff;
  chartDigest: string;
}

export interface Plan {
  route: Route;
  findings: Finding[];
  /** Empty when a blocker leaves nothing to plan from. */
  hops: HopPlan[];
  /** Run once the last hop is verified, and never undone. */
  finishing: RegisteredStep[];
  stackChanges: StackChange[];
  templateChanges?: StackChange[];
  /** The hops of images and of Kubernetes that come before Karpenter's own, and after its last steps. */
  nodeHops?: { before: PlannedHop[]; after: PlannedHop[] };
}

export function allHopsOf({ hops, nodeHops }: Plan): PlannedHop[] {
  return [...(nodeHops?.before ?? []), ...hops, ...(nodeHops?.after ?? [])];
}

export function stepsOf(
  plan: Pick<Plan, 'finishing' | 'nodeHops'> & { hops: Pick<PlannedHop, 'steps'>[] },
): RegisteredStep[] {
  const { hops, finishing, nodeHops } = plan;
  const within = (some: Pick<PlannedHop, 'steps'>[] = []): RegisteredStep[] => some.flatMap(({ steps }) => steps);
  return [...within(nodeHops?.before), ...within(hops), ...finishing, ...within(nodeHops?.after)];
}

export function replacesAllNodes(plan: Plan): boolean {
  return stepsOf(plan).some(isReplacementOfAll);
}

/** A plan that stops at its findings. */
export function planWithoutSteps(route: Route, findings: Finding[], acceptRisks: readonly string[]): Plan {
  return { route, findings: judged(findings, acceptRisks), hops: [], finishing: [], stackChanges: [] };
}

/** Adds the hops that move nodes, and their findings, to the plan for Karpenter itself. */
export function withNodeHops(plan: Plan, nodeHops: Plan['nodeHops'], found: Finding[], spec: Spec): Plan {
  const own = plan.findings.filter(({ code }) => code !== staleAcceptance.code);
  const isPlanned =
    plan.hops.length === plan.route.hops.length && !found.some(({ code }) => code === karpenterTooOld.code);
  return { ...plan, findings: judged([...own, ...found], spec.acceptRisks), ...(isPlanned && { nodeHops }) };
}

/** `refusals` are the findings of the server-side dry runs. */
export function makePlan(context: PlanContext, awsFiles: Record<string, string>, refusals: Finding[] = []): Plan {
  const { route, spec, sources, aws: facts } = context;
  const findings = [...context.risksTaken, ...CHECKS.flatMap((check) => check(context)), ...refusals];
  if (!facts || sources.failures.length > 0) return planWithoutSteps(route, findings, spec.acceptRisks);

  const from = { version: route.from, template: sources.presentTemplate };
  const aws = planAws({ facts, from, origin: context.origin, hops: sources.hops, managedBy: spec.aws.managedBy });
  const hops = hopsOf(route).flatMap((hop, index) => {
    const [hopSources, rights] = [sources.hops[index], aws.hops[hop.to]];
    return hopSources && rights
      ? [planHop(context, { ...hop, sources: hopSources, attach: rights.attach, awsFiles }, rights)]
      : [];
  });
  return {
    route,
    findings: judged([...findings, ...aws.findings], spec.acceptRisks),
    hops,
    finishing: finishingSteps(context, aws.finishing),
    stackChanges: aws.stackChanges,
    templateChanges: aws.templateChanges,
  };
}

function planHop(context: PlanContext, hop: HopInput, { rightsAdded, rightsRemoved }: RightsChange): HopPlan {
  return {
    component: 'Karpenter',
    from: hop.from,
    version: hop.to,
    steps: stepsOfHop(context, hop),
    undo: stepsToUndoHop(context, hop),
    values: diffValues(hop.sources.valuesBefore, hop.sources.values),
    chartDigest: hop.sources.chartDigest,
    rightsAdded,
    rightsRemoved,
  };
}

export function finishingSteps({ route, spec, cluster }: PlanContext, ofAws: RegisteredStep[]): RegisteredStep[] {
  const holdsNodes = spec.nodes.holdDisruption || cluster.nodes.some(({ heldBy }) => heldBy);
  const hasStrayProbe = !spec.verify.provisioning && cluster.nodes.some(({ isProbe }) => isProbe);
  const hasOwnedPools = [...cluster.pools, ...cluster.classes].some(({ raw }) => ownerOf(raw));
  return [
    ...(eraOf(route.target) === 'beta+v1' && hasOwnedPools ? [updateManagedFields.plan(route.target, {})] : []),
    ...(hasStrayProbe ? [sweepProbe.plan(route.target, {})] : []),
    ...ofAws,
    ...(holdsNodes ? [releaseNodes.plan(route.target, { drifted: 'pace' })] : []),
  ];
}
