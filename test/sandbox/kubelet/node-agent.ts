import { setTimeout as sleep } from 'node:timers/promises';
import type { V1Node, V1Pod } from '@kubernetes/client-node';
import { type Api, hasStatus } from '../cluster/api.ts';
import { type Host, PodWorker } from './pod-worker.ts';
import { persistently } from './retry.ts';

/**
 * One machine's kubelet. Like a real one it watches only its own Node and pods, so the size of the rest of the
 * cluster costs it nothing. It also does what the control plane does for a machine that is gone.
 */
export class NodeAgent {
  readonly workers = new Map<string | undefined, PodWorker>();
  readonly #api: Api;
  readonly #host: Host;
  readonly #name: string | undefined;
  readonly #watches = new AbortController();
  readonly #registered: Promise<void>;
  #lost = false;

  constructor(host: Host, node: V1Node, bootMs: number) {
    this.#api = host.api;
    this.#host = host;
    this.#name = node.metadata?.name;
    this.#registered = sleep(bootMs)
      .then(() => persistently(() => this.#register(node)))
      .then(() => this.#watch());
  }

  /** The instance was terminated. A finalizer may keep its Node for a while, but not Ready. */
  async powerOff(): Promise<void> {
    await this.#registered;
    this.#losePods();
    const path = `/api/v1/nodes/${this.#name}`;
    const conditions = [
      { type: 'Ready', status: 'Unknown', reason: 'NodeStatusUnknown', lastTransitionTime: new Date() },
    ];
    const markUnknown = () => this.#api.patch(`${path}/status`, { status: { conditions } }, 'strategic-merge');
    await persistently(markUnknown, (error) => hasStatus(error, 404));
    await persistently(() => this.#api.remove(path));
    this.#watches.abort();
    await persistently(() => this.#removeLatePods());
  }

  async #register(node: V1Node): Promise<void> {
    try {
      await this.#api.send('POST', '/api/v1/nodes', { body: node });
    } catch (error) {
      if (!hasStatus(error, 409)) throw error;
      // Karpenter before 0.28 creates the Node itself, and the kubelet then fills it in.
      const path = `/api/v1/nodes/${this.#name}`;
      await this.#api.patch(path, { metadata: node.metadata });
      await this.#api.patch(`${path}/status`, { status: node.status });
    }
  }

  #watch(): void {
    const { signal } = this.#watches;
    const pods = { changed: (pod: V1Pod) => this.#sync(pod), removed: (pod: V1Pod) => this.#forget(pod) };
    void this.#api.follow(this.#podsPath, pods, signal);
    // A kubelet registers only once, so a machine whose Node is deleted is lost to the cluster.
    const node = { changed: () => {}, removed: () => this.#losePods() };
    void this.#api.follow(`/api/v1/nodes?fieldSelector=metadata.name%3D${this.#name}`, node, signal);
  }

  get #podsPath(): string {
    return `/api/v1/pods?fieldSelector=spec.nodeName%3D${this.#name}`;
  }

  #sync(pod: V1Pod): void {
    const worker = this.workers.get(pod.metadata?.uid) ?? new PodWorker(this.#host, pod);
    this.workers.set(pod.metadata?.uid, worker);
    worker.update(pod);
    if (this.#lost) void worker.terminate();
  }

  #forget(pod: V1Pod): void {
    void this.workers.get(pod.metadata?.uid)?.stop();
    this.workers.delete(pod.metadata?.uid);
  }

  #losePods(): void {
    this.#lost = true;
    for (const worker of this.workers.values()) void worker.terminate();
  }

  /** Pods that were bound here just before the watch ended. */
  async #removeLatePods(): Promise<void> {
    for (const pod of await this.#api.list<V1Pod>(this.#podsPath)) this.#sync(pod);
  }
}
