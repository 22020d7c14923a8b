import { z } from 'zod';
import { counted } from '../../api/finding.ts';
import { NODE_CLASS, NODE_POOL } from '../../karpenter/names.ts';
import { formatObject, unreadyUnder } from '../../observe/readiness.ts';
import { readDeploymentAt } from '../controller/verify-rollout.ts';
import { defineStep, DONE, waiting, type Inspection, type StepContext } from '../step.ts';
import { inspectAbandonedClaims } from './abandoned-claims.ts';
import { compareWithBaseline } from './baseline.ts';
import { excuseForUnready } from './causes.ts';

/** Waits for the pools and classes that only the upgrade can have made unready. The rest join `excused` in the note. */
export async function inspectReadiness(
  version: string,
  context: StepContext,
  excused: string[] = [],
): Promise<Inspection> {
  const comparison = await compareWithBaseline(context);
  const objects = comparison.changes.objects.filter(({ kind }) => kind === NODE_CLASS.kind || kind === NODE_POOL.kind);
  const unready = unreadyUnder(version, objects);
  const [faults, unrelated]: [string[], string[]] = [[], [...excused]];
  for (const object of objects) {
    const label = formatObject(object);
    const fault = unready.get(label);
    if (fault === undefined) continue;
    const excuse = excuseForUnready(object, fault, comparison);
    if (excuse) unrelated.push(`${label} is not ready, but ${excuse}`);
    else faults.push(`${label}: ${fault}`);
  }
  if (faults.length > 0) return waiting(`Not ready: ${counted('object', faults)}`);
  return unrelated.length > 0
    ? { state: 'Done', note: `Not counted against the upgrade: ${counted('fault', unrelated)}` }
    : DONE;
}

export const verifyObjects = defineStep({
  kind: 'VerifyObjects',
  skew: 'ends',
  reversible: true,
  args: z.object({ version: z.string() }),
  describe: () => 'Wait until the pools and classes that were ready are ready again',

  async inspect({ version }, context) {
    const [readiness] = await Promise.all([inspectReadiness(version, context), readDeploymentAt(version, context)]);
    return (await inspectAbandonedClaims(version, context)) ?? readiness;
  },
});
