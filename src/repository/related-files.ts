import { posix } from 'node:path';
import { best, closeness, type Checkout } from './checkout.ts';
import { unmask } from './masks.ts';
import { documentsMatching, embeddedText, fileText, readableDocuments, type Place } from './place.ts';
import { asOverlay, type ValueSource } from './value-sources.ts';

/** The files that a path may name, where `{{ ... }}` and `*` stand for anything. */
export function filesLike(checkout: Checkout, pattern: string): string[] {
  const parts = unmask(pattern)
    .replace(/^\.?\//, '')
    .split(/(?:\{\{.*?\}\}|\*)+/);
  const [first = '', ...rest] = parts;
  if (rest.length === 0) return [checkout.find('.', first) ?? []].flat();
  const matches = (path: string): boolean => {
    const end = rest
      .slice(0, -1)
      .reduce(
        (at, part) => (at < 0 || !path.includes(part, at) ? -1 : path.indexOf(part, at) + part.length),
        first.length,
      );
    return end >= 0 && path.slice(end).endsWith(rest.at(-1) ?? '');
  };
  return checkout.paths.filter((path) => path.startsWith(first) && matches(path) && checkout.find('.', path) === path);
}

/** The Kubernetes objects of a kind, in the files that name Karpenter. */
export function objectsOfKind(checkout: Checkout, kind: string): Place[] {
  const pattern = new RegExp(`kind"?:\\s*["']?${kind}\\b`);
  return checkout.cached(`objects of kind ${kind}`, () =>
    documentsMatching(checkout, pattern).filter((document) => document.at('kind').text === kind),
  );
}

export function nameOfObject(object: Place): string {
  return object.at('metadata', 'name').text ?? '';
}

/** Where several environments each have an object of one name, a file means the nearest. */
export function nearestTo<T extends { file: string }>(file: string, candidates: readonly T[]): T[] {
  return best(candidates, (candidate) => closeness(file, candidate.file));
}

export interface Patches {
  /** Partial objects that kustomize merges in. */
  merged: Place[];
  /** Operations of JSON patches, each with a `path`. */
  operations: Place[];
}

/** What kustomizations, of kustomize or of Flux, change in an object. `peers` are the whole objects of its kind. */
export function patchesOf(checkout: Checkout, object: Place, peers: readonly Place[]): Patches {
  const [kind, name] = [object.at('kind').text ?? '', nameOfObject(object)];
  const owners = checkout.cached(`patches of ${kind} ${name}`, () => {
    const namesakes = peers.filter((peer) => nameOfObject(peer) === name);
    const claims = patchesNaming(checkout, kind, name, namesakes).flatMap((patch) =>
      nearestTo(patch.file, namesakes).map(({ id }) => ({ id, patch })),
    );
    return Map.groupBy(claims, ({ id }) => id);
  });
  const all = (owners.get(object.id) ?? []).map(({ patch }) => patch);
  return { merged: all.filter(({ value }) => !Array.isArray(value)), operations: all.flatMap(({ items }) => items) };
}

function patchesNaming(checkout: Checkout, kind: string, name: string, whole: readonly Place[]): Place[] {
  const targeted = documentsMatching(checkout, /^ *patches(Json6902)?:/m)
    .flatMap((document) => [document.at('patches'), document.at('patchesJson6902'), document.at('spec', 'patches')])
    .flatMap((list) => list.items)
    .flatMap((entry) => {
      const isTarget = (patch: Place): boolean =>
        (entry.at('target', 'kind').text ?? patch.at('kind').text) === kind &&
        (entry.at('target', 'name').text ?? nameOfObject(patch)) === name;
      return contentOf(checkout, entry).filter(isTarget);
    });
  const ids = new Set(whole.map(({ id }) => id));
  const inFiles = objectsOfKind(checkout, kind).filter((other) => nameOfObject(other) === name && !ids.has(other.id));
  return [...new Map([...targeted, ...inFiles].map((patch) => [patch.id, patch])).values()];
}

function contentOf(checkout: Checkout, entry: Place): Place[] {
  if (entry.at('patch').text) return readableDocuments(checkout, embeddedText(entry.at('patch')));
  const file = entry.at('target').value && checkout.find(posix.dirname(entry.file), entry.at('path').text ?? '');
  return typeof file === 'string' ? readableDocuments(checkout, fileText(checkout, file)) : [];
}

/** Where patches set the field at a path. */
export function patchedAt({ merged, operations }: Patches, field: Place): Place[] {
  const pointer = `/${field.path.join('/')}`;
  const set = operations.flatMap((operation) => {
    const path = operation.at('path').text ?? '';
    return `${pointer}/`.startsWith(`${path}/`)
      ? [operation.at('value', ...field.path.slice(path.split('/').length - 1))]
      : [];
  });
  return [...merged.map((patch) => patch.at(...field.path)), ...set].filter(({ value }) => value !== undefined);
}

/** The JSON patches that reach below a field. */
export function operationsBelow({ operations }: Patches, field: Place): Place[] {
  return operations.filter((operation) => operation.at('path').text?.startsWith(`/${field.path.join('/')}/`));
}

/** A patch of the values goes with the patch of the version in the same folder, and otherwise with the base. */
export function patchesFor(pin: Place, overrides: Place[], patched: ValueSource[]): ValueSource[] {
  const isBeside = (source: ValueSource, place: Place): boolean =>
    posix.dirname(source.file) === posix.dirname(place.file);
  if (overrides.includes(pin)) return patched.filter((source) => isBeside(source, pin));
  return patched.filter((source) => !overrides.some((place) => isBeside(source, place))).map(asOverlay);
}
