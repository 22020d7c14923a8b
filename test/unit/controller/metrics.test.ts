import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { stringify } from 'yaml';
import { createMetrics } from '../../../src/operator/metrics.ts';
import { PROJECT_ROOT } from '../../sandbox/layout.ts';
import { run } from '../../sandbox/programs.ts';
import { debianProgram } from '../../support/debian.ts';
import { describeWith } from '../../support/needs.ts';
import { renderOperator } from '../../support/operator-chart.ts';
import { scratchFolders } from '../../support/scratch.ts';
import { upgradeWith } from '../../support/upgrade-object.ts';

const scratch = scratchFolders();
const at = (seconds: number) => new Date(Date.UTC(2026, 0, 1, 0, 0, seconds)).toISOString();
const step = (name, state, times = {}) => ({ name, hop: '1.0.14', description: '', reversible: true, state, ...times });
const finding = (code, more = {}) => ({ code, severity: 'Risk', message: '', remedy: '', ...more });
const healthy = (status) => [{ type: 'Healthy', status, reason: 'Any', message: '', lastTransitionTime: at(0) }];

const RUNNING = upgradeWith({
  phase: 'Running',
  currentVersion: '0.36.9',
  targetVersion: '1.0.14',
  heldNodes: 3,
  temporaryPolicies: 1,
  findings: [finding('NodesExpiring'), finding('NodesExpiring'), finding('AdoptInstall', { accepted: true })],
  steps: [
    step('ApplyCRDs', 'Done', { startedAt: at(0), finishedAt: at(5) }),
    step('ApplyCRDs', 'Done', { startedAt: at(5), finishedAt: at(7) }),
    step('Verify', 'Running', { startedAt: at(10) }),
    step('Cleanup', 'Pending'),
  ],
});

function metricsAt(time: { seconds: number }, ...upgrades) {
  const metrics = createMetrics({ now: () => new Date(at(time.seconds)), sleep: async () => {} });
  upgrades.forEach((upgrade) => metrics.observe(upgrade));
  const samples = async () => (await metrics.render()).split('\n').filter((line) => /^\w/.test(line));
  return { ...metrics, samples };
}

const chart = await renderOperator({ prometheusRule: { enabled: true }, dashboard: { enabled: true } });
const dashboard = JSON.parse(chart.of('ConfigMap').data['karpenter-upgrade.json']);
const panelQueries: string[] = dashboard.panels.flatMap((panel) => panel.targets.map((target) => target.expr));

function everyMetric() {
  const metrics = metricsAt({ seconds: 40 }, RUNNING);
  metrics.request('GET', 200);
  return metrics;
}

test("derives a run's gauges from its status", async () => {
  expect(await everyMetric().samples()).toEqual(
    expect.arrayContaining([
      'karpenter_upgrade_phase{name="karpenter",phase="Running"} 1',
      'karpenter_upgrade_phase{name="karpenter",phase="Failed"} 0',
      'karpenter_upgrade_steps{name="karpenter",state="Done"} 2',
      'karpenter_upgrade_step_duration_seconds{name="karpenter",hop="1.0.14",step="ApplyCRDs"} 7',
      'karpenter_upgrade_step_duration_seconds{name="karpenter",hop="1.0.14",step="Verify"} 30',
      'karpenter_upgrade_findings{name="karpenter",severity="Risk",code="NodesExpiring",accepted="false"} 2',
      'karpenter_upgrade_findings{name="karpenter",severity="Risk",code="AdoptInstall",accepted="true"} 1',
      'karpenter_upgrade_held_nodes{name="karpenter"} 3',
      'karpenter_upgrade_temporary_policies{name="karpenter"} 1',
      'karpenter_upgrade_versions_behind{name="karpenter",of="target"} 2',
    ]),
  );
});

test('keeps no series of an earlier status, or of a forgotten resource', async () => {
  const metrics = everyMetric();
  await metrics.render();
  metrics.observe(upgradeWith({ phase: 'Succeeded' }));
  expect((await metrics.samples()).join()).not.toMatch(/NodesExpiring|Verify|0\.36\.9/);
  metrics.forget('karpenter');
  expect((await metrics.samples()).join()).not.toContain('karpenter_upgrade_');
});

test('times a reconcile while it runs, and counts it when it ends', async () => {
  const time = { seconds: 0 };
  const metrics = metricsAt(time);
  const finish = metrics.reconcileStarted();
  time.seconds = 4;
  expect(await metrics.samples()).toContain('workqueue_longest_running_processor_seconds{name="karpenterupgrade"} 4');
  finish('error');
  metrics.leading(true);
  metrics.request('PATCH', undefined);
  expect(await metrics.samples()).toEqual(
    expect.arrayContaining([
      'controller_runtime_active_workers{controller="karpenterupgrade"} 0',
      'controller_runtime_reconcile_total{controller="karpenterupgrade",result="error"} 1',
      'controller_runtime_reconcile_errors_total{controller="karpenterupgrade"} 1',
      'controller_runtime_reconcile_time_seconds_sum{controller="karpenterupgrade"} 4',
      'leader_election_master_status{name="karpenter-upgrade"} 1',
      'rest_client_requests_total{method="PATCH",code="<error>"} 1',
    ]),
  );
});

