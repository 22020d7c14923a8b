import { Refusal } from '../../api/problem.ts';
import { canonicalJson, isObject, pickBy, sameJson, valueAt, type JsonObject } from '../../lib/json.ts';
import { derivedMetadata, withAnnotations } from './metadata.ts';
import { annotationOf, classNameOf, freeName, KUBELET_ANNOTATION, nameOf } from './names.ts';
import { kubeletSchema, withoutNulls } from './schemas.ts';

/** A copy of a class names its original and its pools, so that a move that was cut short ends as it began. */
export const SPLIT_FROM = 'karpenter-upgrade.dev/split-from';
const SPLIT_FOR = 'karpenter-upgrade.dev/split-for';

export interface KubeletMove {
  /** Create these first: a pool without the annotation may be leaving a class whose settings are about to change. */
  newClasses: JsonObject[];
  /** Each replaces the class's `spec.kubelet` whole. */
  classKubelets: { name: string; kubelet: JsonObject }[];
  /** Each loses the annotation, if it has one, and refers to `className`. A repointed pool's nodes drift. */
  pools: { name: string; className: string; repointed: boolean }[];
}

export interface ClassUser {
  name: string;
  /** The pool's own settings, which override the class's wholly. */
  kubelet: JsonObject | undefined;
  nodes?: number;
}

export interface KubeletGroup<User> {
  className: string;
  kubelet: JsonObject;
  users: User[];
}

/** Plans the move of kubelet settings from the pools' annotations to their classes, for v1 objects on 1.0. */
export function planKubeletMove(
  pools: JsonObject[],
  classes: JsonObject[],
  nodeCounts: Record<string, number> = {},
): KubeletMove {
  const move: KubeletMove = { newClasses: [], classKubelets: [], pools: [] };
  const taken = new Set(classes.map(nameOf));
  const refusals = pools.flatMap((pool) => refusalOf(pool, taken) ?? []);
  if (refusals.length > 0) throw new Refusal(refusals.join('\n'));
  const poolsOf = Map.groupBy(pools.toSorted(byName), classNameOf);
  for (const nodeClass of classes.toSorted(byName)) {
    const users = (poolsOf.get(nameOf(nodeClass)) ?? []).flatMap((pool) => {
      const name = nameOf(pool);
      const copy = classes.find((other) => isCopyFor(other, pool));
      if (copy) move.pools.push({ name, className: nameOf(copy), repointed: true });
      return copy ? [] : { name, kubelet: annotatedKubelet(pool), nodes: Number(valueAt(nodeCounts, [name]) ?? 0) };
    });
    for (const group of groupByKubelet(nodeClass, users, taken)) addGroup(move, nodeClass, group);
  }
  move.pools.sort((a, b) => Number(b.repointed) - Number(a.repointed) || compare(a.name, b.name));
  return move;
}

/** The node counts that `planKubeletMove` takes. */
export function countsByPool(nodes: { pool: string }[]): Record<string, number> {
  return Object.fromEntries([...Map.groupBy(nodes, ({ pool }) => pool)].map(([pool, { length }]) => [pool, length]));
}

/** A class's users by the settings that they run with. The first group keeps the class; the others get new names. */
export function groupByKubelet<User extends ClassUser>(
  nodeClass: JsonObject,
  users: User[],
  taken: Set<string>,
): KubeletGroup<User>[] {
  const present = kubeletOf(nodeClass);
  const sorted = users.toSorted((a, b) => compare(a.name, b.name));
  const groups = [...Map.groupBy(sorted, (user) => canonicalJson(withoutEmpty(user.kubelet ?? present))).values()].map(
    (members) => ({ kubelet: withoutEmpty(members[0]?.kubelet ?? present), users: members }),
  );
  const nodes = (group: { users: User[] }): number => group.users.reduce((sum, user) => sum + (user.nodes ?? 0), 0);
  const fits = (group: { kubelet: JsonObject }): number => Number(sameJson(group.kubelet, present));
  const [keeper] = groups.toSorted(
    (a, b) => nodes(b) - nodes(a) || fits(b) - fits(a) || b.users.length - a.users.length,
  );
  if (!keeper) return [];
  const leavers = groups
    .filter((group) => group !== keeper)
    .map((group) => {
      const className = freeName(`${nameOf(nodeClass)}-${group.users[0]?.name}`, taken);
      taken.add(className);
      return { ...group, className };
    });
  return [{ ...keeper, className: nameOf(nodeClass) }, ...leavers];
}

