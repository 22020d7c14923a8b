import type { Spec } from '../api/spec.ts';
import type { Clients } from '../clients/index.ts';
import { aliasOfClass } from '../karpenter/images/alias.ts';
import type { ImageFacts } from '../karpenter/images/facts.ts';
import { minorsUpTo } from '../karpenter/kubernetes-support.ts';
import { awsHintsOf } from './aws/hints.ts';
import type { Cluster } from './cluster.ts';
import { observeEks, type EksFacts } from './eks.ts';
import { observeImages, observeVpcCni } from './images.ts';

/** What is read only for `spec.nodes.images` and `spec.kubernetes`. */
export interface NodeGoalFacts {
  images: ImageFacts;
  eks: EksFacts | undefined;
  vpcCni: string | undefined;
  clusterName: string | undefined;
  region: string | undefined;
}

export async function observeNodeGoals(
  { kube, aws, signal }: Clients,
  cluster: Cluster,
  spec: Spec,
): Promise<NodeGoalFacts> {
  const { region, clusterName } = awsHintsOf(cluster, spec) ?? {};
  const minors = minorsUpTo(cluster.kubernetes, spec.kubernetes?.version);
  const present = cluster.classes.flatMap((nodeClass) => aliasOfClass(nodeClass.spec) ?? []);
  const aliases = new Set([
    ...(spec.nodes.images ?? []).map(({ alias }) => alias),
    ...(spec.kubernetes ? present : []),
  ]);
  const wanted = [...aliases].flatMap((alias) => minors.map((minor) => ({ alias, minor })));
  const [images, eks, vpcCni] = await Promise.all([
    observeImages(aws, region, wanted, [], signal),
    spec.kubernetes && clusterName ? observeEks(aws, { region, clusterName }, minors, signal) : undefined,
    observeVpcCni(kube),
  ]);
  return { images, eks, vpcCni, clusterName, region };
}
