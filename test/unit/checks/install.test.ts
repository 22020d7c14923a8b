import { expect, test } from '@jest/globals';
import { networkPolicySchema } from '../../../src/karpenter/network-policy.ts';
import { edit, findingsIn, minutesAgo, nodeOf, worldOf, type World } from '../../support/snapshot.ts';
import { both, failUpgrade, holdNodes, spares, trips } from './cases.ts';

const unreadable = ({ cluster }: World) => cluster.conversionFailures.push('conversion webhook failed: timeout');
const clientConfig = ({ cluster }: World) => cluster.crds[0].spec.conversion.webhook.clientConfig;
const policy = (spec: object) => (world: World) =>
  world.related.networkPolicies.push(networkPolicySchema.parse({ metadata: { name: 'closed' }, spec }));
const lastPod = ({ sources }: World) => sources.hops.at(-1).manifest[0].spec.template.spec;
const broken = (title: string, damage: (world: World) => unknown, says: string[]) =>
  trips('ConversionBroken', title, { route: '0.37.8>1.0', damage }, { says });

broken('misaddressed', (world) => (clientConfig(world).service.namespace = 'kube-system'), [
  'kube-system/karpenter:8443',
  `kubectl patch crd nodepools.karpenter.sh --type merge -p '{"spec":{"conversion":{"webhook":{"clientConfig":{"service":{"name":"karpenter","namespace":"karpenter","port":8443}}}}}}'`,
]);
broken('off', ({ cluster }) => (cluster.install.settings.webhookEnabled = false), [
  '--version 0.37.8',
  'webhook.enabled=true',
]);
broken('CRDs ahead of the controller', ({ cluster }) => (cluster.install.declaredVersion = '0.37.0'), [
  '0.37.0 has none',
  '{"op":"replace","path":"/spec/versions/0/served","value":false}',
]);
broken('no Service', ({ cluster }) => (cluster.install.service = undefined), ['does not exist']);
broken('no ready pod', both(unreadable, failUpgrade), ['No pod of', 'timeout']);
broken(
  'an empty certificate',
  both(unreadable, (world) => (world.related.lacksCertificate = true)),
  ['karpenter/karpenter-cert'],
);
broken(
  'a wiped caBundle',
  both(unreadable, (world) => delete clientConfig(world).caBundle),
  ['no caBundle'],
);
broken('a NetworkPolicy', both(unreadable, policy({})), ['NetworkPolicy (closed)', 'kubectl apply']);
broken('no cause in sight', unreadable, ['security group', 'hostNetwork']);
spares('ConversionBroken', 'a policy that does no harm', { route: '0.37.8>1.0', damage: policy({}) });
spares('ConversionBroken', 'no webhook on either side', { route: '0.36.2>1.0' });
trips('ConversionDown', 'on the way back', { route: '1.0.14>0.37', damage: both(unreadable, failUpgrade) }, {});
spares('ConversionDown', 'on the way on', { route: '1.0.14>1.1', damage: both(unreadable, failUpgrade) });

test('nothing that a failed upgrade broke bars the way back', () => {
  const world = worldOf('1.0.14', '0.37');
  both(unreadable, failUpgrade)(world);
  Object.assign(world.cluster.install.release, { isPending: true, newest: { mark: { runId: 'run-1' } } });
  world.cluster.claims[0].registered = false;
  world.cluster.claims[1].drift = 'NodeClassDrift';
  const obstacles = findingsIn(world).filter(({ severity }) => severity !== 'Warning');
  expect(obstacles.map(({ code }) => code)).toEqual(['Downgrade']);
});

const others = { matchLabels: { app: 'other' } };
for (const [title, spec] of Object.entries({
  'deny all': {},
  'pods only': { ingress: [{ from: [{ namespaceSelector: {} }] }] },
  'another port': { ingress: [{ ports: [{ port: 8000 }, { port: 8443, protocol: 'UDP' }] }] },
  'by expression': { podSelector: { matchExpressions: [{ key: 'app', operator: 'NotIn', values: ['other'] }] } },
}))
  trips('WebhookShutOut', title, { route: '0.36.2>1.0', damage: policy(spec) }, { hop: '0.36.9' });
for (const [title, spec] of Object.entries({
  'other pods': { podSelector: others },
  'egress only': { policyTypes: ['Egress'] },
  'the port by name': { ingress: [{ ports: [{ port: 'https-webhook' }] }] },
  'an address block and a range': { ingress: [{ from: [{ ipBlock: {} }], ports: [{ port: 8000, endPort: 9000 }] }] },
}))
  spares('WebhookShutOut', title, { route: '0.36.2>1.0', damage: policy(spec) });
