import { nodesOf, type Finding } from '../../api/finding.ts';
import { isKarpenterHop, type Spec } from '../../api/spec.ts';
import { stepStatusSchema, type StepStatus } from '../../api/status.ts';
import type { PlannedStep } from '../../features/step.ts';
import type { StackChange } from '../../karpenter/iam/stack-changes.ts';
import { notesCrossed } from '../../karpenter/release-notes.ts';
import { reasonToStop } from '../../karpenter/routes.ts';
import type { ValuesDiff } from '../../karpenter/values/index.ts';
import type { Cluster } from '../../observe/cluster.ts';
import type { Outline } from '../../plan/assumed/outline.ts';
import { commitsOf, type Commit } from '../../plan/commits.ts';
import { stepsOf, type Plan } from '../../plan/plan.ts';

interface PartReport {
  /** How many of the report's steps are this part's. */
  stepCount: number;
  pointsOfNoReturn: string[];
}

/** Nodes that will be replaced or expire, for one cause. */
export interface NodeForecast {
  code: string;
  why: string;
  names: string[];
}

/** Something that will be different after a hop, and that no step sees to. */
export interface NoteReport {
  release: string;
  text: string;
  details?: readonly string[];
  /** The findings that would say whether it applies, had a cluster been read. */
  unchecked?: readonly string[];
  /** The hop goes back to before that release. */
  undone?: true;
}

/** What is absent was not looked at. */
export interface HopReport extends PartReport {
  from: string;
  version: string;
  reasonToStop?: string;
  chartDigest?: string;
  values?: ValuesDiff;
  rightsAdded?: string[];
  rightsRemoved?: string[];
  nodes?: NodeForecast[];
  notes: NoteReport[];
  rollsBack: boolean;
}

/** A hop that moves nodes to another image, or to the next minor of Kubernetes. */
export interface NodeHopReport extends PartReport {
  component: PlannedStep['component'];
  from: string;
  /** As steps and findings name it. */
  name: string;
  /** It comes before Karpenter's own hops. */
  isFirst: boolean;
  nodes: NodeForecast[];
  rollsBack: boolean;
}

/** What `plan -o json` prints. It holds key names, and never a Helm value. */
export interface PlanReport {
  from?: string;
  target: string;
  route: string[];
  blocked: boolean;
  approvedUpTo?: string;
  install?: { clusterName?: string; kubernetes: string; namespace: string; releaseName: string; nodes: number };
  /** Who changes the controller, when it is not the operator. */
  owner?: string;
  /** What other owners must commit, in order. Absent when there is nothing. */
  commits?: Commit[];
  /** What the plan cannot see, and the reader should know. */
  caveat?: string;
  /** What stands in for the cluster, when none was read. */
  assumption?: string;
  findings: Finding[];
  steps: StepStatus[];
  hops: HopReport[];
  finish: PartReport;
  /** Absent when there is none. Their steps are among `steps`, in the order of the run. */
  nodeHops?: NodeHopReport[];
  stackChanges?: StackChange[];
  /** What differs between the two releases' templates, where the run has no stack to update. */
  templateChanges?: StackChange[];
}

type PlanOutline = Outline & Pick<Plan, 'route' | 'findings' | 'nodeHops'> & { cluster?: Cluster };

/** The part of a report that needs neither a cluster nor a chart. `assumption` says that no cluster was read. */
export function reportOfOutline(plan: PlanOutline, spec: Spec, blocked: boolean, assumption?: string): PlanReport {
  const { route, findings, hops, finishing } = plan;
  const isShown = ({ unchecked, undone }: NoteReport): boolean =>
    !unchecked || (assumption !== undefined && !undone && !findings.some(({ code }) => unchecked.includes(code)));
  const steps = stepsOf(plan);
  const commits = commitsOf(steps, { findings, managedBy: spec.karpenter.managedBy, cluster: plan.cluster });
  return {
    from: route.from,
    target: route.target,
    route: route.hops,
    blocked,
    approvedUpTo: spec.approvedUpTo,
    assumption,
    commits: commits.length > 0 ? commits : undefined,
    findings,
    steps: steps.map((step) => stepStatusSchema.parse({ ...step, name: step.kind, state: 'Pending' })),
    hops: hops.map(({ from, version, steps, undo }) => ({
      from,
      version,
      reasonToStop: version === route.target ? undefined : reasonToStop(version),
      notes: notesOfHop(from, version).filter(isShown),
      rollsBack: undo !== undefined && spec.onFailure === 'Rollback',
      ...partReportOf(steps),
    })),
    finish: partReportOf(finishing),
    nodeHops: nodeHopsOf(plan, spec),
  };
}

function nodeHopsOf({ nodeHops, findings }: PlanOutline, spec: Spec): NodeHopReport[] | undefined {
  if (!nodeHops) return undefined;
  return [...nodeHops.before, ...nodeHops.after].map((hop) => ({
    component: hop.component,
    from: hop.from,
    name: hop.version,
    isFirst: nodeHops.before.includes(hop),
    nodes: nodesAt(hop.version, findings, false),
    rollsBack: hop.undo !== undefined && spec.onFailure === 'Rollback',
    ...partReportOf(hop.steps),
  }));
}

export function nodesAt(hop: string, findings: Finding[], isFirst: boolean): NodeForecast[] {
  return findings
    .filter((finding) => (finding.hop === undefined ? isFirst : finding.hop === hop))
    .map((finding) => ({ code: finding.code, why: finding.message, names: [...nodesOf(finding)] }))
    .filter(({ names }) => names.length > 0);
}

export function hasWork({ route, nodeHops = [] }: PlanReport): boolean {
  return route.length + nodeHops.length > 0;
}

function notesOfHop(from: string, to: string): NoteReport[] {
  return notesCrossed(from, to).flatMap(({ note: { since, text, details, steps, findings }, undone }) =>
    steps ? [] : { release: since, text, details, unchecked: findings, ...(undone && { undone }) },
  );
}

export function reportWithoutPlan(target: string, findings: Finding[]): PlanReport {
  return { target, route: [], blocked: true, findings, steps: [], hops: [], finish: partReportOf([]) };
}

function partReportOf(steps: PlannedStep[]): PartReport {
  const pointsOfNoReturn = steps.filter(({ reversible }) => !reversible).map(({ description }) => description);
  return { stepCount: steps.length, pointsOfNoReturn };
}

/** The steps for Karpenter itself, hop by hop. */
export function partsOf({ hops, steps }: PlanReport): { hops: StepStatus[][]; finish: StepStatus[] } {
  const rest = steps.filter(({ hop }) => isKarpenterHop(hop));
  return { hops: hops.map(({ stepCount }) => rest.splice(0, stepCount)), finish: rest };
}
