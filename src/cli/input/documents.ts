import {
  Composer,
  Document,
  isMap,
  isNode,
  isSeq,
  Lexer,
  LineCounter,
  Parser,
  visit,
  type CST,
  type ErrorCode,
  type Node,
} from 'yaml';
import { Problem, Refusal } from '../../api/problem.ts';
import { DIALECT, maskVariables } from './dialect.ts';
import { MAX_DEPTH } from './limits.ts';
import { Fault, keyOf, tooDeep, ValueReader } from './plain-value.ts';
import type { SourceText } from './source-text.ts';

export type ValuePath = readonly (string | number)[];

/** One document of a file. Joining each one's `separator` and `text` gives the file's text back. */
export interface InputDocument {
  file: string;
  /** The line of the file on which `text` starts. */
  firstLine: number;
  /** The `---` line before it, if there is one. */
  separator: string;
  text: string;
  syntax: Document;
  /** Null for a document that is empty or holds only comments. */
  value: unknown;
}

const SYNTAX_CAUSES: Partial<Record<ErrorCode, string>> = {
  TAB_AS_INDENT: 'a tab is used to indent',
  BAD_INDENT: 'the indentation is wrong, or a bracket is not closed',
  MISSING_CHAR: 'a quote, bracket, comma, colon or space is missing, or the indentation is wrong',
  BAD_DQ_ESCAPE: 'a double-quoted string has an unknown backslash escape',
  BLOCK_AS_IMPLICIT_KEY: 'the indentation is wrong, or a value with ": " in it is not quoted',
  MULTILINE_IMPLICIT_KEY: 'a colon is missing, or the indentation is wrong',
  BAD_SCALAR_START: 'a value starts with a reserved character and is not quoted',
};

export function parseDocuments(source: Pick<SourceText, 'name' | 'text'>): InputDocument[] {
  const reader = new ValueReader();
  let nextLine = 1;
  return split(source.text).map(({ separator, text }) => {
    const place = { file: source.name, firstLine: nextLine + countLines(separator), separator, text };
    nextLine = place.firstLine + countLines(text);
    try {
      const syntax = parseSyntax(text);
      return { ...place, syntax, value: reader.read(syntax.contents) };
    } catch (error) {
      throw error instanceof Fault ? explain(error, place) : error;
    }
  });
}

/** `file:line` of the value at a path, or of the nearest parent that is written out. */
export function locate(document: InputDocument, path: ValuePath = []): string {
  let node: unknown = document.syntax.contents;
  let offset = isNode(node) ? node.range?.[0] : 0;
  for (const step of path) {
    const child = childOf(node, step);
    if (!child) break;
    offset = (child.key as Node | undefined)?.range?.[0];
    node = child.value;
  }
  return placeOf(document, offset ?? 0);
}

/** The key and value nodes one step down. A list item is its own key. */
export function childOf(node: unknown, step: string | number): { key: unknown; value: unknown } | undefined {
  if (isMap(node)) return node.items.find((pair) => keyOf(pair) === step);
  const item: unknown = isSeq(node) && typeof step === 'number' ? node.items[step] : undefined;
  return item === undefined ? undefined : { key: item, value: item };
}

function split(text: string): { separator: string; text: string }[] {
  // kubectl also takes JSON objects that simply follow each other, as jq prints them.
  const isJsonStream = /^\s*\{\s*"/.test(text);
  return text.split(isJsonStream ? /(?<=\n)(?=---\s)|(?<=\}\n{1,9})(?=\{)/ : /(?<=\n)(?=---(?:\s|$))/).map((part) => {
    const separator = /^---(?:[ \t]+#.*|[ \t]*)(?:\n|$)|^---[ \t]/.exec(part)?.[0] ?? '';
    return { separator, text: part.slice(separator.length) };
  });
}

function parseSyntax(text: string): Document {
  // Directives belong to the next document, and say nothing that kubectl heeds.
  if (!/^(?!%YAML|%TAG)[ \t]*[^#\s]/m.test(text)) return new Document(undefined, DIALECT);
  const [document, ...rest] = new Composer(DIALECT).compose(tokens(maskVariables(text)), true, text.length);
  const second = rest.find(({ contents }) => contents && contents.range[1] > contents.range[0]);
  if (second) throw new Fault('syntax', second.range[0], 'a second document has no --- line before it', 'Add one');
  const { errors } = document as Document;
  if (errors[0]) throw syntaxFault(errors[0].code, errors[0].pos[0]);
  return withCommentsOnKeys(document as Document);
}

/** The parser gives the comment above a map's first key to the map, where it would not follow that key. */
function withCommentsOnKeys(document: Document): Document {
  visit(document, {
    Pair: (_, { value }) => {
      if (!isMap(value) || value.flow || !value.commentBefore) return;
      const first = value.items[0]?.key;
      if (!isNode(first) || first.commentBefore) return;
      first.commentBefore = value.commentBefore;
      value.commentBefore = undefined;
    },
  });
  return document;
}

function syntaxFault(code: ErrorCode, offset: number): Fault {
  const cause = `not valid YAML or JSON: ${SYNTAX_CAUSES[code] ?? code.toLowerCase().replaceAll('_', ' ')}`;
  return new Fault('syntax', offset, cause, 'Correct that line, or the one before it');
}

/** Stops at the depth limit, before the recursive composer sees the document. */
function* tokens(text: string): Generator<CST.Token> {
  const parser = new Parser();
  for (const lexeme of new Lexer().lex(text)) {
    yield* parser.next(lexeme);
    if (parser.stack.length > MAX_DEPTH + 2) throw tooDeep(parser.offset);
  }
  yield* parser.end();
}

type Place = Pick<InputDocument, 'file' | 'firstLine' | 'text'>;

function explain(fault: Fault, place: Place): Error {
  const object = placeOf(place, fault.offset);
  if (fault.kind === 'limit') return new Refusal(`${object}: ${fault.message}. ${fault.remedy}.`);
  const action = place.text.search(/^[^#\n"']*\{\{/m);
  if (fault.kind === 'syntax' && action >= 0) {
    return new Problem({
      code: 'InputIsTemplate',
      object: placeOf(place, action),
      cause: 'this is a Helm template (or another with {{ }}), which is not YAML until it is rendered',
      remedy: 'Render it with `helm template`, pass the result, and make the same changes in the template',
    });
  }
  return new Problem({ code: 'InputInvalid', object, cause: fault.message, remedy: fault.remedy });
}

const lineCounters = new WeakMap<Place, LineCounter>();

function placeOf(place: Place, offset: number): string {
  let lines = lineCounters.get(place);
  if (!lines) {
    lineCounters.set(place, (lines = new LineCounter()));
    for (const { index } of place.text.matchAll(/^|(?<=\n)/g)) lines.addNewLine(index);
  }
  return `${place.file}:${place.firstLine + lines.linePos(offset).line - 1}`;
}

function countLines(text: string): number {
  return text.split('\n').length - 1;
}
