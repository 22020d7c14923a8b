import { posix } from 'node:path';
import { Problem } from '../../api/problem.ts';
import { isConvertible } from '../../karpenter/conversion/index.ts';
import { nameOf, textAt } from '../../karpenter/conversion/names.ts';
import { isObject, valueAt, type JsonObject } from '../../lib/json.ts';
import { newBudget, readEmbedded, YamlError, type YamlDocument, type YamlPath } from '../../lib/yaml/index.ts';
import { locate, parseDocuments, type InputDocument } from './documents.ts';
import { manifestsOf } from './manifests.ts';
import { applyPatch } from './patches.ts';

/** A kustomization, or the same fields in a Flux Kustomization or an Argo CD Application. */
export interface Overlay {
  document: InputDocument;
  /** Where its fields are in the document. */
  path: YamlPath;
  folder: string;
  resources: string[];
}

/** One document of a patch. */
export interface Patch {
  overlay: Overlay;
  /** Its entry in the overlay's document. */
  entry: YamlPath;
  target: JsonObject | undefined;
  /** The file that holds it, or else the path of its text. */
  source: string | YamlPath;
  /** Undefined if it cannot be read. */
  document: YamlDocument | undefined;
}

/** A pool or a class on its way through a build. */
export interface Resource {
  object: JsonObject;
  /** A patch may use any name that it has had. */
  names: string[];
  labels: JsonObject;
}

export interface Build {
  resources: Resource[];
  overlays: Overlay[];
  files: string[];
  /** `after` is undefined where the patch deletes the object, or fails. */
  steps: { patch: Patch; before: JsonObject; after: JsonObject | undefined }[];
  /** `file:line: cause` for each thing that could not be followed. */
  faults: string[];
}

const NAMES = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];
/** Folders that overlays may include in one build, counting each time that one is included. */
const MAX_OVERLAYS = 1000;

export function isKustomization(name: string): boolean {
  return NAMES.includes(posix.basename(name));
}

export function listAt({ document, path }: Overlay, field: string): unknown[] {
  const list = valueAt(document.value, [...path, field]);
  return Array.isArray(list) ? list : [];
}

/** Follows what Kustomize does to pools and classes, and to nothing else. */
export class Builder {
  readonly overlays: Overlay[];
  private readonly names: string[];
  private readonly read: (name: string) => string | undefined;
  private readonly parsed = new Map<string, InputDocument[] | undefined>();
  private readonly patches = new Map<Overlay, Patch[]>();
  private readonly folders = new Map<string, Overlay>();
  private readonly budget = newBudget();

  constructor(texts: Map<string, string>, read: (name: string) => string | undefined) {
    this.names = [...texts.keys()];
    this.read = (name) => texts.get(name) ?? read(name);
    const own = this.names.filter(isKustomization).flatMap((name) => this.kustomizationIn(name));
    for (const overlay of own) this.folders.set(overlay.folder, overlay);
    const deliveries = this.names.filter(
      (name) => /^ *patches\w*:/m.test(texts.get(name) ?? '') && !isKustomization(name),
    );
    this.overlays = [
      ...own,
      ...deliveries.flatMap((name) => this.documents(name) ?? []).flatMap((one) => this.deliveredBy(one)),
    ];
  }

  documents(name: string): InputDocument[] | undefined {
    if (!this.parsed.has(name)) {
      const text = this.read(name);
      try {
        this.parsed.set(name, text === undefined ? undefined : parseDocuments({ name, text }, { budget: this.budget }));
      } catch (error) {
        if (!(error instanceof Problem)) throw error;
        this.parsed.set(name, undefined);
      }
    }
    return this.parsed.get(name);
  }

  /** The overlays that no other includes. */
  roots(): Overlay[] {
    const included = new Set(this.overlays.flatMap((overlay) => [...overlay.resources, ...this.componentsOf(overlay)]));
    return this.overlays.filter((overlay) => overlay.path.length > 0 || !included.has(overlay.folder));
  }

  build(overlay: Overlay): Build {
    const build: Build = { resources: [], overlays: [], files: [], steps: [], faults: [] };
    build.resources = this.accumulate(overlay, [], build, []);
    return build;
  }

