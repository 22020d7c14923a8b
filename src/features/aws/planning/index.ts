import type { Finding } from '../../../api/finding.ts';
import { queueOfHop, type Installation } from '../../../karpenter/iam/needs.ts';
import type { RegisteredStep } from '../../catalogue.ts';
import { attachTemporaryPolicy } from '../attach-policies.ts';
import { checkBinding, checkReads } from '../checks/access.ts';
import { readRelease, templateChangesBetween, type ReleaseNeeds } from '../checks/templates.ts';
import { removeTemporaryPolicies } from '../remove-temporary-policies.ts';
import { RoleForecast } from './role-forecast.ts';
import { planHops, planOwnRoute, type Route } from './route.ts';
import type { AwsPlan, AwsPlanInput } from './hop.ts';

export { rightsBetween, stackChangesBetween } from '../checks/templates.ts';
export type * from './hop.ts';

export function planAws(input: AwsPlanInput): AwsPlan {
  const { facts, from } = input;
  const { place, role, hints, nodeRoleArns } = facts;
  const blockers = [...checkReads(facts), ...checkBinding(facts)];
  if (!place || !role || blockers.length > 0) return blocked(input, blockers);

  const installation = { place, clusterName: hints.clusterName, queue: hints.interruptionQueue, nodeRoleArns };
  const read = input.hops.map(({ version, template }, index) =>
    readRelease(version, template, { ...installation, queue: queueOfHop(hints, index === input.hops.length - 1) }),
  );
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

/** Runs once the earlier controller is back. It leaves any policy that this controller has come to depend on. */
export function planAwsUndo(attachSteps: readonly RegisteredStep[]): RegisteredStep[] {
  return attachSteps
    .filter((step) => step.kind === attachTemporaryPolicy.kind)
    .toReversed()
    .map((step) => {
      const { place, clusterName, role, policies, earlierRights } = attachTemporaryPolicy.args.parse(step.args);
      const arns = policies.map((policy) => policy.arn);
      return removeTemporaryPolicies.plan(step.hop, {
        place,
        clusterName,
        role,
        policies: arns,
        rights: earlierRights,
      });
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
