import { readdirSync } from 'node:fs';
import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import semver from 'semver';
import { factsOfFinish } from '../../../src/cli/view/plan.ts';
import { rightsBetween, stackChangesBetween } from '../../../src/features/aws/checks/templates.ts';
import { planAws, planAwsUndo } from '../../../src/features/aws/planning/index.ts';
import { nameOf, POLICY_SIZE_LIMIT, policySize } from '../../../src/karpenter/iam/policy.ts';
import { STOCK_TEMPLATES } from '../../../src/karpenter/iam/stock-templates.ts';
import { fingerprintOf, parseTemplate, policiesOf, renderProperties } from '../../../src/karpenter/iam/template.ts';
import { MINORS, newestOf } from '../../../src/karpenter/releases.ts';
import { templateFor } from '../../sandbox/aws/templates.ts';
import { upstreamPath } from '../../sandbox/upstream.ts';

const place = { partition: 'aws', region: 'ap-southeast-2', account: '111122223333' };
const template = (version) => templateFor(version).text;
const arn = (resource) => `arn:aws:iam::111122223333:${resource}`;
const policy = (name, Effect, Action) => ({ name, statements: [{ Effect, Action, Resource: '*' }] });
const edited = (version, edit) => {
  const parsed = parseTemplate(template(version));
  edit(parsed.Resources, parsed);
  return JSON.stringify(parsed);
};

/** An account as the getting-started guide leaves it. */
function factsOf(text, clusterName = 'demo') {
  const parsed = parseTemplate(text);
  const scope = { place, parameters: { ClusterName: clusterName } };
  const made = policiesOf(parsed, scope);
  const policies = made.map((one) => ({ ...one, name: nameOf(one.arn), tags: {}, otherHolders: [] }));
  const resources = Object.entries(parsed.Resources).map(([logicalId, { Type: type }]) => {
    const { RoleName, InstanceProfileName, QueueName } = renderProperties(parsed, logicalId, scope);
    const name = RoleName ?? InstanceProfileName ?? (QueueName && `https://sqs/111122223333/${QueueName}`);
    return { logicalId, type, physicalId: made.find((one) => one.logicalId === logicalId)?.arn ?? name ?? logicalId };
  });
  return {
    hints: { clusterName, interruptionQueue: clusterName, nodeRoles: [], instanceProfiles: [], managedBy: 'Operator' },
    problems: [],
    place,
    role: { name: 'controller', arn: arn('role/controller'), policies: [...policies], attachmentQuota: 10 },
    stack: { name: 'stack', status: 'CREATE_COMPLETE', template: text, ...scope, resources, policies },
    leftovers: [],
    takenPolicyNames: [],
    nodeRoleArns: [arn(`role/KarpenterNodeRole-${clusterName}`)],
    profileRoles: {},
    stackProfiles: [],
    deniedWrites: [],
  };
}

function plan([from, ...hops], change = () => {}, facts = factsOf(template(from))) {
  change(facts);
  return planAws({
    facts,
    from: { version: from, template: template(from) },
    hops: hops.map((version) => ({ version, template: template(version) })),
    managedBy: facts.hints.managedBy,
  });
}

const stepsOf = ({ hops, finishing }) => [...Object.values(hops).flatMap((hop) => hop.attach), ...finishing];
const kindsOf = (result) => stepsOf(result).map((step) => step.kind);
const codesOf = ({ findings }) => findings.map((finding) => finding.code);
const [ATTACH, UPDATE, ATTACH_STACK, REMOVE] = [
  'AttachTemporaryPolicy',
  'UpdateStack',
  'AttachStackPolicies',
  'RemoveTemporaryPolicies',
];

test.each([
  ['another owner', (facts) => (facts.hints.managedBy = 'External')],
  ['no stack', (facts) => delete facts.stack],
])("with %s, the plan still shows how the templates differ outside the controller's rights", (_, change) => {
  const { stackChanges, templateChanges } = plan(['0.37.8', '1.0.14', '1.14.1'], change);
  const facts = factsOfFinish({ stackChanges, templateChanges, finish: { pointsOfNoReturn: [] } });
  expect(facts).toEqual([['Template', expect.stringMatching(/PullOnly.*keeps .*SecureTransport.*Add Capacity/s)]]);
  expect(facts[0][1]).not.toMatch(/KarpenterControllerPolicy|000000000000/);
  expect(plan(['0.37.8', '1.0.14']).templateChanges).toBeUndefined();
});

