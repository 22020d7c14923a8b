import type { Logger } from 'pino';
import { z } from 'zod';
import type { Finding } from '../api/finding.ts';
import type { Problem } from '../api/problem.ts';
import type { Spec } from '../api/spec.ts';
import { FOLLOW_UPS, NODE_STAGES, STAGES, type Stage } from '../api/status.ts';
import type { Clients } from '../clients/index.ts';
import { changeEditsSchema } from '../karpenter/owners/edits.ts';
import type { OwnerSync } from '../karpenter/owners/owner.ts';

/** What a hop moves. A version means nothing without it. */
export const componentSchema = z.enum(['Karpenter', 'NodeImage', 'Kubernetes']);

/** A step as plain data, so that a plan can be stored and resumed by another process. */
export const plannedStepSchema = z.object({
  kind: z.string(),
  component: componentSchema,
  /** The version that the hop takes Karpenter to, or a name made by `imageHop` or `kubernetesHop`. */
  hop: z.string(),
  stage: z.enum([...STAGES, ...NODE_STAGES]),
  description: z.string(),
  reversible: z.boolean(),
  args: z.unknown(),
  /** For a step of a rollback: it is left out unless the hop's step of this kind is done. */
  undoes: z.string().optional(),
});

export type PlannedStep<Kind extends string = string> = z.infer<typeof plannedStepSchema> & { kind: Kind };

/** A change that another owner must make. All of it goes into a Secret; the summary also goes into status. */
export const pendingChangeSchema = z.object({
  owner: z.string(),
  summary: z.string(),
  files: z.record(z.string(), z.string()),
  /** Names the change among those of a run. It is the same on every look, and valid in a branch's name. */
  id: z.string().optional(),
  /** Absent for a change that the run waits for. */
  purpose: z.enum(FOLLOW_UPS).optional(),
  /** For a reviewer. These hold no Helm value. */
  explanation: z
    .object({
      title: z.string(),
      why: z.string(),
      safety: z.string(),
      /** Absent where all of it can be undone. */
      irreversible: z.string().optional(),
      next: z.string(),
    })
    .optional(),
  /** What the files are made from. Absent for a change to IAM, and in a Secret that an earlier release wrote. */
  edits: changeEditsSchema.optional(),
});

export type PendingChange = z.infer<typeof pendingChangeSchema>;

export type Inspection =
  | { state: 'Done'; note?: string }
  | { state: 'ToDo'; progress?: string; apply: () => Promise<void> }
  | {
      state: 'Waiting';
      message: string;
      /** The wait is not bound by `verify.timeout`: it is for a person, or has an end of its own. */
      unlimited?: boolean;
      pendingChange?: PendingChange;
      /** How far the owner has got with that change, where that can be seen. */
      sync?: OwnerSync;
      /** A warning that holds for as long as the wait does. */
      finding?: Finding;
      /** How much is left. Whenever it falls, the time-out starts again. */
      remaining?: number;
      /** When to look again, for a wait that is long by design. */
      recheckInMs?: number;
      /** The run is paused by design. Its phase is then Waiting, with this reason. */
      pause?: 'AwaitingApproval' | 'AwaitingWindow' | 'Baking';
      /** What it means if the wait lasts for `verify.timeout`. */
      onTimeout?: Problem;
    }
  /** A blocker or an unaccepted risk that arose after the hop began. */
  | { state: 'Blocked'; finding: Finding }
  | { state: 'Failed'; problem: Problem };

export type Waiting = Extract<Inspection, { state: 'Waiting' }>;

export const DONE: Inspection = { state: 'Done' };

/** `apply` may run any number of times, may do only part of the work, and does not wait; `inspect` follows it. */
export function toDo(apply: () => Promise<void>, progress?: string): Inspection {
  return { state: 'ToDo', progress, apply };
}

/** One write for each item, in order. Undefined when there is no item. */
export function toDoForEach<T>(items: readonly T[], write: (item: T) => Promise<unknown>): Inspection | undefined {
  if (items.length === 0) return undefined;
  return toDo(async () => {
    for (const item of items) await write(item);
  });
}

export function waiting(message: string, details?: Omit<Waiting, 'state' | 'message'>): Inspection {
  return { state: 'Waiting', message, ...details };
}

/** Something that a step must remember across a crash. Its key and its schema are part of the stored format. */
export interface Note<T> {
  key: string;
  schema: z.ZodType<T>;
}

export function defineNote<T>(key: string, schema: z.ZodType<T>): Note<T> {
  return { key, schema };
}

export interface Notes {
  read<T>(note: Note<T>): T | undefined;
  /** The note is durable once this returns. */
  write<T>(note: Note<T>, value: NoInfer<T>): Promise<void>;
}

