import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { expect, test } from '@jest/globals';
import { FINALIZER, RETRY_ANNOTATION } from '../../../src/api/resource.ts';
import { specSchema } from '../../../src/api/spec.ts';
import { describeLeftovers } from '../../../src/engine/abandon.ts';
import { currentStep, pendingSteps, recordSchemaOf } from '../../../src/engine/record.ts';
import { stateOf } from '../../../src/engine/state.ts';
import { isHalfDone } from '../../../src/engine/transitions.ts';
import { stepOfKind } from '../../../src/features/catalogue.ts';
import { verifyObjects } from '../../../src/features/steps.ts';
import { later, runAt, runAtGate } from './runs.ts';

const deleted = { deletionTimestamp: '2026-01-01T00:00:00Z', finalizers: [FINALIZER] };
const retried = { annotations: { [RETRY_ANNOTATION]: 'again' } };
const forOwner = { waitingFor: { owner: 'Application argocd/karpenter', summary: 'Apply the CRDs.' } };
const forRemedy = { waitingFor: { summary: 'NodesExpiring' } };
const at = (kind, more = {}) => ({ ...runAt(kind), ...more });
const ended = (outcome, more = {}) => at('VerifyRollout', { outcome, ...more });
const rollingBack = (kind, state) => {
  const record = runAt(kind);
  record.steps.push({ ...pendingSteps([verifyObjects.plan('1.0.14', { version: '0.37.8' })], 'undo')[0], state });
  return record;
};

test.each([
  ['a new resource', {}, 'NotStarted'],
  ['a new dry run', { spec: { dryRun: true } }, 'NotStarted'],
  ['a new resource that is suspended', { spec: { suspend: true } }, 'Suspended'],
  ['a target that was met', { earlierAnswer: { reason: 'AlreadyAtTarget' } }, 'Answered'],
  ['a rollback whose record is deleted', { earlierAnswer: { reason: 'LaunchFailed' } }, 'Answered'],
  [
    'a success, asked for again after another target',
    { earlierAnswer: { reason: 'Succeeded' }, record: ended('Succeeded', { closed: true }) },
    'NotStarted',
  ],
  ['a step', { record: at('ApplyCRDs') }, 'InStep'],
  ['a step, suspended', { record: at('ApplyCRDs'), spec: { suspend: true } }, 'Suspended'],
  ['a step, turned into a dry run', { record: at('ApplyCRDs'), spec: { dryRun: true } }, 'Suspended'],
  ['a step, two hours after the expiry check', { record: at('ApplyCRDs'), minutes: 120 }, 'StepExpired'],
  ['a step after the rollout, two hours on', { record: at('Soak'), minutes: 120 }, 'InStep'],
  ['a finished hop', { record: runAtGate() }, 'AtGate'],
  ['a new target in a hop', { record: at('ApplyCRDs'), spec: { targetVersion: '1.2' } }, 'InStep'],
  ['a new target between hops', { record: runAtGate(), spec: { targetVersion: '1.2' } }, 'Superseded'],
  [
    'a new target in a wait for an owner',
    { record: at('ApplyCRDs', forOwner), spec: { targetVersion: '1.2' } },
    'Superseded',
  ],
  ['new settings in a hop', { record: at('ApplyCRDs'), spec: { aws: { stackName: 'a' } } }, 'InStep'],
  [
    'new settings in a blocked hop',
    { record: at('ApplyCRDs', forRemedy), spec: { aws: { stackName: 'a' } } },
    'Superseded',
  ],
  ['a success', { record: ended('Succeeded') }, 'Ended'],
  ['a success, suspended', { record: ended('Succeeded'), spec: { suspend: true } }, 'Ended'],
  ['a success, with a new target', { record: ended('Succeeded'), spec: { targetVersion: '1.2' } }, 'NotStarted'],
  [
    'a success, asked to replace nodes',
    { record: ended('Succeeded'), spec: { nodes: { replace: 'All' } } },
    'NotStarted',
  ],
  ['a failure', { record: ended('Failed') }, 'Ended'],
  ['a failure, retried', { record: ended('Failed'), metadata: retried }, 'Resuming'],
  [
    'a failure, with a token that it has seen',
    { record: ended('Failed', { retryToken: 'again' }), metadata: retried },
    'Ended',
  ],
  [
    'a failure, retried while suspended',
    { record: ended('Failed'), metadata: retried, spec: { suspend: true } },
    'Suspended',
  ],
  [
    'a failure, retried with new settings',
    { record: ended('Failed'), metadata: retried, spec: { aws: { stackName: 'a' } } },
    'NotStarted',
  ],
  ['a rollback, retried', { record: ended('RolledBack'), metadata: retried }, 'NotStarted'],
  ['a closed run', { record: ended('Superseded', { closed: true }) }, 'NotStarted'],
  ['a deletion with no finalizer', { metadata: { ...deleted, finalizers: [] } }, 'Gone'],
  ['a deletion with no run', { metadata: deleted }, 'Abandoning'],
  ['a deletion before any change', { metadata: deleted, record: at('CheckExpiry') }, 'Abandoning'],
  ['a deletion in a change', { metadata: deleted, record: at('UpgradeController') }, 'FinishingForDeletion'],
  ['a deletion in a rollback', { metadata: deleted, record: rollingBack('Soak', 'Running') }, 'FinishingForDeletion'],
  [
    'a deletion in a suspended change',
    { metadata: deleted, record: at('UpgradeController'), spec: { suspend: true } },
    'Abandoning',
  ],
  ['a deletion in a wait for an owner', { metadata: deleted, record: at('UpgradeController', forOwner) }, 'Abandoning'],
  ['a deletion in the soak', { metadata: deleted, record: at('Soak') }, 'Abandoning'],
])('the state of %s', (_, { spec, metadata, record, earlierAnswer, minutes = 0 }, expected) => {
  const upgrade = {
    metadata: { finalizers: [], annotations: {}, ...metadata },
    spec: specSchema.parse({ targetVersion: '1.1', ...spec }),
  };
  expect(stateOf({ upgrade, record, earlierAnswer, now: later(minutes) })).toBe(expected);
});

