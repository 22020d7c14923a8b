import { Chart } from '../chart.ts';
import { valueOf, withKey, type Values } from '../tree.ts';

export type ValueNoteKind =
  /** The value moved to the key `to`. Behaviour is the same. */
  | 'renamed'
  /** The old default is written out. Behaviour is the same. */
  | 'kept-default'
  /** The value was altered, so that it does what it was meant to. */
  | 'rewritten'
  /** The pinned tag or digest is gone, or a private registry must hold the new image. */
  | 'image'
  /** The setting was in force, and the target has none like it. */
  | 'dropped'
  /** The key has no effect on the target. */
  | 'ignored'
  | 'moves-to-class'
  | 'extra-objects'
  /** The target converts objects through a webhook that these values turn off. */
  | 'webhook-off'
  /** The target chart does not render without the key. */
  | 'required'
  /** Left as it is, but unlikely to do what is meant. */
  | 'review';

export interface ValueNote {
  kind: ValueNoteKind;
  key: string;
  /** Names keys, and never holds a value. */
  message: string;
  /** The new key of a renamed value. */
  to?: string;
}

/** Values on their way from one chart to another, and what there is to say about it. */
export class Translation {
  readonly source: Chart;
  readonly target: Chart;
  readonly notes: ValueNote[] = [];
  values: Values;

  constructor(from: string, to: string, values: Values) {
    this.source = new Chart(from);
    this.target = new Chart(to);
    this.values = values;
  }

  get(key: string): unknown {
    return valueOf(this.values, key);
  }

  /** Undefined removes the key. */
  set(key: string, value: unknown): void {
    this.values = withKey(this.values, key, value);
  }

  remove(key: string): void {
    this.set(key, undefined);
  }

  /** The message goes on from the key's name. */
  note(kind: ValueNoteKind, key: string, predicate: string): void {
    this.notes.push({ kind, key, message: `${key} ${predicate}` });
  }

  noteRenamed(key: string, to: string): void {
    this.notes.push({ kind: 'renamed', key, to, message: `${key} is now ${to}.` });
  }

  noteKept(key: string, why: string): void {
    const change = `has another default in ${this.target.version}. The default of ${this.source.version} is written out`;
    this.note('kept-default', key, `${change}, so that ${why}.`);
  }
}
