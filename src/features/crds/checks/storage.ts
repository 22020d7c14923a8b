import { z } from 'zod';
import { counted, findingKind, type Finding } from '../../../api/finding.ts';
import { hopEntering } from '../../../karpenter/hops.ts';
import { kubernetesMinorOf } from '../../../karpenter/kubernetes-support.ts';
import { ALPHA_KINDS, crdNameOf, POOL_LABEL } from '../../../karpenter/names.ts';
import {
  eraOf,
  hasConversionWebhook,
  hasReached,
  lastOfEra,
  minorOf,
  resolveVersion,
} from '../../../karpenter/releases.ts';
import type { LiveCrd } from '../../../observe/crds.ts';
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
  const nodes = cluster.nodes
    .filter(({ kubeletVersion, deleting, isProbe }) => !deleting && !isProbe && lags(kubeletVersion))
    .map(({ name, kubeletVersion }) => `${name}: ${kubeletVersion}`);
  const classes = [...cluster.classes, ...cluster.nodeTemplates].flatMap(({ metadata, status }) => {
    const versions = amisSchema.parse(status.amis).map(({ name }) => KUBERNETES_IN_AMI_NAME.exec(name)?.[1]);
    const oldest = versions.filter(lags).sort()[0];
    return oldest ? [`${metadata.name}: ${oldest}`] : [];
  });
  return [
    ...versionSkew.foundIf(nodes.length > 0, {
      message: `The control plane runs 1.${controlPlane}, but the kubelet is older on ${counted('node', nodes)}.`,
      remedy:
        "Replace them before the next EKS upgrade. spec.nodes.replace: All does so for Karpenter's nodes; update a managed node group in EKS.",
    }),
    ...versionSkew.foundIf(classes.length > 0, {
      message: `The control plane runs 1.${controlPlane}, but an older AMI is pinned by ${counted('node class', classes)}.`,
      remedy: 'Select an AMI for this Kubernetes in each. With drift on, that replaces their nodes.',
    }),
  ];
}

export const storageNotMigrated = findingKind(
  'StorageNotMigrated',
  'Blocker',
  'Objects may be stored in a version that the next CRDs cannot read, and the running controller cannot convert them.',
);
export const alphaNodesOrphaned = findingKind(
  'AlphaNodesOrphaned',
  'Warning',
  'An earlier upgrade skipped 0.32, and left nodes of a Provisioner that no controller manages.',
);

/** What an upgrade by hand left behind when it passed a mandatory stop. */
export function checkSkippedStops(context: PlanContext): Finding[] {
  return [...unmigratedStorage(context), ...storedAhead(context), ...orphanedNodes(context)];
}

function unmigratedStorage({ cluster: { crds }, route }: PlanContext): Finding[] {
  const names = crds
    .filter(({ status }) => status.storedVersions.includes('v1beta1'))
    .map(({ metadata }) => metadata.name);
  return storageNotMigrated.foundIf(eraOf(route.from) === 'v1' && eraOf(route.target) === 'v1' && names.length > 0, {
    message: `Karpenter runs ${route.from}, but objects of ${counted('CRD', names)} may still be stored as v1beta1.`,
    remedy: `Set targetVersion: "${minorOf(lastOfEra('beta+v1'))}" first, and come back to ${route.target} once that has succeeded. Do not edit storedVersions: objects stored as v1beta1 would become unreadable.`,
  });
}

export function mayHoldV1(crds: LiveCrd[]): boolean {
  return crds.some(({ status }) => status.storedVersions.includes('v1'));
}

