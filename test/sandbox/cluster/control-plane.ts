import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ApiAccess } from '../contracts.ts';
import type { Layout } from '../layout.ts';
import type { Lifetime } from '../lifetime.ts';
import type { SandboxOptions } from '../options.ts';
import { type Server, startServer } from '../programs.ts';
import { waitFor } from '../wait.ts';
import { Api } from './api.ts';
import { AUDIT_POLICY } from './audit.ts';
import { kubernetesFolder, pathOfTool } from './binaries.ts';
import { writeKubeconfig } from './kubeconfig.ts';
import { reservePort } from './port.ts';

/** Socket files, relative to the layout's `run` folder. etcd wants their names to look like host:port. */
export const ETCD_URL = 'unix://etcd:1';
export const EGRESS_SOCKET = 'egress.sock';
const ETCD_PEER_URL = 'unix://etcd:2';

/** All are administrators. They have separate names so that the audit log tells them apart. */
const USERS = ['admin', 'kubelet', 'kube-controller-manager', 'kube-scheduler'] as const;
type User = (typeof USERS)[number];

// No node lifecycle controller: without it nodes stay Ready with no heartbeat, those of a benchmark too.
const CONTROLLERS = [
  ...['deployment', 'replicaset', 'daemonset', 'statefulset', 'job', 'disruption', 'endpoint', 'endpointslice'],
  ...['garbagecollector', 'namespace', 'serviceaccount', 'clusterrole-aggregation'],
];

/** The tests of node images, on 1.32 and later, need eviction by taints. That takes the lifecycle controller too. */
function controllerFlagsOn(minor: string): string[] {
  if (Number(minor.split('.')[1]) < 32) return [`--controllers=${CONTROLLERS.join(',')}`];
  const patience = ['--node-monitor-grace-period=8760h', '--node-startup-grace-period=8760h'];
  return [`--controllers=${[...CONTROLLERS, 'nodelifecycle', 'taint-eviction-controller'].join(',')}`, ...patience];
}

const EGRESS = {
  apiVersion: 'apiserver.k8s.io/v1beta1',
  kind: 'EgressSelectorConfiguration',
  egressSelections: [
    { name: 'cluster', connection: { proxyProtocol: 'HTTPConnect', transport: { uds: { udsName: EGRESS_SOCKET } } } },
  ],
};

export interface ControlPlane {
  accessOf(user: User): ApiAccess;
  ready(): Promise<void>;
  restartApiServer(downMs: number): Promise<void>;
  /** Restarts all but etcd on another minor. `onStart` is called once nothing can refuse the move any more. */
  moveTo(minor: string, onStart?: () => void): Promise<void>;
  startScheduler(): void;
  startControllerManager(): void;
}

