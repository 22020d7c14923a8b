export const TERMINATION = 'karpenter.sh/termination';
export const DO_NOT_DISRUPT = 'karpenter.sh/do-not-disrupt';
export const INITIALIZED = 'karpenter.sh/initialized';
export const UNREGISTERED = 'karpenter.sh/unregistered';
export const MANAGED_BY = 'karpenter.sh/managed-by';
export const LINKED = 'karpenter.sh/linked';
export const MIGRATED = 'karpenter.sh/stored-version-migrated';
export const NODE_POOL = 'karpenter.sh/nodepool';
export const PROVISIONER = 'karpenter.sh/provisioner-name';
export const NODE_CLASS = 'karpenter.k8s.aws/ec2nodeclass';
export const EKS_CLUSTER = 'eks:eks-cluster-name';

export const INLINE_PROVIDER = 'compatibility.karpenter.sh/provider';
export const BETA_KUBELET = 'compatibility.karpenter.sh/v1beta1-kubelet-conversion';
export const BETA_UBUNTU = 'compatibility.karpenter.k8s.aws/v1beta1-ubuntu';
export const KUBELET_HASH = 'compatibility.karpenter.k8s.aws/kubelet-drift-hash';

export const INSTANCE_TYPE = 'node.kubernetes.io/instance-type';
export const ZONE = 'topology.kubernetes.io/zone';
export const HOSTNAME = 'kubernetes.io/hostname';
export const CAPACITY_TYPE = 'karpenter.sh/capacity-type';
export const ARCH = 'kubernetes.io/arch';
export const INSTANCE_GPUS = 'karpenter.k8s.aws/instance-gpu-count';
export const INSTANCE_ACCELERATORS = 'karpenter.k8s.aws/instance-accelerator-count';
export const INSTANCE_CPU = 'karpenter.k8s.aws/instance-cpu';
export const INSTANCE_MEMORY = 'karpenter.k8s.aws/instance-memory';

export const CONVERTED_CRDS = ['nodepools.karpenter.sh', 'nodeclaims.karpenter.sh', 'ec2nodeclasses.karpenter.k8s.aws'];
