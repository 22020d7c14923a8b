// Node images and the control plane's minor, under the stand-in. Each test goes on from the one before.
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { PROJECT_ROOT } from '../sandbox/layout.ts';
import { run } from '../sandbox/programs.ts';
import { conditionOf, imageScene } from '../support/node-images.ts';
import { type Sandbox, startSandbox } from '../support/sandbox.ts';

const AL2 = 'al2@v20251101';
const GOOD = 'al2023@v20260701';
const BAD = 'al2023@v20260801';

let sandbox: Sandbox;
let scene: ReturnType<typeof imageScene>;

beforeAll(async () => {
  sandbox = await startSandbox({ from: '1.2.8', kubernetes: '1.32', alias: AL2, nodes: 1 });
  scene = imageScene(sandbox);
  await scene.holdDefaultPool();
  await scene.addDaemonSet('agent');
});
afterAll(() => sandbox.stop());

const moveTo = (minor: string) =>
  run(process.execPath, [join(PROJECT_ROOT, 'test/sandbox/cli.ts'), 'kubernetes', sandbox.dir, minor], sandbox);
const stateOfAgentOn = async (node: string) => {
  const [pod] = await scene.podsOn(node, 'agent');
  const [container] = pod?.status.containerStatuses ?? [];
  return container && (container.ready ? 'Ready' : container.state.waiting.reason);
};

test('a node reports the kubelet and the system of its image', async () => {
  expect(await scene.systemsOf('default')).toEqual(['1.32 Amazon Linux 2']);
});

test('a node of an image that never joins has an instance and no Node', async () => {
  await sandbox.setNodeFaults({ neverJoin: [BAD] });
  await scene.addPool('absent', { alias: BAD });
  await scene.addPool('good', { alias: GOOD });
  await scene.nodeOf('good');

  const [claim] = await scene.claimsOf('absent');
  expect(claim.status.providerID).toBeDefined();
  expect(await scene.systemsOf('absent')).toEqual([]);
  await scene.removePool('absent');
});

test("a DaemonSet's pod crash-loops on the nodes of one image, until the fault is cleared", async () => {
  const [good, old] = [await scene.nodeOf('good'), await scene.nodeOf('default')];
  await sandbox.waitFor('the agent', async () => (await stateOfAgentOn(good)) === 'Ready');
  await sandbox.setNodeFaults({ crashLoops: [{ image: GOOD, daemonSet: 'agent' }] });
  await sandbox.waitFor('the crash', async () => (await stateOfAgentOn(good)) === 'CrashLoopBackOff');
  expect(await stateOfAgentOn(old)).toBe('Ready');
  expect(conditionOf((await scene.podsOn(good, 'good'))[0], 'Ready').status).toBe('True');

  await sandbox.setNodeFaults({});
  await sandbox.waitFor('the recovery', async () => (await stateOfAgentOn(good)) === 'Ready');
});

test('user data drifts a node, and so does another pin', async () => {
  await scene.editClass('good', { userData: 'echo' });
  await scene.untilDrift('good', ['NodeClassDrift']);
  await scene.editClass('good', { userData: null, amiSelectorTerms: [{ alias: BAD }] });
  await scene.untilDrift('good', ['AMIDrift']);
  await scene.editClass('good', { amiSelectorTerms: [{ alias: GOOD }] });
  await scene.untilDrift('good', [undefined]);
});

test('a class that is edited to an unpublished pin keeps its images, and is not Ready', async () => {
  const { amis } = (await scene.classOf('good')).status;
  await scene.editClass('good', { amiSelectorTerms: [{ alias: 'al2023@v20260702' }] });
  await scene.untilClass('good', 'Ready', { status: 'Unknown', reason: 'ReconcilingDependents' });
  await scene.untilClass('good', 'AMIsReady', { status: 'True' });
  expect((await scene.classOf('good')).status.amis).toEqual(amis);
});

