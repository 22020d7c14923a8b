import { parseEvents, YAMLException, type Event } from 'js-yaml';

export type YamlPath = readonly (string | number)[];

/** A value and the range of `text` in which it is written, without its anchor and tag. */
export interface YamlNode {
  text: string;
  start: number;
  end: number;
  value: unknown;
  style: 'plain' | 'single' | 'double' | 'literal' | 'folded' | 'alias' | 'block' | 'flow';
  anchor?: string;
  /** Only maps and lists have these. */
  entries?: Entry[];
}

/** A key with its value, or a list item with its dash. */
export interface Entry {
  name: string | number;
  key?: YamlNode;
  /** Not between brackets. */
  inBlock: boolean;
  /** The end of what is written before it. */
  previousEnd: number;
  start: number;
  /** Just after the colon or the dash. */
  valueStart: number;
  node: YamlNode;
}

/** It never quotes a value, since any may be a secret. */
export class YamlError extends Error {
  readonly kind: 'syntax' | 'content' | 'limit';
  readonly line: number;
  readonly reason: string;
  readonly remedy: string;

  constructor(kind: YamlError['kind'], line: number, reason: string, remedy: string) {
    super(`line ${line}: ${reason}. ${remedy}.`);
    this.name = 'YamlError';
    this.kind = kind;
    this.line = line;
    this.reason = reason;
    this.remedy = remedy;
  }
}

export const MAX_DEPTH = 100;
/** Text that envsubst, Flux or Terraform fills in later. */
export const VARIABLE = /\$\{[^${}\r\n"'#\\]*\}/g;
/** Characters that may be parsed again for lines that are indented too little. */
const MAX_REPARSED = 30_000_000;
const PADDING = ' '.repeat(32);
const OFFSETS = ['start', 'valueStart', 'valueEnd', 'anchorStart', 'anchorEnd', 'tagStart', 'tagEnd'];

const SYNTAX_REASONS: [RegExp, string][] = [
  [/^tab /, 'a tab is used to indent'],
  [/escape|hexadecimal/, 'a double-quoted string has an unknown backslash escape'],
  [/quoted scalar/, 'a quote is not closed'],
  [/flow collection|deficient/, 'a bracket or a quote is not closed, or a comma is missing'],
  [/non-printable|JSON character/, 'it holds a control character'],
  [/expected ':'|multiline key/, 'a colon is missing, or the indentation is wrong'],
];

export function tooDeep(line: number): YamlError {
  return new YamlError('limit', line, `nested deeper than the limit of ${MAX_DEPTH} levels`, 'Flatten it');
}

/** The parser's events for a text that starts on `firstLine`. Their offsets are those of the text. */
export function eventsOf(text: string, firstLine: number): Event[] {
  // `[${ZONES}]` is YAML only once it is filled in, so the parser sees a word of the same length.
  let source = text.replace(VARIABLE, (variable) => '$'.repeat(variable.length));
  // Helm and kubectl take a tab before a bracket for a space, and the parser takes it for indentation.
  source = source.replace(/(?<=[:-]) *\t[ \t]*(?=[[{])/g, (gap) => ' '.repeat(gap.length));
  const padded: number[] = [];
  let firstPadded: number | undefined;
  for (;;) {
    try {
      return withoutPadding(parseEvents(source, { maxDepth: MAX_DEPTH + 2 }), padded);
    } catch (error) {
      if (!(error instanceof YAMLException && error.mark)) throw error;
      const { line, position } = error.mark;
      // Unlike the specification, Helm and kubectl ignore indentation between brackets and between quotes.
      const isLoose = error.reason === 'deficient indentation' && position < source.length;
      if (!isLoose || padded.length * source.length > MAX_REPARSED) {
        throw syntaxError(error.reason, firstLine + line, firstPadded);
      }
      const start = lineStart(source, position);
      padded.push(start);
      firstPadded ??= firstLine + line;
      source = source.slice(0, start) + PADDING + source.slice(start);
    }
  }
}

function withoutPadding(events: Event[], padded: number[]): Event[] {
  if (padded.length === 0) return events;
  for (const event of events as unknown as Record<string, number>[]) {
    for (const field of OFFSETS) {
      const offset = event[field];
      if (offset !== undefined) event[field] = offset - PADDING.length * countBelow(padded, offset);
    }
  }
  return events;
}

/** A quote or a bracket that is not closed shows first where the indentation became too little. */
function syntaxError(reason: string, at: number, firstPadded: number = at): YamlError {
  if (reason.includes('maxDepth')) return tooDeep(at);
  const line = /flow|quoted|deficient/.test(reason) ? firstPadded : at;
  const known = SYNTAX_REASONS.find(([pattern]) => pattern.test(reason))?.[1];
  const cause = known ?? 'the indentation is wrong, or a quote or a bracket is missing';
  return new YamlError('syntax', line, `not valid YAML or JSON: ${cause}`, 'Correct that line, or the one before it');
}

/** How many of the sorted numbers are less than the limit. */
export function countBelow(sorted: readonly number[], limit: number): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((sorted[middle] as number) < limit) low = middle + 1;
    else high = middle;
  }
  return low;
}

export function sourceOf({ text, start, end }: YamlNode): string {
  return text.slice(start, end);
}

export function lineStart(text: string, offset: number): number {
  return offset === 0 ? 0 : text.lastIndexOf('\n', offset - 1) + 1;
}

export function nextLine(text: string, offset: number): number {
  return text.indexOf('\n', offset) + 1 || text.length;
}

export function isMerge({ name, key }: Pick<Entry, 'name' | 'key'>): boolean {
  return name === '<<' && key?.style === 'plain';
}

const indexes = new WeakMap<Entry[], Map<string | number, Entry>>();

/** The entry one step down. Of two equal keys, the last counts. */
export function entryOf({ entries }: YamlNode, step: string | number): Entry | undefined {
  if (!entries) return undefined;
  if (!indexes.has(entries)) indexes.set(entries, new Map(entries.map((entry) => [entry.name, entry])));
  return indexes.get(entries)?.get(step);
}

/** The entries along a path, as far as it is written out. */
export function entriesAlong(root: YamlNode, path: YamlPath): Entry[] {
  const found: Entry[] = [];
  for (const step of path) {
    const entry = entryOf(found.at(-1)?.node ?? root, step);
    if (!entry) break;
    found.push(entry);
  }
  return found;
}

/** Visits every key and list item, parents first. */
export function walk(node: YamlNode, visit: (entry: Entry, path: YamlPath) => void, path: YamlPath = []): void {
  for (const entry of node.entries ?? []) {
    const below = [...path, entry.name];
    visit(entry, below);
    walk(entry.node, visit, below);
  }
}
