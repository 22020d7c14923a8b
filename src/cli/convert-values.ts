import { Option, type Command } from 'commander';
import semver from 'semver';
import { Problem, Refusal } from '../api/problem.ts';
import { NEWEST_RELEASE, OLDEST_RELEASE, resolveVersion, rowOf } from '../karpenter/releases.ts';
import { findValues, misshapenKey, translateValues, type ValueNote } from '../karpenter/values/index.ts';
import { isObject, valueAt, type JsonObject } from '../lib/json.ts';
import {
  entriesOf,
  readEmbedded,
  rewriteDocument,
  soleDocument,
  withValue,
  type Move,
  type YamlPath,
} from '../lib/yaml/index.ts';
import { inFile, locate, warningsOf, type InputDocument } from '../repository/objects/documents.ts';
import { readDocuments, warn } from './input.ts';
import { printable } from './output.ts';

interface ConvertValuesOptions {
  from: string;
  to: string;
  filename: string;
  key?: string;
  output: 'yaml' | 'json';
}

/** Where Karpenter's values are. */
interface Place {
  document: InputDocument;
  path: YamlPath;
  /** Set if `document` is YAML that a field holds as text. */
  host?: { document: InputDocument; path: YamlPath; documents: InputDocument[] };
}

/** Fields of Applications, HelmReleases, kustomizations and ConfigMaps that hold a chart's values. */
const VALUES_FIELD = /^(values|valuesObject|valuesInline|valuesContent|.*\.ya?ml)$/;

/** These leave behaviour as it is, so they ask nothing of the reader. */
const FOR_INFORMATION: readonly ValueNote['kind'][] = ['renamed', 'kept-default'];

const EXAMPLES = `
The values go to stdout, with their comments. What changed, and what needs your attention, goes to stderr.

Examples:
  karpenter-upgrade convert-values --from 0.36.2 --to 1.14 -f values.yaml > values-1.14.yaml
  helm get values karpenter -n karpenter | karpenter-upgrade convert-values --from 0.31.4 --to 0.32 -f -`;

export function define(command: Command): void {
  command
    .requiredOption('--from <version>', 'the chart that the values are written for, such as 0.36.2')
    .requiredOption('--to <version>', 'the chart to write them for, such as 1.14')
    .requiredOption('-f, --filename <file>', 'the values file, or - for standard input')
    .option('--key <path>', "where Karpenter's values lie in the file, such as addons.karpenter, or . for the top")
    .addOption(
      new Option('-o, --output <format>', 'the format of the result').choices(['yaml', 'json']).default('yaml'),
    )
    .addHelpText('after', EXAMPLES)
    .action(convertValues);
}

async function convertValues(options: ConvertValuesOptions): Promise<void> {
  const [from, to] = [releaseOf(options.from, '--from'), releaseOf(options.to, '--to')];
  const documents = await readDocuments(options.filename);
  const place = placeOfValues(documents, options.key);
  const { document, path } = place;
  const { values, notes } = translateValues({ from, to, values: valuesAt(document, path) });

  const pathOf = (key: string): YamlPath => [...path, ...splitKey(key)];
  const lost = notes.find((note) => note.kind === 'extra-objects');
  if (lost) throw new Refusal(`${locate(document, pathOf(lost.key))}: ${lost.message}`);
  // A parent chart turns its dependency on and off with `enabled`.
  for (const note of notes.filter(({ key }) => path.length === 0 || key !== 'enabled')) {
    report(FOR_INFORMATION.includes(note.kind) ? 'note' : 'warning', note.message);
  }
  const moves = notes.flatMap(({ key, to: next }) => (next ? [{ from: pathOf(key), to: pathOf(next) }] : []));
  process.stdout.write(outputOf(documents, place, { value: withValue(document.value, path, values), moves }, options));
}

interface Change {
  value: unknown;
  moves?: Move[];
}

function outputOf(
  documents: InputDocument[],
  { document, host }: Place,
  change: Change,
  options: ConvertValuesOptions,
): string {
  if (host) {
    const value = withValue(host.document.value, host.path, textOf(host.documents, document, change));
    return outputOf(documents, { document: host.document, path: [] }, { value }, options);
  }
  if (options.output === 'yaml') return textOf(documents, document, change);
  const values = documents.map((one) => (one === document ? change.value : one.value)).filter((one) => one !== null);
  return values.map((one) => `${JSON.stringify(one, null, 2)}\n`).join('');
}

function textOf(documents: InputDocument[], changed: InputDocument, { value, moves }: Change): string {
  try {
    const text = rewriteDocument(changed, value, { moves });
    const separator = changed.text === '' ? changed.separator.replace(/[^\n]$/, '$&\n') : changed.separator;
    return documents.map((one) => (one === changed ? separator + text : one.separator + one.text)).join('');
  } catch (error) {
    throw inFile(changed.file, error);
  }
}

function report(level: 'note' | 'warning', message: string): void {
  process.stderr.write(`${level}: ${printable(message).replaceAll('\n', '\\n')}\n`);
}