export function kubeletOf(nodeClass: JsonObject): JsonObject {
  const kubelet = valueAt(nodeClass, ['spec', 'kubelet']);
  return isObject(kubelet) ? withoutEmpty(kubelet) : {};
}

export function specWithKubelet(nodeClass: JsonObject, kubelet: JsonObject): JsonObject {
  const { kubelet: replaced, ...spec } = isObject(nodeClass.spec) ? nodeClass.spec : {};
  return structuredClone(Object.keys(kubelet).length > 0 ? { ...spec, kubelet } : spec);
}

/** The settings in a pool's annotation; undefined if there is none, or if Karpenter could not read it either. */
export function annotatedKubelet(pool: JsonObject): JsonObject | undefined {
  try {
    return kubeletSchema.parse(withoutNulls(JSON.parse(annotationOf(pool, KUBELET_ANNOTATION) ?? '')));
  } catch {
    return undefined;
  }
}

export const UNREADABLE_KUBELET = `its annotation ${KUBELET_ANNOTATION} is not JSON kubelet settings. Correct or remove it.`;

function refusalOf(pool: JsonObject, classNames: Set<string>): string | undefined {
  if (annotationOf(pool, KUBELET_ANNOTATION) === undefined) return undefined;
  if (!annotatedKubelet(pool)) return `NodePool ${nameOf(pool)}: ${UNREADABLE_KUBELET}`;
  if (classNames.has(classNameOf(pool))) return undefined;
  return (
    `NodePool ${nameOf(pool)}: its kubelet settings must move to EC2NodeClass ${classNameOf(pool)}, which does not ` +
    'exist. Create that class, or point the pool at another.'
  );
}

function isCopyFor(copy: JsonObject, pool: JsonObject): boolean {
  if (annotationOf(copy, SPLIT_FROM) !== classNameOf(pool)) return false;
  if (!annotationOf(copy, SPLIT_FOR)?.split(',').includes(nameOf(pool))) return false;
  const own = annotatedKubelet(pool);
  return !own || sameJson(withoutEmpty(own), kubeletOf(copy));
}

function addGroup(move: KubeletMove, nodeClass: JsonObject, group: KubeletGroup<ClassUser>): void {
  const { className, kubelet, users } = group;
  const repointed = className !== nameOf(nodeClass);
  if (repointed) {
    const marks = { [SPLIT_FROM]: nameOf(nodeClass), [SPLIT_FOR]: users.map(({ name }) => name).join(',') };
    const metadata = withAnnotations(derivedMetadata(nodeClass, className), marks);
    const { apiVersion, kind } = nodeClass;
    move.newClasses.push({ apiVersion, kind, metadata, spec: specWithKubelet(nodeClass, kubelet) });
  } else if (!sameJson(kubelet, kubeletOf(nodeClass))) move.classKubelets.push({ name: className, kubelet });
  const changed = users.filter((user) => repointed || user.kubelet !== undefined);
  move.pools.push(...changed.map(({ name }) => ({ name, className, repointed })));
}

/** Karpenter sees no difference between an empty map or list and none. */
function withoutEmpty(kubelet: JsonObject): JsonObject {
  const isEmpty = (value: unknown): boolean => typeof value === 'object' && Object.keys(value ?? {}).length === 0;
  return pickBy(kubelet, (value) => !isEmpty(value));
}

function byName(a: JsonObject, b: JsonObject): number {
  return compare(nameOf(a), nameOf(b));
}

function compare(a: string, b: string): number {
  return Number(a > b) - Number(a < b);
}
