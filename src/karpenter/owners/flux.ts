import { z } from 'zod';
import { sameJson, type JsonObject } from '../../lib/json.ts';
import { toYaml } from '../../lib/yaml/index.ts';
import { CONTROLLER_CHART, CRD_CHART } from '../names.ts';
import { textOf } from '../values/tree.ts';
import { editOf, jsonObject, objectName, withEdits, withIgnoreEdit, type ChartEdit } from './edits.ts';
import { namedBy, ownerMetadata, WEBHOOK_KINDS } from './owner.ts';
import type { CrdSource, OwnerName, OwnerReader, OwnerSync, OwnerType, Proposal } from './owner.ts';

const HELM_RELEASES = { group: 'helm.toolkit.fluxcd.io', kind: 'HelmRelease', plural: 'helmreleases' };
const KUSTOMIZATIONS = { group: 'kustomize.toolkit.fluxcd.io', kind: 'Kustomization', plural: 'kustomizations' };
const OCI_REPOSITORIES = { group: 'source.toolkit.fluxcd.io', kind: 'OCIRepository', plural: 'ocirepositories' };

export const fluxKustomization: OwnerType = {
  kind: KUSTOMIZATIONS.kind,
  title: 'Flux Kustomization',
  usesHelm: false,
  heals: true,
  marks: /^kustomize\.toolkit\.fluxcd\.io\/(name|namespace)$/,
  fieldManager: 'kustomize',
  recognise: ({ metadata }) => namedBy(metadata.labels, 'kustomize.toolkit.fluxcd.io/'),
  crdAnnotations: { 'kustomize.toolkit.fluxcd.io/prune': 'disabled' },
  poolInstructions: ['Do not set force on the Kustomization. It may delete an object and create it again.'],

  async read(reader, owner) {
    const found = await reader.get({ ...owner, ...KUSTOMIZATIONS }, kustomizationSchema);
    const entries = found?.status.inventory?.entries ?? [];
    return {
      sync: found && syncOf(found),
      appliedVersion: (kind, name) =>
        entries.find(({ id }) => id.startsWith(`_${name}_`) && id.endsWith(`_${kind}`))?.v,
    };
  },
};

export const fluxHelmRelease: OwnerType = {
  kind: HELM_RELEASES.kind,
  title: 'Flux HelmRelease',
  usesHelm: true,
  heals: true,
  marks: /^helm\.toolkit\.fluxcd\.io\/(name|namespace)$/,
  fieldManager: 'helm',
  recognise: ({ metadata }) => namedBy(metadata.labels, 'helm.toolkit.fluxcd.io/'),
  ignoreRules: {
    webhooks: (name) => [
      { paths: ['/data'], target: { kind: 'Secret', name } },
      ...WEBHOOK_KINDS.map((kind) => ({ paths: ['/webhooks'], target: { kind } })),
    ],
    // Its correction of drift leaves alone the fields that it does not apply.
    conversion: [],
  },
  chartInstructions: ({ name }) =>
    name === CONTROLLER_CHART ? ['The HelmRelease must have install.crds: Skip and upgrade.crds: Skip.'] : [],

  async read(reader, owner) {
    const flux = await readRelease(reader, owner);
    if (!flux) return {};
    const { install, upgrade, storageNamespace } = flux.release.spec;
    return {
      declaration: flux.release,
      storageNamespace,
      skipsCrds: install?.crds === 'Skip' && upgrade?.crds !== 'CreateReplace',
      declaredVersion: (chart) => (releasesChart(flux, chart) ? versionOf(flux) : undefined),
      sync: syncOf(flux.release),
      changeChart: (edit) => changeChart(flux, edit),
      changeGitSource: (edit) => changeGitSource(flux, edit),
      addCrdSource: (name, edit) => addCrdSource(flux, name, edit),
    };
  },
};

// Reading it.

const statusSchema = z.object({
  observedGeneration: z.number().optional(),
  conditions: z
    .array(
      z.object({ type: z.string(), status: z.string(), reason: z.string().optional(), message: z.string().optional() }),
    )
    .default([]),
});
const metadataSchema = ownerMetadata.extend({ generation: z.number().optional() });

const kustomizationSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({ suspend: z.boolean().optional() }).prefault({}),
  status: statusSchema.extend({
    inventory: z.object({ entries: z.array(z.object({ id: z.string(), v: z.string() })) }).optional(),
  }),
});

