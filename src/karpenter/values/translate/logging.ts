import type { Chart } from '../chart.ts';
import {
  LOG_CONFIG_ENABLED,
  LOG_KEYS,
  LOG_SETTINGS,
  NEAREST_LEVEL,
  PLAIN_LOGGING,
  type LogKeys,
  type LogSetting,
} from '../data/settings.ts';
import type { Assignment } from '../env.ts';
import { asList, isBlank, sameInEffect } from '../tree.ts';
import type { Translation } from './translation.ts';

export interface Reading {
  value: unknown;
  /** The key that the user set it with. */
  key?: string;
}

export type Logging = Record<LogSetting, Reading>;

/** A key that was set beats the default of any other, since it says what was meant. */
function read(translation: Translation, matter: LogSetting): Reading {
  const { source, values } = translation;
  const keys = keysInForce(translation, matter).filter((key) => source.reads(key));
  const key = keys.find((candidate) => !isBlank(translation.get(candidate)));
  const effective = keys.map((candidate) => source.effective(values, candidate));
  const fallback = effective.find((value) => !isBlank(value)) ?? PLAIN_LOGGING[matter] ?? 'info';
  // 0.32 writes to the paths of both spellings.
  if (keys.length > 1 && Array.isArray(fallback)) return { value: [...new Set(effective.flatMap(asList))], key };
  return { value: key === undefined ? fallback : translation.get(key), key };
}

/** In the controller's order of preference. */
function keysInForce({ source, values }: Translation, matter: LogSetting): string[] {
  const { flat, config, plain } = LOG_KEYS[matter];
  const isLevel = matter === 'level';
  if (source.has('flattensSettings')) return isLevel ? [flat, 'logLevel'] : [flat];
  if (!source.effective(values, LOG_CONFIG_ENABLED)) return [matter === 'globalLevel' ? flat : (plain ?? [])].flat();
  if (!isLevel) return matter === 'globalLevel' ? [config] : [flat, config];
  return source.has('logLevelBeatsConfigMap') ? ['logLevel', flat, config] : [config, 'logLevel'];
}

type Style = keyof LogKeys;

const KEYS = [
  LOG_CONFIG_ENABLED,
  ...Object.values(LOG_KEYS).flatMap(({ flat, config, plain }) => [flat, config, plain ?? flat]),
];

/** Logging has been spelt in three ways that share keys, so it is read whole and written anew. */
export function translateLogging(translation: Translation): void {
  const { source, target } = translation;
  if (KEYS.every((key) => source.reads(key) === target.reads(key))) return;
  // How the source release logs with these values.
  const logging = Object.fromEntries(LOG_SETTINGS.map((matter) => [matter, read(translation, matter)])) as Logging;
  const written = new Map(writeLogging(translation, logging));

  noteUnused(translation, logging);
  for (const [key, value] of written) translation.set(key, value);
  for (const key of KEYS) if (source.reads(key) && !written.has(key)) translation.remove(key);
}

function styleFor(target: Chart, logging: Logging): Style {
  if (!target.reads(LOG_CONFIG_ENABLED)) return target.has('flattensSettings') ? 'flat' : 'plain';
  const needsConfigMap = LOG_SETTINGS.some((matter) => !isAsWithoutConfigMap(matter, logging[matter]));
  return needsConfigMap || target.defaults.get(LOG_CONFIG_ENABLED) ? 'config' : 'plain';
}

function isAsWithoutConfigMap(matter: LogSetting, { value }: Reading): boolean {
  return sameInEffect(value, PLAIN_LOGGING[matter] ?? value);
}

function writeLogging(translation: Translation, logging: Logging): Assignment[] {
  const { target } = translation;
  const style = styleFor(target, logging);
  const assignments = LOG_SETTINGS.flatMap((matter) => writeMatter(translation, matter, style, logging));
  if (style !== 'config') return assignments;
  const enabled: Assignment[] = target.defaults.get(LOG_CONFIG_ENABLED) ? [] : [[LOG_CONFIG_ENABLED, true]];
  // Releases differ on whether LOG_LEVEL or the ConfigMap wins, so both say the same.
  return [...enabled, ...writeMatter(translation, 'level', 'plain', logging), ...assignments];
}

function writeMatter(translation: Translation, matter: LogSetting, style: Style, logging: Logging): Assignment[] {
  const key = LOG_KEYS[matter][style];
  const reading = logging[matter];
  if (key === undefined || !translation.target.reads(key)) {
    noteLost(translation, matter, reading);
    return [];
  }
  const value = matter === 'level' && style !== 'flat' ? acceptedLevel(translation, key, reading.value) : reading.value;
  const fallback = translation.target.defaults.get(key) || logging.globalLevel.value;
  // `logLevel` feeds several keys and stays where it is, so it is never renamed.
  const isMoved = reading.key !== undefined && reading.key !== 'logLevel';
  if (!isMoved && reading.key !== key && sameInEffect(value, fallback)) return [];
  noteWritten(translation, key, reading);
  return [[key, value]];
}

function noteWritten(translation: Translation, key: string, { key: given }: Reading): void {
  if (given === undefined) translation.noteKept(key, 'the logs stay as they are');
  else if (given !== key && given !== 'logLevel') translation.noteRenamed(given, key);
}

function acceptedLevel(translation: Translation, key: string, level: unknown): unknown {
  const nearest = NEAREST_LEVEL.get(level);
  if (nearest === undefined) return level;
  translation.note('rewritten', key, `becomes the nearest level that ${translation.target.version} starts with.`);
  return nearest;
}

function noteLost(translation: Translation, matter: LogSetting, reading: Reading): void {
  if (isAsWithoutConfigMap(matter, reading)) return;
  const predicate = `does not exist in ${translation.target.version}.${matter === 'encoding' ? ' Logs are always JSON.' : ''}`;
  translation.note('dropped', reading.key ?? LOG_KEYS[matter].flat, predicate);
}

/** Notes the keys that were set, and lost to another or to `logConfig.enabled`. */
function noteUnused(translation: Translation, logging: Logging): void {
  const { source } = translation;
  for (const matter of LOG_SETTINGS.filter((candidate) => candidate !== 'globalLevel')) {
    const reading = logging[matter];
    for (const key of [LOG_KEYS[matter].flat, LOG_KEYS[matter].config].filter((one) => source.reads(one))) {
      const value = translation.get(key);
      const isUsed = sameInEffect(value, reading.value) || (Array.isArray(value) && reading.key !== undefined);
      if (isUsed || isBlank(value) || sameInEffect(value, source.defaults.get(key))) continue;
      translation.note('ignored', key, `has no effect in ${source.version} with these values, so it is removed.`);
    }
  }
}
