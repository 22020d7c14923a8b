import { describe, test } from '@jest/globals';
import { cleanRun, cover, distinctWrites, pointsOf } from './campaign.ts';
import { disturbances } from './disturbances.ts';
import { BAD_REPLIES, CRASHES, type Fault } from './faults.ts';
import { ADOPTION, ALPHA_TO_BETA, BAD_IMAGE, BETA_TO_LATEST, NEXT_MINOR, type Route } from './routes.ts';
import type { Write } from './writes.ts';

const TIMEOUT_MS = 7_200_000;

/** FAULTS_AT narrows a part to the writes whose key matches, as a key stands in .cache/faults. */
const AIM = new RegExp(process.env.FAULTS_AT ?? '');

const isAct = ({ ledger }: Write) => ledger !== 'status' && ledger !== 'event';

/** The first route has these steps too, and they are the dearest to strike. */
const isOwnAct = (write: Write) => isAct(write) && !/ (UpgradeController|ApplyCRDs|BackUp|Verify\w+)\b/.test(write.key);

function sweep(route: Route, title: string, faults: Fault[], takes: (write: Write) => boolean) {
  const run = async () => {
    const writes = distinctWrites(await cleanRun(route)).filter((write) => takes(write) && AIM.test(write.key));
    await cover(`${route.name} ${title}`, route, pointsOf(writes, faults));
  };
  test(title, run, TIMEOUT_MS);
}

describe(BETA_TO_LATEST.name, () => {
  sweep(BETA_TO_LATEST, 'crashes', CRASHES, () => true);
  sweep(BETA_TO_LATEST, 'bad replies', BAD_REPLIES, isAct);
  disturbances();
});

for (const route of [ALPHA_TO_BETA, ADOPTION, NEXT_MINOR, BAD_IMAGE]) {
  describe(route.name, () => {
    sweep(route, 'crashes', CRASHES, isOwnAct);
    sweep(route, 'bad replies', BAD_REPLIES, isOwnAct);
  });
}
