import { describe, expect, test } from '@jest/globals';
import { Refusal } from '../../../src/api/problem.ts';
import { RETRY_ANNOTATION } from '../../../src/api/resource.ts';
import { specSchema } from '../../../src/api/spec.ts';
import { restorationOf } from '../../../src/cli/backups/contents.ts';
import { reportOfOutline } from '../../../src/cli/planning/report.ts';
import { exitCodeOf, nextCommandOf } from '../../../src/cli/upgrade/progress.ts';
import { approvalEdit, retryEdit } from '../../../src/cli/upgrade/edit.ts';
import { durationText, escaped } from '../../../src/cli/view/facts.ts';
import { hanging, LiveScreen, styleOf } from '../../../src/cli/view/style.ts';
import { planMarkdown, planText } from '../../../src/cli/view/plan.ts';
import { progressLines } from '../../../src/cli/view/status-lines.ts';
import { statusMarkdown, statusText } from '../../../src/cli/view/status.ts';
import { outlinePlan } from '../../../src/plan/assumed/outline.ts';
import { routeOf } from '../../../src/plan/route.ts';
import { upgradeWith } from '../../support/upgrade-object.ts';

const at = (seconds: number) => new Date(Date.UTC(2026, 0, 1, 0, 0, seconds)).toISOString();
const scene = { now: new Date(at(100)), style: styleOf({}, {}), suggest: (...words: string[]) => words.join(' ') };
const ROUTE = { fromVersion: '0.36.2', targetVersion: '1.14.1', route: ['0.36.9', '1.0.14', '1.14.1'] };
const RISK = { code: 'NodesExpiring', severity: 'Risk' as const, hop: '1.0.14', message: '2 nodes.', remedy: 'Wait.' };
const BLOCKER = { ...RISK, code: 'ReleaseBusy', severity: 'Blocker' as const };
const PENDING_CHANGE = { owner: 'Flux', summary: 'Deploy', secretRef: { namespace: 'n', name: 's' } };

function step(hop: string, description: string, state: string, times: number[] = [], more: object = {}) {
  const [startedAt, finishedAt] = times.map(at);
  return { name: 'Step', hop, description, state, reversible: true, startedAt, finishedAt, ...more };
}

function waitingFor(reason: string) {
  const ready = { type: 'Ready', status: 'False', reason, message: '', lastTransitionTime: at(0) };
  return { ...ROUTE, phase: 'Waiting', conditions: [ready] };
}

const RUNNING = {
  ...ROUTE,
  phase: 'Running',
  message: 'Deploy. 1 of 2 pods',
  currentVersion: '0.36.9',
  heldNodes: 3,
  steps: [
    step('0.36.9', 'Back up', 'Done', [0, 5]),
    step('1.0.14', 'Hold', 'Done', [10, 12]),
    step('1.0.14', 'Deploy', 'Waiting', [12], { message: '1 of 2 pods' }),
    step('1.14.1', 'Update the stack', 'Pending', [], { reversible: false }),
  ],
};