test.each([
  ['before any change', at('CheckExpiry'), false, undefined],
  ['between hops', runAtGate(), false, undefined],
  ['in the CRDs', at('ApplyCRDs'), true, /half done.*targetVersion "1.0.14"/],
  ['blocked at the controller', at('UpgradeController', forRemedy), true, /half done/],
  ['waiting for the first change', at('ApplyCRDs', forOwner), false, /Application argocd\/karpenter is withdrawn/],
  ['waiting for the second change', at('UpgradeController', forOwner), true, /half done.*withdrawn/],
  ['in the soak', at('Soak'), false, /applied, but its checks did not finish/],
  ['in a rollback', rollingBack('Soak', 'Running'), true, /half done/],
  ['with nodes that drifted', { ...runAtGate(), heldNodes: 2 }, false, /2 nodes stay held.*targetVersion "1.1"/],
])('a deletion %s says what it leaves', (_, record, halfDone, pattern) => {
  expect(isHalfDone(record)).toBe(halfDone);
  expect(describeLeftovers(record)).toEqual(pattern && expect.stringMatching(pattern));
});

test('a record of format 1 opens whole, as a hop of Karpenter', () => {
  const secrets = JSON.parse(readFileSync(join(import.meta.dirname, '../../fixtures/format-1/secrets.json'), 'utf8'));
  const { data } = secrets.find(({ metadata }) => metadata.name.includes('-run-'));
  const { formatVersion, content } = JSON.parse(gunzipSync(Buffer.from(data['data.json.gz'], 'base64')).toString());
  const record = recordSchemaOf(formatVersion).parse(content);

  // Format 1 stored with each step what is now a trait of its kind.
  for (const step of [...content.steps, ...content.openHop.undo]) {
    expect(stepOfKind(step.kind).skew === 'starts').toBe(step.unsettles === true);
    delete step.unsettles;
  }
  expect(record).toMatchObject(content);
  expect(currentStep(record)).toMatchObject({ component: 'Karpenter', hop: '0.36.9', kind: 'Soak' });
  expect(recordSchemaOf(2).parse(JSON.parse(JSON.stringify(record)))).toEqual(record);
});
