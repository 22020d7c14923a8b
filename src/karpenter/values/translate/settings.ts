import { isObject } from '../../../lib/json.ts';
import { isImage } from '../../image.ts';
import { Chart } from '../chart.ts';
import { CLASS_KEYS, KEPT_DEFAULTS, newestSpelling, OLD_SPELLINGS, REMOVALS } from '../data/settings.ts';
import { asBoolean } from '../env.ts';
import { overDefault, overrideFor } from '../merge.ts';
import { asMap, isBlank, sameInEffect, textOf, valueOf, type Values } from '../tree.ts';
import type { Translation } from './translation.ts';
import { isCarried } from './unread.ts';

/** The spelling that a chart prefers; the newest when it reads neither. */
function spellingIn(chart: Chart, key: string): string {
  const old = OLD_SPELLINGS[key];
  return old !== undefined && !chart.reads(key) && chart.reads(old) ? old : key;
}

function defaultIn(chart: Chart, key: string): unknown {
  return chart.defaults.get(spellingIn(chart, key));
}

/** Moves each setting to the target's spelling. One that the target lacks is left for `dropSettings`. */
export function renameSettings(translation: Translation): void {
  for (const [key, old] of Object.entries(OLD_SPELLINGS)) {
    const from = spellingInForce(translation, key, old);
    const value = translation.get(from);
    const preferred = spellingIn(translation.target, key);
    const to = translation.target.reads(preferred) ? preferred : from;
    if (!translation.source.reads(from)) continue;
    const other = from === key ? old : key;
    if (translation.source.reads(other)) removeOverridden(translation, other, from);
    if (value === undefined || to === from) continue;
    // Later charts leave out a bare 0, and the controller would take its own default.
    translation.set(to, value === 0 ? '0' : value);
    translation.remove(from);
    translation.noteRenamed(from, to);
  }
}

function spellingInForce(translation: Translation, key: string, old: string): string {
  const { source } = translation;
  if (!source.reads(key)) return old;
  return source.reads(old) && !isBlank(translation.get(old)) ? old : key;
}

function removeOverridden(translation: Translation, key: string, winner: string): void {
  const value = translation.get(key);
  translation.remove(key);
  if (isBlank(value) || sameInEffect(value, translation.get(winner))) return;
  translation.note('ignored', key, `loses to ${winner} in ${translation.source.version}, so its value is removed.`);
}

export function keepDefaults(translation: Translation): void {
  for (const kept of KEPT_DEFAULTS) {
    const key = spellingIn(translation.target, kept.key);
    const before = defaultIn(translation.source, kept.key) ?? kept.withoutKey;
    const after = translation.target.defaults.get(key);
    const given = translation.get(key);
    // A null section, such as `affinity: null`, has already deleted the default.
    const isDecided = given === undefined ? translation.get(key.replace(/\..*/, '')) === null : !isObject(given);
    if (!translation.target.reads(key) || isDecided || sameInEffect(before, after)) continue;
    const wanted = overDefault(before, given);
    const override = overrideFor(after, wanted);
    translation.set(key, override);
    if (!sameInEffect(overDefault(after, given), wanted)) translation.noteKept(key, kept.why);
  }
}

export function keepPodDensity(translation: Translation): void {
  const key = CLASS_KEYS.eniLimitedPodDensity;
  const { source, target } = translation;
  if (omitsDensity(source, translation.get(key))) {
    translation.remove(key);
    translation.note('ignored', key, `has no effect in ${source.version} unless it is quoted, so it is removed.`);
  } else if (target.reads(key) && omitsDensity(target, translation.get(key))) {
    translation.set(key, 'false');
    translation.note('rewritten', key, `is quoted, because chart ${target.version} would leave it out otherwise.`);
  }
}

/** Removes what the target has no key for, with a note where behaviour changes. */
export function dropSettings(translation: Translation): void {
  const { source, target } = translation;
  for (const setting of new Set([...source.defaults.keys()].map(newestSpelling))) {
    if (target.reads(spellingIn(target, setting)) || isCarried(setting) || isImage(setting)) continue;
    const spellings = [OLD_SPELLINGS[setting] ?? setting, setting];
    const key = spellings.find((spelling) => translation.get(spelling) !== undefined) ?? spellingIn(source, setting);
    if (isMissed(setting, translation.get(key), source)) noteDropped(translation, key, setting);
    translation.remove(key);
  }
}

function isMissed(setting: string, given: unknown, source: Chart): boolean {
  const fallback = defaultIn(source, setting);
  const afterwards = KEPT_DEFAULTS.find((kept) => kept.key === setting)?.withoutKey ?? fallback;
  // A chart without this switch has no webhook, or cannot do without one.
  return setting !== 'webhook.enabled' && !sameInEffect(given ?? fallback, afterwards);
}

function noteDropped(translation: Translation, key: string, setting: string): void {
  const removal = REMOVALS[setting];
  const predicate = `does not exist in ${translation.target.version}. ${removal?.advice ?? ''}`;
  translation.note(removal?.kind ?? 'dropped', key, predicate.trim());
}

export interface ClassSettings {
  tags?: Record<string, string>;
  defaultInstanceProfile?: string;
  eniLimitedPodDensity?: boolean;
}

/** The global settings of the alpha releases that belong on each class. With `version`, only those in force there. */
export function classSettingsOf(values: Values, version?: string): ClassSettings {
  const chart = version === undefined ? undefined : new Chart(version);
  if (chart && !chart.has('hasSettingsConfigMap')) return {};
  const tags = Object.entries(asMap(valueOf(values, CLASS_KEYS.tags)));
  const defaultInstanceProfile = textOf(valueOf(values, CLASS_KEYS.defaultInstanceProfile));
  const density = valueOf(values, CLASS_KEYS.eniLimitedPodDensity);
  const eniLimitedPodDensity = chart && omitsDensity(chart, density) ? undefined : asBoolean(density);
  return {
    ...(tags.length > 0 && { tags: Object.fromEntries(tags.map(([key, value]) => [key, textOf(value) ?? ''])) }),
    ...(defaultInstanceProfile && { defaultInstanceProfile }),
    ...(eniLimitedPodDensity !== undefined && { eniLimitedPodDensity }),
  };
}

/** The 0.32 chart leaves a bare false out of its ConfigMap, and the controller then takes true. */
function omitsDensity(chart: Chart, density: unknown): boolean {
  return density === false && !chart.has('flattensSettings');
}
