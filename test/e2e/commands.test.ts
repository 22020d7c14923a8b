// One cluster, taken from 0.36.2 to 1.1 by the commands alone. The tests run in order, each on what the last one left.
import { spawn } from 'node:child_process';
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { SecretStore } from '../../src/clients/secret-store.ts';
import { KubeClient } from '../../src/clients/kube/client.ts';
import { connect } from '../../src/clients/kube/connection.ts';
import { writeKubeconfig } from '../sandbox/cluster/kubeconfig.ts';
import { startOperator, startSandbox, type Sandbox } from '../support/sandbox.ts';
import { upgradeIn, UPGRADES, type Status } from '../support/upgrade.ts';

const QUICK = ['--no-probe', '--soak', '0s'];
const POOLS = '/apis/karpenter.sh/v1/nodepools';

let sandbox: Sandbox;
let operator: Awaited<ReturnType<typeof startOperator>> | undefined;
let fleet: Awaited<ReturnType<Sandbox['fleet']>>;
let planned: Status;
let firstBackup: string;

const cli = (line: string, stdin?: string) => sandbox.cli(line.split(' '), { stdin });
const upgrade = () => upgradeIn(sandbox);
const outline = (steps: Status[]) => steps.map(({ hop, name, reversible }) => [hop, name, reversible]);

beforeAll(async () => {
  sandbox = await startSandbox({ nodes: 2, values: { podAnnotations: { token: 'planted-secret' } } });
  const { spec } = await sandbox.get('/apis/karpenter.sh/v1beta1/nodepools/default');
  spec.template.spec.taints = [{ key: 'spare', effect: 'NoSchedule' }];
  await sandbox.apply({ apiVersion: 'karpenter.sh/v1beta1', kind: 'NodePool', metadata: { name: 'spare' }, spec });
  fleet = await sandbox.fleet();
});

afterAll(async () => {
  await operator?.kill();
  await sandbox?.stop();
});

/** A kubeconfig of a new ServiceAccount, which the audit log tells from everyone else. */
async function identity(name: string, verbs: string[]) {
  const rbac = { apiVersion: 'rbac.authorization.k8s.io/v1', metadata: { name } };
  const account = { kind: 'ServiceAccount', name, namespace: 'default' };
  await sandbox.apply([
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name, namespace: 'default' } },
    { ...rbac, kind: 'ClusterRole', rules: [{ apiGroups: ['*'], resources: ['*'], verbs }] },
    { ...rbac, kind: 'ClusterRoleBinding', roleRef: { kind: 'ClusterRole', name }, subjects: [account] },
  ]);
  const { status } = await sandbox.post(`/api/v1/namespaces/default/serviceaccounts/${name}/token`, { spec: {} });
  const path = join(sandbox.dir, `${name}.kubeconfig`);
  writeKubeconfig(path, { ...sandbox.api, token: status.token });
  return { path, writes: () => sandbox.audit().filter(({ user }) => user.endsWith(`:default:${name}`)) };
}

test('plan needs nothing installed, and writes nothing even where it may', async () => {
  const planner = await identity('planner', ['*']);
  const earlierCalls = (await sandbox.aws.calls()).length;
  const { code, stdout, stderr } = await cli(`plan --to 1.1 ${QUICK.join(' ')} -o json --kubeconfig ${planner.path}`);
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  planned = JSON.parse(stdout);
  expect(planned.route).toEqual(['0.36.9', '1.0.14', '1.1.10']);
  expect(planned.hops[0].values.added).toContain('webhook.enabled');
  expect(planned.hops[1].rightsAdded).toContain('ec2:CreateTags (change of scope)');
  expect(planned.hops.flatMap((hop: Status) => hop.nodes)).toEqual([]);
  expect(planned.stackChanges).toContainEqual(expect.objectContaining({ logicalId: 'KarpenterControllerPolicy' }));
  expect(stdout).not.toContain('planted-secret');

  const calls = (await sandbox.aws.calls()).slice(earlierCalls).filter(({ caller }) => caller === 'operator');
  expect(calls.length).toBeGreaterThan(5);
  expect(calls.filter(({ write }) => write)).toEqual([]);
  expect(planner.writes()).toEqual([]);
  // The log would have shown one.
  await sandbox.kubectl('--kubeconfig', planner.path, 'create', 'configmap', 'control');
  await sandbox.waitFor('the write to be logged', () => planner.writes().length === 1);
});

test('plan with no cluster forecasts the same steps', async () => {
  const { stdout } = await cli(`plan --from 0.36.2 --to 1.1 ${QUICK.join(' ')} -o json`);
  expect(outline(JSON.parse(stdout).steps)).toEqual(outline(planned.steps));
});