describe('status', () => {
  test('shows each hop with its steps and times', () => {
    expect(statusText(upgradeWith(RUNNING), scene)).toEqual([
      'KarpenterUpgrade karpenter  Running',
      '  Route       0.36.2 → 0.36.9 → 1.0.14 → 1.14.1',
      '  Karpenter   0.36.9',
      '  Progress    2 of 4 steps done in 1m40s',
      '  Nodes       3 held against disruption',
      '',
      'Hop 1 of 3: 0.36.9  1 of 1 step done in 5s',
      '  ✓     5s  Back up',
      '',
      'Hop 2 of 3: 1.0.14  1 of 2 steps done in 1m30s',
      '  ✓     2s  Hold',
      '  ►  1m28s  Deploy',
      '              1 of 2 pods',
      '',
      'Hop 3 of 3: 1.14.1  1 step',
      '  ·         Update the stack (no return)',
    ]);
  });

  test('folds the other hops where room is short', () => {
    const text = statusText(upgradeWith(RUNNING), scene, 'hop').join('\n');
    expect(text).toMatch(/Hop 1 of 3.*\nHop 2 of 3.*\n.*Hold\n[^]*Hop 3 of 3: 1.14.1 {2}1 step$/);
  });

  test('gives a rollback a section of its own', () => {
    const steps = [
      step('1.14.1', 'Deploy', 'Failed', [0, 1]),
      step('1.14.1', 'Soak', 'Pending'),
      step('1.14.1', 'Put back', 'Running', [1]),
    ];
    const text = statusText(upgradeWith({ ...RUNNING, steps }), scene).join('\n');
    expect(text).toMatch(/✗.*Deploy\n.*Soak\n\nRollback of the hop to 1.14.1.*\n.*Put back/);
  });

  test('in a pipe, says each thing once', () => {
    const before = upgradeWith(RUNNING);
    const after = upgradeWith({ ...RUNNING, steps: RUNNING.steps.with(2, step('1.0.14', 'Deploy', 'Done', [12, 90])) });
    expect(progressLines(undefined, before, scene)).toContain('00:00:12Z  1.0.14   Started  Deploy');
    expect(progressLines(before, before, scene)).toEqual([]);
    expect(progressLines(before, after, scene)).toEqual(['00:01:30Z  1.0.14   Done     Deploy (1m18s)']);
  });

  test.each([
    [{ phase: 'Running' }, {}, 0, undefined],
    [{ phase: 'Succeeded' }, {}, 0, undefined],
    [{ ...ROUTE, phase: 'Planned' }, { dryRun: true }, 0, 'start --to 1.14'],
    [{ phase: 'Suspended' }, { suspend: true }, 0, 'resume'],
    [waitingFor('AwaitingApproval'), {}, 0, 'approve'],
    [waitingFor('AwaitingWindow'), {}, 0, undefined],
    [{ phase: 'Waiting', pendingChange: PENDING_CHANGE }, {}, 0, 'status --changes'],
    [{ phase: 'Blocked', findings: [RISK] }, {}, 2, 'approve --accept-risk NodesExpiring@1.0'],
    [{ phase: 'Blocked', findings: [BLOCKER, RISK] }, {}, 2, undefined],
    [{ phase: 'Failed' }, {}, 1, 'retry'],
    [{ phase: 'RolledBack' }, {}, 1, 'retry'],
    [{ phase: 'Failed', observedGeneration: 0 }, {}, 0, undefined],
  ])('case %#: the exit code and the next command follow the phase', (status, spec, code, next) => {
    const upgrade = upgradeWith(status, spec);
    expect([exitCodeOf(upgrade), nextCommandOf(upgrade)?.join(' ')]).toEqual([code, next]);
  });

  test('a failure that was retried is not reported again', () => {
    const upgrade = upgradeWith({ phase: 'Failed' });
    upgrade.metadata.annotations[RETRY_ANNOTATION] = 'new';
    expect(statusText(upgrade, scene)[0]).toContain('Pending');
  });
});

