// Each published file is applied, strictly, under the owners' CRDs: the published ones where they are at hand.
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { parse, parseAllDocuments } from 'yaml';
import { KubeClient } from '../../../src/clients/kube/client.ts';
import { connect } from '../../../src/clients/kube/connection.ts';
import { controllerChange } from '../../../src/features/handoff/controller-change.ts';
import { crdChange } from '../../../src/features/handoff/crd-change.ts';
import { awaitPoolChange } from '../../../src/features/handoff/pool-change.ts';
import { pendingChangeSchema } from '../../../src/features/step.ts';
import type { Owner } from '../../../src/karpenter/ownership.ts';
import { readDelivery } from '../../../src/observe/owners.ts';
import type { Install } from '../../../src/observe/install.ts';
import { apiVersionOf, collectionOf, ownerCrd, type OwnerKind } from '../../support/owner-crds.ts';
import { startControlPlane, type ControlPlane } from '../../support/sandbox.ts';

const KINDS: OwnerKind[] = ['Application', 'HelmRelease', 'OCIRepository'];
const OLD = { settings: { aws: { clusterName: 'demo' } }, token: 'secret' };
const NEW = { settings: { clusterName: 'demo' }, token: 'secret' };
const SERVICE = { name: 'karpenter', namespace: 'ns', port: 8443 };
const CHART = { repoURL: 'public.ecr.aws', chart: 'karpenter/karpenter', targetRevision: '0.36.2' };
const PLACE = { project: 'default', destination: { name: 'in-cluster', namespace: 'ns' } };

let plane: ControlPlane;
let kube: KubeClient;
beforeAll(async () => {
  plane = await startControlPlane();
  await plane.apply(KINDS.map(ownerCrd));
  kube = new KubeClient(connect({ kubeconfig: plane.env.KUBECONFIG }));
});
afterAll(() => plane?.stop());

const pathOf = (kind: OwnerKind, name: string) => `${collectionOf(kind, 'default')}/${name}`;
const specOf = async (kind: OwnerKind, name: string) => (await plane.get(pathOf(kind, name))).spec;
const create = (kind: OwnerKind, name: string, spec: object) =>
  plane.post(`${collectionOf(kind, 'default')}?fieldValidation=Strict`, {
    apiVersion: apiVersionOf(kind),
    kind,
    metadata: { name },
    spec,
  });

async function commit({ files }: { files: Record<string, string> }) {
  for (const [file, text] of Object.entries(files)) {
    const kind = KINDS.find((one) => file.startsWith(`${one.toLowerCase()}-`));
    const patched = /-(.+)\.patch\.yaml$/.exec(file)?.[1];
    if (kind && patched) await plane.patch(`${pathOf(kind, patched)}?fieldValidation=Strict`, parse(text), 'json');
    else if (kind)
      for (const one of parseAllDocuments(text).map((it) => it.toJS()))
        await create(one.kind, one.metadata.name, one.spec);
  }
  return files;
}

function changesFor(kind: Owner['kind'], name: string) {
  const owner = { kind, name, namespace: 'default' };
  return {
    async controller() {
      const ownership = { delivery: await readDelivery(kube, owner) };
      const install = { fullName: 'karpenter', inexpressible: [], ownership } as unknown as Install;
      return commit(controllerChange({ owner, install, version: '0.36.9', before: OLD, values: NEW }));
    },
    async crds(version: string, conversion?: typeof SERVICE, more = {}) {
      const [delivery, sibling] = [
        await readDelivery(kube, owner),
        await readDelivery(kube, { ...owner, name: `${name}-crd` }),
      ];
      const sources = {
        controller: { controller: owner, delivery, release: undefined },
        deliveries: [delivery, sibling],
      };
      const losingConversion = conversion ? [] : ['nodepools.karpenter.sh'];
      return commit(
        crdChange({
          owner,
          version,
          conversion,
          ...sources,
          release: undefined,
          namespace: 'ns',
          losingConversion,
          ...more,
        }),
      );
    },
  };
}