test('what is wrong with the way in gets one sentence', async () => {
  const { path: powerless } = await identity('powerless', ['watch']);
  const [stranger, nowhere] = [join(sandbox.dir, 'stranger'), join(sandbox.dir, 'nowhere')];
  writeKubeconfig(stranger, { ...sandbox.api, token: 'expired' });
  writeKubeconfig(nowhere, { ...sandbox.api, url: 'https://127.0.0.1:1' });
  const cases: [string, RegExp][] = [
    ['plan --to 1.0 --context prod', /no context "prod".*one of: sandbox/],
    [`status --kubeconfig ${nowhere}`, /API server https:\/\/127.0.0.1:1: No answer/],
    [`approve --kubeconfig ${stranger}`, /Unauthorized.*Sign in again/],
    [`backup list --kubeconfig ${powerless}`, /cannot list resource "secrets".*Grant that right/],
    ['start --to 1.0 --yes', /the operator is not installed/],
  ];
  for (const [line, sentence] of cases) {
    const { code, stdout, stderr } = await cli(line);
    expect({ line, code, stdout }).toEqual({ line, code: 1, stdout: '' });
    expect(stderr).toMatch(/^error: [^\n]+\n$/);
    expect(stderr).toMatch(sentence);
  }
});

test('expired AWS credentials block the plan, which still comes as JSON', async () => {
  await sandbox.aws.setFaults({ operatorTokenExpired: true });
  const { code, stdout } = await cli('plan --to 0.36.9 -o json');
  await sandbox.aws.setFaults({ operatorTokenExpired: false });
  const { findings, hops } = JSON.parse(stdout);
  expect(code).toBe(2);
  expect(findings[0]).toMatchObject({ code: 'AWSAccessDenied', message: expect.stringContaining('have expired') });
  expect(hops[0].rightsAdded).toBeUndefined();
});

test('start warns of a missing operator, and writes nothing without a yes or against a blocker', async () => {
  await sandbox.apply(readFileSync('crds/karpenterupgrades.yaml', 'utf8'));
  const declined = await cli('start --to 1.1 --no-plan', 'no\n');
  expect(declined).toMatchObject({ code: 2, stderr: expect.stringContaining('No operator seems to run') });
  const blocked = await cli('start --to 0.25 --yes');
  expect(blocked).toMatchObject({ code: 2, stdout: expect.stringContaining('NoWayBack') });
  expect(await sandbox.list(UPGRADES)).toEqual([]);
});

test('start shows the plan, asks, and watches until a hop needs approval', async () => {
  operator = await startOperator(sandbox, { args: ['--no-leader-election'] });
  const { code, stdout, stderr } = await cli(`start --to 1.1 --approved-up-to 0.36 ${QUICK.join(' ')}`, 'y\n');
  expect(code).toBe(0);
  expect(stderr).toContain(`Take Karpenter to 1.1 on ${sandbox.api.url}? [y/N]`);
  expect(stdout).toMatch(/Hop 3 of 3: 1.0.14 → 1.1.10[^]*Done +Deploy the 0.36.9[^]*Next: karpenter-upgrade approve\n/);
  expect(stdout).toContain('another tool that leaves no mark owns this Helm release');
  expect(stdout).not.toContain('\x1b');
  const spec = { targetVersion: '1.1', approvedUpTo: '0.36', verify: { provisioning: false, soak: '0s' } };
  expect((await upgrade().read()).spec).toMatchObject(spec);
});

test('a watch outlives a restart of the API server, and sees suspend and resume', async () => {
  const watcher = spawn('karpenter-upgrade', ['status', '--watch'], { env: sandbox.env });
  let output = '';
  for (const stream of [watcher.stdout, watcher.stderr]) stream.on('data', (text) => (output += text));
  const shows = (text: string) => sandbox.waitFor(text, () => output.includes(text));
  try {
    await shows('Next: karpenter-upgrade approve');
    await sandbox.restartApiServer(1500);
    await shows('The API server does not answer');
    expect((await cli('suspend')).code).toBe(0);
    await shows('Next: karpenter-upgrade resume');
    expect((await cli('resume')).stdout).toBe('KarpenterUpgrade karpenter is resumed.\n');
    await upgrade().reach('Waiting');
  } finally {
    watcher.kill();
  }
});

test('a resource that Flux owns is not edited, and the edit is printed', async () => {
  const label = (name: string | null) =>
    sandbox.patch(upgrade().path, { metadata: { labels: { 'kustomize.toolkit.fluxcd.io/name': name } } });
  const { metadata } = await label('upgrades');
  const [approval, retarget] = [await cli('approve'), await cli('start --to 1.3 --yes')];
  expect(approval).toMatchObject({ code: 2, stderr: expect.stringContaining('Flux Kustomization upgrades') });
  expect(parse(approval.stdout)).toEqual({ spec: { approvedUpTo: '1.0' } });
  expect([retarget.code, parse(retarget.stdout)]).toEqual([2, { spec: { targetVersion: '1.3' } }]);
  expect((await label(null)).metadata.generation).toBe(metadata.generation);
});

