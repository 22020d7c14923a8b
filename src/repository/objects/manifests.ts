import { Problem } from '../../api/problem.ts';
import { isConvertible, MOVED_FIELDS, POOL_KUBELET_PATHS } from '../../karpenter/conversion/index.ts';
import type { Conversion, ConvertOptions } from '../../karpenter/conversion/index.ts';
import { nameOf } from '../../karpenter/conversion/names.ts';
import { isObject, sameJson, type JsonObject } from '../../lib/json.ts';
import {
  entriesOf,
  lineEndOf,
  rewriteDocument,
  YamlError,
  type Budget,
  type Move,
  type YamlPath,
} from '../../lib/yaml/index.ts';
import { inFile, locate, parseDocuments, warningsOf, type InputDocument, type TextFile } from './documents.ts';
import { findOldObjects, isOld } from './old-objects.ts';
import { hasDirectives, Template } from './templates.ts';

/** A Kubernetes object, and where it is written. */
export interface Manifest {
  object: JsonObject;
  file: string;
  document: InputDocument;
  /** Empty, unless it is an item of a list. */
  path: YamlPath;
}

export interface ManifestFile {
  name: string;
  documents: InputDocument[];
  manifests: Manifest[];
  template?: Template;
  /** Set for text that a field of another object holds. */
  host?: { manifest: Manifest; path: YamlPath };
}

interface Reading {
  to: ConvertOptions['to'];
  budget: Budget;
  warnings: string[];
  firstLine?: number;
}

interface Result {
  object: JsonObject;
  from: Manifest;
  kubeletFrom?: Manifest;
  /** A class that the input did not have. */
  isNew: boolean;
}

const SECOND_OBJECT = 'a second object would have to be made from one in this template';
const PROGRAM = /\.(tf|tofu|hcl|sh|bash|jsonnet|libsonnet|cue|py|ts|js|go|md)$/i;

export function listOf(items: unknown[]): JsonObject {
  return { apiVersion: 'v1', kind: 'List', items };
}

