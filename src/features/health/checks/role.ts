import { counted, findingKind, type Finding } from '../../../api/finding.ts';
import { CHANGE_OF_SCOPE, actionsBeyond, essentialRights } from '../../../karpenter/iam/needs.ts';
import {
  actionsOf,
  denied,
  notAllowed,
  outsideBoundary,
  statementsGranting,
  statementsIn,
  type Right,
} from '../../../karpenter/iam/rights.ts';
import type { Place } from '../../../karpenter/iam/policy.ts';
import type { AwsFacts, RoleFacts } from '../../../observe/aws/facts.ts';
import { interruptionsUnhandled } from '../../aws/checks/reachable.ts';
import { readRelease } from '../../aws/checks/templates.ts';
import { partNotChecked } from './not-checked.ts';

export const roleLacksRights = findingKind(
  'RoleLacksRights',
  'Risk',
  "From `check`: Karpenter's IAM role lacks, or is refused, a right that the running release needs.",
);
export const roleNarrower = findingKind(
  'RoleNarrower',
  'Warning',
  "From `check`: a policy of your own grants an action on fewer resources, or under other conditions, than the running release's template.",
);
export const temporaryPolicyLeft = findingKind(
  'TemporaryPolicyLeft',
  'Warning',
  'From `check`: a temporary IAM policy of an earlier run still exists.',
);

/** `template` is the running release's, and is undefined when it could not be fetched. */
export function roleFindings(facts: AwsFacts, version: string, template: string | undefined): Finding[] {
  const { role, place, problems, hints, nodeRoleArns } = facts;
  const unread = problems
    .slice(0, 1)
    .map(({ object, cause, remedy }) =>
      partNotChecked(role ? "Part of Karpenter's AWS setup" : "Karpenter's IAM role", { object, cause, remedy }),
    );
  if (!role || !place) return unread;
  const installation = { place, clusterName: hints.clusterName, queue: hints.interruptionQueue, nodeRoleArns };
  const release = template === undefined ? undefined : readRelease(version, template, installation);
  const ofRights =
    release && 'code' in release
      ? [partNotChecked("Karpenter's IAM role", { cause: release.message, remedy: release.remedy })]
      : rightsFindings(rightsInUse(essentialRights(release ?? {}), facts), { ...facts, role, place }, version);
  return [...ofRights, ...queueFindings(facts), ...leftoverFindings(facts, role, version), ...unread];
}

/** Karpenter manages instance profiles only for classes that name a role. Node roles that were not read say nothing. */
function rightsInUse(rights: Right[], { hints, nodeRoleArns }: AwsFacts): Right[] {
  return rights.filter(
    ({ action }) =>
      (hints.nodeRoles.length > 0 || !action.includes('InstanceProfile')) &&
      (nodeRoleArns.length > 0 || action !== 'iam:PassRole'),
  );
}

function rightsFindings(
  rights: Right[],
  { role, place, stack }: AwsFacts & { role: RoleFacts; place: Place },
  version: string,
): Finding[] {
  const held = statementsIn(role.policies);
  const refused = actionsOf([
    ...denied(rights, held, place),
    ...(role.boundary ? outsideBoundary(rights, role.boundary, place) : []),
  ]);
  const lacking = actionsBeyond(statementsGranting(notAllowed(rights, held, place)), held, place);
  // A stack's policy is some release's own, so what it lacks is really lacking. Another may only be worded otherwise.
  const isCertain = stack !== undefined || lacking.some((action) => !action.endsWith(CHANGE_OF_SCOPE));
  return [
    ...roleLacksRights.foundIf(refused.length > 0, {
      message: `A Deny or the permissions boundary of IAM role ${role.name} refuses ${counted('action', refused)} that Karpenter ${version} needs.`,
      remedy: 'Take them out of the Deny, or allow them in the boundary.',
    }),
    ...(isCertain ? roleLacksRights : roleNarrower).foundIf(lacking.length > 0, {
      message: `IAM role ${role.name} lacks, in whole or in part, ${counted('action', lacking)} that Karpenter ${version} needs.`,
      remedy: `${stack ? `Update the stack ${stack.name} to the template of ${version}, or grant` : 'Grant'} what this prints:\n${policyCommand(version)}`,
    }),
  ];
}

function policyCommand(version: string): string {
  return `karpenter-upgrade iam-policy --controller --to ${version}`;
}

function queueFindings({ hints: { interruptionQueue = '' }, queues }: AwsFacts): Finding[] {
  const queue = queues?.[interruptionQueue];
  return interruptionsUnhandled.foundIf(queue !== undefined && 'exists' in queue && !queue.exists, {
    message: `Karpenter's settings name SQS queue ${interruptionQueue}, which does not exist. Nodes are not drained before a Spot interruption.`,
    remedy: "Create the queue and its EventBridge rules as Karpenter's CloudFormation template does.",
  });
}

function leftoverFindings({ leftovers }: AwsFacts, role: RoleFacts, version: string): Finding[] {
  return leftovers.map(({ name, arn }) =>
    temporaryPolicyLeft.found(
      role.policies.some((policy) => policy.arn === arn)
        ? {
            message: `The temporary policy ${name} is still attached to IAM role ${role.name}, and Karpenter may depend on it.`,
            remedy: `Before you detach it, grant for good what this prints:\n${policyCommand(version)}`,
          }
        : {
            message: `The temporary policy ${name} still exists, and IAM role ${role.name} does not use it.`,
            remedy: 'The next upgrade deletes it, unless it is attached elsewhere. You may also delete it yourself.',
          },
    ),
  );
}
