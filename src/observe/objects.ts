import { z } from 'zod';
import { HOLD_LABEL, PROBE_LABEL } from '../api/resource.ts';
import type { KubeClient } from '../clients/kube/client.ts';
import { recentLister } from '../clients/kube/recent.ts';
import type { ResourceType } from '../clients/kube/resources.ts';
import {
  conditionsSchema,
  isTrue,
  jsonObject,
  metadataSchema,
  withRaw,
  type Conditions,
} from '../clients/kube/schemas.ts';
import { isAutoModeClaim, isAutoModePool } from '../karpenter/auto-mode.ts';
import {
  ALL_KINDS,
  CLASS_HASH,
  CLUSTER_NAME_TAGGED,
  crdNameOf,
  DO_NOT_DISRUPT,
  MACHINE,
  NODE_CLAIM,
  NODE_POOL,
  POOL_LABEL,
  PROVISIONER_LABEL,
  type KarpenterKind,
} from '../karpenter/names.ts';
import { readCrd, readStoredType, typeAt } from './crds.ts';

export const NOT_A_PROBE = `!${PROBE_LABEL}`;

/** A pool, class, Provisioner or node template. There are few, so each is kept whole. */
export const configObjectSchema = withRaw(
  z.object({
    kind: z.string(),
    metadata: metadataSchema,
    spec: jsonObject.default({}),
    status: z.looseObject({ conditions: conditionsSchema }).prefault({}),
  }),
);

export type ConfigObject = z.infer<typeof configObjectSchema>;

export const rawOf = (objects: ConfigObject[]): ConfigObject['raw'][] => objects.map(({ raw }) => raw);

/** A NodeClaim or Machine. There may be thousands, so only what is needed is kept. */
export const claimSchema = z
  .object({
    metadata: metadataSchema,
    spec: z
      .object({
        expireAfter: z.string().optional(),
        nodeClassRef: z.object({ group: z.string().optional(), kind: z.string().optional() }).prefault({}),
      })
      .prefault({}),
    status: z
      .object({
        nodeName: z.string().optional(),
        providerID: z.string().optional(),
        imageID: z.string().optional(),
        conditions: conditionsSchema,
      })
      .prefault({}),
  })
  .transform(({ metadata, spec, status }) => {
    const find = (type: string): Conditions[number] | undefined =>
      status.conditions.find((condition) => condition.type === type || condition.type === `Machine${type}`);
    const [drifted, launched] = [find('Drifted'), find('Launched')];
    return {
      name: metadata.name,
      uid: metadata.uid,
      pool: metadata.labels[POOL_LABEL] ?? metadata.labels[PROVISIONER_LABEL] ?? '',
      nodeName: status.nodeName,
      providerId: status.providerID,
      imageId: status.imageID,
      classHash: metadata.annotations[CLASS_HASH],
      createdAt: metadata.creationTimestamp,
      deletedAt: metadata.deletionTimestamp,
      /** Only a v1 claim has its own. */
      expireAfter: spec.expireAfter,
      registered: isTrue(status.conditions, 'Registered', 'MachineRegistered'),
      initialized: isTrue(status.conditions, 'Initialized', 'MachineInitialized'),
      /** Why Karpenter holds it to have drifted. */
      drift: drifted?.status === 'True' ? (drifted.reason ?? drifted.type) : undefined,
      /** Why its instance could not be launched. */
      launchFailure: launched && failureOf(launched),
      /** `Launched` is False, as releases before 1.0 leave it after an error. From 1.0, such a claim is never tried again. */
      launchedIsFalse: launched?.status === 'False',
      hasStageLeftFalse: status.conditions.some(isStageLeftFalse),
      clusterNameTagged: metadata.annotations[CLUSTER_NAME_TAGGED] === 'true',
      hasFullClassRef: Boolean(spec.nodeClassRef.group && spec.nodeClassRef.kind),
      /** It has a do-not-disrupt annotation that is not our hold. Karpenter copies it to the node as that registers. */
      protectedByUser: metadata.annotations[DO_NOT_DISRUPT] === 'true' && !(HOLD_LABEL in metadata.labels),
      /** It bears a replacement's hold, to hand it over as its node registers. */
      hasHold: HOLD_LABEL in metadata.labels,
      autoMode: isAutoModeClaim(spec),
      isProbe: PROBE_LABEL in metadata.labels,
    };
  });
