import type { KubeClient } from '../../clients/kube/client.ts';
import { KUBELET_ANNOTATION, REFERENCE_ANNOTATION, type KubeletMove } from '../../karpenter/conversion/index.ts';
import { specWithKubelet, SPLIT_FROM } from '../../karpenter/conversion/kubelet-move.ts';
import { metadataOf, withoutAnnotations } from '../../karpenter/conversion/metadata.ts';
import { annotationOf, classNameOf } from '../../karpenter/conversion/names.ts';
import { NODE_CLASS, NODE_POOL } from '../../karpenter/names.ts';
import { ownerOfConfig, type ManagedBy, type Owner } from '../../karpenter/ownership.ts';
import { mergeValues } from '../../karpenter/values/index.ts';
import { updatedVersionMarks, versionMarksSchema } from '../../karpenter/version-marks.ts';
import { mergePatchBetween, type JsonObject } from '../../lib/json.ts';
import { typeAt } from '../../observe/crds.ts';
import type { ConfigObject } from '../../observe/objects.ts';
import { findAppliedAsBeta, writesDue, type Write } from '../handoff/pool-change.ts';

export const V1_POOLS = typeAt(NODE_POOL, 'v1');
export const V1_CLASSES = typeAt(NODE_CLASS, 'v1');

export interface LiveConfigs {
  pools: ConfigObject[];
  classes: ConfigObject[];
}

/**
 * One kind of write at a time, so each is read back before the next depends on it: an annotation goes only once its
 * class is seen to hold the same settings, and then no node drifts.
 */
export async function kubeletWritesDue(
  kube: KubeClient,
  move: KubeletMove,
  { pools, classes }: LiveConfigs,
  managedBy: ManagedBy,
): Promise<Write[]> {
  const stale = await findAppliedAsBeta(kube, [...classes, ...pools], managedBy);
  const ownerOf = (object: ConfigObject | undefined): Owner | undefined =>
    object && ownerOfConfig(object.raw, managedBy);
  const changeOf = <Change extends { name: string }>(
    changes: Change[],
    { metadata }: ConfigObject,
  ): Change | undefined => changes.find(({ name }) => name === metadata.name);

  const copies = move.newClasses.map((object) => ({
    owner: ownerOf(classes.find(({ metadata }) => metadata.name === annotationOf(object, SPLIT_FROM))),
    object,
    make: () => kube.create(V1_CLASSES, object),
  }));
  const classWrites = classes.flatMap((live): Write[] => {
    const { kubelet } = changeOf(move.classKubelets, live) ?? {};
    if (!kubelet) return stale.includes(live) ? [{ owner: ownerOf(live), object: live.raw }] : [];
    const patch = { spec: { kubelet: mergePatchBetween(live.spec.kubelet, kubelet) } };
    const make = (): Promise<unknown> => kube.patch({ ...V1_CLASSES, name: live.metadata.name }, patch);
    return [{ owner: ownerOf(live), object: { ...live.raw, spec: specWithKubelet(live.raw, kubelet) }, make }];
  });
  const poolWrites = pools.flatMap((live) => {
    const { className = classNameOf(live.raw), repointed = false } = changeOf(move.pools, live) ?? {};
    if (!changeOf(move.pools, live) && !stale.includes(live)) return [];
    // Karpenter wrote the annotation, so an owner that applies v1 neither removes it nor puts it back.
    const owner = repointed || stale.includes(live) ? ownerOf(live) : undefined;
    return [{ owner, repointed, ...poolWrite(kube, live, className) }];
  });
  const [repointed, others] = [true, false].map((is) => poolWrites.filter((write) => write.repointed === is));
  const updates = [...classes, ...pools].filter(ownerOf).flatMap((live) => managedFieldsUpdate(kube, live));
  return writesDue([updates, copies, repointed ?? [], classWrites, others ?? []]);
}

/**
 * While any managedFields entry names v1beta1, a server-side apply passes through that version, and a class loses its
 * kubelet settings on the way. So these are updated before an owner is asked to apply anything.
 */
function managedFieldsUpdate(
  kube: KubeClient,
  { raw, kind, metadata: { name, resourceVersion } }: ConfigObject,
): Write[] {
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
