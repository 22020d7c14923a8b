import { valueAt } from '../../lib/json.ts';
import type { Chart } from './chart.ts';
import { ENV_ROWS, GATES_ENV, GATES_ON_WHEN_UNLISTED, GENERATED_ENV, type EnvRow } from './data/env.ts';
import { GATES } from './data/settings.ts';
import { textOf } from './tree.ts';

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
