import { expect, test } from '@jest/globals';
import type { Finding } from '../../../src/api/finding.ts';
import { acceptanceFor, covers } from '../../../src/features/acceptance.ts';
import { nextOpening, windowFindings } from '../../../src/features/windows/checks/windows.ts';
import { isApproved, judged, obstaclesIn } from '../../../src/plan/acceptance.ts';

test.each([
  ['NodesDrifted', '1.10.2', true],
  ['NodesDrifted', undefined, true],
  ['NodesDrifted@1.10', '1.10.2', true],
  ['NodesDrifted@v1.10.2', '1.10.2', true],
  ['NodesDrifted@1.1', '1.10.2', false],
  ['NodesDrifted@1.10.1', '1.10.2', false],
  ['NodesDrifted@1.10', undefined, false],
  ['Nodes', '1.10.2', false],
])('%s covers the risk at %s: %s', (acceptance, hop, expected) => {
  const risk = { code: 'NodesDrifted', hop };
  expect(covers(acceptance, risk)).toBe(expected);
  expect(covers(acceptanceFor(risk), risk)).toBe(true);
});

test.each([
  [undefined, '1.14.1', 'up', true],
  ['0.37', '0.36.9', 'up', true],
  ['0.37', '0.37.8', 'up', true],
  ['v0.37.7', '0.37.8', 'up', false],
  ['0.37', '1.0.14', 'up', false],
  ['1.10', '1.9.2', 'up', true],
  ['1.1', '1.10.2', 'up', false],
  ['1.0', '1.0.14', 'down', true],
  ['0.37', '1.0.14', 'down', true],
  ['1.0', '0.37.8', 'down', false],
] as const)('approval up to %s, for %s going %s: %s', (limit, hop, direction, expected) => {
  expect(isApproved(limit, hop, direction)).toBe(expected);
});

test('only a risk can be accepted, and an acceptance that matches none is called stale', () => {
  const finding = (code: string, severity: Finding['severity'], hop?: string) => ({
    code,
    severity,
    hop,
    message: '',
    remedy: '',
  });
  const found = [
    finding('Note', 'Warning'),
    finding('Taken', 'Risk'),
    finding('Open', 'Risk', '1.0.14'),
    finding('Wall', 'Blocker'),
  ];
  const findings = judged(found, ['Taken', 'Wall']);
  const codes = (list: Finding[]) => list.map(({ code }) => code);
  expect(codes(findings)).toEqual(['Wall', 'Taken', 'Open', 'Note', 'StaleAcceptance']);
  expect(codes(obstaclesIn(findings))).toEqual(['Wall', 'Open']);
  expect(codes(obstaclesIn(findings, () => false))).toEqual(['Wall']);
  expect(findings[2]?.remedy).toContain('add Open@1.0 to');
});

const berlin = (schedule: string, duration = '4h') => ({ schedule, duration, timeZone: 'Europe/Berlin' });
const OPEN = undefined;

// Berlin's clocks skip 02:00 to 03:00 on 29 March 2026, and repeat that hour on 25 October.
test.each([
  ['before, in winter', berlin('0 2 * * SAT'), '2026-01-02T12:00:00Z', '2026-01-03T01:00:00Z'],
  ['before, in summer', berlin('0 2 * * SAT'), '2026-07-03T12:00:00Z', '2026-07-04T00:00:00Z'],
  ['its first instant', berlin('0 2 * * SAT'), '2026-01-03T01:00:00Z', OPEN],
  ['its last instant', berlin('0 2 * * SAT'), '2026-01-03T04:59:59.900Z', OPEN],
  ['its end', berlin('0 2 * * SAT'), '2026-01-03T05:00:00Z', '2026-01-10T01:00:00Z'],
  ['past midnight', berlin('0 23 * * FRI'), '2026-01-03T01:00:00Z', OPEN],
  ['another day than in UTC', { ...berlin('0 8 * * MON'), timeZone: 'Pacific/Auckland' }, '2026-01-04T19:30:00Z', OPEN],
  [
    'a start that the clocks skip comes as the gap ends',
    berlin('30 2 * * SUN', '1h'),
    '2026-03-28T12:00:00Z',
    '2026-03-29T01:00:00Z',
  ],
  ['within a start that the clocks skip', berlin('30 2 * * SUN', '1h'), '2026-03-29T01:45:00Z', OPEN],
  ['elapsed time over the skipped hour', berlin('0 0 * * SUN'), '2026-03-29T02:59:00Z', OPEN],
  ['elapsed time over the repeated hour', berlin('0 0 * * SUN'), '2026-10-25T02:00:00Z', '2026-10-31T23:00:00Z'],
  ['after a start in the repeated hour', berlin('30 2 * * SUN', '15m'), '2026-10-25T02:30:00Z', '2026-11-01T01:30:00Z'],
])('a window: %s', (_title, window, now, expected) => {
  expect(nextOpening([window], new Date(now))).toEqual(expected && new Date(expected));
});

test.each([
  ['spring', '2026-03-28T22:00:00Z'],
  ['autumn', '2026-10-24T22:00:00Z'],
])('on the night of the change in %s, a window stays open for its whole length, once', (_season, evening) => {
  const minutes = Array.from({ length: 6 * 12 }, (_, index) => new Date(Date.parse(evening) + index * 5 * 60_000));
  const states = minutes.map((now) => (nextOpening([berlin('30 2 * * SUN', '1h')], now) ? '.' : 'o'));
  expect(states.join('')).toMatch(/^\.+o{12}\.+$/);
});

test('of several windows, one that is open or else the nearest counts, and with none it is always time', () => {
  const windows = [berlin('0 2 * * SAT'), berlin('0 2 * * WED')];
  expect(nextOpening(windows, new Date('2026-01-05T00:00:00Z'))).toEqual(new Date('2026-01-07T01:00:00Z'));
  expect(nextOpening(windows, new Date('2026-01-07T02:00:00Z'))).toBeUndefined();
  expect(nextOpening([], new Date('2026-01-05T00:00:00Z'))).toBeUndefined();
});

test.each([
  ['an hour out of range', berlin('0 25 * * *')],
  ['a day that never comes', berlin('0 2 31 2 *')],
  ['an unknown time zone', { ...berlin('0 2 * * *'), timeZone: 'Europe/Atlantis' }],
])('InvalidWindow: %s', (_title, window) => {
  expect(windowFindings([berlin('0 2 * * SAT'), window], new Date('2026-01-05T00:00:00Z'))).toMatchObject([
    { code: 'InvalidWindow', message: expect.stringContaining('spec.windows[1]') },
  ]);
});
