import type { Condition } from './objects.ts';

interface WithConditions {
  status?: { conditions?: Condition[] };
}

/** By type; null removes the condition. */
export type ConditionChanges = Record<string, Omit<Condition, 'type'> | null>;

export const TRUE = { status: 'True' };
export const UNKNOWN = { status: 'Unknown', reason: 'AwaitingReconciliation' };

export function failed(reason: string, message: string): Omit<Condition, 'type'> {
  return { status: 'False', reason, message };
}

export function conditionOf(object: WithConditions | undefined, type: string): Condition | undefined {
  return object?.status?.conditions?.find((condition) => condition.type === type);
}

export function isTrue(object: WithConditions | undefined, type: string): boolean {
  return conditionOf(object, type)?.status === 'True';
}

/** `Ready`, from the conditions that it depends on. */
export function readiness(dependents: ConditionChanges): Omit<Condition, 'type'> {
  const unhealthy = Object.entries(dependents).filter(([, condition]) => condition?.status !== 'True');
  if (unhealthy.length === 0) return TRUE;
  return {
    status: unhealthy.some(([, condition]) => condition?.status === 'False') ? 'False' : 'Unknown',
    reason: 'UnhealthyDependents',
    message: unhealthy.map(([type, condition]) => `${type}=${condition?.status ?? 'Unknown'}`).join(', '),
  };
}

/** Conditions with nothing new stay as they are, so an unchanged list compares equal. */
export function changeConditions(
  object: WithConditions,
  changes: ConditionChanges,
  standard: boolean,
  observedGeneration?: number,
): Condition[] {
  const conditions = new Map(object.status?.conditions?.map((condition) => [condition.type, condition]));
  const now = new Date().toISOString().replace(/\.\d+/, '');
  for (const [type, change] of Object.entries(changes)) {
    const present = conditions.get(type);
    // One that is handed back is left as it is, with the generation that it was set for.
    if (change === present) continue;
    if (!change) {
      conditions.delete(type);
      continue;
    }
    const lastTransitionTime = (present?.status === change.status && present.lastTransitionTime) || now;
    conditions.set(type, {
      ...(standard && { reason: type, message: '' }),
      ...change,
      type,
      lastTransitionTime,
      ...(observedGeneration && { observedGeneration }),
    });
  }
  return [...conditions.values()];
}
