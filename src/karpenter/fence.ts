import { valueAt, type JsonObject } from '../lib/json.ts';
import { amountOf } from '../lib/units.ts';
import { withPath } from './values/tree.ts';

// A Provisioner is fenced by a cpu limit of 0. Limits are outside its hash, so no node drifts, as all would by a taint;
// and no pod can tolerate one.

/** The limit that a fenced Provisioner had, or `none`. */
const LIMIT_BEFORE_FENCE = 'karpenter-upgrade.dev/cpu-limit-before-fence';

const CPU_LIMIT = ['spec', 'limits', 'resources', 'cpu'];
const NOTED_LIMIT = ['metadata', 'annotations', LIMIT_BEFORE_FENCE];

export function isFenced(provisioner: JsonObject): boolean {
  return amountOf(valueAt(provisioner, CPU_LIMIT)) === 0;
}

function withFence(target: JsonObject, provisioner: JsonObject): JsonObject {
  const limit = valueAt(provisioner, CPU_LIMIT);
  const noted = typeof limit === 'string' || typeof limit === 'number' ? String(limit) : 'none';
  return withPath(withPath(target, NOTED_LIMIT, noted), CPU_LIMIT, '0');
}

export function fenced(provisioner: JsonObject): JsonObject {
  return withFence(provisioner, provisioner);
}

/** The same change, as a merge patch. */
export function fencePatch(provisioner: JsonObject): JsonObject {
  return withFence({}, provisioner);
}

/** The Provisioner as it was, so that a NodePool made from it is not fenced too. */
export function unfenced(provisioner: JsonObject): JsonObject {
  const noted = valueAt(provisioner, NOTED_LIMIT);
  if (noted === undefined) return provisioner;
  const unmarked = withPath(provisioner, NOTED_LIMIT, undefined);
  return isFenced(provisioner) ? withPath(unmarked, CPU_LIMIT, noted === 'none' ? undefined : noted) : unmarked;
}
