// Changes the node image of a class in a checkout. A wrong guess would replace nodes that nothing holds, so it makes none.
import { posix } from 'node:path';
import { aliasOfClass } from '../../karpenter/images/alias.ts';
import { NODE_CLASS } from '../../karpenter/names.ts';
import type { ClassEdit } from '../../karpenter/owners/edits.ts';
import { keysOfBoth } from '../../karpenter/values/tree.ts';
import { isObject, sameJson, valueAt } from '../../lib/json.ts';
import type { YamlPath } from '../../lib/yaml/index.ts';
import { CannotEdit, type Checkout } from '../checkout.ts';
import { placesNear } from '../declared-values.ts';
import { hasReference, templatedParts, unmask } from '../masks.ts';
import { isKustomization } from '../objects/kustomize.ts';
import { documentsMatching, Place } from '../place.ts';
import type { PoolResult } from '../pools.ts';
import { nameOfObject, patchedAt, patchesOf } from '../related-files.ts';

export interface ClusterFiles {
  /** The file may be for this cluster. */
  isOurs: (file: string) => boolean;
  /** It is for no other install of the checkout. */
  isOursAlone: (file: string) => boolean;
}

/** One value of a class's spec that changes. Undefined stands for one that is not set. */
interface FieldEdit {
  path: YamlPath;
  before: unknown;
  after: unknown;
}

const ALIAS_PATH = ['amiSelectorTerms', 0, 'alias'];

/** Each class is edited in whole or not at all: the new image with the old user data may never join the cluster. */
export async function changeClasses(checkout: Checkout, edits: ClassEdit[], files: ClusterFiles): Promise<PoolResult> {
  const result: PoolResult = { notes: [], remaining: [] };
  for (const edit of edits) {
    const pins = [edit.before, edit.after].flatMap((spec) => aliasOfClass(spec)?.split('@')[1] ?? []);
    const editor = new ClassEditor(checkout, edit, files, await placesNear(checkout, [NODE_CLASS.kind, ...pins]));
    const reason = checkout.attempt(() => editor.edit());
    if (reason === undefined) result.notes.push(...editor.notes);
    else
      result.remaining.push(
        `${NODE_CLASS.kind} ${edit.name}: ${byHand(edit)} It was not done, because ${reason}.${unreadClasses(checkout)}`,
      );
  }
  return result;
}

function unreadClasses(checkout: Checkout): string {
  const unread = checkout.unread.filter(({ file }) => checkout.read(file).includes(NODE_CLASS.kind)).slice(0, 3);
  return unread.map(({ file, line = 1, reason }) => ` ${file}:${line}: ${reason}`).join('');
}

/** The image comes first, since where it is written says where the rest belongs. */
function fieldEditsOf({ before, after }: ClassEdit): FieldEdit[] {
  const between = (path: YamlPath): FieldEdit[] => {
    const [old, next] = [valueAt(before, path), valueAt(after, path)];
    if (sameJson(old, next)) return [];
    if (isObject(old) && isObject(next)) return keysOfBoth(old, next).flatMap((key) => between([...path, key]));
    const isAlias = path[0] === ALIAS_PATH[0] && path.length === 1 && aliasOfClass(before) && aliasOfClass(after);
    return isAlias ? between(ALIAS_PATH) : [{ path, before: old, after: next }];
  };
  const isImage = ({ path }: FieldEdit): number => Number(path[0] === ALIAS_PATH[0]);
  return between([]).toSorted((a, b) => isImage(b) - isImage(a));
}

function labelOf({ path }: FieldEdit): string {
  return sameJson(path, ALIAS_PATH) ? 'the alias' : ['spec', ...path].join('.');
}

function byHand(edit: ClassEdit): string {
  const words = fieldEditsOf(edit).map((field) => {
    if (field.after === undefined) return `remove ${labelOf(field)}`;
    if (field.path[0] === 'userData') return 'set spec.userData to the text that `status --changes` prints';
    const from = field.before === undefined ? '' : ` from ${JSON.stringify(field.before)}`;
    return `set ${labelOf(field)}${from} to ${JSON.stringify(field.after)}`;
  });
  return `In one commit, ${words.join(', and ')}.`;
}

class ClassEditor {
  readonly notes: string[] = [];
  private readonly checkout: Checkout;
  private readonly change: ClassEdit;
  private readonly files: ClusterFiles;
  private readonly places: Place[];
  /** The objects with the class's kind and name, whole or as patches, of any cluster. */
  private readonly declarations: Place[];
  /** Where the image is written, once that is found. */
  private image: Place | undefined;

