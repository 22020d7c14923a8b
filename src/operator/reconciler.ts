import type { Logger } from 'pino';
import { z } from 'zod';
import { isTransient, messageOf, Problem } from '../api/problem.ts';
import { API_VERSION, karpenterUpgradeSchema, KIND, UPGRADES, type KarpenterUpgrade } from '../api/resource.ts';
import type { Status } from '../api/status.ts';
import type { Clients } from '../clients/index.ts';
import { hasStatus } from '../clients/kube/errors.ts';
import { reconcileOnce } from '../engine/actions.ts';
import type { Pass } from '../engine/pass.ts';
import type { Report, Summary } from '../engine/report.ts';
import { StepTimer } from '../engine/step-timer.ts';
import { RunStore } from '../engine/store.ts';
import { sameJson } from '../lib/json.ts';
import { eventsBetween, recordEvent, statusOf, earlierAnswerOf, type UpgradeEvent } from './status.ts';
import type { HealthMonitor } from './health-monitor.ts';
import { healthEventsBetween, judgedFindings, withHealth } from './health-status.ts';
import type { Metrics } from './metrics.ts';
import { otherOperatorFor } from './namespaces.ts';
import type { Notifier } from './notifier.ts';

export interface Observers {
  log: Logger;
  metrics: Metrics;
  notifier: Notifier;
}

/** The engine is given the resource without its status. */
type StatusPass = Pass & { upgrade: KarpenterUpgrade; otherUpgrades: KarpenterUpgrade[] };

const PLANNING: Summary = {
  phase: 'Pending',
  reason: 'Planning',
  message: 'Checking the cluster and planning the route.',
};
const OTHER_OPERATOR_RECHECK_MS = 5000;

/** Reads a resource afresh, has the next thing done for it, and tells of the result. Watch events are never trusted. */
export class Reconciler {
  private readonly clients: Clients;
  private readonly observers: Observers;
  private readonly health: HealthMonitor;
  private readonly runs: RunStore;
  private readonly timers = new Map<string, StepTimer>();
  /** The namespace whose operator has a resource, so that the log says it once. */
  private readonly yielded = new Map<string, string>();

  constructor(clients: Clients, observers: Observers, health: HealthMonitor) {
    this.clients = clients;
    this.observers = observers;
    this.health = health;
    this.runs = new RunStore(clients.store);
  }

  /** Returns when the next pass is due, if one is. */
  async reconcile(name: string): Promise<number | undefined> {
    const { found, others } = await this.read(name);
    const pass = found && this.beginPass(karpenterUpgradeSchema.parse(found), others);
    const other = pass && (await otherOperatorFor(pass));
    if (other) {
      if (this.yielded.get(name) !== other) pass.log.warn(`The operator in namespace ${other} acts on this resource`);
      this.yielded.set(name, other);
      this.forget(name, [...others, pass.upgrade]);
      return OTHER_OPERATOR_RECHECK_MS;
    }
    this.yielded.delete(name);
    const report = pass && (await this.act(pass).catch((error: unknown) => this.explain(pass, error)));
    if (!pass || !report) {
      this.forget(name, others);
      this.timers.delete(name);
      return undefined;
    }
    await this.publish(pass, report);
    if (report.againInMs === undefined) this.clients.helm.forgetRenders();
    return report.againInMs;
  }

  /** Preflight takes a while, and a new resource should show at once that it has been seen. */
  private async act(pass: StatusPass): Promise<Report | undefined> {
    const { metadata, spec, status } = pass.upgrade;
    const isNew = status.phase === undefined && !spec.suspend && !metadata.deletionTimestamp;
    return isNew ? { summary: PLANNING, againInMs: 0 } : reconcileOnce(pass);
  }

  private forget(name: string, remaining: KarpenterUpgrade[]): void {
    this.observers.metrics.forget(name);
    this.health.forget(name);
    this.health.see(remaining);
  }

  private async read(name: string): Promise<{ found: object | undefined; others: KarpenterUpgrade[] }> {
    const all = await this.clients.kube.list(
      UPGRADES,
      z.looseObject({ metadata: z.looseObject({ name: z.string() }) }),
    );
    const found = all.find(({ metadata }) => metadata.name === name);
    // One resource that a newer CRD let in must not stop the others.
    const others = all.flatMap((other) =>
      other === found ? [] : (karpenterUpgradeSchema.safeParse(other).data ?? []),
    );
    return { found, others };
  }

