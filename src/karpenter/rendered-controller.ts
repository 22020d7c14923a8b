import { z } from 'zod';

export const strategySchema = z
  .object({
    type: z.string().default('RollingUpdate'),
    rollingUpdate: z
      .object({
        maxUnavailable: z.union([z.number(), z.string()]).default('25%'),
        maxSurge: z.union([z.number(), z.string()]).default('25%'),
      })
      .prefault({}),
  })
  .prefault({});

interface Rollout {
  replicas: number;
  strategy: z.infer<typeof strategySchema>;
}

/** Whether Kubernetes may stop the last old pod before a new one is ready. */
export function mayStopEveryPod({ replicas, strategy }: Rollout): boolean {
  if (strategy.type === 'Recreate') return replicas > 0;
  const podsOf = (amount: number | string): number =>
    typeof amount === 'number' ? amount : (replicas * parseInt(amount, 10)) / 100;
  const { maxUnavailable, maxSurge } = strategy.rollingUpdate;
  // With no surge, the Deployment controller takes one pod at least, or it could never start.
  const unavailable = Math.max(Math.floor(podsOf(maxUnavailable)), podsOf(maxSurge) === 0 ? 1 : 0);
  return replicas > 0 && unavailable >= replicas;
}

const containerSchema = z.object({
  image: z.string().default(''),
  env: z.array(z.object({ name: z.string(), value: z.coerce.string().optional() })).catch([]),
});
const spreadSchema = z.object({ topologyKey: z.string(), whenUnsatisfiable: z.string() });
const antiAffinitySchema = z.object({
  podAntiAffinity: z.object({ requiredDuringSchedulingIgnoredDuringExecution: z.array(z.unknown()).min(1) }),
});
const deploymentSchema = z.object({
  spec: z.object({
    replicas: z.number().catch(1),
    strategy: strategySchema.catch(strategySchema.parse({})),
    template: z.object({
      metadata: z.object({ labels: z.record(z.string(), z.coerce.string()) }).catch({ labels: {} }),
      spec: z.object({
        containers: z.array(containerSchema),
        hostNetwork: z.boolean().catch(false),
        affinity: antiAffinitySchema.optional().catch(undefined),
        topologySpreadConstraints: z.array(spreadSchema).catch([]),
      }),
    }),
  }),
});

/** What the checks compare between the controller that runs and the one that a hop deploys. */
export interface ControllerShape extends Rollout {
  image: string;
  env: Record<string, string | undefined>;
  podLabels: Record<string, string>;
  hostNetwork: boolean;
  /** Two of its pods cannot share a node, for their ports or their anti-affinity. */
  needsOwnNode: boolean;
  /** The scheduler refuses to crowd the replicas into one zone. */
  insistsOnZones: boolean;
}

/** From the first of these live or rendered objects that is Karpenter's Deployment. */
export function controllerShapeIn(objects: readonly unknown[]): ControllerShape | undefined {
  return objects.flatMap((object) => shapeOf(object) ?? [])[0];
}

function shapeOf(object: unknown): ControllerShape | undefined {
  const spec = deploymentSchema.safeParse(object).data?.spec;
  const pod = spec?.template.spec;
  const container = pod?.containers.find(({ env }) => env.some(({ name }) => name === 'KARPENTER_SERVICE'));
  if (!spec || !pod || !container) return undefined;
  return {
    image: container.image,
    env: Object.fromEntries(container.env.map(({ name, value }) => [name, value])),
    replicas: spec.replicas,
    podLabels: spec.template.metadata.labels,
    strategy: spec.strategy,
    hostNetwork: pod.hostNetwork,
    needsOwnNode: pod.hostNetwork || pod.affinity !== undefined,
    insistsOnZones: pod.topologySpreadConstraints.some(
      ({ topologyKey, whenUnsatisfiable }) =>
        topologyKey === 'topology.kubernetes.io/zone' && whenUnsatisfiable === 'DoNotSchedule',
    ),
  };
}

export function electsLeader(env: ControllerShape['env']): boolean {
  return env.LEADER_ELECT !== 'false' && env.DISABLE_LEADER_ELECTION !== 'true';
}
