/**
 * Converts the pools and classes in a set of files: plain manifests, Kustomize overlays, Helm and Terraform templates,
 * and manifests held as text in a ConfigMap. It reads and writes nothing.
 *
 *   const { texts, warnings, unconverted } = convertFiles(files, { to: 'v1', read });
 *
 * Pass every file for which `concernsConversion` is true. It throws a Refusal if the result would behave differently,
 * and a Problem if a manifest cannot be read.
 */
import { posix } from 'node:path';
import { Problem, Refusal } from '../../api/problem.ts';
import {
  ConversionRefusal,
  convertObjects,
  isConvertible,
  type Conversion,
  type ConvertOptions,
} from '../../karpenter/conversion/index.ts';
import { valueAt, type JsonObject } from '../../lib/json.ts';
import { newBudget, withValue } from '../../lib/yaml/index.ts';
import { locate, type TextFile } from './documents.ts';
import { isKustomization, Overlays } from './kustomize.ts';
import { ConvertedDocuments, readManifests, type Manifest, type ManifestFile } from './manifests.ts';
import { editsByHand, findOldObjects, type Unconverted } from './old-objects.ts';
import { unmasked } from './templates.ts';

export type { TextFile } from './documents.ts';
export { findOldObjects, type Unconverted } from './old-objects.ts';

/** An object that the caller found and will write back, such as one in HCL. */
export interface OutsideObject {
  object: JsonObject;
  file: string;
  line: number;
}

export interface FilesOptions extends Omit<ConvertOptions, 'fileOf' | 'locate'> {
  /** The text of a patch file that a kustomization names, if it is not among the files. */
  read?: (name: string) => string | undefined;
  /** Files that were asked for by name, and so must be manifests. Any other that is not is skipped. */
  named?: ReadonlySet<string>;
  /** Their files are left to the caller. */
  outside?: readonly OutsideObject[];
}

export interface ConvertedFiles {
  /** The new text of each file that changes. Those that hold a class come first. */
  texts: Map<string, string>;
  /** Each starts with `file:line`. */
  warnings: string[];
  /** Files that still hold old objects, with the edits to make by hand. */
  unconverted: Unconverted[];
  /** What each outside object became, the first in its own place. It is empty for one that was refused. */
  outside: JsonObject[][];
  /** Each pool or class of a file, before and after. */
  converted: { file: string; before: JsonObject; after: JsonObject }[];
  /** The files that are whole manifests with nothing left to fill in by a template, and all their objects. */
  manifests: { files: string[]; objects: JsonObject[] };
}

/** In the warning about a file that does not parse, and holds no old object. */
export const SKIPPED = 'this file is skipped';

const KARPENTER = /karpenter\.(sh|k8s\.aws)|\b(Provisioner|AWSNodeTemplate|NodePool|EC2NodeClass)\b/;

