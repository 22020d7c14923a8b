import type { Logger } from 'pino';
import type { Finding } from '../api/finding.ts';
import { isTransient, messageOf } from '../api/problem.ts';
import type { KarpenterUpgrade } from '../api/resource.ts';
import type { Spec } from '../api/spec.ts';
import type { Clients } from '../clients/index.ts';
import { DEPLOYMENTS } from '../clients/kube/resources.ts';
import { metadataOnly, type Metadata } from '../clients/kube/schemas.ts';
import { putBackFindings } from '../features/health/checks/controller.ts';
import { controllerFindings, surveyFindings, type Survey } from '../features/health/checks/health.ts';
import { hasEnded, isInHop } from '../features/health/checks/runs.ts';
import { readInstall } from '../features/health/read-install.ts';
import { surveyInstall } from '../features/health/survey.ts';
import { sameJson } from '../lib/json.ts';
import type { Install } from '../observe/install.ts';
import type { Health } from './health-status.ts';
import { WorkQueue } from './queue.ts';

const POLL_MS = 10_000;
const AFTER_ERROR_MS = 30_000;
/** A survey lists every node and claim. It comes sooner while something is wrong, so that a repair shows. */
const SURVEY_MS = { sound: 15 * 60_000, unsound: 5 * 60_000 };
/** A read that was denied is not tried again for this long, so that it sets off no alarm on CloudTrail. */
const FORGET_MS = 24 * 3_600_000;

/** What is known of one install. Resources that name it in the same way share this. */
interface Watch {
  spec: Spec;
  names: Set<string>;
  controller?: {
    /** Absent when none was found. */
    install?: Pick<Install, 'version' | 'declaredVersion'> & { deployment: Metadata };
    findings: Finding[];
  };
  /** For the controller's present version. */
  surveyed?: { findings: Finding[]; survey: Survey; at: number; firstAt: number };
  error?: string;
}

/**
 * Watches over the installs of runs that have ended. It works beside the reconciler, which only asks what is known, so
 * a slow read delays no run. It writes nothing: when it has news, it asks for a pass.
 */
export class HealthMonitor {
  private readonly clients: Clients;
  private readonly log: Logger;
  private readonly changed: (name: string) => void;
  private readonly queue: WorkQueue;
  private readonly watches = new Map<string, Watch>();
  private upgrades: readonly KarpenterUpgrade[] = [];

  constructor(clients: Clients, log: Logger, changed: (name: string) => void) {
    this.clients = clients;
    this.log = log;
    this.changed = changed;
    this.queue = new WorkQueue({ work: (key) => this.look(key), clock: clients.clock, log });
  }

  run(stop: AbortSignal): Promise<void> {
    return this.queue.run(stop);
  }

  /** Takes every resource as it is now. What was read before a run began or ended is void. */
  see(upgrades: readonly KarpenterUpgrade[]): void {
    const isSame = sameJson(runsIn(upgrades), runsIn(this.upgrades));
    this.upgrades = upgrades;
    if (isSame) return;
    const names = [...this.watches.values()].flatMap((watch) => [...watch.names]);
    this.watches.clear();
    for (const name of names) this.changed(name);
  }

  /** What is known so far. From the first time that it is asked, the install is watched. */
  healthOf({ metadata: { name }, spec, status }: KarpenterUpgrade): Health {
    const key = hasEnded(status) ? keyOf(spec) : undefined;
    this.forget(name, key);
    if (key === undefined) return { state: 'RunNotEnded' };
    const watch = this.watches.get(key) ?? { spec, names: new Set() };
    if (!this.watches.has(key)) this.queue.add(key);
    this.watches.set(key, watch);
    watch.names.add(name);
    return this.healthIn(watch);
  }

  forget(name: string, exceptKey?: string): void {
    for (const [key, { names }] of this.watches) {
      if (key !== exceptKey && names.delete(name) && names.size === 0) this.watches.delete(key);
    }
  }

  private healthIn({ controller, surveyed, error }: Watch): Health {
    const running = controller && { version: controller.install?.version };
    const busy = this.upgrades.find(isInHop);
    if (busy) return { state: 'OtherRun', name: busy.metadata.name, running };
    if (error !== undefined) return { state: 'CheckFailed', error, running };
    if (!controller) return { state: 'Checking' };
    const { install, findings } = controller;
    if (!install) return { state: 'Checked', findings, running };
    if (!surveyed) return { state: 'Checking', running };
    const putBack = putBackFindings(install, this.upgrades);
    return { state: 'Checked', findings: [...putBack, ...findings, ...surveyed.findings], running };
  }

