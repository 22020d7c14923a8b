import { counted } from '../../api/finding.ts';
import type { KubeClient } from '../../clients/kube/client.ts';
import { NODES } from '../../clients/kube/resources.ts';
import { PROVISIONER_LABEL } from '../../karpenter/names.ts';
import { nodeSchema } from '../../observe/nodes.ts';
import { NOT_A_PROBE, readClaims } from '../../observe/objects.ts';
import { defineStep, DONE } from '../step.ts';

export const OF_A_PROVISIONER = `${PROVISIONER_LABEL},${NOT_A_PROBE}`;

async function nodesWithoutMachine(kube: KubeClient): Promise<string[]> {
  const nodes = await kube.list(NODES, nodeSchema, { labelSelector: OF_A_PROVISIONER });
  const linked = new Set((await readClaims(kube, OF_A_PROVISIONER)).flatMap(({ providerId }) => providerId ?? []));
  return nodes.filter(({ providerId = '', deleting }) => !deleting && !linked.has(providerId)).map(({ name }) => name);
}

export const awaitMachines = defineStep({
  kind: 'AwaitMachines',
  reversible: true,
  describe: () => 'Wait until every node of a Provisioner has a Machine',

  async inspect(_args, { kube, install: { namespace, fullName } }) {
    const names = await nodesWithoutMachine(kube);
    if (names.length === 0) return DONE;
    const message = `No Machine yet for ${counted('node', names)}. Karpenter links them once, when it starts, and needs ec2:CreateTags for it. To have it try again: kubectl rollout restart -n ${namespace} deployment/${fullName}`;
    return { state: 'Waiting', message, remaining: names.length };
  },
});
