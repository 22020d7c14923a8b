import { sameJson } from '../../lib/json.ts';
import type { YamlPath } from '../../lib/yaml/index.ts';
import { CannotEdit, type Checkout } from '../checkout.ts';
import { mask, unmask } from '../masks.ts';
import { Place, remembered, type Text } from '../place.ts';
import { childOf, HclError, parseHcl, valueOfHcl, type HclNode } from './parse.ts';
import { rewriteHcl } from './rewrite.ts';

/** A file of HCL whose text may change. */
export class HclFile {
  readonly path: string;
  readonly read: () => string;
  private readonly save: (text: string) => void;
  private readonly parse = remembered(parseHcl);

  constructor(path: string, read: () => string, save: (text: string) => void) {
    this.path = path;
    this.read = read;
    this.save = save;
  }

  /** Throws an HclError. */
  get root(): HclNode {
    return this.parse(this.read());
  }

  /** The blocks whose type and labels, joined by dots, match. */
  blocks(pattern: RegExp): Expression[] {
    const top = new Expression(this, []);
    return top.keys.filter((key) => pattern.test(key)).flatMap((key) => top.at(key)?.items ?? []);
  }

  write(text: string): void {
    try {
      this.parse(text);
    } catch (error) {
      throw error instanceof HclError ? new CannotEdit('the result would not be valid HCL') : error;
    }
    this.save(text);
  }

  appendBlock(block: string): void {
    this.write(
      `${this.read()
        .replace(/[^\n]$/, '$&\n')
        .replace(/[^\n]\n$/, '$&\n')}${block}`,
    );
  }
}

const opened = new WeakMap<Checkout, Map<string, HclFile | undefined>>();

/** A file that does not parse is noted as unread. */
export function openHcl(checkout: Checkout, path: string): HclFile | undefined {
  const files = opened.get(checkout) ?? new Map<string, HclFile | undefined>();
  opened.set(checkout, files);
  if (files.has(path)) return files.get(path);
  const file = new HclFile(
    path,
    () => checkout.read(path),
    (text) => checkout.write(path, text),
  );
  try {
    files.set(path, file.root && file);
  } catch (error) {
    if (!(error instanceof HclError)) throw error;
    checkout.noteUnread({ file: path, line: error.line, reason: `It was not read, because ${error.message}.` });
    files.set(path, undefined);
  }
  return files.get(path);
}

/** An expression or a block, which is found by its address on each use. */
export class Expression {
  readonly file: HclFile;
  readonly address: YamlPath;

  constructor(file: HclFile, address: YamlPath) {
    this.file = file;
    this.address = address;
  }

  get node(): HclNode {
    const node = this.address.reduce<HclNode | undefined>(childOf, this.file.root);
    if (!node) throw new CannotEdit('another edit has removed that expression');
    return node;
  }

  get source(): string {
    return this.file.read().slice(this.node.start, this.node.end);
  }

  get keys(): string[] {
    const { node } = this;
    return 'entries' in node ? node.entries.map(({ key }) => key) : [];
  }

  get items(): Expression[] {
    const { node } = this;
    return 'items' in node ? node.items.map((_, index) => new Expression(this.file, [...this.address, index])) : [];
  }

  /** The type and labels of the top block that it is in, such as `module.eks`. */
  get block(): string {
    return String(this.address[0]);
  }

  at(...path: YamlPath): Expression | undefined {
    const exists = path.reduce<HclNode | undefined>(childOf, this.node);
    return exists && new Expression(this.file, [...this.address, ...path]);
  }

  /** The name of the function, if it is a call. */
  get callee(): string | undefined {
    const { node } = this;
    return node.kind === 'call' ? node.name : undefined;
  }

  get place(): Place {
    const { file } = this;
    return new Place({
      file: file.path,
      id: [file.path, ...this.address].join('/'),
      source: () => '',
      read: () => valueOfHcl(this.node, file.read()),
      lineOf: (path) => this.lineAt(path.reduce((node, step) => childOf(node, step) ?? node, this.node).start),
      write: (value) => {
        file.write(rewriteHcl(file.read(), this.node, value));
        if (!sameJson(withoutEmptyLists(this.place.value), withoutEmptyLists(value))) {
          throw new CannotEdit('the expression cannot be changed without rewriting it');
        }
      },
    });
  }

  /** The text of a heredoc or a quoted string. */
  get text(): Text | undefined {
    const { node, place, file } = this;
    const identity = { file: file.path, id: place.id };
    if (node.kind === 'literal' && typeof node.value === 'string' && node.value.includes(':')) {
      return {
        ...identity,
        firstLine: () => place.line,
        read: () => place.text ?? '',
        write: (text) => place.set(text),
      };
    }
    if (node.kind !== 'heredoc') return undefined;
    const parts = remembered((whole) => {
      const { body } = this.node as typeof node;
      const text = mask(whole.slice(body.start, body.end), 'terraform');
      const indent = text.match(/^ *(?=[^\s#])/gm)?.reduce((a, b) => (a.length < b.length ? a : b)) ?? '';
      const unindented = text.replace(new RegExp(`^${indent}(?= *\\S)`, 'gm'), '');
      return { before: whole.slice(0, body.start), after: whole.slice(body.end), indent, text, unindented };
    });
    return {
      ...identity,
      firstLine: () => place.line + 1,
      read: () => parts(file.read()).unindented,
      write(changed) {
        const { before, after, indent, text } = parts(file.read());
        // A comment that stood left of the rest was not moved, and must not be now.
        const outdented = new Set(text.split('\n').filter((line) => !line.startsWith(indent)));
        const lines = changed.split('\n').map((line) => (line.trim() && !outdented.has(line) ? indent + line : line));
        file.write(before + unmask(lines.join('\n')) + after);
      },
    };
  }

  private lineAt(offset: number): number {
    return this.file.read().slice(0, offset).split('\n').length;
  }
}

/** Once the last block of a type is removed, its list is gone too. */
function withoutEmptyLists(value: unknown): unknown {
  return JSON.parse(JSON.stringify(value, (key, inner: unknown) => (key && sameJson(inner, []) ? undefined : inner)));
}
