import { Problem } from '../../api/problem.ts';
import type { AwsSession } from '../../clients/aws/index.ts';
import { nameOf, type Place } from '../../karpenter/iam/policy.ts';
import { attempt, type AwsFacts, type AwsHints, type RoleFacts } from './facts.ts';
import { readHeldPolicies } from './policies.ts';

const DEFAULT_ATTACHMENT_QUOTA = 10;

/** Where a service account has both, EKS gives its pods the role of Pod Identity. */
export async function readBinding(session: AwsSession, hints: AwsHints): Promise<AwsFacts['binding']> {
  const { annotatedRoleArn, controllerRole } = hints;
  const asking = session.identities.podRole(hints);
  const associated = await (annotatedRoleArn || controllerRole ? attempt(asking) : asking);
  if (associated) return { by: 'PodIdentity', roleArn: associated };
  return annotatedRoleArn ? { by: 'IRSA', roleArn: annotatedRoleArn } : undefined;
}

export async function readRole(
  session: AwsSession,
  hints: AwsHints,
  place: Place,
  boundArn: string | undefined,
): Promise<RoleFacts> {
  const name = roleNameIn(place, hints, hints.controllerRole ?? boundArn);
  const role = await session.roles.get(name);
  if (!role) throw notFound(`IAM role ${name}`, `it does not exist in account ${place.account}`);
  const [policies, boundary, quota] = await Promise.all([
    readHeldPolicies(session, name),
    role.boundaryArn ? attempt(session.policies.get(role.boundaryArn)) : undefined,
    hints.managedBy === 'Operator' ? attempt(session.roles.attachmentQuota()) : undefined,
  ]);
  return {
    name,
    arn: role.arn,
    trustsServiceAccount: role.trustPolicy.includes(
      `"system:serviceaccount:${hints.namespace}:${hints.serviceAccount}"`,
    ),
    policies,
    ...(boundary && { boundary: boundary.statements }),
    attachmentQuota: quota ?? DEFAULT_ATTACHMENT_QUOTA,
  };
}

function roleNameIn(place: Place, hints: AwsHints, wanted: string | undefined): string {
  if (!wanted) {
    const object = `ServiceAccount ${hints.namespace}/${hints.serviceAccount}`;
    throw notFound(object, 'it has no eks.amazonaws.com/role-arn annotation and no Pod Identity association');
  }
  const account = wanted.split(':')[4] ?? place.account;
  if (account === place.account) return nameOf(wanted);
  throw notFound(`IAM role ${wanted}`, `it is in account ${account}, and these credentials are for ${place.account}`);
}

function notFound(object: string, cause: string): Problem {
  const remedy = "Use credentials for the account of Karpenter's role, and name the role in spec.aws.controllerRole";
  return new Problem({ code: 'RoleNotFound', object, cause, remedy });
}
