import { z } from 'zod';

/** One term of a pool's requirements, a pod's node affinity or a label selector. */
export const requirementSchema = z.object({
  key: z.string(),
  operator: z.string(),
  values: z.array(z.string()).optional(),
});

export type Requirement = z.infer<typeof requirementSchema>;
export type Labels = Record<string, string>;

const OPERATORS: Record<string, (value: string | undefined, values: string[]) => boolean> = {
  In: (value, values) => value !== undefined && values.includes(value),
  NotIn: (value, values) => value === undefined || !values.includes(value),
  Exists: (value) => value !== undefined,
  DoesNotExist: (value) => value === undefined,
  Gt: (value, [bound]) => Number(value) > Number(bound),
  Gte: (value, [bound]) => Number(value) >= Number(bound),
  Lt: (value, [bound]) => Number(value) < Number(bound),
  Lte: (value, [bound]) => Number(value) <= Number(bound),
};

export function meetsAll(labels: Labels, requirements: readonly Requirement[]): boolean {
  return requirements.every(({ key, operator, values = [] }) => OPERATORS[operator]?.(labels[key], values) ?? false);
}

export function requirementsFrom(labels: Labels): Requirement[] {
  return Object.entries(labels).map(([key, value]) => ({ key, operator: 'In', values: [value] }));
}

/** A label selector, as a NetworkPolicy or a PodDisruptionBudget has one. */
export const selectorSchema = z.object({
  matchLabels: z.record(z.string(), z.string()).default({}),
  matchExpressions: z.array(requirementSchema).default([]),
});

export function selects({ matchLabels, matchExpressions }: z.infer<typeof selectorSchema>, labels: Labels): boolean {
  return meetsAll(labels, [...requirementsFrom(matchLabels), ...matchExpressions]);
}
