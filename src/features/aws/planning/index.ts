import { counted, findingKind, type Finding } from '../../../api/finding.ts';
import { STOCK_TEMPLATE_TAG } from '../../../karpenter/iam/names.ts';
import { essentialRights, queueOfHop, type Installation } from '../../../karpenter/iam/needs.ts';
import { nameOf } from '../../../karpenter/iam/policy.ts';
import { dispensable } from '../../../karpenter/iam/rights.ts';
import { moduleAdvice } from '../../../karpenter/iam/terraform-module.ts';
import { minorOf } from '../../../karpenter/releases.ts';
import type { AwsFacts } from '../../../observe/aws/facts.ts';
import { asBoolean, ENV_KEY } from '../../../karpenter/values/env.ts';
import { asList, valueOf } from '../../../karpenter/values/tree.ts';
import type { RegisteredStep } from '../../catalogue.ts';
import { awsAccessDenied } from '../../findings.ts';
import { checkBinding, checkReads } from '../checks/access.ts';
import { checkStackOwner, recogniseStack, type KnownStack } from '../checks/stack.ts';
import { readRelease, templateChangesBetween, type ReleaseNeeds } from '../checks/templates.ts';
import { attachTemporaryPolicy, removeTemporaryPolicies } from '../policies.ts';
import { updateStack } from '../update-stack.ts';
import { planHop, type AwsPlan, type AwsPlanInput, type Hop } from './hop.ts';
import { checkAttachments, RoleForecast } from './role-forecast.ts';
import { planStackUpdate, type StackPlan } from './stack-update.ts';

export const accessUnproven = findingKind(
  'AWSAccessUnproven',
  'Warning',
  "IAM's simulator refused one of the operator's writes, but lacked condition keys that the real request may have.",
);
export const temporaryPolicyKept = findingKind(
  'TemporaryPolicyKept',
  'Warning',
  'A temporary policy will stay attached after the run, since nothing else grants its rights.',
);

export function planAws(input: AwsPlanInput): AwsPlan {
  const { facts, from } = input;
  const { place, role, hints, nodeRoleArns } = facts;
  const blockers = [...checkReads(facts), ...checkBinding(facts)];
  if (!place || !role || blockers.length > 0) return blocked(input, blockers);

  const installation = { place, clusterName: hints.clusterName, queue: hints.interruptionQueue, nodeRoleArns };
  const read = input.hops.map(({ version, template, values }, index) => ({
    ...readRelease(version, template, { ...installation, queue: queueOfHop(hints, index === input.hops.length - 1) }),
    ...(usesZonalShift(values) && { usesZonalShift: true }),
  }));
  const unreadable = read.filter((result) => 'code' in result);
  if (unreadable.length > 0) return blocked(input, unreadable);
  // An earlier release's template only adds detail, so the plan does without one that cannot be read.
  const readEarlier = ({ version, template }: AwsPlanInput['from']): ReleaseNeeds | undefined => {
    const result = template === undefined ? undefined : readRelease(version, template, installation);
    return result && 'needed' in result ? result : undefined;
  };
  const route = {
    from: readEarlier(from) ?? { version: from.version },
    hops: read.filter((result) => 'needed' in result),
    origin: input.origin && readEarlier(input.origin),
  };
  const forecast = new RoleForecast({ place, clusterName: hints.clusterName, role: role.name }, role, facts);
  if (input.managedBy === 'External') return withTemplateChanges(planHops(forecast, route), route, installation);
  const plan = planOwnRoute(forecast, route, facts);
  return facts.stack ? plan : withTemplateChanges(plan, route, installation);
}

function withTemplateChanges(plan: AwsPlan, { from, hops }: Route, installation: Installation): AwsPlan {
  const target = hops.at(-1);
  if (!target || !('text' in from)) return plan;
  return { ...plan, templateChanges: templateChangesBetween(from.text, target.text, installation) };
}

function usesZonalShift(values: unknown): boolean {
  const variable = asList(valueOf(values, ENV_KEY)).findLast((one) => valueOf(one, 'name') === 'ENABLE_ZONAL_SHIFT');
  return asBoolean(valueOf(variable, 'value') ?? valueOf(values, 'settings.enableZonalShift')) === true;
}

/** Runs once the earlier controller is back. It leaves any policy that this controller has come to depend on. */
export function planAwsUndo(attachSteps: readonly RegisteredStep[]): RegisteredStep[] {
  return attachSteps
    .filter((step) => step.kind === attachTemporaryPolicy.kind)
    .toReversed()
    .map((step) => {
      const { place, clusterName, role, policies, earlierRights: rights } = attachTemporaryPolicy.args.parse(step.args);
      const arns = policies.map((policy) => policy.arn);
      return removeTemporaryPolicies.plan(step.hop, { place, clusterName, role, policies: arns, rights });
    });
}

function blocked({ hops }: AwsPlanInput, findings: Finding[]): AwsPlan {
  return {
    findings,
    hops: Object.fromEntries(hops.map(({ version }) => [version, { attach: [], rightsAdded: [], rightsRemoved: [] }])),
    finishing: [],
    stackChanges: [],
  };
}

export interface Route {
  /** Only its version is known when the present release's template is not at hand. */
  from: ReleaseNeeds | { version: string };
  hops: readonly ReleaseNeeds[];
  /** The release that a run under way started from, if its template is at hand. */
  origin: ReleaseNeeds | undefined;
}

