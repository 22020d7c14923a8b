// Runs the checks of the hops that move nodes.
import { findingKind, type Finding } from '../api/finding.ts';
import { imageHop, kubernetesHop, type Spec } from '../api/spec.ts';
import { imageFindings } from '../features/images/checks/change.ts';
import { pinFindings } from '../features/images/checks/pins.ts';
import { kubernetesFindings } from '../features/kubernetes/checks/readiness.ts';
import { goalFindings } from '../features/kubernetes/checks/support.ts';
import { checkedLater, holdFindings, karpenterTooOld, waveFindings } from '../features/nodes/checks/waves.ts';
import { ClassImages } from '../features/nodes/planning/class-images.ts';
import { hasNodeWork, type ImageWork, type NodeWork } from '../features/nodes/planning/goals.ts';
import { windowFindings } from '../features/windows/checks/windows.ts';
import type { Route } from '../karpenter/hops.ts';
import { aliasOfClass } from '../karpenter/images/alias.ts';
import { minorsUpTo } from '../karpenter/kubernetes-support.ts';
import { hasReached } from '../karpenter/releases.ts';
import { canonicalJson } from '../lib/json.ts';
import type { Cluster } from '../observe/cluster.ts';
import type { NodeGoalFacts } from '../observe/node-goals.ts';

export interface NodeContext {
  now: Date;
  cluster: Cluster;
  spec: Spec;
  /** Karpenter's own. */
  route: Route;
  work: NodeWork;
  facts: NodeGoalFacts;
}

export const kubernetesAhead = findingKind(
  'KubernetesAhead',
  'Warning',
  'The control plane is past spec.kubernetes.version, so the run does nothing for that field.',
);

export function aheadFindings({ kubernetes }: Cluster, spec: Spec): Finding[] {
  const goal = spec.kubernetes?.version;
  return kubernetesAhead.foundIf(goal !== undefined && !minorsUpTo(kubernetes, goal).includes(goal), {
    message: `The control plane runs ${kubernetes}, which is past spec.kubernetes.version, ${goal}.`,
    remedy: 'Raise that field, or remove it.',
  });
}

export function nodeFindings(context: NodeContext): Finding[] {
  const { now, cluster, spec, route, work } = context;
  if (!hasNodeWork(work)) return [];
  if (!hasReached(route.target, 'v1')) {
    const message = `Karpenter ${route.target} cannot be told to move nodes in waves.`;
    return [karpenterTooOld.found({ message, remedy: 'Set spec.targetVersion to "1.1" or later, or leave it out.' })];
  }
  const perHop = [...work.images.flatMap((image) => ofImage(image, context)), ...ofKubernetes(context)];
  const hop = work.minors.length > 0 ? kubernetesHop(work.minors[0] ?? '') : perHop.find(({ hop }) => hop)?.hop;
  return [
    ...checkedLater.foundIf(!hasV1Classes(context), {
      message: `The classes' images and user data are checked once Karpenter runs ${route.target}.`,
      remedy: 'Expect that the run may stop there with new findings.',
    }),
    // A read that was denied is found by each hop.
    ...new Map(perHop.map((finding) => [canonicalJson(finding), finding])).values(),
    ...(hop ? holdFindings(hop, cluster.claims, now) : []),
    // Karpenter's own hops check the windows, where there are any.
    ...(route.hops.length === 0 ? windowFindings(spec.windows, now) : []),
  ];
}

export const hasV1Classes = ({ route }: Pick<NodeContext, 'route'>): boolean => hasReached(route.from, 'beta+v1');

function ofImage(image: ImageWork, context: NodeContext): Finding[] {
  const { now, cluster, facts } = context;
  const { class: name, alias, nodeClass, claims } = image;
  const [hop, [minor = '']] = [imageHop(image), minorsUpTo(cluster.kubernetes, undefined)];
  return [
    ...(hasV1Classes(context)
      ? imageFindings({
          ...facts,
          class: nodeClass,
          name,
          alias,
          minor,
          hop,
          cluster,
          now,
          karpenter: context.route.target,
        })
      : []),
    ...waveFindings({ hop, claims, pools: cluster.pools, field: 'spec.nodes.images' }),
  ];
}

function ofKubernetes(context: NodeContext): Finding[] {
  const { now, cluster, spec, route, work, facts } = context;
  const minors = [work.catchUp ?? [], work.minors].flat();
  const last = minors.at(-1);
  if (last === undefined) return [];
  const aliases = Object.fromEntries((spec.nodes.images ?? []).map((image) => [image.class, image.alias]));
  const known = new ClassImages(cluster);
  const claims = cluster.claims.filter((claim) => {
    const nodeClass = known.classOf(claim);
    const hasAlias = aliasOfClass(nodeClass?.spec) ?? Object.hasOwn(aliases, nodeClass?.metadata.name ?? '');
    return !claim.deletedAt && (hasAlias || !hasV1Classes(context));
  });
  const ofMinor = (minor: string, hop: string): Finding[] => [
    ...(hasV1Classes(context)
      ? pinFindings({ aliases, minor, cluster, images: facts.images, hop, karpenter: route.target })
      : []),
    ...waveFindings({ hop, claims, pools: cluster.pools, field: 'spec.kubernetes' }),
  ];
  return [
    ...goalFindings(route.target, last),
    ...kubernetesFindings({ cluster, eks: facts.eks, to: last, now }),
    ...minors.flatMap((minor) => ofMinor(minor, kubernetesHop(minor))),
  ];
}
