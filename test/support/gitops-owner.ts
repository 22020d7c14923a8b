// A stand-in for Argo CD or Flux. It applies what its Applications or HelmReleases declare and the pools in its Git,
// and puts back whatever anybody else changes in their spec.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parse, parseAllDocuments } from 'yaml';
import { Api } from '../sandbox/cluster/api.ts';
import { outputOf } from '../sandbox/programs.ts';
import { apiVersionOf, collectionOf, ownerCrd } from './owner-crds.ts';
import type { PublishedChange } from './published-change.ts';
import { CRDS } from './runbook.ts';
import type { Sandbox } from './sandbox.ts';
import type { Status as Json } from './upgrade.ts';

const NAMESPACE = 'gitops';
const HEALED: Record<string, (object: Json) => string> = {
  Deployment: ({ metadata }) => `/apis/apps/v1/namespaces/${metadata.namespace}/deployments/${metadata.name}`,
  CustomResourceDefinition: ({ metadata }) => `${CRDS}/${metadata.name}`,
  NodePool: ({ apiVersion, metadata }) => `/apis/${apiVersion}/nodepools/${metadata.name}`,
  EC2NodeClass: ({ apiVersion, metadata }) => `/apis/${apiVersion}/ec2nodeclasses/${metadata.name}`,
};

const documentsIn = (text: string): Json[] =>
  parseAllDocuments(text, { uniqueKeys: false }).flatMap((document) => document.toJS() ?? []);
const marked = (object: Json, field: string, marks: object) => ({
  ...object,
  metadata: { ...object.metadata, [field]: { ...object.metadata[field], ...marks } },
});

function argoCd(sandbox: Sandbox) {
  const track = (object: Json, application: string) => {
    const group = object.apiVersion.includes('/') ? object.apiVersion.split('/')[0] : '';
    const id = `${application}:${group}/${object.kind}:${object.metadata.namespace ?? 'karpenter'}/${object.metadata.name}`;
    const isCrd = object.kind === 'CustomResourceDefinition';
    return isCrd ? object : marked(object, 'annotations', { 'argocd.argoproj.io/tracking-id': id });
  };
  return {
    kind: 'Application' as const,
    manager: 'argocd-controller',
    versionPointer: '/spec/source/targetRevision',
    declare: (version: string, values: object) => ({
      project: 'default',
      destination: { server: 'https://kubernetes.default.svc', namespace: 'karpenter' },
      source: {
        repoURL: 'public.ecr.aws/karpenter',
        chart: 'karpenter',
        targetRevision: version,
        helm: { valuesObject: values },
      },
      syncPolicy: { automated: { prune: true, selfHeal: true } },
    }),
    markPool: (object: Json) => track(object, 'pools'),
    async deploy({ metadata, spec: { source } }: Json) {
      const { valuesObject, values = '', skipCrds, releaseName = metadata.name } = source.helm;
      const flags = [
        '--no-hooks',
        '--kube-version',
        sandbox.options.kubernetes,
        ...(skipCrds ? [] : ['--include-crds']),
      ];
      const chart = [source.chart, source.targetRevision, valuesObject ?? parse(values)] as const;
      return documentsIn(await helm(sandbox, ['template', releaseName], chart, flags)).map((one) =>
        track(one, metadata.name),
      );
    },
  };
}

function flux(sandbox: Sandbox) {
  const label = (object: Json, tool: string, name: string) =>
    marked(object, 'labels', {
      [`${tool}.toolkit.fluxcd.io/name`]: name,
      [`${tool}.toolkit.fluxcd.io/namespace`]: NAMESPACE,
    });
  return {
    kind: 'HelmRelease' as const,
    manager: 'kustomize-controller',
    versionPointer: '/spec/chart/spec/version',
    declare: (version: string, values: object) => ({
      interval: '1m',
      releaseName: 'karpenter',
      targetNamespace: 'karpenter',
      storageNamespace: 'karpenter',
      chart: { spec: { chart: 'karpenter', version, sourceRef: { kind: 'HelmRepository', name: 'karpenter' } } },
      values,
    }),
    markPool: (object: Json) => label(object, 'kustomize', 'pools'),
    /** A real Helm release, which takes over nothing that lacks its marks. What it returns is then healed. */
    async deploy({ metadata, spec }: Json) {
      const chart = [spec.chart.spec.chart, spec.chart.spec.version, spec.values] as const;
      const flags = ['--install', '--reset-values', '--no-hooks', '--disable-openapi-validation', '--output=json'];
      const { manifest } = JSON.parse(await helm(sandbox, ['upgrade', spec.releaseName], chart, flags));
      return documentsIn(manifest)
        .filter(({ kind }) => kind in HEALED)
        .map((one) => label(one, 'helm', metadata.name));
    },
  };
}

