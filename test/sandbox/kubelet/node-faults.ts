// What a bad node image does to the machines that run it.
import type { V1Pod } from '@kubernetes/client-node';
import { selectsImage } from '../aws/images/catalogue.ts';
import type { Image, ImageSelector } from '../contracts.ts';
import type { Machine } from './machines.ts';

export interface CrashLoop {
  image: ImageSelector;
  /** The pods that have all of these labels, or that belong to the DaemonSet of this name. With neither, all pods. */
  labels?: Record<string, string>;
  daemonSet?: string;
  /** How long a pod is Ready before it first crashes. */
  afterMs?: number;
}

export interface NodeFaults {
  /** An instance that boots with one of these images runs, but registers no Node. */
  neverJoin?: ImageSelector[];
  /** It registers a Node that stays NotReady, as one without a network plugin does. */
  neverReady?: ImageSelector[];
  /** These hold for pods that already run, too. */
  crashLoops?: CrashLoop[];
}

/** AL2 has no nodeadm, and the bootstrap.sh of AL2023 only fails. */
function bootstrapsWrongly({ bootstrap }: Machine, { family }: Image): boolean {
  return bootstrap !== undefined && family !== 'custom' && family !== bootstrap;
}

export function bootOf(faults: NodeFaults, machine: Machine, image: Image): 'Ready' | 'NotReady' | 'Absent' {
  const isAmong = (selectors: ImageSelector[] = []): boolean => selectors.some((one) => selectsImage(one, image));
  if (isAmong(faults.neverJoin) || bootstrapsWrongly(machine, image)) return 'Absent';
  return isAmong(faults.neverReady) ? 'NotReady' : 'Ready';
}

export function crashLoopOf({ crashLoops }: NodeFaults, image: Image, { metadata }: V1Pod): CrashLoop | undefined {
  const owner = metadata?.ownerReferences?.find(({ kind }) => kind === 'DaemonSet')?.name;
  return crashLoops?.find(
    ({ image: selector, labels = {}, daemonSet = owner }) =>
      selectsImage(selector, image) &&
      daemonSet === owner &&
      Object.entries(labels).every(([key, value]) => metadata?.labels?.[key] === value),
  );
}
