// Karpenter's objects in memory and a clock that is moved by hand, for verdicts that take minutes to reach.
// It starts with a class and a pool named `default`, and a held node named `first`.
import { randomUUID } from 'node:crypto';
import { specSchema } from '../../src/api/spec.ts';
import { KubeClient } from '../../src/clients/kube/client.ts';
import { deploymentSchema } from '../../src/observe/controller.ts';

const HOLD = 'karpenter-upgrade.dev/held-by';
const IMAGE = { id: 'ami-1', name: 'amazon-eks-node-al2023-x86_64-standard-1.31-v20240807' };

function isSelected(labels, selector = '') {
  return selector.split(',').every((term) => {
    const [key, value] = term.replace('!', '').split('=');
    return !term || term.includes('!') !== (value === undefined ? key in labels : labels[key] === value);
  });
}

export function stubCluster({ from = '1.13.1', verify = {} } = {}) {
  const objects = new Map();
  const notes = new Map();
  let now = Date.parse('2026-03-02T12:00:00Z');

  const find = (kind, name) => objects.get(`${kind} ${name}`);
  const all = (kind) => [...objects.values()].filter((object) => object.kind === kind);
  function put(kind, name, { labels = {}, annotations = {}, apiVersion = 'karpenter.sh/v1', ...rest }) {
    const creationTimestamp = find(kind, name)?.metadata.creationTimestamp ?? new Date(now).toISOString();
    const metadata = {
      name,
      uid: name,
      resourceVersion: '1',
      generation: 1,
      creationTimestamp,
      labels,
      annotations,
    };
    objects.set(`${kind} ${name}`, { apiVersion, kind, metadata, ...rest });
    return find(kind, name);
  }
  const ready = () => [{ type: 'Ready', status: 'True', observedGeneration: 1 }];
  const putClaim = (name, pool, status) =>
    put('NodeClaim', name, { labels: { 'karpenter.sh/nodepool': pool }, status });
  const pod = { containers: [{ name: 'controller', image: 'public.ecr.aws/karpenter/controller:1.14.1' }] };

  const controls = {
    find,
    all,
    put,
    pass: (seconds) => void (now += seconds * 1000),
    remove: (kind, name) => objects.delete(`${kind} ${name}`),
    addClass: (name) =>
      put('EC2NodeClass', name, {
        spec: { amiSelectorTerms: [{ alias: 'al2023@latest' }] },
        status: { amis: [IMAGE], conditions: ready() },
      }),
    addPool: (name, nodeClass) =>
      put('NodePool', name, {
        spec: { template: { spec: { nodeClassRef: { name: nodeClass } } } },
        status: { conditions: ready() },
      }),
    addNode: (name, pool) =>
      putClaim(name, pool, { nodeName: name, providerID: name, imageID: IMAGE.id, conditions: [] }),
    failLaunch: (name, pool, [reason, message]) =>
      putClaim(name, pool, { conditions: [{ type: 'Launched', status: 'Unknown', reason, message }] }),
    drift: (name, reason) =>
      find('NodeClaim', name).status.conditions.push({ type: 'Drifted', status: 'True', reason }),
    hold: (name, isHeld) => put('Node', name, { labels: isHeld ? { [HOLD]: 'run-1' } : {} }),
    resolveImage: (id, name) => void (find('EC2NodeClass', 'default').status.amis = [{ id, name }]),
    /** Karpenter has seen the edit at once. */
    edit(kind, name, { template, ...fields }) {
      const { metadata, spec, status } = find(kind, name);
      Object.assign(spec, fields);
      if (template) Object.assign(spec.template.spec, template.spec);
      status.conditions[0].observedGeneration = ++metadata.generation;
    },
    breakClass(reason, edit) {
      if (edit) controls.edit('EC2NodeClass', 'default', edit);
      Object.assign(find('EC2NodeClass', 'default').status.conditions[0], { status: 'False', reason });
    },
    setController: ({ restarts, ready }) =>
      put('Pod', 'karpenter', {
        spec: pod,
        status: {
          conditions: [{ type: 'Ready', status: ready ? 'True' : 'False' }],
          containerStatuses: [{ restartCount: restarts }],
        },
      }),
  };

  for (const name of ['nodepools.karpenter.sh', 'nodeclaims.karpenter.sh', 'ec2nodeclasses.karpenter.k8s.aws'])
    put('CustomResourceDefinition', name, {
      spec: { versions: [{ name: 'v1', served: true, storage: true }] },
      status: {},
    });
  const deployment = put('Deployment', 'karpenter', { spec: { selector: {}, template: { spec: pod } }, status: {} });
  controls.setController({ restarts: 0, ready: true });
  controls.addClass('default');
  controls.addPool('default', 'default');
  controls.addNode('first', 'default');
  controls.hold('first', true);

  const list = async ({ kind }, schema, { labelSelector } = {}) =>
    all(kind)
      .filter(({ metadata }) => isSelected(metadata.labels, labelSelector))
      .map((object) => schema.parse(structuredClone(object)));
  const context = {
    kube: {
      server: randomUUID(),
      listMetadata: KubeClient.prototype.listMetadata,
      createIfAbsent: KubeClient.prototype.createIfAbsent,
      list,
      page: async (type, schema, options) => ({ items: await list(type, schema, options), resourceVersion: '1' }),
      listCache: (type, schema, _version, options) => context.kube.page(type, schema, options),
      getMetadata: async ({ kind, name }) => find(kind, name)?.metadata,
      with: () => context.kube,
      get: async ({ kind, name }, schema) => find(kind, name) && schema.parse(find(kind, name)),
      create: async ({ kind }, { metadata, ...rest }) =>
        put(kind, metadata.name, { ...rest, labels: metadata.labels, annotations: metadata.annotations }),
      delete: async ({ kind, name }) => controls.remove(kind, name),
    },
    notes: {
      read: ({ key, schema }) => (notes.has(key) ? schema.parse(JSON.parse(notes.get(key))) : undefined),
      write: async ({ key }, value) => void notes.set(key, JSON.stringify(value)),
    },
    clock: { now: () => new Date(now) },
    store: { namespace: 'karpenter-upgrade' },
    install: { namespace: 'karpenter', fullName: 'karpenter' },
    spec: specSchema.parse({ targetVersion: '1.14', verify }),
    hop: '1.14.1',
    runId: 'run-1',
    attempt: 0,
  };
  const versions = { version: from, declaredVersion: from, valuesVersion: from };
  const before = JSON.parse(JSON.stringify(deployment).replace('1.14.1', from));
  return { ...controls, context, install: { ...versions, values: {}, deployment: deploymentSchema.parse(before) } };
}
