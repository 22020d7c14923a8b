// The dry runs of preflight, against a real API server that has each kind of admission control in turn.
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { join } from 'node:path';
import { KubeClient } from '../../src/clients/kube/client.ts';
import { connect } from '../../src/clients/kube/connection.ts';
import { tryWrites } from '../../src/features/admission/try-writes.ts';
import { writeKubeconfig } from '../sandbox/cluster/kubeconfig.ts';
import { startControlPlane, type ControlPlane } from '../support/sandbox.ts';
import { worldOf } from '../support/snapshot.ts';

const ADMISSION = 'admissionregistration.k8s.io/v1';
let plane: ControlPlane;
let namespaces = 0;

const crdOf = (kind, plural, group) => ({
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: `${plural}.${group}` },
  spec: {
    group,
    scope: 'Cluster',
    names: { kind, plural },
    versions: ['v1', 'v1beta1'].map((name) => ({
      name,
      served: true,
      storage: name === 'v1',
      schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
    })),
  },
});
const CRDS = [crdOf('NodePool', 'nodepools', 'karpenter.sh'), crdOf('NodeClaim', 'nodeclaims', 'karpenter.sh')];

beforeAll(async () => {
  plane = await startControlPlane({ kubernetes: '1.31' });
  await plane.apply(CRDS);
});
afterAll(() => plane?.stop());

/** Karpenter and the operator, in a new namespace each. */
async function site({ route = ['1.13.1', '1.14'], spec = {}, labels = {} } = {}) {
  const [own, karpenter] = [`own-${++namespaces}`, `karpenter-${namespaces}`];
  await plane.apply(
    [own, karpenter].map((name) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels } })),
  );
  const world = worldOf(...route, { spec });
  world.cluster.install.namespace = karpenter;
  for (const { status } of world.cluster.classes) status.securityGroups = [{ id: 'sg-1' }];
  const [hop] = world.sources.hops;
  const { apiVersion, kind, spec: deployment } = hop.manifest[0];
  deployment.template.spec.containers[0].image = 'controller';
  hop.manifest = [{ apiVersion, kind, metadata: { name: 'karpenter' }, spec: deployment }];
  hop.crds = [CRDS[0], crdOf('NodeOverlay', 'nodeoverlays', 'karpenter.sh')];
  const findings = ({ kubeconfig = plane.env.KUBECONFIG, isOperator = false } = {}) =>
    tryWrites({ kube: new KubeClient(connect({ kubeconfig })), store: { namespace: own } }, world, isOperator);
  return { own, karpenter, findings };
}

const textOf = (findings) => findings.map(({ code, message, remedy }) => `${code} ${message} ${remedy}`).join('\n');

test('a cluster with no policy refuses nothing, and nothing is stored', async () => {
  const { findings } = await site({ spec: { nodes: { replace: 'All' } } });
  const before = plane.audit().length;
  expect(await findings()).toEqual([]);
  expect(plane.audit().slice(before)).toEqual([]);
  expect(await plane.list('/apis/karpenter.sh/v1/nodepools')).toEqual([]);
});

test('a LimitRange refuses the probe until spec.verify.probe suits it', async () => {
  const resources = { requests: { cpu: '25m' }, limits: { cpu: '25m' } };
  const [plain, suited] = [await site(), await site({ spec: { verify: { probe: { resources } } } })];
  const limits = { metadata: { name: 'floor' }, spec: { limits: [{ type: 'Container', min: { cpu: '25m' } }] } };
  for (const { own } of [plain, suited]) await plane.post(`/api/v1/namespaces/${own}/limitranges`, limits);

  expect(textOf(await plain.findings())).toMatch(/^WriteRefused .*probe's Pod.*25m.*spec\.verify\.probe.*LimitRange/);
  expect(await suited.findings()).toEqual([]);
});

test('a ResourceQuota with no room for a Secret', async () => {
  const { own, findings } = await site();
  const [path, hard] = [`/api/v1/namespaces/${own}/resourcequotas`, { secrets: '0' }];
  await plane.post(path, { metadata: { name: 'tight' }, spec: { hard } });
  await plane.patch(`${path}/tight/status`, { status: { hard, used: hard } });
  expect(textOf(await findings())).toMatch(/^WriteRefused .*Secret.*exceeded quota: tight.*ResourceQuota/);
});

test("restricted Pod Security admits the probe, and refuses a controller's pod that breaks it", async () => {
  const { karpenter, findings } = await site({ labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } });
  const found = await findings();
  expect(found).toHaveLength(1);
  expect(textOf(found)).toMatch(new RegExp(`pods of Deployment ${karpenter}/karpenter.*violates PodSecurity`));
});

