import semver from 'semver';
import { counted, findingKind, type Finding } from '../../../api/finding.ts';
import { nameOf } from '../../../karpenter/conversion/names.ts';
import { queueOfHop } from '../../../karpenter/iam/needs.ts';
import { controllerShapeIn } from '../../../karpenter/rendered-controller.ts';
import { asBoolean } from '../../../karpenter/values/env.ts';
import { valueAt } from '../../../lib/json.ts';
import type { HopSources } from '../../../observe/sources.ts';
import { hopThatLeavesAlpha, objectsAhead } from '../../alpha/checks/forecast.ts';
import type { PlanContext } from '../../check.ts';

// What a release on the route will call, and the running one does not or forgives the lack of.

export const queueNotFound = findingKind(
  'QueueNotFound',
  'Blocker',
  'The interruption queue does not exist, and a release on the route (0.33 to 1.3) exits at start without it.',
);
export const interruptionsUnhandled = findingKind(
  'QueueNotFound',
  'Warning',
  'The interruption queue does not exist. Karpenter runs, but does not drain a node before EC2 takes it away.',
);
export const queueNotChecked = findingKind(
  'QueueNotChecked',
  'Warning',
  'The operator could not ask SQS whether the interruption queue exists, and a release on the route exits without it.',
);
export const roleNeedsIam = findingKind(
  'IAMUnreachable',
  'Risk',
  'Karpenter is set up for an isolated VPC, and the run would give its node classes a role, which needs network access to IAM.',
);
export const cleanupNeedsIam = findingKind(
  'IAMUnreachable',
  'Warning',
  'Karpenter is set up for an isolated VPC, and the target (1.7.0 to 1.8.2) calls IAM all the same.',
);
export const zonalShiftNotChecked = findingKind(
  'ZonalShiftNotChecked',
  'Warning',
  'The run turns zonal shift on. Karpenter exits at start unless the cluster is registered for it.',
);

const EXITS_WITHOUT_QUEUE = '>=0.33.0 <1.4.0';
const IGNORES_ISOLATION = '>=1.7.0 <1.8.3';

export function checkAwsDependencies(context: PlanContext): Finding[] {
  return [...checkQueues(context), ...checkIamForRoles(context), ...checkTarget(context)];
}

function checkQueues({ aws, route }: PlanContext): Finding[] {
  return Object.entries(aws?.queues ?? {}).flatMap(([name, queue]) => {
    const hops = route.hops.filter((hop) => aws && queueOfHop(aws.hints, hop === route.target) === name);
    const hop = hops.find((version) => semver.satisfies(version, EXITS_WITHOUT_QUEUE));
    if ('unknown' in queue) {
      const isProved = semver.satisfies(route.from, EXITS_WITHOUT_QUEUE) && name === aws?.hints.interruptionQueue;
      if (!hop || isProved) return [];
      return queueNotChecked.found({
        hop,
        message: `Karpenter ${hop} exits at start unless it can reach SQS queue ${name}, which could not be checked: ${queue.unknown}`,
        remedy: `Check with \`aws sqs get-queue-url --queue-name ${name}\`. In a private VPC, check that SQS has an endpoint.`,
      });
    }
    if (queue.exists || hops.length === 0) return [];
    const missing = `Karpenter's settings name SQS queue ${name}, which does not exist in this account and region.`;
    const remedy =
      "Create the queue and its EventBridge rules as Karpenter's CloudFormation template does. To do without interruption handling, take the queue's name out of Karpenter's Helm values.";
    if (hop) return queueNotFound.found({ hop, message: `${missing} Karpenter ${hop} would exit at start.`, remedy });
    const message = `${missing} Nodes are not drained before a Spot interruption.`;
    return interruptionsUnhandled.found({ hop: hops.at(-1), message, remedy });
  });
}

function isOn({ manifest, values }: HopSources, variable: string, key: string): boolean {
  return asBoolean(controllerShapeIn(manifest)?.env[variable] ?? valueAt(values, ['settings', key])) === true;
}

function isIsolated(hop: HopSources): boolean {
  return isOn(hop, 'ISOLATED_VPC', 'isolatedVPC');
}

/** A risk and no blocker, since many set isolatedVPC only to do without the price list. */
function checkIamForRoles(context: PlanContext): Finding[] {
  const version = hopThatLeavesAlpha(context)?.to;
  const hop = context.sources.hops.find((one) => one.version === version);
  if (!hop || !isIsolated(hop)) return [];
  const withRole = objectsAhead(context).classes.filter((one) => valueAt(one, ['spec', 'role']));
  // Karpenter has made a profile for a role already, so it reaches IAM.
  const reachesIam = withRole.some((one) => valueAt(one, ['status', 'instanceProfile']));
  return roleNeedsIam.foundIf(withRole.length > 0 && !reachesIam, {
    hop: hop.version,
    message: `Karpenter has isolatedVPC set, and ${counted('EC2NodeClass', withRole.map(nameOf))} would name a role, since the stack's instance profile goes at 0.32. Karpenter must call IAM to use a role, and launches no node if it cannot reach it.`,
    remedy:
      "If Karpenter's pods cannot reach IAM, create an instance profile for the node role outside the stack, and name it in spec.instanceProfile of each AWSNodeTemplate. With drift turned on, Karpenter replaces their nodes after that edit.",
  });
}

function checkTarget({ sources, route, cluster }: PlanContext): Finding[] {
  const target = sources.hops.find(({ version }) => version === route.target);
  if (!target) return [];
  const hop = target.version;
  const findings: Finding[] = [];
  if (isIsolated(target) && semver.satisfies(hop, IGNORES_ISOLATION)) {
    const message = `Karpenter ${hop} lists instance profiles in IAM although isolatedVPC is set. If it cannot reach IAM, it logs errors, and an EC2NodeClass that you delete stays in Terminating.`;
    findings.push(cleanupNeedsIam.found({ hop, message, remedy: 'Choose 1.8.3 or later as the target.' }));
  }
  const wasOn = asBoolean(valueAt(cluster.install.values, ['settings', 'enableZonalShift']));
  if (isOn(target, 'ENABLE_ZONAL_SHIFT', 'enableZonalShift') && !wasOn) {
    const message = `Karpenter ${hop} will have zonal shift on, and exits at start unless the EKS cluster is registered for it. That was not checked.`;
    const remedy = "Enable zonal shift on the cluster, and allow Karpenter's role arc-zonal-shift:GetManagedResource.";
    findings.push(zonalShiftNotChecked.found({ hop, message, remedy }));
  }
  return findings;
}
