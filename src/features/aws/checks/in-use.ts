import { counted, type Finding } from '../../../api/finding.ts';
import { nameOf } from '../../../karpenter/iam/policy.ts';
import type { StackChange } from '../../../karpenter/iam/stack-changes.ts';
import { INSTANCE_PROFILE, MANAGED_POLICY, QUEUE, ROLE } from '../../../karpenter/iam/template.ts';
import { hasReached } from '../../../karpenter/releases.ts';
import type { AwsFacts, StackFacts } from '../../../observe/aws/facts.ts';
import { objectsWouldBeDeleted } from '../../findings.ts';
import { LEAVE_TO_OWNER } from './stack.ts';

export type Loss = StackChange & { physicalId: string };

/** What the update would remove or replace while something still uses it. */
export function checkInUse(
  losses: readonly Loss[],
  facts: AwsFacts & { stack: StackFacts },
  route: { from: string; to: string },
): Finding[] {
  return losses.flatMap(({ action, logicalId, type, physicalId }) => {
    const user = userOf(type, physicalId, facts, route);
    if (!user) return [];
    return objectsWouldBeDeleted.found({
      hop: route.to,
      message: `Updating CloudFormation stack ${facts.stack.name} would ${action.toLowerCase()} ${logicalId} (${nameOf(physicalId)}), which is in use by ${user}.`,
      remedy: `Stop using it or take it out of the stack, or ${LEAVE_TO_OWNER}.`,
    });
  });
}

function userOf(
  type: string,
  physicalId: string,
  facts: AwsFacts & { stack: StackFacts },
  route: { from: string; to: string },
): string | undefined {
  if (type === MANAGED_POLICY) {
    const holders = facts.stack.policies.find((policy) => policy.arn === physicalId)?.otherHolders ?? [];
    return holders.length > 0 ? counted('other holder', holders) : undefined;
  }
  const uses: [type: string, names: readonly (string | undefined)[], user: string][] = [
    [ROLE, [facts.role?.name], "Karpenter's controller"],
    [ROLE, facts.nodeRoleArns, "Karpenter's nodes"],
    [INSTANCE_PROFILE, profilesInUse(facts, route), "Karpenter's nodes"],
    [QUEUE, [facts.hints.interruptionQueue], "Karpenter's interruption handling"],
  ];
  const isIt = (name: string | undefined): boolean => name !== undefined && nameOf(name) === nameOf(physicalId);
  return uses.find(([kind, names]) => kind === type && names.some(isIt))?.[2];
}

/** The alpha route moves classes from a stack's profile to its role, and replaces every alpha node, before this. */
function profilesInUse({ hints }: AwsFacts, { from, to }: { from: string; to: string }): readonly string[] {
  const leavesAlpha = !hasReached(from, 'beta') && hasReached(to, 'alpha+beta');
  return leavesAlpha ? (hints.nodeClassProfiles ?? []) : hints.instanceProfiles;
}
