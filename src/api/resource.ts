import { z } from 'zod';
import { specSchema } from './spec.ts';
import { statusSchema } from './status.ts';

export const GROUP = 'karpenter-upgrade.dev';
export const API_VERSION = `${GROUP}/v1alpha1`;
export const KIND = 'KarpenterUpgrade';
export const PLURAL = 'karpenterupgrades';

export const FINALIZER = `${GROUP}/finalizer`;
export const RETRY_ANNOTATION = `${GROUP}/retry`;
/** On a resource: the namespace that holds its record and backups, whose operator alone acts on it. */
export const OPERATOR_ANNOTATION = `${GROUP}/operator-namespace`;
/** On all that a run makes: Secrets, probes, Helm revisions. */
export const RUN_LABEL = `${GROUP}/run`;
/** On the nodes whose do-not-disrupt annotation is ours to lift. Its value is the run's id. */
export const HOLD_LABEL = `${GROUP}/held-by`;
/** On the probe's pool, pod and node. It is also the key of the taint that keeps other pods off that node. */
export const PROBE_LABEL = `${GROUP}/probe`;
/** On a node that a run has cordoned to replace it. Its value is the time, in seconds since 1970. */
export const CORDON_LABEL = `${GROUP}/cordoned-at`;

export const UPGRADES = { apiVersion: API_VERSION, kind: KIND, plural: PLURAL };
export const DEFAULT_OPERATOR_NAMESPACE = 'karpenter-upgrade';

export const karpenterUpgradeSchema = z.object({
  metadata: z.object({
    name: z.string(),
    uid: z.string(),
    resourceVersion: z.string(),
    generation: z.number(),
    creationTimestamp: z.string(),
    deletionTimestamp: z.string().optional(),
    finalizers: z.array(z.string()).default([]),
    labels: z.record(z.string(), z.string()).default({}),
    annotations: z.record(z.string(), z.string()).default({}),
  }),
  spec: specSchema,
  status: statusSchema.prefault({}),
});

export type KarpenterUpgrade = z.infer<typeof karpenterUpgradeSchema>;