  constructor(checkout: Checkout, change: ClassEdit, files: ClusterFiles, places: Place[]) {
    this.checkout = checkout;
    this.change = change;
    this.files = files;
    this.places = places;
    this.declarations = places.filter(
      (place) => place.map.kind === NODE_CLASS.kind && place.map.spec && nameOfObject(place) === change.name,
    );
  }

  edit(): void {
    for (const field of fieldEditsOf(this.change)) {
      const [place, value] = this.placeOf(field);
      this.image ??= place;
      if (sameJson(place.value, value)) continue;
      this.refuseShared(place);
      write(place, field, value);
    }
  }

  /** Also gives what to write there, which is only the version where a template adds the family. */
  private placeOf(field: FieldEdit): [Place, unknown] {
    const written = this.writtenAt(field);
    const place = this.plainAmong(written, field);
    if (place) return [place, field.after];
    const isComputed = written.some(({ value }) => hasReference(value) || isEmptyOrTemplate(value));
    if (written.length > 0 && !isComputed) {
      throw new CannotEdit(`${labelOf(field)} at ${listed(written)} is not what the cluster has`);
    }
    if (sameJson(field.path, ALIAS_PATH)) return this.aliasByText(field, written);
    if (written.length === 0 && [field.before, field.after].includes(undefined)) {
      return [this.declarationToAddTo(field).at('spec', ...field.path), field.after];
    }
    return [this.besideImage(field), field.after];
  }

  /** Where this cluster's declarations and kustomize patches set the field. A patch hides what it patches. */
  private writtenAt({ path }: FieldEdit): Place[] {
    const ours = (places: Place[]): Place[] =>
      distinct(places).filter(({ file, value }) => value !== undefined && this.files.isOurs(file));
    const whole = this.declarations.filter(isWhole);
    const patched = whole.flatMap((object) =>
      object.path.length > 0 ? [] : patchedAt(patchesOf(this.checkout, object, whole), object.at('spec', ...path)),
    );
    const partial = this.declarations.filter((object) => !isWhole(object)).map((object) => object.at('spec', ...path));
    const patches = ours([...patched, ...partial]);
    for (const object of patches.length > 0 ? whole : []) this.refuseUnknownOverlay(object);
    return patches.length > 0 ? patches : ours(whole.map((object) => object.at('spec', ...path)));
  }

  private plainAmong(places: Place[], field: FieldEdit): Place | undefined {
    const found = places.filter(({ value }) => sameJson(value, field.before) || sameJson(value, field.after));
    if (found.length > 1) throw ambiguous(field, found);
    return found[0];
  }

