import { cpSync, existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from '@jest/globals';
import { imageOf, miniatureMirror } from '../sandbox/charts/index.ts';
import { PROJECT_ROOT } from '../sandbox/layout.ts';
import { outputOf, run } from '../sandbox/programs.ts';
import { helmRelease, writeFiles } from '../support/checkouts.ts';
import { scratchFolders } from '../support/scratch.ts';

const scratch = scratchFolders();
const { version } = JSON.parse(readFileSync(join(PROJECT_ROOT, 'package.json'), 'utf8'));
const npm = (cwd: string, ...args: string[]) =>
  outputOf('npm', [...args, '--no-audit', '--no-fund', '--loglevel=error'], { env: process.env, cwd });

async function packed(): Promise<string> {
  const folder = scratch();
  await npm(PROJECT_ROOT, 'pack', `--pack-destination=${folder}`);
  return join(folder, `karpenter-upgrade-${version}.tgz`);
}

const SPECS = { 'npm pack': packed, 'a git URL': async () => `git+file://${PROJECT_ROOT}` };

// From git, npm installs the build's packages and builds the last commit. `npm run test:package` includes that.
describe.each(process.env.TEST_GIT_INSTALL ? Object.keys(SPECS) : ['npm pack'])('installed from %s', (origin) => {
  let home: string;
  const installed = (...path: string[]) => join(home, 'lib/node_modules/karpenter-upgrade', ...path);
  const command = (program: string, args: string[], env = {}) =>
    run(program, args, { cwd: home, env: { PATH: `${home}/bin:${process.env.PATH}`, HOME: home, ...env } });

  beforeAll(async () => {
    home = scratch();
    await npm(home, 'install', '--global', `--prefix=${home}`, await SPECS[origin]());
  }, 900_000);

  test('it has no dependencies, and carries its chart, manifests and licences', () => {
    expect(readdirSync(installed())).not.toContain('node_modules');
    const wanted = ['charts/karpenter-upgrade/files/crd.yaml', 'deploy/rbac.yaml', 'dist/THIRD-PARTY-LICENSES.txt'];
    expect(wanted.filter((path) => !existsSync(installed(path)))).toEqual([]);
  });

  test('its SBOM lists what is bundled, and none of the tools that built it', () => {
    const { components } = JSON.parse(readFileSync(installed('dist/sbom.cdx.json'), 'utf8'));
    const { packages } = JSON.parse(readFileSync(join(PROJECT_ROOT, 'package-lock.json'), 'utf8'));
    const purls = components.map(({ purl }) => purl);
    expect(purls).toContain(`pkg:npm/%40aws-sdk/client-iam@${packages['node_modules/@aws-sdk/client-iam'].version}`);
    expect(purls.filter((purl) => /\/(jest|esbuild|eslint)@/.test(purl))).toEqual([]);
  });

  test('with source maps on, an error names the line of the source', async () => {
    const { stderr } = await command('karpenter-upgrade', ['plan', '-f', 'missing.yaml'], {
      NODE_OPTIONS: '--enable-source-maps',
    });
    expect(stderr).toMatch(/src\/[\w/-]+\.ts:\d+/);
  });

  test('it reads Terraform, without Git too', async () => {
    const checkout = writeFiles(scratch(), { 'main.tf': helmRelease('"1.0.14"') });
    const args = [join(home, 'bin/karpenter-upgrade'), 'scan', '--repo', checkout];
    expect((await command(process.execPath, args, { PATH: home })).stdout).toContain('main.tf:6  1.0.14  terraform');
  });

  test('it is a kubectl plugin', async () => {
    expect(await command('kubectl', ['karpenter-upgrade', '--version'])).toMatchObject({ stdout: `${version}\n` });
  });

  test('it runs Helm, and says so when there is none', async () => {
    const args = ['mirror', '--from=1.0.14', '--to=1.0', `--mirror=${(await miniatureMirror()).dir}`];
    expect(await command('karpenter-upgrade', args)).toMatchObject({ code: 0, stdout: `${imageOf('1.0.14')}\n` });
    const bare = await command(process.execPath, [join(home, 'bin/karpenter-upgrade'), ...args], { PATH: home });
    expect(bare).toMatchObject({ code: 1, stderr: expect.stringMatching(/^error: helm: .*Install Helm.*\n$/) });
  });

  test('it says so when Node is too old', async () => {
    const older = 'data:text/javascript,Object.defineProperty(process.versions,"node",{value:"20.0.0"})';
    const outcome = await command(process.execPath, ['--import', older, installed('bin/karpenter-upgrade.js')]);
    expect(outcome).toMatchObject({ code: 1, stderr: expect.stringContaining('needs Node.js 22 or later') });
  });

  test('it says so when it was never built', async () => {
    const copy = scratch();
    cpSync(installed(), copy, { recursive: true });
    rmSync(join(copy, 'dist'), { recursive: true });
    const outcome = await command(process.execPath, [join(copy, 'bin/karpenter-upgrade.js')]);
    expect(outcome).toMatchObject({ code: 1, stderr: expect.stringContaining('has not been built') });
  });
});
