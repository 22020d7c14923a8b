// Rollouts on an untidy cluster: other people's Helm, one replica, a webhook out of reach, and CRDs left half way.
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { expect, test } from '@jest/globals';
import { imageOf } from '../../sandbox/charts/index.ts';
import { runbook } from '../../support/runbook.ts';
import type { Sandbox } from '../../support/sandbox.ts';
import { QUICK, scenePerTest, type Status } from '../../support/upgrade.ts';
import * as world from './world.ts';

const startScene = scenePerTest();
const DEPLOYMENT = '/apis/apps/v1/namespaces/karpenter/deployments/karpenter';
const SOAKING = { verify: { provisioning: false, soak: '1h' } };

const isSoaking = (status: Status) => status.currentStep === 'Soak' && /Watching/.test(status.message);
const poolCrd = (sandbox: Sandbox) => sandbox.get(`${world.CRDS}/nodepools.karpenter.sh`);
const versionsServed = async (sandbox: Sandbox) => (await poolCrd(sandbox)).spec.versions.map(({ name }) => name);
const isReady = ({ metadata, status }) =>
  !metadata.deletionTimestamp && status.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');

/** Runs the commands of a remedy as they are written, but with the sandbox's charts. */
async function follow(sandbox: Sandbox, remedy: string) {
  const commands = remedy.split('\n').filter((line) => /^(helm|kubectl) /.test(line));
  expect(commands).not.toEqual([]);
  for (const command of commands) {
    const local = command.replace(/oci:\S+\/(\S+) --version v?(\S+)/, '"$KARPENTER_UPGRADE_MIRROR/$2/$1.tgz"');
    await promisify(execFile)('bash', ['-o', 'pipefail', '-c', local], { env: { ...process.env, ...sandbox.env } });
  }
}

test("someone's helm upgrade in the soak is not what a rollback returns to", async () => {
  const { sandbox, upgrade } = await startScene({ from: '1.0.14', nodes: 1 });
  const values = await world.releaseValues(sandbox);
  await upgrade.apply({ targetVersion: '1.14', ...SOAKING });
  await upgrade.until('the soak', isSoaking);
  await runbook(sandbox).upgradeController('1.14.1', '--set', 'additionalLabels.team=platform');
  await sandbox.crashLoop('1.14.1', true);
  const status = await upgrade.reach('RolledBack');

  expect(await world.runningImages(sandbox)).toEqual([imageOf('1.0.14')]);
  expect(await world.releaseValues(sandbox)).toEqual(values);
  expect(await versionsServed(sandbox)).toContain('v1beta1');
  expect(status.steps.find(({ name }) => name === 'RestoreController').message).toMatch(/revision 3/i);
});

test("someone's helm upgrade of the CRDs in the soak holds the hop, and a retry applies them again", async () => {
  const { sandbox, upgrade } = await startScene({ from: '1.0.14', nodes: 1 });
  await upgrade.apply({ targetVersion: '1.14', ...SOAKING });
  await upgrade.until('the soak', isSoaking);
  const { spec } = await poolCrd(sandbox);
  await runbook(sandbox).upgradeCrds('1.1.10');
  await upgrade.edit(QUICK);

  expect((await upgrade.reach('Failed')).message).toMatch(/CRDs.*1\.14\.1/s);
  await upgrade.retry('again');
  await upgrade.reach('Succeeded');
  expect((await poolCrd(sandbox)).spec).toEqual(spec);
});

test('one replica: a pod stays ready while the new one cannot start, and the wait is short', async () => {
  const { sandbox, upgrade } = await startScene({ from: '1.0.14', nodes: 1, values: { replicas: 1 } });
  const { pods } = runbook(sandbox);
  const [[old], { spec }] = [await pods(), await sandbox.get(DEPLOYMENT)];
  await upgrade.apply({
    targetVersion: '1.14',
    verify: { ...QUICK.verify, timeout: '90s' },
    karpenter: { values: { controller: { image: { digest: `sha256:${'0'.repeat(64)}` } } } },
  });
  const isRollingOut = ({ name }) => name === 'VerifyRollout';
  const status = await upgrade.reach('RolledBack');
  const { startedAt, finishedAt } = status.steps.find(isRollingOut);

  expect((await pods()).filter(isReady).map(({ metadata }) => metadata.uid)).toEqual([old.metadata.uid]);
  expect(status.message).toMatch(/ImagePullBackOff/);
  expect(Date.parse(finishedAt) - Date.parse(startedAt)).toBeLessThanOrEqual(30_000);
  expect((await sandbox.get(DEPLOYMENT)).spec).toEqual(spec);

  await upgrade.edit({ karpenter: null });
  await upgrade.retry('again');
  await upgrade.reach('Succeeded');
  const after = await sandbox.get(DEPLOYMENT);
  expect([after.spec.strategy, after.spec.paused]).toEqual([spec.strategy, undefined]);
  expect(JSON.stringify(after.metadata.annotations)).not.toContain('karpenter-upgrade.dev');
  expect(await world.releaseValues(sandbox)).not.toHaveProperty('strategy');
});

