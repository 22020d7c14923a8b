// Two pools share a class on 1.0, with different kubelet settings. Each test starts where the last ended.
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { conditionOf, startScene, type Scene, type Status } from '../../support/upgrade.ts';
import * as world from './world.ts';

let scene: Scene;

const claimsOf = async (pool: string) =>
  (await scene.sandbox.list(`${world.claims('v1')}?labelSelector=karpenter.sh/nodepool%3D${pool}`)).map(
    ({ metadata }) => metadata.name,
  );

/** A pool that may disrupt all its nodes at once, so that only the operator sets the pace, and two nodes in it. */
async function addDensePool() {
  const { sandbox } = scene;
  const { apiVersion, kind, spec } = await sandbox.get(`${world.pools('v1beta1')}/default`);
  const taints = [{ key: 'dense', effect: 'NoSchedule' }];
  const template = { spec: { ...spec.template.spec, kubelet: { maxPods: 200 }, taints } };
  const disruption = { ...spec.disruption, budgets: [{ nodes: '100%' }] };
  await sandbox.apply({ apiVersion, kind, metadata: { name: 'dense' }, spec: { template, disruption } });

  const workload = await sandbox.get('/apis/apps/v1/namespaces/default/deployments/workload');
  const dense = JSON.parse(JSON.stringify(workload.spec).replaceAll('"workload"', '"dense"'));
  Object.assign(dense.template.spec, {
    nodeSelector: { 'karpenter.sh/nodepool': 'dense' },
    tolerations: taints.map((taint) => ({ ...taint, operator: 'Exists' })),
  });
  await sandbox.apply({
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name: 'dense', namespace: 'default' },
    spec: { ...dense, replicas: 2 },
  });
  await sandbox.kubectl('rollout', 'status', 'deployment/dense', '--namespace=default');
}

beforeAll(async () => {
  scene = await startScene({ from: '1.0.14' });
  await addDensePool();
});
afterAll(() => scene?.stop());

test('a class that must be split is a risk, which names the pool that moves', async () => {
  await scene.upgrade.apply({
    targetVersion: '1.3',
    verify: { provisioning: false, soak: '2s' },
    nodes: { maxUnavailable: 1 },
  });
  const status = await scene.upgrade.reach('Blocked');

  expect(conditionOf(status, 'Stalled').reason).toBe('NodeClassSplit');
  expect(status.message).toMatch(/dense.*2 nodes.*NodeClassSplit@1\.3/s);
  expect(await scene.sandbox.list(world.classes('v1'))).toHaveLength(1);
});

test('once accepted, only that pool drifts, and its nodes are released one at a time', async () => {
  const { sandbox, upgrade } = scene;
  const [kept, drifting] = await Promise.all([claimsOf('default'), claimsOf('dense')]);
  await upgrade.edit({ acceptRisks: ['NodeClassSplit@1.3'] });
  await upgrade.until('the release of the first', (status) => status.message.includes('1 drifted node'));
  expect(await world.heldNodes(sandbox)).toHaveLength(1);
  await upgrade.reach('Succeeded');
  await sandbox.waitFor(
    'both to be replaced',
    async () => !(await claimsOf('dense')).some((name) => drifting.includes(name)),
  );

  expect(await claimsOf('default')).toEqual(kept);
  const classes = await sandbox.list(world.classes('v1'));
  expect(classes.map(({ metadata, spec }) => [metadata.name, spec.kubelet])).toEqual([
    ['default', undefined],
    ['default-dense', { maxPods: 200 }],
  ]);
});

test('drift that nobody accepted fails the soak, and those nodes stay held after the rollback', async () => {
  const { sandbox, upgrade } = scene;
  const kept = await claimsOf('default');
  await upgrade.edit({ targetVersion: '1.4', acceptRisks: [], verify: { soak: '1h' } });
  await upgrade.until('the soak', (status) => status.currentStep === 'Soak');
  // As a release would that hashed the class in a new way, and did not stamp its claims again.
  const annotations = { 'karpenter.k8s.aws/ec2nodeclass-hash': 'stale' };
  for (const name of kept) await sandbox.patch(`${world.claims('v1')}/${name}`, { metadata: { annotations } });
  const status: Status = await upgrade.reach('RolledBack');

  expect(conditionOf(status, 'Stalled').reason).toBe('NodesDrifted');
  expect(status).toMatchObject({ currentVersion: '1.3.8', heldNodes: 3 });
  expect(await world.heldNodes(sandbox)).toHaveLength(3);
  expect(await claimsOf('default')).toEqual(kept);
});

test('a later run does not release that drift either, until it is accepted or a budget keeps the nodes', async () => {
  const { sandbox, upgrade } = scene;
  const kept = await claimsOf('default');
  await upgrade.edit({ verify: { soak: '1s' } });
  await upgrade.retry('again');
  const blocked = await upgrade.reach('Blocked');

  expect(blocked).toMatchObject({ currentVersion: '1.4.4', currentStep: 'ReleaseNodes' });
  expect(blocked.message).toContain('NodesDrifted@1.4');
  expect(await world.heldNodes(sandbox)).toHaveLength(3);

  await sandbox.patch(`${world.pools('v1')}/default`, { spec: { disruption: { budgets: [{ nodes: '0' }] } } });
  await upgrade.edit({ verify: { soak: '2s' } });
  await upgrade.reach('Succeeded');
  expect(await world.heldNodes(sandbox)).toEqual([]);
  expect(await claimsOf('default')).toEqual(kept);
});