test('an Application with values as text gets a second one for the CRDs', async () => {
  const values = '# ours\nreplicas: 1\nsettings:\n  aws:\n    clusterName: demo\n';
  await create('Application', 'text', { ...PLACE, source: { ...CHART, helm: { values } } });
  const change = changesFor('Application', 'text');
  await change.controller();
  expect((await specOf('Application', 'text')).source).toMatchObject({
    targetRevision: '0.36.9',
    helm: { skipCrds: true, values: '# ours\nreplicas: 1\nsettings:\n  clusterName: demo\n' },
  });
  expect(Object.keys(await change.controller())).toEqual(['README.txt', 'values.yaml']);

  await change.crds('0.36.9', SERVICE);
  const first = await specOf('Application', 'text-crd');
  expect([first.source.chart, first.ignoreDifferences.length]).toEqual(['karpenter/karpenter-crd', 3]);
  // This chart takes no annotations, so the conversion block is removed by hand.
  expect((await change.crds('1.1.10'))['README.txt']).toContain('kubectl patch crd');
  const last = await specOf('Application', 'text-crd');
  expect([parse(last.source.helm.values), last.ignoreDifferences]).toEqual([{}, []]);
  expect(last.syncPolicy.syncOptions).not.toContain('Replace=true');
});

test('an Application with several sources, value files and parameters is edited in the right ones', async () => {
  const git = { repoURL: 'https://git.example.com/infra', ref: 'values' };
  const parameters = [
    { name: 'settings.aws.clusterName', value: 'demo' },
    { name: 'token', value: 'secret' },
  ];
  const helm = { valueFiles: ['$values/karpenter.yaml'], parameters };
  await create('Application', 'multi', {
    ...PLACE,
    sources: [git, { ...CHART, helm }, { ...CHART, chart: 'karpenter/karpenter-crd' }],
  });
  const change = changesFor('Application', 'multi');
  expect((await change.controller())['README.txt']).toMatch(
    /Remove the old keys from the files[^]*remove: settings\.aws\.clusterName/,
  );
  expect((await change.crds('1.14.1'))['README.txt']).toContain('kubectl patch crd nodepools.karpenter.sh');
  const { sources, syncPolicy } = await specOf('Application', 'multi');
  expect(sources.map(({ targetRevision }: typeof CHART) => targetRevision)).toEqual([undefined, '0.36.9', '1.14.1']);
  expect(sources[1].helm).toEqual({
    ...helm,
    parameters: [parameters[1]],
    skipCrds: true,
    values: 'settings:\n  clusterName: demo\n',
  });
  expect(syncPolicy).toBeUndefined();
});

test('a HelmRelease with chartRef and valuesFrom gets no value that did not change', async () => {
  await create('OCIRepository', 'chart', {
    interval: '1h',
    url: 'oci://registry.example.com/karpenter',
    ref: { semver: '0.36.x' },
  });
  await create('HelmRelease', 'oci', {
    interval: '1h',
    chartRef: { kind: 'OCIRepository', name: 'chart' },
    valuesFrom: [{ kind: 'Secret', name: 'values' }],
    driftDetection: { mode: 'enabled' },
  });
  const change = changesFor('HelmRelease', 'oci');
  expect((await change.controller())['README.txt']).toContain('Some values come from Secret values');
  const { values, upgrade, driftDetection } = await specOf('HelmRelease', 'oci');
  expect([values, upgrade.crds, driftDetection.ignore.length]).toEqual([{ settings: NEW.settings }, 'Skip', 3]);
  expect((await specOf('OCIRepository', 'chart')).ref).toEqual({ tag: '0.36.9' });

  await change.crds('0.36.9', SERVICE);
  await change.crds('1.14.1');
  expect(await specOf('OCIRepository', 'oci-crd')).toMatchObject({
    url: 'oci://registry.example.com/karpenter-crd',
    ref: { tag: '1.14.1' },
  });
  expect(Object.keys((await specOf('HelmRelease', 'oci-crd')).values)).toEqual(['additionalAnnotations']);
});

