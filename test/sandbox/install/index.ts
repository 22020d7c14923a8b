import type { V1Deployment, V1Node, V1Pod } from '@kubernetes/client-node';
import type { Api } from '../cluster/api.ts';
import { gettingStartedObjects } from '../karpenter/defaults.ts';
import { NODE_GROUP_LABEL } from '../kubelet/machines.ts';
import { waitFor } from '../wait.ts';
import type { Site } from '../world.ts';
import { type Installation, installChart, pointConversionAt } from './chart.ts';
import { WORKLOAD_PATH, workloadObjects } from './workload.ts';

const FAILED_STARTS = 4;

/** Follows the getting-started guide, from the chart to a workload on Karpenter's nodes. */
export async function installKarpenter(site: Site, api: Api, installation: Installation, name: string): Promise<void> {
  const { options, controlPlane, lifetime, progress } = site;
  const { signal } = lifetime;
  const { namespace } = options;
  const deployment = `/apis/apps/v1/namespaces/${namespace}/deployments/${name}`;

  progress(`Installing Karpenter ${options.from} in namespace ${namespace} (${options.install})`);
  if (!(await api.get(`/api/v1/namespaces/${namespace}`))) {
    await api.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } });
  }
  const installed = installChart(installation).catch(lifetime.fail);
  await waitFor("Karpenter's Deployment", () => api.get(deployment), { signal });
  await pointConversionAt(api, { namespace, name });
  // Its garbage collector looks for new kinds only twice a minute, so it starts after the CRDs exist.
  controlPlane.startControllerManager();
  await installed;
  await waitFor('Karpenter to be ready', () => isKarpenterReady(site, api, deployment), { signal });

  progress(`Launching ${options.nodes} nodes for the workload`);
  for (const object of [
    ...gettingStartedObjects(options.from, options.clusterName, options.alias),
    ...workloadObjects(options.nodes),
  ]) {
    // An admission webhook fails until the API server has seen its certificate.
    await waitFor('the default objects to be accepted', () => api.create(object), { signal });
  }
  await waitFor(
    'the workload to run',
    async () => (await isRolledOut(api, WORKLOAD_PATH)) && areNodesInitialized(api),
    {
      signal,
    },
  );
}

async function isRolledOut(api: Api, path: string): Promise<boolean> {
  const { spec, status } = await api.send<V1Deployment>('GET', path);
  return (status?.availableReplicas ?? 0) === spec?.replicas;
}

async function isKarpenterReady({ options, lifetime }: Site, api: Api, deployment: string): Promise<boolean> {
  if (await isRolledOut(api, deployment)) return true;
  const pods = await api.list<V1Pod>(`/api/v1/namespaces/${options.namespace}/pods`);
  const failing = pods
    .flatMap((pod) => pod.status?.containerStatuses ?? [])
    .find(({ state, restartCount }) => {
      return restartCount >= FAILED_STARTS || state?.waiting?.reason === 'ImagePullBackOff';
    });
  const cause = failing?.lastState?.terminated?.message ?? failing?.state?.waiting?.message;
  if (failing) lifetime.fail(new Error(`Karpenter does not start: ${cause}`));
  throw new Error(pods.map(describe).join('; ') || 'it has no pods');
}

function describe({ metadata, status }: V1Pod): string {
  const waiting = status?.containerStatuses?.[0]?.state?.waiting?.message;
  const unmet = status?.conditions?.find((condition) => condition.status !== 'True');
  return `${metadata?.name}: ${waiting ?? unmet?.message ?? (unmet ? `not ${unmet.type}` : status?.phase)}`;
}

async function areNodesInitialized(api: Api): Promise<boolean> {
  const selector = encodeURIComponent(`!${NODE_GROUP_LABEL},karpenter.sh/initialized!=true`);
  return (await api.list<V1Node>(`/api/v1/nodes?labelSelector=${selector}`)).length === 0;
}
