import { orRefusal, Problem, Refusal } from '../../api/problem.ts';
import type { KubeClient } from '../../clients/kube/client.ts';
import {
  KUBELET_ANNOTATION,
  planKubeletMove,
  REFERENCE_ANNOTATION,
  type KubeletMove,
} from '../../karpenter/conversion/index.ts';
import { countsByPool, specWithKubelet, SPLIT_FROM } from '../../karpenter/conversion/kubelet-move.ts';
import { metadataOf, withoutAnnotations } from '../../karpenter/conversion/metadata.ts';
import { annotationOf, classNameOf, nameOf } from '../../karpenter/conversion/names.ts';
import { NODE_CLASS, NODE_POOL } from '../../karpenter/names.ts';
import { isTerraform, ownerOf, ownerOfConfig, type ManagedBy, type Owner } from '../../karpenter/ownership.ts';
import { lastOfEra } from '../../karpenter/releases.ts';
import { mergeValues } from '../../karpenter/values/index.ts';
import { updatedVersionMarks, versionMarksSchema } from '../../karpenter/version-marks.ts';
import { isObject, mergePatchBetween, type JsonObject } from '../../lib/json.ts';
import { readCrds, typeAt } from '../../observe/crds.ts';
import { listConfigObjects, rawOf, readRecentClaims, type Claim, type ConfigObject } from '../../observe/objects.ts';
import { isAccepted } from '../acceptance.ts';
import { readController, readInstall } from '../controller/release.ts';
import { nodeNamesOf } from '../findings.ts';
import { awaitPoolChange, findAppliedAsBeta, writesDue, type Write } from '../handoff/pool-change.ts';
import { inspectStray, noticeCrdsAhead } from '../handoff/off-route-version.ts';
import { expectDriftIn, repointedPools } from '../nodes/drift.ts';
import { defineStep, DONE, toDo, toDoForEach, type Inspection, type StepContext } from '../step.ts';
import { readBaseline } from '../verify/baseline.ts';
import { kubeletSettingsUnmovable, splitFinding } from './checks/node-class-split.ts';

export const V1_POOLS = typeAt(NODE_POOL, 'v1');
const V1_CLASSES = typeAt(NODE_CLASS, 'v1');

type LiveConfigs = Record<'pools' | 'classes', ConfigObject[]>;

interface Remaining extends KubeletMove {
  live: LiveConfigs & { claims: Claim[] };
}

async function readRemaining(kube: KubeClient): Promise<Remaining> {
  const [pools, classes] = await Promise.all([listConfigObjects(kube, V1_POOLS), listConfigObjects(kube, V1_CLASSES)]);
  // Node counts only decide which pools keep a shared class.
  const claims = pools.length > 1 ? await readRecentClaims(kube) : [];
  const move = orRefusal(() => planKubeletMove(rawOf(pools), rawOf(classes), countsByPool(claims)));
  if (!(move instanceof Refusal)) return { ...move, live: { pools, classes, claims } };
  const { code } = kubeletSettingsUnmovable;
  throw new Problem({ code, object: 'Kubelet settings', cause: move.message, remedy: 'Then retry' });
}

export const moveKubelet = defineStep({
  kind: 'MoveKubeletSettings',
  guards: 'rollout',
  reversible: true,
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
    name: 'pools',
    title: "Convert Karpenter's pools and classes to v1",
    owners,
    objects: [...unseen.map(({ raw }) => raw), ...objects],
    reason: `${context.hop} serves only v1, where kubelet settings are on the class. Edit them in place: a pool that is deleted takes its nodes with it.`,
  });
  const [live, install] = await Promise.all([readCrds(context.kube), readInstall(context)]);
  return noticeCrdsAhead(context, wait, move, { live, install });
}

/** For a run that ends on the release with both APIs. Nothing then stops an owner from applying its pools as v1. */
export const updateManagedFields = defineStep({
  kind: 'UpdateManagedFields',
  reversible: true,
  describe: () => 'Update the managedFields of pools and classes, so that their owners can apply them as v1',

  async inspect(_args, { kube }) {
    const objects = await Promise.all([V1_CLASSES, V1_POOLS].map((type) => listConfigObjects(kube, type)));
    const updates = objects.flat().flatMap((live) => managedFieldsUpdate(kube, live));
    return toDoForEach(updates, async (update) => update.make?.()) ?? DONE;
  },
});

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
  describe: () => "Copy each class's kubelet settings back to its pools, where v1beta1 keeps them",

  async inspect(_args, { kube }) {
    const annotating = toDoForEach(await poolsToAnnotate(kube), ({ name, kubelet }) =>
      kube.patch({ ...V1_POOLS, name }, { metadata: { annotations: { [KUBELET_ANNOTATION]: kubelet } } }),
    );
    return annotating ?? DONE;
  },
});

