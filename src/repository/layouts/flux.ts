import { posix } from 'node:path';
import { crdAnnotations } from '../../karpenter/ownership.ts';
import { CRD_CHART } from '../../karpenter/names.ts';
import { isBlank } from '../../karpenter/values/tree.ts';
import type { JsonObject } from '../../lib/json.ts';
import { toYaml } from '../../lib/yaml/index.ts';
import type { Checkout } from '../checkout.ts';
import { chartNamed, crdChartBeside, IN_THE_REPOSITORY, pinAt, plainText } from '../layout.ts';
import type { Layout, NewCrdChart, Pin, Release } from '../layout.ts';
import { isKustomization } from '../objects/kustomize.ts';
import { appendDocument, documentsMatching, embeddedText, fileText, type Place, type Text } from '../place.ts';
import {
  nameOfObject,
  nearestTo,
  objectsOfKind,
  operationsBelow,
  patchedAt,
  patchesFor,
  patchesOf,
} from '../related-files.ts';
import { asOverlay, unreadableValues, valuesAt, valuesInSetList, valuesInText } from '../value-sources.ts';
import type { ValueSource } from '../value-sources.ts';

/** A HelmRelease whose chart comes from a HelmRepository or an OCIRepository. */
export const flux: Layout = {
  find(checkout) {
    const whole = objectsOfKind(checkout, 'HelmRelease').filter(
      (release) => release.at('spec', 'chart', 'spec', 'sourceRef').value ?? release.at('spec', 'chartRef').value,
    );
    const repositories = objectsOfKind(checkout, 'OCIRepository').filter((one) => one.at('spec', 'url').text);
    return whole.flatMap((release) => releasesOf(checkout, release, { whole, repositories }));
  },
};

function releasesOf(checkout: Checkout, release: Place, all: Record<'whole' | 'repositories', Place[]>): Release[] {
  const spec = release.at('spec');
  const named = all.repositories.filter((one) => nameOfObject(one) === spec.at('chartRef', 'name').text);
  const [repository] = nearestTo(release.file, named);
  const address = repository?.at('spec', 'url') ?? spec.at('chart', 'spec', 'chart');
  const chart = chartNamed(address.text);
  const isFromGit = /^(GitRepository|Bucket)$/.test(String(spec.at('chart', 'spec', 'sourceRef', 'kind').text));
  // A chart of the team's own is found by its Chart.yaml.
  if (!chart || (isFromGit && checkout.find('.', `${address.text}/Chart.yaml`))) return [];
  const patches = patchesOf(checkout, release, all.whole);
  const field = repository ? refOf(repository) : spec.at('chart', 'spec', 'version');
  const overrides = patchedAt(repository ? patchesOf(checkout, repository, all.repositories) : patches, field);
  const patched = [
    ...patchedAt(patches, spec.at('values')).map(valuesAt),
    ...operationsBelow(patches, spec.at('values')).map((operation) => unreadableValues(operation, 'a JSON patch')),
  ];
  const own = [...valuesFrom(checkout, spec), valuesAt(spec.at('values'))];
  return [...(field.text || overrides.length === 0 ? [field] : []), ...overrides].flatMap((place) =>
    pinsOf(checkout, place).map((pin) => ({
      layout: 'flux',
      chart,
      title: `HelmRelease ${nameOfObject(release)}`,
      declared: release,
      pin,
      ...identityOf(release),
      values: [
        ...own,
        ...patchesFor(place, overrides, patched),
        ...valuesInSetList(spec.at('valuesFrom'), 'targetPath'),
      ],
      appliesCrds: spec.at('upgrade', 'crds').text === 'CreateReplace',
      obstacle: isFromGit ? IN_THE_REPOSITORY : undefined,
      files: [address, ...objectsOfKind(checkout, 'HelmRepository')].map(({ file }) => file),
      addCrdChart: (crds: NewCrdChart) => addCrdChart(checkout, release, repository, crds),
    })),
  );
}

function identityOf(release: Place): Pick<Release, 'releaseName' | 'namespace'> {
  const target = release.at('spec', 'targetNamespace').text;
  const generated = [target, nameOfObject(release)].filter(Boolean).join('-');
  // Without a target, a kustomization may still change the namespace. The CRD chart then takes its own.
  return { releaseName: plainText(release.at('spec', 'releaseName').text ?? generated), namespace: plainText(target) };
}

/** In Flux's order of precedence. */
function refOf(repository: Place): Place {
  const ref = repository.at('spec', 'ref');
  return ref.at(['digest', 'semver'].find((field) => ref.at(field).text) ?? 'tag');
}

/** A `${variable}` is pinned wherever a Kustomization or a ConfigMap sets it. */
function pinsOf(checkout: Checkout, place: Place): Pin[] {
  if (place.path.at(-1) === 'digest')
    return [{ place, obstacle: 'it is pinned by digest, which only the registry knows' }];
  const name = /^\$\{(\w+)(:?[=-].*)?\}$/.exec(place.text ?? '')?.[1];
  if (!name) return [pinAt(place)];
  const set = documentsMatching(checkout, new RegExp(`\\b${name}["']?:`))
    .flatMap((document) => [document.at('spec', 'postBuild', 'substitute', name), document.at('data', name)])
    .filter(({ text }) => text !== undefined);
  return (set.length > 0 ? set : [place]).map(pinAt);
}