function helm(
  sandbox: Sandbox,
  command: string[],
  [name, version, values]: readonly [string, string, object],
  flags: string[],
) {
  const chart = join(sandbox.env.KARPENTER_UPGRADE_MIRROR!, version.replace(/^v/, ''), `${name}.tgz`);
  const args = [...command, chart, '--namespace=karpenter', '--values=-', ...flags];
  return outputOf('helm', args, { env: sandbox.env, stdin: JSON.stringify(values ?? {}) });
}

/** Takes over the sandbox's install. `values` must be those that it was installed with. */
export async function startOwner(sandbox: Sandbox, name: 'Argo CD' | 'Flux', git: { values: object; pools: Json[] }) {
  const tool = name === 'Flux' ? flux(sandbox) : argoCd(sandbox);
  const api = new Api(sandbox.api);
  const collection = collectionOf(tool.kind, NAMESPACE);
  const pools = new Map(git.pools.map((object) => [`${object.kind} ${object.metadata.name}`, object]));
  const deployed = new Map<string, { spec: string; objects: Json[] }>();
  const settled = new Map<string, string>();
  let errors: string[] = [];

  /** Applies an object when it is new or changed in Git, or when somebody else has changed its spec. */
  async function heal(object: Json, replaces = false) {
    const path = HEALED[object.kind]?.(object);
    const live = path && (await api.get<Json>(path));
    const stateAt = (generation?: number) => JSON.stringify([object, path && generation, replaces]);
    const key = `${object.kind} ${object.metadata.namespace}/${object.metadata.name}`;
    if (settled.get(key) === stateAt(live?.metadata.generation)) return;
    const { metadata } =
      replaces && live
        ? await api.send<Json>('PUT', `${path}?fieldManager=${tool.manager}`, {
            body: { ...object, metadata: { ...object.metadata, resourceVersion: live.metadata.resourceVersion } },
          })
        : await api.apply<Json>(object, tool.manager);
    settled.set(key, stateAt(metadata.generation));
  }

  async function syncOnce() {
    const failures: string[] = [];
    const note = (error: Error) => void failures.push(error.message);
    for (const source of await api.list<Json>(collection)) {
      const spec = JSON.stringify(source.spec);
      if (deployed.get(source.metadata.name)?.spec !== spec)
        await tool.deploy(source).then((objects) => deployed.set(source.metadata.name, { spec, objects }), note);
      for (const object of deployed.get(source.metadata.name)?.objects ?? []) {
        const own = object.metadata.annotations?.['argocd.argoproj.io/sync-options']?.split(',') ?? [];
        const options = name === 'Flux' ? [] : [...(source.spec.syncPolicy?.syncOptions ?? []), ...own];
        await heal(object, options.includes('Replace=true')).catch(note);
      }
    }
    for (const object of pools.values()) await heal(tool.markPool(object)).catch(note);
    errors = failures;
  }

  // Strict, so that a field that the CRD does not know is refused and not dropped.
  const patch = (path: string, operations: object[]) => api.patch(`${path}?fieldValidation=Strict`, operations, 'json');
  const create = (body: Json) => api.send('POST', `${collection}?fieldValidation=Strict`, { body });

  await sandbox.apply([{ apiVersion: 'v1', kind: 'Namespace', metadata: { name: NAMESPACE } }, ownerCrd(tool.kind)]);
  const spec = tool.declare(sandbox.options.from, git.values);
  await create({ apiVersion: apiVersionOf(tool.kind), kind: tool.kind, metadata: { name: 'karpenter' }, spec });
  await syncOnce();
  // As the real tools do, so that a field which the first installer set too can be dropped.
  for (const path of ['/apis/apps/v1/namespaces/karpenter/deployments', '/api/v1/namespaces/karpenter/services']) {
    const { metadata } = await api.get<Json>(`${path}/karpenter`);
    const managedFields = metadata.managedFields.filter(({ manager }: Json) => !/^(kubectl|helm$)/.test(manager));
    await api.patch(`${path}/karpenter`, { metadata: { managedFields } });
  }
  let isStopped = false;
  const loop = (async () => {
    while (!isStopped)
      await sleep(400)
        .then(syncOnce)
        .catch((error) => (errors = [error.message]));
  })();

  return {
    /** Why the last sync failed; empty when it did not. */
    errors: () => errors,
    read: (source: string) => api.get<Json>(`${collection}/${source}`),
    setVersion: (value: string) => patch(`${collection}/karpenter`, [{ op: 'add', path: tool.versionPointer, value }]),

    /** Takes the patches, the new sources and the pools of a change into Git, and nothing else. */
    async commit({ files }: PublishedChange) {
      for (const [file, text] of Object.entries(files)) {
        const [, source, isPatch] = /^(?:application|helmrelease)-(.+?)(\.patch)?\.yaml$/.exec(file) ?? [];
        if (source) await (isPatch ? patch(`${collection}/${source}`, parse(text)) : create(parse(text)));
        if (file === 'pools.yaml')
          for (const one of documentsIn(text)) pools.set(`${one.kind} ${one.metadata.name}`, one);
      }
    },

    async stop() {
      isStopped = true;
      await loop;
      api.close();
    },
  };
}
