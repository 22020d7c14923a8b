// One cluster, checked by the command and then watched by the operator. Each test starts where the last ended.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { parse, stringify } from 'yaml';
import { startOperator, startSandbox, type Sandbox } from '../support/sandbox.ts';
import { conditionOf, QUICK, upgradeIn, type Status } from '../support/upgrade.ts';
import { writesOfOperator } from './upgrade/world.ts';

let sandbox: Sandbox;
let operator: Awaited<ReturnType<typeof startOperator>> | undefined;

const healthOf = (status: Status) => conditionOf(status, 'Healthy');
const untilHealthy = (wanted: string) =>
  upgradeIn(sandbox).until(`Healthy to be ${wanted}`, (status) => healthOf(status)?.status === wanted);

async function check(...args: string[]) {
  const { code, stdout, stderr } = await sandbox.cli(['check', '-o', 'json', ...args]);
  expect(stderr).toBe('');
  const report = JSON.parse(stdout);
  return { code, report, codes: report.findings?.map((finding: Status) => finding.code) };
}

beforeAll(async () => {
  sandbox = await startSandbox({ from: '1.2.8', nodes: 1 });
});

afterAll(async () => {
  await operator?.kill();
  await sandbox?.stop();
});

test('a sound install has only warnings, and what stands before Kubernetes 1.33 comes in order', async () => {
  const insightStatus = { status: 'ERROR', reason: 'Deprecated API usage detected' };
  await sandbox.aws.setEks({
    insights: [
      { id: 'i-0', name: 'On the first page', insightStatus: { status: 'PASSING' } },
      { id: 'i-1', name: 'Deprecated APIs', kubernetesVersion: '1.30', insightStatus },
    ],
    addons: [{ addonName: 'vpc-cni', addonVersion: 'v1.15.1-eksbuild.1' }],
  });
  await sandbox.aws.setFaults({ pageSize: 1 });
  const { code, report, codes } = await check('--kubernetes', '1.33');
  await sandbox.aws.setFaults({ pageSize: 100 });

  expect({ code, ...report }).toMatchObject({ code: 2, currentVersion: '1.2.8', healthy: true, blocked: true });
  expect(codes).toEqual(expect.arrayContaining(['ReleaseOutOfSupport', 'EKSSupportEnding']));
  expect(codes.filter((one: string) => /NotChecked|NotRead/.test(one))).toEqual([]);
  const ahead = report.findings.filter(({ kubernetes }: Status) => kubernetes).map(({ code }: Status) => code);
  expect(ahead.join()).toMatch(/^KubernetesUnsupported,.*EKSInsightFailing,AddonNeedsUpdate,.*ControllerHostsStay$/);
  expect(report.kubernetes.next.before).toEqual([expect.stringContaining('vpc-cni from v1.15.1-eksbuild.1 to')]);
  expect((await sandbox.aws.calls()).filter(({ caller, write }) => caller === 'operator' && write)).toEqual([]);
});

test('every context gets a row, and with no AWS credentials there are only warnings', async () => {
  const config = parse(readFileSync(sandbox.env.KUBECONFIG!, 'utf8'));
  config.clusters.push({ name: 'gone', cluster: { server: 'https://127.0.0.1:1' } });
  config.contexts.push({ name: 'gone', context: { ...config.contexts[0].context, cluster: 'gone' } });
  const path = join(sandbox.dir, 'fleet.kubeconfig');
  writeFileSync(path, stringify(config));
  await sandbox.aws.setFaults({ operatorTokenExpired: true });
  const { code, report } = await check('--all-contexts', '--kubeconfig', path);
  await sandbox.aws.setFaults({ operatorTokenExpired: false });

  expect(code).toBe(1);
  expect(report.clusters).toMatchObject([
    { context: 'sandbox', healthy: true, blocked: false },
    { context: 'gone', error: expect.stringContaining('No answer') },
  ]);
  expect(report.clusters[0].findings).toContainEqual(expect.objectContaining({ code: 'NotChecked' }));
});

test('Healthy is Unknown during a run, and quietly True after it, under a policy with no optional read', async () => {
  const policy = readFileSync('test/fixtures/operator-policy-0.1.0.json', 'utf8');
  await sandbox.aws.setFaults({
    operatorPolicy: [JSON.parse(policy.replaceAll('role/controller', 'role/demo-karpenter'))],
  });
  operator = await startOperator(sandbox, { args: ['--no-leader-election'] });
  const upgrade = upgradeIn(sandbox);
  await upgrade.apply({ targetVersion: '1.14', ...QUICK });
  expect(healthOf(await upgrade.reach('Running'))).toMatchObject({ status: 'Unknown', reason: 'RunNotEnded' });
  await upgrade.reach('Succeeded');

  expect(await untilHealthy('True')).toMatchObject({ currentVersion: '1.14.1', message: 'Karpenter runs 1.14.1.' });
  expect(await sandbox.kubectl('get', 'events', '-n', 'default')).not.toMatch(/healthy/i);
  expect(operator.logs()).toContain('ImagesNotChecked');
  expect(operator.logs()).not.toMatch(/"warn".*health/);
});

test('a controller that is put back shows in status and in check, and Ready stays', async () => {
  const { lastTransitionTime } = conditionOf((await upgradeIn(sandbox).read()).status, 'Ready');
  await sandbox.helm('rollback', 'karpenter', '1', '--namespace', 'karpenter', '--wait');
  const status = await upgradeIn(sandbox).until(
    'the old release, checked',
    (now) => now.currentVersion === '1.2.8' && healthOf(now).message.includes('ReleaseOutOfSupport'),
  );

  expect(status).toMatchObject({ phase: 'Succeeded', message: 'The run left Karpenter on 1.14.1; it runs 1.2.8 now.' });
  expect(healthOf(status)).toMatchObject({ status: 'False', reason: 'ControllerPutBack' });
  expect(conditionOf(status, 'Ready')).toMatchObject({ status: 'True', reason: 'Succeeded', lastTransitionTime });
  expect(await check()).toMatchObject({ code: 2, codes: expect.arrayContaining(['ControllerPutBack', 'CRDsNewer']) });
  expect(await sandbox.kubectl('get', 'kup', '-o', 'wide')).toMatch(/Succeeded .* 1\.2\.8 +False/);
  expect(await sandbox.kubectl('get', 'events', '-n', 'default')).toMatch(/Warning +Unhealthy/);
});

test('a new operator comes to the same verdict, and writes nothing', async () => {
  await operator!.kill();
  const writes = await writesOfOperator(sandbox);
  operator = await startOperator(sandbox, { args: ['--no-leader-election'] });
  const port = await sandbox.waitFor('its port', () => /"metricsPort":(\d+)/.exec(operator!.logs())?.[1]);
  const metrics = await sandbox.waitFor('its own findings', async () => {
    const text = await (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
    return (
      text.includes('code="ControllerPutBack"') &&
      text.includes('active_workers{controller="karpenterupgrade"} 0') &&
      text
    );
  });

  expect(metrics).toContain('karpenter_upgrade_healthy{name="karpenter"} 0');
  expect(metrics).toContain('current_version="1.2.8"');
  expect(await writesOfOperator(sandbox)).toEqual(writes);
});

test('the remedy of a retry upgrades it again', async () => {
  await upgradeIn(sandbox).retry('again');
  expect(await untilHealthy('True')).toMatchObject({ phase: 'Succeeded', currentVersion: '1.14.1' });
});
