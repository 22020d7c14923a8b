import { valueAt } from '../lib/json.ts';

/** A node this close to its age limit counts as expiring, since a hop takes time and 1.0 gives no warning. */
export const EXPIRY_MARGIN_MS = 24 * 3_600_000;

export const DEFAULT_EXPIRY = '720h';

/** A pool's age limit as a duration or `Never`, from a v1beta1 or a v1 spec. */
export function expireAfterOf(poolSpec: unknown): string {
  const limit =
    valueAt(poolSpec, ['disruption', 'expireAfter']) ?? valueAt(poolSpec, ['template', 'spec', 'expireAfter']);
  return typeof limit === 'string' ? limit : DEFAULT_EXPIRY;
}
