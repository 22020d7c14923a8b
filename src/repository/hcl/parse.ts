import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import type { Node, Parser } from 'web-tree-sitter';
import { maskExpressions, referenceTo } from '../masks.ts';

export interface Range {
  start: number;
  end: number;
}

export interface HclEntry extends Range {
  key: string;
  node: HclNode;
}

/** Any key of a map, in a reference such as `local.versions[var.environment]`. */
export const ANY_KEY = '*';

/** Blocks of one type and labels are one entry of their body, such as `resource.helm_release.karpenter`. */
export type HclNode = Range &
  (
    | { kind: 'literal'; value: unknown }
    | { kind: 'heredoc'; body: Range }
    | { kind: 'object' | 'body'; entries: HclEntry[] }
    | { kind: 'list' | 'blocks'; items: HclNode[] }
    /** The two results of a condition are the arguments of a call named `?`. */
    | { kind: 'call'; name: string; items: HclNode[] }
    | { kind: 'reference'; path: string[] }
    | { kind: 'other' }
  );

export class HclError extends Error {
  readonly line: number;

  constructor(line: number, reason: string) {
    super(reason);
    this.line = line;
  }
}

const MAX_DEPTH = 100;
/** The parser reports after each 100 steps. Counting them bounds its time and memory, whatever the text is. */
const MAX_REPORTS = 10_000;
let parser: Parser | undefined;

/** Must be awaited before `parseHcl`. */
export async function loadHclParser(): Promise<void> {
  if (parser) return;
  const { Language, Parser } = await import('web-tree-sitter');
  await Parser.init({ locateFile: () => wasmPath('web-tree-sitter', 'web-tree-sitter.wasm') });
  const language = await Language.load(wasmPath('@tree-sitter-grammars/tree-sitter-hcl', 'tree-sitter-hcl.wasm'));
  parser = new Parser().setLanguage(language);
}

/** The build puts these files beside the bundle. */
function wasmPath(from: string, name: string): string {
  const bundled = fileURLToPath(new URL(name, import.meta.url));
  return existsSync(bundled) ? bundled : createRequire(import.meta.url).resolve(`${from}/${name}`);
}

export function parseHcl(text: string): HclNode {
  if (!parser) throw new Error('The HCL parser has not been loaded.');
  let reports = 0;
  // After a parse that was cut short, the parser would go on from where it stopped.
  parser.reset();
  const progressCallback = (): boolean => (reports += 1) > MAX_REPORTS;
  const tree = parser.parse(text.endsWith('\n') ? text : `${text}\n`, null, { progressCallback });
  if (!tree) throw new HclError(1, 'it passes the limit of a million steps of the HCL parser, and has to be split');
  try {
    let fault = tree.rootNode;
    if (!fault.hasError) return { ...bodyOf(fault, 0), start: 0, end: text.length };
    for (let inner: Node | undefined = fault; inner; inner = inner.children.find((child) => child.hasError))
      fault = inner;
    throw new HclError(fault.startPosition.row + 1, 'it is not valid HCL');
  } finally {
    tree.delete();
  }
}

function rangeOf(node: Node): Range {
  return { start: node.startIndex, end: node.endIndex };
}

function partsOf(node: Node | undefined, type?: string): Node[] {
  return node?.namedChildren.filter((child) => (type ? child.type === type : child.type !== 'comment')) ?? [];
}

function bodyOf(block: Node, depth: number): HclNode {
  if (depth > MAX_DEPTH) throw tooDeep(block);
  const entries = new Map<string, HclEntry>();
  for (const child of partsOf(partsOf(block, 'body')[0])) {
    const parts = partsOf(child);
    const words = parts.filter(({ type }) => type === 'identifier' || type === 'string_lit');
    const key = words.map(({ text }) => text.replace(/^"|"$/g, '')).join('.');
    const range = rangeOf(child);
    const known = entries.get(key)?.node;
    if (child.type === 'attribute') entries.set(key, { ...range, key, node: nodeOf(parts[1] as Node, depth + 1) });
    else if (known?.kind === 'blocks') known.items.push(bodyOf(child, depth + 1));
    else entries.set(key, { ...range, key, node: { ...range, kind: 'blocks', items: [bodyOf(child, depth + 1)] } });
  }
  return { ...rangeOf(block), kind: 'body', entries: [...entries.values()] };
}

function tooDeep(node: Node): HclError {
  return new HclError(node.startPosition.row + 1, `it is nested deeper than the limit of ${MAX_DEPTH} levels`);
}

