import { posix } from 'node:path';
import { CRD_CHART } from '../../karpenter/names.ts';
import { isBlank } from '../../karpenter/values/tree.ts';
import { sameJson } from '../../lib/json.ts';
import { CannotEdit, type Checkout } from '../checkout.ts';
import { chartNamed, crdChartBeside, IN_THE_REPOSITORY, pinAt, plainText } from '../layout.ts';
import type { Layout, NewCrdChart, Pin, Release } from '../layout.ts';
import { templatedParts, unmask } from '../masks.ts';
import { documentsMatching, fileText, readableDocuments, type Place } from '../place.ts';
import { filesLike } from '../related-files.ts';
import {
  asOverlay,
  unreadableValues,
  valuesAt,
  valuesInFile,
  valuesInSetList,
  valuesInText,
} from '../value-sources.ts';
import type { ValueSource } from '../value-sources.ts';

export const helmfile: Layout = {
  find: (checkout) =>
    documentsMatching(checkout, /^releases:/m).flatMap((document) => {
      const list = document.at('releases');
      return list.items.flatMap((entry) => releasesOf(checkout, list, entry));
    }),
};

function releasesOf(checkout: Checkout, list: Place, entry: Place): Release[] {
  const address = entry.at('chart').text ?? '';
  const chart = chartNamed(address);
  const local = /^\.|^\//.test(address) || checkout.find(posix.dirname(entry.file), `${address}/Chart.yaml`);
  // A chart of the team's own is found by its Chart.yaml.
  if (!chart || (local && checkout.find(posix.dirname(entry.file), `${address}/Chart.yaml`))) return [];
  return pinsOf(checkout, entry.at('version')).map(({ pin, environment }) => ({
    layout: 'helmfile',
    chart,
    title: `helmfile release ${unmask(entry.at('name').text ?? chart)}`,
    declared: entry,
    pin,
    environment,
    releaseName: plainText(entry.at('name').text),
    namespace: plainText(entry.at('namespace').text),
    values: valuesOf(checkout, entry, environment),
    obstacle: local ? IN_THE_REPOSITORY : undefined,
    addCrdChart: (crds) => addCrdChart(list, entry, crds),
  }));
}

/** A version such as `{{ .Values.karpenter.version }}` is pinned in each environment's values. */
function pinsOf(checkout: Checkout, version: Place): { pin: Pin; environment?: string }[] {
  const reference = /^\{\{-?\s*\.(?:Values|StateValues|Environment\.Values)\.([\w.]+)\s*(\|\s*quote\s*)?-?\}\}$/;
  const path = reference.exec(unmask(version.text ?? ''))?.[1]?.split('.');
  if (!path) return [{ pin: pinAt(version) }];
  const documentsOf = (from: string, name: string): Place[] => {
    const file = checkout.find(posix.dirname(from), name);
    return file ? readableDocuments(checkout, fileText(checkout, file)) : [];
  };
  const own = documentsOf(version.file, posix.basename(version.file));
  const bases = own.flatMap((part) =>
    part.at('bases').items.flatMap((base) => documentsOf(base.file, base.text ?? '')),
  );
  const setIn = (list: Place): Place[] =>
    list.items
      .flatMap((item) => (item.text ? documentsOf(item.file, item.text) : [item]))
      .map((values) => values.at(...path))
      .filter(({ text }) => text !== undefined);
  const parts = [...bases, ...own];
  const shared = parts.flatMap((part) => setIn(part.at('values'))).at(-1);
  const found: { name?: string; place?: Place }[] = parts.flatMap((part) =>
    Object.keys(part.at('environments').map).map((name) => ({
      name,
      place: setIn(part.at('environments', name, 'values')).at(-1) ?? shared,
    })),
  );
  const byPlace = Map.groupBy(
    found.length > 0 ? found : [{ name: undefined, place: shared }],
    ({ place }) => place?.id,
  );
  return [...byPlace.values()].map(([first, second]) => ({
    pin: pinAt(first?.place ?? version),
    environment: second ? undefined : first?.name,
  }));
}

function valuesOf(checkout: Checkout, entry: Place, environment: string | undefined): ValueSource[] {
  const folder = posix.dirname(entry.file);
  const list = entry.at('values');
  const listed = list.items.flatMap((item) => {
    if (item.text === undefined) return [valuesAt(item)];
    const name = unmask(item.text).replace(/\{\{\s*\.Environment\.Name\s*\}\}/g, (source) => environment ?? source);
    const inFile = (file: string): ValueSource => valuesInText(checkout, fileText(checkout, file), item);
    const files = filesLike(checkout, posix.join(folder, name));
    if (files.length === 0) return [valuesInFile(checkout, folder, item)];
    return name.includes('{{') ? files.map(inFile).map(asOverlay) : files.map(inFile);
  });
  return [
    ...(entry.at('inherit').value ? [unreadableValues(entry.at('inherit'), 'an inherited template')] : []),
    ...listed,
    ...(listed.some(({ form, isOverlay }) => form === 'map' && !isOverlay)
      ? []
      : [valuesAt(list.at(list.items.length))]),
    ...entry.at('secrets').items.map((item) => unreadableValues(item, 'an encrypted file')),
    ...valuesInSetList(entry.at('set')),
  ];
}

function addCrdChart(list: Place, entry: Place, { values, goesFirst }: NewCrdChart): void {
  const { namespace, version, kubeContext, installed, condition, labels } = entry.map;
  const templated = templatedParts(list.tree.source());
  const chart = crdChartBeside(entry.at('chart').text ?? '');
  const own = { name: CRD_CHART, namespace, chart, version, values: isBlank(values) ? undefined : [values] };
  list.append({ ...own, kubeContext, installed, condition, labels });
  const id = [entry.at('kubeContext').text, entry.at('namespace').text, CRD_CHART].filter(Boolean).join('/');
  if (goesFirst) entry.at('needs').append(id);
  if (!sameJson(templated, templatedParts(list.tree.source())))
    throw new CannotEdit('a template decides what is released');
}
