import { convertedPath } from '../../karpenter/conversion/index.ts';
import { canonicalJson, isObject, mergePatchBetween, sameJson, valueAt, type JsonObject } from '../../lib/json.ts';
import { withValue, type YamlPath } from '../../lib/yaml/index.ts';

/** One object before and after a patch, each converted by itself. */
export interface PatchEffect {
  /** The kind before it was converted. */
  kind: string;
  before: JsonObject;
  after: JsonObject;
}

/** Applies a list of JSON patch operations, or a merge patch, as Kustomize does. Undefined if that would fail. */
export function applyPatch(object: JsonObject, patch: unknown): JsonObject | undefined {
  if (Array.isArray(patch))
    return patch.reduce<JsonObject | undefined>((state, one) => state && applyOperation(state, one), object);
  if (!isObject(patch)) return undefined;
  // A patch that has a target never renames it.
  const { apiVersion, kind, ...rest } = withValue(patch, ['metadata', 'name'], undefined) as JsonObject;
  return merged(object, rest) as JsonObject;
}

/** Kustomize has no schema for these kinds, so it replaces every list whole. */
function merged(value: unknown, patch: unknown): unknown {
  if (!isObject(patch)) return patch ?? undefined;
  const { $patch: directive, ...fields } = patch;
  if (directive === 'delete') return undefined;
  const start = isObject(value) && directive !== 'replace' ? value : {};
  return Object.entries(fields).reduce<unknown>(
    (map, [key, field]) => withValue(map, [key], merged(valueAt(map, [key]), field)),
    start,
  );
}

function applyOperation(object: JsonObject, operation: unknown): JsonObject | undefined {
  const { op, path: pointer, from, value } = Object(operation) as JsonObject;
  if (op === 'test') return sameJson(valueAt(object, pathIn(object, pointer)), value) ? object : undefined;
  if (op !== 'move' && op !== 'copy')
    return changed(object, op, pathIn(object, pointer), value) as JsonObject | undefined;
  const rest = op === 'move' ? applyOperation(object, { op: 'remove', path: from }) : object;
  return rest && applyOperation(rest, { op: 'add', path: pointer, value: valueAt(object, pathIn(object, from)) });
}

/** Unlike the standard, Kustomize lets `replace` add a key. */
function changed(object: JsonObject, op: unknown, path: YamlPath, value: unknown): unknown {
  const parent = valueAt(object, path.slice(0, -1));
  if (op === 'add' && Array.isArray(parent))
    return withValue(object, path.slice(0, -1), parent.toSpliced(Number(path.at(-1)), 0, value));
  const isPossible = valueAt(object, path) !== undefined || (op !== 'remove' && isObject(parent));
  return isPossible ? withValue(object, path, op === 'remove' ? undefined : value) : undefined;
}

function stepsOf(pointer: unknown): string[] {
  return String(pointer)
    .split('/')
    .slice(1)
    .map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'));
}

function pathIn(object: unknown, pointer: unknown): YamlPath {
  return stepsOf(pointer).reduce<YamlPath>((path, step) => {
    const parent = valueAt(object, path);
    return [...path, Array.isArray(parent) ? (step === '-' ? parent.length : Number(step)) : step];
  }, []);
}

function pointerTo(path: YamlPath): string {
  return path.map((step) => `/${String(step).replaceAll('~', '~0').replaceAll('/', '~1')}`).join('');
}

/** The order of a pool's requirements means nothing. */
export function sameBehaviour(a: unknown, b: unknown): boolean {
  const path = ['spec', 'template', 'spec', 'requirements'];
  const sorted = (object: unknown): unknown => {
    const requirements = valueAt(object, path);
    return Array.isArray(requirements) ? withValue(object, path, requirements.map(canonicalJson).sort()) : object;
  };
  return sameJson(sorted(a), sorted(b));
}

/** A patch with the same effect on the converted object. It sets what the old one set, and what else it must. */
export function convertPatch(patch: unknown, effect: PatchEffect, to: 'v1' | 'v1beta1'): unknown {
  const pathOf = (path: YamlPath): YamlPath => convertedPath(effect.kind, path, to);
  if (Array.isArray(patch)) return convertOperations(patch as JsonObject[], effect, pathOf);
  const { before, after } = effect;
  // A merge patch replaces a list whole.
  const stated = leavesOf(valueAt(patch, ['spec']), ['spec'])
    .map(pathOf)
    .map((path) => (path.includes(0) ? path.slice(0, path.indexOf(0)) : path));
  const kept = stated.filter((path) => valueAt(after, path) !== undefined);
  const fields = kept.reduce<unknown>((result, path) => withValue(result, path, valueAt(after, path)), {});
  const changes = mergePatchBetween(before.spec, after.spec);
  const whole = leavesOf(changes, []).reduce(
    (result, path) => withValue(result, ['spec', ...path], valueAt(changes, path)),
    fields,
  );
  return { ...(patch as JsonObject), spec: valueAt(whole, ['spec']) };
}

function convertOperations(
  operations: JsonObject[],
  { before, after }: PatchEffect,
  pathOf: (path: YamlPath) => YamlPath,
): unknown {
  const moved = (pointer: unknown): string => pointerTo(pathOf(stepsOf(pointer)));
  let state = before;
  const kept = operations.flatMap((old) => {
    const operation: JsonObject = {
      ...old,
      path: moved(old.path),
      ...(old.from !== undefined && { from: moved(old.from) }),
    };
    const path = pathIn(state, operation.path);
    const setsField = path.every((step) => typeof step === 'string') && /^(add|replace)$/.test(String(old.op));
    // A field that later operations go on to change keeps its first value.
    const isFinal = setsField && !operations.some((other) => String(other.path).startsWith(`${String(old.path)}/`));
    if (isFinal) operation.value = valueAt(after, path);
    const next = isFinal && operation.value === undefined ? undefined : applyOperation(state, operation);
    state = next ?? state;
    return next ? [operation] : [];
  });
  if (sameBehaviour(state, after)) return kept;
  const missing = operationsBetween(state, after, []);
  const isOverwritten = ({ path }: JsonObject): boolean =>
    missing.some((other) => other.op === 'add' && `${String(path)}/`.startsWith(`${String(other.path)}/`));
  return [...kept.filter((operation) => !isOverwritten(operation)), ...missing];
}

function operationsBetween(before: unknown, after: unknown, path: YamlPath): JsonObject[] {
  if (sameJson(before, after)) return [];
  if (after === undefined) return [{ op: 'remove', path: pointerTo(path) }];
  if (!isObject(before) || !isObject(after)) return [{ op: 'add', path: pointerTo(path), value: after }];
  const keys = Object.keys({ ...before, ...after });
  return keys.flatMap((key) => operationsBetween(valueAt(before, [key]), valueAt(after, [key]), [...path, key]));
}

function leavesOf(value: unknown, path: YamlPath): YamlPath[] {
  if (value === undefined) return [];
  return isObject(value) ? Object.entries(value).flatMap(([key, item]) => leavesOf(item, [...path, key])) : [path];
}
