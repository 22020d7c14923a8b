// A list that is read again and again, against real API servers. From 1.31 one refuses reads while its cache fills.
import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import pMap from 'p-map';
import { z } from 'zod';
import { KubeClient } from '../../src/clients/kube/client.ts';
import { connect } from '../../src/clients/kube/connection.ts';
import { listSourceOf, recentLister } from '../../src/clients/kube/recent.ts';
import { startControlPlane, type ControlPlane } from '../support/sandbox.ts';

const FLEET = 310;
const typeAt = (version: string) => ({ apiVersion: `example.com/${version}`, kind: 'Claim', plural: 'claims' });
const CLAIMS = '/apis/example.com/v1/claims';
const schema = z
  .object({ apiVersion: z.string(), metadata: z.object({ name: z.string() }), state: z.string() })
  .transform(({ apiVersion, metadata, state }) => `${apiVersion} ${metadata.name} ${state}`);

const crdWith = (versions: string[]) => ({
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: 'claims.example.com' },
  spec: {
    ...{ group: 'example.com', scope: 'Cluster', names: { kind: 'Claim', plural: 'claims' } },
    versions: versions.map((name) => ({
      ...{ name, served: true, storage: name === 'v1' },
      schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
    })),
  },
});

function kindOf(path: string): string {
  const query = new URL(path, 'https://cluster').searchParams;
  if (query.has('watch')) return 'watch';
  if (query.get('limit') === '1') return 'one object';
  return query.has('limit') ? 'etcd' : query.has('fieldSelector') ? 'version' : 'cache';
}

describe.each(['1.29', '1.31'])('on Kubernetes %s', (kubernetes) => {
  let plane: ControlPlane;
  const add = (name: string) =>
    plane.post(CLAIMS, { ...typeAt('v1'), metadata: { name }, state: 'new', padding: 'é'.repeat(500) });

  beforeAll(async () => {
    plane = await startControlPlane({ kubernetes });
    await plane.apply(crdWith(['v1']));
    await pMap(Array(FLEET).keys(), (index) => add(`claim-${index}`), { concurrency: 8 });
  });
  afterAll(() => plane?.stop());

  /** A client that notes the kinds of its requests, and the encodings of the answers. */
  function recordingClient(refuses = '') {
    const connection = connect({ kubeconfig: plane.env.KUBECONFIG });
    const [requests, encodings] = [new Set<string>(), new Set<unknown>()];
    const send: typeof connection.send = async (request) => {
      requests.add(kindOf(request.path));
      if (refuses.includes(kindOf(request.path))) throw new Error('refused');
      const response = await connection.send(request);
      encodings.add(response.headers['content-encoding']);
      return response;
    };
    return { kube: new KubeClient({ ...connection, send }), requests, encodings };
  }

  /** A reader that has listed once. */
  async function reader({ refuses = '' } = {}) {
    const { kube, requests, encodings } = recordingClient(refuses);
    const list = recentLister(schema);
    const catchesUp = async (version = 'v1') => {
      const truth = (await plane.list(`/apis/example.com/${version}/claims`)).map((claim) => schema.parse(claim));
      await plane.waitFor('the list to be true', async () => {
        expect(await list(kube, typeAt(version))).toEqual(truth);
        return true;
      });
    };
    await catchesUp();
    expect([[...requests], [...encodings]]).toEqual([['etcd'], ['gzip']]);
    requests.clear();
    return { requests, catchesUp };
  }

  test('what is added, changed and deleted shows, with no second list', async () => {
    const { requests, catchesUp } = await reader();
    await add('added');
    await plane.patch(`${CLAIMS}/claim-1`, { state: 'drifted' });
    await catchesUp();
    await plane.remove(`${CLAIMS}/claim-2`);
    await catchesUp();
    await catchesUp();
    expect([...requests]).toEqual(['version', 'watch']);
  });

  test('a watch says how far the cache has come before it ends', async () => {
    const kube = new KubeClient(connect({ kubeconfig: plane.env.KUBECONFIG }));
    const source = listSourceOf(kube, typeAt('v1'), schema);
    const write = async () => (await add(randomUUID())).metadata.resourceVersion;
    // A bookmark comes only once the cache is past what the watch began with.
    const [bookmark, written] = await plane.waitFor('a bookmark', async () => {
      const [since, first] = [await write(), await write()];
      let last;
      for await (const change of source.changesSince(since)) {
        if (change.name === undefined) return [change, last];
        if (change.resourceVersion === first) last = await write();
      }
    });
    expect(bookmark).toEqual({ resourceVersion: written });
  });

  test('after a change of the CRD, and at another version, the cache is listed and never etcd', async () => {
    const { requests, catchesUp } = await reader();
    await plane.patch(`${CLAIMS}/claim-3`, { state: 'before the change' });
    await plane.apply(crdWith(['v1', 'v2']));
    await plane.waitFor('v2', () => plane.get('/apis/example.com/v2/claims/claim-3'));
    await plane.patch(`${CLAIMS}/claim-4`, { state: 'after the change' });
    await catchesUp();
    await catchesUp('v2');
    expect([requests.has('cache'), requests.has('etcd')]).toEqual([true, false]);
  });

  test.each([
    ['watch', 'cache'],
    ['watch cache', 'etcd'],
  ])('when "%s" fails, it lists %s', async (refuses, last) => {
    const { requests, catchesUp } = await reader({ refuses });
    await plane.patch(`${CLAIMS}/claim-5`, { state: refuses });
    await catchesUp();
    expect([...requests].at(-1)).toBe(last);
  });

  test('a list from the cache can be narrowed to a label, and to metadata', async () => {
    const kube = new KubeClient(connect({ kubeconfig: plane.env.KUBECONFIG }));
    await plane.patch(`${CLAIMS}/claim-6`, { metadata: { labels: { wanted: 'yes' } } });
    const options = { labelSelector: 'wanted', metadataOnly: true };
    const items = await plane.waitFor('the label to reach the cache', async () => {
      const { items } = await kube.listCache(typeAt('v1'), z.looseObject({}), '0', options);
      return items.length > 0 && items;
    });
    expect(items.map(({ metadata, state }) => [metadata.name, state])).toEqual([['claim-6', undefined]]);
  });

  test('a broken conversion webhook is reported with no wait for a cache that will never fill', async () => {
    const crd = crdWith(['v1', 'v2']);
    const clientConfig = { service: { namespace: 'default', name: 'missing' } };
    const conversion = { strategy: 'Webhook', webhook: { conversionReviewVersions: ['v1'], clientConfig } };
    await plane.apply({ ...crd, spec: { ...crd.spec, conversion } });
    const isBroken = () => plane.get('/apis/example.com/v2/claims/claim-3').then(() => false, Boolean);
    await plane.waitFor('conversion to fail', isBroken);

    const { kube, requests } = recordingClient();
    const source = listSourceOf(kube, typeAt('v2'), schema);
    await expect(source.listCache('1')).rejects.toThrow('conversion webhook');
    expect([...requests]).toEqual(['one object']);
  });
});
