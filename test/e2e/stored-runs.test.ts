// What a run keeps and guards, with a real API server and real Helm, but no controllers and a clock that is moved by hand.
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { pino } from 'pino';
import { customResourceDefinition } from '../../src/api/crd.ts';
import { karpenterUpgradeSchema } from '../../src/api/resource.ts';
import { listBackups, openBackup } from '../../src/cli/backups/contents.ts';
import { systemClock } from '../../src/clients/clock.ts';
import { KubeClient } from '../../src/clients/kube/client.ts';
import { createClients } from '../../src/clients/index.ts';
import { advance } from '../../src/engine/advance.ts';
import { stepContextOf } from '../../src/engine/pass.ts';
import { endRun, pendingSteps, planningInputsOf, runIdOf } from '../../src/engine/record.ts';
import { StepTimer } from '../../src/engine/step-timer.ts';
import { RunStore } from '../../src/engine/store.ts';
import { awaitRights } from '../../src/features/aws/await-rights.ts';
import { backUp } from '../../src/features/backup/back-up.ts';
import { restoreController, upgradeController } from '../../src/features/controller/upgrade-controller.ts';
import { checkExpiry } from '../../src/features/nodes/check-expiry.ts';
import { HealthMonitor } from '../../src/operator/health-monitor.ts';
import { createMetrics } from '../../src/operator/metrics.ts';
import { Reconciler } from '../../src/operator/reconciler.ts';
import { miniatureCrds } from '../sandbox/charts/crds/index.ts';
import { miniatureMirror } from '../sandbox/charts/index.ts';
import { startControlPlane } from '../support/sandbox.ts';

const [FROM, HOP] = ['0.36.2', '1.0.14'];
const UPGRADES = '/apis/karpenter-upgrade.dev/v1alpha1/karpenterupgrades';
const SECRETS = '/api/v1/namespaces/default/secrets';
const POOL = '/apis/karpenter.sh/v1beta1/nodepools/default';
const log = pino({ level: 'silent' });

let plane, clients;
let now = Date.now();
const passHours = (hours) => void (now += hours * 3_600_000);

async function deploy(version) {
  const chart = join((await miniatureMirror()).dir, version, 'karpenter.tgz');
  const flags = ['--namespace=default', '--skip-crds', '--no-hooks', '--disable-openapi-validation'];
  await plane.helm('upgrade', '--install', 'karpenter', chart, '--set=settings.clusterName=demo', ...flags);
}

beforeAll(async () => {
  plane = await startControlPlane();
  for (const crd of [customResourceDefinition(), ...Object.values(miniatureCrds(FROM))]) await plane.apply(crd);
  await deploy(FROM);
  const [apiVersion, spec] = ['karpenter.sh/v1beta1', { nodeClassRef: { name: 'default' }, requirements: [] }];
  const disruption = { expireAfter: '720h' };
  await plane.apply([
    { apiVersion, kind: 'NodePool', metadata: { name: 'default' }, spec: { template: { spec }, disruption } },
    { apiVersion, kind: 'NodeClaim', metadata: { name: 'a', labels: { 'karpenter.sh/nodepool': 'default' } }, spec },
  ]);
  const settings = { kubeconfig: plane.env.KUBECONFIG, namespace: 'default', signal: new AbortController().signal };
  // A role with no policy. Nothing here reaches AWS or a registry.
  const roles = { attachedArns: async () => [], inlineNames: async () => [], get: async () => undefined };
  clients = { ...createClients(settings), aws: { in: async () => ({ roles }) }, clock: { now: () => new Date(now) } };
});
afterAll(() => plane?.stop());

