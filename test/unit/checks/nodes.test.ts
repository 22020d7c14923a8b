import { expect, test } from '@jest/globals';
import { KUBELET_ANNOTATION, UBUNTU_ANNOTATION } from '../../../src/karpenter/conversion/index.ts';
import { contradicts } from '../../../src/karpenter/drift.ts';
import { podTemplateSchema, reliancesOf } from '../../../src/karpenter/retired-keys.ts';
import { addNode, edit, findingsIn, minutesAgo, worldOf, type World } from '../../support/snapshot.ts';
import { both, holdNodes, spares, trips } from './cases.ts';

const pool = (change: (raw: World) => unknown, name?: string) => (world: World) =>
  edit(world.cluster.pools, change, name);
const nodeClass = (spec: object) => (world: World) =>
  edit(world.cluster.classes, (raw) => Object.assign(raw.spec, spec));
const claim = (fields: object) => (world: World) => Object.assign(world.cluster.claims[0], fields);
const gpuNodes = (count: number) => (world: World) => {
  for (let index = 1; index <= count; index++) addNode(world, `gpu-${index}`, 'gpu');
};
const workload = (kind: string, reliance: string) => (world: World) =>
  world.related.workloads.push({ kind, namespace: 'shop', name: 'db', reliesOn: [reliance] });

const betaGpu = pool((raw) => (raw.spec.template.spec.kubelet = { maxPods: 20 }), 'gpu');
const annotated = (text: string) => pool((raw) => (raw.metadata.annotations = { [KUBELET_ANNOTATION]: text }), 'gpu');
trips(
  'NodeClassSplit',
  'from beta',
  { route: '0.36.2>1.14', damage: both(betaGpu, gpuNodes(1)) },
  {
    hop: '1.14.1',
    says: ['gpu to default-gpu'],
    nodes: ['gpu-1'],
  },
);
trips(
  'NodeClassSplit',
  'the larger pool keeps the class',
  { route: '0.36.2>1.14', damage: both(betaGpu, gpuNodes(3)) },
  {
    hop: '1.14.1',
    says: ['default to default-default'],
    nodes: ['node-1', 'node-2'],
  },
);
trips(
  'NodeClassSplit',
  'from 1.0',
  { route: '1.0.14>1.1', damage: both(annotated('{"maxPods":20}'), gpuNodes(1)) },
  {
    hop: '1.1.10',
    nodes: ['gpu-1'],
  },
);
trips(
  'NodeClassSplit',
  'from alpha',
  {
    route: '0.31.5>1.1',
    damage: both(
      ({ cluster }) => edit(cluster.provisioners, (raw) => (raw.spec.kubeletConfiguration = { maxPods: 20 }), 'gpu'),
      gpuNodes(1),
    ),
  },
  { hop: '1.1.10', nodes: ['gpu-1'] },
);
spares('NodeClassSplit', 'the route ends at 1.0', { route: '0.36.2>1.0', damage: betaGpu });
spares('NodeClassSplit', 'equal settings', {
  route: '0.36.2>1.14',
  damage: both(
    betaGpu,
    pool((raw) => (raw.spec.template.spec.kubelet = { maxPods: 20 })),
  ),
});
trips(
  'KubeletSettingsUnmovable',
  'an unreadable annotation',
  { route: '1.0.14>1.1', damage: annotated('{') },
  {
    hop: '1.1.10',
    says: ['NodePool gpu'],
  },
);
trips(
  'KubeletSettingsUnmovable',
  'no class, seen from beta',
  {
    route: '0.36.2>1.1',
    damage: both(betaGpu, ({ cluster }) => (cluster.classes = [])),
  },
  { hop: '1.1.10', says: ['does not exist'] },
);
spares('KubeletSettingsUnmovable', 'classes that cannot be read', {
  route: '0.37.8>1.1',
  damage: both(betaGpu, ({ cluster }) => Object.assign(cluster, { classes: [], conversionFailures: ['x'] })),
});

