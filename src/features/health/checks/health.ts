// All that `check` and the condition Healthy say of an install, in the order in which to deal with it.
import { counted, findingKind, type Finding } from '../../../api/finding.ts';
import type { KarpenterUpgrade } from '../../../api/resource.ts';
import type { CrdFields } from '../../../karpenter/crds.ts';
import type { ImageFacts } from '../../../karpenter/images/facts.ts';
import { kubernetesMinorOf } from '../../../karpenter/kubernetes-support.ts';
import type { AwsFacts } from '../../../observe/aws/facts.ts';
import type { Cluster } from '../../../observe/cluster.ts';
import type { EksFacts } from '../../../observe/eks.ts';
import { isAccepted } from '../../acceptance.ts';
import { presentImageFindings } from '../../images/checks/present.ts';
import { kubeletFindings } from '../../kubernetes/checks/kubelets.ts';
import { eksSupportFindings, rangeFindings } from '../../kubernetes/checks/support.ts';
import { readinessFindings, releaseFindings } from './controller.ts';
import { crdFieldFindings, crdVersionFindings } from './crds.ts';
import { partNotChecked, type Unread } from './not-checked.ts';
import { roleFindings } from './role.ts';
import { holdFindings } from './runs.ts';

export const classNotReady = findingKind(
  'ClassNotReady',
  'Warning',
  'From `check`: Karpenter says that an EC2NodeClass is not ready, and launches no node from it.',
);

/** What is read from AWS and from the release's sources. A part that could not be read is absent. */
export interface Survey {
  aws?: AwsFacts;
  /** These two are the running release's. */
  template?: string;
  crdFields?: CrdFields[];
  images?: ImageFacts;
  eks?: EksFacts;
  /** By what was to be checked. */
  unread: Record<string, Unread>;
}

/** Needs no node and no AWS, so it is cheap enough to ask whenever the controller changes. */
export function controllerFindings(cluster: Cluster): Finding[] {
  return [...crdVersionFindings(cluster), ...readinessFindings(cluster.install), ...classFindings(cluster)];
}

function classFindings({ classes }: Cluster): Finding[] {
  const unready = classes.flatMap(({ metadata: { name, deletionTimestamp }, status: { conditions } }) => {
    const failing = conditions.filter(({ status }) => status === 'False');
    const cause = failing.find(({ type }) => type !== 'Ready') ?? failing[0];
    const isUnready = !deletionTimestamp && failing.some(({ type }) => type === 'Ready');
    return isUnready ? [`${name}: ${cause?.reason ?? 'no reason given'}`] : [];
  });
  return classNotReady.foundIf(unready.length > 0, {
    message: `Karpenter launches no node from ${counted('EC2NodeClass', unready)}.`,
    remedy: 'Their conditions say what is missing:\nkubectl describe ec2nodeclasses',
  });
}

export interface Surveyed {
  cluster: Cluster;
  survey: Survey;
  upgrades: readonly KarpenterUpgrade[];
  now: Date;
}

export function surveyFindings({ cluster, survey, upgrades, now }: Surveyed): Finding[] {
  const { version } = cluster.install;
  const minor = kubernetesMinorOf(cluster.kubernetes) ?? 0;
  return [
    ...crdFieldFindings(cluster, survey.crdFields ?? []),
    ...(survey.aws ? roleFindings(survey.aws, version, survey.template) : []),
    ...releaseFindings(version, now),
    ...rangeFindings(version, minor),
    ...holdFindings(cluster.nodes, upgrades),
    ...(survey.images ? presentImageFindings({ cluster, minor: `1.${minor}`, images: survey.images, now }) : []),
    ...kubeletFindings(cluster.nodes, minor),
    ...(survey.eks ? eksSupportFindings(survey.eks, now) : []),
    ...Object.entries(survey.unread).map(([part, why]) => partNotChecked(part, why)),
  ];
}

/** A risk that was accepted for the hop to the running release stays accepted. */
export function judgedForRelease(
  findings: Finding[],
  acceptRisks: readonly string[],
  version: string | undefined,
): Finding[] {
  return findings.map((finding) =>
    finding.severity === 'Risk' && isAccepted(acceptRisks, { code: finding.code, hop: version })
      ? { ...finding, accepted: true }
      : finding,
  );
}
