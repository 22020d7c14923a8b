import type { StepStatus } from '../../api/status.ts';
import { printableCopy } from '../output.ts';
import { partsOf, type NoteReport, type PlanReport } from '../planning/report.ts';
import { factsMarkdown, factsText, findingsMarkdown, findingsText, type Fact } from './facts.ts';
import { bullets, escaped, section, table } from './markdown.ts';
import { factsOfFinish, factsOfHop, hopTitleOf, overviewOf, titleOf, verdictOf } from './plan-facts.ts';
import { hanging, paragraphs, type Style } from './style.ts';

/** The findings come last, where a reader at a terminal sees them without scrolling. */
export function planText(given: PlanReport, style: Style): string[] {
  const report = printableCopy(given);
  const parts = partsOf(report);
  const block = (title: string, facts: Fact[], steps: StepStatus[] = []): string[] => [
    style.paint('bold', title),
    ...paragraphs(
      factsText(facts, style),
      steps.flatMap((step) => stepText(step, report.steps.indexOf(step) + 1, style)),
    ),
  ];
  return paragraphs(
    block(titleOf(report), overviewOf(report)),
    ...report.hops.flatMap((hop, index, all) => [
      block(hopTitleOf(hop, index, all), factsOfHop(hop), parts.hops[index]),
      ...noteGroupsOf(hop.notes).map(([title, notes]) => [
        `  ${title}:`,
        ...notes.flatMap((note) => noteText(note, style)),
      ]),
    ]),
    parts.finish.length > 0 ? block('After the last hop', factsOfFinish(report), parts.finish) : [],
    findingsText(report.findings, style),
    report.caveat && report.hops.length > 0 ? hanging('Note: ', report.caveat, style) : [],
    [style.paint(report.blocked ? 'red' : 'green', verdictOf(report))],
  );
}

function stepText({ description, reversible }: StepStatus, number: number, style: Style): string[] {
  const lines = hanging(`${String(number).padStart(4)}. `, description + (reversible ? '' : ' (no return)'), style);
  return reversible ? lines : lines.map((line) => style.paint('yellow', line));
}

function noteGroupsOf(notes: NoteReport[]): [title: string, notes: NoteReport[]][] {
  const titleOfNote = ({ undone, unchecked }: NoteReport): string => {
    if (undone) return 'Changes that this hop undoes';
    return unchecked ? 'Changes that a plan with the cluster checks for you' : 'Changes to know of';
  };
  return [...Map.groupBy(notes, titleOfNote)].sort(([a], [b]) => a.localeCompare(b));
}

function noteText({ release, text, details }: NoteReport, style: Style): string[] {
  return hanging(`    ${release.padEnd(8)}`, details ? `${text} See the list with -o markdown.` : text, style);
}

function notesMarkdown([title, notes]: [string, NoteReport[]]): string[] {
  const items = notes.flatMap(({ release, text, details = [] }) => [
    ...bullets([`${release}: ${text}`]),
    ...bullets(details).map((line) => `  ${line}`),
  ]);
  return [`### ${title}`, '', ...items];
}

/** For a change request. */
export function planMarkdown(given: PlanReport): string[] {
  const report = printableCopy(given);
  const parts = partsOf(report);
  const rowOf = (step: StepStatus): string[] => [
    String(report.steps.indexOf(step) + 1),
    step.name,
    step.description,
    step.reversible ? 'Yes' : 'No',
  ];
  const block = (title: string, facts: Fact[], steps: StepStatus[] = []): string[] =>
    section(title, paragraphs(factsMarkdown(facts), table(['#', 'Step', 'Does', 'Reversible'], steps.map(rowOf))));
  return paragraphs(
    [`# Plan: ${escaped(titleOf(report))}`],
    [`**${escaped(verdictOf(report))}**`],
    factsMarkdown(overviewOf(report)),
    report.caveat ? [escaped(report.caveat)] : [],
    findingsMarkdown(report.findings),
    ...report.hops.flatMap((hop, index, all) => [
      block(hopTitleOf(hop, index, all), factsOfHop(hop), parts.hops[index]),
      ...noteGroupsOf(hop.notes).map(notesMarkdown),
    ]),
    block('After the last hop', factsOfFinish(report), parts.finish),
  );
}
