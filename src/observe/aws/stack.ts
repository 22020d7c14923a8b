import { Problem } from '../../api/problem.ts';
import type { AwsSession } from '../../clients/aws/index.ts';
import type { Stack } from '../../clients/aws/stacks.ts';
import { defaultStackName, isValidName, temporaryPolicyPrefix } from '../../karpenter/iam/names.ts';
import { MANAGED_POLICY } from '../../karpenter/iam/template.ts';
import { attempt, type AwsHints, type RoleFacts, type StackFacts } from './facts.ts';
import { readManagedPolicies } from './policies.ts';

export async function readStack(
  session: AwsSession,
  hints: AwsHints,
  role: RoleFacts,
): Promise<StackFacts | undefined> {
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
