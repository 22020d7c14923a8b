// What a run may mark, lift and list. A real API server, since managedFields and conflicts decide much of it.
import { afterAll, afterEach, beforeAll, describe, expect, test } from '@jest/globals';
import { specSchema } from '../../../src/api/spec.ts';
import { systemClock } from '../../../src/clients/clock.ts';
import { KubeClient } from '../../../src/clients/kube/client.ts';
import { connect } from '../../../src/clients/kube/connection.ts';
import { rewriteObjects } from '../../../src/features/crds/migrate-storage.ts';
import { awaitInstanceTags } from '../../../src/features/nodes/await-instance-tags.ts';
import { holdNewNodes, holdNodes } from '../../../src/features/nodes/hold-nodes.ts';
import { releaseCalmNodes, releaseNodes } from '../../../src/features/nodes/release-nodes.ts';
import { protectionOn } from '../../../src/features/nodes/replace/drain.ts';
import { readFleet } from '../../../src/features/nodes/replace/fleet.ts';
import { cordon } from '../../../src/features/nodes/replace/marks.ts';
import { stopReplacing } from '../../../src/features/nodes/replace/stop-replacing.ts';
import { inspectAbandonedClaims } from '../../../src/features/verify/abandoned-claims.ts';
import { NODE_POOL } from '../../../src/karpenter/names.ts';
import { readClaims, readConfigObjects } from '../../../src/observe/objects.ts';
import { miniatureCrds } from '../../sandbox/charts/crds/index.ts';
import { startControlPlane } from '../../support/sandbox.ts';

const NODES = '/api/v1/nodes';
const CLAIMS = '/apis/karpenter.sh/v1/nodeclaims';
const MACHINES = '/apis/karpenter.sh/v1alpha5/machines';
const POOLS = '/apis/karpenter.sh/v1/nodepools';
const KEY = 'karpenter.sh/do-not-disrupt';
const HELD_BY = 'karpenter-upgrade.dev/held-by';
const PROTECTED = { [KEY]: 'true' };
const REGISTERED = { 'karpenter.sh/registered': 'true' };
const EC2_CLASS = { group: 'karpenter.k8s.aws', kind: 'EC2NodeClass', name: 'default' };
const AUTO_CLASS = { group: 'eks.amazonaws.com', kind: 'NodeClass', name: 'default' };

let plane, kube, context;

beforeAll(async () => {
  plane = await startControlPlane();
  for (const crd of Object.values(miniatureCrds('1.14.1'))) await plane.apply(crd);
  kube = new KubeClient(connect({ kubeconfig: plane.env.KUBECONFIG }));
  const notes = new Map();
  context = {
    kube,
    clock: systemClock,
    runId: 'run-1',
    hop: '1.14.1',
    attempt: 0,
    spec: specSchema.parse({ targetVersion: '1.14', nodes: { holdDisruption: false } }),
    notes: { read: ({ key }) => notes.get(key), write: async ({ key }, value) => void notes.set(key, value) },
  };
});
afterEach(() => Promise.all([NODES, CLAIMS, POOLS].map((path) => plane.remove(path))));
afterAll(() => plane?.stop());

async function carryOut(step, args = {}, given = context) {
  let found;
  while ((found = await step.inspect(args, given)).state === 'ToDo') await found.apply();
  return found.state;
}

const metadataOf = (name, { pool = 'default', labels = {}, annotations = {} }) => ({
  name,
  labels: { 'karpenter.sh/nodepool': pool, ...labels },
  annotations,
});
const addNode = (name, given = {}) => plane.post(NODES, { metadata: metadataOf(name, given) });
const editNode = (name, metadata) => plane.patch(`${NODES}/${name}`, { metadata });
const applyNode = (name, { metadata, spec }) =>
  plane.apply({ apiVersion: 'v1', kind: 'Node', metadata: { name, ...metadata }, spec });

function addClaim(name, { nodeClassRef = EC2_CLASS, ...given } = {}) {
  const spec = { nodeClassRef, requirements: [] };
  return plane.post(CLAIMS, {
    apiVersion: 'karpenter.sh/v1',
    kind: 'NodeClaim',
    metadata: metadataOf(name, given),
    spec,
  });
}

/** As Karpenter does: the claim's labels and annotations go to the node of the same name. */
async function register(name) {
  const { labels, annotations } = (await plane.get(`${CLAIMS}/${name}`)).metadata;
  await editNode(name, { labels: { ...labels, ...REGISTERED }, annotations });
  await plane.patch(`${CLAIMS}/${name}/status`, { status: { nodeName: name, providerID: `aws:///a/${name}` } });
}

async function launch(name, given = {}) {
  await addClaim(name, given);
  await addNode(name, { pool: given.pool });
  await register(name);
}

async function marksOn(name) {
  const { labels, annotations = {} } = (await plane.get(`${NODES}/${name}`)).metadata;
  return { ...annotations, ...(labels[HELD_BY] && { [HELD_BY]: labels[HELD_BY] }) };
}

const release = () => carryOut(releaseNodes, { drifted: 'pace' });