spares('WebhookShutOut', 'conversion works already', { route: '0.37.8>1.0', damage: policy({}) });

test('the policy in the remedy lets the API server in', () => {
  const world = worldOf('0.36.2', '1.0');
  const shutOut = () => findingsIn(world).find(({ code }) => code === 'WebhookShutOut');
  policy({})(world);
  policy(JSON.parse(/'(.*)'/.exec(shutOut()!.remedy)![1]!).spec)(world);
  expect(shutOut()).toBeUndefined();
});

const storesBeta = ({ cluster }: World) => cluster.crds[1].status.storedVersions.push('v1beta1');
trips(
  'StorageNotMigrated',
  '1.0 was skipped',
  { route: '1.1.10>1.14', damage: storesBeta },
  {
    says: ['nodeclaims.karpenter.sh', 'targetVersion: "1.0"'],
  },
);
spares('StorageNotMigrated', 'the run will migrate', { route: '1.0.14>1.14', damage: storesBeta });
spares('StorageNotMigrated', 'its own remedy', { route: '1.1.10>1.0', damage: storesBeta });
trips(
  'AlphaNodesOrphaned',
  '0.32 was skipped',
  {
    route: '1.5.0>1.14',
    damage: ({ cluster }) => cluster.nodes.push(nodeOf('old', { 'karpenter.sh/provisioner-name': 'a' })),
  },
  { says: ['kubectl drain old'] },
);
spares('AlphaNodesOrphaned', 'still on alpha', { route: '0.31.5>1.14' });

trips(
  'ObjectTerminating',
  'a class',
  {
    route: '1.3.8>1.4',
    damage: ({ cluster }) => edit(cluster.classes, (raw) => (raw.metadata.deletionTimestamp = minutesAgo(1))),
  },
  { says: ['1 EC2NodeClass (default)'] },
);
trips(
  'ObjectTerminating',
  'a CRD',
  {
    route: '1.3.8>1.4',
    damage: ({ cluster }) => (cluster.crds[0].metadata.deletionTimestamp = minutesAgo(1)),
  },
  { says: ['nodepools.karpenter.sh'] },
);
const deleteMachinesCrd = ({ cluster }) => {
  const [{ metadata, ...crd }] = cluster.crds;
  cluster.crds = [
    ...cluster.crds.filter((other) => other.metadata.name !== 'machines.karpenter.sh'),
    { ...crd, metadata: { ...metadata, name: 'machines.karpenter.sh', deletionTimestamp: minutesAgo(0) } },
  ];
};
trips(
  'ObjectTerminating',
  'an alpha CRD that the controller uses',
  { route: '0.32.10>0.37', damage: deleteMachinesCrd },
  { says: ['machines.karpenter.sh'] },
);
spares('ObjectTerminating', 'an alpha CRD that the run has just deleted', {
  route: '0.37.8>1.0',
  damage: deleteMachinesCrd,
});
spares('ObjectTerminating', 'a claim', {
  route: '1.3.8>1.4',
  damage: ({ cluster }) => (cluster.claims[0].deletedAt = minutesAgo(1)),
});

const deployed = (kind: string, name: string) => (world: World) =>
  (world.cluster.install.release.manifest += `\n---\n${JSON.stringify({ apiVersion: 'v1', kind, metadata: { name } })}`);
const extras = { route: '0.27.8>0.31', values: { extraObjects: [{}] }, damage: deployed('Provisioner', 'gpu') };
trips(
  'ObjectsWouldBeDeleted',
  'the service account',
  { route: '1.3.8>1.4', damage: deployed('ServiceAccount', 'karpenter') },
  {
    hop: '1.4.4',
    says: ['ServiceAccount karpenter'],
  },
);
trips(
  'ObjectsWouldBeDeleted',
  'renamed at the target',
  {
    route: '0.37.8>1.1',
    damage: ({ sources }) => (sources.hops[1].manifest[0].metadata.name = 'renamed'),
  },
  { hop: '1.1.10', says: ['Deployment karpenter'] },
);
spares('ObjectsWouldBeDeleted', 'extraObjects, which the step keeps', extras);
trips('ObjectsLeaveRelease', 'extraObjects', extras, { hop: '0.31.5', says: ['Provisioner gpu'] });
spares('ObjectsLeaveRelease', 'no extraObjects', { route: '0.27.8>0.31' });

