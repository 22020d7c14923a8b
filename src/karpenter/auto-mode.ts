import { valueAt } from '../lib/json.ts';

// EKS Auto Mode is a second Karpenter, which AWS runs. Its pools and claims are of the same CRDs, and its nodes have the
// same pool label, but none of them is ours to judge or change.

const AUTO_MODE_GROUP = 'eks.amazonaws.com';
const COMPUTE_TYPE = `${AUTO_MODE_GROUP}/compute-type`;

/** A label selector for Nodes. */
export const NOT_AUTO_MODE = `${COMPUTE_TYPE}!=auto`;

export function isAutoModeNode(labels: Record<string, string>): boolean {
  return labels[COMPUTE_TYPE] === 'auto';
}

/** Takes the spec of a NodeClaim. */
export function isAutoModeClaim(spec: unknown): boolean {
  return valueAt(spec, ['nodeClassRef', 'group']) === AUTO_MODE_GROUP;
}

/** Takes the spec of a NodePool. */
export function isAutoModePool(spec: unknown): boolean {
  return isAutoModeClaim(valueAt(spec, ['template', 'spec']));
}
