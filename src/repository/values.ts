import { editsBetween, withEdits, type ValueEdit } from '../karpenter/owners/edits.ts';
import { mergeValues, misshapenKey } from '../karpenter/values/index.ts';
import { keyOf, valueOf, withKey, withPath, type Values } from '../karpenter/values/tree.ts';
import { isObject, valueAt } from '../lib/json.ts';
import { CannotEdit, type Checkout } from './checkout.ts';
import { hasReference, unmask } from './masks.ts';
import type { ValueSource } from './value-sources.ts';

export interface Rename {
  from: string[];
  to: string[];
}

/** Changes to a release's merged values. */
export interface ValueChange {
  edits: ValueEdit[];
  renames?: Rename[];
  /** By the id of an overlay: the edits for the clusters that use it, where they differ. */
  overlayEdits?: Map<string, ValueEdit[]>;
}

/** The sources that apply together: all that every cluster uses, and one overlay if it is given. */
export function stackOf(sources: readonly ValueSource[], overlay?: ValueSource): ValueSource[] {
  return sources.filter((source) => !source.isOverlay || source === overlay);
}

export function mergedValues(stack: readonly ValueSource[]): Values {
  return stack.reduce((merged, source) => mergeValues(merged, source.read()), {});
}

/** Takes out the sections that are computed whole, such as `settings = merge(...)`. */
export function withoutComputedSections(values: Values): { values: Values; computed: string[] } {
  const image = 'controller.image';
  const key = misshapenKey(values) ?? (hasReference(valueOf(values, image)) ? image : undefined);
  if (key === undefined) return { values, computed: [] };
  const rest = withoutComputedSections(withKey(values, key, undefined));
  return { values: rest.values, computed: [key, ...rest.computed] };
}

export interface ValuesTarget {
  checkout: Checkout;
  sources: readonly ValueSource[];
  /** Names an install that uses a source too, and stays on another version. With an edit: one that it would alter. */
  sharedWith(source: ValueSource, edit?: ValueEdit): string | undefined;
  /** Whether the new chart would act on a key. */
  isRead(path: readonly string[]): boolean;
}

/** Makes each edit in the source that holds its key. Returns what is left to do by hand. */
export function applyValueChange(target: ValuesTarget, change: ValueChange): string[] {
  const { sources } = target;
  const overlays = [undefined, ...sources.filter(({ isOverlay }) => isOverlay)];
  const goals = overlays.map((overlay) => {
    const edits = change.overlayEdits?.get(overlay?.id ?? '') ?? change.edits;
    return { overlay, wanted: withEdits(mergedValues(stackOf(sources, overlay)), edits) };
  });
  const editor = new ValuesEditor(target);
  for (const rename of change.renames ?? []) editor.rename(rename);
  for (const { overlay, wanted } of goals) editor.reach(wanted, overlay);
  return [...editor.remaining];
}

class ValuesEditor {
  readonly remaining = new Set<string>();
  private readonly target: ValuesTarget;
  private readonly givenUp = new Set<string>();

  constructor(target: ValuesTarget) {
    this.target = target;
  }

  /** Each source keeps its own value under the new name, so that the same one still wins. */
  rename({ from, to }: Rename): void {
    for (const source of this.target.sources) {
      const values = source.read();
      const value = valueAt(values, from);
      if (value === undefined) continue;
      // An install that stays behind still reads the old key.
      const isCopy = this.target.sharedWith(source) !== undefined;
      const renamed = withPath(isCopy ? values : withPath(withPath(values, to, value), from, undefined), to, value);
      const reason = this.target.checkout.attempt(() => source.write(renamed, isCopy ? [] : [{ from, to }]));
      if (reason === undefined) continue;
      this.leave(source, `rename ${keyOf(from)} to ${keyOf(to)}`, reason);
      this.givenUp.add(keyOf(from)).add(keyOf(to));
    }
  }

