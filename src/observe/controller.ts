import { z } from 'zod';
import { Problem } from '../api/problem.ts';
import type { Spec } from '../api/spec.ts';
import type { KubeClient } from '../clients/kube/client.ts';
import { DEPLOYMENTS, formatRef, PODS } from '../clients/kube/resources.ts';
import { conditionsSchema, isTrue, metadataSchema, selectorOf, stringMap, withRaw } from '../clients/kube/schemas.ts';
import { INSTANCE_LABEL } from '../karpenter/helm-marks.ts';
import { strategySchema } from '../karpenter/rendered-controller.ts';

const containerSchema = z.object({
  name: z.string(),
  image: z.string().default(''),
  env: z.array(z.object({ name: z.string(), value: z.string().optional() })).default([]),
});
const podSpecSchema = z.object({
  containers: z.array(containerSchema),
  serviceAccountName: z.string().default('default'),
  nodeName: z.string().optional(),
  hostNetwork: z.boolean().default(false),
});

export const deploymentSchema = withRaw(
  z.object({
    metadata: metadataSchema,
    spec: z.object({
      replicas: z.number().default(1),
      strategy: strategySchema,
      paused: z.boolean().optional(),
      selector: z.object({ matchLabels: stringMap }),
      template: z.object({ spec: podSpecSchema }),
    }),
    status: z.object({
      observedGeneration: z.number().default(0),
      replicas: z.number().default(0),
      updatedReplicas: z.number().default(0),
      availableReplicas: z.number().default(0),
      conditions: conditionsSchema,
    }),
  }),
);

const podSchema = z.object({
  metadata: metadataSchema,
  spec: podSpecSchema,
  status: z.object({
    phase: z.string().optional(),
    startTime: z.string().optional(),
    conditions: conditionsSchema,
    containerStatuses: z
      .array(
        z.object({
          restartCount: z.number().default(0),
          state: z.object({ waiting: z.object({ reason: z.string().optional() }).optional() }).optional(),
        }),
      )
      .default([]),
  }),
});

export type Deployment = z.infer<typeof deploymentSchema>;
type PodSpec = z.infer<typeof podSpecSchema>;
type Container = z.infer<typeof containerSchema>;

export interface ControllerPod {
  name: string;
  image: string;
  nodeName: string | undefined;
  createdAt: string;
  /** When its kubelet took it up. */
  startedAt?: string | undefined;
  ready: boolean;
  restarts: number;
  /** Why it is not running, such as CrashLoopBackOff. */
  trouble: string | undefined;
  /** Literal values only. Admission adds some, such as the region under IRSA. */
  env: Record<string, string>;
}

/** The chart has set this variable in every release, whatever the names and the registry. */
export function controllerContainerOf({ containers }: PodSpec): Container | undefined {
  return containers.find(
    ({ env, image }) => env.some(({ name }) => name === 'KARPENTER_SERVICE') || /karpenter\/controller[:@]/.test(image),
  );
}

export function declaredImageOf(deployment: Deployment): string {
  return controllerContainerOf(deployment.spec.template.spec)?.image ?? '';
}

export function envOf(spec: PodSpec): Record<string, string> {
  const variables = controllerContainerOf(spec)?.env ?? [];
  return Object.fromEntries(variables.flatMap(({ name, value }) => (value === undefined ? [] : [[name, value]])));
}

export function releaseNameOf({ metadata, spec }: Deployment): string {
  const { annotations, name } = metadata;
  return annotations['meta.helm.sh/release-name'] ?? spec.selector.matchLabels[INSTANCE_LABEL] ?? name;
}

export function formatDeployment({ metadata }: Deployment): string {
  return formatRef({ kind: 'Deployment', ...metadata });
}

export async function findController(kube: KubeClient, hints: Spec['karpenter']): Promise<Deployment> {
  const matches = (deployment: Deployment): boolean =>
    controllerContainerOf(deployment.spec.template.spec) !== undefined &&
    (hints.releaseName === undefined || releaseNameOf(deployment) === hints.releaseName);
  const search = async (labelSelector?: string): Promise<Deployment[]> => {
    const found: Deployment[] = [];
    const collection = { ...DEPLOYMENTS, namespace: hints.namespace };
    for await (const page of kube.pages(collection, deploymentSchema, { labelSelector }))
      found.push(...page.filter(matches));
    return found;
  };
  const labelled = await search('app.kubernetes.io/name=karpenter');
  const [only, ...others] = labelled.length > 0 ? labelled : await search();
  if (only && others.length === 0) return only;
  throw new Problem({
    code: 'KarpenterNotFound',
    object: hints.namespace ? `Namespace ${hints.namespace}` : 'The cluster',
    cause: only
      ? `It has several Karpenter controllers: ${[only, ...others].map(formatDeployment).join(', ')}`
      : `No Deployment ${hints.releaseName ? `of the release ${hints.releaseName} ` : ''}runs Karpenter's controller`,
    remedy: 'Check the context, or set spec.karpenter.namespace and spec.karpenter.releaseName',
  });
}

/** The controller's pods, without those that have ended or are going. */
export async function listControllerPods(kube: KubeClient, deployment: Deployment): Promise<ControllerPod[]> {
  const labelSelector = selectorOf(deployment.spec.selector.matchLabels);
  const pods = await kube.list({ ...PODS, namespace: deployment.metadata.namespace }, podSchema, { labelSelector });
  return pods
    .filter(
      ({ metadata, status }) => !metadata.deletionTimestamp && !['Succeeded', 'Failed'].includes(status.phase ?? ''),
    )
    .filter(({ spec }) => controllerContainerOf(spec))
    .map(({ metadata, spec, status }) => ({
      name: metadata.name,
      image: controllerContainerOf(spec)?.image ?? '',
      nodeName: spec.nodeName,
      createdAt: metadata.creationTimestamp,
      startedAt: status.startTime,
      ready: isTrue(status.conditions, 'Ready'),
      restarts: status.containerStatuses.reduce((sum, { restartCount }) => sum + restartCount, 0),
      trouble:
        status.containerStatuses.map(({ state }) => state?.waiting?.reason).find(Boolean) ??
        status.conditions.find(({ type, status }) => type === 'PodScheduled' && status === 'False')?.message,
      env: envOf(spec),
    }));
}
