// Moves of nodes to another image or minor, as they must go with the stand-in and with the real controller.
import { expect } from '@jest/globals';
import { expectReplaced, karpenterNodes, watchFleet, WORKLOAD_PODS } from '../../support/fleet-watch.ts';
import type { Sandbox } from '../../support/sandbox.ts';
import { AT_REST, conditionOf, type Scene, type Status } from '../../support/upgrade.ts';
import { heldNodes, probeParts } from '../upgrade/world.ts';

export const CLASS = '/apis/karpenter.k8s.aws/v1/ec2nodeclasses/default';
export const AL2 = 'al2@v20251101';
export const [NEVER_JOINS, CRASHES, GOOD] = ['al2023@v20260101', 'al2023@v20260201', 'al2023@v20260301'];
export const MOVE_MS = 1_500_000;

export const imageOf = (alias: string) => ({ family: alias.split('@')[0]!, release: alias.split('@')[1]! });
export const imageSpec = (alias: string, more: object = {}) => ({ images: [{ class: 'default', alias }], ...more });
export const stepOf = ({ steps }: Status, name: string) => steps?.findLast((step: Status) => step.name === name);

const uidsOf = (objects: Status[]) => objects.map(({ metadata }) => metadata.uid).sort();
const systemsOf = (nodes: Status[]) => [...new Set(nodes.map(({ status }) => status.nodeInfo.osImage))];
export const kubeletsOf = (nodes: Status[]) =>
  nodes.map(({ status }) => /1\.\d+/.exec(status.nodeInfo.kubeletVersion)![0]).sort();

/** Real controllers take minutes, which is longer than `upgrade.until` waits. */
export async function until({ sandbox, upgrade }: Scene, what: string, test: (status: Status) => unknown) {
  const look = async () => {
    const { metadata, status } = await upgrade.read();
    const isFresh = status.observedGeneration === metadata.generation;
    if (isFresh && !test(status) && !AT_REST.includes(status.phase)) throw new Error(status.message);
    return isFresh && status;
  };
  const status = await sandbox.waitFor(what, look, { timeoutMs: MOVE_MS - 100_000, intervalMs: 300 });
  if (!test(status)) throw new Error(`Never saw ${what}. ${status.phase}: ${status.message}`);
  return status;
}

export const reach = (scene: Scene, phase: string) => until(scene, phase, (status) => status.phase === phase);
export const waitsFor = (scene: Scene, reason: string) =>
  until(scene, reason, (status) => conditionOf(status, 'Ready').reason === reason);

/** It tolerates no taint, so it runs on a canary only if that is opened to it. */
export async function addDaemonSet(sandbox: Sandbox) {
  const labels = { app: 'agent' };
  const template = { metadata: { labels }, spec: { containers: [{ name: 'main', image: 'pause' }] } };
  const metadata = { name: 'agent', namespace: 'default' };
  const spec = { selector: { matchLabels: labels }, template };
  await sandbox.apply({ apiVersion: 'apps/v1', kind: 'DaemonSet', metadata, spec });
}

async function expectNothingLeft(sandbox: Sandbox) {
  expect([await heldNodes(sandbox), await probeParts(sandbox)]).toEqual([[], []]);
  const classes = await sandbox.list('/apis/karpenter.k8s.aws/v1/ec2nodeclasses');
  expect(classes.map(({ metadata }) => metadata.name)).toEqual(['default']);
  expect((await karpenterNodes(sandbox)).filter(({ spec }) => spec.unschedulable)).toEqual([]);
}

export async function canaryCatchesImage(scene: Scene, timeout: string) {
  const { sandbox, upgrade } = scene;
  const [fleet, { metadata }] = [await sandbox.fleet(), await sandbox.get(CLASS)];
  await sandbox.setNodeFaults({ neverJoin: [imageOf(NEVER_JOINS)] });
  await upgrade.apply({ nodes: imageSpec(NEVER_JOINS), verify: { soak: '0s', timeout } });
  const status = await reach(scene, 'RolledBack');

  expect(conditionOf(status, 'Stalled').reason).toBe('CanaryFailed');
  expect(status.message).toMatch(/Rolled back the hop to default=al2023@v20260101.*has not joined the cluster/);
  expect((await sandbox.get(CLASS)).metadata.generation).toBe(metadata.generation);
  expect(await sandbox.fleet()).toEqual(fleet);
  await expectNothingLeft(sandbox);
}

