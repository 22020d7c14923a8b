import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { valuesForHop } from '../../../src/karpenter/hop-values.ts';
import { miniatureMirror } from '../../sandbox/charts/index.ts';
import { outputOf } from '../../sandbox/programs.ts';
import { apiVersionOf, ownerCrd } from '../../support/owner-crds.ts';
import { scratchFolders } from '../../support/scratch.ts';
import { QUICK, startScene, type Scene } from '../../support/upgrade.ts';

const newFolder = scratchFolders();

function fileOf(text: string) {
  const path = join(newFolder(), 'file.yaml');
  writeFileSync(path, text);
  return path;
}

test.each([
  [{ tolerations: [{ key: 'mine', operator: 'Exists' }] }, { tolerations: null }],
  [{ nodeSelector: { 'kubernetes.io/os': 'linux', pool: 'a' } }, { nodeSelector: { 'kubernetes.io/os': null } }],
  [
    { priorityClassName: 'mine', podLabels: { a: 'b' } },
    { priorityClassName: null, podLabels: { a: null } },
  ],
])('%j under the overrides %j renders as two files given to Helm do', async (own, overrides) => {
  const chart = join((await miniatureMirror()).dir, '1.14.1', 'karpenter.tgz');
  const render = (...layers: object[]) =>
    outputOf('helm', ['template', chart, ...layers.flatMap((layer) => ['-f', fileOf(JSON.stringify(layer))])], {
      env: process.env,
    });
  const values = { settings: { clusterName: 'demo' }, ...own };
  const merged = valuesForHop({ from: '1.14.1', to: '1.14.1', values, overrides }).values;
  expect(await render(merged)).toBe(await render(values, overrides));
});

describe('in a cluster', () => {
  let scene: Scene;
  beforeAll(async () => void (scene = await startScene({ from: '1.13.1' })));
  afterAll(() => scene?.stop());

  const DEEP = `${'{"a":'.repeat(4000)}1${'}'.repeat(4000)}`;
  const LIMIT = 'limit of 100 levels';
  const resourceWith = (values: string, more: object = {}) => {
    const spec = { targetVersion: '1.14', ...QUICK, ...more, karpenter: { values: 'VALUES' } };
    const head = { apiVersion: 'karpenter-upgrade.dev/v1alpha1', kind: 'KarpenterUpgrade' };
    return fileOf(JSON.stringify({ ...head, metadata: { name: 'karpenter' }, spec }).replace('"VALUES"', values));
  };
  const controller = async () =>
    (await scene.sandbox.list('/apis/apps/v1/deployments?labelSelector=app.kubernetes.io%2Fname%3Dkarpenter'))[0];
  const expectRefusal = async (object: string) => {
    const { code, stdout } = await scene.sandbox.cli(['plan', '--to', '1.14']);
    expect(stdout).toMatch(new RegExp(`${object}.*${LIMIT}`));
    expect(code).toBe(2);
  };

  test('a null is stored by all but a client-side apply over the resource, as the manual says', async () => {
    const { sandbox, upgrade } = scene;
    const [plain, withNull] = ['{"replicas":2}', '{"replicas":2,"tolerations":null}'].map((values) =>
      resourceWith(values, { dryRun: true, suspend: true }),
    );
    const stored = async (...args: string[]) => {
      await sandbox.kubectl(...args);
      return (await upgrade.read()).spec.karpenter.values.tolerations;
    };
    expect(await stored('create', '--save-config', '-f', plain)).toBeUndefined();
    expect(await stored('apply', '-f', withNull)).toBeUndefined();
    expect(await stored('apply', '--server-side', '-f', withNull)).toBeNull();
    await upgrade.remove();
    expect(await stored('create', '-f', withNull)).toBeNull();
    await upgrade.remove();
  });

  test('a resource with values nested 4,000 deep is blocked, and the commands say why', async () => {
    const { sandbox, upgrade } = scene;
    await sandbox.kubectl('create', '--validate=false', '-f', resourceWith(DEEP));
    const shown = await sandbox.cli(['status', '--watch', '--timeout', '1m']);
    expect(shown.stdout + shown.stderr).toMatch(new RegExp(`spec.karpenter.values.*${LIMIT}`));
    expect(shown.code).toBe(2);
    for (const line of ['status', 'status -o markdown', 'status -o json', 'start --to 1.14 --yes']) {
      const { stdout, stderr } = await sandbox.cli(line.split(' '));
      expect(stdout + stderr).toContain(LIMIT);
    }
    await upgrade.remove();
  });

  test("so are such values in an owner's object", async () => {
    const { sandbox } = scene;
    const { name, namespace } = (await controller()).metadata;
    await sandbox.apply(ownerCrd('HelmRelease'));
    const chart = { spec: { chart: 'karpenter', sourceRef: { kind: 'HelmRepository', name: 'karpenter' } } };
    const spec = { interval: '10m', chart, values: 'VALUES' };
    const release = {
      apiVersion: apiVersionOf('HelmRelease'),
      kind: 'HelmRelease',
      metadata: { name, namespace },
      spec,
    };
    await sandbox.kubectl(
      'create',
      '--validate=false',
      '-f',
      fileOf(JSON.stringify(release).replace('"VALUES"', DEEP)),
    );
    const label = (...labels: string[]) => sandbox.kubectl('label', 'deployment', name, '-n', namespace, ...labels);
    await label(`helm.toolkit.fluxcd.io/name=${name}`, `helm.toolkit.fluxcd.io/namespace=${namespace}`);
    await expectRefusal('HelmRelease karpenter').finally(() =>
      label('helm.toolkit.fluxcd.io/name-', 'helm.toolkit.fluxcd.io/namespace-'),
    );
  });

  test("and in a Helm release, while a null given to start removes the release's value and the default", async () => {
    const { sandbox } = scene;
    const { name, namespace } = (await controller()).metadata;
    const chart = join((await miniatureMirror()).dir, '1.13.1', 'karpenter.tgz');
    const own = JSON.parse(await sandbox.helm('get', 'values', name, '-n', namespace, '-o', 'json'));
    const deploy = (more: string) =>
      sandbox.helm('upgrade', name, chart, '-n', namespace, '-f', fileOf(JSON.stringify(own)), '-f', fileOf(more));
    await deploy(`{"extra":${DEEP}}`);
    await expectRefusal('Helm release');

    await deploy('{"priorityClassName":"system-node-critical"}');
    await sandbox.kubectl('rollout', 'status', `deployment/${name}`, '-n', namespace);
    const started = await sandbox.cli([
      'start',
      '--yes',
      '--no-plan',
      '-f',
      resourceWith('{"priorityClassName":null}'),
    ]);
    expect(started).toMatchObject({ code: 0, stdout: expect.stringContaining('Succeeded') });
    expect((await controller()).spec.template.spec.priorityClassName).toBeUndefined();
  });
});
