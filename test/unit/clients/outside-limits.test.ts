import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, test } from '@jest/globals';
import { KubeClient } from '../../../src/clients/kube/client.ts';
import { connect } from '../../../src/clients/kube/connection.ts';
import { sha256 } from '../../../src/clients/source/settings.ts';
import { createReleaseSource } from '../../../src/clients/source/release-source.ts';
import { miniatureMirror } from '../../sandbox/charts/index.ts';
import { makeCertificate, startWebServer } from '../../support/loopback.ts';
import { scratchFolders } from '../../support/scratch.ts';

const scratch = scratchFolders();
const tls = makeCertificate(scratch());
let server;
afterEach(() => server.stop());

describe('a source that limits its rate', () => {
  const TOO_MANY = JSON.stringify({ errors: [{ code: 'TOOMANYREQUESTS', message: 'Rate exceeded' }] });

  /** A registry with one chart under every tag. `admits` is asked when a pull looks a tag up. */
  async function registryThat(admits) {
    const chart = readFileSync(join((await miniatureMirror()).dir, '1.0.14', 'karpenter.tgz'));
    const blobs = {};
    const blob = (mediaType, content) => {
      blobs[`sha256:${sha256(content)}`] = content;
      return { mediaType, digest: `sha256:${sha256(content)}`, size: content.length };
    };
    const config = blob('application/vnd.cncf.helm.config.v1+json', '{"name":"karpenter","version":"1.0.14"}');
    const layers = [blob('application/vnd.cncf.helm.chart.content.v1.tar+gzip', chart)];
    const manifest = blob(
      'application/vnd.oci.image.manifest.v1+json',
      JSON.stringify({ schemaVersion: 2, config, layers }),
    );
    server = await startWebServer(({ url }, response) => {
      const name = url.split('/').at(-1);
      if (!(name in blobs) && !admits()) return response.writeHead(429).end(TOO_MANY);
      const digest = name in blobs ? name : manifest.digest;
      const headers = { 'content-type': manifest.mediaType, 'content-length': blobs[digest].length };
      response.writeHead(200, { ...headers, 'docker-content-digest': digest }).end(blobs[digest]);
    }, tls);
    const source = createReleaseSource(
      { chartRegistry: `oci://127.0.0.1:${server.port}/k`, caFile: tls.cert },
      scratch(),
    );
    return { source, digest: layers[0].digest };
  }

  test('is asked for a chart again after a 429', async () => {
    let refusals = 2;
    const { source, digest } = await registryThat(() => refusals-- <= 0);
    expect((await source.chart('karpenter', '1.0.14')).digest).toBe(digest);
  });

  test('gets one anonymous pull a second at most', async () => {
    const { source } = await registryThat(() => true);
    const start = performance.now();
    await Promise.all(['1.0.12', '1.0.13', '1.0.14'].map((version) => source.chart('karpenter', version)));
    expect(performance.now() - start).toBeGreaterThanOrEqual(2000);
  });

  test('is asked for a template again after a 429', async () => {
    const statuses = [429, 200];
    server = await startWebServer((_, response) => response.writeHead(statuses.shift()).end('text'));
    const settings = { templateUrl: `http://127.0.0.1:${server.port}`, templateDigests: [sha256('text')] };
    expect(await createReleaseSource(settings, scratch()).template('1.0.14')).toBe('text');
  });
});

describe("a kubeconfig's exec plugin", () => {
  async function clientOf(accepts) {
    const tokens = [];
    server = await startWebServer(({ headers: { authorization } }, response) => {
      tokens.push(authorization);
      response.writeHead(accepts(authorization) ? 200 : 401).end('{"gitVersion":"v1.29.0"}');
    }, tls);
    const dir = scratch();
    const script = `const fs = require('fs'), file = process.argv[1];
      fs.appendFileSync(file, 'x');
      console.log(JSON.stringify({ status: { token: fs.readFileSync(file, 'utf8'), expirationTimestamp: '2999-01-01T00:00:00Z' } }));`;
    const cluster = { server: `https://127.0.0.1:${server.port}`, 'certificate-authority': tls.cert };
    const config = {
      'current-context': 'a',
      clusters: [{ name: 'a', cluster }],
      contexts: [{ name: 'a', context: { cluster: 'a', user: 'a' } }],
      users: [{ name: 'a', user: { exec: { command: process.execPath, args: ['-e', script, join(dir, 'runs')] } } }],
    };
    writeFileSync(join(dir, 'config'), JSON.stringify(config));
    return { kube: new KubeClient(connect({ kubeconfig: join(dir, 'config') })), tokens };
  }

  test('runs again after a 401, and its new token is kept', async () => {
    const { kube, tokens } = await clientOf((token) => token !== 'Bearer x');
    expect([await kube.serverVersion(), await kube.serverVersion()]).toEqual(['v1.29.0', 'v1.29.0']);
    expect(tokens).toEqual(['Bearer x', 'Bearer xx', 'Bearer xx']);
  });

  test('runs again only once for a request', async () => {
    const { kube, tokens } = await clientOf(() => false);
    await expect(kube.serverVersion()).rejects.toMatchObject({ status: 401 });
    expect(tokens).toEqual(['Bearer x', 'Bearer xx']);
  });
});
