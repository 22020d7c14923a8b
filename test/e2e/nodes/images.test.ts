// One sandbox: each test starts from where the last one ended.
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { expectReplaced, karpenterNodes, watchFleet } from '../../support/fleet-watch.ts';
import { conditionOf, startScene, type Scene } from '../../support/upgrade.ts';
import { addDaemonSet, AL2, canaryCatchesImage, firstWaveCatchesImage, GOOD, reach, stepOf } from './moves.ts';

let scene: Scene;
beforeAll(async () => {
  scene = await startScene({ from: '1.14.1', alias: AL2, nodes: 2 });
  await addDaemonSet(scene.sandbox);
});
afterAll(() => scene.stop());

test('an image whose nodes never join is caught by the canary', () => canaryCatchesImage(scene, '8s'));

test('a good image goes out in waves, with a pause after the first', async () => {
  const { sandbox, upgrade } = scene;
  await upgrade.remove();
  const before = await karpenterNodes(sandbox);
  const stopWatching = await watchFleet(sandbox);
  const options = ['--image', `default=${GOOD}`, '--pause-after-first-wave', '--soak', '0s'];
  const started = await sandbox.cli(['start', ...options, '--yes']);
  expect(started.stdout).toContain(`Hop 1 of 1: default=${GOOD}`);
  expect(started.stdout).toContain('Wave 1, 1/2 nodes replaced. The next wave needs approval');
  expect((await upgrade.read()).status).toMatchObject({ phase: 'Waiting', route: [] });

  expect((await sandbox.cli(['approve'])).stdout).toContain(`may go on with the waves of default=${GOOD}`);
  const done = await reach(scene, 'Succeeded');
  expect(stepOf(done, 'MoveNodes').message).toBe('2/2 nodes replaced');
  expect(conditionOf(done, 'NodeImagesUpdated').status).toBe('True');
  expect(stopWatching()).toEqual({ fewestPods: 1, fewestOpenNodes: 2, mostCordoned: 1 });
  await expectReplaced(sandbox, before);
  expect((await sandbox.cli(['plan', ...options])).stdout).toContain('nothing to do');
  await upgrade.remove();
});

test('an image on which a workload crash-loops is caught in the first wave, and undone', () =>
  firstWaveCatchesImage(scene));
