import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { parse, parseAllDocuments } from 'yaml';
import { PROJECT_ROOT } from '../../sandbox/layout.ts';
import { outputOf } from '../../sandbox/programs.ts';
import { startChartRepository } from '../../support/chart-repository.ts';
import { readFiles, writeFiles, type Files } from '../../support/checkouts.ts';
import { makeCertificate } from '../../support/loopback.ts';
import { QUICK, type Status as Json } from '../../support/upgrade.ts';
import { application, APPLICATIONS, startArgoCd } from './argocd.ts';
import { describeWithTool, expectUpgraded, gitOpsScenes, poolFiles, RUN_TIMEOUT_MS } from './scene.ts';
import { settle, startFollowing, yamlOf, type GitOpsScene } from './scene.ts';

const SPEC = { targetVersion: '1.14', ...QUICK };
const SERVER_SIDE = ['ServerSideApply=true'];

type Layout = (scene: GitOpsScene, repoURL: string) => Files | Promise<Files>;

const chartOf = ({ sandbox }: GitOpsScene, repoURL: string, helm: object) => ({
  ...{ repoURL, chart: 'karpenter', targetRevision: sandbox.options.from, helm },
});
const inGit = ({ repository }: GitOpsScene, more: object) => ({
  repoURL: repository.url,
  targetRevision: 'main',
  ...more,
});
const karpenter = (spec: object, options?: string[]) => ({
  'apps/karpenter.yaml': yamlOf(application('karpenter', 'karpenter', spec, options)),
});

const inline: Layout = (scene, url) => karpenter({ source: chartOf(scene, url, { valuesObject: scene.values }) });

const valueFiles: Layout = (scene, url) => {
  const helm = { valueFiles: ['$git/values/karpenter.yaml'] };
  return {
    ...karpenter({ sources: [chartOf(scene, url, helm), inGit(scene, { ref: 'git' })] }, SERVER_SIDE),
    'values/karpenter.yaml': yamlOf(scene.values),
  };
};

const wrapperChart: Layout = async (scene, repository) => {
  const { sandbox, values, env } = scene;
  const dependencies = [{ name: 'karpenter', version: sandbox.options.from, repository }];
  const dir = writeFiles(join(sandbox.dir, 'wrapper'), {
    'charts/platform/Chart.yaml': yamlOf({ apiVersion: 'v2', name: 'platform', version: '1.0.0', dependencies }),
    'charts/platform/values.yaml': yamlOf({ karpenter: values }),
  });
  await outputOf('helm', ['dependency', 'update', join(dir, 'charts/platform')], { env });
  rmSync(join(dir, 'charts/platform/charts'), { recursive: true });
  return { ...readFiles(dir), ...karpenter({ source: inGit(scene, { path: 'charts/platform' }) }) };
};

/** deploy/argocd, with this test's addresses. */
function shippedFiles(scene: GitOpsScene, repoURL: string, spec: object): Files {
  const read = (file: string) => parse(readFileSync(join(PROJECT_ROOT, 'deploy/argocd', file), 'utf8'));
  const shipped = read('application.yaml');
  const [chart, cluster] = shipped.spec.sources;
  [chart.repoURL, cluster.repoURL] = [repoURL, scene.repository.url];
  return {
    'apps/upgrade.yaml': yamlOf(shipped),
    [`${cluster.path}/upgrade.yaml`]: yamlOf({ ...read('cluster/upgrade.yaml'), spec }),
  };
}