const pending = (mark?: object) => (world: World) => {
  const { release } = world.cluster.install;
  Object.assign(release, {
    isPending: true,
    newest: { ...release.newest, number: 4, status: 'pending-upgrade', mark },
  });
};
trips(
  'ReleaseBusy',
  "another's revision",
  { route: '1.3.8>1.4', damage: pending() },
  { says: ['sh.helm.release.v1.karpenter.v4'] },
);
spares('ReleaseBusy', 'ours', { route: '1.3.8>1.4', damage: pending({ runId: 'run-1' }) });

const onePod = (trouble?: string) => (world: World) =>
  Object.assign(world.cluster.install.pods[0], { ready: false, trouble });
trips(
  'ControllerDown',
  'no ready pod',
  { route: '1.3.8>1.4', damage: failUpgrade },
  { says: ['0 of 2', 'CrashLoopBackOff'] },
);
spares('ControllerDown', 'on the way back', { route: '1.4.4>1.3', damage: failUpgrade });
trips(
  'ControllerDegraded',
  'one pod',
  { route: '1.3.8>1.4', damage: onePod('ImagePullBackOff') },
  { says: ['karpenter-a'] },
);
spares('ControllerDegraded', 'a pod that is starting', { route: '1.3.8>1.4', damage: onePod() });

trips(
  'RunsOnKarpenterNodes',
  'the controller',
  {
    route: '1.3.8>1.4',
    damage: ({ cluster }) => (cluster.install.pods[0].nodeName = 'node-1'),
  },
  { says: ["Karpenter's controller runs on 1 node (node-1)"] },
);
trips(
  'RunsOnKarpenterNodes',
  'the operator',
  {
    route: '1.3.8>1.4',
    damage: ({ related }) => (related.operatorNodes = ['node-2']),
  },
  { says: ['This operator'] },
);
spares('RunsOnKarpenterNodes', 'a node group', { route: '1.3.8>1.4' });

const oneZone = ({ cluster }: World) => (cluster.nodes[1].zone = 'us-west-2a');
const strict = (world: World) =>
  (lastPod(world).topologySpreadConstraints = [
    { topologyKey: 'topology.kubernetes.io/zone', whenUnsatisfiable: 'DoNotSchedule' },
  ]);
trips('ReplicasNeedZones', 'one zone', { route: '0.37.8>1.0', damage: both(oneZone, strict) }, { hop: '1.0.14' });
spares('ReplicasNeedZones', 'two zones', { route: '0.37.8>1.0', damage: strict });
trips('ReplicasInOneZone', 'the lenient spread is kept', { route: '0.37.8>1.0', damage: oneZone }, { hop: '1.0.14' });
spares('ReplicasInOneZone', 'past 1.0', { route: '1.3.8>1.4', damage: oneZone });

const image = (name: string) => ({
  route: '1.3.8>1.4',
  damage: (world: World) => (lastPod(world).containers[0].image = name),
});
trips('ImagePinned', 'an old tag', image('private/controller:1.3.8'), { hop: '1.4.4', omits: ['private'] });
trips('ImagePinned', 'a new tag on the old digest', image('private/controller:1.4.4@sha256:1.3.8'), { hop: '1.4.4' });
spares('ImagePinned', 'a rebuilt image', image('private/controller:1.4.4-fips'));

trips(
  'ImageChanged',
  'a pin in the release',
  { route: '0.36.2>1.14', values: { controller: { image: { tag: 's3cret' } } } },
  {
    hop: '0.36.9',
    omits: ['s3cret'],
  },
);
spares('ImageChanged', "the chart's image", { route: '0.36.2>1.14' });
trips(
  'ValueIgnored',
  'once on a route of three hops',
  { route: '0.36.2>1.14', values: { replicaCount: 's3cret' } },
  {
    hop: '0.36.9',
    says: ['replicaCount'],
    omits: ['s3cret'],
  },
);
trips(
  'ValueIgnored',
  'in the resource',
  { route: '0.36.2>1.14', spec: { karpenter: { values: { replica: 1 } } } },
  {
    hop: '1.14.1',
    says: ['Did you mean replicas?'],
  },
);
spares('ValueIgnored', 'a key that is renamed', {
  route: '0.31.5>1.14',
  values: { settings: { aws: { interruptionQueueName: 'q' } } },
});
const assumes = { settings: { assumeRoleARN: 'arn:s3cret' } };
trips('IdentityChanges', 'at 1.0', { route: '0.36.2>1.14', values: assumes }, { hop: '1.0.14', omits: ['s3cret'] });
spares('IdentityChanges', 'before 1.0', { route: '0.36.2>0.37', values: assumes });
const tags = { route: '0.32.10>0.37', values: { settings: { aws: { tags: { team: 's3cret' } } } } };
trips('ValueDropped', 'global tags that a class lacks', tags, {
  hop: '0.37.8',
  says: ['spec.tags'],
  omits: ['s3cret'],
});
spares('ValueDropped', 'global tags that every class has', {
  ...tags,
  damage: ({ cluster }) => edit(cluster.classes, (raw) => (raw.spec.tags = { team: 'a' })),
});
trips(
  'ValueNeedsReview',
  'a variable that the chart sets too',
  {
    route: '1.3.8>1.4',
    damage: ({ sources }) =>
      sources.hops[0].notes.push({ kind: 'review', key: 'controller.env', message: 'It clashes.' }),
  },
  { hop: '1.4.4', says: ['It clashes.'] },
);
spares('ValueNeedsReview', 'plain values', { route: '1.3.8>1.4' });

