import { expect, test } from '@jest/globals';
import { healthEventsBetween, withHealth, type Health } from '../../../src/operator/health-status.ts';
import { upgradeWith } from '../../support/upgrade-object.ts';

const NOW = new Date('2026-03-02T12:00:00Z');
const MESSAGE = 'Karpenter runs 1.14.1.';
const READY = { type: 'Ready', status: 'True', reason: 'Succeeded', lastTransitionTime: '2026-01-01T00:00:00Z' };

/** As a release without the condition Healthy stored it, and as the run's record still tells it. */
const OF_RUN = upgradeWith({
  ...{ phase: 'Succeeded', runId: 'r-1', currentVersion: '1.14.1', targetVersion: '1.14.1', message: MESSAGE },
  conditions: [{ ...READY, message: MESSAGE }],
}).status;

const finding = (code: string, severity: string) => ({ code, severity, message: 'Cause.', remedy: 'Remedy.' });
const checked = (version: string | undefined, ...findings: object[]) =>
  ({ state: 'Checked', running: { version }, findings }) as Health;
const PUT_BACK = checked('1.2.8', finding('ControllerPutBack', 'Risk'));

const statusWith = (health: Health, { stored = OF_RUN, ofRun = OF_RUN, spec = {} } = {}) =>
  withHealth(upgradeWith(stored, spec), ofRun, health, NOW);
const healthy = (status: typeof OF_RUN) => status.conditions!.at(-1)!;

test.each([
  [checked('1.14.1', finding('ImageOld', 'Warning')), 'True Sound'],
  [checked('1.14.1', finding('HoldsLeft', 'Risk'), finding('CRDsMismatched', 'Blocker')), 'False CRDsMismatched'],
  [checked('1.8.4', finding('ReleaseToAvoid', 'Risk')), 'True Sound'],
  [checked('1.11.0', finding('ReleaseToAvoid', 'Risk')), 'False ReleaseToAvoid'],
  [{ state: 'Checking' }, 'Unknown Checking'],
  [{ state: 'OtherRun', name: 'b' }, 'Unknown RunInProgress'],
  [{ state: 'CheckFailed', error: 'Forbidden' }, 'Unknown CheckFailed'],
])('the verdict of case %#, which leaves Ready alone', (health, expected) => {
  const status = statusWith(health as Health, { spec: { acceptRisks: ['ReleaseToAvoid@1.8'] } });
  expect(`${healthy(status).status} ${healthy(status).reason}`).toBe(expected);
  expect(status).toMatchObject({ phase: 'Succeeded', conditions: [READY, { type: 'Healthy' }] });
});

test('reads that are denied leave no trace in status', () => {
  const denied = checked('1.14.1', finding('NotChecked', 'Warning'), finding('ImagesNotChecked', 'Warning'));
  expect(statusWith(denied)).toEqual(statusWith(checked('1.14.1')));
});

test('a restart keeps what is stored until it knows better, also when the record is gone', () => {
  const stored = statusWith(PUT_BACK);
  const readBack = { ...stored, conditions: stored.conditions!.slice(0, -1) };
  expect(stored.currentVersion).toBe('1.2.8');
  for (const ofRun of [OF_RUN, readBack]) {
    expect(statusWith({ state: 'Checking' }, { stored, ofRun })).toEqual(stored);
    expect(statusWith(PUT_BACK, { stored, ofRun })).toEqual(stored);
    expect(statusWith(checked('1.14.1'), { stored, ofRun }).message).toBe(MESSAGE);
  }
});

test('a new run does not inherit the verdict on the last', () => {
  const status = statusWith(
    { state: 'Checking' },
    { stored: statusWith(PUT_BACK), ofRun: { ...OF_RUN, runId: 'r-2' } },
  );
  expect([status.currentVersion, healthy(status).status]).toEqual(['1.14.1', 'Unknown']);
});

test('a controller that is gone has no version', () => {
  const status = statusWith(checked(undefined, finding('KarpenterNotFound', 'Blocker')));
  expect(status.currentVersion).toBeUndefined();
  expect(status.message).toBe('The run left Karpenter on 1.14.1; it cannot be found now.');
});

test('only a fault and its end are Events', () => {
  const [sound, unsound] = [statusWith(checked('1.14.1')), statusWith(PUT_BACK)];
  const statuses = [OF_RUN, sound, unsound, unsound, sound];
  const events = statuses.slice(1).map((after, index) => healthEventsBetween(statuses[index]!, after)[0]?.reason);
  expect(events).toEqual([undefined, 'Unhealthy', undefined, 'Healthy']);
});
