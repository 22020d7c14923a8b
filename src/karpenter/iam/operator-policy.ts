import { defaultStackName, temporaryPolicyPrefix } from './names.ts';
import { iamArn, type Place, type Statement } from './policy.ts';
import { regionalArn } from './template.ts';

/** Each value goes into ARNs as it is, so it may be `*`. */
export interface OperatorScope {
  place: Place;
  clusterName: string;
  /** The name of Karpenter's role, after its path if it has one. */
  role: string;
  stackName: string;
  /** How the names of the stack's EventBridge rules begin. */
  rulePrefix: string;
}

/** CloudFormation names a rule after its stack, and shortens that part to fit 64 characters. */
export function rulePrefixOf(stackName: string): string {
  return stackName.slice(0, 20);
}

export function operatorPolicy(scope: OperatorScope, access: 'ReadOnly' | 'ReadWrite'): Statement[] {
  const allReads = [...reads(scope), ...optionalReads(scope)];
  return access === 'ReadOnly' ? allReads : [...allReads, ...writes(scope), ...onBehalfOfStack(scope)];
}

export const isOptional = ({ Sid }: Statement): boolean => Sid?.startsWith('Optional') ?? false;

function allow(Sid: string, service: string, actions: string, resources: string[]): Statement {
  const Action = actions.split(/\s+/).map((action) => `${service}:${action}`);
  return { Sid, Effect: 'Allow', Action, Resource: [...new Set(resources.map((arn) => arn.replace(/\*+/g, '*')))] };
}

function stackPolicies({ place, clusterName }: OperatorScope): string {
  return iamArn(place, `policy/KarpenterController*Policy-${clusterName}`);
}

function reads({ place, clusterName, role, stackName }: OperatorScope): Statement[] {
  const stacks = [stackName, defaultStackName(clusterName)];
  return [
    allow('ReadControllerRole', 'iam', 'ListAttachedRolePolicies ListRolePolicies GetRolePolicy', [
      iamArn(place, `role/${role}`),
    ]),
    // Neither the role's policies nor the node roles are known beforehand.
    allow('ReadPoliciesAndNodeRoles', 'iam', 'GetPolicy GetPolicyVersion GetRole GetInstanceProfile', [
      ...['policy/*', 'role/*', 'instance-profile/*'].map((resource) => iamArn(place, resource)),
      iamArn({ ...place, account: 'aws' }, 'policy/*'),
    ]),
    allow('ReadPodIdentity', 'eks', 'ListPodIdentityAssociations DescribePodIdentityAssociation', [
      regionalArn(place, 'eks', `cluster/${clusterName}`),
      regionalArn(place, 'eks', `podidentityassociation/${clusterName}/*`),
    ]),
    allow(
      'ReadStack',
      'cloudformation',
      'DescribeStacks DescribeStackResources ListStackResources GetTemplate',
      stacks.map((name) => regionalArn(place, 'cloudformation', `stack/${name}/*`)),
    ),
    allow('FindLeftoversAndQuota', 'iam', 'ListPolicies GetAccountSummary', ['*']),
    allow('FindPolicyHolders', 'iam', 'ListEntitiesForPolicy', [iamArn(place, 'policy/*')]),
    allow('FindQueue', 'sqs', 'ListQueues', ['*']),
  ];
}

/** For `check`, `spec.nodes.images` and `spec.kubernetes`. A read that is denied gives a warning, and stops nothing. */
function optionalReads({ place, clusterName }: OperatorScope): Statement[] {
  const parts = ['addon', 'nodegroup', 'fargateprofile'].map((kind) => `${kind}/${clusterName}/*`);
  // AWS's public parameters belong to no account.
  const parameters = regionalArn({ ...place, account: '' }, 'ssm', 'parameter/aws/service/*');
  return [
    allow('OptionalImageNames', 'ssm', 'GetParameters', [parameters]),
    allow('OptionalImages', 'ec2', 'DescribeImages', ['*']),
    allow(
      'OptionalCluster',
      'eks',
      `DescribeCluster ListInsights DescribeInsight ListAddons DescribeAddon
       ListNodegroups DescribeNodegroup ListFargateProfiles DescribeFargateProfile`,
      [`cluster/${clusterName}`, ...parts].map((resource) => regionalArn(place, 'eks', resource)),
    ),
    allow('OptionalVersions', 'eks', 'DescribeClusterVersions DescribeAddonVersions', ['*']),
  ];
}

function writes(scope: OperatorScope): Statement[] {
  const { place, clusterName, role, stackName } = scope;
  const temporary = iamArn(place, `policy/${temporaryPolicyPrefix(clusterName)}*`);
  return [
    allow('CheckOwnRights', 'iam', 'SimulatePrincipalPolicy', [iamArn(place, 'role/*')]),
    allow('TemporaryPolicies', 'iam', 'CreatePolicy TagPolicy DeletePolicy ListPolicyVersions DeletePolicyVersion', [
      temporary,
    ]),
    {
      ...allow('AttachToControllerRole', 'iam', 'AttachRolePolicy DetachRolePolicy', [iamArn(place, `role/${role}`)]),
      Condition: { ArnLike: { 'iam:PolicyARN': [temporary, stackPolicies(scope)] } },
    },
    allow(
      'UpdateStack',
      'cloudformation',
      'CreateChangeSet DescribeChangeSet ExecuteChangeSet DeleteChangeSet DescribeStackEvents',
      [`stack/${stackName}/*`, 'changeSet/karpenter-upgrade-*'].map((one) => regionalArn(place, 'cloudformation', one)),
    ),
  ];
}

/** A stack with no service role is updated with its caller's rights. These hold only while CloudFormation uses them. */
function onBehalfOfStack(scope: OperatorScope): Statement[] {
  const { place, clusterName, rulePrefix } = scope;
  const nodeRole = iamArn(place, `role/KarpenterNodeRole-${clusterName}`);
  const statements: Statement[] = [
    allow(
      'StackPolicies',
      'iam',
      'CreatePolicy DeletePolicy CreatePolicyVersion DeletePolicyVersion ListPolicyVersions',
      [stackPolicies(scope)],
    ),
    {
      ...allow('StackNodeRolePolicies', 'iam', 'AttachRolePolicy DetachRolePolicy', [nodeRole]),
      Condition: {
        ArnLike: { 'iam:PolicyARN': iamArn({ ...place, account: 'aws' }, 'policy/AmazonEC2ContainerRegistry*Only') },
      },
    },
    allow(
      'StackNodeRoleAndProfile',
      'iam',
      `ListAttachedRolePolicies ListRolePolicies GetRolePolicy TagRole PassRole
       CreateInstanceProfile DeleteInstanceProfile AddRoleToInstanceProfile RemoveRoleFromInstanceProfile`,
      [nodeRole, iamArn(place, `instance-profile/KarpenterNodeInstanceProfile-${clusterName}`)],
    ),
    allow('StackQueue', 'sqs', 'GetQueueUrl GetQueueAttributes SetQueueAttributes ListQueueTags TagQueue', [
      regionalArn(place, 'sqs', clusterName),
    ]),
    allow(
      'StackRules',
      'events',
      'DescribeRule PutRule DeleteRule ListTargetsByRule PutTargets RemoveTargets ListTagsForResource TagResource',
      [regionalArn(place, 'events', `rule/${rulePrefix}*`)],
    ),
  ];
  const viaStack = { 'ForAnyValue:StringEquals': { 'aws:CalledVia': 'cloudformation.amazonaws.com' } };
  return statements.map((statement) => ({ ...statement, Condition: { ...statement.Condition, ...viaStack } }));
}
