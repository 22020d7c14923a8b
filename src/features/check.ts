import semver from 'semver';
import type { Finding } from '../api/finding.ts';
import type { Spec } from '../api/spec.ts';
import type { Route } from '../karpenter/hops.ts';
import type { AwsFacts } from '../observe/aws/facts.ts';
import type { Cluster } from '../observe/cluster.ts';
import type { RelatedObjects } from '../observe/related-objects.ts';
import type { Sources } from '../observe/sources.ts';

/** What a check or a part of the planner works from. */
export interface PlanContext {
  now: Date;
  cluster: Cluster;
  related: RelatedObjects;
  sources: Sources;
  /** Undefined when the cluster's name could not be found. */
  aws: AwsFacts | undefined;
  spec: Spec;
  route: Route;
  /** The risks of this run's finished hops, whose acceptances are not stale. */
  risksTaken: Finding[];
  /** The release that the run started from. Until the last step, the stack still has its template. */
  origin?: { version: string; template: string };
  /** The last of this run's finished hops. */
  verifiedVersion?: string;
}

export type Check = (context: PlanContext) => Finding[];

/** The controller is down, or stuck between two releases. */
export function isControllerDown({ cluster: { install } }: Pick<PlanContext, 'cluster'>): boolean {
  return install.version !== install.declaredVersion || !install.pods.some(({ ready }) => ready);
}

/** The way out of a failed upgrade, which what that upgrade broke must not bar. */
export function isRetreat(context: Pick<PlanContext, 'cluster' | 'route'>): boolean {
  const { route, cluster } = context;
  const hasFailed = isControllerDown(context) || cluster.nodes.some(({ heldBy }) => heldBy !== undefined);
  return hasFailed && semver.lte(route.target, route.from);
}
