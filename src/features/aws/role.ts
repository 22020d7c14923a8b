import { z } from 'zod';
import { Problem } from '../../api/problem.ts';
import { AwsFailure } from '../../clients/aws/caller.ts';
import type { AwsSession } from '../../clients/aws/index.ts';
import { nameOf, placeSchema } from '../../karpenter/iam/policy.ts';
import { sameJson } from '../../lib/json.ts';
import { defineNote, DONE, toDo, waiting, type Inspection, type Notes, type StepContext } from '../step.ts';

export const onRole = z.object({ place: placeSchema, clusterName: z.string(), role: z.string() });

export type OnRole = z.infer<typeof onRole>;

export function policyNames(arns: readonly string[]): string {
  return arns.map(nameOf).join(', ');
}

export function sessionFor({ place }: OnRole, { aws, signal }: StepContext): Promise<AwsSession> {
  return aws.in(place.region, signal);
}

export async function unattached(session: AwsSession, role: string, arns: readonly string[]): Promise<string[]> {
  const attached = await session.roles.attachedArns(role);
  return arns.filter((arn) => !attached.includes(arn));
}

export async function attachAll(session: AwsSession, role: string, arns: readonly string[]): Promise<void> {
  for (const arn of await unattached(session, role, arns)) {
    try {
      await session.roles.attach(role, arn);
    } catch (error) {
      throw (error instanceof AwsFailure && explain(error, role, arn)) || error;
    }
  }
}

function explain({ awsCode, details }: AwsFailure, role: string, arn: string): Problem | undefined {
  const object = `IAM role ${role}`;
  if (awsCode.startsWith('LimitExceeded')) {
    const cause = `it has as many managed policies as the account allows, so ${nameOf(arn)} cannot be attached`;
    const remedy = 'Detach another policy, or raise the IAM quota "Managed policies per role", then retry';
    return new Problem({ code: 'AttachmentLimit', object, cause, remedy });
  }
  // A policy made a moment ago may not be visible yet.
  const remedy = 'If this persists, check that the policy exists';
  return awsCode.startsWith('NoSuchEntity') ? new Problem({ ...details, remedy, transient: true }) : undefined;
}

/** The names of the temporary policies that are attached. Status shows them. */
export const ATTACHED_POLICIES = defineNote('temporaryPolicies', z.array(z.string()));

/** The write that the note needs so as to show these policies as attached and those as not, if it needs one. */
export function attachedNoteUpdate(
  notes: Notes,
  attached: readonly string[],
  detached: readonly string[] = [],
): (() => Promise<void>) | undefined {
  const noted = notes.read(ATTACHED_POLICIES) ?? [];
  const gone = detached.map(nameOf);
  const names = [...new Set([...noted, ...attached.map(nameOf)])].filter((name) => !gone.includes(name));
  return sameJson(names, noted) ? undefined : () => notes.write(ATTACHED_POLICIES, names);
}

// IAM shows a grant at once, while other services go on refusing it for some seconds. The time is noted after the
// grant, so a crash can only lengthen the wait.

export function inspectPropagation(grant: string, context: StepContext): Inspection {
  const note = defineNote(`granted-${grant}-${context.attempt}`, z.number());
  const grantedAt = context.notes.read(note);
  if (grantedAt === undefined) return toDo(() => context.notes.write(note, context.clock.now().getTime()));
  const hasPassed = context.clock.now().getTime() - grantedAt >= context.aws.propagationMs;
  return hasPassed ? DONE : waiting(`Giving the new rights ${context.aws.propagationMs / 1000} s to reach all of AWS`);
}
