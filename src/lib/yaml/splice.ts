import { canonicalJson, isObject, sameJson, valueAt, type JsonObject } from '../json.ts';
import { mergedKeys, type YamlDocument } from './read.ts';
import { doubleQuoted, plainValue, scalarText } from './scalars.ts';
import { entriesAlong, entryOf, isMerge, lineStart, nextLine, walk } from './syntax.ts';
import type { Entry, YamlNode, YamlPath } from './syntax.ts';

/** A key that moved or was renamed. Its comments and spelling go with it. */
export interface Move {
  from: YamlPath;
  to: YamlPath;
  /** The document that it came from, if another. */
  source?: YamlDocument;
}

interface Style {
  eol: string;
  /** Without this, text of several lines is written in quotes. */
  mayWriteBlocks: boolean;
  addFirst?: boolean;
}

/** A key or a list item of the result. */
interface Member {
  name: string | number;
  value: unknown;
  path: YamlPath;
  /** The text that it continues, which may lie elsewhere. */
  origin?: Entry;
  /** The entry whose place it takes. With an undefined value, that entry is removed. */
  place?: Entry;
}

/**
 * Builds the text for a new value out of slices of the old text. It works in document order and notes what each
 * anchor now means, so an alias stays only where it still gives the right value.
 */
export class Splicer {
  private readonly anchors = new Map<string, unknown>();
  private readonly document: YamlDocument;
  private readonly wanted: unknown;
  private readonly moves: Map<string, Move[]>;
  private readonly eol: string;
  private readonly addFirst: boolean;
  private readonly mayWriteBlocks: boolean;
  private readonly removed = new Map<string, Entry[]>();
  /** Whether a `${VARIABLE}` is quoted decides what it turns into. */
  private readonly plainVariables = new Set<unknown>();
  private readonly indents: { map?: number; list?: number } = {};

  constructor(
    document: YamlDocument,
    wanted: unknown,
    moves: readonly Move[],
    { eol, mayWriteBlocks, addFirst = false }: Style,
  ) {
    this.addFirst = addFirst;
    this.mayWriteBlocks = mayWriteBlocks;
    this.document = document;
    this.wanted = wanted;
    this.moves = Map.groupBy(moves, ({ to }) => JSON.stringify(to));
    this.eol = eol;
    walk(document.root, (entry, path) => {
      const { node } = entry;
      if (entry.key && node.style === 'block') {
        const step = columnOf(node) - columnOf({ text: node.text, start: entry.start });
        this.indents[Array.isArray(node.value) ? 'list' : 'map'] ??= step;
      }
      if (node.style === 'plain' && String(node.value).startsWith('${')) this.plainVariables.add(node.value);
      if (!entry.key || valueAt(wanted, path) !== undefined) return;
      const content = canonicalJson([entry.name, node.value]);
      if (!this.removed.get(content)?.push(entry)) this.removed.set(content, [entry]);
    });
  }

  /** The document's text must end with a line break. */
  text(): string {
    const { root, text } = this.document;
    if (root.style === 'block' && continues(root, this.wanted)) {
      const start = lineStart(text, root.start);
      const lines = this.block(root, this.wanted, [], columnOf(root));
      return text.slice(0, start) + lines + text.slice(endOf(root.entries?.at(-1) as Entry));
    }
    if (root.style === 'flow' && root.entries?.length) {
      return text.slice(0, root.start) + this.inline(root, this.wanted, [], true) + text.slice(root.end);
    }
    const lines = isFilled(this.wanted)
      ? this.block(undefined, this.wanted, [], 0)
      : this.inline(undefined, this.wanted, [], false) + this.eol;
    return text.slice(0, lineStart(text, root.start)) + lines + text.slice(nextLine(text, root.end));
  }