  reach(wanted: Values, overlay: ValueSource | undefined): void {
    const stack = stackOf(this.target.sources, overlay);
    // A section that is computed differs as a whole, and must be reported key by key.
    const edits = editsBetween(mergedValues(stack), wanted)
      .flatMap((edit) => (isObject(edit.value) ? editsBetween({}, edit.value, edit.path) : [edit]))
      .filter(({ path }) => !this.givenUp.has(keyOf(path)));
    // Setting first keeps a map from being emptied, removed and added again.
    for (const edit of edits.filter(({ value }) => value !== undefined)) this.set(edit, stack, overlay);
    for (const { path } of edits.filter(({ value }) => value === undefined)) {
      for (const source of overlay ? [overlay] : stack) this.remove(path, source);
    }
  }

  private set({ path, value }: ValueEdit, stack: ValueSource[], overlay: ValueSource | undefined): void {
    const homes = overlay ? [overlay] : this.homesFor({ path, value }, stack);
    const reasons: string[] = [];
    for (const home of homes) {
      const reason = this.target.checkout.attempt(() => this.setIn(home, { path, value }, stack));
      if (reason === undefined) return;
      reasons.push(reason);
    }
    const action = `set ${keyOf(path)} to ${unmask(JSON.stringify(value))}`;
    this.leave(homes[0] ?? stack[0], action, reasons[0] ?? 'none of the values there can be edited');
    if (!overlay) this.givenUp.add(keyOf(path));
  }

  private setIn(home: ValueSource, { path, value }: ValueEdit, stack: ValueSource[]): void {
    const merged = mergedValues(stack);
    const computed = path.findIndex((_, end) => hasReference(valueAt(merged, path.slice(0, end + 1))));
    if (computed >= 0 && !hasReference(value))
      throw new CannotEdit(`${keyOf(path.slice(0, computed + 1))} is computed`);
    const isNew = valueAt(merged, path) === undefined;
    const others = this.target.sharedWith(home, isNew ? { path, value } : undefined);
    if (others) throw new CannotEdit(`${others} uses those values too`);
    home.write(withPath(home.read(), path, value), []);
    if (
      editsBetween({ key: valueAt(mergedValues(stack), path) }, { key: value }).some((edit) => edit.value !== undefined)
    ) {
      throw new CannotEdit('a later source of values overrides it');
    }
  }

  /** Best first: where the key is, then a source of this install alone, then one with its neighbours. */
  private homesFor({ path, value }: ValueEdit, stack: ValueSource[]): ValueSource[] {
    const { sources } = this.target;
    const holds = (source: ValueSource, length: number): boolean =>
      valueAt(source.read(), path.slice(0, length)) !== undefined;
    const holder = stack.findLast((source) => holds(source, path.length));
    const overlay = sources.findIndex((source) => source.isOverlay && holds(source, path.length));
    const candidates = stack.slice(holder ? stack.indexOf(holder) : 0).filter((source) => {
      const wouldOverride = overlay >= 0 && sources.indexOf(source) > overlay && source !== holder;
      return source.form !== 'unreadable' && !wouldOverride;
    });
    const isScalar = !isObject(value) && !Array.isArray(value);
    const rankOf = (source: ValueSource): number =>
      (this.target.sharedWith(source) ? 100 : 0) +
      (source === holder ? 0 : { map: 10, set: isScalar ? 20 : 40, absent: 30, unreadable: 0 }[source.form]) -
      Number(holds(source, 1));
    return candidates.toSorted((a, b) => rankOf(a) - rankOf(b));
  }

  private remove(path: string[], source: ValueSource): void {
    if (valueAt(source.read(), path) === undefined) return;
    const others = this.target.sharedWith(source);
    // The last install to move removes it.
    if (others && !this.target.isRead(path)) return;
    const reason = others
      ? `${others} uses those values too`
      : this.target.checkout.attempt(() => source.write(withPath(source.read(), path, undefined), []));
    if (reason !== undefined) this.leave(source, `remove ${keyOf(path)}`, reason);
  }

  private leave(source: ValueSource | undefined, action: string, reason: string): void {
    const place = source ? `${source.file}:${source.line}: ` : '';
    this.remaining.add(`${place}In the values, ${action}. It was not done, because ${reason}.`);
  }
}
