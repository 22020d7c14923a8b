import { execFileSync, spawnSync } from 'node:child_process';
import { readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import semver from 'semver';
import { allReleases, reasonToAvoid } from '../../../src/karpenter/releases.ts';
import { routeBetween } from '../../../src/karpenter/routes.ts';
import { Checkout } from '../../../src/repository/checkout.ts';
import { filesInCommit, filesInDirectory } from '../../../src/repository/files.ts';
import { scan } from '../../../src/repository/scan.ts';
import { compare } from '../../../src/repository/since.ts';
import { PROJECT_ROOT } from '../../sandbox/layout.ts';
import { helmRelease, readFiles, writeFiles, type Files } from '../../support/checkouts.ts';
import { blocksOf } from '../../support/manual.ts';
import { scratchFolders } from '../../support/scratch.ts';

const scratch = scratchFolders();
const cli = (...args: string[]) =>
  spawnSync(process.execPath, [join(PROJECT_ROOT, 'bin/karpenter-upgrade.js'), ...args], { encoding: 'utf8' });
const git = (cwd: string, ...args: string[]) =>
  execFileSync(
    'git',
    ['-c', 'user.name=test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false', ...args],
    { cwd, stdio: 'pipe' },
  );

function committed(files: Files): string {
  const dir = writeFiles(scratch(), files);
  for (const args of [['init'], ['add', '--all'], ['commit', '-m', 'Start']]) git(dir, ...args);
  return dir;
}

const POOL =
  'apiVersion: karpenter.sh/v1beta1\nkind: NodePool\nmetadata: {name: a}\nspec: {template: {spec: {requirements: [], nodeClassRef: {name: a}}}}\n';
const charts = (controller: string, crds = controller) => ({
  'main.tf': helmRelease(`"${controller}"`) + helmRelease(`"${crds}"`).replaceAll('"karpenter"', '"karpenter-crd"'),
});

describe.each([
  ['a Git checkout', committed],
  ['a plain folder', (files: Files) => writeFiles(scratch(), files)],
])('scan of %s', (_, make) => {
  test('lists what it found and what it could not read, and skips what Git ignores', () => {
    const dir = make({
      '.gitignore': 'build/\n',
      'build/main.tf': helmRelease('"1.1.1"'),
      'main.tf': helmRelease('"v0.34.1"'),
      'broken.tf': `${helmRelease('"1.1.1"')}}`,
      'up.sh':
        'KARPENTER_VERSION=1.0.9\nhelm upgrade --install karpenter \\\n  oci://public.ecr.aws/karpenter/karpenter\n',
      'pools/pool.tftpl': `# A pool\n${POOL}`,
      'stray.yaml': '# For Karpenter\nsettings:\n  clusterName: demo\n',
      'large.yaml': 'a: b\n'.repeat(500_000),
      'README.md': POOL,
      'nul.yaml': `${POOL}\0`,
    });
    const { status, stdout } = cli('scan', '--repo', dir, '-o', 'json');
    const { installs, oldObjects, unread } = JSON.parse(stdout);
    expect(status).toBe(0);
    expect(installs).toMatchObject([
      { layout: 'terraform', version: '0.34.1', file: 'main.tf', line: 6, editable: true },
      { layout: 'script', version: '1.0.9', file: 'up.sh', line: 2, editable: false },
    ]);
    expect(oldObjects).toMatchObject([{ file: 'pools/pool.tftpl', line: 2 }]);
    expect(unread.map(({ file }) => file).sort()).toEqual(['broken.tf', 'large.yaml', 'nul.yaml', 'stray.yaml']);
  });
});

test('what stands beside an install, or only turns Karpenter on, is listed too', async () => {
  const dir = writeFiles(scratch(), {
    'main.tf': `${helmRelease('"1.1.10"')}locals {\n  crds = "helm install crds oci://public.ecr.aws/karpenter/karpenter-crd --version 1.1.1"\n}\n`,
    'imports.yaml':
      '- https://raw.githubusercontent.com/aws/karpenter-provider-aws/v1.0.9/pkg/apis/crds/karpenter.sh_nodepools.yaml\n',
    'cluster.yaml': 'name: demo\nkarpenter:\n  enabled: true\n',
  });
  const { reported, checkout } = await scan(new Checkout(filesInDirectory(dir)));
  expect(reported).toMatchObject([
    { file: 'imports.yaml', version: '1.0.9' },
    { file: 'main.tf', line: 9, version: '1.1.1' },
  ]);
  expect(checkout.unread).toMatchObject([{ file: 'cluster.yaml', line: 2 }]);
});

test.each([
  ['{{ $kind }}', ['NodePool']],
  ['"${var.kind}"', ['NodePool']],
  ['local.kind', ['NodePool']],
  ['NodeClaim', []],
])('an object whose kind is %s is listed as %j', async (kind, expected) => {
  const dir = writeFiles(scratch(), { 'pool.yaml': POOL.replace('NodePool', () => kind) });
  expect((await scan(new Checkout(filesInDirectory(dir)))).oldObjects.map((one) => one.kind)).toEqual(expected);
});

test("the pin in each branch of a template's condition is listed", async () => {
  const helmfile = `releases:
  - name: karpenter
    chart: oci://public.ecr.aws/karpenter/karpenter
    {{- if .Values.early }}
    version: 1.1.10
    {{- else }}
    version: 1.0.14
    {{- end }}
`;
  const dir = writeFiles(scratch(), { 'helmfile.yaml.gotmpl': helmfile });
  const { installs, reported } = await scan(new Checkout(filesInDirectory(dir)));
  expect([...reported, ...installs].map(({ line, version }) => [line, version])).toEqual([
    [5, '1.1.10'],
    [7, '1.0.14'],
  ]);
});

test('HCL past the limit is listed as unread, and the next file is read as it is', async () => {
  const dir = writeFiles(scratch(), {
    'a.tf': helmRelease('"1.0.14"', `  list = [${'1,'.repeat(500_000)}]`),
    'b.tf': helmRelease('"1.1.10"'),
  });
  const { installs, checkout } = await scan(new Checkout(filesInDirectory(dir)));
  expect(installs).toMatchObject([{ file: 'b.tf', version: '1.1.10' }]);
  expect(checkout.unread).toEqual([{ file: 'a.tf', line: 1, reason: expect.stringContaining('limit') }]);
});

test.each([
  ['one hop', charts('0.37.8'), charts('1.0.14'), []],
  ['a stop that is skipped', charts('0.37.8'), charts('1.1.10'), ['SkipsStop']],
  ['a way back', charts('1.0.14'), charts('0.37.8'), []],
  ['no way back', charts('1.0.14'), charts('0.37.0'), ['NoWayBack']],
  ['a patch to avoid', charts('1.7.6'), charts('1.8.4'), ['PatchToAvoid']],
  ['a CRD chart left behind', charts('1.1.10'), charts('1.2.8', '1.1.10'), ['CrdsLeftBehind']],
  ['CRDs one hop ahead', charts('0.37.8'), charts('0.37.8', '1.0.14'), []],
  ['CRDs two hops ahead', charts('0.37.8'), charts('0.37.8', '1.1.10'), ['SkipsStop']],
  ['no CRD chart', { 'main.tf': helmRelease('"1.1.10"') }, { 'main.tf': helmRelease('"1.2.8"') }, ['CrdsLeftBehind']],
  ['a patch with no CRD chart', { 'main.tf': helmRelease('"1.1.9"') }, { 'main.tf': helmRelease('"1.1.10"') }, []],
  ['pools left behind', { ...charts('1.0.14'), 'pool.yaml': POOL }, charts('1.1.10'), ['PoolsLeftBehind']],
  ['pools that 1.0 still takes', { ...charts('0.37.8'), 'pool.yaml': POOL }, charts('1.0.14'), []],
  ['an old pool that is added', charts('1.1.10'), { 'pool.yaml': POOL }, ['PoolsLeftBehind']],
  ['faults that were there before', { ...charts('1.8.4', '1.7.6'), 'pool.yaml': POOL }, { 'other.txt': '' }, []],
  [
    'a pin in a script',
    { 'up.sh': 'KARPENTER_VERSION=0.37.8\n' },
    { 'up.sh': 'KARPENTER_VERSION=1.2.8\n' },
    ['SkipsStop'],
  ],
])('--since judges %s', async (_, before, after, codes) => {
  const dir = writeFiles(committed(before), after);
  const [old, present] = [
    await scan(new Checkout(filesInCommit(dir, 'HEAD'))),
    await scan(new Checkout(filesInDirectory(dir))),
  ];
  expect(
    compare(old, present, {})
      .findings.filter(({ severity }) => severity === 'Blocker')
      .map(({ code }) => code),
  ).toEqual(codes);
});

test('--since follows a file that moved, from a folder of the checkout, and exits 2', () => {
  const dir = committed({ 'infra/main.tf': charts('0.37.8')['main.tf'] });
  renameSync(join(dir, 'infra/main.tf'), join(dir, 'infra/autoscaler.tf'));
  const since = (ref: string) => cli('scan', '--repo', join(dir, 'infra'), `--since=${ref}`);
  expect(since('HEAD').status).toBe(0);
  writeFiles(dir, { 'infra/autoscaler.tf': charts('1.5.8')['main.tf'] });
  expect(since('HEAD')).toMatchObject({ status: 2, stdout: expect.stringContaining('0.37.8 → 1.0.14 → 1.5.8') });
  expect(since('--output=x')).toMatchObject({ status: 1, stderr: expect.stringContaining('no such commit') });
});

test('edit --diff writes nothing, and prints what edit does; the result passes --since', () => {
  const files = { 'main.tf': helmRelease('"1.0.14"'), 'pool.yaml': POOL };
  const [patched, edited] = [committed(files), committed(files)];
  const { stdout } = cli('edit', '--repo', patched, '--to', 'latest', '--diff');
  expect(readFiles(patched)).toEqual(files);
  execFileSync('git', ['apply'], { cwd: patched, input: stdout });
  expect(cli('edit', '--repo', edited, '--to', 'latest')).toMatchObject({
    status: 0,
    stdout: 'edited main.tf\nedited pool.yaml\n',
  });
  expect(readFiles(edited)).toEqual(readFiles(patched));
  expect(cli('scan', '--repo', edited, '--since', 'HEAD').status).toBe(0);
});

test('edit writes nothing when it refuses', () => {
  const files = { 'main.tf': helmRelease('"0.36.2"') };
  const dir = writeFiles(scratch(), files);
  expect(cli('edit', '--repo', dir, '--to', '1.14').status).toBe(2);
  expect(readFiles(dir)).toEqual(files);
});

test('convert --in-place converts a pool in Terraform, and keeps it from being destroyed', () => {
  const dir = writeFiles(scratch(), {
    'pool.tf': `resource "kubectl_manifest" "pool" {\r\n  yaml_body = <<YAML\r\n${POOL.replaceAll('\n', '\r\n')}YAML\r\n}\r\n`,
    'outputs.tf': 'output "id" {\n  value = kubectl_manifest.pool.id\n}\n',
  });
  expect(cli('convert', '-f', dir, '--in-place').status).toBe(0);
  const files = readFiles(dir);
  expect(files['pool.tf']).toMatch(/karpenter.sh\/v1\r\n[^]*removed \{\r\n[^]*import \{/);
  expect(files['outputs.tf']).toContain('pool_v1');
  expect(cli('convert', '-f', dir, '--check').status).toBe(0);
});

test.each(
  ['docs/repositories.md', 'docs/convert.md']
    .flatMap((page) => blocksOf(page, 'console'))
    .filter((block) => /^\$ \S+ (scan|convert|edit --to) ?/.test(block))
    .map((block) => block.split(/\n([^]*)/, 2)),
)('the manual shows what is printed by %s', (command, shown) => {
  const files = readFiles(join(PROJECT_ROOT, 'test/fixtures/checkout'));
  const cwd = committed(files);
  if (command.includes('--since'))
    writeFiles(cwd, { 'karpenter.tf': files['karpenter.tf'].replace('1.0.14', '1.1.10') });
  const args = [join(PROJECT_ROOT, 'bin/karpenter-upgrade.js'), ...command.split(' ').slice(2)];
  const { stdout, stderr } = spawnSync(process.execPath, args, { cwd, encoding: 'utf8' });
  expect(command.includes('convert') ? stderr + stdout : stdout + stderr).toBe(shown);
});

test('plan takes --to latest', () => {
  expect(JSON.parse(cli('plan', '--from', '1.13.1', '--to', 'latest', '-o', 'json').stdout).target).toBe(
    allReleases().at(-1),
  );
});

test('the Renovate preset allows exactly the sound releases that are one hop ahead', () => {
  const { packageRules } = JSON.parse(readFileSync(join(PROJECT_ROOT, 'deploy/repository/renovate.json'), 'utf8'));
  const releases = allReleases();
  for (const from of releases) {
    const rules = packageRules.filter(({ matchCurrentVersion: range }) => range && semver.satisfies(from, range));
    const allowed = new semver.Range(rules[0].allowedVersions);
    const ahead = releases.slice(releases.indexOf(from) + 1);
    expect([from, rules.length, ahead.filter((to) => allowed.test(to))]).toEqual([
      from,
      1,
      ahead.filter((to) => !reasonToAvoid(to) && routeBetween(from, to).length === 1),
    ]);
  }
});
