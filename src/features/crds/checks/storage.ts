import { z } from 'zod';
import { counted, findingKind, type Finding } from '../../../api/finding.ts';
import { kubernetesMinorOf } from '../../../karpenter/kubernetes-support.ts';
import { eraOf, hasReached, lastOfEra, minorOf } from '../../../karpenter/releases.ts';
import type { Cluster } from '../../../observe/cluster.ts';
import type { PlanContext } from '../../check.ts';

export const versionSkew = findingKind(
  'VersionSkew',
  'Warning',
  "Nodes run, or a class launches, a kubelet that is older than the control plane's Kubernetes.",
);

// As in amazon-eks-node-1.28-v20240807, bottlerocket-aws-k8s-1.28-x86_64 and ubuntu-eks/k8s_1.28/images.
const KUBERNETES_IN_AMI_NAME = /(?:node|standard|nvidia|neuron|k8s|Optimized)[-_](1\.\d{2})(?![.\d])/;
const amisSchema = z.array(z.object({ name: z.string().default('') })).catch([]);

export function checkVersionSkew({ cluster }: PlanContext): Finding[] {
  const controlPlane = kubernetesMinorOf(cluster.kubernetes) ?? 0;
  const lags = (version: string = ''): boolean => (kubernetesMinorOf(version) ?? Infinity) < controlPlane;
  return [...laggingNodes(cluster, lags), ...laggingClasses(cluster, lags)].map(({ message, remedy }) =>
    versionSkew.found({ message: `The control plane runs 1.${controlPlane}, but ${message}.`, remedy }),
  );
}

type Lags = (version: string | undefined) => boolean;
type Skew = Pick<Finding, 'message' | 'remedy'>;

function laggingNodes({ nodes }: Cluster, lags: Lags): Skew[] {
  const lagging = nodes.filter(
    ({ kubeletVersion, deleting, isProbe }) => !deleting && !isProbe && lags(kubeletVersion),
  );
  const names = lagging.map(({ name, kubeletVersion }) => `${name}: ${kubeletVersion}`);
  const remedy =
    "Replace them before the next EKS upgrade. spec.nodes.replace: All does so for Karpenter's nodes; update a managed node group in EKS.";
  return names.length > 0 ? [{ message: `the kubelet is older on ${counted('node', names)}`, remedy }] : [];
}

function laggingClasses({ classes, nodeTemplates }: Cluster, lags: Lags): Skew[] {
  const names = [...classes, ...nodeTemplates].flatMap(({ metadata, status }) => {
    const versions = amisSchema.parse(status.amis).map(({ name }) => KUBERNETES_IN_AMI_NAME.exec(name)?.[1]);
    const oldest = versions.filter(lags).sort()[0];
    return oldest ? [`${metadata.name}: ${oldest}`] : [];
  });
  const remedy = 'Select an AMI for this Kubernetes in each. With drift on, that replaces their nodes.';
  return names.length > 0 ? [{ message: `an older AMI is pinned by ${counted('node class', names)}`, remedy }] : [];
}

export const storageNotMigrated = findingKind(
  'StorageNotMigrated',
  'Blocker',
  'The controller was taken past 1.0 while objects may still be stored as v1beta1. Only 1.0 can move them.',
);
export const alphaNodesOrphaned = findingKind(
  'AlphaNodesOrphaned',
  'Warning',
  'An earlier upgrade skipped 0.32, and left nodes of a Provisioner that no controller manages.',
);

/** What an upgrade by hand left behind when it passed a mandatory stop. */
export function checkSkippedStops(context: PlanContext): Finding[] {
  return [...unmigratedStorage(context), ...orphanedNodes(context)];
}

function unmigratedStorage({ cluster: { crds }, route }: PlanContext): Finding[] {
  const names = crds
    .filter(({ status }) => status.storedVersions.includes('v1beta1'))
    .map(({ metadata }) => metadata.name);
  if (eraOf(route.from) !== 'v1' || eraOf(route.target) !== 'v1' || names.length === 0) return [];
  return [
    storageNotMigrated.found({
      message: `Karpenter runs ${route.from}, but v1beta1 is still among the storedVersions of ${counted('CRD', names)}.`,
      remedy: `Set targetVersion: "${minorOf(lastOfEra('beta+v1'))}" first, and come back to ${route.target} once that has succeeded. Do not edit storedVersions: objects stored as v1beta1 would become unreadable.`,
    }),
  ];
}

function orphanedNodes({ cluster: { nodes }, route }: PlanContext): Finding[] {
  const names = nodes.filter(({ provisioner, pool }) => provisioner && !pool).map(({ name }) => name);
  if (!hasReached(route.from, 'beta') || names.length === 0) return [];
  return [
    alphaNodesOrphaned.found({
      message: `${counted('node', names)} came from a Provisioner, which ${route.from} does not know. Nothing will ever replace them or terminate their instances.`,
      remedy: `Drain each one, then terminate its instance in EC2:\nkubectl drain ${names[0]} --ignore-daemonsets`,
    }),
  ];
}

export const objectTerminating = findingKind(
  'ObjectTerminating',
  'Blocker',
  'A Karpenter CRD, pool or class is being deleted. Its nodes go with it, and an upgrade could set that off.',
);

export function checkTerminating({ cluster }: PlanContext): Finding[] {
  const { crds, pools, classes, provisioners, nodeTemplates } = cluster;
  const objects = [
    ...crds.map(({ metadata }) => ({ kind: 'CustomResourceDefinition', metadata })),
    ...[pools, classes, provisioners, nodeTemplates].flat(),
  ];
  const terminating = objects.filter(({ metadata }) => metadata.deletionTimestamp !== undefined);
  return [...Map.groupBy(terminating, ({ kind }) => kind)].map(([kind, group]) => {
    const names = group.map(({ metadata }) => metadata.name);
    return objectTerminating.found({
      message: `The deletion of ${counted(kind, names)} has begun and not ended.`,
      remedy: `A deletion cannot be called off. Move what still uses it to a replacement and let it finish; never remove the finalizer. To see what it waits for:\nkubectl describe ${kind.toLowerCase()} ${names[0]}`,
    });
  });
}
