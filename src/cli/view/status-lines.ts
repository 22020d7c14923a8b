import type { KarpenterUpgrade } from '../../api/resource.ts';
import { goalOf } from '../../api/spec.ts';
import type { StepStatus } from '../../api/status.ts';
import { printableCopy } from '../output.ts';
import { isFresh, phaseOf } from '../upgrade/progress.ts';
import { findingsText } from './facts.ts';
import {
  isActive,
  messageOfStatus,
  nextCommandText,
  printableUpgrade,
  timeTakenBy,
  wholeRouteOf,
  type StatusScene,
} from './status.ts';

// A run as a log, for a pipe: one line for each thing that happens.

interface ProgressEvent {
  /** Equal for as long as there is nothing new to say. */
  key: string;
  time?: string;
  text: string;
}

export function progressLines(
  before: KarpenterUpgrade | undefined,
  after: KarpenterUpgrade,
  scene: StatusScene,
): string[] {
  const told = new Set(before && eventsOf(before, scene).map(({ key }) => key));
  const clock = (time: string | undefined): string => (time ? new Date(time) : scene.now).toISOString().slice(11, 19);
  return eventsOf(after, scene)
    .filter(({ key }) => !told.has(key))
    .map(({ time, text }) => `${clock(time)}Z  ${text.replaceAll('\n', ' ')}`);
}

export function closingLines(upgrade: KarpenterUpgrade, { style }: StatusScene): string[] {
  const findings = findingsText(printableCopy(upgrade.status.findings ?? []), style);
  return findings.length > 0 ? ['', ...findings] : [];
}

function eventsOf(given: KarpenterUpgrade, scene: StatusScene): ProgressEvent[] {
  const upgrade = printableUpgrade(given);
  const { heldNodes } = upgrade.status;
  const plain = (text: string | false | undefined): ProgressEvent[] => (text ? [{ key: text, text }] : []);
  const phase = phaseOf(upgrade);
  const next = nextCommandText(upgrade, scene.suggest);
  // The steps of a run that has ended are not news of the run that an edit asks for.
  const isPast = !isFresh(upgrade) && upgrade.status.requestedVersion !== goalOf(upgrade.spec);
  return [
    ...(isPast ? [] : eventsOfRun(upgrade, scene.now)),
    ...plain(Boolean(heldNodes) && `Nodes held against disruption: ${heldNodes}`),
    ...plain(phase !== 'Running' && `${phase}: ${messageOfStatus(upgrade)}`),
    ...plain(next && `Next: ${next}`),
  ];
}

function eventsOfRun({ status }: KarpenterUpgrade, now: Date): ProgressEvent[] {
  const { steps = [] } = status;
  const text = `Route: ${wholeRouteOf(status)}`;
  const opening = wholeRouteOf(status) ? [{ key: text, time: steps[0]?.startedAt, text }] : [];
  return [...opening, ...steps.flatMap((step, index) => eventsOfStep(step, index, now))];
}

function eventsOfStep(step: StepStatus, index: number, now: Date): ProgressEvent[] {
  const { hop, state, description, message, startedAt, finishedAt } = step;
  const line = (word: string, words: string, time?: string): ProgressEvent => {
    const text = `${hop.padEnd(7)}  ${word.padEnd(7)}  ${words}`;
    return { key: `${index} ${startedAt} ${text}`, time, text };
  };
  if (state === 'Pending') return [];
  if (isActive(step)) return [line('Started', description, startedAt), ...(message ? [line('', `  ${message}`)] : [])];
  const ending = `${description} (${timeTakenBy([step], now)})${message ? `: ${message}` : ''}`;
  return [line(state, ending, state === 'Undone' ? undefined : finishedAt)];
}
