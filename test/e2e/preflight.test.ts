import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { API_VERSION, KIND } from '../../src/api/resource.ts';
import { startScene, type Scene, type Status } from '../support/upgrade.ts';

const POOLS = '/apis/karpenter.sh/v1beta1/nodepools';
const CLASSES = '/apis/karpenter.k8s.aws/v1beta1/ec2nodeclasses';
const SERVICE = '/api/v1/namespaces/karpenter/services/karpenter';
const CRD = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions/nodepools.karpenter.sh';

let scene: Scene;
let edits = 0;

beforeAll(async () => {
  scene = await startScene({ from: '0.37.8', nodes: 2, values: { settings: { featureGates: { drift: false } } } });
});
afterAll(async () => {
  await scene?.operator.kill();
  await scene?.stop();
});

/** Each call changes the spec, so that the answer is a fresh one. */
async function dryRun(targetVersion = '1.0'): Promise<Status> {
  await scene.upgrade.apply({ targetVersion, dryRun: true, verify: { timeout: `${(edits += 1)}h` } });
  return scene.upgrade.until('a verdict', ({ phase }) => ['Planned', 'Blocked'].includes(phase));
}

const obstaclesOf = ({ findings }: Status) =>
  findings
    .filter(({ severity }: Status) => severity !== 'Warning')
    .map(({ code }: Status) => code)
    .sort();
const findingOf = ({ findings }: Status, code: string) => findings.find((finding: Status) => finding.code === code);

/** Runs the kubectl lines of a remedy, split as a shell would split them. */
async function paste(remedy: string) {
  for (const line of remedy.split('\n').filter((text) => text.startsWith('kubectl '))) {
    const words = [...line.matchAll(/'([^']*)'|\S+/g)].map(([word, quoted]) => quoted ?? word);
    await scene.sandbox.kubectl(...words.slice(1));
  }
}

test('no controller, several, and one of no known release each get their own cause', async () => {
  const { sandbox } = scene;
  const causeIn = async (karpenter: object) => {
    const stdin = JSON.stringify({ apiVersion: API_VERSION, kind: KIND, spec: { targetVersion: '1.0', karpenter } });
    const { findings } = JSON.parse((await sandbox.cli(['plan', '-f', '-', '-o', 'json'], { stdin })).stdout);
    expect(findings).toMatchObject([{ code: 'KarpenterNotFound', severity: 'Blocker' }]);
    return findings[0].message;
  };
  expect(await causeIn({ namespace: 'default' })).toContain("No Deployment runs Karpenter's controller");

  const { metadata, spec } = await sandbox.get('/apis/apps/v1/namespaces/karpenter/deployments/karpenter');
  spec.template.spec.containers[0].image = 'registry.example/karpenter/controller:latest';
  const deployments = '/apis/apps/v1/namespaces/default/deployments';
  await sandbox.post(deployments, {
    metadata: { name: 'twin', labels: metadata.labels },
    spec: { ...spec, replicas: 0 },
  });
  expect(await causeIn({})).toContain('It has several Karpenter controllers');
  expect(await causeIn({ namespace: 'default' })).toContain('does not say which release it is');
  await sandbox.remove(`${deployments}/twin`);
});

