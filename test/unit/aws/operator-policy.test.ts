import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { describe, expect, test } from '@jest/globals';
import { operatorPolicy } from '../../../src/karpenter/iam/operator-policy.ts';
import { parseTemplate, renderProperties } from '../../../src/karpenter/iam/template.ts';
import { evaluate, trusts } from '../../sandbox/aws/policy.ts';

const place = { partition: 'aws', region: 'us-west-2', account: '111122223333' };
const scope = { place, clusterName: 'demo', role: 'controller', stackName: 'stack', rulePrefix: '' };
const iam = (resource) => `arn:aws:iam::111122223333:${resource}`;
const print = (...args) =>
  spawnSync(process.execPath, ['bin/karpenter-upgrade.js', 'iam-policy', ...args], {
    encoding: 'utf8',
    env: { ...process.env, AWS_REGION: 'us-west-2' },
  });

describe("the operator's policy", () => {
  const attaching = (policy) => ({ 'iam:PolicyARN': policy });
  const ours = iam('policy/KarpenterControllerPolicy-demo-v1');
  const viaStack = { 'aws:CalledVia': 'cloudformation.amazonaws.com' };

  test.each([
    [true, 'iam:AttachRolePolicy', iam('role/controller'), attaching(ours)],
    [false, 'iam:AttachRolePolicy', iam('role/other'), attaching(ours)],
    [false, 'iam:AttachRolePolicy', iam('role/controller'), attaching('arn:aws:iam::aws:policy/AdministratorAccess')],
    [false, 'iam:AttachRolePolicy', iam('role/KarpenterNodeRole-demo'), { ...attaching(ours), ...viaStack }],
    [false, 'iam:DeletePolicy', iam('policy/KarpenterControllerPolicy-other-v1'), {}],
    [false, 'iam:DeletePolicy', iam('policy/KarpenterControllerPolicy-demo'), {}],
    [true, 'iam:DeletePolicy', iam('policy/KarpenterControllerPolicy-demo'), viaStack],
    [false, 'iam:DeleteRole', iam('role/KarpenterNodeRole-demo'), viaStack],
    [false, 'sqs:DeleteQueue', 'arn:aws:sqs:us-west-2:111122223333:demo', viaStack],
    [false, 'cloudformation:ExecuteChangeSet', 'arn:aws:cloudformation:us-west-2:111122223333:stack/other/1', {}],
    [true, 'ssm:GetParameters', 'arn:aws:ssm:us-west-2::parameter/aws/service/eks/optimized-ami/1.33/x', {}],
    [false, 'ssm:GetParameters', 'arn:aws:ssm:us-west-2:111122223333:parameter/database/password', {}],
    [true, 'eks:ListInsights', 'arn:aws:eks:us-west-2:111122223333:cluster/demo', {}],
    [true, 'eks:DescribeAddon', 'arn:aws:eks:us-west-2:111122223333:addon/demo/vpc-cni/1', {}],
    [false, 'eks:DescribeNodegroup', 'arn:aws:eks:us-west-2:111122223333:nodegroup/other/system/1', {}],
    [false, 'eks:UpdateClusterVersion', 'arn:aws:eks:us-west-2:111122223333:cluster/demo', {}],
  ])('allows is %s for %s on %s with %j', (allowed, action, resource, context) => {
    const documents = [{ Statement: operatorPolicy(scope, 'ReadWrite') }];
    expect(evaluate(documents, { action, resource, context }) === 'allowed').toBe(allowed);
  });

  test('read-only holds nothing but reads', () => {
    const actions = operatorPolicy(scope, 'ReadOnly').flatMap((statement) => statement.Action);
    expect(actions.filter((action) => !/:(Get|List|Describe)/.test(action))).toEqual([]);
  });
});

describe('iam-policy', () => {
  test('with no options it prints a policy, and warns that it is wide', () => {
    const { status, stdout, stderr } = print();
    expect([status, JSON.parse(stdout).Version]).toEqual([0, '2012-10-17']);
    expect(stderr).toContain('covers every cluster');
  });

  test("it takes the partition from the region, and keeps a role's path", () => {
    const { stdout, stderr } = print('--cluster=demo', '--region=cn-north-1', `--role=${iam('role/team/k')}`);
    expect(stdout).toContain('"arn:aws-cn:iam::*:role/team/k"');
    expect(stdout).not.toContain('arn:aws:');
    expect(stderr).toBe('');
  });

  test('the optional reads give way where they alone would make it too long for a managed policy', () => {
    const long = [`--cluster=${'x'.repeat(80)}`, '--role=k', '--account=111122223333', '--region=us-gov-west-1'];
    const { stdout, stderr } = print(...long);
    expect(stdout.replace(/\s/g, '').length).toBeLessThanOrEqual(6144);
    expect(stdout).not.toContain('Optional');
    expect(stderr).toContain('--read-only');
    expect(print(...long, '--read-only').stdout).toContain('ec2:DescribeImages');
  });

  test.each([
    [['--cluster=*'], /no such cluster name/],
    [['--role=*/k'], /no such role path/],
    [['--account=12'], /no such account/],
    [['--region=us-gov-west-1', '--partition=aws'], /is in partition aws-us-gov/],
  ])('it refuses %j', (args, message) => {
    expect(print(...args)).toMatchObject({ status: 1, stdout: '', stderr: expect.stringMatching(message) });
  });
});

describe('deploy/iam/operator-role.yaml', () => {
  const template = parseTemplate(readFileSync('deploy/iam/operator-role.yaml', 'utf8'));
  const parameters = {
    ...Object.fromEntries(Object.entries(template.Parameters).map(([name, { Default }]) => [name, Default])),
    ...{ ClusterName: 'demo', ControllerRole: 'controller', KarpenterStack: 'stack', OidcIssuer: 'oidc.test/id/1' },
  };
  const properties = (logicalId) => renderProperties(template, logicalId, { place, parameters });

  test('grants what iam-policy prints', () => {
    const [read, write] = ['ReadPolicy', 'WritePolicy'].map((id) => properties(id).PolicyDocument.Statement);
    expect(read).toEqual(operatorPolicy(scope, 'ReadOnly'));
    expect([...read, ...write]).toEqual(operatorPolicy(scope, 'ReadWrite'));
  });

  test("trusts the operator's service account alone", () => {
    const [, podIdentity, irsa] = properties('OperatorRole').AssumeRolePolicyDocument['Fn::If'];
    const asking = (account) => ({
      action: 'sts:AssumeRoleWithWebIdentity',
      resource: iam('oidc-provider/oidc.test/id/1'),
      context: { 'oidc.test/id/1:aud': 'sts.amazonaws.com', 'oidc.test/id/1:sub': `system:serviceaccount:${account}` },
    });
    expect(trusts(JSON.parse(irsa), asking('karpenter-upgrade:karpenter-upgrade'))).toBe(true);
    expect(trusts(JSON.parse(irsa), asking('karpenter-upgrade:default'))).toBe(false);
    expect(JSON.parse(podIdentity).Statement[0].Condition.StringEquals).toMatchObject({
      'aws:RequestTag/kubernetes-service-account': 'karpenter-upgrade',
    });
  });
});
