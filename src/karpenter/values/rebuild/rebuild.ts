import { pickBy, valueAt, type JsonObject } from '../../../lib/json.ts';
import { Chart } from '../chart.ts';
import { overrideFor } from '../merge.ts';
import { asMap, isBlank, keysOfBoth, sameInEffect, withKey, type Values } from '../tree.ts';

/** Parts of the pod that templates spell out. The last row that takes in a chart holds. */
interface FixedRow {
  charts: string;
  value: Readonly<Record<string, unknown>>;
}

const RUNTIME_DEFAULT = { seccompProfile: { type: 'RuntimeDefault' } };
const LOCKED = { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] }, readOnlyRootFilesystem: true };

function runAs(id: number): Record<string, unknown> {
  return { runAsUser: id, runAsGroup: id, runAsNonRoot: true };
}

export const POD_SECURITY: readonly FixedRow[] = [
  { charts: '0.30', value: { fsGroup: 65536, ...runAs(65536), ...RUNTIME_DEFAULT } },
];

export const CONTAINER_SECURITY: readonly FixedRow[] = [
  { charts: '0.30', value: LOCKED },
  { charts: '>=0.31', value: { ...LOCKED, ...runAs(65536), ...RUNTIME_DEFAULT } },
  { charts: '>=0.36', value: { ...LOCKED, ...runAs(65532), ...RUNTIME_DEFAULT } },
  { charts: '>=1.5', value: { ...LOCKED, ...runAs(65532), privileged: false } },
];

export const LIVENESS: readonly FixedRow[] = [
  { charts: '*', value: { initialDelaySeconds: 30, timeoutSeconds: 30, httpGet: { path: '/healthz', port: 'http' } } },
];

export const READINESS: readonly FixedRow[] = [
  { charts: '*', value: { timeoutSeconds: 30, httpGet: { path: '/readyz', port: 'http' } } },
  {
    charts: '>=0.30',
    value: { initialDelaySeconds: 5, timeoutSeconds: 30, httpGet: { path: '/readyz', port: 'http' } },
  },
];

export const PORT_NAMES: readonly string[] = ['http-metrics', 'http', 'https-webhook', 'webhook-metrics'];

/** An install's objects, as the API server returns them. */
export interface LiveInstall {
  /** Exact, without `v`. */
  version: string;
  releaseName: string;
  deployment: object;
  serviceAccount?: object;
  service?: object;
  podDisruptionBudget?: object;
  serviceMonitor?: object;
  /** The `data` of `karpenter-global-settings` and `config-logging`, by name, where they exist. */
  configMaps: Readonly<Record<string, Readonly<Record<string, string>> | undefined>>;
}

export interface RebuiltValues {
  values: JsonObject;
  /** Fields that the chart cannot render as they are, such as `Deployment spec.minReadySeconds`. Never their values. */
  inexpressible: string[];
}

/** Values being read off live objects, and what they cannot carry. */
export class Rebuild {
  readonly chart: Chart;
  readonly inexpressible: string[] = [];
  values: Values = {};

  constructor(version: string) {
    this.chart = new Chart(version);
  }

  /** Makes a key come out as `value`, writing only what differs from its default. */
  want(key: string, value: unknown): void {
    const fallback = this.chart.defaults.get(key);
    const override = overrideFor(fallback, Array.isArray(fallback) ? (value ?? []) : value);
    this.set(key, override);
  }

  /** Undefined removes the key. */
  set(key: string, value: unknown): void {
    this.values = withKey(this.values, key, value);
  }

  /** The same for a key that some charts lack. `field` names where the value was found. */
  wantIfRead(key: string, value: unknown, field: string): void {
    if (this.chart.reads(key)) this.want(key, value);
    else if (!isBlank(value)) this.cannotExpress(field);
  }

  cannotExpress(field: string): void {
    if (!this.inexpressible.includes(field)) this.inexpressible.push(field);
  }

  /** Reports each field of `live` that differs from what the chart renders. */
  expect(field: string, live: unknown, rendered: JsonObject = {}): void {
    for (const name of keysOfBoth(asMap(live), rendered)) {
      if (!sameInEffect(valueAt(live, [name]), valueAt(rendered, [name]))) this.cannotExpress(`${field}.${name}`);
    }
  }

  fixed(rows: readonly FixedRow[]): JsonObject {
    return rows.findLast((row) => this.chart.isIn(row.charts))?.value ?? {};
  }
}

/** Leaves out the fields that hold just what the API server fills in. */
export function withoutDefaults(object: unknown, defaults: JsonObject): JsonObject {
  return pickBy(asMap(object), (value, key) => !(Object.hasOwn(defaults, key) && sameInEffect(value, defaults[key])));
}
