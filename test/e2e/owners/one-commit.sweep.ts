// What happens around a hand-off: a sync that fails, a hop that is held, and a gate that someone undoes.
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { installValues } from '../../sandbox/install/values.ts';
import { startOwner } from '../../support/gitops-owner.ts';
import { readChange } from '../../support/published-change.ts';
import { runbook } from '../../support/runbook.ts';
import { conditionOf, QUICK, startScene, type Scene } from '../../support/upgrade.ts';
import { DEPLOYMENT, SPEC } from './handoff.ts';

const APPLICATION = '/apis/argoproj.io/v1alpha1/namespaces/gitops/applications/karpenter';
const KUBELET = 'compatibility.karpenter.sh/v1beta1-kubelet-conversion';

async function startUnderArgoCd(from: string) {
  const scene = await startScene({ from, install: 'manifest', nodes: 1 });
  const { sandbox } = scene;
  const values = installValues(sandbox.options, { endpoint: '', roleArn: sandbox.roleArn });
  const owner = await startOwner(sandbox, 'Argo CD', { values, pools: [] });
  return { ...scene, owner, fleet: await sandbox.fleet(), stop: () => owner.stop().then(scene.stop) };
}

describe('from 1.5 under Argo CD', () => {
  let scene: Awaited<ReturnType<typeof startUnderArgoCd>>;
  beforeAll(async () => void (scene = await startUnderArgoCd('1.5.8')));
  afterAll(() => scene?.stop());
  const commitPublished = async () =>
    scene.owner.commit((await readChange(scene, (await scene.upgrade.read()).status))!);

  test('the plan names one commit, and status writes its files', async () => {
    const { sandbox, upgrade } = scene;
    const { stdout } = await sandbox.cli(['plan', '--to', '1.14']);
    expect(stdout).toMatch(/Commits +1, each.*\n +1\. karpenter-crd 1\.14\.1, and karpenter 1\.14\.1/);
    await upgrade.apply({ ...SPEC, verify: { ...QUICK.verify, timeout: '2m' } });
    const { pendingChange } = await upgrade.until('the change', (status) => status.pendingChange);
    expect(pendingChange).toMatchObject({ id: '1.14.1-crds-controller', state: 'NotCommitted' });

    const dir = join(sandbox.dir, 'change');
    expect(await sandbox.cli(['status', '--changes', '--output-dir', dir])).toMatchObject({ code: 0 });
    const { files } = (await readChange(scene, { pendingChange }))!;
    expect(Object.fromEntries(readdirSync(dir).map((name) => [name, readFileSync(join(dir, name), 'utf8')]))).toEqual(
      files,
    );
    expect(statSync(join(dir, 'values.yaml')).mode & 0o077).toBe(0);
    expect((await sandbox.cli(['status', '--output-dir', dir])).stderr).toContain('is not empty');
    expect(await sandbox.cli(['approve', '-n', 'karpenter-upgrade'])).toMatchObject({ code: 0 });
  });

  test("a sync that fails shows, in Argo CD's words", async () => {
    const { sandbox, upgrade } = scene;
    // No such chart is at hand, so the stand-in applies nothing, as Argo CD would not.
    const conditions = [{ type: 'ComparisonError', message: 'chart not found' }];
    await sandbox.patch(APPLICATION, {
      spec: { source: { chart: 'nowhere/karpenter', targetRevision: '1.14.1' } },
      status: { conditions },
    });
    const status = await upgrade.until('the failure', ({ pendingChange }) => pendingChange?.state === 'Failed');
    expect(conditionOf(status, 'Ready').reason).toBe('OwnerFailed');
    expect((await sandbox.cli(['status'])).stdout).toMatch(
      /Change +failed[^]*has failed to apply\.[^]*chart\s+not\s+found/,
    );
    await sandbox.patch(APPLICATION, {
      spec: { source: { chart: 'karpenter', targetRevision: '1.5.8' } },
      status: { conditions: [] },
    });
    await upgrade.until('the failure to pass', ({ pendingChange }) => pendingChange?.state === 'NotCommitted');
  });

  test('a hop that is held publishes its way back, which ends on the old release', async () => {
    const { sandbox, upgrade } = scene;
    const { env } = (await sandbox.get(DEPLOYMENT)).spec.template.spec.containers[0];
    await sandbox.crashLoop('1.14.1', true);
    await commitPublished();
    const { followUp, message } = await upgrade.reach('Failed');
    expect(followUp).toMatchObject({ purpose: 'WayBack', id: '1.14.1-crds-controller-way-back' });
    expect(message).toContain('To go back instead');

    await commitPublished();
    await upgrade.until('the way back to be live', (status) => !status.followUp);
    await runbook(sandbox).rolledOut();
    await upgrade.edit({ targetVersion: '1.5.8' });
    expect(await upgrade.reach('Succeeded')).toMatchObject({ currentVersion: '1.5.8', heldNodes: 0 });
    expect((await sandbox.get(DEPLOYMENT)).spec.template.spec.containers[0].env).toEqual(env);
  }, 600_000);

  test('one commit then reaches 1.14, and leaves nothing to tidy up', async () => {
    const { sandbox, upgrade } = scene;
    await sandbox.crashLoop('1.14.1', false);
    await upgrade.edit({ targetVersion: '1.14' });
    await upgrade.until('the change', (status) => status.pendingChange);
    await commitPublished();
    expect(await upgrade.reach('Succeeded')).not.toHaveProperty('followUp');
    expect(await sandbox.fleet()).toEqual(scene.fleet);
    expect(await sandbox.list('/api/v1/secrets?labelSelector=karpenter-upgrade.dev/content%3Dchange')).toEqual([]);
  });
});

describe('from 1.0, while the run waits for the last commit', () => {
  let scene: Scene;
  beforeAll(async () => void (scene = await startScene({ from: '1.0.14', nodes: 1 })));
  afterAll(() => scene?.stop());

  test('a kubelet annotation that comes back is moved again', async () => {
    const { sandbox, upgrade } = scene;
    const pool = '/apis/karpenter.sh/v1/nodepools/default';
    await upgrade.apply({ ...SPEC, karpenter: { managedBy: 'External' } });
    await upgrade.until('the change', (status) => status.pendingChange?.id === '1.14.1-crds-controller');
    await sandbox.patch(pool, { metadata: { annotations: { [KUBELET]: '{"maxPods":42}' } } });
    await sandbox.waitFor('the move', async () => !(await sandbox.get(pool)).metadata.annotations[KUBELET], {
      timeoutMs: 90_000,
    });
    expect((await sandbox.get('/apis/karpenter.k8s.aws/v1/ec2nodeclasses/default')).spec.kubelet).toEqual({
      maxPods: 42,
    });
    await upgrade.until('the same change', (status) => status.pendingChange?.id === '1.14.1-crds-controller');
  });

  test('CRDs that come ahead of the route are noticed', async () => {
    const { sandbox, upgrade } = scene;
    await upgrade.edit({ targetVersion: '1.3.3' });
    await upgrade.until('the change', (status) => status.pendingChange?.id === '1.3.3-crds-controller');
    await runbook(sandbox).upgradeCrds('1.14.1');
    const { findings, pendingChange } = await upgrade.until(
      'the warning',
      (status) => status.findings[0]?.code === 'CRDsAhead',
    );
    expect(findings[0].remedy).toContain('Set the chart karpenter-crd to 1.3.3');
    expect(pendingChange.id).toBe('1.3.3-crds-controller');
  });
});