export type Claim = z.infer<typeof claimSchema>;

/** As releases before 1.0 mark a claim whose node is still starting. Two nodes for one claim is a real fault. */
export function isStageLeftFalse({ type, status, reason }: Conditions[number]): boolean {
  return ['Registered', 'Initialized'].includes(type) && status === 'False' && reason !== 'MultipleNodesFound';
}

/** Early releases say False for a failed launch; later ones stay Unknown, and add new reasons with most releases. */
function failureOf({ status, reason, message }: Conditions[number]): string | undefined {
  if (status === 'True' || !reason || reason === 'AwaitingReconciliation') return undefined;
  return reason === 'LaunchFailed' ? message || reason : [reason, message].filter(Boolean).join(': ');
}

export async function listWithAutoMode(kube: KubeClient, type: ResourceType | undefined): Promise<ConfigObject[]> {
  return type ? kube.list(type, configObjectSchema, { labelSelector: NOT_A_PROBE }) : [];
}

/** Without the probe's, and without the pools of EKS Auto Mode. */
export async function listConfigObjects(kube: KubeClient, type: ResourceType | undefined): Promise<ConfigObject[]> {
  return (await listWithAutoMode(kube, type)).filter(({ spec }) => !isAutoModePool(spec));
}

export function autoModeNamesIn(pools: ConfigObject[]): string[] {
  return pools.filter(({ spec }) => isAutoModePool(spec)).map(({ metadata }) => metadata.name);
}

/** Empty unless v1 alone is stored, as Auto Mode requires. So this never waits for a conversion webhook. */
export async function readAutoModePools(kube: KubeClient): Promise<string[]> {
  const crd = await readCrd(kube, crdNameOf(NODE_POOL));
  if (crd?.status.storedVersions.join() !== 'v1') return [];
  return autoModeNamesIn(await listWithAutoMode(kube, typeAt(NODE_POOL, 'v1')));
}

/** Without those of EKS Auto Mode and, unless the selector names them, the probe's. */
export async function listClaims(
  kube: KubeClient,
  type?: ResourceType,
  labelSelector: string = NOT_A_PROBE,
): Promise<Claim[]> {
  const claims = type ? await kube.list(type, claimSchema, { labelSelector }) : [];
  return claims.filter(({ autoMode }) => !autoMode);
}

const listRecent = recentLister(claimSchema);

/**
 * The same, for a caller that looks again and again: of a large fleet, it reads only what has changed. That comes from
 * the API server's cache, as Karpenter's own view does, and may lack a write of a moment ago.
 */
export async function listRecentClaims(kube: KubeClient, type?: ResourceType): Promise<Claim[]> {
  return (type ? await listRecent(kube, type) : []).filter(({ autoMode, isProbe }) => !autoMode && !isProbe);
}

/** The stored version of those of the kinds that have a CRD just now. */
export async function storedTypes(
  kube: KubeClient,
  kinds: readonly KarpenterKind[] = ALL_KINDS,
): Promise<ResourceType[]> {
  return (await Promise.all(kinds.map((kind) => readStoredType(kube, kind)))).filter((type) => type !== undefined);
}

export async function readConfigObjects(kube: KubeClient, ...kinds: KarpenterKind[]): Promise<ConfigObject[]> {
  const types = await storedTypes(kube, kinds);
  return (await Promise.all(types.map((type) => listConfigObjects(kube, type)))).flat();
}

async function ofClaimTypes(kube: KubeClient, list: (type: ResourceType) => Promise<Claim[]>): Promise<Claim[]> {
  return (await Promise.all((await storedTypes(kube, [NODE_CLAIM, MACHINE])).map(list))).flat();
}

/** NodeClaims and Machines. */
export function readClaims(kube: KubeClient, labelSelector?: string): Promise<Claim[]> {
  return ofClaimTypes(kube, (type) => listClaims(kube, type, labelSelector));
}

export function readRecentClaims(kube: KubeClient): Promise<Claim[]> {
  return ofClaimTypes(kube, (type) => listRecentClaims(kube, type));
}

/** From the API server's cache. To find them in etcd, it would decode every claim, and perhaps convert it. */
export function readProbeClaims(kube: KubeClient, probe: string): Promise<Claim[]> {
  const options = { labelSelector: `${PROBE_LABEL}=${probe}`, cached: true };
  return ofClaimTypes(kube, (type) => kube.list(type, claimSchema, options));
}
