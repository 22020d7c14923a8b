// What is left to do for `spec.nodes.images` and `spec.kubernetes`, read off the cluster.
import { imageHop, kubernetesHop, type ImageGoal, type Spec } from '../../../api/spec.ts';
import { aliasOfClass } from '../../../karpenter/images/alias.ts';
import { changeOfClass, type ClassChange } from '../../../karpenter/images/class-change.ts';
import { kubernetesMinorOf, minorsUpTo } from '../../../karpenter/kubernetes-support.ts';
import type { Cluster } from '../../../observe/cluster.ts';
import type { Claim, ConfigObject } from '../../../observe/objects.ts';
import { isStatic } from '../checks/replacement.ts';
import { ClassImages } from './class-images.ts';

export interface ImageWork extends ImageGoal {
  nodeClass: ConfigObject | undefined;
  /** Absent where the class has the alias already, and only its nodes are behind. */
  change: ClassChange | undefined;
  /** Those that will get another image. */
  claims: Claim[];
  /** An earlier run still holds nodes that the class has left behind. */
  isUnderWay: boolean;
}

export interface NodeWork {
  images: ImageWork[];
  /** The minor that the control plane has, if nodes have yet to follow it there. */
  catchUp: string | undefined;
  /** The minors that the control plane has yet to go to. */
  minors: string[];
}

export function hasNodeWork({ images, catchUp, minors }: NodeWork): boolean {
  return images.length + minors.length > 0 || catchUp !== undefined;
}

/** Nodes that fall behind after their hop has finished are Karpenter's to replace, as on any other day. */
export function nodeWorkOf(cluster: Cluster, spec: Spec, finishedHops: string[]): NodeWork {
  const known = new ClassImages(cluster);
  const [present = '', ...minors] = minorsUpTo(cluster.kubernetes, spec.kubernetes?.version);
  const isAsked = spec.kubernetes && (minors.length > 0 || spec.kubernetes.version === present);
  const movable = movableClaims(cluster);
  const lags = isAsked && !finishedHops.includes(kubernetesHop(present)) && hasOldKubelets(cluster, movable, known);
  const held = new Set<string | undefined>(cluster.nodes.flatMap(({ name, heldBy }) => (heldBy ? name : [])));
  const images = (spec.nodes.images ?? []).flatMap((goal): ImageWork[] => {
    const nodeClass = cluster.classes.find(({ metadata }) => metadata.name === goal.class);
    const claims = cluster.claims.filter((claim) => !claim.deletedAt && known.isOf(claim, goal.class));
    const behind = claims.filter((claim) => known.whyUnresolved(claim) ?? known.isOutdated(claim));
    const isUnderWay = behind.some(({ nodeName }) => held.has(nodeName));
    if (aliasOfClass(nodeClass?.spec) !== goal.alias)
      return [{ ...goal, nodeClass, change: changeOfClass(nodeClass?.spec, goal.alias), claims, isUnderWay }];
    const isDue = !lags && !finishedHops.includes(imageHop(goal)) && behind.some((claim) => movable.has(claim));
    return isDue ? [{ ...goal, nodeClass, change: undefined, claims: behind, isUnderWay }] : [];
  });
  return { images, catchUp: lags ? present : undefined, minors };
}

function movableClaims({ pools, claims }: Cluster): Set<Claim> {
  const fixed = new Set(pools.filter(isStatic).map(({ metadata }) => metadata.name));
  return new Set(claims.filter(({ pool, deletedAt }) => !fixed.has(pool) && !deletedAt));
}

function hasOldKubelets({ nodes, kubernetes }: Cluster, claims: Set<Claim>, known: ClassImages): boolean {
  const minor = kubernetesMinorOf(kubernetes) ?? 0;
  const old = nodes.filter(({ kubeletVersion = kubernetes }) => (kubernetesMinorOf(kubeletVersion) ?? minor) < minor);
  const names = new Set<string | undefined>(old.map(({ name }) => name));
  return [...claims].some((claim) => names.has(claim.nodeName) && aliasOfClass(known.classOf(claim)?.spec));
}
