import { crdValueEdits, PRUNE_PROTECTION } from '../../karpenter/handoff/crd-values.ts';
import { releasesChart, type FluxRelease } from '../../karpenter/handoff/helm-release.ts';
import { withEdits, type ValueEdit } from '../../karpenter/handoff/value-edits.ts';
import { CONTROLLER_CHART, CRD_CHART } from '../../karpenter/names.ts';
import { yamlOf } from '../../karpenter/yaml-text.ts';
import { sameJson, type JsonObject } from '../../lib/json.ts';
import {
  including,
  patchFile,
  WEBHOOK_KINDS,
  type ControllerEdit,
  type CrdEdit,
  type FieldEdit,
  type Publication,
} from './publication.ts';

// A change as edits to Flux's objects. Each function gives undefined when the HelmRelease is for another chart.

// Only Helm's own patch removes the conversion block whole, with the caBundle that Karpenter wrote in it.
const CLIENT_SIDE = { serverSideApply: 'disabled' };

export function controllerInFlux(flux: FluxRelease, edit: ControllerEdit): Publication | undefined {
  if (!releasesChart(flux, CONTROLLER_CHART)) return undefined;
  const { driftDetection } = flux.release.spec;
  const ignored = [
    { paths: ['/data'], target: { kind: 'Secret', name: edit.certificate } },
    ...WEBHOOK_KINDS.map((kind) => ({ paths: ['/webhooks'], target: { kind } })),
  ];
  const watchesDrift = edit.certificate !== undefined && (driftDetection?.mode ?? 'disabled') !== 'disabled';
  const ignore = including(driftDetection?.ignore, watchesDrift ? ignored : []);
  return chartChange(flux, edit.chartVersion, edit.edits, [
    ...skipCrdEdits(flux),
    ['/spec/driftDetection/ignore', driftDetection?.ignore, ignore],
  ]);
}

export function crdsInFlux(flux: FluxRelease, edit: CrdEdit): Publication | undefined {
  if (!releasesChart(flux, CRD_CHART)) return undefined;
  const { upgrade } = flux.release.spec;
  const wanted = edit.dropsConversion && flux.appliesServerSide ? { ...upgrade, ...CLIENT_SIDE } : upgrade;
  return chartChange(flux, edit.chartVersion, crdValueEdits(edit.values), [['/spec/upgrade', upgrade, wanted]]);
}

export function newCrdRelease(flux: FluxRelease, name: string, edit: CrdEdit): Publication | undefined {
  if (!releasesChart(flux, CONTROLLER_CHART)) return undefined;
  const { apiVersion, metadata, spec } = flux.release;
  const { namespace } = metadata;
  const { fields, objects } = crdChartBeside(flux, name, edit.chartVersion);
  const protection = { apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition' };
  const patch = yamlOf({ ...protection, metadata: { name: 'any', annotations: PRUNE_PROTECTION } });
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
  const files = {
    ...patchFile('HelmRelease', metadata, skipCrdEdits(flux)),
    [`helmrelease-${name}.yaml`]: yamlOf(...objects, {
      apiVersion,
      kind: 'HelmRelease',
      metadata: { name, namespace },
      spec: release,
    }),
  };
  return { files, notes: [`The CRDs get a HelmRelease of their own, ${name}, and ${metadata.name} must skip them.`] };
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

function skipCrdEdits({ release: { spec } }: FluxRelease): FieldEdit[] {
  return (['install', 'upgrade'] as const).map((action) => [
    `/spec/${action}`,
    spec[action],
    { ...spec[action], crds: 'Skip' },
  ]);
}

function chartChange(
  { release, repository }: FluxRelease,
  version: string,
  edits: ValueEdit[],
  more: FieldEdit[],
): Publication {
  const { chart, values, valuesFrom, upgrade } = release.spec;
  const wanted = withEdits(values ?? {}, edits);
  const files = {
    ...(repository &&
      patchFile('OCIRepository', repository.metadata, [['/spec/ref', repository.spec.ref, { tag: version }]])),
    ...patchFile('HelmRelease', release.metadata, [
      ['/spec/chart/spec/version', chart?.spec.version, chart && version],
      ['/spec/values', values, sameJson(values ?? {}, wanted) ? values : wanted],
      ...more,
    ]),
  };
  const sources = valuesFrom.map(({ kind, name }) => `${kind} ${name}`).join(', ');
  const note = `Some values come from ${sources}. The patch sets the changed keys inline: move any that is secret back there, and remove the old keys there unless another cluster still needs them.`;
  const remediation =
    'Remove upgrade.remediation until the run ends. Its rollback does not know the order in which a controller and its CRDs must go back.';
  return {
    files,
    notes: [...(sources && edits.length > 0 ? [note] : []), ...(upgrade?.remediation ? [remediation] : [])],
  };
}
