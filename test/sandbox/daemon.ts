// The one process that holds a sandbox together. launch.ts starts it, as the leader of a new process group.
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { startControlPlane } from './cluster/control-plane.ts';
import { writeKubeconfig } from './cluster/kubeconfig.ts';
import { serveControls } from './control.ts';
import { clusterVariables, linkPrograms, writeEnvFile } from './environment.ts';
import type { DaemonMessage, DaemonOrder, SandboxInfo } from './launch.ts';
import { layoutOf } from './layout.ts';
import { Lifetime } from './lifetime.ts';
import type { SandboxOptions } from './options.ts';

const STOP_TIMEOUT_MS = 15_000;

const layout = layoutOf(process.argv[2] ?? '');
const lifetime = new Lifetime();

function tell(message: DaemonMessage): Promise<unknown> {
  return new Promise((resolve) => process.send?.(message, resolve));
}

async function boot(options: SandboxOptions): Promise<SandboxInfo> {
  const progress = (line: string): void => {
    console.error(`${process.uptime().toFixed(1)} s: ${line}`);
    void tell({ progress: line });
  };
  linkPrograms(layout);
  progress(`Starting Kubernetes ${options.kubernetes}`);
  const controlPlane = await startControlPlane(layout, options, lifetime);
  const api = controlPlane.accessOf('admin');
  writeKubeconfig(layout.kubeconfig, api);

  const site = { layout, options, lifetime, controlPlane, progress };
  const world = options.controlPlaneOnly ? undefined : await (await import('./world.ts')).startWorld(site);
  await controlPlane.ready();
  const variables = { ...clusterVariables(layout), ...world?.variables };
  const control = await serveControls(
    {
      restartApiServer: controlPlane.restartApiServer,
      setKubernetes: (minor) => controlPlane.moveTo(minor),
      ...world?.controls,
    },
    lifetime,
  );
  writeFileSync(layout.control, control);
  writeEnvFile(layout, { ...variables, SANDBOX_CONTROL: control });
  return { api, variables, control, roleArn: world?.roleArn };
}

let ending = false;
async function end(): Promise<void> {
  if (ending) return;
  ending = true;
  // The group holds only what this process started, such as a Helm that is still at work.
  const killGroup = (): void => void process.kill(-process.pid, 'SIGKILL');
  setTimeout(killGroup, STOP_TIMEOUT_MS);
  await lifetime.end();
  killGroup();
}

lifetime.signal.addEventListener('abort', () => {
  const error = lifetime.signal.reason as Error;
  console.error(error);
  void tell({ failed: error.message }).then(end);
});
process.on('uncaughtException', lifetime.fail);
process.on('SIGTERM', end).on('SIGINT', end).on('disconnect', end);

const [order] = (await once(process, 'message')) as [DaemonOrder];
try {
  const ready = await boot(order.options);
  if (order.outliveCaller) process.off('disconnect', end);
  await tell({ ready });
} catch (error) {
  lifetime.fail(error);
}
