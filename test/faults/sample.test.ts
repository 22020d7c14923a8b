import { expect, test } from '@jest/globals';
import { cleanRun, distinctWrites, labelOf, pointsOf, runUnder } from './campaign.ts';
import { BAD_REPLIES, CRASHES } from './faults.ts';
import { BETA_TO_LATEST } from './routes.ts';
import { sampleOf, SEED } from './seeded.ts';

const QUOTAS = { kubernetes: 6, helm: 3, iam: 3, cloudformation: 1 };

test(`0.36.2 to 1.14 ends as a clean run does, under a sample of crashes and bad replies (seed ${SEED})`, async () => {
  const writes = distinctWrites(await cleanRun(BETA_TO_LATEST));
  // A fault cannot make the operator skip any of these, so one run meets them all.
  const unavoidable = writes.filter(
    ({ ledger, via, method }) => ['change', 'record'].includes(ledger) && !(via === 'helm' && method !== 'PATCH'),
  );
  const points = [CRASHES, BAD_REPLIES].flatMap((faults, half) =>
    Object.entries(QUOTAS).flatMap(([via, count]) => {
      const ofKind = unavoidable.filter((write) => write.via === via && !write.key.includes('helm PATCH custom'));
      const chosen = sampleOf(ofKind, 2 * count, ({ key }) => key).filter((_, index) => index % 2 === half);
      return chosen.flatMap((write) => sampleOf(pointsOf([write], faults), 1, labelOf));
    }),
  );
  expect(points).toHaveLength(26);

  await runUnder('sample', BETA_TO_LATEST, points);
  expect(points.map(labelOf)).toEqual([]);
}, 900_000);
