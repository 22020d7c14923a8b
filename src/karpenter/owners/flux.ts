import { z } from 'zod';
import { sameJson, valueAt, type JsonObject } from '../../lib/json.ts';
import { toYaml } from '../../lib/yaml/index.ts';
import { CONTROLLER_CHART, CRD_CHART } from '../names.ts';
import { including, jsonObject, objectName, patchOf, withEdits, type ChartEdit } from './edits.ts';
import { namedBy, WEBHOOK_KINDS, type ControllerEdit, type CrdEdit } from './owner.ts';
import type { OwnerName, OwnerReader, OwnerType, Proposal } from './owner.ts';

const HELM_RELEASES = { group: 'helm.toolkit.fluxcd.io', kind: 'HelmRelease', plural: 'helmreleases' };
const KUSTOMIZATIONS = { group: 'kustomize.toolkit.fluxcd.io', kind: 'Kustomization', plural: 'kustomizations' };
const OCI_REPOSITORIES = { group: 'source.toolkit.fluxcd.io', kind: 'OCIRepository', plural: 'ocirepositories' };

export const fluxKustomization: OwnerType = {
  kind: KUSTOMIZATIONS.kind,
  title: 'Flux Kustomization',
  usesHelm: false,
  marks: /^kustomize\.toolkit\.fluxcd\.io\/(name|namespace)$/,
  fieldManager: 'kustomize',
  recognise: ({ metadata }) => namedBy(metadata.labels, 'kustomize.toolkit.fluxcd.io/'),
  crdAnnotations: () => ({ 'kustomize.toolkit.fluxcd.io/prune': 'disabled' }),

  async read(reader, owner) {
    const found = await reader.get({ ...owner, ...KUSTOMIZATIONS }, kustomizationSchema);
    const entries = found?.object.status.inventory.entries ?? [];
    return {
      appliedVersion: (kind, name) =>
        entries.find(({ id }) => id.startsWith(`_${name}_`) && id.endsWith(`_${kind}`))?.v,
    };
  },
};

export const fluxHelmRelease: OwnerType = {
  kind: HELM_RELEASES.kind,
  title: 'Flux HelmRelease',
  usesHelm: true,
  marks: /^helm\.toolkit\.fluxcd\.io\/(name|namespace)$/,
  fieldManager: 'helm',
  recognise: ({ metadata }) => namedBy(metadata.labels, 'helm.toolkit.fluxcd.io/'),

  async read(reader, owner) {
    const flux = await readRelease(reader, owner);
    if (!flux) return {};
    const { install, upgrade, storageNamespace } = flux.release.spec;
    return {
      declaration: flux.release,
      storageNamespace,
      skipsCrds: install?.crds === 'Skip' && upgrade?.crds !== 'CreateReplace',
      changeController: (edit) => changeController(flux, edit),
      changeCrds: (edit) => changeCrds(flux, edit),
      addCrdSource: (name, edit) => addCrdSource(flux, name, edit),
    };
  },
};

// Reading it.

const kustomizationSchema = z.object({
  status: z.object({ inventory: z.object({ entries: z.array(z.object({ id: z.string(), v: z.string() })) }) }),
});

const action = z.looseObject({ crds: z.string().optional() }).optional();
const helmReleaseSchema = z.object({
  apiVersion: z.string(),
  metadata: objectName,
  spec: z.object({
    interval: z.string().default('10m'),
    chart: z.looseObject({ spec: z.looseObject({ chart: z.string(), version: z.string().optional() }) }).optional(),
    chartRef: z.object({ kind: z.string(), name: z.string(), namespace: z.string().optional() }).optional(),
    storageNamespace: z.string().optional(),
    serviceAccountName: z.string().optional(),
    install: action,
    upgrade: action,
    driftDetection: z.looseObject({ mode: z.string().optional(), ignore: z.array(jsonObject).optional() }).optional(),
    values: jsonObject.optional(),
    valuesFrom: z.array(z.object({ kind: z.string(), name: z.string() })).default([]),
  }),
});

const ociRepositorySchema = z.object({
  apiVersion: z.string(),
  metadata: objectName,
  spec: z.looseObject({ url: z.string(), ref: jsonObject.optional() }),
});

interface FluxRelease {
  release: z.infer<typeof helmReleaseSchema>;
  /** What `chartRef` names. It holds the chart's version. */
  repository: z.infer<typeof ociRepositorySchema> | undefined;
  /** This Flux may apply server-side, and has the field that turns that off. */
  appliesServerSide: boolean;
}

async function readRelease(reader: OwnerReader, owner: OwnerName): Promise<FluxRelease | undefined> {
  const found = await reader.get({ ...owner, ...HELM_RELEASES }, helmReleaseSchema);
  if (!found) return undefined;
  const { chartRef } = found.object.spec;
  const source =
    chartRef?.kind === OCI_REPOSITORIES.kind
      ? await reader.get({ namespace: owner.namespace, ...chartRef, ...OCI_REPOSITORIES }, ociRepositorySchema)
      : undefined;
  const field = ['openAPIV3Schema', ...['spec', 'upgrade', 'serverSideApply'].flatMap((key) => ['properties', key])];
  const appliesServerSide = found.crd.versions.some(({ schema, storage }) => storage && valueAt(schema, field));
  return { release: found.object, repository: source?.object, appliesServerSide };
}

