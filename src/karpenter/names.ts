// The names that Karpenter gives to its kinds, labels and annotations.

export interface KarpenterKind {
  kind: string;
  plural: string;
  group: string;
}

export const NODE_POOL: KarpenterKind = { kind: 'NodePool', plural: 'nodepools', group: 'karpenter.sh' };
export const NODE_CLAIM: KarpenterKind = { kind: 'NodeClaim', plural: 'nodeclaims', group: 'karpenter.sh' };
export const NODE_CLASS: KarpenterKind = { kind: 'EC2NodeClass', plural: 'ec2nodeclasses', group: 'karpenter.k8s.aws' };
export const PROVISIONER: KarpenterKind = { kind: 'Provisioner', plural: 'provisioners', group: 'karpenter.sh' };
export const MACHINE: KarpenterKind = { kind: 'Machine', plural: 'machines', group: 'karpenter.sh' };
export const NODE_TEMPLATE: KarpenterKind = {
  kind: 'AWSNodeTemplate',
  plural: 'awsnodetemplates',
  group: 'karpenter.k8s.aws',
};

/** The kinds that exist as both v1beta1 and v1. */
export const CONVERTED_KINDS: readonly KarpenterKind[] = [NODE_CLASS, NODE_POOL, NODE_CLAIM];
export const ALPHA_KINDS: readonly KarpenterKind[] = [NODE_TEMPLATE, PROVISIONER, MACHINE];
export const ALL_KINDS: readonly KarpenterKind[] = [...ALPHA_KINDS, ...CONVERTED_KINDS];

export function crdNameOf({ plural, group }: KarpenterKind): string {
  return `${plural}.${group}`;
}

export const POOL_LABEL = 'karpenter.sh/nodepool';
export const PROVISIONER_LABEL = 'karpenter.sh/provisioner-name';
export const REGISTERED_LABEL = 'karpenter.sh/registered';
export const DO_NOT_DISRUPT = 'karpenter.sh/do-not-disrupt';
export const CLASS_LABEL = 'karpenter.k8s.aws/ec2nodeclass';
export const CLASS_HASH = 'karpenter.k8s.aws/ec2nodeclass-hash';
export const POOL_HASH = 'karpenter.sh/nodepool-hash';
export const REGISTRATION_TAINT = 'karpenter.sh/unregistered';
export const CLUSTER_NAME_TAGGED = 'compatibility.karpenter.k8s.aws/cluster-name-tagged';
export const LEADER_LEASE = 'karpenter-leader-election';
export const WEBHOOK_PORT_NAME = 'https-webhook';

export const CONTROLLER_CHART = 'karpenter';
export const CRD_CHART = 'karpenter-crd';
