import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { runHelm } from '../../src/clients/helm/process.ts';
import { sha256 } from '../../src/clients/source/settings.ts';
import { createReleaseSource } from '../../src/clients/source/release-source.ts';
import { imageOf, miniatureMirror } from '../sandbox/charts/index.ts';
import { PROJECT_ROOT } from '../sandbox/layout.ts';
import { run } from '../sandbox/programs.ts';
import { debianProgram } from '../support/debian.ts';
import * as loopback from '../support/loopback.ts';
import { describeWith } from '../support/needs.ts';
import { scratchFolders } from '../support/scratch.ts';

const scratch = scratchFolders();
const { dir: published } = await miniatureMirror();
const FILES = ['cloudformation.yaml', 'karpenter-crd.tgz', 'karpenter.tgz'];

/** Unless a test names its own proxy, a request that is not for loopback ends at a closed port. */
function mirror(args: string[], env = {}) {
  const closed = { HTTPS_PROXY: 'http://127.0.0.1:1', NO_PROXY: '127.0.0.1' };
  return run(process.execPath, [join(PROJECT_ROOT, 'bin/karpenter-upgrade.js'), 'mirror', ...args], {
    env: { PATH: process.env.PATH, HOME: scratch(), ...closed, ...env },
  });
}

function digestsOf(dir: string, versions = readdirSync(dir)) {
  const paths = versions.flatMap((version) => readdirSync(join(dir, version)).map((file) => join(version, file)));
  return Object.fromEntries(paths.map((path) => [path, sha256(readFileSync(join(dir, path)))]));
}

describe('mirror, from another mirror', () => {
  const source = { KARPENTER_UPGRADE_MIRROR: published };

  test('copies the present version and the route, and prints only their images', async () => {
    const dir = scratch();
    const versions = ['0.36.2', '0.36.9', '1.0.14', '1.14.1'];
    const { code, stdout } = await mirror(['--from=v0.36.2', '--to=1.14', `--dir=${dir}`], source);
    expect({ code, stdout }).toEqual({ code: 0, stdout: versions.map((version) => `${imageOf(version)}\n`).join('') });
    expect(digestsOf(dir)).toEqual(digestsOf(published, versions));
    expect(readdirSync(join(dir, '1.0.14')).sort()).toEqual(FILES);
  });

  test.each([
    [['--from=0.36', '--to=1.0'], {}, 1, /--from needs the exact version/],
    [['--from=0.36.2', '--to=newest'], {}, 1, /"newest" is not a Karpenter version/],
    [['--from=1.14.1', '--to=0.31'], {}, 2, /no way back/],
    [['--from=1.0.14', '--to=1.0', '--dir=/dev/null/x'], {}, 1, /Give --dir a folder/],
    [['--from=1.0.14', '--to=1.0'], { PATH: '/nowhere' }, 1, /^error: helm: .*not on PATH/],
  ])('explains %j %j, and writes nothing', async (args, env, code, message) => {
    const dir = join(scratch(), 'mirror');
    const outcome = await mirror([`--dir=${dir}`, ...args], { ...source, ...env });
    expect(outcome).toEqual({ code, stdout: '', stderr: expect.stringMatching(message) });
    expect(existsSync(dir)).toBe(false);
  });
});

const registryProgram = debianProgram('docker-registry', 'docker-registry');

