import { counted, findingKind, type Finding } from '../../../api/finding.ts';
import { HOLD_LABEL } from '../../../api/resource.ts';
import { hopEntering } from '../../../karpenter/hops.ts';
import { DO_NOT_DISRUPT, POOL_LABEL, PROVISIONER_LABEL } from '../../../karpenter/names.ts';
import {
  DISRUPTED_TAINT,
  DO_NOT_CONSOLIDATE,
  DO_NOT_EVICT,
  OLD_DISRUPTION_TAINT,
  type RetiredKeyUse,
} from '../../../karpenter/retired-keys.ts';
import { valueAt } from '../../../lib/json.ts';
import type { Cluster } from '../../../observe/cluster.ts';
import type { NodeFacts } from '../../../observe/nodes.ts';
import type { Workload } from '../../../observe/workloads.ts';
import { hopThatLeavesAlpha } from '../../alpha/checks/forecast.ts';
import type { PlanContext } from '../../check.ts';

export const legacyNodeSelector = findingKind(
  'LegacyNodeSelector',
  'Risk',
  "Workloads can run only on nodes with a Provisioner's labels, which the nodes of a NodePool lack. Once evicted, they stay Pending.",
);
export const legacyNodeAvoidance = findingKind(
  'LegacyNodeAvoidance',
  'Warning',
  "Workloads keep off Karpenter's nodes by a Provisioner's label, and will no longer be kept off those of a NodePool.",
);
export const legacyToleration = findingKind(
  'LegacyToleration',
  'Warning',
  'Workloads tolerate the taint of a node that is being disrupted, which 1.0 renames.',
);

function describeWorkloads(workloads: Workload[]): string {
  const arePods = workloads.every(({ kind }) => kind === 'Pod');
  const names = workloads.map(({ kind, namespace, name }) => `${arePods ? '' : `${kind} `}${namespace}/${name}`);
  return counted(arePods ? 'pod' : 'object', names);
}

export function checkWorkloadKeys({ cluster, route, related }: PlanContext): Finding[] {
  const needing = relyingOn(related.workloads, 'needs-alpha-label');
  const avoiding = relyingOn(related.workloads, 'avoids-alpha-label');
  const tolerating = relyingOn(related.workloads, 'old-taint');
  const [replacing, renaming] = [hopThatLeavesAlpha({ cluster, route })?.to, hopEntering(route, 'beta+v1')];
  const term = (key: string): string => `{matchExpressions: [{key: ${key}, operator: In, values: [NAME]}]}`;
  return [
    ...legacyNodeSelector.foundIf(replacing !== undefined && needing.length > 0, {
      hop: replacing,
      message: `${PROVISIONER_LABEL} or karpenter.k8s.aws/instance-pods is required by ${describeWorkloads(needing)}. The nodes that replace theirs have neither label.`,
      remedy: `Select on a label of your own, or swap the selector for a required node affinity that takes both, with the Provisioner's name for NAME:\nnodeSelectorTerms: [${term(PROVISIONER_LABEL)}, ${term(POOL_LABEL)}]`,
    }),
    ...legacyNodeAvoidance.foundIf(replacing !== undefined && avoiding.length > 0, {
      hop: replacing,
      message: `Only ${PROVISIONER_LABEL} keeps ${describeWorkloads(avoiding)} off Karpenter's nodes, and the new nodes lack it.`,
      remedy: `Repeat the rule for the new label, in the same matchExpressions:\n{key: ${POOL_LABEL}, operator: DoesNotExist}`,
    }),
    ...legacyToleration.foundIf(renaming !== undefined && tolerating.length > 0, {
      hop: renaming,
      message: `${OLD_DISRUPTION_TAINT} is tolerated by ${describeWorkloads(tolerating)}, but ${renaming} sets ${DISRUPTED_TAINT}. They will be evicted early when a node is drained.`,
      remedy: `Add this toleration beside it:\n{key: ${DISRUPTED_TAINT}, operator: Exists, effect: NoSchedule}`,
    }),
  ];
}

