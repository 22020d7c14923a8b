// What the API server's cache says may prolong a wait. It never lifts a hold, or deletes a claim or a node.
import { expect, test } from '@jest/globals';
import { releaseNodes } from '../../../src/features/nodes/release-nodes.ts';
import { inspectAbandonedClaims } from '../../../src/features/verify/abandoned-claims.ts';
import { findProbeParts, partsToDelete } from '../../../src/features/verify/sweep-probe.ts';
import { BaselineTaker } from '../../../src/features/verify/take-baseline.ts';
import { stubCluster } from '../../support/stub-cluster.ts';

/** Two clusters that start alike. Cached reads of `live` are answered by `cache`. */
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