  /** Lazily, since whether a merge can stay depends on the anchors that are written before it. */
  private *members(old: YamlNode | undefined, value: unknown, path: YamlPath): Generator<Member> {
    if (!Array.isArray(value)) return yield* this.keys(old, value as JsonObject, path);
    const items = old?.entries ?? [];
    const unused = Map.groupBy(items, ({ node }) => canonicalJson(node.value));
    for (const equal of unused.values()) equal.reverse();
    const matches = value.map((item) => unused.get(canonicalJson(item))?.pop());
    const leftOver = [...unused.values()].flat().sort((a, b) => b.start - a.start);
    for (const [index, match] of matches.entries()) {
      const origin = match ?? leftOver.pop();
      yield { name: index, value: value[index] ?? null, path: [...path, index], origin, place: origin };
    }
  }

  private *keys(old: YamlNode | undefined, map: JsonObject, path: YamlPath): Generator<Member> {
    const names = Object.keys(map).filter((name) => map[name] !== undefined);
    const own = (name: string | number): Entry | undefined => old && entryOf(old, name);
    const origins = new Map(names.map((name) => [name, own(name) ?? this.originOf([...path, name], map[name])]));
    const renamed = new Map(names.map((name) => [origins.get(name), name]));
    const written = new Map<string, unknown>();
    const member = (name: string, origin?: Entry, place?: Entry, value = valueAt(map, [name])): Member => {
      written.set(name, value);
      return { name, value, path: [...path, name], origin, place };
    };
    const isNew = (name: string): boolean =>
      (!own(name) && own(origins.get(name)?.name ?? name) !== origins.get(name)) || !origins.get(name);
    for (const name of this.addFirst && old ? names.filter(isNew) : []) yield member(name, origins.get(name));
    for (const entry of old?.entries ?? []) {
      const name = String(entry.name);
      if (isMerge(entry)) {
        const value = this.keptMerge(entry.node, map, written);
        yield { name, value, path: [...path, name], origin: entry, place: entry };
      } else if (!origins.has(name)) yield member(renamed.get(entry) ?? name, entry, entry);
      else yield member(name, entry, entry, own(name) === entry ? map[name] : entry.node.value);
    }
    for (const name of names) if (!sameJson(written.get(name), map[name])) yield member(name, origins.get(name));
  }

  private originOf(path: YamlPath, value: unknown): Entry | undefined {
    const [stated] = (this.moves.get(JSON.stringify(path)) ?? []).flatMap(({ from, source = this.document }) => {
      return entriesAlong(source.root, from)[from.length - 1] ?? [];
    });
    // A key that left one place and turns up in another with the same value has moved.
    return stated?.key ? stated : this.removed.get(canonicalJson([path.at(-1), value]))?.shift();
  }

  /** A merge stays if its anchors still exist, it brings no unwanted key, and it overrides none above it. */
  private keptMerge(node: YamlNode, wanted: JsonObject, written: Map<string, unknown>): unknown {
    const resolve = (one: YamlNode): unknown => (one.style === 'alias' ? this.anchored(one) : one.value);
    const source = Array.isArray(node.value) && node.entries ? node.entries.map((e) => resolve(e.node)) : resolve(node);
    const merged = mergedKeys(source);
    const fits = ([name, value]: [string, unknown]): boolean =>
      written.has(name) ? sameJson(written.get(name), value) : valueAt(wanted, [name]) !== undefined;
    if (!merged || !Object.entries(merged).every(fits)) return undefined;
    for (const [name, value] of Object.entries(merged)) written.set(name, value);
    return source;
  }

  private anchored({ text, start, end }: YamlNode): unknown {
    return this.anchors.get(text.slice(start + 1, end));
  }

  /** Whole lines for the members of a map or a list. */
  private block(old: YamlNode | undefined, value: unknown, path: YamlPath, column: number): string {
    const entries = old?.style === 'block' ? old.entries : undefined;
    const gaps = new Map(entries?.map((entry, index) => [entry, gapAbove(entry, entries[index - 1])]));
    let [lines, pending] = ['', ''];
    for (const member of this.members(old, value, path)) {
      const gap = (member.place && gaps.get(member.place)) ?? '';
      // The blank lines around a removed key become one gap.
      if (member.value === undefined && gap.trim() === '') pending ||= gap;
      else {
        lines += lines || gap.trim() ? gap || (member.place ? pending : '') : '';
        lines += member.value === undefined ? '' : this.lines(member, column);
        pending = '';
      }
    }
    return lines;
  }

