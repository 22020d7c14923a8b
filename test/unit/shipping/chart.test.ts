import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { Command } from 'commander';
import { parse } from 'yaml';
import { installPackages } from '../../../scripts/toolchain.js';
import { addSourceOptions } from '../../../src/cli/source-options.ts';
import { runHelm } from '../../../src/clients/helm/process.ts';
import { PROJECT_ROOT } from '../../sandbox/layout.ts';
import { run } from '../../sandbox/programs.ts';
import { upstreamPath } from '../../sandbox/upstream.ts';
import { describeWith } from '../../support/needs.ts';
import { EVERY_OPTION, objectsIn, OPERATOR_CHART, renderOperator } from '../../support/operator-chart.ts';

const read = (...path: string[]) => readFileSync(join(...path), 'utf8');
const inCheckout = { env: process.env, cwd: PROJECT_ROOT };

test('generated files are up to date', async () => {
  const outcome = await run(process.execPath, ['scripts/generate.ts', '--check'], inCheckout);
  expect(outcome).toEqual({ code: 0, stdout: '', stderr: '' });
});

test('actionlint accepts the workflows', async () => {
  const bin = installPackages(PROJECT_ROOT, 'actionlint', ['actionlint', 'shellcheck']);
  const workflows = readdirSync(join(PROJECT_ROOT, '.github/workflows')).map((file) => `.github/workflows/${file}`);
  const outcome = await run(
    join(bin, 'actionlint'),
    [
      `-shellcheck=${bin}/shellcheck`,
      ...workflows,
      ...['', '-follow'].map((name) => `deploy/repository/github-actions${name}.yaml`),
    ],
    inCheckout,
  );
  expect(outcome).toEqual({ code: 0, stdout: '', stderr: '' });
});

test("passes helm lint, and has the package's version", async () => {
  const monitoring = ['serviceMonitor', 'prometheusRule', 'dashboard'].map((part) => `--set=${part}.enabled=true`);
  expect(await runHelm(['lint', '--strict', OPERATOR_CHART, ...monitoring])).toContain('0 chart(s) failed');
  const { version } = JSON.parse(read(PROJECT_ROOT, 'package.json'));
  expect(parse(read(OPERATOR_CHART, 'Chart.yaml'))).toMatchObject({ version, appVersion: version });
});

test.each([
  [{ replicaCount: 1 }, /replicaCount/],
  [{ aws: { roleArn: 'upgrader' } }, /roleArn/],
  [{ sources: { chartRegistry: 'https://registry.test' } }, /chartRegistry/],
  [{ ports: { metrics: 80 } }, /metrics/],
])('refuses the values %j', async (values, message) => {
  await expect(renderOperator(values)).rejects.toThrow(message);
});

test('hands each source setting to the variable that the command reads, and mounts what it names', async () => {
  const chart = await renderOperator(EVERY_OPTION);
  const [{ env, volumeMounts, image }] = chart.of('Deployment').spec.template.spec.containers;
  const values = Object.fromEntries(env.map(({ name, value, valueFrom }) => [name, value ?? valueFrom]));
  const unset = addSourceOptions(new Command()).options.filter(({ envVar }) => !values[envVar!]);
  expect(unset.map(({ long }) => long)).toEqual(['--cache-dir']);
  const paths = Object.values(values).filter((value) => typeof value === 'string' && value.startsWith('/'));
  expect(paths.filter((path) => !volumeMounts.some(({ mountPath }) => path.startsWith(mountPath)))).toEqual([]);
  expect(values).toMatchObject({
    KARPENTER_UPGRADE_WEBHOOK_URL: { secretKeyRef: { name: 'slack', key: 'url' } },
    KARPENTER_UPGRADE_WEBHOOK_CLUSTER: 'no',
    NO_PROXY: expect.stringMatching(/^\$\(KUBERNETES_SERVICE_HOST\),.*,\.corp\.test$/),
  });
  expect(image).toMatch(/^registry\.test\/upgrader:[\d.]+@sha256:a{64}$/);
  expect(chart.of('ServiceAccount').metadata.annotations['eks.amazonaws.com/role-arn']).toBe(EVERY_OPTION.aws.roleArn);
});

test('scrapes a port that its Service has', async () => {
  const chart = await renderOperator({ serviceMonitor: { enabled: true, labels: { release: 'monitoring' } } });
  const [monitor, service] = [chart.of('ServiceMonitor'), chart.of('Service')];
  expect(monitor.metadata.labels.release).toBe('monitoring');
  expect(service.metadata.labels).toMatchObject(monitor.spec.selector.matchLabels);
  expect(monitor.spec.endpoints[0].port).toBe(service.spec.ports[0].name);
});

test('gives a reason for every rule, and uses no wildcard', () => {
  const lines = read(PROJECT_ROOT, 'deploy/rbac.yaml').split('\n');
  expect(lines.filter((line, i) => line.includes('- apiGroups') && !/^\s*#/.test(lines[i - 1]))).toEqual([]);
  expect(lines.filter((line) => line.includes('*'))).toEqual([]);
});

describeWith(upstreamPath('karpenter'), "Karpenter's published charts")('its ClusterRole', () => {
  const { rules } = objectsIn(read(PROJECT_ROOT, 'deploy/rbac.yaml')).find(({ kind }) => kind === 'ClusterRole');
  const allows = (verb: string, { kind, metadata }) =>
    rules.some(
      ({ verbs, resources, resourceNames }) =>
        verbs.includes(verb) &&
        resources.includes(`${kind.toLowerCase()}s`) &&
        (resourceNames?.includes(metadata.name) ?? true),
    );
  const idOf = ({ kind, metadata }) => `${kind} ${metadata.name}`;

  test('lets Helm go from any published chart to any other', () => {
    const releases = readdirSync(upstreamPath('karpenter')!).flatMap((version) => {
      const rendered = upstreamPath('karpenter', version, 'rendered.yaml');
      return rendered ? [objectsIn(read(rendered))] : [];
    });
    const denied = releases.flat().flatMap((object) => {
      const isInEvery = releases.every((objects) => objects.some((other) => idOf(other) === idOf(object)));
      const change = object.kind === 'Job' ? 'watch' : 'patch';
      const verbs = ['get', 'create', change, ...(isInEvery ? [] : ['delete'])];
      return verbs.filter((verb) => !allows(verb, object)).map((verb) => `${verb} ${idOf(object)}`);
    });
    expect(releases.length).toBeGreaterThan(30);
    expect([...new Set(denied)]).toEqual([]);
  });

  test('lets it change every CRD that a chart ships', () => {
    const crds = JSON.parse(read(upstreamPath('releases.json')!)).flatMap((release) => release.crds);
    const names = new Set<string>(crds.filter((crd) => crd.inCrdChart).map((crd) => crd.name));
    const denied = [...names].filter(
      (name) => !allows('patch', { kind: 'CustomResourceDefinition', metadata: { name } }),
    );
    expect(denied).toEqual([]);
  });
});
