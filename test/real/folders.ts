// Where the real controllers and charts are. docs/development/real-controllers.md says what these folders hold.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describeWith } from '../support/needs.ts';

export const REAL = { controllers: process.env.REAL_CONTROLLERS, mirror: process.env.REAL_MIRROR };

/** `describe`, skipped unless each of these releases has a real controller. */
export function describeWithReal(...versions: string[]) {
  const { controllers, mirror } = REAL;
  const found = controllers && mirror && versions.every((one) => existsSync(join(controllers, one, 'karpenter')));
  return describeWith(found, `REAL_MIRROR, and REAL_CONTROLLERS with ${versions.join(', ')}`);
}
