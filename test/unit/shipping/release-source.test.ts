import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from '@jest/globals';
import { sourceSettingsFrom } from '../../../src/cli/source-options.ts';
import { sha256 } from '../../../src/clients/source/settings.ts';
import { createReleaseSource } from '../../../src/clients/source/release-source.ts';
import { templateDigestOf, templatePathOf } from '../../../src/karpenter/template-digests.ts';
import { upstreamPath } from '../../sandbox/upstream.ts';
import { makeCertificate, startWebServer } from '../../support/loopback.ts';
import { describeWith } from '../../support/needs.ts';
import { scratchFolders } from '../../support/scratch.ts';

const scratch = scratchFolders();
const TEMPLATE = 'Resources: {}\n';
const failure = (message: RegExp, transient = false) => ({
  message: expect.stringMatching(message),
  details: { code: 'SourceUnavailable', transient },
});

describe('a mirror', () => {
  const mirrorWith = (file: string, content: string | Buffer) => {
    const mirror = scratch();
    mkdirSync(join(mirror, '1.0.14', file, '..'), { recursive: true });
    writeFileSync(join(mirror, '1.0.14', file), content);
    return createReleaseSource({ mirror }, scratch());
  };

  test('is trusted, and gives the digest of a chart', async () => {
    expect(await mirrorWith('cloudformation.yaml', TEMPLATE).template('1.0.14')).toBe(TEMPLATE);
    expect(await mirrorWith('karpenter-crd.tgz', 'abc').chart('karpenter-crd', '1.0.14')).toEqual({
      path: expect.stringMatching(/\/1\.0\.14\/karpenter-crd\.tgz$/),
      digest: 'sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad',
    });
  });

  test('drops a byte order mark from a template, and refuses one in UTF-16', async () => {
    const saved = (encoding) => mirrorWith('cloudformation.yaml', Buffer.from(`\uFEFF${TEMPLATE}`, encoding));
    expect(await saved('utf8').template('1.0.14')).toBe(TEMPLATE);
    await expect(saved('utf16le').template('1.0.14')).rejects.toMatchObject(failure(/not UTF-8/));
  });

  test.each([
    ['missing', 'other.tgz', 1, /does not exist.*mirror --from 1\.0\.14/],
    ['empty', 'karpenter.tgz', 0, /is empty/],
    ['a folder', 'karpenter.tgz/inner', 1, /not a regular file/],
    ['huge', 'karpenter.tgz', 5 << 20, /exceeds 4 MiB/],
  ])('names a chart that is %s', async (_what, file, size, message) => {
    const source = mirrorWith(file, Buffer.alloc(size));
    await expect(source.chart('karpenter', '1.0.14')).rejects.toMatchObject(failure(message));
  });
});

