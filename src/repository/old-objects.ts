import { hasReached } from '../karpenter/releases.ts';
import type { Checkout } from './checkout.ts';
import { PROSE } from './layouts/other.ts';
import { findOldObjects } from './objects/old-objects.ts';

export interface OldObject {
  file: string;
  line: number;
  apiVersion: string;
  kind: string;
}

export function oldObjectsIn(checkout: Checkout): OldObject[] {
  return checkout.mentioning
    .filter((file) => !PROSE.test(file))
    .flatMap((file) => findOldObjects(checkout.read(file), 'v1').map((object) => ({ file, ...object })));
}

/** Whether that release of Karpenter no longer has the object's API. */
export function isGoneIn({ apiVersion }: OldObject, version: string): boolean {
  return hasReached(version, apiVersion.includes('alpha') ? 'beta' : 'v1');
}
