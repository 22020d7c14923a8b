// These move a real control plane between two minors, whose programs they install.
import { expect, test } from '@jest/globals';
import { expectReplaced, karpenterNodes } from '../../support/fleet-watch.ts';
import { conditionOf, scenePerTest, type Scene } from '../../support/upgrade.ts';
import { heldNodes } from '../upgrade/world.ts';
import { addDaemonSet, AL2, GOOD, imageOf, imageSpec, kubeletsOf, MOVE_MS } from './moves.ts';
import { oneResourceMovesAll, reach, untilAllDrift, waitsFor } from './moves.ts';

const start = scenePerTest();
const verify = { soak: '1s', failAfter: '3s' };
const ON_AL2023 = { from: '1.14.1', kubernetes: '1.32', alias: GOOD, nodes: 2 };

async function moveControlPlane(scene: Scene, bake: string) {
  await scene.upgrade.apply({ kubernetes: { version: '1.33', bake }, verify });
  await waitsFor(scene, 'AwaitingOwner');
  await scene.sandbox.setKubernetes('1.33');
}

test(
  'one resource takes 1.2 with AL2 on 1.32 to 1.14 with AL2023 on 1.33',
  async () => {
    const scene = await start({ from: '1.2.8', kubernetes: '1.32', alias: AL2 });
    await addDaemonSet(scene.sandbox);
    const { stdout, code } = await scene.sandbox.cli(['plan', '--to-kubernetes', '1.33']);
    expect([code, stdout]).toEqual([2, expect.stringContaining('spec.nodes.images')]);
    await oneResourceMovesAll(scene, verify);
  },
  MOVE_MS,
);

test(
  'a control plane that goes back in the bake costs no old node, and the nodes that got ahead follow it',
  async () => {
    const scene = await start(ON_AL2023);
    const { sandbox } = scene;
    const before = (await karpenterNodes(sandbox)).map(({ metadata }) => metadata.uid);
    await moveControlPlane(scene, '1h');
    await untilAllDrift(sandbox);
    await sandbox.patch('/apis/apps/v1/namespaces/default/deployments/workload', { spec: { replicas: 3 } });
    await sandbox.waitFor('a third node', async () => (await heldNodes(sandbox)).length === 3);
    expect(kubeletsOf(await karpenterNodes(sandbox))).toEqual(['1.32', '1.32', '1.33']);

    await sandbox.setKubernetes('1.32');
    expect(conditionOf(await reach(scene, 'RolledBack'), 'Stalled').reason).toBe('ControlPlaneWentBack');
    const nodes = await karpenterNodes(sandbox);
    expect(kubeletsOf(nodes)).toEqual(['1.32', '1.32', '1.32']);
    expect(nodes.map(({ metadata }) => metadata.uid)).toEqual(expect.arrayContaining(before));
    expect(await heldNodes(sandbox)).toEqual([]);
  },
  MOVE_MS,
);

test(
  'a workload that fails on the new minor stops the waves, and a deletion leaves the rest held for the next run',
  async () => {
    const scene = await start(ON_AL2023);
    const { sandbox, upgrade } = scene;
    const before = await karpenterNodes(sandbox);
    const image = { ...imageOf(GOOD), kubernetes: '1.33' };
    await sandbox.setNodeFaults({ crashLoops: [{ image, labels: { app: 'workload' } }] });
    await moveControlPlane(scene, '0s');
    expect(conditionOf(await reach(scene, 'Failed'), 'Stalled').reason).toBe('WorkloadUnhealthy');

    await upgrade.remove();
    const [old] = (await karpenterNodes(sandbox)).filter((node) => kubeletsOf([node])[0] === '1.32');
    expect(await heldNodes(sandbox)).toContain(old.metadata.name);
    await sandbox.setNodeFaults({});
    await upgrade.apply({ kubernetes: { version: '1.33', bake: '0s' }, verify });
    expect((await reach(scene, 'Succeeded')).route).toEqual([]);
    await expectReplaced(sandbox, before);
  },
  MOVE_MS,
);

test(
  'AL2 on 1.33 changes before Karpenter passes 1.5',
  async () => {
    const scene = await start({ from: '1.5.8', kubernetes: '1.32', alias: AL2, nodes: 1 });
    await scene.sandbox.waitFor('the operator to lead', () => scene.operator.logs().includes('Leading'));
    await scene.sandbox.setKubernetes('1.33');
    await scene.upgrade.apply({ targetVersion: '1.14', nodes: imageSpec(GOOD), verify });
    const { steps } = await reach(scene, 'Succeeded');
    expect([...new Set(steps.map(({ hop }) => hop))]).toEqual([`default=${GOOD}`, '1.14.1']);
  },
  MOVE_MS,
);
