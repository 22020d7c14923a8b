import { isUtf8 } from 'node:buffer';
import { posix } from 'node:path';
import { diffArrays } from 'diff';
import { isUtf16, type Files, type Unread } from './files.ts';

export interface FileChange {
  path: string;
  before: Buffer;
  after: Buffer;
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
  private readonly originals = new Map<string, { bytes: Buffer; text: string } | undefined>();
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
    return this.files.unread;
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
      return [{ path, before: original.bytes, after: savedLike(original.bytes, text) }];
    });
  }

  private original(path: string): { bytes: Buffer; text: string } | undefined {
    if (!this.originals.has(path)) {
      const bytes = this.files.resolve(path) === undefined ? undefined : this.files.read(path);
      const text = bytes && decode(bytes).replace(/^\uFEFF/, '');
      this.originals.set(path, bytes && { bytes, text: text?.replaceAll('\r\n', '\n') ?? '' });
    }
    return this.originals.get(path);
  }
}

/** Latin-1 gives back the very bytes of a file in any other 8-bit encoding. */
function encodingOf(bytes: Buffer): 'utf16le' | 'utf8' | 'latin1' {
  return isUtf16(bytes) && bytes.length % 2 === 0 ? 'utf16le' : isUtf8(bytes) ? 'utf8' : 'latin1';
}

function isBigEndian(bytes: Buffer): boolean {
  return encodingOf(bytes) === 'utf16le' && bytes[0] === 0xfe;
}

export function decode(bytes: Buffer): string {
  return (isBigEndian(bytes) ? Buffer.from(bytes).swap16() : bytes).toString(encodingOf(bytes));
}

/** Each line that stays keeps its own line end, and new lines take that of the first. */
function savedLike(original: Buffer, text: string): Buffer {
  const decoded = decode(original);
  const mark = decoded.startsWith('\uFEFF') ? '\uFEFF' : '';
  const old = decoded.slice(mark.length).split(/(?<=\n)/);
  const withLf = old.map((line) => line.replace(/\r\n$/, '\n'));
  const lineEnd = old[0]?.endsWith('\r\n') ? '\r\n' : '\n';
  const parts = diffArrays(withLf, text.split(/(?<=\n)/)).map(({ added, removed, value }) => {
    if (added) return value.join('').replaceAll('\n', lineEnd);
    const lines = old.splice(0, value.length);
    return removed ? '' : lines.join('');
  });
  const bytes = Buffer.from(mark + parts.join(''), encodingOf(original));
  return isBigEndian(original) ? bytes.swap16() : bytes;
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
