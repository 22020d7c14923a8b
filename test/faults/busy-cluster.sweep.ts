import { describe, test } from '@jest/globals';
import { BUSY_RUN_MS, busyCluster, CANNOT_LAUNCH, CRASH_LOOP, DRIFTS_FLEET, WEBHOOK_HANGS } from './busy-cluster.ts';

/** Each is one cluster, and each move from a release to the next is one run. Some take several hops. */
const JOURNEYS = [
  '0.36.2 0.36.9 0.37.8 1.0.14 1.1.10 1.2.8 1.3.8 1.4.4 1.5.8 1.6.8 1.7.6 1.8.8 1.9.2 1.11.3 1.12.2 1.14.1',
  '0.34.0 0.34.13 0.35.12 1.0.14 1.14.1',
  '0.37.8 1.14.1',
];

const RUNS = JOURNEYS.map((journey) => journey.split(' '))
  .flatMap((stops) => stops.slice(1).map((to, index) => ({ from: stops[index]!, to })))
  .map((run, index) => ({ ...run, seed: index + 1 }));

const PLANTED = [
  { from: '1.3.8', to: '1.4.4', fault: CRASH_LOOP },
  { from: '1.3.8', to: '1.14.1', fault: CANNOT_LAUNCH },
  { from: '1.3.8', to: '1.5.8', fault: DRIFTS_FLEET },
  { from: '0.36.2', to: '0.36.9', fault: WEBHOOK_HANGS },
].map((run, index) => ({ ...run, seed: 101 + index }));

describe('a busy cluster', () => {
  const upgrade = busyCluster();
  for (const run of RUNS)
    test(`seed ${run.seed}: ${run.from} reaches ${run.to}`, async () => void (await upgrade(run)), BUSY_RUN_MS);
  for (const { fault, ...run } of PLANTED)
    test(`planted: ${run.to} ${fault.name}`, async () => void (await upgrade(run, fault)), BUSY_RUN_MS);
});
