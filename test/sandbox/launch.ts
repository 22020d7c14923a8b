import { type ChildProcess, spawn } from 'node:child_process';
import { closeSync, existsSync, mkdirSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { z } from 'zod';
import type { ApiAccess } from './contracts.ts';
import { connectControls, type Controls } from './control.ts';
import { clusterVariables, environmentOf, shellQuoted, type Variables } from './environment.ts';
import { type Layout, layoutOf } from './layout.ts';
import { checkMirror } from './mirror.ts';
import type { SandboxOptions } from './options.ts';
import { type Member, membersOf } from './process-group.ts';
import { tailOf } from './programs.ts';
import { controllersIn } from './real/folder.ts';
import { waitFor } from './wait.ts';

export interface SandboxInfo {
  api: ApiAccess;
  variables: Variables;
  /** For `connectControls`. */
  control: string;
  roleArn: string | undefined;
}

export interface DaemonOrder {
  options: SandboxOptions;
  /** Otherwise the daemon stops when the process that started it ends. */
  outliveCaller: boolean;
}

export type DaemonMessage = { progress: string } | { ready: SandboxInfo } | { failed: string };

const DAEMON = fileURLToPath(new URL('daemon.ts', import.meta.url));
const markerSchema = z.object({ daemonPid: z.number().int().gt(1), startedIn: z.string() });

/** Starts a sandbox in `dir`, an absolute path. If that fails, nothing of it is left running. */
export async function up(dir: string, order: DaemonOrder, onProgress?: (line: string) => void): Promise<SandboxInfo> {
  const layout = layoutOf(dir);
  if (order.options.mirror) checkMirror(order.options.mirror, order.options.from);
  if (order.options.controllers) controllersIn(order.options.controllers);
  prepareFolder(layout);
  const log = join(layout.logs, 'daemon.log');
  const output = openSync(log, 'a');
  const daemon = spawn(process.execPath, [DAEMON, dir], {
    cwd: layout.run,
    env: environmentOf(layout, clusterVariables(layout)),
    detached: true,
    stdio: ['ignore', output, output, 'ipc'],
  });
  closeSync(output);
  writeFileSync(layout.marker, JSON.stringify({ daemonPid: daemon.pid, startedIn: dir }));
  daemon.send(order);
  try {
    const info = await readiness(daemon, log, onProgress);
    daemon.unref();
    daemon.channel?.unref();
    return info;
  } catch (error) {
    await down(dir);
    throw new Error(`${(error as Error).message}\nThe sandbox did not start. Its logs are in ${layout.logs}.`, {
      cause: error,
    });
  }
}

/** Stops the sandbox in `dir`, and removes all of it but the logs. */
export async function down(dir: string): Promise<void> {
  const layout = layoutOf(dir);
  const marker = readMarker(layout);
  if (!marker) throw new Error(`${dir} holds no sandbox. Name the folder that was given to "up".`);
  const members = processesOf(dir);
  if (members.length > 0) {
    // A daemon stops its own children. If it was killed, they are still its process group.
    if (members.some(({ pid }) => pid === marker.daemonPid)) signal(marker.daemonPid, 'SIGTERM');
    else signal(-marker.daemonPid, 'SIGKILL');
    const gone = (): boolean => membersOf(marker.daemonPid).length === 0;
    await waitFor('the sandbox to stop', gone, { timeoutMs: 30_000 }).catch(() => {
      signal(-marker.daemonPid, 'SIGKILL');
      return waitFor('the killed sandbox to end', gone);
    });
  }
  for (const path of [layout.run, layout.env, layout.kubeconfig]) rmSync(path, { recursive: true, force: true });
}

export function controlsOf(dir: string): Controls {
  const { control } = layoutOf(dir);
  if (processesOf(dir).length === 0 || !existsSync(control)) {
    throw new Error(`No sandbox is running in ${dir}. Name the folder that was given to "up".`);
  }
  return connectControls(readFileSync(control, 'utf8'));
}

/** The running processes of the sandbox in `dir`. */
export function processesOf(dir: string): Member[] {
  const marker = readMarker(layoutOf(dir));
  if (!marker) return [];
  const members = membersOf(marker.daemonPid);
  // Process ids are reused, so the group is ours only if one of its commands names the folder.
  return members.some(({ command }) => command.includes(marker.startedIn)) ? members : [];
}

function readMarker(layout: Layout): z.infer<typeof markerSchema> | undefined {
  try {
    return markerSchema.parse(JSON.parse(readFileSync(layout.marker, 'utf8')));
  } catch {
    return undefined;
  }
}

function prepareFolder(layout: Layout): void {
  const owned = [layout.env, layout.kubeconfig, layout.logs, layout.run, layout.marker];
  if (processesOf(layout.dir).length > 0) {
    throw new Error(
      `A sandbox is running in ${layout.dir}. Stop it: npm run sandbox -- down ${shellQuoted(layout.dir)}`,
    );
  }
  const foreign = readMarker(layout) ? undefined : owned.find((path) => existsSync(path));
  if (foreign) throw new Error(`${foreign} exists, and no sandbox made it. Choose another folder.`);
  for (const path of owned) rmSync(path, { recursive: true, force: true });
  mkdirSync(layout.logs, { recursive: true });
  mkdirSync(layout.run, { mode: 0o700 });
}

function readiness(daemon: ChildProcess, log: string, onProgress?: (line: string) => void): Promise<SandboxInfo> {
  return new Promise((resolve, reject) => {
    daemon.on('message', (message: DaemonMessage) => {
      if ('progress' in message) onProgress?.(message.progress);
      else if ('ready' in message) resolve(message.ready);
      else reject(new Error(message.failed));
    });
    daemon.on('error', reject).on('disconnect', () => reject(new Error(`The daemon ended:\n${tailOf(log)}`)));
  });
}

function signal(target: number, name: NodeJS.Signals): void {
  try {
    process.kill(target, name);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ESRCH') throw error;
  }
}
