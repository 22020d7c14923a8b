import { createHash } from 'node:crypto';
import { z } from 'zod';
import { counted } from '../../api/finding.ts';
import { Problem } from '../../api/problem.ts';
import type { ChangeSet, ChangeSetId } from '../../clients/aws/change-sets.ts';
import type { AwsSession } from '../../clients/aws/index.ts';
import type { Stack } from '../../clients/aws/stacks.ts';
import { templateForUpdate } from '../../karpenter/iam/node-role.ts';
import { actionsOf, lostBetween, rightSchema, statementsIn } from '../../karpenter/iam/rights.ts';
import { destroys, remedyForStuck, stackState, type StackChange } from '../../karpenter/iam/stack-changes.ts';
import {
  fingerprintOf,
  INSTANCE_PROFILE,
  MANAGED_POLICY,
  parseTemplate,
  QUEUE,
  ROLE,
} from '../../karpenter/iam/template.ts';
import { attempt } from '../../observe/aws/facts.ts';
import { readHeldPolicies } from '../../observe/aws/roles.ts';
import {
  defineNote,
  defineStep,
  DONE,
  toDo,
  waiting,
  type Inspection,
  type Note,
  type Notes,
  type StepContext,
} from '../step.ts';
import { attachAll, policyNames, onRole, sessionFor, unattached } from './role.ts';

interface Update {
  args: Args;
  session: AwsSession;
  notes: Notes;
  now: number;
  id: ChangeSetId;
}

/** CloudFormation forgets a change set once it is run or deleted, so what became of ours is noted first. */
const fateSchema = z.object({ was: z.enum(['Run', 'Empty']), at: z.number(), stackUpdatedAt: z.number() });

type Fate = z.infer<typeof fateSchema>;

const fateOf = ({ ChangeSetName }: ChangeSetId): Note<Fate> => defineNote(ChangeSetName, fateSchema);

/** How long a stack may still read as it was before an update that has begun. */
const STALE_READ_MS = 30_000;

const argsSchema = onRole.extend({
  stack: z.string(),
  version: z.string(),
  template: z.string(),
  /** Of the template that the plan was made against. */
  fromFingerprint: z.string(),
  /** Logical ids that the plan showed as removed or replaced. */
  mayDestroy: z.array(z.string()),
  /** Policies that the update deletes, which IAM allows only once they are detached. */
  detach: z.array(z.string()),
  /** What the role must not lose by that. */
  rights: z.array(rightSchema),
});

type Args = z.infer<typeof argsSchema>;

export const updateStack = defineStep({
  kind: 'UpdateStack',
  stage: 'CloudFormationUpdated',
  args: argsSchema,
  reversible: false,
  describe: ({ stack, version, detach }) =>
    `Update stack ${stack} to the template of ${version}${detach.length > 0 ? `, detaching ${policyNames(detach)}` : ''}`,

  inspect: whatNext,
});

/** A verdict, or the one write that comes next. */
async function whatNext(args: Args, context: StepContext): Promise<Inspection> {
  const now = context.clock.now().getTime();
  const token = createHash('sha256').update(`${context.runId} ${context.attempt} ${args.version}`).digest('hex');
  const id = { StackName: args.stack, ChangeSetName: `karpenter-upgrade-${token.slice(0, 16)}` };
  const session = await sessionFor(args, context);
  const update = { args, id, session, notes: context.notes, now };
  // In this order, a change set that has run is never paired with the stack as it was before.
  const changeSet = await session.changeSets.get(id);
  const stack = await session.stacks.get(args.stack);
  if (!stack) return failed(update, 'StackNotFound', 'it no longer exists', 'Restore it and retry, or start a new run');
  if (stackState(stack.status) !== 'Ready' || changeSet?.state === 'Running') return notReady(update, stack);
  if (changeSet && changeSet.state !== 'Spent') return withChangeSet(update, stack, changeSet);
  return withoutChangeSet(update, stack, changeSet);
}

async function notReady(update: Update, { name, status }: Stack): Promise<Inspection> {
  if (stackState(status) !== 'Stuck') {
    return { state: 'Waiting', message: `Stack ${name} is in state ${status}`, unlimited: true };
  }
  const cause = `it is in state ${status}${await firstFailure(update)}`;
  return failed(update, 'StackNotUpdatable', cause, `${remedyForStuck(name, status)}, and retry`);
}