describe('steps', () => {
  test.each([
    [['0.36.2', '0.36.9'], []],
    [['1.5.8', '1.5.8'], []],
    [['1.4.4', '1.6.8'], []],
    [['1.0.14', '1.1.10'], [UPDATE]],
    [
      ['0.36.2', '0.36.9', '1.0.14'],
      [ATTACH, UPDATE, REMOVE],
    ],
    [
      ['1.8.8', '1.9.2'],
      [ATTACH, UPDATE, ATTACH_STACK, REMOVE],
    ],
    [
      ['1.11.3', '1.12.2'],
      [ATTACH, UPDATE, ATTACH_STACK, REMOVE],
    ],
    [
      ['1.3.8', '1.0.14', '0.37.8'],
      [ATTACH, ATTACH, UPDATE, REMOVE],
    ],
  ])('%j takes %j', (route, kinds) => {
    expect(plan(route).findings).toEqual([]);
    expect(kindsOf(plan(route))).toEqual(kinds);
  });

  test('a role that has the rights from elsewhere is given no policy', () => {
    const result = plan(['0.36.2', '1.0.14', '1.14.1'], ({ role }) => (role.policies = [policy('all', 'Allow', '*')]));
    expect(kindsOf(result)).toEqual([UPDATE]);
    expect(result.hops['1.14.1'].rightsAdded).toEqual([]);
  });

  test('only a controller that remembers a refusal waits for its rights to spread', () => {
    const { hops } = plan(['0.36.2', '1.0.14', '1.7.6']);
    expect(Object.values(hops).map((hop) => hop.attach[0].args.awaitPropagation)).toEqual([false, true]);
  });

  test('with no queue, no right to one is granted', () => {
    const [step] = stepsOf(plan(['0.36.2', '1.0.14'], ({ hints }) => delete hints.interruptionQueue));
    expect(JSON.stringify(step.args.policies)).not.toContain('sqs:');
  });

  test("another owner's role is only watched, and there is nothing to undo", () => {
    const result = plan(['1.4.4', '1.6.8'], ({ hints }) => (hints.managedBy = 'External'));
    expect([kindsOf(result), result.findings, planAwsUndo(stepsOf(result))]).toEqual([['AwaitRights'], [], []]);
  });

  test('between any two minors, for any length of name, every policy fits and none is left needlessly', () => {
    const release = fc.constantFrom(...MINORS.map(newestOf));
    fc.assert(
      fc.property(release, release, fc.integer({ min: 1, max: 46 }), (from, to, length) => {
        const result = plan([from, to], undefined, factsOf(template(from), 'c'.repeat(length)));
        const made = stepsOf(result).flatMap((step) => (step.kind === ATTACH ? step.args.policies : []));
        // IAM itself refuses the template's policy for such a name, so the split ones must stay.
        const own = policiesOf(parseTemplate(template(to)), { place, parameters: { ClusterName: 'c'.repeat(length) } });
        const isRefused = own.some(({ statements }) => policySize(statements) > POLICY_SIZE_LIMIT);
        const allowed = isRefused ? ['StackPolicyTooLarge', 'TemporaryPolicyKept'] : [];
        expect(result.findings.filter(({ code }) => !allowed.includes(code))).toEqual([]);
        if (isRefused) expect(stepsOf(result).map(({ kind }) => kind)).not.toContain('UpdateStack');
        expect(made.filter(({ statements }) => policySize(statements) > POLICY_SIZE_LIMIT)).toEqual([]);
        if (made.length > 0) expect(result.finishing.at(-1).args.policies).toEqual(made.map((one) => one.arn));
      }),
      { seed: 7, numRuns: 40 },
    );
  });
});

