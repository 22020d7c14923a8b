import { valueAt } from '../../lib/json.ts';
import type { Chart } from './chart.ts';
import { GATES } from './data/settings.ts';
import { textOf } from './tree.ts';

interface EnvRow {
  name: string;
  key: string;
  type: 'text' | 'number' | 'boolean' | 'negated' | 'list';
  /** The charts that set it, if fewer than those that read the key. */
  charts?: string;
  /** An absent variable says nothing about the key, as the chart does not leave it out for a blank value. */
  unconditional?: true;
}

/** The variables that the chart sets from one key each. */
const ENV_ROWS: readonly EnvRow[] = [
  { name: 'METRICS_PORT', key: 'controller.metrics.port', type: 'number', unconditional: true },
  { name: 'HEALTH_PROBE_PORT', key: 'controller.healthProbe.port', type: 'number', unconditional: true },
  { name: 'WEBHOOK_PORT', key: 'webhook.port', type: 'number', unconditional: true },
  { name: 'WEBHOOK_METRICS_PORT', key: 'webhook.metrics.port', type: 'number', unconditional: true },
  { name: 'DISABLE_WEBHOOK', key: 'webhook.enabled', type: 'negated', unconditional: true },
  { name: 'LOG_LEVEL', key: 'logLevel', type: 'text', charts: '>=0.32' },
  { name: 'LOG_OUTPUT_PATHS', key: 'logOutputPaths', type: 'list', charts: '>=1.0.4' },
  { name: 'LOG_ERROR_OUTPUT_PATHS', key: 'logErrorOutputPaths', type: 'list', charts: '>=1.0.4' },
  { name: 'BATCH_MAX_DURATION', key: 'settings.batchMaxDuration', type: 'text', charts: '>=0.32' },
  { name: 'BATCH_IDLE_DURATION', key: 'settings.batchIdleDuration', type: 'text', charts: '>=0.32' },
  { name: 'ASSUME_ROLE_ARN', key: 'settings.assumeRoleARN', type: 'text' },
  { name: 'ASSUME_ROLE_DURATION', key: 'settings.assumeRoleDuration', type: 'text' },
  { name: 'CLUSTER_CA_BUNDLE', key: 'settings.clusterCABundle', type: 'text' },
  { name: 'CLUSTER_NAME', key: 'settings.clusterName', type: 'text' },
  { name: 'CLUSTER_ENDPOINT', key: 'settings.clusterEndpoint', type: 'text' },
  { name: 'ISOLATED_VPC', key: 'settings.isolatedVPC', type: 'boolean' },
  { name: 'VM_MEMORY_OVERHEAD_PERCENT', key: 'settings.vmMemoryOverheadPercent', type: 'number' },
  { name: 'INTERRUPTION_QUEUE', key: 'settings.interruptionQueue', type: 'text' },
  { name: 'RESERVED_ENIS', key: 'settings.reservedENIs', type: 'text' },
  { name: 'EKS_CONTROL_PLANE', key: 'settings.eksControlPlane', type: 'boolean' },
  { name: 'PREFERENCE_POLICY', key: 'settings.preferencePolicy', type: 'text' },
  { name: 'MIN_VALUES_POLICY', key: 'settings.minValuesPolicy', type: 'text' },
  { name: 'DISABLE_DRY_RUN', key: 'settings.disableDryRun', type: 'boolean' },
  { name: 'IGNORE_DRA_REQUESTS', key: 'settings.ignoreDRARequests', type: 'boolean' },
  { name: 'DISABLE_CLUSTER_STATE_OBSERVABILITY', key: 'settings.disableClusterStateObservability', type: 'boolean' },
  { name: 'ENABLE_ZONAL_SHIFT', key: 'settings.enableZonalShift', type: 'boolean' },
  { name: 'AMI_REFRESH_INTERVAL', key: 'settings.amiRefreshInterval', type: 'text' },
  { name: 'SUBNET_REFRESH_INTERVAL', key: 'settings.subnetRefreshInterval', type: 'text' },
];

