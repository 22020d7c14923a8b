import { describe, expect, test } from '@jest/globals';
import { specSchema } from '../../../src/api/spec.ts';
import { interruptibleStep, isAtSafePoint } from '../../../src/engine/transitions.ts';
import { canaryPool } from '../../../src/features/images/planning/canary-objects.ts';
import { whyUnresolved } from '../../../src/features/nodes/planning/class-images.ts';
import { claimNameFor, idOf } from '../../../src/features/nodes/replace/marks.ts';
import { moveNodes } from '../../../src/features/nodes/waves/move-nodes.ts';
import { releaseMovedNodes } from '../../../src/features/nodes/waves/release.ts';
import { podHealthSchema } from '../../../src/features/nodes/waves/pod-health.ts';
import { ailingWorkloads, restartingWorkloads } from '../../../src/features/nodes/waves/workloads.ts';
import { allowedToDrift } from '../../../src/karpenter/drift.ts';
import { configOf } from '../../support/snapshot.ts';
import { stubCluster } from '../../support/stub-cluster.ts';

// A Monday, at noon.
const NOW = new Date('2026-03-02T12:00:00Z');

test.each([
  ['no budgets', undefined, 3],
  ['a count', [{ nodes: '2' }], 2],
  ['the tightest of two', [{ nodes: '50%' }, { nodes: '4' }], 4],
  ['a zero for another reason', [{ nodes: '0', reasons: ['Empty'] }], Infinity],
  ['a zero for drift', [{ nodes: '0', reasons: ['Drifted'] }], 0],
  ['office hours', [{ nodes: '0', schedule: '0 9 * * mon-fri', duration: '8h' }], 0],
  ['a night that is over', [{ nodes: '0', schedule: '@daily', duration: '11h59m' }], Infinity],
  ['a schedule that cannot be read', [{ nodes: '5', schedule: 'soon', duration: '1h' }], 0],
])('of 21 nodes, a pool with %s lets so many drift', (_, budgets, expected) => {
  expect(allowedToDrift({ disruption: { budgets } }, 21, NOW)).toBe(expected);
});

test.each([
  ['al2023@v1', 'amazon-eks-node-al2023-x86_64-standard-1.33-v20260301', 2, undefined],
  ['al2023@v1', 'amazon-eks-node-al2023-x86_64-standard-1.32-v20260301', 2, /not found the images/],
  ['al2023@v1', 'amazon-eks-node-al2023-x86_64-standard-1.33-v20260301', 1, /not looked/],
  ['bottlerocket@v1', 'bottlerocket-aws-k8s-1.33-x86_64-v1.32.0-5a4d0b0c', 2, undefined],
  [undefined, 'our-own-1.30-image', 2, undefined],
])('on 1.33, a class with %s and the image %s, seen at generation %d', (alias, name, observedGeneration, expected) => {
  const nodeClass = configOf({
    ...{ kind: 'EC2NodeClass', metadata: { name: 'a', generation: 2 } },
    spec: { amiSelectorTerms: [alias ? { alias } : { id: 'ami-1' }] },
    status: { amis: [{ id: 'ami-1', name }], conditions: [{ type: 'AMIsReady', status: 'True', observedGeneration }] },
  });
  expect(whyUnresolved(nodeClass, 'v1.33.1-eks-1')).toEqual(expected && expect.stringMatching(expected));
});

describe('a workload with fewer ready pods than before', () => {
  const loop = [{ restartCount: 3, state: { waiting: { reason: 'CrashLoopBackOff' } } }];
  const KEY = 'Deployment default/shop';
  async function judge(pods, { seconds = 120, revision = '1', unready = 0 } = {}) {
    const { put, pass, context } = stubCluster();
    const labels = { app: 'shop' };
    put('Deployment', 'shop', {
      annotations: { 'deployment.kubernetes.io/revision': revision },
      spec: { replicas: 3, selector: { matchLabels: labels } },
      status: { readyReplicas: 3 - pods.length },
    }).metadata.namespace = 'default';
    for (const [index, [nodeName, containerStatuses]] of pods.entries())
      put('Pod', `shop-${index}`, { labels, spec: { nodeName }, status: { containerStatuses } });
    pass(seconds);
    const [ailment] = await ailingWorkloads(context, { [KEY]: { unready, revision: '1' } }, new Set(['new']));
    return ailment ? (ailment.failedPod ? 'fails' : 'waits') : 'passes';
  }

  test.each([
    ['crash-loops on a new node', [['new', loop]], {}, 'fails'],
    ['has only just begun to', [['new', loop]], { seconds: 30 }, 'waits'],
    ['is slow to start there', [['new', []]], {}, 'waits'],
    ['never starts there', [['new', []]], { seconds: 601 }, 'fails'],
    ['finds no node for a pod', [[undefined, []]], { seconds: 6000 }, 'waits'],
    ['got a new template meanwhile', [['new', loop]], { revision: '2' }, 'waits'],
    [
      'crash-loops on an old node too',
      [
        ['new', loop],
        ['old', loop],
      ],
      {},
      'waits',
    ],
    ['was as ill before', [['new', loop]], { unready: 1 }, 'passes'],
  ])('and that %s', async (_, pods, setting, expected) => {
    expect(await judge(pods, setting)).toBe(expected);
  });
});

