// Builds what the checks work from: a healthy getting-started cluster, which a test then damages.
import { specSchema } from '../../src/api/spec.ts';
import { ASSUMED_RELATED_OBJECTS } from '../../src/plan/assumed/outline.ts';
import { CHECKS } from '../../src/plan/plan.ts';
import { valuesForHop } from '../../src/karpenter/hop-values.ts';
import { hasConversionWebhook, hasReached, resolveVersion } from '../../src/karpenter/releases.ts';
import { deploymentSchema } from '../../src/observe/controller.ts';
import { nodeSchema } from '../../src/observe/nodes.ts';
import { claimSchema, configObjectSchema } from '../../src/observe/objects.ts';
import { routeOf } from '../../src/plan/route.ts';
import { gettingStartedObjects } from '../sandbox/karpenter/defaults.ts';

/** Loosely typed, so that a test can damage any part in one line. */
export type World = ReturnType<typeof JSON.parse>;

const NOW = new Date('2026-03-02T12:00:00Z');
const LABELS = { 'app.kubernetes.io/name': 'karpenter', 'app.kubernetes.io/instance': 'karpenter' };
const SERVICE = { name: 'karpenter', namespace: 'karpenter', port: 8443 };

export const minutesAgo = (minutes: number) => new Date(NOW.getTime() - minutes * 60_000).toISOString();

function metadataOf(name: string, more: object = {}) {
  return { name, uid: name, resourceVersion: '1', creationTimestamp: minutesAgo(120), ...more };
}

export function nodeOf(name: string, labels: object = {}, zone = 'us-west-2a') {
  const metadata = metadataOf(name, { labels: { 'topology.kubernetes.io/zone': zone, ...labels } });
  return nodeSchema.parse({ metadata, status: { nodeInfo: { kubeletVersion: 'v1.28.3-eks-1' } } });
}

export function configOf({ metadata, ...object }: World) {
  return configObjectSchema.parse({ ...object, metadata: metadataOf(metadata.name, metadata) });
}

/** Adds a node of that pool, with its claim. */
export function addNode({ cluster }: World, name: string, pool = 'default') {
  const isAlpha = cluster.provisioners.length > 0;
  const labels = { [isAlpha ? 'karpenter.sh/provisioner-name' : 'karpenter.sh/nodepool']: pool };
  const isV1 = hasReached(cluster.install.version, 'beta+v1');
  const claim = claimSchema.parse({
    metadata: metadataOf(`claim-${name}`, { labels }),
    spec: { nodeClassRef: isV1 ? { group: 'karpenter.k8s.aws', kind: 'EC2NodeClass' } : {} },
    status: { nodeName: name, imageID: 'ami-1', conditions: [{ type: 'Registered', status: 'True' }] },
  });
  cluster.nodes.push(nodeOf(name, labels));
  (isAlpha ? cluster.machines : cluster.claims).push(claim);
}

/** Replaces the first object of a list by an edited copy, or with `name`, adds the copy. */
export function edit(list: World[], change: (raw: World) => unknown, name?: string) {
  const raw = structuredClone(list[0].raw);
  if (name) raw.metadata.name = name;
  change(raw);
  list[name ? list.length : 0] = configOf(raw);
}

function deploymentOf(version: string) {
  const variables = { KARPENTER_SERVICE: 'karpenter', WEBHOOK_PORT: '8443', METRICS_PORT: '8000' };
  const env = Object.entries(variables).map(([name, value]) => ({ name, value }));
  const containers = [{ name: 'controller', image: `registry/controller:${version}@sha256:${version}`, env }];
  return {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: metadataOf('karpenter', { namespace: 'karpenter' }),
    spec: {
      replicas: 2,
      selector: { matchLabels: LABELS },
      template: { metadata: { labels: LABELS }, spec: { containers } },
    },
    status: {},
  };
}

