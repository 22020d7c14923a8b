import { counted, findingKind, type Finding } from '../../../api/finding.ts';
import { aliasOfClass, isPastAl2, LAST_MINOR_WITH_AL2 } from '../../../karpenter/images/alias.ts';
import { kubernetesMinorOf } from '../../../karpenter/kubernetes-support.ts';
import { hasMilestone } from '../../../karpenter/milestones.ts';
import { asList } from '../../../karpenter/values/tree.ts';
import type { ConfigObject } from '../../../observe/objects.ts';
import type { PlanContext } from '../../check.ts';

export const al2Unsupported = findingKind(
  'AL2Unsupported',
  'Blocker',
  'An EC2NodeClass has an `al2` alias on Kubernetes 1.33 or later, and the route reaches Karpenter 1.6, which launches no node from it.',
);

/** A beta class of that family with no selector gets the alias when it is converted. */
function hasAl2Alias({ spec }: ConfigObject): boolean {
  const selects = asList(spec.amiSelectorTerms).length > 0;
  return selects ? (aliasOfClass(spec)?.startsWith('al2@') ?? false) : spec.amiFamily === 'AL2';
}

/** It never bars the way down, which is one way out. */
export function checkAl2({ cluster, route }: PlanContext): Finding[] {
  const hop = route.hops.find((version) => hasMilestone(version, 'refusesAl2'));
  if (hop === undefined || route.direction === 'down' || !isPastAl2(cluster.kubernetes)) return [];
  const names = cluster.classes.filter(hasAl2Alias).map(({ metadata }) => metadata.name);
  return al2Unsupported.foundIf(names.length > 0, {
    hop,
    message: `On Kubernetes 1.${kubernetesMinorOf(cluster.kubernetes)}, Karpenter ${hop} launches no node from ${counted('EC2NodeClass', names)}: an al2 alias has no image after ${LAST_MINOR_WITH_AL2}.`,
    remedy: 'Give each an al2023 or bottlerocket alias in spec.nodes.images. The run then moves their nodes first.',
  });
}
