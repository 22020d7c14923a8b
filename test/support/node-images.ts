// Pools of one node each on chosen images, in a sandbox with Karpenter 1.0 or later, and what becomes of them.
import { isDeepStrictEqual } from 'node:util';
import { EKS } from '@aws-sdk/client-eks';
import { gettingStartedObjects } from '../sandbox/karpenter/defaults.ts';
import { ADMIN_CREDENTIALS } from './aws.ts';
import type { Sandbox } from './sandbox.ts';
import type { Status } from './upgrade.ts';

const CLASSES = '/apis/karpenter.k8s.aws/v1/ec2nodeclasses';
const POOLS = '/apis/karpenter.sh/v1/nodepools';
const DEPLOYMENTS = '/apis/apps/v1/namespaces/default/deployments';
const POOL = 'karpenter.sh/nodepool';
const HOLD = { budgets: [{ nodes: '0' }] };
const PAUSE = { name: 'pause', image: 'registry.k8s.io/pause:3.9' };

export const conditionOf = (object: Status, type: string) =>
  object?.status?.conditions?.find((one: Status) => one.type === type);

function workload(kind: string, name: string, spec: object) {
  const labels = { app: name };
  const template = { metadata: { labels }, spec: { containers: [PAUSE], ...spec } };
  const metadata = { name, namespace: 'default' };
  return { apiVersion: 'apps/v1', kind, metadata, spec: { selector: { matchLabels: labels }, template } };
}

export function imageScene(sandbox: Sandbox, waiting: { timeoutMs?: number; intervalMs?: number } = {}) {
  const until = <T>(what: string, check: () => Promise<T>) => sandbox.waitFor(what, check, waiting);
  const ofPool = (path: string, pool: string) => sandbox.list(`${path}?labelSelector=${POOL}%3D${pool}`);
  const classOf = (name: string) => sandbox.get(`${CLASSES}/${name}`);
  const claimsOf = async (pool: string) =>
    (await ofPool('/apis/karpenter.sh/v1/nodeclaims', pool)).sort((a, b) =>
      a.metadata.creationTimestamp.localeCompare(b.metadata.creationTimestamp),
    );
  /** The reason for each claim of the pool, oldest first. */
  const driftOf = async (pool: string) => (await claimsOf(pool)).map((claim) => conditionOf(claim, 'Drifted')?.reason);
  const untilEqual = (what: string, read: () => Promise<unknown>, wanted: unknown) =>
    until(`${what} to be ${JSON.stringify(wanted)}`, async () => {
      const found = await read();
      if (!isDeepStrictEqual(found, wanted)) throw new Error(`It is ${JSON.stringify(found)}.`);
      return true;
    });
  const initializedNodes = async (pool: string) =>
    (await ofPool('/api/v1/nodes', pool)).filter(({ metadata }) => metadata.labels['karpenter.sh/initialized']);

  return {
    classOf,
    claimsOf,
    driftOf,
    editClass: (name: string, spec: object) => sandbox.patch(`${CLASSES}/${name}`, { spec }),
    holdDefaultPool: () => sandbox.patch(`${POOLS}/default`, { spec: { disruption: HOLD } }),
    addDaemonSet: (name: string) =>
      sandbox.apply(workload('DaemonSet', name, { tolerations: [{ operator: 'Exists' }] })),
    podsOn: (node: string, app: string) =>
      sandbox.list(`/api/v1/pods?fieldSelector=spec.nodeName%3D${node}&labelSelector=app%3D${app}`),

    /** A class, a pool whose budget lets no node go, and a Deployment that needs a node for each pod, all of one name. */
    async addPool(name: string, { alias, ...spec }: { alias?: string; [field: string]: unknown }) {
      const { from, clusterName } = sandbox.options;
      const [nodeClass, pool] = gettingStartedObjects(from, clusterName, alias) as Status[];
      const metadata = { name };
      const taint = { key: name, effect: 'NoSchedule' };
      const node = pool.spec.template.spec;
      const template = { spec: { ...node, nodeClassRef: { ...node.nodeClassRef, name }, taints: [taint] } };
      const alone = { labelSelector: { matchLabels: { app: name } }, topologyKey: 'kubernetes.io/hostname' };
      const affinity = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [alone] } };
      await sandbox.apply([
        { ...nodeClass, metadata, spec: { ...nodeClass.spec, ...spec } },
        { ...pool, metadata, spec: { template, disruption: { ...pool.spec.disruption, ...HOLD } } },
        workload('Deployment', name, { nodeSelector: { [POOL]: name }, tolerations: [taint], affinity }),
      ]);
    },
    async removePool(name: string) {
      for (const path of [DEPLOYMENTS, POOLS, CLASSES]) await sandbox.remove(`${path}/${name}`);
      await until(`the class ${name} to go`, async () => !(await classOf(name)));
    },
    scale: (pool: string, replicas: number) => sandbox.patch(`${DEPLOYMENTS}/${pool}`, { spec: { replicas } }),

    /** The name of one of the pool's nodes, once it has `count` that are initialized. */
    nodeOf: (pool: string, count = 1): Promise<string> =>
      until(`node ${count} of ${pool}`, async () => (await initializedNodes(pool))[count - 1]?.metadata.name),
    /** The kubelet's minor and the operating system of each node. */
    systemsOf: async (pool: string) =>
      (await ofPool('/api/v1/nodes', pool))
        .map(({ status: { nodeInfo } }) => `${/1\.\d+/.exec(nodeInfo.kubeletVersion)?.[0]} ${nodeInfo.osImage}`)
        .sort(),
    untilDrift: (pool: string, reasons: (string | undefined)[]) =>
      untilEqual(`the drift of ${pool}`, () => driftOf(pool), reasons),
    untilClass: (name: string, type: string, wanted: Record<string, string>) =>
      untilEqual(
        `${type} of ${name}`,
        async () => {
          const condition = conditionOf(await classOf(name), type);
          return Object.fromEntries(Object.keys(wanted).map((key) => [key, condition?.[key]]));
        },
        wanted,
      ),

    async minors() {
      const { AWS_ENDPOINT_URL: endpoint, AWS_REGION: region } = sandbox.env;
      const eks = new EKS({ endpoint, region, credentials: ADMIN_CREDENTIALS });
      const { cluster } = await eks.describeCluster({ name: sandbox.options.clusterName });
      return { apiServer: /1\.\d+/.exec((await sandbox.get('/version')).gitVersion)?.[0], eks: cluster?.version };
    },
  };
}
