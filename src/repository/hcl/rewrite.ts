import { canonicalJson, isObject, sameJson, type JsonObject } from '../../lib/json.ts';
import { unmask } from '../masks.ts';
import { childOf, valueOfHcl, type HclEntry, type HclNode, type Range } from './parse.ts';

type Collection<Key extends string> = Extract<HclNode, Record<Key, unknown>>;

/** New HCL, laid out as `terraform fmt` would, for a line with this indentation. */
export function toHcl(value: unknown, indent = ''): string {
  if (typeof value === 'string') return stringOf(value);
  const inner = `${indent}  `;
  if (Array.isArray(value)) {
    if (!value.some((item) => typeof item === 'object')) return `[${value.map((item) => toHcl(item)).join(', ')}]`;
    return `[\n${value.map((item) => `${inner}${toHcl(item, inner)},\n`).join('')}${indent}]`;
  }
  if (!isObject(value)) return JSON.stringify(value);
  return Object.keys(value).length === 0 ? '{}' : `{\n${attributesOf(value, inner)}${indent}}`;
}

export function attributesOf(map: JsonObject, indent: string): string {
  const written = Object.entries(map).filter(([, value]) => value !== undefined);
  return aligned(
    written.map(([key, value]) => [keyOf(key), toHcl(value, indent)]),
    indent,
  );
}

/** The equals signs of neighbouring one-line values stand in one column. */
function aligned(entries: [key: string, value: string][], indent: string, atLeast = 0): string {
  let run = 0;
  const runs = Map.groupBy(entries, ([, value]) => (value.includes('\n') ? (run += 2) - 1 : run));
  const lines = [...runs].flatMap(([index, members]) => {
    const width = Math.max(index === 0 ? atLeast : 0, ...members.map(([key]) => key.length));
    return members.map(([key, value]) => `${indent}${key.padEnd(width)} = ${value}\n`);
  });
  return lines.join('');
}

function keyOf(key: string): string {
  return /^[a-z_][\w-]*$/i.test(key) && !['for', 'null', 'true', 'false'].includes(key) ? key : quoted(key);
}

function quoted(text: string): string {
  return unmask(JSON.stringify(text));
}

function stringOf(text: string): string {
  const isOneExpression = /^\$\{[\w.-]+\}$/.test(text) && unmask(text).startsWith('${');
  return isOneExpression ? unmask(text).slice(2, -1).replace(/^~|~$/g, '') : quoted(text);
}

/** The text of a file in which one expression or block has a new value. What keeps its value keeps its text. */
export function rewriteHcl(text: string, node: HclNode, value: unknown): string {
  return new Rewrite(text, node).result(value);
}

class Rewrite {
  private readonly text: string;
  private readonly root: HclNode;
  private readonly splices: (Range & { text: string })[] = [];
  /** Every old entry by its key and value, so that one that moves takes its spelling and comments along. */
  private readonly origins = new Map<string, HclEntry>();
  private readonly removed: Range[] = [];

  constructor(text: string, root: HclNode) {
    this.text = text;
    this.root = root;
    this.index(root);
  }

