import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { globCovers, globsOverlap } from '../../../src/karpenter/iam/conditions.ts';
import { freePolicyName } from '../../../src/karpenter/iam/names.ts';
import { POLICY_SIZE_LIMIT, policySize, splitPolicy } from '../../../src/karpenter/iam/policy.ts';
import {
  denied,
  notAllowed,
  outsideBoundary,
  rightsOf,
  statementsGranting,
} from '../../../src/karpenter/iam/rights.ts';
import { evaluate } from '../../sandbox/aws/policy.ts';

const place = { partition: 'aws', region: 'us-west-2', account: '111122223333' };
const seeded = { seed: 7, numRuns: 300 };
const TAG = 'aws:RequestTag/pool';
const right = {
  action: 'ec2:CreateFleet',
  resource: 'arn:aws:ec2:us-west-2:*:instance/*',
  condition: { StringEquals: { 'aws:RequestTag/cluster': 'demo' }, StringLike: { [TAG]: '*' } },
};
const statement = (Effect, fields) => ({
  Effect,
  ...(!fields.NotAction && { Action: 'ec2:CreateFleet' }),
  ...(!fields.NotResource && { Resource: '*' }),
  ...fields,
});
const when = (operator, key, value) => ({ Condition: { [operator]: { [key]: value } } });

describe('whether a statement applies to the whole of a right', () => {
  test.each([
    [true, { Action: '*' }],
    [true, { Action: 'EC2:create*' }],
    [false, { Action: 'ec2:Describe*' }],
    [true, { NotAction: 'iam:*' }],
    [false, { NotAction: ['iam:*', 'ec2:C*'] }],
    [true, { Resource: 'arn:aws:ec2:*:111122223333:*' }],
    [false, { Resource: 'arn:aws:ec2:*:999999999999:*' }],
    [false, { Resource: 'arn:aws:ec2:eu-west-1:*:instance/*' }],
    [false, { Resource: 'arn:aws:ec2:us-west-2:*:instance/i-1' }],
    [true, { NotResource: 'arn:aws:s3:::*' }],
    [false, { NotResource: 'arn:aws:ec2:*:*:instance/i-1' }],
    [true, when('StringEquals', 'AWS:requesttag/cluster', ['demo', 'other'])],
    [false, when('StringEquals', 'aws:RequestTag/cluster', 'other')],
    [true, when('StringLike', 'aws:RequestTag/cluster', 'de*')],
    [false, when('StringEquals', TAG, '*')],
    [false, when('StringEquals', 'aws:RequestTag/team', 'a')],
    [true, when('Null', TAG, false)],
    [false, when('Null', TAG, true)],
    [true, when('StringEquals', 'aws:RequestedRegion', 'us-west-2')],
    [true, when('StringNotEquals', 'aws:RequestedRegion', 'eu-west-1')],
    [false, when('StringNotEquals', 'aws:RequestedRegion', ['eu-west-1', 'us-west-2'])],
    [false, when('Bool', 'aws:SecureTransport', false)],
    [false, when('IpAddress', 'aws:SourceIp', '10.0.0.0/8')],
  ])('%s for %j', (applies, fields) => {
    expect(notAllowed([right], [statement('Allow', fields)], place)).toEqual(applies ? [] : [right]);
    expect(denied([right], [statement('Deny', fields)], place)).toEqual(applies ? [right] : []);
  });

  test("EC2's name in China is needed there alone", () => {
    const service = (value) => when('StringEquals', 'iam:PassedToService', value);
    const needed = rightsOf([statement('Allow', service(['ec2.amazonaws.com', 'ec2.amazonaws.com.cn']))]);
    const held = [statement('Allow', service('ec2.amazonaws.com'))];
    expect(notAllowed(needed, held, place)).toEqual([]);
    expect(notAllowed(needed, held, { ...place, partition: 'aws-cn' })).toEqual(needed);
  });

  test('a boundary refuses what it denies or never names', () => {
    const narrow = statement('Allow', when('StringEquals', 'aws:PrincipalTag/team', 'a'));
    expect(outsideBoundary([right], [narrow], place)).toEqual([]);
    expect(outsideBoundary([right], [narrow, statement('Deny', {})], place)).toEqual([right]);
    expect(outsideBoundary([right], [statement('Allow', { Action: 's3:*' })], place)).toEqual([right]);
  });
});

