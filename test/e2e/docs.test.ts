// Types the manual's commands into one sandbox, as they stand on their pages.
import { copyFileSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { PROJECT_ROOT } from '../sandbox/layout.ts';
import { run } from '../sandbox/programs.ts';
import { blocksOf, commandsOf, PAGES } from '../support/manual.ts';
import { startOperator, startSandbox, type Sandbox } from '../support/sandbox.ts';
import { scratchFolders } from '../support/scratch.ts';
import { upgradeIn } from '../support/upgrade.ts';

const EVERY_COMMAND = [...new Set(PAGES.flatMap(commandsOf))];
const EXAMPLE_BACKUP = /[0-9a-f]{8}-1(?=-0\.36\.9|,)/;

/** Each part runs the commands that match its patterns, pattern by pattern. */
const PARTS = {
  files: [
    /^karpenter-upgrade (--version|plan --from|mirror|iam-policy|convert-values)/,
    /^karpenter-upgrade convert /,
    /^helm get values .* convert-values/,
    /^node --input-type=module/,
  ],
  plan: [/^kubectl get nodes,nodepools/, /^karpenter-upgrade check/, /^karpenter-upgrade plan (--to |-f)/],
  install: [/^helm install karpenter-upgrade/, /^kubectl .* create secret/, /^kubectl .* patch configmap argocd-cm/],
  recover: [
    /^sh deploy\/lift-holds.sh/,
    /^kubectl delete .* -l karpenter-upgrade.dev\/probe/,
    /^kubectl (get|uncordon|label) .*-l karpenter-upgrade.dev\/cordoned-at/,
    /^kubectl patch kup/,
    /^kubectl delete nodeclaims -l karpenter.sh\/nodepool=POOL$/,
  ],
  start: [/^karpenter-upgrade start(?! --image)/],
  finish: [/^karpenter-upgrade approve/, /^karpenter-upgrade status --watch/, /^kubectl wait kup/],
  look: [/^karpenter-upgrade status( --changes)?$/, /^kubectl (get|describe) kup/, /^kubectl apply -f - /],
  backups: [/^karpenter-upgrade backup/, /^kubectl delete secret/],
  uninstall: [/^kubectl delete karpenterupgrades/, /^helm uninstall karpenter-upgrade/, /^kubectl delete -f crds/],
  manifests: [
    /^kubectl apply -f crds/,
    /^kubectl .* annotate serviceaccount/,
    /^kubectl .* set image/,
    /^kubectl delete namespace/,
  ],
};

const NOT_RUN = {
  'They build, test or start a sandbox themselves': /^(\w+=\S+ )*npm |^\. \S+\/env$/,
  'They need a registry, real CloudFormation or a clone of Karpenter': /^(docker|aws|git) |helm push|^\w+=\$\(aws /,
  'The sandbox has no logs of pods, and this one no alpha objects': /^kubectl (logs|get provisioners)/,
  'They need a Git checkout, and test/e2e/repository runs them in those': /^karpenter-upgrade (scan|edit)\b/,
  'They need a v1 class and a newer Kubernetes, and test/e2e/nodes runs them there':
    /^karpenter-upgrade (plan|start) (--image|--to-kubernetes)/,
  'They need a change for an owner, and test/e2e/owners runs them on one': /^tofu |--changes --output-dir/,
  'Its ports are fixed, so the test starts it on free ones': /^karpenter-upgrade operator$/,
};

const matching = (pattern: RegExp) => EVERY_COMMAND.filter((command) => pattern.test(command));

test('every command of the manual is in PARTS or in NOT_RUN, and every pattern finds one', () => {
  const patterns = [...Object.values(PARTS).flat(), ...Object.values(NOT_RUN)];
  expect(EVERY_COMMAND.filter((command) => !patterns.some((pattern) => pattern.test(command)))).toEqual([]);
  expect(patterns.filter((pattern) => matching(pattern).length === 0)).toEqual([]);
});

describe('in a sandbox', () => {
  const cwd = scratchFolders()();
  let sandbox: Sandbox;
  let operator: Awaited<ReturnType<typeof startOperator>> | undefined;
  let upgrade: ReturnType<typeof upgradeIn>;
  let fleet: object;

  /** Answers yes to any question, and resolves with all that was printed. */
  async function type(part: keyof typeof PARTS, fillIn = (command: string) => command): Promise<string> {
    const env = {
      ...sandbox.env,
      REGISTRY: 'registry.invalid',
      ROLE_ARN: 'arn:aws:iam::111122223333:role/karpenter-upgrade',
      KARPENTER_UPGRADE_CACHE_DIR: join(cwd, 'cache'),
    };
    let printed = '';
    for (const command of PARTS[part].flatMap(matching).map(fillIn)) {
      const { code, stdout, stderr } = await run('bash', ['-euo', 'pipefail', '-c', command], {
        env,
        cwd,
        stdin: 'y\n',
      });
      if (code !== 0) throw new Error(`${command}\nexited with ${code}:\n${stdout}${stderr}`);
      printed += stdout + stderr;
    }
    return printed;
  }

  const labelled = (path: string, label: string) =>
    sandbox.list(`${path}?labelSelector=karpenter-upgrade.dev/${label}`);
  const probePods = () => labelled('/api/v1/pods', 'probe');

  beforeAll(async () => {
    sandbox = await startSandbox({ nodes: 1 });
    upgrade = upgradeIn(sandbox);
    fleet = await sandbox.fleet();

    const fixtures = join(PROJECT_ROOT, 'test', 'fixtures');
    for (const folder of ['charts', 'crds', 'deploy', 'src'])
      symlinkSync(join(PROJECT_ROOT, folder), join(cwd, folder));
    mkdirSync(join(cwd, 'karpenter'));
    copyFileSync(join(fixtures, 'manifests', 'beta-comments-anchors.yaml'), join(cwd, 'karpenter', 'pools.yaml'));
    copyFileSync(join(fixtures, 'values', 'values-0.36-hostnetwork.yaml'), join(cwd, 'values.yaml'));
    const template = join(sandbox.env.KARPENTER_UPGRADE_MIRROR!, '1.14.1', 'cloudformation.yaml');
    copyFileSync(template, join(cwd, 'cloudformation.yaml'));
    writeFileSync(join(cwd, 'upgrade.yaml'), blocksOf('README.md', 'yaml')[0]!);
    writeFileSync(join(cwd, 'config.json'), '{"auths":{}}');
    writeFileSync(join(cwd, 'webhook-url.txt'), 'http://127.0.0.1:1');
    await sandbox.post('/api/v1/namespaces', { metadata: { name: 'argocd' } });
    await sandbox.post('/api/v1/namespaces/argocd/configmaps', { metadata: { name: 'argocd-cm' } });
  });

  afterAll(async () => {
    await operator?.kill();
    await sandbox?.stop();
  });

  test('the commands that work on files', async () => {
    await type('files');
    expect(readFileSync(join(cwd, 'images.txt'), 'utf8')).toContain('1.14.1');
    expect(readFileSync(join(cwd, 'karpenter', 'pools.yaml'), 'utf8')).toContain('karpenter.sh/v1\n');
  });

  test('plan, with nothing installed', async () => {
    await type('plan');
    expect(readFileSync(join(cwd, 'change-request.md'), 'utf8')).toContain('1.0.14');
  });

  test('installing the chart', async () => {
    expect(await type('install')).toContain('STATUS: deployed');
  });

  test('recovery by hand, when the operator stops during a probe', async () => {
    operator = await startOperator(sandbox);
    await upgrade.apply({ targetVersion: '1.14' });
    await sandbox.waitFor('a probe', async () => (await probePods()).length > 0, { intervalMs: 20 });
    await operator.stop();
    await sandbox.remove(upgrade.path);
    const [held] = await labelled('/api/v1/nodes', 'held-by');
    const node = `/api/v1/nodes/${held.metadata.name}`;
    const labels = { 'karpenter-upgrade.dev/cordoned-at': '1' };
    await sandbox.patch(node, { metadata: { labels }, spec: { unschedulable: true } });

    const marks = { 'karpenter.sh/do-not-disrupt': 'true' };
    const heldWith = (name: string, annotations: object) =>
      sandbox.post('/api/v1/nodes', {
        metadata: {
          name,
          labels: { 'karpenter-upgrade.dev/held-by': 'run-1' },
          annotations: { ...marks, ...annotations },
        },
      });
    await heldWith('applied', {});
    await sandbox.apply([{ apiVersion: 'v1', kind: 'Node', metadata: { name: 'applied', annotations: marks } }]);
    await heldWith('other-value', { 'karpenter-upgrade.dev/earlier-do-not-disrupt': 'until $friday' });

    await type('recover');
    for (const [name, value] of Object.entries({ applied: 'true', 'other-value': 'until $friday' })) {
      const { labels, annotations } = (await sandbox.get(`/api/v1/nodes/${name}`)).metadata;
      expect(annotations['karpenter.sh/do-not-disrupt']).toBe(value);
      expect(JSON.stringify([labels, annotations])).not.toContain('karpenter-upgrade');
      await sandbox.remove(`/api/v1/nodes/${name}`);
    }
    const { metadata, spec } = await sandbox.get(node);
    expect(JSON.stringify([metadata.labels, metadata.annotations])).not.toMatch(/karpenter-upgrade|do-not-disrupt/);
    expect(spec.unschedulable).toBeUndefined();
    expect(await upgrade.read()).toBeUndefined();
    expect(await probePods()).toEqual([]);
    await sandbox.waitFor('the probe to leave', async () => (await labelled('/api/v1/nodes', 'probe')).length === 0);
  });

  test('start, approve and status', async () => {
    operator = await startOperator(sandbox);
    await type('start', (command) => `${command} --no-probe --soak 0s`);
    expect((await upgrade.read()).status).toMatchObject({ phase: 'Waiting', currentVersion: '1.0.14' });
    await type('finish');
    expect((await upgrade.read()).status).toMatchObject({ phase: 'Succeeded', currentVersion: '1.14.1' });
    expect(await type('look')).toContain('Succeeded');
  });

  test('backups', async () => {
    const backups = async () => (await labelled('/api/v1/secrets', 'content=backup')).map(({ metadata }) => metadata);
    const first = (await backups()).sort((a, b) => a.creationTimestamp.localeCompare(b.creationTimestamp))[0];
    await type('backups', (command) => command.replace(EXAMPLE_BACKUP, first.labels['karpenter-upgrade.dev/run']));
    expect(readFileSync(join(cwd, 'before', 'nodepools.yaml'), 'utf8')).toContain('karpenter.sh/v1beta1');
    expect((await backups()).map(({ name }) => name)).not.toContain(first.name);
  });

  test('uninstalling, and the plain manifests, leave Karpenter and its nodes', async () => {
    await type('uninstall');
    await operator?.kill();
    await type('manifests');
    const { spec, status } = await sandbox.get('/apis/apps/v1/namespaces/karpenter/deployments/karpenter');
    expect(spec.template.spec.containers[0].image).toContain('1.14.1');
    expect(status.readyReplicas).toBe(spec.replicas);
    expect(await sandbox.fleet()).toEqual(fleet);
  });
});
