import { counted, type Finding } from '../../../api/finding.ts';
import { STOCK_TEMPLATE_TAG } from '../../../karpenter/iam/names.ts';
import { nameOf } from '../../../karpenter/iam/policy.ts';
import { dispensable, rightsOf } from '../../../karpenter/iam/rights.ts';
import { minorOf } from '../../../karpenter/releases.ts';
import type { AwsFacts } from '../../../observe/aws/facts.ts';
import { awsAccessDenied } from '../../findings.ts';
import type { RegisteredStep } from '../../catalogue.ts';
import {
  accessUnproven,
  awsSettingInvalid,
  roleNotFound,
  stackNotFound,
  temporaryPolicyKept,
} from '../checks/codes.ts';
import { checkStackOwner, recogniseStack, type KnownStack } from '../checks/stack.ts';
import type { ReleaseNeeds } from '../checks/templates.ts';
import { removeTemporaryPolicies } from '../remove-temporary-policies.ts';
import { updateStack } from '../update-stack.ts';
import { planHop, type AwsPlan, type Hop } from './hop.ts';
import { checkAttachments, type RoleForecast } from './role-forecast.ts';
import { planStackUpdate, type StackPlan } from './stack-update.ts';

export interface Route {
  /** Only its version is known when the present release's template is not at hand. */
  from: ReleaseNeeds | { version: string };
  hops: readonly ReleaseNeeds[];
  /** The release that a run under way started from, if its template is at hand. */
  origin: ReleaseNeeds | undefined;
}

/** With no `tags` for temporary policies, the role is another owner's. */
export function planHops(role: RoleForecast, route: Route, tags?: Record<string, string>): AwsPlan {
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

export function planOwnRoute(role: RoleForecast, route: Route, facts: AwsFacts): AwsPlan {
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
  const cleanup = planCleanup(role, target, facts);
  return {
    findings: [...update.findings, ...cleanup.findings],
    steps: [...update.steps, ...cleanup.steps],
    changes: update.changes,
  };
}

function releasesOf({ origin, from, hops }: Route): readonly ReleaseNeeds[] {
  return [...(origin ? [origin] : []), ...('needed' in from ? [from] : []), ...hops];
}

function tagsFor(stack: KnownStack | undefined): Record<string, string> {
  return stack?.isStock ? { [STOCK_TEMPLATE_TAG]: stack.fingerprint } : {};
}

export const KINDS = [awsAccessDenied, awsSettingInvalid, roleNotFound, stackNotFound];

/** Only the rights that the planned steps use count. */
function checkWrites({ deniedWrites, doubtfulWrites = [] }: AwsFacts, steps: readonly RegisteredStep[]): Finding[] {
  const services = new Set(steps.map((step) => (step.kind === updateStack.kind ? 'cloudformation' : 'iam')));
  const isUsed = (action: string): boolean => [...services].some((service) => action.startsWith(`${service}:`));
  const lacking = deniedWrites.filter(isUsed);
  const doubtful = doubtfulWrites.filter(({ action }) => isUsed(action));
  if (lacking.length + doubtful.length === 0) return [];
  if (lacking.length === 0) {
    const keys = [...new Set(doubtful.flatMap(({ missingKeys }) => missingKeys))];
    return [
      accessUnproven.found({
        message: `IAM's simulator refuses the operator's own role ${doubtful.map(({ action }) => action).join(', ')}, but had no value for ${counted('condition key', keys)}. If the real calls are refused too, the run stops at that step.`,
        remedy: "Compare the role's policies with the one that `karpenter-upgrade iam-policy` prints.",
      }),
    ];
  }
  return [
    awsAccessDenied.found({
      message: `The operator's own AWS role may not call ${lacking.join(', ')}, which this run needs.`,
      remedy: 'Grant the policy that `karpenter-upgrade iam-policy` prints, or set spec.aws.managedBy to External.',
    }),
  ];
}

function planCleanup(
  role: RoleForecast,
  { version, needed }: ReleaseNeeds,
  { stack, leftovers }: AwsFacts,
): { findings: Finding[]; steps: RegisteredStep[] } {
  const rights = rightsOf(needed);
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
  if (kept.length === 0) return { findings: [], steps };
  const why = stack
    ? `the policies of stack ${stack.name} do not grant all the same rights, such as for a queue or node role of your own, or because it cannot be updated`
    : 'there is no CloudFormation stack to grant the same rights';
  const finding = temporaryPolicyKept.found({
    hop: version,
    message: `${kept.map(nameOf).join(', ')} will stay attached to IAM role ${role.on.role}: ${why}.`,
    remedy: `Keep it, or grant the same rights in a policy of your own, which \`karpenter-upgrade iam-policy --controller --to ${version}\` prints. The next run then removes it.`,
  });
  return { findings: [finding], steps };
}
