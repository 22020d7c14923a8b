// Pods in states that take a real kubelet, and minutes, to bring about. The API server is a stub here.
import { expect, test } from '@jest/globals';
import { verifyRollout } from '../../../src/features/controller/verify-rollout.ts';

const NOW = Date.parse('2026-03-02T12:00:00Z');
const ago = (seconds: number) => new Date(NOW - seconds * 1000).toISOString();
const metadataOf = (name: string, age: number) => ({
  name,
  namespace: 'karpenter',
  uid: name,
  resourceVersion: '1',
  creationTimestamp: ago(age),
});
const spec = { containers: [{ name: 'controller', image: 'public.ecr.aws/karpenter/controller:1.4.4' }] };

const stuck = (reason: string, age: number, restartCount = 0) => ({
  metadata: metadataOf('stuck', age),
  spec: { ...spec, nodeName: 'a' },
  status: { startTime: ago(age), containerStatuses: [{ restartCount, state: { waiting: { reason } } }] },
});
const pending = (age: number) => ({
  metadata: metadataOf('pending', age),
  spec,
  status: { conditions: [{ type: 'PodScheduled', status: 'False', message: '0/2 nodes are available' }] },
});
const refusal = (age: number) => [
  { type: 'ReplicaFailure', status: 'True', reason: 'FailedCreate', message: 'quota', lastTransitionTime: ago(age) },
];

/** Resolves with the step's state, or its failure's code, and its message. */
async function look({ pods = [], conditions = [], events = [], attempt = 0, hop = '1.4.4', stored = new Map() }) {
  const deployment = {
    metadata: metadataOf('karpenter', 9999),
    spec: { replicas: 2, selector: { matchLabels: { app: 'karpenter' } }, template: { spec } },
    status: { conditions },
  };
  const context = {
    hop,
    attempt,
    install: { namespace: 'karpenter', fullName: 'karpenter' },
    spec: { acceptRisks: [], verify: { timeout: '10m' } },
    clock: { now: () => new Date(NOW) },
    notes: { read: ({ key }) => stored.get(key), write: async ({ key }, value) => void stored.set(key, value) },
    kube: {
      get: async (_ref, schema) => schema.parse(deployment),
      list: async ({ kind }, schema) => (kind === 'Pod' ? pods : events).map((item) => schema.parse(item)),
    },
  };
  for (;;) {
    const found = await verifyRollout
      .inspect({ version: '1.4.4' }, context)
      .catch((problem) => ({ state: 'Failed', problem }));
    if (found.state !== 'ToDo')
      return `${found.problem?.details.code ?? found.state}: ${found.problem?.message ?? found.message}`;
    await found.apply();
  }
}

const failed = (message: string) => [{ reason: 'Failed', message }];

test.each([
  ['no image', { pods: [stuck('ImagePullBackOff', 21)], events: failed('not found') }, /NotStarting.*not found/],
  ['a bad image name', { pods: [stuck('InvalidImageName', 21)] }, /NotStarting.*cannot be pulled/],
  ['a missing Secret', { pods: [stuck('CreateContainerConfigError', 21)] }, /NotStarting.*Secret/],
  ['a third crash', { pods: [stuck('CrashLoopBackOff', 21, 2)] }, /ControllerCrashing/],
  ['a refused pod', { conditions: refusal(21) }, /NotStarting.*FailedCreate.*quota/],
])('%s ends the wait', async (_, world, expected) => expect(await look(world)).toMatch(expected));

test.each([
  ['one failed pull', { pods: [stuck('ErrImagePull', 5)] }],
  ['a busy registry', { pods: [stuck('ImagePullBackOff', 90)], events: failed('429 Too Many Requests') }],
  ['a slow pull', { pods: [stuck('ContainerCreating', 200)] }],
  ['a second crash', { pods: [stuck('CrashLoopBackOff', 21, 1)] }],
  ['a quota that an old pod still fills', { conditions: refusal(5) }],
  ['a rollback that may yet recover', { pods: [stuck('CrashLoopBackOff', 40, 3)], hop: '1.5.8' }],
  ['crashes from before a retry', { pods: [stuck('CrashLoopBackOff', 900, 9)], attempt: 1 }],
])('%s does not', async (_, world) => expect(await look(world)).toMatch(/^Waiting/));

test('after a retry, a pod that is new fails as fast as before it', async () => {
  const stored = new Map([['rollout:1.4.4:1.4.4:1', { at: NOW - 25_000, restarts: {} }]]);
  expect(await look({ pods: [stuck('CrashLoopBackOff', 21, 2)], attempt: 1, stored })).toMatch(/^ControllerCrashing/);
});

test.each([
  ['that has just been made', [pending(5)], false],
  ['behind one that is starting', [pending(90), stuck('ContainerCreating', 90)], false],
  ['that has waited alone for long', [pending(90)], true],
])('the scheduler on a pod %s', async (_, pods, isQuoted) =>
  expect((await look({ pods })).includes('0/2 nodes')).toBe(isQuoted),
);
