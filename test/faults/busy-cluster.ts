// Upgrades amid noise. A healthy run must succeed, a planted fault must be caught, and neither may cost a protection.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect } from '@jest/globals';
import { driftedPools, listStored } from '../real/cluster.ts';
import { versionOfImage } from '../sandbox/charts/index.ts';
import { Api } from '../sandbox/cluster/api.ts';
import { PROJECT_ROOT } from '../sandbox/layout.ts';
import type { SandboxRequest } from '../sandbox/options.ts';
import type { Sandbox } from '../support/sandbox.ts';
import { AT_REST, conditionOf, startScene, type Scene, type Status } from '../support/upgrade.ts';
import { report, tally } from './campaign.ts';
import { CONTROLLER } from './invariants.ts';
import { addSteadyPool, DO_NOT_DISRUPT, GUARDED, KARPENTER_NODES, Noise, POOL, STEADY } from './noise.ts';

export const BUSY_RUN_MS = 1_500_000;

const HELD_BY = 'karpenter-upgrade.dev/held-by';
const LOGS = join(PROJECT_ROOT, '.cache', 'faults');
// The same for healthy runs and planted faults, so that neither passes by a patience that the other lacks.
const VERIFY = { soak: '12s', failAfter: '30s', timeout: '2m' };

export interface BusyRun {
  seed: number;
  from: string;
  to: string;
  /** The mean time between two events. */
  pauseMs?: number;
  /** For a run that moves the nodes too. */
  move?: Move;
}

export interface Move {
  name: string;
  spec: object;
  /** A pool whose nodes must be seen held. */
  holds: string;
  /** Does what the run asks of a person. It is called at each look. */
  attend?(sandbox: Sandbox, status: Status, noise: Noise): Promise<unknown>;
  expectMoved(sandbox: Sandbox): Promise<void>;
}

/** A fault that comes with the new release, and goes with it. */
export interface PlantedFault {
  name: string;
  /** Matches the reason and the message with which the run must stop. */
  reason: RegExp;
  /** Called before the run, whenever the Deployment names another release, and at each step. */
  plant(sandbox: Sandbox, now: { release: string; isDeployed: boolean; step?: string }): Promise<unknown>;
  /** It must be caught before any node is held. */
  isCaughtByCanary?: boolean;
  /** Its nodes must stay held, so the sandbox is of no use afterwards. */
  driftsNodes?: boolean;
}

export const CRASH_LOOP: PlantedFault = {
  name: 'crash-loops',
  reason: /^Controller(Crashing|Restarted) /,
  plant: (sandbox, { release }) => sandbox.crashLoop(release),
};

export const CANNOT_LAUNCH: PlantedFault = {
  name: 'cannot launch',
  reason: /not authorized.*service control policy/s,
  plant: (sandbox, { isDeployed }) => sandbox.aws.setFaults({ scpDeniesLaunches: isDeployed }),
};

export const WEBHOOK_HANGS: PlantedFault = {
  name: 'has a webhook that hangs',
  reason: /webhook|Conversion does not work/i,
  plant: (sandbox, { release }) => sandbox.hangWebhook(release),
};

/** As a release would that hashes the same pools differently. */
export const DRIFTS_FLEET: PlantedFault = {
  name: 'drifts the fleet',
  reason: /^NodesDrifted /,
  driftsNodes: true,
  async plant(sandbox, { step }) {
    if (step !== 'Soak') return;
    const metadata = { annotations: { 'karpenter.sh/nodepool-hash': 'another' } };
    for (const claim of await listStored(sandbox, 'nodeclaims')) {
      if (claim.metadata.deletionTimestamp || !claim.status?.nodeName) continue;
      await sandbox.patch(`/apis/karpenter.sh/v1/nodeclaims/${claim.metadata.name}`, { metadata });
    }
  },
};

/** Sees every version of every node. `stop` resolves with each protection that was lost. */
function watchProtections(sandbox: Sandbox, noise: Noise, heldPool = STEADY, mustHold = true) {
  const api = new Api(sandbox.api);
  const ended = new AbortController();
  const seen: Status[] = [];
  const follower = {
    changed: ({ metadata }: Status) => seen.push(metadata),
    removed: ({ metadata }: Status) => seen.push({ ...metadata, deletionTimestamp: 'done' }),
  };
  void api.follow(KARPENTER_NODES, follower, ended.signal);
  const mustBeProtected = ({ uid, labels, resourceVersion }: Status) =>
    (labels[POOL] === GUARDED && 'karpenter.sh/registered' in labels) ||
    Number(resourceVersion) >= (noise.annotated.get(uid) ?? Infinity);
  const lossesIn = (node: Status) => [
    mustBeProtected(node) && node.annotations?.[DO_NOT_DISRUPT] !== 'true' && `${node.name} lost its annotation`,
    [STEADY, GUARDED].includes(node.labels[POOL]) &&
      node.deletionTimestamp &&
      !noise.removed.has(node.uid) &&
      `${node.name} of ${node.labels[POOL]} was deleted, ${'karpenter.sh/registered' in node.labels ? 'after' : 'before'} it registered`,
  ];
  return () => {
    ended.abort();
    api.close();
    const wasHeld = seen.some(({ labels }) => labels[POOL] === heldPool && HELD_BY in labels);
    return [
      ...new Set(
        [
          ...seen.flatMap(lossesIn),
          wasHeld !== mustHold && `${wasHeld ? 'a' : 'no'} node of ${heldPool} was held`,
        ].filter(Boolean),
      ),
    ];
  };
}