/** The CRDs of 1.0 stand under a beta controller that has no webhook, and the first hop does not bring one in time. */
function storedAhead({ cluster: { crds, converting }, route: { from, target, hops } }: PlanContext): Finding[] {
  const [first] = hops;
  if (first === undefined || eraOf(from) !== 'beta' || !mayHoldV1(crds)) return [];
  const convertsInTime = hasConversionWebhook(first) && (converting || minorOf(first) === minorOf(from));
  return storageNotMigrated.foundIf(!convertsInTime, {
    message: `Karpenter runs ${from}, but its CRDs are those of a later release, and objects may be stored as v1. The CRDs of ${first} could not read them.`,
    remedy: `Leave the CRDs as they are. Set targetVersion: "${resolveVersion(minorOf(from))}" first, which stores every object as v1beta1 again, and come back to ${target} once that has succeeded.`,
  });
}

function orphanedNodes({ cluster: { nodes }, route }: PlanContext): Finding[] {
  const names = nodes.filter(({ provisioner, pool }) => provisioner && !pool).map(({ name }) => name);
  return alphaNodesOrphaned.foundIf(hasReached(route.from, 'beta') && names.length > 0, {
    message: `${counted('node', names)} came from a Provisioner, which ${route.from} does not know. Nothing will ever replace them or terminate their instances.`,
    remedy: `Drain each one, then terminate its instance in EC2:\nkubectl drain ${names[0]} --ignore-daemonsets`,
  });
}

export const objectTerminating = findingKind(
  'ObjectTerminating',
  'Blocker',
  'A Karpenter CRD, pool or class is being deleted. Its nodes go with it, and an upgrade could set that off.',
);

export function checkTerminating({ cluster, route }: PlanContext): Finding[] {
  const { pools, classes, provisioners, nodeTemplates } = cluster;
  // No release on such a route knows the alpha kinds, and the run itself deletes their CRDs.
  const unknown = [route.from, route.target].every((version) => hasReached(version, 'beta')) ? ALPHA_KINDS : [];
  const crds = cluster.crds.filter(({ metadata }) => !unknown.map(crdNameOf).includes(metadata.name));
  const objects = [
    ...crds.map(({ metadata }) => ({ kind: 'CustomResourceDefinition', metadata })),
    ...[pools, classes, provisioners, nodeTemplates].flat(),
  ];
  const terminating = objects.filter(({ metadata }) => metadata.deletionTimestamp !== undefined);
  return [...Map.groupBy(terminating, ({ kind }) => kind)].map(([kind, group]) => {
    const names = group.map(({ metadata }) => metadata.name);
    return objectTerminating.found({
      message: `The deletion of ${counted(kind, names)} has begun, but has not finished.`,
      remedy: `A deletion cannot be cancelled. Move what still uses it to a replacement and let it finish; never remove the finalizer. To see what it waits for:\nkubectl describe ${kind.toLowerCase()} ${names[0]}`,
    });
  });
}

export const claimsOutlivePool = findingKind(
  'ClaimsOutlivePool',
  'Warning',
  'After v1beta1 is removed, deleting a NodePool may leave its older nodes running until the control plane next restarts, and they then go at once.',
);

/**
 * The garbage collector keeps the API version at which it first saw each object, and asks for the object at that
 * version before it deletes it (kubernetes/kubernetes#102641). No write changes its mind; only a restart or a new UID.
 */
export function checkGarbageCollector({ cluster: { claims }, route }: PlanContext): Finding[] {
  const hop = hopEntering(route, 'v1');
  return claimsOutlivePool.foundIf(hop !== undefined && claims.length > 0, {
    hop,
    message: `${hop} removes v1beta1. Kubernetes' garbage collector then cannot delete a NodeClaim that it first saw while v1beta1 was the only version served, until the control plane restarts. If you delete a NodePool with such claims, their nodes run on, and are all drained without notice at that restart, for example in an EKS update. Claims made since Karpenter began to serve v1 are not affected.`,
    remedy: `Nothing is needed for the upgrade. Whenever you delete a NodePool before the next Kubernetes upgrade, delete its claims too, which drains their nodes. With the name of the deleted pool for POOL:\nkubectl delete nodeclaims -l ${POOL_LABEL}=POOL`,
  });
}