const variable = (name: string, value: string) => (world: World) =>
  lastPod(world).containers[0].env.push({ name, value });
trips(
  'BehaviourChanges',
  'the metrics port',
  { route: '1.3.8>1.4', damage: variable('METRICS_PORT', '8080') },
  {
    hop: '1.4.4',
    says: ['metrics'],
  },
);
trips(
  'BehaviourChanges',
  'open reservations',
  { route: '1.5.8>1.6', damage: variable('FEATURE_GATES', 'ReservedCapacity=true') },
  {
    hop: '1.6.8',
    says: ['capacityReservationSelectorTerms'],
  },
);
spares('BehaviourChanges', 'the defaults are kept', { route: '1.1.10>1.14' });

const ownedByFlux = ({ cluster }: World) =>
  (cluster.owners.controller = { kind: 'HelmRelease', namespace: 'flux', name: 'karpenter' });
spares('ReleaseBusy', "Flux's own release", { route: '1.3.8>1.4', damage: both(pending(), ownedByFlux) });

const failed = (fields: object) => (world: World) =>
  Object.assign(world.cluster.install.release.newest, { status: 'failed', ...fields });
trips(
  'ReleaseFailed',
  "another's revision",
  { route: '1.3.8>1.4', damage: failed({ number: 4 }) },
  { says: ['helm rollback karpenter 3 -n karpenter'] },
);
spares('ReleaseFailed', 'ours', { route: '1.3.8>1.4', damage: failed({ number: 4, mark: { runId: 'run-1' } }) });
spares('ReleaseFailed', 'the only revision', { route: '1.3.8>1.4', damage: failed({}) });

const homelessFor = (minutes: number) =>
  both(onePod('0/2 nodes are available'), ({ cluster }) =>
    Object.assign(cluster.install.pods[0], { nodeName: undefined, createdAt: minutesAgo(minutes) }),
  );
const homeless = homelessFor(5);
trips(
  'ReplicaUnschedulable',
  'no node for the second',
  { route: '1.3.8>1.4', damage: homeless },
  { says: ['karpenter-a: 0/2', 'Add a node'], omits: ['replicas: 1'] },
);
spares('ReplicaUnschedulable', 'a pod that has a node', { route: '1.3.8>1.4', damage: onePod('CrashLoopBackOff') });
spares('ReplicaUnschedulable', 'a new pod in a rollout', { route: '1.3.8>1.4', damage: homelessFor(0.5) });
spares('ReplicaUnschedulable', 'on the way back', { route: '1.4.4>1.3', damage: both(homeless, holdNodes) });

const inRelease = (more: object = {}) =>
  both(ownedByFlux, ({ cluster }: World) => {
    const annotations = {
      'meta.helm.sh/release-name': 'karpenter',
      'meta.helm.sh/release-namespace': 'karpenter',
      ...more,
    };
    Object.assign(cluster.provisioners[0].metadata.annotations, annotations);
  });
trips(
  'ObjectsWouldBeDeleted',
  "a Provisioner in Flux's release",
  { route: '0.27.8>0.31', damage: inRelease() },
  { hop: '0.31.5', says: ['kubectl annotate --overwrite provisioner/default helm.sh/resource-policy=keep'] },
);
spares('ObjectsWouldBeDeleted', 'one with the keep policy', {
  route: '0.27.8>0.31',
  damage: inRelease({ 'helm.sh/resource-policy': 'keep' }),
});
spares('ObjectsWouldBeDeleted', 'a chart that dropped extraObjects earlier', {
  route: '0.29.2>0.31',
  damage: inRelease(),
});
