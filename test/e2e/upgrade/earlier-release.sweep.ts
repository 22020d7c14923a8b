// An earlier release of the operator is killed in the middle of a hop, and this one finishes its run.
// EARLIER_CHECKOUT names a checkout of that release, after `npm run build`.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { PROJECT_ROOT } from '../../sandbox/layout.ts';
import { startOperator } from '../../support/sandbox.ts';
import { scenePerTest, type Status } from '../../support/upgrade.ts';
import { expectCleanV1 } from './world.ts';

const checkout = process.env.EARLIER_CHECKOUT;
const args = ['--no-leader-election'];
const startScene = scenePerTest();

(checkout ? test : test.skip).each([
  ['1.0.14', 'UpgradeController'],
  ['1.14.1', 'Probe'],
])('a run stopped in the hop to %s, at %s (needs EARLIER_CHECKOUT)', async (hop, name) => {
  const { sandbox, operator, upgrade } = await startScene({}, { checkout, args });
  const fleet = await sandbox.fleet();
  await upgrade.apply({ targetVersion: '1.14', verify: { soak: '1s' } });
  const isBegun = (step: Status) => step.hop === hop && step.name === name && step.state !== 'Pending';
  const { runId } = await upgrade.until(name, (status) => status.steps?.some(isBegun));
  await operator.kill();
  expect((await upgrade.read()).status.phase).toBe('Running');

  await sandbox.apply(readFileSync(join(PROJECT_ROOT, 'crds', 'karpenterupgrades.yaml'), 'utf8'));
  const successor = await startOperator(sandbox, { args });
  const status = await upgrade.reach('Succeeded').finally(() => successor.kill());
  expect(status).toMatchObject({ runId, fromVersion: '0.36.2' });
  expect(await sandbox.fleet()).toEqual(fleet);
  await expectCleanV1(sandbox, '1.14.1');
  for (const version of status.route) {
    const exported = await sandbox.cli([
      'backup',
      'export',
      `${runId}-${version}`,
      '--dir',
      join(sandbox.dir, version),
    ]);
    expect(exported).toMatchObject({ code: 0 });
  }
});
