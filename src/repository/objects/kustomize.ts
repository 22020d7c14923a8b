import { posix } from 'node:path';
import { Refusal } from '../../api/problem.ts';
import {
  carriedField,
  convertedPath,
  convertObjects,
  MOVED_FIELDS,
  POOL_KUBELET_PATHS,
} from '../../karpenter/conversion/index.ts';
import type { ConvertOptions } from '../../karpenter/conversion/index.ts';
import { KUBELET_ANNOTATION, nameOf } from '../../karpenter/conversion/names.ts';
import { isObject, sameJson, valueAt, type JsonObject } from '../../lib/json.ts';
import { readEmbedded, rewriteDocument, withValue, type YamlDocument, type YamlPath } from '../../lib/yaml/index.ts';
import { locate, type InputDocument, type TextFile } from './documents.ts';
import { Builder, listAt, selectorOf, selects, type Build, type Overlay, type Patch } from './kustomize-build.ts';
import { isJson } from './manifests.ts';
import { isOld } from './old-objects.ts';
import { convertPatch, sameBehaviour } from './patches.ts';

export { isKustomization } from './kustomize-build.ts';

type Options = ConvertOptions & { read?: (name: string) => string | undefined };

const NEW_KINDS: Record<string, string> = { Provisioner: 'NodePool', AWSNodeTemplate: 'EC2NodeClass' };
const BY_HAND = 'Convert the output of `kubectl kustomize` for each overlay, and carry the changes back by hand.';

/**
 * Converts the patches of Kustomize overlays, and then shows that each overlay builds what it built before, converted.
 * A patch is converted by its effect on the objects that it applies to, so it gets no default that its base has.
 */
export class Overlays {
  private readonly options: Options;
  /** By their normal names, as kustomizations give them. */
  private readonly files: Map<string, TextFile>;
  private readonly builder: Builder;
  private readonly builds: Map<Overlay, Build>;
  private readonly patches: Patch[];
  private readonly patchFiles: Set<unknown>;
  /** The new value of each document that changes. */
  private readonly values = new Map<YamlDocument, unknown>();
  private readonly refusals = new Set<string>();

  constructor(files: readonly TextFile[], options: Options) {
    this.options = options;
    this.files = new Map(files.map((file) => [posix.normalize(file.name), file]));
    this.builder = this.builderWith(new Map());
    this.builds = new Map(this.builder.roots().map((root) => [root, this.builder.build(root)]));
    this.patches = this.builder.overlays.flatMap((overlay) => this.builder.patchesOf(overlay));
    this.patchFiles = new Set(this.patches.map(({ source }) => source));
  }

  isPatch(name: string): boolean {
    return this.patchFiles.has(posix.normalize(name));
  }

  /** The new texts of kustomizations and patch files. */
  convert(): Map<string, string> {
    const steps = [...this.builds.values()].flatMap((build) => build.steps);
    const oldSteps = Map.groupBy(
      steps.filter(({ before }) => isOld(before, this.options.to)),
      ({ patch }) => patch,
    );
    for (const patch of this.patches) {
      const [step] = oldSteps.get(patch) ?? [];
      if (step) this.convertOne(step);
      else if (this.namesOldType(selectorOf(patch))) {
        const remedy = 'Pass a directory that holds its base too, or remove the patch if nothing uses it.';
        this.refuse(patch, `this patch is for an old Karpenter object that is not in the input. ${remedy}`);
      }
    }
    for (const build of this.builds.values()) this.convertOtherFields(build);
    this.throwRefusals();
    return this.texts();
  }

  /** Builds again from the new texts. */
  verify(texts: Map<string, string>): void {
    const changed = new Map([...texts].map(([name, text]) => [posix.normalize(name), text]));
    if (changed.size === 0 || this.builds.size === 0) return;
    const builder = this.builderWith(changed);
    const roots = builder.roots();
    [...this.builds].forEach(([root, before], index) => {
      if (!before.files.some((name) => changed.has(name))) return;
      const after = builder.build(roots[index] as Overlay);
      const cause = [...before.faults, ...after.faults][0] ?? this.difference(before, after);
      if (cause)
        this.refusals.add(
          `${locate(root.document)}: this overlay would not build the same after the conversion: ${cause}. ${BY_HAND}`,
        );
    });
    this.throwRefusals();
  }

  private builderWith(changed: Map<string, string>): Builder {
    const texts = new Map([...this.files].map(([name, { text }]) => [name, changed.get(name) ?? text]));
    return new Builder(texts, (name) => changed.get(name) ?? this.options.read?.(name));
  }

