import { z } from 'zod';
import { Problem } from '../../api/problem.ts';
import type { ManagedPolicy } from '../../clients/aws/iam-policies.ts';
import type { AwsSession } from '../../clients/aws/index.ts';
import { CLUSTER_TAG, RUN_TAG } from '../../karpenter/iam/names.ts';
import { nameOf, statementSchema, type Statement } from '../../karpenter/iam/policy.ts';
import { dispensable, notAllowed, rightSchema, rightsOf } from '../../karpenter/iam/rights.ts';
import { readHeldPolicies, readManagedPolicies } from '../../observe/aws/roles.ts';
import { defineStep, DONE, toDo, type StepContext } from '../step.ts';
import {
  attachAll,
  attachedNoteUpdate,
  inspectPropagation,
  onRole,
  policyNames,
  sessionFor,
  unattached,
  type OnRole,
} from './role.ts';

const temporaryPoliciesSchema = onRole.extend({
  policies: z.array(z.object({ arn: z.string(), statements: z.array(statementSchema) })),
  /** What comes next would be harmed by a grant that has not yet reached all of AWS. */
  awaitPropagation: z.boolean(),
  /** What the role had, of what the earlier controller needs. An undo keeps these. */
  earlierRights: z.array(rightSchema),
  tags: z.record(z.string(), z.string()),
});

type TemporaryPolicies = z.infer<typeof temporaryPoliciesSchema>;

export const attachTemporaryPolicy = defineStep({
  kind: 'AttachTemporaryPolicy',
  stage: 'IAMAttached',
  args: temporaryPoliciesSchema,
  reversible: true,
  describe: ({ policies, role }) => `Attach ${policyNames(policies.map((policy) => policy.arn))} to role ${role}`,

  async inspect(args, context) {
    const session = await sessionFor(args, context);
    for (const { arn, statements } of args.policies) {
      const live = await session.policies.get(arn);
      if (!live) return toDo(() => createAndAttach(args, context));
      const problem = objectionTo(live, statements, args);
      if (problem) return { state: 'Failed', problem };
    }
    const arns = args.policies.map((policy) => policy.arn);
    const missing = await unattached(session, args.role, arns);
    if (missing.length > 0 || attachedNoteUpdate(context.notes, arns))
      return toDo(() => createAndAttach(args, context));
    return args.awaitPropagation ? inspectPropagation(nameOf(arns.join()), context) : DONE;
  },
});

async function createAndAttach(args: TemporaryPolicies, context: StepContext): Promise<void> {
  const session = await sessionFor(args, context);
  const tags = { ...args.tags, [CLUSTER_TAG]: args.clusterName, [RUN_TAG]: context.runId };
  for (const { arn, statements } of args.policies) {
    if (await session.policies.get(arn)) continue;
    await session.policies.create({ name: nameOf(arn), tags, statements });
    // Somebody else may have taken the name just now, so nothing is attached before it has been inspected.
    return;
  }
  const arns = args.policies.map((policy) => policy.arn);
  await attachAll(session, args.role, arns);
  await attachedNoteUpdate(context.notes, arns)?.();
}

function objectionTo(live: ManagedPolicy, planned: Statement[], { clusterName, place }: OnRole): Problem | undefined {
  const isOurs = live.tags[CLUSTER_TAG] === clusterName;
  if (isOurs && notAllowed(rightsOf(planned), live.statements, place).length === 0) return undefined;
  return new Problem({
    code: 'PolicyNameTaken',
    object: `IAM policy ${live.name}`,
    cause: isOurs ? 'it was edited, and lacks rights that Karpenter needs' : 'somebody else made it after the plan',
    remedy: 'Delete that policy and retry, or start a new run, which picks another name',
  });
}

const GRANT = 'stack';

/** It waits for the grant to spread, because the temporary policy is removed next. */
export const attachStackPolicies = defineStep({
  kind: 'AttachStackPolicies',
  stage: 'CloudFormationUpdated',
  args: onRole.extend({ policies: z.array(z.string()) }),
  reversible: true,
  describe: ({ policies, role }) => `Attach the stack's ${policyNames(policies)} to role ${role}`,

  async inspect(args, context) {
    const session = await sessionFor(args, context);
    const missing = await unattached(session, args.role, args.policies);
    return missing.length > 0 ? toDo(() => attachAll(session, args.role, missing)) : inspectPropagation(GRANT, context);
  },
});

interface Verdict {
  detach: string[];
  discard: string[];
  /** The role would lose a right without these. */
  kept: string[];
  /** Somebody attached these elsewhere too. */
  shared: string[];
  updateNote: (() => Promise<void>) | undefined;
}

const removalSchema = onRole.extend({ policies: z.array(z.string()), rights: z.array(rightSchema) });

type Removal = z.infer<typeof removalSchema>;

export const removeTemporaryPolicies = defineStep({
  kind: 'RemoveTemporaryPolicies',
  stage: 'CleanupComplete',
  args: removalSchema,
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
async function judge(session: AwsSession, args: Removal, { notes }: StepContext): Promise<Verdict> {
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
