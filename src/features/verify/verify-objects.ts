import { z } from 'zod';
import { counted } from '../../api/finding.ts';
import { unlessStatus } from '../../clients/kube/errors.ts';
import { NODE_CLAIM, NODE_CLASS, NODE_POOL } from '../../karpenter/names.ts';
import { eraOf } from '../../karpenter/releases.ts';
import { inParallel } from '../../lib/concurrency.ts';
import { typeAt } from '../../observe/crds.ts';
import { listClaims } from '../../observe/objects.ts';
import { formatObject, unreadyUnder } from '../../observe/readiness.ts';
import { readDeploymentAt } from '../controller/verify-rollout.ts';
import { defineStep, DONE, toDo, waiting, type Inspection, type StepContext } from '../step.ts';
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

/**
 * 1.0 never retries a launch that failed under an earlier release, and provisions nothing while any claim is
 * unlaunched. It would delete such a claim after 15 minutes. The claim has no node, and its pods get a new one.
 */
export async function inspectAbandonedLaunches(
  version: string,
  { kube }: StepContext,
): Promise<Inspection | undefined> {
  if (eraOf(version) !== 'beta+v1') return undefined;
  const type = typeAt(NODE_CLAIM, 'v1');
  const claims = (await listClaims(kube, type)).filter(
    ({ launchedIsFalse, providerId, deletedAt }) => launchedIsFalse && !providerId && !deletedAt,
  );
  if (claims.length === 0) return undefined;
  const names = claims.map(({ name }) => name);
  return toDo(
    () => inParallel(claims, ({ name, uid }) => unlessStatus([409], kube.delete({ ...type, name }, { uid }))),
    `Deleting ${counted('NodeClaim', names)} whose launch failed before ${version}, which would not try again`,
  );
}

export const verifyObjects = defineStep({
  kind: 'VerifyObjects',
  skew: 'ends',
  reversible: true,
  args: z.object({ version: z.string() }),
  describe: () => 'Wait until the pools and classes that were ready are ready again',

  async inspect({ version }, context) {
    const [readiness] = await Promise.all([inspectReadiness(version, context), readDeploymentAt(version, context)]);
    return (await inspectAbandonedLaunches(version, context)) ?? readiness;
  },
});
