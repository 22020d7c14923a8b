import { amountOf, millisecondsOf } from '../../lib/units.ts';
import { hasVariable } from './names.ts';

const GIB = 2 ** 30;
const MAX_VOLUME_GIB = 59_000;
/** The sizes that the CRDs take from 0.33 on. The gaps among the Ti sizes are upstream's. */
const VOLUME_SIZE = /^(?:[1-9]\d{0,4}Gi?|(?:[1-9]|[1-5][0-7]|58)Ti|(?:[1-9]|[1-5]\d|6[0-4])T)$/;

export function formatSeconds(seconds: number | string): string {
  if (typeof seconds === 'string' || seconds === 0 || seconds % 60 !== 0) return `${seconds}s`;
  return seconds % 3600 === 0 ? `${seconds / 3600}h` : `${seconds / 60}m`;
}

/** A Go duration in the narrower form that v1 takes, rounded up to seconds; undefined if it is none. */
export function strictDuration(text: string): string | undefined {
  if (/^((\d+[smh])+|Never)$/.test(text) || hasVariable(text)) return text;
  const seconds = Math.ceil(millisecondsOf(text) / 1000);
  return Number.isNaN(seconds) ? undefined : formatSeconds(seconds);
}

/** A size that every later CRD takes. Karpenter always rounded up to whole GiB, so the disk stays the same. */
export function strictVolumeSize(size: string | number): string | undefined {
  const text = String(size);
  if (hasVariable(text)) return text;
  const gibibytes = Math.ceil(amountOf(text) / GIB);
  if (VOLUME_SIZE.test(text) && (!text.endsWith('Gi') || gibibytes <= MAX_VOLUME_GIB)) return text;
  return gibibytes >= 1 && gibibytes <= MAX_VOLUME_GIB ? `${gibibytes}Gi` : undefined;
}
