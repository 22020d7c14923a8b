import pMap from 'p-map';
import type { AwsSession } from '../../clients/aws/index.ts';
import { CLUSTER_TAG, temporaryPolicyPrefix } from '../../karpenter/iam/names.ts';
import { nameOf } from '../../karpenter/iam/policy.ts';
import { attempt, type AwsFacts, type ManagedPolicyFacts, type PolicyFacts } from './facts.ts';

/** IAM throttles an account at a few requests a second. */
export const IAM_READS = { concurrency: 4 };

/** A role's attached and inline policies. */
export async function readHeldPolicies(session: AwsSession, roleName: string): Promise<PolicyFacts[]> {
  const [arns, inlineNames] = await Promise.all([
    session.roles.attachedArns(roleName),
    session.roles.inlineNames(roleName),
  ]);
  const attached = await pMap(arns, (arn) => session.policies.get(arn), IAM_READS);
  const inline = await pMap(
    inlineNames,
    async (name) => ({ name, statements: (await session.roles.inlineStatements(roleName, name)) ?? [] }),
    IAM_READS,
  );
  return [...attached.filter((policy) => policy !== undefined), ...inline];
}

/** Those of the policies that exist, each with whoever has it besides the role. */
export async function readManagedPolicies(
  session: AwsSession,
  arns: readonly string[],
  roleName: string,
): Promise<ManagedPolicyFacts[]> {
  const read = async (arn: string): Promise<ManagedPolicyFacts[]> => {
    const policy = await session.policies.get(arn);
    return policy ? [{ ...policy, otherHolders: await session.policies.holdersBesides(arn, roleName) }] : [];
  };
  return (await pMap(arns, read, IAM_READS)).flat();
}

/** The account's list is read, since a crash can leave a policy that is attached to nothing. */
export async function readLeftovers(
  session: AwsSession,
  clusterName: string,
  roleName: string,
): Promise<Pick<AwsFacts, 'leftovers' | 'takenPolicyNames'>> {
  const prefix = temporaryPolicyPrefix(clusterName).toLowerCase();
  const alike = (await session.policies.list()).filter((arn) => nameOf(arn).toLowerCase().startsWith(prefix)).sort();
  // One that may not be read is not ours.
  const read = await pMap(alike, (arn) => attempt(readManagedPolicies(session, [arn], roleName)), IAM_READS);
  const leftovers = read.flatMap((found = []) => found).filter((policy) => policy.tags[CLUSTER_TAG] === clusterName);
  const takenPolicyNames = alike.filter((arn) => !leftovers.some((policy) => policy.arn === arn)).map(nameOf);
  return { leftovers, takenPolicyNames };
}
