import type { Finding } from '../../../api/finding.ts';
import { NO_IMAGES, type ImageFacts } from '../../../karpenter/images/facts.ts';
import {
  kubernetesMinorOf,
  legsTo,
  minorsUpTo,
  nextSupporting,
  supportedMinors,
} from '../../../karpenter/kubernetes-support.ts';
import type { Cluster } from '../../../observe/cluster.ts';
import type { EksFacts } from '../../../observe/eks.ts';
import { imagesWillNotMove, pinFindings } from '../../images/checks/pins.ts';
import { kubernetesFindings } from './readiness.ts';
import { describeLeg, kubernetesUnsupported, rangeOf } from './support.ts';

/** The minors after the control plane's, up to and with `to`. */
export function minorsAhead(kubernetes: string, to: string): string[] {
  return kubernetesMinorOf(kubernetes) === undefined ? [] : minorsUpTo(kubernetes, to).slice(1);
}

export interface Ahead {
  cluster: Cluster;
  eks: EksFacts | undefined;
  images: ImageFacts | undefined;
  to: string;
  now: Date;
}

/** All that stands between an install and Kubernetes `to`, in order: Karpenter, its images, and then EKS's part. */
export function findingsAhead({ cluster, eks, images = NO_IMAGES, to, now }: Ahead): Finding[] {
  const minors = minorsAhead(cluster.kubernetes, to);
  if (minors.length === 0) return [];
  const { version } = cluster.install;
  const ofImages = minors.flatMap((minor) =>
    pinFindings({ cluster, minor, images }).filter(({ code }) => code !== imagesWillNotMove.code || minor === to),
  );
  return [
    ...karpenterFindings(version, kubernetesMinorOf(cluster.kubernetes) ?? 0, kubernetesMinorOf(to) ?? 0),
    ...ofImages,
    ...kubernetesFindings({ cluster, eks, to, now }),
  ];
}

function karpenterFindings(version: string, present: number, to: number): Finding[] {
  if (to <= supportedMinors(version).newest) return [];
  const message = `Karpenter ${version} supports Kubernetes ${rangeOf(version)}, and not 1.${to}.`;
  const needed = nextSupporting(version, to);
  if (needed === undefined) {
    const remedy = `No release that this karpenter-upgrade knows supports 1.${to}. Use a newer karpenter-upgrade.`;
    return [kubernetesUnsupported.found({ message, remedy })];
  }
  const legs = legsTo(needed, version, present);
  const remedy =
    legs.length === 1
      ? `Upgrade it to ${needed} or later first:\nkarpenter-upgrade plan --to ${needed}`
      : `It needs ${needed} or later. Take these in order: ${legs.map(describeLeg).join('; then ')}.`;
  return [kubernetesUnsupported.found({ message, remedy })];
}
