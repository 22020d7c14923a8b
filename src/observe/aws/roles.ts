import pMap from 'p-map';
import { Problem } from '../../api/problem.ts';
import type { Attempt, Refusal } from '../../clients/aws/iam-roles.ts';
import type { AwsSession } from '../../clients/aws/index.ts';
import { CLUSTER_TAG, temporaryPolicyPrefix } from '../../karpenter/iam/names.ts';
import { iamArn, nameOf, type Place } from '../../karpenter/iam/policy.ts';
import { INSTANCE_PROFILE } from '../../karpenter/iam/template.ts';
import {
  attempt,
  type AwsFacts,
  type AwsHints,
  type ManagedPolicyFacts,
  type PolicyFacts,
  type RoleFacts,
  type StackFacts,
} from './facts.ts';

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

export async function readNodeRoles(
  session: AwsSession,
  hints: AwsHints,
  place: Place,
  stack: StackFacts | undefined,
): Promise<Pick<AwsFacts, 'nodeRoleArns' | 'profileRoles' | 'stackProfiles'>> {
  const stackProfiles = (stack?.resources ?? [])
    .filter((resource) => resource.type === INSTANCE_PROFILE)
    .map((resource) => nameOf(resource.physicalId));
  const profiles = await pMap(
    new Set([...hints.instanceProfiles, ...stackProfiles]),
    async (name) => ({ name, roleArn: await session.roles.ofProfile(nameOf(name)) }),
    IAM_READS,
  );
  // A role's ARN holds its path, which a class does not give.
  const ofClasses = await pMap(
    new Set(hints.nodeRoles.map(nameOf)),
    async (name) => (await session.roles.get(name))?.arn ?? iamArn(place, `role/${name}`),
    IAM_READS,
  );
  const ofProfiles = profiles
    .filter(({ name }) => hints.instanceProfiles.includes(name))
    .flatMap(({ roleArn }) => roleArn ?? []);
  return {
    nodeRoleArns: [...new Set([...ofClasses, ...ofProfiles])].sort(),
    profileRoles: Object.fromEntries(
      profiles.flatMap(({ name, roleArn }) => (roleArn ? [[name, nameOf(roleArn)]] : [])),
    ),
    stackProfiles,
  };
}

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

/** IAM throttles an account at a few requests a second. */
const IAM_READS = { concurrency: 4 };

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
