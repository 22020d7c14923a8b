// What goes on in a living cluster while Karpenter is upgraded. None of it is the upgrade's doing.
import { setTimeout as sleep } from 'node:timers/promises';
import { listStored, hasCondition } from '../real/cluster.ts';
import { CRDS } from '../support/runbook.ts';
import type { Sandbox } from '../support/sandbox.ts';
import type { Status } from '../support/upgrade.ts';
import { lot } from './seeded.ts';

export const POOL = 'karpenter.sh/nodepool';
export const DO_NOT_DISRUPT = 'karpenter.sh/do-not-disrupt';
export const KARPENTER_NODES = `/api/v1/nodes?labelSelector=${encodeURIComponent(`${POOL},!karpenter-upgrade.dev/probe`)}`;
/** Its image is pinned and nobody edits it, so only the upgrade could make its node drift or go. */
export const STEADY = 'steady';
/** Its template has do-not-disrupt. */
export const GUARDED = 'guarded';
const BURST = 'burst';

const PODS = '/api/v1/namespaces/default/pods';
const PROTECTED = { [DO_NOT_DISRUPT]: 'true' };
const TRANSIENT_ERRORS = ['InternalError', 'RequestLimitExceeded', 'Unavailable', 'InsufficientInstanceCapacity'];
const DENIED_CLAIM_MS = 4000;
const MOST_VISITORS = 6;
const MOST_ADDED_POOLS = 5;

const isLasting = (pool: string) => ['default', STEADY].includes(pool);
const poolOf = ({ metadata }: Status): string => metadata.labels[POOL];

/** At the version that is stored just now, which changes in mid-run. */
async function pathOf(sandbox: Sandbox, plural: string, group = 'karpenter.sh'): Promise<string> {
  const { spec } = await sandbox.get(`${CRDS}/${plural}.${group}`);
  return `/apis/${group}/${spec.versions.find((one: Status) => one.storage).name}/${plural}`;
}

const classesIn = (sandbox: Sandbox) => pathOf(sandbox, 'ec2nodeclasses', 'karpenter.k8s.aws');

async function addCopyOfDefault(sandbox: Sandbox, path: string, name: string, edit: (spec: Status) => unknown) {
  const { apiVersion, kind, spec } = await sandbox.get(`${path}/default`);
  edit(spec);
  await sandbox.apply({ apiVersion, kind, metadata: { name }, spec });
}

async function addPool(sandbox: Sandbox, name: string, nodeClass: string, metadata?: object) {
  await addCopyOfDefault(sandbox, await pathOf(sandbox, 'nodepools'), name, ({ template }) => {
    Object.assign(template.spec, { taints: [{ key: name, effect: 'NoSchedule' }] }).nodeClassRef.name = nodeClass;
    template.metadata = metadata;
  });
}

/** Each such pod needs a node of its own. */
function addPod(sandbox: Sandbox, pool: string) {
  const containers = [{ name: 'main', image: 'pause' }];
  const apart = { labelSelector: { matchLabels: { pool } }, topologyKey: 'kubernetes.io/hostname' };
  const affinity = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [apart] } };
  const tolerations = [{ key: pool, operator: 'Exists' }];
  return sandbox.post(PODS, {
    metadata: { generateName: `${pool}-`, labels: { pool, ...(pool !== STEADY && { visitor: 'true' }) } },
    spec: { nodeSelector: { [POOL]: pool }, affinity, tolerations, containers, terminationGracePeriodSeconds: 0 },
  });
}

const visitorsOf = (sandbox: Sandbox) => sandbox.list(`${PODS}?labelSelector=visitor`);

/** Once for a sandbox. */
export async function addSteadyPool(sandbox: Sandbox): Promise<void> {
  const classes = await classesIn(sandbox);
  const pinned = { amiFamily: 'AL2', amiSelectorTerms: [{ id: 'ami-0123456789abcdef0' }] };
  await addCopyOfDefault(sandbox, classes, STEADY, (spec) => Object.assign(spec, pinned));
  await addCopyOfDefault(sandbox, classes, BURST, () => undefined);
  await addPool(sandbox, STEADY, STEADY);
  await addPod(sandbox, STEADY);
}

