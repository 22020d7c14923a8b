// `plan` and a whole run with a large fleet, against the same with a tenth of it; then the operator at rest.
import { deepStrictEqual, equal } from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { RECHECK_MS } from '../../../src/engine/report.ts';
import { OPERATOR_NAMESPACE } from '../../sandbox/cluster/audit.ts';
import { run } from '../../sandbox/programs.ts';
import { OPERATOR_USER, type Sandbox } from '../../support/sandbox.ts';
import { growFleet, PODS_ON_A_NODE } from '../fleet/index.ts';
import { cpuSecondsOf, memoryOf, trackPeak, untilQuiet } from '../probes/processes.ts';
import * as scene from '../scene.ts';
import { progress, type Json, type Operator, type Settings } from '../scene.ts';
import { count, mebibytes, ratioAtMost, seconds, type Row } from '../table.ts';

const IDLE_MS = 20_000;
// Past the slowest of the operator's rechecks.
const WATCHED_MS = RECHECK_MS + 10_000;
const SECRET_LIMIT_KIB = 1024;

async function idle(sandbox: Sandbox, operator: Operator, since: number) {
  await sleep(IDLE_MS);
  const memory = memoryOf(operator.pid!);
  await sleep(WATCHED_MS - IDLE_MS);
  const own = sandbox.audit({ reads: true }).filter(({ user }) => user === OPERATOR_USER);
  // The run's last Event and the finalizer's removal come just after the status that ends it.
  const late = own.filter(({ time }) => Date.parse(time) > since + IDLE_MS / 4);
  const writes = late.filter(({ verb }) => !['get', 'list', 'watch'].includes(verb));
  const resourcesOf = (entries: typeof own) => [...new Set(entries.map(({ resource }) => resource))];
  return { memory, written: resourcesOf(writes), watched: resourcesOf(own.filter(({ verb }) => verb === 'watch')) };
}

async function largestSecretKiB(sandbox: Sandbox): Promise<number> {
  const secrets = await sandbox.list(`/api/v1/namespaces/${OPERATOR_NAMESPACE}/secrets`);
  const sizes = secrets.map(({ data }) => Buffer.byteLength(Object.values<string>(data).join(''), 'base64'));
  return Math.max(...sizes) / 1024;
}

async function checkUnharmed(sandbox: Sandbox, expected: number): Promise<void> {
  const claims = await sandbox.stored('karpenter.sh/nodeclaims');
  const isHarmed = ({ metadata, status }: Json) =>
    metadata.deletionTimestamp || status.conditions.some(({ type }: Json) => type === 'Drifted');
  deepStrictEqual(claims.filter(isHarmed).slice(0, 1), []);
  equal(claims.length, expected);
  equal((await sandbox.instances()).length, expected);
}

async function timeCheck(sandbox: Sandbox) {
  const timed = (command: string) =>
    scene.secondsOf(async () => {
      const { code, stderr } = await run('sh', ['-c', `${command} > /dev/null`], { env: sandbox.env });
      equal(code, 0, stderr);
    });
  return {
    kubectl: await timed('kubectl get nodes,nodeclaims,pods -A -o json'),
    own: await timed('karpenter-upgrade check'),
  };
}

