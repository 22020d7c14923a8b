import { InlineWriter } from './inline.ts';
import { continues, isFilled, Matcher, type MatchOptions, type Member } from './members.ts';
import type { YamlDocument } from './read.ts';
import { lineStart, nextLine, sourceOf, walk, type Entry, type YamlNode, type YamlPath } from './syntax.ts';

interface SpliceOptions extends MatchOptions {
  eol: string;
  /** Without this, text of several lines is written in quotes. */
  mayWriteBlocks: boolean;
}

/** Builds the lines for a new value out of slices of the old text. */
export class Splicer {
  private readonly document: YamlDocument;
  private readonly wanted: unknown;
  private readonly options: SpliceOptions;
  private readonly matcher: Matcher;
  private readonly inline: InlineWriter;
  /** How far this document indents a map and a list below a key. */
  private readonly indents: { map: number; list: number };

  constructor(document: YamlDocument, wanted: unknown, options: SpliceOptions) {
    this.document = document;
    this.wanted = wanted;
    this.options = options;
    this.matcher = new Matcher(document, wanted, options);
    this.inline = new InlineWriter(document.root, this.matcher);
    const seen: { map?: number; list?: number } = {};
    walk(document.root, ({ key, start, node }) => {
      if (!key || node.style !== 'block') return;
      seen[Array.isArray(node.value) ? 'list' : 'map'] ??= columnOf(node) - columnOf({ text: node.text, start });
    });
    const { map = 2, list = map } = seen;
    this.indents = { map, list };
  }

  /** The document's text must end with a line break. */
  text(): string {
    const { root, text } = this.document;
    const above = text.slice(0, lineStart(text, root.start));
    if (root.style === 'block' && continues(root, this.wanted)) {
      return (
        above + this.block(root, this.wanted, [], columnOf(root)) + text.slice(endOf(root.entries?.at(-1) as Entry))
      );
    }
    if (root.style === 'flow' && root.entries?.length) {
      return text.slice(0, root.start) + this.inline.value(root, this.wanted, [], true) + text.slice(root.end);
    }
    const lines = isFilled(this.wanted)
      ? this.block(undefined, this.wanted, [], 0)
      : this.inline.value(undefined, this.wanted, [], false) + this.options.eol;
    return above + lines + text.slice(nextLine(text, root.end));
  }

  /** Whole lines for the members of a map or a list. */
  private block(old: YamlNode | undefined, value: unknown, path: YamlPath, column: number): string {
    const entries = old?.entries ?? [];
    const gaps = new Map<unknown, string>(entries.map((entry, index) => [entry, gapAbove(entry, entries[index - 1])]));
    const parts: string[] = [];
    let pending = '';
    for (const member of this.matcher.members(old, value, path)) {
      // The blank lines around a removed key become one gap.
      const gap = member.place ? gaps.get(member.place) || pending : '';
      const isBlank = gap.trim() === '';
      pending = member.value === undefined && isBlank ? gap : '';
      if (!isBlank) parts.push(gap);
      if (member.value !== undefined) parts.push(blankUnlessFirst(gap, parts), this.lines(member, column));
    }
    return parts.join('');
  }

  private lines(member: Member, column: number): string {
    const { origin, name } = member;
    const key = typeof name === 'number' ? undefined : this.inline.key(name, origin, false);
    if (!origin?.inBlock) {
      return (
        ' '.repeat(column) + (key === undefined ? '-' : `${key}:`) + this.newValue(member, column, this.options.eol)
      );
    }
    const { text } = origin.node;
    const from = columnOf({ text, start: origin.start });
    const head = origin.key
      ? text.slice(origin.start, origin.key.start) + key + text.slice(origin.key.end, origin.valueStart)
      : '-';
    // The comment at the top of a document stays there.
    const isTop = origin === this.document.root.entries?.[0];
    const above = isTop ? '' : text.slice(commentsStart(origin), lineStart(text, origin.start));
    const lines = shifted(above + ' '.repeat(from) + head + this.value(member, origin, from), column - from);
    this.matcher.wrote(origin.node, member.value);
    return text === this.document.text ? lines : lines.replace(/\r?\n/g, this.options.eol);
  }

