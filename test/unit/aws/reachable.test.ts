import { describe, expect, test } from '@jest/globals';
import { factsOfFinish } from '../../../src/cli/view/plan.ts';
import { stackChangesBetween } from '../../../src/features/aws/checks/templates.ts';
import { MINORS, newestOf } from '../../../src/karpenter/releases.ts';
import { templateFor } from '../../sandbox/aws/templates.ts';
import { findingsIn, worldOf } from '../../support/snapshot.ts';

const CODES = /^Queue|^IAMUnreachable|^ZonalShift/;
const found = (world) =>
  findingsIn(world)
    .filter(({ code }) => CODES.test(code))
    .map(({ severity, code, hop }) => `${severity} ${code} ${hop}`);

describe('the interruption queue', () => {
  const [missing, unknown] = [{ exists: false }, { unknown: 'sqs:ListQueues was denied' }];

  test.each([
    ['0.31.5', '0.37', missing, {}, ['Blocker QueueNotFound 0.37.8']],
    ['0.31.5', '0.37', { exists: true }, {}, []],
    ['0.31.5', '0.37', unknown, {}, ['Warning QueueNotChecked 0.37.8']],
    ['0.31.5', '0.32', missing, {}, ['Warning QueueNotFound 0.32.10']],
    ['1.4.4', '1.14', missing, {}, ['Warning QueueNotFound 1.14.1']],
    ['1.4.4', '1.3', missing, {}, ['Blocker QueueNotFound 1.3.8']],
    ['0.32.10', '0.37', missing, { targetQueue: '' }, []],
    // A controller that would have panicked runs, so the queue was there when it started.
    ['0.37.8', '1.0', unknown, {}, []],
  ])('%s to %s, when it is %j and %j', (from, to, queue, hints, findings) => {
    const world = worldOf(from, to);
    Object.assign(world.aws, { hints: { interruptionQueue: 'q', ...hints }, queues: { q: queue } });
    expect(found(world)).toEqual(findings);
  });
});

describe('an isolated VPC', () => {
  test.each([
    [true, true, ['Risk IAMUnreachable 0.32.10']],
    [true, false, []],
    [false, true, []],
  ])("isolated: %s, with the stack's profile: %s", (isolatedVPC, ofStack, findings) => {
    const world = worldOf('0.31.5', '0.32', { values: { settings: { aws: { isolatedVPC } } } });
    Object.assign(world.aws, { profileRoles: { nodes: 'node-role' }, stackProfiles: ofStack ? ['nodes'] : [] });
    expect(found(world)).toEqual(findings);
  });

  test.each([
    ['1.7', ['Warning IAMUnreachable 1.7.6']],
    ['1.8', []],
  ])('on the way to %s', (to, findings) => {
    expect(found(worldOf('1.6.8', to, { values: { settings: { isolatedVPC: true } } }))).toEqual(findings);
  });
});

test('zonal shift that the run turns on is warned of', () => {
  const spec = { karpenter: { values: { settings: { enableZonalShift: true } } } };
  expect(found(worldOf('1.11.3', '1.14', { spec }))).toEqual(['Warning ZonalShiftNotChecked 1.14.1']);
});

describe('the differences between two templates', () => {
  const between = (from, to) => stackChangesBetween(templateFor(from).text, templateFor(to).text);

  test.each([
    ['0.27.6', '0.28.1', /KarpenterInterruptionQueue .*\n +adds SqsManagedSseEnabled: true/],
    ['0.37.8', '1.0.14', /KarpenterInterruptionQueuePolicy .*\n +adds PolicyDocument.Statement: .*SecureTransport/],
    ['1.3.8', '1.4.4', /KarpenterNodeRole .*\n +adds ManagedPolicyArns: .*PullOnly\n +keeps \w+ReadOnly/],
    ['1.6.8', '1.7.6', /grants iam:ListInstanceProfiles/],
    ['1.9.2', '1.10.0', /Add CapacityReservationInterruptionRule [^]*Capacity Reservation Instance Interruption/],
  ])('from %s to %s are spelt out', (from, to, text) => {
    const facts = factsOfFinish({ stackChanges: between(from, to), finish: { pointsOfNoReturn: [] } });
    expect(Object.fromEntries(facts).Stack).toMatch(text);
  });

  test('never leave a resource with a bare "Modify"', () => {
    const releases = MINORS.map(newestOf);
    const changes = releases.slice(1).flatMap((to, index) => between(releases[index], to));
    expect(changes.length).toBeGreaterThan(10);
    expect(changes.filter(({ action, details }) => action !== 'Remove' && !details?.length)).toEqual([]);
  });
});
