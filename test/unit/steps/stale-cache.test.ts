// What the API server's cache says may prolong a wait. It never lifts a hold, or deletes a claim or a node.
import { describe, expect, jest, test } from '@jest/globals';
import { HOLD_LABEL } from '../../../src/api/resource.ts';
import { specSchema } from '../../../src/api/spec.ts';
import { releaseNodes } from '../../../src/features/nodes/release-nodes.ts';
import { replaceNodes } from '../../../src/features/nodes/replace/replace-nodes.ts';
import { moveNodes } from '../../../src/features/nodes/waves/move-nodes.ts';
import { inspectAbandonedClaims } from '../../../src/features/verify/abandoned-claims.ts';
import { findProbeParts, partsToDelete } from '../../../src/features/verify/sweep-probe.ts';
import { BaselineTaker } from '../../../src/features/verify/take-baseline.ts';
import { stubCluster } from '../../support/stub-cluster.ts';

/** Two clusters that start alike. Cached reads of `live`, and its claims as in a large fleet, are answered by `cache`. */
function withCache(prepare = (_) => {}) {
  const [live, cache] = [stubCluster(), stubCluster()];
  [live, cache].forEach(prepare);
  const { list } = live.context.kube;
  live.context.kube.page = cache.context.kube.page;
  live.context.kube.list = (type, schema, options) =>
    (options?.cached ? cache.context.kube.list : list)(type, schema, options);
  return live;
}

test('a node whose drift the cache lacks stays held', async () => {
  const cluster = withCache();
  const taker = new BaselineTaker(cluster.install);
  for (const kind of ['EC2NodeClass', 'NodePool', 'NodeClaim']) taker.add(kind, cluster.all(kind));
  await taker.write(cluster.context);
  cluster.drift('first', 'NodeClassDrift');
  expect(await releaseNodes.inspect({ drifted: 'pace' }, cluster.context)).toMatchObject({ state: 'Blocked' });
});

test('of two claims that the cache shows as unlaunched, the one that has launched since is kept', async () => {
  const status = { conditions: [{ type: 'Launched', status: 'False' }] };
  const cluster = withCache(({ put }) => ['late', 'never'].forEach((name) => put('NodeClaim', name, { status })));
  cluster.addNode('late', 'default');
  await (await inspectAbandonedClaims('1.0.14', cluster.context)).apply();
  expect(cluster.all('NodeClaim').map(({ metadata }) => metadata.name)).toEqual(['first', 'late']);
});

test("a probe's node is left to Karpenter, though the cache lacks its claim", async () => {
  const labels = { 'karpenter-upgrade.dev/probe': 'probe-1' };
  const cluster = withCache(({ put }) => put('Node', 'probe', { labels }));
  cluster.put('NodeClaim', 'probe', { labels });
  const parts = await findProbeParts(cluster.context, { cached: true });
  expect(partsToDelete(parts).map(({ kind }) => kind)).toEqual(['NodeClaim']);
});

describe('a move of nodes', () => {
  const POOL = { 'karpenter.sh/nodepool': 'default' };
  const move = ({ context }) => moveNodes.inspect({ version: '1.14.1', nodeClass: 'default' }, context);
  const replace = ({ context }) => replaceNodes.inspect({ scope: 'All' }, context);

  /** The node `first` is due. A replacement that an earlier wave left behind has no node in the cache. */
  function moving({ isDue = true, hasLeftover = false } = {}) {
    const cluster = withCache(({ put, find, resolveImage }) => {
      put('Node', 'first', { labels: POOL });
      find('NodePool', 'default').metadata.annotations['karpenter.sh/nodepool-hash'] = '1';
      if (isDue) resolveImage('ami-2', 'amazon-eks-node-al2023-x86_64-standard-1.31-v20260301');
      if (hasLeftover) put('NodeClaim', 'left', { labels: { ...POOL, [HOLD_LABEL]: 'run-1' }, status: {} });
    });
    const { context } = cluster;
    const { list } = context.kube;
    context.kube.list = jest.fn(async (type, ...rest) => (type.kind === 'Pod' ? [] : list(type, ...rest)));
    context.kube.patch = jest.fn();
    context.kube.serverVersion = async () => 'v1.31.0';
    context.spec = specSchema.parse({ targetVersion: '1.14', nodes: { replace: 'All' } });
    const fleetListsOfEtcd = () =>
      context.kube.list.mock.calls.map(([{ kind }]) => kind).filter((kind) => ['Node', 'NodeClaim'].includes(kind));
    return { ...cluster, fleetListsOfEtcd };
  }

  test('starts a wave from the cache, by a launch and no other write', async () => {
    const cluster = moving({ hasLeftover: true });
    await (await move(cluster)).apply();
    expect(cluster.all('NodeClaim').map(({ metadata }) => metadata.name)).toEqual([
      'first',
      'left',
      expect.stringMatching(/^default-/),
    ]);
    expect([cluster.context.kube.patch.mock.calls, cluster.fleetListsOfEtcd()]).toEqual([[], []]);
  });

  test.each([
    ['1h', 300],
    ['2m', 60],
  ])('with a time-out of %s, waits for a window on the cache, and reads etcd every %d s', async (timeout, seconds) => {
    const cluster = moving();
    cluster.context.spec.verify.timeout = timeout;
    cluster.context.spec.windows = [{ schedule: '0 2 * * *', duration: '1h', timeZone: 'UTC' }];
    const reads = [];
    for (const passing of [0, seconds - 1, 1, seconds - 1, 1]) {
      cluster.pass(passing);
      expect((await move(cluster)).pause).toBe('AwaitingWindow');
      reads.push(cluster.fleetListsOfEtcd().filter((kind) => kind === 'Node').length);
    }
    expect(reads).toEqual([0, 0, 1, 1, 2]);
  });

  test('goes straight to etcd after a look that found work', async () => {
    const cluster = moving();
    const fromCache = jest.spyOn(cluster.context.kube, 'listCache');
    expect([(await replace(cluster)).state, (await replace(cluster)).state]).toEqual(['ToDo', 'ToDo']);
    expect(fromCache).toHaveBeenCalledTimes(1);
  });

  test('is not done while the cache lacks a node that has the old image', async () => {
    expect((await move(moving({ isDue: false }))).state).toBe('Done');
    const cluster = moving({ isDue: false });
    cluster.put('Node', 'late', { labels: POOL });
    cluster.addNode('late', 'default').status.imageID = 'ami-0';
    expect(await move(cluster)).toMatchObject({ state: 'ToDo', progress: 'Starting wave 1' });
  });

  test('keeps a replacement whose node the cache lacks, when the user stops it', async () => {
    const cluster = moving({ hasLeftover: true });
    cluster.find('NodeClaim', 'left').status.nodeName = 'new';
    cluster.context.spec.nodes.replace = 'None';
    await (await replace(cluster)).apply();
    expect(cluster.find('NodeClaim', 'left')).toBeDefined();
  });
});
