import semver from 'semver';
import { Refusal } from '../api/problem.ts';
import { editsBetween, withEdits, type ValueEdit } from '../karpenter/owners/edits.ts';
import { crdChartValues, valuesForHop } from '../karpenter/hop-values.ts';
import { orderOfHop, type HopPart } from '../karpenter/hops.ts';
import { FIRST_PUBLISHED_CRD_CHART, hasConversionWebhook, rowOf } from '../karpenter/releases.ts';
import { routeBetween } from '../karpenter/routes.ts';
import { Chart, EVERY_KEY } from '../karpenter/values/chart.ts';
import { mergeValues, type ValueNote } from '../karpenter/values/index.ts';
import { textOf, valueOf, withKey, type Values } from '../karpenter/values/tree.ts';
import type { JsonObject } from '../lib/json.ts';
import { hasReference } from './masks.ts';
import { formatInstall, type Install } from './scan.ts';
import { mergedValues, stackOf, withoutComputedSections, type ValueChange } from './values.ts';

/** What is to change in an install, whatever its layout and whoever worked it out. A part left out stays as it is. */
export interface InstallChange {
  controller?: { version: string; values: ValueChange };
  crds?: {
    version: string;
    values: ValueChange;
    /** The values of a new release, where the install has none and is to get one. */
    ifMissing?: { values: JsonObject; goesFirst: boolean };
  };
}

export interface HopChange {
  change: InstallChange;
  /** What was done to the values, and why. */
  notes: ValueNote[];
  /** Sections of the values that are computed whole. */
  computed: string[];
  order: HopPart[];
}

export function refuseSeveralHops(install: Install, from: string, to: string): void {
  const route = routeBetween(from, to);
  if (route.length <= 1) return;
  throw new Refusal(
    `${formatInstall(install)} is at ${from}, and ${to} is ${route.length} hops away: ${[from, ...route].join(' → ')}. ` +
      `Each must be running before the next is committed. Start with --to ${route[0]}.`,
  );
}

/** The change for one hop, worked out from the checkout alone. */
export function changeForHop(install: Install, from: string, to: string): HopChange {
  const overlays = install.values.filter(({ isOverlay }) => isOverlay);
  const unused = keysUnusedBy(from, to);
  const isUnused = ({ path }: ValueEdit): boolean =>
    path.some((_, end) => unused.has(path.slice(0, end + 1).join('.')));
  const [base, ...others] = [undefined, ...overlays].map((overlay) => {
    const { values: present, computed } = withoutComputedSections(mergedValues(stackOf(install.values, overlay)));
    const { values: before, written } = withoutNewKeys(present, install.version === to ? from : to, to);
    const { values, notes } =
      from === to ? { values: before, notes: [] } : valuesForHop({ from, to, values: before, overrides: {} });
    return {
      id: overlay?.id ?? '',
      values,
      notes,
      computed,
      edits: editsBetween(present, mergeValues(values, written)).filter((edit) => !isUnused(edit)),
    };
  }) as [Translated, ...Translated[]];
  const notes = [
    ...new Map([base, ...others].flatMap((one) => one.notes).map((note) => [note.message, note])).values(),
  ];
  const lost = notes.find(({ kind }) => kind === 'extra-objects');
  if (lost) throw new Refusal(`${formatInstall(install)}: ${lost.message}`);
  const values: ValueChange = {
    edits: base.edits,
    renames: notes.flatMap(({ key, to: next }) => (next ? [{ from: key.split('.'), to: next.split('.') }] : [])),
    overlayEdits: new Map(others.map(({ id, edits }) => [id, edits])),
  };
  const order = orderOfHop({ from, to, converting: hasConversionWebhook(from) });
  const hasCrdChart = semver.gte(to, FIRST_PUBLISHED_CRD_CHART);
  return {
    change: {
      controller: { version: to, values },
      crds: hasCrdChart ? crdChange(install, { from, to, goesFirst: order[0] === 'crds' }, base.values) : undefined,
    },
    notes: notes
      .filter((note) => isWorthSaying(note, install))
      .map((note) =>
        note.kind === 'ignored' && unused.has(note.key)
          ? { ...note, message: `${note.key} is ignored by chart ${to}.` }
          : note,
      ),
    computed: [...new Set([base, ...others].flatMap((one) => one.computed))],
    order,
  };
}