async function withoutChangeSet(update: Update, stack: Stack, spent: ChangeSet | undefined): Promise<Inspection> {
  const { args, session, notes, id } = update;
  const fate = notes.read(fateOf(id));
  if (fate?.was === 'Empty') return { state: 'Done', note: `Stack ${args.stack} needed no change.` };
  const live = parseTemplate(await session.stacks.template(args.stack));
  const target = templateForUpdate(live, args.template, { place: args.place, parameters: stack.parameters });
  if (fingerprintOf(live) === target.fingerprint) return DONE;
  if (fingerprintOf(live) !== args.fromFingerprint) {
    const remedy = 'Start a new run, which plans against the stack as it is now';
    return failed(update, 'StackChanged', 'somebody changed its template after the plan was made', remedy);
  }
  if (fate) return afterRollback(update, stack, fate);
  // Somebody else's update made ours obsolete, and it holds the name.
  if (spent) return toDo(() => session.changeSets.delete(id));
  const template = { body: target.text, parameters: Object.keys(target.template.Parameters) };
  return toDo(() => session.changeSets.create(id, stack, template));
}

async function withChangeSet(update: Update, stack: Stack, { state, reason, changes }: ChangeSet): Promise<Inspection> {
  const { args, session, id } = update;
  if (state === 'Preparing') return waiting(`CloudFormation is preparing change set ${id.ChangeSetName}`);
  if (state === 'Invalid') {
    const remedy = 'Fix the cause that CloudFormation names, then retry';
    return failed(update, 'ChangeSetFailed', `its change set failed: ${reason}`, remedy);
  }
  if (state === 'Empty') return noting(update, stack, 'Empty', () => session.changeSets.delete(id));
  const losses = unplannedLosses(changes, args.mayDestroy);
  if (losses) {
    const cause = `change set ${id.ChangeSetName} would remove or replace ${losses} that the plan did not show, so it was not run`;
    return failed(update, 'ObjectsWouldBeDeleted', cause, 'Read it in CloudFormation; if it is safe, run it and retry');
  }
  return (await detaching(update)) ?? noting(update, stack, 'Run', () => session.changeSets.execute(id));
}

async function detaching(update: Update): Promise<Inspection | undefined> {
  const { args, session } = update;
  const held = args.detach.length > 0 ? await readHeldPolicies(session, args.role) : [];
  const doomed = held.find(({ arn = '' }) => args.detach.includes(arn))?.arn;
  if (!doomed) return undefined;
  const rest = held.filter(({ arn = '' }) => !args.detach.includes(arn));
  const lost = actionsOf(lostBetween(args.rights, statementsIn(held), statementsIn(rest), args.place));
  if (lost.length === 0) return toDo(() => session.roles.detach(args.role, doomed));
  const cause = `detaching its old policy would leave role ${args.role} without ${counted('action', lost)}`;
  return failed(update, 'RightsWouldBeLost', cause, 'Attach the temporary policy again and retry, or start a new run');
}

/** The old policies are still there, so the role gets them back before the failure is reported. */
async function afterRollback(update: Update, stack: Stack, fate: Fate): Promise<Inspection> {
  const { args, session, now } = update;
  if (stack.updatedAt === fate.stackUpdatedAt && now - fate.at < STALE_READ_MS) {
    return waiting(`CloudFormation does not show the update of stack ${args.stack} yet`);
  }
  const detached = await unattached(session, args.role, args.detach);
  if (detached.length > 0) return toDo(() => attachAll(session, args.role, detached));
  const cause = `the update did not succeed, and it is in state ${stack.status}${await firstFailure(update)}`;
  return failed(update, 'StackUpdateFailed', cause, 'Karpenter still has all its rights. Fix the cause, then retry');
}

function noting({ notes, id, now }: Update, stack: Stack, was: Fate['was'], write: () => Promise<void>): Inspection {
  return toDo(async () => {
    const fate: Fate = { was, at: now, stackUpdatedAt: stack.updatedAt };
    if (!notes.read(fateOf(id))) await notes.write(fateOf(id), fate);
    await write();
  });
}

async function firstFailure({ args, session }: Update): Promise<string> {
  const failure = await attempt(session.stacks.firstFailure(args.stack));
  return failure ? ` (${failure})` : '';
}

function failed({ args }: Update, code: string, cause: string, remedy: string): Inspection {
  const object = `CloudFormation stack ${args.stack}`;
  return { state: 'Failed', problem: new Problem({ code, object, cause, remedy }) };
}

/** Replacing one of these cuts off its users. A rule or a queue's policy can be replaced unnoticed. */
const HAS_USERS = [ROLE, INSTANCE_PROFILE, QUEUE, MANAGED_POLICY];

/** What a change set would destroy that the plan did not show, in words. */
function unplannedLosses(changes: readonly StackChange[], mayDestroy: readonly string[]): string | undefined {
  const losses = changes
    .filter((change) => destroys(change) && !mayDestroy.includes(change.logicalId))
    .filter(({ action, type }) => action === 'Remove' || HAS_USERS.includes(type))
    .map((change) => change.logicalId);
  return losses.length > 0 ? counted('resource', losses) : undefined;
}
