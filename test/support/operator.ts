import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { OPERATOR_NAMESPACE } from '../sandbox/cluster/audit.ts';
import { writeKubeconfig } from '../sandbox/cluster/kubeconfig.ts';
import { layoutOf, PROJECT_ROOT } from '../sandbox/layout.ts';
import type { ControlPlane } from './sandbox.ts';

const NAME = 'karpenter-upgrade';
const RBAC_KINDS = ['ServiceAccount', 'ClusterRole', 'ClusterRoleBinding', 'Role', 'RoleBinding'];
const TOKEN_SECONDS = 24 * 3600;

/** The operator's name in the audit log. */
export const OPERATOR_USER = `system:serviceaccount:${OPERATOR_NAMESPACE}:${NAME}`;

export interface OperatorOptions {
  /** The checkout whose build, CRD and RBAC are used, for an earlier release. */
  checkout?: string;
  args?: string[];
  env?: Record<string, string>;
  /** Another way to the API server, such as a proxy that injects faults. */
  api?: { url: string; ca?: string };
  /** More arguments for `helm template` of the operator's chart. Only a sandbox's first start installs it. */
  chartArgs?: string[];
}

const tokens = new Map<string, Promise<string>>();

/** Runs the operator as its chart's ServiceAccount. It ends with the test process at the latest. */
export async function startOperator(sandbox: ControlPlane, options: OperatorOptions = {}) {
  if (!tokens.has(sandbox.dir)) tokens.set(sandbox.dir, install(sandbox, options));
  const kubeconfig = join(layoutOf(sandbox.dir).run, `operator-${randomUUID()}.kubeconfig`);
  writeKubeconfig(kubeconfig, { ...sandbox.api, ...options.api, token: await tokens.get(sandbox.dir)! });

  const command = [
    join(options.checkout ?? PROJECT_ROOT, 'bin', 'karpenter-upgrade.js'),
    'operator',
    '--namespace',
    OPERATOR_NAMESPACE,
  ];
  const tether = ['--import', join(PROJECT_ROOT, 'test', 'support', 'end-with-parent.js')];
  const ports = ['--health-port', '0', '--metrics-port', '0'];
  const child = spawn(process.execPath, [...tether, ...command, ...ports, ...(options.args ?? [])], {
    env: { ...sandbox.env, KUBECONFIG: kubeconfig, ...options.env },
    stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
  });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream?.setEncoding('utf8').on('data', (text) => (output += text));
  const exited = new Promise<{ code: number | null; signal: NodeJS.Signals | null }>((resolve) => {
    child.on('close', (code, signal) => resolve({ code, signal }));
  });
  const kill = (signal: NodeJS.Signals = 'SIGKILL') => {
    child.kill(signal);
    return exited;
  };
  return { pid: child.pid, logs: () => output, exited, kill, stop: () => kill('SIGTERM') };
}

/** Applies the CRD and the chart's RBAC, and resolves with a token of its ServiceAccount. */
async function install(
  sandbox: ControlPlane,
  { checkout = PROJECT_ROOT, chartArgs = [] }: OperatorOptions,
): Promise<string> {
  const crds = join(checkout, 'crds');
  for (const file of readdirSync(crds).filter((name) => name.endsWith('.yaml'))) {
    await sandbox.apply(readFileSync(join(crds, file), 'utf8'));
  }
  await sandbox.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: OPERATOR_NAMESPACE } });
  const chart = join(checkout, 'charts', NAME);
  const manifest = await sandbox.helm('template', NAME, chart, '--namespace', OPERATOR_NAMESPACE, ...chartArgs);
  const objects = parseAllDocuments(manifest)
    .map((document) => document.toJS())
    .filter((object) => RBAC_KINDS.includes(object?.kind));
  await sandbox.apply(objects);
  const path = `/api/v1/namespaces/${OPERATOR_NAMESPACE}/serviceaccounts/${NAME}/token`;
  return (await sandbox.post(path, { spec: { expirationSeconds: TOKEN_SECONDS } })).status.token;
}
