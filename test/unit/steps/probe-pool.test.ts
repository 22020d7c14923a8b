// Which pool the probe copies, and what its pod looks like, over a stub of the API server.
import { expect, test } from '@jest/globals';
import { probe } from '../../../src/features/verify/probe.ts';
import { stepsOfHop } from '../../../src/plan/hop-steps.ts';
import { findingsIn, worldOf } from '../../support/snapshot.ts';
import { stubCluster } from '../../support/stub-cluster.ts';

const only = (key, ...values) => ({ template: { spec: { requirements: [{ key, operator: 'In', values }] } } });
const P4D = only('node.kubernetes.io/instance-type', 'p4d.24xlarge');
const OFF = { limits: { cpu: 0 } };

/** Each pool has a class of its own name, so that a copy shows its original. */
function clusterWith(pools, verify = {}) {
  const cluster = stubCluster({ verify });
  cluster.remove('NodePool', 'default');
  for (const [name, { cpu = '8', ...spec }] of Object.entries(pools)) {
    cluster.addClass(name);
    cluster.addPool(name, name).status.resources = { cpu };
    cluster.edit('NodePool', name, spec);
  }
  async function run() {
    let result = await probe.inspect({}, cluster.context);
    for (; result.state === 'ToDo'; result = await probe.inspect({}, cluster.context)) await result.apply();
    return result;
  }
  const probeOf = (kind) => cluster.all(kind).find(({ metadata }) => metadata.name.includes('probe'));
  return { ...cluster, run, probeOf, copied: () => probeOf('NodePool')?.spec.template.spec.nodeClassRef.name };
}

test.each([
  ['is switched off', { ...P4D, ...OFF }],
  ['has only accelerators', P4D],
  ['has only a GPU category', only('karpenter.k8s.aws/instance-category', 'g', 'p')],
  ['has only metal', only('karpenter.k8s.aws/instance-size', 'metal')],
  ['has only reserved capacity', only('karpenter.sh/capacity-type', 'reserved')],
  ['has only Windows', only('kubernetes.io/os', 'windows')],
  ['has only larger instances', only('karpenter.k8s.aws/instance-cpu', '8', '16')],
])('a pool that %s is passed over for an ordinary one', async (_, first) => {
  const { run, copied } = clusterWith({ first, ordinary: { limits: { 'nvidia.com/gpu': 0 } } });
  await run();
  expect(copied()).toBe('ordinary');
});

test('a pool that is switched off is not copied even if there is no other', async () => {
  const { run, copied } = clusterWith({ off: OFF });
  expect((await run()).note).toContain('Not proved');
  expect(copied()).toBeUndefined();
});

test('the spec chooses the pool, and shapes the pod', async () => {
  const resources = { requests: { cpu: '50m' } };
  const settings = { nodePool: 'named', labels: { team: 'a' }, image: 'registry.example/pause:1', resources };
  const { run, copied, probeOf } = clusterWith({ ordinary: {}, named: OFF }, { probe: settings });
  await run();
  expect(copied()).toBe('named');
  expect(probeOf('Pod').metadata.labels.team).toBe('a');
  expect(probeOf('Pod').spec.containers[0]).toMatchObject({ image: settings.image, resources });
});

test.each([
  ['has never launched is given up for the next', '0', 'second'],
  ['has nodes is not given up', '8', 'first'],
])('a pool that gives the probe no node and %s', async (_, cpu, expected) => {
  const { run, copied, pass } = clusterWith({ first: { cpu }, second: { cpu: '0' } });
  await run();
  expect(copied()).toBe('first');
  pass(61);
  await run();
  expect(copied()).toBe(expected);
});

test('the plan names the pool', () => {
  const world = worldOf('1.13.1', '1.14');
  for (const { status } of world.cluster.classes) status.securityGroups = [{ id: 'sg-1' }];
  const hop = { from: '1.13.1', to: '1.14.1', sources: world.sources.hops[0], attach: [], awsFiles: {} };
  expect(stepsOfHop(world, hop).find(({ kind }) => kind === 'Probe').description).toContain('the pool default');
});

test.each([
  ['ProbePoolNotFound', { probe: { nodePool: 'defualt' } }, {}, 'only 1 pool (default)'],
  ['ProbePoolUnsuitable', {}, OFF, 'prove nothing'],
  ['ProbePoolUnsuitable', {}, P4D, 'accelerators'],
])('%s with %j and a pool of %j', (code, verify, { template, ...spec }, words) => {
  const world = worldOf('1.13.1', '1.14', { spec: { verify } });
  for (const { status } of world.cluster.classes) status.securityGroups = [{ id: 'sg-1' }];
  Object.assign(world.cluster.pools[0].spec, spec);
  Object.assign(world.cluster.pools[0].spec.template.spec, template?.spec);
  expect(findingsIn(world).find((finding) => finding.code === code)?.message).toContain(words);
});
