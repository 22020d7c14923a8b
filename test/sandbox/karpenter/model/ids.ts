import { hashOf } from './hashes.ts';

/** An EC2 id that is the same for the same seed, in every sandbox. */
export function resourceId(prefix: string, seed: unknown): string {
  return `${prefix}-0${BigInt(hashOf(seed)).toString(16).padStart(16, '0')}`;
}
