import { z } from 'zod';
import type { KubeClient } from '../../../clients/kube/client.ts';
import { DISRUPTION_BUDGETS, PODS } from '../../../clients/kube/resources.ts';
import { conditionsSchema, isTrue, metadataSchema } from '../../../clients/kube/schemas.ts';
import { DO_NOT_DISRUPT } from '../../../karpenter/names.ts';
import { meetsAll, requirementsFrom, selectorSchema, selects, type Labels } from '../../../karpenter/requirements.ts';
import { DO_NOT_EVICT, placementSchema, tolerates } from '../../../karpenter/retired-keys.ts';
import { millisecondsOf } from '../../../lib/units.ts';

const CORDON_TAINT = 'node.kubernetes.io/unschedulable';

export const podSchema = z
  .object({
    metadata: metadataSchema.extend({
      ownerReferences: z.array(z.object({ kind: z.string() })).default([]),
    }),
    spec: placementSchema,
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
      ignoresCordon: tolerates(spec, CORDON_TAINT),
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

const count = z.number().default(0);

export const budgetSchema = z.object({
  metadata: metadataSchema,
  spec: z
    .object({ selector: selectorSchema.nullish(), unhealthyPodEvictionPolicy: z.string().optional() })
    .prefault({}),
  status: z
    .object({ observedGeneration: count, disruptionsAllowed: count, currentHealthy: count, desiredHealthy: count })
    .prefault({}),
});

type Budget = z.infer<typeof budgetSchema>;

function covers({ spec: { selector } }: Budget, { labels }: Pod): boolean {
  return !!selector && selects(selector, labels);
}

function sparesUnready({ spec, status }: Budget): boolean {
  const isMet = status.desiredHealthy > 0 && status.currentHealthy >= status.desiredHealthy;
  return spec.unhealthyPodEvictionPolicy === 'AlwaysAllow' || isMet;
}

/**
 * Foretells the API server's answer to each eviction, so that a budget can be named, and is not asked in vain again and
 * again. The API server still decides.
 */
export class Budgets {
  private readonly byNamespace: Map<string | undefined, Budget[]>;
  private readonly spent = new Map<Budget, number>();

  constructor(budgets: Budget[]) {
    this.byNamespace = Map.groupBy(budgets, ({ metadata }) => metadata.namespace);
  }

  static async read(kube: KubeClient): Promise<Budgets> {
    return new Budgets(await kube.list(DISRUPTION_BUDGETS, budgetSchema));
  }

  /** Sets one disruption aside for the pod, or says why there is none. */
  reserve(pod: Pod): string | undefined {
    const covering = (this.byNamespace.get(pod.namespace) ?? []).filter((budget) => covers(budget, pod));
    const [budget] = covering;
    if (!budget || pod.phase === 'Pending') return undefined;
    const names = covering.map(({ metadata }) => `${pod.namespace}/${metadata.name}`).join(', ');
    if (covering.length > 1)
      return `${formatPod(pod)} has several PodDisruptionBudgets (${names}), and Kubernetes evicts no such pod`;
    if (!pod.ready && sparesUnready(budget)) return undefined;
    return this.spend(budget) ? undefined : `PodDisruptionBudget ${names} allows no eviction of ${formatPod(pod)}`;
  }

  private spend(budget: Budget): boolean {
    const { metadata, status } = budget;
    const spent = this.spent.get(budget) ?? 0;
    this.spent.set(budget, spent + 1);
    return status.observedGeneration >= (metadata.generation ?? 0) && spent < status.disruptionsAllowed;
  }
}
