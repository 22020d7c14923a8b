import { randomUUID } from 'node:crypto';
import { API_VERSION, KIND, type KarpenterUpgrade } from '../api/resource.ts';
import { goalOf } from '../api/spec.ts';
import {
  NODE_STAGES,
  STAGES,
  type Condition,
  type Phase,
  type Stage,
  type Status,
  type StepStatus,
} from '../api/status.ts';
import type { KubeClient } from '../clients/kube/client.ts';
import { EVENTS } from '../clients/kube/resources.ts';
import type { RunStep } from '../engine/record.ts';
import type { Progress, Report, Summary } from '../engine/report.ts';
import { retryTokenOf } from '../engine/state.ts';
import { timestampOf } from '../lib/units.ts';

export type Verdict = Pick<Condition, 'type' | 'status' | 'reason' | 'message'>;

// Errors from Helm and AWS can be very long, and an object has a size limit.
const LONGEST_MESSAGE = 3000;
const MOST_FINDINGS = 100;

const TRUE_IN: Record<string, Phase[]> = {
  Ready: ['Planned', 'Succeeded'],
  Reconciling: ['Pending', 'Running', 'Waiting'],
  Stalled: ['Blocked', 'Failed', 'RolledBack'],
};

export function statusOf(upgrade: KarpenterUpgrade, { summary, progress }: Report, now: Date): Status {
  const { metadata, spec, status: before } = upgrade;
  const verdicts = [
    ...summaryVerdicts(summary),
    ...stagesOf(progress, before).map((stage) => stageVerdict(stage, summary, progress, before)),
  ];
  const conditions = verdicts.map((verdict) => conditionOf(verdict, upgrade, now));
  return {
    ...(progress
      ? { ...fieldsOf(progress), requestedVersion: goalOf(spec), lastHandledRetry: retryTokenOf(upgrade) }
      : before),
    observedGeneration: metadata.generation,
    phase: summary.phase,
    message: cut(summary.message),
    conditions,
  };
}

export function conditionOf(verdict: Verdict, { metadata, status: before }: KarpenterUpgrade, now: Date): Condition {
  const previous = before.conditions?.find(({ type, status }) => type === verdict.type && status === verdict.status);
  const lastTransitionTime = previous?.lastTransitionTime ?? timestampOf(now);
  return { ...verdict, message: cut(verdict.message), lastTransitionTime, observedGeneration: metadata.generation };
}

/**
 * A target that is met succeeds with no write but this status, so nothing else can say that the request is answered.
 * Nor can anything else, once the record of a run that has ended is deleted. This is the one fact that is read back:
 * without it, a restart would repeat a hop that was rolled back, or undo a change that someone has since made by hand.
 */
export function earlierAnswerOf(upgrade: KarpenterUpgrade): Summary | undefined {
  const { phase, message = '', conditions = [] } = upgrade.status;
  if (!isSameRequest(upgrade) || (phase !== 'Succeeded' && phase !== 'RolledBack')) return undefined;
  return { phase, message, reason: conditions.find(({ type }) => type === 'Ready')?.reason ?? phase };
}

function isSameRequest(upgrade: KarpenterUpgrade): boolean {
  const { metadata, spec, status } = upgrade;
  const mayAskForReplacement = spec.nodes.replace === 'All' && status.observedGeneration !== metadata.generation;
  const isSameTarget = status.requestedVersion === goalOf(spec);
  return isSameTarget && status.lastHandledRetry === retryTokenOf(upgrade) && !mayAskForReplacement;
}

function fieldsOf({ steps, findings, ...rest }: Progress): Partial<Status> {
  return {
    ...rest,
    findings: findings
      .slice(0, MOST_FINDINGS)
      .map((finding) => ({ ...finding, message: cut(finding.message), remedy: cut(finding.remedy) })),
    steps: (steps ?? []).map(stepStatusOf),
  };
}

function stepStatusOf(step: RunStep): StepStatus {
  const { kind, hop, description, reversible, state, message, startedAt, finishedAt } = step;
  return { name: kind, hop, description, reversible, state, message: message && cut(message), startedAt, finishedAt };
}

