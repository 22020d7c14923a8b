import { isAlias, isMap, isNode, isScalar, isSeq, type Alias, type Node, type Pair, type YAMLMap } from 'yaml';
import { isObject, type JsonObject } from '../../lib/json.ts';
import { unmaskVariables } from './dialect.ts';
import { MAX_ALIASED_TEXT, MAX_ALIASED_VALUES, MAX_DEPTH } from './limits.ts';

/** What is wrong at an offset of a document. It never quotes a value, since any may be a secret. */
export class Fault extends Error {
  readonly offset: number;
  readonly remedy: string;
  readonly kind: 'syntax' | 'content' | 'limit';

  constructor(kind: Fault['kind'], offset: number, cause: string, remedy: string) {
    super(cause);
    this.kind = kind;
    this.offset = offset;
    this.remedy = remedy;
  }
}

export function tooDeep(offset: number): Fault {
  return new Fault('limit', offset, `nested deeper than the limit of ${MAX_DEPTH} levels`, 'Flatten it');
}

export function isMerge(pair: Pair): boolean {
  return isScalar(pair.key) && pair.key.type === 'PLAIN' && pair.key.value === '<<';
}

export function keyOf(pair: Pair): string | undefined {
  return isScalar(pair.key) ? unmaskVariables(String(pair.key.value)) : undefined;
}

/** The keys that `<<` brings in; of several maps, the first wins. */
export function mergedKeys(source: unknown): JsonObject | undefined {
  const maps: unknown[] = Array.isArray(source) ? source : [source];
  return maps.every(isObject) ? Object.fromEntries(maps.toReversed().flatMap((map) => Object.entries(map))) : undefined;
}

/** Turns the documents of one file into plain values that share no part, within one budget for aliases. */
export class ValueReader {
  private anchors = new Map<string, unknown>();
  private aliasedValues = 0;
  private aliasedText = 0;

  read(contents: unknown): unknown {
    this.anchors = new Map();
    return this.value(contents, 0);
  }

  private value(node: unknown, depth: number): unknown {
    if (!isNode(node)) return null;
    if (depth > MAX_DEPTH) throw tooDeep(offsetOf(node));
    if (isAlias(node)) return this.expand(node, depth);
    const value = this.ownValue(node, depth);
    if (node.anchor) this.anchors.set(node.anchor, value);
    return value;
  }

  private ownValue(node: Exclude<Node, Alias>, depth: number): unknown {
    if (isMap(node)) return this.mapping(node, depth + 1);
    if (isSeq(node)) return node.items.map((item) => this.value(item, depth + 1));
    return typeof node.value === 'string' ? unmaskVariables(node.value) : node.value;
  }

  private mapping(map: YAMLMap, depth: number): JsonObject {
    const entries = new Map<string, unknown>();
    const written = new Set<string>();
    for (const pair of map.items) {
      const offset = offsetOf(isNode(pair.key) ? pair.key : map);
      const key = this.value(pair.key, depth);
      if (key !== null && typeof key === 'object') throw new Fault('syntax', offset, 'a key is not text', 'Quote it');
      const value = this.value(pair.value, depth);
      if (isMerge(pair)) {
        merge(entries, value, offset);
        continue;
      }
      const name = typeof key === 'string' ? key : JSON.stringify(key);
      if (written.has(name)) throw new Fault('content', offset, `duplicate key "${name.slice(0, 80)}"`, 'Keep one');
      written.add(name);
      entries.set(name, value);
    }
    return Object.fromEntries(entries);
  }

  private expand(alias: Alias, depth: number): unknown {
    const value = this.anchors.get(alias.source);
    if (value !== undefined) return this.copy(value, offsetOf(alias), depth);
    const remedy = 'Define the anchor earlier in the same document, or quote a value that starts with *';
    throw new Fault('content', offsetOf(alias), 'an alias has no anchor before it', remedy);
  }

  private copy(value: unknown, offset: number, depth: number): unknown {
    if (depth > MAX_DEPTH) throw tooDeep(offset);
    this.spend(value, offset);
    if (Array.isArray(value)) return value.map((item) => this.copy(item, offset, depth + 1));
    if (!isObject(value)) return value;
    const entries = Object.entries(value).map(([key, item]): [string, unknown] => {
      this.aliasedText += key.length;
      return [key, this.copy(item, offset, depth + 1)];
    });
    return Object.fromEntries(entries);
  }

  private spend(value: unknown, offset: number): void {
    this.aliasedValues += 1;
    if (typeof value === 'string') this.aliasedText += value.length;
    if (this.aliasedValues <= MAX_ALIASED_VALUES && this.aliasedText <= MAX_ALIASED_TEXT) return;
    const cause = `aliases expand past the limit of ${MAX_ALIASED_VALUES} values or ${MAX_ALIASED_TEXT} characters`;
    throw new Fault('limit', offset, cause, 'Use fewer nested aliases');
  }
}

/** As in kubectl and Helm, and unlike the YAML specification, a merge overrides the keys above it. */
function merge(entries: Map<string, unknown>, source: unknown, offset: number): void {
  const merged = mergedKeys(source);
  if (!merged) throw new Fault('content', offset, '<< merges something that is not a map', 'Point it at a map');
  for (const [key, value] of Object.entries(merged)) entries.set(key, value);
}

function offsetOf(node: Node): number {
  return node.range?.[0] ?? 0;
}
