import { isObject, pickBy, sameJson, valueAt } from '../json.ts';
import type { MatchOptions, Move } from './members.ts';
import { lineOf, newBudget, readYaml, soleDocument, type YamlDocument } from './read.ts';
import { Splicer } from './splice.ts';
import { nextLine, walk, YamlError, type YamlNode, type YamlPath } from './syntax.ts';

export type YamlEdit =
  /** Missing parents are added. The index after a list's last item appends. */
  | { op: 'set'; path: YamlPath; value: unknown }
  /** This and the next two do nothing if the path holds nothing. */
  | { op: 'remove'; path: YamlPath }
  | { op: 'rename'; path: YamlPath; to: string }
  | { op: 'move'; path: YamlPath; to: YamlPath }
  /** Edits the YAML that the string at the path holds. */
  | { op: 'within'; path: YamlPath; edits: readonly YamlEdit[] };

export interface RewriteOptions extends MatchOptions {
  /** A comment whose key is gone goes to the end of the document, unless this returns true for its line. */
  dropComment?: (comment: string) => boolean;

  /** The index in `readYaml(text)` of the document to change. Without it, only one may hold a value. */
  document?: number;
}

/** Applies the edits in order. A value that an edit changes is not changed where an alias repeats it. */
export function editYaml(text: string, edits: readonly YamlEdit[], options: RewriteOptions = {}): string {
  return changeDocument(text, options, (document) => {
    const moves: Move[] = [];
    const value = edits.reduce((state, edit) => applied(state, edit, moves, options), document.value);
    return rewriteDocument(document, value, { ...options, moves });
  });
}

function applied(value: unknown, edit: YamlEdit, moves: Move[], { dropComment }: RewriteOptions): unknown {
  const present = valueAt(value, edit.path);
  if (edit.op === 'set') return withValue(value, edit.path, edit.value);
  if (edit.op === 'within') {
    const text = typeof present === 'string' ? present : '';
    const inner = editYaml(text, edit.edits, { dropComment });
    return inner === text ? value : withValue(value, edit.path, inner);
  }
  if (present === undefined) return value;
  const rest = withValue(value, edit.path, undefined);
  if (edit.op === 'remove') return rest;
  const to = edit.op === 'move' ? edit.to : [...edit.path.slice(0, -1), edit.to];
  const [earlier = { from: edit.path }] = moves.filter((move) => sameJson(move.to, edit.path));
  moves.push({ from: earlier.from, to });
  return withValue(rest, to, present);
}

export function rewriteYaml(text: string, value: unknown, options: RewriteOptions = {}): string {
  return changeDocument(text, options, (document) => rewriteDocument(document, value, options));
}

export function rewriteDocument(original: YamlDocument, value: unknown, options: RewriteOptions = {}): string {
  if (sameJson(original.value, value)) return original.text;
  const eol = lineEndOf(original.text + original.separator);
  const isUnended = /[^\n]$/.test(original.text);
  const document = isUnended
    ? soleDocument(readYaml(original.text + eol, { firstLine: original.firstLine }))
    : original;
  const { text, result } = spliced(document, value, { ...options, eol });
  const orphans = orphanedComments(document, result, options);
  // Helm drops the last line break of a block if the file lacks it, and a `|+` block takes in a blank line.
  const endsInBlock = ['literal', 'folded'].includes(lastValueOf(result.root).style);
  const ending = orphans.map((line) => line + eol).join('');
  if (endsInBlock) return text + ending;
  if (ending) return text + eol + ending;
  return isUnended ? text.replace(/\r?\n$/, '') : text;
}

function spliced(
  document: YamlDocument,
  value: unknown,
  options: MatchOptions & { eol: string },
): { text: string; result: YamlDocument } {
  // A `|` block takes in any comment below it that is indented as far, and then quotes are the only way.
  for (const mayWriteBlocks of [true, false]) {
    const text = new Splicer(document, value, { ...options, mayWriteBlocks }).text();
    const result = readBack(text, value);
    if (result) return { text, result };
  }
  const remedy = 'Make the change by hand, or write the document in plain block style';
  throw new YamlError('content', lineOf(document), 'this document cannot be edited without reformatting it', remedy);
}

export function lineEndOf(text: string): string {
  return /\r?\n/.exec(text)?.[0] ?? '\n';
}

function lastValueOf(node: YamlNode): YamlNode {
  const last = node.entries?.at(-1);
  return last ? lastValueOf(last.node) : node;
}

function orphanedComments(before: YamlDocument, after: YamlDocument, { dropComment }: RewriteOptions): string[] {
  const kept = new Set(commentsOf(after).flatMap(({ comments }) => comments));
  return commentsOf(before).flatMap(({ path, comments }) => {
    const lost = comments.filter((comment) => !kept.has(comment) && !dropComment?.(comment));
    return lost.length === 0 ? [] : [`# From ${path.join('.').replace(/\s/g, ' ')}, which is gone:`, ...lost];
  });
}

function changeDocument(text: string, options: RewriteOptions, change: (document: YamlDocument) => string): string {
  const documents = readYaml(text);
  const target = options.document === undefined ? soleDocument(documents) : documents[options.document];
  if (!target) throw new RangeError(`There is no document ${options.document} in this text.`);
  const partOf = (document: YamlDocument): string => {
    const changed = document === target ? change(document) : document.text;
    const needsBreak = changed !== document.text && document.text === '' && /[^\n\uFEFF]$/.test(document.separator);
    return document.separator + (needsBreak ? '\n' : '') + changed;
  };
  return documents.map(partOf).join('');
}

/** A copy with the value at a path. Undefined removes it. */
export function withValue(root: unknown, [step, ...rest]: YamlPath, value: unknown): unknown {
  if (step === undefined) return value;
  const child = withValue(valueAt(root, [step]), rest, value);
  if (typeof step === 'number') {
    const list: unknown[] = Array.isArray(root) ? root : [];
    return child === undefined ? list.toSpliced(step, 1) : list.toSpliced(step, 1, child);
  }
  return pickBy({ ...(isObject(root) ? root : {}), [step]: child }, (item) => item !== undefined);
}

function readBack(text: string, value: unknown): YamlDocument | undefined {
  try {
    const document = soleDocument(readYaml(text, { budget: { ...newBudget(), entries: Infinity } }));
    return sameJson(document.value, value) ? document : undefined;
  } catch (error) {
    if (error instanceof YamlError && error.kind !== 'limit') return undefined;
    throw error;
  }
}

/** Each comment, under the entry that it stands above or beside. */
function commentsOf({ root, text }: YamlDocument): { path: YamlPath; comments: string[] }[] {
  const found: { path: YamlPath; comments: string[] }[] = [];
  if (!text.includes('#')) return found;
  let [cursor, owner]: [number, YamlPath] = [0, []];
  const passTo = (start: number, end: number, path: YamlPath): void => {
    const between = text.slice(cursor, start);
    const below = cursor === 0 ? 0 : nextLine(between, 0);
    for (const [at, part] of [[owner, between.slice(0, below)] as const, [path, between.slice(below)] as const]) {
      const comments = part.match(/#.*/g)?.map((comment) => comment.trimEnd());
      if (comments) found.push({ path: at, comments });
    }
    [cursor, owner] = [end, path];
  };
  walk(root, ({ start, valueStart, node }, path) => {
    passTo(start, valueStart, path);
    if (!node.entries) passTo(node.start, node.end, path);
  });
  passTo(text.length, text.length, owner);
  return found;
}
