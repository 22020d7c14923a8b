import { closeSync, constants, openSync, readdirSync, readFileSync, readSync, realpathSync, statSync } from 'node:fs';
import { isAbsolute, join, relative, sep } from 'node:path';
import ignore, { type Ignore } from 'ignore';
import { messageOf, Problem } from '../api/problem.ts';
import { commitOf, git, gitList } from './git.ts';

export const MAX_FILE_MIB = 2;
const MAX_BYTES = MAX_FILE_MIB * 2 ** 20;
const TOO_LARGE = `It is larger than the limit of ${MAX_FILE_MIB} MiB.`;
const HAS_NUL = 'It holds a NUL character, so it is not text.';
/** Downloaded copies of other people's code, which a folder without a .gitignore may hold. */
const DOWNLOADED = /(^|\/)(\.git|\.terraform|\.terragrunt-cache|node_modules)(\/|$)/;
/** Without the first letter, which is in either case. */
const NAMES = ['arpenter', 'ARPENTER'].map((name) => Buffer.from(name));

export interface Unread {
  file: string;
  line?: number;
  reason: string;
}

/** The files of a working tree or of a commit. Paths are relative to the root, with forward slashes. */
export interface Files {
  paths: string[];
  /** Those whose text or path names Karpenter. */
  mentioning: string[];
  unread: Unread[];
  /** The path at which a file really is; undefined where a link leads out of the checkout, or nowhere. */
  resolve(path: string): string | undefined;
  read(path: string): Buffer | undefined;
}

export function filesInDirectory(directory: string): Files {
  const root = rootOf(directory);
  const listed = gitList(root, ['ls-files', '-z', '--cached', '--others', '--exclude-standard']);
  // The list is also empty for a folder that an enclosing repository ignores.
  const paths = [...new Set(listed?.length ? listed : walk(root, '', []))].filter((path) => !DOWNLOADED.test(path));
  const resolve = (path: string): string | undefined => resolveInside(root, path);
  const files: Files = {
    paths: paths.sort(),
    mentioning: [],
    unread: [],
    resolve,
    read(path) {
      const stats = statSync(join(root, path), { throwIfNoEntry: false });
      return stats?.isFile() && stats.size <= MAX_BYTES ? readFileSync(join(root, path)) : undefined;
    },
  };
  const buffer = Buffer.allocUnsafe(MAX_BYTES + 1);
  for (const path of paths) {
    try {
      record(files, path, readInto(buffer, `${root}/${path}`));
    } catch (error) {
      const reason = reasonOf(error, () => resolve(path));
      if (reason) files.unread.push({ file: path.replace(/\/$/, ''), reason });
    }
  }
  return files;
}

function record({ unread, mentioning }: Files, path: string, bytes: Buffer): void {
  if (isBinary(bytes)) {
    if (/\.(tf|ya?ml)$/.test(path) && mentions(bytes)) unread.push({ file: path, reason: HAS_NUL });
  } else if (bytes.length > MAX_BYTES) unread.push({ file: path, reason: TOO_LARGE });
  else if (mentions(bytes) || /karpenter/i.test(path)) mentioning.push(path);
}

export function filesInCommit(directory: string, ref: string): Files {
  const root = rootOf(directory);
  const commit = commitOf(root, ref);
  const paths = (gitList(root, ['ls-tree', '-r', '-z', '--name-only', commit]) ?? []).filter(
    (path) => !DOWNLOADED.test(path),
  );
  const found = gitList(root, ['grep', '-z', '-l', '-i', '-e', 'k.\\?a.\\?r.\\?p.\\?e.\\?n', commit]);
  if (!found) throw new Error(`Git could not read the files of ${ref}. Fetch that commit with all its files.`);
  const named = new Set(found.map((name) => name.slice(commit.length + 1)));
  return {
    paths,
    mentioning: paths.filter((path) => named.has(path) || /karpenter/i.test(path)),
    unread: [],
    resolve: (path) => path,
    read(path) {
      const bytes = git(root, ['cat-file', 'blob', `${commit}:./${path}`]);
      return bytes && bytes.length <= MAX_BYTES && !isBinary(bytes) ? bytes : undefined;
    },
  };
}

function rootOf(directory: string): string {
  if (statSync(directory, { throwIfNoEntry: false })?.isDirectory()) return realpathSync(directory);
  const remedy = 'Give the folder of a checkout with --repo';
  throw new Problem({ code: 'InputUnreadable', object: directory, cause: 'there is no such directory', remedy });
}

/** For a folder that is no Git checkout, such as an unpacked archive. */
function walk(root: string, folder: string, inherited: { folder: string; rules: Ignore }[]): string[] {
  const entries = readdirSync(join(root, folder), { withFileTypes: true });
  const hasRules = entries.some((entry) => entry.name === '.gitignore' && entry.isFile());
  const own = hasRules ? [{ folder, rules: ignore().add(readFileSync(join(root, folder, '.gitignore'), 'utf8')) }] : [];
  const all = [...inherited, ...own];
  return entries.flatMap((entry) => {
    const path = folder + entry.name + (entry.isDirectory() ? '/' : '');
    const verdicts = all.map((level) => level.rules.test(path.slice(level.folder.length)));
    if (DOWNLOADED.test(path) || verdicts.findLast(({ ignored, unignored }) => ignored || unignored)?.ignored)
      return [];
    return entry.isDirectory() ? walk(root, path, all) : [path];
  });
}

/** One buffer serves every file, since allocating is most of the cost of reading a small one. */
function readInto(buffer: Buffer, path: string): Buffer {
  const file = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    return buffer.subarray(0, readSync(file, buffer, 0, buffer.length, 0));
  } finally {
    closeSync(file);
  }
}

function isUtf16(bytes: Buffer): boolean {
  return (bytes[0] === 0xff && bytes[1] === 0xfe) || (bytes[0] === 0xfe && bytes[1] === 0xff);
}

function isBinary(bytes: Buffer): boolean {
  return !isUtf16(bytes) && bytes.subarray(0, 8000).includes(0);
}

function mentions(bytes: Buffer): boolean {
  const text = isUtf16(bytes) ? Buffer.from(bytes.filter(Boolean)) : bytes;
  return NAMES.some((name) => text.includes(name));
}

function resolveInside(root: string, path: string): string | undefined {
  try {
    const inside = relative(root, realpathSync(join(root, path)));
    return inside.split(sep)[0] === '..' || isAbsolute(inside) ? undefined : inside.replaceAll(sep, '/');
  } catch {
    return undefined;
  }
}

/** Undefined for a file that was deleted, and for a link whose target is read under its own name. */
function reasonOf(error: unknown, target: () => string | undefined): string | undefined {
  switch ((error as NodeJS.ErrnoException).code) {
    case 'ENOENT':
      return undefined;
    case 'ELOOP':
      return target() === undefined ? 'It is a link to nothing, or to something outside the checkout.' : undefined;
    case 'EISDIR':
      return 'It is a submodule or another repository. Scan it with --repo.';
    case 'EACCES':
      return 'You may not read it.';
    default:
      return `It cannot be read: ${messageOf(error)}.`;
  }
}
