import { once } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import { labelOf } from '../model/objects.ts';
import type { Traits } from '../model/traits.ts';
import type { Process } from '../runtime/process.ts';
import { Queue } from '../runtime/queue.ts';
import type { Settings } from '../settings.ts';
import { Classes } from './classes.ts';
import { Cluster, hasClaims } from './cluster.ts';
import type { ClaimedFleet, Fleet } from './cluster.ts';
import { Disruption } from './disruption.ts';
import { GarbageCollector, linkMachines } from './inventory.ts';
import { adoptNode, Lifecycle } from './lifecycle.ts';
import { migrateStorage } from './migration.ts';
import { reconcilePool } from './pools.ts';
import { provision } from './provisioning.ts';
import { tagInstance } from './tags.ts';
import { takeOver, type Stalls } from './takeover.ts';
import { terminateNode } from './termination.ts';

/** Work that reads the whole cluster waits this long, so that a burst of events costs one pass. */
const BATCH_MS = 250;
const WHOLE = '';

function runPoolsAndClasses(cluster: Cluster, fleet: Fleet): Queue[] {
  const resolver = new Classes(cluster, fleet);
  const classes = new Queue(cluster.process, 'class', (name) => resolver.reconcile(name));
  const pools = new Queue(cluster.process, 'pool', (name) => reconcilePool(cluster, fleet, name));
  cluster.cloud.onChange(() => {
    for (const { metadata } of fleet.classes.all()) classes.add(metadata.name);
  }, cluster.process.signal);
  fleet.pools.subscribe(({ metadata }) => pools.add(metadata.name));
  fleet.classes.subscribe(({ metadata }) => {
    classes.add(metadata.name);
    for (const pool of fleet.pools.all()) pools.add(pool.metadata.name);
  });
  (fleet.claims ?? cluster.nodes).subscribe((member) => {
    const pool = labelOf(member, fleet.dialect.poolLabel);
    if (pool) pools.add(pool, 4 * BATCH_MS);
  });
  return [classes, pools];
}

function runClaims(cluster: Cluster, fleet: ClaimedFleet): Queue[] {
  const { process } = cluster;
  const lifecycle = new Lifecycle(cluster, fleet);
  const claims = new Queue(process, fleet.dialect.claimKind, (name) => lifecycle.reconcile(name));
  const tagging = new Queue(process, 'tagging', async (name) => {
    const claim = fleet.claims.get(name);
    if (claim && fleet.dialect.name !== 'alpha') await tagInstance(cluster, fleet, claim);
  });
  fleet.claims.subscribe(({ metadata }) => [claims, tagging].forEach((queue) => queue.add(metadata.name)));
  cluster.nodes.subscribe(({ spec }) => {
    for (const claim of fleet.claimsOfInstance(spec.providerID)) claims.add(claim.metadata.name);
  });
  const reviewAll = (): void => fleet.claims.all().forEach(({ metadata }) => claims.add(metadata.name, BATCH_MS));
  fleet.classes.subscribe(reviewAll);
  fleet.pools.subscribe(({ spec, metadata }, previous) => {
    // A pool's status changes with every node, and must not send all the claims round again.
    if (!isDeepStrictEqual([spec, metadata.annotations], [previous?.spec, previous?.metadata.annotations])) reviewAll();
  });
  return [claims, tagging];
}

/** The cloud keeps its listeners for ever, and must not keep the caches of a replica that has ended. */
function nudge(queue: WeakRef<Queue>): () => void {
  return () => queue.deref()?.add(WHOLE, 8 * BATCH_MS);
}

function runInventory(cluster: Cluster, fleet: ClaimedFleet): Queue[] {
  const collector = new GarbageCollector(cluster, fleet);
  const garbage = new Queue(cluster.process, 'garbage collection', () => collector.collect());
  const linking = new Queue(cluster.process, 'linking', () => linkMachines(cluster, fleet));
  garbage.add(WHOLE);
  cluster.cloud.onInstancesChanged(nudge(new WeakRef(garbage)));
  if (fleet.dialect.name === 'alpha') linking.add(WHOLE);
  return [garbage, linking];
}

function runNodes(cluster: Cluster): Queue {
  const unclaimed = cluster.fleets.find((fleet) => !fleet.claims);
  const nodes = new Queue(cluster.process, 'node', async (name) => {
    const node = cluster.nodes.get(name);
    if (node?.metadata.deletionTimestamp) return terminateNode(cluster, node);
    if (node && unclaimed) await adoptNode(cluster, unclaimed, node);
  });
  cluster.nodes.subscribe(({ metadata }) => {
    if (unclaimed || metadata.deletionTimestamp) nodes.add(metadata.name);
  });
  cluster.pods.subscribe(({ spec }) => {
    const node = cluster.nodes.get(spec.nodeName);
    if (node?.metadata.deletionTimestamp) nodes.add(node.metadata.name);
  });
  return nodes;
}

function runScaling(cluster: Cluster): Queue[] {
  const provisioning = new Queue(cluster.process, 'provisioning', () => provision(cluster));
  const disrupter = new Disruption(cluster, () => provisioning.add(WHOLE));
  const disruption = new Queue(cluster.process, 'disruption', () => disrupter.reconcile());
  const own = cluster.fleets.flatMap(({ pools, classes, claims }) => [pools, classes, claims]);
  for (const cache of [cluster.nodes, cluster.pods, cluster.disruptionBudgets, ...own]) {
    cache?.subscribe(() => {
      provisioning.add(WHOLE, BATCH_MS);
      disruption.add(WHOLE, 2 * BATCH_MS);
    });
  }
  return [provisioning, disruption];
}

function runMigration(cluster: Cluster, { pools, classes, claims }: ClaimedFleet): Queue[] {
  if (!cluster.traits.migratesStorage || cluster.settings.webhookPort === undefined) return [];
  return [
    ...migrateStorage(cluster, 'nodepools.karpenter.sh', pools),
    ...migrateStorage(cluster, 'nodeclaims.karpenter.sh', claims),
    ...migrateStorage(cluster, 'ec2nodeclasses.karpenter.k8s.aws', classes),
  ];
}

/** The leader's work. Returns when the process has ended and what was in flight is done. */
export async function runControllers(
  process: Process,
  traits: Traits,
  settings: Settings,
  stalls: Stalls,
): Promise<void> {
  const ended = once(process.signal, 'abort');
  const cluster = new Cluster(process, traits, settings);
  await Promise.race([cluster.sync(), ended]);
  await takeOver(cluster, stalls);
  if (!process.running) return;
  const queues = [
    ...cluster.fleets.flatMap((fleet) => runPoolsAndClasses(cluster, fleet)),
    ...cluster.fleets
      .filter(hasClaims)
      .flatMap((fleet) => [runClaims, runInventory, runMigration].flatMap((run) => run(cluster, fleet))),
    runNodes(cluster),
    ...runScaling(cluster),
  ];
  await ended;
  await Promise.all(queues.map((queue) => queue.idle()));
}