  private beginPass(upgrade: KarpenterUpgrade, others: KarpenterUpgrade[]): StatusPass {
    const { clients, runs } = this;
    const { name } = upgrade.metadata;
    const timer = this.timers.get(name) ?? new StepTimer(clients.clock);
    this.timers.set(name, timer);
    const log = this.observers.log.child({ name });
    const warn = (reason: string, message: string): Promise<void> => {
      log.warn(message);
      this.observers.notifier.warned(upgrade, message);
      return this.record(upgrade, { type: 'Warning', reason, message });
    };
    const rivals = others.map((other) => ({ upgrade: other, earlierAnswer: earlierAnswerOf(other) }));
    const earlierAnswer = earlierAnswerOf(upgrade);
    return { upgrade, earlierAnswer, others: rivals, otherUpgrades: others, clients, runs, timer, log, warn };
  }

  /** Puts an error outside any step into status, where the user looks, and then lets the queue back off. */
  private async explain(pass: StatusPass, error: unknown): Promise<never> {
    if (!this.clients.signal.aborted && !hasStatus(error, 0, 409)) {
      const reason = error instanceof Problem ? error.details.code : 'InternalError';
      // A brief outage is no news, so it leaves the phase of a run that is under way as it is.
      const retrying = (['Running', 'Waiting'] as const).find((one) => one === pass.upgrade.status.phase) ?? 'Pending';
      const summary: Summary = isTransient(error)
        ? { phase: retrying, reason, message: `Trying again after: ${messageOf(error)}` }
        : { phase: 'Blocked', reason, message: messageOf(error) };
      const { observedGeneration, phase } = pass.upgrade.status;
      const isAtRest =
        observedGeneration === pass.upgrade.metadata.generation &&
        ['Succeeded', 'Failed', 'RolledBack'].includes(phase ?? '');
      if (!isAtRest) await this.publish(pass, { summary }).catch(() => undefined);
    }
    throw error;
  }

  private async publish({ upgrade, otherUpgrades, log }: StatusPass, report: Report): Promise<void> {
    const { kube, clock } = this.clients;
    const ofRun = { ...upgrade, status: statusOf(upgrade, report, clock.now()) };
    this.health.see([...otherUpgrades, ofRun]);
    const health = this.health.healthOf(ofRun);
    const status = withHealth(upgrade, ofRun.status, health, clock.now());
    const updated: KarpenterUpgrade = { ...upgrade, status };
    this.observers.metrics.observe(updated, judgedFindings(health, upgrade.spec.acceptRisks));
    if (sameJson(status, upgrade.status)) return;

    const { name, uid, resourceVersion } = upgrade.metadata;
    const body = { apiVersion: API_VERSION, kind: KIND, metadata: { name, uid, resourceVersion }, status };
    await kube.replace({ ...UPGRADES, name, subresource: 'status' }, body);
    if (status.phase !== upgrade.status.phase) log.info({ phase: status.phase }, status.message);
    await this.announce(updated, upgrade.status);
  }

  private async announce(upgrade: KarpenterUpgrade, before: Status): Promise<void> {
    const { spec, status } = upgrade;
    const { notifier } = this.observers;
    notifier.phaseChanged(upgrade, before.phase);
    const ofHealth = healthEventsBetween(before, status);
    // A run that did not succeed has called for a person already.
    for (const { type, message } of status.phase === 'Succeeded' ? ofHealth : [])
      if (type === 'Warning') notifier.warned(upgrade, message);
    // A dry run writes its status and nothing else.
    for (const event of spec.dryRun ? [] : [...eventsBetween(before, status), ...ofHealth])
      await this.record(upgrade, event);
  }

  private async record(upgrade: KarpenterUpgrade, event: UpgradeEvent): Promise<void> {
    const { kube, clock } = this.clients;
    await recordEvent(kube.with({ retries: 0 }), upgrade, event, clock.now()).catch((error: unknown) =>
      this.observers.log.warn({ name: upgrade.metadata.name }, `Could not record an Event: ${messageOf(error)}`),
    );
  }
}
