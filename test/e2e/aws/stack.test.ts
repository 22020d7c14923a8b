import { execFileSync } from 'node:child_process';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { planAwsUndo } from '../../../src/features/aws/planning/index.ts';
import { awsBackupOf } from '../../../src/observe/aws/index.ts';
import { operatorWrites } from '../../support/aws.ts';
import { allow, codesOf, openAccount, runSteps, stepsOf, template } from './account.ts';

const OLD = 'KarpenterControllerPolicy-demo';
const SPLIT = ['EKSIntegration', 'IAMIntegration', 'Interruption', 'NodeLifecycle', 'ResourceDiscovery'].map(
  (part) => `KarpenterController${part}Policy-demo`,
);
const NEWEST = [...SPLIT, 'KarpenterControllerZonalShiftPolicy-demo'];
const INSTANCE = 'arn:aws:ec2:us-west-2:123456789012:instance/i-1';
const owned = (kind, label = 'nodepool') => ({
  [`aws:${kind}Tag/kubernetes.io/cluster/demo`]: 'owned',
  [`aws:${kind}Tag/karpenter.sh/${label}`]: 'default',
});
const CLUSTER_NAME_TAG = { 'aws:RequestTag/eks:eks-cluster-name': 'demo' };
const LAUNCH = { action: 'ec2:CreateFleet', resource: INSTANCE, context: { ...owned('Request'), ...CLUSTER_NAME_TAG } };
const TAG_AS_V1 = {
  action: 'ec2:CreateTags',
  resource: INSTANCE,
  context: { ...owned('Resource'), ...CLUSTER_NAME_TAG, 'aws:TagKeys': ['eks:eks-cluster-name'] },
};
const END_ALPHA_NODE = {
  action: 'ec2:TerminateInstances',
  resource: INSTANCE,
  context: owned('Resource', 'provisioner-name'),
};
const RECEIVE = { action: 'sqs:ReceiveMessage', resource: 'arn:aws:sqs:us-west-2:123456789012:demo' };

let account;
let control;
beforeAll(async () => ({ control } = account = await openAccount()));
afterAll(() => account.close());

const may = (request) => control.allows(account.role, request);
const policyNames = async () => Object.keys(await control.policies()).sort();
const stillWorks = { afterApply: async () => expect([await may(LAUNCH), await may(RECEIVE)]).toEqual([true, true]) };
const printedPolicy = (...flags) =>
  JSON.parse(
    execFileSync(
      process.execPath,
      ['src/cli/main.ts', 'iam-policy', '--cluster=demo', '--role=controller', '--account=123456789012', ...flags],
      { encoding: 'utf8', env: process.env },
    ),
  );

async function upgrade(route, hints, options) {
  const plan = await account.plan(route, hints);
  expect(plan.findings).toEqual([]);
  expect(await runSteps(stepsOf(plan), account.newRun(), options)).toEqual({ state: 'Done' });
  return plan;
}