describe('templates from a server', () => {
  let server, caFile, answer, requests;
  beforeAll(async () => {
    const tls = makeCertificate(scratch());
    caFile = tls.cert;
    server = await startWebServer((request, response) => (requests.push(request.url), answer(response, request)), tls);
  });
  afterAll(() => server.stop());
  beforeEach(() => {
    requests = [];
    answer = (response) => response.end(TEMPLATE);
  });
  const sourceWith = (settings = {}, cache = scratch()) =>
    createReleaseSource({ templateUrl: `https://127.0.0.1:${server.port}/repo`, caFile, ...settings }, cache);
  const pinned = { templateDigests: [sha256(TEMPLATE)] };

  test('come from the tag once, and again if the cached copy was altered', async () => {
    const cache = scratch();
    await sourceWith(pinned, cache).template('0.27.0');
    expect(await sourceWith(pinned, cache).template('0.27.0')).toBe(TEMPLATE);
    expect(requests).toEqual([
      '/repo/v0.27.0/website/content/en/preview/getting-started/getting-started-with-eksctl/cloudformation.yaml',
    ]);
    for (const file of readdirSync(join(cache, 'templates'))) writeFileSync(join(cache, 'templates', file), 'altered');
    expect(await sourceWith(pinned, cache).template('0.27.0')).toBe(TEMPLATE);
    expect(requests).toHaveLength(2);
  });

  test('follow a URL with a version in it, and a redirect, even beside a mirror', async () => {
    answer = (response, { url }) =>
      url === '/b' ? response.end(TEMPLATE) : response.writeHead(302, { location: '/b' }).end();
    const templateUrl = `https://127.0.0.1:${server.port}/{version}.yaml`;
    expect(await sourceWith({ ...pinned, templateUrl, mirror: scratch() }).template('1.0.14')).toBe(TEMPLATE);
    expect(requests).toEqual(['/1.0.14.yaml', '/b']);
  });

  test.each([
    ['1.0.14', /SHA-256 is \w{64}, but the template of 1\.0\.14 has 8e54f475/],
    ['1.99.0', new RegExp(`newer than this operator.*--template-sha256 ${sha256(TEMPLATE)}`)],
  ])('are refused, and not kept, when %s has another digest', async (version, message) => {
    const cache = scratch();
    await expect(sourceWith({}, cache).template(version)).rejects.toMatchObject(failure(message));
    expect(readdirSync(cache)).toEqual([]);
  });

  test.each([
    ['404', (response) => response.writeHead(404).end(), failure(/404 Not Found/)],
    ['503', (response) => response.writeHead(503).end(), failure(/503/, true)],
    ['429', (response) => response.writeHead(429).end(), failure(/429/, true)],
    ['a redirect loop', (response) => response.writeHead(302, { location: '/' }).end(), failure(/302/)],
    ['too much', (response) => response.end(Buffer.alloc(5 << 20)), failure(/exceeds 4 MiB/)],
    ['a cut connection', (response) => response.write('Res', () => response.destroy()), failure(/HTTPS_PROXY/, true)],
  ])('tell whether to try again after %s', async (_what, reply, expected) => {
    answer = reply;
    await expect(sourceWith(pinned).template('1.0.14')).rejects.toMatchObject(expected);
  });

  test.each([
    [undefined, /self-signed certificate.*--ca-file/],
    ['/no/such/file', /^CA file \/no\/such\/file/],
    [new URL(import.meta.url).pathname.replace(/test\/unit.*/, 'LICENSE'), /holds no PEM certificate/],
  ])('need the right CA, not %s', async (file, message) => {
    await expect(sourceWith({ caFile: file }).template('1.0.14')).rejects.toMatchObject(failure(message));
  });

  test("stop with the caller's reason", async () => {
    const controller = new AbortController();
    answer = () => controller.abort(new Error('shutting down'));
    await expect(sourceWith().template('1.0.14', controller.signal)).rejects.toThrow(/^shutting down$/);
  });

  describeWith(upstreamPath('releases.json'), "Karpenter's published releases")('as published', () => {
    test('have the digest and path on record, at every tag', () => {
      const releases = JSON.parse(readFileSync(upstreamPath('releases.json')!, 'utf8')).filter((r) => !r.prerelease);
      expect(releases.map(({ version }) => [version, templateDigestOf(version), templatePathOf(version)])).toEqual(
        releases.map((release) => [release.version, release.cfnTemplateSha256, release.cfnTemplatePath]),
      );
    });

    test.each(['1.14.1', '1.99.0'])('pass for %s, which has the newest known template', async (version) => {
      const published = readFileSync(upstreamPath('karpenter', '1.14.1', 'cloudformation.yaml')!, 'utf8');
      answer = (response) => response.end(published);
      expect(await sourceWith().template(version)).toBe(published);
    });
  });
});

describe('source options', () => {
  test('drop empty values, a last slash and the prefix of a digest', () => {
    const options = { mirror: '', chartRegistry: 'oci://a.test:5000/b/', templateSha256: `sha256:${'A'.repeat(64)}` };
    expect(sourceSettingsFrom(options)).toEqual({
      chartRegistry: 'oci://a.test:5000/b',
      templateDigests: ['a'.repeat(64)],
    });
  });

  test.each([
    [{ chartRegistry: 'a.test/charts' }, /starts with oci:\/\//],
    [{ chartRegistry: '--untar' }, /starts with oci:\/\//],
    [{ templateUrl: 'file:///templates' }, /starts with https:\/\//],
    [{ chartRegistry: 'oci://me:hunter2@a.test/b' }, /^(?!.*hunter2).*no credentials/],
    [{ templateUrl: 'https://a.test/b?token=hunter2' }, /^(?!.*hunter2).*no query/],
    [{ templateSha256: 'abc' }, /64 hex digits/],
  ])('refuse %j', (options, message) => {
    expect(() => sourceSettingsFrom(options)).toThrow(message);
  });
});
