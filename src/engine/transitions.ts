import { z } from 'zod';
import type { StepTraits } from '../features/step.ts';
import { stepOfKind } from '../features/catalogue.ts';
import { timestampOf } from '../lib/units.ts';
import { currentStep, endRun, isOfHop, isRollingBack, stepsOfOpenHop, type RunRecord, type RunStep } from './record.ts';

// How a record changes as its steps start and end. Nothing here reads or writes the world.

const isBegun = ({ state }: RunStep): boolean => state !== 'Pending';
const isDone = ({ state }: RunStep): boolean => state === 'Done';
const traitsOf = ({ kind }: RunStep): StepTraits => stepOfKind(kind);

/** The next step belongs to a hop that has not passed its gate. */
export function isAtGate(record: RunRecord): boolean {
  return record.openHop === undefined && currentStep(record)?.part === 'hop';
}

/** No hop is open, and none of the last steps is half done. The next run can take over a release of the nodes. */
export function isBetweenHops(record: RunRecord): boolean {
  if (record.openHop) return false;
  const step = currentStep(record);
  if (step && (step.part === 'hop' || traitsOf(step).hold === 'ends')) return true;
  return record.steps.every((other) => other.part === 'hop' || !isBegun(other));
}

/** The step in progress, if another goal may take over in the middle of it. */
export function interruptibleStep(record: RunRecord): RunStep | undefined {
  const step = currentStep(record);
  return step && traitsOf(step).interruptible ? step : undefined;
}

/** The open hop may have made held nodes drift. Released, they would all be replaced, whatever their workloads do. */
export function hasDriftedNodes(record: RunRecord): boolean {
  return stepsOfOpenHop(record).some((step) => traitsOf(step).driftsNodes && isBegun(step));
}

/** Nodes that were replaced count too: planning the hop again would replace their successors. */
export function hasChangedKarpenter(record: RunRecord): boolean {
  return stepsOfOpenHop(record).some((step) => {
    const { skew, replacesNodes, driftsNodes } = traitsOf(step);
    return (replacesNodes && isDone(step)) || ((skew === 'starts' || driftsNodes || !step.reversible) && isBegun(step));
  });
}

/** Whether stopping for good now would leave Karpenter, its CRDs and its rights in step with each other. */
export function isAtSafePoint(record: RunRecord): boolean {
  const step = currentStep(record);
  if (step?.part === 'undo') return traitsOf(step).interruptible === true;
  if (step?.part === 'finishing') return step.reversible || step.state === 'Pending';
  const steps = stepsOfOpenHop(record);
  const isVerified = steps.some((other) => traitsOf(other).skew === 'ends' && isDone(other));
  return isVerified || !steps.some((other) => traitsOf(other).skew === 'starts' && isBegun(other));
}

/** The open hop, or its rollback, has made some of its changes to the controller and the CRDs, but not all. */
export function isHalfDone(record: RunRecord): boolean {
  const changes = stepsOfOpenHop(record).filter((step) => traitsOf(step).skew === 'starts');
  if (isRollingBack(record)) {
    const isRestored = record.steps.some(
      (step) => step.part === 'undo' && traitsOf(step).skew === 'ends' && isDone(step),
    );
    return changes.some(isBegun) && !isRestored;
  }
  // A step that waits for an owner has changed nothing itself.
  return changes.some(record.waitingFor?.owner ? isDone : isBegun) && !changes.every(isDone);
}

/** A step of the open hop whose result is older than it is good for. */
export function expiredStep(record: RunRecord, now: Date): RunStep | undefined {
  const done = stepsOfOpenHop(record).filter(isDone);
  if (isRollingBack(record) || done.some((step) => traitsOf(step).provesRollout)) return undefined;
  return done.find(
    (step) => now.getTime() - Date.parse(step.finishedAt ?? '') > (traitsOf(step).goodForMs ?? Infinity),
  );
}

/** The finished steps of the open hop whose results this one depends on, and that someone may have undone. */
export function guardsOf(record: RunRecord, step: RunStep): RunStep[] {
  const { skew, provesRollout } = traitsOf(step);
  const applies = ({ guards }: StepTraits): boolean =>
    skew === 'starts' ? guards !== undefined : provesRollout === true && guards === 'rollout';
  return step.part === 'hop' ? stepsOfOpenHop(record).filter((other) => isDone(other) && applies(traitsOf(other))) : [];
}

export function startStep(record: RunRecord, step: RunStep, now: Date): void {
  step.state = 'Running';
  step.startedAt = timestampOf(now);
  const { hold } = traitsOf(step);
  if (hold) record.holding = hold === 'starts';
}

/** Starts the next step too, so that both take one write. */
export function finishStep(record: RunRecord, step: RunStep, note: string | undefined, now: Date): void {
  Object.assign(step, { state: 'Done', message: note, finishedAt: timestampOf(now) });
  if (traitsOf(step).provesRollout) record.currentVersion = z.object({ version: z.string() }).parse(step.args).version;

  const next = currentStep(record);
  if (next?.part === step.part && isOfHop(next, { component: step.component, version: step.hop }))
    return startStep(record, next, now);
  if (isRollingBack(record)) {
    for (const undone of stepsOfOpenHop(record).filter(({ state }) => state === 'Done')) undone.state = 'Undone';
  }
  record.openHop = undefined;
  if (!next) endRun(record, isRollingBack(record) ? 'RolledBack' : 'Succeeded', now);
}