describe('an undisturbed run', () => {
  test('0.36 to 1.0 adds the v1 policy, updates the stack and leaves nothing behind', async () => {
    await account.reset('0.36.2');
    await control.editStack({ tags: { team: 'platform' } });
    const plan = await account.plan(['0.36.2', '0.36.9', '1.0.14']);
    const run = account.newRun();
    expect(plan.findings).toEqual([]);
    expect(await may(TAG_AS_V1)).toBe(false);

    await runSteps(plan.hops['1.0.14'].attach, run);
    expect(await may(TAG_AS_V1)).toBe(true);
    expect(run.stored.get('temporaryPolicies')).toEqual([`${OLD}-v1`]);
    expect((await control.policies())[`${OLD}-v1`].tags).toMatchObject({ 'karpenter-upgrade.dev/run': run.runId });

    await runSteps(plan.finishing, run, stillWorks);
    expect(await may(TAG_AS_V1)).toBe(true);
    expect(await account.writes()).toEqual([
      `CreatePolicy ${OLD}-v1`,
      `AttachRolePolicy ${OLD}-v1`,
      'CreateChangeSet',
      'ExecuteChangeSet',
      `DetachRolePolicy ${OLD}-v1`,
      `DeletePolicy ${OLD}-v1`,
    ]);
    expect(run.stored.get('temporaryPolicies')).toEqual([]);
    expect(await control.stack()).toMatchObject({
      template: template('1.0.14'),
      parameters: { ClusterName: 'demo' },
      tags: { team: 'platform' },
      changeSets: [],
    });
    expect(stepsOf(await account.plan(['1.0.14', '1.0.14']))).toEqual([]);
  });

  test('the split of 1.9, and the way back, never leave the controller short', async () => {
    await account.reset('1.8.8');
    await upgrade(['1.8.8', '1.9.2'], {}, stillWorks);
    expect([await account.attached(), await policyNames()]).toEqual([SPLIT, SPLIT]);

    await upgrade(['1.9.2', '1.0.14', '0.37.8'], {}, stillWorks);
    expect([await account.attached(), await policyNames()]).toEqual([[OLD], [OLD]]);
    expect(await may({ ...LAUNCH, context: owned('Request') })).toBe(true);
  });

  test('the printed policy covers the whole route from alpha, whose rights stay until the end', async () => {
    await account.reset('0.31.5');
    await control.setFaults({ operatorPolicy: [printedPolicy('--region=us-west-2')], pageSize: 2 });
    const hints = { nodeRoles: [], instanceProfiles: ['KarpenterNodeInstanceProfile-demo'] };
    const facts = await account.observe(hints);
    expect(facts).toMatchObject({
      profileRoles: { 'KarpenterNodeInstanceProfile-demo': 'KarpenterNodeRole-demo' },
      stackProfiles: ['KarpenterNodeInstanceProfile-demo'],
    });
    expect(awsBackupOf(facts)['stack-template.yaml']).toBe(template('0.31.5'));
    expect(JSON.parse(awsBackupOf(facts)[`policy-${OLD}.json`])).toEqual((await control.policies())[OLD].document);

    const plan = await account.plan(['0.31.5', '0.32.10', '0.37.8', '1.0.14', '1.14.1'], hints);
    const run = account.newRun();
    expect(plan.findings).toEqual([]);
    await runSteps(stepsOf({ ...plan, finishing: [] }), run);
    expect(await may(END_ALPHA_NODE)).toBe(true);
    expect(await account.attached()).toContain(`${OLD}-v1beta1`);

    expect(await runSteps(plan.finishing, run, stillWorks)).toEqual({ state: 'Done' });
    expect([await account.attached(), await policyNames()]).toEqual([NEWEST, NEWEST]);
    expect(await control.instanceProfiles()).toEqual([]);
    await upgrade(['1.14.1', '1.0.14']);
    expect((await control.calls()).filter((call) => /AccessDenied/.test(call.error ?? ''))).toEqual([]);
  });

  test('the temporary policy outlasts the time that the new ones take to spread', async () => {
    await account.reset('1.8.8');
    const plan = await account.plan(['1.8.8', '1.9.2']);
    let now = 0;
    const clock = { now: () => new Date(now) };
    const run = account.newRun({ aws: { ...account.aws, propagationMs: 10_000 }, clock });
    const untilSpread = { stopsAt: ({ message = '' }) => message.includes('reach all of AWS') };

    expect((await runSteps(plan.finishing, run, untilSpread)).state).toBe('Waiting');
    expect(await account.attached()).toEqual([OLD, `${OLD}-v1.9`]);
    now += 10_000;
    expect((await runSteps(plan.finishing, run, untilSpread)).state).toBe('Waiting');
    expect(await account.attached()).toEqual([...SPLIT, `${OLD}-v1.9`].sort());
    now += 10_000;
    expect((await runSteps(plan.finishing, run, untilSpread)).state).toBe('Done');
    expect(await account.attached()).toEqual(SPLIT);
  });

  test('a role with three other policies stays within ten attachments', async () => {
    await account.reset('0.36.2');
    const others = ['a', 'b', 'c'];
    for (const name of others) await control.attachPolicy(account.role, await control.putPolicy(name, allow('kms:*')));
    await upgrade(['0.36.2', '1.0.14', '1.14.1'], {}, stillWorks);
    expect(await account.attached()).toEqual([...NEWEST, ...others]);
  });
});