function summaryVerdicts({ phase, reason, message }: Summary): Verdict[] {
  return Object.entries(TRUE_IN).map(([type, phases]) => {
    const holds = phases.includes(phase);
    return holds || type === 'Ready'
      ? { type, status: holds ? 'True' : 'False', reason, message }
      : { type, status: 'False', reason: phase, message: '' };
  });
}

function stagesOf(progress: Progress | undefined, { conditions }: Status): Stage[] {
  const present = progress ? progress.steps?.map(({ stage }) => stage) : conditions?.map(({ type }) => type);
  return [...STAGES, ...NODE_STAGES.filter((stage) => present?.includes(stage))];
}

function stageVerdict(type: Stage, summary: Summary, progress: Progress | undefined, before: Status): Verdict {
  const unknown: Verdict = { type, status: 'Unknown', reason: 'NotPlanned', message: 'There is no plan yet.' };
  if (!progress) return before.conditions?.find((condition) => condition.type === type) ?? unknown;
  if (type === 'PreflightPassed' && summary.phase === 'Blocked') {
    return { type, status: 'False', reason: summary.reason, message: summary.message };
  }
  if (!progress.steps) return unknown;
  if (type === 'PreflightPassed')
    return { type, status: 'True', reason: 'Passed', message: 'Nothing blocks the approved route.' };
  return { type, ...verdictOfSteps(progress.steps.filter(({ stage, part }) => stage === type && part !== 'undo')) };
}

function verdictOfSteps(steps: RunStep[]): Omit<Verdict, 'type'> {
  if (steps.length === 0) return { status: 'True', reason: 'NotNeeded', message: 'The route has no such step.' };
  const done = steps.filter(({ state }) => state === 'Done');
  const count = `${done.length} of ${steps.length} steps are done.`;
  if (done.length === steps.length) return { status: 'True', reason: 'Done', message: count };
  const failed = steps.find(({ state }) => state === 'Failed');
  if (failed) return { status: 'False', reason: 'Failed', message: failed.message ?? count };
  if (steps.some(({ state }) => state === 'Undone')) return { status: 'False', reason: 'Undone', message: count };
  const hasBegun = steps.some(({ state }) => state !== 'Pending');
  return { status: 'False', reason: hasBegun ? 'InProgress' : 'Pending', message: count };
}

function cut(text: string): string {
  return text.length > LONGEST_MESSAGE ? `${text.slice(0, LONGEST_MESSAGE)}…` : text;
}

export interface UpgradeEvent {
  type: 'Normal' | 'Warning';
  reason: string;
  message: string;
}

const LONGEST_EVENT = 1000;
// Where kubectl looks for the Events of an object that has no namespace.
const EVENT_NAMESPACE = 'default';

/** What changed between two statuses that is worth an Event: a step that ended, and a new phase. */
export function eventsBetween(before: Status, after: Status): UpgradeEvent[] {
  const earlier = before.runId === after.runId ? (before.steps ?? []) : [];
  const events = (after.steps ?? []).flatMap(({ name, hop, state, description, message }, index): UpgradeEvent[] => {
    if (earlier[index]?.state === state) return [];
    if (state === 'Failed') return [{ type: 'Warning', reason: `${name}Failed`, message: `${hop}: ${message}` }];
    return state === 'Done' ? [{ type: 'Normal', reason: name, message: `${hop}: ${description}` }] : [];
  });
  if (after.phase !== before.phase && after.phase) {
    const isStalled = after.conditions?.some(({ type, status }) => type === 'Stalled' && status === 'True');
    events.push({ type: isStalled ? 'Warning' : 'Normal', reason: after.phase, message: after.message ?? '' });
  }
  return events;
}

export function recordEvent(
  kube: KubeClient,
  { metadata }: KarpenterUpgrade,
  event: UpgradeEvent,
  now: Date,
): Promise<unknown> {
  return kube.create(
    { ...EVENTS, namespace: EVENT_NAMESPACE },
    {
      metadata: { name: `karpenter-upgrade.${now.getTime().toString(16)}-${randomUUID().slice(0, 8)}` },
      involvedObject: { apiVersion: API_VERSION, kind: KIND, name: metadata.name, uid: metadata.uid },
      ...event,
      message: event.message.slice(0, LONGEST_EVENT),
      source: { component: 'karpenter-upgrade' },
      firstTimestamp: timestampOf(now),
      lastTimestamp: timestampOf(now),
      count: 1,
    },
  );
}
