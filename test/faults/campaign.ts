// Runs a route clean, then again under chains of faults, and holds each of those runs to the clean one.
import { expect } from '@jest/globals';
import type { Fault } from './faults.ts';
import { letThrough, Rig, type Entry, type Outcome } from './rig.ts';
import type { Route } from './routes.ts';
import type { Write } from './writes.ts';

/** One fault at one write of the clean run. */
export interface Point {
  write: Write;
  fault: Fault;
}

const cleanRuns = new Map<Route, Promise<Outcome>>();

/** Jest holds back what goes to the console until a file ends, which here takes minutes. */
export const report = (line: string) => void process.stderr.write(`${line}\n`);

export function tally(names: string[]): Record<string, number> {
  const counts: Record<string, number> = {};
  for (const name of names) counts[name] = (counts[name] ?? 0) + 1;
  return counts;
}

const listed = (names: string[]) =>
  Object.entries(tally(names))
    .map(([name, count]) => `${count} ${name}`)
    .join(', ');

export const distinctWrites = ({ journal }: Outcome): Write[] => [
  ...new Map(journal.map((write) => [write.key, write])).values(),
];

export async function runToEnd(rig: Rig): Promise<Outcome> {
  await rig.launch();
  await rig.applyResource();
  return rig.finish();
}

export function cleanRun(route: Route): Promise<Outcome> {
  const run = async () => {
    const outcome = await Rig.with(`${route.name} clean`, route, runToEnd);
    expect(outcome.run.conditions).toContain('Healthy True Sound');
    const kinds = distinctWrites(outcome).map(({ via, ledger }) => (/status|event|record/.test(ledger) ? ledger : via));
    report(`${route.name}, clean: ${outcome.journal.length} writes, ${kinds.length} distinct (${listed(kinds)})`);
    return outcome;
  };
  if (!cleanRuns.has(route)) cleanRuns.set(route, run());
  return cleanRuns.get(route)!;
}

export function pointsOf(writes: Write[], faults: Fault[]): Point[] {
  return writes.flatMap((write) =>
    faults.filter(({ fits }) => fits?.(write) ?? true).map((fault) => ({ write, fault })),
  );
}

/** Helm passes over a deletion that fails, and a later step of the hop makes up for it. */
const countedAs = ({ key }: Write) => key.replace(/ \S+: (helm )?DELETE /, ' DELETE ');

const changesIn = (journal: Entry[]) =>
  tally(journal.filter(({ ledger, effective }) => ledger === 'change' && effective).map(countedAs));

export function expectSameAs(clean: Outcome, outcome: Outcome): void {
  expect(outcome.world).toEqual(clean.world);
  expect(outcome.run).toEqual(clean.run);
  expect(changesIn(outcome.journal)).toEqual(changesIn(clean.journal));
}

/** Strikes each write with the first fault that is still due to it, and takes that point off the list. */
export function chain(rig: Rig, due: Point[]): void {
  const strikes = new Map<Point, number>();
  rig.onWrite = (attempt) => {
    const point = due.find(({ write }) => write.key === attempt.write.key);
    if (!point) return letThrough(attempt);
    strikes.set(point, (strikes.get(point) ?? 0) + 1);
    if (strikes.get(point) === (point.fault.times ?? 1)) due.splice(due.indexOf(point), 1);
    attempt.write.fault = point.fault.name;
    return point.fault.strike(attempt, rig);
  };
}

/** One run under as many of the points as it meets. It takes those off the list, even if it then fails. */
export async function runUnder(title: string, route: Route, due: Point[]): Promise<void> {
  const clean = await cleanRun(route);
  const points = [...due];
  const startedAt = Date.now();
  try {
    expectSameAs(clean, await Rig.with(title, route, (rig) => (chain(rig, due), runToEnd(rig))));
  } finally {
    const hit = points.filter((point) => !due.includes(point)).map(({ fault }) => fault.name);
    const seconds = Math.round((Date.now() - startedAt) / 1000);
    report(`${title}: hit ${hit.length} of ${points.length} points in ${seconds} s (${listed(hit)})`);
  }
}

export const labelOf = ({ fault, write }: Point): string => `${fault.name} at ${write.key}`;

/** A fault can make the operator skip a later write, such as an Event, so it takes some runs to meet every point. */
export async function cover(title: string, route: Route, points: Point[]): Promise<void> {
  expect(points.length).toBeGreaterThan(0);
  const due = [...points];
  const failedRuns: string[] = [];
  for (let run = 1, before = Infinity; due.length > 0 && due.length < before; run += 1) {
    before = due.length;
    await runUnder(`${title}, run ${run}`, route, due).catch((error) => {
      report(error.message);
      failedRuns.push(`Run ${run}, as printed above`);
    });
  }
  expect({ failedRuns, neverReached: due.map(labelOf) }).toEqual({ failedRuns: [], neverReached: [] });
}