  patchesOf(overlay: Overlay): Patch[] {
    const fields = ['patchesStrategicMerge', 'patches', 'patchesJson6902'];
    const patches =
      this.patches.get(overlay) ??
      fields.flatMap((field) =>
        listAt(overlay, field).flatMap((_, index) => this.patchesAt(overlay, [...overlay.path, field, index])),
      );
    this.patches.set(overlay, patches);
    return patches;
  }

  private kustomizationIn(name: string): Overlay[] {
    const document = this.documents(name)?.find(({ value }) => isObject(value));
    if (!document) return [];
    const overlay = { document, path: [], folder: posix.dirname(name), resources: [] };
    return [{ ...overlay, resources: [...this.namedBy(overlay, 'resources'), ...this.namedBy(overlay, 'bases')] }];
  }

  /** Their paths start at the root of a repository, which is not known, so a folder that ends the same is taken. */
  private deliveredBy(document: InputDocument): Overlay[] {
    if (!/^(kustomize\.toolkit\.fluxcd\.io|argoproj\.io)\//.test(textAt(document.value, ['apiVersion']) ?? ''))
      return [];
    const sources: YamlPath[] = [['spec'], ['spec', 'template', 'spec']].flatMap((spec) => {
      const several = valueAt(document.value, [...spec, 'sources']);
      return [
        [...spec, 'source'],
        ...(Array.isArray(several) ? several.map((_, index) => [...spec, 'sources', index]) : []),
      ];
    });
    const places: [YamlPath, YamlPath][] = [
      [['spec'], ['spec']],
      ...sources.map((source): [YamlPath, YamlPath] => [source, [...source, 'kustomize']]),
    ];
    return places.flatMap(([source, path]) => {
      const wanted = valueAt(document.value, [...source, 'path']);
      if (typeof wanted !== 'string' || !valueAt(document.value, path)) return [];
      const end = `/${posix.normalize(`${wanted}/`)}`;
      const folders = new Set(
        this.names.flatMap((name) =>
          `/${name}`.includes(end) ? name.slice(0, `/${name}`.lastIndexOf(end) + end.length - 2) : [],
        ),
      );
      const [folder = wanted] = folders;
      const below = this.names.filter((name) => name.startsWith(`${folder}/`) && /\.ya?ml$/.test(name));
      return {
        document,
        path,
        folder,
        resources: folders.size !== 1 ? [] : this.folders.has(folder) ? [folder] : below,
      };
    });
  }

  private namedBy(overlay: Overlay, field: string): string[] {
    return listAt(overlay, field).map((name) => posix.join(overlay.folder, String(name), '.'));
  }

  private componentsOf(overlay: Overlay): string[] {
    return this.namedBy(overlay, 'components');
  }

  private patchesAt(overlay: Overlay, entry: YamlPath): Patch[] {
    const item = valueAt(overlay.document.value, entry);
    const file = typeof item === 'string' && !item.includes('\n') ? item : textAt(item, ['path']);
    const source =
      file === undefined ? (typeof item === 'string' ? entry : [...entry, 'patch']) : posix.join(overlay.folder, file);
    const target = valueAt(item, ['target']);
    const patch = { overlay, entry, source, target: isObject(target) ? target : undefined };
    const documents = typeof source === 'string' ? this.documents(source) : embedded(overlay.document, source);
    if (!documents) return [{ ...patch, document: undefined }];
    return documents.filter(({ value }) => value !== null).map((document) => ({ ...patch, document }));
  }

  private accumulate(overlay: Overlay, inherited: Resource[], build: Build, above: Overlay[]): Resource[] {
    if (above.includes(overlay) || build.overlays.length > MAX_OVERLAYS) {
      build.faults.push(`${locate(overlay.document)}: it includes itself, or more than ${MAX_OVERLAYS} others`);
      return inherited;
    }
    build.overlays.push(overlay);
    const below = (name: string, resources: Resource[]): Resource[] | undefined => {
      const inner = this.folders.get(name);
      return inner && this.accumulate(inner, resources, build, [...above, overlay]);
    };
    let resources = [
      ...inherited,
      ...overlay.resources.flatMap((name) => below(name, []) ?? this.resourcesIn(name, build)),
    ];
    for (const name of this.componentsOf(overlay)) resources = below(name, resources) ?? resources;
    const patches = this.patchesOf(overlay);
    const late = patches.filter(({ entry }) => entry.at(-2) === 'patchesJson6902');
    for (const patch of patches.filter((one) => !late.includes(one))) resources = patched(resources, patch, build);
    resources = resources.map((resource) => relabelled(resource, overlay));
    return late.reduce((all, patch) => patched(all, patch, build), resources);
  }

  private resourcesIn(name: string, build: Build): Resource[] {
    if (!/karpenter\./.test(this.read(name) ?? '')) return [];
    build.files.push(name);
    const documents = (this.documents(name) ?? []).filter(
      ({ value }) => textAt(value, ['kind']) && textAt(value, ['apiVersion']),
    );
    const objects = documents.flatMap(manifestsOf).map(({ object }) => object);
    return objects.filter(isConvertible).map((object) => ({ object, names: [nameOf(object)], labels: {} }));
  }
}

function embedded(document: InputDocument, path: YamlPath): YamlDocument[] | undefined {
  try {
    return readEmbedded(document, path);
  } catch (error) {
    if (error instanceof YamlError) return undefined;
    throw error;
  }
}

function relabelled({ object, names, labels }: Resource, overlay: Overlay): Resource {
  const fields = valueAt(overlay.document.value, overlay.path);
  const name = `${textAt(fields, ['namePrefix']) ?? ''}${names.at(-1)}${textAt(fields, ['nameSuffix']) ?? ''}`;
  const added = [
    valueAt(fields, ['commonLabels']),
    ...listAt(overlay, 'labels').map((entry) => valueAt(entry, ['pairs'])),
  ];
  return {
    object,
    names: [...names, name],
    labels: Object.assign({ ...labels }, ...added.filter(isObject)) as JsonObject,
  };
}

function patched(resources: Resource[], patch: Patch, build: Build): Resource[] {
  return resources.flatMap((resource) => {
    if (!selects(selectorOf(patch), resource)) return resource;
    const value = patch.document?.value;
    const after = applyPatch(resource.object, value);
    build.steps.push({ patch, before: resource.object, after });
    if (after)
      return {
        ...resource,
        object: after,
        names: [...resource.names, ...(nameOf(after) === nameOf(resource.object) ? [] : [nameOf(after)])],
      };
    if (valueAt(value, ['$patch']) === 'delete') return [];
    const cause = value
      ? `does not apply to ${String(resource.object.kind)} ${nameOf(resource.object)}`
      : 'cannot be read';
    build.faults.push(`${locate(patch.overlay.document, patch.entry)}: this patch ${cause}`);
    return resource;
  });
}

/** A patch with no target names its object itself. */
export function selectorOf({ target, document }: Patch): JsonObject {
  if (target) return target;
  const [group, version] = textAt(document?.value, ['apiVersion'])?.split('/') ?? [];
  const name = textAt(document?.value, ['metadata', 'name'])?.replace(/\W/g, '\\$&');
  return { group, version, kind: textAt(document?.value, ['kind']) ?? 'unknown', name };
}

export function selects(selector: JsonObject, { object, names, labels }: Resource): boolean {
  const [group, version] = String(object.apiVersion).split('/');
  const actual = { group: [group], version: [version], kind: [object.kind], name: names };
  const own = (field: string): JsonObject => Object(valueAt(object, ['metadata', field])) as JsonObject;
  return (
    Object.entries(actual).every(([field, values]) =>
      values.some((value) => matches(selector[field], String(value))),
    ) &&
    holds(selector.labelSelector, { ...own('labels'), ...labels }) &&
    holds(selector.annotationSelector, own('annotations'))
  );
}

function matches(pattern: unknown, value: string): boolean {
  if (typeof pattern !== 'string' || pattern === '') return true;
  try {
    return new RegExp(`^(?:${pattern})$`).test(value);
  } catch {
    return pattern === value;
  }
}

function holds(selector: unknown, labels: JsonObject): boolean {
  if (typeof selector !== 'string') return true;
  return (selector.match(/(?:[^,(]|\([^)]*\))+/g) ?? []).every((term) => {
    const [, absent, key = '', operator, list = ''] = /^\s*(!?)([\w./-]+)\s*(!=|==?|notin|in)?(.*)$/.exec(term) ?? [];
    const value = valueAt(labels, [key]);
    if (!operator) return (value === undefined) === Boolean(absent);
    return list.split(/[\s,()]+/).includes(value as string) !== ['!=', 'notin'].includes(operator);
  });
}
