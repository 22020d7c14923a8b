import { describe, expect, test } from '@jest/globals';
import { currentStep } from '../../../src/engine/record.ts';
import { StepTimer } from '../../../src/engine/step-timer.ts';
import { expiredStep, finishStep, isAtGate, isAtSafePoint } from '../../../src/engine/transitions.ts';
import { later, runAt, START } from './runs.ts';

test.each([
  ['BackUp', true],
  ['CheckExpiry', true],
  ['ApplyCRDs', false],
  ['UpgradeController', false],
  ['VerifyObjects', false],
  ['Soak', true],
])('at %s, a deletion may stop the run: %s', (kind, expected) => {
  expect(isAtSafePoint(runAt(kind))).toBe(expected);
});

test("the last step of a hop leads to the next hop's gate, with the new version running", () => {
  const record = runAt('Soak');
  expect(isAtGate(record)).toBe(false);
  finishStep(record, currentStep(record)!, undefined, START);
  expect(isAtGate(record)).toBe(true);
  expect(record.currentVersion).toBe('1.0.14');
  expect(currentStep(record)).toMatchObject({ hop: '1.1.10', state: 'Pending' });
});

test.each([
  ['UpgradeController', 59, 'UpgradeController'],
  ['UpgradeController', 61, 'CheckExpiry'],
  ['VerifyObjects', 61, 'VerifyObjects'],
])('a run paused at %s for %d minutes goes on with %s', (kind, minutes, expected) => {
  const record = runAt(kind);
  expect((expiredStep(record, later(minutes)) ?? currentStep(record))!.kind).toBe(expected);
});

describe('time without progress', () => {
  function stalledAfter(looks: [seconds: number, marker?: string | number][]) {
    let now = 0;
    const timer = new StepTimer({ now: () => new Date(now), sleep: async () => {} });
    for (const [seconds, marker] of looks) {
      now = seconds * 1000;
      timer.watch('step');
      timer.observe(marker);
      timer.rest();
    }
    return timer.stalledForMs() / 1000;
  }

  test.each([
    [
      'grows while nothing changes',
      [
        [0, 'a'],
        [20, 'a'],
        [40, 'a'],
      ],
      40,
    ],
    [
      'starts again with a new text',
      [
        [0, 'a'],
        [20, 'b'],
        [40, 'b'],
      ],
      20,
    ],
    [
      'starts again when less remains',
      [
        [0, 9],
        [20, 8],
        [40, 8],
      ],
      20,
    ],
    [
      'goes on when the remainder only wavers',
      [
        [0, 8],
        [20, 9],
        [40, 8],
      ],
      40,
    ],
    ['leaves out an outage of the API server', [[0], [900], [910]], 10],
  ] as [string, Parameters<typeof stalledAfter>[0], number][])('%s', (_name, looks, expected) => {
    expect(stalledAfter(looks)).toBe(expected);
  });
});