/** A resource whose run is about to take these steps of a hop. */
async function runOf(name, steps, spec = {}) {
  const given = { apiVersion: 'karpenter-upgrade.dev/v1alpha1', kind: 'KarpenterUpgrade', metadata: { name } };
  const upgrade = karpenterUpgradeSchema.parse(await plane.apply({ ...given, spec: { targetVersion: HOP, ...spec } }));
  const runs = new RunStore(clients.store);
  const run = await runs.begin(upgrade, {
    ...{ runId: runIdOf(upgrade, 1), sequence: 1, attempt: 0, startedAt: new Date(now).toISOString() },
    ...{ requestedVersion: HOP, targetVersion: HOP, fromVersion: FROM, currentVersion: FROM, route: [HOP] },
    ...{ plannedFor: planningInputsOf(upgrade.spec), replacesAllNodes: upgrade.spec.nodes.replace === 'All' },
    ...{ findings: [], notes: {}, history: [], holding: false, heldNodes: 0, steps: pendingSteps(steps, 'hop') },
    install: { namespace: 'default', releaseName: 'karpenter', fullName: 'karpenter' },
    openHop: { component: 'Karpenter', version: HOP },
  });
  const pass = { upgrade, clients, runs, log, timer: new StepTimer(clients.clock) };
  async function advanceUntil(isOver) {
    for (let passes = 0; passes < 20; passes += 1) if (isOver(await advance(pass, run))) return;
    throw new Error(`The run got no further than ${JSON.stringify(run.record.steps)}`);
  }
  const secret = `${SECRETS}/karpenter-upgrade-run-${upgrade.metadata.uid}`;
  return { upgrade, run, secret, advanceUntil, context: () => stepContextOf(pass, run, HOP) };
}

/** An operator that has just started. `notified` has each phase that its notifier would post. */
function operatorFor(name, health = new HealthMonitor(clients, log, () => {})) {
  const notified = [];
  const phaseChanged = ({ status }, previous) => status.phase !== previous && notified.push(status.phase);
  const reconciler = new Reconciler(clients, { log, metrics: createMetrics(), notifier: { phaseChanged } }, health);
  async function settle() {
    for (let passes = 0; passes < 20 && (await reconciler.reconcile(name)) === 0;) passes += 1;
    return (await plane.get(`${UPGRADES}/${name}`)).status;
  }
  return { notified, settle };
}

describe("a run's record that someone deletes", () => {
  test('is written again by the operator that still knows it', async () => {
    const { upgrade, run, secret } = await runOf('rewritten', [checkExpiry.plan(HOP, {})]);
    await plane.remove(secret);
    for (const heldNodes of [1, 2]) {
      run.record.heldNodes = heldNodes;
      await run.save();
    }
    expect((await new RunStore(clients.store).load(upgrade)).record).toEqual(run.record);
    await plane.remove(`${UPGRADES}/rewritten`);
  });

  test.each([
    ['RolledBack', {}],
    ['Succeeded', { nodes: { replace: 'All' } }],
  ])('does not start a run that has %s again, until a retry asks for it', async (outcome, spec) => {
    const name = outcome.toLowerCase();
    const { run, secret } = await runOf(name, [], spec);
    endRun(run.record, outcome, new Date(now));
    await run.save();
    const before = await operatorFor(name).settle();
    await plane.remove(secret);

    const { notified, settle } = operatorFor(name);
    expect([before.phase, await settle(), notified]).toEqual([outcome, before, []]);
    // Suspended is as far as a new run can get here.
    const annotations = { 'karpenter-upgrade.dev/retry': 'again' };
    await plane.patch(`${UPGRADES}/${name}`, { metadata: { annotations }, spec: { suspend: true } });
    expect(await settle()).toMatchObject({ phase: 'Suspended' });
  });
});

