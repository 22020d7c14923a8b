import type { JsonObject } from '../../lib/json.ts';
import type { ClassSettings } from '../values/index.ts';

export type Path = readonly (string | number)[];
export type OwnKind = 'NodePool' | 'EC2NodeClass';

export interface ConvertOptions {
  to: 'v1' | 'v1beta1';
  /** For a class that names neither a role nor a profile. */
  role?: string;
  instanceProfile?: string;
  /** Ends the refusal of a class that still has neither. */
  identityRemedy?: string;
  /** Controller settings that 0.33 removed, and that the manifests must now carry. */
  classSettings?: ClassSettings;
  /** Instance profiles of alpha objects that are to be swapped for their role. */
  profileRoles?: Record<string, string>;
  /** Where a class must be split, these pools get the copies. A run decides that by their nodes. */
  poolsToRepoint?: readonly string[];
  /** The file of the input at an index. Of several classes with one name, a pool means the nearest. */
  fileOf?: (index: number) => string;
  /** `file:line` of a field of the input at an index, to start messages with. */
  locate?: (index: number, path: Path) => string;
}

/** Where a conversion reports on one object. A path names a field of the input, as nearly as is known. */
export interface Notes {
  warn(path: Path, message: string): void;
  refuse(path: Path, message: string): void;
}

/** An object on its way to the output. */
export interface Draft {
  object: JsonObject;
  /** The index of the input that it is made from. */
  index: number;
  notes: Notes;
  /** Set for Karpenter's own objects. */
  kind?: OwnKind;
  /** A v1 pool's kubelet settings, until they have moved. */
  kubelet?: JsonObject;
  /** For a class, the index of the pool whose kubelet settings it took. */
  kubeletFrom?: number;
  /** It stands in for an object that was refused, so that no second refusal calls that one missing. */
  refused?: boolean;
}
