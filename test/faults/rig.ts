// A sandbox whose operators are tapped: it keeps a journal of their writes, and lets a test decide the fate of each.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { hasStatus } from '../sandbox/cluster/api.ts';
import { PROJECT_ROOT } from '../sandbox/layout.ts';
import { operatorWrites } from '../support/aws.ts';
import { startSandbox, waitFor } from '../support/sandbox.ts';
import { conditionOf, upgradeIn, type Status } from '../support/upgrade.ts';
import { contentOf, readEndState, type EndState } from './end-state.ts';
import { CONTROLLER, watchInvariants } from './invariants.ts';
import type { Exchange, Reply } from './proxy.ts';
import type { Route } from './routes.ts';
import { startTappedOperator, type LaunchOptions, type Server, type TappedOperator } from './tapped-operator.ts';
import { WriteNames, type Write } from './writes.ts';

export interface Entry extends Write {
  operator: TappedOperator;
  fault?: string;
  /** Absent if the write never reached the server. */
  status?: number;
  effective?: boolean;
}

/** A write that the proxy holds. */
export interface Attempt {
  write: Entry;
  exchange: Exchange;
  /** Lets the server have it. The client is not answered yet. */
  perform(): Promise<Reply>;
}

export interface Outcome extends EndState {
  journal: Entry[];
}

export const letThrough = async ({ exchange, perform }: Attempt) => exchange.answer(await perform());

const STALL_MS = 240_000;
// Less than the operator's time-out for the request that is held.
const SPARE_LIFE_MS = 60_000;
const LOGS = join(PROJECT_ROOT, '.cache', 'faults');

export class Rig {
  readonly journal: Entry[] = [];
  readonly operators: TappedOperator[] = [];
  readonly sandbox;
  readonly upgrade;
  onWrite: (attempt: Attempt) => Promise<void> = letThrough;
  /** Gives the answer to a read in the server's place, or nothing. */
  onRead: (server: Server) => Reply | undefined = () => undefined;
  /** Phases that fail the test at once. */
  badPhases = ['Failed', 'RolledBack', 'Blocked'];
  readonly #route: Route;
  readonly #names = new WriteNames();
  readonly #violations = new Set<string>();
  readonly #invariants;
  #firstCopy: object | undefined;
  #writesInHand = 0;
  #hasMovedControlPlane = false;
  #spare: { operator: TappedOperator; begin(): void; since: number } | undefined;

  private constructor(sandbox: Awaited<ReturnType<typeof startSandbox>>, route: Route) {
    this.sandbox = sandbox;
    this.upgrade = upgradeIn(sandbox);
    this.#route = route;
    if (route.nodeFaults) this.badPhases = ['Failed', 'Succeeded', 'Blocked'];
    this.#invariants = watchInvariants(sandbox, route, (what) => this.violated(what));
  }

  /** Gives `use` a fresh rig. The journal and the operators' logs stay in .cache/faults, under the title. */
  static async with<T>(title: string, route: Route, use: (rig: Rig) => Promise<T>): Promise<T> {
    const rig = new Rig(await startSandbox(route.sandbox), route);
    try {
      if (route.nodeFaults) await rig.sandbox.setNodeFaults(route.nodeFaults);
      return await use(rig);
    } finally {
      await rig.#stop(title);
    }
  }

  get operator(): TappedOperator {
    return this.operators.at(-1)!;
  }

  violated(what: string): void {
    this.#violations.add(`At ${this.#names.position}: ${what}`);
  }

  async launch(options: LaunchOptions = {}): Promise<TappedOperator> {
    this.operators.push(await this.#start(options));
    return this.operator;
  }

  /** Launches the successor of a killed operator. Loading is half the cost of a crash, so the next one loads now. */
  async relaunch(): Promise<void> {
    const spare = this.#spare;
    if (spare && Date.now() - spare.since < SPARE_LIFE_MS) {
      this.operators.push(spare.operator);
      spare.begin();
    } else {
      await spare?.operator.dispose();
      await this.launch();
    }
    const { promise: mayBegin, resolve: begin } = Promise.withResolvers<void>();
    this.#spare = { operator: await this.#start({ mayBegin }), begin, since: Date.now() };
  }

  async #start(options: LaunchOptions): Promise<TappedOperator> {
    const operator: TappedOperator = await startTappedOperator(
      this.sandbox,
      {
        read: (exchange, server) => this.#read(exchange, server),
        write: (exchange, server) => this.#write(exchange, server, operator),
      },
      options,
    );
    return operator;
  }