  result(value: unknown): string {
    this.change(this.root, value);
    const written = this.splices.map(({ text }) => text).join('\n');
    for (const range of this.removed) {
      const comments = this.text.slice(range.start, range.end).match(/(?<=^|\s)(#|\/\/)[^"\n]*$/gm) ?? [];
      const lost = comments.filter((comment) => !written.includes(comment));
      this.splices.push({
        ...range,
        text: lost.map((comment) => `${this.indentAt(range.start)}${comment}\n`).join(''),
      });
    }
    let [result, cursor] = ['', 0];
    for (const { start, end, text } of this.splices.toSorted((a, b) => a.start - b.start || a.end - b.end)) {
      result += this.text.slice(cursor, start) + text;
      cursor = Math.max(cursor, end);
    }
    return result + this.text.slice(cursor);
  }

  private index(node: HclNode): void {
    if (node.kind === 'list') for (const item of node.items) this.index(item);
    if (node.kind !== 'object') return;
    for (const entry of node.entries) {
      this.origins.set(canonicalJson([entry.key, valueOfHcl(entry.node, this.text)]), entry);
      this.index(entry.node);
    }
  }

  private change(node: HclNode, value: unknown): void {
    if (sameJson(valueOfHcl(node, this.text), value)) return;
    if ('entries' in node && isObject(value)) this.changeMap(node, value);
    else if ((node.kind === 'list' || node.kind === 'blocks') && Array.isArray(value)) this.changeList(node, value);
    else this.replace(node, this.render(value, this.indentAt(node.start)));
  }

  private changeMap(node: Collection<'entries'>, map: JsonObject): void {
    const gone = node.entries.filter(({ key }) => map[key] === undefined);
    const added = Object.keys(map).filter((key) => map[key] !== undefined && !childOf(node, key));
    const hasOwnLines = this.startsLine(node.end - 1) && gone.every((entry) => this.linesOf(entry));
    if (gone.length + added.length > 0 && !hasOwnLines) return this.replaceMap(node, map);
    for (const entry of node.entries) {
      if (entry.node.kind === 'blocks') this.change(entry.node, map[entry.key] ?? []);
      else if (gone.includes(entry)) this.remove(entry);
      else this.change(entry.node, map[entry.key]);
    }
    if (added.length > 0) this.add(node, Object.fromEntries(added.map((key) => [key, map[key]])), gone);
  }

  private replaceMap(node: HclNode, map: JsonObject): void {
    const start = node.start + this.text.slice(node.start).search(/\{/);
    this.replace({ start, end: node.end }, this.render(map, this.indentAt(node.start)));
  }

  /** A blank line comes first wherever the old lines would otherwise have to be aligned anew. */
  private add(node: Collection<'entries'>, map: JsonObject, gone: HclEntry[]): void {
    const at = this.lineStart(node.end - 1);
    const indent = node.entries[0] ? this.indentAt(node.entries[0].start) : `${this.indentAt(at)}  `;
    const last = node.entries.findLast((entry) => !gone.includes(entry));
    const source = last ? this.text.slice(last.start, last.end) : '\n';
    const width = source.includes('\n') ? Infinity : source.search(/ [=:]/);
    const fits = node.kind === 'object' && Object.keys(map).every((key) => keyOf(key).length <= width);
    const gap = fits || !last || this.text.endsWith('\n\n', at) ? '' : '\n';
    const lines = this.entries(map, indent, fits && width < Infinity ? width : 0);
    this.splices.push({ start: at, end: at, text: gap + lines });
  }

  private changeList(node: Collection<'items'>, list: unknown[]): void {
    const old = node.items.map((item) => valueOfHcl(item, this.text));
    if (old.length === list.length) return node.items.forEach((item, index) => this.change(item, list[index]));
    const rest = [...list];
    const gone = node.items.filter((_, index) => !(sameJson(old[index], rest[0]) && rest.splice(0, 1)));
    const hasOwnLines = gone.every((item) => this.linesOf(item));
    const last = node.items.findLast((item) => !gone.includes(item));
    if (node.kind === 'list' && !(hasOwnLines && last))
      return this.replace(node, toHcl(list, this.indentAt(node.start)));
    for (const item of gone) this.remove(item);
    if (rest.length > 0) this.append(node, last ?? (node.items[0] as HclNode), rest);
  }

  private append(node: HclNode, last: HclNode, items: unknown[]): void {
    const indent = this.indentAt(last.start);
    const lines = this.linesOf(last);
    if (!lines) {
      const text = items.map((item) => `, ${toHcl(item, indent)}`).join('');
      return this.replace({ start: last.end, end: last.end }, text);
    }
    const type = node.kind === 'blocks' && /^[\w-]+/.exec(this.text.slice(last.start, last.end))?.[0];
    if (!type && !/^\s*,/.test(this.text.slice(last.end))) this.replace({ start: last.end, end: last.end }, ',');
    const written = items.map((item) => toHcl(item, indent));
    const text = written.map((item) => (type ? `\n${indent}${type} ${item}\n` : `${indent}${item},\n`)).join('');
    this.replace({ start: lines.end, end: lines.end }, text);
  }

  private render(value: unknown, indent: string): string {
    if (!isObject(value) || Object.keys(value).length === 0) return toHcl(value, indent);
    return `{\n${this.entries(value, `${indent}  `, 0)}${indent}}`;
  }

  private entries(map: JsonObject, indent: string, width: number): string {
    const written = Object.entries(map).filter(([, value]) => value !== undefined);
    const entries = written.map(([key, value]): [string, string] => {
      const origin = this.origins.get(canonicalJson([key, value]));
      if (!origin) return [keyOf(key), this.render(value, indent)];
      const source = this.text.slice(origin.node.start, origin.node.end);
      const comment = /^,?([ \t]+(?:#|\/\/).*)/.exec(this.text.slice(origin.end, origin.end + 1000))?.[1] ?? '';
      // Spaces inside a heredoc are part of its value.
      const moved = source.includes('<<')
        ? source
        : source.replaceAll(`\n${this.indentAt(origin.start)}`, `\n${indent}`);
      return [keyOf(key), moved + comment];
    });
    return aligned(entries, indent, width);
  }

  private replace({ start, end }: Range, text: string): void {
    this.splices.push({ start, end, text });
  }

  /** Of the blank lines around it, one stays. */
  private remove(item: Range): void {
    const lines = this.linesOf(item);
    if (!lines) return this.replace(item, '');
    const isAlone = this.text.endsWith('\n\n', lines.start) && /^(\n|\s*[}\]])/.test(this.text.slice(lines.end));
    if (isAlone) this.replace({ start: lines.start - 1, end: lines.start }, '');
    this.removed.push(lines);
  }

  /** The whole lines of something that shares them only with a comma and a comment. */
  private linesOf({ start, end }: Range): Range | undefined {
    const rest = /^[ \t]*,?[ \t]*((#|\/\/).*)?\n/.exec(this.text.slice(end))?.[0];
    return rest && this.startsLine(start) ? { start: this.lineStart(start), end: end + rest.length } : undefined;
  }

  private lineStart(offset: number): number {
    return offset === 0 ? 0 : this.text.lastIndexOf('\n', offset - 1) + 1;
  }

  private startsLine(offset: number): boolean {
    return this.text.slice(this.lineStart(offset), offset).trim() === '';
  }

  private indentAt(offset: number): string {
    return /^[ \t]*/.exec(this.text.slice(this.lineStart(offset)))?.[0] ?? '';
  }
}
