import type { Logger } from 'pino';
import { z } from 'zod';
import { isTransient, messageOf, Problem } from '../api/problem.ts';
import { API_VERSION, karpenterUpgradeSchema, KIND, UPGRADES, type KarpenterUpgrade } from '../api/resource.ts';
import type { Clients } from '../clients/index.ts';
import { hasStatus } from '../clients/kube/errors.ts';
import { decide } from '../engine/decide.ts';
import { happeningsBetween, recordEvent } from '../engine/events.ts';
import type { Pass } from '../engine/pass.ts';
import type { Report, Standing } from '../engine/report.ts';
import { StepTimer } from '../engine/step-timer.ts';
import { RunStore } from '../engine/store.ts';
import { sameJson } from '../lib/json.ts';
import type { Metrics } from './metrics.ts';
import type { Notifier } from './notifier.ts';
import { statusOf } from './status.ts';

export interface Observers {
  log: Logger;
  metrics: Metrics;
  notifier: Notifier;
}

/** Reads a resource afresh, has the next thing done for it, and tells of the result. Watch events are never trusted. */
export class Reconciler {
  private readonly clients: Clients;
  private readonly observers: Observers;
  private readonly runs: RunStore;
  private readonly timers = new Map<string, StepTimer>();

  constructor(clients: Clients, observers: Observers) {
    this.clients = clients;
    this.observers = observers;
    this.runs = new RunStore(clients.store);
  }

  /** Returns when the next pass is due, if one is. */
  async reconcile(name: string): Promise<number | undefined> {
    const pass = await this.beginPass(name);
    const report = pass && (await decide(pass).catch((error: unknown) => this.explain(pass, error)));
    if (!pass || !report) {
      this.observers.metrics.forget(name);
      this.timers.delete(name);
      return undefined;
    }
    await this.publish(pass, report);
    if (report.againInMs === undefined) this.clients.helm.forgetRenders();
    return report.againInMs;
  }

  private async beginPass(name: string): Promise<Pass | undefined> {
    const { clients, runs } = this;
    const all = await clients.kube.list(UPGRADES, z.looseObject({ metadata: z.looseObject({ name: z.string() }) }));
    const found = all.find(({ metadata }) => metadata.name === name);
    if (!found) return undefined;
    // One resource that a newer CRD let in must not stop the others.
    const others = all.flatMap((other) =>
      other === found ? [] : (karpenterUpgradeSchema.safeParse(other).data ?? []),
    );
    const timer = this.timers.get(name) ?? new StepTimer(clients.clock);
    this.timers.set(name, timer);
    return {
      upgrade: karpenterUpgradeSchema.parse(found),
      others,
      clients,
      runs,
      timer,
      log: this.observers.log.child({ name }),
    };
  }

  /** Puts an error outside any step into status, where the user looks, and then lets the queue back off. */
  private async explain(pass: Pass, error: unknown): Promise<never> {
    if (!this.clients.signal.aborted && !hasStatus(error, 0, 409)) {
      const reason = error instanceof Problem ? error.details.code : 'InternalError';
      const retrying = pass.upgrade.status.phase === 'Running' ? 'Running' : 'Pending';
      const standing: Standing = isTransient(error)
        ? { phase: retrying, reason, message: `Trying again after: ${messageOf(error)}` }
        : { phase: 'Blocked', reason, message: messageOf(error) };
      const { observedGeneration, phase } = pass.upgrade.status;
      const isAtRest =
        observedGeneration === pass.upgrade.metadata.generation &&
        ['Succeeded', 'Failed', 'RolledBack'].includes(phase ?? '');
      if (!isAtRest) await this.publish(pass, { standing }).catch(() => undefined);
    }
    throw error;
  }

  private async publish({ upgrade, log }: Pass, report: Report): Promise<void> {
    const { kube, clock } = this.clients;
    const status = statusOf(upgrade, report, clock.now());
    const updated: KarpenterUpgrade = { ...upgrade, status };
    this.observers.metrics.observe(updated);
    if (sameJson(status, upgrade.status)) return;

    const { name, uid, resourceVersion } = upgrade.metadata;
    const body = { apiVersion: API_VERSION, kind: KIND, metadata: { name, uid, resourceVersion }, status };
    await kube.replace({ ...UPGRADES, name, subresource: 'status' }, body);
    if (status.phase !== upgrade.status.phase) log.info({ phase: status.phase }, status.message);
    this.observers.notifier.phaseChanged(updated, upgrade.status.phase);
    // A dry run writes its status and nothing else.
    for (const happening of upgrade.spec.dryRun ? [] : happeningsBetween(upgrade.status, status)) {
      await recordEvent(kube.with({ retries: 0 }), upgrade, happening, clock.now()).catch((error: unknown) =>
        log.warn(`Could not record an Event: ${messageOf(error)}`),
      );
    }
  }
}
