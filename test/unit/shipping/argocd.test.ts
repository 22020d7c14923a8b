import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { RETRY_ANNOTATION } from '../../../src/api/resource.ts';
import { PHASES } from '../../../src/api/status.ts';
import { PROJECT_ROOT } from '../../sandbox/layout.ts';
import { afterAction, healthOf, offeredActions, runLua } from '../../support/argocd-lua.ts';
import { describeWith } from '../../support/needs.ts';

const MESSAGE = 'a "quoted" \\ message\nwith ü';

function resource(phase, holding, reason = phase, more = {}) {
  const conditions = ['Ready', 'Reconciling', 'Stalled'].map((type) =>
    type === holding ? { type, status: 'True', reason, message: MESSAGE } : { type, status: 'False', reason },
  );
  return {
    metadata: { name: 'karpenter', generation: 2, resourceVersion: '41' },
    spec: { targetVersion: '1.14', ...(phase === 'Suspended' && { suspend: true }) },
    status: { observedGeneration: 2, phase, message: MESSAGE, conditions, ...more },
  };
}

test.each(['string.len("a")', '("a"):len()', 'math.max(1)'])('the interpreter refuses %s, as Argo CD does', (code) => {
  expect(() => runLua(`return ${code}`, {})).toThrow(/attempt to index/);
});

test.each([
  ['Pending', 'Reconciling', 'Pending', 'Progressing', ['suspend']],
  ['Running', 'Reconciling', 'Running', 'Progressing', ['suspend']],
  ['Waiting', 'Reconciling', 'AwaitingApproval', 'Suspended', ['approve-next-hop', 'suspend']],
  ['Waiting', 'Reconciling', 'AwaitingOwner', 'Suspended', ['suspend']],
  ['Waiting', 'Reconciling', 'OwnerFailed', 'Degraded', ['suspend']],
  ['Waiting', 'Reconciling', 'AwaitingWindow', 'Progressing', ['suspend']],
  ['Waiting', 'Reconciling', 'AwaitingTurn', 'Progressing', ['suspend']],
  ['Planned', 'Ready', 'Planned', 'Healthy', ['suspend']],
  ['Succeeded', 'Ready', 'Succeeded', 'Healthy', ['suspend']],
  ['Blocked', 'Stalled', 'Blocked', 'Degraded', ['suspend']],
  ['Failed', 'Stalled', 'Failed', 'Degraded', ['retry', 'suspend']],
  ['RolledBack', 'Stalled', 'RolledBack', 'Degraded', ['retry', 'suspend']],
  ['Suspended', undefined, 'Suspended', 'Suspended', ['resume']],
])('%s with %s (%s) is %s, and offers %j', (phase, holding, reason, status, actions) => {
  expect(healthOf(resource(phase, holding, reason))).toEqual({ status, message: MESSAGE });
  expect(offeredActions(resource(phase, holding, reason))).toEqual(actions);
});

test.each([
  ['no status', undefined],
  ['the default status', { observedGeneration: -1 }],
  ['the success of an earlier target', resource('Succeeded', 'Ready', 'Succeeded', { observedGeneration: 1 }).status],
  [
    'a wait that has been approved',
    resource('Waiting', 'Reconciling', 'AwaitingApproval', { observedGeneration: 1 }).status,
  ],
])('%s is Progressing', (_what, status) => {
  const object = { ...resource('Pending', undefined), status };
  expect([healthOf(object).status, offeredActions(object)]).toEqual(['Progressing', ['suspend']]);
});

describe('actions', () => {
  test('suspend and resume change that field alone', () => {
    const running = resource('Running', 'Reconciling');
    expect(afterAction('suspend', running)).toEqual({ ...running, spec: { targetVersion: '1.14', suspend: true } });
    expect(afterAction('resume', resource('Suspended', undefined)).spec.suspend).toBe(false);
  });

  test('retry sets a token, and is offered again only once that is handled', () => {
    const retried = afterAction('retry', resource('Failed', 'Stalled'));
    expect(retried.metadata.annotations).toEqual({ [RETRY_ANNOTATION]: 'argocd-41' });
    expect(offeredActions(retried)).not.toContain('retry');
    retried.status.lastHandledRetry = 'argocd-41';
    expect(offeredActions(retried)).toContain('retry');
  });

  test.each([
    ['0.36.2', '0.36.9'],
    ['0.36.9', '1.0.14'],
    ['1.0.14', '1.14.1'],
    ['1.14.1', '0.36'],
  ])('approving at %s gives approvedUpTo %s', (currentVersion, approved) => {
    const route = ['0.36.9', '1.0.14', '1.14.1'];
    const waiting = resource('Waiting', 'Reconciling', 'AwaitingApproval', { currentVersion, route });
    const spec = { ...waiting.spec, approvedUpTo: '0.36' };
    expect(afterAction('approve-next-hop', { ...waiting, spec }).spec.approvedUpTo).toBe(approved);
  });
});

const CAPTURES = join(PROJECT_ROOT, 'test/fixtures/statuses');
const captures = existsSync(CAPTURES) ? readdirSync(CAPTURES).filter((file) => file.endsWith('.json')) : [];

// Each file is a whole resource, as `kubectl get -o json` printed it during a run.
describeWith(captures.length, 'statuses captured from runs')('captured statuses', () => {
  const objects = captures.map((file) => ({ file, ...JSON.parse(readFileSync(join(CAPTURES, file), 'utf8')) }));
  const BY_PHASE = {
    Planned: 'Healthy',
    Succeeded: 'Healthy',
    Blocked: 'Degraded',
    Failed: 'Degraded',
    RolledBack: 'Degraded',
    Suspended: 'Suspended',
  };

  test('cover every phase', () => {
    expect(new Set(objects.map(({ status }) => status.phase ?? 'Pending'))).toEqual(new Set(PHASES));
  });

  test('have the health and the actions of their phase', () => {
    for (const object of objects) {
      const { file, status } = object;
      const reason = status.conditions?.find(({ type }) => type === 'Reconciling')?.reason;
      const needsPerson = status.phase === 'Waiting' && ['AwaitingApproval', 'AwaitingOwner'].includes(reason);
      const offered = offeredActions(object);
      expect([file, healthOf(object).status, offered.includes('approve-next-hop'), offered.includes('retry')]).toEqual([
        file,
        needsPerson ? 'Suspended' : (BY_PHASE[status.phase] ?? 'Progressing'),
        needsPerson && reason === 'AwaitingApproval',
        ['Failed', 'RolledBack'].includes(status.phase),
      ]);
    }
  });
});