function crdsOf(version: string) {
  if (!hasReached(version, 'alpha+beta')) return [];
  const stored = hasReached(version, 'beta+v1') ? 'v1' : 'v1beta1';
  const converts = hasConversionWebhook(version);
  return ['nodepools.karpenter.sh', 'nodeclaims.karpenter.sh', 'ec2nodeclasses.karpenter.k8s.aws'].map((name) => ({
    raw: {},
    metadata: metadataOf(name, { labels: {}, annotations: {} }),
    spec: {
      versions: (converts ? ['v1', 'v1beta1'] : [stored]).map((one) => ({
        name: one,
        served: true,
        storage: one === stored,
      })),
      conversion: converts
        ? { strategy: 'Webhook', webhook: { clientConfig: { service: { ...SERVICE }, caBundle: 'Y2E=' } } }
        : { strategy: 'None' },
    },
    status: { storedVersions: [stored], conditions: [] },
  }));
}

function installOf(version: string, values: object) {
  const revision = { namespace: 'karpenter', name: 'karpenter', number: 3, status: 'deployed' };
  return {
    namespace: 'karpenter',
    releaseName: 'karpenter',
    fullName: 'karpenter',
    version,
    declaredVersion: version,
    deployment: deploymentSchema.parse(deploymentOf(version)),
    pods: ['a', 'b'].map((letter) => ({ name: `karpenter-${letter}`, nodeName: `system-${letter}`, ready: true })),
    service: { metadata: metadataOf('karpenter'), spec: { ports: [{ name: 'https-webhook', port: 8443 }] } },
    settings: { clusterName: 'demo', defaultInstanceProfile: 'nodes', webhookEnabled: hasConversionWebhook(version) },
    release: {
      newest: { ...revision },
      live: revision,
      isPending: false,
      chartName: 'karpenter',
      manifest: JSON.stringify(deploymentOf(version)),
    },
    values,
    valuesVersion: version,
    inexpressible: [],
    ownership: { delivery: {} },
  };
}

function hopsFor(from: string, versions: string[], given: World, overrides: World) {
  let previous = { version: from, values: given };
  return versions.map((version) => {
    const request = { from: previous.version, to: version, values: previous.values };
    const translated = valuesForHop({ ...request, overrides: version === versions.at(-1) ? overrides : {} });
    const conversionService = hasConversionWebhook(version) ? SERVICE : undefined;
    const manifest = [deploymentOf(version)];
    const hop = { version, valuesBefore: previous.values, ...translated, manifest, crds: [], conversionService };
    previous = hop;
    return hop;
  });
}

export interface Setting {
  /** The user's Helm values. */
  values?: object;
  spec?: object;
}

/** Two nodes of the pool `default`, `node-1` and `node-2`, on Kubernetes 1.28. */
export function worldOf(from: string, to: string, { values = {}, spec: given = {} }: Setting = {}): World {
  const spec = specSchema.parse({ targetVersion: to, ...given });
  const route = routeOf(from, resolveVersion(to));
  const status = { amis: [{ id: 'ami-1', name: 'amazon-eks-node-1.28-v20240807' }], subnets: [{ zone: 'us-west-2a' }] };
  const objects = structuredClone(gettingStartedObjects(from, 'demo')).map((object) => configOf({ ...object, status }));
  const ofKind = (wanted: string) => objects.filter(({ kind }) => kind === wanted);
  const world = {
    now: NOW,
    spec,
    route,
    risksTaken: [],
    aws: { profileRoles: {}, stackProfiles: [] },
    sources: { hops: hopsFor(from, route.hops, values, spec.karpenter.values), failures: [] },
    related: structuredClone(ASSUMED_RELATED_OBJECTS),
    cluster: {
      kubernetes: 'v1.28.9-eks-036c24b',
      install: installOf(from, values),
      owners: {},
      crds: crdsOf(from),
      converting: hasConversionWebhook(from),
      conversionFailures: [],
      nodes: [nodeOf('system-a'), nodeOf('system-b', {}, 'us-west-2b')],
      pools: ofKind('NodePool'),
      classes: ofKind('EC2NodeClass'),
      provisioners: ofKind('Provisioner'),
      nodeTemplates: ofKind('AWSNodeTemplate'),
      claims: [],
      machines: [],
      autoModePools: [],
    },
  };
  for (const name of ['node-1', 'node-2']) addNode(world, name);
  return world;
}

export const findingsIn = (world: World) => CHECKS.flatMap((check) => check(world));
