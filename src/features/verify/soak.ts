import { z } from 'zod';
import { counted } from '../../api/finding.ts';
import { Problem } from '../../api/problem.ts';
import { millisecondsOf, timestampOf } from '../../lib/units.ts';
import { listControllerPods, type ControllerPod } from '../../observe/controller.ts';
import { readClaims, type Claim } from '../../observe/objects.ts';
import { acceptanceFor } from '../acceptance.ts';
import { readDeploymentAt } from '../controller/verify-rollout.ts';
import { nodesDrifted } from '../findings.ts';
import { acceptedDriftIn, describeDrift, replaceableDrift } from '../nodes/drift.ts';
import { defineNote, defineStep, toDo, type Note, type StepContext } from '../step.ts';
import { readBaseline } from './baseline.ts';
import { inspectReadiness } from './verify-objects.ts';

const LOOK_EVERY_MS = 5000;

const startSchema = z.object({ at: z.number(), restarts: z.record(z.string(), z.number()) });

const noteOf = ({ hop, attempt }: StepContext): Note<z.infer<typeof startSchema>> =>
  defineNote(`soak:${hop}:${attempt}`, startSchema);

async function readPods(context: StepContext): Promise<ControllerPod[]> {
  return listControllerPods(context.kube, await readDeploymentAt(context.hop, context));
}

export const soak = defineStep({
  kind: 'Soak',
  reversible: true,
  args: z.object({ duration: z.string() }),
  describe: ({ duration }) => `Watch for ${duration} for restarts, failed launches and drift`,

  async inspect(_args, context) {
    const start = context.notes.read(noteOf(context));
    if (!start) return toDo(() => begin(context));
    const end = start.at + millisecondsOf(context.spec.verify.soak);
    const remaining = end - context.clock.now().getTime();
    const [pods, claims] = await Promise.all([readPods(context), readClaims(context.kube)]);
    const problem =
      restartIn(pods, start.restarts, context) ?? failedLaunchIn(claims, context) ?? (await driftIn(claims, context));
    if (problem) return { state: 'Failed', problem };
    // VerifyObjects may have passed on what the old controller wrote.
    if (remaining <= 0) return inspectReadiness(context.hop, context);
    const message = `Watching until ${timestampOf(new Date(end))}`;
    return { state: 'Waiting', message, unlimited: true, recheckInMs: Math.min(remaining, LOOK_EVERY_MS) };
  },
});

async function begin(context: StepContext): Promise<void> {
  const restarts = Object.fromEntries((await readPods(context)).map(({ name, restarts }) => [name, restarts]));
  await context.notes.write(noteOf(context), { at: context.clock.now().getTime(), restarts });
}

function restartIn(
  pods: ControllerPod[],
  before: Record<string, number>,
  { install }: StepContext,
): Problem | undefined {
  const pod = pods.find(({ name, restarts }) => restarts > (before[name] ?? 0));
  return (
    pod &&
    new Problem({
      code: 'ControllerRestarted',
      object: `Pod ${install.namespace}/${pod.name}`,
      cause: 'It restarted during the soak',
      remedy: `Read why in its log, which a rollback removes: kubectl logs -n ${install.namespace} ${pod.name} --previous`,
    })
  );
}

function failedLaunchIn(claims: Claim[], { notes }: StepContext): Problem | undefined {
  const before = new Set(readBaseline(notes)?.unlaunched);
  const failed = claims.filter(
    ({ name, launchFailure, deletedAt }) => launchFailure && !deletedAt && !before.has(name),
  );
  if (failed.length === 0) return undefined;
  return new Problem({
    code: 'LaunchFailed',
    object: counted(
      'claim',
      failed.map(({ name }) => name),
    ),
    cause: `No instance could be launched: ${failed[0]?.launchFailure}`,
    remedy: "Check the rights of Karpenter's role, and any service control policy",
  });
}

async function driftIn(claims: Claim[], context: StepContext): Promise<Problem | undefined> {
  const [before, isAccepted] = [new Set(readBaseline(context.notes)?.drifted), acceptedDriftIn(context, context.hop)];
  const isNew = (claim: Claim): boolean => !claim.deletedAt && !before.has(claim.name) && !isAccepted(claim);
  const drifted = await replaceableDrift(context, claims.filter(isNew));
  if (drifted.length === 0) return undefined;
  const acceptance = acceptanceFor({ code: nodesDrifted.code, hop: context.hop });
  return new Problem({
    code: nodesDrifted.code,
    object: `Karpenter ${context.hop}`,
    cause: describeDrift(drifted),
    remedy: `Remove the cause, or add ${acceptance} to spec.acceptRisks to have them replaced a few at a time`,
  });
}