describe("a node's own do-not-disrupt", () => {
  test('is kept by a node that joins while no controller leads', async () => {
    await addClaim('late', { annotations: PROTECTED });
    await addNode('late');
    await addNode('plain', { pool: 'other' });
    await holdNewNodes(context);
    await register('late');
    await holdNewNodes(context);
    expect([await marksOn('late'), await marksOn('plain')]).toEqual([PROTECTED, { ...PROTECTED, [HELD_BY]: 'run-1' }]);
    await release();
    expect([await marksOn('late'), await marksOn('plain')]).toEqual([PROTECTED, {}]);
  });

  test.each([
    ['at the end', release],
    ['in a pause', () => releaseCalmNodes(context)],
  ])('is kept %s where a hold came before the claim handed it over', async (_, lift) => {
    await addClaim('late', { annotations: PROTECTED });
    await addNode('late', { labels: { [HELD_BY]: 'run-1' }, annotations: PROTECTED });
    await register('late');
    await lift();
    expect(await marksOn('late')).toEqual(PROTECTED);
  });

  test("is kept by a Provisioner's node, which gets it from a Machine", async () => {
    await plane.apply(Object.values(miniatureCrds('0.32.10')).find((crd) => crd.includes('machines.karpenter.sh')));
    const labelsOf = (provisioner) => ({ 'karpenter.sh/provisioner-name': provisioner });
    const metadata = { name: 'late', labels: labelsOf('default'), annotations: PROTECTED };
    const spec = { machineTemplateRef: { name: 'default' } };
    await plane.post(MACHINES, { apiVersion: 'karpenter.sh/v1alpha5', kind: 'Machine', metadata, spec });
    await plane.post(NODES, { metadata: { name: 'late', labels: labelsOf('default') } });
    await plane.post(NODES, { metadata: { name: 'plain', labels: labelsOf('other') } });
    await holdNewNodes(context);
    expect([await marksOn('late'), await marksOn('plain')]).toEqual([{}, { ...PROTECTED, [HELD_BY]: 'run-1' }]);

    // An earlier release of the operator would have held it by now.
    await editNode('late', { labels: { ...REGISTERED, [HELD_BY]: 'run-1' }, annotations: PROTECTED });
    await plane.patch(`${MACHINES}/late/status`, { status: { nodeName: 'late' } });
    await release();
    expect([await marksOn('late'), await marksOn('plain')]).toEqual([PROTECTED, {}]);
    await plane.remove(MACHINES);
  });

  const waysToAdd = [
    ['applied', () => applyNode('held', { metadata: { annotations: PROTECTED } })],
    [
      'removed and set again',
      async () => {
        await editNode('held', { annotations: { [KEY]: null } });
        await editNode('held', { annotations: PROTECTED });
      },
    ],
  ];

  test.each(waysToAdd)('bars a drain, and is kept, when it is %s under our hold', async (_, protect) => {
    await launch('held');
    await carryOut(holdNodes);
    const obstacle = async () => protectionOn((await readFleet(context)).nodes[0], [], new Date());
    expect(await obstacle()).toBeUndefined();
    await protect();
    expect(await obstacle()).toContain(KEY);
    await release();
    expect(await marksOn('held')).toEqual(PROTECTED);
  });

  test('is kept when it comes between our look and our hold', async () => {
    await launch('raced');
    const { apply } = await holdNodes.inspect({}, context);
    await editNode('raced', { annotations: PROTECTED });
    await apply();
    await release();
    expect(await marksOn('raced')).toEqual(PROTECTED);
  });

  test('is kept when our label goes between our look and the release', async () => {
    await launch('raced');
    await carryOut(holdNodes);
    const { apply } = await releaseNodes.inspect({ drifted: 'pace' }, context);
    await editNode('raced', { labels: { [HELD_BY]: null } });
    await apply();
    expect(await marksOn('raced')).toEqual(PROTECTED);
  });

  test('gets back a value other than true, which protects a node before 1.0', async () => {
    await launch('odd');
    await editNode('odd', { annotations: { [KEY]: 'yes' } });
    await carryOut(holdNodes);
    await carryOut(holdNodes, {}, { ...context, runId: 'run-2' });
    expect(await marksOn('odd')).toMatchObject({ ...PROTECTED, [HELD_BY]: 'run-2' });
    await release();
    expect(await marksOn('odd')).toEqual({ [KEY]: 'yes' });
  });

  test('is kept by a replacement that the user took over, and is not made up for one that they did not', async () => {
    const held = { labels: { [HELD_BY]: 'run-1' }, annotations: PROTECTED };
    for (const name of ['taken', 'ours']) await launch(name, held);
    await editNode('taken', { labels: { [HELD_BY]: null } });
    await carryOut(stopReplacing);
    expect([await marksOn('taken'), await marksOn('ours')]).toEqual([PROTECTED, {}]);
  });
});

