import type { Logger } from 'pino';
import { messageOf } from '../api/problem.ts';
import type { Clock } from '../clients/clock.ts';
import type { Metrics } from './metrics.ts';

const FIRST_BACKOFF_MS = 50;
const LONGEST_BACKOFF_MS = 60_000;

export interface QueueOptions {
  /** Returns when the key is due again, if it is. */
  work(key: string): Promise<number | undefined>;
  clock: Clock;
  log: Logger;
  metrics?: Pick<Metrics, 'reconcileStarted' | 'queueAdded' | 'queueRetried' | 'queueDepth' | 'queueWaited'>;
}

/** Works on one key at a time, so two resources can never both find that it is their turn. Repeated keys merge. */
export class WorkQueue {
  private readonly options: QueueOptions;
  private readonly dueAt = new Map<string, number>();
  private readonly failures = new Map<string, number>();
  private alarm = new AbortController();

  constructor(options: QueueOptions) {
    this.options = options;
  }

  add(key: string, afterMs: number = 0): void {
    this.dueAt.set(key, Math.min(this.dueAt.get(key) ?? Infinity, this.now() + afterMs));
    this.options.metrics?.queueAdded();
    this.alarm.abort();
  }

  /** Returns once the signal has aborted and the work in hand has ended. */
  async run(stop: AbortSignal): Promise<void> {
    stop.addEventListener('abort', () => this.alarm.abort(), { once: true });
    while (!stop.aborted) {
      const [key, dueAt = this.now() + LONGEST_BACKOFF_MS] = [...this.dueAt].sort(([, a], [, b]) => a - b)[0] ?? [];
      this.options.metrics?.queueDepth([...this.dueAt.values()].filter((time) => time <= this.now()).length);
      if (key !== undefined && dueAt <= this.now()) await this.process(key, dueAt);
      else await this.sleepUntil(dueAt);
    }
  }

  private async sleepUntil(time: number): Promise<void> {
    this.alarm = new AbortController();
    await this.options.clock.sleep(time - this.now(), this.alarm.signal).catch(() => undefined);
  }

  private async process(key: string, dueAt: number): Promise<void> {
    const { metrics, log } = this.options;
    this.dueAt.delete(key);
    metrics?.queueWaited((this.now() - dueAt) / 1000);
    const ended = metrics?.reconcileStarted();
    try {
      const againInMs = await this.options.work(key);
      this.failures.delete(key);
      if (againInMs !== undefined) this.add(key, againInMs);
      ended?.(againInMs === undefined ? 'success' : 'requeue_after');
    } catch (error) {
      const failures = this.failures.get(key) ?? 0;
      this.failures.set(key, failures + 1);
      this.add(key, Math.min(LONGEST_BACKOFF_MS, FIRST_BACKOFF_MS * 2 ** failures));
      log.warn({ name: key, failures: failures + 1 }, `Will try again: ${messageOf(error)}`);
      metrics?.queueRetried();
      ended?.('error');
    }
  }

  private now(): number {
    return this.options.clock.now().getTime();
  }
}
