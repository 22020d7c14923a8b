import { specSchema } from '../../../src/api/spec.ts';
import { currentStep, pendingSteps, planningInputsOf, type RunRecord } from '../../../src/engine/record.ts';
import { finishStep, startStep } from '../../../src/engine/transitions.ts';
import * as step from '../../../src/features/steps.ts';

export const START = new Date('2026-01-01T00:00:00Z');
export const later = (minutes: number) => new Date(START.getTime() + minutes * 60_000);

/** A run in its hop to 1.0.14, with one more hop ahead, that has come to the step of that kind. */
export function runAt(kind: string): RunRecord {
  const version = '1.0.14';
  const steps = [
    step.backUp.plan(version, { version: '0.37.8', awsFiles: {} }),
    step.checkExpiry.plan(version, {}),
    step.applyCrds.plan(version, { version, digest: '', release: { name: 'karpenter-crd', namespace: 'karpenter' } }),
    step.upgradeController.plan(version, { version, digest: '', isTarget: false }),
    step.verifyRollout.plan(version, { version }),
    step.verifyObjects.plan(version, { version }),
    step.soak.plan(version, { duration: '1m' }),
    step.backUp.plan('1.1.10', { version, awsFiles: {} }),
  ];
  const record = {
    ...{ runId: 'run-1', requestedVersion: '1.1', currentVersion: '0.37.8', notes: {}, heldNodes: 0 },
    plannedFor: planningInputsOf(specSchema.parse({ targetVersion: '1.1' })),
    steps: pendingSteps(steps, 'hop'),
    openHop: { component: 'Karpenter', version },
  } as RunRecord;
  startStep(record, record.steps[0]!, START);
  while (currentStep(record)!.kind !== kind) finishStep(record, currentStep(record)!, undefined, START);
  return record;
}

/** The same run between its two hops. */
export function runAtGate(): RunRecord {
  const record = runAt('Soak');
  finishStep(record, currentStep(record)!, undefined, START);
  return record;
}
