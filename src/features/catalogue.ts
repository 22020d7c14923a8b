import { Problem } from '../api/problem.ts';
import type { PlannedStep, RunnableStep } from './step.ts';
import * as steps from './steps.ts';

/** A plan holds only these, so a step that `steps.ts` lacks cannot be planned. */
export type RegisteredStep = PlannedStep<(typeof steps)[keyof typeof steps]['kind']>;

const BY_KIND = new Map<string, RunnableStep>(Object.values(steps).map((step) => [step.kind, step]));

export function stepOfKind(kind: string): RunnableStep {
  const step = BY_KIND.get(kind);
  if (step) return step;
  throw new Problem({
    code: 'UnknownStep',
    object: `Step ${kind}`,
    cause: 'A newer release of the operator planned it',
    remedy: 'Run that release until the run has ended',
  });
}