export async function firstWaveCatchesImage(scene: Scene) {
  const { sandbox, upgrade } = scene;
  const [before, { spec }] = [await karpenterNodes(sandbox), await sandbox.get(CLASS)];
  await sandbox.setNodeFaults({ crashLoops: [{ image: imageOf(CRASHES), labels: { app: 'workload' } }] });
  const stopWatching = await watchFleet(sandbox);
  await upgrade.apply({ nodes: imageSpec(CRASHES), verify: { soak: '0s', failAfter: '3s' } });
  const status = await reach(scene, 'RolledBack');

  expect(conditionOf(status, 'Stalled').reason).toBe('WorkloadUnhealthy');
  expect(status.message).toMatch(/Deployment default\/workload: It fails on the new image.*CrashLoopBackOff/);
  expect(stepOf(status, 'LaunchCanary').message).toMatch(/became Ready with 1 DaemonSet pod/);
  expect((await sandbox.get(CLASS)).spec).toEqual(spec);
  const nodes = await karpenterNodes(sandbox);
  expect(systemsOf(nodes)).toEqual(systemsOf(before));
  expect(uidsOf(nodes).filter((uid) => uidsOf(before).includes(uid)).length).toBeGreaterThanOrEqual(before.length - 1);
  await sandbox.waitFor('the workload to recover', async () => {
    const { status: workload } = await sandbox.get('/apis/apps/v1/namespaces/default/deployments/workload');
    return workload.readyReplicas === sandbox.options.nodes;
  });
  expect(stopWatching().fewestPods).toBe(sandbox.options.nodes - 1);
  await expectNothingLeft(sandbox);
}

/** From AL2 on 1.32 to AL2023 on 1.33, with the newest Karpenter. */
export async function oneResourceMovesAll(scene: Scene, verify: object) {
  const { sandbox, upgrade } = scene;
  const count = sandbox.options.nodes;
  let stopWatching = await watchFleet(sandbox);
  await upgrade.apply({ kubernetes: { version: '1.33', bake: '1h' }, nodes: imageSpec(GOOD), verify });
  const waiting = await waitsFor(scene, 'AwaitingOwner');
  expect(stopWatching().fewestPods).toBe(count - 1);
  expect([waiting.currentVersion, waiting.pendingChange.summary]).toEqual([
    '1.14.1',
    'Upgrade the control plane to 1.33',
  ]);
  const [before, fleet] = [await karpenterNodes(sandbox), await sandbox.fleet()];
  expect([systemsOf(before), kubeletsOf(before)]).toEqual([
    ['Amazon Linux 2023.7.20260301'],
    Array(count).fill('1.32'),
  ]);
  expect((await sandbox.cli(['status', '--changes'])).stdout).toContain('Upgrade the control plane to 1.33, with the');

  await sandbox.setKubernetes('1.33');
  stopWatching = await watchFleet(sandbox);
  await waitsFor(scene, 'Baking');
  await untilAllDrift(sandbox);
  await new Promise((resolve) => setTimeout(resolve, 25_000));
  expect(await sandbox.fleet()).toEqual(fleet);

  await upgrade.edit({ kubernetes: { bake: '1s' } });
  const done = await reach(scene, 'Succeeded');
  expect(done.message).toBe(`Karpenter runs 1.14.1. The nodes have moved to default=${GOOD}, Kubernetes 1.33.`);
  expect(stopWatching()).toMatchObject({ fewestPods: count - 1, mostCordoned: 1 });
  await expectReplaced(sandbox, before);
  expect(kubeletsOf(await karpenterNodes(sandbox))).toEqual(Array(count).fill('1.33'));
  expect(await sandbox.list(WORKLOAD_PODS)).toHaveLength(count);
  await expectNothingLeft(sandbox);
}

/** From then on, only the hold keeps the nodes. */
export function untilAllDrift(sandbox: Sandbox) {
  const isDrifted = ({ status }: Status) => status.conditions.some(({ reason }: Status) => reason === 'AMIDrift');
  const haveDrifted = async () => (await sandbox.list('/apis/karpenter.sh/v1/nodeclaims')).every(isDrifted);
  return sandbox.waitFor('every node to drift', haveDrifted, { timeoutMs: 900_000, intervalMs: 1000 });
}
