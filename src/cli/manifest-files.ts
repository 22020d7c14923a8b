import { readdir, realpath, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { Problem, Refusal } from '../api/problem.ts';
import { isObject, type JsonObject } from '../lib/json.ts';
import { readSource, unreadable, type SourceText } from '../clients/files.ts';
import { newBudget, type YamlPath } from '../lib/yaml/index.ts';
import { locate, parseDocuments, warningsOf, type InputDocument } from '../repository/objects/documents.ts';

const MAX_TOTAL_MIB = 30;

/** A Kubernetes object, and where it is written. */
export interface Manifest {
  object: JsonObject;
  document: InputDocument;
  /** Empty, unless it is an item of a list. */
  path: YamlPath;
}

export interface ManifestFile {
  /** With links followed; `-` for standard input. */
  realPath: string;
  source: SourceText;
  documents: InputDocument[];
  manifests: Manifest[];
}

export interface ReadOptions {
  /** A file of a directory that holds this must be readable. Others are skipped if they are not manifests. */
  relevant: RegExp;
  /** Do not even parse the others. */
  onlyRelevant: boolean;
  onSkip(reason: string): void;
}

interface Found {
  path: string;
  realPath: string;
  /** It was given by name, and not found in a directory. */
  named: boolean;
}

/** Reads files, directories (with all below them) and standard input. A file that is reached twice is read once. */
export async function readManifestFiles(paths: string[], options: ReadOptions): Promise<ManifestFile[]> {
  const found = (await Promise.all(paths.map(find))).flat();
  const files: ManifestFile[] = [];
  let size = 0;
  const budget = newBudget();
  for (const [realPath, [first]] of Map.groupBy(found, (file) => file.realPath)) {
    const { path, named } = first as Found;
    const source = await readSource(path);
    const relevant = options.relevant.test(source.text);
    if (!named && !relevant && options.onlyRelevant) continue;
    size += source.text.length;
    if (size > MAX_TOTAL_MIB * 2 ** 20) {
      throw new Refusal(`${path}: the files together pass the limit of ${MAX_TOTAL_MIB} MiB. Name fewer at a time.`);
    }
    try {
      const documents = parseDocuments(source, { budget });
      warningsOf(documents).forEach((warning) => options.onSkip(warning));
      files.push({ realPath, source, documents, manifests: documents.flatMap(manifestsOf) });
    } catch (error) {
      if (named || !maySkip(error, source, relevant)) throw error;
      options.onSkip(`${error.details.object}: this file is skipped: ${error.details.cause}.`);
    }
  }
  return files;
}

function maySkip(error: unknown, source: SourceText, relevant: boolean): error is Problem {
  if (!(error instanceof Problem)) return false;
  // Helm values and patches may name Karpenter, yet have no object of their own.
  return !relevant || (error.details.code === 'NotAManifest' && !/^(apiVersion|kind):/m.test(source.text));
}

async function find(path: string): Promise<Found[]> {
  if (path === '-') return [{ path, realPath: path, named: true }];
  try {
    const stats = await stat(path);
    if (stats.isDirectory()) return await walk(path);
    // A pipe from process substitution has no real path.
    return [{ path, realPath: stats.isFile() ? await realpath(path) : path, named: true }];
  } catch (error) {
    throw unreadable((error as NodeJS.ErrnoException).path ?? path, error);
  }
}

/** Links to directories are not followed, so there is no loop. */
async function walk(directory: string): Promise<Found[]> {
  const entries = await readdir(directory, { withFileTypes: true });
  const found: Found[] = [];
  for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const path = join(directory, entry.name);
    if (entry.name.startsWith('.') || entry.name === 'node_modules') continue;
    if (entry.isDirectory()) found.push(...(await walk(path)));
    else if (/\.(ya?ml|json)$/i.test(entry.name) && (await stat(path)).isFile()) {
      found.push({ path, realPath: await realpath(path), named: false });
    }
  }
  return found;
}

function manifestsOf(document: InputDocument): Manifest[] {
  const { value } = document;
  const at = (object: unknown, path: YamlPath): Manifest => {
    if (isObject(object) && typeof object.apiVersion === 'string' && typeof object.kind === 'string') {
      return { object, document, path };
    }
    throw new Problem({
      code: 'NotAManifest',
      object: locate(document, path),
      cause: 'this is not a Kubernetes object, with an apiVersion and a kind',
      remedy: 'Add them. For Helm values, use convert-values',
    });
  };
  if (value === null) return [];
  if (Array.isArray(value)) return value.map((item, index) => at(item, [index]));
  const whole = at(value, []);
  const { kind, items } = whole.object;
  const isList = String(kind).endsWith('List') && Array.isArray(items);
  return isList ? items.map((item, index) => at(item, ['items', index])) : [whole];
}