describe("against the sandbox's evaluator", () => {
  const textOf = (alphabet, maxLength) => fc.string({ unit: fc.constantFrom(...alphabet), maxLength });
  const texts = [''];
  for (const text of texts) if (text.length < 6) texts.push(`${text}a`, `${text}b`);
  const allows = (fields, request) => evaluate([{ Statement: statement('Allow', fields) }], request) === 'allowed';
  const matching = (Resource) => texts.filter((resource) => allows({ Resource }, { action: right.action, resource }));

  test('patterns overlap exactly when a text matches both, and cover only what they match', () => {
    fc.assert(
      fc.property(textOf('ab*?', 3), textOf('ab*?', 3), (a, b) => {
        const both = matching(a).filter(Set.prototype.has, new Set(matching(b)));
        expect(globsOverlap(a, b)).toBe(both.length > 0);
        if (globCovers(a, b)) expect(both).toEqual(matching(b));
      }),
      seeded,
    );
  });

  test('a right is never called granted while one of its requests would be refused', () => {
    const tests = ['StringEquals', 'StringLike', 'StringNotEquals', 'StringNotLike', 'StringEqualsIgnoreCase'];
    const operators = tests.flatMap((name) => [name, `${name}IfExists`, `ForAllValues:${name}`, `ForAnyValue:${name}`]);
    const conditions = [
      ...operators.flatMap((name) =>
        [['a'], ['a*'], ['*'], ['a', 'b'], ['A']].map((values) => when(name, 'k', values)),
      ),
      ...[true, false].map((value) => when('Null', 'k', value)),
    ];
    const isSet = ({ Condition }) => Object.keys(Condition)[0].startsWith('For');
    let granted = 0;
    for (const needed of conditions) {
      const values = [
        [],
        ['a'],
        ['A'],
        ['ab'],
        ['b'],
        ['c'],
        ...(isSet(needed)
          ? [
              ['a', 'b'],
              ['a', 'c'],
            ]
          : []),
      ];
      const requests = values
        .map((k) => ({ action: right.action, resource: 'r', context: { k } }))
        .filter((request) => allows(needed, request));
      for (const held of conditions) {
        if (notAllowed(rightsOf([statement('Allow', needed)]), [statement('Allow', held)], place).length > 0) continue;
        granted += 1;
        expect([needed, held, requests.filter((request) => !allows(held, request))]).toEqual([needed, held, []]);
      }
    }
    expect(granted).toBeGreaterThan(2 * conditions.length);
  });
});

describe('writing policies', () => {
  const statements = fc.array(
    fc.record({
      Sid: fc.constant('AllowSomething'),
      Effect: fc.constant('Allow'),
      Action: fc.uniqueArray(fc.constantFrom('ec2:A', 'ec2:B', 'iam:C'), { minLength: 1 }),
      Resource: fc
        .uniqueArray(fc.nat(200), { minLength: 1, maxLength: 90, size: 'max' })
        .map((ids) => ids.map((id) => `arn:aws:iam::111122223333:role/${String(id).padEnd(60, 'x')}`)),
      Condition: fc.constantFrom(undefined, right.condition),
    }),
    { maxLength: 5 },
  );
  const grants = (list) => new Set(rightsOf(list).map((one) => JSON.stringify(one)));

  test('splitting and regrouping keep exactly the same rights, within the size limit', () => {
    fc.assert(
      fc.property(statements, (whole) => {
        const parts = splitPolicy(statementsGranting(rightsOf(whole)));
        expect(parts.filter((part) => policySize(part) > POLICY_SIZE_LIMIT)).toEqual([]);
        expect([...grants(parts.flat())].sort()).toEqual([...grants(whole)].sort());
      }),
      { ...seeded, numRuns: 30 },
    );
  });

  test.each([
    ['0.32.10', [], 'KarpenterControllerPolicy-demo-v1beta1'],
    ['1.0.14', [], 'KarpenterControllerPolicy-demo-v1'],
    ['1.0.14', ['karpentercontrollerpolicy-demo-V1'], 'KarpenterControllerPolicy-demo-v1-2'],
    ['1.14.1', [], 'KarpenterControllerPolicy-demo-v1.14'],
  ])('the temporary policy of %s, beside %j', (version, taken, name) => {
    expect(freePolicyName('demo', version, taken)).toBe(name);
  });

  test('the longest cluster names give distinct names that IAM accepts', () => {
    const names = ['a', 'b'].map((last) => freePolicyName(last.padStart(100, 'c'), '0.32.10', []));
    expect(new Set(names).size).toBe(2);
    for (const name of names) expect(`${name}-10`).toMatch(/^[\w+=,.@-]{1,128}$/);
  });
});