describe('plan', () => {
  function reportWith(findings: (typeof RISK | typeof BLOCKER)[], blocked: boolean, target = '1.0.14') {
    const [route, spec] = [routeOf('0.36.2', target), specSchema.parse({ targetVersion: target })];
    return reportOfOutline({ route, findings, ...outlinePlan(route, spec, scene.now) }, spec, blocked);
  }

  test.each([
    [reportWith([], false), /^2 hops and \d+ steps. Nothing blocks them.$/],
    [reportWith([RISK], true), /^Blocked by 1 unaccepted risk.$/],
    [reportWith([BLOCKER, RISK], true), /^Blocked by 1 blocker and 1 unaccepted risk. The steps may change/],
    [reportWith([RISK], false), /Beyond the approved hops: 1 unaccepted risk.$/],
    [reportWith([], false, '0.36.2'), /^Karpenter runs 0.36.2 already/],
  ])('case %#: it ends with a verdict', (report, verdict) => {
    expect(planText(report, scene.style).at(-1)).toMatch(verdict);
    expect(planMarkdown(report)[2]?.replaceAll('**', '')).toMatch(verdict);
  });

  test.each([
    ['1.0.14', true],
    ['0.36.2', false],
  ])('names the approved version only if Karpenter itself moves: to %s, %s', (target, isNamed) => {
    const report = { ...reportWith([], false, target), approvedUpTo: '0.36' };
    expect(planText(report, scene.style).join('\n').includes('waits for approval')).toBe(isNamed);
  });

  test('says of each hop what changes, and nothing of what was not looked at', () => {
    const report = reportWith([], false);
    Object.assign(report.hops[1]!, {
      values: { added: ['a.b'], changed: [], removed: ['c'] },
      rightsAdded: ['ec2:New', 'ec2:Old (change of scope)'],
      rightsRemoved: ['ec2:Gone', 'ec2:Old (change of scope)'],
      nodes: [{ code: RISK.code, why: RISK.message, names: ['a', 'b'] }],
    });
    const [first, second] = planText(report, scene.style).join('\n').split('Hop 2 of 2');
    expect(first).not.toMatch(/^ {2}(Values|IAM|Nodes) /m);
    expect(second).toMatch(/Values +adds a.b\n +removes c\n +IAM +adds ec2:New\n +removes ec2:Gone\n/);
    expect(second).toMatch(/changes the scope of ec2:Old\n +Nodes +2 nodes.\n[^]*No return +Update the stack/);
  });

  test('no view lets text from a cluster drive the terminal', () => {
    const text = 'a\x1b[2J\u009b\u202eb';
    const findings = [{ ...RISK, message: text, remedy: text }];
    const steps = [step(text, text, 'Failed', [0, 1], { message: text })];
    const upgrade = upgradeWith({ phase: 'Failed', message: text, currentVersion: text, findings, steps });
    const views = [
      statusText(upgrade, scene),
      statusMarkdown(upgrade, scene.now),
      progressLines(undefined, upgrade, scene),
      planText(reportWith(findings, true), scene.style),
      planMarkdown(reportWith(findings, true)),
    ];
    for (const lines of views) {
      expect(lines.join('')).toContain('u001b');
      expect(lines.join('')).not.toMatch(/[\p{Cc}\u202e]/u);
    }
  });
});

describe('steering', () => {
  const waiting = waitingFor('AwaitingApproval');
  const down = { ...waiting, fromVersion: '1.3.8', targetVersion: '0.37.8', route: ['1.0.14', '0.37.8'] };
  const blocked = { ...ROUTE, phase: 'Blocked', findings: [RISK, BLOCKER] };

  test.each([
    [waiting, { approvedUpTo: '0.36' }, {}, { approvedUpTo: '1.0' }],
    [waiting, { approvedUpTo: '0.35' }, {}, { approvedUpTo: '0.36' }],
    [down, { approvedUpTo: '1.0' }, {}, { approvedUpTo: '0.37' }],
    [RUNNING, {}, {}, undefined],
    [RUNNING, { approvedUpTo: '1.14' }, {}, undefined],
    [RUNNING, { approvedUpTo: '1.0' }, { upTo: '1.14' }, { approvedUpTo: '1.14' }],
    [
      blocked,
      { approvedUpTo: '1.0', acceptRisks: ['Other'] },
      { acceptRisk: ['NodesExpiring@1.0'] },
      { acceptRisks: ['Other', 'NodesExpiring@1.0'] },
    ],
  ])('approve, case %#', (status, spec, approval, edit) => {
    expect(approvalEdit(upgradeWith(status, spec), approval).patch?.spec).toEqual(edit);
  });

  test.each([
    [RUNNING, {}, /no hop waits for approval.*--up-to 1.14/],
    [{ ...waiting, observedGeneration: 0 }, {}, /has not planned/],
    [blocked, { acceptRisk: ['NodesExpired'] }, /no risk NodesExpired. Its risks are: NodesExpiring/],
    [blocked, { acceptRisk: ['ReleaseBusy'] }, /is a blocker/],
  ])('approve refuses, case %#', (status, approval, message) => {
    expect(() => approvalEdit(upgradeWith(status, { approvedUpTo: '1.0' }), approval)).toThrow(message);
  });

  test('retry refuses a run that has not failed', () => {
    expect(() => retryEdit(upgradeWith(RUNNING), scene.now)).toThrow(Refusal);
  });
});

