import semver from 'semver';
import { z } from 'zod';
import { EXTERNAL, ownerSchema } from '../../karpenter/ownership.ts';
import type { Deployment } from '../../observe/controller.ts';
import { observeControllerOwner } from '../../observe/owners.ts';
import type { Inspection, StepContext } from '../step.ts';
import { declaredVersionOf } from '../verify/baseline.ts';
import { skippedFinding, wentBackFinding } from './checks/off-route.ts';

export const handOff = z.object({ from: z.string(), version: z.string(), owner: ownerSchema });

/** Blocked when the controller is outside the two versions; the wait would otherwise hide that for good. */
export async function inspectStray(
  context: StepContext,
  deployment: Deployment,
  { from, version }: { from: string; version: string },
): Promise<Inspection | undefined> {
  const found = declaredVersionOf(deployment, context.notes);
  const [lowest = from, highest = version] = [from, version].sort(semver.compare);
  if (found === undefined || (semver.gte(found, lowest) && semver.lte(found, highest))) return undefined;

  const { controller } = await observeControllerOwner(context.kube, deployment, context.install.releaseName, 'Auto');
  const owner = controller ?? EXTERNAL;
  const isAhead = semver.gt(found, highest) === semver.gte(version, from);
  const finding = isAhead
    ? skippedFinding({ owner, found, wanted: version })
    : wentBackFinding({ owner, found, wanted: from });
  return { state: 'Blocked', finding };
}