test('a webhook out of reach: no CRD depends on it, and nodes are still launched while the run holds', async () => {
  const { sandbox, upgrade } = await startScene({ nodes: 1 });
  await sandbox.hangWebhook('0.36.9', true);
  await upgrade.apply({ targetVersion: '0.36.9', onFailure: 'Hold', ...QUICK });
  await upgrade.until('a complaint', (status) => /gave no answer|Conversion does not work/.test(status.message));
  await upgrade.edit({ verify: { timeout: '5s' } });
  await upgrade.reach('Failed');

  expect(await versionsServed(sandbox)).toEqual(['v1beta1']);
  await sandbox.kubectl('scale', 'deployment/workload', '--replicas=2');
  const hasGrown = async () => (await sandbox.list(world.claims('v1beta1'))).length > 1;
  await sandbox.waitFor('a new claim', hasGrown, { timeoutMs: 60_000 });

  await sandbox.hangWebhook('0.36.9', false);
  await upgrade.edit({ verify: { timeout: '5m' } });
  await upgrade.retry('again');
  await upgrade.reach('Succeeded');
  for (const kind of ['mutating', 'validating']) {
    const all = await sandbox.list(`/apis/admissionregistration.k8s.io/v1/${kind}webhookconfigurations`);
    expect(JSON.stringify(all.map(({ webhooks }) => webhooks))).not.toContain('karpenter-upgrade.dev');
  }
});

test('v1 CRDs under a converting beta controller: the way back to 0.36.2 stores everything as v1beta1', async () => {
  const { sandbox, upgrade } = await startScene({ from: '0.36.9', nodes: 1 });
  const fleet = await sandbox.fleet();
  await runbook(sandbox).upgradeCrds('1.0.14');
  await sandbox.waitFor('a v1 write', () => sandbox.kubectl('label', 'nodepool.v1.karpenter.sh', 'default', 'a=b'));
  await upgrade.apply({ targetVersion: '0.36.2', acceptRisks: ['Downgrade'], ...QUICK });
  await upgrade.reach('Succeeded');

  expect((await poolCrd(sandbox)).status.storedVersions).toEqual(['v1beta1']);
  expect(await sandbox.list(world.pools('v1beta1'))).toHaveLength(1);
  expect(await world.runningImages(sandbox)).toEqual([imageOf('0.36.2')]);
  expect(await sandbox.fleet()).toEqual(fleet);
});

test('v1 CRDs under a beta controller that cannot convert: the remedy works as it is written', async () => {
  const { sandbox, upgrade } = await startScene({ nodes: 1 });
  const fleet = await sandbox.fleet();
  await runbook(sandbox).upgradeCrds('1.0.14');
  await upgrade.apply({ targetVersion: '0.36.9', ...QUICK });
  const { findings } = await upgrade.reach('Blocked');
  const { remedy } = findings.find(({ code }) => code === 'ConversionBroken');

  expect(remedy).not.toContain('"None"');
  await follow(sandbox, remedy);
  await upgrade.retry('again');
  await upgrade.until('success', ({ phase }) => phase === 'Succeeded');
  expect((await poolCrd(sandbox)).status.storedVersions).toEqual(['v1beta1']);
  expect(await sandbox.fleet()).toEqual(fleet);
});

test('unreadable v1beta1 records are diagnosed, and the remedy works as it is written', async () => {
  const { sandbox, upgrade } = await startScene({ from: '0.36.9', nodes: 1 });
  const [byHand, fleet] = [runbook(sandbox), await sandbox.fleet()];
  await byHand.attachPolicy('1.0.14');
  await sandbox.patch(DEPLOYMENT, { spec: { replicas: 0 } });
  await sandbox.waitFor('no controller', async () => (await byHand.pods()).length === 0);
  await byHand.upgradeCrds('1.0.14');
  for (const name of world.CRD_NAMES)
    await sandbox.patch(`${world.CRDS}/${name}/status`, { status: { storedVersions: ['v1'] } });
  await byHand.upgradeCrds('1.1.10');
  await byHand.upgradeController('1.1.10');

  const { stdout, stderr } = await sandbox.cli(['plan', '--to', '1.14', '-o', 'json']);
  expect(stdout + stderr).toContain('RecordsUnreadable');
  await follow(sandbox, JSON.parse(stdout).findings[0].remedy);
  await byHand.rolledOut();
  await upgrade.apply({ targetVersion: '1.14', ...QUICK });
  await upgrade.reach('Succeeded');
  expect(await sandbox.list(world.claims('v1'))).toHaveLength(1);
  expect(await sandbox.fleet()).toEqual(fleet);
});

test('the garbage collector leaves old claims, as the plan warns, and its remedy removes them', async () => {
  const { sandbox, upgrade } = await startScene({ nodes: 1 });
  await upgrade.apply({ targetVersion: '1.14', ...QUICK });
  const { findings } = await upgrade.reach('Succeeded');
  // The collector looks for changed APIs every 30 seconds.
  await sleep(35_000);
  await sandbox.remove(`${world.pools('v1')}/default`);
  const log = () => readFileSync(join(sandbox.dir, 'logs', 'kube-controller-manager.log'), 'utf8');
  await sandbox.waitFor('its complaint', () => log().includes('REST mapping for karpenter.sh/v1beta1/NodeClaim'));
  expect((await sandbox.list(world.claims('v1'))).map(({ metadata }) => metadata.deletionTimestamp)).toEqual([
    undefined,
  ]);

  const { remedy } = findings.find(({ code }) => code === 'ClaimsOutlivePool');
  await sandbox.kubectl('delete', 'deployment/workload');
  await follow(sandbox, remedy.replaceAll('POOL', 'default'));
  expect(await sandbox.list(world.claims('v1'))).toEqual([]);
});