/** Holds, and annotations that nobody asked for, which would keep a node for ever. */
async function marksLeft(sandbox: Sandbox, noise: Noise): Promise<string[]> {
  const nodes = (await sandbox.list(KARPENTER_NODES)).map(({ metadata }) => metadata);
  const isOwn = ({ uid, labels }: Status) => labels[POOL] === GUARDED || noise.annotated.has(uid);
  return nodes
    .filter((node) => HELD_BY in node.labels || (node.annotations?.[DO_NOT_DISRUPT] && !isOwn(node)))
    .map(({ labels }) => labels[POOL]);
}

/** Applies the resource, and makes noise from its first step until it comes to rest. */
async function upgradeAmid(noise: Noise, scene: Scene, run: BusyRun, fault?: PlantedFault): Promise<Status> {
  const { sandbox, upgrade } = scene;
  const ended = new AbortController();
  let noisy: Promise<void> | undefined;
  let planted = '';
  const plant = async (step?: string) => {
    const { image } = (await sandbox.get(CONTROLLER)).spec.template.spec.containers[0];
    const now = { release: run.to, isDeployed: versionOfImage(image) === run.to, step };
    if (JSON.stringify(now) !== planted) await fault?.plant(sandbox, now);
    planted = JSON.stringify(now);
  };
  const isAtRest = async () => {
    const { status } = await upgrade.read();
    if (fault) await plant(status?.currentStep);
    // Drift before the first step is a risk that preflight rightly asks about.
    if (status?.phase === 'Running') noisy ??= noise.run(run.pauseMs ?? 1000, ended.signal);
    if (status?.phase) await run.move?.attend?.(sandbox, status, noise);
    return AT_REST.includes(status?.phase) && status;
  };
  if (fault) await plant();
  await upgrade.apply({ targetVersion: run.to, verify: VERIFY, ...run.move?.spec });
  try {
    return await sandbox.waitFor('the run to end', isAtRest, { timeoutMs: BUSY_RUN_MS - 300_000, intervalMs: 500 });
  } finally {
    ended.abort();
    await noisy;
  }
}

async function expectOutcome({ sandbox }: Scene, noise: Noise, status: Status, run: BusyRun, fault?: PlantedFault) {
  const { phase, currentVersion, message } = status;
  const expected = fault ? ['RolledBack', run.from] : ['Succeeded', run.to];
  if (phase !== expected[0]) throw new Error(`Expected ${expected[0]}, but it is ${phase}: ${message}`);
  expect([phase, currentVersion]).toEqual(expected);
  if (fault) expect(`${conditionOf(status, 'Stalled').reason} ${message}`).toMatch(fault.reason);
  if (fault?.driftsNodes) return expect(await marksLeft(sandbox, noise)).toContain(STEADY);
  expect(await marksLeft(sandbox, noise)).toEqual([]);
  expect(await driftedPools(sandbox)).not.toContain(STEADY);
  if (fault) return;
  await run.move?.expectMoved(sandbox);
  expect(Object.keys(noise.kinds).filter((kind) => !noise.made.includes(kind))).toEqual([]);
  const probes = status.steps.filter(({ name }: Status) => name === 'Probe');
  expect(probes.map((step: Status) => step.message)).toEqual(probes.map(() => expect.stringContaining('became Ready')));
}

/** Returns a function that makes one run. A run takes over the sandbox of the last, if that ended well where it starts. */
export function busyCluster(request: SandboxRequest = {}) {
  let scene: Scene | undefined;
  let fitFor: string | undefined;
  afterAll(() => scene?.stop());

  async function sceneAt(from: string): Promise<Scene> {
    const isFit = fitFor === from;
    fitFor = undefined;
    if (scene && isFit) return (await scene.upgrade.remove(), scene);
    await scene?.stop();
    scene = await startScene({ ...request, from, nodes: 1 });
    await addSteadyPool(scene.sandbox);
    return scene;
  }

  return async (run: BusyRun, fault?: PlantedFault): Promise<Sandbox> => {
    const title = `busy cluster ${run.from} to ${run.move?.name ?? run.to} seed ${run.seed}${fault ? `, which ${fault.name}` : ''}`;
    const startedAt = Date.now();
    const current = await sceneAt(run.from);
    const { sandbox, operator } = current;
    const noise = new Noise(sandbox, run.seed);
    await noise.prepare();
    const stopWatching = watchProtections(sandbox, noise, run.move?.holds, !fault?.isCaughtByCanary);
    const logged = operator.logs().length;
    try {
      const status = await upgradeAmid(noise, current, run, fault);
      const seconds = Math.round((Date.now() - startedAt) / 1000);
      report(
        `${title}: ${status.phase} in ${seconds} s, amid ${noise.made.length} events${fault ? `. ${status.message}` : ''}`,
      );
      await expectOutcome(current, noise, status, run, fault);
      expect(stopWatching()).toEqual([]);
    } finally {
      stopWatching();
      mkdirSync(LOGS, { recursive: true });
      const lines = [JSON.stringify(tally(noise.made)), ...noise.log, operator.logs().slice(logged)];
      writeFileSync(join(LOGS, `${title.replace(/[^\w.]+/g, '-')}.log`), lines.join('\n'));
    }
    await Promise.all([
      sandbox.crashLoop(run.to, false),
      sandbox.hangWebhook(run.to, false),
      sandbox.setNodeFaults({}),
    ]);
    if (!fault?.driftsNodes) fitFor = fault ? run.from : run.to;
    return sandbox;
  };
}
