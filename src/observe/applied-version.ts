import { z } from 'zod';
import type { KubeClient } from '../clients/kube/client.ts';
import { KUBELET_ANNOTATION } from '../karpenter/conversion/index.ts';
import { parseManifest } from '../karpenter/manifest.ts';
import { NODE_CLASS, NODE_POOL } from '../karpenter/names.ts';
import type { OwnerType } from '../karpenter/owners/owner.ts';
import { OWNER_TYPES, typeOfOwner, type Owner } from '../karpenter/ownership.ts';
import { parsedJson } from '../karpenter/values/tree.ts';
import { valueAt } from '../lib/json.ts';
import type { ConfigObject } from './objects.ts';
import { readDelivery, storageNamespaceOf } from './owners.ts';
import { observeRelease } from './release.ts';

/** The API version at which an owner says that it applies an object; undefined when it does not say. */
export type Inventory = (object: ConfigObject) => string | undefined;

const fieldsSchema = z
  .array(z.object({ manager: z.string(), operation: z.string(), apiVersion: z.string(), fieldsV1: z.unknown() }))
  .catch([]);

/** `member` is any one object of the owner. */
export async function readInventory(kube: KubeClient, owner: Owner, member: ConfigObject): Promise<Inventory> {
  const delivery = await readDelivery(kube, owner);
  if (!typeOfOwner(owner).usesHelm) return ({ kind, metadata }) => delivery.appliedVersion?.(kind, metadata.name);

  const { 'meta.helm.sh/release-name': name = owner.name, 'meta.helm.sh/release-namespace': installedIn } =
    member.metadata.annotations;
  const namespace = storageNamespaceOf(owner, delivery) ?? installedIn;
  const release = name && namespace ? await observeRelease(kube, { namespace, name }) : undefined;
  const manifest = parseManifest(release?.manifest ?? '');
  return ({ kind, metadata }) =>
    versionIn(manifest.find((object) => object.kind === kind && object.metadata.name === metadata.name)?.apiVersion);
}

// Fields that every v1 manifest of the kind has. The run updates the version in managedFields, but these still tell.
const V1_FIELDS: Record<string, string[]> = {
  [NODE_POOL.kind]: ['spec', 'template', 'spec', 'nodeClassRef', 'group'],
  [NODE_CLASS.kind]: ['spec', 'amiSelectorTerms'],
};
const KUBELET_FIELD = ['metadata', 'annotations', KUBELET_ANNOTATION];

/** Whether the owner's source still needs converting: it is v1beta1, or keeps the kubelet settings on the pool. */
export function isAppliedAsBeta(object: ConfigObject, inventory: Inventory): boolean {
  const { version, hasKubelet } = lastApplyOf(object);
  return (inventory(object) ?? version) === 'v1beta1' || hasKubelet;
}

/** What the object itself records of its owner's last apply, whether that was server-side or not. */
function lastApplyOf({ raw, kind, metadata }: ConfigObject): { version?: string; hasKubelet: boolean } {
  const toolOf = (manager: string): OwnerType | undefined =>
    OWNER_TYPES.find(({ fieldManager }) => fieldManager && manager.startsWith(fieldManager));
  const entry = fieldsSchema
    .parse(valueAt(raw, ['metadata', 'managedFields']))
    .find(({ operation, manager }) => operation === 'Apply' && toolOf(manager));
  if (entry) {
    const asField = (key: string): string => `f:${key}`;
    const declares = (path: string[]): boolean => valueAt(entry.fieldsV1, path.map(asField)) !== undefined;
    return {
      version: declares(V1_FIELDS[kind] ?? []) ? versionIn(entry.apiVersion) : 'v1beta1',
      hasKubelet: declares(KUBELET_FIELD) && !toolOf(entry.manager)?.appliesWhatItRead,
    };
  }
  const manifest = parsedJson(metadata.annotations['kubectl.kubernetes.io/last-applied-configuration'] ?? '');
  return {
    version: versionIn(valueAt(manifest, ['apiVersion'])),
    hasKubelet: valueAt(manifest, KUBELET_FIELD) !== undefined,
  };
}

function versionIn(apiVersion: unknown): string | undefined {
  return typeof apiVersion === 'string' ? apiVersion.split('/').at(-1) : undefined;
}
