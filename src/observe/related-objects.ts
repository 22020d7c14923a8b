import { z } from 'zod';
import type { KubeClient } from '../clients/kube/client.ts';
import { unlessStatus } from '../clients/kube/errors.ts';
import { PODS, SECRETS } from '../clients/kube/resources.ts';
import { metadataOnly, stringMap } from '../clients/kube/schemas.ts';
import { contradicts, isDriftOnNow, requirementsOf } from '../karpenter/drift.ts';
import { NODE_CLAIM, POOL_LABEL } from '../karpenter/names.ts';
import { networkPolicySchema, type NetworkPolicy } from '../karpenter/network-policy.ts';
import { entersEra, hasConversionWebhook, hasReached } from '../karpenter/releases.ts';
import type { Cluster } from './cluster.ts';
import { storedType } from './crds.ts';
import { NOT_A_PROBE } from './objects.ts';
import { observeWorkloads, type Workload } from './workloads.ts';

/** What only the checks look at. Each part is read only when the route makes it matter, and is empty otherwise. */
export interface RelatedObjects {
  workloads: Workload[];
  /** Those of Karpenter's namespace. */
  networkPolicies: NetworkPolicy[];
  /** The webhook's Secret is missing or empty. Looked at only when conversion fails. */
  lacksCertificate: boolean;
  /** Claims that no longer meet their pool's requirements. Looked at only while Karpenter itself does not. */
  claimsOutsideRequirements: string[];
  /** The nodes that the operator's own pods are on. */
  operatorNodes: string[];
}

const NETWORK_POLICIES = { apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy', plural: 'networkpolicies' };

export async function observeRelatedObjects(
  kube: KubeClient,
  cluster: Cluster,
  hops: string[],
  operatorNamespace: string,
): Promise<RelatedObjects> {
  const { install, conversionFailures } = cluster;
  const target = hops.at(-1) ?? install.version;
  const isFailing = conversionFailures.length > 0;
  const leavesProvisioners = cluster.provisioners.length > 0 && hasReached(target, 'alpha+beta');
  const retiresKeys = leavesProvisioners || entersEra(install.version, target, 'beta+v1');
  const [workloads, networkPolicies, lacksCertificate, claimsOutsideRequirements, operatorNodes] = await Promise.all([
    retiresKeys ? observeWorkloads(kube, install, leavesProvisioners) : [],
    isFailing || hops.some(hasConversionWebhook)
      ? kube.list({ ...NETWORK_POLICIES, namespace: install.namespace }, networkPolicySchema)
      : [],
    isFailing && isCertificateMissing(kube, cluster),
    isDriftOnNow(install) ? [] : findClaimsOutsideRequirements(kube, cluster),
    findOperatorNodes(kube, operatorNamespace),
  ]);
  return { workloads, networkPolicies, lacksCertificate, claimsOutsideRequirements, operatorNodes };
}

async function isCertificateMissing(kube: KubeClient, { install }: Cluster): Promise<boolean> {
  const isFilled = z.object({ data: stringMap }).transform(({ data }) => Object.values(data).some(Boolean));
  return !(await kube.get({ ...SECRETS, namespace: install.namespace, name: `${install.fullName}-cert` }, isFilled));
}

async function findClaimsOutsideRequirements(kube: KubeClient, { crds, pools, claims }: Cluster): Promise<string[]> {
  const type = storedType(crds, NODE_CLAIM);
  if (!type || claims.length === 0) return [];
  const requirements = new Map(pools.map(({ metadata, spec }) => [metadata.name, requirementsOf(spec)]));
  const nameIfOutside = metadataOnly.transform(({ name, labels }) =>
    contradicts(labels, requirements.get(labels[POOL_LABEL] ?? '') ?? []) ? [name] : [],
  );
  return (await kube.list(type, nameIfOutside, { labelSelector: NOT_A_PROBE, metadataOnly: true })).flat();
}

async function findOperatorNodes(kube: KubeClient, namespace: string): Promise<string[]> {
  const nodeOf = z.object({ spec: z.object({ nodeName: z.string().optional() }) });
  const labelSelector = 'app.kubernetes.io/name=karpenter-upgrade';
  // Someone who may read Karpenter but not the operator's namespace can still plan.
  const pods = await unlessStatus([403], kube.list({ ...PODS, namespace }, nodeOf, { labelSelector }));
  return (pods ?? []).flatMap(({ spec }) => spec.nodeName ?? []);
}