describe('a disturbed run', () => {
  test('a crash before and after every write changes neither the writes nor the end state', async () => {
    const route = ['0.36.2', '1.0.14', '1.14.1'];
    await account.reset('0.36.2');
    await upgrade(route);
    const clean = await account.writes();

    await account.reset('0.36.2');
    const plan = await account.plan(route);
    const crash = new Error('killed');
    const tries = new Map();
    const crashing = (target, methods) =>
      Object.assign(
        Object.create(target),
        Object.fromEntries(
          methods.map((method) => [
            method,
            async (...args) => {
              const key = method + JSON.stringify(method === 'write' && args[1].was ? args[0] : args.slice(0, 2));
              const before = tries.get(key) ?? 0;
              tries.set(key, before + 1);
              const result = before === 0 ? undefined : await target[method](...args);
              if (before < 2) throw crash;
              return result;
            },
          ]),
        ),
      );
    const inRegion = async (region) => {
      const session = await account.aws.in(region);
      return {
        ...session,
        roles: crashing(session.roles, ['attach', 'detach']),
        policies: crashing(session.policies, ['create', 'delete']),
        changeSets: crashing(session.changeSets, ['create', 'execute']),
      };
    };
    const run = account.newRun({ aws: { ...account.aws, in: inRegion }, clock: { now: () => new Date(0) } });
    run.notes = crashing(run.notes, ['write']);
    let crashes = 0;
    for (const step of stepsOf(plan)) {
      let outcome;
      while ((outcome = await runSteps([step], run, stillWorks).catch((error) => error)) === crash) crashes += 1;
      expect(outcome).toEqual({ state: 'Done' });
    }
    expect(crashes).toBeGreaterThanOrEqual(2 * clean.length);
    expect(await account.writes()).toEqual(clean);
    expect([await account.attached(), await policyNames()]).toEqual([NEWEST, NEWEST]);
    expect(run.stored.get('temporaryPolicies')).toEqual([]);
  });

  test('an update that rolls back restores the old policy, names the cause, and can be retried', async () => {
    await account.reset('1.8.8');
    const { finishing } = await account.plan(['1.8.8', '1.9.2']);
    const run = account.newRun();
    await control.setFaults({ nextUpdateRollsBack: true });

    const { problem } = await runSteps(finishing, run, stillWorks);
    expect(problem.details.code).toBe('StackUpdateFailed');
    expect(problem.message).toMatch(/UPDATE_ROLLBACK_COMPLETE \(\w+: /);
    expect(await account.attached()).toEqual([OLD, `${OLD}-v1.9`]);
    expect((await runSteps(finishing, run)).state).toBe('Failed');
    expect((await account.writes()).filter((write) => write === 'ExecuteChangeSet')).toHaveLength(1);

    expect(await runSteps(finishing, { ...run, attempt: 2 }, stillWorks)).toEqual({ state: 'Done' });
    expect(await account.attached()).toEqual(SPLIT);
  });

  test("somebody else's update blocks a plan, is waited for by a run, and stops it if the template changed", async () => {
    await account.reset('1.0.14');
    const { finishing } = await account.plan(['1.0.14', '1.1.10']);
    await control.setFaults({ updatesStall: true });
    await control.editStack({ template: template('1.3.8') });
    expect(codesOf(await account.plan(['1.0.14', '1.5.8']))).toContain('StackBusy');
    const run = account.newRun();
    const waited = await runSteps(finishing, run, { stopsAt: ({ state }) => state === 'Waiting' });
    expect(waited).toMatchObject({ unlimited: true, message: expect.stringContaining('UPDATE_IN_PROGRESS') });

    await control.clearFaults();
    expect((await runSteps(finishing, run)).problem.details.code).toBe('StackChanged');
    expect(await account.writes()).toEqual([]);
  });

  test('a change set that would remove more than the plan showed is not run', async () => {
    await account.reset('1.8.8');
    const { finishing } = await account.plan(['1.8.8', '1.9.2']);
    finishing.find((step) => step.kind === 'UpdateStack').args.mayDestroy = [];
    const { problem } = await runSteps(finishing, account.newRun());
    expect(problem.message).toMatch(/would remove or replace 1 resource \(KarpenterControllerPolicy\)/);
    expect(await account.attached()).toContain(OLD);
    expect((await control.stack()).template).toBe(template('1.8.8'));
  });

  test('the old policy is not detached once the temporary one has gone', async () => {
    await account.reset('1.8.8');
    const [, ...afterBridge] = (await account.plan(['1.8.8', '1.9.2'])).finishing;
    expect((await runSteps(afterBridge, account.newRun())).problem.details.code).toBe('RightsWouldBeLost');
    expect(await account.attached()).toEqual([OLD]);
  });

  test('a change set with no changes is deleted, and counts as done', async () => {
    await account.reset('1.0.14');
    const { finishing } = await account.plan(['1.0.14', '1.1.10']);
    const planned = await control.stack();
    await control.editStack({ template: template('1.1.10') });
    // A stack that reads as another template, though CloudFormation finds nothing to change.
    const inRegion = async (region) => {
      const session = await account.aws.in(region);
      return { ...session, stacks: Object.assign(Object.create(session.stacks), { template: () => planned.template }) };
    };
    const { note } = await runSteps(finishing, account.newRun({ aws: { ...account.aws, in: inRegion } }));
    expect(note).toBe('Stack Karpenter-demo needed no change.');
    expect(await account.writes()).toEqual(['CreateChangeSet', 'DeleteChangeSet']);
  });

  test("undoing a hop removes its policy, and a later run finishes an earlier one's work", async () => {
    await account.reset('0.36.2');
    const plan = await account.plan(['0.36.2', '1.0.14', '1.14.1']);
    const run = account.newRun();
    await runSteps(stepsOf({ ...plan, finishing: [] }), run);
    await runSteps(planAwsUndo(plan.hops['1.14.1'].attach), run, stillWorks);
    expect(await policyNames()).toEqual([OLD, `${OLD}-v1`]);

    // One that was attached to nothing when its run died, and that somebody has since edited.
    const tag = { 'Tags.member.1.Key': 'karpenter-upgrade.dev/cluster', 'Tags.member.1.Value': 'demo' };
    const PolicyDocument = JSON.stringify(allow('kms:*'));
    await control.iam('CreatePolicy', { PolicyName: `${OLD}-v1.3`, PolicyDocument, ...tag });
    await control.putPolicy(`${OLD}-v1.3`, allow('s3:*'));
    await upgrade(['1.0.14', '1.0.14'], {}, stillWorks);
    expect(await policyNames()).toEqual([OLD]);
    expect(await may(TAG_AS_V1)).toBe(true);
  });

  test("a policy of the same name that is not the operator's is neither attached nor deleted", async () => {
    await account.reset('0.36.2');
    const early = await account.plan(['0.36.2', '1.0.14']);
    await control.putPolicy(`${OLD}-v1`, allow('*'));
    expect((await runSteps(stepsOf(early), account.newRun())).problem.details.code).toBe('PolicyNameTaken');
    await runSteps(planAwsUndo(early.hops['1.0.14'].attach), account.newRun());
    expect(await account.writes()).toEqual([]);

    await upgrade(['0.36.2', '1.0.14']);
    expect(await account.writes()).toContain(`AttachRolePolicy ${OLD}-v1-2`);
    expect(await policyNames()).toEqual([OLD, `${OLD}-v1`]);
  });

  test('attachments that filled up after the plan are named as the cause', async () => {
    await account.reset('0.36.2');
    const plan = await account.plan(['0.36.2', '1.0.14']);
    for (const name of 'abcdefghi')
      await control.attachPolicy(account.role, await control.putPolicy(name, allow('kms:*')));
    await expect(runSteps(stepsOf(plan), account.newRun())).rejects.toThrow(/Managed policies per role/);
    expect(codesOf(await account.plan(['0.36.2', '1.0.14']))).toEqual(['AttachmentLimit']);
  });
});

describe('what stops a plan', () => {
  beforeAll(() => account.reset('0.36.2'));

  test.each([
    ['RoleNotFound', { annotatedRoleArn: undefined }, /no eks.amazonaws.com\/role-arn annotation/],
    ['RoleNotFound', { controllerRole: 'absent' }, /does not exist in account 123456789012/],
    ['RoleNotFound', { annotatedRoleArn: 'arn:aws:iam::999999999999:role/controller' }, /is in account 9+/],
    ['RoleNotBound', { controllerRole: 'KarpenterNodeRole-demo' }, /is given .*role\/controller by IRSA/],
    ['RoleNotBound', { controllerRole: 'KarpenterNodeRole-demo', annotatedRoleArn: undefined }, /Nothing binds/],
    ['StackNotFound', { stackName: 'absent' }, /stack absent/],
    ['StackOfAnotherCluster', { clusterName: 'other', stackName: 'Karpenter-demo' }, /is for cluster demo/],
    ['StackOfAnotherCluster', { clusterName: 'found_by_its_policy' }, /Karpenter-demo is for cluster demo/],
    ['AWSRequestFailed', { clusterName: 'other', annotatedRoleArn: undefined }, /No cluster found/],
    ['AWSSettingInvalid', { nodeRoles: ['*'] }, /role name "\*"/],
    ['AWSSettingInvalid', { interruptionQueue: 'a","b' }, /queue name/],
  ])('%s for %j', async (code, hints, message) => {
    const plan = await account.plan(['0.36.2', '1.0.14'], hints);
    expect(plan.findings).toEqual([expect.objectContaining({ code, message: expect.stringMatching(message) })]);
  });

  test('a role whose trust policy names the service account is bound to it', async () => {
    const hints = { controllerRole: account.role, annotatedRoleArn: undefined };
    expect((await account.plan(['0.36.2', '1.0.14'], hints)).findings).toEqual([]);
  });

  test.each([
    [() => ({ operatorTokenExpired: true }), /credentials have expired/],
    [() => ({ operatorPolicy: [allow('cloudformation:*')] }), /iam:GetRole was denied/],
    [
      () => ({ operatorPolicy: [allow(['iam:Get*', 'iam:List*', 'iam:Simulate*', 'cloudformation:*'])] }),
      /may not call iam:CreatePolicy, .*iam:DetachRolePolicy, which/,
    ],
  ])('AWSAccessDenied %#', async (faults, message) => {
    await control.setFaults(faults());
    const { findings } = await account.plan(['0.36.2', '1.0.14']).finally(() => control.clearFaults());
    expect(findings).toEqual([
      expect.objectContaining({ code: 'AWSAccessDenied', message: expect.stringMatching(message) }),
    ]);
  });
});

describe("another owner's role", () => {
  test('read-only rights are enough to publish what is missing, and to see it granted', async () => {
    await account.reset('0.36.2');
    await control.setFaults({ operatorPolicy: [printedPolicy('--read-only')] });
    const plan = await account.plan(['0.36.2', '0.36.9', '1.0.14', '1.14.1'], { managedBy: 'External' });
    const run = account.newRun();
    expect(codesOf(plan)).toEqual(['RightsMissing', 'RightsMissing']);
    expect(plan.finishing).toEqual([]);

    for (const version of ['1.0.14', '1.14.1']) {
      const { unlimited, pendingChange } = await runSteps(plan.hops[version].attach, run);
      expect(unlimited).toBe(true);
      await control.putInlinePolicy(account.role, version, JSON.parse(pendingChange.files['iam-policy.json']));
      expect(await runSteps(plan.hops[version].attach, run)).toEqual({ state: 'Done' });
    }
    expect(await may(TAG_AS_V1)).toBe(true);
    expect(await may({ action: 'iam:ListInstanceProfiles', resource: '*' })).toBe(true);
    expect(operatorWrites(await control.calls())).toEqual([]);
    expect((await control.calls()).filter((call) => /AccessDenied/.test(call.error ?? ''))).toEqual([]);

    const deny = { Version: '2012-10-17', Statement: [{ Effect: 'Deny', Action: 'ec2:CreateF*', Resource: '*' }] };
    await control.putInlinePolicy(account.role, 'guard', deny);
    const { pendingChange } = await runSteps(plan.hops['1.14.1'].attach, run);
    expect(pendingChange.summary).toContain('stop policy guard from refusing 1 action (ec2:CreateFleet)');
    expect(pendingChange.files).toEqual({});
  });
});
