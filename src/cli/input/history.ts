import { isMap, isNode, isSeq, visit } from 'yaml';
import { canonicalJson, isObject } from '../../lib/json.ts';
import { unmaskVariables } from './dialect.ts';
import { childOf, type InputDocument, type ValuePath } from './documents.ts';
import { keyOf } from './plain-value.ts';
import type { History, Origin } from './reconcile.ts';

/** A key that moved or was renamed; its comments and spelling go with it. */
export interface Move {
  from: ValuePath;
  to: ValuePath;
  /** The document that it came from, if another. */
  source?: InputDocument;
}

export interface Entry extends Origin {
  path: ValuePath;
}

/** Every key and list item that is written out in a tree, parents first. */
export function* entriesOf(node: unknown, value: unknown, path: ValuePath = []): Generator<Entry> {
  const children: [string | number, unknown, unknown][] = [];
  if (isMap(node)) for (const pair of node.items) children.push([keyOf(pair) ?? '', pair.key, pair.value]);
  if (isSeq(node)) node.items.forEach((item, index) => children.push([index, undefined, item]));
  for (const [step, key, child] of children) {
    const entry = { path: [...path, step], key, node: child, value: valueAt(value, [step]) };
    yield entry;
    yield* entriesOf(child, entry.value, entry.path);
  }
}

export function historyOf(document: InputDocument, value: unknown, moves: Move[]): History {
  const removed = [...entriesOf(document.syntax.contents, document.value)].filter((entry) => {
    return isNode(entry.key) && valueAt(value, entry.path) === undefined;
  });
  const removedByContent = Map.groupBy(removed, (entry) => canonicalJson([entry.path.at(-1), entry.value]));
  const movesByTarget = Map.groupBy(moves, (move) => JSON.stringify(move.to));
  const plain = new Set([...new Set([document, ...moves.flatMap((move) => move.source ?? [])])].flatMap(plainTexts));
  return {
    wasPlain: (text) => plain.has(text),
    originOf: (path, item) => {
      const stated = movesByTarget.get(JSON.stringify(path)) ?? [];
      const [origin] = stated.flatMap((move) => entryAt(move.source ?? document, move.from) ?? []);
      if (origin) return origin;
      // A key that left one place and turns up in another with the same value has moved.
      return removedByContent.get(canonicalJson([path.at(-1), item]))?.shift();
    },
  };
}

function entryAt(document: InputDocument, path: ValuePath): Origin | undefined {
  const root: ReturnType<typeof childOf> = { key: undefined, value: document.syntax.contents };
  const entry = path.reduce<ReturnType<typeof childOf>>((parent, step) => childOf(parent?.value, step), root);
  return entry && { key: entry.key, node: entry.value, value: valueAt(document.value, path) };
}

function plainTexts(document: InputDocument): string[] {
  const texts: string[] = [];
  visit(document.syntax, {
    Scalar: (_, { type, value }) => {
      if (type === 'PLAIN' && typeof value === 'string') texts.push(unmaskVariables(value));
    },
  });
  return texts;
}

function valueAt(root: unknown, path: ValuePath): unknown {
  return path.reduce<unknown>((value, step) => {
    if (Array.isArray(value)) return typeof step === 'number' ? (value[step] as unknown) : undefined;
    return isObject(value) && Object.hasOwn(value, step) ? value[step] : undefined;
  }, root);
}
