import type { Logger } from 'pino';
import { z } from 'zod';
import { messageOf } from '../api/problem.ts';
import type { Clock } from '../clients/clock.ts';
import type { KubeClient } from '../clients/kube/client.ts';
import { LEASES, type ObjectRef } from '../clients/kube/resources.ts';

export const LEASE_NAME = 'karpenter-upgrade';
const DURATION_SECONDS = 15;
const RENEW_DEADLINE_MS = 10_000;
const RETRY_MS = 2000;
const LONGEST_OUTAGE_MS = 120_000;

/** `outage` means that the Lease could not be renewed because the whole API server was away. */
export type LeadershipEnd = 'stopped' | 'lost' | 'outage';

const leaseSchema = z.object({
  metadata: z.object({ resourceVersion: z.string() }),
  spec: z
    .object({
      holderIdentity: z.string().optional(),
      leaseDurationSeconds: z.number().default(DURATION_SECONDS),
      acquireTime: z.string().optional(),
      leaseTransitions: z.number().default(0),
    })
    .prefault({}),
});
type Lease = z.infer<typeof leaseSchema>;

export interface ElectionOptions {
  kube: KubeClient;
  clock: Clock;
  log: Logger;
  namespace: string;
  identity: string;
}

/** client-go's protocol. A Lease expires by how long this process has seen it unchanged, so clocks need not agree. */
export class LeaderElection {
  private readonly options: ElectionOptions;
  private readonly ref: ObjectRef;
  private observed = { resourceVersion: '', at: 0 };
  private renewedAt = 0;

  constructor(options: ElectionOptions) {
    this.options = options;
    this.ref = { ...LEASES, namespace: options.namespace, name: LEASE_NAME };
  }

  /** False when the signal aborted first. */
  async acquire(stop: AbortSignal): Promise<boolean> {
    while (!stop.aborted) {
      if ((await this.tryToHold(AbortSignal.any([stop, AbortSignal.timeout(RENEW_DEADLINE_MS)]))) === 'held')
        return true;
      await this.pause(RETRY_MS, stop);
    }
    return false;
  }

  /** Renews until the signal aborts, or it cannot. It gives up five seconds before a rival may take over. */
  async keep(stop: AbortSignal): Promise<LeadershipEnd> {
    const timeLeft = (): number => Math.max(0, this.renewedAt + RENEW_DEADLINE_MS - performance.now());
    const deadline = (): AbortSignal => AbortSignal.timeout(Math.ceil(timeLeft()));
    let wasAway = false;
    for (;;) {
      await this.pause(Math.min(RETRY_MS, timeLeft()), stop);
      if (stop.aborted) return 'stopped';
      if (timeLeft() === 0) return wasAway ? 'outage' : 'lost';
      const result = await this.tryToHold(deadline());
      if (result === 'taken') return 'lost';
      wasAway = result === 'unknown' && (wasAway || (await this.isServerAway(deadline())));
    }
  }

  /** After an outage: true once the Lease is renewed, and false if a rival has it or the outage goes on too long. */
  async resume(stop: AbortSignal): Promise<boolean> {
    const over = AbortSignal.any([stop, AbortSignal.timeout(LONGEST_OUTAGE_MS)]);
    while (!over.aborted) {
      const result = await this.tryToHold(AbortSignal.any([over, AbortSignal.timeout(RENEW_DEADLINE_MS)]));
      if (result !== 'unknown') return result === 'held';
      await this.pause(RETRY_MS, over);
    }
    return false;
  }

  /** Lets a standby take over at once. */
  async release(): Promise<void> {
    const kube = this.options.kube.with({ signal: AbortSignal.timeout(RETRY_MS), retries: 0 });
    try {
      const lease = await kube.get(this.ref, leaseSchema);
      if (lease?.spec.holderIdentity === this.options.identity) await kube.replace(this.ref, this.bodyOf(lease, ''));
    } catch (error) {
      this.options.log.warn(`Could not release the Lease: ${messageOf(error)}`);
    }
  }

  private async tryToHold(signal: AbortSignal): Promise<'held' | 'taken' | 'unknown'> {
    const { identity, log } = this.options;
    const kube = this.options.kube.with({ signal, retries: 0 });
    const startedAt = performance.now();
    try {
      const lease = await kube.get(this.ref, leaseSchema);
      if (lease && this.isRivals(lease)) return 'taken';
      const body = this.bodyOf(lease, identity);
      await (lease ? kube.replace(this.ref, body) : kube.create({ ...LEASES, namespace: this.ref.namespace }, body));
      this.renewedAt = startedAt;
      return 'held';
    } catch (error) {
      log.warn(`Could not take or renew the Lease: ${messageOf(error)}`);
      return 'unknown';
    }
  }

  private isServerAway(signal: AbortSignal): Promise<boolean> {
    const asked = this.options.kube.with({ signal, retries: 0 }).serverVersion();
    return asked.then(
      () => false,
      () => true,
    );
  }

  private isRivals({ metadata: { resourceVersion }, spec }: Lease): boolean {
    if (resourceVersion !== this.observed.resourceVersion) this.observed = { resourceVersion, at: performance.now() };
    const hasExpired = performance.now() - this.observed.at > spec.leaseDurationSeconds * 1000;
    return Boolean(spec.holderIdentity) && spec.holderIdentity !== this.options.identity && !hasExpired;
  }

  private bodyOf(lease: Lease | undefined, holderIdentity: string): unknown {
    // A Lease's times have six decimals.
    const now = this.options.clock.now().toISOString().replace('Z', '000Z');
    const isTakeover = holderIdentity !== '' && lease?.spec.holderIdentity !== holderIdentity;
    const leaseTransitions = lease ? lease.spec.leaseTransitions + Number(isTakeover) : 0;
    const acquireTime = isTakeover ? now : lease?.spec.acquireTime;
    return {
      apiVersion: LEASES.apiVersion,
      kind: LEASES.kind,
      metadata: { name: LEASE_NAME, ...lease?.metadata },
      spec: { holderIdentity, leaseDurationSeconds: DURATION_SECONDS, acquireTime, renewTime: now, leaseTransitions },
    };
  }

  private pause(milliseconds: number, stop: AbortSignal): Promise<void> {
    return this.options.clock.sleep(milliseconds, stop).catch(() => undefined);
  }
}
