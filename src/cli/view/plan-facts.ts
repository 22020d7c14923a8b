import { CHANGE_OF_SCOPE } from '../../karpenter/iam/needs.ts';
import type { StackChange } from '../../karpenter/iam/stack-changes.ts';
import type { HopReport, PlanReport } from '../planning/report.ts';
import { countOf, present, routeText, type Fact } from './facts.ts';

// What a plan says, in words that the terminal and Markdown views share.

export function titleOf({ from, target }: PlanReport): string {
  return from === undefined ? `Karpenter to ${target}` : `Karpenter ${from} to ${target}`;
}

export function overviewOf({ from, route, install, owner, assumption, approvedUpTo }: PlanReport): Fact[] {
  return present([
    ['Route', route.length > 0 && routeText(from, route)],
    ['Approved', approvedUpTo && `up to ${approvedUpTo}; a later hop waits for approval`],
    ['Cluster', install && `${install.clusterName ?? 'name unknown'}, Kubernetes ${install.kubernetes}`],
    ['Install', install && `${install.namespace}/${install.releaseName}, with ${countOf(install.nodes, 'node')}`],
    ['Owner', owner && `${owner}; each change is published for it to make`],
    ['Assumed', assumption],
  ]);
}

export function hopTitleOf(hop: HopReport, index: number, all: readonly HopReport[]): string {
  const move = hop.from === hop.version ? `stay on ${hop.version}` : routeText(hop.from, [hop.version]);
  return `Hop ${index + 1} of ${all.length}: ${move}`;
}

export function factsOfHop(hop: HopReport): Fact[] {
  const { values, rightsAdded, rightsRemoved } = hop;
  return present([
    ['Why stop', hop.reasonToStop],
    ['Values', values && changes({ adds: values.added, changes: values.changed, removes: values.removed })],
    ['IAM', rightsAdded && rightsText(rightsAdded, rightsRemoved ?? [])],
    ['Nodes', hop.nodes && (hop.nodes.map(({ why }) => why).join('\n') || 'none is replaced, and none expires')],
    ['On failure', failureText(hop)],
    ['No return', hop.pointsOfNoReturn.join('\n')],
  ]);
}

function failureText({ rollsBack, from, pointsOfNoReturn }: HopReport): string {
  if (!rollsBack) return 'stops there; it is not rolled back';
  return `rolls back to ${from}${pointsOfNoReturn.length > 0 ? ', until the first point of no return' : ''}`;
}

export function factsOfFinish({ stackChanges, finish }: PlanReport): Fact[] {
  return present([
    ['Stack', stackChanges?.flatMap(linesOfChange).join('\n')],
    ['No return', finish.pointsOfNoReturn.join('\n')],
  ]);
}

function linesOfChange({ action, logicalId, type, details = [] }: StackChange): string[] {
  return [`${action} ${logicalId} (${type})`, ...details.map((detail) => `  ${detail}`)];
}

function obstaclesText({ findings }: PlanReport): string {
  const blockers = findings.filter(({ severity }) => severity === 'Blocker').length;
  const risks = findings.filter(({ severity, accepted }) => severity === 'Risk' && !accepted).length;
  const counts = [blockers > 0 && countOf(blockers, 'blocker'), risks > 0 && countOf(risks, 'unaccepted risk')];
  return counts.filter(Boolean).join(' and ');
}

export function verdictOf(report: PlanReport): string {
  const { blocked, findings, route, steps, target, assumption } = report;
  const obstacles = obstaclesText(report);
  const mayChange = steps.length > 0 && findings.some(({ severity }) => severity === 'Blocker');
  if (blocked) return `Blocked by ${obstacles}.${mayChange ? ' The steps may change once the blockers are gone.' : ''}`;
  if (route.length === 0) return `Karpenter runs ${target} already, so there is nothing to do.`;
  const size = `${countOf(route.length, 'hop')} and ${countOf(steps.length, 'step')}`;
  if (obstacles) return `${size}. Beyond the approved hops: ${obstacles}.`;
  return `${size}. ${assumption ? 'No cluster was checked, so nodes and values may hold risks.' : 'Nothing blocks them.'}`;
}

function rightsText(added: string[], removed: string[]): string {
  const isRescoped = (action: string): boolean => action.endsWith(CHANGE_OF_SCOPE);
  const rescoped = [...added, ...removed].filter(isRescoped).map((action) => action.replace(CHANGE_OF_SCOPE, ''));
  return changes({
    adds: added.filter((action) => !isRescoped(action)),
    removes: removed.filter((action) => !isRescoped(action)),
    'changes the scope of': [...new Set(rescoped)].sort(),
  });
}

function changes(lists: Record<string, readonly string[]>): string {
  const lines = Object.entries(lists).flatMap(([verb, names]) => (names.length ? `${verb} ${names.join(', ')}` : []));
  return lines.join('\n') || 'no change';
}
