import semver from 'semver';
import { findingKind, type Finding } from '../api/finding.ts';
import { isKarpenterHop, type Spec } from '../api/spec.ts';
import { covers, isAccepted, namesHop, withAcceptanceHint } from '../features/acceptance.ts';
import { downgrade } from '../features/controller/checks/releases.ts';
import type { Route } from '../karpenter/hops.ts';

/** A minor approves all its patches. On the way down, "beyond" means lower. It says nothing of images and Kubernetes. */
export function isApproved(approvedUpTo: string | undefined, hop: string, direction: 'up' | 'down'): boolean {
  if (approvedUpTo === undefined || !isKarpenterHop(hop) || namesHop(approvedUpTo, hop)) return true;
  const limit = semver.coerce(approvedUpTo) ?? hop;
  return direction === 'up' ? semver.lt(hop, limit) : semver.gt(hop, limit);
}

/** The blockers and unaccepted risks, among those of the hops that count. */
export function obstaclesIn(findings: readonly Finding[], counts: (hop: string) => boolean = () => true): Finding[] {
  return findings.filter(
    ({ severity, accepted, hop }) => severity !== 'Warning' && !accepted && (hop === undefined || counts(hop)),
  );
}

export const staleAcceptance = findingKind(
  'StaleAcceptance',
  'Warning',
  'An entry of acceptRisks matches no risk on the route. Left in place, it would accept a later risk unseen.',
);

const SEVERITY_ORDER: Finding['severity'][] = ['Blocker', 'Risk', 'Warning'];

export function bySeverity(a: Finding, b: Finding): number {
  return SEVERITY_ORDER.indexOf(a.severity) - SEVERITY_ORDER.indexOf(b.severity);
}

/** Marks the risks that are accepted, says how to accept the others, and puts the gravest first. */
export function judged(findings: Finding[], acceptRisks: readonly string[]): Finding[] {
  const judge = (finding: Finding): Finding => {
    if (finding.severity !== 'Risk' || finding.accepted) return finding;
    return isAccepted(acceptRisks, finding) ? { ...finding, accepted: true } : withAcceptanceHint(finding);
  };
  const stale = acceptRisks
    .filter((acceptance) => !findings.some((finding) => finding.severity === 'Risk' && covers(acceptance, finding)))
    .map((acceptance) =>
      staleAcceptance.found({
        message: `${acceptance} is accepted, but no such risk is on the route.`,
        remedy: `Remove ${acceptance} from spec.acceptRisks.`,
      }),
    );
  return [...findings.map(judge), ...stale].sort(bySeverity);
}

/** The blockers and unaccepted risks on the approved part of the route that is still ahead. */
export function obstaclesAhead(
  findings: Finding[],
  direction: Route['direction'],
  { approvedUpTo }: Spec,
  finishedHops: string[] = [],
): Finding[] {
  const counts = (hop: string): boolean => !finishedHops.includes(hop) && isApproved(approvedUpTo, hop, direction);
  // The risk is named after the target, but the first hop down takes it already.
  const isDowngrade = ({ code, accepted }: Finding): boolean => code === downgrade.code && !accepted;
  return [...new Set([...obstaclesIn(findings, counts), ...findings.filter(isDowngrade)])];
}
