import semver from 'semver';
import { Refusal } from '../../api/problem.ts';
import { KIND, RETRY_ANNOTATION, type KarpenterUpgrade } from '../../api/resource.ts';
import { covers } from '../../features/acceptance.ts';
import { minorOf } from '../../karpenter/releases.ts';
import { isApproved } from '../../plan/acceptance.ts';
import type { Edit } from './edit.ts';
import { isFresh, reasonOf } from './progress.ts';

// The edit that each steering command makes. Nothing here reads or writes the cluster.

export interface Approval {
  upTo?: string;
  acceptRisk?: string[];
}

export function approvalEdit(upgrade: KarpenterUpgrade, { upTo, acceptRisk = [] }: Approval): Edit {
  const { spec } = upgrade;
  const approvedUpTo = upTo ?? (acceptRisk.length > 0 ? undefined : hopToApprove(upgrade));
  const added = [...new Set(acceptRisk)].filter((code) => !spec.acceptRisks.includes(code));
  added.forEach((acceptance) => refuseUnseen(upgrade, acceptance));
  const changes = {
    ...(approvedUpTo !== undefined && approvedUpTo !== spec.approvedUpTo && { approvedUpTo }),
    ...(added.length > 0 && { acceptRisks: [...spec.acceptRisks, ...added] }),
  };
  const patch = Object.keys(changes).length > 0 ? { spec: changes } : undefined;
  return { patch, result: approvalText(approvedUpTo, acceptRisk) };
}

function approvalText(approvedUpTo: string | undefined, risks: string[]): string {
  const said = [
    ...(approvedUpTo === undefined ? [] : [`is approved up to ${approvedUpTo}`]),
    ...(risks.length > 0 ? [`accepts ${risks.join(', ')}`] : []),
  ];
  return said.join(', and ') || 'has every hop approved already';
}

/** Only a hop that waits is approved unnamed, so that typing the command twice does not approve two. */
function hopToApprove(upgrade: KarpenterUpgrade): string | undefined {
  const { metadata, spec, status } = upgrade;
  if (spec.approvedUpTo === undefined) return undefined;
  const { route, fromVersion, targetVersion } = status;
  if (!isFresh(upgrade) || !route || !fromVersion || !targetVersion) {
    throw new Refusal(`The operator has not planned ${KIND} ${metadata.name} as it is now. Wait, or use --up-to.`);
  }
  const direction = semver.lt(targetVersion, fromVersion) ? 'down' : 'up';
  const next = route.find((hop) => !isApproved(spec.approvedUpTo, hop, direction));
  if (next === undefined) return undefined;
  if (reasonOf(upgrade) === 'AwaitingApproval') return minorOf(next);
  throw new Refusal(
    `${KIND} ${metadata.name} is ${status.phase}, and no hop waits for approval. To approve the hop to ${next} ahead of time, add --up-to ${minorOf(next)}.`,
  );
}

/** A misspelt code would unblock nothing, and a right one would accept a risk that nobody has read. */
function refuseUnseen({ metadata, status }: KarpenterUpgrade, acceptance: string): void {
  const matches = (status.findings ?? []).filter((finding) => covers(acceptance, finding));
  if (matches.some(({ severity }) => severity === 'Risk')) return;
  const risks = (status.findings ?? []).filter(({ severity }) => severity === 'Risk').map(({ code }) => code);
  throw new Refusal(
    matches[0]
      ? `${acceptance} is a ${matches[0].severity.toLowerCase()}, and only a risk can be accepted. ${matches[0].remedy}`
      : `${KIND} ${metadata.name} has no risk ${acceptance}. Its risks are: ${[...new Set(risks)].join(', ') || 'none'}.`,
  );
}

export function suspensionEdit({ spec }: KarpenterUpgrade, suspend: boolean): Edit {
  if (spec.suspend === suspend) return { result: suspend ? 'is suspended already' : 'is not suspended' };
  const result = suspend
    ? 'is suspended: it stops before its next change, and its held nodes and temporary IAM policies stay as they are'
    : 'is resumed';
  return { patch: { spec: { suspend } }, result };
}

export function retryEdit(upgrade: KarpenterUpgrade, now: Date): Edit {
  const { metadata, status } = upgrade;
  if (status.phase !== 'Failed' && status.phase !== 'RolledBack') {
    const hint = status.phase === 'Blocked' ? ' A blocked run is checked again each minute.' : '';
    throw new Refusal(`${KIND} ${metadata.name} is ${status.phase ?? 'new'}, so there is nothing to retry.${hint}`);
  }
  return { patch: { metadata: { annotations: { [RETRY_ANNOTATION]: now.toISOString() } } }, result: 'will try again' };
}
