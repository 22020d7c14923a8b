import { randomUUID } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { access, constants, mkdir, open, rename, rm, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { messageOf, Problem, Refusal } from '../api/problem.ts';

/** A file's text, and what is needed to save it again as it was saved. */
export interface SourceText {
  name: string;
  /** With its own line ends, and without a byte order mark. */
  text: string;
  encoding: 'utf-8' | 'utf-16le' | 'utf-16be';
  byteOrderMark: boolean;
}

export interface Replacement {
  path: string;
  bytes: Buffer | string;
}

export const MAX_FILE_MIB = 10;

const ENCODINGS: Record<string, SourceText['encoding']> = { fffe: 'utf-16le', feff: 'utf-16be' };
const FILE_ERRORS: Record<string, string> = {
  ENOENT: 'there is no such file',
  EISDIR: 'it is a directory, and a file is needed',
  EACCES: 'you may not read it',
};

/** Reads a file, or standard input for `-`. */
export async function readSource(path: string): Promise<SourceText> {
  const name = path === '-' ? '<stdin>' : path;
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of (path === '-' ? process.stdin : createReadStream(path)) as AsyncIterable<Buffer>) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > MAX_FILE_MIB * 2 ** 20) break;
    }
  } catch (error) {
    throw unreadable(name, error);
  }
  if (size > MAX_FILE_MIB * 2 ** 20) {
    throw new Refusal(`${name}: larger than the limit of ${MAX_FILE_MIB} MiB. Split it into smaller files.`);
  }
  return decodeSource(name, Buffer.concat(chunks));
}

export function unreadable(name: string, error: unknown): Problem {
  const cause = FILE_ERRORS[(error as NodeJS.ErrnoException).code ?? ''] ?? messageOf(error);
  return new Problem({ code: 'InputUnreadable', object: name, cause, remedy: 'Check the path and its permissions' });
}

/** UTF-8, unless a byte order mark says UTF-16. */
export function decodeSource(name: string, bytes: Buffer): SourceText {
  const encoding = ENCODINGS[bytes.toString('hex', 0, 2)] ?? 'utf-8';
  const decoded = new TextDecoder(encoding, { ignoreBOM: true }).decode(bytes);
  const source = { name, text: decoded.replace(/^\uFEFF/, ''), encoding, byteOrderMark: decoded.startsWith('\uFEFF') };
  if (!decoded.includes('\0') && encodeLike(source, source.text).equals(bytes)) return source;
  const line = decoded.slice(0, Math.max(decoded.search(/[\0\uFFFD]/), 0)).split('\n').length;
  const cause = 'this is not UTF-8 text, or UTF-16 with a byte order mark';
  throw new Problem({ code: 'InputInvalid', object: `${name}:${line}`, cause, remedy: 'Save the file as UTF-8' });
}

/** New text for a file, in that file's encoding. */
export function encodeLike({ encoding, byteOrderMark }: SourceText, text: string): Buffer {
  const bytes = Buffer.from((byteOrderMark ? '\uFEFF' : '') + text, encoding === 'utf-8' ? 'utf8' : 'utf16le');
  return encoding === 'utf-16be' ? bytes.swap16() : bytes;
}

/** Writes every file beside its place, and only then renames them, in order. No file is ever half written. */
export async function replaceFiles(replacements: Replacement[]): Promise<void> {
  const staged = replacements.map((file) => {
    return { ...file, temporary: join(dirname(file.path), `.${basename(file.path).slice(0, 100)}.${randomUUID()}`) };
  });
  const done: string[] = [];
  let current = '';
  try {
    for (const file of staged) await stage((current = file.path), file.temporary, file.bytes);
    for (const file of staged) {
      await rename(file.temporary, (current = file.path));
      done.push(file.path);
    }
  } catch (error) {
    await Promise.allSettled(staged.map(({ temporary }) => rm(temporary, { force: true })));
    const state = done.length === 0 ? 'No file was changed' : `Only these were changed: ${done.join(', ')}`;
    const cause = `it cannot be written (${(error as NodeJS.ErrnoException).code ?? messageOf(error)}). ${state}`;
    const remedy = 'Check the free space, and the permissions of the file and its directory';
    throw new Problem({ code: 'OutputUnwritable', object: current, cause, remedy });
  }
}

/** A file that is replaced keeps its owner and its mode. */
async function stage(path: string, temporary: string, bytes: Buffer | string): Promise<void> {
  const old = await stat(path).catch(() => undefined);
  await (old ? access(path, constants.W_OK) : mkdir(dirname(path), { recursive: true }));
  const file = await open(temporary, 'wx', old ? 0o600 : 0o666);
  try {
    await file.writeFile(bytes);
    if (old) {
      // Only root may give a file away; for others the new file is their own, as an editor would leave it.
      await file.chown(old.uid, old.gid).catch(() => undefined);
      await file.chmod(old.mode);
    }
    await file.sync();
  } finally {
    await file.close();
  }
}
