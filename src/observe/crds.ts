import { z } from 'zod';
import type { ReleaseRef } from '../clients/helm/releases.ts';
import type { KubeClient } from '../clients/kube/client.ts';
import { isConversionFailure, isTimeout } from '../clients/kube/errors.ts';
import { CRDS, type ResourceType } from '../clients/kube/resources.ts';
import { conditionsSchema, metadataOnly, metadataSchema, withRaw, type Metadata } from '../clients/kube/schemas.ts';
import { crdSpecSchema, storageVersionOf } from '../karpenter/crds.ts';
import { ALL_KINDS, crdNameOf, type KarpenterKind } from '../karpenter/names.ts';

const crdSchema = withRaw(
  z.object({
    metadata: metadataSchema,
    spec: crdSpecSchema,
    status: z.object({ storedVersions: z.array(z.string()).default([]), conditions: conditionsSchema }),
  }),
);

export type LiveCrd = z.infer<typeof crdSchema>;

export function readCrd(kube: KubeClient, name: string): Promise<LiveCrd | undefined> {
  return kube.get({ ...CRDS, name }, crdSchema);
}

/** Those of the named CRDs that exist; by default, the ones whose objects have nodes. */
export async function readCrds(kube: KubeClient, names: string[] = ALL_KINDS.map(crdNameOf)): Promise<LiveCrd[]> {
  const found = await Promise.all([...new Set(names)].map((name) => readCrd(kube, name)));
  return found.filter((crd) => crd !== undefined);
}

export function crdOf(crds: LiveCrd[], kind: KarpenterKind): LiveCrd | undefined {
  return crds.find(({ metadata }) => metadata.name === crdNameOf(kind));
}

export function typeAt({ kind, plural, group }: KarpenterKind, version: string): ResourceType {
  return { kind, plural, apiVersion: `${group}/${version}` };
}

/** The kind at its stored version, which is the one that needs no webhook. Undefined when it has no CRD. */
export function storedType(crds: LiveCrd[], kind: KarpenterKind): ResourceType | undefined {
  const crd = crdOf(crds, kind);
  return crd && typeAt(kind, storageVersionOf(crd.spec));
}

/** Each kind's answer, with the state of the CRD that it is for. */
const storedTypes = new Map<string, { state: string; type: ResourceType | undefined }>();

/** A CRD is large, and this is asked at nearly every look. So it is read whole only when it has changed. */
export async function readStoredType(kube: KubeClient, kind: KarpenterKind): Promise<ResourceType | undefined> {
  const stateOf = ({ uid, resourceVersion }: Metadata): string => `${uid} ${resourceVersion}`;
  const name = crdNameOf(kind);
  const known = storedTypes.get(name);
  if (known) {
    const metadata = await kube.getMetadata({ ...CRDS, name });
    if (!metadata || stateOf(metadata) === known.state) return metadata && known.type;
  }
  const crd = await readCrd(kube, name);
  const type = crd && storedType([crd], kind);
  if (crd) storedTypes.set(name, { state: stateOf(crd.metadata), type });
  return type;
}

/** The Helm release that a CRD says it belongs to. */
export function releaseOfCrd({ metadata: { annotations } }: Pick<LiveCrd, 'metadata'>): ReleaseRef | undefined {
  const [name, namespace] = [annotations['meta.helm.sh/release-name'], annotations['meta.helm.sh/release-namespace']];
  return name && namespace ? { name, namespace } : undefined;
}

export interface ConversionTrial {
  /** The object that was read at a version that is not stored. An empty list proves nothing. */
  provedOn?: string;
  failure?: string;
}

// The API server waits half a minute for a webhook that accepts a connection and says nothing.
const TRIAL_TIMEOUT_MS = 10_000;

/** Reads one object of the kind at every version that is served. */
export async function tryConversion(kube: KubeClient, crd: LiveCrd, kind: KarpenterKind): Promise<ConversionTrial> {
  const served = crd.spec.versions.filter((version) => version.served);
  if (served.length < 2) return {};
  const impatient = kube.with({ retries: 0, timeoutMs: TRIAL_TIMEOUT_MS });
  try {
    // A first page comes from etcd, so the API server's cache cannot hide a broken webhook.
    const pages = await Promise.all(
      served.map(({ name }) => impatient.page(typeAt(kind, name), metadataOnly, { pageSize: 1 })),
    );
    const names = pages.map(({ items }) => items[0]?.name);
    return names.every(Boolean) ? { provedOn: `${kind.kind} ${names[0]}` } : {};
  } catch (error) {
    if (isConversionFailure(error)) return { failure: error.details.cause };
    if (!isTimeout(error)) throw error;
    // This throws if the whole API server is slow or away.
    await readCrd(impatient, crd.metadata.name);
    return {
      failure: `The conversion webhook gave no answer about ${kind.plural} within ${TRIAL_TIMEOUT_MS / 1000} s`,
    };
  }
}
