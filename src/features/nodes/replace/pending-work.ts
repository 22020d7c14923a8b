import { inParallel } from '../../../lib/concurrency.ts';

/** What one look at the fleet found: the writes that are due, and what is waited for. */
export class PendingWork {
  readonly writes: (() => Promise<unknown>)[] = [];
  /** Waits for Karpenter or AWS, which `verify.timeout` bounds. */
  readonly waits: string[] = [];
  /** Waits for the user or for their workloads, which may last any time. */
  readonly obstacles: string[] = [];
  /** Runs once the writes are made. */
  afterwards: (() => Promise<void>) | undefined;

  async carryOut(): Promise<void> {
    await inParallel(this.writes, (write) => write());
    await this.afterwards?.();
  }
}
