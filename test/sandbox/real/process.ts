import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Gateway } from '../aws/gateway/index.ts';
import { reservePort } from '../cluster/port.ts';
import type { ContainerSetup, RunningContainer } from '../contracts.ts';
import { spawnConfined } from './confinement.ts';
import { controllerEnvironment, controllerFiles } from './environment.ts';

const PORT_VARIABLES = ['HEALTH_PROBE_PORT', 'METRICS_PORT', 'WEBHOOK_PORT', 'WEBHOOK_METRICS_PORT'];
const PROBE_MS = 1000;
const PROBE_TIMEOUT_MS = 30_000;
const FAILURES_UNTIL_UNREADY = 3;
const GRACE_MS = 30_000;

export interface Controller {
  program: string;
  gateway: Gateway;
  /** Where its root folder is made. */
  run: string;
}

/** Runs a real controller as a pod's process. Replicas share this machine, so each gets ports of its own. */
export async function startController(setup: ContainerSetup, controller: Controller): Promise<RunningContainer> {
  const { program, gateway, run } = controller;
  const files = await controllerFiles(setup, gateway);
  const ports = await Promise.all(PORT_VARIABLES.map(async (name) => ({ name, ...(await reservePort()) })));
  const env = {
    ...controllerEnvironment(setup, gateway),
    ...Object.fromEntries(ports.map(({ name, port }) => [name, String(port)])),
  };
  const root = join(run, `pod_${setup.namespace}_${setup.podName}`);
  const child = spawnConfined(program, { root, hostName: setup.podName, files, env });
  const ended = new AbortController();
  const exited = lastWordsOf(child, setup.log).finally(() => {
    ended.abort();
    for (const { release } of ports) release();
  });

  return {
    exited,
    isReady: followReadiness(`http://127.0.0.1:${env.HEALTH_PROBE_PORT}/readyz`, ended.signal),
    addressOf(containerPort) {
      const port = ports.find(({ name }) => Number(setup.env[name]) === containerPort)?.port;
      return port ? { host: '127.0.0.1', port } : undefined;
    },
    async stop() {
      child.kill('SIGTERM');
      const cutOff = setTimeout(() => child.kill('SIGKILL'), GRACE_MS);
      await exited;
      clearTimeout(cutOff);
    },
  };
}

/** Logs the program's output. A panic's first line says more than the stack that follows it. */
function lastWordsOf(child: ChildProcessWithoutNullStreams, log: (line: string) => void): Promise<string> {
  let last = '';
  const note = (line: string): void => {
    log(line);
    if (!last.startsWith('panic:')) last = line;
  };
  for (const input of [child.stdout, child.stderr]) createInterface({ input }).on('line', note);
  return new Promise((resolve) => {
    child.on('error', ({ message }) => resolve(message)).on('close', () => resolve(last));
  });
}

function followReadiness(url: string, ended: AbortSignal): () => boolean {
  let failures = FAILURES_UNTIL_UNREADY;
  async function probe(): Promise<void> {
    while (!ended.aborted) {
      const passed = await fetch(url, { signal: AbortSignal.timeout(PROBE_TIMEOUT_MS) }).then(
        async (response) => (await response.text()) === 'ok',
        () => false,
      );
      failures = passed ? 0 : failures + 1;
      await sleep(PROBE_MS);
    }
  }
  void probe();
  return () => !ended.aborted && failures < FAILURES_UNTIL_UNREADY;
}
