import { sameJson, valueAt, type JsonObject } from '../../lib/json.ts';
import { groupByKubelet, kubeletOf, specWithKubelet, type ClassUser, type KubeletGroup } from './kubelet-move.ts';
import { derivedMetadata } from './metadata.ts';
import { classNameOf, nameOf } from './names.ts';
import type { ConvertOptions, Draft } from './types.ts';

interface User extends ClassUser {
  pool: Draft;
}

const KUBELET = ['spec', 'template', 'spec', 'kubelet'];

/** Moves the pools' kubelet settings to their classes. A class that must be split is followed by its copies. */
export function placeKubelets(drafts: Draft[], inputs: JsonObject[], options: ConvertOptions): Draft[] {
  const classes = Map.groupBy(
    drafts.filter(({ kind }) => kind === 'EC2NodeClass'),
    ({ object }) => nameOf(object),
  );
  const pools = drafts.filter(({ kind, refused }) => kind === 'NodePool' && !refused);
  const poolsOf = Map.groupBy(pools, (pool) => classOf(pool, classes.get(classNameOf(pool.object)) ?? [], options));
  const referenced = [...classes.keys(), ...pools.map(({ object }) => classNameOf(object))];
  const copyOf = new Map<string, string>();
  return drafts.flatMap((draft) => {
    const users = (poolsOf.get(draft) ?? []).map((pool) => ({
      name: nameOf(pool.object),
      kubelet: pool.kubelet,
      nodes: options.poolsToRepoint?.includes(nameOf(pool.object)) === false ? 1 : 0,
      pool,
    }));
    if (draft.refused || users.every(({ kubelet }) => !kubelet)) return [draft];
    // Classes of one name are in different clusters, so their copies may share names too.
    const original = nameOf(draft.object);
    const others = [...copyOf].filter(([, source]) => source !== original).map(([name]) => name);
    const groups = groupByKubelet(draft.object, users, new Set([...referenced, ...others]));
    for (const { className } of groups) copyOf.set(className, original);
    return groups.map((group) => classFor(group, draft, inputs[draft.index] ?? {}));
  });
}

function classOf(pool: Draft, candidates: Draft[], { fileOf = () => '' }: ConvertOptions): Draft | undefined {
  const closeness = ({ index }: Draft): number => sharedFolders(fileOf(index), fileOf(pool.index));
  const [nearest, next] = candidates.toSorted((a, b) => closeness(b) - closeness(a));
  const isClear = nearest && (!next || closeness(next) < closeness(nearest));
  if (isClear) return nearest;
  if (Object.keys(pool.kubelet ?? {}).length > 0) {
    const cause = nearest
      ? `is defined more than once (${candidates.map(({ index }) => fileOf(index)).join(', ')}). Convert one cluster's files at a time.`
      : 'is not in the input. Convert both together: pass their directory, or -f once for each file.';
    const name = classNameOf(pool.object);
    pool.notes.refuse(KUBELET, `v1 keeps kubelet settings in the class, and EC2NodeClass ${name} ${cause}`);
  }
  return undefined;
}

function sharedFolders(a: string, b: string): number {
  const other = b.split(/[\\/]/);
  const difference = a.split(/[\\/]/).findIndex((part, index) => part !== other[index]);
  return difference < 0 ? other.length : difference;
}

function classFor({ className, kubelet, users }: KubeletGroup<User>, draft: Draft, input: JsonObject): Draft {
  const original = nameOf(draft.object);
  if (className === original && sameJson(kubelet, kubeletOf(draft.object))) return draft;
  const object: JsonObject = { ...draft.object, spec: specWithKubelet(draft.object, kubelet) };
  const result = { ...draft, object, kubeletFrom: users[0]?.pool.index };
  if (className === original) {
    const message = `its kubelet settings move to EC2NodeClass ${className}, where they apply to every pool of that class, including any that is not in this input.`;
    for (const { pool } of users) pool.notes.warn(KUBELET, message);
    warnOfOverridden(draft, kubelet);
    return result;
  }
  const uid = valueAt(input, ['metadata', 'uid']);
  object.metadata = derivedMetadata({ metadata: { ...(object.metadata as JsonObject), uid } }, className);
  for (const { pool } of users) {
    Object.assign(valueAt(pool.object, ['spec', 'template', 'spec', 'nodeClassRef']) as JsonObject, {
      name: className,
    });
    pool.notes.warn(
      KUBELET,
      `its kubelet settings differ from those of other pools of EC2NodeClass ${original}, so it gets a copy, ` +
        `${className}. The new reference drifts this pool's nodes, and they will be replaced.`,
    );
  }
  return result;
}

function warnOfOverridden({ object, notes }: Draft, kubelet: JsonObject): void {
  const lost = Object.entries(kubeletOf(object)).filter(([key, value]) => !sameJson(value, kubelet[key]));
  if (lost.length === 0) return;
  const list = lost.map(([key, value]) => `${key}: ${JSON.stringify(value)}`).join(', ');
  notes.warn(
    ['spec', 'kubelet'],
    `its own kubelet settings are replaced by those of its pools, which have overridden them whole until now. These had no effect, and are gone: ${list}. Adding one back drifts the nodes.`,
  );
}
