import { KIND, type KarpenterUpgrade } from '../../api/resource.ts';
import { goalOf, isKarpenterHop } from '../../api/spec.ts';
import { HEALTHY, type Phase, type Status, type StepStatus } from '../../api/status.ts';
import { timestampOf } from '../../lib/units.ts';
import type { Suggest } from '../invocation.ts';
import { printableCopy } from '../output.ts';
import { isFresh, nextCommandOf, phaseOf } from '../upgrade/progress.ts';
import {
  countOf,
  durationText,
  escaped,
  factsMarkdown,
  factsText,
  findingsMarkdown,
  findingsText,
  hopsText,
  present,
  section,
  table,
  type Fact,
} from './facts.ts';
import { hanging, paragraphs, type Colour, type Style } from './style.ts';

export interface StatusScene {
  now: Date;
  style: Style;
  suggest: Suggest;
}

/** Which steps are listed: all, those of the hop in progress, or those next to the step in progress. */
type Detail = 'all' | 'hop' | 'step';

const MARKS: Record<StepStatus['state'], [mark: string, colour: Colour]> = {
  Pending: ['·', 'dim'],
  Running: ['►', 'cyan'],
  Waiting: ['►', 'cyan'],
  Done: ['✓', 'green'],
  Failed: ['✗', 'red'],
  Undone: ['↩', 'yellow'],
};

const PHASE_COLOURS: Record<Phase, Colour> = {
  Pending: 'cyan',
  Running: 'cyan',
  Waiting: 'yellow',
  Suspended: 'yellow',
  Planned: 'green',
  Succeeded: 'green',
  Blocked: 'red',
  Failed: 'red',
  RolledBack: 'red',
};

const STEPS_AROUND = 2;
const TIME_WIDTH = 6;

/** The outcome comes last, where a reader at a terminal sees it without scrolling. */
export function statusText(given: KarpenterUpgrade, scene: StatusScene, detail: Detail = 'all'): string[] {
  const upgrade = printableUpgrade(given);
  const { style } = scene;
  const sections = sectionsOf(upgrade.status).map((section) => sectionText(section, scene, detail));
  return paragraphs(
    [
      `${style.paint('bold', `${KIND} ${upgrade.metadata.name}`)}  ${paintedPhase(upgrade, style)}`,
      ...factsText(factsOfStatus(upgrade, scene.now), style),
    ],
    detail === 'all' ? paragraphs(...sections) : sections.flat(),
    detail === 'all' ? findingsText(upgrade.status.findings ?? [], style) : [],
    outcomeText(upgrade, scene),
  );
}

function paintedPhase(upgrade: KarpenterUpgrade, style: Style): string {
  return style.paint(PHASE_COLOURS[phaseOf(upgrade)], phaseOf(upgrade));
}

function outcomeText(upgrade: KarpenterUpgrade, { style, suggest }: StatusScene): string[] {
  const phase = phaseOf(upgrade);
  const message = outcomeOf(upgrade);
  const isToldByStep = upgrade.status.steps?.some((step) => isActive(step) && message.startsWith(step.description));
  if (phase === 'Running' && isToldByStep) return [];
  const [first = '', ...more] = hanging(`${phase}: `, message, style);
  const next = nextCommandText(upgrade, suggest);
  return [
    paintedPhase(upgrade, style) + first.slice(phase.length),
    ...more,
    ...(next ? [`Next: ${style.paint('bold', next)}`] : []),
  ];
}

/** A blocked run's message repeats its first finding. */
function outcomeOf(upgrade: KarpenterUpgrade): string {
  const message = messageOfStatus(upgrade);
  const isRepeat = upgrade.status.findings?.some((finding) => message.startsWith(finding.message));
  return isRepeat ? 'See the findings above. They are checked again each minute, and on each edit.' : message;
}

function sectionText({ title, steps }: Section, scene: StatusScene, detail: Detail): string[] {
  const { style, now } = scene;
  const summary = [progressOf(steps), timeTakenBy(steps, now)].filter(Boolean).join(' in ');
  const current = steps.findIndex((step) => isActive(step) || step.state === 'Failed');
  const isShown = (index: number): boolean =>
    detail === 'all' || (current >= 0 && (detail === 'hop' || Math.abs(index - current) <= STEPS_AROUND));
  return [
    `${style.paint('bold', title)}  ${style.paint('dim', summary)}`,
    ...steps.filter((_step, index) => isShown(index)).flatMap((step) => stepText(step, scene)),
  ];
}

function stepText(step: StepStatus, { style, now }: StatusScene): string[] {
  const [mark, colour] = MARKS[step.state];
  const lead = `  ${mark} ${timeTakenBy([step], now).padStart(TIME_WIDTH)}  `;
  const caution = !step.reversible && step.state === 'Pending' ? ' (no return)' : '';
  const [first = '', ...more] = hanging(lead, step.description + caution, style);
  const remarks = step.message ? hanging(' '.repeat(lead.length + 2), step.message, style) : [];
  return [
    style.paint(colour, lead) + first.slice(lead.length),
    ...more,
    ...remarks.map((line) => style.paint(step.state === 'Done' ? 'dim' : colour, line)),
  ];
}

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

