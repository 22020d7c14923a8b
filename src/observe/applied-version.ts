import { z } from 'zod';
import type { KubeClient } from '../clients/kube/client.ts';
import { KUBELET_ANNOTATION } from '../karpenter/conversion/index.ts';
import { versionAppliedBy } from '../karpenter/handoff/application.ts';
import { parseManifest } from '../karpenter/manifest.ts';
import { NODE_CLASS, NODE_POOL } from '../karpenter/names.ts';
import type { Owner } from '../karpenter/ownership.ts';
import { parsedJson } from '../karpenter/values/tree.ts';
import { valueAt } from '../lib/json.ts';
import { readDelivery, readFluxObject } from './delivery.ts';
import type { ConfigObject } from './objects.ts';
import { storageNamespaceOf } from './owners.ts';
import { observeRelease } from './release.ts';

/** The API version at which an owner says that it applies an object; undefined when it does not say. */
export type Inventory = (object: ConfigObject) => string | undefined;

const kustomizationSchema = z.object({
  status: z.object({ inventory: z.object({ entries: z.array(z.object({ id: z.string(), v: z.string() })) }) }),
});
const fieldsSchema = z
  .array(z.object({ manager: z.string(), operation: z.string(), apiVersion: z.string(), fieldsV1: z.unknown() }))
  .catch([]);

/** `member` is any one object of the owner. */
export async function readInventory(kube: KubeClient, owner: Owner, member: ConfigObject): Promise<Inventory> {
  if (owner.kind === 'Kustomization') {
    const found = await readFluxObject(kube, 'Kustomization', owner, kustomizationSchema);
    const entries = found?.object.status.inventory.entries ?? [];
    return ({ kind, metadata }) =>
      entries.find(({ id }) => id.startsWith(`_${metadata.name}_`) && id.endsWith(`_${kind}`))?.v;
  }
  const delivery = await readDelivery(kube, owner);
  const { application } = delivery;
  if (owner.kind === 'Application')
    return ({ kind, metadata }) => application && versionAppliedBy(application, kind, metadata.name);

  const name = member.metadata.annotations['meta.helm.sh/release-name'] ?? owner.name;
  const release = await observeRelease(kube, { namespace: storageNamespaceOf(owner, delivery), name });
  const manifest = parseManifest(release?.manifest ?? '');
  return ({ kind, metadata }) =>
    versionIn(manifest.find((object) => object.kind === kind && object.metadata.name === metadata.name)?.apiVersion);
}

// Fields that every v1 manifest of the kind has. The run mends the version in managedFields, but these still tell.
const V1_FIELDS: Record<string, string[]> = {
  [NODE_POOL.kind]: ['spec', 'template', 'spec', 'nodeClassRef', 'group'],
  [NODE_CLASS.kind]: ['spec', 'amiSelectorTerms'],
};
const KUBELET_FIELD = ['metadata', 'annotations', KUBELET_ANNOTATION];

/** Whether the owner's source still needs converting: it is v1beta1, or keeps the kubelet settings on the pool. */
export function isAppliedAsBeta(object: ConfigObject, inventory: Inventory): boolean {
  const { version, declares } = lastApplyOf(object);
  return (inventory(object) ?? version) === 'v1beta1' || declares(KUBELET_FIELD);
}

/** What the object itself records of its owner's last apply, whether that was server-side or not. */
function lastApplyOf({ raw, kind, metadata }: ConfigObject): {
  version?: string;
  declares: (path: string[]) => boolean;
} {
  const entry = fieldsSchema
    .parse(valueAt(raw, ['metadata', 'managedFields']))
    .find(({ operation, manager }) => operation === 'Apply' && /^(argocd|kustomize|helm)/.test(manager));
  if (entry) {
    const declares = (path: string[]): boolean =>
      valueAt(
        entry.fieldsV1,
        path.map((key) => `f:${key}`),
      ) !== undefined;
    return { version: declares(V1_FIELDS[kind] ?? []) ? versionIn(entry.apiVersion) : 'v1beta1', declares };
  }
  const manifest = parsedJson(metadata.annotations['kubectl.kubernetes.io/last-applied-configuration'] ?? '');
  return {
    version: versionIn(valueAt(manifest, ['apiVersion'])),
    declares: (path) => valueAt(manifest, path) !== undefined,
  };
}

function versionIn(apiVersion: unknown): string | undefined {
  return typeof apiVersion === 'string' ? apiVersion.split('/').at(-1) : undefined;
}
