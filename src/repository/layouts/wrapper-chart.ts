import { posix } from 'node:path';
import { CRD_CHART } from '../../karpenter/names.ts';
import { isBlank } from '../../karpenter/values/tree.ts';
import { updateLock } from '../chart-lock.ts';
import { CannotEdit, type Checkout } from '../checkout.ts';
import { chartNamed, IN_THE_REPOSITORY, pinAt, type Layout, type NewCrdChart, type Release } from '../layout.ts';
import { documentsMatching, fileText, readableDocuments, type Place } from '../place.ts';
import { objectsOfKind } from '../related-files.ts';
import { asOverlay, valuesAt, valuesInText, type ValueSource } from '../value-sources.ts';
import { sourcesOf, unfilled, valuesOfSource } from './argocd.ts';
import { skipCrds } from './flux.ts';

/** A chart of the team's own that has Karpenter's as a dependency. */
export const wrapperChart: Layout = {
  find: (checkout) =>
    documentsMatching(checkout, /^dependencies:/m)
      .filter(({ file }) => /(^|\/)(Chart|requirements)\.yaml$/.test(file))
      .flatMap((chart) => chart.at('dependencies').items.flatMap((entry) => releaseOf(checkout, chart, entry) ?? [])),
};

function releaseOf(checkout: Checkout, wrapper: Place, entry: Place): Release | undefined {
  const chart = chartNamed(entry.at('name').text);
  if (!chart) return undefined;
  const folder = posix.dirname(wrapper.file);
  const key = entry.at('alias').text ?? chart;
  const repository = entry.at('repository').text ?? '';
  const lock = checkout.find('.', wrapper.file.replace(/yaml$/, 'lock'));
  const copies = checkout.filesIn(posix.join(folder, 'charts')).filter((file) => /\/karpenter[^/]*\.tgz$/.test(file));
  const stale = [lock ?? [], copies].flat();
  const updated = new Set<string>();
  return {
    layout: 'wrapper-chart',
    chart,
    title: `dependency ${key} of chart ${wrapper.at('name').text ?? folder}`,
    declared: entry,
    pin: pinAt(entry.at('version')),
    values: valuesOf(checkout, entry, key),
    obstacle: repository === '' || repository.startsWith('file:') ? IN_THE_REPOSITORY : undefined,
    appliesCrds: argoSourcesOf(checkout, folder).some((source) => source.at('helm', 'skipCrds').value !== true),
    files: stale,
    addCrdChart: (crds) => addCrdChart(checkout, wrapper, entry, crds),
    updateLock: () => void (lock && updateLock(checkout, wrapper, lock) && updated.add(lock)),
    remainingWork: (version) =>
      stale
        .filter((file) => !updated.has(file))
        .map(
          (file) =>
            `${file}: It must have ${version} too, and only the registry can give that. In ${folder}, run: helm dependency update`,
        ),
  };
}

/** The chart's values.yaml, and over it each file beside it and each Application or HelmRelease that deploys it. */
function valuesOf(checkout: Checkout, entry: Place, key: string): ValueSource[] {
  const folder = posix.dirname(entry.file);
  const inFile = (file: string): ValueSource[] => [valuesInText(checkout, fileText(checkout, file), entry, [key])];
  const main = checkout.find(folder, 'values.yaml');
  const beside = checkout.paths
    .filter((file) => folder === '.' || file.startsWith(`${folder}/`))
    .filter((file) => {
      const inside = posix.relative(folder, file);
      const hasKey = (): boolean =>
        checkout
          .read(file)
          .split('\n')
          .some((line) => line.startsWith(`${key}:`));
      return /^(?!\.\.|templates\/|charts\/).*\.ya?ml$/.test(inside) && file !== main && hasKey();
    });
  const deployed = [
    ...argoSourcesOf(checkout, folder).flatMap((source) => valuesOfSource(checkout, source, unfilled, [key])),
    ...fluxReleasesOf(checkout, folder).map((release) => valuesAt(release.at('spec', 'values', key))),
  ];
  const overlays = [...beside.flatMap(inFile), ...deployed].filter(
    ({ form, file }) => form !== 'absent' && file !== main,
  );
  return [...(main ? inFile(main) : []), ...new Map(overlays.map((source) => [source.id, asOverlay(source)])).values()];
}

function isFolder({ text }: Place, folder: string): boolean {
  return text !== undefined && posix.join(text, '.').replace(/\/$/, '') === folder;
}

export function fluxReleasesOf(checkout: Checkout, folder: string): Place[] {
  return objectsOfKind(checkout, 'HelmRelease').filter((one) =>
    isFolder(one.at('spec', 'chart', 'spec', 'chart'), folder),
  );
}

export function argoSourcesOf(checkout: Checkout, folder: string): Place[] {
  const specs = [
    ...objectsOfKind(checkout, 'Application').map((application) => application.at('spec')),
    ...objectsOfKind(checkout, 'ApplicationSet').map((set) => set.at('spec', 'template', 'spec')),
  ];
  return specs.flatMap(sourcesOf).filter((source) => isFolder(source.at('path'), folder));
}

function addCrdChart(
  checkout: Checkout,
  wrapper: Place,
  entry: Place,
  { version, values }: NewCrdChart,
): string | undefined {
  const { repository, condition, tags } = entry.map;
  wrapper.at('dependencies').append({ name: CRD_CHART, version, repository, condition, tags });
  const folder = posix.dirname(wrapper.file);
  const [sources, releases] = [argoSourcesOf(checkout, folder), fluxReleasesOf(checkout, folder)];
  for (const source of sources) source.at('helm', 'skipCrds').set(true);
  for (const release of releases) skipCrds(release.at('spec'));
  const skip =
    sources.length + releases.length > 0
      ? undefined
      : `${String(entry)}: Whatever deploys this chart must now leave out the crds/ folder of Karpenter's: skipCrds in Argo CD, crds: Skip in Flux, --skip-crds with Helm.`;
  if (isBlank(values)) return skip;
  const file = checkout.find(folder, 'values.yaml');
  const [document] = file ? readableDocuments(checkout, fileText(checkout, file)) : [];
  if (!document) throw new CannotEdit('the chart has no values.yaml that can be read');
  document.at(CRD_CHART).set(values);
  return skip;
}
