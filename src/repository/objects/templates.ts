import { Problem } from '../../api/problem.ts';
import { carriedField } from '../../karpenter/conversion/index.ts';
import { sameJson, valueAt, type JsonObject } from '../../lib/json.ts';
import { entriesOf, lineOf, withValue, type ReadOptions, type YamlPath } from '../../lib/yaml/index.ts';
import { maskExpressions, unmask } from '../masks.ts';
import { parseDocuments, type InputDocument, type TextFile } from './documents.ts';

/** A line that holds only expressions, as a comment. With its tab, no edit takes it for the comment of a key. */
const MASKED_LINE = /^ *\t#__([0-9a-f]*)(?=\r?$)/gm;
const DIRECTIVE = /(?:\{\{-?|%\{~?)\s*(if|range|with|for|define|block|else|end)/g;
const PRINTS = /\$\{|\{\{-?(?!-|\s*(?:(?:if|range|with|define|block|else|end)\b|\/\*|\$\w+\s*:?=))/;
const INDENTS = /\bn?indent\s*\(?\s*(\d+)/;
/** Stands for a field that only the template can work out, while the rest is converted. */
const UNKNOWN = '${unknown}';

export function unmasked(text: string): string {
  return unmask(text.replace(/^ *\t#__\r?\n/gm, '').replace(MASKED_LINE, '#__$1'));
}

/** YAML reads a line with a directive as the continuation of the value above it, unless that is a block of text. */
export function hasDirectives(document: InputDocument): boolean {
  if (!/^[ \t]*(\{\{|%\{)/m.test(document.text)) return false;
  return entriesOf(document).some(({ value, style }) => style === 'plain' && /\s(\{\{|%\{)/.test(String(value)));
}

/**
 * A Helm or Terraform template, masked so that it reads as YAML. It can be converted if its conditions, loops and
 * computed blocks all lie within fields that the conversion carries over as they are.
 */
export class Template {
  readonly documents: InputDocument[];
  private readonly file: TextFile;
  private readonly firstLine: number;
  /** The masked lines, as the template has them. */
  private readonly lines: string[];
  private readonly standsAlone: boolean[];
  /** For each line, the conditions and loops that are open at its start. */
  private readonly scopes: string[] = [];

  private constructor(file: TextFile, masked: string, options: ReadOptions) {
    this.file = file;
    this.firstLine = options.firstLine ?? 1;
    this.documents = parseDocuments({ name: file.name, text: masked }, options);
    this.lines = masked.split('\n').map(unmasked);
    this.standsAlone = masked.split('\n').map((line) => /^ *\t#__/.test(line));
    const open: number[] = [];
    let count = 0;
    for (const line of this.lines) {
      this.scopes.push(open.join());
      for (const [, word] of line.matchAll(DIRECTIVE)) {
        if (word === 'end' || word === 'else') open.pop();
        if (word !== 'end') open.push(count++);
      }
    }
  }

  /** Undefined if it is not YAML even with its expressions masked. */
  static read(file: TextFile, options: ReadOptions): Template | undefined {
    try {
      return new Template(file, mask(file), options);
    } catch (error) {
      if (error instanceof Problem) return undefined;
      throw error;
    }
  }

  /** The object to convert. */
  objectOf(document: InputDocument): JsonObject {
    const fields = this.computedFields(document);
    return fields.reduce((object, path) => withValue(object, path, UNKNOWN), document.value) as JsonObject;
  }

  restore(document: InputDocument, converted: JsonObject): JsonObject {
    const restored = (object: unknown, path: YamlPath): unknown =>
      withValue(object, path, valueAt(document.value, path));
    return this.computedFields(document).reduce(restored, converted) as JsonObject;
  }

  hasLogic(document: InputDocument): boolean {
    return this.computedPaths(document).length > 0;
  }

  sharesScope(a: InputDocument, b: InputDocument): boolean {
    return this.scopeAt(lineOf(a)) === this.scopeAt(lineOf(b));
  }

  faultOf(document: InputDocument): string | undefined {
    const path = this.computedPaths(document).find((one) => !this.fieldOf(document, one));
    if (!path) return undefined;
    return `the template decides what is in ${path.join('.') || 'the object'} (line ${lineOf(document, path)}), and the conversion depends on that`;
  }

  /** The edited text as a template again, unless a line has come under another directive than before. */
  finish(masked: string): { text: string; fault?: string } {
    const text = unmasked(masked);
    const after = Template.read({ name: this.file.name, text }, {});
    if (sameJson(after?.outline(), this.outline())) return { text };
    return { text, fault: 'a field that must change is too close to a directive of the template' };
  }

  private outline(): unknown {
    const directives = this.lines.filter((_, index) => this.standsAlone[index]);
    return [
      directives,
      this.documents.map((one) =>
        this.computedPaths(one)
          .map((path) => path.join('.'))
          .sort(),
      ),
    ];
  }

  private scopeAt(line: number): string | undefined {
    return this.scopes[line - this.firstLine];
  }

  private fieldOf({ value }: InputDocument, path: YamlPath): YamlPath | undefined {
    const field = carriedField(String(valueAt(value, ['kind'])), path);
    if (!field) return undefined;
    // Without amiSelectorTerms a class needs an alias, and this annotation has a new name.
    const isOptional =
      field.at(-1) === 'amiSelectorTerms' && path.length === field.length && valueAt(value, field) !== null;
    return isOptional || JSON.stringify(valueAt(value, field)).includes('do-not-consolidate') ? undefined : field;
  }

  private computedFields(document: InputDocument): YamlPath[] {
    return this.computedPaths(document)
      .map((path) => this.fieldOf(document, path))
      .filter((field) => field !== undefined);
  }

  /** Entries that a directive covers, and those into which an expression prints whole lines. */
  private computedPaths(document: InputDocument): YamlPath[] {
    const entries = entriesOf(document);
    const scope = this.scopeAt(lineOf(document));
    const paths = entries
      .filter(({ path, line, value }) => {
        const printsLines = typeof value === 'string' && INDENTS.test(unmasked(value));
        return this.scopeAt(line) !== scope || printsLines || String(path.at(-1)).includes('${__');
      })
      .map(({ path }) => path);
    const start = lineOf(document) - this.firstLine;
    const end = document.firstLine - this.firstLine + document.text.split('\n').length - 1;
    let [next, parents] = [0, entries.slice(0, 0)];
    for (let index = start; index < end; index++) {
      for (let entry; (entry = entries[next]) && entry.line - this.firstLine <= index; next++) {
        parents = [...parents.slice(0, entry.path.length - 1), entry];
      }
      const text = this.lines[index] ?? '';
      if (!this.standsAlone[index] || !PRINTS.test(text)) continue;
      const column = columnOf(text);
      // A list may be indented no further than its key.
      const holds = (entry: (typeof entries)[number]): boolean =>
        entry.column < column + Number(entry.value === null || Array.isArray(entry.value));
      paths.push(parents.findLast(holds)?.path ?? []);
    }
    return paths;
  }
}

/** Where a line of expressions prints. */
function columnOf(line: string): number {
  const own = /^ */.exec(line)?.[0].length ?? 0;
  const [call, width] = INDENTS.exec(line) ?? [];
  if (!call) return own;
  return Number(width) + (call.startsWith('n') || /^\s*\{\{-/.test(line) ? 0 : own);
}

function mask({ name, text }: TextFile): string {
  const isTerraform = /\.tftpl$/.test(name) || /%\{/.test(text) || !text.includes('{{');
  // With the indentation of the line after it, a comment does not end a block of text.
  let indent = 0;
  const lines = maskExpressions(text, isTerraform ? 'terraform' : 'go')
    .split('\n')
    .reverse();
  const masked = lines.map((line) => {
    const [source, end] = [unmask(line).replace(/\r$/, ''), line.endsWith('\r') ? '\r' : ''];
    const isAlone = (isTerraform ? /^\s*(\$\{[\w.-]+\}\s*)+$/ : /^\s*(\$\{__\w+\}\s*)+$/).test(line);
    if (line.trim() && (!isAlone || PRINTS.test(source))) indent = columnOf(isAlone ? source : line);
    if (!isAlone) return line;
    // An expression of several lines is followed by as many empty masks, so that line numbers stay true.
    const comments = [Buffer.from(source).toString('hex'), ...source.split('\n').slice(1).fill('')];
    return comments.map((digits) => `${' '.repeat(indent)}\t#__${digits}${end}`).join('\n');
  });
  return masked.reverse().join('\n');
}