  private lines(member: Member, column: number): string {
    const { origin, name } = member;
    if (!origin?.inBlock) {
      const head = typeof name === 'number' ? '-' : `${this.key(member, false)}:`;
      return ' '.repeat(column) + head + this.newValue(member, column, this.eol);
    }
    const { text } = origin.node;
    const from = columnOf({ text, start: origin.start });
    const head = origin.key
      ? text.slice(origin.start, origin.key.start) +
        this.key(member, false) +
        text.slice(origin.key.end, origin.valueStart)
      : '-';
    // The comment at the top of a document stays there.
    const isTop = origin === this.document.root.entries?.[0];
    const above = isTop ? '' : text.slice(commentsStart(origin), lineStart(text, origin.start));
    const lines = shifted(above + ' '.repeat(from) + head + this.value(member, origin, from), column - from);
    return text === this.document.text ? lines : lines.replace(/\r?\n/g, this.eol);
  }

  private key({ origin, name }: Member, inBrackets: boolean): string {
    const key = origin?.key;
    if (key?.anchor) this.anchors.set(key.anchor, name);
    if (key && origin.name === name && key.style !== 'alias') return key.text.slice(key.start, key.end);
    return key?.style === 'double' ? doubleQuoted(String(name)) : scalarText(name, inBrackets);
  }