describe('restoration', () => {
  const object = (apiVersion: string, kind: string, spec: object) => ({
    apiVersion,
    kind,
    metadata: { name: 'a', uid: '1', resourceVersion: '2' },
    spec,
    status: {},
  });
  const selector = { 'karpenter.sh/discovery': 'demo' };
  const alpha = [
    object('karpenter.sh/v1alpha5', 'Provisioner', { providerRef: { name: 'a' } }),
    object('karpenter.k8s.aws/v1alpha1', 'AWSNodeTemplate', {
      subnetSelector: selector,
      securityGroupSelector: selector,
    }),
  ];
  const serving = (...versions: string[]) => ({ NodePool: versions, EC2NodeClass: versions });
  const beta = restorationOf(alpha, serving('v1beta1'), { role: 'node' }).objects;
  const ALPHA_SERVED = { Provisioner: ['v1alpha5'], AWSNodeTemplate: ['v1alpha1'] };

  test.each([
    [alpha, ALPHA_SERVED, 'AWSNodeTemplate v1alpha1, Provisioner v1alpha5'],
    [alpha, serving('v1'), 'EC2NodeClass v1, NodePool v1'],
    [beta, serving('v1', 'v1beta1'), 'EC2NodeClass v1beta1, NodePool v1beta1'],
    [[...alpha, ...beta], serving('v1'), 'EC2NodeClass v1, NodePool v1'],
    [[...alpha, ...beta], ALPHA_SERVED, 'AWSNodeTemplate v1alpha1, Provisioner v1alpha5'],
  ])('case %#: classes come first, in a version that is served', (saved, served, expected) => {
    const { objects } = restorationOf(saved, served, { role: 'node' });
    expect(objects.map(({ kind, apiVersion }) => `${kind} ${String(apiVersion).split('/')[1]}`).join(', ')).toBe(
      expected,
    );
    expect(JSON.stringify(objects)).not.toMatch(/resourceVersion|"status"/);
  });
});

describe('the terminal', () => {
  test.each([
    [{ isTTY: true }, {}, true],
    [{ isTTY: true }, { NO_COLOR: '1' }, false],
    [{ isTTY: true }, { NO_COLOR: '' }, true],
    [{ isTTY: true }, { TERM: 'dumb' }, false],
    [{}, {}, false],
    [{}, { FORCE_COLOR: '1' }, true],
  ])('%j with %j has colour: %s', (output, env, hasColour) => {
    expect(styleOf(output, env).paint('red', 'x') !== 'x').toBe(hasColour);
  });

  test('prose is wrapped, and a command is not', () => {
    const lines = hanging('> ', 'one two three\nkubectl delete node a', styleOf({ isTTY: true, columns: 10 }, {}));
    expect(lines).toEqual(['> one two', '  three', '  kubectl delete node a']);
  });

  test('a redraw goes back over wrapped rows, and never draws more than fits', () => {
    const written: string[] = [];
    const screen = new LiveScreen({ columns: 4, rows: 4, write: (text) => written.push(text) });
    screen.draw([
      ['1', '2', '3', '4'],
      ['123456', 'b'],
    ]);
    screen.draw([['123456', 'b']]);
    screen.draw([['1', '2', '3', '4', '5']]);
    expect(written).toEqual(['123456\nb\n', '\x1b[3F\x1b[J1\n2\n3\n']);
  });

  test.each([
    [-5, '0s'],
    [59_600, '1m00s'],
    [7_500_000, '2h05m'],
    [273_600_000, '3d04h'],
  ])('%d ms is %s', (milliseconds, text) => {
    expect(durationText(milliseconds)).toBe(text);
  });

  test.each([
    ['a | b\nc', 'a \\| b<br>c'],
    ['<img> [x](y) *z*', '\\<img\\> \\[x\\](y) \\*z\\*'],
    ['run `a_b | c` or `', 'run `a_b \\| c` or \\`'],
  ])('in Markdown, %j stays text', (text, markdown) => {
    expect(escaped(text)).toBe(markdown);
  });
});
