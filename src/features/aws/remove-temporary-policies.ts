import { z } from 'zod';
import { Problem } from '../../api/problem.ts';
import type { AwsSession } from '../../clients/aws/index.ts';
import { CLUSTER_TAG } from '../../karpenter/iam/names.ts';
import { nameOf } from '../../karpenter/iam/policy.ts';
import { dispensable, rightSchema } from '../../karpenter/iam/rights.ts';
import { readHeldPolicies, readManagedPolicies } from '../../observe/aws/policies.ts';
import { defineStep, DONE, toDo, type StepContext } from '../step.ts';
import { attachedNoteUpdate, policyNames, onRole, sessionFor } from './role.ts';

interface Verdict {
  detach: string[];
  discard: string[];
  /** The role would lose a right without these. */
  kept: string[];
  /** Somebody attached these elsewhere too. */
  shared: string[];
  updateNote: (() => Promise<void>) | undefined;
}

const argsSchema = onRole.extend({ policies: z.array(z.string()), rights: z.array(rightSchema) });

type Args = z.infer<typeof argsSchema>;

export const removeTemporaryPolicies = defineStep({
  kind: 'RemoveTemporaryPolicies',
  stage: 'CleanupComplete',
  args: argsSchema,
  reversible: true,
  describe: ({ policies, role }) =>
    `Remove ${policyNames(policies)}, once role ${role} has the same rights from other policies`,

  async inspect(args, context) {
    const session = await sessionFor(args, context);
    const verdict = await judge(session, args, context);
    const { detach, discard, kept, shared, updateNote } = verdict;
    if (detach.length + discard.length > 0 || updateNote) return toDo(() => carryOut(session, args.role, verdict));
    const note = [
      ...kept.map((arn) => `${nameOf(arn)} stays attached: role ${args.role} has no other source of its rights.`),
      ...shared.map((arn) => `${nameOf(arn)} was not deleted: something else has it attached.`),
    ].join(' ');
    return note ? { state: 'Done', note } : DONE;
  },
});

async function carryOut(session: AwsSession, role: string, { detach, discard, updateNote }: Verdict): Promise<void> {
  for (const arn of detach) await session.roles.detach(role, arn);
  for (const arn of discard) if (!(await session.policies.delete(arn))) throw stillAttached(arn);
  await updateNote?.();
}

/** Decided from the role as it is now, never from what the plan foresaw. */
async function judge(session: AwsSession, args: Args, { notes }: StepContext): Promise<Verdict> {
  const existing = await readManagedPolicies(session, args.policies, args.role);
  const ours = existing.filter((policy) => policy.tags[CLUSTER_TAG] === args.clusterName);
  const held = ours.length > 0 ? await readHeldPolicies(session, args.role) : [];
  const arns = ours.map((policy) => policy.arn);
  const spare = dispensable(arns, held, args.rights, args.place);
  const kept = arns.filter((arn) => !spare.includes(arn));
  const shared = ours.filter((one) => one.otherHolders.length > 0 && spare.includes(one.arn)).map((one) => one.arn);
  const gone = args.policies.filter((arn) => !kept.includes(arn));
  return {
    detach: spare.filter((arn) => held.some((policy) => policy.arn === arn)),
    discard: spare.filter((arn) => !shared.includes(arn)),
    kept,
    shared,
    updateNote: attachedNoteUpdate(notes, kept, gone),
  };
}

function stillAttached(arn: string): Problem {
  return new Problem({
    code: 'PolicyStillAttached',
    object: `IAM policy ${nameOf(arn)}`,
    cause: 'IAM still counts it as attached, as it may for some seconds after a detachment',
    remedy: 'If this persists, see what uses it in the IAM console',
    transient: true,
  });
}