describe('findings', () => {
  const TO_V1 = ['0.36.2', '1.0.14'];
  const SPLIT = ['1.8.8', '1.9.2'];
  const PROFILE = 'KarpenterNodeInstanceProfile-demo';
  const fill = (count, attachmentQuota) => (facts) => {
    const others = Array.from({ length: count }, (_, n) => ({ name: `${n}`, arn: arn(`policy/${n}`), statements: [] }));
    facts.role = { ...facts.role, attachmentQuota, policies: [...facts.role.policies, ...others] };
  };
  const stackOf = (text) => (facts) => (facts.stack = factsOf(text).stack);
  const editing = (edit) => stackOf(edited('0.36.2', edit));
  const editPolicy = (Effect, Action) => (facts) =>
    facts.stack.policies[0].statements.push({ Effect, Action, Resource: '*' });

  // prettier-ignore
  test.each([
    ['a full role', TO_V1, fill(9, 10), ['AttachmentLimit']],
    ['a role with room for one', TO_V1, fill(8, 10), []],
    ['a raised quota', TO_V1, fill(9, 20), []],
    ['no room for the split', SPLIT, fill(5, 10), ['AttachmentLimit']],
    ['just room for the split', SPLIT, fill(4, 10), []],
    ['a Deny of a needed action', TO_V1, (f) => f.role.policies.push(policy('no', 'Deny', 'ec2:CreateTags')), ['RightsDenied']],
    ['a Deny of an optional one', TO_V1, (f) => f.role.policies.push(policy('no', 'Deny', 'pricing:*')), []],
    ['a boundary without IAM', TO_V1, (f) => (f.role.boundary = policy('', 'Allow', 'ec2:*').statements), ['RightsDenied']],
    ['a wide boundary', TO_V1, (f) => (f.role.boundary = policy('', 'Allow', '*').statements), []],
    ['no stack', TO_V1, (f) => delete f.stack, ['TemporaryPolicyKept']],
    ['no stack and no new right', ['1.0.14', '1.1.10'], (f) => delete f.stack, []],
    ['a queue that the stack does not cover', TO_V1, (f) => (f.hints.interruptionQueue = 'own'), ['TemporaryPolicyKept']],
    ['a stack in mid-update', TO_V1, (f) => (f.stack.status = 'UPDATE_ROLLBACK_IN_PROGRESS'), ['StackBusy']],
    ['a stack that rolled back', TO_V1, (f) => (f.stack.status = 'UPDATE_ROLLBACK_COMPLETE'), []],
    ['a failed rollback', TO_V1, (f) => (f.stack.status = 'UPDATE_ROLLBACK_FAILED'), ['StackNotUpdatable']],
    ['a nested stack', TO_V1, (f) => (f.stack.parent = 'outer'), ['StackNotUpdatable']],
    ['a template that is no template', TO_V1, (f) => (f.stack.template = '{['), ['StackNotUpdatable', 'TemporaryPolicyKept']],
    ['a stack with no cluster name', TO_V1, (f) => (f.stack.parameters = {}), ['StackOfAnotherCluster']],
    ['the same template as JSON', TO_V1, editing(() => {}), []],
    ['an added resource', TO_V1, editing((all) => (all.Topic = { Type: 'AWS::SNS::Topic' })), ['StackCustomised']],
    ['an added output', TO_V1, editing((_, all) => (all.Outputs = { A: { Value: 'a' } })), ['StackCustomised']],
    ['a customised stack on a patch', ['0.36.2', '0.36.9'], editing((all) => delete all.RebalanceRule), []],
    ['a right added in IAM', TO_V1, editPolicy('Allow', 'kms:Decrypt'), ['StackCustomised']],
    ['a Deny added in IAM', TO_V1, editPolicy('Deny', 's3:*'), ['StackCustomised']],
    ['a policy brought up to date by hand', TO_V1, (f) => (f.stack.policies = factsOf(template('1.0.14')).stack.policies), []],
    ['a node role that would be replaced', TO_V1, editing((all) => (all.KarpenterNodeRole.Properties.Path = '/a/')),
      ['StackCustomised', 'ObjectsWouldBeDeleted']],
    ["the controller's role in the stack", TO_V1,
      editing((all) => (all.Own = { Type: 'AWS::IAM::Role', Properties: { RoleName: 'controller' } })),
      ['StackCustomised', 'ObjectsWouldBeDeleted']],
    ['a queue that would be renamed', TO_V1, (f) => {
      editing((all) => (all.KarpenterInterruptionQueue.Properties.QueueName = 'own'))(f);
      f.hints.interruptionQueue = 'own';
    }, ['StackCustomised', 'ObjectsWouldBeDeleted', 'TemporaryPolicyKept']],
    ['a removed policy that another role has', SPLIT, (f) => f.stack.policies[0].otherHolders.push('role/a'), ['ObjectsWouldBeDeleted']],
    ['a kept policy that another role has', TO_V1, (f) => f.stack.policies[0].otherHolders.push('role/a'), []],
    ["the stack's profile, in alpha use", ['0.31.5', '0.32.10'], (f) => (f.hints.instanceProfiles = [PROFILE]), []],
    ["the stack's profile, named by a class", ['0.31.5', '0.32.10'], (f) => (f.hints.nodeClassProfiles = [PROFILE]), ['ObjectsWouldBeDeleted']],
    ['no right to a stack that needs no update', ['1.4.4', '1.6.8'], (f) => (f.deniedWrites = ['cloudformation:CreateChangeSet']), []],
    ['no right to update the stack', TO_V1, (f) => (f.deniedWrites = ['cloudformation:CreateChangeSet']), ['AWSAccessDenied']],
  ])('%s', (_name, route, change, codes) => {
    expect(codesOf(plan(route, change))).toEqual(codes);
  });

  test("a beta class that still uses an old stack's profile blocks", () => {
    const facts = factsOf(template('0.31.5'));
    const { findings } = plan(TO_V1, ({ hints }) => (hints.instanceProfiles = [PROFILE]), facts);
    expect(findings.at(-1).message).toContain(`would remove KarpenterNodeInstanceProfile (${PROFILE})`);
  });

  test('a template that takes any other policy from the node role asks first', () => {
    const poorer = edited('1.0.14', (all) => all.KarpenterNodeRole.Properties.ManagedPolicyArns.shift());
    const [from, hops] = [{ version: '0.36.2' }, [{ version: '1.0.14', template: poorer }]];
    expect(planAws({ facts: factsOf(template('0.36.2')), from, hops, managedBy: 'Operator' }).findings).toMatchObject([
      {
        code: 'RoleLosesRights',
        severity: 'Risk',
        message: expect.stringMatching(/take Amazon\w+ from KarpenterNodeRole/),
      },
    ]);
  });

  test('a template that cannot be used blocks, and leaves every hop in the plan', () => {
    const hops = [{ version: '1.0.14', template: '<html>' }];
    const input = { facts: factsOf(template('0.36.2')), from: { version: '0.36.2' }, hops, managedBy: 'Operator' };
    expect(planAws(input)).toMatchObject({
      findings: [{ code: 'SourceUnavailable', hop: '1.0.14' }],
      hops: { '1.0.14': { attach: [] } },
    });
  });
});

