import { isAlias, isMap, isNode, isScalar, isSeq, Pair, Scalar, YAMLMap, YAMLSeq, type Node } from 'yaml';
import { isObject, sameJson, valueAt, type JsonObject } from '../../lib/json.ts';
import { maskVariables } from './dialect.ts';
import type { ValuePath } from './documents.ts';
import { isMerge, keyOf, mergedKeys } from './plain-value.ts';

/** Where a value came from: its key and value as they were written, and what they meant. */
export interface Origin {
  key?: unknown;
  node?: unknown;
  value?: unknown;
}

export interface History {
  originOf(path: ValuePath, value: unknown): Origin | undefined;
  /** Whether this text was written without quotes, which decides what a `${VARIABLE}` turns into. */
  wasPlain(text: string): boolean;
}

/**
 * Builds the nodes for a new value from those of the old one, which it leaves as they are. It works in document
 * order and notes what each anchor now means, so an alias stays only where it still gives the right value.
 */
export class Reconciler {
  private readonly anchors = new Map<string, unknown>();
  private readonly history: History;

  constructor(history: History) {
    this.history = history;
  }

  node(old: Origin, value: unknown, path: ValuePath): Node {
    if (isAlias(old.node) && sameJson(this.anchors.get(old.node.source), value)) {
      return old.node.clone() as Node;
    }
    const node = this.build(old, value, path);
    if (!isNode(old.node)) return node;
    const { comment, commentBefore, spaceBefore } = old.node;
    Object.assign(node, { comment, commentBefore, spaceBefore });
    if (!isAlias(old.node) && old.node.anchor) {
      node.anchor = old.node.anchor;
      this.anchors.set(node.anchor, value);
    }
    return node;
  }

  private build(old: Origin, value: unknown, path: ValuePath): Scalar | YAMLMap | YAMLSeq {
    if (Array.isArray(value)) return this.sequence(old, value, path);
    if (isObject(value)) return this.mapping(old, value, path);
    if (isScalar(old.node) && old.value === value) return old.node.clone() as Scalar;
    if (typeof value !== 'string') return new Scalar(value);
    const scalar = new Scalar(maskVariables(value));
    if (isScalar(old.node) && typeof old.value === 'string') scalar.type = old.node.type;
    else if (/^\$\{.*\}$/.test(value) && !this.history.wasPlain(value)) scalar.type = 'QUOTE_DOUBLE';
    return scalar;
  }

  private sequence(old: Origin, values: unknown[], path: ValuePath): YAMLSeq {
    const sequence = new YAMLSeq();
    const items = isSeq(old.node) ? old.node.items : [];
    const before = Array.isArray(old.value) ? old.value : [];
    sequence.flow = items.length > 0 && (old.node as YAMLSeq).flow;
    sequence.items = pairUp(before, values).map((from, index) => {
      return this.node({ node: items[from], value: before[from] }, values[index], [...path, index]);
    });
    return sequence;
  }

  private mapping(old: Origin, value: JsonObject, path: ValuePath): YAMLMap {
    const map = new YAMLMap();
    const pairs = isMap(old.node) ? old.node.items : [];
    map.flow = pairs.length > 0 && (old.node as YAMLMap).flow;
    const origins = this.originsOf(pairs, old.value, value, path);
    const keys = new Map([...origins].map(([key, origin]) => [origin.key, key]));
    const written = new Map<string, unknown>();
    const write = (key: string): void => {
      map.items.push(this.pair(origins.get(key) ?? {}, key, value[key], [...path, key]));
      written.set(key, value[key]);
    };
    for (const pair of pairs) {
      const key = keys.get(pair.key);
      if (isMerge(pair)) map.items.push(...this.keptMerge(pair, value, written));
      else if (key !== undefined) write(key);
    }
    for (const key of origins.keys()) if (!sameJson(written.get(key), value[key])) write(key);
    return map;
  }

  /** Each key's origin: the same key of the old map, or the one that it was moved or renamed from. */
  private originsOf(pairs: Pair[], before: unknown, value: JsonObject, path: ValuePath): Map<string, Origin> {
    const own = new Map(pairs.filter((pair) => !isMerge(pair)).map((pair) => [keyOf(pair), pair]));
    const originOf = (key: string): Origin => {
      const pair = own.get(key);
      if (pair) return { key: pair.key, node: pair.value, value: valueAt(before, [key]) };
      const moved = this.history.originOf([...path, key], value[key]) ?? {};
      // A key that was copied, and is still here, keeps its own place.
      const isKept = pairs.some((other) => other.key === moved.key && Object.hasOwn(value, keyOf(other) ?? ''));
      return isKept ? {} : moved;
    };
    return new Map(Object.keys(value).map((key) => [key, originOf(key)]));
  }

  private pair(origin: Origin, key: string, value: unknown, path: ValuePath): Pair {
    const keyNode = isScalar(origin.key) ? (origin.key.clone() as Scalar) : new Scalar(key);
    if (String(keyNode.value) !== maskVariables(key)) keyNode.value = maskVariables(key);
    if (keyNode.anchor) this.anchors.set(keyNode.anchor, key);
    return new Pair(keyNode, this.node(origin, value, path));
  }

  /** A merge stays if its anchors still exist, it brings no unwanted key, and it overrides none above it. */
  private keptMerge(pair: Pair, wanted: JsonObject, written: Map<string, unknown>): Pair[] {
    const sources = isSeq(pair.value) ? pair.value.items : [pair.value];
    const merged = mergedKeys(sources.map((source) => (isAlias(source) && this.anchors.get(source.source)) || null));
    const entries = Object.entries(merged ?? {});
    const fits = entries.every(([key, value]) => {
      return written.has(key) ? sameJson(written.get(key), value) : Object.hasOwn(wanted, key);
    });
    if (!merged || !fits) return [];
    for (const [key, value] of entries) written.set(key, value);
    return [pair.clone()];
  }
}

/** For each new item, the index of the old one that it continues, or -1: an equal one, else the next left over. */
function pairUp(before: unknown[], after: unknown[]): number[] {
  const unused = Map.groupBy(before.keys(), (index) => JSON.stringify(before[index]));
  const equal = after.map((item) => unused.get(JSON.stringify(item))?.shift());
  const leftOver = [...unused.values()].flat().sort((a, b) => a - b);
  return equal.map((index) => index ?? leftOver.shift() ?? -1);
}
