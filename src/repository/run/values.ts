import type { ChartEdit, ValueEdit } from '../../karpenter/owners/edits.ts';
import { editsBetween } from '../../karpenter/owners/edits.ts';
import { Chart } from '../../karpenter/values/chart.ts';
import { keyOf, sameInEffect, textOf, type Values } from '../../karpenter/values/tree.ts';
import { isObject, sameJson, valueAt } from '../../lib/json.ts';
import { changeForHop } from '../change.ts';
import type { Release } from '../layout.ts';
import { hasReference } from '../masks.ts';
import type { Install } from '../scan.ts';
import { mergedValues, stackOf, type ValueChange } from '../values.ts';

export interface ValuesRequest {
  chart: ChartEdit;
  from: string;
  to: string;
  /** spec.karpenter.values. They are no secret, since the resource holds them. */
  overrides: Values;
  /** The published values are the goal, even where a translation of the checkout's own would give others. */
  isExact: boolean;
}

/**
 * The checkout's own values are translated, so that references stay references. The cluster's values only correct and
 * complete that, and a text of theirs is written only if it is known from elsewhere: it may have come from a Secret.
 */
export function controllerValues(
  install: Install,
  request: ValuesRequest,
): { change: ValueChange; withheld: string[] } {
  const { chart, from, to, overrides } = request;
  const own = changeForHop(install, from, to).change.controller?.values ?? { edits: [] };
  const isExact = request.isExact || install.values.some(({ form }) => form === 'unreadable');
  const isRight = ({ path, value }: ValueEdit): boolean =>
    !isExact || holdsReference(value) || sameInEffect(value, valueAt(chart.values, path));
  const overlays = [...(own.overlayEdits ?? [])].map(([id, edits]) => ({ id, edits: edits.filter(isRight) }));
  const base = own.edits.filter(isRight);
  const made = [...base, ...overlays.flatMap(({ edits }) => edits)];
  const present = install.values.map((source) => source.read());
  // The cluster uses one of these, and a value that is its overlay's must not go into the base.
  const stacks = [undefined, ...install.values.filter(({ isOverlay }) => isOverlay)].map((overlay) =>
    mergedValues(stackOf(install.values, overlay)),
  );
  const missing = chart.valueEdits.filter(
    ({ path, value }) =>
      (valueAt(overrides, path) !== undefined || !made.some((edit) => overlaps(edit.path, path))) &&
      !stacks.some(
        (values) => value !== undefined && (isComputedAt(values, path) || sameJson(valueAt(values, path), value)),
      ),
  );
  const defaults = [from, to].map((version) => [...new Chart(version).defaults.values()]);
  const known = new Set(textsIn([present, overrides, defaults, own.edits.map(({ value }) => value)]));
  const added = missing.filter(({ value }) => textsIn(value).every((text) => known.has(text)));
  return {
    change: {
      renames: own.renames,
      edits: [...base, ...added],
      overlayEdits: new Map(overlays.map(({ id, edits }) => [id, [...edits, ...added]])),
    },
    withheld: missing.filter((edit) => !added.includes(edit)).map(({ path }) => keyOf(path)),
  };
}

/** These values name a Service and some annotations, so none is secret. */
export function crdValues(crds: Release, chart: ChartEdit): ValueChange {
  const present = mergedValues(stackOf(crds.values));
  const edits = chart.valueEdits
    .flatMap((edit) => (isObject(edit.value) ? editsBetween({}, edit.value, edit.path) : [edit]))
    .filter(({ path, value }) => value === undefined || !isComputedAt(present, path))
    .map((edit) => withOwnSyncOptions(edit, present));
  return { edits };
}

/** Argo CD's sync options are one text, in which a team may have options of its own. */
function withOwnSyncOptions({ path, value }: ValueEdit, present: Values): ValueEdit {
  if (!path.at(-1)?.endsWith('/sync-options') || typeof value !== 'string') return { path, value };
  const options = textOf(valueAt(present, path))?.match(/[^,\s]+/g) ?? [];
  return { path, value: [...options.filter((option) => !value.includes(option.replace(/=.*/, '='))), value].join(',') };
}

function overlaps(a: readonly string[], b: readonly string[]): boolean {
  return a.every((step, index) => index >= b.length || step === b[index]);
}

function isComputedAt(values: Values, path: readonly string[]): boolean {
  return holdsReference(valueAt(values, path));
}

export function holdsReference(value: unknown): boolean {
  // The second form is that of Argo CD's Vault plugin.
  return textsIn(value).some((text) => hasReference(text) || /<path:.+#/.test(text));
}

function textsIn(value: unknown): string[] {
  if (typeof value === 'string') return [value];
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(textsIn) : [];
}
