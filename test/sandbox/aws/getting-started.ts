// The account as Karpenter's getting-started guide leaves it.
import { type Account, arnOf, issuerOf } from './account.ts';
import type { CloudFormation } from './cloudformation/api.ts';
import { definitionFrom } from './cloudformation/definition.ts';
import { type Resource, resourceType } from './cloudformation/resource-types.ts';
import type { Eks } from './eks/index.ts';
import type { Statement } from './policy.ts';
import type { World } from './world.ts';

export interface GettingStarted {
  /** The text of a CloudFormation template. */
  template: string;
  namespace: string;
  serviceAccount: string;
  identity: 'irsa' | 'pod-identity';
  /** False makes the template's resources directly, as Terraform would. */
  stack: boolean;
  roleName?: string;
}

function trustOf(account: Account, { identity, namespace, serviceAccount }: GettingStarted): Statement {
  if (identity === 'pod-identity') {
    return {
      Effect: 'Allow',
      Principal: { Service: 'pods.eks.amazonaws.com' },
      Action: ['sts:AssumeRole', 'sts:TagSession'],
    };
  }
  const issuer = issuerOf(account);
  const subject = `system:serviceaccount:${namespace}:${serviceAccount}`;
  return {
    Effect: 'Allow',
    Principal: { Federated: arnOf(account, 'iam', `oidc-provider/${issuer}`) },
    Action: 'sts:AssumeRoleWithWebIdentity',
    Condition: { StringEquals: { [`${issuer}:aud`]: 'sts.amazonaws.com', [`${issuer}:sub`]: subject } },
  };
}

async function makeResources(world: World, cloudFormation: CloudFormation, setup: GettingStarted): Promise<Resource[]> {
  const { account, callers } = world;
  const params = {
    StackName: `Karpenter-${account.clusterName}`,
    TemplateBody: setup.template,
    'Parameters.member.1.ParameterKey': 'ClusterName',
    'Parameters.member.1.ParameterValue': account.clusterName,
    'Capabilities.member.1': 'CAPABILITY_NAMED_IAM',
  };
  if (!setup.stack) {
    const { resources } = definitionFrom(account, params.StackName, params);
    for (const resource of resources) await resourceType(resource.type).put({ world, caller: callers.admin }, resource);
    return resources;
  }
  const stack = cloudFormation.add(params);
  await stack.create(callers.admin);
  const failed = stack.events.find((event) => event.ResourceStatus === 'CREATE_FAILED');
  if (failed)
    throw new Error(`Cannot create ${failed.LogicalResourceId} of ${stack.name}: ${failed.ResourceStatusReason}`);
  return stack.definition.resources;
}

export async function gettingStarted(
  { world, cloudFormation, eks }: { world: World; cloudFormation: CloudFormation; eks: Eks },
  setup: GettingStarted,
): Promise<{ roleArn: string }> {
  const { account, iam, callers } = world;
  const resources = await makeResources(world, cloudFormation, setup);
  const RoleName = setup.roleName ?? `${account.clusterName}-karpenter`;
  const AssumeRolePolicyDocument = JSON.stringify({ Version: '2012-10-17', Statement: [trustOf(account, setup)] });
  await iam.call(callers.admin, 'CreateRole', { RoleName, AssumeRolePolicyDocument });
  for (const { arn: PolicyArn } of resources.filter(({ type }) => type === 'AWS::IAM::ManagedPolicy')) {
    await iam.call(callers.admin, 'AttachRolePolicy', { RoleName, PolicyArn });
  }
  const roleArn = arnOf(account, 'iam', `role/${RoleName}`);
  if (setup.identity === 'pod-identity')
    eks.associate({ namespace: setup.namespace, serviceAccount: setup.serviceAccount, roleArn });
  return { roleArn };
}
