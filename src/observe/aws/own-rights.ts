import type { Attempt, Refusal } from '../../clients/aws/iam-roles.ts';
import type { AwsSession } from '../../clients/aws/index.ts';
import { temporaryPolicyPrefix } from '../../karpenter/iam/names.ts';
import { iamArn, type Place } from '../../karpenter/iam/policy.ts';
import { attempt, type AwsFacts } from './facts.ts';

/** Asks IAM's simulator, so that a missing right stops the run before its first write and not in the middle. */
export async function readDeniedWrites(
  session: AwsSession,
  callerArn: string,
  { hints, place, role, stack }: AwsFacts & { place: Place },
): Promise<Pick<AwsFacts, 'deniedWrites' | 'doubtfulWrites'>> {
  const principal = await principalOf(session, callerArn, place);
  if (!principal || !role) return { deniedWrites: [] };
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
  const refusals = (await Promise.all(attempts.map((one) => session.roles.refusals(principal, one))))
    .flat()
    .map(withKeysThatMatter);
  return {
    deniedWrites: refusals.filter(({ missingKeys }) => missingKeys.length === 0).map(({ action }) => action),
    doubtfulWrites: refusals.filter(({ missingKeys }) => missingKeys.length > 0),
  };
}

/** The operator calls AWS directly and passes no role, and the simulator is given a policy's ARN where one applies. */
const NEVER_SENT = /^(aws:CalledVia|iam:(PolicyARN|PassedToService|AssociatedResourceArn|AWSServiceName)$)/i;

/** A key that the real request lacks too cannot change the verdict. */
function withKeysThatMatter({ action, missingKeys }: Refusal): Refusal {
  const services = ['aws', action.split(':')[0]];
  const mayBeSent = (key: string): boolean =>
    services.includes(key.toLowerCase().split(':')[0]) && !NEVER_SENT.test(key);
  return { action, missingKeys: missingKeys.filter(mayBeSent) };
}

/** The simulator takes a user or a role, and a session's ARN lacks its role's path. */
async function principalOf(session: AwsSession, callerArn: string, place: Place): Promise<string | undefined> {
  if (/:iam::\d+:user\//.test(callerArn)) return callerArn;
  const roleName = /:assumed-role\/([^/]+)\//.exec(callerArn)?.[1];
  if (!roleName) return undefined;
  return (await attempt(session.roles.get(roleName)))?.arn ?? iamArn(place, `role/${roleName}`);
}