test('every query of the dashboard names a metric that exists, by labels that it has', async () => {
  const samples = await everyMetric().samples();
  for (const query of panelQueries) {
    const [, metric, matchers] = /(\w+)\{(.*?)\}/.exec(query)!;
    const sample = samples.find((line) => line.startsWith(`${metric}{`)) ?? `no metric ${metric}`;
    const grouped = /by \((.*?)\)/.exec(query)?.[1].split(', ') ?? [];
    const matched = matchers.match(/\w+(?==)/g)!.filter((label) => label !== 'job');
    for (const label of [...grouped, ...matched]) expect(sample).toMatch(new RegExp(`[{,]${label}=`));
    for (const exact of matchers.match(/\w+="[^"]*"/g) ?? []) expect(sample).toContain(exact);
  }
  expect(dashboard.templating.list.at(-1).query).toBe('label_values(karpenter_upgrade_info, name)');
});

test('the manual lists every metric', async () => {
  const manual = readFileSync(join(PROJECT_ROOT, 'docs/observability.md'), 'utf8');
  const names = (await everyMetric().render()).match(/(?<=^# TYPE )\w+/gm)!;
  expect(names.filter((name) => !manual.includes(`\`${name}\``))).toEqual([]);
});

const promtoolProgram = debianProgram('promtool', 'prometheus');

describeWith(promtoolProgram, 'promtool')('promtool', () => {
  async function promtool(args: string[], files: object, stdin?: string) {
    const cwd = scratch();
    for (const [name, content] of Object.entries(files)) writeFileSync(join(cwd, name), stringify(content));
    const { code, stdout, stderr } = await run(promtoolProgram!, args, { env: {}, cwd, stdin });
    return code === 0 ? 'accepted' : stdout + stderr;
  }
  const rules = chart.of('PrometheusRule').spec;

  test('accepts the metrics', async () => {
    expect(await promtool(['check', 'metrics'], {}, await everyMetric().render())).toBe('accepted');
  });

  test("accepts the rules, and the dashboard's queries", async () => {
    const records = panelQueries.map((query, i) => ({
      record: `q${i}`,
      expr: query.replace('$__rate_interval', '5m'),
    }));
    const queries = { groups: [{ name: 'dashboard', rules: records }] };
    expect(await promtool(['check', 'rules', 'rules', 'queries'], { rules, queries })).toBe('accepted');
  });

  test.each([
    ['a failed run', { phase: 'Failed' }, {}, 'Stalled', 15],
    ['a blocked run', { phase: 'Blocked' }, {}, 'Stalled', 15],
    ['a blocked dry run', { phase: 'Blocked' }, { dryRun: true }, undefined, 60],
    ['held nodes', { phase: 'Suspended', heldNodes: 2 }, {}, 'NodesHeldTooLong', 4 * 60],
    ['a policy after the run', { phase: 'Succeeded', temporaryPolicies: 1 }, {}, 'TemporaryPolicyLeft', 24 * 60],
    ['a policy between hops', { phase: 'Waiting', temporaryPolicies: 1 }, {}, undefined, 25 * 60],
    ['a clean success', { phase: 'Succeeded' }, {}, undefined, 25 * 60],
    ['a sound install', { phase: 'Succeeded', conditions: healthy('True') }, {}, undefined, 60],
    ['an install that is not checked yet', { phase: 'Succeeded', conditions: healthy('Unknown') }, {}, undefined, 60],
    ['an unsound install', { phase: 'Succeeded', conditions: healthy('False') }, {}, 'InstallUnhealthy', 15],
    ['a failed run, once', { phase: 'Failed', conditions: healthy('False') }, {}, 'Stalled', 15],
  ])('alerts as it should on %s, across a change of leader', async (_what, status, spec, alert, minutes) => {
    const samples = await metricsAt({ seconds: 0 }, upgradeWith(status, spec)).samples();
    const input_series = samples
      .filter((line) => line.startsWith('karpenter_upgrade_'))
      .map((line) => line.split(' '))
      .flatMap(([series, value]) => [
        { series: series.replace('{', '{pod="a",'), values: `${value}+0x7 stale` },
        { series: series.replace('{', '{pod="b",'), values: `_x8 ${value}+0x${minutes}` },
      ]);
    const expr = 'count by (alertname) (ALERTS{alertstate="firing"})';
    const firing = alert ? [{ labels: `{alertname="KarpenterUpgrade${alert}"}`, value: 1 }] : [];
    const promql_expr_test = [
      { expr, eval_time: `${minutes - 1}m`, exp_samples: [] },
      { expr, eval_time: `${minutes + 1}m`, exp_samples: firing },
    ];
    const tests = { rule_files: ['rules'], tests: [{ interval: '1m', input_series, promql_expr_test }] };
    expect(await promtool(['test', 'rules', 'tests'], { rules, tests })).toBe('accepted');
  });
});
