import { readFileSync, writeFileSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { traitsOf } from '../../sandbox/karpenter/model/traits.ts';
import { checkStart } from '../../sandbox/karpenter/startup.ts';
import { PROJECT_ROOT } from '../../sandbox/layout.ts';
import { run } from '../../sandbox/programs.ts';
import { actionsDenied } from '../../faults/rights.ts';
import { scratchFolders } from '../../support/scratch.ts';
import { allow, codesOf, openAccount, runSteps, stepsOf, template } from './account.ts';

const scratch = scratchFolders();
const NODE_ROLE = 'KarpenterNodeRole-demo';
const [READ_ONLY, PULL_ONLY] = ['AmazonEC2ContainerRegistryReadOnly', 'AmazonEC2ContainerRegistryPullOnly'];
const HERE = ['--cluster=demo', '--account=123456789012', '--region=us-west-2'];
/** What `iam-policy` printed in release 0.1.0, for this account. */
const FIRST_POLICY = JSON.parse(readFileSync('test/fixtures/operator-policy-0.1.0.json', 'utf8'));

let account, control, mirror;
beforeAll(async () => {
  ({ control } = account = await openAccount());
  mirror = scratch();
  for (const version of ['0.36.2', '1.0.14', '1.14.1']) {
    mkdirSync(join(mirror, version));
    writeFileSync(join(mirror, version, 'cloudformation.yaml'), template(version));
  }
});
afterAll(() => account.close());

const iamPolicy = (...flags) =>
  run(process.execPath, [join(PROJECT_ROOT, 'bin/karpenter-upgrade.js'), 'iam-policy', ...flags], {
    env: { KARPENTER_UPGRADE_MIRROR: mirror },
  });
const printed = async (...flags) => JSON.parse((await iamPolicy(...HERE, ...flags)).stdout);
const denials = async () => (await control.calls()).filter((call) => /AccessDenied/.test(call.error ?? ''));

describe('the node role', () => {
  const registryPolicies = async () =>
    (await control.role(NODE_ROLE)).attached.filter((name) => name.includes('Registry'));

  test.each([
    [['1.3.8', '1.4.4'], READ_ONLY],
    [['1.4.4', '1.3.8'], PULL_ONLY],
  ])("on %j it never loses %s, under the operator's first policy", async (route, kept) => {
    await account.reset(route[0]);
    await control.setFaults({ operatorPolicy: [FIRST_POLICY] });
    const plan = await account.plan(route);
    expect(plan.findings).toEqual([]);
    expect(await runSteps(stepsOf(plan), account.newRun())).toEqual({ state: 'Done' });
    expect(await registryPolicies()).toEqual([PULL_ONLY, READ_ONLY]);
    expect((await control.calls()).filter(({ action }) => action === 'DetachRolePolicy')).toEqual([]);
    expect(JSON.stringify(plan.stackChanges)).toContain(`keeps ${kept}`);

    // The line that keeps it is no customisation, and lasts.
    const later = await account.plan([route[1], '1.14.1']);
    expect(later.findings).toEqual([]);
    expect(await runSteps(stepsOf(later), account.newRun())).toEqual({ state: 'Done' });
    expect(await registryPolicies()).toEqual([PULL_ONLY, READ_ONLY]);
    expect(stepsOf(await account.plan(['1.13.0', '1.14.1']))).toEqual([]);
  });
});

describe("another owner's role", () => {
  const replacePolicies = async (document) => {
    for (const name of (await control.role(account.role)).attached) await control.detachPolicy(account.role, name);
    await control.putInlinePolicy(account.role, 'whole', document);
  };

  test("the wait goes on when the new release's policy has replaced the running one's", async () => {
    await account.reset('0.36.2');
    const { attach } = (await account.plan(['0.36.2', '1.0.14'], { managedBy: 'External' })).hops['1.0.14'];
    const statements = attach[0].args.rights.map(({ action, resource, condition }) => ({
      Effect: 'Allow',
      Action: action,
      Resource: resource,
      Condition: condition,
    }));
    for (const [index, part] of [statements.slice(0, 30), statements.slice(30)].entries()) {
      if (index === 0) await replacePolicies({ Version: '2012-10-17', Statement: part.slice(0, 1) });
      for (const [chunk, Statement] of Object.entries(Object.groupBy(part, (_, at) => Math.floor(at / 12)))) {
        const arn = await control.putPolicy(`v1-${index}-${chunk}`, { Version: '2012-10-17', Statement });
        await control.attachPolicy(account.role, arn);
      }
    }

    const waiting = await runSteps(attach, account.newRun());
    expect(waiting.message).toMatch(/Karpenter 0\.36\.2, which runs now, has lost .*ec2:CreateFleet/);
    await control.putInlinePolicy(account.role, 'back', JSON.parse(waiting.pendingChange.files['iam-policy.json']));
    expect(await runSteps(attach, account.newRun())).toEqual({ state: 'Done' });
    // Karpenter runs without the price list, so no run waits for it.
    expect(actionsDenied('0.36.2', (await control.role(account.role)).documents)).toEqual(['pricing:GetProducts']);
  });

  test('the wait names the command whose policy alone is enough after the run', async () => {
    await account.reset('0.36.2');
    const { attach } = (await account.plan(['0.36.2', '1.14.1'], { managedBy: 'External' })).hops['1.14.1'];
    expect((await runSteps(attach, account.newRun())).message).toContain('iam-policy --controller');
    await replacePolicies(await printed('--controller', '--to=1.14'));
    expect(actionsDenied('1.14.1', (await control.role(account.role)).documents)).toEqual([]);
  });
});

describe('iam-policy --controller', () => {
  test('takes a queue and node roles of your own', async () => {
    const own = ['--queue=events', '--node-role=a', '--node-role=team/b'];
    const text = JSON.stringify(await printed('--controller', '--to=1.0', ...own));
    expect(text.match(/arn:aws:sqs[^"]*/g)).toEqual(['arn:aws:sqs:us-west-2:123456789012:events']);
    expect(text.match(/role\/[^"]*/g)).toEqual(expect.arrayContaining(['role/a', 'role/team/b']));
    expect(text).not.toContain('KarpenterNodeRole');
    expect(JSON.stringify(await printed('--controller', '--to=1.0', '--no-queue'))).not.toContain('sqs:');
  });

  test('says which right it cannot grant to any account', async () => {
    const warningOf = async (...flags) => (await iamPolicy('--controller', '--to=1.14', ...flags)).stderr;
    expect(await warningOf('--cluster=demo', '--region=us-west-2')).toMatch(/--account .*arc-zonal-shift/);
    expect(await warningOf(...HERE)).not.toContain('--account');
  });

  test('gives a policy that is too long in parts that each fit', async () => {
    const flags = ['--controller', '--to=1.14', '--region=us-west-2', '--no-queue', `--cluster=${'c'.repeat(100)}`];
    const whole = await iamPolicy(...flags);
    expect(whole.stderr).toContain('--part 1 to --part 2');
    const parts = await Promise.all(
      [1, 2].map(async (n) => JSON.parse((await iamPolicy(...flags, `--part=${n}`)).stdout)),
    );
    expect(parts.filter((part) => JSON.stringify(part).length > 6144)).toEqual([]);
    expect(parts.flatMap((part) => part.Statement)).toHaveLength(JSON.parse(whole.stdout).Statement.length);
  });

  test.each([
    [['--controller', '--to=1.0'], /needs --cluster and --region/],
    [['--controller', ...HERE], /needs --to/],
    [['--to=1.0'], /--to goes with --controller/],
    [['--controller', '--to=1.0', ...HERE, '--part=2'], /has 1 part/],
  ])('refuses %j', async (flags, message) => {
    expect(await iamPolicy(...flags)).toEqual({ code: 1, stdout: '', stderr: expect.stringMatching(message) });
  });
});

describe("the operator's own rights", () => {
  const TO_V1 = ['0.36.2', '1.0.14'];
  const planUnder = async (policy, hints = {}) => {
    await account.reset('0.36.2');
    await control.setFaults({ operatorPolicy: [policy] });
    return account.plan(TO_V1, hints);
  };
  const withStatement = (Sid, change) => ({
    ...FIRST_POLICY,
    Statement: FIRST_POLICY.Statement.map((one) => (one.Sid === Sid ? { ...one, ...change } : one)),
  });

  test('no read of a plan is denied under --read-only', async () => {
    const plan = await planUnder(await printed('--role=controller', '--read-only'), { checkOwnRights: false });
    expect([plan.findings, await denials()]).toEqual([[], []]);
  });

  test('a write that is not granted blocks, whatever keys other statements ask about', async () => {
    const { findings } = await planUnder(withStatement('TemporaryPolicies', { Action: 'iam:TagPolicy' }));
    expect(findings).toMatchObject([{ code: 'AWSAccessDenied', message: expect.stringContaining('iam:CreatePolicy') }]);
  });

  test('a write that may depend on the request is a warning', async () => {
    const Condition = { StringEquals: { 'aws:SourceVpc': 'vpc-1' } };
    const plan = await planUnder(withStatement('TemporaryPolicies', { Condition }));
    expect(plan.findings).toMatchObject([{ severity: 'Warning', message: expect.stringContaining('aws:SourceVpc') }]);
  });

  test('a queue is found, is missing, or is unknown when the read is denied', async () => {
    await account.reset('0.36.2');
    expect((await account.observe()).queues).toEqual({ demo: { exists: true } });
    expect((await account.observe({ interruptionQueue: 'dem' })).queues).toEqual({ dem: { exists: false } });
    await control.setFaults({ operatorPolicy: [FIRST_POLICY] });
    const facts = await account.observe({ interruptionQueue: 'dem' });
    expect([facts.problems, facts.queues]).toEqual([[], { dem: { unknown: expect.stringContaining('denied') } }]);
  });

  test('the stand-in of 0.37 exits without its queue, as the release does', async () => {
    const setup = { cloud: account.cloud, env: { INTERRUPTION_QUEUE: 'never-made' } };
    await expect(checkStart({ setup }, traitsOf('0.37.8'))).rejects.toThrow(/NonExistentQueue/);
  });

  test('a queue that spec.karpenter.values names is granted to the last hop', async () => {
    const plan = await planUnder(allow('*'), { targetQueue: 'next' });
    expect(JSON.stringify(plan.hops['1.0.14'].attach[0].args.policies)).toContain('123456789012:next');
    expect(codesOf(plan)).toEqual(['TemporaryPolicyKept']);
  });
});