test("ids are told apart only by architecture, so all of an alias's drift a node and its standard ones do not", async () => {
  const use = async (variants: object) => {
    const images = await sandbox.aws.images({
      family: 'al2023',
      release: 'v20260701',
      kubernetes: '1.32',
      ...variants,
    });
    await scene.editClass('good', { amiFamily: 'AL2023', amiSelectorTerms: images.map(({ id }) => ({ id })) });
  };
  await use({});
  await scene.untilDrift('good', ['AMIDrift']);
  await use({ variant: 'standard' });
  await scene.untilDrift('good', [undefined]);
  await scene.editClass('good', { amiFamily: null, amiSelectorTerms: [{ alias: GOOD }] });
});

test('the command moves one minor at a time', async () => {
  expect(await moveTo('1.34')).toMatchObject({ code: 1, stderr: expect.stringContaining('to 1.31 or 1.33') });
});

test('on the next minor a published pin drifts its nodes, and AL2 is left as it is before 1.6', async () => {
  const { status } = await scene.classOf('default');
  const before = await sandbox.fleet();
  expect(await moveTo('1.33')).toMatchObject({ code: 0 });

  expect(await scene.minors()).toEqual({ apiServer: '1.33', eks: '1.33' });
  await scene.untilDrift('good', ['AMIDrift']);
  expect((await scene.classOf('default')).status).toEqual(status);
  expect(await sandbox.fleet()).toEqual(before);
  await scene.addPool('next', { alias: GOOD });
  await scene.scale('workload', 2);
  await Promise.all([scene.nodeOf('next'), scene.nodeOf('default', 2)]);
  expect(await scene.systemsOf('default')).toEqual(['1.32 Amazon Linux 2', '1.32 Amazon Linux 2']);
  expect(await scene.systemsOf('next')).toEqual(['1.33 Amazon Linux 2023.7.20260701']);
});

test('from 1.6 an AL2 alias is not Ready on 1.33', async () => {
  const chart = join(sandbox.env.KARPENTER_UPGRADE_MIRROR!, '1.6.8', 'karpenter.tgz');
  await sandbox.helm('upgrade', 'karpenter', chart, '--namespace', 'karpenter', '--reset-then-reuse-values');
  await scene.untilClass('default', 'AMIsReady', { status: 'False', reason: 'UnsupportedAlias' });
  await scene.untilClass('default', 'Ready', { status: 'False' });
});

test('the control plane goes back, and the drift follows it', async () => {
  await sandbox.setKubernetes('1.32');
  expect(await scene.minors()).toEqual({ apiServer: '1.32', eks: '1.32' });
  await scene.untilClass('default', 'Ready', { status: 'True' });
  await scene.untilDrift('good', [undefined]);
  await scene.untilDrift('next', ['AMIDrift']);
});

test('a node can stay NotReady, and a pod can crash after it was Ready', async () => {
  await sandbox.setNodeFaults({
    neverReady: [BAD],
    crashLoops: [{ image: GOOD, labels: { app: 'late' }, afterMs: 3000 }],
  });
  await scene.addPool('unready', { alias: BAD });
  await scene.addPool('late', { alias: GOOD });
  const node = await scene.nodeOf('late');
  const containerOf = async () => (await scene.podsOn(node, 'late'))[0].status.containerStatuses[0];
  const { lastState } = await sandbox.waitFor('the crash', async () => {
    const container = await containerOf();
    return container.restartCount > 0 && container;
  });
  const { startedAt, finishedAt } = lastState.terminated;
  expect(Date.parse(finishedAt) - Date.parse(startedAt)).toBeGreaterThanOrEqual(2000);

  const claim = await sandbox.waitFor('the Node', async () =>
    (await scene.claimsOf('unready')).find(({ status }) => status?.nodeName),
  );
  expect(conditionOf(await sandbox.get(`/api/v1/nodes/${claim.status.nodeName}`), 'Ready').status).toBe('False');
  expect(conditionOf(claim, 'Initialized').status).toBe('Unknown');
});

test("Karpenter's own hosts have the version of their node group", async () => {
  await sandbox.aws.setEks({ nodegroups: [{ nodegroupName: 'system', version: '1.31' }] });
  await sandbox.waitFor('the kubelet', async () =>
    (await sandbox.get('/api/v1/nodes/system-a')).status.nodeInfo.kubeletVersion.startsWith('v1.31.'),
  );
});
