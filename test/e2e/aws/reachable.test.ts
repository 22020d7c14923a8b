import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { startSandbox } from '../../support/sandbox.ts';

let sandbox;
// As eksctl leaves it without withSpotInterruptionQueue: the values name a queue that nothing made.
beforeAll(async () => {
  sandbox = await startSandbox({
    from: '0.32.10',
    nodes: 1,
    values: { settings: { interruptionQueue: 'never-made' } },
  });
});
afterAll(() => sandbox.stop());

async function planUnder(policy, ...flags) {
  await sandbox.aws.setFaults({ operatorPolicy: [policy] });
  await sandbox.aws.clearCalls();
  const { stdout } = await sandbox.cli(['plan', '--to=0.37', '-o', 'json', ...flags]);
  const denied = (await sandbox.aws.calls()).filter(
    ({ caller, error }) => caller === 'operator' && /Denied/.test(error),
  );
  return { ...JSON.parse(stdout), denied: denied.map(({ action }) => action) };
}

test('plan, under iam-policy --read-only, is denied nothing and finds the queue missing', async () => {
  const { stdout } = await sandbox.cli(['iam-policy', '--read-only', '--cluster=demo', '--account=123456789012']);
  const { findings, denied } = await planUnder(JSON.parse(stdout));
  expect(denied).toEqual([]);
  expect(findings.filter(({ severity }) => severity === 'Blocker')).toMatchObject([
    { code: 'QueueNotFound', message: expect.stringContaining('never-made') },
  ]);
});

test("under the operator's first policy, which cannot list queues, it only warns", async () => {
  const policy = readFileSync('test/fixtures/operator-policy-0.1.0.json', 'utf8');
  const { findings, blocked } = await planUnder(
    JSON.parse(policy.replaceAll('role/controller', 'role/demo-karpenter')),
  );
  expect(blocked).toBe(false);
  expect(findings).toContainEqual(expect.objectContaining({ code: 'QueueNotChecked', severity: 'Warning' }));
});
