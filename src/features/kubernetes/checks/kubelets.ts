import { counted, findingKind, type Finding } from '../../../api/finding.ts';
import { kubernetesMinorOf } from '../../../karpenter/kubernetes-support.ts';
import type { NodeFacts } from '../../../observe/nodes.ts';

export const kubeletSkew = findingKind(
  'KubeletSkew',
  'Risk',
  'Kubelets are newer than the control plane, or are or would be further behind it than Kubernetes supports.',
);
export const kubeletsBehind = findingKind(
  'KubeletsBehind',
  'Warning',
  'Kubelets run an older minor than the control plane, within what Kubernetes supports.',
);

export function kubeletMinorOf({ kubeletVersion }: NodeFacts): number | undefined {
  return kubernetesMinorOf(kubeletVersion ?? '');
}

/** Kubernetes lets a kubelet trail by three minors, and one older than 1.25 by two. */
function newestControlPlaneFor(kubelet: number): number {
  return kubelet + (kubelet < 25 ? 2 : 3);
}

/** Nodes that match the control plane today are taken to follow it. Those that lag have already failed to. */
export function kubeletFindings(nodes: NodeFacts[], present: number, to: number = present): Finding[] {
  const byMinor = Map.groupBy(
    nodes.filter(({ deleting }) => !deleting),
    (node) => kubeletMinorOf(node) ?? present,
  );
  byMinor.delete(present);
  return [...byMinor].sort(([a], [b]) => a - b).map(([kubelet, group]) => skewFinding(group, kubelet, present, to));
}

function skewFinding(nodes: NodeFacts[], kubelet: number, present: number, to: number): Finding {
  const names = nodes.map(({ name }) => name);
  const owners = [...new Set(nodes.map(ownerOf))].sort();
  const where = `${owners.slice(0, 5).join(', ')}${owners.length > 5 ? ' and others' : ''}`;
  const fact = `The kubelet is 1.${kubelet} on ${counted('node', names)}, of ${where}, and the control plane is 1.${present}.`;
  const remedy = `Replace them with nodes of 1.${present}. ${[...new Set(nodes.map(wayToReplace))].sort().join(' ')}`;
  const newest = newestControlPlaneFor(kubelet);
  if (kubelet > present) return kubeletSkew.found({ message: `${fact} A kubelet must never be ahead of it.`, remedy });
  const message = `${fact} That kubelet is supported with a control plane up to 1.${newest}.`;
  return (to > newest ? kubeletSkew : kubeletsBehind).found({ message, remedy });
}

export function ownerOf({ pool, provisioner, nodeGroup, computeType }: NodeFacts): string {
  if (pool) return `NodePool ${pool}`;
  if (provisioner) return `Provisioner ${provisioner}`;
  if (nodeGroup) return `node group ${nodeGroup}`;
  return { fargate: 'Fargate', auto: 'EKS Auto Mode' }[computeType ?? ''] ?? 'self-managed capacity';
}

function wayToReplace({ pool, provisioner, nodeGroup, computeType }: NodeFacts): string {
  if (pool ?? provisioner)
    return "Karpenter replaces its own once their class selects that minor's image, and their budgets and pods allow it.";
  if (nodeGroup) return 'A node group is replaced by updating its version.';
  if (computeType === 'auto') return 'EKS Auto Mode replaces its own, once their budgets and pods allow it.';
  return computeType === 'fargate'
    ? 'A Fargate node is replaced by restarting its pod.'
    : 'Self-managed nodes need a new image in their launch template.';
}
