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

export interface Rollout {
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
