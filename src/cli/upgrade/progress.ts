import { RETRY_ANNOTATION, type KarpenterUpgrade } from '../../api/resource.ts';
import { imageHop, type Spec } from '../../api/spec.ts';
import type { Phase } from '../../api/status.ts';
import { obstaclesIn } from '../../plan/acceptance.ts';
import { acceptanceOptions } from '../invocation.ts';

// What a resource's status means for a command.

const EXIT_CODES: Partial<Record<Phase, number>> = { Planned: 0, Succeeded: 0, Failed: 1, RolledBack: 1, Blocked: 2 };

/** False while status is still about an earlier spec, or about the failure before a retry. */
export function isFresh({ metadata, status }: KarpenterUpgrade): boolean {
  const token = metadata.annotations[RETRY_ANNOTATION];
  const hasFailed = status.phase === 'Failed' || status.phase === 'RolledBack';
  const awaitsRetry = hasFailed && token !== undefined && token !== status.lastHandledRetry;
  return status.observedGeneration === metadata.generation && !awaitsRetry;
}

export function phaseOf(upgrade: KarpenterUpgrade): Phase {
  return isFresh(upgrade) ? (upgrade.status.phase ?? 'Pending') : 'Pending';
}

export function reasonOf({ status }: KarpenterUpgrade): string | undefined {
  return status.conditions?.find(({ type }) => type === 'Ready')?.reason;
}

export function isAtRest(upgrade: KarpenterUpgrade): boolean {
  return phaseOf(upgrade) in EXIT_CODES;
}

export function awaitsApproval(upgrade: KarpenterUpgrade): boolean {
  return phaseOf(upgrade) === 'Waiting' && reasonOf(upgrade) === 'AwaitingApproval';
}

export function exitCodeOf(upgrade: KarpenterUpgrade): number {
  return EXIT_CODES[phaseOf(upgrade)] ?? 0;
}

/** The command that moves the run on, as its name and options. Undefined when none is needed, or none would help. */
export function nextCommandOf(upgrade: KarpenterUpgrade): string[] | undefined {
  const { spec, status } = upgrade;
  const start = ['start', ...goalOptionsOf(spec)];
  switch (phaseOf(upgrade)) {
    case 'Planned':
      return status.route?.length || status.steps?.length ? start : undefined;
    case 'Succeeded':
      return status.followUp && ['edit'];
    case 'Suspended':
      return spec.suspend ? ['resume'] : start;
    case 'Failed':
    case 'RolledBack':
      return ['retry'];
    case 'Blocked':
      return commandToAcceptRisks(upgrade);
    case 'Waiting':
      if (status.pendingChange) return ['status', '--changes'];
      return awaitsApproval(upgrade) ? ['approve'] : undefined;
    default:
      return undefined;
  }
}

function goalOptionsOf({ targetVersion, kubernetes, nodes }: Spec): string[] {
  return [
    ...(targetVersion ? ['--to', targetVersion] : []),
    ...(nodes.images ?? []).flatMap((image) => ['--image', imageHop(image)]),
    ...(kubernetes ? ['--to-kubernetes', kubernetes.version] : []),
  ];
}

function commandToAcceptRisks({ status }: KarpenterUpgrade): string[] | undefined {
  const acceptances = acceptanceOptions(obstaclesIn(status.findings ?? []));
  return acceptances?.length ? ['approve', ...acceptances] : undefined;
}