test("a read-only user's lack of rights is a warning, and the operator's a blocker", async () => {
  const { own, findings } = await site();
  await plane.post(`/api/v1/namespaces/${own}/serviceaccounts`, { metadata: { name: 'reader' } });
  const { status } = await plane.post(`/api/v1/namespaces/${own}/serviceaccounts/reader/token`, { spec: {} });
  const kubeconfig = join(plane.dir, 'reader');
  writeKubeconfig(kubeconfig, { ...plane.api, token: status.token });

  expect(await findings({ kubeconfig })).toMatchObject([{ code: 'DryRunInconclusive', severity: 'Warning' }]);
  expect(textOf(await findings({ kubeconfig, isOperator: true }))).toMatch(/WriteRefused .*probe's Pod.*extraRules/);
});

function addPolicy(name, resources, expression) {
  const rule = { apiGroups: ['*'], apiVersions: ['*'], operations: ['CREATE', 'UPDATE'], resources };
  const metadata = { name };
  return plane.apply([
    {
      apiVersion: ADMISSION,
      kind: 'ValidatingAdmissionPolicy',
      metadata,
      spec: { matchConstraints: { resourceRules: [rule] }, validations: [{ expression }] },
    },
    {
      apiVersion: ADMISSION,
      kind: 'ValidatingAdmissionPolicyBinding',
      metadata,
      spec: { policyName: name, validationActions: ['Deny'] },
    },
  ]);
}

test("a policy on Secrets that exempts Helm's records by name does not block", async () => {
  const { own, karpenter, findings } = await site();
  const isHelms = "object.metadata.name.startsWith('sh.helm.release.v1.')";
  await addPolicy('helm-only', ['secrets'], `!(request.namespace in ['${own}', '${karpenter}']) || ${isHelms}`);
  await plane.waitFor('the policy to take effect', async () => (await findings()).length > 0);

  const [asUser, asOperator] = [await findings(), await findings({ isOperator: true })];
  expect(asUser).toMatchObject([{ message: expect.stringContaining(`Secret in the namespace ${own}`) }]);
  expect([asUser, asOperator].map((found) => textOf(found).includes('under your name'))).toEqual([true, false]);
});

test('an admission policy is named with each object that it refuses', async () => {
  await addPolicy('frozen', ['nodepools', 'nodeclaims', 'deployments', 'customresourcedefinitions'], 'false');
  const { karpenter, findings } = await site({ spec: { nodes: { replace: 'All' } } });
  await plane.waitFor('the policy to take effect', async () => (await findings()).length > 0);

  expect((await findings()).map(({ message }) => /refuse (.*?): .*'frozen'/.exec(message)?.[1])).toEqual([
    "the probe's copy of NodePool default",
    'a NodeClaim to replace a node of NodePool default',
    'CustomResourceDefinition nodepools.karpenter.sh',
    'CustomResourceDefinition nodeoverlays.karpenter.sh',
    `Deployment ${karpenter}/karpenter of the 1.14.1 chart`,
  ]);
  const alpha = await site({ route: ['0.31.5', '0.32'] });
  expect(textOf(await alpha.findings())).toContain('NodePool default, which the run makes from an existing one');
});
