import { posix } from 'node:path';
import { diffArrays } from 'diff';
import { Problem } from '../api/problem.ts';
import { decodeSource, encodeLike, type SourceText } from '../clients/files.ts';
import type { Files, Unread } from './files.ts';

export interface FileChange {
  path: string;
  before: Buffer;
  after: Buffer;
}

interface Original {
  source: SourceText;
  /** With LF line ends. */
  text: string;
}

/** A change that has to be made by hand. The message is the reason, as a clause. */
export class CannotEdit extends Error {}

/**
 * The text of a checkout's files, with LF line ends and no byte order mark. Edits stay in memory, so that all files
 * are written or none.
 */
export class Checkout {
  readonly paths: readonly string[];
  readonly mentioning: readonly string[];
  readonly unread: Unread[];

  private readonly files: Files;
  private readonly listed: ReadonlySet<string>;
  private readonly folders: Map<string, string[]>;
  private readonly originals = new Map<string, Original | undefined>();
  private readonly undecoded: Unread[] = [];
  private edited = new Map<string, string>();
  private readonly results = new Map<string, unknown>();

  constructor(files: Files) {
    this.files = files;
    this.paths = files.paths;
    this.mentioning = files.mentioning;
    this.unread = [...files.unread];
    this.listed = new Set(files.paths);
    this.folders = Map.groupBy(files.paths, (path) => posix.dirname(path));
  }

  /** The files that were not even searched, such as those that are too large. */
  get skipped(): readonly Unread[] {
    return [...this.files.unread, ...this.undecoded];
  }

  filesIn(folder: string): readonly string[] {
    return this.folders.get(folder) ?? [];
  }

  /** The real path of a file that another names. Undefined if it is missing, ignored or outside the checkout. */
  find(folder: string, path: string): string | undefined {
    const joined = posix.isAbsolute(path) ? path : posix.join(folder, path);
    const real = posix.isAbsolute(joined) ? joined : this.files.resolve(joined);
    return real !== undefined && this.listed.has(real) && this.original(real) ? real : undefined;
  }

  read(path: string): string {
    return this.edited.get(path) ?? this.original(path)?.text ?? '';
  }

  write(path: string, text: string): void {
    if (this.find('.', path) !== path) throw new CannotEdit(`${path} is not a file of this checkout`);
    this.edited.set(path, text);
    this.results.clear();
  }

  /** Keeps the result of a search until a file changes. Each install of a fleet makes the same searches. */
  cached<T>(key: string, search: () => T): T {
    if (!this.results.has(key)) this.results.set(key, search());
    return this.results.get(key) as T;
  }

  /** Makes all of an edit or none of it. Returns the reason why it could not be made. */
  attempt(edit: () => void): string | undefined {
    const before = new Map(this.edited);
    try {
      edit();
      return undefined;
    } catch (error) {
      if (!(error instanceof CannotEdit)) throw error;
      this.edited = before;
      this.results.clear();
      return error.message;
    }
  }

  noteUnread(unread: Unread): void {
    if (!this.unread.some(({ file, line }) => file === unread.file && line === unread.line)) this.unread.push(unread);
  }

  changes(): FileChange[] {
    return [...this.edited.keys()].sort().flatMap((path) => {
      const [original, text] = [this.original(path), this.read(path)];
      if (!original || original.text === text) return [];
      const { source } = original;
      return [{ path, before: encodeLike(source, source.text), after: savedLike(source, text) }];
    });
  }

  private original(path: string): Original | undefined {
    if (!this.originals.has(path)) this.originals.set(path, this.open(path));
    return this.originals.get(path);
  }

  private open(path: string): Original | undefined {
    const bytes = this.files.resolve(path) === undefined ? undefined : this.files.read(path);
    try {
      const source = bytes && decodeSource(path, bytes);
      return source && { source, text: source.text.replaceAll('\r\n', '\n') };
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      const unread = { file: path, reason: 'It is not UTF-8, or UTF-16 with a byte order mark. Save it as UTF-8.' };
      this.noteUnread(unread);
      this.undecoded.push(unread);
      return undefined;
    }
  }
}

/** Each line that stays keeps its own line end, and new lines take that of the first. */
function savedLike(original: SourceText, text: string): Buffer {
  const old = original.text.split(/(?<=\n)/);
  const withLf = old.map((line) => line.replace(/\r\n$/, '\n'));
  const lineEnd = old[0]?.endsWith('\r\n') ? '\r\n' : '\n';
  const parts = diffArrays(withLf, text.split(/(?<=\n)/)).map(({ added, removed, value }) => {
    if (added) return value.join('').replaceAll('\n', lineEnd);
    const lines = old.splice(0, value.length);
    return removed ? '' : lines.join('');
  });
  return encodeLike(original, parts.join(''));
}

/** How closely two files belong together: by the folders that hold both, then by the words that their paths share. */
export function closeness(a: string, b: string): number {
  const [left, right] = [a.split('/'), b.split('/')];
  const parted = left.findIndex((part, index) => part !== right[index]);
  const wordsOf = (path: string): Set<string> =>
    new Set(
      path
        .toLowerCase()
        .replace(/\.\w+$|karpenter/g, '')
        .match(/[a-z0-9]+/g),
    );
  const others = wordsOf(b);
  return (parted < 0 ? left.length : parted) * 100 + [...wordsOf(a)].filter((word) => others.has(word)).length;
}

/** Those with the highest score. */
export function best<T>(candidates: readonly T[], scoreOf: (candidate: T) => number): T[] {
  const scores = candidates.map(scoreOf);
  const highest = scores.reduce((a, b) => Math.max(a, b), -Infinity);
  return candidates.filter((_, index) => scores[index] === highest);
}