/** Five nodes of the pool `default` that have the old image. The fourth and the fifth have a pod. */
function fleet(nodes: object = {}, more: object = {}) {
  const stub = stubCluster();
  const { put, find, remove, context } = stub;
  remove('NodeClaim', 'first');
  remove('Node', 'first');
  const { list } = context.kube;
  context.kube.serverVersion = async () => 'v1.31.0';
  context.kube.list = async (type, schema, options) => {
    const node = options?.fieldSelector?.split('=')[1];
    if (!node) return type.kind === 'Deployment' ? [] : list(type, schema, options);
    return stub.all('Pod').flatMap((pod) => (pod.spec.nodeName === node ? [schema.parse(pod)] : []));
  };
  context.hop = 'default=al2023@latest';
  context.spec = specSchema.parse({
    nodes: { images: [{ class: 'default', alias: 'al2023@latest' }], ...nodes },
    ...more,
  });
  for (const name of ['a', 'b', 'c', 'd', 'e']) {
    stub.addNode(name, 'default');
    put('Node', name, { labels: { 'karpenter.sh/nodepool': 'default', 'karpenter-upgrade.dev/held-by': 'run-1' } });
    if (name > 'c') put('Pod', name, { spec: { nodeName: name } });
  }
  stub.resolveImage('ami-2', 'amazon-eks-node-al2023-x86_64-standard-1.31-v20260301');
  find('NodePool', 'default').spec.disruption = { budgets: [{ nodes: '100%' }] };
  const args = { version: '1.14.1', nodeClass: 'default', alias: 'al2023@latest' };
  const inspect = () => moveNodes.inspect(args, context);
  const note = { key: `wave ${context.hop}`, schema: { parse: (wave) => wave } };
  const afterFirstWave = () =>
    context.notes.write(note, { number: 1, earlier: 0, nodes: ['x'], workloads: {}, isOver: true });
  /** The names of the next wave's nodes, or what it waits for. */
  async function nextWave() {
    const inspection = await inspect();
    if (inspection.state !== 'ToDo') return inspection.pause ?? inspection.message;
    await inspection.apply();
    const ids = context.notes.read(note).nodes;
    return stub.all('Node').flatMap(({ metadata }) => (ids.includes(idOf(metadata)) ? metadata.name : []));
  }
  return { ...stub, args, inspect, nextWave, afterFirstWave };
}

describe('the next wave', () => {
  test('is at first one node that has a pod', async () => {
    expect(await fleet({ maxUnavailable: 3 }).nextWave()).toEqual(['d']);
  });

  test('is launched in the look that chooses it, since a look reads the whole fleet', async () => {
    const { find, nextWave } = fleet();
    find('NodePool', 'default').metadata.annotations['karpenter.sh/nodepool-hash'] = '1';
    await nextWave();
    expect(find('NodeClaim', claimNameFor('default', idOf(find('Node', 'd').metadata)))).toBeDefined();
  });

  test('passes over a node whose pod is protected', async () => {
    const { find, nextWave } = fleet();
    find('Pod', 'd').metadata.annotations['karpenter.sh/do-not-disrupt'] = 'true';
    expect(await nextWave()).toEqual(['e']);
  });

  test.each([
    ['100%', ['a', 'b', 'c']],
    ['2', ['a', 'b']],
    ['0', expect.stringContaining('the disruption budgets of NodePool default')],
  ])('is then maxUnavailable, within a budget of %s', async (budget, expected) => {
    const { find, nextWave, afterFirstWave } = fleet({ maxUnavailable: 3 });
    await afterFirstWave();
    find('NodePool', 'default').spec.disruption.budgets = [{ nodes: budget }];
    expect(await nextWave()).toEqual(expected);
  });

  test.each([
    [{ pauseAfterFirstWave: true }, {}, 'AwaitingApproval'],
    [{ pauseAfterFirstWave: true, approvedHops: ['default=al2023@v20250101'] }, {}, 'AwaitingApproval'],
    [{ pauseAfterFirstWave: true, approvedHops: ['default=al2023@latest'] }, {}, ['a']],
    [{}, { windows: [{ schedule: '0 2 * * *', duration: '1h' }] }, 'AwaitingWindow'],
    [{}, { approvedUpTo: '1.0' }, ['a']],
  ])('under %j and %j', async (nodes, more, expected) => {
    const { nextWave, afterFirstWave } = fleet(nodes, more);
    await afterFirstWave();
    expect(await nextWave()).toEqual(expected);
  });

  test('does not start while EKS updates the cluster, which may be a rollback', async () => {
    const { args, context, nextWave } = fleet();
    args.controlPlane = { minor: '1.31', region: 'us-west-2', clusterName: 'demo' };
    context.aws = { in: async () => ({ eks: { cluster: async () => ({ status: 'UPDATING', version: '1.31' }) } }) };
    expect(await nextWave()).toContain('EKS is updating');
  });

  test('does not start once someone has given the class another image', async () => {
    const { edit, nextWave } = fleet();
    edit('EC2NodeClass', 'default', { amiSelectorTerms: [{ alias: 'al2023@v20250101' }] });
    expect(await nextWave()).toContain('no longer asks for al2023@latest');
  });
});

