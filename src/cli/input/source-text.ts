import { createReadStream } from 'node:fs';
import { messageOf, Problem, Refusal } from '../../api/problem.ts';
import { MAX_FILE_MIB } from './limits.ts';

type Encoding = 'utf-8' | 'utf-16le' | 'utf-16be';

/** A file's text with LF line ends, and what is needed to save it again as it was saved. */
export interface SourceText {
  name: string;
  text: string;
  encoding: Encoding;
  byteOrderMark: boolean;
  lineEnd: string;
}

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

export function decodeSource(name: string, bytes: Buffer): SourceText {
  const encoding = encodingOf(bytes);
  const decoded = new TextDecoder(encoding, { ignoreBOM: true }).decode(bytes);
  // Files joined with `cat` have a mark at the start of each part.
  const text = decoded.replace(/\r\n?/g, '\n').replace(/^\uFEFF/gm, '');
  if (text.includes('\0') || !toBytes(decoded, encoding).equals(bytes)) {
    const line = text.slice(0, Math.max(text.search(/[\0\uFFFD]/), 0)).split('\n').length;
    const cause = 'this is not UTF-8 or UTF-16 text';
    throw new Problem({ code: 'InputInvalid', object: `${name}:${line}`, cause, remedy: 'Save the file as UTF-8' });
  }
  const lineEnd = /\r\n?|\n/.exec(decoded)?.[0] ?? '\n';
  return { name, text, encoding, byteOrderMark: decoded.startsWith('\uFEFF'), lineEnd };
}

/** New text for a file, in that file's encoding and with its line ends. */
export function encodeLike(source: SourceText, text: string): Buffer {
  return toBytes((source.byteOrderMark ? '\uFEFF' : '') + text.replaceAll('\n', source.lineEnd), source.encoding);
}

function encodingOf([first, second]: Buffer): Encoding {
  if ((first === 0xff && second === 0xfe) || second === 0) return 'utf-16le';
  if ((first === 0xfe && second === 0xff) || first === 0) return 'utf-16be';
  return 'utf-8';
}

function toBytes(text: string, encoding: Encoding): Buffer {
  if (encoding === 'utf-8') return Buffer.from(text);
  const bytes = Buffer.from(text, 'utf16le');
  return encoding === 'utf-16be' ? bytes.swap16() : bytes;
}
