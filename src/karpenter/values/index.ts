import { isObject, type JsonObject } from '../../lib/json.ts';
import { EVERY_KEY } from './chart.ts';
import { valueOf } from './tree.ts';

export { classSettingsOf, type ClassSettings } from './translate/settings.ts';
export { diffValues, mergeValues, type ValuesDiff } from './merge.ts';
export { rebuildValues } from './rebuild/index.ts';
export type { LiveInstall, RebuiltValues } from './rebuild/rebuild.ts';
export { translateValues, type TranslatedValues } from './translate/index.ts';
export type { ValueNote, ValueNoteKind } from './translate/translation.ts';
export { misshapenKey } from './translate/unread.ts';
export type { Values } from './tree.ts';

/** Deep enough for an ApplicationSet's `spec.template.spec.source.helm.valuesObject`. */
const DEEPEST = 6;
const TOP_NAMES = new Set(EVERY_KEY.map((key) => key.replace(/\..*/, '')));

interface Place {
  path: string[];
  map: JsonObject;
}

/**
 * Where Karpenter's values may lie in a file: at the top, under a wrapper chart's key, or inside a HelmRelease or an
 * Application. More than one path means that the file does not say which.
 */
export function findValues(root: JsonObject): string[][] {
  const places = placesIn({ path: [], map: root });
  const named = places.filter(({ path }) => path.at(-1) === 'karpenter');
  const withCluster = places.filter(({ map }) => valueOf(map, 'settings.clusterName') || valueOf(map, 'settings.aws'));
  const isTop = ({ path }: Place): boolean => path.length === 0;
  // Other charts have `replicas` and `affinity` too, so these count only when nothing surer is found.
  const bySureness = [
    withCluster.filter(isTop),
    withCluster.filter((place) => named.includes(place)),
    withCluster,
    named.filter(({ map }) => couldBeValues(map)),
    places.filter((place) => isTop(place) && couldBeValues(root)),
  ];
  return (bySureness.find((found) => found.length > 0) ?? []).map(({ path }) => path);
}

function couldBeValues(map: JsonObject): boolean {
  const names = Object.keys(map).filter((name) => name !== 'enabled');
  return names.length === 0 || names.some((name) => TOP_NAMES.has(name));
}

function placesIn(place: Place): Place[] {
  if (place.path.length === DEEPEST) return [place];
  const below = Object.entries(place.map).flatMap(([name, map]) =>
    isObject(map) ? placesIn({ path: [...place.path, name], map }) : [],
  );
  return [place, ...below];
}