test('a health check that never ends holds up no pass', async () => {
  const { run } = await runOf('unchecked', []);
  endRun(run.record, 'Succeeded', new Date(now));
  await run.save();
  const { promise: hasAsked, resolve: asked } = Promise.withResolvers<void>();
  const kube = new KubeClient({ server: 'silent', send: () => (asked(), new Promise(() => {})) }, { timeoutMs: 1 });
  const health = new HealthMonitor({ ...clients, kube, clock: systemClock }, log, () => {});
  const stop = new AbortController();
  void health.run(stop.signal);
  const { settle } = operatorFor('unchecked', health);
  await settle();
  await hasAsked;

  await plane.patch(`${UPGRADES}/unchecked`, { spec: { verify: { soak: '1s' } } });
  const status = await settle().finally(() => stop.abort());
  expect(status).toMatchObject({ phase: 'Succeeded', observedGeneration: 2 });
  expect(status.conditions.at(-1)).toMatchObject({ type: 'Healthy', status: 'Unknown' });
  await plane.remove(`${UPGRADES}/unchecked`);
});

test('a day of waiting for an owner sends no notification', async () => {
  const place = { partition: 'aws', region: 'us-west-2', account: '123456789012' };
  const rights = [{ action: 'ec2:CreateFleet', resource: '*', condition: {} }];
  const wait = { place, clusterName: 'demo', role: 'controller', version: HOP, rights, awaitPropagation: false };
  await runOf('waiting', [checkExpiry.plan(HOP, {}), awaitRights.plan(HOP, wait)]);
  const { notified, settle } = operatorFor('waiting');
  await settle();
  expect(notified.splice(0)).toEqual(['Pending', 'Running', 'Waiting']);

  // Each of these is late enough for the check of the nodes' expiry to be made again.
  for (let hour = 0; hour < 24; hour += 1) {
    passHours(1.01);
    await settle();
  }
  expect(notified).toEqual([]);
});

test('a hop that is blocked and starts again keeps its first backup, under its own time', async () => {
  const steps = [backUp.plan(HOP, { version: FROM, awsFiles: {} }), checkExpiry.plan(HOP, {})];
  const { run, advanceUntil } = await runOf('blocked', steps);
  const times = [];
  for (const expireAfter of ['1h', '2h', '3h']) {
    await plane.patch(POOL, { spec: { disruption: { expireAfter } } });
    passHours(1);
    times.push(new Date(now).toISOString().replace(/\.\d+/, ''));
    run.record.openHop = { component: 'Karpenter', version: HOP };
    await advanceUntil(({ summary }) => summary.phase === 'Blocked');
  }

  const described = (await listBackups(clients.store)).map(async ({ name, hop, takenAt }) => {
    const { objects } = (await openBackup(clients.store, name)).content;
    return [name, hop, takenAt, objects.find(({ kind }) => kind === 'NodePool').spec.disruption.expireAfter];
  });
  expect(await Promise.all(described)).toEqual([
    [`${run.record.runId}-${HOP}`, HOP, times[2], '3h'],
    [`${run.record.runId}-${HOP}-first`, HOP, times[0], '1h'],
  ]);
});

test('a third release that someone deploys during a hop is deployed over only after a retry', async () => {
  const steps = [backUp.plan(HOP, { version: FROM, awsFiles: {} }), checkExpiry.plan(HOP, {})];
  const { run, advanceUntil, context } = await runOf('rival', steps);
  await advanceUntil(() => run.record.steps[0].state === 'Done');
  const verdicts = () => {
    const inspections = [
      upgradeController.inspect({ version: HOP, digest: '', isTarget: true }, context()),
      restoreController.inspect({ version: FROM, revision: 1 }, context()),
    ];
    return Promise.all(inspections.map((one) => one.then(({ state }) => state).catch((problem) => problem.details)));
  };
  expect(await verdicts()).toEqual(['ToDo', 'Done']);

  await deploy('0.37.8');
  const stop = { code: 'ControllerReverted', cause: expect.stringMatching(/deployed 0\.37\.8 .* revision 2/) };
  expect(await verdicts()).toMatchObject([stop, stop]);
  run.record.attempt = 1;
  expect(await verdicts()).toEqual(['ToDo', 'ToDo']);
});
