import { findingKind, type Finding } from '../../../api/finding.ts';
import type { Route } from '../../../karpenter/hops.ts';
import {
  kubernetesMinorOf,
  legsTo,
  nextSupporting,
  supportedMinors,
  supports,
  type UpgradeStage,
} from '../../../karpenter/kubernetes-support.ts';
import type { EksFacts } from '../../../observe/eks.ts';
import { isRetreat, type PlanContext } from '../../check.ts';

export const kubernetesUnsupported = findingKind(
  'KubernetesUnsupported',
  'Blocker',
  "The cluster's Kubernetes version is outside the range of the target.",
);
export const kubernetesUntested = findingKind(
  'KubernetesUntested',
  'Warning',
  "The cluster's Kubernetes version is outside the range of the present release or of a stop on the route.",
);
export const eksSupportEnding = findingKind(
  'EKSSupportEnding',
  'Warning',
  "From `check`: EKS's standard support for the cluster's Kubernetes version has ended, or ends within 90 days.",
);

export function checkKubernetes(context: PlanContext): Finding[] {
  return supportFindings(context.route, context.cluster.kubernetes, isRetreat(context));
}

/** `hasRunTarget` says that the cluster ran the target until a moment ago, in range or not. */
export function supportFindings(route: Route, version: string, hasRunTarget: boolean = false): Finding[] {
  const kubernetes = kubernetesMinorOf(version);
  if (kubernetes === undefined || route.hops.length === 0) return [];
  const { from, target, hops } = route;
  const outOfRange = [...new Set([from, ...hops])].filter((release) => !supports(release, kubernetes));
  return outOfRange.map((release) => {
    const message = `Karpenter ${release} supports Kubernetes ${rangeOf(release)}, and the cluster runs 1.${kubernetes}.`;
    if (release === target && release !== from && !hasRunTarget)
      return kubernetesUnsupported.found({ hop: target, message, remedy: wayOut(route, kubernetes) });
    const remedy =
      release === target
        ? 'Move to a release that supports it soon.'
        : `The route only passes through ${release}. Keep the stay short, and leave spec.verify.provisioning on.`;
    return kubernetesUntested.found({ ...(release !== from && { hop: release }), message, remedy });
  });
}

/** For a control plane that is to go to this minor under the target. */
export function goalFindings(target: string, goal: string): Finding[] {
  const minor = kubernetesMinorOf(goal) ?? 0;
  if (minor <= supportedMinors(target).newest) return [];
  const message = `Karpenter ${target} supports Kubernetes ${rangeOf(target)}, and spec.kubernetes asks for ${goal}.`;
  return [kubernetesUnsupported.found({ message, remedy: wayOut({ from: target, target }, minor) })];
}

/** The same for an install that is not being upgraded. */
export function rangeFindings(release: string, kubernetes: number): Finding[] {
  const next = nextSupporting(release, kubernetes);
  return kubernetesUntested.foundIf(!supports(release, kubernetes), {
    message: `Karpenter ${release} supports Kubernetes ${rangeOf(release)}, and the cluster runs 1.${kubernetes}.`,
    remedy: next ? `Upgrade Karpenter to ${next} or later.` : 'Move to a pair of versions that Karpenter supports.',
  });
}

const NOTICE_MS = 90 * 24 * 3_600_000;

export function eksSupportFindings({ version, supportType, support = [] }: EksFacts, now: Date): Finding[] {
  const { standardEnds, extendedEnds } = support.find(({ minor }) => minor === version) ?? {};
  if (standardEnds === undefined || Date.parse(standardEnds) - now.getTime() > NOTICE_MS) return [];
  const tense = Date.parse(standardEnds) < now.getTime() ? 'ended' : 'ends';
  const last = supportType === 'STANDARD' ? standardEnds : (extendedEnds ?? standardEnds);
  const message = `EKS's standard support for Kubernetes ${version} ${tense} on ${standardEnds}. After ${last}, EKS upgrades the control plane by itself, and leaves the nodes and add-ons as they are.`;
  const next = `1.${(kubernetesMinorOf(version ?? '') ?? 0) + 1}`;
  const remedy = `See what stands in the way of the next minor:\nkarpenter-upgrade check --kubernetes ${next}`;
  return [eksSupportEnding.found({ message, remedy })];
}

export function rangeOf(release: string): string {
  const { oldest, newest } = supportedMinors(release);
  return newest === Infinity ? `1.${oldest} or later` : `1.${oldest} to 1.${newest}`;
}

function wayOut({ from, target }: Pick<Route, 'from' | 'target'>, kubernetes: number): string {
  if (kubernetes < supportedMinors(target).oldest)
    return `Take these in order: ${legsTo(target, from, kubernetes).map(describeLeg).join('; then ')}.`;
  const next = nextSupporting(target, kubernetes);
  return next
    ? `Set targetVersion: "${next}" or later. It is the nearest release that supports 1.${kubernetes}.`
    : `No release that this operator knows supports 1.${kubernetes}. Use a newer karpenter-upgrade, and a target that does.`;
}

export function describeLeg(leg: UpgradeStage): string {
  return 'karpenter' in leg ? `Karpenter to ${leg.karpenter}` : `EKS to 1.${leg.kubernetes}, one minor at a time`;
}