test('after a rollback, a node is not released while Karpenter still takes it for drifted', async () => {
  const { context, drift } = stubCluster();
  context.kube.serverVersion = async () => 'v1.31.0';
  await context.notes.write({ key: `driftedAtStart ${context.hop}` }, []);
  const inspect = () => releaseMovedNodes.inspect({ nodeClass: 'default' }, context);
  expect((await inspect()).state).toBe('ToDo');
  drift('first', 'AMIDrift');
  expect(await inspect()).toMatchObject({ state: 'Waiting', message: expect.stringContaining('1 node (first)') });
});

test('a rollback keeps the nodes held if someone else has given the class another image', async () => {
  const { context, resolveImage } = stubCluster();
  context.kube.serverVersion = async () => 'v1.31.0';
  await context.notes.write({ key: `driftedAtStart ${context.hop}` }, []);
  resolveImage('ami-9', 'amazon-eks-node-al2023-x86_64-standard-1.31-v20260401');
  const inspection = await releaseMovedNodes.inspect({ nodeClass: 'default', isUndo: true }, context);
  expect(inspection).toEqual({ state: 'Done', note: '1 node (first) still held' });
});

test.each([
  ['has no node with the new image', false, 'Failed'],
  ['has one', true, 'Waiting'],
])('in a later wave, an instance never joins, and its pool %s', async (_, isProved, expected) => {
  const { put, find, pass, inspect, nextWave, afterFirstWave } = fleet({}, { verify: { timeout: '1h' } });
  await afterFirstWave();
  await nextWave();
  const labels = { 'karpenter.sh/nodepool': 'default' };
  put('NodeClaim', claimNameFor('default', idOf(find('Node', 'a').metadata)), {
    labels,
    status: { providerID: 'i-1' },
  });
  const conditions = [{ type: 'Initialized', status: 'True' }];
  if (isProved) put('NodeClaim', 'new', { labels, status: { nodeName: 'new', imageID: 'ami-2', conditions } });
  pass(13 * 60);
  expect((await inspect()).state).toBe('Waiting');
  pass(90);
  expect((await inspect()).state).toBe(expected);
});

test('a pod that is Ready between its crashes is healthy only after a whole soak', () => {
  const { put, pass, context } = stubCluster();
  const lastState = { terminated: { finishedAt: NOW.toISOString() } };
  const pod = put('Pod', 'db-0', { spec: { nodeName: 'new' }, status: { containerStatuses: [{ lastState }] } });
  Object.assign(pod.metadata, { namespace: 'default', ownerReferences: [{ kind: 'StatefulSet', name: 'db' }] });
  const count = () =>
    restartingWorkloads(context, { 'StatefulSet default/db': { unready: 0 } }, [podHealthSchema.parse(pod)]).length;
  pass(119);
  expect(count()).toBe(1);
  pass(2);
  expect(count()).toBe(0);
});

test("a failed run withdraws its own wave once, and never a later run's", async () => {
  const { put, find, context } = fleet();
  const launch = () => put('NodeClaim', 'new', { labels: { 'karpenter-upgrade.dev/held-by': 'run-1' }, status: {} });
  launch();
  await moveNodes.abandon(context);
  expect(find('NodeClaim', 'new')).toBeUndefined();
  launch();
  await moveNodes.abandon(context);
  expect(find('NodeClaim', 'new')).toBeDefined();
});

test.each([
  ['MoveNodes', true],
  ['ChangeClass', false],
])('a rollback at %s may be left for another goal or a deletion: %s', (kind, expected) => {
  const record = { steps: [{ kind, part: 'undo', state: 'Waiting' }] };
  expect([interruptibleStep(record) !== undefined, isAtSafePoint(record)]).toEqual([expected, expected]);
});

test('a canary is not consolidated away before a long soak and time-out are over', () => {
  const pool = configOf(stubCluster().find('NodePool', 'default'));
  const { spec } = canaryPool(pool, { name: 'canary' }, { soak: '30m', timeout: '20m' });
  expect(Number.parseInt(spec.disruption.consolidateAfter, 10)).toBeGreaterThan(50 * 60);
});