/** The manifests that are held as text inside a file, and then those of the file itself. */
export function readManifests(source: TextFile, reading: Reading): ManifestFile[] {
  const { name, text } = source;
  if (PROGRAM.test(name)) {
    const [cause, remedy] = ['this is a program, and not YAML or JSON', 'Pass the manifests that it makes'];
    throw new Problem({ code: 'InputInvalid', object: name, cause, remedy });
  }
  let documents: InputDocument[];
  try {
    documents = parseDocuments(source, reading);
  } catch (error) {
    const template = error instanceof Problem && /\{\{|[$%]\{/.test(text) && readTemplate(source, reading);
    if (template) return [template];
    throw error;
  }
  const template = documents.some(hasDirectives) && readTemplate(source, reading);
  if (template) return [template];
  const manifests = documents.flatMap(manifestsOf);
  reading.warnings.push(...warningsOf(documents));
  return [...manifests.flatMap((manifest) => heldIn(manifest, reading)), { name, documents, manifests }];
}

function readTemplate(source: TextFile, reading: Reading): ManifestFile | undefined {
  const template = Template.read(source, reading);
  if (!template) return undefined;
  const { documents } = template;
  const manifests = documents
    .filter(({ value }) => isObject(value) && isOld(value, reading.to))
    .map((document) => ({ object: template.objectOf(document), file: source.name, document, path: [] }));
  return manifests.length > 0 ? { name: source.name, documents, manifests, template } : undefined;
}

function heldIn(manifest: Manifest, reading: Reading): ManifestFile[] {
  const { object, document, file } = manifest;
  if (reading.firstLine || isConvertible(object) || findOldObjects(document.text, reading.to).length === 0) return [];
  return entriesOf(document).flatMap(({ path: whole, line, value }) => {
    const path = whole.slice(manifest.path.length);
    const isOwn =
      manifest.path.every((step, index) => whole[index] === step) && !/^metadata|patch/i.test(path.join('.'));
    const [old] = isOwn && typeof value === 'string' ? findOldObjects(value, reading.to) : [];
    if (!old) return [];
    try {
      const held = readManifests({ name: file, text: value as string }, { ...reading, firstLine: line + 1 });
      const what = `${String(object.kind)} ${nameOf(object)}: ${path.join('.')} holds a ${old.apiVersion} ${old.kind}`;
      reading.warnings.push(`${file}:${line}: ${what} as text. Check that what reads this text takes ${reading.to}.`);
      return held.map((one) => ({ ...one, host: { manifest, path } }));
    } catch (error) {
      // Such as a script. What is old in it is reported with all else that stays old.
      if (error instanceof Problem) return [];
      throw error;
    }
  });
}

export function manifestsOf(document: InputDocument): Manifest[] {
  const { value, file } = document;
  const at = (object: unknown, path: YamlPath): Manifest => {
    if (isObject(object) && typeof object.apiVersion === 'string' && typeof object.kind === 'string') {
      return { object, file, document, path };
    }
    throw new Problem({
      code: 'NotAManifest',
      object: locate(document, path),
      cause: 'this is not a Kubernetes object, with an apiVersion and a kind',
      remedy: 'Add them. For Helm values, use convert-values',
    });
  };
  if (value === null) return [];
  if (Array.isArray(value)) return value.map((item, index) => at(item, [index]));
  const whole = at(value, []);
  const { kind, items } = whole.object;
  const isList = String(kind).endsWith('List') && Array.isArray(items);
  return isList ? items.map((item, index) => at(item, ['items', index])) : [whole];
}

/** Puts converted objects back in the documents that they came from. */
export class ConvertedDocuments {
  private readonly results: Map<InputDocument, Result[]>;
  /** Comments that went to a class with a pool's kubelet settings. */
  private readonly movedComments = new Set<string>();

  constructor(manifests: Manifest[], { objects, origins }: Conversion) {
    const results = origins.flatMap(({ index, kubeletFrom }, position) => {
      const [from, object] = [manifests[index], objects[position] as JsonObject];
      const isNew = origins[position - 1]?.index === index;
      return from ? { object, from, kubeletFrom: manifests[kubeletFrom ?? -1], isNew } : [];
    });
    this.results = Map.groupBy(results, ({ from }) => from.document);
    for (const result of results.filter(
      ({ from, kubeletFrom, isNew }) => !from.path.length && (kubeletFrom ?? isNew),
    )) {
      const options = { moves: movesOf(result, []), dropComment: () => true };
      const text = rewriteDocument(result.from.document, result.object, options);
      for (const comment of text.match(/#.*/g) ?? []) this.movedComments.add(comment.trimEnd());
    }
  }

  changes(file: ManifestFile): boolean {
    return file.documents.some((document) => this.changed(document).length > 0);
  }

  changesClass(file: ManifestFile): boolean {
    return file.documents.some((one) => this.changed(one).some(({ object }) => object.kind === 'EC2NodeClass'));
  }

  objectsOf(file: ManifestFile): JsonObject[] {
    return file.documents.flatMap((document) => this.results.get(document) ?? []).map(({ object }) => object);
  }

  update(manifest: Manifest, change: (object: JsonObject) => JsonObject): void {
    const result = this.results.get(manifest.document)?.find(({ from }) => from === manifest);
    if (result) result.object = change(result.object);
  }

  /** The file's new text, or why a template cannot be given one. */
  text(file: ManifestFile): { text: string; fault?: string } {
    const { template, documents } = file;
    const results = documents.flatMap((document) => this.changed(document));
    const fault = results
      .map(({ from, isNew }) => template && (isNew ? SECOND_OBJECT : template.faultOf(from.document)))
      .find(Boolean);
    if (fault) return { text: '', fault };
    try {
      const text = documents.map((document) => this.part(document, template)).join('');
      return template ? template.finish(text) : { text };
    } catch (error) {
      if (template && error instanceof YamlError) return { text: '', fault: error.reason };
      throw inFile(file.name, error);
    }
  }

  private part(document: InputDocument, template: Template | undefined): string {
    if (this.changed(document).length === 0) return document.separator + document.text;
    const eol = lineEndOf(document.text);
    const ownLine = (text: string): string => (/[^\n\uFEFF]$/.test(text) ? text + eol : text);
    const results = this.ordered(document);
    const [{ from }] = results as [Result];
    if (isJson(document)) {
      const objects = results.map(({ object }) => object);
      const whole = objects.length === 1 && from.path.length === 0 ? objects[0] : listOf(objects);
      const text = JSON.stringify(
        Array.isArray(document.value) ? objects : whole,
        null,
        /\n([ \t]+)\S/.exec(document.text)?.[1],
      );
      return ownLine(document.separator) + ownLine(text.replaceAll('\n', eol));
    }
    const dropComment = (comment: string): boolean => this.movedComments.has(comment);
    if (from.path.length > 0) {
      const objects = results.map(({ object }) => object);
      const moves = results.flatMap((result, index) => movesOf(result, [...from.path.slice(0, -1), index]));
      const value = Array.isArray(document.value) ? objects : listOf(objects);
      return ownLine(document.separator) + rewriteDocument(document, value, { moves, dropComment });
    }
    const texts = results.map((result) => {
      const object = template ? template.restore(document, result.object) : result.object;
      // A class that is copied leaves the comments of dropped fields with its original.
      const isKeptElsewhere = (comment: string): boolean =>
        result.isNew || (object.kind === 'NodePool' && dropComment(comment));
      return rewriteDocument(document, object, {
        moves: movesOf(result, []),
        dropComment: isKeptElsewhere,
        addFirst: template?.hasLogic(document),
      });
    });
    return ownLine(document.separator) + (texts.length > 1 ? texts.map(ownLine) : texts).join(`---${eol}`);
  }

  private changed(document: InputDocument): Result[] {
    return (this.results.get(document) ?? []).filter(({ object, from }) => !sameJson(object, from.object));
  }

  /** New classes go last in a list, so that every other item keeps its place and its comments. */
  private ordered(document: InputDocument): Result[] {
    return (this.results.get(document) ?? []).toSorted((a, b) => Number(a.isNew) - Number(b.isNew));
  }
}

function movesOf({ from, kubeletFrom }: Result, base: YamlPath): Move[] {
  const fields = MOVED_FIELDS.map((move) => ({ from: [...from.path, ...move.from], to: [...base, ...move.to] }));
  if (!kubeletFrom) return fields;
  const to = [...base, 'spec', 'kubelet'];
  const source = kubeletFrom.document;
  return [...fields, ...POOL_KUBELET_PATHS.map((path) => ({ from: [...kubeletFrom.path, ...path], to, source }))];
}

export function isJson({ text }: { text: string }): boolean {
  try {
    return typeof JSON.parse(text) === 'object';
  } catch {
    return false;
  }
}