/** Keys of other releases. A run drops them, but in Git their lines need no change. */
function keysUnusedBy(...versions: string[]): Set<string> {
  const charts = versions.map((version) => new Chart(version));
  const isUsed = (key: string): boolean => charts.some((chart) => chart.reads(key) || chart.namesBelow(key).length > 0);
  return new Set(EVERY_KEY.filter((key) => !isUsed(key)));
}

/** Where the pin has moved already, keys that only the new chart reads were written for it, and are to stay. */
function withoutNewKeys(values: Values, from: string, to: string): { values: Values; written: Values } {
  const source = new Chart(from);
  const keys = [...new Chart(to).defaults.keys()].filter(
    (key) => !source.reads(key) && valueOf(values, key) !== undefined,
  );
  return {
    values: keys.reduce((rest, key) => withKey(rest, key, undefined), values),
    written: keys.reduce((written, key) => withKey(written, key, valueOf(values, key)), {}),
  };
}

interface Translated {
  id: string;
  values: Values;
  notes: ValueNote[];
  computed: string[];
  edits: ValueEdit[];
}

function isWorthSaying({ kind, key }: ValueNote, { layout, values }: Install): boolean {
  const mayBeSetElsewhere =
    layout === 'eks-blueprints-addons' || values.some((one) => one.form === 'unreadable' || one.isOverlay);
  // The webhook is turned on after the note is made, and a parent chart switches its dependency with `enabled`.
  return kind !== 'webhook-off' && key !== 'enabled' && !(kind === 'required' && mayBeSetElsewhere);
}

function crdChange(
  install: Install,
  hop: { from: string; to: string; goesFirst: boolean },
  controller: Values,
): InstallChange['crds'] {
  const { from, to, goesFirst } = hop;
  const name = serviceNameOf(install, controller);
  const port = Number(valueOf(controller, 'webhook.port')) || 8443;
  const wanted = crdChartValues(to, { name, namespace: install.namespace ?? '', port });
  // With no namespace, the chart takes that of its own release.
  const values = install.namespace ? wanted : withKey(wanted, 'webhook.serviceNamespace', undefined);
  if (from === to) return { version: to, values: { edits: [] } };
  const edits = crdEdits(install, hop, values);
  const ifMissing = { values: hasConversionWebhook(to) ? withEdits({}, edits) : values, goesFirst };
  return { version: to, values: { edits }, ifMissing };
}

/** Only what the conversion webhook needs and does not get by default. */
function crdEdits(install: Install, { from, to }: { from: string; to: string }, wanted: Values): ValueEdit[] {
  const { crds } = install;
  const given = mergedValues(stackOf(crds?.values ?? []));
  if (!hasConversionWebhook(to)) return hasConversionWebhook(from) ? editsBetween({ webhook: given.webhook }, {}) : [];
  const defaults: JsonObject = {
    enabled: new Chart(to).defaults.get('webhook.enabled'),
    serviceName: 'karpenter',
    // The first patch with the webhook did not fall back on its own namespace.
    serviceNamespace: semver.patch(to) === rowOf(to)?.conversionFromPatch ? 'kube-system' : (crds ?? install).namespace,
    port: 8443,
  };
  return editsBetween({}, wanted).filter(({ path: [, key = ''], value }) => {
    const present = valueOf(given, `webhook.${key}`) ?? defaults[key];
    return !hasReference(present) && textOf(present) !== textOf(value);
  });
}

/** As the chart's `fullname` has it. A release whose name is not known is taken to be `karpenter`. */
function serviceNameOf({ releaseName = 'karpenter' }: Install, values: Values): string {
  const chart = textOf(values.nameOverride) || 'karpenter';
  return textOf(values.fullnameOverride) || (releaseName.includes(chart) ? releaseName : `${releaseName}-${chart}`);
}