describe("a user's own cordon", () => {
  const isCordoned = async (name) => (await plane.get(`${NODES}/${name}`)).spec.unschedulable ?? false;

  test('is kept when it is applied over ours', async () => {
    for (const name of ['theirs', 'ours']) await launch(name);
    for (const node of (await readFleet(context)).nodes) await cordon(context, node, false);
    await applyNode('theirs', { spec: { unschedulable: true } });
    await carryOut(stopReplacing);
    expect([await isCordoned('theirs'), await isCordoned('ours')]).toEqual([true, false]);
  });

  test('is kept when it comes between our look and our cordon', async () => {
    await launch('raced');
    const [node] = (await readFleet(context)).nodes;
    await plane.patch(`${NODES}/raced`, { spec: { unschedulable: true } });
    await cordon(context, node, false);
    await carryOut(stopReplacing);
    expect(await isCordoned('raced')).toBe(true);
  });
});

test('on 1.0, only a claim whose launch an earlier release left False is deleted', async () => {
  for (const status of ['False', 'Unknown', 'True']) {
    const name = status.toLowerCase();
    const launched = {
      type: 'Launched',
      status,
      reason: 'Any',
      message: '',
      lastTransitionTime: '2026-01-01T00:00:00Z',
    };
    await addClaim(name);
    await plane.patch(`${CLAIMS}/${name}/status`, { status: { conditions: [launched] } });
  }
  expect(await inspectAbandonedClaims('0.37.8', context)).toBeUndefined();
  await (await inspectAbandonedClaims('1.0.14', context)).apply();
  expect((await plane.list(CLAIMS)).map(({ metadata }) => metadata.name)).toEqual(['true', 'unknown']);
});

test('on 1.0, a claim whose node was still starting is handed over, and kept', async () => {
  const lastTransitionTime = '2026-01-01T00:00:00Z';
  const stages = {
    booting: ['False NodeNotFound', 'False NodeNotFound'],
    joined: ['True Registered', 'False NodeNotReady'],
    twins: ['False MultipleNodesFound', 'Unknown NodeNotFound'],
  };
  for (const [name, given] of Object.entries(stages)) {
    const conditions = ['Launched', 'Registered', 'Initialized'].map((type, index) => {
      const [status, reason] = ['True Launched', ...given][index].split(' ');
      return { type, status, reason, message: '', lastTransitionTime };
    });
    await addClaim(name);
    await plane.patch(`${CLAIMS}/${name}/status`, { status: { providerID: `aws:///a/${name}`, conditions } });
  }
  await (await inspectAbandonedClaims('1.0.14', context)).apply();

  expect((await plane.list(CLAIMS)).map(({ status }) => status.conditions.map((one) => one.status).join())).toEqual([
    'True,Unknown,Unknown',
    'True,True,Unknown',
    'True,False,Unknown',
  ]);
  expect(await inspectAbandonedClaims('1.0.14', context)).toBeUndefined();
});

test('only a claim that has registered is waited for to be tagged', async () => {
  await addClaim('booting');
  await plane.patch(`${CLAIMS}/booting/status`, { status: { providerID: 'aws:///a/booting' } });
  expect(await carryOut(awaitInstanceTags)).toBe('Done');
  await launch('registered');
  expect(await carryOut(awaitInstanceTags)).toBe('Waiting');
});

describe('EKS Auto Mode', () => {
  const namesOf = (objects) => objects.map(({ name, metadata }) => name ?? metadata.name);

  async function addBoth() {
    for (const [name, nodeClassRef] of Object.entries({ default: EC2_CLASS, auto: AUTO_CLASS })) {
      const spec = { template: { spec: { nodeClassRef, requirements: [] } } };
      await plane.post(POOLS, { apiVersion: 'karpenter.sh/v1', kind: 'NodePool', metadata: { name }, spec });
    }
    await launch('ours', { annotations: { 'compatibility.karpenter.k8s.aws/cluster-name-tagged': 'true' } });
    await launch('auto-1', { pool: 'auto', nodeClassRef: AUTO_CLASS });
    await addNode('auto-of-a-deleted-pool', { pool: 'gone', labels: { 'eks.amazonaws.com/compute-type': 'auto' } });
  }

  test('is in no list that a check or step works from', async () => {
    await addBoth();
    expect(namesOf(await readConfigObjects(kube, NODE_POOL))).toEqual(['default']);
    expect(namesOf(await readClaims(kube))).toEqual(['ours']);
    expect(namesOf((await readFleet(context)).nodes)).toEqual(['ours']);
  });

  test('is not waited for to tag its instances', async () => {
    await addBoth();
    expect(await carryOut(awaitInstanceTags)).toBe('Done');
  });

  test('gets no write from a hold or a rewrite', async () => {
    await addBoth();
    const written = [];
    const patch = (ref, body) => (written.push(`${ref.kind} ${ref.name}`), kube.patch(ref, body));
    const watched = { ...context, kube: Object.assign(kube.with({}), { patch }) };
    await carryOut(holdNodes, {}, watched);
    await carryOut(rewriteObjects, { apiVersion: 'v1' }, watched);
    expect(written).toEqual(['Node ours', 'NodePool default', 'NodeClaim ours']);
  });
});