describeWithTool('REAL_ARGOCD')('under the real Argo CD, with Gitea', () => {
  const startScene = gitOpsScenes();

  async function start(from: string, layout: Layout) {
    const scene = await startScene({ from, install: 'manifest' });
    const { sandbox } = scene;
    await sandbox.helm('package', join(PROJECT_ROOT, 'charts/karpenter-upgrade'), '--destination', sandbox.dir);
    const operator = { 'karpenter-upgrade': { '0.1.0': join(sandbox.dir, 'karpenter-upgrade-0.1.0.tgz') } };
    // Argo CD fetches the dependencies of a chart only over TLS.
    const tls = makeCertificate(sandbox.dir);
    scene.env.SSL_CERT_FILE = tls.cert;
    const charts = await startChartRepository(sandbox.env.KARPENTER_UPGRADE_MIRROR!, operator, tls);
    scene.onStop(charts.stop);
    const pools = application('pools', 'karpenter', { source: inGit(scene, { path: 'pools' }) });
    const files = { ...(await layout(scene, charts.url)), ...poolFiles(from), 'apps/pools.yaml': yamlOf(pools) };
    const checkout = await scene.push(files);
    const tool = await startArgoCd(scene, ['karpenter', 'pools']);
    await settle(scene, tool);
    return { scene, tool, checkout, charts, fleet: await sandbox.fleet() };
  }

  const expectFewMerges = (branches: string[]) => {
    expect(branches.at(-1)).toBe('1.14.1-tidy-up');
    expect(branches.length).toBeLessThanOrEqual(7);
  };

  test(
    'inline values: the shipped Application takes 0.36.2 to 1.14, and stops at approvedUpTo on the way',
    async () => {
      const { scene, tool, checkout, charts, fleet } = await start('0.36.2', inline);
      const commitSpec = async (spec: object) => {
        await checkout.git('pull', 'origin', 'main');
        await checkout.commit(shippedFiles(scene, charts.url, spec));
        await checkout.git('push', 'origin', 'main');
        await tool.refresh();
      };
      await commitSpec({ ...SPEC, approvedUpTo: '1.0' });
      await scene.sandbox.waitFor('the resource', scene.upgrade.read);
      const command = startFollowing(scene, tool);
      const isAtGate = ({ conditions = [] }: Json) =>
        conditions.some(({ reason }: Json) => reason === 'AwaitingApproval');
      expect(await command.mergeUntil(isAtGate)).toMatchObject({ phase: 'Waiting', currentVersion: '1.0.14' });
      await settle(scene, tool);
      await scene.sandbox.waitFor('the Application to be Suspended', async () => {
        const { status } = await scene.sandbox.get(`${APPLICATIONS}/karpenter-upgrade`);
        return status.health.status === 'Suspended';
      });
      expect([isAtGate((await scene.upgrade.read()).status), await scene.repository.pulls()]).toEqual([true, []]);

      await commitSpec({ ...SPEC, approvedUpTo: '1.14' });
      expectFewMerges((await expectUpgraded(scene, tool, { command, fleet })).branches);
    },
    RUN_TIMEOUT_MS,
  );

  test.each([
    ['value files, applied server-side', valueFiles],
    ['a wrapper chart with a lock', wrapperChart],
  ])(
    '%s: 0.36.2 reaches 1.14 in six merges and the tidy-up',
    async (_, layout) => {
      const { scene, tool, fleet } = await start('0.36.2', layout);
      await scene.upgrade.apply(SPEC);
      const command = startFollowing(scene, tool);
      expectFewMerges((await expectUpgraded(scene, tool, { command, fleet })).branches);
    },
    RUN_TIMEOUT_MS,
  );

  test(
    "the monthly case: 1.5 reaches 1.14 in one merge, and while the chart is missing, status has Argo CD's words",
    async () => {
      const { scene, tool, charts, fleet } = await start('1.5.8', inline);
      const archives = charts.charts.karpenter;
      const archive = archives['1.14.1'];
      archives['1.14.1'] = '';
      await scene.upgrade.apply(SPEC);
      const command = startFollowing(scene, tool);
      const { message } = await command.mergeUntil(({ pendingChange }) => pendingChange?.state === 'Failed');
      expect(message).toMatch(/^The change has failed to apply\. Argo CD Application .*404/s);

      archives['1.14.1'] = archive;
      const annotations = { 'argocd.argoproj.io/refresh': 'hard' };
      await scene.sandbox.patch(`${APPLICATIONS}/karpenter`, { metadata: { annotations } });
      expect((await expectUpgraded(scene, tool, { command, fleet })).branches).toEqual(['1.14.1-crds-controller']);
    },
    RUN_TIMEOUT_MS,
  );

  test(
    'a hop that is held goes back by a pull request, and forward by another after a retry',
    async () => {
      const { scene, tool, checkout, fleet } = await start('1.5.8', inline);
      const { sandbox, upgrade, repository } = scene;
      await sandbox.crashLoop('1.14.1', true);
      await upgrade.apply({ ...SPEC, verify: { ...SPEC.verify, timeout: '60s' } });
      const first = startFollowing(scene, tool);
      expect(await first.mergeUntil()).toMatchObject({ phase: 'Failed', followUp: { purpose: 'WayBack' } });
      expect([first.code(), await repository.pulls()]).toEqual([1, []]);

      const isBack = async () => !(await upgrade.read()).status.followUp;
      await sandbox.waitFor(
        'the way back',
        async () => (await startFollowing(scene, tool, []).mergeUntil()) && isBack(),
        {
          intervalMs: 10_000,
          timeoutMs: 300_000,
        },
      );
      await settle(scene, tool);
      await checkout.git('pull', 'origin', 'main');
      const [controller] = parseAllDocuments(readFiles(checkout.dir)['apps/karpenter.yaml']).map((one) => one.toJS());
      expect(controller.spec.source.targetRevision).toBe('1.5.8');
      expect(controller.spec.source.helm.valuesObject).toEqual(scene.values);

      await sandbox.crashLoop('1.14.1', false);
      await upgrade.edit({ verify: { timeout: '10m' } });
      await upgrade.retry('again');
      const { branches } = await expectUpgraded(scene, tool, { command: startFollowing(scene, tool), fleet });
      expect(branches.at(-1)).toMatch(/^1\.14\.1-.*controller-\w{8}$/);
    },
    RUN_TIMEOUT_MS,
  );
});