function valuesFrom(checkout: Checkout, spec: Place): ValueSource[] {
  const references = spec.at('valuesFrom').items.filter((reference) => !reference.at('targetPath').text);
  return references.flatMap((reference) => {
    const [kind = '', name] = [reference.at('kind').text, reference.at('name').text];
    const key = reference.at('valuesKey').text ?? 'values.yaml';
    const texts = kind === 'ConfigMap' ? textsOfConfigMap(checkout, spec.file, name, key) : [];
    const sources = nearestTo(spec.file, texts).map((text) => valuesInText(checkout, text, reference));
    if (sources.length === 0) return [unreadableValues(reference, `${kind} ${name}`)];
    return sources.length === 1 ? sources : sources.map(asOverlay);
  });
}

function textsOfConfigMap(checkout: Checkout, release: string, name: string | undefined, key: string): Text[] {
  // Neither a ConfigMap of values nor its generator has to name Karpenter.
  const near = [
    ...checkout.mentioning,
    ...checkout.filesIn(posix.dirname(release)),
    ...checkout.paths.filter(isKustomization),
  ];
  const files = [...new Set(near)].filter(
    (file) => checkout.find('.', file) === file && checkout.read(file).includes(name ?? ''),
  );
  const written = documentsMatching(checkout, /\bConfigMap\b/, files)
    .filter(
      (map) =>
        map.at('kind').text === 'ConfigMap' && nameOfObject(map) === name && map.at('data', key).text !== undefined,
    )
    .map((map) => embeddedText(map.at('data', key)));
  const generated = documentsMatching(checkout, /^configMapGenerator:/m, files)
    .flatMap((document) => document.at('configMapGenerator').items)
    .filter((generator) => generator.at('name').text === name)
    .flatMap((generator) => generator.at('files').items)
    .flatMap(({ text = '', file }) => {
      const [given, path] = text.includes('=') ? text.split('=') : [posix.basename(text), text];
      return (given === key && checkout.find(posix.dirname(file), path ?? '')) || [];
    });
  return [...written, ...generated.map((file) => fileText(checkout, file))];
}

/** The new objects go into files that a kustomization lists already. */
function addCrdChart(checkout: Checkout, release: Place, repository: Place | undefined, crds: NewCrdChart): void {
  const spec = release.at('spec');
  const name = `${nameOfObject(release)}-crd`;
  const { interval, targetNamespace, storageNamespace, serviceAccountName, kubeConfig } = spec.map;
  const apiVersion = release.at('apiVersion').text;
  const kind = 'CustomResourceDefinition';
  const patch = toYaml({
    apiVersion: 'apiextensions.k8s.io/v1',
    kind,
    metadata: { name: 'any', annotations: crdAnnotations() },
  });
  const source = crdSource(checkout, spec, repository);
  appendDocument(checkout, release.file, {
    apiVersion,
    kind: 'HelmRelease',
    metadata: { name, namespace: release.at('metadata', 'namespace').text },
    spec: {
      interval,
      releaseName: CRD_CHART,
      ...{ targetNamespace, storageNamespace, serviceAccountName, kubeConfig, ...source },
      // Helm 3 changes nothing in a CRD that it adopts. The correction of drift then does.
      driftDetection: apiVersion?.endsWith('v2beta1') ? undefined : { mode: 'enabled' },
      // An uninstall reads the keep policy from the stored manifest, and older charts have no value for it.
      postRenderers: crds.values.additionalAnnotations
        ? undefined
        : [{ kustomize: { patches: [{ target: { kind }, patch }] } }],
      values: isBlank(crds.values) ? undefined : crds.values,
    },
  });
  skipCrds(spec);
  if (crds.goesFirst) spec.at('dependsOn').append({ name });
}

/** An upgrade skips them unless it is told otherwise. */
export function skipCrds(spec: Place): void {
  spec.at('install', 'crds').set('Skip');
  if (spec.at('upgrade', 'crds').text) spec.at('upgrade', 'crds').set('Skip');
}

function crdSource(checkout: Checkout, spec: Place, repository: Place | undefined): JsonObject {
  const chart = spec.at('chart', 'spec');
  if (!repository) return { chart: { spec: { ...chart.map, chart: crdChartBeside(chart.at('chart').text ?? '') } } };
  const name = `${nameOfObject(repository)}-crd`;
  appendDocument(checkout, repository.file, {
    ...repository.map,
    metadata: { name, namespace: repository.at('metadata', 'namespace').text },
    spec: { ...repository.at('spec').map, url: crdChartBeside(repository.at('spec', 'url').text ?? '') },
  });
  return { chartRef: { ...spec.at('chartRef').map, name } };
}
