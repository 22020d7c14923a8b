// What the rows share: a sandbox that is quiet, and one timed run of the operator in it.
import { readFileSync } from 'node:fs';
import { Api } from '../sandbox/cluster/api.ts';
import { layoutOf } from '../sandbox/layout.ts';
import type { OperatorOptions } from '../support/operator.ts';
import { startOperator, startSandbox, type ControlPlane, type Sandbox } from '../support/sandbox.ts';
import { untilQuiet } from './probes/processes.ts';
import { secondsCovered, type Span } from './probes/spans.ts';

/** The first as the Dockerfile sets it, and the second as Node works it out from the chart's memory limit. */
const IMAGE_NODE_OPTIONS = '--max-semi-space-size=1 --max-old-space-size=256';

export const UPGRADES = '/apis/karpenter-upgrade.dev/v1alpha1/karpenterupgrades';

export type Operator = Awaited<ReturnType<typeof startOperator>>;
export type Json = ReturnType<typeof JSON.parse>;

export interface Settings {
  mirror: string | undefined;
  /** The large fleet. The small one is a tenth of it. */
  nodes: number;
  /** Where the runs with a fleet go. */
  to: string;
  /** The length of their soaks, in seconds. */
  soak: number;
  /** A commit, or a checkout that is built. */
  baseline: string;
}

const LONGEST_RUN_MS = 60 * 60_000;

export function progress(line: string): void {
  process.stderr.write(`[${process.uptime().toFixed(0).padStart(4)} s] ${line}\n`);
}

/** For `catch`: one failure must not cost the other figures. */
export function failed(what: string): (error: Error) => undefined {
  return (error) => {
    progress(`${what} failed: ${error.stack}`);
    process.exitCode = 1;
  };
}

export async function secondsOf(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return (performance.now() - start) / 1000;
}

export function daemonOf({ dir }: ControlPlane): number {
  return JSON.parse(readFileSync(layoutOf(dir).marker, 'utf8')).daemonPid;
}

/** Karpenter 0.36.2, as its guide installs it. */
export async function inSandbox<T>({ mirror }: Settings, use: (sandbox: Sandbox) => Promise<T>): Promise<T> {
  const sandbox = await startSandbox({ from: '0.36.2', mirror });
  try {
    await untilQuiet(daemonOf(sandbox));
    return await use(sandbox);
  } finally {
    await sandbox.stop();
  }
}

export async function withOperator<T>(
  sandbox: Sandbox,
  options: OperatorOptions,
  use: (operator: Operator) => Promise<T>,
): Promise<T> {
  const operator = await startOperator(sandbox, {
    ...options,
    env: { NODE_OPTIONS: IMAGE_NODE_OPTIONS, ...options.env },
  });
  try {
    await sandbox.waitFor('the operator to lead', () => operator.logs().includes('"Leading"'));
    await untilQuiet(daemonOf(sandbox));
    return await use(operator);
  } finally {
    await operator.kill();
  }
}

/** Creates the resource, by default with the probe and the soak off, and resolves when a watch shows it Succeeded. */
export async function upgrade(sandbox: Sandbox, spec: object): Promise<{ start: number; end: number; status: Json }> {
  const { promise, resolve, reject } = Promise.withResolvers<Json>();
  const changed = ({ status }: Json) => {
    if (status.phase === 'Succeeded') resolve(status);
    if (['Blocked', 'Failed', 'RolledBack'].includes(status.phase)) reject(new Error(status.message));
  };
  const ending = new AbortController();
  const deadline = setTimeout(() => reject(new Error('The run took over an hour.')), LONGEST_RUN_MS);
  try {
    void new Api(sandbox.api).follow(UPGRADES, { changed, removed: () => {} }, ending.signal);
    const start = Date.now();
    await sandbox.post(UPGRADES, {
      apiVersion: 'karpenter-upgrade.dev/v1alpha1',
      kind: 'KarpenterUpgrade',
      metadata: { name: 'karpenter' },
      spec: { verify: { provisioning: false, soak: '0s' }, ...spec },
    });
    const status = await promise;
    return { start, end: Date.now(), status };
  } finally {
    clearTimeout(deadline);
    ending.abort();
  }
}

/** The operator's log has milliseconds, which status lacks. */
export function finishedSteps(operator: Operator): { step: string; hop: string; at: number }[] {
  return operator
    .logs()
    .split('\n')
    .filter((line) => line.includes('"msg":"Done: '))
    .map((line) => JSON.parse(line))
    .map(({ step, hop, time }) => ({ step, hop, at: Date.parse(time) }));
}

/** Prints each step's time, and the part of it outside the spans. A hop's first step includes its preflight. */
export function showProfile(operator: Operator, runStart: number, spans?: Span[]): void {
  finishedSteps(operator).forEach(({ step, hop, at }, index, all) => {
    const own = { start: all[index - 1]?.at ?? runStart, end: at };
    const outside = spans && secondsCovered([own, ...spans]) - secondsCovered(spans);
    const rest = outside === undefined ? '' : `, ${outside.toFixed(2)} s outside`;
    progress(`  ${secondsCovered([own]).toFixed(2).padStart(7)} s${rest}  ${hop} ${step}`);
  });
}
