import semver from 'semver';
import { kubernetesRangeOf, MINORS, NEWEST_RELEASE, resolveVersion } from './releases.ts';

/** The 29 of `v1.29.4-eks-036c24b` or of `1.29`. */
export function kubernetesMinorOf(version: string): number | undefined {
  const minor = /^v?1\.(\d+)/.exec(version)?.[1];
  return minor === undefined ? undefined : Number(minor);
}

/** The minor that runs, and each one after it up to the goal. */
export function minorsUpTo(version: string, goal: string | undefined): string[] {
  const present = kubernetesMinorOf(version) ?? 0;
  const count = Math.max(0, (kubernetesMinorOf(goal ?? version) ?? 0) - present);
  return Array.from({ length: count + 1 }, (_, index) => `1.${present + index}`);
}

/** A release newer than the table has no known upper end, and needs at least what the newest one does. */
export function supportedMinors(release: string): { oldest: number; newest: number } {
  const [oldest = '', newest = ''] = kubernetesRangeOf(release) ?? [kubernetesRangeOf(NEWEST_RELEASE)?.[0]];
  return { oldest: kubernetesMinorOf(oldest) ?? 0, newest: kubernetesMinorOf(newest) ?? Infinity };
}

export function supports(release: string, kubernetes: number): boolean {
  const { oldest, newest } = supportedMinors(release);
  return oldest <= kubernetes && kubernetes <= newest;
}

const GOOD_RELEASES = MINORS.map(({ minor }) => resolveVersion(minor));

/** The first good release after `release` that supports this Kubernetes. */
export function nextSupporting(release: string, kubernetes: number): string | undefined {
  return GOOD_RELEASES.find((candidate) => semver.gt(candidate, release) && supports(candidate, kubernetes));
}

export type UpgradeStage = { karpenter: string } | { kubernetes: number };

/**
 * The turns that Karpenter and the control plane take to a target that needs a newer Kubernetes. Each goes as far as
 * the other allows, so that every pair on the way is a supported one.
 */
export function legsTo(target: string, release: string, kubernetes: number): UpgradeStage[] {
  if (kubernetes >= supportedMinors(target).oldest) return [{ karpenter: target }];
  const reachable = GOOD_RELEASES.findLast(
    (candidate) => semver.gt(candidate, release) && semver.lt(candidate, target) && supports(candidate, kubernetes),
  );
  const allowed = Math.min(supportedMinors(reachable ?? release).newest, supportedMinors(target).oldest);
  const next = Math.max(allowed, kubernetes + 1);
  // Karpenter moves first only when the control plane cannot get there under the present release.
  if (!reachable || supports(release, next)) return [{ kubernetes: next }, ...legsTo(target, release, next)];
  return [{ karpenter: reachable }, { kubernetes: next }, ...legsTo(target, reachable, next)];
}