  private difference(before: Build, after: Build): string | undefined {
    try {
      const [wanted = [], actual = []] = [before, after].map(
        ({ resources }) =>
          convertObjects(
            resources.map(({ object }) => object),
            this.options,
          ).objects,
      );
      const odd = [...wanted, ...actual].find(
        (one) => ![wanted, actual].every((all) => all.some((other) => sameBehaviour(one, other))),
      );
      return odd && `${String(odd.kind)} ${nameOf(odd)} would differ`;
    } catch (error) {
      if (error instanceof Refusal) return error.message.split('\n')[0]?.replace(/\.$/, '');
      throw error;
    }
  }

  private convertOne({ patch, before, after = before }: Build['steps'][number]): void {
    const { document, overlay, target, entry } = patch;
    if (target) this.set(overlay.document, [...entry, 'target'], this.retargeted(target, before));
    if (
      this.options.to === 'v1' &&
      POOL_KUBELET_PATHS.some((path) => !sameJson(valueAt(before, path), valueAt(after, path)))
    ) {
      const remedy =
        'Remove them from the patch, convert, and set them in a patch of the class before you apply anything.';
      return this.refuse(
        patch,
        `this patch changes the kubelet settings of ${nameOf(before)}, which v1 keeps in the EC2NodeClass. ${remedy}`,
      );
    }
    const [from, to] = [before, after].map((object) => this.alone(object, patch));
    if (!document || !from || !to) return;
    const effect = { kind: String(before.kind), before: from, after: to };
    // `after` is `before` itself for a patch that deletes its object or fails.
    const value = after === before ? document.value : convertPatch(document.value, effect, this.options.to);
    this.store(patch, document, value, to);
  }

  private store(
    { overlay, source }: Patch,
    document: YamlDocument,
    value: unknown,
    { apiVersion, kind }: JsonObject,
  ): void {
    const hasOldType = isObject(value) && isOld(value, this.options.to);
    if (!this.values.has(document)) this.values.set(document, hasOldType ? { ...value, apiVersion, kind } : value);
    if (typeof source === 'string') return;
    const siblings = this.builder.patchesOf(overlay).filter((other) => sameJson(other.source, source));
    const parts = readEmbedded(overlay.document, source).map(
      (part) => siblings.find((other) => other.document?.firstLine === part.firstLine)?.document ?? part,
    );
    this.set(overlay.document, source, this.joined(parts));
  }

  /** One object converted without the others, and so without the kubelet settings that would move to its class. */
  private alone(object: JsonObject, patch: Patch): JsonObject | undefined {
    const moving =
      this.options.to === 'v1' ? [...POOL_KUBELET_PATHS, ['metadata', 'annotations', KUBELET_ANNOTATION]] : [];
    const present = moving.filter((path) => valueAt(object, path) !== undefined);
    try {
      const bare = present.reduce<unknown>((rest, path) => withValue(rest, path, undefined), object) as JsonObject;
      return convertObjects([bare], this.options).objects[0];
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.refuse(
        patch,
        `an object that this patch reads or makes cannot be converted. ${error.message.split('\n')[0]}`,
      );
      return undefined;
    }
  }

  private retargeted(selector: JsonObject, object: JsonObject): JsonObject {
    const { version, kind } = selector;
    const newKind =
      typeof kind === 'string' ? kind.replace(/Provisioner|AWSNodeTemplate/g, (old) => NEW_KINDS[old] ?? old) : kind;
    const isExact = typeof version === 'string' && String(object.apiVersion).endsWith(`/${version}`);
    return { ...selector, version: isExact ? this.options.to : version, kind: newKind };
  }

  private namesOldType({ group, version, kind }: JsonObject): boolean {
    const isKarpenters =
      /^karpenter\./.test(String(group)) ||
      (!group && /^(Provisioner|AWSNodeTemplate|EC2NodeClass)$/.test(String(kind)));
    const isOldVersion = /^v1alpha[15]$/.test(String(version)) || (version === 'v1beta1' && this.options.to === 'v1');
    return isKarpenters && kind !== 'NodeOverlay' && (isOldVersion || Object.hasOwn(NEW_KINDS, String(kind)));
  }

