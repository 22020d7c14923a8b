import { counted, findingKind, type Finding } from '../../../api/finding.ts';
import { STOCK_TEMPLATE_TAG } from '../../../karpenter/iam/names.ts';
import { actionsBeyond } from '../../../karpenter/iam/needs.ts';
import { rolePoliciesDropped, withoutKeptPolicies } from '../../../karpenter/iam/node-role.ts';
import { nameOf, type Statement } from '../../../karpenter/iam/policy.ts';
import { changesBetween, remedyForStuck, stackState, type StackChange } from '../../../karpenter/iam/stack-changes.ts';
import { STOCK_TEMPLATES } from '../../../karpenter/iam/stock-templates.ts';
import {
  fingerprintOf,
  INSTANCE_PROFILE,
  MANAGED_POLICY,
  parseTemplate,
  policiesOf,
  QUEUE,
  ROLE,
  type StackScope,
  type Template,
} from '../../../karpenter/iam/template.ts';
import { hasReached } from '../../../karpenter/releases.ts';
import { sameJson } from '../../../lib/json.ts';
import type { AwsFacts, StackFacts } from '../../../observe/aws/facts.ts';
import { objectsWouldBeDeleted } from '../../findings.ts';
import type { ReleaseNeeds } from './templates.ts';

export const stackOfAnotherCluster = findingKind(
  'StackOfAnotherCluster',
  'Blocker',
  "The stack's ClusterName parameter is missing, or names another cluster.",
);
export const stackBusy = findingKind(
  'StackBusy',
  'Blocker',
  'The stack is being changed. The run starts by itself once that change has ended.',
);
export const stackNotUpdatable = findingKind(
  'StackNotUpdatable',
  'Blocker',
  'The stack is in a failed state, is nested in another, or has a template that cannot be read.',
);
export const stackCustomised = findingKind(
  'StackCustomised',
  'Risk',
  "The stack's template or policy was edited. The update puts the release's own template in its place.",
);
export const rolesLoseRights = findingKind(
  'RoleLosesRights',
  'Risk',
  "The target's template takes a policy from a role of the stack, such as the role that running nodes use.",
);

export const LEAVE_TO_OWNER = 'set spec.aws.managedBy to External and update the stack yourself';

export function checkStackOwner(stack: StackFacts, clusterName: string): Finding[] {
  const owner = stack.parameters.ClusterName;
  const cause = owner ? `is for cluster ${owner}, not ${clusterName}` : 'has no ClusterName parameter';
  return stackOfAnotherCluster.foundIf(owner !== clusterName, {
    message: `CloudFormation stack ${stack.name} ${cause}.`,
    remedy: `Name this cluster's Karpenter stack in spec.aws.stackName, or ${LEAVE_TO_OWNER}.`,
  });
}

export function checkStackState({ name, status, parent }: StackFacts): Finding[] {
  if (parent) {
    const message = `CloudFormation stack ${name} is nested in ${parent}, whose next update would undo ours.`;
    const remedy = 'Set spec.aws.managedBy to External, and update it through its parent.';
    return [stackNotUpdatable.found({ message, remedy })];
  }
  const message = `CloudFormation stack ${name} is in state ${status}.`;
  switch (stackState(status)) {
    case 'Ready':
      return [];
    case 'Busy':
      return [stackBusy.found({ message, remedy: 'Wait for it to finish. The check runs again each minute.' })];
    case 'Stuck':
      return [stackNotUpdatable.found({ message, remedy: `${remedyForStuck(name, status)}.` })];
  }
}

export interface KnownStack extends StackFacts {
  /** Absent when the template cannot be read. */
  parsed: Template | undefined;
  fingerprint: string;
  /** Its template is one that a release published. */
  isStock: boolean;
}