test('a chart in Git, or an Application in another cluster, gets values and instructions alone', async () => {
  await create('Application', 'wrapper', {
    ...PLACE,
    source: { repoURL: 'https://git.example.com/karpenter', path: 'karpenter' },
  });
  for (const name of ['wrapper', 'on-the-hub']) {
    const { 'README.txt': readme, ...files } = await changesFor('Application', name).controller();
    expect(files).toEqual({ 'values.yaml': 'settings:\n  clusterName: demo\ntoken: secret\n' });
    expect(readme).toContain('skipCrds');
  }
});

const CRD_SOURCE = { ...CHART, chart: 'karpenter/karpenter-crd' };
const SYNC_OPTIONS = 'argocd.argoproj.io/sync-options';

test('Replace=true is set on the CRDs, never on an Application, which may hold pools', async () => {
  const pools = { repoURL: 'https://git.example.com/infra', path: 'pools' };
  const valuesObject = { additionalAnnotations: { [SYNC_OPTIONS]: 'Validate=false, Prune=confirm' } };
  await create('Application', 'with-pools', { ...PLACE, sources: [{ ...CRD_SOURCE, helm: { valuesObject } }, pools] });
  await changesFor('Application', 'with-pools').crds('1.14.1');
  const { sources, syncPolicy } = await specOf('Application', 'with-pools');
  expect([syncPolicy, sources[0].helm.valuesObject.additionalAnnotations[SYNC_OPTIONS]]).toEqual([
    undefined,
    'Validate=false,Prune=false,Delete=false,Replace=true',
  ]);

  await create('Application', 'fresh', { ...PLACE, source: CHART });
  await changesFor('Application', 'fresh').crds('1.14.1');
  const fresh = await specOf('Application', 'fresh-crd');
  expect(fresh.syncPolicy.syncOptions).toEqual(['ServerSideApply=true']);
  expect(parse(fresh.source.helm.values).additionalAnnotations[SYNC_OPTIONS]).toContain('Replace=true');
});

test("a team's own ignoreDifferences and sync options stay, with a word on those that are in the way", async () => {
  const ignoreDifferences = [
    { group: 'apps', kind: 'Deployment', name: 'conversion-api', jsonPointers: ['/spec/replicas'] },
    { group: 'apiextensions.k8s.io', kind: 'CustomResourceDefinition', jsonPointers: ['/spec/conversion'] },
  ];
  const syncPolicy = { syncOptions: ['RespectIgnoreDifferences=true', 'Replace=true'] };
  await create('Application', 'rules', { ...PLACE, source: CRD_SOURCE, ignoreDifferences, syncPolicy });
  const change = changesFor('Application', 'rules');
  await change.crds('1.0.14', SERVICE);
  const { 'README.txt': readme } = await change.crds('1.14.1');
  expect(await specOf('Application', 'rules')).toMatchObject({ ignoreDifferences, syncPolicy });
  expect(readme).toMatch(/rule of your own.*spec\.conversion/);
  expect(readme).toMatch(/has the sync option Replace=true.*deletes/);
});

test('inline values with a duplicate key keep every value, and the last wins', async () => {
  const values = 'replicas: 1\ntoken: secret\nreplicas: 3\nsettings:\n  aws:\n    clusterName: demo\n';
  await create('Application', 'twice', { ...PLACE, source: { ...CHART, helm: { values } } });
  await changesFor('Application', 'twice').controller();
  const { helm } = (await specOf('Application', 'twice')).source;
  expect(parse(helm.values, { uniqueKeys: false })).toEqual({ ...NEW, replicas: 3 });
});

test.each([
  ['broken', 'token: [secret\n'],
  ['list', '- token\n'],
])('inline values that are not a map (%s) get no patch, and no second source', async (name, values) => {
  const sources = [CHART, CRD_SOURCE].map((source) => ({ ...source, helm: { values } }));
  await create('Application', name, { ...PLACE, sources });
  const change = changesFor('Application', name);
  for (const files of [await change.controller(), await change.crds('1.14.1')]) {
    expect(Object.keys(files).filter((file) => file.startsWith('application-'))).toEqual([]);
    expect(files['README.txt']).toContain('cannot be read as a YAML map');
  }
});

