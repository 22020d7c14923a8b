import type { Attempt } from '../../clients/aws/iam-roles.ts';
import type { AwsSession } from '../../clients/aws/index.ts';
import { temporaryPolicyPrefix } from '../../karpenter/iam/names.ts';
import { iamArn, type Place } from '../../karpenter/iam/policy.ts';
import { attempt, type AwsFacts } from './facts.ts';

/** Asks IAM's simulator, so that a missing right stops the run before its first write and not in the middle. */
export async function readDeniedWrites(
  session: AwsSession,
  callerArn: string,
  { hints, place, role, stack }: AwsFacts & { place: Place },
): Promise<string[]> {
  const principal = await principalOf(session, callerArn, place);
  if (!principal || !role) return [];
  const policy = iamArn(place, `policy/${temporaryPolicyPrefix(hints.clusterName)}1`);
  const attempts: Attempt[] = [
    { actions: ['iam:CreatePolicy', 'iam:TagPolicy', 'iam:DeletePolicy'], resource: policy },
    {
      actions: ['iam:AttachRolePolicy', 'iam:DetachRolePolicy'],
      resource: role.arn,
      context: { 'iam:PolicyARN': policy },
    },
  ];
  if (stack) {
    attempts.push({
      actions: ['cloudformation:CreateChangeSet', 'cloudformation:ExecuteChangeSet'],
      resource: stack.arn,
    });
  }
  return (await Promise.all(attempts.map((one) => session.roles.refusedActions(principal, one)))).flat();
}

/** The simulator takes a user or a role, and a session's ARN lacks its role's path. */
async function principalOf(session: AwsSession, callerArn: string, place: Place): Promise<string | undefined> {
  if (/:iam::\d+:user\//.test(callerArn)) return callerArn;
  const roleName = /:assumed-role\/([^/]+)\//.exec(callerArn)?.[1];
  if (!roleName) return undefined;
  return (await attempt(session.roles.get(roleName)))?.arn ?? iamArn(place, `role/${roleName}`);
}