function nodeOf(node: Node, depth: number): HclNode {
  if (depth > MAX_DEPTH) throw tooDeep(node);
  const parts = partsOf(node);
  const range = rangeOf(node);
  if (parts[0]?.type === 'variable_expr') return { ...range, kind: 'reference', path: parts.map(stepOf) };
  if (parts.length !== 1) return { ...range, kind: 'other' };
  const only = parts[0] as Node;
  if (only.type === 'expression') return nodeOf(only, depth + 1);
  const isWrapper = ['literal_value', 'collection_value', 'template_expr'].includes(only.type);
  return termOf(isWrapper ? (partsOf(only)[0] as Node) : only, depth + 1);
}

function stepOf({ text }: Node): string {
  return /^\.?([\w-]+)$|^\[\s*"?((?<=")[^"$]*(?=")|\d+)"?\s*\]$/.exec(text)?.slice(1).join('') ?? ANY_KEY;
}

function termOf(node: Node, depth: number): HclNode {
  const range = rangeOf(node);
  const expressions = (parent: Node | undefined): HclNode[] =>
    partsOf(parent, 'expression').map((item) => nodeOf(item, depth));
  switch (node.type) {
    case 'numeric_lit':
      return { ...range, kind: 'literal', value: Number(node.text) };
    case 'bool_lit':
    case 'null_lit':
      return { ...range, kind: 'literal', value: JSON.parse(node.text) };
    case 'string_lit':
    case 'quoted_template':
      return { ...range, kind: 'literal', value: unquoted(node.text) };
    case 'heredoc_template': {
      const body = {
        start: range.start + node.text.indexOf('\n') + 1,
        end: range.start + node.text.lastIndexOf('\n') + 1,
      };
      return { ...range, kind: 'heredoc', body };
    }
    case 'tuple':
      return { ...range, kind: 'list', items: expressions(node) };
    case 'object':
      return { ...range, kind: 'object', entries: partsOf(node, 'object_elem').map((entry) => entryOf(entry, depth)) };
    case 'function_call': {
      const [name, args] = partsOf(node);
      return { ...range, kind: 'call', name: name?.text ?? '', items: expressions(args) };
    }
    case 'conditional':
      return { ...range, kind: 'call', name: '?', items: expressions(node).slice(1) };
    default:
      return { ...range, kind: 'other' };
  }
}

function entryOf(entry: Node, depth: number): HclEntry {
  const [{ text }, value] = partsOf(entry) as [Node, Node];
  const key = /^[\w-]+$/.test(text) ? text : text.startsWith('"') ? unquoted(text) : referenceTo(text);
  return { ...rangeOf(entry), key, node: nodeOf(value, depth) };
}

const ESCAPES: Record<string, string> = { n: '\n', r: '\r', t: '\t' };

/** `$${` stays as it is written, since the result is still a template. */
function unquoted(source: string): string {
  return maskExpressions(source.slice(1, -1), 'terraform').replace(/\\(u\w{4}|U\w{8}|.)/g, (_, escape: string) =>
    escape.length > 1 ? String.fromCodePoint(parseInt(escape.slice(1), 16) || 0) : (ESCAPES[escape] ?? escape),
  );
}

// A node never changes, since an edit parses the file again.
const children = new WeakMap<HclNode, Map<string | number, HclNode>>();
const values = new WeakMap<HclNode, unknown>();

export function childOf(node: HclNode | undefined, step: string | number): HclNode | undefined {
  if (!node || !('entries' in node)) return node && 'items' in node ? node.items[Number(step)] : undefined;
  if (!children.has(node)) children.set(node, new Map(node.entries.map((entry) => [entry.key, entry.node])));
  return children.get(node)?.get(step);
}

/** Plain data, in which all that Terraform computes is a `${reference}`. */
export function valueOfHcl(node: HclNode, text: string): unknown {
  if (!values.has(node)) values.set(node, toValue(node, text));
  return values.get(node);
}

function toValue(node: HclNode, text: string): unknown {
  switch (node.kind) {
    case 'literal':
      return node.value;
    case 'object':
    case 'body':
      return Object.fromEntries(node.entries.map((entry) => [entry.key, valueOfHcl(entry.node, text)]));
    case 'list':
    case 'blocks':
      return node.items.map((item) => valueOfHcl(item, text));
    default:
      return referenceTo(text.slice(node.start, node.end));
  }
}