const reference = (fields: object) => pool((raw) => Object.assign(raw.spec.template.spec.nodeClassRef, fields));
trips(
  'ClaimReferenceIncomplete',
  'on 1.0',
  { route: '1.0.14>1.1', damage: claim({ hasFullClassRef: false }) },
  {
    hop: '1.1.10',
    says: ['claim-node-1'],
  },
);
spares('ClaimReferenceIncomplete', 'on beta, where conversion fills it in', { route: '0.36.2>1.1' });
trips(
  'PoolReferenceWrong',
  'the alpha kind',
  { route: '0.36.2>1.1', damage: reference({ kind: 'AWSNodeTemplate' }) },
  {
    hop: '1.1.10',
    says: ['nodepools.v1beta1.karpenter.sh default', '"apiVersion":"karpenter.k8s.aws/v1beta1"'],
  },
);
trips(
  'PoolReferenceWrong',
  'a version for a group',
  { route: '1.0.14>1.1', damage: reference({ group: 'v1beta1' }) },
  { hop: '1.1.10' },
);
spares('PoolReferenceWrong', 'empty fields', { route: '1.0.14>1.1', damage: reference({ group: '', kind: '' }) });
spares('PoolReferenceWrong', "another controller's pool", {
  route: '1.0.14>1.1',
  damage: reference({ group: 'eks.amazonaws.com', kind: 'NodeClass' }),
});

trips(
  'UbuntuUnpinned',
  'from beta',
  { route: '0.36.2>1.14', damage: nodeClass({ amiFamily: 'Ubuntu' }) },
  {
    hop: '1.0.14',
    says: ['amiSelectorTerms'],
  },
);
trips(
  'UbuntuUnpinned',
  'from alpha',
  {
    route: '0.31.5>1.0',
    damage: ({ cluster }) => edit(cluster.nodeTemplates, (raw) => (raw.spec.amiFamily = 'Ubuntu')),
  },
  { hop: '1.0.14', says: ['awsnodetemplate default'] },
);
trips(
  'UbuntuUnpinned',
  'marked on 1.0',
  {
    route: '1.0.14>1.1',
    damage: ({ cluster }) =>
      edit(cluster.classes, (raw) => (raw.metadata.annotations = { [UBUNTU_ANNOTATION]: 'amiFamily,incompatible' })),
  },
  { hop: '1.1.10' },
);
spares('UbuntuUnpinned', 'pinned', {
  route: '0.36.2>1.14',
  damage: nodeClass({ amiFamily: 'Ubuntu', amiSelectorTerms: [{ id: 'ami-1' }] }),
});

const never = (consolidationPolicy: string) =>
  pool((raw) => Object.assign(raw.spec.disruption, { consolidationPolicy, consolidateAfter: 'Never' }));
trips(
  'ConsolidationTurnsOn',
  'Never with WhenUnderutilized',
  { route: '0.36.2>1.14', damage: never('WhenUnderutilized') },
  { hop: '1.0.14', says: ['default', '"WhenEmpty"'] },
);
spares('ConsolidationTurnsOn', 'Never with WhenEmpty', { route: '0.36.2>1.14', damage: never('WhenEmpty') });
spares('ConsolidationTurnsOn', 'short of 1.0', { route: '0.36.2>0.37', damage: never('WhenUnderutilized') });

