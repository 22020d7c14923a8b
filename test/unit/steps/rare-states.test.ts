// Cases that take thousands of objects or minutes of waiting to bring about, so the API server is a stub here.
import { expect, test } from '@jest/globals';
import { systemClock } from '../../../src/clients/clock.ts';
import { errorFromResponse } from '../../../src/clients/kube/errors.ts';
import { rewriteObjects } from '../../../src/features/crds/migrate-storage.ts';
import { Launcher } from '../../../src/features/nodes/replace/launch.ts';
import { PendingWork } from '../../../src/features/nodes/replace/fleet.ts';
import { completeClassReferences } from '../../../src/features/pools/complete-class-references.ts';
import { stubCluster } from '../../support/stub-cluster.ts';

const namesUpTo = (count) => Array.from({ length: count }, (_, index) => `n-${String(index).padStart(4, '0')}`);

function contextWith(kube) {
  const stored = new Map();
  const notes = {
    read: ({ key }) => stored.get(key),
    write: async ({ key }, value) => void stored.set(key, value),
  };
  return { kube, notes, clock: systemClock, hop: '1.1.10', attempt: 0, spec: { karpenter: { managedBy: 'Auto' } } };
}

test('a rewrite whose list token expires goes on where it was', async () => {
  const [names, patched] = [namesUpTo(6), []];
  let hasExpired = false;
  const context = contextWith({
    get: async ({ name }) => ({
      metadata: { name },
      spec: { versions: [{ name: 'v1', storage: true }] },
      status: { storedVersions: ['v1beta1', 'v1'] },
    }),
    patch: async ({ name }) => patched.push(name),
    async page({ kind }, _schema, _options, token = '0') {
      if (kind !== 'NodeClaim') return { items: [] };
      if (token === '4' && !hasExpired) {
        hasExpired = true;
        throw errorFromResponse('NodeClaims', 410, '{}', undefined);
      }
      const end = Number(token) + 2;
      const items = names
        .slice(end - 2, end)
        .map((name) => ({ name, labels: {}, managedFields: [], ownerReferences: [] }));
      return { items, next: end < names.length ? String(end) : undefined };
    },
  });
  const inspect = () => rewriteObjects.inspect({ apiVersion: 'v1' }, context);
  await (await inspect()).apply();
  expect(await inspect()).toEqual({ state: 'Done', note: '6 objects rewritten' });
  expect([hasExpired, patched]).toEqual([true, names]);
});

test.each([
  ['at its limit', [['full', { metadata: { name: 'full' }, spec: { limits: { cpu: 1 } }, status: {} }]], 'no room'],
  ['gone', [], 'is gone'],
])('not every node is read of a pool that is %s', async (_, pools, reason) => {
  const read = [];
  const context = contextWith({
    get: async ({ name }) => read.push(name) && { capacity: { cpu: '2' } },
    list: async () => [],
  });
  const nodes = namesUpTo(1000).map((name) => ({ name, id: name, pool: 'full', labels: {}, annotations: {} }));
  const others = [
    { ...nodes[0], name: 'elsewhere', pool: 'another' },
    { ...nodes[0], name: 'smaller', labels: { 'node.kubernetes.io/instance-type': 'm5.large' } },
  ];
  const work = new PendingWork();
  await new Launcher(context, { nodes, pools: new Map(pools) }, work).start([...nodes, ...others], [], 1);
  expect(work.obstacles[0]).toContain(reason);
  expect(read).toEqual([...namesUpTo(16), 'elsewhere', 'smaller']);
});

test.each([
  [undefined, 'Blocked'],
  ['2026-03-02T12:00:00Z', 'Waiting'],
])('an incomplete claim that was deleted at %s leaves the step %s', async (deletedAt, state) => {
  const { context, find, remove } = stubCluster();
  remove('NodePool', 'default');
  find('NodeClaim', 'first').metadata.deletionTimestamp = deletedAt;
  expect(await completeClassReferences.inspect({}, context)).toMatchObject({ state });
});
