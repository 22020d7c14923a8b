import { z } from 'zod';
import { findingSchema } from '../api/finding.ts';
import type { KarpenterUpgrade } from '../api/resource.ts';
import type { Spec } from '../api/spec.ts';
import { historyEntrySchema, stepStatusSchema, type HistoryEntry } from '../api/status.ts';
import { ATTACHED_POLICIES } from '../features/aws/role.ts';
import { componentSchema, installRefSchema, plannedStepSchema, type PlannedStep } from '../features/step.ts';
import { canonicalJson } from '../lib/json.ts';
import { timestampOf } from '../lib/units.ts';

const runStepSchema = plannedStepSchema
  .extend(stepStatusSchema.pick({ state: true, message: true, startedAt: true, finishedAt: true }).shape)
  .extend({ part: z.enum(['hop', 'finishing', 'undo']) });

export const runRecordSchema = z.object({
  runId: z.string(),
  /** Counts the resource's runs. */
  sequence: z.number(),
  /** The goal of the spec. */
  requestedVersion: z.string(),
  fromVersion: z.string(),
  currentVersion: z.string(),
  targetVersion: z.string(),
  route: z.array(z.string()),
  replacesAllNodes: z.boolean(),
  /** The settings that the steps were planned for, and that they cannot follow once planned. */
  plannedFor: z.string(),
  startedAt: z.string(),
  attempt: z.number(),
  retryToken: z.string().optional(),
  install: installRefSchema,
  findings: z.array(findingSchema),
  /** Those after the open hop are a forecast: each hop is planned again just before it starts. */
  steps: z.array(runStepSchema),
  /** The hop that has passed its gate and is not verified yet, with the steps that would undo it. */
  openHop: z
    .object({
      component: componentSchema,
      version: z.string(),
      undo: z.array(plannedStepSchema).optional(),
      /** Only a failure with this code is undone. */
      undoFor: z.string().optional(),
    })
    .optional(),
  /** Set while the run cannot go on without a person: for a remedy, or for a change that `owner` must make. */
  waitingFor: z.object({ owner: z.string().optional(), summary: z.string(), id: z.string().optional() }).optional(),
  /** The Secret of a published change may exist. */
  hasPublished: z.boolean().optional(),
  /** That change is one that the run has left after its end. */
  hasFollowUp: z.boolean().optional(),
  /** What the deletion of the resource left, in words. */
  leftBehind: z.string().optional(),
  /** Nodes that join are held too. */
  holding: z.boolean(),
  heldNodes: z.number(),
  notes: z.record(z.string(), z.unknown()),
  failure: z.object({ code: z.string(), message: z.string() }).optional(),
  rollbackFailure: z.string().optional(),
  outcome: historyEntrySchema.shape.result.optional(),
  /** The resource has asked for something else since. */
  closed: z.boolean().optional(),
  history: z.array(historyEntrySchema),
});

/** All that a run needs to go on in another process. Status is drawn from it. */
export type RunRecord = z.infer<typeof runRecordSchema>;
export type RunStep = z.infer<typeof runStepSchema>;

export const RECORD_FORMAT = 2;

/** In format 1 every hop was Karpenter's, and only status knew of a published change. */
const format1Step = z.looseObject({}).transform((step) => ({ ...step, component: 'Karpenter' }));
const format1Schema = z
  .looseObject({
    steps: z.array(format1Step),
    openHop: z.looseObject({ undo: z.array(format1Step).optional() }).optional(),
  })
  .transform((record): unknown => ({
    ...record,
    openHop: record.openHop && { ...record.openHop, component: 'Karpenter' },
    hasPublished: true,
  }))
  .pipe(runRecordSchema);

export function recordSchemaOf(formatVersion: number): z.ZodType<RunRecord> {
  return formatVersion === 1 ? format1Schema : runRecordSchema;
}

const HISTORY_LENGTH = 10;

export function runIdOf({ metadata }: Pick<KarpenterUpgrade, 'metadata'>, sequence: number | ''): string {
  return `${metadata.uid.slice(0, 8)}-${sequence}`;
}

export function planningInputsOf({ aws, karpenter, nodes }: Spec): string {
  return canonicalJson({ aws, managedBy: karpenter.managedBy, replace: nodes.replace });
}

/** The names of the temporary policies that the run has attached and not removed. */
export function temporaryPoliciesOf({ notes }: RunRecord): string[] {
  return ATTACHED_POLICIES.schema.catch([]).parse(notes[ATTACHED_POLICIES.key]);
}

export function pendingSteps(steps: PlannedStep[], part: RunStep['part']): RunStep[] {
  return steps.map((step) => ({ ...step, part, state: 'Pending' }));
}

export function resetStep(step: RunStep): void {
  Object.assign(step, { state: 'Pending', message: undefined, startedAt: undefined, finishedAt: undefined });
}

export function isRollingBack({ steps }: RunRecord): boolean {
  return steps.some(({ part }) => part === 'undo');
}

export function currentStep(record: RunRecord): RunStep | undefined {
  const candidates = isRollingBack(record) ? record.steps.filter(({ part }) => part === 'undo') : record.steps;
  return candidates.find(({ state }) => state !== 'Done');
}

export function isOfHop(step: RunStep, hop: RunRecord['openHop']): boolean {
  return step.component === hop?.component && step.hop === hop.version;
}

export function stepsOfOpenHop({ steps, openHop }: RunRecord): RunStep[] {
  return steps.filter((step) => step.part === 'hop' && isOfHop(step, openHop));
}

/** The steps of the hops that are verified, and those that have followed Karpenter's last. */
export function stepsOfFinishedHops({ steps, openHop }: RunRecord): RunStep[] {
  return steps.filter((step) => step.part !== 'undo' && !isOfHop(step, openHop) && step.state === 'Done');
}

/** Nothing is left to do for Karpenter itself, though nodes may still have to move. */
export function isKarpenterDone({ steps }: RunRecord): boolean {
  return steps.length > 0 && steps.every(({ component, state }) => component !== 'Karpenter' || state === 'Done');
}

export function finishedHops(record: RunRecord): string[] {
  return [...new Set(stepsOfFinishedHops(record).map(({ hop }) => hop))];
}

export function endRun(record: RunRecord, outcome: HistoryEntry['result'], now: Date): void {
  const { runId, fromVersion, targetVersion, startedAt, findings } = record;
  const accepted = findings
    .filter((finding) => finding.accepted)
    .map(({ code, hop }) => (hop ? `${code}@${hop}` : code));
  const [acceptedRisks, finishedAt] = [[...new Set(accepted)], timestampOf(now)];
  const entry = { runId, fromVersion, targetVersion, result: outcome, acceptedRisks, startedAt, finishedAt };
  record.outcome = outcome;
  record.history = [entry, ...record.history.filter((earlier) => earlier.runId !== runId)].slice(0, HISTORY_LENGTH);
}
