import {
  CHOMPING_MODE,
  COLLECTION_STYLE,
  EVENT_ID,
  getScalarValue,
  type AliasEvent,
  type Event,
  type MappingEvent,
  type ScalarEvent,
  type SequenceEvent,
} from 'js-yaml';
import { isObject, mapValues, valueAt, type JsonObject } from '../json.ts';
import { plainValue } from './scalars.ts';
import {
  countBelow,
  entriesAlong,
  eventsOf,
  isMerge,
  lineStart,
  MAX_DEPTH,
  nextLine,
  tooDeep,
  walk,
  YamlError,
  type Entry,
  type YamlNode,
  type YamlPath,
} from './syntax.ts';

/** One document. Joining each one's `separator` and `text` gives the whole text back. */
export interface YamlDocument {
  /** The `---` line and any byte order mark before it. */
  separator: string;
  text: string;
  /** The line on which `text` starts. */
  firstLine: number;
  /** Null for a document that is empty or holds only comments. No two parts of it are the same object. */
  value: unknown;
  warnings: { line: number; message: string }[];
  root: YamlNode;
}

export interface ReadOptions {
  firstLine?: number;
  /** Share one among texts that are held in memory together. */
  budget?: Budget;
  /** Gives a meaning to local tags such as `!Sub`, which are otherwise ignored. */
  onTag?: (name: string, value: unknown) => unknown;
}

/** What may still be read. The limits keep a command that edits all of it within 1 GiB. */
export interface Budget {
  entries: number;
  aliasedValues: number;
  aliasedCharacters: number;
}