describe('with no cluster', () => {
  test.each([
    ['1.4.4', '1.6.8', [], []],
    ['1.0.14', '1.1.10', [], ['ec2:DescribeAvailabilityZones']],
    ['1.6.8', '1.7.6', ['iam:ListInstanceProfiles'], []],
    ['1.11.3', '1.12.2', ['arc-zonal-shift:GetManagedResource', 'ec2:DescribeInstanceStatus'], []],
    [
      '0.36.2',
      '1.0.14',
      ['ec2:CreateTags (change of scope)'],
      expect.arrayContaining(['ec2:CreateFleet (change of scope)']),
    ],
  ])('rights from %s to %s', (from, to, rightsAdded, rightsRemoved) => {
    expect(rightsBetween(template(from), template(to))).toEqual({ rightsAdded, rightsRemoved });
  });

  test('the changes of the stack at 1.9', () => {
    const changes = stackChangesBetween(template('1.8.8'), template('1.9.2'));
    expect(changes.filter(({ action }) => action === 'Add')).toHaveLength(5);
    expect(changes.filter(({ action }) => action !== 'Add')).toEqual([
      { action: 'Remove', logicalId: 'KarpenterControllerPolicy', type: 'AWS::IAM::ManagedPolicy' },
    ]);
  });
});

const published = upstreamPath('karpenter');

