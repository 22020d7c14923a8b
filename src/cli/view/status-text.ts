import { KIND, type KarpenterUpgrade } from '../../api/resource.ts';
import type { Phase, StepStatus } from '../../api/status.ts';
import type { Suggest } from '../invocation.ts';
import { phaseOf } from '../upgrade/progress.ts';
import { factsText, findingsText } from './facts.ts';
import {
  factsOfStatus,
  isActive,
  messageOfStatus,
  nextCommandText,
  printableUpgrade,
  progressOf,
  sectionsOf,
  timeTakenBy,
  type Section,
} from './status-facts.ts';
import { hanging, paragraphs, type Colour, type Style } from './style.ts';

export interface StatusScene {
  now: Date;
  style: Style;
  suggest: Suggest;
}

/** Which steps are listed: all, those of the hop in progress, or those next to the step in progress. */
export type Detail = 'all' | 'hop' | 'step';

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