function relyingOn(workloads: Workload[], use: RetiredKeyUse): Workload[] {
  return workloads.filter(({ reliesOn }) => reliesOn.includes(use));
}

export const legacyDoNotEvict = findingKind(
  'LegacyDoNotEvict',
  'Risk',
  'Pods or nodes are protected only by do-not-evict or do-not-consolidate, which 1.0 ignores.',
);

interface Exposed {
  what: string;
  command: string;
}

export function checkLegacyProtection({ cluster, route, related }: PlanContext): Finding[] {
  const hop = hopEntering(route, 'beta+v1');
  if (!hop) return [];
  const workloads = relyingOn(related.workloads, 'do-not-evict');
  const exposed = [
    exposedWorkloads(workloads.filter(({ kind }) => kind !== 'Pod')),
    exposedWorkloads(workloads.filter(({ kind }) => kind === 'Pod')),
    exposedNodes(cluster.nodes),
    exposedPools(cluster),
  ].flat();
  return legacyDoNotEvict.foundIf(exposed.length > 0, {
    hop,
    message: `${hop} ignores the only annotation that protects these from disruption: ${exposed.map(({ what }) => what).join('; ')}.`,
    remedy: `Add ${DO_NOT_DISRUPT} beside it on each. A changed template restarts its pods, or drifts its nodes. For the first of each kind:\n${exposed.map(({ command }) => command).join('\n')}`,
  });
}

const TEMPLATE_PATCH = { spec: { template: { metadata: { annotations: { [DO_NOT_DISRUPT]: 'true' } } } } };

function exposedWorkloads(workloads: Workload[]): Exposed[] {
  const [first] = workloads;
  if (!first) return [];
  const object = `${first.kind.toLowerCase()} ${first.name} -n ${first.namespace}`;
  const patch = first.kind === 'CronJob' ? { spec: { jobTemplate: TEMPLATE_PATCH } } : TEMPLATE_PATCH;
  const command =
    first.kind === 'Pod'
      ? `kubectl annotate ${object} --overwrite ${DO_NOT_DISRUPT}=true`
      : `kubectl patch ${object} --type merge -p '${JSON.stringify(patch)}'`;
  return [{ what: `${DO_NOT_EVICT} on ${describeWorkloads(workloads)}`, command }];
}

function exposedNodes(nodes: NodeFacts[]): Exposed[] {
  // A Provisioner's nodes are gone by then, and a run's hold is no lasting protection.
  const exposed = nodes
    .filter(({ pool, deleting, protections }) => pool && !deleting && protections.includes(DO_NOT_CONSOLIDATE))
    .filter(({ protections, heldBy }) => heldBy !== undefined || !protections.includes(DO_NOT_DISRUPT));
  const names = exposed.map(({ name }) => name);
  const disown = exposed[0]?.heldBy ? ` && kubectl label node ${names[0]} ${HOLD_LABEL}-` : '';
  const command = `kubectl annotate node ${names[0]} --overwrite ${DO_NOT_DISRUPT}=true${disown}`;
  return names.length > 0 ? [{ what: `${DO_NOT_CONSOLIDATE} on ${counted('node', names)}`, command }] : [];
}

function exposedPools({ pools }: Cluster): Exposed[] {
  const has = (spec: unknown, key: string): boolean =>
    valueAt(spec, ['template', 'metadata', 'annotations', key]) === 'true';
  const names = pools
    .filter(({ spec }) => has(spec, DO_NOT_CONSOLIDATE) && !has(spec, DO_NOT_DISRUPT))
    .map(({ metadata }) => metadata.name);
  const command = `kubectl patch nodepool ${names[0]} --type merge -p '${JSON.stringify(TEMPLATE_PATCH)}'`;
  return names.length > 0 ? [{ what: `${DO_NOT_CONSOLIDATE} in ${counted('NodePool', names)}`, command }] : [];
}