(published ? describe : describe.skip)('the published templates (skipped where they are absent)', () => {
  test('each is recognised as its release published it', () => {
    for (const version of readdirSync(published)) {
      const since = semver.maxSatisfying(Object.keys(STOCK_TEMPLATES), `<=${version}`);
      expect([version, fingerprintOf(parseTemplate(template(version)))]).toEqual([version, STOCK_TEMPLATES[since]]);
    }
  });

  test('a stack of any age is brought to the newest release with no finding', () => {
    for (const version of readdirSync(published).filter((one) => semver.lt(one, '1.12.0'))) {
      const result = plan(['1.12.2', '1.14.1'], undefined, factsOf(template(version)));
      expect([version, result.findings, kindsOf(result).slice(-3)]).toEqual([
        version,
        [],
        [UPDATE, ATTACH_STACK, REMOVE],
      ]);
    }
  });
});

test.each([
  [26, ['AttachTemporaryPolicy', 'UpdateStack', 'RemoveTemporaryPolicies'], false],
  [60, ['AttachTemporaryPolicy', 'RemoveTemporaryPolicies'], true],
])('a cluster name of %d characters on the way to 1.8 takes %j', (length, kinds, isTooLarge) => {
  const { hops, finishing, findings } = plan(
    ['1.0.14', '1.8.8'],
    undefined,
    factsOf(template('1.0.14'), 'n'.repeat(length)),
  );
  expect([...hops['1.8.8'].attach, ...finishing].map(({ kind }) => kind)).toEqual(kinds);
  expect(findings.some(({ code }) => code === 'StackPolicyTooLarge')).toBe(isTooLarge);
});

test.each([
  ['0.31.5', ['AttachTemporaryPolicy']],
  ['0.32.10', []],
])('a cluster on 0.32 with the rights of %s takes %j in its hop in place', (rightsOf, kinds) => {
  const { hops } = plan(['0.32.10', '0.32.10'], undefined, factsOf(template(rightsOf)));
  expect(hops['0.32.10'].attach.map(({ kind }) => kind)).toEqual(kinds);
});

describe('a right that is optional', () => {
  const withoutZonalShift = () => {
    const facts = factsOf(template('1.14.1'));
    facts.role.policies = facts.role.policies.filter(({ name }) => !name.includes('ZonalShift'));
    return { ...facts, stack: undefined };
  };

  test('gets no policy', () => {
    expect(kindsOf(plan(['1.13.1', '1.14.1'], undefined, withoutZonalShift()))).toEqual([]);
  });

  test('keeps no policy of an earlier run attached', () => {
    const facts = withoutZonalShift();
    const earlier = { ...policy('Earlier', 'Allow', '*'), arn: arn('policy/Earlier'), otherHolders: [] };
    facts.role.policies.push(earlier);
    const result = plan(['1.13.1', '1.14.1'], undefined, { ...facts, leftovers: [earlier] });
    expect([kindsOf(result), codesOf(result)]).toEqual([[REMOVE], []]);
  });

  test.each([
    { settings: { enableZonalShift: true } },
    { controller: { env: [{ name: 'ENABLE_ZONAL_SHIFT', value: 'true' }] } },
  ])('is needed once the values say %j', (values) => {
    const hops = [{ version: '1.14.1', template: template('1.14.1'), values }];
    const result = planAws({ facts: withoutZonalShift(), from: { version: '1.13.1' }, hops, managedBy: 'Operator' });
    expect(kindsOf(result)).toContain(ATTACH);
  });
});

test.each([
  [
    ['0.37.8', '1.0.14'],
    /iam_role_policies.*Do not set enable_v1_permissions.*Once Karpenter 1\.0\.14 runs, v20\.37\.2/,
  ],
  [['1.0.14', '1.14.1'], /iam_role_policies[^.]*\.[^.]*\. Once Karpenter 1\.14\.1 runs, v21\.19\.0.*Pod Identity/],
])('a role from terraform-aws-modules/eks gets the order of %j in the terms of that module', (route, advice) => {
  const remedyFor = (name, managedBy) =>
    plan(route, (facts) => {
      Object.assign(facts, { stack: undefined, hints: { ...facts.hints, managedBy } });
      facts.role.name = name;
    }).findings.find(({ code }) => /RightsMissing|TemporaryPolicyKept/.test(code)).remedy;
  for (const managedBy of ['External', 'Operator']) {
    expect(remedyFor('KarpenterController-2024051712000012340000000a', managedBy)).toMatch(advice);
    expect(remedyFor('KarpenterControllerRole-demo', managedBy)).not.toContain('module');
  }
});
