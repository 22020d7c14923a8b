// All that is measured of this build with a fleet of one size: the commands, a run, the operator at rest, and a wave.
import { equal } from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { HOLD_LABEL } from '../../../src/api/resource.ts';
import { OPERATOR_NAMESPACE } from '../../sandbox/cluster/audit.ts';
import { run } from '../../sandbox/programs.ts';
import { OPERATOR_USER, type Sandbox } from '../../support/sandbox.ts';
import { memoryOf, untilQuiet } from '../probes/processes.ts';
import * as scene from '../scene.ts';
import { failed, progress, type Operator, type Settings } from '../scene.ts';
import { mebibytes, seconds } from '../table.ts';
import { runWithFleet, withFleet } from './run.ts';

export const KUBECTL_GET = 'kubectl get nodes,nodeclaims,pods -A -o json';
/** Past the slowest of the operator's rechecks, and the 100 s after which V8 shrinks a heap that is not in use. */
export const IDLE_MS = 150_000;

// The run's last Event, the finalizer's removal and the first `Healthy` come just after the status that ends it.
const SETTLES_MS = 20_000;
const NEW_IMAGE = 'al2023@v20260301';
const LONGEST_WAVE_MS = 20 * 60_000;

const measured = new Map<number, ReturnType<typeof measure>>();

/** Several groups need the same figures, which take minutes. */
export function measureFleet(settings: Settings): ReturnType<typeof measure> {
  if (!measured.has(settings.nodes)) measured.set(settings.nodes, measure(settings));
  return measured.get(settings.nodes)!;
}

function measure(settings: Settings) {
  return withFleet(settings, async (sandbox) => {
    const commands = {
      kubectl: await timeCommand(sandbox, KUBECTL_GET),
      plan: await timeCommand(sandbox, `karpenter-upgrade plan --to ${settings.to}`),
      check: await timeCommand(sandbox, 'karpenter-upgrade check'),
    };
    return runWithFleet(sandbox, settings, async (operator, run) => {
      const atRest = await idle(sandbox, operator, run.end).catch(failed('The operator at rest'));
      const sizes = { status: JSON.stringify(run.status).length / 1024, secret: await largestSecretKiB(sandbox) };
      return { ...commands, run, atRest, sizes, wave: await timeWave(sandbox, operator).catch(failed('The wave')) };
    });
  });
}

async function timeCommand(sandbox: Sandbox, command: string): Promise<number> {
  await untilQuiet(scene.daemonOf(sandbox));
  const time = await scene.secondsOf(async () => {
    const { code, stderr } = await run('sh', ['-c', `${command} > /dev/null`], { env: sandbox.env });
    equal(code, 0, stderr);
  });
  progress(`${command}: ${seconds(time)}`);
  return time;
}

export type AtRest = Awaited<ReturnType<typeof idle>>;

async function idle(sandbox: Sandbox, operator: Operator, since: number) {
  progress(`${mebibytes(memoryOf(operator.pid!).rss)} as the run ends`);
  await sleep(Math.max(0, since + IDLE_MS - Date.now()));
  const memory = memoryOf(operator.pid!);
  progress(`Idle at ${mebibytes(memory.rss)}`);
  const { status } = await sandbox.get(`${scene.UPGRADES}/karpenter`);
  equal(status.conditions.find(({ type }: scene.Json) => type === 'Healthy').status, 'True');
  const own = sandbox.audit({ reads: true }).filter(({ user }) => user === OPERATOR_USER);
  const late = own.filter(({ time }) => Date.parse(time) > since + SETTLES_MS);
  const resourcesOf = (verbs: string[]) => [
    ...new Set(late.filter(({ verb }) => verbs.includes(verb)).map(({ resource }) => resource)),
  ];
  const watched = [...new Set(own.filter(({ verb }) => verb === 'watch').map(({ resource }) => resource))];
  return { memory, written: resourcesOf(['create', 'update', 'patch', 'delete']), watched };
}

async function largestSecretKiB(sandbox: Sandbox): Promise<number> {
  const secrets = await sandbox.list(`/api/v1/namespaces/${OPERATOR_NAMESPACE}/secrets`);
  const sizes = secrets.map(({ data }) => Buffer.byteLength(Object.values<string>(data).join(''), 'base64'));
  return Math.max(...sizes) / 1024;
}

/** From the end of the step before MoveNodes until the first wave's new NodeClaim has been asked for. */
async function timeWave(sandbox: Sandbox, operator: Operator): Promise<number> {
  progress(`A move to ${NEW_IMAGE}`);
  const path = `${scene.UPGRADES}/karpenter`;
  await sandbox.patch(path, { spec: { nodes: { images: [{ class: 'default', alias: NEW_IMAGE }] } } });
  const waiting = { timeoutMs: LONGEST_WAVE_MS, intervalMs: 500 };
  const status = await sandbox.waitFor(
    'the first wave',
    async () => {
      const { metadata, status } = await sandbox.get(path);
      const isOver = ['Blocked', 'Failed', 'RolledBack'].includes(status.phase) || /Wave 1,/.test(status.message);
      return status.observedGeneration === metadata.generation && isOver && status;
    },
    waiting,
  );
  if (status.phase !== 'Running') throw new Error(status.message);
  const begun = scene.finishedSteps(operator).at(-1)!.at;
  const isLaunch = ({ user, verb, resource, time }: scene.Json) =>
    user === OPERATOR_USER && verb === 'create' && resource === 'nodeclaims' && Date.parse(time) > begun;
  // Parsing the audit log stalls this process, which relays the operator's requests. So that comes last.
  const launched = `/apis/karpenter.sh/v1/nodeclaims?resourceVersion=0&labelSelector=${HOLD_LABEL}`;
  await sandbox.waitFor('its NodeClaim', async () => (await sandbox.list(launched)).length > 0, waiting);
  const launch = await sandbox.waitFor('its entry in the audit log', () => sandbox.audit().find(isLaunch), waiting);
  const time = (Date.parse(launch.time) - begun) / 1000;
  progress(`The wave began after ${seconds(time)}`);
  return time;
}
