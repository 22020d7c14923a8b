import { posix } from 'node:path';
import { CRD_CHART } from '../../karpenter/names.ts';
import { isBlank } from '../../karpenter/values/tree.ts';
import type { JsonObject } from '../../lib/json.ts';
import { toYaml, type YamlPath } from '../../lib/yaml/index.ts';
import type { Checkout } from '../checkout.ts';
import {
  chartNamed,
  crdChartBeside,
  pinAt,
  plainText,
  type Layout,
  type NewCrdChart,
  type Release,
} from '../layout.ts';
import { unmask } from '../masks.ts';
import { appendDocument, embeddedText, fileText, Place, readableDocuments } from '../place.ts';
import {
  filesLike,
  nameOfObject,
  objectsOfKind,
  operationsBelow,
  patchedAt,
  patchesFor,
  patchesOf,
} from '../related-files.ts';
import {
  asOverlay,
  unreadableValues,
  valuesAt,
  valuesInSetList,
  valuesInText,
  type ValueSource,
} from '../value-sources.ts';

const SYNC_WAVE = 'argocd.argoproj.io/sync-wave';

/** Fills in the parameters of an ApplicationSet that are known. It returns unmasked text. */
export type Fill = (text: string | undefined) => string;
export const unfilled: Fill = (text) => unmask(text ?? '');

/** An Argo CD Application with one source or several. */
export const argoCd: Layout = {
  find(checkout) {
    const whole = objectsOfKind(checkout, 'Application').filter((one) => one.at('spec', 'destination').value);
    return whole.flatMap((application) =>
      sourcesOf(application.at('spec')).flatMap((source) => releasesOf(checkout, application, source, whole)),
    );
  },
};

/** Argo CD ignores `source` when `sources` is set. */
export function sourcesOf(spec: Place): Place[] {
  const { items } = spec.at('sources');
  return items.length > 0 ? items : [spec.at('source')];
}

function releasesOf(checkout: Checkout, application: Place, source: Place, whole: Place[]): Release[] {
  const release = describeSource(application.at('spec'), source, unfilled);
  if (!release) return [];
  const patches = patchesOf(checkout, application, whole);
  const [field, inline] = [source.at('targetRevision'), source.at('helm', 'valuesObject')];
  const overrides = patchedAt(patches, field);
  const patched = [
    ...patchedAt(patches, inline).map(valuesAt),
    ...patchedAt(patches, source.at('helm', 'values')).map((text) => unreadableValues(text, 'a patch of the values')),
    ...operationsBelow(patches, inline).map((operation) => unreadableValues(operation, 'a JSON patch')),
  ];
  const isTemplate = /(^|\/)templates\//.test(application.file) && checkout.read(application.file).includes('{{');
  return [field, ...overrides].map((place) => ({
    ...release,
    layout: 'argocd',
    title: `Application ${unmask(nameOfObject(application))}`,
    declared: application,
    pin: pinAt((isTemplate && chartValueOf(checkout, place)) || place),
    values: [...valuesOfSource(checkout, source, unfilled), ...patchesFor(place, overrides, patched)],
    obstacle:
      isTemplate && place.text?.includes('${')
        ? "it is a template of a chart, whose users' values may set the version"
        : undefined,
    addCrdChart: (crds) => addCrdChart(checkout, application, source, crds),
  }));
}