  private async look(key: string): Promise<number | undefined> {
    const watch = this.watches.get(key);
    if (!watch) return undefined;
    try {
      await this.telling(watch, () => this.readController(watch));
      await this.telling(watch, async () => {
        if (this.isSurveyDue(watch)) await this.survey(watch);
        delete watch.error;
      });
      return watch.controller?.install ? POLL_MS : AFTER_ERROR_MS;
    } catch (error) {
      if (this.clients.signal.aborted) return undefined;
      this.log.warn(`Could not check Karpenter's health: ${messageOf(error)}`);
      // A brief outage is no news.
      if (!isTransient(error)) await this.telling(watch, () => void (watch.error = messageOf(error)));
      return AFTER_ERROR_MS;
    }
  }

  private async telling(watch: Watch, work: () => Promise<void> | void): Promise<void> {
    const before = this.healthIn(watch);
    await work();
    const after = this.healthIn(watch);
    if (sameJson(before, after)) return;
    if (after.state === 'Checked')
      this.log.info({ findings: after.findings.map(({ code }) => code) }, "Checked Karpenter's health");
    for (const name of watch.names) this.changed(name);
  }

  /** One small read, unless the Deployment has changed. Its status does whenever a pod comes, goes or turns ready. */
  private async readController(watch: Watch): Promise<void> {
    const { kube } = this.clients;
    const known = watch.controller?.install?.deployment;
    const live =
      known && (await kube.get({ ...DEPLOYMENTS, namespace: known.namespace, name: known.name }, metadataOnly));
    if (known && live?.resourceVersion === known.resourceVersion) return;
    noteController(watch, await readInstall(kube, watch.spec, { withFleet: false }));
  }

  private isSurveyDue({ controller, surveyed }: Watch): boolean {
    if (!controller?.install || this.upgrades.some(isInHop)) return false;
    if (!surveyed) return true;
    const isSound = [...controller.findings, ...surveyed.findings].every(({ severity }) => severity === 'Warning');
    return this.clients.clock.now().getTime() - surveyed.at >= SURVEY_MS[isSound ? 'sound' : 'unsound'];
  }

  private async survey(watch: Watch): Promise<void> {
    const { clients, upgrades } = this;
    const cluster = await readInstall(clients.kube, watch.spec, { withFleet: true });
    noteController(watch, cluster);
    if ('code' in cluster) return;
    const now = clients.clock.now();
    const at = now.getTime();
    const earlier = watch.surveyed && at - watch.surveyed.firstAt < FORGET_MS ? watch.surveyed : undefined;
    const survey = await surveyInstall(clients, { cluster, spec: watch.spec, earlier: earlier?.survey });
    clients.helm.forgetRenders();
    const findings = surveyFindings({ cluster, survey, upgrades, now });
    watch.surveyed = { findings, survey, at, firstAt: earlier?.firstAt ?? at };
  }
}

function noteController(watch: Watch, found: Awaited<ReturnType<typeof readInstall>>): void {
  const before = watch.controller?.install?.version;
  if ('code' in found) watch.controller = { findings: [found] };
  else {
    const { version, declaredVersion, deployment } = found.install;
    const install = { version, declaredVersion, deployment: deployment.metadata };
    watch.controller = { install, findings: controllerFindings(found) };
  }
  if (watch.controller.install?.version !== before) delete watch.surveyed;
}

function keyOf({ karpenter: { namespace, releaseName, managedBy }, aws }: Spec): string {
  return JSON.stringify([namespace, releaseName, managedBy, aws]);
}

function runsIn(upgrades: readonly KarpenterUpgrade[]): string[] {
  return upgrades
    .filter((upgrade) => hasEnded(upgrade.status) || isInHop(upgrade))
    .map((upgrade) => {
      const { runId, targetVersion, phase } = upgrade.status;
      return JSON.stringify([upgrade.metadata.uid, runId, targetVersion, isInHop(upgrade) || phase]);
    })
    .sort();
}
