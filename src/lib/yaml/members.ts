import { canonicalJson, isObject, sameJson, valueAt, type JsonObject } from '../json.ts';
import { mergedKeys, type YamlDocument } from './read.ts';
import { entriesAlong, entryOf, isMerge, walk, type Entry, type YamlNode, type YamlPath } from './syntax.ts';

/** A key that moved or was renamed. Its comments and spelling go with it. */
export interface Move {
  from: YamlPath;
  to: YamlPath;
  /** The document that it came from, if another. */
  source?: YamlDocument;
}

export interface MatchOptions {
  /** Keys whose name or value changed as they moved. Others are recognised without help. */
  moves?: readonly Move[];
  /** New keys go before the others of their map, and not after them. */
  addFirst?: boolean;
}

/** A key or a list item of the result. */
export interface Member {
  name: string | number;
  value: unknown;
  path: YamlPath;
  /** The text that it continues, which may lie elsewhere. */
  origin?: Entry;
  /** The entry whose place it takes. With an undefined value, that entry is removed. */
  place?: Entry;
}

/**
 * Finds the old entry that each part of a new value continues. It is asked in document order and told what each anchor
 * now means, so an alias or a merge stays only where it still gives the right value.
 */
export class Matcher {
  private readonly anchors = new Map<string, unknown>();
  private readonly document: YamlDocument;
  private readonly moves: Map<string, Move[]>;
  private readonly addFirst: boolean;
  private readonly removed = new Map<string, Entry[]>();

  constructor(document: YamlDocument, wanted: unknown, { moves = [], addFirst = false }: MatchOptions) {
    this.document = document;
    this.moves = Map.groupBy(moves, ({ to }) => JSON.stringify(to));
    this.addFirst = addFirst;
    walk(document.root, (entry, path) => {
      if (!entry.key || valueAt(wanted, path) !== undefined) return;
      const content = canonicalJson([entry.name, entry.node.value]);
      if (!this.removed.get(content)?.push(entry)) this.removed.set(content, [entry]);
    });
  }

  /** Call it once a node has been written with this value. */
  wrote(node: YamlNode | undefined, value: unknown): void {
    if (node?.anchor) this.anchors.set(node.anchor, value);
  }

  isAliasOf(node: YamlNode, value: unknown): boolean {
    return node.style === 'alias' && sameJson(this.resolved(node), value);
  }

  /** Lazy, since whether a merge can stay depends on the anchors that are written before it. */
  members(old: YamlNode | undefined, value: unknown, path: YamlPath): Iterable<Member> {
    return Array.isArray(value)
      ? this.items(old?.entries ?? [], value, path)
      : this.keys(old, value as JsonObject, path);
  }

  /** An item continues an equal one, or else the next that is left over. */
  private *items(items: Entry[], list: unknown[], path: YamlPath): Generator<Member> {
    const unused = Map.groupBy(items.toReversed(), ({ node }) => canonicalJson(node.value));
    const matches = list.map((item) => unused.get(canonicalJson(item))?.pop());
    const leftOver = [...unused.values()].flat().sort((a, b) => b.start - a.start);
    for (const [index, match] of matches.entries()) {
      const origin = match ?? leftOver.pop();
      yield { name: index, value: list[index] ?? null, path: [...path, index], origin, place: origin };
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
    const inPlaceOf = (entry: Entry): Member => {
      const name = String(entry.name);
      const inPlace = { name, path: [...path, name], origin: entry, place: entry };
      if (isMerge(entry)) return { ...inPlace, value: this.keptMerge(entry.node, map, written) };
      if (!origins.has(name)) return member(renamed.get(entry) ?? name, entry, entry);
      // A duplicate key that a later one overrides stays as it is.
      return member(name, entry, entry, own(name) === entry ? map[name] : entry.node.value);
    };
    const isNew = (origin?: Entry): boolean => !origin || own(origin.name) !== origin;
    const first = this.addFirst && old ? names.filter((name) => isNew(origins.get(name))) : [];
    for (const name of first) yield member(name, origins.get(name));
    for (const entry of old?.entries ?? []) yield inPlaceOf(entry);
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
    const items = Array.isArray(node.value) ? node.entries : undefined;
    const source = items ? items.map((item) => this.resolved(item.node)) : this.resolved(node);
    const merged = mergedKeys(source);
    const fits = ([name, value]: [string, unknown]): boolean =>
      written.has(name) ? sameJson(written.get(name), value) : valueAt(wanted, [name]) !== undefined;
    if (!merged || !Object.entries(merged).every(fits)) return undefined;
    for (const [name, value] of Object.entries(merged)) written.set(name, value);
    return source;
  }

  private resolved({ style, text, start, end, value }: YamlNode): unknown {
    return style === 'alias' ? this.anchors.get(text.slice(start + 1, end)) : value;
  }
}

export function isFilled(value: unknown): boolean {
  return (Array.isArray(value) || isObject(value)) && Object.values(value).some((item) => item !== undefined);
}

/** Whether the value can be written by changing the entries of this map or list. */
export function continues(node: YamlNode, value: unknown): boolean {
  return Boolean(node.entries?.length) && isFilled(value) && Array.isArray(value) === Array.isArray(node.value);
}
