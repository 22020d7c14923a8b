import { counted, findingKind, type Finding } from '../../../api/finding.ts';
import { hasReached } from '../../../karpenter/releases.ts';
import type { NodeFacts } from '../../../observe/nodes.ts';
import type { ConfigObject } from '../../../observe/objects.ts';
import { hopThatLeavesAlpha } from '../../alpha/checks/forecast.ts';
import type { PlanContext } from '../../check.ts';
import { nodesReplaced } from '../../findings.ts';

export const nodesNotReplaced = findingKind(
  'NodesNotReplaced',
  'Warning',
  'spec.nodes.replace is All, but some nodes cannot be given a replacement first, so they stay.',
);

/** Karpenter keeps such a pool at its count, and would delete a node for each one that is added. */
export function isStatic({ spec }: ConfigObject): boolean {
  return spec.replicas !== undefined;
}

export function alphaReplacementFinding(nodes: string[], hop: string): Finding {
  return nodesReplaced.found({
    hop,
    nodes,
    message: `${counted('node', nodes)} of Provisioners will be replaced, since nothing turns a Machine into a NodeClaim. Each is drained once its replacement is Ready.`,
    remedy: 'Check that the workloads have PodDisruptionBudgets, and that spec.nodes.maxUnavailable suits them.',
  });
}

/** The spec names this replacement already, so it needs no second acceptance. */
export function askedForFinding(nodes: string[], hop: string, scope: 'Expiring' | 'All'): Finding {
  const finding = nodesReplaced.found({
    hop,
    nodes,
    message: `${counted('node', nodes)} will be replaced ${scope === 'All' ? 'after' : 'before'} the hop to ${hop}, as spec.nodes.replace: ${scope} asks.`,
    remedy: 'To keep them, set spec.nodes.replace to None.',
  });
  return { ...finding, accepted: true };
}

const namesOf = (nodes: NodeFacts[]): string[] => nodes.map(({ name }) => name);

export function checkNodesReplaced(context: PlanContext): Finding[] {
  const nodes = context.cluster.nodes.filter(({ isProbe, deleting }) => !isProbe && !deleting);
  const hop = hopThatLeavesAlpha(context)?.to;
  const alphaNodes = namesOf(nodes.filter(({ provisioner }) => provisioner));
  return [
    ...(hop && alphaNodes.length > 0 ? [alphaReplacementFinding(alphaNodes, hop)] : []),
    ...(context.spec.nodes.replace === 'All' ? checkReplaceAll(context, nodes, hop) : []),
  ];
}

function checkReplaceAll({ cluster, route }: PlanContext, nodes: NodeFacts[], alphaHop: string | undefined): Finding[] {
  const hop = route.hops.at(-1);
  if (hop === undefined) return [];
  const pools = new Set(cluster.pools.filter((pool) => !isStatic(pool)).map(({ metadata }) => metadata.name));
  const goes = ({ pool, provisioner }: NodeFacts): boolean =>
    hasReached(hop, 'alpha+beta') && (pool ? pools.has(pool) : Boolean(provisioner && alphaHop));
  // The nodes of the alpha route are new enough when its hop is the last.
  const going = nodes.filter((node) => goes(node) && !(node.provisioner && alphaHop === hop));
  const staying = nodes.filter((node) => (node.pool ?? node.provisioner) && !goes(node));
  const warnings = nodesNotReplaced.foundIf(staying.length > 0, {
    hop,
    message: `${counted('node', namesOf(staying))} will not be replaced: that takes a NodePool, on 0.32 or later, with no fixed number of replicas.`,
    remedy: 'Replace them yourself after the run: kubectl delete node NAME',
  });
  return [...(going.length > 0 ? [askedForFinding(namesOf(going), hop, 'All')] : []), ...warnings];
}
