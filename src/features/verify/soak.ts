import { z } from 'zod';
import { counted } from '../../api/finding.ts';
import { Problem, type ProblemDetails } from '../../api/problem.ts';
import { sameJson } from '../../lib/json.ts';
import { millisecondsOf, timestampOf } from '../../lib/units.ts';
import { listControllerPods, type ControllerPod } from '../../observe/controller.ts';
import { readRecentClaims, type Claim } from '../../observe/objects.ts';
import { formatObject } from '../../observe/readiness.ts';
import { acceptanceFor } from '../acceptance.ts';
import { readDeploymentAt } from '../controller/verify-rollout.ts';
import { nodesDrifted } from '../findings.ts';
import { acceptedDriftIn, describeDrift, driftCausedByRun } from '../nodes/drift.ts';
import { defineNote, defineStep, toDo, waiting, type Inspection, type Note, type StepContext } from '../step.ts';
import { compareWithBaseline, readBaseline } from './baseline.ts';
import { isAboutRights, launchExcuses } from './causes.ts';
import { hasProbeLaunched } from './probe.ts';
import { inspectReadiness } from './verify-objects.ts';

const LOOK_EVERY_MS = 5000;
// Drift does not go away by itself, except for the moment between two of Karpenter's writes.
const DRIFT_SETTLES_MS = 10_000;
// One restart may be a lost Lease or a slow API server.
const RESTARTS_OF_A_LOOP = 2;
// Bounds the note when thousands of launches fail at once.
const CLAIMS_FOLLOWED = 20;

const soakSchema = z.object({
  at: z.number(),
  restarts: z.record(z.string(), z.number()),
  /** When each present symptom was first seen. */
  since: z.record(z.string(), z.number()).optional(),
});
type SoakNote = z.infer<typeof soakSchema>;

interface Symptom {
  key: string;
  /** How long it is watched. It fails the hop if it is still there by then, unless it has `recovered`. */
  watchMs: number;
  recovered?: boolean;
  problem: ProblemDetails;
}

const noteOf = ({ hop, attempt }: StepContext): Note<SoakNote> => defineNote(`soak:${hop}:${attempt}`, soakSchema);

async function readPods(context: StepContext): Promise<ControllerPod[]> {
  return listControllerPods(context.kube, await readDeploymentAt(context.hop, context));
}

export const soak = defineStep({
  kind: 'Soak',
  reversible: true,
  args: z.object({ duration: z.string() }),
  describe: ({ duration }) => `Watch for ${duration} for restarts, failed launches and drift`,

  async inspect(_args, context) {
    const note = context.notes.read(noteOf(context));
    if (!note) return toDo(() => begin(context));
    const [pods, claims] = await Promise.all([readPods(context), readRecentClaims(context.kube)]);
    const launches = await failedLaunchesIn(claims, note, context);
    const symptoms = [...restartsIn(pods, note, context), ...launches.symptoms, ...(await driftIn(claims, context))];
    // VerifyObjects may have passed on what the old controller wrote.
    return judge(symptoms, note, context) ?? inspectReadiness(context.hop, context, launches.excused);
  },
});

async function begin(context: StepContext): Promise<void> {
  const restarts = Object.fromEntries((await readPods(context)).map(({ name, restarts }) => [name, restarts]));
  await context.notes.write(noteOf(context), { at: context.clock.now().getTime(), restarts });
}

/** Undefined once the soak is over, and each symptom that it saw has gone. */
function judge(symptoms: Symptom[], note: SoakNote, context: StepContext): Inspection | undefined {
  const now = context.clock.now().getTime();
  const { soak: duration, failAfter } = context.spec.verify;
  const end = note.at + millisecondsOf(duration);
  const known = note.since ?? {};
  // A busy cluster always has some new symptom, so the soak takes on no more while it sees the earlier ones out.
  const isOvertime = now > end && Object.keys(known).length > 0;
  const followed = symptoms.filter(({ key }) => key in known || !isOvertime || now <= end + millisecondsOf(failAfter));
  const isDue = ({ key, watchMs }: Symptom): boolean => now - (known[key] ?? now) >= watchMs;
  const lasting = symptoms.find((symptom) => isDue(symptom) && !symptom.recovered);
  if (lasting) return { state: 'Failed', problem: new Problem(lasting.problem) };

  const open = followed.find((symptom) => !isDue(symptom));
  if (!open && now >= end) return undefined;
  const until = `Watching until ${timestampOf(new Date(end))}`;
  const since = Object.fromEntries(followed.map(({ key }) => [key, known[key] ?? now]));
  // The time is the progress, so that a long soak with many symptoms is not taken for a step that is stuck.
  if (!sameJson(since, known))
    return toDo(
      () => context.notes.write(noteOf(context), { ...note, since }),
      `${until}; last looked at ${new Date(now).toISOString()}`,
    );
  const message = open
    ? `${until}, and until it is clear whether this lasts. ${open.problem.object}: ${open.problem.cause}`
    : until;
  const recheckInMs = open ? LOOK_EVERY_MS / 2 : Math.min(end - now, LOOK_EVERY_MS);
  return waiting(message, { unlimited: true, recheckInMs });
}

