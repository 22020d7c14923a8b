import type { V1Container, V1Pod } from '@kubernetes/client-node';
import { type Api, hasStatus } from '../cluster/api.ts';
import { KarpenterContainer } from './karpenter-container.ts';
import { isKarpenter, type KarpenterRuntime } from './karpenter-runtime.ts';
import type { CrashLoop } from './node-faults.ts';
import { completed, crashed, type ContainerCondition, statusOf } from './pod-status.ts';
import { persistently } from './retry.ts';

/** What a pod has from its machine. */
export interface Host {
  api: Api;
  runtime: KarpenterRuntime;
  crashLoopOf(pod: V1Pod): CrashLoop | undefined;
}

const RESTART_MS = 10_000;

let addressesGiven = 0;

/** Nothing connects to these: traffic to a Service goes through the service proxy. */
function nextAddress(): string {
  const index = ++addressesGiven;
  return `192.168.${(index >> 8) & 255}.${index & 255}`;
}

/** Runs one pod. Only Karpenter's container has a program: any other is Ready at once, or completes if it may. */
export class PodWorker {
  pod: V1Pod;
  readonly karpenter: KarpenterContainer | undefined;
  readonly #api: Api;
  readonly #host: Host;
  readonly #ip = nextAddress();
  readonly #startTime = new Date();
  #writes: Promise<void> = Promise.resolve();
  #terminating = false;
  #stopped = false;
  #restarts = 0;
  #crashing = false;
  #nextCrash: NodeJS.Timeout | undefined;

  constructor(host: Host, pod: V1Pod) {
    const { api, runtime } = host;
    this.#host = host;
    this.pod = pod;
    this.#api = api;
    const container = pod.metadata?.deletionTimestamp ? undefined : pod.spec?.containers.find(isKarpenter);
    const addressed = { ...pod, status: { ...pod.status, podIP: this.#ip } };
    this.karpenter = container && new KarpenterContainer(runtime, addressed, container, () => this.#report());
    this.followFaults();
    if (!this.#crashing) this.#report();
  }

  /** Starts or ends the crashes that its machine's image causes. */
  followFaults(): void {
    clearTimeout(this.#nextCrash);
    const fault = this.#stopped || this.karpenter ? undefined : this.#host.crashLoopOf(this.pod);
    if (fault) {
      const wait = this.#startTime.getTime() + (fault.afterMs ?? 0) - Date.now();
      if (wait > 0) this.#nextCrash = setTimeout(() => this.#crash(), wait);
      else this.#crash();
    } else if (this.#crashing) {
      this.#crashing = false;
      this.#report();
    }
  }

  #crash(): void {
    this.#crashing = true;
    this.#restarts += 1;
    this.#nextCrash = setTimeout(() => this.#crash(), RESTART_MS);
    this.#report();
  }

  /** Whether a Service sends it new connections. */
  get isEndpoint(): boolean {
    return !this.#terminating && Boolean(this.karpenter?.condition.ready);
  }

  update(pod: V1Pod): void {
    this.pod = pod;
    if (pod.metadata?.deletionTimestamp) void this.terminate();
  }

  /** Stops the program, and then removes the pod. */
  async terminate(): Promise<void> {
    if (this.#terminating) return;
    this.#terminating = true;
    await this.stop();
    this.#report();
    const preconditions = { uid: this.pod.metadata?.uid };
    this.#write(() => this.#api.remove(this.#path, { gracePeriodSeconds: 0, preconditions }));
  }

  async stop(): Promise<void> {
    clearTimeout(this.#nextCrash);
    await this.karpenter?.stop();
    this.#stopped = true;
  }

  get #path(): string {
    return `/api/v1/namespaces/${this.pod.metadata?.namespace}/pods/${this.pod.metadata?.name}`;
  }

  #conditionOf({ name }: V1Container): ContainerCondition {
    if (this.#stopped || this.pod.spec?.restartPolicy !== 'Always') return completed(this.#startTime);
    if (name === this.karpenter?.name) return this.karpenter.condition;
    if (this.#crashing) return crashed(this.#startTime, this.#restarts);
    return { state: { running: { startedAt: this.#startTime } }, ready: true, restartCount: this.#restarts };
  }

  #report(): void {
    this.#write(() => {
      const conditionOf = (container: V1Container): ContainerCondition => this.#conditionOf(container);
      const status = statusOf(this.pod, { ip: this.#ip, startTime: this.#startTime, conditionOf });
      const metadata = { uid: this.pod.metadata?.uid };
      return this.#api.patch(`${this.#path}/status`, { metadata, status }, 'strategic-merge');
    });
  }

  #write(write: () => Promise<unknown>): void {
    // These answers mean that the pod is gone, or that another has taken its name.
    const isFinal = (error: unknown): boolean => hasStatus(error, 404, 409, 422);
    this.#writes = this.#writes.then(() => persistently(write, isFinal));
  }
}
