import { counted, findingKind, type Finding } from '../../../api/finding.ts';
import { orRefusal, Refusal } from '../../../api/problem.ts';
import { planKubeletMove } from '../../../karpenter/conversion/index.ts';
import { countsByPool } from '../../../karpenter/conversion/kubelet-move.ts';
import { hopEntering } from '../../../karpenter/hops.ts';
import type { Cluster } from '../../../observe/cluster.ts';
import { objectsAhead } from '../../alpha/checks/forecast.ts';
import type { PlanContext } from '../../check.ts';

export const nodeClassSplit = findingKind(
  'NodeClassSplit',
  'Risk',
  'Pools share a class but differ in kubelet settings, which v1 keeps on the class. Some get a copy of the class, and their nodes drift.',
);

export const kubeletSettingsUnmovable = findingKind(
  'KubeletSettingsUnmovable',
  'Blocker',
  "A pool's kubelet settings cannot be read, or the class that must take them over before 1.1 does not exist.",
);

export function splitFinding(pools: { name: string; className: string }[], nodes: string[], hop: string): Finding {
  const moves = pools.map(({ name, className }) => `${name} to ${className}`);
  const effect = nodes.length > 0 ? `${counted('node', nodes)} will drift and be replaced.` : 'They have no nodes now.';
  return nodeClassSplit.found({
    hop,
    nodes,
    message: `${counted('NodePool', moves)} must move to a copy of a shared EC2NodeClass, since their kubelet settings differ. ${effect}`,
    remedy: 'Give the pools of one class the same kubelet settings, or give each a class of its own.',
  });
}

/** Plans the kubelet move as its step will, on the objects that the step will find. */
export function checkNodeClassSplit(context: PlanContext): Finding[] {
  const { cluster, route } = context;
  const hop = hopEntering(route, 'v1');
  // Half of the objects would give half a forecast.
  if (!hop || cluster.conversionFailures.length > 0) return [];
  const { pools, classes } = objectsAhead(context);
  const fleet = fleetOf(cluster);
  const move = orRefusal(() => planKubeletMove(pools, classes, countsByPool(fleet)));
  if (move instanceof Refusal) {
    const remedy = 'Fix each pool that is named: kubectl edit nodepool NAME';
    return [kubeletSettingsUnmovable.found({ hop, message: move.message, remedy })];
  }
  const repointed = move.pools.filter((pool) => pool.repointed);
  const nodes = fleet.filter(({ pool }) => repointed.some(({ name }) => name === pool)).map(({ name }) => name);
  return repointed.length > 0 ? [splitFinding(repointed, nodes, hop)] : [];
}

/** A Provisioner's node stands for the one that replaces it, in the pool of the same name. */
function fleetOf({ claims, nodes }: Cluster): { name: string; pool: string }[] {
  return [
    ...claims.map(({ name, nodeName, pool }) => ({ name: nodeName ?? name, pool })),
    ...nodes.flatMap(({ name, provisioner, pool }) => (provisioner && !pool ? [{ name, pool: provisioner }] : [])),
  ];
}