const LIMITS: Budget = { entries: 250_000, aliasedValues: 200_000, aliasedCharacters: 20_000_000 };
/** No key, list item or document can be written without one of these, so counting them needs no parser. */
const ENTRY_MARK = /[,[{]|[:?-](?=\s|$)/g;
const SCALAR_STYLES = { 1: 'plain', 2: 'single', 3: 'double', 4: 'literal', 5: 'folded' } as const;

export function newBudget(): Budget {
  return { ...LIMITS };
}

export function readYaml(text: string, options: ReadOptions = {}): YamlDocument[] {
  const { budget = newBudget() } = options;
  let line = options.firstLine ?? 1;
  for (const marks = text.matchAll(ENTRY_MARK); !marks.next().done;) {
    if (--budget.entries >= 0) continue;
    const reason = `the input passes the limit of ${LIMITS.entries.toLocaleString('en')} keys and list items`;
    throw new YamlError('limit', line, reason, 'Split it, and pass less at a time');
  }
  return split(text).map((part) => {
    const separator = /^\uFEFF?(?:---(?:[ \t]+#.*|[ \t]*)(?:\r?\n|$)\uFEFF?|---[ \t])?/.exec(part)?.[0] ?? '';
    const place = { text: part.slice(separator.length), firstLine: line + lineBreaksIn(separator).length };
    line += lineBreaksIn(part).length;
    const builder = new TreeBuilder(place, budget, options.onTag);
    const root = builder.root();
    return { ...place, separator, value: root.value, warnings: builder.warnings, root };
  });
}

export function parseYaml(text: string, options?: ReadOptions): unknown {
  return soleDocument(readYaml(text, options)).value;
}

/** The document that holds a value, or the last if none does. */
export function soleDocument(documents: YamlDocument[]): YamlDocument {
  const [first = documents.at(-1) as YamlDocument, second] = documents.filter(({ value }) => value !== null);
  if (!second) return first;
  const reason = 'a second document starts here, and one is expected';
  throw new YamlError('content', lineOf(second), reason, 'Give each its own file');
}

/** The line of the value at a path, or of the nearest parent that is written out. */
export function lineOf(document: YamlDocument, path: YamlPath = []): number {
  return lineAt(document, (entriesAlong(document.root, path).at(-1) ?? document.root).start);
}

export interface WrittenEntry extends Pick<YamlNode, 'value' | 'style'> {
  path: YamlPath;
  line: number;
  column: number;
}

/** Every key and list item that is written out, in the order of the text. */
export function entriesOf(document: YamlDocument): WrittenEntry[] {
  const entries: WrittenEntry[] = [];
  walk(document.root, ({ start, node: { value, style } }, path) => {
    const column = start - lineStart(document.text, start);
    entries.push({ path, value, style, line: lineAt(document, start), column });
  });
  return entries;
}

/** Lines are exact for a `|` block, and count from the key for any other string. */
export function readEmbedded(document: YamlDocument, path: YamlPath, options: ReadOptions = {}): YamlDocument[] {
  const [text, line] = [valueAt(document.value, path), lineOf(document, path)];
  if (typeof text !== 'string') throw new YamlError('content', line, 'there is no text here', 'Correct the path');
  const node = entriesAlong(document.root, path).at(-1)?.node;
  return readYaml(text, { ...options, firstLine: node?.style === 'literal' ? lineAt(document, node.start) + 1 : line });
}

/** The keys that `<<` brings in. Of several maps, the first wins. */
export function mergedKeys(source: unknown): JsonObject | undefined {
  const maps: unknown[] = Array.isArray(source) ? source : [source];
  return maps.every(isObject) ? Object.fromEntries(maps.toReversed().flatMap((map) => Object.entries(map))) : undefined;
}

function split(text: string): string[] {
  // kubectl also takes JSON objects that simply follow each other, as jq prints them.
  const isJsonStream = /^\s*\{\s*"/.test(text);
  return text.split(isJsonStream ? /(?<=\n)(?=---\s)|(?<=\}[\r\n]{1,9})(?=\{)/ : /(?<=\n)(?=\uFEFF?---(?:\s|$))/);
}

type Place = Pick<YamlDocument, 'text' | 'firstLine'>;
const lineBreaks = new WeakMap<Place, number[]>();

function lineBreaksIn(text: string): number[] {
  const offsets: number[] = [];
  for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) offsets.push(at);
  return offsets;
}

function lineAt(place: Place, offset: number): number {
  if (!lineBreaks.has(place)) lineBreaks.set(place, lineBreaksIn(place.text));
  return place.firstLine + countBelow(lineBreaks.get(place) ?? [], offset);
}

/** Turns the parser's events into values with their ranges. The events leave out punctuation, so a cursor finds it. */
class TreeBuilder {
  readonly warnings: YamlDocument['warnings'] = [];
  private readonly anchors = new Map<string, unknown>();
  private readonly place: Place;
  private readonly text: string;
  private readonly budget: Budget;
  private readonly onTag: ReadOptions['onTag'];
  /** The next event is last. */
  private events: Event[] = [];
  private cursor = 0;

  constructor(place: Place, budget: Budget, onTag: ReadOptions['onTag']) {
    this.place = place;
    this.text = place.text;
    this.budget = budget;
    this.onTag = onTag;
  }

  root(): YamlNode {
    // Directives belong to the next document, and say nothing that kubectl heeds.
    if (!/^(?!%YAML|%TAG|\.\.\.\s*$)[ \t]*[^#\s]/m.test(this.text)) return this.leaf(this.text.length, null);
    this.events = eventsOf(this.text, this.place.firstLine).reverse();
    this.events.pop();
    const root = this.node(0);
    const second = this.events.findLast((event) => 'start' in event || ('valueStart' in event && event.valueEnd > 0));
    if (second) throw this.error('syntax', 'a second document has no --- line before it', 'Add one');
    return root;
  }

  private node(depth: number): YamlNode {
    const event = this.events.pop() as AliasEvent | ScalarEvent | MappingEvent | SequenceEvent;
    if (depth > MAX_DEPTH) throw tooDeep(lineAt(this.place, this.cursor));
    if (event.type === EVENT_ID.ALIAS) return this.alias(event, depth);
    this.cursor = Math.max(this.cursor, event.anchorEnd, event.tagEnd);
    const tag = event.tagStart < 0 ? '' : this.text.slice(event.tagStart, event.tagEnd);
    const node = event.type === EVENT_ID.SCALAR ? this.scalar(event, tag) : this.collection(event, depth + 1);
    if (this.onTag && /^!\w/.test(tag)) node.value = this.onTag(tag.slice(1), node.value);
    if (event.anchorStart >= 0) {
      node.anchor = this.text.slice(event.anchorStart, event.anchorEnd);
      this.anchors.set(node.anchor, node.value);
    }
    return node;
  }

  private leaf(start: number, value: unknown, style: YamlNode['style'] = 'plain', end: number = start): YamlNode {
    this.cursor = end;
    return { text: this.text, start, end, value, style };
  }

  private scalar(event: ScalarEvent, tag: string): YamlNode {
    const [style, source] = [SCALAR_STYLES[event.style], getScalarValue(this.text, event)];
    const isTyped = tag ? /^!!(int|float|bool|null)$/.test(tag) : style === 'plain';
    const value = isTyped ? plainValue(source) : tag === '!!binary' ? Buffer.from(source, 'base64').toString() : source;
    const { valueStart, valueEnd } = event;
    if (valueStart < 0) return this.leaf(this.cursor, value);
    if (style === 'plain') return this.leaf(valueStart, value, style, valueEnd);
    if (style === 'single' || style === 'double') return this.leaf(valueStart - 1, value, style, valueEnd + 1);
    const start = this.nextToken();
    const written = this.text.slice(start, valueEnd);
    const length = event.chomping === CHOMPING_MODE.KEEP ? written.replace(/\r?\n$/, '') : written.trimEnd();
    return this.leaf(start, value, style, start + length.length);
  }

  private collection(event: MappingEvent | SequenceEvent, depth: number): YamlNode {
    const [isMap, inBlock] = [event.type === EVENT_ID.MAPPING, event.style === COLLECTION_STYLE.BLOCK];
    const [opening, closing] = isMap ? (['{', '}'] as const) : (['[', ']'] as const);
    let previousEnd = this.cursor;
    this.cursor = event.start;
    // In `[a: 1]`, the map has no braces of its own.
    const hasBrackets = !inBlock && this.skip(opening);
    const entries: Entry[] = [];
    while ((this.events.at(-1) as Event).type !== EVENT_ID.POP) {
      entries.push(this.entry(isMap ? undefined : entries.length, inBlock, previousEnd, depth));
      previousEnd = this.cursor;
      if (hasBrackets) this.skip(',');
    }
    this.events.pop();
    if (hasBrackets) this.skip(closing);
    const value = isMap ? this.mapOf(entries) : entries.map(({ node }) => node.value);
    return { text: this.text, start: event.start, end: this.cursor, value, style: inBlock ? 'block' : 'flow', entries };
  }

  /** Only a list item has an index. */
  private entry(index: number | undefined, inBlock: boolean, previousEnd: number, depth: number): Entry {
    const start = this.nextToken();
    this.cursor = index !== undefined && inBlock ? start + 1 : start;
    const key = index === undefined ? this.key(depth) : undefined;
    const name = index ?? String(key?.value);
    return { name, key, inBlock, previousEnd, start, valueStart: this.cursor, node: this.node(depth) };
  }

  private key(depth: number): YamlNode {
    const key = this.node(depth);
    if (key.value !== null && typeof key.value === 'object')
      throw this.error('syntax', 'a key is not text', 'Quote it');
    this.skip(':');
    return key;
  }

  private mapOf(entries: Entry[]): JsonObject {
    const values = new Map<string | number, unknown>();
    const written = new Set<string | number>();
    for (const entry of entries) {
      if (isMerge(entry)) {
        const merged = mergedKeys(entry.node.value);
        if (!merged) throw this.error('content', '<< merges something that is not a map', 'Point it at a map', entry);
        // As in kubectl and Helm, and unlike the specification, a merge overrides the keys above it.
        for (const [name, value] of Object.entries(merged)) values.set(name, value);
        continue;
      }
      if (written.has(entry.name)) {
        const message = `duplicate key "${String(entry.name).slice(0, 80)}". The last one counts, as in Helm and kubectl`;
        this.warnings.push({ line: lineAt(this.place, entry.start), message });
      }
      written.add(entry.name);
      values.set(entry.name, entry.node.value);
    }
    return Object.fromEntries(values);
  }

  private alias({ anchorStart, anchorEnd }: AliasEvent, depth: number): YamlNode {
    this.cursor = anchorEnd;
    const value = this.anchors.get(this.text.slice(anchorStart, anchorEnd));
    if (value !== undefined) return this.leaf(anchorStart - 1, this.copy(value, depth), 'alias', anchorEnd);
    const remedy = 'Define the anchor earlier in the same document, or quote a value that starts with *';
    throw this.error('content', 'an alias has no anchor before it', remedy);
  }

  private copy(value: unknown, depth: number): unknown {
    if (depth > MAX_DEPTH) throw tooDeep(lineAt(this.place, this.cursor));
    this.budget.aliasedValues -= 1;
    this.budget.aliasedCharacters -= typeof value === 'string' ? value.length : 0;
    if (this.budget.aliasedValues < 0 || this.budget.aliasedCharacters < 0) {
      const reason = `aliases expand past the limit of ${LIMITS.aliasedValues} values or ${LIMITS.aliasedCharacters} characters`;
      throw this.error('limit', reason, 'Use fewer nested aliases');
    }
    if (Array.isArray(value)) return value.map((item) => this.copy(item, depth + 1));
    if (!isObject(value)) return value;
    this.budget.aliasedCharacters -= Object.keys(value).join('').length;
    return mapValues(value, (item) => this.copy(item, depth + 1));
  }

  /** The offset of what follows the cursor, past spaces and comments. */
  private nextToken(): number {
    let at = this.cursor;
    while (at < this.text.length && ' \t\r\n#'.includes(this.text.charAt(at))) {
      at = this.text[at] === '#' ? nextLine(this.text, at) : at + 1;
    }
    return at;
  }

  private skip(punctuation: string): boolean {
    const at = this.nextToken();
    if (this.text[at] === punctuation) this.cursor = at + 1;
    return this.text[at] === punctuation;
  }

  private error(kind: YamlError['kind'], reason: string, remedy: string, at?: Entry): YamlError {
    return new YamlError(kind, lineAt(this.place, at?.start ?? this.cursor), reason, remedy);
  }
}