// What a status says, in words that all its views share.

/** No view shows Helm values, and they may be nested too deep to copy. */
export function printableUpgrade({ metadata, spec, status }: KarpenterUpgrade): KarpenterUpgrade {
  return printableCopy({ metadata, spec: { ...spec, karpenter: { ...spec.karpenter, values: {} } }, status });
}

interface Section {
  title: string;
  steps: StepStatus[];
}

/** One for each hop, and one for a rollback: those are the steps that began after a failure. */
function sectionsOf(status: Status): Section[] {
  const { steps = [] } = status;
  const route = hopsOf(status);
  const failed = steps.findIndex(({ state }) => state === 'Failed');
  const undo = failed < 0 ? -1 : steps.findIndex(({ state }, index) => index > failed && state !== 'Pending');
  const sections: Section[] = [];
  for (const [index, step] of steps.entries()) {
    const place = route.includes(step.hop) ? `Hop ${route.indexOf(step.hop) + 1} of ${route.length}` : 'Hop';
    const title = undo >= 0 && index >= undo ? `Rollback of the hop to ${step.hop}` : `${place}: ${step.hop}`;
    const last = sections.at(-1);
    if (last?.title === title) last.steps.push(step);
    else sections.push({ title, steps: [step] });
  }
  return sections;
}

/** Karpenter's hops and those that move nodes, in order. */
function hopsOf({ steps = [], route = [] }: Status): string[] {
  const names = [...new Set(steps.map(({ hop }) => hop))];
  return names.every(isKarpenterHop) ? route : names;
}

/** Empty when there is no hop. */
export function wholeRouteOf(status: Status): string {
  return hopsText(status.fromVersion, hopsOf(status));
}

export function isActive({ state }: StepStatus): boolean {
  return state === 'Running' || state === 'Waiting';
}

/** From the first start to the last end, or to now. Empty when none has started. */
export function timeTakenBy(steps: readonly StepStatus[], now: Date): string {
  const times = steps.flatMap((step) => [step.startedAt, isActive(step) ? now.toISOString() : step.finishedAt]);
  const instants = times.flatMap((time) => (time ? Date.parse(time) : []));
  return instants.length > 0 ? durationText(Math.max(...instants) - Math.min(...instants)) : '';
}

export function progressOf(steps: readonly StepStatus[]): string {
  const done = steps.filter(({ state }) => state === 'Done').length;
  const hasBegun = steps.some(({ state }) => state !== 'Pending');
  return hasBegun ? `${done} of ${countOf(steps.length, 'step')} done` : countOf(steps.length, 'step');
}

export function messageOfStatus(upgrade: KarpenterUpgrade): string {
  return isFresh(upgrade) ? (upgrade.status.message ?? '') : 'The operator has not picked up the latest edit yet.';
}

function factsOfStatus(upgrade: KarpenterUpgrade, now: Date): Fact[] {
  const { spec, status } = upgrade;
  const { steps = [] } = status;
  const taken = timeTakenBy(steps, now);
  return present([
    ['Route', wholeRouteOf(status) || `to ${goalOf(spec)}`],
    ['Karpenter', status.currentVersion],
    ['Health', healthOf(status)],
    ['Progress', taken && `${progressOf(steps)} in ${taken}`],
    ['Approved', spec.approvedUpTo && phaseOf(upgrade) !== 'Succeeded' && `up to ${spec.approvedUpTo}`],
    ...factsOfOpenWork(status),
  ]);
}

function healthOf({ conditions = [] }: Status): string | undefined {
  const { status, reason, message } = conditions.find(({ type }) => type === HEALTHY) ?? {};
  if (status === 'True') return 'sound';
  if (status === 'False') return `not sound (${reason}). ${message}`;
  return reason === 'CheckFailed' ? `not known. ${message}` : undefined;
}

const CHANGE_STATES = { NotCommitted: 'not committed', Applying: 'applying', Failed: 'failed' };
const FOLLOW_UPS = { TidyUp: 'Tidy-up', CatchUp: 'Owed to', WayBack: 'Way back' };

function factsOfOpenWork({ heldNodes = 0, temporaryPolicies: policies = 0, pendingChange, followUp }: Status): Fact[] {
  return present([
    ['Nodes', heldNodes > 0 && `${heldNodes} held against disruption`],
    ['IAM', policies > 0 && `${countOf(policies, 'temporary policy', 'temporary policies')} attached`],
    ['Waits for', pendingChange && `${pendingChange.owner}: ${pendingChange.summary}`],
    ['Change', pendingChange?.state && CHANGE_STATES[pendingChange.state]],
  ]).concat(followUp ? [[FOLLOW_UPS[followUp.purpose], `${followUp.owner}: ${followUp.summary}`]] : []);
}

export function nextCommandText(upgrade: KarpenterUpgrade, suggest: Suggest): string | undefined {
  const words = nextCommandOf(upgrade);
  return words && suggest(...words);
}
