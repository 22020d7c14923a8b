import { asBoolean, assignmentsFor, ENV_KEY, envRowsOf, GATES_ENV, isGenerated, nameOf } from '../env.ts';
import {
  CLASS_KEYS,
  LOG_KEYS,
  LOG_SETTINGS,
  newestSpelling,
  OLD_SPELLINGS,
  type LogSetting,
} from '../data/settings.ts';
import { asList, isBlank, parsedJson, textOf, valueOf } from '../tree.ts';
import { CONTROLLER, LOGGING_CONFIG } from './containers.ts';
import type { LiveInstall, Rebuild } from './rebuild.ts';

const SETTINGS_CONFIG = 'karpenter-global-settings';

export function rebuildEnv(rebuild: Rebuild, env: unknown[]): void {
  const { chart } = rebuild;
  const names = env.map(nameOf);
  const own = env.filter((variable, index) => {
    const name = nameOf(variable);
    // The chart's own comes first. A later namesake overrides it, and must go on doing so.
    if (isGenerated(chart, name)) return names.indexOf(name) < index;
    const assignments = assignmentsFor(chart, variable);
    for (const [key, value] of assignments ?? []) rebuild.want(key, value);
    return !assignments && name !== '';
  });
  const inForce = own.filter((variable) => env.findLast((other) => nameOf(other) === nameOf(variable)) === variable);
  rebuild.want(ENV_KEY, inForce);

  // A blank key keeps the chart from setting a variable that is absent, or that the user sets in some other way.
  const set = env.filter((variable) => !own.includes(variable)).map(nameOf);
  for (const row of envRowsOf(chart)) {
    if (row.unconditional || set.includes(row.name) || isBlank(chart.defaults.get(row.key))) continue;
    rebuild.want(row.key, row.type === 'list' ? [] : '');
  }
  if (chart.reads('webhook.enabled') && !names.includes('DISABLE_WEBHOOK')) {
    rebuild.want('webhook.enabled', names.includes('WEBHOOK_PORT'));
  }
  if (chart.isIn(GATES_ENV.charts) && !names.includes(GATES_ENV.name))
    rebuild.cannotExpress(`${CONTROLLER}.env[${GATES_ENV.name}]`);
}

export function rebuildGlobalSettings(rebuild: Rebuild, configMaps: LiveInstall['configMaps']): void {
  if (!rebuild.chart.has('hasSettingsConfigMap')) return;
  for (const [name, text] of Object.entries(configMaps[SETTINGS_CONFIG] ?? {})) {
    const key = `settings.${name}`;
    const value = settingFrom(rebuild, key, text);
    if (value === undefined || !(rebuild.chart.reads(key) || rebuild.chart.has('flattensSettings'))) {
      rebuild.cannotExpress(`ConfigMap ${SETTINGS_CONFIG} data.${name}`);
    } else if (!losesToEnv(rebuild, key, text)) {
      rebuild.want(key, value);
    }
  }
}

function settingFrom({ chart }: Rebuild, key: string, text: string): unknown {
  if (key === CLASS_KEYS.tags) return parsedJson(text);
  // Only the charts that flatten their settings pass a bare false on.
  if (text === 'true' || (text === 'false' && chart.has('flattensSettings'))) return asBoolean(text);
  return key.endsWith('Percent') && Number(text) > 0 ? Number(text) : text;
}

/**
 * In 0.32 an old spelling fills both the ConfigMap and the variable, and the controller prefers the variable. So the old
 * spelling is used where the two agree or there is no variable, and it then stands alone.
 */
function losesToEnv(rebuild: Rebuild, key: string, text: string): boolean {
  const newer = newestSpelling(key);
  if (rebuild.chart.has('flattensSettings') || !envKeysOf(rebuild).includes(newer)) return false;
  const fromEnv = textOf(rebuild.chart.effective(rebuild.values, newer)) ?? '';
  if (fromEnv !== '' && fromEnv !== text) return true;
  rebuild.want(newer, rebuild.chart.defaults.get(newer));
  return false;
}

function envKeysOf({ chart }: Rebuild): string[] {
  return [...envRowsOf(chart).map((row) => row.key), ...Object.keys(OLD_SPELLINGS)];
}

const ZAP = 'zap-logger-config';

/** Through 0.31 the controller reads the ConfigMap from the API. Later ones read it only where it is mounted. */
export function rebuildLogging(rebuild: Rebuild, configMaps: LiveInstall['configMaps'], mounts: unknown): void {
  const data = configMaps[LOGGING_CONFIG];
  if (rebuild.chart.has('mountsLoggingConfig')) {
    const isMounted = asList(mounts).some((mount) => nameOf(mount) === LOGGING_CONFIG);
    rebuild.want('logConfig.enabled', isMounted);
    if (data && isMounted) readConfigMap(rebuild, data, 'config');
  } else if (data && rebuild.chart.reads('logEncoding')) {
    readConfigMap(rebuild, data, 'flat');
  }
}

function readConfigMap(rebuild: Rebuild, data: Readonly<Record<string, string>>, style: 'flat' | 'config'): void {
  const zap = parsedJson(data[ZAP] ?? '');
  if (zap === undefined) rebuild.cannotExpress(`ConfigMap ${LOGGING_CONFIG} data.${ZAP}`);
  const found: Record<LogSetting, unknown> = {
    globalLevel: valueOf(zap, 'level'),
    encoding: valueOf(zap, 'encoding'),
    outputs: valueOf(zap, 'outputPaths'),
    errorOutputs: valueOf(zap, 'errorOutputPaths'),
    level: data['loglevel.controller'] ?? '',
    webhookLevel: data['loglevel.webhook'] ?? '',
  };
  for (const matter of LOG_SETTINGS) {
    if (found[matter] !== undefined) rebuild.want(LOG_KEYS[matter][style], found[matter]);
  }
}
