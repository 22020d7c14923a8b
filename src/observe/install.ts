import semver from 'semver';
import { z } from 'zod';
import { Problem } from '../api/problem.ts';
import type { Spec } from '../api/spec.ts';
import type { KubeClient } from '../clients/kube/client.ts';
import { unlessStatus } from '../clients/kube/errors.ts';
import { CONFIG_MAPS, DISRUPTION_BUDGETS, SERVICE_ACCOUNTS, SERVICES } from '../clients/kube/resources.ts';
import { jsonObject, metadataSchema, stringMap, withRaw } from '../clients/kube/schemas.ts';
import { versionOfImage } from '../karpenter/image.ts';
import { CONTROLLER_CHART } from '../karpenter/names.ts';
import { hasReached } from '../karpenter/releases.ts';
import { rebuildValues } from '../karpenter/values/index.ts';
import type { JsonObject } from '../lib/json.ts';
import {
  declaredImageOf,
  envOf,
  findController,
  formatDeployment,
  listControllerPods,
  releaseNameOf,
  type ControllerPod,
  type Deployment,
} from './controller.ts';
import { observeControllerOwner, type ControllerOwnership } from './owners.ts';
import type { ReleaseFacts } from './release.ts';

const serviceSchema = withRaw(
  z.object({
    metadata: metadataSchema,
    spec: z.object({ ports: z.array(z.object({ name: z.string().optional(), port: z.number() })).default([]) }),
  }),
);
const serviceAccountSchema = withRaw(z.object({ metadata: metadataSchema }));
const SERVICE_MONITORS = { apiVersion: 'monitoring.coreos.com/v1', kind: 'ServiceMonitor', plural: 'servicemonitors' };
const CONFIG_MAP_NAMES = ['karpenter-global-settings', 'config-logging'];

export interface Settings {
  clusterName: string | undefined;
  interruptionQueue: string | undefined;
  defaultInstanceProfile: string | undefined;
  region: string | undefined;
  webhookEnabled: boolean;
}

export interface Install {
  namespace: string;
  releaseName: string;
  /** The chart's full name: that of the Deployment and the Service. */
  fullName: string;
  /** The oldest version that a ready pod runs. */
  version: string;
  /** The version in the Deployment, which differs from `version` during a rollout. */
  declaredVersion: string;
  deployment: Deployment;
  pods: ControllerPod[];
  service: z.infer<typeof serviceSchema> | undefined;
  serviceAccount: { name: string; roleArn: string | undefined };
  settings: Settings;
  /** Absent for rendered manifests and under Argo CD. */
  release: ReleaseFacts | undefined;
  ownership: Omit<ControllerOwnership, 'release'>;
  /** The user's values: the release's or the owner's, or else rebuilt from the live objects. */
  values: JsonObject;
  /** The chart version that `values` are written for. */
  valuesVersion: string;
  /** What the live objects hold that rebuilt values cannot say. */
  inexpressible: string[];
}