/** With no `tags` for temporary policies, the role is another owner's. */
function planHops(role: RoleForecast, route: Route, tags?: Record<string, string>): AwsPlan {
  const plan: AwsPlan = { findings: [], hops: {}, finishing: [], stackChanges: [] };
  let earlier: Hop['earlier'] = route.from;
  for (const release of route.hops) {
    const { findings, ...hop } = planHop(role, { earlier, release }, tags);
    plan.hops[release.version] = hop;
    plan.findings.push(...findings);
    earlier = release;
  }
  return plan;
}

function planOwnRoute(role: RoleForecast, route: Route, facts: AwsFacts): AwsPlan {
  const stack = facts.stack && recogniseStack(facts.stack, facts, releasesOf(route));
  const plan = planHops(role, route, tagsFor(stack));
  const finishing = planFinishing(role, route, facts, stack);
  const steps = [...Object.values(plan.hops).flatMap((hop) => hop.attach), ...finishing.steps];
  return {
    findings: [...plan.findings, ...finishing.findings, ...checkAttachments(role), ...checkWrites(facts, steps)],
    hops: plan.hops,
    finishing: finishing.steps,
    stackChanges: finishing.changes,
  };
}

function planFinishing(role: RoleForecast, route: Route, facts: AwsFacts, stack: KnownStack | undefined): StackPlan {
  const nothing: StackPlan = { findings: [], steps: [], changes: [] };
  const target = route.hops.at(-1);
  const foreign = stack ? checkStackOwner(stack, role.on.clusterName) : [];
  if (!target || foreign.length > 0) return { ...nothing, findings: foreign };
  // Within a minor the stack is left alone, unless an earlier run stopped short of updating it.
  if (minorOf(route.from.version) === minorOf(target.version) && role.temporary.length === 0) return nothing;
  const common = { facts, target, fromVersion: route.from.version, releases: releasesOf(route), tags: tagsFor(stack) };
  const update = stack ? planStackUpdate(role, { ...common, stack }) : nothing;
  return withCleanup(update, role, common);
}

function releasesOf({ origin, from, hops }: Route): readonly ReleaseNeeds[] {
  return [...(origin ? [origin] : []), ...('needed' in from ? [from] : []), ...hops];
}

function tagsFor(stack: KnownStack | undefined): Record<string, string> {
  return stack?.isStock ? { [STOCK_TEMPLATE_TAG]: stack.fingerprint } : {};
}

/** Only the rights that the planned steps use count. */
function checkWrites({ deniedWrites, doubtfulWrites = [] }: AwsFacts, steps: readonly RegisteredStep[]): Finding[] {
  const services = new Set(steps.map((step) => (step.kind === updateStack.kind ? 'cloudformation' : 'iam')));
  const isUsed = (action: string): boolean => [...services].some((service) => action.startsWith(`${service}:`));
  const lacking = deniedWrites.filter(isUsed);
  const doubtful = doubtfulWrites.filter(({ action }) => isUsed(action));
  const keys = [...new Set(doubtful.flatMap(({ missingKeys }) => missingKeys))];
  if (lacking.length === 0) {
    const message = `IAM's simulator refuses the operator's own role ${doubtful.map(({ action }) => action).join(', ')}, but had no value for ${counted('condition key', keys)}. If the real calls are refused too, the run stops at that step.`;
    const remedy = "Compare the role's policies with the one that `karpenter-upgrade iam-policy` prints.";
    return accessUnproven.foundIf(doubtful.length > 0, { message, remedy });
  }
  const message = `The operator's own AWS role may not call ${lacking.join(', ')}, which this run needs.`;
  const remedy = 'Grant the policy that `karpenter-upgrade iam-policy` prints, or set spec.aws.managedBy to External.';
  return [awsAccessDenied.found({ message, remedy })];
}

/** Adds the removal of the temporary policies to the stack's update. */
function withCleanup(
  update: StackPlan,
  role: RoleForecast,
  { target, facts, fromVersion }: { target: ReleaseNeeds; facts: AwsFacts; fromVersion: string },
): StackPlan {
  const [{ version }, { stack, leftovers }] = [target, facts];
  const rights = essentialRights(target);
  const policies = role.temporary.map((policy) => policy.arn);
  const spare = dispensable(policies, role.held, rights, role.on.place);
  const kept = policies.filter((arn) => !spare.includes(arn));
  // What an earlier run had to keep, and this one must keep too, is no work.
  const isSettled = (arn: string): boolean =>
    leftovers.some((policy) => policy.arn === arn && (kept.includes(arn) || policy.otherHolders.length > 0)) &&
    kept.includes(arn) === role.attachedArns.includes(arn);
  const steps = policies.every(isSettled)
    ? []
    : [removeTemporaryPolicies.plan(version, { ...role.on, policies, rights })];

  const why = stack
    ? `the policies of stack ${stack.name} do not grant all the same rights, such as for a queue or node role of your own, or because it cannot be updated`
    : 'there is no CloudFormation stack to grant the same rights';
  const findings = temporaryPolicyKept.foundIf(kept.length > 0, {
    hop: version,
    message: `${kept.map(nameOf).join(', ')} will stay attached to IAM role ${role.on.role}: ${why}.`,
    remedy: [
      `Keep it, or grant the same rights in a policy of your own, which \`karpenter-upgrade iam-policy --controller --to ${version}\` prints. The next run then removes it.`,
      ...moduleAdvice(role.names, { running: fromVersion, next: version }),
    ].join(' '),
  });
  return { ...update, findings: [...update.findings, ...findings], steps: [...update.steps, ...steps] };
}