/** False for a chart in Git, whose version the HelmRelease does not set. */
function releasesChart({ release, repository }: FluxRelease, chart: string): boolean {
  const { spec } = release.spec.chart ?? {};
  const isFromGit = z.object({ kind: z.enum(['GitRepository', 'Bucket']) }).safeParse(spec?.sourceRef).success;
  return !isFromGit && (spec?.chart ?? repository?.spec.url ?? '').split('/').at(-1) === chart;
}

// Saying a change in its terms.

type ReleaseSpec = FluxRelease['release']['spec'];

function changeController(flux: FluxRelease, edit: ControllerEdit): Proposal | undefined {
  const ignored = [
    { paths: ['/data'], target: { kind: 'Secret', name: edit.certificate } },
    ...WEBHOOK_KINDS.map((kind) => ({ paths: ['/webhooks'], target: { kind } })),
  ];
  return changeChart(flux, edit, (spec) => {
    skipCrds(spec);
    const drift = spec.driftDetection;
    if (edit.certificate && drift?.mode && drift.mode !== 'disabled') drift.ignore = including(drift.ignore, ignored);
  });
}

function changeCrds(flux: FluxRelease, edit: CrdEdit): Proposal | undefined {
  return changeChart(flux, edit, (spec) => {
    // Only Helm's own patch removes the conversion block whole, with the caBundle that Karpenter wrote in it.
    if (edit.dropsConversion && flux.appliesServerSide) spec.upgrade = { ...spec.upgrade, serverSideApply: 'disabled' };
  });
}

function addCrdSource(flux: FluxRelease, name: string, edit: CrdEdit): Proposal | undefined {
  // Under the name of a release that exists, the new one would take that one's place.
  if (!releasesChart(flux, CONTROLLER_CHART) || edit.release.name !== CRD_CHART) return undefined;
  const { apiVersion, metadata, spec } = flux.release;
  const { namespace } = metadata;
  const { fields, objects } = crdChartBeside(flux, name, edit.version);
  const protection = { apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition' };
  const patch = toYaml({ ...protection, metadata: { name: 'any', annotations: edit.protection } });
  const release = {
    interval: spec.interval,
    serviceAccountName: spec.serviceAccountName,
    releaseName: edit.release.name,
    targetNamespace: edit.release.namespace,
    storageNamespace: edit.release.namespace,
    ...fields,
    // Helm 3 changes nothing in a CRD that it adopts. The correction of drift then does.
    driftDetection: { mode: 'enabled' },
    // An uninstall reads the keep policy from the stored manifest, not from the live object.
    postRenderers: [{ kustomize: { patches: [{ target: { kind: protection.kind }, patch }] } }],
    values: edit.values,
  };
  return {
    patches: patchOf(HELM_RELEASES.kind, flux.release, (copy) => skipCrds(copy.spec)),
    newSource: [...objects, { apiVersion, kind: 'HelmRelease', metadata: { name, namespace }, spec: release }],
    notes: [`The CRDs get a HelmRelease of their own, ${name}, and ${metadata.name} must skip them.`],
  };
}

/** The CRD chart from the registry that serves the controller's. */
function crdChartBeside(
  { release, repository }: FluxRelease,
  name: string,
  version: string,
): { fields: JsonObject; objects: JsonObject[] } {
  const renamed = (address = ''): string => address.replace(/[^/]*$/, CRD_CHART);
  if (!repository) {
    const { spec } = release.spec.chart ?? {};
    return { fields: { chart: { spec: { ...spec, chart: renamed(spec?.chart), version } } }, objects: [] };
  }
  const [kind, metadata] = ['OCIRepository', { name, namespace: repository.metadata.namespace }];
  const spec = { ...repository.spec, url: renamed(repository.spec.url), ref: { tag: version } };
  return {
    fields: { chartRef: { kind, ...metadata } },
    objects: [{ apiVersion: repository.apiVersion, kind, metadata, spec }],
  };
}

function skipCrds(spec: ReleaseSpec): void {
  for (const action of ['install', 'upgrade'] as const) spec[action] = { ...spec[action], crds: 'Skip' };
}

function changeChart(flux: FluxRelease, edit: ChartEdit, more: (spec: ReleaseSpec) => void): Proposal | undefined {
  if (!releasesChart(flux, edit.name)) return undefined;
  const { release, repository } = flux;
  const { values = {}, valuesFrom, upgrade } = release.spec;
  const wanted = withEdits(values, edit.valueEdits);
  const patches = [
    ...(repository ? patchOf(OCI_REPOSITORIES.kind, repository, ({ spec }) => (spec.ref = { tag: edit.version })) : []),
    ...patchOf(HELM_RELEASES.kind, release, ({ spec }) => {
      if (spec.chart) spec.chart.spec.version = edit.version;
      if (!sameJson(values, wanted)) spec.values = wanted;
      more(spec);
    }),
  ];
  const sources = valuesFrom.map(({ kind, name }) => `${kind} ${name}`).join(', ');
  const notes = [
    sources !== '' &&
      edit.valueEdits.length > 0 &&
      `Some values come from ${sources}. The patch sets the changed keys inline: move any that is secret back there, and remove the old keys there unless another cluster still needs them.`,
    Boolean(upgrade?.remediation) &&
      'Remove upgrade.remediation until the run ends. Its rollback does not know the order in which a controller and its CRDs must go back.',
  ];
  return { patches, notes: notes.filter((note) => typeof note === 'string') };
}
