import { createHash } from 'node:crypto';

/** FAULTS_SEED picks other samples. */
export const SEED = process.env.FAULTS_SEED ?? '1';

/** A number in [0, 1) that depends on the seed and the label alone, so a new write does not reshuffle the others. */
export const lot = (label: string): number =>
  createHash('sha256').update(`${SEED} ${label}`).digest().readUInt32BE() / 2 ** 32;

export const sampleOf = <T>(items: T[], count: number, labelOf: (item: T) => string): T[] =>
  items.toSorted((a, b) => lot(labelOf(a)) - lot(labelOf(b))).slice(0, count);
