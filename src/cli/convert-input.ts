import { readFileSync } from 'node:fs';
import { readdir, readFile, realpath, stat } from 'node:fs/promises';
import { basename, join, normalize } from 'node:path';
import { messageOf, Problem, Refusal } from '../api/problem.ts';
import { decodeSource, readSource, unreadable, type SourceText } from '../clients/files.ts';
import { MAX_FILE_MIB } from '../repository/files.ts';
import { PROSE } from '../repository/layouts/other.ts';
import { concernsConversion, findOldObjects } from '../repository/objects/index.ts';
import { warn } from './input.ts';

export interface InputFile extends SourceText {
  /** With links followed; `-` for standard input. */
  realPath: string;
  /** It was given by name, and not found in a directory. */
  named: boolean;
}

type Found = Pick<InputFile, 'name' | 'realPath' | 'named'>;

const MAX_TOTAL_MIB = 30;
const SEARCHED =
  /\.(ya?ml|json|tf|tofu|hcl|tftpl|tpl|tmpl|gotmpl|template|j2|in|sh|jsonnet|libsonnet|cue)$|^Kustomization$/i;

/** The files, directories (with all below them) and standard input that `convert` was given. */
export class InputFiles {
  /** Those that may have to change, and any others that are to be printed. */
  readonly files: InputFile[] = [];
  private readonly others = new Map<string, Found>();
  private readonly opened = new Map<string, InputFile>();

  static async read(paths: string[], withAllManifests: boolean): Promise<InputFiles> {
    const input = new InputFiles();
    const found = (await Promise.all(paths.map(find))).flat();
    let size = 0;
    // A file that is reached twice is read once.
    for (const [first] of Map.groupBy(found, ({ realPath }) => realPath).values()) {
      const file = await readFound(first as Found);
      if (!file) continue;
      const isWanted =
        file.named ||
        concernsConversion(file) ||
        (withAllManifests && /\.(ya?ml|json)$/i.test(file.name) && file.text.includes('apiVersion'));
      if (!isWanted) input.others.set(normalize(file.name), first as Found);
      else if ((size += file.text.length) <= MAX_TOTAL_MIB * 2 ** 20) input.files.push(file);
      else
        throw new Refusal(
          `${file.name}: the files together pass the limit of ${MAX_TOTAL_MIB} MiB. Name fewer at a time.`,
        );
    }
    for (const file of input.files) input.opened.set(file.name, file);
    return input;
  }

  /** Of the files that were found and do not mention Karpenter, those whose name matches. */
  otherFiles(name: RegExp): InputFile[] {
    return [...this.others.keys()].filter((one) => name.test(one)).flatMap((one) => this.open(one) ?? []);
  }

  /** Any file that was found. A JSON patch, say, need not mention Karpenter. */
  open(name: string): InputFile | undefined {
    const found = this.others.get(name);
    if (found && !this.opened.has(name))
      this.opened.set(name, { ...found, ...decodeSource(name, readFileSync(found.realPath)) });
    return this.opened.get(name);
  }
}

/** A file of a directory that cannot be read stops the command only if it holds an old object. */
async function readFound(found: Found): Promise<InputFile | undefined> {
  try {
    const source = await readSource(found.name);
    // The reader takes LF and CRLF. A file whose lines all end in CR gets LF.
    return { ...found, ...source, text: source.text.includes('\n') ? source.text : source.text.replaceAll('\r', '\n') };
  } catch (error) {
    const isUndecodable = error instanceof Problem && error.details.code === 'InputInvalid';
    const text = isUndecodable && !found.named ? await readFile(found.realPath, 'latin1') : '';
    if (found.named || findOldObjects(text.replaceAll('\0', ''), 'v1').length > 0) throw error;
    warn(`${messageOf(error)} This file is skipped.`);
    return undefined;
  }
}

async function find(name: string): Promise<Found[]> {
  if (name === '-') return [{ name, realPath: name, named: true }];
  try {
    const stats = await stat(name);
    if (stats.isDirectory()) return await walk(name);
    // A pipe from process substitution has no real path.
    return [{ name, realPath: stats.isFile() ? await realpath(name) : name, named: true }];
  } catch (error) {
    throw unreadable((error as NodeJS.ErrnoException).path ?? name, error);
  }
}

/** Links to directories are not followed, so there is no loop. */
async function walk(directory: string): Promise<Found[]> {
  const entries = await readdir(directory, { withFileTypes: true });
  const found: Found[] = [];
  for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const name = join(directory, entry.name);
    if (entry.name.startsWith('.') || entry.name === 'node_modules') continue;
    if (entry.isDirectory()) found.push(...(await walk(name)));
    else if (await isSearched(name)) found.push({ name, realPath: await realpath(name), named: false });
  }
  return found;
}

/** A file of any other type, such as a program, counts only if it holds an old object. */
async function isSearched(name: string): Promise<boolean> {
  const stats = await stat(name).catch(() => undefined);
  if (!stats?.isFile()) return false;
  if (SEARCHED.test(basename(name))) return true;
  if (PROSE.test(name) || stats.size > MAX_FILE_MIB * 2 ** 20) return false;
  const text = await readFile(name, 'latin1').catch(() => '');
  return !text.includes('\0') && findOldObjects(text, 'v1').length > 0;
}
