import { isObject } from '../../lib/json.ts';
import { CannotEdit, type Checkout } from '../checkout.ts';
import { pinAt, type Layout, type NewCrdChart, type Release } from '../layout.ts';
import { unmask } from '../masks.ts';
import { fileText, readableDocuments, type Place } from '../place.ts';
import { filesLike, nameOfObject, objectsOfKind } from '../related-files.ts';
import { unreadableValues } from '../value-sources.ts';
import { crdSourceBeside, describeSource, sourcesOf, valuesOfSource, type Fill } from './argocd.ts';

/** The parameters that one generator, or one of its elements, gives the template. */
interface Parameters {
  place: Place;
  /** A cluster generator's come under `values.`. */
  prefix: string;
  label?: string;
  /** Those of the generators that it is merged or combined with. */
  others: Parameters[];
}

const PARAMETER = /\{\{-?\s*\.?([\w.-]+?)\s*-?\}\}/g;

/** An ApplicationSet. Each generator or element that sets the version is an install. */
export const applicationSet: Layout = {
  find: (checkout) =>
    objectsOfKind(checkout, 'ApplicationSet').flatMap((set) => {
      const generators = set.at('spec', 'generators').items;
      const parameters = generators.flatMap((generator) => parametersOf(checkout, generator));
      return sourcesOf(set.at('spec', 'template', 'spec')).flatMap((source) =>
        releasesOf(checkout, set, source, parameters),
      );
    }),
};

function parametersOf(checkout: Checkout, generator: Place): Parameters[] {
  return Object.keys(generator.map).flatMap((type): Parameters[] => {
    const body = generator.at(type);
    const inner = body.at('generators').items.map((one) => parametersOf(checkout, one));
    const combined = inner.flatMap((group) =>
      group.map((one) => ({
        ...one,
        others: [
          ...one.others,
          ...inner.filter((other) => other !== group).flatMap((other) => (other.length === 1 ? other : [])),
        ],
      })),
    );
    const inFiles = body
      .at('files')
      .items.flatMap((file) => filesLike(checkout, file.at('path').text ?? ''))
      .flatMap((file) => readableDocuments(checkout, fileText(checkout, file)));
    const elements = [...body.at('elements').items, ...inFiles].map((place) => ({
      place,
      prefix: '',
      label: environmentOfElement(place),
      others: [],
    }));
    const label = Object.values(body.at('selector', 'matchLabels').map).join(', ') || undefined;
    const values = isObject(body.at('values').value)
      ? [{ place: body.at('values'), prefix: 'values.', label, others: [] }]
      : [];
    const labels = { place: body.at('selector', 'matchLabels'), prefix: 'metadata.labels.', others: [] };
    return [...combined, ...elements, ...values.map((one) => ({ ...one, others: [labels] }))];
  });
}

function environmentOfElement(element: Place): string | undefined {
  return ['cluster', 'environment', 'env', 'name'].map((key) => element.at(key).text).find(Boolean);
}

function placeOf(name: string, { place, prefix }: Parameters): Place | undefined {
  const key = name.slice(prefix.length);
  return name.startsWith(prefix)
    ? [place.at(key), place.at(...key.split('.'))].find(({ text }) => text !== undefined)
    : undefined;
}

/** A parameter is filled in only where all that share the pin agree on it. */
function fillFrom(group: Parameters[]): Fill {
  return (text) =>
    unmask(text ?? '').replace(PARAMETER, (source, name: string) => {
      const values = new Set(
        group.map((one) => [one, ...one.others].map((each) => placeOf(name, each)?.text).find(Boolean)),
      );
      const [value] = values;
      return values.size === 1 && value !== undefined ? unmask(value) : source;
    });
}

function releasesOf(checkout: Checkout, set: Place, source: Place, all: Parameters[]): Release[] {
  const spec = set.at('spec', 'template', 'spec');
  const revision = source.at('targetRevision');
  const [whole, name = ''] = new RegExp(PARAMETER.source).exec(unmask(revision.text ?? '')) ?? [];
  const pinned = whole === unmask(revision.text ?? '') ? all.filter((one) => placeOf(name, one)) : [];
  const groups = pinned.length > 0 ? pinned.map((one) => [one]) : [all];
  const servesOthers = groups.some((group) => !describeSource(spec, source, fillFrom(group)));
  return groups.flatMap((group) => {
    const fill = fillFrom(group);
    const release = describeSource(spec, source, fill);
    const own = pinned.length > 0 ? group[0] : undefined;
    if (!release) return [];
    return {
      ...release,
      layout: 'applicationset',
      title: `ApplicationSet ${unmask(nameOfObject(set))}`,
      declared: set,
      pin: pinAt((own && placeOf(name, own)) ?? revision),
      environment: own?.label,
      values: servesOthers
        ? [unreadableValues(source, 'a template that other charts share')]
        : valuesOfSource(checkout, source, fill),
      addCrdChart(crds: NewCrdChart) {
        if (servesOthers) throw new CannotEdit('other charts share the template');
        addCrdChart(spec, source, crds, fill);
      },
    };
  });
}

/** A second source takes the same parameter, so both charts keep one pin. */
function addCrdChart(spec: Place, source: Place, crds: NewCrdChart, fill: Fill): void {
  const crdSource = crdSourceBeside(source, crds, fill);
  source.at('helm', 'skipCrds').set(true);
  if (spec.at('sources').items.length > 0) return spec.at('sources').append(crdSource);
  const entries = Object.entries(spec.map).map(([key, value]) =>
    key === 'source' ? ['sources', [value, crdSource]] : [key, value],
  );
  spec.set(
    Object.fromEntries(entries),
    Object.keys(source.map).map((key) => ({ from: ['source', key], to: ['sources', 0, key] })),
  );
}