export async function observeInstall(kube: KubeClient, hints: Spec['karpenter']): Promise<Install> {
  const deployment = await findController(kube, hints);
  const { name: fullName, namespace = '' } = deployment.metadata;
  const releaseName = releaseNameOf(deployment);
  const accountName = deployment.spec.template.spec.serviceAccountName;
  const serviceName = envOf(deployment.spec.template.spec).KARPENTER_SERVICE ?? fullName;
  const [pods, { release, ...ownership }, service, account, configMaps] = await Promise.all([
    listControllerPods(kube, deployment),
    observeControllerOwner(kube, deployment, releaseName, hints.managedBy),
    kube.get({ ...SERVICES, namespace, name: serviceName }, serviceSchema),
    kube.get({ ...SERVICE_ACCOUNTS, namespace, name: accountName }, serviceAccountSchema),
    readConfigMaps(kube, namespace),
  ]);
  const versions = versionsOf(deployment, pods, release);
  const rebuild = async (): Promise<InstallValues> => {
    // The budget's name is a value of its own, whose default is the chart's name whatever the release's.
    const [namedBudget, defaultBudget, serviceMonitor] = await Promise.all([
      kube.get({ ...DISRUPTION_BUDGETS, namespace, name: fullName }, jsonObject),
      kube.get({ ...DISRUPTION_BUDGETS, namespace, name: CONTROLLER_CHART }, jsonObject),
      unlessStatus([403], kube.get({ ...SERVICE_MONITORS, namespace, name: fullName }, jsonObject)),
    ]);
    const live = {
      deployment: deployment.raw,
      serviceAccount: account?.raw,
      service: service?.raw,
      podDisruptionBudget: namedBudget ?? defaultBudget,
      serviceMonitor,
    };
    const version = versions.declaredVersion;
    return { ...rebuildValues({ version, releaseName, configMaps, ...live }), valuesVersion: version };
  };
  return {
    namespace,
    releaseName,
    fullName,
    ...versions,
    deployment,
    pods,
    service,
    serviceAccount: { name: accountName, roleArn: account?.metadata.annotations['eks.amazonaws.com/role-arn'] },
    settings: settingsOf(deployment, pods, configMaps['karpenter-global-settings'] ?? {}, versions.declaredVersion),
    release,
    ownership,
    ...(declaredValues({ release, ...ownership }, versions.declaredVersion) ?? (await rebuild())),
  };
}

type InstallValues = Pick<Install, 'values' | 'valuesVersion' | 'inexpressible'>;

/** Undefined unless all of the user's values can be read in one place. */
function declaredValues({ release, delivery }: ControllerOwnership, version: string): InstallValues | undefined {
  if (release?.chartName === CONTROLLER_CHART)
    return { values: release.values, valuesVersion: release.chartVersion, inexpressible: [] };
  return delivery.values && { values: delivery.values, valuesVersion: version, inexpressible: [] };
}

async function readConfigMaps(kube: KubeClient, namespace: string): Promise<Record<string, Record<string, string>>> {
  const read = async (name: string): Promise<[string, Record<string, string>][]> => {
    const found = await kube.get({ ...CONFIG_MAPS, namespace, name }, z.object({ data: stringMap }));
    return found ? [[name, found.data]] : [];
  };
  return Object.fromEntries((await Promise.all(CONFIG_MAP_NAMES.map(read))).flat());
}

function versionsOf(
  deployment: Deployment,
  pods: ControllerPod[],
  release: ReleaseFacts | undefined,
): Pick<Install, 'version' | 'declaredVersion'> {
  const image = declaredImageOf(deployment);
  const declaredVersion = versionOfImage(image, release?.chartDefaults);
  if (declaredVersion === undefined) {
    throw new Problem({
      code: 'KarpenterNotFound',
      object: formatDeployment(deployment),
      cause: `Its image, ${image}, does not say which release it is`,
      remedy: 'Give the image a tag that starts with the release, such as 0.37.8',
    });
  }
  const running = pods
    .filter(({ ready }) => ready)
    .flatMap((pod) => versionOfImage(pod.image, release?.chartDefaults) ?? []);
  return { version: running.sort(semver.compare)[0] ?? declaredVersion, declaredVersion };
}

function settingsOf(
  deployment: Deployment,
  pods: ControllerPod[],
  configMap: Record<string, string>,
  version: string,
): Settings {
  const env = { ...pods[0]?.env, ...envOf(deployment.spec.template.spec) };
  // The ConfigMap beats the variables in the one release that reads both, and is ignored after it.
  const legacy = hasReached(version, 'beta') ? {} : configMap;
  const firstOf = (...candidates: (string | undefined)[]): string | undefined => candidates.find(Boolean);
  return {
    clusterName: firstOf(legacy['aws.clusterName'], env.CLUSTER_NAME),
    interruptionQueue: firstOf(legacy['aws.interruptionQueueName'], env.INTERRUPTION_QUEUE),
    defaultInstanceProfile: firstOf(legacy['aws.defaultInstanceProfile']),
    region: firstOf(env.AWS_REGION, env.AWS_DEFAULT_REGION),
    webhookEnabled: env.WEBHOOK_PORT !== undefined && env.DISABLE_WEBHOOK !== 'true',
  };
}