const OWN_OBJECT = /^apiVersion: *["']?karpenter\.|^kind: *(Provisioner|AWSNodeTemplate|EC2NodeClass)\b/m;

export function concernsConversion({ name, text }: TextFile): boolean {
  return isKustomization(name) || KARPENTER.test(text);
}

export function convertFiles(files: readonly TextFile[], options: FilesOptions): ConvertedFiles {
  const overlays = new Overlays(files, options);
  const patches = overlays.convert();
  const outsideFiles = new Set(options.outside?.map(({ file }) => file));
  const sources = files
    .filter(({ name }) => !overlays.isPatch(name) && !outsideFiles.has(name))
    .map(({ name, text }) => ({ name, text: patches.get(name) ?? text }));
  const job = new FilesConversion(sources, options);
  const result = job.run();
  const texts = new Map([...result.texts, ...[...patches].filter(([name]) => !result.texts.has(name))]);
  overlays.verify(texts);
  const unconverted = files.flatMap(({ name, text }) => {
    const file = { name, text: texts.get(name) ?? text };
    if (outsideFiles.has(name) && !job.reasons.has(name)) return [];
    return findOldObjects(file.text, options.to).length > 0 ? editsByHand(file, job.reasons.get(name), options.to) : [];
  });
  if (!result.converted.length && !texts.size && !unconverted.length && !outsideFiles.size) {
    result.warnings.push('the input has no Provisioner, AWSNodeTemplate, NodePool or EC2NodeClass.');
  }
  return { ...result, texts, unconverted, warnings: result.warnings.map(unmasked) };
}

type Result = Omit<ConvertedFiles, 'unconverted'>;

/** Converts all objects together, since kubelet settings move between files. */
class FilesConversion {
  /** Why the old objects of a file stay as they are. */
  readonly reasons = new Map<string, string>();
  private readonly warnings: string[] = [];
  private readonly options: FilesOptions;
  /** Text that is held inside a file comes before that file. */
  private files: ManifestFile[];
  private outside: readonly OutsideObject[];

  constructor(sources: TextFile[], options: FilesOptions) {
    this.options = options;
    this.outside = options.outside ?? [];
    const budget = newBudget();
    this.files = sources.flatMap((source) => {
      try {
        return readManifests(source, { budget, to: options.to, warnings: this.warnings });
      } catch (error) {
        return this.skip(source, error);
      }
    });
  }

  /** A template that cannot be converted is left to its author, and the rest is converted without it. */
  run(): Result {
    for (;;) {
      const size = this.files.length + this.outside.length;
      const result = this.attempt();
      if (result && size === this.files.length + this.outside.length) return result;
    }
  }

  private skip(file: TextFile, error: unknown): [] {
    if (!(error instanceof Problem) || this.mustBeRead(file, error)) throw error;
    const { object, cause } = error.details;
    if (findOldObjects(file.text, this.options.to).length > 0) this.reasons.set(file.name, cause);
    else if (isYaml(file.name)) this.warnings.push(`${object}: ${SKIPPED}: ${cause}.`);
    return [];
  }

  /** Old objects in a program or a template are reported. A manifest of Karpenter's that is broken stops everything. */
  private mustBeRead({ name, text }: TextFile, { details }: Problem): boolean {
    const isManifest = isYaml(name) && !(details.code === 'InputIsTemplate' && /^kind:/m.test(text));
    if (this.options.named?.has(name)) return isManifest || findOldObjects(text, this.options.to).length === 0;
    return isManifest && OWN_OBJECT.test(text);
  }

  /** An expression in a pool's kubelet settings may mean something else, or nothing, where its class is written. */
  private refuseStrayExpressions(
    { objects, origins }: Conversion,
    at: (index: number) => Manifest | OutsideObject,
  ): void {
    const templates = new Map(
      this.files.flatMap(({ manifests, template }) => manifests.map((one) => [one as unknown, template])),
    );
    const causes = origins.flatMap(({ index, kubeletFrom }, position) => {
      if (kubeletFrom === undefined || !hasKubeletExpression(objects[position])) return [];
      const [pool, nodeClass] = [at(kubeletFrom), at(index)];
      const [own, other] = [templates.get(pool), templates.get(nodeClass)];
      const isSameScope =
        'line' in pool || 'line' in nodeClass
          ? 'line' in pool && 'line' in nodeClass && posix.dirname(pool.file) === posix.dirname(nodeClass.file)
          : own === other && own?.sharesScope(pool.document, nodeClass.document) !== false;
      const message = `${placeOf(pool, [])}: its kubelet settings hold expressions, which may mean something else in ${nodeClass.file}. Move them to that class by hand.`;
      return isSameScope ? [] : { index: kubeletFrom, message };
    });
    if (causes.length > 0) throw new ConversionRefusal(causes);
  }

  private attempt(): Result | undefined {
    const manifests = this.files.flatMap((file) => file.manifests);
    const inputs = [...manifests, ...this.outside];
    const at = (index: number): Manifest | OutsideObject => inputs[index] as Manifest;
    try {
      const conversion = convertObjects(
        inputs.map(({ object }) => object),
        {
          ...this.options,
          fileOf: (index) => at(index).file,
          locate: (index, path) => placeOf(at(index), path),
        },
      );
      this.refuseStrayExpressions(conversion, at);
      const documents = new ConvertedDocuments(manifests, conversion);
      const outputs = Map.groupBy(
        conversion.objects,
        (_, position) => inputs[conversion.origins[position]?.index ?? -1],
      );
      const texts = this.write(documents);
      const whole = this.files.filter(({ template, host }) => !template && !host);
      return {
        texts,
        warnings: [...this.warnings, ...conversion.warnings],
        outside: (this.options.outside ?? []).map((object) => outputs.get(object) ?? []),
        converted: manifests
          .filter(({ object }) => isConvertible(object))
          .map((one) => ({ file: one.file, before: one.object, after: outputs.get(one)?.[0] ?? one.object })),
        manifests: {
          files: whole.map(({ name }) => name),
          objects: whole.flatMap((file) => documents.objectsOf(file)),
        },
      };
    } catch (error) {
      if (!(error instanceof ConversionRefusal)) throw error;
      return this.leaveOut(error, at);
    }
  }

  private leaveOut({ causes, message }: ConversionRefusal, at: (index: number) => Manifest | OutsideObject): undefined {
    const optional = new Map(
      this.files
        .filter(({ template, host }) => template ?? host)
        .flatMap((file) => file.manifests.map((one) => [one, file])),
    );
    const size = this.files.length + this.outside.length;
    for (const cause of causes) {
      const input = at(cause.index);
      const [file, reason] = [
        optional.get(input as Manifest),
        `an object cannot be converted as it is written (${unmasked(cause.message).replace(/\.$/, '')})`,
      ];
      if (file) this.drop(file, reason);
      else if ('line' in input) {
        this.reasons.set(input.file, reason);
        this.outside = this.outside.filter((one) => one !== input);
      }
    }
    if (size === this.files.length + this.outside.length) throw new Refusal(message);
  }

  private drop(file: ManifestFile, reason: string): void {
    this.reasons.set(file.name, reason);
    this.files = this.files.filter((one) => one !== file);
  }

  private write(documents: ConvertedDocuments): Map<string, string> {
    const texts: [ManifestFile, string][] = [];
    for (const file of this.files) {
      if (!documents.changes(file)) continue;
      const { text, fault } = documents.text(file);
      const { host } = file;
      if (fault !== undefined) this.drop(file, fault);
      else if (host) documents.update(host.manifest, (object) => withValue(object, host.path, text) as JsonObject);
      else texts.push([file, text]);
    }
    // Should the machine stop between two renames, kubelet settings are then in two files and not in none.
    texts.sort(([a], [b]) => Number(documents.changesClass(b)) - Number(documents.changesClass(a)));
    return new Map(texts.map(([{ name }, text]) => [name, text]));
  }
}

function hasKubeletExpression(nodeClass: JsonObject | undefined): boolean {
  return JSON.stringify(valueAt(nodeClass, ['spec', 'kubelet']) ?? '').includes('${');
}

function isYaml(name: string): boolean {
  return /\.(ya?ml|json)$/i.test(name) && !isKustomization(name);
}

function placeOf(input: Manifest | OutsideObject, path: readonly (string | number)[]): string {
  return 'line' in input ? `${input.file}:${input.line}` : locate(input.document, [...input.path, ...path]);
}
