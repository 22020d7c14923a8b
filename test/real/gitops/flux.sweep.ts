// Flux's own helm-controller. Its source-controller and kustomize-controller are imitated here.
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { parseAllDocuments } from 'yaml';
import { Api } from '../../sandbox/cluster/api.ts';
import { outputOf } from '../../sandbox/programs.ts';
import { startChartRepository } from '../../support/chart-repository.ts';
import { readFiles } from '../../support/checkouts.ts';
import { collectionOf, openCrd, ownerCrd } from '../../support/owner-crds.ts';
import { QUICK, type Status as Json } from '../../support/upgrade.ts';
import { describeWithTool, expectUpgraded, gitOpsScenes, poolFiles, RUN_TIMEOUT_MS, SECRET_VALUE } from './scene.ts';
import { settle, startFollowing, yamlOf, type GitOpsScene, type Tool } from './scene.ts';
import { startProgram } from './servers.ts';

const NAMESPACE = 'karpenter';
const SOURCES = 'source.toolkit.fluxcd.io/v1';
const CHARTS = `/apis/${SOURCES}/namespaces/${NAMESPACE}/helmcharts`;
const LABELS = { 'kustomize.toolkit.fluxcd.io/name': 'platform', 'kustomize.toolkit.fluxcd.io/namespace': NAMESPACE };

/** Gives each HelmChart its artifact, as source-controller does. */
async function serveCharts(
  { sandbox }: GitOpsScene,
  { url, charts }: Awaited<ReturnType<typeof startChartRepository>>,
) {
  for (const { metadata, spec, status } of await sandbox.list(CHARTS)) {
    if (status?.observedGeneration === metadata.generation) continue;
    const digest = `sha256:${createHash('sha256').update(readFileSync(charts[spec.chart][spec.version])).digest('hex')}`;
    const path = `${spec.chart}/${spec.version}/chart.tgz`;
    const artifact = {
      digest,
      path,
      url: `${url}/${path}`,
      revision: spec.version,
      lastUpdateTime: metadata.creationTimestamp,
    };
    const body = { status: { observedGeneration: metadata.generation, artifact } };
    await sandbox.patch(`${CHARTS}/${metadata.name}/status`, body);
  }
}

async function startFlux(scene: GitOpsScene): Promise<Tool> {
  const { sandbox, repository, env, onStop } = scene;
  const charts = await startChartRepository(sandbox.env.KARPENTER_UPGRADE_MIRROR!);
  await sandbox.apply([ownerCrd('HelmRelease'), ownerCrd('OCIRepository')]);
  await sandbox.apply(openCrd(SOURCES, 'HelmChart', 'helmcharts', { status: {} }));
  const args = ['--metrics-addr=0', '--health-addr=127.0.0.1:0', '--requeue-dependency=2s'];
  const options = { env: { KUBECONFIG: env.KUBECONFIG, HOME: sandbox.dir, AWS_EC2_METADATA_DISABLED: 'true' } };
  const log = join(sandbox.dir, 'logs', 'helm-controller.log');
  const controller = startProgram(process.env.REAL_HELM_CONTROLLER!, args, log, options);

  const [api, dir] = [new Api(sandbox.api), join(sandbox.dir, 'flux')];
  await outputOf('git', ['clone', repository.url, dir], { env });
  let [isStopped, appliedAt, fault] = [false, 0, ''];
  /** Applies all of Git server-side: at once after a merge, and again and again as its interval passes. */
  async function applyGit() {
    if (Date.now() - appliedAt < 15_000 && !fault) return;
    appliedAt = Date.now();
    const objects = Object.values(readFiles(dir)).flatMap((text) => parseAllDocuments(text).map((one) => one.toJS()));
    for (const object of objects)
      await api.apply({ ...object, metadata: { ...object.metadata, labels: LABELS } }, 'kustomize-controller');
  }
  const loop = (async () => {
    for (; !isStopped; await sleep(1000))
      fault = await serveCharts(scene, charts)
        .then(applyGit)
        .then(
          () => '',
          (error) => error.message,
        );
  })();
  onStop(async () => {
    isStopped = true;
    await Promise.all([loop, controller.stop(), charts.stop()]);
    api.close();
  });

  const faultOf = ({ metadata, status }: Json) => {
    const ready = status?.conditions?.find(({ type }: Json) => type === 'Ready');
    return ready?.status === 'True' && status.observedGeneration === metadata.generation
      ? []
      : `${metadata.name}: ${ready?.message}`;
  };
  return {
    async refresh() {
      await outputOf('git', ['pull'], { env, cwd: dir });
      appliedAt = 0;
      await sandbox.waitFor('Git to be applied', () => appliedAt > 0).then(() => sleep(1000));
    },
    async faults() {
      const releases = await sandbox.list(collectionOf('HelmRelease', NAMESPACE));
      return [fault || [], releases.length > 0 ? releases.flatMap(faultOf) : 'There is no HelmRelease yet'].flat();
    },
  };
}

describeWithTool('REAL_HELM_CONTROLLER')("under Flux's real helm-controller, with Gitea", () => {
  const startScene = gitOpsScenes();
  const secret = { controller: { env: [{ name: 'TOKEN', value: SECRET_VALUE }] } };

  test.each([
    ['0.36.2', 7],
    ['1.5.8', 1],
  ])(
    '%s reaches 1.14 by merges alone, at most %i with the tidy-up, and a value from a Secret stays out of Git',
    async (from, merges) => {
      const scene = await startScene({ from, values: secret });
      const { sandbox, values }: Json = scene;
      const metadata = { name: 'karpenter', namespace: NAMESPACE };
      await sandbox.apply({
        apiVersion: 'v1',
        kind: 'Secret',
        metadata,
        stringData: { 'values.yaml': yamlOf(secret) },
      });
      const spec = {
        interval: '1m',
        chart: {
          spec: { chart: 'karpenter', version: from, sourceRef: { kind: 'HelmRepository', name: 'karpenter' } },
        },
        driftDetection: { mode: 'enabled' },
        valuesFrom: [{ kind: 'Secret', name: 'karpenter' }],
        values: { ...values, controller: { resources: values.controller.resources } },
      };
      const release = { apiVersion: 'helm.toolkit.fluxcd.io/v2', kind: 'HelmRelease', metadata, spec };
      await scene.push({ 'karpenter/release.yaml': yamlOf(release), ...poolFiles(from) });
      const tool = await startFlux(scene);
      await settle(scene, tool);
      const fleet = await sandbox.fleet();

      await scene.upgrade.apply({ targetVersion: '1.14', ...QUICK });
      const { branches, deployment } = await expectUpgraded(scene, tool, {
        command: startFollowing(scene, tool),
        fleet,
      });
      expect(branches.length).toBeLessThanOrEqual(merges);
      expect(deployment.spec.template.spec.containers[0].env).toContainEqual(secret.controller.env[0]);
    },
    RUN_TIMEOUT_MS,
  );
});