test('a patch names only the keys that change, so what Flux substituted does not go into Git', async () => {
  const chart = { spec: { chart: 'karpenter', sourceRef: { kind: 'HelmRepository', name: 'karpenter' } } };
  const upgrade = { remediation: { retries: 3 } };
  await create('HelmRelease', 'inline', { interval: '1h', chart, upgrade, values: OLD });
  const files = await changesFor('HelmRelease', 'inline').controller();
  expect(files['helmrelease-inline.patch.yaml']).not.toContain('secret');
  expect((await specOf('HelmRelease', 'inline')).values).toEqual(NEW);
  expect(files['README.txt']).toContain('Remove upgrade.remediation');
});

test("no instruction installs a chart over somebody's release, or takes rendered CRDs out of Git", async () => {
  const wrapper = changesFor('Helm release', 'platform');
  const release = { namespace: 'default', name: 'platform' };
  const { 'README.txt': crds } = await wrapper.crds('1.14.1', undefined, { release });
  expect(crds).not.toContain('a source of its own');
  expect(crds).toMatch(/part of Helm release default\/platform.*dependency/);
  expect((await wrapper.controller())['README.txt']).toMatch(/Do not install Karpenter's chart in place of yours/);
  expect((await changesFor('Kustomization', 'rendered').controller())['README.txt']).toMatch(
    /holds the CRDs as plain manifests, leave them/,
  );

  const chart = { spec: { chart: 'karpenter', sourceRef: { kind: 'HelmRepository', name: 'karpenter' } } };
  await create('HelmRelease', 'holder', { interval: '1h', chart });
  const files = await changesFor('HelmRelease', 'holder').crds('1.14.1', undefined, { release });
  expect(Object.keys(files)).toEqual(['README.txt', 'crd-values.yaml']);
});

test('pools come with instructions that keep each in its own source', () => {
  const owners = ['a', 'b'].map((name) => ({ kind: 'Application' as const, name }));
  const objects = owners.map(({ name }) => ({ kind: 'NodePool', metadata: { name } }));
  expect(awaitPoolChange({ owners, objects, reason: 'Why.' })).toMatchObject({
    pendingChange: { files: { 'README.txt': expect.stringMatching(/source that holds it now[^]*Do not force/) } },
  });
});

test('a patch to values as text leaves every other line as it was written', async () => {
  const ours = '# nightly\nwindow:   22:30 # local time\nmode: 0755\nzones: [ a,b ]\n';
  const values = `${ours}settings:\n  aws:\n    clusterName: demo\n`;
  await create('Application', 'spelling', { ...PLACE, source: { ...CHART, helm: { values } } });
  await changesFor('Application', 'spelling').controller();
  expect((await specOf('Application', 'spelling')).source.helm.values).toBe(`${ours}settings:\n  clusterName: demo\n`);
});

test('a stored change holds the edits that its files are made from, and one without them still opens', async () => {
  await create('Application', 'stored', { ...PLACE, source: { ...CHART, helm: { valuesObject: OLD } } });
  const owner = { kind: 'Application', name: 'stored', namespace: 'default' };
  const ownership = { delivery: await readDelivery(kube, owner) };
  const install = { namespace: 'ns', releaseName: 'karpenter', fullName: 'karpenter', ownership } as unknown as Install;
  const change = controllerChange({ owner, install, version: '1.14.1', before: OLD, values: NEW });
  const { edits, ...old } = pendingChangeSchema.parse(JSON.parse(JSON.stringify(change)));
  expect(edits).toEqual({
    owners: [owner],
    charts: [
      {
        name: 'karpenter',
        version: '1.14.1',
        release: { namespace: 'ns', name: 'karpenter' },
        values: parse(old.files['values.yaml']!),
        valueEdits: [
          { path: ['settings', 'aws', 'clusterName'] },
          { path: ['settings', 'clusterName'], value: 'demo' },
        ],
      },
    ],
    patches: [{ ...owner, operations: parse(old.files['application-stored.patch.yaml']!) }],
  });
  expect(pendingChangeSchema.parse(old)).toEqual(old);
});