test('approve lets one hop go, then the rest, and the run takes the steps of the plan', async () => {
  expect((await cli('approve')).stdout).toContain('approved up to 1.0');
  expect((await cli('approve --up-to 1.1')).code).toBe(0);
  const { code, stdout } = await cli('status --watch -o json');
  const { status } = JSON.parse(stdout);
  expect([code, status.phase, status.message]).toEqual([0, 'Succeeded', 'Karpenter runs 1.1.10.']);
  expect(outline(status.steps)).toEqual(outline(planned.steps));
  expect(await sandbox.fleet()).toEqual(fleet);
});

test('backup lists one for each hop, and exports it for its owner alone', async () => {
  const backups = JSON.parse((await cli('backup list -o json')).stdout);
  expect(backups.map(({ version }: Status) => version)).toEqual(['1.0.14', '0.36.9', '0.36.2']);
  firstBackup = backups.at(-1).name;
  const dir = join(sandbox.dir, 'export');
  expect((await cli(`backup export ${firstBackup} --dir ${dir}`)).code).toBe(0);
  const paths = ['.', ...readdirSync(dir, { recursive: true, encoding: 'utf8' })];
  expect(paths).toEqual(expect.arrayContaining(['nodepools.yaml', 'reference/nodeclaims.yaml', 'aws/role.json']));
  expect(paths.filter((path) => statSync(join(dir, path)).mode & 0o077)).toEqual([]);
  expect(readFileSync(join(dir, 'helm/values.yaml'), 'utf8')).toContain('planted-secret');

  writeFileSync(join(dir, 'nodepools.yaml'), 'edited');
  expect((await cli(`backup export ${firstBackup} --dir ${dir}`)).code).toBe(2);
  expect(readFileSync(join(dir, 'nodepools.yaml'), 'utf8')).toBe('edited');
});

test('restore converts a v1beta1 backup, asks first, overwrites only when told, and touches no claim', async () => {
  const [spare, limits] = [await sandbox.get(`${POOLS}/spare`), (await sandbox.get(`${POOLS}/default`)).spec.limits];
  await sandbox.remove(`${POOLS}/spare`);
  await sandbox.patch(`${POOLS}/default`, { spec: { limits: { cpu: 500 } } });
  const restorer = await identity('restorer', ['*']);
  const restore = (flags: string, answer?: string) =>
    cli(`backup restore ${firstBackup} --kubeconfig ${restorer.path} ${flags}`.trim(), answer);
  const writes = () => restorer.writes().flatMap(({ dryRun, verb, resource }) => (dryRun ? [] : `${verb} ${resource}`));

  const trial = await restore('--dry-run');
  expect(trial.stdout).toMatch(/NodePool\/default +keep +it differs in limits.cpu;.*\nNodePool\/spare +create/);
  expect((await restore('', 'n\n')).code).toBe(2);
  expect(writes()).toEqual([]);

  expect((await restore('--overwrite', 'y\n')).code).toBe(0);
  expect((await sandbox.get(`${POOLS}/spare`)).spec).toEqual(spare.spec);
  expect((await sandbox.get(`${POOLS}/default`)).spec.limits).toEqual(limits);
  expect(writes()).toEqual(['patch nodepools', 'create nodepools']);
});

test('status prints the change that another owner must make, and exits 1 on a failure until retry', async () => {
  await operator?.kill();
  const secretRef = { namespace: 'karpenter-upgrade', name: 'karpenter-upgrade-change-1' };
  const change = {
    owner: 'Argo CD',
    summary: 'Deploy 1.3.8',
    files: { 'values.yaml': 'a: "\x1b[2J"\n', 'b.txt': 'b' },
  };
  const store = new SecretStore(new KubeClient(connect({ kubeconfig: sandbox.env.KUBECONFIG })), secretRef.namespace);
  await store.write({ name: secretRef.name, labels: {}, content: change });
  const pendingChange = { owner: change.owner, summary: change.summary, secretRef };
  await sandbox.patch(`${upgrade().path}/status`, { status: { phase: 'Failed', pendingChange } });

  expect((await cli('status --changes')).stdout).toBe('==> values.yaml <==\na: "\\u001b[2J"\n\n==> b.txt <==\nb\n');
  expect(await cli('status')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('Next: karpenter-upgrade retry'),
  });
  expect((await cli('retry')).code).toBe(0);
  expect(await cli('status --timeout 1s')).toMatchObject({ code: 1, stderr: expect.stringContaining('still Pending') });
});

test('start keeps a null among the Helm values when it changes a resource', async () => {
  const spec = { targetVersion: '1.3', karpenter: { values: { affinity: { podAntiAffinity: null } } } };
  const { apiVersion, kind } = await upgrade().read();
  const resource = JSON.stringify({ apiVersion, kind, metadata: { name: 'karpenter' }, spec });
  expect((await cli('start -f - --yes --no-plan --no-watch', resource)).code).toBe(0);
  expect((await upgrade().read()).spec.karpenter.values).toEqual(spec.karpenter.values);
});