/** Takes away what an earlier run's noise made, and lets Karpenter replace what it made drift. */
async function tidyUp(sandbox: Sandbox): Promise<void> {
  await sandbox.aws.clearFaults();
  await sandbox.remove(`${PODS}?labelSelector=visitor`);
  const [pools, claims] = [await pathOf(sandbox, 'nodepools'), await pathOf(sandbox, 'nodeclaims')];
  await sandbox.waitFor('the cluster to calm down', async () => {
    const [allPools, allClaims] = [await sandbox.list(pools), await sandbox.list(claims)];
    const gone = [
      ...allPools.filter(({ metadata }) => !isLasting(metadata.name)).map((one) => `${pools}/${one.metadata.name}`),
      ...allClaims.filter((claim) => !isLasting(poolOf(claim))).map((one) => `${claims}/${one.metadata.name}`),
    ];
    for (const path of gone) await sandbox.remove(path);
    const drifted = allClaims.filter((claim) => hasCondition(claim, 'Drifted')).map(({ metadata }) => metadata.name);
    if (gone.length + drifted.length > 0) throw new Error(`Still there: ${[...gone, ...drifted].join(', ')}`);
    return true;
  });
}

let imagesReleased = 0;

export class Noise {
  /** Each thing that was done, in order, and each that the cluster refused. */
  readonly log: string[] = [];
  /** The names of the kinds of noise that were made. */
  readonly made: string[] = [];
  /** Nodes that the noise itself deleted, by uid. */
  readonly removed = new Set<string>();
  /** Nodes that a user annotated, by uid, with the version of the node from which on it has the annotation. */
  readonly annotated = new Map<string, number>();
  readonly #sandbox: Sandbox;
  readonly #seed: number;
  /** Pools that have never been able to launch. */
  readonly #denied: string[] = [];
  #draws = 0;
  #addedPools = 0;

  /** Each resolves with what it did, or with nothing if there was nothing to do it to. */
  readonly kinds: Record<string, () => Promise<string | undefined>> = {
    'a node joins': () => this.#join(BURST),
    'a protected node joins': () => this.#join(GUARDED),
    'a node leaves': () => this.#leave(),
    'a user protects a node': () => this.#protect(),
    'launches fail for a moment': () => this.#failLaunches(),
    'an image is released': async () => {
      // Its name must sort after those of the releases that the sandbox starts with.
      const release = `v${20990101 + imagesReleased++}`;
      await this.#sandbox.aws.releaseImage(release, { createdAt: new Date().toISOString() });
      return release;
    },
    'a pool is added': () => this.#addPool(),
    'a pool or class is edited': () => this.#edit(),
  };

  constructor(sandbox: Sandbox, seed: number) {
    this.#sandbox = sandbox;
    this.#seed = seed;
  }

  /** The cluster before the run: a node in each pool and, for half the seeds, a pool that cannot launch. */
  async prepare(): Promise<void> {
    const sandbox = this.#sandbox;
    await tidyUp(sandbox);
    await addPool(sandbox, BURST, BURST);
    await addPool(sandbox, GUARDED, 'default', { annotations: PROTECTED });
    for (const pool of [BURST, BURST, GUARDED]) await addPod(sandbox, pool);
    await sandbox.waitFor('a node for each pod', async () =>
      (await sandbox.list(PODS)).every(({ status }) => status.phase === 'Running'),
    );
    if (this.#pick([true, false])) return;
    await this.#addDeniedPool('denied');
    await sandbox.waitFor('a failed launch', async () =>
      JSON.stringify(await listStored(sandbox, 'nodeclaims')).includes('UnauthorizedOperation'),
    );
  }

  /** Round after round of every kind, each round in another order, until the signal aborts. */
  async run(pauseMs: number, signal: AbortSignal): Promise<void> {
    for (let left: string[] = []; !signal.aborted; await sleep(pauseMs * this.#pick([0.5, 1, 1.5]))) {
      if (left.length === 0) left = Object.keys(this.kinds);
      const kind = this.#pick(left);
      left = left.filter((other) => other !== kind);
      try {
        const what = await this.kinds[kind]!();
        if (what) this.made.push(kind);
        this.log.push(`${new Date().toISOString()} ${kind}: ${what ?? 'nothing to do'}`);
      } catch (error) {
        // Users' writes fail too while a webhook is away or the CRDs change.
        this.log.push(`${new Date().toISOString()} ${kind}: refused, ${(error as Error).message}`);
      }
    }
  }

  #pick<T>(choices: T[]): T {
    return choices[Math.floor(lot(`busy ${this.#seed} ${this.#draws++}`) * choices.length)]!;
  }

  async #nodesOf(...pools: string[]): Promise<Status[]> {
    const nodes = await this.#sandbox.list(KARPENTER_NODES);
    return nodes.filter((node) => pools.includes(poolOf(node)) && !node.metadata.deletionTimestamp);
  }

