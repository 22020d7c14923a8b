import { Problem } from '../../api/problem.ts';
import type { Aws, AwsSession } from '../../clients/aws/index.ts';
import type { Stack } from '../../clients/aws/stacks.ts';
import { defaultStackName, isValidName, temporaryPolicyPrefix } from '../../karpenter/iam/names.ts';
import { documentOf, type Place } from '../../karpenter/iam/policy.ts';
import { MANAGED_POLICY } from '../../karpenter/iam/template.ts';
import { attempt, type AwsFacts, type AwsHints, type RoleFacts, type StackFacts } from './facts.ts';
import { checkHints } from './hints.ts';
import { readBinding, readDeniedWrites, readLeftovers, readManagedPolicies, readNodeRoles, readRole } from './roles.ts';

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

async function readStack(session: AwsSession, hints: AwsHints, role: RoleFacts): Promise<StackFacts | undefined> {
  const stack = await (hints.stackName ? namedStack(session, hints.stackName) : findStack(session, hints, role));
  if (!stack) return undefined;
  const { arn, name, status, parent, parameters } = stack;
  const [template, resources] = await Promise.all([session.stacks.template(name), session.stacks.resources(name)]);
  const policyArns = resources
    .filter(({ type, physicalId }) => type === MANAGED_POLICY && physicalId.startsWith('arn:'))
    .map((resource) => resource.physicalId);
  const policies = hints.managedBy === 'Operator' ? await readManagedPolicies(session, policyArns, role.name) : [];
  return { arn, name, status, ...(parent && { parent }), template, parameters, resources, policies };
}

async function namedStack(session: AwsSession, name: string): Promise<Stack> {
  const stack = await session.stacks.get(name);
  if (stack) return stack;
  throw new Problem({
    code: 'StackNotFound',
    object: `CloudFormation stack ${name}`,
    cause: 'it does not exist in this account and region',
    remedy: 'Correct spec.aws.stackName or spec.aws.region, or unset the first if there is no stack',
  });
}

/** By the guide's name, or else as the maker of a policy that the role has. */
async function findStack(session: AwsSession, hints: AwsHints, role: RoleFacts): Promise<Stack | undefined> {
  const usual = defaultStackName(hints.clusterName);
  const stack = isValidName('stack name', usual) ? await session.stacks.get(usual) : undefined;
  if (stack || hints.managedBy === 'External') return stack;
  const ours = temporaryPolicyPrefix(hints.clusterName);
  const policy = role.policies.find(
    ({ name, arn }) => arn && /^KarpenterController\w*Policy-/.test(name) && !name.startsWith(ours),
  );
  // A policy that covers one stack does not allow this search, and a cluster with no stack must not be blocked by that.
  const owner = policy?.arn && (await attempt(session.stacks.ownerOf(policy.arn)));
  return owner ? session.stacks.get(owner) : undefined;
}
