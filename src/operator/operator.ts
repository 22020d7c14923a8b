import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import type { Logger } from 'pino';
import { messageOf, Problem } from '../api/problem.ts';
import { RETRY_ANNOTATION, UPGRADES } from '../api/resource.ts';
import type { Clients } from '../clients/index.ts';
import { NAMESPACES } from '../clients/kube/resources.ts';
import { metadataOnly, type Metadata } from '../clients/kube/schemas.ts';
import { HealthMonitor } from './health-monitor.ts';
import { LeaderElection, type LeadershipEnd } from './leader-election.ts';
import { WorkQueue } from './queue.ts';
import { Reconciler, type Observers } from './reconciler.ts';

export interface OperatorOptions {
  /** Makes clients whose every call, Helm included, ends when the signal aborts. */
  connect(signal: AbortSignal): Clients;
  observers: Observers;
  leaderElect: boolean;
  /** Asks for a clean stop. */
  stop: AbortSignal;
  /** Asks for a stop at once. */
  abort: AbortSignal;
}

// Within the thirty seconds that a pod gets by default.
const SHUTDOWN_GRACE_MS = 20_000;

/** Returns after a clean stop. Throws when the Lease is lost, by which time nothing is being written any more. */
export async function runOperator(options: OperatorOptions): Promise<void> {
  const { observers, stop } = options;
  const { kube, clock, store } = options.connect(options.abort);
  await ensureNamespace({ kube, store });
  if (!options.leaderElect) return lead(options, new AbortController().signal);

  const { namespace } = store;
  const identity = `${process.env.POD_NAME ?? hostname()}_${randomUUID()}`;
  const election = new LeaderElection({ kube, clock, log: observers.log, namespace, identity });
  observers.log.info({ identity, namespace }, 'Waiting for the Lease');
  if (!(await election.acquire(stop))) return;

  let end = await serveTerm(options, election);
  // While the API server is away nobody can take the Lease, so that alone is no reason to exit.
  while (end === 'outage' && (await election.resume(stop))) end = await serveTerm(options, election);
  if (stop.aborted) return election.release();
  throw new Problem({
    code: 'LeaseLost',
    object: `Lease ${namespace}/karpenter-upgrade`,
    cause: 'It could not be renewed in time, or another replica took it',
    remedy: 'The next leader continues the run',
  });
}

async function serveTerm(options: OperatorOptions, election: LeaderElection): Promise<LeadershipEnd> {
  const [lapsed, ended] = [new AbortController(), new AbortController()];
  const keeping = election.keep(ended.signal).finally(() => lapsed.abort());
  await lead(options, lapsed.signal).finally(() => ended.abort());
  return keeping;
}

/** Each term has its own clients and caches, so nothing of an earlier one is still in flight or believed. */
async function lead(options: OperatorOptions, lapsed: AbortSignal): Promise<void> {
  const { log, metrics } = options.observers;
  const overdue = new AbortController();
  const clients = options.connect(AbortSignal.any([options.abort, lapsed, overdue.signal]));
  const stop = AbortSignal.any([options.stop, lapsed]);
  log.info('Leading');
  metrics.leading(true);
  // It only reads, so it need not finish what it is doing before a stop.
  const health = new HealthMonitor(options.connect(AbortSignal.any([options.abort, stop])), log, (name) =>
    queue.add(name),
  );
  const reconciler = new Reconciler(clients, options.observers, health);
  const queue: WorkQueue = new WorkQueue({
    work: (name) => reconciler.reconcile(name),
    clock: clients.clock,
    log,
    metrics,
  });
  const working = Promise.all([queue.run(stop), health.run(stop)]);
  await watchUpgrades(clients, log, stop, (name) => queue.add(name));
  const deadline = setTimeout(() => overdue.abort(), SHUTDOWN_GRACE_MS);
  await working;
  clearTimeout(deadline);
  metrics.leading(false);
}

/** Run from a kubeconfig, the operator may be the first to need its namespace. */
async function ensureNamespace({ kube, store }: Pick<Clients, 'kube' | 'store'>): Promise<void> {
  const name = store.namespace;
  if (await kube.get({ ...NAMESPACES, name }, metadataOnly)) return;
  await kube.createIfAbsent(NAMESPACES, { metadata: { name } });
}

const RELIST_MS = 15_000;
const FIRST_RECONNECT_MS = 250;
const SLOWEST_RECONNECT_MS = 10_000;

/** Changes when there is something new to act on, and not when status is written. */
function signatureOf({ uid, generation, deletionTimestamp, annotations }: Metadata): string {
  return JSON.stringify([uid, generation, deletionTimestamp, annotations[RETRY_ANNOTATION]]);
}

/** Names each resource that changed, until the signal aborts. A list now and then makes up for a lost event. */
async function watchUpgrades(
  clients: Pick<Clients, 'kube' | 'clock'>,
  log: Logger,
  stop: AbortSignal,
  changed: (name: string) => void,
): Promise<void> {
  const kube = clients.kube.with({ signal: stop });
  const seen = new Map<string, string>();
  const notice = (name: string, signature: string | undefined): void => {
    if (seen.get(name) === signature) return;
    if (signature === undefined) seen.delete(name);
    else seen.set(name, signature);
    changed(name);
  };
  const pause = (milliseconds: number): Promise<void> => clients.clock.sleep(milliseconds, stop).catch(() => undefined);

  const watchForever = async (): Promise<void> => {
    for (let delay = FIRST_RECONNECT_MS; !stop.aborted; await pause(delay)) {
      try {
        for await (const { type, object } of kube.watch(UPGRADES, metadataOnly)) {
          delay = FIRST_RECONNECT_MS;
          notice(object.name, type === 'DELETED' ? undefined : signatureOf(object));
        }
      } catch (error) {
        delay = Math.min(SLOWEST_RECONNECT_MS, delay * 2);
        if (!stop.aborted) log.warn(`Cannot watch KarpenterUpgrades; is their CRD installed? ${messageOf(error)}`);
      }
    }
  };
  const relistForever = async (): Promise<void> => {
    for (await pause(RELIST_MS); !stop.aborted; await pause(RELIST_MS)) {
      const listed = await kube.listMetadata(UPGRADES).catch(() => undefined);
      if (!listed) continue;
      const signatures = new Map(listed.map((metadata) => [metadata.name, signatureOf(metadata)]));
      for (const name of new Set([...seen.keys(), ...signatures.keys()])) notice(name, signatures.get(name));
    }
  };
  await Promise.all([watchForever(), relistForever()]);
}
