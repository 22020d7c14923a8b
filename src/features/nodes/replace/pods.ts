import { z } from 'zod';
import type { KubeClient } from '../../../clients/kube/client.ts';
import { PODS } from '../../../clients/kube/resources.ts';
import { conditionsSchema, isTrue, metadataSchema, stringMap } from '../../../clients/kube/schemas.ts';
import { DO_NOT_DISRUPT } from '../../../karpenter/names.ts';
import { meetsAll, requirementSchema, requirementsFrom, type Labels } from '../../../karpenter/requirements.ts';
import { DO_NOT_EVICT } from '../../../karpenter/retired-keys.ts';
import { millisecondsOf } from '../../../lib/units.ts';

const CORDON_TAINT = 'node.kubernetes.io/unschedulable';

const termsSchema = z.array(z.object({ matchExpressions: z.array(requirementSchema).default([]) }));
const requiredSchema = z.object({ nodeSelectorTerms: termsSchema }).optional();

export const podSchema = z
  .object({
    metadata: metadataSchema.extend({ ownerReferences: z.array(z.object({ kind: z.string() })).default([]) }),
    spec: z.object({
      nodeSelector: stringMap,
      affinity: z
        .object({
          nodeAffinity: z.object({ requiredDuringSchedulingIgnoredDuringExecution: requiredSchema }).optional(),
        })
        .optional(),
      tolerations: z.array(z.object({ key: z.string().optional(), effect: z.string().optional() })).default([]),
    }),
    status: z
      .object({ phase: z.string().default('Pending'), startTime: z.string().optional(), conditions: conditionsSchema })
      .prefault({}),
  })
  .transform(({ metadata, spec, status }) => {
    const required = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
    return {
      ...metadata,
      namespace: metadata.namespace ?? '',
      phase: status.phase,
      ready: isTrue(status.conditions, 'Ready'),
      startedAt: status.startTime,
      belongsToNode:
        'kubernetes.io/config.mirror' in metadata.annotations ||
        metadata.ownerReferences.some(({ kind }) => kind === 'DaemonSet' || kind === 'Node'),
      ignoresCordon: spec.tolerations.some(
        ({ key, effect }) => (!key || key === CORDON_TAINT) && (!effect || effect === 'NoSchedule'),
      ),
      /** A node must meet all of one of these lists. */
      nodeChoices: (required?.nodeSelectorTerms ?? [{ matchExpressions: [] }]).map(({ matchExpressions }) => [
        ...requirementsFrom(spec.nodeSelector),
        ...matchExpressions,
      ]),
    };
  });

export type Pod = z.infer<typeof podSchema>;

/** The pods that must leave before the node may. The API server's cache is indexed by node, and etcd is not. */
export async function podsToMove(kube: KubeClient, node: string): Promise<Pod[]> {
  const pods = await kube.list(PODS, podSchema, { fieldSelector: `spec.nodeName=${node}`, cached: true });
  return pods
    .filter(({ belongsToNode, phase }) => !belongsToNode && phase !== 'Succeeded' && phase !== 'Failed')
    .sort((a, b) => (formatPod(a) < formatPod(b) ? -1 : 1));
}

export function formatPod({ namespace, name }: Pod): string {
  return `Pod ${namespace}/${name}`;
}

/** The annotation that forbids evicting the pod now. Newer releases also take a duration from the pod's start. */
export function protectionOf({ annotations, startedAt, deletionTimestamp }: Pod, now: Date): string | undefined {
  if (deletionTimestamp) return undefined;
  const protectedForMs = millisecondsOf(annotations[DO_NOT_DISRUPT]?.match(/^[\d.hms]+$/)?.[0] ?? '');
  const ageMs = startedAt ? now.getTime() - Date.parse(startedAt) : 0;
  if (protectedForMs > 0 && ageMs < protectedForMs) return DO_NOT_DISRUPT;
  return [DO_NOT_DISRUPT, DO_NOT_EVICT].find((key) => annotations[key] === 'true');
}

/** The labels by which the pod would refuse a node that has these; none when it may run there. */
export function unmetKeysOf({ nodeChoices }: Pod, labels: Labels): string[] {
  if (nodeChoices.some((choice) => meetsAll(labels, choice))) return [];
  const unmet = nodeChoices.flat().filter((requirement) => !meetsAll(labels, [requirement]));
  return [...new Set(unmet.map(({ key }) => key))];
}
