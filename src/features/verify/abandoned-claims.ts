// Before 1.0, Karpenter writes False for each stage that a claim has yet to reach. From 1.0 it works only on a stage
// that is Unknown, so it abandons every claim that was on its way up when the new release took over.
import { z } from 'zod';
import { counted } from '../../api/finding.ts';
import { unlessStatus } from '../../clients/kube/errors.ts';
import type { ObjectRef } from '../../clients/kube/resources.ts';
import { NODE_CLAIM } from '../../karpenter/names.ts';
import { eraOf } from '../../karpenter/releases.ts';
import { inParallel } from '../../lib/concurrency.ts';
import { timestampOf } from '../../lib/units.ts';
import { typeAt } from '../../observe/crds.ts';
import { claimSchema, isStageLeftFalse, listRecentClaims, type Claim } from '../../observe/objects.ts';
import { toDo, type Inspection, type StepContext } from '../step.ts';

const CLAIMS = typeAt(NODE_CLAIM, 'v1');

const conditionsOfClaim = z.object({
  metadata: z.object({ resourceVersion: z.string() }),
  status: z.object({
    conditions: z.array(z.looseObject({ type: z.string(), status: z.string(), reason: z.string().optional() })),
  }),
});

const hasFailedToLaunch = ({ launchedIsFalse, providerId }: Claim): boolean => launchedIsFalse && !providerId;

const namesOf = (claims: Claim[]): string =>
  counted(
    'NodeClaim',
    claims.map(({ name }) => name),
  );

export async function inspectAbandonedClaims(version: string, context: StepContext): Promise<Inspection | undefined> {
  if (eraOf(version) !== 'beta+v1') return undefined;
  const { kube } = context;
  const claims = (await listRecentClaims(kube, CLAIMS)).filter(({ deletedAt }) => !deletedAt);

  // Such a claim has no node, and Karpenter provisions nothing until it is gone. Its pods get a new one.
  const unlaunched = claims.filter(hasFailedToLaunch);
  if (unlaunched.length > 0)
    return toDo(
      () => inParallel(unlaunched, ({ name }) => deleteIfUnlaunched({ ...CLAIMS, name }, context)),
      `Deleting ${namesOf(unlaunched)} whose launch failed before ${version}, which would not try again`,
    );

  // Its node joins and takes pods. Karpenter would delete it after 15 minutes, as one that never registered.
  const starting = claims.filter(({ hasStageLeftFalse }) => hasStageLeftFalse);
  if (starting.length === 0) return undefined;
  return toDo(
    () => inParallel(starting, ({ name }) => resume({ ...CLAIMS, name }, context)),
    `Handing ${namesOf(starting)} that had not finished starting over to ${version}`,
  );
}

/** The list came from a cache, and the old leader's last try may have launched the claim since. */
async function deleteIfUnlaunched(ref: ObjectRef, { kube }: StepContext): Promise<void> {
  const claim = await kube.get(ref, claimSchema);
  if (claim && hasFailedToLaunch(claim)) await unlessStatus([409], kube.delete(ref, { uid: claim.uid }));
}

async function resume(ref: ObjectRef, { kube, clock }: StepContext): Promise<void> {
  const claim = await kube.get(ref, conditionsOfClaim);
  if (!claim) return;
  const awaiting = {
    status: 'Unknown',
    reason: 'AwaitingReconciliation',
    lastTransitionTime: timestampOf(clock.now()),
  };
  const conditions = claim.status.conditions.map((one) => (isStageLeftFalse(one) ? { ...one, ...awaiting } : one));
  await unlessStatus([404, 409], kube.patch({ ...ref, subresource: 'status' }, { ...claim, status: { conditions } }));
}
