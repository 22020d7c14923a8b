import { RETRY_ANNOTATION } from '../api/resource.ts';
import { currentStep, isRollingBack, type RunRecord } from './record.ts';
import { progressOfRecord, type Report, type Standing } from './report.ts';

const RETRY = `To try again, set the annotation ${RETRY_ANNOTATION} to a new value.`;

/** What a record says of itself, when no step has more to say. */
export function standingOf(record: RunRecord): Standing {
  const { outcome, failure = { code: 'Failed', message: '' }, currentVersion, heldNodes } = record;
  const held =
    heldNodes > 0 ? ` ${heldNodes} ${heldNodes === 1 ? 'node is' : 'nodes are'} still held against disruption.` : '';
  switch (outcome) {
    case 'Succeeded':
      return { phase: 'Succeeded', reason: 'Succeeded', message: `Karpenter runs ${currentVersion}.` };
    case 'Failed':
      if (record.rollbackFailure) {
        const message = `The rollback failed too. ${record.rollbackFailure}\nThe hop had failed with: ${failure.message}`;
        return { phase: 'Failed', reason: 'RollbackFailed', message: `${message}\n${RETRY}${held}` };
      }
      return { phase: 'Failed', reason: failure.code, message: `${failure.message}\n${RETRY}${held}` };
    case 'RolledBack':
      return {
        phase: 'RolledBack',
        reason: failure.code,
        message: `Rolled back to ${currentVersion}. ${failure.message}\n${RETRY}${held}`,
      };
    default:
      return runningStandingOf(record);
  }
}

function runningStandingOf(record: RunRecord): Standing {
  const step = currentStep(record);
  if (!step || step.state === 'Pending')
    return { phase: 'Running', reason: 'Progressing', message: 'Checking before the next steps.' };
  const doing = `${step.description}.${step.message ? ` ${step.message}` : ''}`;
  return isRollingBack(record)
    ? { phase: 'Running', reason: 'RollingBack', message: `Rolling back the hop to ${step.hop}: ${doing}` }
    : { phase: 'Running', reason: 'Progressing', message: doing };
}

export function reportOf(record: RunRecord, againInMs?: number): Report {
  return { standing: standingOf(record), progress: progressOfRecord(record), againInMs };
}
