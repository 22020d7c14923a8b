import type { Finding } from '../api/finding.ts';
import { RETRY_ANNOTATION } from '../api/resource.ts';
import { goalOf, type Spec } from '../api/spec.ts';
import type { Phase, Status } from '../api/status.ts';
import { resolveVersion } from '../karpenter/releases.ts';
import { stepsOf, type Plan } from '../plan/plan.ts';
import {
  currentStep,
  isRollingBack,
  pendingSteps,
  temporaryPoliciesOf,
  type RunRecord,
  type RunStep,
} from './record.ts';

/** The phase of a resource, and why. */
export interface Summary {
  phase: Phase;
  /** One CamelCase word, for the conditions. */
  reason: string;
  message: string;
}

/** The parts of status that tell of a plan or a run. */
export interface Progress
  extends
    Pick<Status, 'runId' | 'fromVersion' | 'currentVersion' | 'targetVersion' | 'route' | 'currentStep'>,
    Pick<Status, 'heldNodes' | 'temporaryPolicies' | 'pendingChange' | 'followUp' | 'history'> {
  findings: Finding[];
  /** Undefined when nothing could be planned. */
  steps: RunStep[] | undefined;
}

/** What one pass over a resource has to say, and when the next is due. */
export interface Report {
  summary: Summary;
  /** Absent to leave those parts of status as they are. */
  progress?: Progress;
  /** Absent when only a change of the resource calls for another pass. */
  againInMs?: number;
}

export const RECHECK_MS = 60_000;

export function runStepsOf(plan: Plan): RunStep[] {
  const finishing = new Set(plan.finishing);
  return stepsOf(plan).flatMap((step) => pendingSteps([step], finishing.has(step) ? 'finishing' : 'hop'));
}

export function progressOfPlan(plan: Plan, currentVersion: string): Progress {
  const { route, findings } = plan;
  const isMet = route.hops.length === 0 && route.direction === 'up';
  const steps = stepsOf(plan).length > 0 || isMet ? runStepsOf(plan) : undefined;
  return { fromVersion: route.from, currentVersion, targetVersion: route.target, route: route.hops, findings, steps };
}

export function progressOfRecord(record: RunRecord): Progress {
  const { runId, fromVersion, currentVersion, targetVersion, route, findings, steps, heldNodes, history } = record;
  const step = record.outcome === undefined || record.outcome === 'Failed' ? currentStep(record) : undefined;
  const temporaryPolicies = temporaryPoliciesOf(record).length;
  const versions = { fromVersion, currentVersion, targetVersion };
  return { runId, ...versions, route, findings, steps, heldNodes, temporaryPolicies, history, currentStep: step?.kind };
}

export function alreadyAtTarget(spec: Spec): Summary {
  const message =
    goalOf(spec) === spec.targetVersion
      ? `Karpenter runs ${resolveVersion(spec.targetVersion)} already.`
      : `The cluster is at ${goalOf(spec)} already.`;
  return { phase: 'Succeeded', reason: 'AlreadyAtTarget', message };
}

export function blockedBy([first, ...others]: Finding[]): Summary | undefined {
  if (!first) return undefined;
  const more = others.length > 0 ? ` (${others.length} more in status.findings)` : '';
  return {
    phase: 'Blocked',
    reason: first.code,
    message: `${first.message} ${first.remedy.replaceAll('\n', ' ')}${more}`,
  };
}

const RETRY = `To try again, set the annotation ${RETRY_ANNOTATION} to a new value.`;

/** What a record says of itself, when no step has more to say. */
export function summaryOf(record: RunRecord): Summary {
  const { outcome, failure = { code: 'Failed', message: '' }, heldNodes } = record;
  const held =
    heldNodes > 0 ? ` ${heldNodes} ${heldNodes === 1 ? 'node is' : 'nodes are'} still held against disruption.` : '';
  const ending = `${failure.message}\n${RETRY}${held}`;
  switch (outcome) {
    case 'Succeeded':
      return { phase: 'Succeeded', reason: 'Succeeded', message: successOf(record) };
    case 'Failed':
      if (record.rollbackFailure) {
        const message = `The rollback failed too. ${record.rollbackFailure}\nThe hop had failed with: ${ending}`;
        return { phase: 'Failed', reason: 'RollbackFailed', message };
      }
      return { phase: 'Failed', reason: failure.code, message: ending };
    case 'RolledBack':
      return { phase: 'RolledBack', reason: failure.code, message: `${rollbackOf(record)} ${ending}` };
    default:
      return runningSummaryOf(record);
  }
}

function successOf({ currentVersion, steps }: RunRecord): string {
  const moves = new Set(steps.filter(({ component }) => component !== 'Karpenter').map(({ hop }) => hop));
  return `Karpenter runs ${currentVersion}.${moves.size > 0 ? ` The nodes have moved to ${[...moves].join(', ')}.` : ''}`;
}

function rollbackOf({ currentVersion, steps }: RunRecord): string {
  const undo = steps.find(({ part, component }) => part === 'undo' && component !== 'Karpenter');
  return undo ? `Rolled back the hop to ${undo.hop}.` : `Rolled back to ${currentVersion}.`;
}

function runningSummaryOf(record: RunRecord): Summary {
  const step = currentStep(record);
  if (!step || step.state === 'Pending')
    return { phase: 'Running', reason: 'Progressing', message: 'Running the checks again before the next steps.' };
  const doing = `${step.description}.${step.message ? ` ${step.message}` : ''}`;
  return isRollingBack(record)
    ? { phase: 'Running', reason: 'RollingBack', message: `Rolling back the hop to ${step.hop}: ${doing}` }
    : { phase: 'Running', reason: 'Progressing', message: doing };
}

export function reportOf(record: RunRecord, againInMs?: number): Report {
  return { summary: summaryOf(record), progress: progressOfRecord(record), againInMs };
}