async function measure(sandbox: Sandbox, nodes: number, to: string) {
  progress(`Adding ${count(nodes)} nodes and ${count(nodes * PODS_ON_A_NODE)} pods`);
  await growFleet(sandbox, nodes);
  await untilQuiet(scene.daemonOf(sandbox));
  await checkUnharmed(sandbox, nodes + sandbox.options.nodes);
  progress(`plan --to ${to}`);
  const plan = await scene.secondsOf(async () => {
    const { code, stdout, stderr } = await sandbox.cli(['plan', '--to', to]);
    equal(code, 0, stdout + stderr);
  });
  progress(`It took ${seconds(plan)}`);
  const check = await timeCheck(sandbox);
  return scene.withOperator(sandbox, {}, async (operator) => {
    progress(`A run to ${to}`);
    const [peakOf, sandboxCpu] = [trackPeak(operator.pid!), cpuSecondsOf(scene.daemonOf(sandbox))];
    const startUpCpu = cpuSecondsOf(operator.pid!);
    const { start, end, status } = await scene.upgrade(sandbox, { targetVersion: to });
    const [peak, cpu] = [peakOf(), cpuSecondsOf(operator.pid!) - startUpCpu];
    scene.showProfile(operator, start);
    const peakStep = scene.finishedSteps(operator).find(({ at }) => at >= peak.at);
    progress(`Memory peaked at ${mebibytes(peak.resident)} in ${peakStep?.hop} ${peakStep?.step}`);
    progress(`CPU: operator ${seconds(cpu)}, sandbox ${seconds(cpuSecondsOf(scene.daemonOf(sandbox)) - sandboxCpu)}`);
    const atRest = await idle(sandbox, operator, end);
    progress(`Idle at ${mebibytes(atRest.memory.rss)}`);
    await checkUnharmed(sandbox, nodes + sandbox.options.nodes);
    const sizes = { status: JSON.stringify(status).length / 1024, secret: await largestSecretKiB(sandbox) };
    return { plan, check, run: (end - start) / 1000, cpu, peak, atRest, sizes };
  });
}

export async function scaleRows(settings: Settings): Promise<Row[]> {
  const { nodes, to } = settings;
  const small = await scene.inSandbox(settings, (sandbox) => measure(sandbox, nodes / 10, to));
  const large = await scene.inSandbox(settings, (sandbox) => measure(sandbox, nodes, to));
  const atSmall = (figure: string) => `At ${count(nodes / 10)} nodes: ${figure}`;
  const growth = (measure: string, key: 'plan' | 'run' | 'cpu'): Row => ({
    measure,
    baseline: atSmall(seconds(small[key])),
    ...ratioAtMost(10, large[key], small[key]),
  });
  const { peak, atRest, sizes } = large;
  const sizesOf = ({ status, secret }: typeof sizes) => `${status.toFixed(0)} KiB; ${secret.toFixed(0)} KiB`;
  return [
    growth(`\`plan --to ${to}\` at ${count(nodes)} nodes and ${count(nodes * PODS_ON_A_NODE)} pods`, 'plan'),
    {
      measure: '`check` there',
      baseline: `\`kubectl get nodes,nodeclaims,pods -A -o json\`: ${seconds(large.check.kubectl)}`,
      ...ratioAtMost(0.25, large.check.own, large.check.kubectl),
    },
    growth(`A whole run there, 0.36.2 to ${to}`, 'run'),
    growth('CPU time of the operator and Helm in that run', 'cpu'),
    {
      measure: 'Peak memory in that run, Helm included',
      baseline: atSmall(mebibytes(small.peak.resident)),
      figure: `${mebibytes(peak.resident)} (anonymous ${mebibytes(peak.anonymous)}, sum of RSS ${mebibytes(peak.rss)})`,
      goal: { text: '256 MiB', met: peak.resident <= 256 },
    },
    {
      measure: 'Its status; its largest Secret',
      baseline: atSmall(sizesOf(small.sizes)),
      figure: sizesOf(sizes),
      goal: { text: `${count(SECRET_LIMIT_KIB)} KiB`, met: Math.max(sizes.status, sizes.secret) < SECRET_LIMIT_KIB },
    },
    {
      measure: `RSS when idle, ${IDLE_MS / 1000} s after that run`,
      baseline: atSmall(mebibytes(small.atRest.memory.rss)),
      figure: `${mebibytes(atRest.memory.rss)} (anonymous ${mebibytes(atRest.memory.anonymous)})`,
      goal: { text: '128 MiB', met: atRest.memory.rss <= 128 },
    },
    {
      measure: `Written in ${WATCHED_MS / 1000} s of idling; watched at any time`,
      figure: `${atRest.written.join(', ')}; ${atRest.watched.join(', ')}`,
      goal: {
        text: 'The Lease; no pods or nodes',
        met:
          atRest.written.every((resource) => resource === 'leases') &&
          !atRest.watched.some((resource) => resource === 'pods' || resource === 'nodes'),
      },
    },
  ];
}
