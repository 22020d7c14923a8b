import type { JsonObject } from '../../lib/json.ts';
import type { Notes } from './notes.ts';

/** An object on its way to the output. */
export interface Draft {
  object: JsonObject;
  /** The index of the input that it is made from. */
  index: number;
  notes: Notes;
  /** Set for Karpenter's own objects. */
  kind?: 'NodePool' | 'EC2NodeClass';
  /** A v1 pool's kubelet settings, until they have moved. */
  kubelet?: JsonObject;
  /** For a class, the index of the pool whose kubelet settings it took. */
  kubeletFrom?: number;
  /** It stands in for an object that was refused, so that no second refusal calls that one missing. */
  refused?: boolean;
}