  /** Replacements, variables and transformers also name kinds and fields. */
  private convertOtherFields({ overlays, resources }: Build): void {
    const old = resources.filter(({ object }) => isOld(object, this.options.to));
    if (old.length === 0) return;
    for (const overlay of overlays) {
      const { document, folder } = overlay;
      listAt(overlay, 'replacements').forEach((item, index) => {
        const file = valueAt(item, ['path']);
        const held = typeof file === 'string' ? this.builder.documents(posix.join(folder, file)) : undefined;
        if (!held) return this.convertReplacement(document, [...overlay.path, 'replacements', index], old);
        this.patchFiles.add(held[0]?.file);
        for (const one of held) {
          for (const path of Array.isArray(one.value) ? one.value.map((_, at) => [at]) : [[]])
            this.convertReplacement(one, path, old);
        }
      });
      for (const field of ['vars', 'transformers', 'configurations']) {
        const texts = listAt(overlay, field).map((item) =>
          JSON.stringify([
            item,
            typeof item === 'string' && this.builder.documents(posix.join(folder, item))?.map(({ value }) => value),
          ]),
        );
        if (!old.some(({ object }) => texts.join().includes(String(object.kind)))) continue;
        this.refusals.add(
          `${locate(document, [field])}: its ${field} name a Karpenter kind, and their effect cannot be checked. ${BY_HAND}`,
        );
      }
    }
  }

  private convertReplacement(document: InputDocument, path: YamlPath, old: Build['resources']): void {
    for (const [selectorPath, fieldsPath] of selectorsOf(valueAt(document.value, path), path)) {
      const [selector, fields] = [valueAt(document.value, selectorPath), valueAt(document.value, fieldsPath)];
      const object =
        isObject(selector) && old.find((resource) => selects({ ...selector, name: undefined }, resource))?.object;
      if (!object) continue;
      this.set(document, selectorPath, this.retargeted(selector, object));
      const converted = ([fields ?? []].flat() as string[]).map((field) =>
        this.convertField(String(field), object, locate(document, fieldsPath)),
      );
      if (fields) this.set(document, fieldsPath, Array.isArray(fields) ? converted : converted[0]);
    }
  }

  private convertField(field: string, object: JsonObject, place: string): string {
    const kind = String(object.kind);
    const path = convertedPath(kind, field.split('.'), this.options.to);
    const isCarried =
      path[0] === 'metadata' ||
      carriedField(NEW_KINDS[kind] ?? kind, path) ||
      path.join('.').endsWith('nodeClassRef.name');
    if (!isCarried)
      this.refusals.add(`${place}: a replacement uses ${field}, whose value the conversion changes. ${BY_HAND}`);
    return path.join('.');
  }

  private set(document: YamlDocument, path: YamlPath, value: unknown): void {
    this.values.set(document, withValue(this.values.get(document) ?? document.value, path, value));
  }

  private joined(documents: YamlDocument[]): string {
    const textOf = (document: YamlDocument): string => {
      const value = this.values.get(document) ?? document.value;
      if (!isJson(document) || sameJson(value, document.value))
        return rewriteDocument(document, value, { moves: MOVED_FIELDS });
      return `${JSON.stringify(value, null, /\n([ \t]+)\S/.exec(document.text)?.[1])}\n`;
    };
    return documents.map((document) => document.separator + textOf(document)).join('');
  }

  private texts(): Map<string, string> {
    const changed = [...this.values].filter(
      ([document, value]) => 'file' in document && !sameJson(document.value, value),
    );
    const names = new Set(changed.map(([document]) => (document as InputDocument).file));
    return new Map(
      [...names].map((name) => [this.files.get(name)?.name ?? name, this.joined(this.builder.documents(name) ?? [])]),
    );
  }

  private refuse({ overlay, entry }: Patch, message: string): void {
    this.refusals.add(`${locate(overlay.document, entry)}: ${message}`);
  }

  private throwRefusals(): void {
    if (this.refusals.size > 0) throw new Refusal([...this.refusals].join('\n'));
  }
}

/** Each selector of a replacement, with the place of the field paths that go with it. */
function selectorsOf(replacement: unknown, path: YamlPath): [selector: YamlPath, fields: YamlPath][] {
  const itemsAt = (list: YamlPath): YamlPath[] => {
    const items = valueAt(replacement, list);
    return Array.isArray(items) ? items.map((_, index) => [...list, index]) : [];
  };
  const pair = (selector: YamlPath, fields: YamlPath): [YamlPath, YamlPath] => [
    [...path, ...selector],
    [...path, ...fields],
  ];
  const targets = itemsAt(['targets']).flatMap((target) => [
    pair([...target, 'select'], [...target, 'fieldPaths']),
    ...itemsAt([...target, 'reject']).map((rejected) => pair(rejected, [...rejected, 'fieldPaths'])),
  ]);
  return [pair(['source'], ['source', 'fieldPath']), ...targets];
}