/** `fullName` is the name of the Deployment. */
export const installRefSchema = z.object({ namespace: z.string(), releaseName: z.string(), fullName: z.string() });
export type InstallRef = z.infer<typeof installRefSchema>;

export interface StepContext extends Clients {
  /** Marks all that the run makes. It is valid as a label value and as an AWS tag. */
  runId: string;
  /** Rises with each retry, so that request tokens differ between attempts but not across a crash. */
  attempt: number;
  /** Shared by all steps of the run. */
  notes: Notes;
  log: Logger;
  /** As it is now, which may not be as it was when the step was planned. */
  spec: Spec;
  install: InstallRef;
  /** The hop that the step belongs to, as in `PlannedStep`. */
  hop: string;
}

/** What a user must be told of a step that was left unfinished. It becomes a warning Event. */
export interface Abandonment {
  reason: string;
  message: string;
}

/** All that the engine knows of a step. */
export interface StepTraits {
  /** From a step that `starts` the skew until one that `ends` it, the controller and its CRDs may not match. */
  skew?: 'starts' | 'ends';
  /** From a step that `starts` the hold until one that `ends` it, nodes that join are held too. */
  hold?: 'starts' | 'ends';
  /** It deploys the controller. A retry goes on from here, since new values or a revert call for that. */
  deploys?: boolean;
  /** Once it is done, the controller runs the release in its argument `version`. */
  provesRollout?: boolean;
  /** Once it is done, planning the hop again would replace the new nodes too. */
  replacesNodes?: boolean;
  /** Once it has begun, held nodes may drift by its doing. They stay held if the hop is left unfinished. */
  driftsNodes?: boolean;
  /** It may last for days, so another goal abandons it at once. */
  interruptible?: boolean;
  /** It runs again when its result is older than this and the rollout is not proved yet. */
  goodForMs?: number;
  /**
   * Someone may undo what it has seen to. It is looked at again before each later step of the hop that starts the skew,
   * and while such a step waits. For `rollout`, also until the new pods run.
   */
  guards?: 'change' | 'rollout';
  /** What it has made must not outlast a failure of the step. */
  abandonsOnFailure?: boolean;
  /** Tidies up after the step has begun and will not be finished. It may run any number of times. */
  abandon?(context: StepContext): Promise<Abandonment | undefined>;
}

interface StepDefinition<Kind extends string, Args> extends StepTraits {
  kind: Kind;
  /** Absent for a step that takes none. */
  args?: z.ZodType<Args>;
  /** Absent for a step that counts towards the stage of the hop that it is in. */
  stage?: Stage;
  /** False for a point of no return. */
  reversible: boolean | ((args: Args) => boolean);
  /** Goes into status, so it holds names and never a Helm value. */
  describe(args: Args): string;
  /** Never writes: the world decides whether the step is done. A Problem that it throws is retried if transient. */
  inspect(args: Args, context: StepContext): Inspection | Promise<Inspection>;
}

/** A step as the engine runs it, with the arguments as they were stored. */
export interface RunnableStep extends StepTraits {
  kind: string;
  inspect(storedArgs: unknown, context: StepContext): Promise<Inspection>;
}

export interface Step<Kind extends string, Args> extends RunnableStep {
  kind: Kind;
  args: z.ZodType<Args>;
  stage?: Stage;
  plan(hop: string, args: Args): PlannedStep<Kind>;
}

export function defineStep<const Kind extends string, Args = Record<string, never>>(
  definition: StepDefinition<Kind, Args>,
): Step<Kind, Args> {
  const { kind, stage, reversible, args: schema = z.object({}) as z.ZodType as z.ZodType<Args> } = definition;
  return {
    ...definition,
    args: schema,
    inspect: async (storedArgs, context) => definition.inspect(schema.parse(storedArgs), context),
    plan: (hop, args) => ({
      kind,
      component: 'Karpenter',
      hop,
      stage: stage ?? (hop.startsWith('0.') ? 'PatchHopComplete' : 'V1HopComplete'),
      description: definition.describe(args),
      reversible: typeof reversible === 'function' ? reversible(args) : reversible,
      args,
    }),
  };
}

// Long work comes in slices, so that a change of the spec or a shutdown is noticed within seconds.
const SLICE_MS = 4000;
const WORK_FOR_EACH_READ = 4;

/**
 * Returns a test of whether this call of `apply` has had its share of time. A step that reads the whole fleet before
 * each slice says when that began and gets longer slices, or its time would grow with the square of the fleet.
 */
export function startSlice({ clock }: Pick<StepContext, 'clock'>, lookedAt?: number): () => boolean {
  const now = clock.now().getTime();
  const end = now + Math.max(SLICE_MS, WORK_FOR_EACH_READ * (now - (lookedAt ?? now)));
  return () => clock.now().getTime() >= end;
}
