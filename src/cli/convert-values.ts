import { Option, type Command } from 'commander';
import semver from 'semver';
import { Problem, Refusal } from '../api/problem.ts';
import { NEWEST_RELEASE, OLDEST_RELEASE, resolveVersion, rowOf } from '../karpenter/releases.ts';
import { findValues, misshapenKey, translateValues, type ValueNote } from '../karpenter/values/index.ts';
import { isObject, valueAt, type JsonObject } from '../lib/json.ts';
import { rewriteDocument } from '../lib/yaml/index.ts';
import { locate, type InputDocument } from '../repository/objects/documents.ts';
import { readDocument } from './input.ts';
import { printable } from './output.ts';

interface ConvertValuesOptions {
  from: string;
  to: string;
  filename: string;
  key?: string;
  output: 'yaml' | 'json';
}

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
  const document = await readDocument(options.filename);
  const path = pathOfValues(document, options.key);
  const { values, notes } = translateValues({ from, to, values: valuesAt(document, path) });

  const pathOf = (key: string): string[] => [...path, ...splitKey(key)];
  const lost = notes.find((note) => note.kind === 'extra-objects');
  if (lost) throw new Refusal(`${locate(document, pathOf(lost.key))}: ${lost.message}`);
  // A parent chart turns its dependency on and off with `enabled`.
  for (const note of notes.filter(({ key }) => path.length === 0 || key !== 'enabled')) {
    report(FOR_INFORMATION.includes(note.kind) ? 'note' : 'warning', note.message);
  }

  const result = replaceAt(document.value, path, values);
  const moves = notes.flatMap(({ key, to: next }) => (next ? [{ from: pathOf(key), to: pathOf(next) }] : []));
  const isJson = options.output === 'json';
  process.stdout.write(
    isJson ? `${JSON.stringify(result, null, 2)}\n` : document.separator + rewriteDocument(document, result, { moves }),
  );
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

function pathOfValues(document: InputDocument, key: string | undefined): string[] {
  if (document.value === null) report('warning', `${document.file} is empty, so the result holds only old defaults.`);
  const root = document.value ?? {};
  if (!isObject(root)) throw invalid(document, [], 'Helm values are a map, and this is not', 'Give the values file');
  if (key !== undefined) return splitKey(key);
  const found = findValues(root);
  const [path, other] = found;
  if (!path) {
    const remedy = 'Name their place with --key (. for the top). For NodePools and Provisioners, use `convert`';
    throw invalid(document, [], "no values of Karpenter's chart were found", remedy);
  }
  if (other) {
    const cause = `both ${path.join('.')} and ${other.join('.')} hold values of Karpenter's chart`;
    throw invalid(document, other, cause, 'Choose one with --key');
  }
  if (path.length > 0) report('note', `Karpenter's values are those under ${path.join('.')}.`);
  return path;
}

function valuesAt(document: InputDocument, path: string[]): JsonObject {
  const found = valueAt(document.value, path);
  const values = found === null ? {} : found;
  if (!isObject(values)) throw invalid(document, path, `there is no map at ${path.join('.')}`, 'Correct --key');
  const key = misshapenKey(values);
  if (key === undefined) return values;
  throw invalid(document, [...path, ...splitKey(key)], `${key} must be a map`, 'Check the indentation below it');
}

function invalid(document: InputDocument, path: string[], cause: string, remedy: string): Problem {
  return new Problem({ code: 'InputInvalid', object: locate(document, path), cause, remedy });
}

function splitKey(key: string): string[] {
  return key
    .split(/(?<!\\)\./)
    .filter(Boolean)
    .map((part) => part.replaceAll('\\.', '.'));
}

function replaceAt(root: unknown, [head, ...rest]: string[], values: JsonObject): unknown {
  return head !== undefined && isObject(root) ? { ...root, [head]: replaceAt(root[head], rest, values) } : values;
}
