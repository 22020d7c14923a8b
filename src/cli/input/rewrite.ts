import { Document, isNode, type ToStringOptions } from 'yaml';
import { sameJson } from '../../lib/json.ts';
import { DIALECT, unmaskVariables } from './dialect.ts';
import { parseDocuments, type InputDocument } from './documents.ts';
import { entriesOf, historyOf, type Entry, type Move } from './history.ts';
import { Reconciler } from './reconcile.ts';

export interface RewriteOptions {
  moves?: Move[];
  /** Whether a comment that has no place here lives on in another document. */
  keptElsewhere?: (comment: string) => boolean;
}

/**
 * The document's text with a new value. Comments, anchors, key order and spelling stay wherever they can, and a
 * comment whose key is gone goes to the end. An unchanged value gives the very same text.
 */
export function rewriteDocument(document: InputDocument, value: unknown, options: RewriteOptions = {}): string {
  if (sameJson(document.value, value)) return document.text;
  const { syntax } = document;
  const result = new Document(undefined, DIALECT);
  const reconciler = new Reconciler(historyOf(document, value, options.moves ?? []));
  result.contents = reconciler.node({ node: syntax.contents, value: document.value }, value, []);
  result.commentBefore = syntax.commentBefore;
  result.comment = [syntax.comment ?? [], orphanedComments(document, result, options)].flat().join('\n') || null;
  const text = unmaskVariables(result.toString(layoutOf(document.text)));
  // Layout is a courtesy and the value is not, so what was written is read back.
  if (!readsAs(text, value)) return toYaml(value);
  return document.value === null && !syntax.contents?.range ? document.text.replace(/[^\n]$/, '$&\n') + text : text;
}

/** A value as YAML that kubectl and Helm read back unchanged. */
export function toYaml(value: unknown): string {
  const text = new Document(value, { ...DIALECT, aliasDuplicateObjects: false }).toString({ lineWidth: 0 });
  return readsAs(text, value) ? text : `${JSON.stringify(value, null, 2)}\n`;
}

function readsAs(text: string, value: unknown): boolean {
  try {
    return sameJson(parseDocuments({ name: 'output', text })[0]?.value, value);
  } catch {
    return false;
  }
}

function layoutOf(text: string): ToStringOptions {
  const [, parent = '', child = '  '] = /^( *)[\w"'][^\n#]*:\n(\1 +)\w/m.exec(text) ?? [];
  return {
    lineWidth: 0,
    indent: child.length - parent.length,
    indentSeq: !/^( *)\w[^\n#]*:\n\1- /m.test(text),
    flowCollectionPadding: /: [[{] \S/.test(text),
  };
}

function orphanedComments(document: InputDocument, result: Document, { keptElsewhere }: RewriteOptions): string[] {
  const kept = new Set([...entriesOf(result.contents, undefined)].flatMap(commentsOf));
  return [...entriesOf(document.syntax.contents, undefined)].flatMap((entry) => {
    const lost = commentsOf(entry).filter((comment) => !kept.has(comment) && !keptElsewhere?.(comment));
    return lost.length === 0 ? [] : [` From ${entry.path.join('.')}, which is gone:`, ...lost];
  });
}

function commentsOf({ key, node }: Entry): string[] {
  return [key, node]
    .filter(isNode)
    .flatMap(({ commentBefore, comment }) => [commentBefore ?? [], comment ?? []])
    .flat();
}