  async applyResource(): Promise<void> {
    const applied = await this.upgrade.apply(this.#route.spec);
    this.#firstCopy ??= applied;
  }

  /** Tells the operator that the resource is gone, then shows it the oldest copy. It should only look again. */
  sendStaleEvents(): void {
    this.operator.sendWatchEvents(['DELETED', 'ADDED'].map((type) => ({ type, object: this.#firstCopy })));
  }

  /** Waits for as long as writes keep coming, and fails at once on a violation or an unexpected phase. */
  async until(what: string, isReached: (resource: Status) => unknown) {
    let progress = { writes: 0, at: Date.now() };
    for (; ; await sleep(400)) {
      const resource = await this.upgrade.read().catch(() => undefined);
      if (this.#violations.size > 0) throw new Error([...this.#violations].join('\n'));
      if (resource && this.#writesInHand === 0 && (await isReached(resource))) return resource;
      const writes = this.journal.filter(({ ledger }) => ledger !== 'status').length;
      if (writes > progress.writes) progress = { writes, at: Date.now() };
      const { phase, message } = resource?.status ?? {};
      const { kubernetes } = this.#route;
      if (kubernetes && resource?.status.pendingChange && !this.#hasMovedControlPlane) {
        this.#hasMovedControlPlane = true;
        await this.sandbox.setKubernetes(kubernetes);
      }
      // A blocked run would look again only after a minute.
      if (phase === 'Blocked') this.sendStaleEvents();
      if (this.badPhases.includes(phase) || Date.now() - progress.at > STALL_MS) {
        const fault = this.journal.findLast((entry) => entry.fault);
        throw new Error(`Never saw ${what}. ${phase}: ${message}\nLast fault: ${fault?.fault} at ${fault?.key}`);
      }
    }
  }

  /** Returns once the operator has begun and ended a few more passes. */
  async settle(): Promise<void> {
    const { state } = this.operator;
    const enough = state.passes + 3;
    await waitFor('more passes', () => (this.sendStaleEvents(), state.passes >= enough || state.isKilled));
  }

  /** Waits for success and the verdict on health, stops the faults, and sees that neither this operator nor a new one writes any more. */
  async finish(): Promise<Outcome> {
    const end = this.#route.nodeFaults ? 'RolledBack' : 'Succeeded';
    const hasSucceeded = ({ status, metadata }: Status) =>
      status.phase === end && !metadata.finalizers && conditionOf(status, 'Healthy').status !== 'Unknown';
    await this.until('success', hasSucceeded);
    // The Events of the last status may still be on their way, and may still meet a fault.
    await this.settle();
    await this.until('success', hasSucceeded);
    [this.onWrite, this.onRead] = [letThrough, () => undefined];

    const written = this.journal.length;
    await this.settle();
    await this.operator.dispose();
    await this.launch();
    await waitFor('a check of its own', () => this.operator.logs().includes("Checked Karpenter's health"));
    await this.settle();
    for (const { key } of this.journal.slice(written)) this.violated(`a write after the end: ${key}`);
    await this.#invariants.checkRights();
    const state = await readEndState(this.sandbox);
    for (const leftover of state.leftovers) this.violated(`left behind: ${leftover}`);
    await this.until('success', hasSucceeded);
    return { ...state, journal: this.journal };
  }

  async #read(exchange: Exchange, server: Server): Promise<void> {
    const reply = this.onRead(server) ?? (await exchange.forward());
    // A stack changes policies in its own time, and this is how the operator follows it.
    if (exchange.body.includes('Action=DescribeStacks')) await this.#checkRights();
    exchange.answer(reply);
  }

  async #write(exchange: Exchange, server: Server, operator: TappedOperator): Promise<void> {
    this.#writesInHand += 1;
    try {
      const write = {
        ...(server === 'aws' ? this.#names.ofAws(exchange) : this.#names.ofKubernetes(exchange)),
        operator,
      };
      this.journal.push(write);
      await this.onWrite({ write, exchange, perform: () => this.#perform(write, exchange, server) });
    } catch (error) {
      if (!isNetworkError(error)) this.violated(`the test itself failed: ${(error as Error).stack}`);
      exchange.drop();
    } finally {
      this.#writesInHand -= 1;
    }
  }

  async #perform(write: Entry, exchange: Exchange, server: Server): Promise<Reply> {
    const isCompared = server === 'kubernetes' && write.ledger === 'change' && write.method !== 'POST';
    const before = isCompared && (await this.#look(write.path));
    const reply = await exchange.forward();
    write.status = reply.status;
    if (reply.status >= 300) return reply;
    write.taken?.();
    write.effective =
      server === 'aws'
        ? operatorWrites(await this.sandbox.aws.calls()).at(-1)!.effective
        : !isCompared || !isDeepStrictEqual(before, await this.#look(write.path));
    if (server === 'aws' || write.path === CONTROLLER) await this.#checkRights();
    return reply;
  }

  async #look(path: string): Promise<unknown> {
    const object = await this.sandbox.get(path);
    return object && (path.endsWith('/status') ? object.status : contentOf(object));
  }

  #checkRights(): Promise<void> {
    return this.#invariants.checkRights().catch((error) => {
      if (!isNetworkError(error)) this.violated(`the rights could not be checked: ${error.stack}`);
    });
  }

  async #stop(title: string): Promise<void> {
    this.#invariants.stop();
    this.onWrite = async ({ exchange }) => exchange.drop();
    await Promise.all([...this.operators, this.#spare?.operator].map((operator) => operator?.dispose()));
    const lines = this.operators.flatMap((operator, index) => [
      `== operator ${index + 1}`,
      ...this.journal
        .filter((entry) => entry.operator === operator)
        .map(({ key, status, effective, fault }) => [key, status, effective === false && 'idle', fault])
        .map((parts) => parts.filter(Boolean).join(' | ')),
      operator.logs(),
    ]);
    mkdirSync(LOGS, { recursive: true });
    writeFileSync(join(LOGS, `${title.replace(/[^\w.]+/g, '-')}.log`), lines.join('\n'));
    await this.sandbox.stop();
  }
}

/** As while the API server restarts. */
function isNetworkError(error: unknown): boolean {
  return hasStatus(error, 429, 503) || /^E(CONN|PIPE)/.test((error as NodeJS.ErrnoException).code ?? '');
}
