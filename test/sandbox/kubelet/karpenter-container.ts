import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { V1Container, V1Pod } from '@kubernetes/client-node';
import type { ContainerSetup, RunningContainer } from '../contracts.ts';
import type { KarpenterRuntime } from './karpenter-runtime.ts';
import { type ContainerCondition, crashed } from './pod-status.ts';

const PROBE_MS = 100;
// A real kubelet backs off from 10 s to 5 min, which only makes tests slow.
const FIRST_BACKOFF_MS = 1000;
const LONGEST_BACKOFF_MS = 10_000;

/** Keeps one Karpenter container running, as restartPolicy Always does. */
export class KarpenterContainer {
  readonly name: string;
  /** Undefined when no such image exists. */
  readonly version: string | undefined;
  condition: ContainerCondition = {
    state: { waiting: { reason: 'ContainerCreating' } },
    ready: false,
    restartCount: 0,
  };
  readonly #runtime: KarpenterRuntime;
  readonly #onChange: () => void;
  readonly #stopping = new AbortController();
  readonly #connections = new Set<Socket>();
  readonly #finished: Promise<void>;
  #program: RunningContainer | undefined;

  constructor(runtime: KarpenterRuntime, pod: V1Pod, container: V1Container, onChange: () => void) {
    this.name = container.name;
    this.version = runtime.versionOf(container.image ?? '');
    this.#runtime = runtime;
    this.#onChange = onChange;
    this.#finished = this.#keepRunning(pod, container);
  }

  addressOf(port: number): ReturnType<RunningContainer['addressOf']> {
    return this.#program?.addressOf(port);
  }

  /** Ties a connection to the program's life. */
  hold(connection: Socket): void {
    this.#connections.add(connection.on('close', () => this.#connections.delete(connection)));
  }

  dropConnections(): void {
    for (const connection of this.#connections) connection.destroy();
  }

  stop(): Promise<void> {
    this.#stopping.abort();
    return this.#finished;
  }

  async #keepRunning(pod: V1Pod, container: V1Container): Promise<void> {
    const { signal } = this.#stopping;
    if (!this.version) {
      this.condition.state = { waiting: { reason: 'ImagePullBackOff', message: `${container.image}: not found` } };
      return;
    }
    let setup: ContainerSetup | undefined;
    for (let backoff = FIRST_BACKOFF_MS; !signal.aborted; backoff = Math.min(2 * backoff, LONGEST_BACKOFF_MS)) {
      try {
        const fresh = await this.#runtime.prepare(pod, container, this.version);
        // EKS binds the role when the pod is created, so a restart does not pick up a new one.
        setup = { ...fresh, roleArn: (setup ?? fresh).roleArn };
        await this.#runOnce(setup);
      } catch (error) {
        this.#set({ state: { waiting: { reason: 'CreateContainerConfigError', message: (error as Error).message } } });
      }
      await sleep(backoff, undefined, { signal }).catch(() => {});
    }
  }

  async #runOnce(setup: ContainerSetup): Promise<void> {
    const startedAt = new Date();
    const restartCount = this.condition.restartCount + (this.condition.lastState ? 1 : 0);
    let message: string | undefined;
    try {
      this.#program = await this.#runtime.start(setup);
      this.#set({ state: { running: { startedAt } }, restartCount });
      message = await this.#probeUntilExit(this.#program, setup.version);
    } catch (error) {
      message = (error as Error).message;
      setup.log(message);
    }
    const program = this.#program;
    this.#program = undefined;
    await program?.stop();
    this.dropConnections();
    if (message === undefined) return;
    this.#set(crashed(startedAt, restartCount, message));
  }

  /** Resolves with the program's last words, or with nothing when it is being stopped. */
  async #probeUntilExit(program: RunningContainer, version: string): Promise<string | undefined> {
    let lastWords: string | undefined;
    void program.exited.then((line) => (lastWords = line));
    while (!this.#stopping.signal.aborted) {
      if (lastWords !== undefined) return lastWords;
      if (this.#runtime.crashing.has(version)) throw new Error(`panic: ${version} was told to crash`);
      if (program.isReady() !== this.condition.ready) this.#set({ ready: !this.condition.ready });
      await sleep(PROBE_MS);
    }
    return undefined;
  }

  #set(change: Partial<ContainerCondition>): void {
    this.condition = { ...this.condition, ...change };
    this.#onChange();
  }
}
