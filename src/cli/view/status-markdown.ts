import { KIND, type KarpenterUpgrade } from '../../api/resource.ts';
import type { StepStatus } from '../../api/status.ts';
import { timestampOf } from '../../lib/units.ts';
import { phaseOf } from '../upgrade/progress.ts';
import { factsMarkdown, findingsMarkdown, present } from './facts.ts';
import { escaped, section, table } from './markdown.ts';
import { factsOfStatus, messageOfStatus, printableUpgrade, sectionsOf, timeTakenBy } from './status-facts.ts';
import { paragraphs } from './style.ts';

/** For a change ticket. */
export function statusMarkdown(given: KarpenterUpgrade, now: Date): string[] {
  const upgrade = printableUpgrade(given);
  const { runId, findings = [], history = [] } = upgrade.status;
  const rowOf = (step: StepStatus): string[] => [
    step.description,
    step.state,
    step.startedAt ?? '',
    timeTakenBy([step], now),
    step.message ?? '',
  ];
  const runs = history.map((run) => [
    run.runId,
    run.fromVersion,
    run.targetVersion,
    run.result,
    run.acceptedRisks.join(', '),
    run.startedAt,
    run.finishedAt,
  ]);
  const asOf = present([
    ['Run', runId],
    ['As of', timestampOf(now)],
  ]);
  return paragraphs(
    [`# ${KIND} ${escaped(upgrade.metadata.name)}: ${phaseOf(upgrade)}`],
    [escaped(messageOfStatus(upgrade))],
    factsMarkdown([...factsOfStatus(upgrade, now), ...asOf]),
    findingsMarkdown(findings),
    ...sectionsOf(upgrade.status).map(({ title, steps }) =>
      section(title, table(['Step', 'State', 'Started', 'Took', 'Note'], steps.map(rowOf))),
    ),
    section('History', table(['Run', 'From', 'To', 'Result', 'Risks accepted', 'Started', 'Ended'], runs)),
  );
}