const drifted = claim({ drift: 'AMIDrift' });
const budget = (fields: object) => pool((raw) => (raw.spec.disruption.budgets = [{ nodes: '0', ...fields }]));
const gateOff = { route: '0.36.2>1.14', values: { settings: { featureGates: { drift: false } } } };
const oldImage = claim({ imageId: 'ami-0' });
trips(
  'NodesDrifted',
  'drifted already',
  { route: '0.36.2>1.14', damage: drifted },
  { hop: '0.36.9', says: ['AMIDrift'], nodes: ['node-1'] },
);
trips(
  'NodesDrifted',
  'a budget that opens',
  { route: '1.3.8>1.4', damage: both(drifted, budget({ schedule: '@daily' })) },
  { hop: '1.4.4' },
);
trips(
  'NodesDrifted',
  'a budget for another reason',
  { route: '1.3.8>1.4', damage: both(drifted, budget({ reasons: ['Empty'] })) },
  { hop: '1.4.4' },
);
trips(
  'NodesDrifted',
  'gate off, old AMI',
  { ...gateOff, damage: oldImage },
  { hop: '1.0.14', says: ['another AMI'], nodes: ['node-1'] },
);
trips(
  'NodesDrifted',
  'gate off, old AMI, and held by this run',
  { ...gateOff, damage: both(oldImage, holdNodes) },
  { hop: '1.0.14' },
);
trips(
  'NodesDrifted',
  'gate off, no subnet',
  { ...gateOff, damage: ({ cluster }) => (cluster.nodes[3].zone = 'us-west-2c') },
  {
    hop: '1.0.14',
    nodes: ['node-2'],
  },
);
trips(
  'NodesDrifted',
  'gate off, new requirements',
  {
    ...gateOff,
    damage: ({ related }) => related.claimsOutsideRequirements.push('claim-node-2'),
  },
  { hop: '1.0.14', says: ['requirements'], nodes: ['node-2'] },
);
trips(
  'NodesDrifted',
  'the resource turns the gate on',
  {
    ...gateOff,
    route: '0.36.2>0.37',
    spec: { karpenter: { values: { settings: { featureGates: { drift: true } } } } },
    damage: oldImage,
  },
  { hop: '0.37.8' },
);
const gateOffByHand = ({ cluster }: World) =>
  cluster.install.deployment.raw.spec.template.spec.containers[0].env.push({
    name: 'FEATURE_GATES',
    value: 'Drift=false',
  });
trips(
  'NodesDrifted',
  'gate off by hand, which the first hop undoes',
  { route: '0.36.2>1.14', damage: both(gateOffByHand, oldImage) },
  { hop: '0.36.9' },
);
spares('NodesDrifted', 'gate off, and every node is current', gateOff);
spares('NodesDrifted', 'gate off, and it stays off', { ...gateOff, route: '0.36.2>0.37', damage: oldImage });
spares('NodesDrifted', 'a budget of zero', { ...gateOff, damage: both(oldImage, budget({})) });
spares('NodesDrifted', "the user's own do-not-disrupt", {
  route: '1.3.8>1.4',
  damage: both(drifted, ({ cluster }) => cluster.nodes[2].protections.push('karpenter.sh/do-not-disrupt')),
});
spares('NodesDrifted', 'leaving already', {
  route: '1.3.8>1.4',
  damage: claim({ drift: 'AMIDrift', deletedAt: minutesAgo(1) }),
});
spares('NodesDrifted', 'under our hold', { route: '1.0.14>1.14', damage: both(drifted, holdNodes) });
trips(
  'DriftedNodesPending',
  'under our hold',
  { route: '1.0.14>1.14', damage: both(drifted, holdNodes) },
  { hop: '1.14.1', nodes: ['node-1'] },
);
trips(
  'DriftedNodesPending',
  'accepted at an earlier hop',
  {
    route: '1.0.14>1.14',
    damage: both(drifted, (world) => world.risksTaken.push({ code: 'NodesDrifted' })),
  },
  { hop: '1.14.1' },
);
const betweenHops = { route: '1.0.14>1.14', damage: both(drifted, (world) => (world.verifiedVersion = '1.0.14')) };
spares('NodesDrifted', 'on a node that joined between two hops of a run', betweenHops);
trips('DriftedNodesPending', 'on a node that joined between two hops of a run', betweenHops, { hop: '1.14.1' });
spares('DriftedNodesPending', 'held, and not drifted', { route: '1.0.14>1.14', damage: holdNodes });
trips('DriftTurnsOn', 'from alpha', { route: '0.31.5>1.14' }, { hop: '1.0.14' });
spares('DriftTurnsOn', 'on already', { route: '0.36.2>1.14' });

test('a forecast of a thousand nodes stays small as JSON', () => {
  const world = worldOf('1.3.8', '1.4');
  gpuNodes(1000)(world);
  for (const one of world.cluster.claims) one.drift = 'AMIDrift';
  const finding = findingsIn(world).find(({ code }) => code === 'NodesDrifted');
  expect(finding?.message).toContain('1002 nodes');
  expect(JSON.stringify(finding).length).toBeLessThan(500);
});

test.each([
  ['In', ['4'], false],
  ['In', ['5'], true],
  ['NotIn', ['4'], true],
  ['Exists', [], false],
  ['DoesNotExist', [], true],
  ['Gt', ['3'], false],
  ['Gt', ['4'], true],
  ['Lt', ['4'], true],
  ['Lt', ['10'], false],
])('a label of 4 against %s %j: %s', (operator, values, expected) => {
  expect(contradicts({ size: '4' }, [{ key: 'size', operator, values }])).toBe(expected);
  expect(contradicts({}, [{ key: 'size', operator, values }])).toBe(false);
});

