import { z } from 'zod';
import { findingSchema } from './finding.ts';

/** The stages of a run. Each is a status condition, true once all its steps on the route are done. */
export const STAGES = [
  'PreflightPassed',
  'PatchHopComplete',
  'CRDsApplied',
  'IAMAttached',
  'V1HopComplete',
  'CloudFormationUpdated',
  'CleanupComplete',
] as const;

/** These are conditions only of a run that has such steps. */
export const NODE_STAGES = ['NodeImagesUpdated', 'KubernetesUpgraded'] as const;

export type Stage = (typeof STAGES)[number] | (typeof NODE_STAGES)[number];

/** The condition that says whether the install is sound, once a run has ended. */
export const HEALTHY = 'Healthy';

export const PHASES = [
  'Pending',
  'Running',
  'Waiting',
  'Planned',
  'Succeeded',
  'Blocked',
  'Failed',
  'RolledBack',
  'Suspended',
] as const;

/** The changes that a run publishes once it has ended, and does not wait for. */
export const FOLLOW_UPS = ['TidyUp', 'CatchUp', 'WayBack'] as const;

export const CHANGE_STATES = ['NotCommitted', 'Applying', 'Failed'] as const;

const time = z.string().meta({ format: 'date-time' });

const conditionSchema = z.object({
  type: z.string().max(316).describe('Ready, Reconciling, Stalled, Healthy, or a stage of the run.'),
  status: z.enum(['True', 'False', 'Unknown']).describe('Whether the condition holds.'),
  reason: z.string().min(1).max(1024).describe('Why, as one word.'),
  message: z.string().max(32768).describe('Why, for people.'),
  lastTransitionTime: time.describe('When status last changed.'),
  observedGeneration: z.int().optional().describe('The generation of the resource that this condition is about.'),
});

export const stepStatusSchema = z.object({
  name: z.string().describe('The kind of step.'),
  hop: z
    .string()
    .describe('Its hop: a version of Karpenter, or a name such as "Kubernetes 1.33" or "default=al2023@v20260801".'),
  description: z.string().describe('What it does.'),
  reversible: z.boolean().describe('False for a point of no return.'),
  state: z.enum(['Pending', 'Running', 'Waiting', 'Done', 'Failed', 'Undone']).describe('The state of the step.'),
  message: z.string().optional().describe('Its progress, what it waits for, or why it failed.'),
  startedAt: time.optional().describe('When it started.'),
  finishedAt: time.optional().describe('When it ended.'),
});

export const historyEntrySchema = z.object({
  runId: z.string().describe("The run's id, which also names its backup."),
  fromVersion: z.string().describe('The version that it started from.'),
  targetVersion: z.string().describe('The version that it aimed at.'),
  result: z.enum(['Succeeded', 'Failed', 'RolledBack', 'Superseded']).describe('How it ended.'),
  acceptedRisks: z.array(z.string()).describe('The risks that were found and accepted.'),
  startedAt: time.describe('When it started.'),
  finishedAt: time.describe('When it ended.'),
});

const publishedChangeSchema = z.object({
  owner: z.string().describe('Who must make the change.'),
  summary: z.string().describe('A one-line summary of the change.'),
  id: z.string().optional().describe('Names the change among those of the run.'),
  state: z
    .enum(CHANGE_STATES)
    .optional()
    .describe(
      'Whether the owner has not got the change yet, is applying it, or has failed. Absent if it cannot be seen.',
    ),
  message: z.string().optional().describe("The owner's own words on that state."),
  secretRef: z
    .object({
      namespace: z.string().describe("The operator's namespace."),
      name: z.string().describe("The Secret's name."),
    })
    .describe('The Secret that holds the change in full. `karpenter-upgrade status --changes` prints it.'),
});

export const statusSchema = z.object({
  observedGeneration: z.int().default(-1).describe('The generation last acted on; -1 until first seen.'),
  phase: z.enum(PHASES).optional().describe('A summary for people to read. Programs should read the conditions.'),
  message: z.string().optional().describe('One line on what is happening, or what to do.'),
  runId: z.string().optional().describe('The id of the run. Its holds, probes, policies and Secrets carry it.'),
  fromVersion: z.string().optional().describe('The version that the run started from.'),
  currentVersion: z.string().optional().describe('The version of Karpenter that runs now, also after the run.'),
  requestedVersion: z
    .string()
    .optional()
    .describe('The spec.targetVersion that this status is about, followed by any images and Kubernetes version.'),
  targetVersion: z.string().optional().describe('The exact version that the target resolved to.'),
  route: z.array(z.string()).optional().describe("The version of each of Karpenter's hops, in order."),
  currentStep: z.string().optional().describe('The step in progress.'),
  heldNodes: z.int().optional().describe('How many nodes the run holds against disruption.'),
  temporaryPolicies: z.int().optional().describe('How many temporary IAM policies the run has attached.'),
  lastHandledRetry: z.string().optional().describe('The last token seen in the retry annotation.'),
  findings: z.array(findingSchema).optional().describe('What preflight found.'),
  steps: z.array(stepStatusSchema).optional().describe('The steps of the run, in order.'),
  pendingChange: publishedChangeSchema.optional().describe('Set while the run waits for another owner.'),
  followUp: publishedChangeSchema
    .extend({
      purpose: z
        .enum(FOLLOW_UPS)
        .describe(
          'TidyUp removes what only the upgrade needed. CatchUp is owed after a run in place. WayBack undoes a hop that is held.',
        ),
    })
    .optional()
    .describe('A change that is left for another owner after the run has ended.'),
  history: z.array(historyEntrySchema).optional().describe('The last ten runs, newest first.'),
  conditions: z
    .array(conditionSchema)
    .meta({ 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['type'] })
    .optional()
    .describe('Ready, Reconciling, Stalled, Healthy, and one for each stage.'),
});

export type Phase = (typeof PHASES)[number];
export type Condition = z.infer<typeof conditionSchema>;
export type StepStatus = z.infer<typeof stepStatusSchema>;
export type HistoryEntry = z.infer<typeof historyEntrySchema>;
export type Status = z.infer<typeof statusSchema>;
