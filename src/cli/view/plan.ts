import type { StepStatus } from '../../api/status.ts';
import { CHANGE_OF_SCOPE } from '../../karpenter/iam/needs.ts';
import type { StackChange } from '../../karpenter/iam/stack-changes.ts';
import { printableCopy } from '../output.ts';
import { partsOf, type HopReport, type NodeHopReport, type NoteReport, type PlanReport } from '../planning/report.ts';
import {
  bullets,
  countOf,
  escaped,
  factsMarkdown,
  factsText,
  findingsMarkdown,
  findingsText,
  hopsText,
  obstaclesText,
  present,
  routeText,
  section,
  table,
  type Fact,
} from './facts.ts';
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
    ...nodeBlocks(report, true, block),
    ...report.hops.flatMap((hop, index) => [
      block(hopTitleOf(hop, report), factsOfHop(hop), parts.hops[index]),
      ...noteGroupsOf(hop.notes).map(([title, notes]) => [
        `  ${title}:`,
        ...notes.flatMap((note) => noteText(note, style)),
      ]),
    ]),
    parts.finish.length + factsOfFinish(report).length > 0
      ? block(finishTitleOf(report), factsOfFinish(report), parts.finish)
      : [],
    ...nodeBlocks(report, false, block),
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
    return unchecked ? 'Changes that a plan with the cluster checks for you' : 'Changes to be aware of';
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
    ...nodeBlocks(report, true, block),
    ...report.hops.flatMap((hop, index) => [
      block(hopTitleOf(hop, report), factsOfHop(hop), parts.hops[index]),
      ...noteGroupsOf(hop.notes).map(notesMarkdown),
    ]),
    block(finishTitleOf(report), factsOfFinish(report), parts.finish),
    ...nodeBlocks(report, false, block),
  );
}

// What a plan says, in words that the terminal and Markdown views share.

function titleOf({ from, target, nodeHops }: PlanReport): string {
  if (nodeHops) return `Karpenter ${from === target ? from : `${from} to ${target}`}, and its nodes`;
  return from === undefined ? `Karpenter to ${target}` : `Karpenter ${from} to ${target}`;
}

function finishTitleOf({ nodeHops }: PlanReport): string {
  return nodeHops ? "After Karpenter's last hop" : 'After the last hop';
}

function hopNamesOf({ route, nodeHops = [] }: PlanReport): string[] {
  const named = (first: boolean): string[] => nodeHops.flatMap(({ isFirst, name }) => (isFirst === first ? name : []));
  return [...named(true), ...route, ...named(false)];
}

function placeOf(hop: string, report: PlanReport): string {
  const names = hopNamesOf(report);
  return `Hop ${names.indexOf(hop) + 1} of ${names.length}`;
}

type Block = (title: string, facts: Fact[], steps: StepStatus[]) => string[];

function nodeBlocks(report: PlanReport, first: boolean, block: Block): string[][] {
  const hops = (report.nodeHops ?? []).filter(({ isFirst }) => isFirst === first);
  return hops.map((hop) => {
    const facts = present([
      ['From', hop.from],
      ['Nodes', hop.nodes.map(({ why }) => why).join('\n') || 'none is replaced'],
      ['On failure', hop.component === 'Kubernetes' && hop.rollsBack ? FOLLOWS_CONTROL_PLANE : failureText(hop)],
      ['No return', hop.pointsOfNoReturn.join('\n')],
    ]);
    const steps = report.steps.filter((step) => step.hop === hop.name);
    return block(`${placeOf(hop.name, report)}: ${hop.name}`, facts, steps);
  });
}

const FOLLOWS_CONTROL_PLANE = 'stops with the old nodes held; if the control plane goes back, the nodes follow it';

function overviewOf(report: PlanReport): Fact[] {
  const { from, install, owner, commits, assumption, approvedUpTo } = report;
  return present([
    ['Route', hopsText(from, hopNamesOf(report))],
    ['Approved', approvedUpTo && report.route.length > 0 && `up to ${approvedUpTo}; a later hop waits for approval`],
    ['Cluster', install && `${install.clusterName ?? 'name unknown'}, Kubernetes ${install.kubernetes}`],
    ['Install', install && `${install.namespace}/${install.releaseName}, with ${countOf(install.nodes, 'node')}`],
    ['Owner', owner && `${owner}; the run publishes each change and waits for that owner to apply it`],
    ['Commits', commits && commitsText(commits, install !== undefined)],
    ['Assumed', assumption],
  ]);
}