export function recogniseStack(stack: StackFacts, facts: AwsFacts, releases: readonly ReleaseNeeds[]): KnownStack {
  try {
    const parsed = parseTemplate(stack.template);
    const fingerprint = fingerprintOf(parsed);
    const stock = [
      ...Object.values(STOCK_TEMPLATES),
      ...releases.map((release) => release.fingerprint),
      ...facts.leftovers.map((policy) => policy.tags[STOCK_TEMPLATE_TAG]),
    ];
    const isStock = [fingerprint, fingerprintOf(withoutKeptPolicies(parsed))].some((one) => stock.includes(one));
    return { ...stack, parsed, fingerprint, isStock };
  } catch {
    return { ...stack, parsed: undefined, fingerprint: '', isStock: false };
  }
}

/** `releases` starts with the nearest to the stack's age. */
export function checkCustomised(stack: KnownStack, releases: readonly ReleaseNeeds[], scope: StackScope): Finding[] {
  const [nearest] = releases;
  if (!stack.parsed || !nearest) return [];
  const cause = stack.isStock
    ? editedPolicies(stack, [stack.parsed, ...releases.map((release) => release.template)], scope)
    : editedTemplate(withoutKeptPolicies(stack.parsed), nearest, scope);
  return stackCustomised.foundIf(cause !== undefined, {
    message: `CloudFormation stack ${stack.name} ${cause}. The update would discard those edits.`,
    remedy: `Move the edits out of the stack, such as into a policy of their own, or ${LEAVE_TO_OWNER}.`,
  });
}

/** What an edited stack loses is asked about as StackCustomised. */
export function checkRoleRights(stack: KnownStack, next: Template, version: string, scope: StackScope): Finding[] {
  const dropped = stack.parsed && stack.isStock ? rolePoliciesDropped(stack.parsed, next, scope) : [];
  const losses = dropped.map(({ logicalId, policy }) => `${nameOf(policy)} from ${logicalId}`);
  return rolesLoseRights.foundIf(dropped.length > 0, {
    hop: version,
    message: `Updating CloudFormation stack ${stack.name} to the template of ${version} would take ${losses.join(', ')}. Running nodes, and pods that use their role, would lose those rights at once.`,
    remedy: `If anything needs them, grant them in a policy of your own first, or ${LEAVE_TO_OWNER}.`,
  });
}

function editedTemplate(template: Template, nearest: ReleaseNeeds, scope: StackScope): string {
  const ids = changesBetween(template, nearest.template, scope).map((change) => change.logicalId);
  const where = ids.length > 0 ? counted('resource', ids) : 'its outputs or the attributes of its resources';
  return `differs from the template of ${nearest.version} in ${where}`;
}

/** A policy edited in IAM leaves the template as it was. Bringing it up to a release by hand is no edit. */
function editedPolicies(stack: KnownStack, templates: readonly Template[], scope: StackScope): string | undefined {
  const published = templates.flatMap((template) => policiesOf(template, scope)).flatMap((policy) => policy.statements);
  const live = stack.policies.flatMap((policy) => policy.statements);
  const isOwnDeny = (statement: Statement): boolean =>
    statement.Effect === 'Deny' && !published.some((other) => sameJson(other, statement));
  const extras = [...actionsBeyond(live, published, scope.place), ...(live.some(isOwnDeny) ? ['a Deny'] : [])];
  return extras.length > 0 ? `has a policy that was edited in IAM, with ${counted('addition', extras)}` : undefined;
}

export type Loss = StackChange & { physicalId: string };
type FactsWithStack = AwsFacts & { stack: StackFacts };
type Span = { from: string; to: string };

/** What the update would remove or replace while something still uses it. */
export function checkInUse(losses: readonly Loss[], facts: FactsWithStack, route: Span): Finding[] {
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

function userOf(type: string, physicalId: string, facts: FactsWithStack, route: Span): string | undefined {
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
function profilesInUse({ hints }: AwsFacts, { from, to }: Span): readonly string[] {
  const leavesAlpha = !hasReached(from, 'beta') && hasReached(to, 'alpha+beta');
  return leavesAlpha ? (hints.nodeClassProfiles ?? []) : hints.instanceProfiles;
}
