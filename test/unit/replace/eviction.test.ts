import { expect, test } from '@jest/globals';
import {
  Budgets,
  budgetSchema,
  podSchema,
  protectionOf,
  unmetKeysOf,
} from '../../../src/features/nodes/replace/pods.ts';

const NOW = new Date('2026-01-01T01:00:00Z');
const metadata = {
  name: 'web',
  namespace: 'shop',
  uid: 'u',
  resourceVersion: '1',
  generation: 1,
  creationTimestamp: '',
};
const running = {
  phase: 'Running',
  startTime: '2026-01-01T00:00:00Z',
  conditions: [{ type: 'Ready', status: 'True' }],
};

const podWith = ({ marks = {}, spec = {}, status = {} }) =>
  podSchema.parse({
    metadata: { ...metadata, labels: { app: 'web' }, ...marks },
    spec,
    status: { ...running, ...status },
  });
const budgetWith = (status: object, spec: object = {}) =>
  budgetSchema.parse({
    metadata,
    spec: { selector: { matchLabels: { app: 'web' } }, ...spec },
    status: { observedGeneration: 1, currentHealthy: 2, desiredHealthy: 2, ...status },
  });
const unready = { status: { conditions: [] } };

test.each([
  ['none left', [budgetWith({})], {}, 0],
  ['two left', [budgetWith({ disruptionsAllowed: 2 })], {}, 2],
  ['a stale status', [budgetWith({ disruptionsAllowed: 2, observedGeneration: 0 })], {}, 0],
  ['an empty selector, which covers all', [budgetWith({}, { selector: {} })], {}, 0],
  ['no selector, which covers none', [budgetWith({}, { selector: null })], {}, 3],
  ['another namespace', [budgetWith({})], { marks: { namespace: 'other' } }, 3],
  ['two budgets', [budgetWith({ disruptionsAllowed: 9 }), budgetWith({ disruptionsAllowed: 9 })], {}, 0],
  ['a pending pod', [budgetWith({})], { status: { phase: 'Pending' } }, 3],
  ['an unready pod of a healthy workload', [budgetWith({})], unready, 3],
  ['an unready pod of an unhealthy one', [budgetWith({ currentHealthy: 1 })], unready, 0],
  ['AlwaysAllow', [budgetWith({ currentHealthy: 1 }, { unhealthyPodEvictionPolicy: 'AlwaysAllow' })], unready, 3],
])('of three evictions, with %s', (_name, list, pod, allowed) => {
  const budgets = new Budgets(list);
  expect([1, 2, 3].filter(() => budgets.reserve(podWith(pod)) === undefined)).toHaveLength(allowed);
});

test.each([
  ['do-not-disrupt', 'true', true],
  ['do-not-evict', 'true', true],
  ['do-not-disrupt', 'false', false],
  ['do-not-disrupt', '2h', true],
  ['do-not-disrupt', '30m', false],
])('%s: %s on a pod that is an hour old', (key, value, isProtected) => {
  const pod = podWith({ marks: { annotations: { [`karpenter.sh/${key}`]: value } } });
  expect(protectionOf(pod, NOW)).toBe(isProtected ? `karpenter.sh/${key}` : undefined);
});

test.each([
  [{ ownerReferences: [{ kind: 'DaemonSet' }] }, true],
  [{ annotations: { 'kubernetes.io/config.mirror': 'x' } }, true],
  [{ ownerReferences: [{ kind: 'ReplicaSet' }] }, false],
])('a pod with %j belongs to its node: %s', (marks, belongs) => {
  expect(podWith({ marks }).belongsToNode).toBe(belongs);
});

test('a pod that needs the old label is stranded, unless another term lets it run', () => {
  const [old, successor] = ['karpenter.sh/provisioner-name', 'karpenter.sh/nodepool'];
  const labels = { [successor]: 'default' };
  const nodeSelectorTerms = [old, successor].map((key) => ({ matchExpressions: [{ key, operator: 'Exists' }] }));
  const affinity = { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } };
  expect(unmetKeysOf(podWith({ spec: { nodeSelector: { [old]: 'default' } } }), labels)).toEqual([old]);
  expect(unmetKeysOf(podWith({ spec: { affinity } }), labels)).toEqual([]);
});
