import { Problem } from '../../api/problem.ts';
import type { Aws, AwsSession } from '../../clients/aws/index.ts';
import { documentOf, type Place } from '../../karpenter/iam/policy.ts';
import { attempt, type AwsFacts, type AwsHints, type RoleFacts } from './facts.ts';
import { checkHints } from './hints.ts';
import { readNodeRoles } from './node-roles.ts';
import { readDeniedWrites } from './own-rights.ts';
import { readLeftovers } from './policies.ts';
import { readBinding, readRole } from './role.ts';
import { readStack } from './stack.ts';

export type { AwsFacts, AwsHints };

/** Throws only for a temporary fault. What is denied or missing goes into the facts. */
export async function observeAws(aws: Aws, hints: AwsHints, signal?: AbortSignal): Promise<AwsFacts> {
  const facts: AwsFacts = {
    hints,
    problems: [],
    leftovers: [],
    takenPolicyNames: [],
    nodeRoleArns: [],
    profileRoles: {},
    stackProfiles: [],
    deniedWrites: [],
  };
  await attempt(fillIn(facts, aws, signal), facts.problems);
  return facts;
}

async function fillIn(facts: AwsFacts, aws: Aws, signal: AbortSignal | undefined): Promise<void> {
  const { hints } = facts;
  const region = checkHints(hints, hints.region ?? (await aws.defaultRegion()));
  const session = await aws.in(region, signal);
  const callerArn = await session.identities.callerArn();
  const [, partition = '', , , account = ''] = callerArn.split(':');
  const place = { partition, region, account };
  facts.place = place;
  const binding = await readBinding(session, hints);
  if (binding) facts.binding = binding;
  facts.role = await readRole(session, hints, place, binding?.roleArn);
  await fillInAroundRole(facts, session, place, facts.role);
  facts.queues = await readQueues(session, hints);
  if (hints.checkOwnRights && hints.managedBy === 'Operator') {
    Object.assign(facts, await attempt(readDeniedWrites(session, callerArn, { ...facts, place })));
  }
}

async function fillInAroundRole(facts: AwsFacts, session: AwsSession, place: Place, role: RoleFacts): Promise<void> {
  const { hints, problems } = facts;
  const isOurs = hints.managedBy === 'Operator';
  // Another owner's stack only tells whose the instance profiles are, so it need not be readable.
  const stack = await attempt(readStack(session, hints, role), isOurs ? problems : undefined);
  if (stack) facts.stack = stack;
  Object.assign(facts, await attempt(readNodeRoles(session, hints, place, stack), problems));
  if (isOurs) Object.assign(facts, await attempt(readLeftovers(session, hints.clusterName, role.name), problems));
}

/** No failure stops a plan: policies printed by earlier releases lack this read, and a VPC may have no way to SQS. */
async function readQueues(session: AwsSession, hints: AwsHints): Promise<AwsFacts['queues']> {
  const queues: NonNullable<AwsFacts['queues']> = {};
  for (const name of new Set([hints.interruptionQueue, hints.targetQueue])) {
    if (!name) continue;
    try {
      queues[name] = { exists: await session.queues.exists(name) };
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      queues[name] = { unknown: error.details.cause };
    }
  }
  return queues;
}

/** The role's policies and the stack, by file name, in the forms that the AWS CLI takes back. */
export function awsBackupOf({ role, stack }: AwsFacts): Record<string, string> {
  const json = (value: unknown): string => `${JSON.stringify(value, undefined, 2)}\n`;
  const files: Record<string, string> = {};
  for (const { name, arn, statements } of [...(role?.policies ?? []), ...(stack?.policies ?? [])]) {
    files[`${arn ? 'policy' : 'inline-policy'}-${name.replace(/[^\w.-]/g, '_')}.json`] = json(documentOf(statements));
  }
  if (role) files['role.json'] = json({ arn: role.arn, attached: role.policies.flatMap((policy) => policy.arn ?? []) });
  if (stack) {
    files['stack-template.yaml'] = stack.template;
    files['stack-parameters.json'] = json(
      Object.entries(stack.parameters).map(([ParameterKey, ParameterValue]) => ({ ParameterKey, ParameterValue })),
    );
  }
  return files;
}
