import { Readable } from 'node:stream';
import { gzipSync } from 'node:zlib';
import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { jsonOf, reducedListOf } from '../../../src/clients/kube/body.ts';
import { FollowedList } from '../../../src/clients/kube/followed-list.ts';

/** A server whose watches end after `perWatch` events, and whose version also moves with writes to other kinds. */
function serverOf(size: number, perWatch = Infinity) {
  const objects = new Map(Array.from({ length: size }, (_, index) => [`claim-${index}`, `claim-${index} new`]));
  const server = {
    ...{ apiVersion: 'v1', version: 1, forgottenUpTo: 0, lists: 0, objects, changes: [] },
    write(name: string, state: string | undefined) {
      const value = state && `${name} ${state}`;
      if (value) objects.set(name, value);
      else objects.delete(name);
      server.changes.push({ name, value, resourceVersion: String(++server.version) });
    },
    truth: () => [...objects.keys()].sort().map((name) => objects.get(name)),
    list: async () => (server.lists++, { objects: new Map(objects), resourceVersion: String(server.version) }),
    listCache: () => server.list(),
    latestVersion: async () => String(server.version),
    async *changesSince(since: string) {
      if (Number(since) < server.forgottenUpTo) throw new Error('too old resource version');
      const changes = server.changes.filter(({ resourceVersion }) => Number(resourceVersion) > Number(since));
      yield* [...changes, { resourceVersion: String(server.version) }].slice(0, perWatch);
    },
  };
  return server;
}

test('after any writes, a read gives what a list would', async () => {
  const name = fc.nat(20).map((index) => `claim-${index * 20}`);
  const write = fc.tuple(name, fc.constantFrom('ready', 'drifted', undefined));
  const rounds = fc.array(fc.array(fc.oneof(write, write, fc.constantFrom('other kind', 'compaction'))));
  const property = fc.asyncProperty(rounds, fc.integer({ min: 0, max: 4 }), async (all, perWatch) => {
    const [server, list] = [serverOf(330, perWatch), new FollowedList()];
    for (const round of all) {
      for (const action of round) {
        if (action === 'other kind') server.version += 1;
        else if (action === 'compaction') server.forgottenUpTo = server.version;
        else server.write(...action);
      }
      expect(await Promise.all([list.read(server), list.read(server)])).toEqual([server.truth(), server.truth()]);
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 40 });
});

test.each([
  [299, 3],
  [300, 1],
])('three reads of %i objects take %i lists', async (size, lists) => {
  const [server, list] = [serverOf(size), new FollowedList()];
  for (const state of ['a', 'b', 'c']) {
    server.write('claim-0', state);
    server.version += 1;
    await list.read(server);
  }
  expect(server.lists).toBe(lists);
});

test('a cache that is behind the last read is not believed', async () => {
  const [server, list] = [serverOf(300), new FollowedList()];
  const behind = await server.list();
  server.write('claim-0', 'drifted');
  await list.read(server);
  const another = {
    ...{ ...server, apiVersion: 'v2' },
    listCache: async (notOlderThan: string) =>
      Number(notOlderThan) > Number(behind.resourceVersion) ? Promise.reject(new Error('too large')) : behind,
  };
  expect(await list.read(another)).toEqual(server.truth());
});

const LIST = { items: [{ name: 'é' }, { name: 'b', metadata: {} }], metadata: { resourceVersion: '7' } };
const answerOf = (bytes: Buffer, headers = {}) =>
  Object.assign(
    Readable.from(
      [...bytes].map((byte) => Buffer.of(byte)),
      { objectMode: false },
    ),
    { headers },
  );
const GZIP = { 'content-encoding': 'gzip' };

test.each([
  ['whole', jsonOf],
  ['item by item', (answer) => reducedListOf(answer, (item) => item)],
])('an answer that is read %s is never taken for a shorter list when it is cut off', async (_, read) => {
  const plain = Buffer.from(JSON.stringify(LIST));
  for (const [bytes, headers] of [[plain], [gzipSync(plain), GZIP]]) {
    expect(await read(answerOf(bytes, headers))).toEqual(LIST);
    for (let length = 1; length < bytes.length; length++)
      await expect(read(answerOf(bytes.subarray(0, length), headers))).rejects.toBeDefined();
  }
});