function releaseOf(wanted: string, flag: string): string {
  const version = resolveVersion(wanted);
  if (semver.gt(version, NEWEST_RELEASE)) {
    report('warning', `${version} is newer than this program knows. It is taken to be like ${NEWEST_RELEASE}.`);
  } else if (!rowOf(version)) {
    throw new Error(`${flag} ${wanted} is not a known release. Give one from ${OLDEST_RELEASE} to ${NEWEST_RELEASE}.`);
  }
  return version;
}

function placeOfValues(documents: InputDocument[], key: string | undefined): Place {
  const written = documents.filter(({ value }) => value !== null);
  const [first = documents.at(-1) as InputDocument] = written;
  if (first.value === null) {
    report('warning', `${first.file} is empty, so the result holds only old defaults.`);
    return { document: first, path: splitKey(key ?? '') };
  }
  if (!isObject(first.value))
    throw invalid(first, [], 'Helm values are a map, and this is not', 'Give the values file');
  const places = key === undefined ? written.flatMap(placesIn) : written.map((one) => follow(one, splitKey(key)));
  const place = onlyOf(likeliest(places), first);
  if (place.host) warningsOf([place.document]).forEach(warn);
  if (key === undefined && keyOf(place) !== '.') report('note', `Karpenter's values are those under ${keyOf(place)}.`);
  return place;
}

function onlyOf([place, other]: Place[], first: InputDocument): Place {
  if (!place) {
    const remedy = 'Name their place with --key (. for the top). For NodePools and Provisioners, use `convert`';
    throw invalid(first, [], "no values of Karpenter's chart were found", remedy);
  }
  if (other) {
    const cause = `both ${keyOf(place)} and ${keyOf(other)} hold values of Karpenter's chart`;
    const remedy = keyOf(place) === keyOf(other) ? 'Give each document its own file' : 'Choose one with --key';
    throw invalid(other.document, other.path, cause, remedy);
  }
  return place;
}

function placesIn(document: InputDocument): Place[] {
  const isManifest = valueAt(document.value, ['kind']) !== undefined;
  const fields = isManifest ? entriesOf(document).filter(({ path }) => VALUES_FIELD.test(String(path.at(-1)))) : [];
  const places = [[], ...fields.map(({ path }) => path)].flatMap((path) => {
    let root: Place;
    try {
      root = follow(document, path);
    } catch (error) {
      // Another chart's text is no concern of this command.
      if (namesKarpenter({ document, path })) throw error;
      return [];
    }
    const map = valueAt(root.document.value, root.path);
    return isObject(map) ? findValues(map).map((below) => ({ ...root, path: [...root.path, ...below] })) : [];
  });
  return [...new Map(places.map((place) => [keyOf(place), place])).values()];
}

/** A path may lead through lists, and into YAML that is held as text. */
function follow(document: InputDocument, steps: YamlPath): Place {
  const path: (string | number)[] = [];
  for (const step of steps) {
    path.push(Array.isArray(valueAt(document.value, path)) ? Number(step) : step);
    if (typeof valueAt(document.value, path) !== 'string') continue;
    try {
      const documents = readEmbedded(document, path).map((one) => Object.assign(one, { file: document.file }));
      return {
        document: soleDocument(documents) as InputDocument,
        path: steps.slice(path.length),
        host: { document, path, documents },
      };
    } catch (error) {
      throw inFile(document.file, error);
    }
  }
  return { document, path };
}

/** Other charts have values too, and some of those name a cluster. */
function likeliest(places: Place[]): Place[] {
  const at = ({ document, path }: Place, ...field: string[]): unknown => valueAt(document.value, [...path, ...field]);
  const tests = [
    (place: Place): unknown => at(place) !== undefined,
    namesKarpenter,
    (place: Place): unknown => at(place, 'settings', 'clusterName') ?? at(place, 'settings', 'aws'),
  ];
  return tests.reduce((rest, test) => (rest.some(test) ? rest.filter(test) : rest), places);
}

/** Whether the nearest thing around the values that names a chart names Karpenter's. */
function namesKarpenter(place: Place): boolean {
  const { document, path } = place.host ?? place;
  const charts = path.map((_, end) => valueAt(document.value, [...path.slice(0, end), 'chart']));
  const chart = charts.findLast((one) => one !== undefined);
  return /["/]karpenter"$/.test(JSON.stringify(valueAt(chart, ['spec', 'chart']) ?? chart ?? ''));
}

function keyOf({ host, path }: Place): string {
  return [...(host?.path ?? []), ...path].map((step) => String(step).replaceAll('.', '\\.')).join('.') || '.';
}

function valuesAt(document: InputDocument, path: YamlPath): JsonObject {
  const found = valueAt(document.value, path);
  const values = found === null ? {} : found;
  if (!isObject(values)) throw invalid(document, path, `there is no map at ${path.join('.')}`, 'Correct --key');
  const key = misshapenKey(values);
  if (key === undefined) return values;
  throw invalid(document, [...path, ...splitKey(key)], `${key} must be a map`, 'Check the indentation below it');
}

function invalid(document: InputDocument, path: YamlPath, cause: string, remedy: string): Problem {
  return new Problem({ code: 'InputInvalid', object: locate(document, path), cause, remedy });
}

function splitKey(key: string): string[] {
  return key
    .split(/(?<!\\)\./)
    .filter(Boolean)
    .map((part) => part.replaceAll('\\.', '.'));
}