test("a LimitRange that would refuse the probe's pod blocks before anything is written", async () => {
  const path = '/api/v1/namespaces/karpenter-upgrade/limitranges';
  const limits = [{ type: 'Container', min: { cpu: '25m' } }];
  await scene.sandbox.post(path, { metadata: { name: 'floor' }, spec: { limits } });
  const status = await dryRun();
  await scene.sandbox.remove(`${path}/floor`);

  expect(obstaclesOf(status)).toEqual(['WriteRefused']);
  expect(findingOf(status, 'WriteRefused').message).toMatch(/probe's Pod.*minimum cpu usage/);
  expect(findingOf(status, 'DryRunInconclusive')).toBeUndefined();
});

test('a misaddressed webhook blocks, and its remedy leaves a cluster with no obstacle', async () => {
  const clientConfig = { service: { namespace: 'kube-system' } };
  await scene.sandbox.patch(CRD, { spec: { conversion: { webhook: { clientConfig } } } });
  const blocked = await dryRun();
  expect(obstaclesOf(blocked)).toEqual(['ConversionBroken']);

  await paste(findingOf(blocked, 'ConversionBroken').remedy);
  await scene.sandbox.waitFor('conversion', () => scene.sandbox.get('/apis/karpenter.sh/v1/nodepools/default'));
  const mended = await dryRun();
  expect(obstaclesOf(mended)).toEqual([]);
  expect(mended.phase).toBe('Planned');
});

test('a webhook that does not answer is traced to a NetworkPolicy', async () => {
  const { sandbox } = scene;
  const metadata = { name: 'closed', namespace: 'karpenter' };
  await sandbox.apply({
    apiVersion: 'networking.k8s.io/v1',
    kind: 'NetworkPolicy',
    metadata,
    spec: { podSelector: {} },
  });
  // Nothing here enforces a policy, so the Service is made to lose its pods instead.
  await sandbox.patch(SERVICE, { spec: { selector: { enforced: 'true' } } });
  // The restart drops the open connections to the webhook. It outlasts the Lease's deadline, which the operator survives.
  await sandbox.restartApiServer(10_000);
  const status = await dryRun();
  await sandbox.patch(SERVICE, { spec: { selector: { enforced: null } } });
  await sandbox.waitFor('conversion', () => sandbox.get('/apis/karpenter.sh/v1/nodepools/default'));
  expect(findingOf(status, 'ConversionBroken')?.message).toContain('1 NetworkPolicy (closed)');
});

test('all faults are reported at once, and the pasted remedies clear theirs', async () => {
  const { sandbox } = scene;
  const [pool, nodeClass] = await Promise.all([sandbox.get(`${POOLS}/default`), sandbox.get(`${CLASSES}/default`)]);
  const like = ({ apiVersion, kind, spec }: Status, metadata: object) =>
    structuredClone({ apiVersion, kind, metadata, spec });

  const gpu = like(pool, { name: 'gpu' });
  Object.assign(gpu.spec.template.spec, { kubelet: { maxPods: 20 }, taints: [{ key: 'gpu', effect: 'NoSchedule' }] });
  await sandbox.apply([gpu, like(nodeClass, { name: 'leaving', finalizers: ['example.com/hold'] })]);
  await sandbox.remove(`${CLASSES}/leaving`);
  const requirements = [{ key: 'karpenter.sh/capacity-type', operator: 'In', values: ['spot'] }];
  const disruption = { consolidationPolicy: 'WhenEmpty', consolidateAfter: 'Never' };
  await sandbox.patch(`${POOLS}/default`, { spec: { disruption, template: { spec: { requirements } } } });

  const labels = { app: 'batch' };
  const annotations = { 'karpenter.sh/do-not-evict': 'true' };
  const spec = {
    containers: [{ name: 'main', image: 'registry.k8s.io/pause:3.9' }],
    tolerations: [{ key: 'karpenter.sh/disruption', operator: 'Exists' }],
  };
  const template = { metadata: { labels, annotations }, spec };
  const [node] = await sandbox.list('/api/v1/nodes?labelSelector=karpenter.sh%2Fnodepool');
  await sandbox.patch(`/api/v1/nodes/${node.metadata.name}`, {
    metadata: { annotations: { 'karpenter.sh/do-not-consolidate': 'true' } },
  });
  await sandbox.apply([
    { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'bare', namespace: 'default', annotations }, spec },
    {
      apiVersion: 'apps/v1',
      kind: 'StatefulSet',
      metadata: { name: 'idle', namespace: 'default' },
      spec: { replicas: 0, serviceName: 'idle', selector: { matchLabels: labels }, template },
    },
    {
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: {
        name: 'sh.helm.release.v1.karpenter.v2',
        namespace: 'karpenter',
        labels: { owner: 'helm', name: 'karpenter', version: '2', status: 'pending-upgrade' },
      },
    },
  ]);

  const status = await dryRun('1.1');
  expect(obstaclesOf(status)).toEqual([
    'LegacyDoNotEvict',
    'NodeClassSplit',
    'NodesDrifted',
    'ObjectTerminating',
    'ReleaseBusy',
  ]);
  const legacy = findingOf(status, 'LegacyDoNotEvict');
  for (const name of ['StatefulSet default/idle', 'default/bare', node.metadata.name])
    expect(legacy.message).toContain(name);
  expect(findingOf(status, 'LegacyToleration').message).toContain('StatefulSet default/idle');
  expect(findingOf(status, 'NodesDrifted').message).toMatch(/2 nodes .* requirements/);

  await paste(`${legacy.remedy}\n${findingOf(status, 'ReleaseBusy').remedy}`);
  const after = await dryRun();
  expect(obstaclesOf(after)).toEqual(['NodesDrifted', 'ObjectTerminating']);
  // The remedy protected one of the two nodes for good, so it will not be replaced.
  expect(findingOf(after, 'NodesDrifted').message).toContain('1 node ');
});
