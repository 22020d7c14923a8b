import { isObject, sameJson, valueAt, type JsonObject } from '../lib/json.ts';
import { entriesOf, lineOf, readYaml, rewriteYaml, toYaml, withValue, YamlError } from '../lib/yaml/index.ts';
import type { Move, YamlDocument, YamlPath } from '../lib/yaml/index.ts';
import { CannotEdit, type Checkout } from './checkout.ts';
import { mask, unmask, type Syntax } from './masks.ts';

/** Masked text: a whole file, or a string inside one. */
export interface Text {
  file: string;
  id: string;
  firstLine(): number;
  read(): string;
  write(text: string): void;
}

/** A YAML document or an HCL expression, as plain data. */
export interface Tree {
  file: string;
  id: string;
  source(): string;
  read(): unknown;
  write(value: unknown, moves: readonly Move[]): void;
  lineOf(path: YamlPath): number;
  /** Earlier entries with the same path, as in the branches of a template's condition. Only the last is read. */
  hiddenAt?(path: YamlPath): { line: number; value: unknown }[];
}

/** Where a value is written, or would be. It is found by its path on each use, so other edits do not unsettle it. */
export class Place {
  readonly tree: Tree;
  readonly path: YamlPath;

  constructor(tree: Tree, path: YamlPath = []) {
    this.tree = tree;
    this.path = path;
  }

  get file(): string {
    return this.tree.file;
  }

  get id(): string {
    return [this.tree.id, ...this.path].join('/');
  }

  get line(): number {
    return this.tree.lineOf(this.path);
  }

  get value(): unknown {
    return valueAt(this.tree.read(), this.path);
  }

  /** A string or a number, as text. */
  get text(): string | undefined {
    const { value } = this;
    return typeof value === 'string' || typeof value === 'number' ? String(value) : undefined;
  }

  get map(): JsonObject {
    const { value } = this;
    return isObject(value) ? value : {};
  }

  get items(): Place[] {
    const { value } = this;
    return Array.isArray(value) ? value.map((_, index) => this.at(index)) : [];
  }

  at(...path: YamlPath): Place {
    return new Place(this.tree, [...this.path, ...path]);
  }

  /** Undefined removes it. */
  set(value: unknown, moves: readonly Move[] = []): void {
    if (sameJson(this.value, value)) return;
    const computed = this.path.findIndex(
      (_, end) => typeof valueAt(this.tree.read(), this.path.slice(0, end)) === 'string',
    );
    if (computed >= 0) throw new CannotEdit(`the value at ${String(this)} is computed`);
    const below = moves.map(({ from, to }) => ({ from: this.at(...from).path, to: this.at(...to).path }));
    this.tree.write(withValue(this.tree.read(), this.path, value), below);
  }

  append(item: unknown): void {
    this.at(this.items.length).set(item);
  }

  toString(): string {
    return `${this.file}:${this.line}`;
  }
}

export function fileText(checkout: Checkout, file: string, syntax: Syntax = 'go'): Text {
  const masked = remembered((text: string) => mask(text, syntax));
  return {
    file,
    id: file,
    firstLine: () => 1,
    read: () => masked(checkout.read(file)),
    write: (text) => checkout.write(file, unmask(text)),
  };
}

/** The text in a string, such as `values: |`. */
export function embeddedText(place: Place): Text {
  return {
    file: place.file,
    id: place.id,
    firstLine: () => place.line + 1,
    read: () => place.text ?? '',
    write: (text) => place.set(text),
  };
}

/** One place for each document that holds something, or one for an empty text. Throws a YamlError. */
export function documentsIn(text: Text): Place[] {
  const parse = remembered((source: string) => readYaml(source, { firstLine: text.firstLine() }));
  const filled = parse(text.read()).flatMap(({ value }, index) => (value === null ? [] : [index]));
  return (filled.length > 0 ? filled : [parse(text.read()).length - 1]).map((index) => {
    const document = (): YamlDocument => parse(text.read())[index] as YamlDocument;
    return new Place({
      file: text.file,
      id: `${text.id}#${index}`,
      source: () => document().text,
      read: () => document().value,
      lineOf: (path) => lineOf(document(), path),
      hiddenAt: (path) =>
        (document().warnings.length > 0 ? entriesOf(document()) : [])
          .filter((entry) => sameJson(entry.path, path))
          .slice(0, -1),
      write(value, moves) {
        try {
          text.write(rewriteYaml(text.read(), value, { document: index, moves }));
        } catch (error) {
          throw error instanceof YamlError ? new CannotEdit(error.reason) : error;
        }
      },
    });
  });
}

/** Text that does not parse is noted as unread, and has no documents. */
export function readableDocuments(checkout: Checkout, text: Text): Place[] {
  try {
    return documentsIn(text);
  } catch (error) {
    if (!(error instanceof YamlError)) throw error;
    checkout.noteUnread({ file: text.file, line: error.line, reason: `It was not read as YAML: ${error.reason}.` });
    return [];
  }
}

/** The documents of each YAML file whose text matches: by default, of those that name Karpenter. */
export function documentsMatching(
  checkout: Checkout,
  pattern: RegExp,
  files: readonly string[] = checkout.mentioning,
): Place[] {
  return files
    .filter((file) => /\.(ya?ml|json)(\.gotmpl)?$/i.test(file) && pattern.test(checkout.read(file)))
    .flatMap((file) => readableDocuments(checkout, fileText(checkout, file)));
}

export function appendDocument(checkout: Checkout, file: string, value: unknown): void {
  const text = checkout.read(file);
  if (/\.json$/i.test(file)) throw new CannotEdit(`${file} is JSON, and holds one object`);
  const separator = /(^|\n)---\s*$/.test(text) ? '' : '---\n';
  checkout.write(file, text.replace(/[^\n]$/, '$&\n') + separator + unmask(toYaml(value)));
}

/** Keeps the result for the latest argument. */
export function remembered<T>(compute: (text: string) => T): (text: string) => T {
  let last: { text: string; result: T } | undefined;
  return (text) => (last = last?.text === text ? last : { text, result: compute(text) }).result;
}
