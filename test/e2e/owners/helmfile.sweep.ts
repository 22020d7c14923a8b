// helmfile leaves no mark on its release, so the operator publishes nothing, and `edit` works out by itself what is owed.
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { stringify } from 'yaml';
import { findInstaller, repositoryTools } from '../../../scripts/toolchain.js';
import { installValues } from '../../sandbox/install/values.ts';
import { gettingStartedObjects } from '../../sandbox/karpenter/defaults.ts';
import { PROJECT_ROOT } from '../../sandbox/layout.ts';
import { outputOf } from '../../sandbox/programs.ts';
import { startChartRepository } from '../../support/chart-repository.ts';
import { readFiles, writeFiles } from '../../support/checkouts.ts';
import { describeWith } from '../../support/needs.ts';
import { scenePerTest } from '../../support/upgrade.ts';
import { DEPLOYMENT, SPEC } from './handoff.ts';

const startScene = scenePerTest();
let charts: Awaited<ReturnType<typeof startChartRepository>>;
afterAll(() => charts?.stop());

describeWith(findInstaller(), 'micromamba, to install helmfile')('under the real helmfile', () => {
  test('after a run in place from 0.36.2 to 1.14, one edit makes its sync change nothing', async () => {
    const { sandbox, upgrade } = await startScene({ nodes: 1 });
    charts = await startChartRepository(sandbox.env.KARPENTER_UPGRADE_MIRROR!);
    const release = { name: 'karpenter', namespace: 'karpenter', chart: 'mirror/karpenter', version: '0.36.2' };
    const cwd = writeFiles(join(sandbox.dir, 'checkout'), {
      'helmfile.yaml': stringify({
        repositories: [{ name: 'mirror', url: charts.url }],
        releases: [{ ...release, values: ['values.yaml'] }],
      }),
      'values.yaml': stringify(installValues(sandbox.options, { endpoint: '', roleArn: sandbox.roleArn })),
      'pools.yaml': gettingStartedObjects('0.36.2', 'demo')
        .map((object) => stringify(object))
        .join('---\n'),
    });
    const env = {
      PATH: `${process.env.PATH}:${repositoryTools(PROJECT_ROOT).bin}`,
      HOME: join(sandbox.dir, 'helmfile-home'),
      KUBECONFIG: sandbox.env.KUBECONFIG,
      HELMFILE_UPGRADE_NOTICE_DISABLED: '1',
    };
    async function sync() {
      await outputOf('helmfile', ['sync'], { cwd, env });
      await sandbox.kubectl('apply', '--filename', join(cwd, 'pools.yaml'));
    }
    const readLive = async () => ({
      values: JSON.parse(await sandbox.helm('get', 'values', 'karpenter', '--namespace=karpenter', '--output=json')),
      pods: (await sandbox.get(DEPLOYMENT)).spec.template,
      pool: (await sandbox.get('/apis/karpenter.sh/v1/nodepools/default')).metadata.generation,
    });
    await sync();
    const fleet = await sandbox.fleet();

    await upgrade.apply(SPEC);
    expect(await upgrade.reach('Succeeded')).not.toHaveProperty('followUp');
    const live = await readLive();
    const edit = () => sandbox.cli(['edit', '--repo', cwd]);
    expect(await edit()).toMatchObject({ code: 0, stderr: expect.not.stringContaining('Left for you') });
    expect(readFiles(cwd)['helmfile.yaml']).toContain('mirror/karpenter-crd');

    await sync();
    expect(await readLive()).toEqual(live);
    expect(live.pods.spec.containers[0].image).toContain(':1.14.1@');
    expect(await sandbox.fleet()).toEqual(fleet);
    expect((await edit()).stderr).toContain('asks for no change in Git');
  }, 900_000);
});