const action = z.looseObject({ crds: z.string().optional() }).optional();
const helmReleaseSchema = z.object({
  apiVersion: z.string(),
  metadata: metadataSchema,
  status: statusSchema.prefault({}),
  spec: z.object({
    suspend: z.boolean().optional(),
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
}

async function readRelease(reader: OwnerReader, owner: OwnerName): Promise<FluxRelease | undefined> {
  const found = await reader.get({ ...owner, ...HELM_RELEASES }, helmReleaseSchema);
  if (!found) return undefined;
  const { chartRef } = found.spec;
  const source =
    chartRef?.kind === OCI_REPOSITORIES.kind
      ? await reader.get({ namespace: owner.namespace, ...chartRef, ...OCI_REPOSITORIES }, ociRepositorySchema)
      : undefined;
  return { release: found, repository: source };
}

function versionOf({ release, repository }: FluxRelease): string {
  return release.spec.chart?.spec.version ?? textOf(repository?.spec.ref?.semver ?? repository?.spec.ref?.tag) ?? '*';
}

/** Undefined until Flux has looked at the object. */
function syncOf({ metadata, spec, status }: z.infer<typeof kustomizationSchema>): OwnerSync | undefined {
  const ready = status.conditions.find(({ type }) => type === 'Ready');
  if (spec.suspend) return { state: 'NotCommitted', message: 'It is suspended, and applies nothing' };
  if (!ready) return undefined;
  // A reconciliation that fails and is retried never records its generation, so the failure is looked at first.
  if (ready.status === 'False' && !isOnlyWaiting(ready)) return { state: 'Failed', message: ready.message };
  if (ready.status !== 'True') return { state: 'Applying', message: ready.message };
  return { state: status.observedGeneration === metadata.generation ? 'NotCommitted' : 'Applying' };
}

/** helm-controller gives a chart that is still being fetched the same reason as one that cannot be. */
function isOnlyWaiting({ reason = '', message = '' }: { reason?: string; message?: string }): boolean {
  const isFetching = /(has not been reconciled|does not have an artifact)$/.test(message);
  return ['Progressing', 'DependencyNotReady'].includes(reason) || (reason === 'SourceNotReady' && isFetching);
}

/** False for a chart in Git, whose version the HelmRelease does not set. */
function releasesChart({ release, repository }: FluxRelease, chart: string): boolean {
  const { spec } = release.spec.chart ?? {};
  const isFromGit = z.object({ kind: z.enum(['GitRepository', 'Bucket']) }).safeParse(spec?.sourceRef).success;
  return !isFromGit && (spec?.chart ?? repository?.spec.url ?? '').split('/').at(-1) === chart;
}

// Saying a change in its terms.

type ReleaseSpec = FluxRelease['release']['spec'];

function changeGitSource(flux: FluxRelease, edit: ChartEdit): Proposal {
  const change = editOf(HELM_RELEASES.kind, flux.release, ({ spec }) => changeOptions(spec, edit));
  return { edits: [change], isComplete: false, notes: [] };
}

function changeOptions(spec: ReleaseSpec, { name, ignore }: ChartEdit): void {
  if (name === CONTROLLER_CHART) skipCrds(spec);
  const drift = spec.driftDetection;
  if (drift?.mode && drift.mode !== 'disabled') drift.ignore = withIgnoreEdit(drift.ignore, ignore);
}

function addCrdSource(flux: FluxRelease, name: string, edit: CrdSource): Proposal | undefined {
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
    edits: [editOf(HELM_RELEASES.kind, flux.release, (copy) => skipCrds(copy.spec))],
    isComplete: true,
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

function changeChart(flux: FluxRelease, edit: ChartEdit): Proposal | undefined {
  if (!releasesChart(flux, edit.name)) return undefined;
  const { release, repository } = flux;
  const { values = {}, valuesFrom, upgrade } = release.spec;
  const wanted = withEdits(values, edit.valueEdits);
  const edits = [
    ...(repository
      ? [editOf(OCI_REPOSITORIES.kind, repository, ({ spec }) => (spec.ref = { tag: edit.version }))]
      : []),
    editOf(HELM_RELEASES.kind, release, ({ spec }) => {
      if (spec.chart) spec.chart.spec.version = edit.version;
      if (!sameJson(values, wanted)) spec.values = wanted;
      changeOptions(spec, edit);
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
  return { edits, isComplete: true, notes: notes.filter((note) => typeof note === 'string') };
}
