import type { Finding } from '../../api/finding.ts';
import type { Spec } from '../../api/spec.ts';
import type { PlanContext } from '../../features/check.ts';
import { checkReleases, checkWayBack } from '../../features/controller/checks/releases.ts';
import { kubernetesFindings } from '../../features/kubernetes/checks/support.ts';
import type { RegisteredStep } from '../../features/catalogue.ts';
import { hopsOf, type Route } from '../../karpenter/hops.ts';
import { judged, staleAcceptance } from '../acceptance.ts';
import { stepsOfHop } from '../hop-steps.ts';
import { finishingSteps, type HopPlan } from '../plan.ts';
import { stepsToUndoHop } from '../undo-steps.ts';
import {
  ASSUMED_RELATED_OBJECTS,
  assumedAttachSteps,
  assumedCluster,
  assumedFinishingSteps,
  assumedSources,
} from './cluster.ts';

export type HopOutline = Pick<HopPlan, 'from' | 'version' | 'steps' | 'undo'>;

export interface Outline {
  hops: HopOutline[];
  finishing: RegisteredStep[];
}

/** The steps that the planner gives a route, with no cluster and no charts. They are for reading, not for running. */
export function outlinePlan(route: Route, spec: Spec, now: Date): Outline {
  if (route.hops.length === 0) return { hops: [], finishing: [] };
  const cluster = assumedCluster(route.from, spec);
  const inputs = hopsOf(route).map((hop) => ({
    ...hop,
    sources: assumedSources(hop.to, cluster.install),
    attach: [],
    awsFiles: {},
  }));
  const sources = { hops: inputs.map((hop) => hop.sources), failures: [], presentTemplate: undefined };
  const context: PlanContext = {
    now,
    cluster,
    related: ASSUMED_RELATED_OBJECTS,
    sources,
    aws: undefined,
    spec,
    route,
    risksTaken: [],
  };
  const owner = spec.aws.managedBy;
  return {
    hops: inputs.map((hop) => ({
      from: hop.from,
      version: hop.to,
      steps: stepsOfHop(context, { ...hop, attach: assumedAttachSteps(hop, owner) }),
      undo: stepsToUndoHop(context, hop),
    })),
    finishing: finishingSteps(context, { finishing: assumedFinishingSteps(route, owner) }),
  };
}

export interface RouteQuestion {
  route: Route;
  /** Such as `1.29`. */
  kubernetes?: string | undefined;
  acceptRisks: readonly string[];
}

/** What the release table alone says about a route. */
export function findingsWithoutCluster({ route, kubernetes, acceptRisks }: RouteQuestion): Finding[] {
  const findings = [
    ...checkReleases({ route }),
    ...checkWayBack({ route }),
    ...(kubernetes === undefined ? [] : kubernetesFindings(route, kubernetes)),
  ];
  // Only a cluster can show that an acceptance is stale.
  return judged(findings, acceptRisks).filter(({ code }) => code !== staleAcceptance.code);
}