describeWith(registryProgram, 'docker-registry')('a private registry', () => {
  // One release is tagged with a v, and one without.
  const VERSIONS = ['0.34.13', '1.0.14'];
  let registry, templates, proxy, settings;

  function login(password = loopback.REGISTRY_LOGIN.password) {
    const auth = btoa(`${loopback.REGISTRY_LOGIN.user}:${password}`);
    const hosts = ['127.0.0.1', loopback.BEHIND_PROXY].map((host) => [`${host}:${registry.port}`, { auth }]);
    const path = join(scratch(), 'config.json');
    writeFileSync(path, JSON.stringify({ auths: Object.fromEntries(hosts) }));
    return path;
  }

  beforeAll(async () => {
    const tls = loopback.makeCertificate(scratch());
    registry = await loopback.startRegistry(registryProgram!, scratch(), tls);
    templates = await loopback.startWebServer(({ url }, reply) => reply.end(readFileSync(join(published, url!))), tls);
    proxy = await loopback.startProxy();
    settings = { chartRegistry: `oci://127.0.0.1:${registry.port}/charts`, registryConfig: login(), caFile: tls.cert };
    for (const path of Object.keys(digestsOf(published, VERSIONS)).filter((file) => file.endsWith('.tgz'))) {
      const access = [`--registry-config=${settings.registryConfig}`, `--ca-file=${tls.cert}`];
      await runHelm(['push', join(published, path), settings.chartRegistry, ...access]);
    }
  });
  afterAll(() => Promise.all([registry, templates, proxy].map((server) => server?.stop())));

  test('fills a mirror through a proxy, with a login and a custom CA', async () => {
    const dir = scratch();
    const at = ({ port }) => `${loopback.BEHIND_PROXY}:${port}`;
    const digests = VERSIONS.map((version) => sha256(readFileSync(join(published, version, 'cloudformation.yaml'))));
    const outcome = await mirror(['--from=0.34.13', '--to=1.0', `--dir=${dir}`], {
      HTTPS_PROXY: `http://127.0.0.1:${proxy.port}`,
      KARPENTER_UPGRADE_MIRROR: dir,
      KARPENTER_UPGRADE_CHART_REGISTRY: `oci://${at(registry)}/charts`,
      KARPENTER_UPGRADE_REGISTRY_CONFIG: settings.registryConfig,
      KARPENTER_UPGRADE_CA_FILE: settings.caFile,
      KARPENTER_UPGRADE_TEMPLATE_URL: `https://${at(templates)}/{version}/cloudformation.yaml`,
      KARPENTER_UPGRADE_TEMPLATE_SHA256: digests.join(','),
    });
    expect(outcome).toMatchObject({ code: 0, stderr: expect.stringContaining('0.34.13, 1.0.14') });
    expect(digestsOf(dir)).toEqual(digestsOf(published, VERSIONS));
    expect(new Set(proxy.tunnels)).toEqual(new Set([at(registry), at(templates)]));
  });

  test('is asked once for a chart, which another registry does not share', async () => {
    const cache = scratch();
    const pull = (changes = {}) => createReleaseSource({ ...settings, ...changes }, cache).chart('karpenter', '1.0.14');
    const [chart, twin] = await Promise.all([pull(), pull()]);
    expect(chart.digest).toBe(`sha256:${digestsOf(published, VERSIONS)['1.0.14/karpenter.tgz']}`);
    expect([twin, await pull({ registryConfig: login('wrong') })]).toEqual([chart, chart]);
    await expect(pull({ chartRegistry: `${settings.chartRegistry}/other` })).rejects.toThrow(/Check the version/);
  });

  test.each([
    ['a wrong password', () => ({ registryConfig: login('hunter2') }), /valid credentials/, false],
    ['no login', () => ({ registryConfig: undefined }), /valid credentials/, false],
    ['a missing login file', () => ({ registryConfig: '/no/such/file' }), /^Registry config/, false],
    ['a login file that is not JSON', () => ({ registryConfig: settings.caFile }), /valid Docker-style/, false],
    ['no CA', () => ({ caFile: undefined }), /CA with --ca-file/, false],
    ['a closed port', () => ({ chartRegistry: 'oci://127.0.0.1:1/charts' }), /connection refused/, true],
  ])('explains %s', async (_what, changes, message, transient) => {
    const source = createReleaseSource({ ...settings, ...changes() }, scratch());
    await expect(source.chart('karpenter', '1.0.14')).rejects.toMatchObject({
      message: expect.stringMatching(message),
      details: { code: 'SourceUnavailable', transient },
    });
  });
});
