// A sandbox with a large fleet, and one whole run in it with every safeguard on.
import { deepStrictEqual, equal, match } from 'node:assert/strict';
import type { Sandbox } from '../../support/sandbox.ts';
import { cpuSecondsOf, trackPeak, untilQuiet } from '../probes/processes.ts';
import { countTraffic } from '../probes/traffic.ts';
import * as scene from '../scene.ts';
import { progress, type Json, type Operator, type Settings } from '../scene.ts';
import { count, mebibytes, megabytes, seconds } from '../table.ts';
import { growFleet, PODS_ON_A_NODE } from './index.ts';

const LINES_OF_TRAFFIC = 12;

export type FleetRun = Awaited<ReturnType<typeof timeRun>>;

export function withFleet<T>(settings: Settings, use: (sandbox: Sandbox) => Promise<T>): Promise<T> {
  return scene.inSandbox(settings, async (sandbox) => {
    progress(`Adding ${count(settings.nodes)} nodes and ${count(settings.nodes * PODS_ON_A_NODE)} pods`);
    await growFleet(sandbox, settings.nodes);
    await untilQuiet(scene.daemonOf(sandbox));
    await checkUnharmed(sandbox, settings);
    return use(sandbox);
  });
}

async function checkUnharmed(sandbox: Sandbox, { nodes }: Settings): Promise<void> {
  const claims = await sandbox.stored('karpenter.sh/nodeclaims');
  const isHarmed = ({ metadata, status }: Json) =>
    metadata.deletionTimestamp || status.conditions.some(({ type }: Json) => type === 'Drifted');
  deepStrictEqual(claims.filter(isHarmed).slice(0, 1), []);
  equal(claims.length, nodes + sandbox.options.nodes);
  equal((await sandbox.instances()).length, nodes + sandbox.options.nodes);
}

/** `afterwards` gets the operator as the run left it. */
export async function runWithFleet<T>(
  sandbox: Sandbox,
  settings: Settings & { checkout?: string },
  afterwards: (operator: Operator, run: FleetRun) => Promise<T>,
): Promise<T> {
  const traffic = await countTraffic(sandbox);
  const options = { checkout: settings.checkout, api: { url: traffic.url } };
  return scene
    .withOperator(sandbox, options, async (operator) => {
      const run = await timeRun(sandbox, operator, settings, traffic);
      await checkUnharmed(sandbox, settings);
      return afterwards(operator, run);
    })
    .finally(traffic.stop);
}

async function timeRun(
  sandbox: Sandbox,
  operator: Operator,
  { to, soak }: Settings,
  traffic: Awaited<ReturnType<typeof countTraffic>>,
) {
  progress(`A run to ${to}`);
  const pids = [operator.pid!, scene.daemonOf(sandbox)];
  const [peakOf, cpuBefore] = [trackPeak(operator.pid!), pids.map(cpuSecondsOf)];
  const { start, end, status } = await scene.upgrade(sandbox, { targetVersion: to, verify: { soak: `${soak}s` } });
  const [peak, [cpu = 0, sandboxCpu = 0]] = [peakOf(), pids.map((pid, at) => cpuSecondsOf(pid) - cpuBefore[at]!)];
  const stepsNamed = (kind: string): Json[] => status.steps.filter(({ name }: Json) => name === kind);
  equal(stepsNamed('Probe').length, status.route.length);
  for (const { message } of stepsNamed('Probe')) match(message, /became Ready/);

  scene.showProfile(operator, start);
  for (const [label, { requests, sent, unpacked }] of traffic.largest(LINES_OF_TRAFFIC))
    progress(`  ${megabytes(unpacked).padStart(9)}, sent as ${megabytes(sent)}, in ${count(requests)}: ${label}`);
  const peakStep = scene.finishedSteps(operator).find(({ at }) => at >= peak.at);
  progress(`Memory peaked at ${mebibytes(peak.resident)} in ${peakStep?.hop} ${peakStep?.step}`);
  progress(`CPU: operator ${seconds(cpu)}, sandbox ${seconds(sandboxCpu)}`);
  const [time, read] = [(end - start) / 1000 - stepsNamed('Soak').length * soak, traffic.total()];
  progress(`${seconds(time)} less the soaks; ${megabytes(read.unpacked)} read, sent as ${megabytes(read.sent)}`);
  return { time, read, cpu, sandboxCpu, peak, end, status };
}