  /** What follows the colon or the dash of an entry that was there before, up to the end of its last line. */
  private value(member: Member, origin: Entry, column: number): string {
    const { node, valueStart } = origin;
    const { value, path } = member;
    const before = node.text.slice(valueStart, node.start);
    if (node.style === 'block' && continues(node, value)) return this.children(member, origin);
    if (this.isIntact(node, value)) return restOf(origin, valueStart);
    if (node.style === 'literal' && this.fitsLiteral(value, 1) && /^\|[-+]?\s.*\S/s.test(sourceOf(node))) {
      return before + this.literal(value, column, node) + restOf(origin, nextLine(node.text, node.end));
    }
    if (!this.staysInline(node, value)) return this.replaced(member, origin, column);
    // A tag may not fit the new value.
    const untagged = before.replace(/(?<=\s)![^\s#]*[ \t]*/, '');
    const space = node.start === node.end && !untagged.endsWith(' ') ? ' ' : '';
    return untagged + space + this.inline.value(node, value, path, false) + restOf(origin, node.end);
  }

  private isIntact(node: YamlNode, value: unknown): boolean {
    if (node.entries || node.style === 'alias' || node.value !== value) return false;
    // A `|+` block takes in any blank line that comes to follow it.
    return this.options.mayWriteBlocks || !/^[|>]\d?\+/.test(sourceOf(node));
  }

  private children({ value, path }: Member, origin: Entry): string {
    const { node, valueStart } = origin;
    const [first, last] = [node.entries?.[0], node.entries?.at(-1)] as [Entry, Entry];
    const lines = this.block(node, value, path, columnOf(node));
    const sharesLine = lineStart(node.text, node.start) < valueStart;
    const before = node.text.slice(valueStart, sharesLine ? node.start : commentsStart(first));
    return before + (sharesLine ? lines.trimStart() : lines) + restOf(origin, endOf(last));
  }

  private staysInline(node: YamlNode, value: unknown): boolean {
    if (['block', 'literal', 'folded'].includes(node.style)) return false;
    if (this.matcher.isAliasOf(node, value)) return true;
    if (typeof value === 'string') return !this.fitsLiteral(value) || node.style === 'double';
    return !isFilled(value) || continues(node, value);
  }

  /** A value of another shape. The anchor, and the comment on the key's line, stay. */
  private replaced(member: Member, origin: Entry, column: number): string {
    const { text, style, start, end, anchor, entries } = origin.node;
    const from = style === 'block' ? origin.valueStart : style === 'literal' || style === 'folded' ? start : end;
    const comment = /[ \t]+#.*/.exec(text.slice(from, nextLine(text, from)))?.[0] ?? '';
    const lines = this.newValue(member, column, comment + this.options.eol);
    const below = entries || this.fitsLiteral(member.value) ? '' : restOf(origin, nextLine(text, end));
    return (anchor ? ` &${anchor}` : '') + lines + below;
  }

  /** `lineEnd` ends the line of the key. */
  private newValue(member: Member, column: number, lineEnd: string): string {
    const { value, path, origin } = member;
    if (this.fitsLiteral(value)) return ` ${this.literal(value, column).replace(this.options.eol, () => lineEnd)}`;
    const old = origin?.inBlock ? undefined : origin?.node;
    const isInline = !isFilled(value) || (old && continues(old, value));
    return isInline
      ? ` ${this.inline.value(old, value, path, false)}${lineEnd}`
      : this.newBlock(member, column, lineEnd);
  }

  private newBlock({ name, value, path, origin }: Member, column: number, lineEnd: string): string {
    const step = typeof name === 'number' ? 2 : this.indents[Array.isArray(value) ? 'list' : 'map'];
    const lines = this.block(undefined, value, path, column + step);
    const followsDash = typeof name === 'number' && lineEnd === this.options.eol && !origin?.node.anchor;
    return followsDash ? ` ${lines.trimStart()}` : lineEnd + lines;
  }

  private fitsLiteral(value: unknown, leastLines = 2): value is string {
    if (!this.options.mayWriteBlocks || typeof value !== 'string' || value.split('\n', 2).length < leastLines)
      return false;
    const hasControls = /(?![\n\t])[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\uFEFF]/u.test(value);
    return /^\n*\S/.test(value) && /\S *\n?$/.test(value.slice(-200)) && !hasControls;
  }

  /** A `|` block. Lines that an old block had as well keep their bytes. */
  private literal(value: string, column: number, old?: YamlNode): string {
    const { eol } = this.options;
    const [header = `|${eol}`, ...lines] =
      old?.text.slice(old.start, nextLine(old.text, old.end)).split(/(?<=\n)/) ?? [];
    const indent = ' '.repeat(lines.find((line) => line.trim())?.search(/[^ ]/) ?? column + this.indents.map);
    const known = Map.groupBy(lines.reverse(), (line) => line.slice(indent.length).replace(/\r?\n$/, ''));
    const body = value
      .replace(/\n$/, '')
      .split('\n')
      .map((line) => known.get(line)?.pop() ?? (line && indent + line) + eol);
    return header.replace(/^\|[-+]?/, value.endsWith('\n') ? '|' : '|-') + body.join('');
  }
}

function blankUnlessFirst(gap: string, above: string[]): string {
  return above.length > 0 && gap.trim() === '' ? gap : '';
}

function restOf(entry: Entry, from: number): string {
  return entry.node.text.slice(from, endOf(entry));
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
