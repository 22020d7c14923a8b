// The moves of test/e2e/nodes, on Karpenter's own chart and controller.
import { expect, it } from '@jest/globals';
import { addDaemonSet, AL2, canaryCatchesImage, firstWaveCatchesImage } from '../e2e/nodes/moves.ts';
import { MOVE_MS, oneResourceMovesAll } from '../e2e/nodes/moves.ts';
import { scenePerTest } from '../support/upgrade.ts';
import { podHistory } from './cluster.ts';
import { describeWithReal, REAL } from './folders.ts';

describeWithReal('1.14.1')('moving nodes', () => {
  const start = scenePerTest();

  it(
    'catches one bad image with the canary, and undoes another after the first wave',
    async () => {
      const scene = await start({ ...REAL, from: '1.14.1', kubernetes: '1.32', alias: AL2, nodes: 2 });
      await addDaemonSet(scene.sandbox);
      await canaryCatchesImage(scene, '60s');
      await firstWaveCatchesImage(scene);
      expect(podHistory(scene.sandbox)).toEqual({ standIns: [], panics: [] });
    },
    MOVE_MS,
  );

  it(
    'takes AL2 on 1.32 to AL2023 on 1.33',
    async () => {
      const scene = await start({ ...REAL, from: '1.14.1', kubernetes: '1.32', alias: AL2, nodes: 2 });
      await addDaemonSet(scene.sandbox);
      await oneResourceMovesAll(scene, { soak: '5s' });
      expect(podHistory(scene.sandbox)).toEqual({ standIns: [], panics: [] });
    },
    MOVE_MS,
  );
});
