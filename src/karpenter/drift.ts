import { Cron } from 'croner';
import { z } from 'zod';
import { valueAt, type JsonObject } from '../lib/json.ts';
import { millisecondsOf } from '../lib/units.ts';
import { eraOf, hasReached } from './releases.ts';
import { controllerShapeIn } from './rendered-controller.ts';
import { meetsAll, requirementSchema, type Labels, type Requirement } from './requirements.ts';
import { Chart } from './values/chart.ts';
import { DRIFT, OLD_SPELLINGS } from './values/data/settings.ts';
import { asBoolean } from './values/env.ts';

/** Whether the controller that these values deploy replaces drifted nodes. Where both spellings count, the old wins. */
export function isDriftOn(version: string, values: JsonObject): boolean {
  const chart = new Chart(version);
  const isSet = (key: string): boolean => asBoolean(chart.effective(values, key)) === true;
  return hasReached(version, 'beta+v1') || isSet(OLD_SPELLINGS[DRIFT] ?? DRIFT) || isSet(DRIFT);
}

interface Running {
  declaredVersion: string;
  deployment: { raw: JsonObject };
  valuesVersion: string;
  values: JsonObject;
}

/** The live variable has the last word, since controller.env or a hand edit may have overridden the value. */
export function isDriftOnNow({ declaredVersion, deployment, valuesVersion, values }: Running): boolean {
  const gates = eraOf(declaredVersion) === 'beta' ? controllerShapeIn([deployment.raw])?.env.FEATURE_GATES : undefined;
  return gates === undefined ? isDriftOn(valuesVersion, values) : !/\bDrift=false/.test(gates);
}

const requirementsSchema = z.array(requirementSchema).catch([]);

export function requirementsOf(poolSpec: unknown): Requirement[] {
  return requirementsSchema.parse(valueAt(poolSpec, ['template', 'spec', 'requirements']));
}

/** Only a label that is there can tell: Karpenter lets a claim lack the well-known ones. */
export function contradicts(labels: Labels, requirements: Requirement[]): boolean {
  return requirements.some((requirement) => requirement.key in labels && !meetsAll(labels, [requirement]));
}

const budgetsSchema = z
  .array(
    z.object({
      nodes: z.string(),
      schedule: z.string().optional(),
      duration: z.string().default('0s'),
      reasons: z.array(z.string()).optional(),
    }),
  )
  .catch([{ nodes: '10%', duration: '0s' }]);

type Budget = z.infer<typeof budgetsSchema>[number];

function driftBudgetsOf(poolSpec: unknown): Budget[] {
  const budgets = budgetsSchema.parse(valueAt(poolSpec, ['disruption', 'budgets']));
  return budgets.filter(({ reasons }) => reasons?.includes('Drifted') ?? true);
}

/** How many of a pool's nodes its budgets let go for drift just now. As in Karpenter, a bad schedule allows none. */
export function allowedToDrift(poolSpec: unknown, total: number, now: Date): number {
  const allowedBy = ({ nodes, schedule, duration }: Budget): number => {
    const count = Number.parseInt(nodes, 10);
    const allowed = nodes.endsWith('%') ? Math.ceil((count * total) / 100) : count;
    if (schedule === undefined) return allowed;
    try {
      const start = new Cron(schedule, { timezone: 'UTC' }).nextRun(new Date(now.getTime() - millisecondsOf(duration)));
      return start && start <= now ? allowed : Infinity;
    } catch {
      return 0;
    }
  };
  return Math.min(...driftBudgetsOf(poolSpec).map(allowedBy));
}

/** The pool has a budget that never lets a drifted node go. */
export function forbidsDrift(poolSpec: unknown): boolean {
  return driftBudgetsOf(poolSpec).some(({ nodes, schedule }) => /^0%?$/.test(nodes) && !schedule);
}

/** A node this close to its age limit counts as expiring, since a hop takes time and 1.0 gives no warning. */
export const EXPIRY_MARGIN_MS = 24 * 3_600_000;

export const DEFAULT_EXPIRY = '720h';

/** A pool's age limit as a duration or `Never`, from a v1beta1 or a v1 spec. */
export function expireAfterOf(poolSpec: unknown): string {
  const limit =
    valueAt(poolSpec, ['disruption', 'expireAfter']) ?? valueAt(poolSpec, ['template', 'spec', 'expireAfter']);
  return typeof limit === 'string' ? limit : DEFAULT_EXPIRY;
}
