import { hasStatus } from '../cluster/api.ts';
import type { Cloud, Image } from '../contracts.ts';
import { KarpenterRuntime, type RuntimeOptions } from './karpenter-runtime.ts';
import { kubeletVersionOf, type Machine, NODE_GROUP, nodeOf, systemMachines } from './machines.ts';
import { NodeAgent } from './node-agent.ts';
import { bootOf, crashLoopOf, type NodeFaults } from './node-faults.ts';
import type { PodWorker } from './pod-worker.ts';
import { persistently } from './retry.ts';

export interface Kubelets {
  workers(): PodWorker[];
  /** Releases whose pods crash-loop. */
  crashing: Set<string>;
  setFaults(faults: NodeFaults): void;
}

/** Keeps a kubelet on each system machine and each running instance. Other Nodes are left alone. */
export function startKubelets(options: RuntimeOptions & { kubernetes: string; bootMs: number }): Kubelets {
  const { api, cloud, kubernetes } = options;
  const runtime = new KarpenterRuntime(options);
  /** A machine that never joined has no agent. */
  const agents = new Map<string, NodeAgent | undefined>();
  let faults: NodeFaults = {};
  const boot = (machine: Machine, bootMs: number): NodeAgent | undefined => {
    const image = machine.imageId ? cloud.images.onDisk(machine.imageId) : systemImage(kubernetes);
    const outcome = bootOf(faults, machine, image);
    if (outcome === 'Absent') return undefined;
    const node = nodeOf(machine, { region: cloud.region, image, ready: outcome === 'Ready' });
    return new NodeAgent({ api, runtime, crashLoopOf: (pod) => crashLoopOf(faults, image, pod) }, node, bootMs);
  };
  const sync = (bootMs: number): void => {
    const machines = new Map(machinesOf(cloud).map((machine) => [machine.providerId, machine]));
    for (const [id, machine] of machines) if (!agents.has(id)) agents.set(id, boot(machine, bootMs));
    for (const [id, agent] of agents) {
      if (machines.has(id)) continue;
      agents.delete(id);
      void agent?.powerOff();
    }
  };
  cloud.onInstancesChanged(() => sync(options.bootMs));
  sync(0);
  followNodeGroup(options);
  const workers = (): PodWorker[] => [...agents.values()].flatMap((agent) => [...(agent?.workers.values() ?? [])]);
  return {
    workers,
    crashing: runtime.crashing,
    setFaults(wanted) {
      faults = wanted;
      for (const worker of workers()) worker.followFaults();
    },
  };
}

/** No selector of a published image matches it, so Karpenter's own hosts are spared. */
function systemImage(kubernetes: string): Image {
  const unnamed = { id: '', name: '', family: NODE_GROUP, release: '', variant: '', createdAt: '' };
  return { ...unnamed, kubernetes, architecture: 'x86_64', osImage: 'Amazon Linux 2023.7.20250101' };
}

/** EKS would replace the group's machines. Here their kubelets change in place. */
function followNodeGroup({ api, cloud, kubernetes }: RuntimeOptions & { kubernetes: string }): void {
  let minor = kubernetes;
  cloud.onChange(() => {
    const wanted = cloud.nodeGroupVersion(NODE_GROUP) ?? minor;
    if (wanted === minor) return;
    minor = wanted;
    for (const { nodeName } of systemMachines(cloud.region)) {
      const write = (): Promise<unknown> =>
        api.patch(`/api/v1/nodes/${nodeName}/status`, {
          status: { nodeInfo: { kubeletVersion: kubeletVersionOf(minor) } },
        });
      void persistently(write, (error) => hasStatus(error, 404));
    }
  });
}

function machinesOf(cloud: Cloud): Machine[] {
  return [...systemMachines(cloud.region), ...cloud.instances().filter(({ unattended }) => !unattended)];
}
