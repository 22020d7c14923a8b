// The busy cluster, while its nodes move to another image and to the next minor.
import { describe, expect, test } from '@jest/globals';
import { imageOf, imageSpec, kubeletsOf } from '../e2e/nodes/moves.ts';
import type { Sandbox } from '../support/sandbox.ts';
import { BUSY_RUN_MS, busyCluster, type Move, type PlantedFault } from './busy-cluster.ts';
import { GUARDED, KARPENTER_NODES, POOL, STEADY } from './noise.ts';

const RELEASE = { from: '1.14.1', to: '1.14.1' };

async function nodesOf(sandbox: Sandbox, isWanted: (pool: string) => boolean) {
  const nodes = await sandbox.list(KARPENTER_NODES);
  return nodes.filter(({ metadata }) => isWanted(metadata.labels[POOL]) && !metadata.deletionTimestamp);
}

/** The protected pool has this class too, so the waves must wait until the noise has taken its old nodes. */
const toImage = (alias: string): Move => ({
  name: alias,
  spec: { nodes: imageSpec(alias) },
  holds: 'default',
  async expectMoved(sandbox) {
    const nodes = await nodesOf(sandbox, (pool) => ['default', GUARDED].includes(pool));
    const systems = new Set(nodes.map(({ status }) => status.nodeInfo.osImage));
    expect([...systems]).toEqual([`Amazon Linux 2023.7.${alias.slice(-8)}`]);
  },
});

function toMinor(version: string): Move {
  let hasMoved = false;
  return {
    name: `Kubernetes ${version}`,
    spec: { kubernetes: { version, bake: '10s' }, nodes: { maxUnavailable: '50%' } },
    holds: STEADY,
    async attend(sandbox, { pendingChange, currentStep }, noise) {
      // A class that follows the latest image would never catch up with a release every few seconds.
      if (currentStep === 'MoveNodes') delete noise.kinds['an image is released'];
      if (hasMoved || !pendingChange) return;
      hasMoved = true;
      await sandbox.setKubernetes(version);
    },
    async expectMoved(sandbox) {
      expect([...new Set(kubeletsOf(await nodesOf(sandbox, (pool) => pool !== STEADY)))]).toEqual([version]);
    },
  };
}

const BAD = 'al2023@v20260601';
const PLANTED: PlantedFault[] = [
  {
    name: 'never joins',
    reason: /^CanaryFailed .*has not joined/s,
    isCaughtByCanary: true,
    plant: (sandbox) => sandbox.setNodeFaults({ neverJoin: [imageOf(BAD)] }),
  },
  {
    name: 'crashes the workload',
    reason: /^WorkloadUnhealthy .*default\/workload/s,
    plant: (sandbox) => sandbox.setNodeFaults({ crashLoops: [{ image: imageOf(BAD), labels: { app: 'workload' } }] }),
  },
];

describe('a busy cluster on its way to another image', () => {
  const upgrade = busyCluster({ alias: 'al2@v20251101', kubernetes: '1.32' });
  const moves = [toImage('al2023@v20260101'), toImage('al2023@v20260201')];
  for (const [index, move] of moves.entries()) {
    const run = { ...RELEASE, seed: 201 + index, move };
    test(`seed ${run.seed}: ${move.name}`, async () => void (await upgrade(run)), BUSY_RUN_MS);
  }
  for (const [index, fault] of PLANTED.entries()) {
    const run = { ...RELEASE, seed: 211 + index, move: toImage(BAD) };
    test(`planted: an image that ${fault.name}`, async () => void (await upgrade(run, fault)), BUSY_RUN_MS);
  }
});

describe('a busy cluster on its way to the next minor', () => {
  const upgrade = busyCluster({ alias: 'al2023@latest', kubernetes: '1.32' });
  const run = { ...RELEASE, seed: 203, move: toMinor('1.33') };
  test(`seed ${run.seed}: ${run.move.name}`, async () => void (await upgrade(run)), BUSY_RUN_MS);
});
