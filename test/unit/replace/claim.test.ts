import { expect, test } from '@jest/globals';
import { claimNameFor, replacedBy } from '../../../src/features/nodes/replace/marks.ts';
import { replacementClaim, type ReplacementOrder } from '../../../src/karpenter/replacement-claim.ts';
import { amountOf } from '../../../src/lib/units.ts';

const TYPE = 'node.kubernetes.io/instance-type';
const ZONE = 'topology.kubernetes.io/zone';
const CAPACITY = 'karpenter.sh/capacity-type';
const aws = (key: string) => `karpenter.k8s.aws/instance-${key}`;
const among = (key: string, ...values: string[]) => ({ key, operator: 'In', values });

const labels = {
  [TYPE]: 'g5.xlarge',
  [ZONE]: 'us-west-2b',
  [CAPACITY]: 'spot',
  [aws('family')]: 'g5',
  [aws('cpu')]: '4',
  [aws('memory')]: '16384',
  [aws('gpu-name')]: 'a10g',
  'kubernetes.io/hostname': 'old',
  'karpenter.sh/provisioner-name': 'gpu',
  team: 'b',
  stray: 'by-hand',
};
const taints = [{ key: 'gpu', effect: 'NoSchedule' }];
const stamps = { 'karpenter.sh/nodepool-hash': '42', 'karpenter.sh/nodepool-hash-version': 'v3' };

function claimOf(requirements: object[], more: Partial<ReplacementOrder> = {}) {
  const pool = {
    apiVersion: 'karpenter.sh/v1',
    metadata: { name: 'gpu', uid: 'u', annotations: { ...stamps, note: 'x' } },
    spec: {
      template: { metadata: { labels: { tier: 'ml' } }, spec: { nodeClassRef: { name: 'c' }, taints, requirements } },
    },
  };
  const node = { labels, capacity: { cpu: '4', 'nvidia.com/gpu': '8' } };
  const order = { name: 'n', pool, version: '1.5.8', node, selectedKeys: [], sameType: true, ...more };
  return JSON.parse(JSON.stringify(replacementClaim(order)));
}

const requirementsOf = (...args: Parameters<typeof claimOf>) =>
  claimOf(...args)
    .spec.requirements.map(({ key, operator, values }: ReturnType<typeof among>) => `${key} ${operator} ${values}`)
    .sort();

test('a claim has the owner, hash, labels and taints that Karpenter would give it', () => {
  const { metadata, spec } = claimOf([among('team', 'a', 'b')]);
  expect(metadata.annotations).toEqual(stamps);
  expect(metadata.ownerReferences).toMatchObject([{ kind: 'NodePool', name: 'gpu', uid: 'u' }]);
  expect(metadata.labels).toEqual({
    team: 'b',
    tier: 'ml',
    'karpenter.sh/nodepool': 'gpu',
    'karpenter.k8s.aws/ec2nodeclass': 'c',
  });
  expect(spec).toMatchObject({ taints, resources: { requests: { 'nvidia.com/gpu': '1' } } });
});

const PLACE = [`${CAPACITY} In spot`, `${ZONE} In us-west-2b`];
const AS_LARGE = [`${aws('cpu')} Gt 3`, `${aws('memory')} Gt 16383`, `${aws('gpu-name')} In a10g`];

test.each<[string, object[], Partial<ReplacementOrder>, string[]]>([
  [
    'the same type, without minValues',
    [{ ...among(aws('family'), 'g5', 'g6'), minValues: 2 }],
    {},
    [...PLACE, `${TYPE} In g5.xlarge`, `${aws('family')} In g5,g6`],
  ],
  ['any as large, once that type has failed', [], { sameType: false }, [...PLACE, ...AS_LARGE]],
  [
    'what pods select on',
    [],
    { sameType: false, selectedKeys: [aws('family')] },
    [...PLACE, ...AS_LARGE, `${aws('family')} In g5`],
  ],
  [
    'a family that the pool has moved to',
    [among(aws('family'), 'g6')],
    {},
    [...PLACE, ...AS_LARGE, `${aws('family')} In g6`],
  ],
  [
    'a zone and a team that the pool has moved to',
    [among(ZONE, 'us-west-2a'), among('team', 'c')],
    {},
    [`${CAPACITY} In spot`, `${ZONE} In us-west-2a`, `${TYPE} In g5.xlarge`, 'team In c'],
  ],
])('it asks for %s', (_name, requirements, more, expected) => {
  expect(requirementsOf(requirements, more)).toEqual(expected.sort());
  expect(JSON.stringify(claimOf(requirements, more))).not.toContain('minValues');
});

test("a claim's name fits a label value, and tells which node it replaces", () => {
  const name = claimNameFor(`${'p'.repeat(51)}.${'q'.repeat(11)}`, '0123456789');
  expect(name).toBe(`${'p'.repeat(51)}-0123456789`);
  expect(replacedBy(name)).toBe('0123456789');
});

test.each([
  ['500m', 0.5],
  ['1k', 1000],
  ['2Gi', 2 ** 31],
  ['1e3', 1000],
  [7, 7],
  ['0', 0],
  [undefined, NaN],
  ['many', NaN],
])('the quantity %s is %s', (quantity, amount) => expect(amountOf(quantity)).toBe(amount));
