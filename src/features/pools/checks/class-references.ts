import { counted, findingKind, type Finding } from '../../../api/finding.ts';
import { AWS_GROUP, textAt } from '../../../karpenter/conversion/names.ts';
import { storageVersionOf } from '../../../karpenter/crds.ts';
import { hopEntering } from '../../../karpenter/hops.ts';
import { crdNameOf, NODE_CLAIM, NODE_CLASS, NODE_TEMPLATE } from '../../../karpenter/names.ts';
import type { ConfigObject } from '../../../observe/objects.ts';
import type { PlanContext } from '../../check.ts';

export const claimReferenceIncomplete = findingKind(
  'ClaimReferenceIncomplete',
  'Blocker',
  "A NodeClaim lacks the group or kind of its class. From 1.1 the controller will not start with one, and a claim's spec cannot be edited.",
);

export const poolReferenceWrong = findingKind(
  'PoolReferenceWrong',
  'Blocker',
  'A NodePool names its class by a wrong group or kind. Beta releases never look at them; from 1.1 the pool is ignored, and they cannot be edited.',
);

export function incompleteReferenceFinding(names: string[], hop: string): Finding {
  return claimReferenceIncomplete.found({
    hop,
    message: `The nodeClassRef of ${counted('NodeClaim', names)} has an empty group or kind, which ${hop} refuses.`,
    remedy: `Complete nodeClassRef on their pools, then replace them one at a time: kubectl delete nodeclaim ${names[0]}`,
  });
}

/** An empty group or kind needs no finding on a pool, which a step completes, nor in v1beta1, which conversion does. */
export function checkClassReferences({ cluster: { crds, claims, pools }, route }: PlanContext): Finding[] {
  const hop = hopEntering(route, 'v1');
  if (!hop) return [];
  const areV1 = crds.some(
    ({ metadata, spec }) => metadata.name === crdNameOf(NODE_CLAIM) && storageVersionOf(spec) === 'v1',
  );
  const incomplete = claims
    .filter(({ hasFullClassRef, deletedAt }) => areV1 && !hasFullClassRef && !deletedAt)
    .map(({ name }) => name);
  return [...(incomplete.length > 0 ? [incompleteReferenceFinding(incomplete, hop)] : []), ...checkPools(pools, hop)];
}

/** A pool with a class of another kind, such as EKS Auto Mode's, belongs to another controller. */
function hasWrongReference({ spec }: ConfigObject): boolean {
  const field = (name: string): string | undefined => textAt(spec, ['template', 'spec', 'nodeClassRef', name]);
  const group = (field('group') ?? field('apiVersion')?.split('/')[0]) || AWS_GROUP;
  const kind = field('kind') || NODE_CLASS.kind;
  return kind === NODE_TEMPLATE.kind || (kind === NODE_CLASS.kind && group !== AWS_GROUP);
}

function checkPools(all: ConfigObject[], hop: string): Finding[] {
  const pools = all.filter(hasWrongReference);
  const names = pools.map(({ metadata }) => metadata.name);
  const version = textAt(pools[0]?.raw, ['apiVersion'])?.split('/')[1];
  const group = version === 'v1' ? { group: AWS_GROUP } : { apiVersion: `${AWS_GROUP}/${version}` };
  const patch = JSON.stringify({ spec: { template: { spec: { nodeClassRef: { ...group, kind: NODE_CLASS.kind } } } } });
  return poolReferenceWrong.foundIf(pools.length > 0, {
    hop,
    message: `The nodeClassRef of ${counted('NodePool', names)} does not name an ${NODE_CLASS.kind} of ${AWS_GROUP}, so ${hop} would not manage their nodes.`,
    remedy: `Correct each. This drifts its nodes:\nkubectl patch nodepools.${version}.karpenter.sh ${names[0]} --type merge -p '${patch}'`,
  });
}
