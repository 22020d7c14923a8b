import { z } from 'zod';
import { Problem, Refusal } from '../../api/problem.ts';
import type { KubeClient } from '../../clients/kube/client.ts';
import { KUBELET_ANNOTATION, planKubeletMove, type KubeletMove } from '../../karpenter/conversion/index.ts';
import { classNameOf, nameOf } from '../../karpenter/conversion/names.ts';
import { NODE_POOL } from '../../karpenter/names.ts';
import { isTerraform, ownerOf } from '../../karpenter/ownership.ts';
import { lastOfEra } from '../../karpenter/releases.ts';
import { isObject } from '../../lib/json.ts';
import { readCrds } from '../../observe/crds.ts';
import { listConfigObjects, readClaims, type Claim, type ConfigObject } from '../../observe/objects.ts';
import { isAccepted } from '../acceptance.ts';
import { readController, readInstall } from '../controller/release.ts';
import { nodeNamesOf } from '../findings.ts';
import { awaitPoolChange, type Write } from '../handoff/pool-change.ts';
import { inspectStray, noticeCrdsAhead } from '../handoff/off-route-version.ts';
import { expectDriftIn, repointedPools } from '../nodes/drift.ts';
import { defineStep, DONE, toDo, type Inspection, type StepContext } from '../step.ts';
import { readBaseline } from '../verify/baseline.ts';
import { kubeletSettingsUnmovable, splitFinding } from './checks/node-class-split.ts';
import { kubeletWritesDue, V1_CLASSES, V1_POOLS } from './kubelet-writes.ts';

interface Remaining extends KubeletMove {
  live: { pools: ConfigObject[]; classes: ConfigObject[]; claims: Claim[] };
}

async function readRemaining(kube: KubeClient): Promise<Remaining> {
  const [pools, classes] = await Promise.all([listConfigObjects(kube, V1_POOLS), listConfigObjects(kube, V1_CLASSES)]);
  // Node counts only decide which pools keep a shared class.
  const claims = pools.length > 1 ? await readClaims(kube) : [];
  const counts = Object.fromEntries(
    [...Map.groupBy(claims, ({ pool }) => pool)].map(([pool, { length }]) => [pool, length]),
  );
  try {
    const move = planKubeletMove(
      pools.map(({ raw }) => raw),
      classes.map(({ raw }) => raw),
      counts,
    );
    return { ...move, live: { pools, classes, claims } };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    throw new Problem({
      code: kubeletSettingsUnmovable.code,
      object: 'Kubelet settings',
      cause: error.message,
      remedy: 'Then retry',
    });
  }
}

export const moveKubelet = defineStep({
  kind: 'MoveKubeletSettings',
  guards: 'rollout',
  reversible: true,
  args: z.object({}),
  describe: () => "Move kubelet settings from the pools' annotations to their classes",

  async inspect(_args, context) {
    const { kube, spec, hop } = context;
    const { live, ...move } = await readRemaining(kube);
    const due = await kubeletWritesDue(kube, move, live, spec.karpenter.managedBy);
    if (due.length === 0) return DONE;
    const repointed = move.pools.filter((pool) => pool.repointed);
    const claims = live.claims.filter(({ pool }) => repointed.some(({ name }) => name === pool));
    const finding = splitFinding(repointed, nodeNamesOf(claims), hop);
    if (repointed.length > 0 && !isAccepted(spec.acceptRisks, finding)) return { state: 'Blocked', finding };

    const owners = due.flatMap(({ owner }) => owner ?? []);
    const drifting = repointed.map(({ name }) => name);
    const isDriftNoted = drifting.every((name) => repointedPools(context.notes).includes(name));
    if (owners.length === 0 || !isDriftNoted) {
      return toDo(async () => {
        await expectDriftIn(context.notes, drifting);
        for (const write of due) if (!write.owner) await write.make?.();
      });
    }
    return awaitOwners(context, due, live);
  },
});

async function awaitOwners(context: StepContext, due: Write[], { classes }: Remaining['live']): Promise<Inspection> {
  const version = lastOfEra('beta+v1');
  const move = { from: readBaseline(context.notes)?.version ?? version, version };
  const stray = await inspectStray(context, await readController(context), move);
  if (stray) return stray;
  const owners = due.flatMap(({ owner }) => owner ?? []);
  const objects = due.map(({ object }) => object);
  // Nothing shows at which version Terraform has a class that reads the same in both, and its plans would fail after the hop.
  const unseen = classes.filter(
    ({ raw, metadata }) =>
      owners.some(isTerraform) &&
      isTerraform(ownerOf(raw)) &&
      !objects.some((object) => object.kind === raw.kind && nameOf(object) === metadata.name),
  );
  const wait = await awaitPoolChange(context, {
    name: objects.some(({ kind }) => kind === NODE_POOL.kind) ? 'pools' : 'classes',
    title: "Convert Karpenter's pools and classes to v1",
    owners,
    objects: [...unseen.map(({ raw }) => raw), ...objects],
    reason: `${context.hop} serves only v1, where kubelet settings are on the class. Edit them in place: a pool that is deleted takes its nodes with it.`,
  });
  const [live, install] = await Promise.all([readCrds(context.kube), readInstall(context)]);
  return noticeCrdsAhead(context, wait, move, { live, install });
}

/** The pools that get their settings from their class, which has no such field in v1beta1. */
async function poolsToAnnotate(kube: KubeClient): Promise<{ name: string; kubelet: string }[]> {
  const [pools, classes] = await Promise.all([listConfigObjects(kube, V1_POOLS), listConfigObjects(kube, V1_CLASSES)]);
  return pools.flatMap(({ metadata, raw }) => {
    const kubelet = classes.find((nodeClass) => nodeClass.metadata.name === classNameOf(raw))?.spec.kubelet;
    const needsIt = isObject(kubelet) && Object.keys(kubelet).length > 0 && !metadata.annotations[KUBELET_ANNOTATION];
    return needsIt ? [{ name: metadata.name, kubelet: JSON.stringify(kubelet) }] : [];
  });
}

export const restoreKubelet = defineStep({
  kind: 'RestoreKubeletSettings',
  reversible: true,
  args: z.object({}),
  describe: () => "Copy each class's kubelet settings back to its pools, where v1beta1 keeps them",

  async inspect(_args, { kube }) {
    const pools = await poolsToAnnotate(kube);
    if (pools.length === 0) return DONE;
    return toDo(async () => {
      for (const { name, kubelet } of pools) {
        await kube.patch({ ...V1_POOLS, name }, { metadata: { annotations: { [KUBELET_ANNOTATION]: kubelet } } });
      }
    });
  },
});
