import type { V1Node } from '@kubernetes/client-node';
import type { Image, Instance } from '../contracts.ts';

/** A computer that runs a kubelet. */
export type Machine = Pick<Instance, 'nodeName' | 'providerId' | 'zone' | 'instanceType' | 'node' | 'bootstrap'> & {
  /** The system machines have none. */
  imageId?: string;
};

export const NODE_GROUP = 'system';
export const NODE_GROUP_LABEL = 'eks.amazonaws.com/nodegroup';
const NOT_READY = { key: 'node.kubernetes.io/not-ready', effect: 'NoSchedule' };

/** The managed node group that Karpenter itself runs on: two zones, as its two replicas need from 1.0. */
export function systemMachines(region: string): Machine[] {
  return ['a', 'b'].map((letter) => ({
    nodeName: `system-${letter}`,
    providerId: `aws:///${region}${letter}/i-${letter.padStart(17, '0')}`,
    zone: region + letter,
    instanceType: 'm5.2xlarge',
    node: { labels: { [NODE_GROUP_LABEL]: NODE_GROUP }, taints: [] },
  }));
}

export const kubeletVersionOf = (minor: string): string => `v${minor}.0-eks-5a4d0b0`;

/** The Node that a machine's kubelet registers. */
export function nodeOf(
  machine: Machine,
  { region, image, ready }: { region: string; image: Image; ready: boolean },
): V1Node {
  const { labels, taints, maxPods = 110 } = machine.node;
  const capacity = {
    cpu: labels['karpenter.k8s.aws/instance-cpu'] ?? '8',
    memory: `${labels['karpenter.k8s.aws/instance-memory'] ?? 32_768}Mi`,
    'ephemeral-storage': '20Gi',
    pods: String(maxPods),
  };
  const now = new Date();
  const architecture = image.architecture === 'arm64' ? 'arm64' : 'amd64';
  const readiness = ready
    ? { status: 'True', reason: 'KubeletReady' }
    : { status: 'False', reason: 'KubeletNotReady', message: 'container runtime network not ready' };
  return {
    apiVersion: 'v1',
    kind: 'Node',
    metadata: {
      name: machine.nodeName,
      labels: {
        'kubernetes.io/hostname': machine.nodeName,
        'kubernetes.io/os': 'linux',
        'kubernetes.io/arch': architecture,
        'node.kubernetes.io/instance-type': machine.instanceType,
        'topology.kubernetes.io/region': region,
        'topology.kubernetes.io/zone': machine.zone,
        ...labels,
      },
    },
    spec: { providerID: machine.providerId, taints: ready ? taints : [...taints, NOT_READY] },
    status: {
      capacity,
      allocatable: capacity,
      conditions: [{ type: 'Ready', ...readiness, lastHeartbeatTime: now, lastTransitionTime: now }],
      nodeInfo: {
        architecture,
        operatingSystem: 'linux',
        osImage: image.osImage,
        kubeletVersion: kubeletVersionOf(image.kubernetes),
        kubeProxyVersion: '',
        containerRuntimeVersion: '',
        kernelVersion: '',
        bootID: '',
        machineID: '',
        systemUUID: '',
      },
    },
  };
}
