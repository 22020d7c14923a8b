// Which state a resource is in. Nothing here reads or writes the world.
import { FINALIZER, RETRY_ANNOTATION, type KarpenterUpgrade } from '../api/resource.ts';
import { goalOf, type Spec } from '../api/spec.ts';
import { planningInputsOf, type RunRecord } from './record.ts';
import type { Summary } from './report.ts';
import { expiredStep, interruptibleStep, isAtGate, isAtSafePoint, isBetweenHops } from './transitions.ts';

export type State =
  /** No run is under way, and the spec asks for one. */
  | 'NotStarted'
  /** The target was met without a run, or the record of the run that ended has been deleted. */
  | 'Answered'
  | 'Suspended'
  /** The next hop must be planned again, and pass its gate. */
  | 'AtGate'
  | 'InStep'
  /** The result of an earlier step is too old to rely on. */
  | 'StepExpired'
  /** The spec asks for another run, and this one is where it can be left. */
  | 'Superseded'
  | 'Ended'
  /** A failed run is asked to go on from where it stopped. */
  | 'Resuming'
  /** The resource is being deleted, and the hop goes on until the controller and its CRDs match. */
  | 'FinishingForDeletion'
  | 'Abandoning'
  | 'Gone';

/** A resource without its status, which the engine writes and never reads. */
export type Request = Pick<KarpenterUpgrade, 'metadata' | 'spec'>;

export interface Observed {
  upgrade: Request;
  record: RunRecord | undefined;
  /** The success or the rollback that this very request has ended in before. */
  earlierAnswer: Summary | undefined;
  now: Date;
}

export function retryTokenOf({ metadata }: Request): string | undefined {
  return metadata.annotations[RETRY_ANNOTATION];
}

export function stateOf({ upgrade, record, earlierAnswer, now }: Observed): State {
  const { metadata, spec } = upgrade;
  if (metadata.deletionTimestamp) return metadata.finalizers.includes(FINALIZER) ? deletionState(spec, record) : 'Gone';
  if (record && !record.outcome) return runningState(spec, record, now);
  const ended = record && endedState(upgrade, record);
  if (ended) return ended;
  if (isAnswered(earlierAnswer, record)) return 'Answered';
  return spec.suspend ? 'Suspended' : 'NotStarted';
}

/** Where a run has left its record, that says whether the request still stands. */
function isAnswered(answer: Summary | undefined, record: RunRecord | undefined): boolean {
  return answer !== undefined && (record === undefined || answer.reason === 'AlreadyAtTarget');
}

function isPaused({ suspend, dryRun }: Spec): boolean {
  return suspend || dryRun;
}

/** A deletion neither overrides a brake nor waits for a person. */
function deletionState(spec: Spec, record: RunRecord | undefined): State {
  const canGoOn = record && !record.outcome && !record.waitingFor && !isPaused(spec);
  return canGoOn && !isAtSafePoint(record) ? 'FinishingForDeletion' : 'Abandoning';
}

function runningState(spec: Spec, record: RunRecord, now: Date): State {
  if (isPaused(spec)) return 'Suspended';
  if (isSuperseded(spec, record)) return 'Superseded';
  if (isAtGate(record)) return 'AtGate';
  return expiredStep(record, now) ? 'StepExpired' : 'InStep';
}

function isSuperseded(spec: Spec, record: RunRecord): boolean {
  const awaitsPerson = record.waitingFor !== undefined;
  if (record.requestedVersion !== goalOf(spec))
    return isBetweenHops(record) || awaitsPerson || interruptibleStep(record) !== undefined;
  return record.plannedFor !== planningInputsOf(spec) && !isAtGate(record) && awaitsPerson;
}

/** Undefined when the resource asks for a new run. */
function endedState(upgrade: Request, record: RunRecord): State | undefined {
  const { spec } = upgrade;
  if (record.closed || record.requestedVersion !== goalOf(spec)) return undefined;
  const token = retryTokenOf(upgrade);
  if (token !== undefined && token !== record.retryToken) return retriedState(spec, record);
  const wantsReplacement = spec.nodes.replace === 'All' && !record.replacesAllNodes && record.outcome === 'Succeeded';
  return wantsReplacement ? undefined : 'Ended';
}

/** Where the steps no longer fit, a retry starts a new run, planned from the world as the failure left it. */
function retriedState(spec: Spec, record: RunRecord): State | undefined {
  const isPlanStale = record.plannedFor !== planningInputsOf(spec) || record.failure?.code === 'StackChanged';
  if (record.outcome !== 'Failed' || isAtGate(record) || isPlanStale) return undefined;
  return isPaused(spec) ? 'Suspended' : 'Resuming';
}
