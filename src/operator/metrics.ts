import { Counter, exponentialBuckets, Gauge, Histogram, Registry } from 'prom-client';
import type { Finding } from '../api/finding.ts';
import type { KarpenterUpgrade } from '../api/resource.ts';
import { systemClock, type Clock } from '../clients/clock.ts';
import { UPGRADE_GAUGES, type Observed } from './upgrade-gauges.ts';

const RESULTS = ['success', 'error', 'requeue', 'requeue_after'] as const;
export type ReconcileResult = (typeof RESULTS)[number];

const CONTROLLER = { controller: 'karpenterupgrade' };
const QUEUE = { name: 'karpenterupgrade' };
const LEASE = { name: 'karpenter-upgrade' };
/** From 5 ms to over five minutes, since one reconcile may run Helm. */
const SECONDS = exponentialBuckets(0.005, 4, 9);

export interface Metrics {
  /** Call the result when the reconcile ends. */
  reconcileStarted(): (result: ReconcileResult) => void;
  queueAdded(): void;
  queueRetried(): void;
  queueDepth(depth: number): void;
  /** How long a key waited before its reconcile began. */
  queueWaited(seconds: number): void;
  leading(isLeader: boolean): void;
  /** `status` is undefined when no answer came. */
  request(method: string, status: number | undefined): void;
  observe(upgrade: KarpenterUpgrade, healthFindings?: Finding[]): void;
  forget(name: string): void;
  /** Prometheus's text format. */
  render(): Promise<string>;
}

/** The generic metrics keep controller-runtime's names, so that its dashboards work. Nothing runs between scrapes. */
export function createMetrics(clock: Clock = systemClock): Metrics {
  const registry = new Registry();
  const make = instrumentsIn(registry);
  const upgrades = new Map<string, Observed>();
  registerUpgradeGauges(registry, upgrades, clock);

  const adds = make.counter('workqueue_adds_total', 'Keys added to the queue.', QUEUE);
  const retries = make.counter('workqueue_retries_total', 'Keys queued again after an error.', QUEUE);
  const depth = make.gauge('workqueue_depth', 'Keys that wait in the queue.', QUEUE);
  const waits = make.histogram('workqueue_queue_duration_seconds', 'Time that a key waits in the queue.', QUEUE);
  const leader = make.gauge('leader_election_master_status', '1 on the replica that holds the Lease.', LEASE);
  const requests = new Counter({
    name: 'rest_client_requests_total',
    help: "Requests to the API server, not counting Helm's.",
    labelNames: ['method', 'code'],
    registers: [registry],
  });
  make.sampled('process_resident_memory_bytes', 'Resident memory.', {}, () => process.memoryUsage.rss());

  return {
    reconcileStarted: reconcileTimer(registry, clock),
    queueAdded: () => adds.inc(),
    queueRetried: () => retries.inc(),
    queueDepth: (keys) => depth.set(keys),
    queueWaited: (seconds) => waits.observe(seconds),
    leading: (isLeader) => leader.set(Number(isLeader)),
    request: (method, status) => requests.inc({ method, code: status ?? '<error>' }),
    observe: (upgrade, healthFindings = []) => void upgrades.set(upgrade.metadata.name, { ...upgrade, healthFindings }),
    forget: (name) => void upgrades.delete(name),
    render: () => registry.metrics(),
  };
}

function reconcileTimer(registry: Registry, clock: Clock): Metrics['reconcileStarted'] {
  const make = instrumentsIn(registry);
  const total = new Counter({
    name: 'controller_runtime_reconcile_total',
    help: 'Reconciles, by result.',
    labelNames: ['controller', 'result'],
    registers: [registry],
  });
  for (const result of RESULTS) total.inc({ ...CONTROLLER, result }, 0);
  const errors = make.counter('controller_runtime_reconcile_errors_total', 'Reconciles that failed.', CONTROLLER);
  const times = [
    make.histogram('controller_runtime_reconcile_time_seconds', 'Time that a reconcile takes.', CONTROLLER),
    make.histogram('workqueue_work_duration_seconds', 'Time that a key is worked on.', QUEUE),
  ];

  const running = new Set<() => number>();
  const ages = (): number[] => [...running].map((age) => age());
  make.sampled('controller_runtime_active_workers', 'Reconciles in progress.', CONTROLLER, () => running.size);
  make.sampled('workqueue_unfinished_work_seconds', 'Total age of the reconciles in progress.', QUEUE, () =>
    ages().reduce((sum, age) => sum + age, 0),
  );
  make.sampled('workqueue_longest_running_processor_seconds', 'Age of the oldest reconcile in progress.', QUEUE, () =>
    Math.max(0, ...ages()),
  );

  return () => {
    const start = clock.now().getTime();
    const age = (): number => (clock.now().getTime() - start) / 1000;
    running.add(age);
    return (result) => {
      running.delete(age);
      total.inc({ ...CONTROLLER, result });
      if (result === 'error') errors.inc();
      for (const time of times) time.observe(age());
    };
  };
}

function registerUpgradeGauges(registry: Registry, upgrades: Map<string, Observed>, clock: Clock): void {
  for (const { name, help, labels, samples } of UPGRADE_GAUGES) {
    new Gauge({
      name,
      help,
      labelNames: ['name', ...labels],
      registers: [registry],
      collect() {
        this.reset();
        for (const upgrade of upgrades.values()) {
          for (const [values, amount] of samples(upgrade, clock.now())) {
            this.labels(upgrade.metadata.name, ...values).inc(amount);
          }
        }
      },
    });
  }
}

type Labels = Record<string, string>;

/** Metrics with one series each, which exists from the start so that a rate sees its first change. */
interface Instruments {
  counter(name: string, help: string, labels: Labels): Counter.Internal;
  gauge(name: string, help: string, labels: Labels): Gauge.Internal<string>;
  histogram(name: string, help: string, labels: Labels): Histogram.Internal<string>;
  sampled(name: string, help: string, labels: Labels, read: () => number): void;
}

function instrumentsIn(registry: Registry): Instruments {
  const registers = [registry];
  return {
    counter(name, help, labels) {
      const series = new Counter({ name, help, registers, labelNames: Object.keys(labels) }).labels(labels);
      series.inc(0);
      return series;
    },
    gauge(name, help, labels) {
      const series = new Gauge({ name, help, registers, labelNames: Object.keys(labels) }).labels(labels);
      series.set(0);
      return series;
    },
    histogram(name, help, labels) {
      const histogram = new Histogram({ name, help, registers, labelNames: Object.keys(labels), buckets: SECONDS });
      histogram.zero(labels);
      return histogram.labels(labels);
    },
    sampled(name, help, labels, read) {
      const collect = (): void => gauge.set(labels, read());
      const gauge: Gauge = new Gauge({ name, help, registers, labelNames: Object.keys(labels), collect });
    },
  };
}