/** Resolves once the API server's address and certificate are known, which is well before it is `ready`. */
export async function startControlPlane(
  layout: Layout,
  options: SandboxOptions,
  lifetime: Lifetime,
): Promise<ControlPlane> {
  const { signal } = lifetime;
  let minor = options.kubernetes;
  let folder = await kubernetesFolder(minor);
  const start = (name: string, args: string[], program = join(folder, name)): Server => {
    const log = join(layout.logs, `${name}.log`);
    const server = startServer(program, args, { cwd: layout.run, log, onFailure: lifetime.fail });
    lifetime.onEnd(server.kill);
    return server;
  };
  start('etcd', etcdFlags(), pathOfTool('etcd'));

  const { port, release } = await reservePort();
  lifetime.onEnd(release);
  const secret = randomUUID();
  writeApiServerFiles(layout.run, secret);
  const startApiServer = (): Server => start('kube-apiserver', apiServerFlags(port, layout, options));
  let apiServer = startApiServer();

  const readCertificate = (): string => readFileSync(join(layout.run, 'pki', 'apiserver.crt'), 'utf8');
  const ca = await waitFor("the API server's certificate", readCertificate, { signal });
  const accessOf = (user: User): ApiAccess => ({ url: `https://127.0.0.1:${port}`, ca, token: `${user}-${secret}` });
  const api = new Api(accessOf('admin'));
  const isReady = async (): Promise<unknown> =>
    (await api.get('/readyz')) && (await api.get('/api/v1/namespaces/default'));
  const ready = async (): Promise<void> => void (await waitFor('the API server', isReady, { signal }));

  const clients = new Map<User, { args: string[]; server: Server }>();
  const startClient = (user: User, args: string[]): void => {
    writeKubeconfig(join(layout.run, `${user}.kubeconfig`), accessOf(user));
    const rate = ['--kube-api-qps=500', '--kube-api-burst=1000'];
    const flags = [`--kubeconfig=${user}.kubeconfig`, '--leader-elect=false', '--secure-port=0', ...rate, ...args];
    clients.set(user, { args, server: start(user, flags) });
  };

  // One restart at a time, or two API servers would want the port.
  let restarts: Promise<unknown> = Promise.resolve();
  const inTurn = (restart: () => Promise<void>): Promise<void> => {
    const done = restarts.then(restart);
    restarts = done.catch(() => {});
    return done;
  };
  const restartApiServer = async (downMs: number): Promise<void> => {
    await apiServer.kill();
    await sleep(downMs);
    apiServer = startApiServer();
    await ready();
  };
  const moveTo = async (wanted: string, onStart?: () => void): Promise<void> => {
    if (wanted === minor) return;
    const neighbours = [-1, 1].map((step) => `1.${Number(minor.split('.')[1]) + step}`);
    if (!neighbours.includes(wanted)) {
      throw new Error(`The control plane runs ${minor}, and moves one minor at a time: to ${neighbours.join(' or ')}.`);
    }
    folder = await kubernetesFolder(wanted);
    minor = wanted;
    onStart?.();
    await Promise.all([...clients.values()].map(({ server }) => server.kill()));
    await restartApiServer(0);
    for (const [user, { args }] of [...clients]) startClient(user, args);
  };
  return {
    accessOf,
    ready,
    restartApiServer: (downMs) => inTurn(() => restartApiServer(downMs)),
    moveTo: (wanted, onStart) => inTurn(() => moveTo(wanted, onStart)),
    startScheduler: () => startClient('kube-scheduler', []),
    startControllerManager: () => startClient('kube-controller-manager', controllerFlagsOn(minor)),
  };
}

function writeApiServerFiles(folder: string, secret: string): void {
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const files = {
    'tokens.csv': USERS.map((user) => `${user}-${secret},${user},${user},system:masters\n`).join(''),
    'service-accounts.key': privateKey.export({ type: 'sec1', format: 'pem' }),
    'audit-policy.json': JSON.stringify(AUDIT_POLICY),
    'egress.json': JSON.stringify(EGRESS),
  };
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content, { mode: 0o600 });
}

function etcdFlags(): string[] {
  return [
    '--data-dir=etcd',
    `--listen-client-urls=${ETCD_URL}`,
    `--advertise-client-urls=${ETCD_URL}`,
    `--listen-peer-urls=${ETCD_PEER_URL}`,
    `--initial-advertise-peer-urls=${ETCD_PEER_URL}`,
    `--initial-cluster=default=${ETCD_PEER_URL}`,
    '--unsafe-no-fsync',
    '--logger=zap',
    '--log-level=error',
  ];
}

function apiServerFlags(port: number, layout: Layout, { controlPlaneOnly }: SandboxOptions): string[] {
  // Each of these waits for a controller that does not run: to lift a new node's taint, to make service accounts.
  const disabledAdmission = ['TaintNodesByCondition', ...(controlPlaneOnly ? ['ServiceAccount'] : [])];
  return [
    `--etcd-servers=${ETCD_URL}`,
    '--bind-address=127.0.0.1',
    '--advertise-address=127.0.0.1',
    '--endpoint-reconciler-type=none',
    `--secure-port=${port}`,
    '--cert-dir=pki',
    '--token-auth-file=tokens.csv',
    '--authorization-mode=RBAC',
    '--service-account-issuer=https://kubernetes.default.svc',
    '--service-account-key-file=service-accounts.key',
    '--service-account-signing-key-file=service-accounts.key',
    '--service-cluster-ip-range=10.100.0.0/16',
    `--disable-admission-plugins=${disabledAdmission.join(',')}`,
    '--allow-privileged',
    '--egress-selector-config-file=egress.json',
    '--audit-policy-file=audit-policy.json',
    `--audit-log-path=${layout.audit}`,
    '--audit-log-maxsize=10000',
    '--enable-priority-and-fairness=false',
    '--profiling=false',
  ];
}