/** The default behind `{{ .Values.some.key }}`. */
function chartValueOf(checkout: Checkout, place: Place): Place | undefined {
  const path = /^\{\{-?\s*\.Values\.([\w.]+)[^{]*\}\}$/.exec(unmask(place.text ?? ''))?.[1]?.split('.');
  const file = path && checkout.find('.', place.file.replace(/(^|\/)templates\/.*/, '$1values.yaml'));
  const found = file && readableDocuments(checkout, fileText(checkout, file))[0]?.at(...path);
  return found && found.text ? found : undefined;
}

/** From Argo CD 3.1 on, an `oci://` address names the chart itself, and `chart` is ignored. */
function ociAddressOf(source: Place, fill: Fill): string | undefined {
  const url = fill(source.at('repoURL').text);
  const isRegistryOnly = /^oci:\/\/public\.ecr\.aws\/karpenter\/*$/.test(url);
  return url.startsWith('oci://') && chartNamed(url) && !isRegistryOnly ? url : undefined;
}

/** Undefined for a source that is neither of the published charts. */
export function describeSource(
  spec: Place,
  source: Place,
  fill: Fill,
): Pick<Release, 'chart' | 'releaseName' | 'namespace' | 'appliesCrds'> | undefined {
  const known = (place: Place): string | undefined =>
    /^$|\{\{/.test(fill(place.text)) ? undefined : plainText(fill(place.text));
  const chart = chartNamed(ociAddressOf(source, fill) ?? fill(source.at('chart').text));
  const name = source.at('helm', 'releaseName');
  return (
    chart && {
      chart,
      releaseName: known(name.text ? name : new Place(spec.tree, spec.path.slice(0, -1)).at('metadata', 'name')),
      namespace: known(spec.at('destination', 'namespace')),
      appliesCrds: source.at('helm', 'skipCrds').value !== true,
    }
  );
}

/** `key` is the dependency's name, for a source that is a wrapper chart. */
export function valuesOfSource(checkout: Checkout, source: Place, fill: Fill, key: YamlPath = []): ValueSource[] {
  const helm = source.at('helm');
  const files = helm.at('valueFiles').items.flatMap((entry) => {
    const name = fill(entry.text);
    const folder = fill(source.at('path').text);
    const path = /^\$[\w-]+\/|^\//.test(name) ? name.replace(/^[^/]*\//, '') : folder && posix.join(folder, name);
    // Any other file is inside the published chart.
    if (!path && !name.includes('://')) return [];
    const found = filesLike(checkout, path).map((file) => valuesInText(checkout, fileText(checkout, file), entry, key));
    const isOptional = helm.at('ignoreMissingValueFiles').value === true;
    if (found.length === 0 && !isOptional) return [unreadableValues(entry, `${name}, which is not in this checkout`)];
    return path.includes('{{') ? found.map(asOverlay) : found;
  });
  // `valuesObject` hides `values` wholly.
  const isText = helm.at('values').text !== undefined && !helm.at('valuesObject').value;
  const text = helm.at('values');
  const inline = isText
    ? valuesInText(checkout, embeddedText(text), text, key)
    : valuesAt(helm.at('valuesObject', ...key));
  const fromFiles = helm.at('fileParameters').items.map((entry) => unreadableValues(entry, 'a file parameter'));
  return [...files, inline, ...valuesInSetList(helm.at('parameters'), 'name', key), ...fromFiles];
}

/** Argo CD before 2.8 has no `valuesObject`, so the values are text unless the team uses that field. */
export function crdSourceBeside(source: Place, { values }: NewCrdChart, fill: Fill): JsonObject {
  const { repoURL, path, targetRevision } = source.map;
  const [chart, address] = [fill(source.at('chart').text), ociAddressOf(source, fill)];
  const inline = source.at('helm', 'valuesObject').value ? { valuesObject: values } : { values: toYaml(values) };
  return {
    repoURL: address ? crdChartBeside(address) : repoURL,
    ...(chart ? { chart: crdChartBeside(chart) } : { path }),
    targetRevision,
    helm: { releaseName: CRD_CHART, ...(!isBlank(values) && inline) },
  };
}

function addCrdChart(checkout: Checkout, application: Place, source: Place, crds: NewCrdChart): void {
  const spec = application.at('spec');
  const crdSource = crdSourceBeside(source, crds, unfilled);
  source.at('helm', 'skipCrds').set(true);
  if (spec.at('sources').items.length > 0) return spec.at('sources').append(crdSource);
  const automated = spec.at('syncPolicy', 'automated');
  const wave = Number(application.at('metadata', 'annotations', SYNC_WAVE).text ?? 0) || 0;
  // It has no finalizer and never prunes, so that deleting it leaves the CRDs.
  appendDocument(checkout, application.file, {
    apiVersion: application.at('apiVersion').value,
    kind: 'Application',
    metadata: {
      name: `${nameOfObject(application)}-crd`,
      namespace: application.at('metadata', 'namespace').value,
      annotations: crds.goesFirst ? { [SYNC_WAVE]: String(wave - 1) } : undefined,
    },
    spec: {
      project: spec.at('project').value,
      destination: spec.at('destination').value,
      source: crdSource,
      syncPolicy: {
        automated: automated.value ? { ...automated.map, prune: false } : undefined,
        syncOptions: ['ServerSideApply=true'],
      },
    },
  });
}
