// User data as Karpenter reads it: one script, or a MIME archive of several parts.
import { isObject } from '../../../lib/json.ts';
import { readYaml, YamlError } from '../../../lib/yaml/index.ts';

export const SHELL_SCRIPT = 'text/x-shellscript';
export const NODE_CONFIG = 'application/node.eks.aws';

export interface Line {
  /** In the whole user data, counted from 1. */
  number: number;
  text: string;
}

export interface Part {
  /** In lower case, without parameters. */
  type: string;
  /** Its body is not the text that it stands for. */
  isEncoded: boolean;
  /** The delimiter, the headers and the empty line after them. Empty outside an archive. */
  head: Line[];
  body: Line[];
}

export interface UserData {
  parts: Part[];
  /** What surrounds the parts of an archive. */
  archive?: { before: Line[]; delimiter: string; after: Line[] };
}

/** Undefined for an archive that Karpenter could not read. */
export function readUserData(text: string): UserData | undefined {
  const lines = text.split('\n').map((line, index) => ({ number: index + 1, text: line }));
  if (/^\s*(MIME-Version|Content-Type):/.test(text)) return readArchive(lines);
  const isNodeConfig = /^apiVersion: *["']?node\.eks\.aws\//m.test(text) && readsAsNodeConfig(text);
  return { parts: [{ type: isNodeConfig ? NODE_CONFIG : SHELL_SCRIPT, isEncoded: false, head: [], body: lines }] };
}

function readArchive(lines: Line[]): UserData | undefined {
  const contentType = headerOf(lines.slice(0, headLength(lines)), 'content-type');
  const [, quoted, bare] = /^multipart\/.*?;\s*boundary=(?:"([^"]+)"|([^\s;]+))/i.exec(contentType) ?? [];
  const delimiter = `--${quoted ?? bare}`;
  const end = lines.findIndex(({ text }) => text.trimEnd() === `${delimiter}--`);
  if (!(quoted ?? bare) || end < 0) return undefined;
  const starts = lines.slice(0, end).flatMap(({ text }, index) => (text.trimEnd() === delimiter ? index : []));
  const parts = starts.map((start, index) => partOf(lines.slice(start, starts[index + 1] ?? end)));
  if (!parts.every(hasHeaders)) return undefined;
  return { parts, archive: { before: lines.slice(0, starts[0] ?? end), delimiter, after: lines.slice(end) } };
}

function partOf(lines: Line[]): Part {
  const [head, body] = [lines.slice(0, headLength(lines)), lines.slice(headLength(lines))];
  const type = /^[\w.+/-]*/.exec(headerOf(head, 'content-type').toLowerCase())?.[0] ?? '';
  const isEncoded = !/^(7bit|8bit|binary)?$/i.test(headerOf(head, 'content-transfer-encoding'));
  return { type, isEncoded, head, body };
}

/** Between the delimiter and an empty line stand only headers, each of which may go on in indented lines. */
function hasHeaders({ head }: Part): boolean {
  return head.length > 0 && head.slice(1, -1).every(({ text }) => /^([\w-]+:|[ \t])/.test(text));
}

function headLength(lines: Line[]): number {
  return lines.findIndex(({ text }) => text.trim() === '') + 1;
}

function headerOf(head: Line[], name: string): string {
  const unfolded = textOf(head).replace(/\r?\n[ \t]+/g, ' ');
  const header = unfolded.split('\n').find((line) => line.toLowerCase().startsWith(`${name}:`));
  return header?.slice(name.length + 1).trim() ?? '';
}

export function textOf(lines: Line[]): string {
  return lines.map(({ text }) => text).join('\n');
}

/** The lines that are neither empty nor a comment. */
export function codeOf(lines: Line[]): Line[] {
  return lines.filter(({ text }) => !/^\s*(#|$)/.test(text));
}

/** For AL2023, Karpenter takes text outside an archive for a NodeConfig if its first YAML document is a map, or empty. */
export function readsAsNodeConfig(text: string): boolean {
  const [first = ''] = text.replace(/^(?:[ \t]*(?:#.*)?\r?\n)*---/, '').split(/^---(?:\s|$)/m);
  try {
    return readYaml(first).every(({ value }) => value === null || isObject(value));
  } catch (error) {
    if (error instanceof YamlError) return error.kind !== 'syntax';
    throw error;
  }
}

/** User data for AL2023 with these parts, and a NodeConfig after them. Undefined when there is nothing to hold. */
export function writeUserData({ parts, archive }: UserData, nodeConfig: string | undefined): string | undefined {
  const [first] = parts;
  if (!first) return nodeConfig;
  const added = (delimiter: string): string[] => (nodeConfig ? [newPart(delimiter, NODE_CONFIG, nodeConfig)] : []);
  if (archive) {
    const kept = parts.map(({ head, body }) => textOf([...head, ...body]));
    return [textOf(archive.before), ...kept, ...added(archive.delimiter), textOf(archive.after)].join('\n');
  }
  const script = textOf(first.body);
  if (!nodeConfig && (first.type === NODE_CONFIG || !readsAsNodeConfig(script))) return script;
  let boundary = 'BOUNDARY';
  while (script.includes(`--${boundary}`)) boundary += '-';
  const head = `MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="${boundary}"\n`;
  const own = newPart(`--${boundary}`, `${SHELL_SCRIPT}; charset="us-ascii"`, script);
  return [head, own, ...added(`--${boundary}`), `--${boundary}--\n`].join('\n');
}

function newPart(delimiter: string, type: string, body: string): string {
  return `${delimiter}\nContent-Type: ${type}\n\n${body}`;
}
