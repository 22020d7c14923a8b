// What Karpenter's source implies about node images and a change of minor, checked against the real controller.
// Each test goes on from the one before. Every pool but `default` has a budget of 0, so its drifted nodes stay.
import { afterAll, beforeAll, expect, it } from '@jest/globals';
import { conditionOf, imageScene } from '../support/node-images.ts';
import { type Sandbox, startSandbox } from '../support/sandbox.ts';
import type { Status } from '../support/upgrade.ts';
import { deniedCalls, podHistory, podLogs } from './cluster.ts';
import { describeWithReal, REAL } from './folders.ts';

const PIN = 'al2023@v20260701';
const NEWER_PIN = 'al2023@v20260801';
const PIN_THAT_1_33_LACKS = 'al2023@v20250501';
const PIN_WITHOUT_NVIDIA_ON_1_33 = 'al2023@v20260601';
const KARPENTER = '/apis/apps/v1/namespaces/karpenter/deployments/karpenter';
const PODS = '/api/v1/namespaces/karpenter/pods';
const FIFTEEN_MINUTES = 900_000;

const NODE_CONFIG = `apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  kubelet:
    config:
      maxPods: 77
`;
const CLOUD_CONFIG = '#cloud-config\npackages: [jq]\n';

describeWithReal('1.14.1')('the real 1.14 controller', () => {
  let sandbox: Sandbox;
  let scene: ReturnType<typeof imageScene>;
  const fact = (name: string, test: () => Promise<void>) => it(name, test, 2 * FIFTEEN_MINUTES);
  const use = (name: string, alias: string) => scene.editClass(name, { amiSelectorTerms: [{ alias }] });
  const namesOf = async (name: string) => (await scene.classOf(name)).status.amis.map((ami: Status) => ami.name);
  const controllers = async () =>
    (await sandbox.list(PODS)).map(({ metadata, status }) => [metadata.uid, status.containerStatuses[0].restartCount]);

  /** Resolves with the class once `type` speaks of its present spec. */
  const reconciled = (name: string, type = 'AMIsReady') =>
    sandbox.waitFor(`${name} to be reconciled`, async () => {
      const found = await scene.classOf(name);
      return conditionOf(found, type).observedGeneration === found.metadata.generation && found;
    });

  async function instanceOf(pool: string) {
    const [{ status }] = await scene.claimsOf(pool);
    return (await sandbox.instances()).find(({ providerId }) => providerId === status.providerID)!;
  }

  beforeAll(async () => {
    // A leader exits when the API server is away for ten seconds, which on EKS it is not.
    const controller = { env: [{ name: 'DISABLE_LEADER_ELECTION', value: 'true' }] };
    const values = { logLevel: 'debug', replicas: 1, controller };
    sandbox = await startSandbox({ ...REAL, from: '1.14.1', kubernetes: '1.32', alias: PIN, nodes: 1, values });
    scene = imageScene(sandbox, { timeoutMs: FIFTEEN_MINUTES, intervalMs: 1000 });
    await sandbox.aws.removeImage({ family: 'al2023', release: 'v20260601', kubernetes: '1.33', variant: 'nvidia' });
    await scene.addDaemonSet('agent');
    const pools = {
      latest: { alias: 'al2023@latest' },
      al2: { alias: 'al2@v20251101' },
      lacking: { alias: PIN_THAT_1_33_LACKS, userData: CLOUD_CONFIG },
      partial: { alias: PIN_WITHOUT_NVIDIA_ON_1_33, userData: NODE_CONFIG, kubelet: { maxPods: 42 } },
      frozen: { alias: PIN },
      roll: { alias: PIN },
    };
    for (const [name, spec] of Object.entries(pools)) await scene.addPool(name, spec);
    for (const name of Object.keys(pools)) await scene.nodeOf(name);
  }, FIFTEEN_MINUTES);
  afterAll(() => sandbox?.stop());

  fact('launches the image of each pin, and its nodes run DaemonSets', async () => {
    expect(await scene.systemsOf('al2')).toEqual(['1.32 Amazon Linux 2']);
    expect(await scene.systemsOf('roll')).toEqual(['1.32 Amazon Linux 2023.7.20260701']);
    expect(await namesOf('roll')).toHaveLength(5);
    const node = await scene.nodeOf('roll');
    await sandbox.waitFor('the agent', async () => (await scene.podsOn(node, 'agent'))[0].status.phase === 'Running');
  });

  fact("puts its own NodeConfig after the user's, and takes a bare #cloud-config for one", async () => {
    const { userData, node } = await instanceOf('partial');
    expect(userData?.match(/maxPods: \d+/g)).toEqual(['maxPods: 77', 'maxPods: 42']);
    expect(node.maxPods).toBe(42);
    expect((await instanceOf('lacking')).userData).toMatch(/Content-Type: application\/node\.eks\.aws\s+#cloud-config/);
  });

  fact('launches a new pin at once, whatever the budget', async () => {
    await use('roll', NEWER_PIN);
    await scene.untilDrift('roll', ['AMIDrift']);
    await scene.scale('roll', 2);
    await scene.nodeOf('roll', 2);
    expect(await scene.systemsOf('roll')).toEqual([
      '1.32 Amazon Linux 2023.7.20260701',
      '1.32 Amazon Linux 2023.7.20260801',
    ]);
  });

  fact('drifts only the new nodes when the old pin is back', async () => {
    await use('roll', PIN);
    await scene.untilDrift('roll', [undefined, 'AMIDrift']);
  });

  fact('keeps the old images of a class that is edited to an unpublished pin, but is no longer Ready', async () => {
    const before = await namesOf('roll');
    await use('roll', 'al2023@v20260702');
    const edited = await reconciled('roll', 'Ready');
    expect(conditionOf(edited, 'Ready')).toMatchObject({ status: 'Unknown', reason: 'ReconcilingDependents' });
    const observedGeneration = edited.metadata.generation - 1;
    expect(conditionOf(edited, 'AMIsReady')).toMatchObject({ status: 'True', observedGeneration });
    expect(await namesOf('roll')).toEqual(before);
    await use('roll', PIN);
  });

  fact("tells an alias's ids apart only by architecture, so all of them together drift a node", async () => {
    const { status } = await scene.classOf('frozen');
    await scene.editClass('frozen', {
      amiFamily: 'AL2023',
      amiSelectorTerms: status.amis.map(({ id }: Status) => ({ id })),
    });
    await scene.untilDrift('frozen', ['AMIDrift']);
    expect(await namesOf('frozen')).toEqual([expect.stringContaining('nvidia'), expect.stringContaining('nvidia')]);
  });

  fact('sees no drift with the ids of the standard images and amiFamily', async () => {
    const standard = await sandbox.aws.images({
      family: 'al2023',
      release: 'v20260701',
      kubernetes: '1.32',
      variant: 'standard',
    });
    await scene.editClass('frozen', { amiSelectorTerms: standard.map(({ id }) => ({ id })) });
    await scene.untilDrift('frozen', [undefined]);
  });

  fact('keeps @latest when an image is released, and rolls when it restarts', async () => {
    const before = await namesOf('latest');
    await sandbox.aws.releaseImage('v20260815');
    // An edit that is not hashed makes it look the images up again.
    await scene.editClass('latest', { securityGroupSelectorTerms: [{ name: 'nodes' }] });
    await reconciled('latest');
    expect(await namesOf('latest')).toEqual(before);
    expect(await scene.driftOf('latest')).toEqual([undefined]);

    await sandbox.remove(PODS);
    await scene.untilDrift('latest', ['AMIDrift']);
  });

  fact('drifts a pinned node within 15 minutes of a new minor, and replaces one that no budget holds', async () => {
    await sandbox.waitFor('one controller', async () => (await controllers()).length === 1);
    const before = await controllers();
    await sandbox.setKubernetes('1.33');
    const moved = Date.now();
    await scene.untilDrift('partial', ['AMIDrift']);
    console.log(`Drift began ${Math.round((Date.now() - moved) / 1000)} s after the control plane had moved.`);
    await sandbox.waitFor(
      'the replacement',
      async () => String(await scene.systemsOf('default')) === '1.33 Amazon Linux 2023.7.20260701',
      { timeoutMs: FIFTEEN_MINUTES, intervalMs: 1000 },
    );
    console.log(`The node was replaced after ${Math.round((Date.now() - moved) / 1000)} s.`);
    expect(await controllers()).toEqual(before);
  });

  fact('drops the variants that the new minor lacks, and stays Ready', async () => {
    expect(
      (await namesOf('partial')).map((name: string) => /(standard|nvidia|neuron)-1\.\d+/.exec(name)?.[0]).sort(),
    ).toEqual(['neuron-1.33', 'standard-1.33', 'standard-1.33']);
    expect(conditionOf(await scene.classOf('partial'), 'Ready').status).toBe('True');
  });

  fact('stays Ready on a pin that the new minor lacks, and launches the old image', async () => {
    const logged = () => /failed to discover any AMIs for alias.*al2023@v20250501/.test(podLogs(sandbox));
    await sandbox.waitFor('the failed look-up', logged, { timeoutMs: FIFTEEN_MINUTES, intervalMs: 2000 });
    await scene.scale('lacking', 2);
    await scene.nodeOf('lacking', 2);
    expect(new Set(await scene.systemsOf('lacking'))).toEqual(new Set(['1.32 Amazon Linux 2023.7.20250501']));
    expect(conditionOf(await scene.classOf('lacking'), 'Ready').status).toBe('True');
    expect(await scene.driftOf('lacking')).toEqual([undefined, undefined]);
  });

  fact('refuses an AL2 alias on 1.33, and leaves its nodes and those of ids alone', async () => {
    await scene.untilClass('al2', 'AMIsReady', { status: 'False', reason: 'UnsupportedAlias' });
    await scene.untilClass('al2', 'Ready', { status: 'False' });
    expect([await scene.driftOf('al2'), await scene.driftOf('frozen')]).toEqual([[undefined], [undefined]]);
  });

  fact('follows a control plane that goes back', async () => {
    await scene.holdDefaultPool();
    await sandbox.setKubernetes('1.32');
    await sandbox.remove(PODS);
    await scene.untilDrift('partial', [undefined]);
    await scene.untilDrift('default', ['AMIDrift']);
    await scene.untilClass('al2', 'Ready', { status: 'True' });
  });

  fact('never registers a node whose image does not join', async () => {
    await sandbox.setNodeFaults({ neverJoin: [NEWER_PIN] });
    await scene.addPool('absent', { alias: NEWER_PIN });
    await sandbox.waitFor('the launch', async () => (await scene.claimsOf('absent'))[0].status.providerID);
    await scene.scale('frozen', 2);
    await scene.nodeOf('frozen', 2);
    expect(conditionOf((await scene.claimsOf('absent'))[0], 'Registered').status).toBe('Unknown');
  });

  fact('drifts nodes when it starts with another CA bundle', async () => {
    const env = [{ name: 'CLUSTER_CA_BUNDLE', value: btoa(sandbox.api.ca.repeat(2)) }];
    const template = { spec: { containers: [{ name: 'controller', env }] } };
    await sandbox.patch(KARPENTER, { spec: { template } }, 'strategic-merge');
    for (const pool of ['partial', 'al2']) await scene.untilDrift(pool, ['NodeClassDrift']);
  });

  fact('was denied nothing, and never panicked', async () => {
    expect(await deniedCalls(sandbox)).toEqual([]);
    expect(podHistory(sandbox)).toEqual({ standIns: [], panics: [] });
  });
});
