import { findingKind, type Finding } from '../../../api/finding.ts';
import { templateForUpdate } from '../../../karpenter/iam/node-role.ts';
import { nameOf, POLICY_SIZE_LIMIT, policySize } from '../../../karpenter/iam/policy.ts';
import { dispensable, lostBetween, rightsOf, statementsIn, type HeldPolicy } from '../../../karpenter/iam/rights.ts';
import { describeUpdate, destroys, type StackChange } from '../../../karpenter/iam/stack-changes.ts';
import { policiesOf, type StackScope, type TemplatePolicy } from '../../../karpenter/iam/template.ts';
import type { AwsFacts } from '../../../observe/aws/facts.ts';
import type { RegisteredStep } from '../../catalogue.ts';
import {
  checkCustomised,
  checkInUse,
  checkRoleRights,
  checkStackState,
  LEAVE_TO_OWNER,
  stackNotUpdatable,
  type KnownStack,
  type Loss,
} from '../checks/stack.ts';
import type { ReleaseNeeds } from '../checks/templates.ts';
import { attachStackPolicies, attachTemporaryPolicy, removeTemporaryPolicies } from '../policies.ts';
import { updateStack } from '../update-stack.ts';
import type { RoleForecast } from './role-forecast.ts';

export const stackPolicyTooLarge = findingKind(
  'StackPolicyTooLarge',
  'Warning',
  "The cluster's name makes a policy of the target's template too long for IAM, so the stack is not updated.",
);

export interface StackUpdate {
  facts: AwsFacts;
  stack: KnownStack;
  fromVersion: string;
  /** Every release on the route whose template is at hand, the present one first. */
  releases: readonly ReleaseNeeds[];
  target: ReleaseNeeds;
  tags: Record<string, string>;
}

export interface StackPlan {
  findings: Finding[];
  steps: RegisteredStep[];
  changes: StackChange[];
}

export function planStackUpdate(role: RoleForecast, update: StackUpdate): StackPlan {
  const { facts, stack, target } = update;
  if (!stack.parsed) {
    const message = `The template of CloudFormation stack ${stack.name} cannot be read.`;
    const finding = stackNotUpdatable.found({ message, remedy: `Name another stack, or ${LEAVE_TO_OWNER}.` });
    return { findings: [finding], steps: [], changes: [] };
  }
  const scope: StackScope = { place: role.on.place, parameters: stack.parameters };
  const policies = policiesOf(target.template, scope);
  // A role that gets all that it needs from elsewhere is not given the stack's policies.
  const isWanted = role.temporary.length > 0 || stack.policies.some(({ arn }) => role.attachedArns.includes(arn));
  const wanted = isWanted ? policies : [];
  const next = templateForUpdate(stack.parsed, target.text, scope);
  if (stack.fingerprint === next.fingerprint) {
    return { findings: checkStackState(stack), steps: attachMissing(role, wanted, target), changes: [] };
  }
  const oversized = policies.find(({ statements }) => policySize(statements) > POLICY_SIZE_LIMIT);
  if (oversized) return { findings: [tooLargeFinding(update, oversized)], steps: [], changes: [] };
  const changes = describeUpdate(stack.parsed, next, scope);
  const losses = changes.filter(destroys).flatMap((change): Loss[] => {
    const resource = stack.resources.find(({ logicalId }) => logicalId === change.logicalId);
    return resource ? [{ ...change, physicalId: resource.physicalId }] : [];
  });
  return {
    findings: [
      ...checkStackState(stack),
      ...checkCustomised(stack, update.releases, scope),
      ...checkRoleRights(stack, next.template, target.version, scope),
      ...checkInUse(losses, { ...facts, stack }, { from: update.fromVersion, to: target.version }),
    ],
    steps: [...stepsOfUpdate(role, update, losses, wanted), ...attachMissing(role, wanted, target)],
    changes,
  };
}

function tooLargeFinding({ stack, target }: StackUpdate, { arn, statements }: TemplatePolicy): Finding {
  return stackPolicyTooLarge.found({
    hop: target.version,
    message: `With this cluster's name, ${nameOf(arn)} of ${target.version} has ${policySize(statements)} characters, and IAM takes ${POLICY_SIZE_LIMIT}. Stack ${stack.name} is left as it is, and split temporary policies grant the rights.`,
    remedy:
      'No action is needed. A later run to a release whose template has several smaller policies updates the stack.',
  });
}

function stepsOfUpdate(
  role: RoleForecast,
  { stack, target, tags }: StackUpdate,
  losses: readonly Loss[],
  wanted: readonly TemplatePolicy[],
): RegisteredStep[] {
  const { version, needed } = target;
  const rights = rightsOf(needed);
  const detach = losses.map((loss) => loss.physicalId).filter((arn) => role.attachedArns.includes(arn));
  const afterUpdate = (): HeldPolicy[] =>
    role.held
      .filter(({ arn = '' }) => !detach.includes(arn))
      .map((policy) => wanted.find(({ arn }) => arn === policy.arn) ?? policy);
  const steps: RegisteredStep[] = [];

  // Between the old policies and the new the role would have neither, so a temporary one spans the gap.
  if (lostBetween(rights, role.statements, statementsIn(afterUpdate()), role.on.place).length > 0) {
    const policies = role.attachTemporary(version, needed);
    const args = { ...role.on, policies, awaitPropagation: true, earlierRights: rights, tags };
    steps.push(attachTemporaryPolicy.plan(version, args));
  }

  // Temporary policies of earlier hops go now if the new ones would not fit beside them.
  const eventual = new Set([...afterUpdate(), ...wanted].flatMap((policy) => policy.arn ?? []));
  const ours = role.temporary.map((policy) => policy.arn);
  const spare = dispensable(ours, afterUpdate(), rights, role.on.place);
  if (eventual.size > role.facts.attachmentQuota && spare.length > 0) {
    role.removeTemporary(spare);
    steps.push(removeTemporaryPolicies.plan(version, { ...role.on, policies: spare, rights }));
  }

  role.held = afterUpdate();
  const change = { template: target.text, fromFingerprint: stack.fingerprint, detach, rights };
  const mayDestroy = losses.map((loss) => loss.logicalId);
  steps.push(updateStack.plan(version, { ...role.on, ...change, stack: stack.name, version, mayDestroy }));
  return steps.map((step) => ({ ...step, stage: 'CloudFormationUpdated' }));
}

function attachMissing(role: RoleForecast, wanted: readonly TemplatePolicy[], target: ReleaseNeeds): RegisteredStep[] {
  const missing = wanted.filter(({ arn }) => !role.attachedArns.includes(arn));
  if (missing.length === 0) return [];
  role.attach(missing);
  return [attachStackPolicies.plan(target.version, { ...role.on, policies: missing.map((policy) => policy.arn) })];
}