  /** For an alias that comes from a value or a variable, or a class that a chart makes. */
  private aliasByText(field: FieldEdit, written: Place[]): [Place, unknown] {
    const family = /^\w+@(?=\$\{)/.exec(written[0]?.text ?? '')?.[0] ?? '';
    const [before, after] = [String(field.before), String(field.after)];
    if (!before.startsWith(family) || !after.startsWith(family)) {
      throw new CannotEdit(`the family is fixed at ${listed(written)}, and the version is filled in later`);
    }
    const aliasAt = ({ text = '' }: Place): string => family + text;
    const place = this.onlyHolder(field, aliasAt);
    if (aliasAt(place) === before) {
      this.notes.push(
        `${String(place)}: The alias was found by its text. Check that no other cluster reads this value.`,
      );
    }
    return [place, after.slice(family.length)];
  }

  private onlyHolder(field: FieldEdit, aliasAt: (place: Place) => string): Place {
    const { name, otherAliases } = this.change;
    const holders = this.places
      .filter((place) => [field.before, field.after].includes(aliasAt(place)))
      .filter((place) => this.files.isOurs(place.file) && !this.isOfAnother(place));
    const named = holders.filter((place) => isUnderName(place, name));
    const own = named.length > 0 ? named : holders.filter((place) => !otherAliases.includes(aliasAt(place)));
    if (own.length > 1) throw ambiguous(field, own);
    if (own[0]) return own[0];
    throw new CannotEdit(
      holders.length > 0
        ? `the value at ${listed(holders)} may also be that of another class, which must not change`
        : `${String(field.before)} is not written out for a class of that name, in this cluster's part of the checkout`,
    );
  }

  /** It is in a class that has another name. */
  private isOfAnother(place: Place): boolean {
    return ancestorsOf(place).some((above) => {
      const name = above.map.kind === NODE_CLASS.kind ? nameOfObject(above) : '';
      return name !== '' && name !== this.change.name && !hasReference(name);
    });
  }

  /** A new field goes beside the image, so that an overlay's stays in that overlay. */
  private declarationToAddTo(field: FieldEdit): Place {
    const holder = this.declarations.find(({ id }) => this.image?.id.startsWith(`${id}/`));
    const [only, second] = holder ? [holder] : this.declarations.filter(({ file }) => this.files.isOurs(file));
    if (!only || second) throw new CannotEdit(`no one manifest of the class can take ${labelOf(field)}`);
    return only;
  }

  /** A chart's values often have the spec's own keys. */
  private besideImage(field: FieldEdit): Place {
    const keyOf = (path: YamlPath): string => String(path.at(-1)).replace(/[_-]/g, '').toLowerCase();
    const { image } = this;
    const depth = image?.path.includes('amiSelectorTerms') ? ALIAS_PATH.length : 1;
    const parent = image && new Place(image.tree, image.path.slice(0, -depth));
    const siblings = Object.keys(parent?.map ?? {}).flatMap((key) => parent?.at(key) ?? []);
    const named = siblings.filter(({ path }) => field.path.length === 1 && keyOf(path) === keyOf(field.path));
    const place = field.after === undefined ? undefined : this.plainAmong(named, field);
    if (!place) throw new CannotEdit(`${labelOf(field)} is not written out as the cluster has it`);
    return place;
  }

  private refuseShared(place: Place): void {
    if (this.files.isOursAlone(place.file) && overlaysOf(this.checkout, place.file).length < 2) return;
    throw new CannotEdit(
      `${String(place)} may serve other clusters too, whose nodes nothing holds. Set it for this cluster alone`,
    );
  }

  private refuseUnknownOverlay(base: Place): void {
    const overlays = overlaysOf(this.checkout, base.file).filter((file) => this.files.isOurs(file));
    if (overlays.length < 2) return;
    throw new CannotEdit(`${overlays.join(' and ')} all use ${base.file}. Give this cluster's folder with --path`);
  }
}

function write(place: Place, field: FieldEdit, value: unknown): void {
  const addedLines = typeof value === 'string' ? value.split('\n').filter((line) => !place.text?.includes(line)) : [];
  if (addedLines.some((line) => /[$%]\{|\{\{/.test(line))) {
    throw new CannotEdit(`${labelOf(field)} holds text that a template could take for an expression`);
  }
  const isReplaced = place.value !== undefined && value !== undefined;
  const templated = templatedParts(place.tree.source());
  place.set(value);
  if (!isReplaced && !sameJson(templatedParts(place.tree.source()), templated)) {
    throw new CannotEdit(`a template decides what is around ${labelOf(field)} in ${place.file}`);
  }
}

/** A patch sets only some fields, and these two are required. */
function isWhole(object: Place): boolean {
  const { subnetSelectorTerms, securityGroupSelectorTerms } = object.at('spec').map;
  return subnetSelectorTerms !== undefined && securityGroupSelectorTerms !== undefined;
}

/** A line of a template that prints a whole value leaves its key empty. */
function isEmptyOrTemplate(value: unknown): boolean {
  return value === null || value === '' || (typeof value === 'string' && unmask(value) !== value);
}

function ancestorsOf({ tree, path }: Place): Place[] {
  return path.map((_step, end) => new Place(tree, path.slice(0, end)));
}

/** As in `nodeClasses.gpu.alias`, or in a list's entry that has `name: gpu`. Terraform's `default` is no name. */
function isUnderName(place: Place, name: string): boolean {
  const keys = String(place.path[0]).startsWith('variable.') ? place.path.slice(3) : place.path;
  return keys.includes(name) || ancestorsOf(place).some((above) => above.path.length > 0 && above.map.name === name);
}

/** The kustomizations of other folders that include a file, or its folder. */
function overlaysOf(checkout: Checkout, file: string): string[] {
  const folder = posix.dirname(file);
  const others = checkout.paths.filter((path) => isKustomization(path) && !file.startsWith(`${posix.dirname(path)}/`));
  const includes = (document: Place): boolean =>
    ['resources', 'bases', 'components']
      .flatMap((key) => document.at(key).items)
      .map(({ text = '' }) => posix.join(posix.dirname(document.file), text, '.').replace(/\/$/, ''))
      .some((path) => path === file || `${folder}/`.startsWith(`${path}/`));
  return documentsMatching(checkout, /\.\.\//, others)
    .filter(includes)
    .map((document) => document.file);
}

function distinct(places: Place[]): Place[] {
  return [...new Map(places.map((place) => [place.id, place])).values()];
}

function listed(places: Place[]): string {
  return places.slice(0, 5).map(String).join(' and ');
}

function ambiguous(field: FieldEdit, places: Place[]): CannotEdit {
  return new CannotEdit(`${labelOf(field)} could be the one at ${listed(places).replaceAll(' and ', ' or ')}`);
}
