import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { Problem } from '../api/problem.ts';
import type { Clients } from '../clients/index.ts';
import { unlessStatus } from '../clients/kube/errors.ts';
import { NAMESPACES } from '../clients/kube/resources.ts';
import { metadataOnly } from '../clients/kube/schemas.ts';
import { LeaderElection, type LeadershipEnd } from './leader-election.ts';
import { WorkQueue } from './queue.ts';
import { Reconciler, type Observers } from './reconciler.ts';
import { watchUpgrades } from './watch.ts';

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
    remedy: 'The next leader goes on with the run',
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
  const reconciler = new Reconciler(clients, options.observers);
  const queue = new WorkQueue({ work: (name) => reconciler.reconcile(name), clock: clients.clock, log, metrics });
  const working = queue.run(stop);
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
  await unlessStatus([409], kube.create(NAMESPACES, { metadata: { name } }));
}
