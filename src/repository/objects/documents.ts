import { Problem, Refusal } from '../../api/problem.ts';
import { lineOf, readYaml, YamlError } from '../../lib/yaml/index.ts';
import type { ReadOptions, YamlDocument, YamlPath } from '../../lib/yaml/index.ts';

export interface TextFile {
  /** The path, as messages should give it. */
  name: string;
  text: string;
}

export interface InputDocument extends YamlDocument {
  file: string;
}

/** Reads YAML or JSON. Its errors name the file and the line. */
export function parseDocuments({ name, text }: TextFile, options?: ReadOptions): InputDocument[] {
  try {
    return readYaml(text, options).map((document) => Object.assign(document, { file: name }));
  } catch (error) {
    const action = text.search(/^[^#\n"']*\{\{/m);
    if (!(error instanceof YamlError) || error.kind !== 'syntax' || action < 0) throw inFile(name, error);
    throw new Problem({
      code: 'InputIsTemplate',
      object: `${name}:${(options?.firstLine ?? 1) + text.slice(0, action).split('\n').length - 1}`,
      cause: 'this is a Helm template (or another with {{ }}), which is not YAML until it is rendered',
      remedy: 'Render it with `helm template`, pass the result, and make the same changes in the template',
    });
  }
}

/** A YamlError as the user should see it. Other errors stay as they are. */
export function inFile(name: string, error: unknown): unknown {
  if (!(error instanceof YamlError)) return error;
  const { kind, line, reason, remedy } = error;
  if (kind === 'limit') return new Refusal(`${name}:${line}: ${reason}. ${remedy}.`);
  return new Problem({ code: 'InputInvalid', object: `${name}:${line}`, cause: reason, remedy });
}

/** `file:line` of the value at a path, or of the nearest parent that is written out. */
export function locate(document: InputDocument, path: YamlPath = []): string {
  return `${document.file}:${lineOf(document, path)}`;
}

export function warningsOf(documents: InputDocument[]): string[] {
  return documents.flatMap(({ file, warnings }) => warnings.map(({ line, message }) => `${file}:${line}: ${message}.`));
}