function commitsText(commits: NonNullable<PlanReport['commits']>, sawCluster: boolean): string {
  const owners = new Set(commits.map(({ owner }) => owner));
  const lines = commits.map(
    ({ change, owner }, index) => `${index + 1}. ${change}${owners.size > 1 ? ` (${owner})` : ''}`,
  );
  const unseen = sawCluster ? '' : ', not counting any for pools or IAM';
  return [`${commits.length}, each once the run asks for it${unseen}:`, ...lines].join('\n');
}

function hopTitleOf(hop: HopReport, report: PlanReport): string {
  const move = hop.from === hop.version ? `stay on ${hop.version}` : routeText(hop.from, [hop.version]);
  return `${placeOf(hop.version, report)}: ${move}`;
}

function factsOfHop(hop: HopReport): Fact[] {
  const { values, rightsAdded, rightsRemoved } = hop;
  return present([
    ['Why stop', hop.reasonToStop],
    ['Values', values && changes({ adds: values.added, changes: values.changed, removes: values.removed })],
    ['IAM', rightsAdded && rightsText(rightsAdded, rightsRemoved ?? [])],
    ['Nodes', hop.nodes && (hop.nodes.map(({ why }) => why).join('\n') || 'none is replaced, and none expires')],
    ['On failure', failureText(hop)],
    ['No return', hop.pointsOfNoReturn.join('\n')],
  ]);
}

function failureText({ rollsBack, from, pointsOfNoReturn }: HopReport | NodeHopReport): string {
  if (!rollsBack) return 'stops there; it is not rolled back';
  return `rolls back to ${from}${pointsOfNoReturn.length > 0 ? ', until the first point of no return' : ''}`;
}

const NOT_APPLIED =
  "Karpenter's CloudFormation template changes as follows, and the run applies none of it. Compare your own resources with this list, and remove none that is in use.";

export function factsOfFinish({ stackChanges, templateChanges = [], finish }: PlanReport): Fact[] {
  return present([
    ['Stack', stackChanges?.flatMap(linesOfChange).join('\n')],
    ['Template', templateChanges.length > 0 && [NOT_APPLIED, ...templateChanges.flatMap(linesOfChange)].join('\n')],
    ['No return', finish.pointsOfNoReturn.join('\n')],
  ]);
}

function linesOfChange({ action, logicalId, type, details = [] }: StackChange): string[] {
  return [`${action} ${logicalId} (${type})`, ...details.map((detail) => `  ${detail}`)];
}

function verdictOf(report: PlanReport): string {
  const { blocked, findings, steps, target, assumption } = report;
  const route = hopNamesOf(report);
  const obstacles = obstaclesText(findings);
  const mayChange = steps.length > 0 && findings.some(({ severity }) => severity === 'Blocker');
  if (blocked) return `Blocked by ${obstacles}.${mayChange ? ' The steps may change once the blockers are gone.' : ''}`;
  if (route.length === 0) return `Karpenter runs ${target} already, so there is nothing to do.`;
  const size = `${countOf(route.length, 'hop')} and ${countOf(steps.length, 'step')}`;
  if (obstacles) return `${size}. Beyond the approved hops: ${obstacles}.`;
  return `${size}. ${assumption ? 'No cluster was checked, so nodes and values may hold risks.' : 'Nothing blocks them.'}`;
}

function rightsText(added: string[], removed: string[]): string {
  const isRescoped = (action: string): boolean => action.endsWith(CHANGE_OF_SCOPE);
  const rescoped = [...added, ...removed].filter(isRescoped).map((action) => action.replace(CHANGE_OF_SCOPE, ''));
  return changes({
    adds: added.filter((action) => !isRescoped(action)),
    removes: removed.filter((action) => !isRescoped(action)),
    'changes the scope of': [...new Set(rescoped)].sort(),
  });
}

function changes(lists: Record<string, readonly string[]>): string {
  const lines = Object.entries(lists).flatMap(([verb, names]) => (names.length ? `${verb} ${names.join(', ')}` : []));
  return lines.join('\n') || 'no change';
}
