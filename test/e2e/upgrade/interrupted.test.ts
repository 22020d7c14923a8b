// One hop from 0.36.9 to 1.0 loses its resource, its operator and its record. Each test starts where the last ended.
import { setTimeout as sleep } from 'node:timers/promises';
import { gunzipSync, gzipSync } from 'node:zlib';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { startOperator, startSandbox, type Sandbox } from '../../support/sandbox.ts';
import { QUICK, upgradeIn } from '../../support/upgrade.ts';
import * as world from './world.ts';

const [HOME, ELSEWHERE] = ['karpenter-upgrade', 'elsewhere'];

let sandbox: Sandbox;
let upgrade: ReturnType<typeof upgradeIn>;
let operators = [];

const secretsPath = (namespace) => `/api/v1/namespaces/${namespace}/secrets`;
const secrets = (namespace, content) =>
  sandbox.list(`${secretsPath(namespace)}?labelSelector=karpenter-upgrade.dev/content%3D${content}`);

async function events(uid) {
  const all = await sandbox.list('/api/v1/namespaces/default/events');
  return all.filter(({ involvedObject }) => involvedObject.uid === uid);
}

async function start(namespace = HOME) {
  // The chart's Role is for its own namespace, so the second operator is an administrator.
  const env = namespace === HOME ? {} : { KUBECONFIG: sandbox.env.KUBECONFIG };
  const operator = await startOperator(sandbox, { args: ['--namespace', namespace], env });
  operators.push(operator);
  await sandbox.waitFor('the operator to lead', () => operator.logs().includes('Leading'));
  return operator;
}

async function stopOperators() {
  await Promise.all(operators.map((operator) => operator.stop()));
  operators = [];
}

beforeAll(async () => {
  sandbox = await startSandbox({ from: '0.36.9' });
  upgrade = upgradeIn(sandbox);
  await start();
});
afterAll(async () => {
  await stopOperators();
  await sandbox?.stop();
});

test('a long wait for an owner stays in one phase when its expiry check is repeated', async () => {
  const { metadata } = await upgrade.apply({ targetVersion: '1.0', karpenter: { managedBy: 'External' }, ...QUICK });
  await upgrade.until('the owner', (status) => status.pendingChange);
  await stopOperators();
  const phases = async () => (await events(metadata.uid)).filter(({ reason }) => /^(Running|Waiting)$/.test(reason));
  const before = await phases();

  const stored = async () => {
    const [secret] = await secrets(HOME, 'run');
    const record = JSON.parse(gunzipSync(Buffer.from(secret.data['data.json.gz'], 'base64')).toString());
    return { secret, record, check: record.content.steps.find(({ kind }) => kind === 'CheckExpiry') };
  };
  const { secret, record, check } = await stored();
  check.finishedAt = '2020-01-01T00:00:00Z';
  const data = { 'data.json.gz': gzipSync(JSON.stringify(record)).toString('base64') };
  await sandbox.patch(`${secretsPath(HOME)}/${secret.metadata.name}`, { data });
  await start();
  await sandbox.waitFor('the check to be repeated', async () => (await stored()).check.finishedAt > '2021');
  await sleep(1500);

  expect(await phases()).toHaveLength(before.length);
});

test('deleting a suspended wait for an owner withdraws the change, and says so', async () => {
  const { uid } = (await upgrade.read()).metadata;
  await upgrade.edit({ suspend: true });
  await upgrade.reach('Suspended');
  await upgrade.remove();

  expect(await secrets(HOME, 'change')).toEqual([]);
  expect(await world.heldNodes(sandbox)).toEqual([]);
  const { message } = (await events(uid)).find(({ reason }) => reason === 'RunAbandoned');
  expect(message).toMatch(/If that change was committed.*KarpenterControllerPolicy-demo-v1/s);
});

test('deleting a run that is suspended between the CRDs and the controller keeps the nodes held', async () => {
  const { metadata } = await upgrade.apply({ targetVersion: '1.0', ...QUICK });
  const storesV1 = async () =>
    (await sandbox.get(`${world.CRDS}/nodepools.karpenter.sh`)).status.storedVersions.includes('v1');
  await sandbox.waitFor('the 1.0 CRDs', storesV1);
  await upgrade.edit({ suspend: true });
  await upgrade.reach('Suspended');
  await upgrade.remove();

  expect(await world.heldNodes(sandbox)).toHaveLength(3);
  const { type, message } = (await events(metadata.uid)).find(({ reason }) => reason === 'RunAbandoned');
  expect(type).toBe('Warning');
  expect(message).toMatch(/hop to 1.0.14 is half done.*3 nodes stay held/s);
  // Events expire, so the command says it too.
  expect((await sandbox.cli(['status'])).stderr).toContain('hop to 1.0.14 is half done');
});

test('an operator in a second namespace leaves the resource alone', async () => {
  await start(ELSEWHERE);
  await upgrade.apply({ targetVersion: '1.0', verify: { provisioning: false, soak: '1h' } });
  await upgrade.until('the soak', (status) => status.currentStep === 'Soak');

  expect(await sandbox.list(secretsPath(ELSEWHERE))).toEqual([]);
});

test('it takes the run over, with its backups, once the first has gone', async () => {
  const { runId } = (await upgrade.read()).status;
  await operators[0].stop();
  await upgrade.edit({ suspend: true });
  const status = await upgrade.reach('Suspended');

  expect(status).toMatchObject({ runId, currentStep: 'Soak' });
  const [copy] = await secrets(ELSEWHERE, 'backup');
  expect(copy.data).toEqual((await sandbox.get(`${secretsPath(HOME)}/${copy.metadata.name}`)).data);
  expect((await sandbox.cli(['backup', 'list', '-n', ELSEWHERE])).stdout).toContain(`${runId}-1.0.14`);
});

test('a run whose record is deleted is finished by a new one, which keeps the earlier backup', async () => {
  const { runId } = (await upgrade.read()).status;
  await stopOperators();
  const [backups, [record]] = [await secrets(ELSEWHERE, 'backup'), await secrets(ELSEWHERE, 'run')];
  await sandbox.remove(`${secretsPath(ELSEWHERE)}/${record.metadata.name}`);
  await upgrade.edit({ suspend: false, ...QUICK });
  await start(ELSEWHERE);
  const status = await upgrade.reach('Succeeded');

  expect(status.runId).not.toBe(runId);
  expect(await secrets(ELSEWHERE, 'backup')).toEqual(expect.arrayContaining(backups));
  await world.expectCleanV1(sandbox, '1.0.14');
});
