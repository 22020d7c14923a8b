import semver from 'semver';
import { isObject, type JsonObject } from '../../../lib/json.ts';
import { isImage } from '../../image.ts';
import { NEWEST_RELEASE } from '../../releases.ts';
import { EVERY_KEY, type Chart } from '../chart.ts';
import { KEY_ROWS, LITTER } from '../data/keys.ts';
import { CARRIED, GATES, OLD_SPELLINGS } from '../data/settings.ts';
import { isBlank, keyOf, sameInEffect, valueOf, type Values } from '../tree.ts';
import type { Translation } from './translation.ts';

/** Maps that templates reach into, deepest first. A null there fails the render; `affinity` alone is guarded. */
const SECTIONS = [...new Set(EVERY_KEY.flatMap(sectionsAbove))]
  .filter((key) => key !== 'affinity')
  .sort()
  .reverse();

function sectionsAbove(key: string): string[] {
  const parts = key.split('.');
  return parts.slice(1).map((_, index) => parts.slice(0, index + 1).join('.'));
}

export function isCarried(key: string): boolean {
  return CARRIED.some((carried) => key === carried || key.startsWith(`${carried}.`));
}

/** The first key that holds a scalar or a list where every chart has a map. Helm cannot render such values. */
export function misshapenKey(values: Values): string | undefined {
  return SECTIONS.find((key) => !isImage(key) && !isBlank(valueOf(values, key)) && !isObject(valueOf(values, key)));
}

/** Removes what says nothing, yet can break a later chart: empty sections, empty gates and Helm's own headings. */
export function removeBlanks(translation: Translation): void {
  for (const key of LITTER) if (isBlank(translation.get(key))) translation.remove(key);
  for (const key of EVERY_KEY.filter((known) => known.startsWith(`${GATES}.`))) {
    if (translation.get(key) !== null && translation.get(key) !== '') continue;
    translation.remove(key);
    translation.note('rewritten', key, 'is empty, which stops the controller from starting, so it is removed.');
  }
  for (const key of SECTIONS) if (isBlank(translation.get(key))) translation.remove(key);
}

/**
 * Removes the keys of other releases. One that only the target reads would otherwise take effect unasked, in the middle
 * of an upgrade. One that only charts after the target read is left alone.
 */
export function removeDormantKeys(translation: Translation): void {
  const { source, target } = translation;
  for (const key of EVERY_KEY) {
    const value = translation.get(key);
    if (value === undefined || source.reads(key) || isCarried(key) || isImage(key)) continue;
    if (isStillToCome(key, target) || isOnlyClusterName(key, translation)) continue;
    translation.remove(key);
    const wasADefault = KEY_ROWS.some((row) => key in row.defaults && sameInEffect(row.defaults[key], value));
    if (!wasADefault) noteDormant(translation, key);
  }
}

function noteDormant(translation: Translation, key: string): void {
  const { source, target } = translation;
  const old = OLD_SPELLINGS[key];
  const isSetAlready = old !== undefined && translation.get(old) !== undefined;
  const advice = target.reads(key) ? ` Set it again if ${target.version} should act on it.` : hintFor(key, target);
  const predicate = `has no effect in ${source.version}, so it is removed.`;
  translation.note('ignored', key, isSetAlready ? predicate : predicate + advice);
}

function isStillToCome(key: string, target: Chart): boolean {
  return KEY_ROWS.every((row) => !(key in row.defaults) || semver.ltr(target.version, row.charts));
}

/** No controller runs without a cluster name, so there is no behaviour to keep by losing the only one. */
function isOnlyClusterName(key: string, translation: Translation): boolean {
  return (
    key === 'settings.clusterName' && translation.target.reads(key) && !translation.get('settings.aws.clusterName')
  );
}

/** Helm passes over an unknown key in silence. */
export function noteUnreadKeys(translation: Translation): void {
  const { target } = translation;
  const chart = semver.gt(target.version, NEWEST_RELEASE) ? `${NEWEST_RELEASE}, the newest known` : target.version;
  // Helm gives `global` to every chart.
  const { global: _global, ...own } = translation.values;
  for (const key of unreadKeys(own, [], target)) {
    translation.note('ignored', key, `is ignored by chart ${chart}.${hintFor(key, target)}`);
  }
}

function unreadKeys(map: JsonObject, above: readonly string[], chart: Chart): string[] {
  return Object.entries(map).flatMap(([name, value]) => {
    const key = keyOf([...above, name]);
    if (chart.reads(key)) return [];
    if (!SECTIONS.includes(key) && key !== 'affinity') return [key];
    if (isObject(value)) return unreadKeys(value, [...above, name], chart);
    return isBlank(value) ? [] : [key];
  });
}

/** Names the key that was most likely meant: one of the same name elsewhere, or a neighbour spelt much like it. */
function hintFor(key: string, chart: Chart): string {
  const name = lastName(key);
  const section = key.split('.').slice(0, -1).join('.');
  const respelt = Object.entries(OLD_SPELLINGS).find(([, old]) => lastName(old) === name)?.[0];
  const neighbours = chart.namesBelow(section).map((other) => (section ? `${section}.${other}` : other));
  const namesakes = [...chart.defaults.keys()].filter((other) => lastName(other) === name);
  const meant =
    (respelt !== undefined && chart.reads(respelt) ? respelt : undefined) ??
    neighbours.find((other) => isOneSlipApart(lastName(other), name)) ??
    (namesakes.length === 1 && name !== 'enabled' ? namesakes[0] : undefined);
  return meant === undefined || meant === key ? '' : ` Did you mean ${meant}?`;
}

function lastName(key: string): string {
  return key.slice(key.lastIndexOf('.') + 1).toLowerCase();
}

/** True when the words differ only in a stretch of at most two letters. */
function isOneSlipApart(a: string, b: string): boolean {
  const shorter = Math.min(a.length, b.length);
  let [head, tail] = [0, 0];
  while (head < shorter && a[head] === b[head]) head += 1;
  while (head + tail < shorter && a.at(-1 - tail) === b.at(-1 - tail)) tail += 1;
  return shorter > 3 && Math.max(a.length, b.length) - head - tail <= 2;
}
