import { posix } from 'node:path';
import { CRD_CHART } from '../../karpenter/names.ts';
import { isBlank } from '../../karpenter/values/tree.ts';
import type { Checkout } from '../checkout.ts';
import { chartNamed, IN_THE_REPOSITORY, pinAt, plainText, type Layout, type Release } from '../layout.ts';
import { documentsMatching, type Place } from '../place.ts';
import { valuesAt, valuesInFile, type ValueSource } from '../value-sources.ts';

/** `helmCharts` in a kustomization. */
export const kustomize: Layout = {
  find: (checkout) =>
    documentsMatching(checkout, /^helmCharts:/m).flatMap((document) => {
      const charts = document.at('helmCharts');
      return charts.items.flatMap((entry) => releaseOf(checkout, charts, entry) ?? []);
    }),
};

function releaseOf(checkout: Checkout, charts: Place, entry: Place): Release | undefined {
  const chart = chartNamed(entry.at('name').text);
  if (!chart) return undefined;
  const { repo, namespace } = entry.map;
  return {
    layout: 'kustomize',
    chart,
    title: `helmCharts entry ${chart}`,
    declared: entry,
    pin: pinAt(entry.at('version')),
    releaseName: plainText(entry.at('releaseName').text),
    namespace: plainText(entry.at('namespace').text),
    values: valuesOf(checkout, entry),
    appliesCrds: entry.at('includeCRDs').value === true,
    obstacle: repo ? undefined : IN_THE_REPOSITORY,
    addCrdChart({ version, values }) {
      const valuesInline = isBlank(values) ? undefined : values;
      charts.append({ name: CRD_CHART, repo, version, releaseName: CRD_CHART, namespace, valuesInline });
      if (entry.at('includeCRDs').value) entry.at('includeCRDs').set(false);
    },
  };
}

function valuesOf(checkout: Checkout, entry: Place): ValueSource[] {
  const inFile = (name: Place): ValueSource => valuesInFile(checkout, posix.dirname(entry.file), name);
  const file = entry.at('valuesFile').text ? [inFile(entry.at('valuesFile'))] : [];
  const inline = valuesAt(entry.at('valuesInline'));
  const merge = inline.form === 'absent' ? undefined : entry.at('valuesMerge').text;
  const main = merge === 'replace' ? [inline] : merge === 'merge' ? [inline, ...file] : [...file, inline];
  return [...main, ...entry.at('additionalValuesFiles').items.map(inFile)];
}
