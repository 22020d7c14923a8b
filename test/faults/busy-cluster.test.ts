import { test } from '@jest/globals';
import { BUSY_RUN_MS, busyCluster, DRIFTS_FLEET } from './busy-cluster.ts';

const upgrade = busyCluster();

test(
  'in a busy cluster, a healthy hop succeeds, and one that drifts the fleet is rolled back',
  async () => {
    await upgrade({ seed: 201, from: '1.3.8', to: '1.4.4' });
    await upgrade({ seed: 202, from: '1.4.4', to: '1.5.8' }, DRIFTS_FLEET);
  },
  BUSY_RUN_MS,
);