const protect =
  (...keys: string[]) =>
  (world: World) =>
    world.cluster.nodes[2].protections.push(...keys.map((key) => `karpenter.sh/${key}`));
const legacy = (title: string, damage: (world: World) => unknown, says: string[]) =>
  trips('LegacyDoNotEvict', title, { route: '0.36.2>1.14', damage }, { hop: '1.0.14', says });
legacy('a pod', workload('Pod', 'do-not-evict'), ['1 pod (shop/db)', 'kubectl annotate pod db -n shop']);
legacy('a template', workload('CronJob', 'do-not-evict'), [
  'CronJob shop/db',
  '{"spec":{"jobTemplate":{"spec":{"template"',
]);
legacy('a node', protect('do-not-consolidate'), ['kubectl annotate node node-1']);
legacy('a node under our hold', both(protect('do-not-consolidate'), holdNodes), ['held-by-']);
legacy(
  'a pool',
  pool((raw) => (raw.spec.template.metadata = { annotations: { 'karpenter.sh/do-not-consolidate': 'true' } })),
  ['NodePool (default)'],
);
spares('LegacyDoNotEvict', 'a node with both', {
  route: '0.36.2>1.14',
  damage: protect('do-not-consolidate', 'do-not-disrupt'),
});
spares('LegacyDoNotEvict', 'before 1.0', { route: '0.36.2>0.37', damage: workload('Pod', 'do-not-evict') });

for (const [code, reliance, hop] of [
  ['LegacyNodeSelector', 'needs-alpha-label', '0.32.10'],
  ['LegacyNodeAvoidance', 'avoids-alpha-label', '0.32.10'],
  ['LegacyToleration', 'old-taint', '1.0.14'],
] as const) {
  const damage = workload('DaemonSet', reliance);
  trips(code, 'on the way', { route: '0.30.0>1.14', damage }, { hop, says: ['DaemonSet shop/db'] });
  spares(code, 'the route ends sooner', { route: '0.30.0>0.31', damage });
}

const [OLD, NEW] = ['karpenter.sh/provisioner-name', 'karpenter.sh/nodepool'];
const terms = (...list: [string, string][][]) => {
  const nodeSelectorTerms = list.map((term) => ({
    matchExpressions: term.map(([key, operator]) => ({ key, operator })),
  }));
  return {
    spec: { affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } } },
  };
};
const tolerating = (...more: object[]) => ({ spec: { tolerations: [{ key: 'karpenter.sh/disruption' }, ...more] } });
const noting = (annotations: object) => ({ metadata: { annotations } });
test.each([
  ['nothing', {}, []],
  ['do-not-evict', noting({ 'karpenter.sh/do-not-evict': 'true' }), ['do-not-evict']],
  ['do-not-evict false', noting({ 'karpenter.sh/do-not-evict': 'false' }), []],
  ['both annotations', noting({ 'karpenter.sh/do-not-evict': 'true', 'karpenter.sh/do-not-disrupt': 'true' }), []],
  ['a node selector', { spec: { nodeSelector: { [OLD]: 'a' } } }, ['needs-alpha-label']],
  ['a required term', terms([[OLD, 'In']]), ['needs-alpha-label']],
  ['either label', terms([[OLD, 'In']], [[NEW, 'In']]), []],
  ['the old label absent', terms([[OLD, 'DoesNotExist']]), ['avoids-alpha-label']],
  [
    'both labels absent',
    terms([
      [OLD, 'DoesNotExist'],
      [NEW, 'DoesNotExist'],
    ]),
    [],
  ],
  ['the old taint', tolerating(), ['old-taint']],
  ['both taints', tolerating({ key: 'karpenter.sh/disrupted' }), []],
  ['every taint', tolerating({ operator: 'Exists' }), []],
  ['every NoExecute taint', tolerating({ operator: 'Exists', effect: 'NoExecute' }), ['old-taint']],
])('a pod template with %s', (_title, template, expected) => {
  expect(reliancesOf(podTemplateSchema.parse(template))).toEqual(expected);
});

