import type { KarpenterUpgrade } from '../../api/resource.ts';
import type { Status, StepStatus } from '../../api/status.ts';
import type { Suggest } from '../invocation.ts';
import { printableCopy } from '../output.ts';
import { isFresh, nextCommandOf, phaseOf } from '../upgrade/progress.ts';
import { countOf, durationText, present, routeText, type Fact } from './facts.ts';

// What a status says, in words that all its views share.

/** No view shows Helm values, and they may be nested too deep to copy. */
export function printableUpgrade({ metadata, spec, status }: KarpenterUpgrade): KarpenterUpgrade {
  return printableCopy({ metadata, spec: { ...spec, karpenter: { ...spec.karpenter, values: {} } }, status });
}

export interface Section {
  title: string;
  steps: StepStatus[];
}

/** One for each hop, and one for a rollback: those are the steps that began after a failure. */
export function sectionsOf({ steps = [], route = [] }: Status): Section[] {
  const failed = steps.findIndex(({ state }) => state === 'Failed');
  const undo = failed < 0 ? -1 : steps.findIndex(({ state }, index) => index > failed && state !== 'Pending');
  const sections: Section[] = [];
  for (const [index, step] of steps.entries()) {
    const place = route.includes(step.hop) ? `Hop ${route.indexOf(step.hop) + 1} of ${route.length}` : 'Hop';
    const title = undo >= 0 && index >= undo ? `Rollback of the hop to ${step.hop}` : `${place}: ${step.hop}`;
    const last = sections.at(-1);
    if (last?.title === title) last.steps.push(step);
    else sections.push({ title, steps: [step] });
  }
  return sections;
}

export function isActive({ state }: StepStatus): boolean {
  return state === 'Running' || state === 'Waiting';
}

/** From the first start to the last end, or to now. Empty when none has started. */
export function timeTakenBy(steps: readonly StepStatus[], now: Date): string {
  const times = steps.flatMap((step) => [step.startedAt, isActive(step) ? now.toISOString() : step.finishedAt]);
  const instants = times.flatMap((time) => (time ? Date.parse(time) : []));
  return instants.length > 0 ? durationText(Math.max(...instants) - Math.min(...instants)) : '';
}

export function progressOf(steps: readonly StepStatus[]): string {
  const done = steps.filter(({ state }) => state === 'Done').length;
  const hasBegun = steps.some(({ state }) => state !== 'Pending');
  return hasBegun ? `${done} of ${countOf(steps.length, 'step')} done` : countOf(steps.length, 'step');
}

export function messageOfStatus(upgrade: KarpenterUpgrade): string {
  return isFresh(upgrade) ? (upgrade.status.message ?? '') : 'The operator has not taken up the latest edit yet.';
}

export function factsOfStatus(upgrade: KarpenterUpgrade, now: Date): Fact[] {
  const { spec, status } = upgrade;
  const { steps = [], route = [] } = status;
  const taken = timeTakenBy(steps, now);
  return present([
    ['Route', route.length > 0 ? routeText(status.fromVersion, route) : `to ${spec.targetVersion}`],
    ['Karpenter', status.currentVersion],
    ['Progress', taken && `${progressOf(steps)} in ${taken}`],
    ['Approved', spec.approvedUpTo && phaseOf(upgrade) !== 'Succeeded' && `up to ${spec.approvedUpTo}`],
    ...factsOfOpenWork(status),
  ]);
}

function factsOfOpenWork({ heldNodes = 0, temporaryPolicies: policies = 0, pendingChange }: Status): Fact[] {
  return present([
    ['Nodes', heldNodes > 0 && `${heldNodes} held against disruption`],
    ['IAM', policies > 0 && `${countOf(policies, 'temporary policy', 'temporary policies')} attached`],
    ['Waits for', pendingChange && `${pendingChange.owner}: ${pendingChange.summary}`],
  ]);
}

export function nextCommandText(upgrade: KarpenterUpgrade, suggest: Suggest): string | undefined {
  const words = nextCommandOf(upgrade);
  return words && suggest(...words);
}
