import { MOVED_FIELDS, POOL_KUBELET_PATHS, type Conversion } from '../karpenter/conversion/index.ts';
import { sameJson, type JsonObject } from '../lib/json.ts';
import { rewriteDocument, toYaml, type Move, type YamlPath } from '../lib/yaml/index.ts';
import type { InputDocument } from '../repository/objects/documents.ts';
import type { Manifest, ManifestFile } from './manifest-files.ts';

interface Result {
  object: JsonObject;
  from: Manifest;
  kubeletFrom?: Manifest;
  /** A class that the input did not have. */
  isNew: boolean;
}

export function listOf(items: unknown[]): JsonObject {
  return { apiVersion: 'v1', kind: 'List', items };
}

/** Puts converted objects back in the documents that they came from. */
export class ConvertedFiles {
  private readonly results: Map<InputDocument, Result[]>;
  private readonly classTexts = new Map<Result, string>();

  constructor(manifests: Manifest[], { objects, origins }: Conversion) {
    const results = origins.map(({ index, kubeletFrom }, position) => ({
      object: objects[position] as JsonObject,
      from: manifests[index] as Manifest,
      kubeletFrom: manifests[kubeletFrom ?? -1],
      isNew: origins[position - 1]?.index === index,
    }));
    this.results = Map.groupBy(results, ({ from }) => from.document);
    // Classes come first, so that a pool knows which of its comments went to one.
    for (const result of results.filter(
      ({ object, from }) => object.kind === 'EC2NodeClass' && from.path.length === 0,
    )) {
      const options = { moves: movesOf(result, []), dropComment: () => result.isNew };
      this.classTexts.set(result, rewriteDocument(result.from.document, result.object, options));
    }
  }

  changes(file: ManifestFile): boolean {
    return file.documents.some((document) => this.changed(document).length > 0);
  }

  changesClass(file: ManifestFile): boolean {
    return file.documents
      .flatMap((document) => this.changed(document))
      .some(({ object }) => object.kind === 'EC2NodeClass');
  }

  /** The file's new text; JSON stays JSON. */
  text(file: ManifestFile): string {
    return file.documents
      .map((document) => {
        if (this.changed(document).length === 0) return document.separator + document.text;
        const text = ownLine(document.separator) + (isJson(document) ? this.json(document) : this.yaml(document));
        return /[^\r]\n/.test(document.text) || !document.text.includes('\r\n') ? text : text.replace(/\r?\n/g, '\r\n');
      })
      .join('');
  }

  /** All the files as one YAML stream. */
  stream(files: ManifestFile[]): string {
    const documents = files.flatMap((file) => file.documents).filter(({ separator, text }) => separator + text !== '');
    return documents
      .map((document, index) => {
        const separator = ownLine(document.separator) || (index > 0 ? '---\n' : '');
        return separator + ownLine(isJson(document) ? toYaml(this.value(document)) : this.yaml(document));
      })
      .join('');
  }

  private changed(document: InputDocument): Result[] {
    return (this.results.get(document) ?? []).filter(({ object, from }) => !sameJson(object, from.object));
  }

  /** New classes go last in a list, so that every other item keeps its place and its comments. */
  private ordered(document: InputDocument): Result[] {
    return (this.results.get(document) ?? []).toSorted((a, b) => Number(a.isNew) - Number(b.isNew));
  }

  /** The document's objects as one value. */
  private value(document: InputDocument): unknown {
    const results = this.ordered(document);
    const objects = results.map(({ object }) => object);
    if (Array.isArray(document.value)) return listOf(objects);
    if (this.changed(document).length === 0) return document.value;
    return results.length === 1 && results[0]?.from.path.length === 0 ? objects[0] : listOf(objects);
  }

  private json(document: InputDocument): string {
    const value = Array.isArray(document.value)
      ? this.ordered(document).map(({ object }) => object)
      : this.value(document);
    return `${JSON.stringify(value, null, /\n([ \t]+)\S/.exec(document.text)?.[1])}\n`;
  }

  private yaml(document: InputDocument): string {
    if (this.changed(document).length === 0) return document.text;
    const results = this.ordered(document);
    const dropComment = (comment: string): boolean => {
      const texts = [...this.classTexts.values()];
      return texts.some((text) => text.includes(comment));
    };
    if (results[0]?.from.path.length !== 0) {
      const moves = results.flatMap((result, index) => movesOf(result, ['items', index]));
      return rewriteDocument(document, this.value(document), { moves, dropComment });
    }
    const textOf = (result: Result): string =>
      this.classTexts.get(result) ??
      rewriteDocument(document, result.object, { moves: movesOf(result, []), dropComment });
    return results.map(textOf).map(ownLine).join('---\n');
  }
}

function movesOf({ from, kubeletFrom }: Result, base: YamlPath): Move[] {
  const fields = MOVED_FIELDS.map((move) => ({ from: [...from.path, ...move.from], to: [...base, ...move.to] }));
  if (!kubeletFrom) return fields;
  const to = [...base, 'spec', 'kubelet'];
  const source = kubeletFrom.document;
  return [...fields, ...POOL_KUBELET_PATHS.map((path) => ({ from: [...kubeletFrom.path, ...path], to, source }))];
}

function isJson({ text }: InputDocument): boolean {
  try {
    return typeof JSON.parse(text) === 'object';
  } catch {
    return false;
  }
}

function ownLine(text: string): string {
  return text === '' || text.endsWith('\n') ? text : `${text}\n`;
}