  /** What follows the colon or the dash of an entry that was there before, up to the end of its last line. */
  private value(member: Member, origin: Entry, column: number): string {
    const { node, valueStart } = origin;
    const { text } = node;
    const { value, path } = member;
    const rest = (from: number): string => text.slice(from, endOf(origin));
    const source = text.slice(node.start, node.end);
    let written: string;
    if (node.style === 'block' && continues(node, value)) {
      const [first, last] = [node.entries?.[0], node.entries?.at(-1)] as [Entry, Entry];
      const lines = this.block(node, value, path, columnOf(node));
      const isCompact = lineStart(text, node.start) < valueStart;
      written = isCompact ? text.slice(valueStart, node.start) + lines.trimStart() : lines;
      written = (isCompact ? '' : text.slice(valueStart, commentsStart(first))) + written + rest(endOf(last));
    } else if (
      !node.entries &&
      node.style !== 'alias' &&
      node.value === value &&
      (this.mayWriteBlocks || !/^[|>]\d?\+/.test(source))
    )
      written = rest(valueStart);
    else if (node.style === 'literal' && this.fitsLiteral(value, 1) && /^\|[-+]?\s.*\S/s.test(source)) {
      written = text.slice(valueStart, node.start) + this.literal(value, column, node) + rest(nextLine(text, node.end));
    } else if (this.staysInline(node, value)) {
      const before = text.slice(valueStart, node.start).replace(/(?<=\s)![^\s#]*[ \t]*/, '');
      const space = node.start === node.end && !before.endsWith(' ') ? ' ' : '';
      written = before + space + this.inline(node, value, path, false) + rest(node.end);
    } else {
      const line = node.style === 'block' ? valueStart : node.style.match(/literal|folded/) ? node.start : node.end;
      const comment = /[ \t]+#.*|$/m.exec(text.slice(line, nextLine(text, line)))?.[0] ?? '';
      const below = node.entries || this.fitsLiteral(value) ? '' : rest(nextLine(text, node.end));
      const anchor = node.anchor ? ` &${node.anchor}` : '';
      written = anchor + this.newValue(member, column, comment + this.eol, anchor !== '') + below;
    }
    if (node.anchor) this.anchors.set(node.anchor, value);
    return written;
  }

  private staysInline(node: YamlNode, value: unknown): boolean {
    if (['block', 'literal', 'folded'].includes(node.style)) return false;
    if (node.style === 'alias' && sameJson(this.anchored(node), value)) return true;
    if (typeof value === 'string') return !this.fitsLiteral(value) || node.style === 'double';
    return !isFilled(value) || continues(node, value);
  }

  /** `lineEnd` ends the line of the key. */
  private newValue({ name, value, path, origin }: Member, column: number, lineEnd: string, anchored = false): string {
    if (this.fitsLiteral(value)) return ` ${this.literal(value, column).replace(this.eol, () => lineEnd)}`;
    const old = origin && !origin.inBlock ? origin.node : undefined;
    if (!isFilled(value) || (old && continues(old, value))) return ` ${this.inline(old, value, path, false)}${lineEnd}`;
    const { map = 2, list = map } = this.indents;
    const step = typeof name === 'number' ? 2 : Array.isArray(value) ? list : map;
    const lines = this.block(undefined, value, path, column + step);
    return typeof name === 'number' && lineEnd === this.eol && !anchored ? ` ${lines.trimStart()}` : lineEnd + lines;
  }

  /** A `|` block. Lines that an old block had as well keep their bytes. */
  private literal(value: string, column: number, old?: YamlNode): string {
    const [header = `|${this.eol}`, ...lines] =
      old?.text.slice(old.start, nextLine(old.text, old.end)).split(/(?<=\n)/) ?? [];
    const indent =
      /^ */.exec(lines.find((line) => line.trim()) ?? '')?.[0] || ' '.repeat(column + (this.indents.map ?? 2));
    const known = Map.groupBy(lines.reverse(), (line) => line.slice(indent.length).replace(/\r?\n$/, ''));
    const body = value
      .replace(/\n$/, '')
      .split('\n')
      .map((line) => known.get(line)?.pop() ?? (line && indent + line) + this.eol);
    return header.replace(/^\|[-+\d]*/, value.endsWith('\n') ? '|' : '|-') + body.join('');
  }

  /** A value that needs no lines of its own, without its anchor. */
  private inline(old: YamlNode | undefined, value: unknown, path: YamlPath, inBrackets: boolean): string {
    const source = old?.text.slice(old.start, old.end) ?? '';
    if (old?.style === 'alias' && sameJson(this.anchored(old), value)) return source;
    if (old?.style === 'flow' && continues(old, value)) return this.flow(old, value, path);
    if (old?.style === 'flow' && sameJson(old.value, value)) return source;
    if (typeof value === 'object' && value !== null) return this.flow(undefined, value, path);
    const isReusable = old?.style === 'plain' ? plainValue(source) === value && source !== '' : false;
    if (old && old.value === value && isReusable && (!inBrackets || !/[,[\]{}]/.test(source))) return source;
    if (typeof value !== 'string') return scalarText(value, inBrackets);
    if (old?.style === 'double') return old.value === value ? source : doubleQuoted(value);
    if (old?.style === 'single' && /^[ -~]*$/.test(value)) return `'${value.replaceAll("'", "''")}'`;
    if (this.isJson()) return doubleQuoted(value);
    if (!/^\$\{[^${}\r\n"'#\\]*\}$/.test(value)) return scalarText(value, inBrackets);
    const wasPlain = this.plainVariables.has(value) || (old?.style === 'plain' && typeof old.value === 'string');
    return wasPlain ? value : doubleQuoted(value);
  }

  private flow(old: YamlNode | undefined, value: unknown, path: YamlPath): string {
    const [entries, text] = [old?.entries ?? [], old?.text ?? ''];
    const [first, last] = [entries[0], entries.at(-1)];
    const commas = new Map(entries.slice(1).map((e, index) => [e, text.slice(entries[index]?.node.end, e.start)]));
    const lineBreak = old && first && /\r?\n[ \t]*$/.exec(text.slice(old.start, first.start))?.[0];
    let written = '';
    for (const member of this.members(old, value, path)) {
      if (member.value === undefined) continue;
      if (written) written += (member.place && commas.get(member.place)) ?? `,${lineBreak ?? ' '}`;
      written += this.flowMember(member);
    }
    // In `[a: 1]`, the map has no braces of its own.
    if (!old || !first || !last || old.start === first.start) {
      return Array.isArray(value) ? `[${written}]` : `{${written}}`;
    }
    return text.slice(old.start, first.start) + written + text.slice(last.node.end, old.end);
  }

  private flowMember(member: Member): string {
    const { name, value, path, place } = member;
    const node = place?.node;
    const isIntact = node && !node.entries && node.style !== 'alias' && node.value === value;
    let head = '';
    if (typeof name === 'string') {
      head = `${this.isJson() && !place ? doubleQuoted(name) : this.key({ ...member, origin: place }, true)}: `;
    }
    let written: string;
    if (isIntact && place.name === name) written = node.text.slice(place.start, node.end);
    else {
      const isKept = node && place.name === name && /^(?:[^!]*:\s*)?$/.test(node.text.slice(place.start, node.start));
      const before = head + (node?.anchor ? `&${node.anchor} ` : '');
      const kept = isKept && node.start < node.end && node.entries ? node.text.slice(place.start, node.start) : before;
      written = kept + this.inline(node ?? member.origin?.node, value, path, true);
    }
    if (node?.anchor) this.anchors.set(node.anchor, value);
    return written;
  }

  private fitsLiteral(value: unknown, leastLines = 2): value is string {
    if (!this.mayWriteBlocks || typeof value !== 'string' || value.split('\n', 2).length < leastLines) return false;
    const hasControls = /(?![\n\t])[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\uFEFF]/u.test(value);
    return /^\n*\S/.test(value) && /\S *\n?$/.test(value.slice(-200)) && !hasControls;
  }

  private isJson(): boolean {
    const { root } = this.document;
    return root.style === 'flow' && /^[[{\s]*"/.test(root.text.slice(root.start, root.start + 200));
  }
}

function isFilled(value: unknown): boolean {
  return Array.isArray(value) ? value.length > 0 : isObject(value) && Object.values(value).some((v) => v !== undefined);
}

/** Whether the value can be written by changing the entries of this map or list. */
function continues(node: YamlNode, value: unknown): boolean {
  return Boolean(node.entries?.length) && isFilled(value) && Array.isArray(value) === Array.isArray(node.value);
}

function columnOf({ text, start }: Pick<YamlNode, 'text' | 'start'>): number {
  return start - lineStart(text, start);
}

/** The start of the comment lines directly above an entry, or of its own line. */
function commentsStart({ start, node: { text }, previousEnd }: Entry): number {
  const column = columnOf({ text, start });
  let at = lineStart(text, start);
  while (at > previousEnd) {
    const above = lineStart(text, at - 1);
    const indent = /^ *(?=#)/.exec(text.slice(above, at))?.[0];
    if (above < previousEnd || indent === undefined || indent.length > column) break;
    at = above;
  }
  return at;
}

/** The end of an entry's last line, and of the comments after it that are indented as its children would be. */
function endOf({ start, node: { text, end } }: Entry): number {
  const column = columnOf({ text, start });
  let at = nextLine(text, end);
  while ((/^ *(?=#)/.exec(text.slice(at, nextLine(text, at)))?.[0].length ?? 0) > column) at = nextLine(text, at);
  return at;
}

/** Blank lines, and comments that belong to no entry. */
function gapAbove(entry: Entry, previous: Entry | undefined): string {
  return previous ? entry.node.text.slice(endOf(previous), commentsStart(entry)) : '';
}

function shifted(lines: string, by: number): string {
  if (by === 0) return lines;
  return lines.replace(/(?<=^|\n)(?=[^\r\n]) */g, (indent) => ' '.repeat(Math.max(indent.length + by, 0)));
}