  async #join(pool: string): Promise<string> {
    const visitors = await visitorsOf(this.#sandbox);
    if (visitors.filter(({ spec }) => [BURST, GUARDED].includes(spec.nodeSelector[POOL])).length >= MOST_VISITORS)
      await this.#leave();
    const { metadata } = await addPod(this.#sandbox, pool);
    await this.#expireDeniedClaims();
    return metadata.name;
  }

  /** No node joins while one of these is there. Karpenter deletes them too, but only after 5 or 15 minutes. */
  async #expireDeniedClaims(): Promise<void> {
    const claims = await pathOf(this.#sandbox, 'nodeclaims');
    for (const claim of await this.#sandbox.list(claims)) {
      const isOld = Date.now() - Date.parse(claim.metadata.creationTimestamp) > DENIED_CLAIM_MS;
      if (isOld && this.#denied.includes(poolOf(claim))) await this.#sandbox.remove(`${claims}/${claim.metadata.name}`);
    }
  }

  /** As after a spot interruption, which no hold stops. */
  async #leave(): Promise<string | undefined> {
    const nodes = await this.#nodesOf(BURST, GUARDED);
    const { metadata } = this.#pick(nodes.filter((node) => node.metadata.finalizers)) ?? {};
    if (!metadata) return undefined;
    this.removed.add(metadata.uid);
    await this.#sandbox.remove(`/api/v1/nodes/${metadata.name}`);
    return metadata.name;
  }

  async #protect(): Promise<string | undefined> {
    const { name, uid } = this.#pick(await this.#nodesOf(BURST))?.metadata ?? {};
    if (!name) return undefined;
    const node = { apiVersion: 'v1', kind: 'Node', metadata: { name, uid, annotations: PROTECTED } };
    const { metadata } = await this.#sandbox.apply(node);
    if (!this.annotated.has(uid)) this.annotated.set(uid, Number(metadata.resourceVersion));
    return name;
  }

  #setLaunchErrors(...transient: { code: string; times: number }[]): Promise<void> {
    const lasting = this.#denied.map((pool) => ({ code: 'UnauthorizedOperation', pool }));
    return this.#sandbox.aws.setFaults({ launchErrors: [...lasting, ...transient] });
  }

  /** The errors are used up by whichever launches come next, the probe's included. */
  async #failLaunches(): Promise<string> {
    const error = { code: this.#pick(TRANSIENT_ERRORS), times: this.#pick([1, 2, 3]) };
    await this.#setLaunchErrors(error);
    await this.#join(BURST);
    return `${error.times} of ${error.code}`;
  }

  async #addDeniedPool(name: string): Promise<void> {
    this.#denied.push(name);
    await this.#setLaunchErrors();
    await addPool(this.#sandbox, name, 'default');
    await addPod(this.#sandbox, name);
  }

  async #addPool(): Promise<string | undefined> {
    if (this.#addedPools >= MOST_ADDED_POOLS) return undefined;
    const sort = this.#pick(['sound', 'mistyped', 'denied']);
    const name = `${sort}-${this.#addedPools}`;
    if (sort === 'denied') await this.#addDeniedPool(name);
    else await addPool(this.#sandbox, name, sort === 'sound' ? 'default' : 'defualt');
    this.#addedPools += 1;
    return name;
  }

  /** All but the limit make nodes drift. */
  async #edit(): Promise<string> {
    const [pools, classes] = [await pathOf(this.#sandbox, 'nodepools'), await classesIn(this.#sandbox)];
    const value = String(1000 + this.#draws);
    const [path, spec] = this.#pick<[string, object]>([
      [`${pools}/${BURST}`, { limits: { cpu: value } }],
      [`${pools}/${BURST}`, { template: { metadata: { labels: { revision: value } } } }],
      [`${pools}/${GUARDED}`, { template: { metadata: { labels: { revision: value } } } }],
      [`${classes}/${BURST}`, { tags: { revision: value } }],
    ]);
    await this.#sandbox.patch(path, { spec });
    return `${path} ${JSON.stringify(spec)}`;
  }
}
