import { z } from 'zod';
import { DO_NOT_DISRUPT, POOL_LABEL, PROVISIONER_LABEL } from './names.ts';
import { requirementSchema } from './requirements.ts';

// Labels, annotations and taints that workloads rely on, and that a later release stops honouring.

export const DO_NOT_EVICT = 'karpenter.sh/do-not-evict';
export const DO_NOT_CONSOLIDATE = 'karpenter.sh/do-not-consolidate';
export const OLD_DISRUPTION_TAINT = 'karpenter.sh/disruption';
export const DISRUPTED_TAINT = 'karpenter.sh/disrupted';
/** The nodes of a NodePool do not have these. */
const ALPHA_LABELS = [PROVISIONER_LABEL, 'karpenter.k8s.aws/instance-pods'];

export type RetiredKeyUse = 'do-not-evict' | 'needs-alpha-label' | 'avoids-alpha-label' | 'old-taint';

const expressionsSchema = z.array(requirementSchema).default([]);
const termsSchema = z.object({ nodeSelectorTerms: z.array(z.object({ matchExpressions: expressionsSchema })) });

/** The parts of a pod's spec that decide which nodes it may run on. */
export const placementSchema = z.object({
  nodeSelector: z.record(z.string(), z.string()).default({}),
  tolerations: z.array(z.object({ key: z.string().optional(), effect: z.string().optional() })).default([]),
  affinity: z
    .object({
      nodeAffinity: z.object({ requiredDuringSchedulingIgnoredDuringExecution: termsSchema.optional() }).optional(),
    })
    .optional(),
});

/** The parts of a pod or a pod template that can name those keys. */
export const podTemplateSchema = z.object({
  metadata: z.object({ annotations: z.record(z.string(), z.string()).nullish() }).prefault({}),
  spec: placementSchema.prefault({}),
});
type PodTemplate = z.infer<typeof podTemplateSchema>;
type Term = z.infer<typeof expressionsSchema>;

export function reliancesOf({ metadata, spec }: PodTemplate): RetiredKeyUse[] {
  const required = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  const terms = required?.nodeSelectorTerms.map(({ matchExpressions }) => matchExpressions) ?? [];
  const annotations = metadata.annotations ?? {};
  const found: Record<RetiredKeyUse, boolean> = {
    'do-not-evict': annotations[DO_NOT_EVICT] === 'true' && annotations[DO_NOT_DISRUPT] !== 'true',
    'needs-alpha-label': needsAlphaLabel(spec.nodeSelector, terms),
    'avoids-alpha-label': terms.some(avoidsAlphaLabelAlone),
    'old-taint': !tolerates(spec, DISRUPTED_TAINT) && spec.tolerations.some(({ key }) => key === OLD_DISRUPTION_TAINT),
  };
  return (Object.keys(found) as RetiredKeyUse[]).filter((reliance) => found[reliance]);
}

const isNegative = ({ operator }: Term[number]): boolean => operator === 'DoesNotExist' || operator === 'NotIn';

/** Terms are alternatives, so one that does without the labels is enough. */
function needsAlphaLabel(nodeSelector: Record<string, string>, terms: Term[]): boolean {
  const needs = (term: Term): boolean => term.some((rule) => ALPHA_LABELS.includes(rule.key) && !isNegative(rule));
  return ALPHA_LABELS.some((label) => label in nodeSelector) || (terms.length > 0 && terms.every(needs));
}

function avoidsAlphaLabelAlone(term: Term): boolean {
  const avoids = term.some((rule) => rule.key === PROVISIONER_LABEL && isNegative(rule));
  return avoids && !term.some(({ key }) => key === POOL_LABEL);
}

/** Whether the pod may be scheduled in spite of a NoSchedule taint with this key. */
export function tolerates({ tolerations }: PodTemplate['spec'], taint: string): boolean {
  return tolerations.some(({ key, effect }) => (!key || key === taint) && (!effect || effect === 'NoSchedule'));
}