/** The variables that the chart sets from no key, and the charts that do. */
const GENERATED_ENV: Readonly<Record<string, string>> = {
  KUBERNETES_MIN_VERSION: '*',
  KARPENTER_SERVICE: '*',
  SYSTEM_NAMESPACE: '*',
  MEMORY_LIMIT: '*',
  CPU_REQUESTS: '>=1.7',
};

export const GATES_ENV = { name: 'FEATURE_GATES', charts: '>=0.32' } as const;

/** The releases whose controller turns a gate on when FEATURE_GATES leaves it out. */
const GATES_ON_WHEN_UNLISTED: Readonly<Record<string, string>> = { reservedCapacity: '>=1.6' };

export const ENV_KEY = 'controller.env';

export type Assignment = [key: string, value: unknown];

export function envRowsOf(chart: Chart): EnvRow[] {
  return ENV_ROWS.filter((row) => chart.reads(row.key) && chart.isIn(row.charts ?? '*'));
}

export function isGenerated(chart: Chart, name: string): boolean {
  return Object.entries(GENERATED_ENV).some(([generated, charts]) => generated === name && chart.isIn(charts));
}

/** True for a variable that the chart sets from values, and so the controller reads. */
export function isSetFromValues(chart: Chart, name: string): boolean {
  return name === GATES_ENV.name ? chart.isIn(GATES_ENV.charts) : envRowsOf(chart).some((row) => row.name === name);
}

export function nameOf(variable: unknown): string {
  return textOf(valueAt(variable, ['name'])) ?? '';
}

/** The keys that make the chart set a variable as given; undefined when no keys can. */
export function assignmentsFor(chart: Chart, variable: unknown): Assignment[] | undefined {
  const [name, text] = [nameOf(variable), textOf(valueAt(variable, ['value']))];
  // The chart pastes a value between quotes, may run it as a template, and puts it ahead of any $(NAME) that it uses.
  if (text === undefined || /["\\\n]|\{\{|\$\(/.test(text) || !isSetFromValues(chart, name)) return undefined;
  const row = envRowsOf(chart).find((candidate) => candidate.name === name);
  if (!row) return gateAssignments(chart, text);
  const value = typed(row.type, text);
  return value === undefined ? undefined : [[row.key, value]];
}

function typed(type: EnvRow['type'], text: string): unknown {
  if (type === 'list') return text.split(',').filter(Boolean);
  if (type === 'negated') return asBoolean(text) === undefined ? undefined : !asBoolean(text);
  // False and 0 stay text: the chart leaves a blank value out, and the controller's own default would apply.
  if (type === 'boolean' && text === 'true') return true;
  return type === 'number' && Number(text) > 0 && `${Number(text)}` === text ? Number(text) : text;
}

/** As Go's strconv.ParseBool reads it. */
export function asBoolean(value: unknown): boolean | undefined {
  const text = textOf(value)?.trim() ?? '';
  if (/^(1|t|true)$/i.test(text)) return true;
  return /^(0|f|false)$/i.test(text) ? false : undefined;
}

function gateAssignments(chart: Chart, text: string): Assignment[] | undefined {
  const gates = chart.namesBelow(GATES).filter((gate) => gate !== 'driftEnabled');
  const states = new Map(gates.map((gate) => [gate, chart.isIn(GATES_ON_WHEN_UNLISTED[gate] ?? '<0')]));
  for (const pair of text.split(',').filter((part) => part.trim())) {
    const [name = '', state] = pair.split('=');
    const gate = gates.find((known) => known.charAt(0).toUpperCase() + known.slice(1) === name.trim());
    const on = asBoolean(state);
    if (gate === undefined || on === undefined) return undefined;
    states.set(gate, on);
  }
  return [...states].map(([gate, on]) => [`${GATES}.${gate}`, on]);
}
