import { z } from 'zod';
import type { KubeClient } from '../../../clients/kube/client.ts';
import { DISRUPTION_BUDGETS } from '../../../clients/kube/resources.ts';
import { metadataSchema, stringMap } from '../../../clients/kube/schemas.ts';
import { meetsAll, requirementSchema, requirementsFrom } from '../../../karpenter/requirements.ts';
import { formatPod, type Pod } from './pods.ts';

const count = z.number().default(0);

export const budgetSchema = z.object({
  metadata: metadataSchema,
  spec: z
    .object({
      selector: z
        .object({ matchLabels: stringMap, matchExpressions: z.array(requirementSchema).default([]) })
        .nullish(),
      unhealthyPodEvictionPolicy: z.string().optional(),
    })
    .prefault({}),
  status: z
    .object({ observedGeneration: count, disruptionsAllowed: count, currentHealthy: count, desiredHealthy: count })
    .prefault({}),
});

type Budget = z.infer<typeof budgetSchema>;

function covers({ spec: { selector } }: Budget, { labels }: Pod): boolean {
  return !!selector && meetsAll(labels, [...requirementsFrom(selector.matchLabels), ...selector.matchExpressions]);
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