function restartsIn(pods: ControllerPod[], note: SoakNote, { install, spec }: StepContext): Symptom[] {
  return pods.flatMap(({ name, restarts, ready }) => {
    const count = restarts - (note.restarts[name] ?? 0);
    if (count <= 0) return [];
    const isLoop = count >= RESTARTS_OF_A_LOOP;
    const problem = {
      code: 'ControllerRestarted',
      object: `Pod ${install.namespace}/${name}`,
      cause: `It restarted ${count === 1 ? 'once' : `${count} times`} during the soak${ready ? '' : ', and is not ready'}`,
      remedy: `Read why in its log, which a rollback removes: kubectl logs -n ${install.namespace} ${name} --previous`,
    };
    const watchMs = isLoop ? 0 : millisecondsOf(spec.verify.failAfter);
    return { key: `pod ${name}`, watchMs, recovered: ready && !isLoop, problem };
  });
}

async function failedLaunchesIn(
  claims: Claim[],
  note: SoakNote,
  context: StepContext,
): Promise<{ symptoms: Symptom[]; excused: string[] }> {
  const failed = claims.filter(({ launchFailure, deletedAt }) => launchFailure && !deletedAt);
  if (failed.length === 0) return { symptoms: [], excused: [] };
  const comparison = await compareWithBaseline(context);
  const hasLaunched = claims.some(({ providerId, createdAt }) => providerId && Date.parse(createdAt) > note.at);
  const excuseOf = launchExcuses(claims, comparison, hasLaunched || hasProbeLaunched(context));
  const poolOf = ({ pool }: Claim): string => {
    const found = comparison.changes.poolNamed(pool);
    return found ? formatObject(found) : `Pool ${pool}`;
  };
  const counting = failed.filter((claim) => !excuseOf(claim)).sort((a, b) => a.createdAt.localeCompare(b.createdAt));
  const symptomOf = (claim: Claim): Symptom => {
    const { name, pool, launchFailure = '' } = claim;
    const names = counting.filter((other) => other.pool === pool).map((other) => other.name);
    const problem = {
      code: 'LaunchFailed',
      object: poolOf(claim),
      cause: `No instance could be launched for ${counted('claim', names)}: ${launchFailure}`,
      remedy: isAboutRights(launchFailure)
        ? "Check the rights of Karpenter's role, and any service control policy"
        : "Correct what the error names, in the pool's class or in the AWS account. If it was an outage of EC2, retry",
    };
    return { key: `claim ${name}`, watchMs: millisecondsOf(context.spec.verify.failAfter), problem };
  };
  const excused = failed.filter(excuseOf).map((claim) => `${poolOf(claim)} cannot launch, but ${excuseOf(claim)}`);
  return { symptoms: counting.slice(0, CLAIMS_FOLLOWED).map(symptomOf), excused: [...new Set(excused)] };
}

async function driftIn(claims: Claim[], context: StepContext): Promise<Symptom[]> {
  const [before, isAccepted] = [new Set(readBaseline(context.notes)?.drifted), acceptedDriftIn(context, context.hop)];
  const isNew = (claim: Claim): boolean => !claim.deletedAt && !before.has(claim.name) && !isAccepted(claim);
  const drifted = await driftCausedByRun(context, claims.filter(isNew));
  if (drifted.length === 0) return [];
  const acceptance = acceptanceFor({ code: nodesDrifted.code, hop: context.hop });
  const problem = {
    code: nodesDrifted.code,
    object: `Karpenter ${context.hop}`,
    cause: describeDrift(drifted),
    remedy: `Remove the cause, or add ${acceptance} to spec.acceptRisks to have them replaced a few at a time`,
  };
  // With no hold, Karpenter is replacing them already, and waiting would only lose more of them.
  const settlesMs = context.spec.nodes.holdDisruption ? DRIFT_SETTLES_MS : 0;
  return [{ key: 'drift', watchMs: Math.min(settlesMs, millisecondsOf(context.spec.verify.failAfter)), problem }];
}
