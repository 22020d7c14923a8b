import type { Spec } from '../api/spec.ts';
import type { KubeClient } from '../clients/kube/client.ts';
import { isConversionFailure, isUnreadable } from '../clients/kube/errors.ts';
import { NODES } from '../clients/kube/resources.ts';
import { isAutoModePool } from '../karpenter/auto-mode.ts';
import { conversionServiceOf } from '../karpenter/crds.ts';
import {
  CONVERTED_KINDS,
  MACHINE,
  NODE_CLAIM,
  NODE_CLASS,
  NODE_POOL,
  NODE_TEMPLATE,
  PROVISIONER,
  type KarpenterKind,
} from '../karpenter/names.ts';
import { unreadableRecords } from '../karpenter/recovery.ts';
import { crdOf, readCrds, releaseOfCrd, storedType, tryConversion, type LiveCrd } from './crds.ts';
import { observeInstall, type Install } from './install.ts';
import { nodeSchema, type NodeFacts } from './nodes.ts';
import { autoModeNamesIn, listRecentClaims, listWithAutoMode, type Claim, type ConfigObject } from './objects.ts';
import { observeCrdOwner, type Owners } from './owners.ts';
import { observeRelease, type ReleaseFacts } from './release.ts';

/** Each at its stored version, and without the probe's or those of EKS Auto Mode. */
export interface KarpenterObjects {
  pools: ConfigObject[];
  classes: ConfigObject[];
  claims: Claim[];
  provisioners: ConfigObject[];
  nodeTemplates: ConfigObject[];
  machines: Claim[];
  /** The names of the NodePools that EKS Auto Mode manages. */
  autoModePools: string[];
}

export interface Cluster extends KarpenterObjects {
  /** Such as `v1.29.4-eks-036c24b`. */
  kubernetes: string;
  install: Install;
  crds: LiveCrd[];
  /** The Helm release that the CRDs belong to, if any. */
  crdRelease: ReleaseFacts | undefined;
  owners: Owners;
  /** The CRDs convert through a webhook, and the controller has its webhook on. */
  converting: boolean;
  /** What the API server said when objects could not be converted. The lists above are then short. */
  conversionFailures: string[];
  /** Every node, Karpenter's or not. */
  nodes: NodeFacts[];
}

/** Without the fleet, of which there may be thousands, the lists of nodes and claims are empty. */
export async function observeCluster(
  kube: KubeClient,
  hints: Spec['karpenter'],
  { withFleet }: { withFleet: boolean } = { withFleet: true },
): Promise<Cluster> {
  const [kubernetes, install, crds, nodes] = await Promise.all([
    kube.serverVersion(),
    observeInstall(kube, hints),
    readCrds(kube),
    withFleet ? kube.list(NODES, nodeSchema) : [],
  ]);
  const failures = new Set<string>();
  const owner = crds.map(releaseOfCrd).findLast(Boolean);
  const [objects, crdRelease] = await Promise.all([
    readObjects(kube, crds, failures, withFleet),
    owner && observeRelease(kube, owner),
    ...CONVERTED_KINDS.map(async (kind) => {
      const crd = crdOf(crds, kind);
      const { failure } = crd ? await tryConversion(kube, crd, kind) : {};
      if (failure) failures.add(failure);
    }),
  ]).catch((error: unknown) => {
    throw isUnreadable(error) ? unreadableRecords(install, error.details) : error;
  });
  const converting = install.settings.webhookEnabled && haveConversion(crds);
  const { delivery, ...controller } = install.ownership;
  const evidence = { ...controller, delivery, crds, crdRelease };
  const owners = { ...controller, crds: await observeCrdOwner(kube, evidence, hints.managedBy) };
  return {
    kubernetes,
    install,
    crds,
    crdRelease,
    owners,
    converting,
    conversionFailures: [...failures],
    nodes: nodes.map((node) => (objects.autoModePools.includes(node.pool ?? '') ? { ...node, pool: undefined } : node)),
    ...objects,
  };
}

function haveConversion(crds: LiveCrd[]): boolean {
  return CONVERTED_KINDS.map((kind) => crdOf(crds, kind)).every((crd) => crd && conversionServiceOf(crd.spec));
}

/** Preflight must go on, and explain, while Karpenter's objects are unreadable. */
async function readObjects(
  kube: KubeClient,
  crds: LiveCrd[],
  failures: Set<string>,
  withFleet: boolean,
): Promise<KarpenterObjects> {
  const tolerate = (error: unknown): never[] => {
    if (!isConversionFailure(error)) throw error;
    failures.add(error.details.cause);
    return [];
  };
  const configs = (kind: KarpenterKind): Promise<ConfigObject[]> =>
    listWithAutoMode(kube, storedType(crds, kind)).catch(tolerate);
  const claimsOf = (kind: KarpenterKind): Promise<Claim[]> =>
    listRecentClaims(kube, withFleet ? storedType(crds, kind) : undefined).catch(tolerate);
  const [allPools, classes, claims, provisioners, nodeTemplates, machines] = await Promise.all([
    configs(NODE_POOL),
    configs(NODE_CLASS),
    claimsOf(NODE_CLAIM),
    configs(PROVISIONER),
    configs(NODE_TEMPLATE),
    claimsOf(MACHINE),
  ]);
  const pools = allPools.filter(({ spec }) => !isAutoModePool(spec));
  return { pools, classes, claims, provisioners, nodeTemplates, machines, autoModePools: autoModeNamesIn(allPools) };
}