/**
 * One kind of write at a time, so each is read back before the next depends on it: an annotation goes only once its
 * class is seen to hold the same settings, and then no node drifts.
 */
async function kubeletWritesDue(
  kube: KubeClient,
  move: KubeletMove,
  { pools, classes }: LiveConfigs,
  managedBy: ManagedBy,
): Promise<Write[]> {
  const stale = await findAppliedAsBeta(kube, [...classes, ...pools], managedBy);
  const ownerToAsk = (object: ConfigObject | undefined): Owner | undefined =>
    object && ownerOfConfig(object.raw, managedBy);

  const copies = move.newClasses.map((object) => ({
    owner: ownerToAsk(classes.find(({ metadata }) => metadata.name === annotationOf(object, SPLIT_FROM))),
    object,
    make: () => kube.create(V1_CLASSES, object),
  }));
  const classWrites = classes.flatMap((live): Write[] => {
    const { kubelet } = move.classKubelets.find(({ name }) => name === live.metadata.name) ?? {};
    if (!kubelet) return stale.includes(live) ? [{ owner: ownerToAsk(live), object: live.raw }] : [];
    const patch = { spec: { kubelet: mergePatchBetween(live.spec.kubelet, kubelet) } };
    const make = (): Promise<unknown> => kube.patch({ ...V1_CLASSES, name: live.metadata.name }, patch);
    return [{ owner: ownerToAsk(live), object: { ...live.raw, spec: specWithKubelet(live.raw, kubelet) }, make }];
  });
  const poolWrites = pools.flatMap((live) => {
    const change = move.pools.find(({ name }) => name === live.metadata.name);
    const { className = classNameOf(live.raw), repointed = false } = change ?? {};
    if (!change && !stale.includes(live)) return [];
    // Karpenter wrote the annotation, so an owner that applies v1 neither removes it nor puts it back.
    const owner = repointed || stale.includes(live) ? ownerToAsk(live) : undefined;
    return [{ owner, repointed, ...poolWrite(kube, live, className) }];
  });
  const [repointed, others] = [true, false].map((is) => poolWrites.filter((write) => write.repointed === is));
  const updates = [...classes, ...pools].flatMap((live) => managedFieldsUpdate(kube, live));
  return writesDue([updates, copies, repointed ?? [], classWrites, others ?? []]);
}

/**
 * While any managedFields entry names v1beta1, a server-side apply passes through that version, and a class loses its
 * kubelet settings on the way. So these are updated before an owner is asked to apply anything.
 */
function managedFieldsUpdate(kube: KubeClient, { raw, kind, metadata }: ConfigObject): Write[] {
  if (!ownerOf(raw)) return [];
  const { name, resourceVersion } = metadata;
  const { managedFields } = updatedVersionMarks(versionMarksSchema.parse(raw.metadata), 'v1');
  const ref = { ...(kind === NODE_POOL.kind ? V1_POOLS : V1_CLASSES), name };
  const make = (): Promise<unknown> => kube.patch(ref, { metadata: { managedFields, resourceVersion } });
  return managedFields ? [{ owner: undefined, object: raw, make }] : [];
}

/** A pool as v1 has it: its class named in full, and nothing kept in annotations. */
export function asV1Pool(pool: JsonObject, className: string = classNameOf(pool)): JsonObject {
  const nodeClassRef = { group: NODE_CLASS.group, kind: NODE_CLASS.kind, name: className };
  const metadata = withoutAnnotations(metadataOf(pool), /^compatibility\.karpenter\.sh\/v1beta1-/);
  return mergeValues({ ...pool, metadata }, { spec: { template: { spec: { nodeClassRef } } } });
}

function poolWrite(kube: KubeClient, live: ConfigObject, className: string): Omit<Write, 'owner'> {
  const { name, resourceVersion } = live.metadata;
  // The reference annotation would beat the new class in the v1beta1 view.
  const metadata = { resourceVersion, annotations: { [KUBELET_ANNOTATION]: null, [REFERENCE_ANNOTATION]: null } };
  const spec =
    className === classNameOf(live.raw) ? undefined : { template: { spec: { nodeClassRef: { name: className } } } };
  return { object: asV1Pool(live.raw, className), make: () => kube.patch({ ...V1_POOLS, name }, { metadata, spec }) };
}