trips(
  'ClaimsStuck',
  'terminating',
  { route: '1.3.8>1.4', damage: claim({ deletedAt: minutesAgo(31) }) },
  { says: ['claim-node-1: terminating'] },
);
trips(
  'ClaimsStuck',
  'unregistered',
  { route: '1.3.8>1.4', damage: claim({ registered: false }) },
  { says: ['not registered'] },
);
spares('ClaimsStuck', 'draining', { route: '1.3.8>1.4', damage: claim({ deletedAt: minutesAgo(5) }) });
spares('ClaimsStuck', 'launching', {
  route: '1.3.8>1.4',
  damage: claim({ registered: false, createdAt: minutesAgo(5) }),
});

const custom = nodeClass({ amiFamily: 'Custom', associatePublicIPAddress: false });
const raid = { amiSelectorTerms: [{ alias: 'bottlerocket@latest' }], instanceStorePolicy: 'RAID0' };
trips(
  'BehaviourChanges',
  'a custom image',
  { route: '0.37.8>1.0', damage: custom },
  { hop: '1.0.14', says: ['karpenter.sh/unregistered'] },
);
spares('BehaviourChanges', 'a custom image with the taint', {
  route: '0.37.8>1.0',
  damage: both(custom, nodeClass({ userData: 'karpenter.sh/unregistered:NoExecute' })),
});
trips(
  'BehaviourChanges',
  'public addresses',
  { route: '0.37.8>1.0' },
  { hop: '1.0.14', says: ['associatePublicIPAddress'] },
);
trips(
  'BehaviourChanges',
  'RAID on Bottlerocket',
  { route: '1.0.14>1.3', damage: nodeClass(raid), about: 'RAID0' },
  { hop: '1.3.8', says: ['1.22'] },
);
spares('BehaviourChanges', 'RAID on AL2023', {
  route: '1.0.14>1.3',
  about: 'RAID0',
  damage: nodeClass({ instanceStorePolicy: 'RAID0' }),
});
trips(
  'BehaviourChanges',
  'beta manifests',
  { route: '0.37.8>1.1', damage: nodeClass({ associatePublicIPAddress: false }) },
  {
    hop: '1.1.10',
    says: ['hop limit', 'convert -f'],
  },
);
trips('RegistrationTaintMissing', 'an early patch', { route: '1.0.14>1.2.1', damage: custom }, { hop: '1.2.1' });
spares('RegistrationTaintMissing', 'the newest patch', { route: '1.0.14>1.2', damage: custom });

const ami = (name: string) => (world: World) =>
  edit(world.cluster.classes, (raw) => (raw.status.amis = [{ id: 'ami-1', name }]));
trips(
  'VersionSkew',
  'a kubelet',
  { route: '1.3.8>1.4', damage: ({ cluster }) => (cluster.nodes[0].kubeletVersion = 'v1.26.1') },
  {
    says: ['system-a: v1.26.1'],
  },
);
for (const name of [
  'amazon-eks-gpu-node-1.27-v20240807',
  'amazon-eks-node-al2023-x86_64-standard-1.27-v20240807',
  'bottlerocket-aws-k8s-1.27-x86_64-v1.20.3-5d9ac849',
  'ubuntu-eks/k8s_1.27/images/hvm-ssd/ubuntu-focal-20.04-amd64',
])
  trips('VersionSkew', name, { route: '1.3.8>1.4', damage: ami(name) }, { says: ['default: 1.27'] });
spares('VersionSkew', "Bottlerocket's own version", {
  route: '1.3.8>1.4',
  damage: ami('bottlerocket-aws-k8s-1.28-x86_64-v1.20.3'),
});

const replacingAll = { route: '1.8.8>1.9', spec: { nodes: { replace: 'All' } } };
trips(
  'NodesNotReplaced',
  'a pool with a fixed number of nodes',
  { ...replacingAll, damage: ({ cluster }) => edit(cluster.pools, ({ spec }) => (spec.replicas = 2)) },
  { hop: '1.9.2', says: ['2 nodes (node-1, node-2) will not be replaced'] },
);
spares('NodesNotReplaced', 'an ordinary pool', replacingAll);
