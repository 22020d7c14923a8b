import type { Finding } from '../api/finding.ts';
import type { Phase, Status } from '../api/status.ts';
import { stepsOf, type Plan } from '../plan/plan.ts';
import { currentStep, pendingSteps, temporaryPoliciesOf, type RunRecord, type RunStep } from './record.ts';

/** Where a resource stands. */
export interface Standing {
  phase: Phase;
  /** One CamelCase word, for the conditions. */
  reason: string;
  message: string;
}

/** The parts of status that tell of a plan or a run. */
export interface Progress
  extends
    Pick<Status, 'runId' | 'fromVersion' | 'currentVersion' | 'targetVersion' | 'route' | 'currentStep'>,
    Pick<Status, 'heldNodes' | 'temporaryPolicies' | 'pendingChange' | 'history'> {
  findings: Finding[];
  /** Undefined when nothing could be planned. */
  steps: RunStep[] | undefined;
}

/** What one pass over a resource has to say, and when the next is due. */
export interface Report {
  standing: Standing;
  /** Absent to leave those parts of status as they are. */
  progress?: Progress;
  /** Absent when only a change of the resource calls for another pass. */
  againInMs?: number;
}

export const RECHECK_MS = 60_000;

export function runStepsOf({ hops, finishing }: Plan): RunStep[] {
  return [...hops.flatMap(({ steps }) => pendingSteps(steps, 'hop')), ...pendingSteps(finishing, 'finishing')];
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

export function blockedBy([first, ...others]: Finding[]): Standing | undefined {
  if (!first) return undefined;
  const more = others.length > 0 ? ` (${others.length} more in status.findings)` : '';
  return {
    phase: 'Blocked',
    reason: first.code,
    message: `${first.message} ${first.remedy.replaceAll('\n', ' ')}${more}`,
  };
}
