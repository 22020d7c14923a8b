// The busy cluster of test/faults, on Karpenter's own charts and controllers.
import { expect, it } from '@jest/globals';
import { BUSY_RUN_MS, busyCluster } from '../faults/busy-cluster.ts';
import { podHistory } from './cluster.ts';
import { describeWithReal, REAL } from './folders.ts';

describeWithReal(
  '0.37.8',
  '1.0.14',
  '1.14.1',
)('a busy cluster', () => {
  const upgrade = busyCluster(REAL);

  it(
    'goes from 0.37.8 to 1.14 with no rollback and no lost protection',
    async () => {
      // A real launch takes ten seconds and more, so nodes need longer to come and go.
      const sandbox = await upgrade({ seed: 1, from: '0.37.8', to: '1.14.1', pauseMs: 3000 });
      expect(podHistory(sandbox)).toEqual({ standIns: [], panics: [] });
    },
    BUSY_RUN_MS,
  );
});
