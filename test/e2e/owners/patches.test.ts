// Each published file is applied, strictly, under the owners' CRDs: the published ones where they are at hand.
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { parse, parseAllDocuments } from 'yaml';
import { KubeClient } from '../../../src/clients/kube/client.ts';
import { connect } from '../../../src/clients/kube/connection.ts';
import { chartChange, controllerPart, crdPart } from '../../../src/features/handoff/chart-change.ts';
import { poolChange } from '../../../src/features/handoff/pool-change.ts';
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

const HEADING = { summary: 'Do it.' };
const INSTALL = { namespace: 'ns', releaseName: 'karpenter', fullName: 'karpenter' } as Install;

function changesFor(kind: Owner['kind'], name: string) {
  const owner = { kind, name, namespace: 'default' };
  async function controller(version = '0.36.9') {
    const delivery = await readDelivery(kube, owner);
    return controllerPart({ owner, delivery, install: INSTALL, from: '0.36.2', version, before: OLD, values: NEW });
  }
  async function crds(version: string, conversion?: typeof SERVICE, more = {}) {
    const deliveries = [await readDelivery(kube, owner), await readDelivery(kube, { ...owner, name: `${name}-crd` })];
    const release = { namespace: 'ns', name: 'karpenter-crd' };
    return crdPart({
      owner,
      from: '1.0.14',
      version,
      conversion,
      deliveries,
      comeWithController: true,
      release,
      ...more,
    });
  }
  return {
    parts: { controller, crds },
    controller: async () => commit(chartChange([await controller()], HEADING)),
    crds: async (...args: Parameters<typeof crds>) => commit(chartChange([await crds(...args)], HEADING)),
    both: async (version: string) => commit(chartChange([await crds(version), await controller(version)], HEADING)),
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
  expect((await change.crds('1.1.10'))['README.txt']).not.toContain('kubectl');
  const last = await specOf('Application', 'text-crd');
  expect([parse(last.source.helm.values), last.ignoreDifferences]).toEqual([{}, undefined]);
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
    /Remove the old keys from the files[^]*settings\.clusterName: "demo"[^]*Remove these.*\n +settings\.aws\.clusterName/,
  );
  await change.crds('1.14.1');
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

test('a wrapper chart gets what a plain Application gets, with its values under the name of the dependency', async () => {
  const source = {
    repoURL: 'https://git.example.com/karpenter',
    path: 'karpenter',
    helm: { releaseName: 'karpenter' },
  };
  await create('Application', 'wrapper', { ...PLACE, source });
  await create('Application', 'plain', { ...PLACE, sources: [CHART, { ...CHART, chart: 'karpenter/karpenter-crd' }] });
  const [wrapper, plain] = ['wrapper', 'plain'].map((name) => changesFor('Application', name));
  const { 'README.txt': readme } = await wrapper.controller();
  expect(readme).toMatch(/Chart\.yaml.*name: karpenter, version: 0\.36\.9[^]*karpenter\.settings\.clusterName: "demo"/);
  expect((await wrapper.crds('0.36.9', SERVICE))['README.txt']).toContain('karpenter-crd.webhook: {"enabled":true,');
  await plain.controller();
  await plain.crds('0.36.9', SERVICE);
  const { ignoreDifferences } = await specOf('Application', 'plain');
  expect(ignoreDifferences).toHaveLength(6);
  expect(await specOf('Application', 'wrapper')).toMatchObject({
    ignoreDifferences,
    source: { helm: { skipCrds: true } },
  });
});

test.each([
  ['Application', /skipCrds: true[^]*ignoreDifferences[^]*karpenter-cert/, /Flux|HelmRelease|Terraform|skip_crds/],
  ['HelmRelease', /crds: Skip/, /Argo|Application|skipCrds|Terraform|skip_crds/],
  ['Terraform', /version = "0\.36\.9" and skip_crds = true/, /Argo|Application|Flux|HelmRelease|skipCrds|kubectl/],
  ['External', /without the chart's crds/, /Argo|Application|Flux|HelmRelease|Terraform|skipCrds|skip_crds/],
])(
  'an owner of kind %s that cannot be read gets values, and instructions for that tool alone',
  async (kind, own, others) => {
    const change = changesFor(kind, 'on-the-hub');
    const { 'README.txt': readme, ...files } = await change.controller();
    expect(files).toEqual({ 'values.yaml': 'settings:\n  clusterName: demo\ntoken: secret\n' });
    expect(readme).toMatch(own);
    expect(readme + (await change.crds('1.14.1'))['README.txt']).not.toMatch(others);
  },
);

test('both charts in one commit give one patch for each object', async () => {
  await create('Application', 'joined', { ...PLACE, sources: [CHART, { ...CHART, chart: 'karpenter/karpenter-crd' }] });
  const joined = changesFor('Application', 'joined');
  await joined.crds('1.0.14', SERVICE);
  await joined.both('1.14.1');
  const { sources, ignoreDifferences } = await specOf('Application', 'joined');
  expect([...sources.map(({ targetRevision }: typeof CHART) => targetRevision), ignoreDifferences]).toEqual([
    '1.14.1',
    '1.14.1',
    undefined,
  ]);

  await create('Application', 'alone', { ...PLACE, source: CHART });
  await changesFor('Application', 'alone').both('1.14.1');
  expect((await specOf('Application', 'alone')).source).toMatchObject({
    targetRevision: '1.14.1',
    helm: { skipCrds: true },
  });
  expect((await specOf('Application', 'alone-crd')).source.targetRevision).toBe('1.14.1');
});

const CRD_SOURCE = { ...CHART, chart: 'karpenter/karpenter-crd' };
const SYNC_OPTIONS = 'argocd.argoproj.io/sync-options';

test('the CRDs are kept from pruning, and nothing gets Replace=true, with which a forced sync recreates pools', async () => {
  const pools = { repoURL: 'https://git.example.com/infra', path: 'pools' };
  const valuesObject = { additionalAnnotations: { [SYNC_OPTIONS]: 'Validate=false, Prune=confirm' } };
  await create('Application', 'with-pools', { ...PLACE, sources: [{ ...CRD_SOURCE, helm: { valuesObject } }, pools] });
  await changesFor('Application', 'with-pools').crds('1.14.1');
  const { sources, syncPolicy } = await specOf('Application', 'with-pools');
  expect([syncPolicy, sources[0].helm.valuesObject.additionalAnnotations[SYNC_OPTIONS]]).toEqual([
    undefined,
    'Validate=false,Prune=false,Delete=false',
  ]);

  await create('Application', 'fresh', { ...PLACE, source: CHART });
  await changesFor('Application', 'fresh').crds('1.14.1');
  const fresh = await specOf('Application', 'fresh-crd');
  expect(fresh.syncPolicy.syncOptions).toEqual(['ServerSideApply=true']);
  expect(parse(fresh.source.helm.values).additionalAnnotations[SYNC_OPTIONS]).toBe('Prune=false,Delete=false');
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
  expect((await wrapper.controller())['README.txt']).toMatch(/Do not install karpenter in place of your chart/);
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
  const { files } = poolChange({ name: 'pools', title: 'Pools', owners, objects, reason: 'Why.' }, '1.14.1');
  expect(files['README.txt']).toMatch(/source that holds it now[^]*Do not sync with --force/);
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
  const change = chartChange([await changesFor('Application', 'stored').parts.controller('1.14.1')], HEADING);
  const { edits, ...old } = pendingChangeSchema.parse(JSON.parse(JSON.stringify(change)));
  expect(edits).toEqual({
    owners: [owner],
    charts: [
      {
        name: 'karpenter',
        version: '1.14.1',
        from: '0.36.2',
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
