import type { Instance } from '../../contracts.ts';
import { isTrue } from '../model/conditions.ts';
import { amiFamilyOf, kubeletOn } from '../model/hashes.ts';
import { amiFor } from '../model/images.ts';
import { INLINE_PROVIDER, INSTANCE_TYPE, UNREGISTERED, ZONE } from '../model/keys.ts';
import { annotationOf, labelOf } from '../model/objects.ts';
import type { Claim, ClassSpec, NodeClass } from '../model/objects.ts';
import { chooseOffering } from '../model/offerings.ts';
import { millisOf } from '../model/units.ts';
import { classNameOf } from './cluster.ts';
import type { Cluster, Fleet } from './cluster.ts';
import { launchTags } from './tags.ts';

export class InsufficientCapacity extends Error {}

/** An inline provider counts as a class with no status. */
export function classOf(fleet: Fleet, claim: Claim): Pick<NodeClass, 'spec' | 'status'> | undefined {
  const name = classNameOf(claim.spec);
  if (name) return fleet.classes.get(name);
  const inline = annotationOf(claim, INLINE_PROVIDER);
  return inline ? { spec: JSON.parse(inline) as ClassSpec } : undefined;
}

/** Launches an instance for a claim, which before 0.28 exists only in memory. */
export async function launchInstance(cluster: Cluster, fleet: Fleet, claim: Claim): Promise<Instance> {
  const { cloud, settings, traits } = cluster;
  const { dialect } = fleet;
  const { requirements = [], taints = [], startupTaints = [], resources } = claim.spec;
  const name = classNameOf(claim.spec) ?? '';
  const nodeClass = classOf(fleet, claim);
  if (!nodeClass) throw new Error(`resolving node class, "${name}" not found`);
  if (traits.standardConditions && !isTrue(nodeClass, 'Ready')) throw new Error(`node class "${name}" is not ready`);
  const { spec, status } = nodeClass;
  const instanceProfile =
    dialect.name === 'alpha' ? (spec.instanceProfile ?? settings.defaultInstanceProfile) : status?.instanceProfile;
  if (!instanceProfile) throw new Error(`node class "${name}" resolves to no instance profile`);
  const labels = chooseOffering({
    region: cloud.region,
    labels: claim.metadata.labels ?? {},
    requirements,
    milliCpu: millisOf(resources?.requests?.cpu),
    turn: 0,
  });
  if (!labels) throw new InsufficientCapacity('no instance type meets the requirements');
  // Before 0.37 each launch looks its image up, and later ones trust the class's status.
  const ami = amiFor(traits.standardConditions ? (status?.amis ?? []) : await cluster.images.find(spec), labels);
  if (!ami) throw new Error(`no instance types satisfy requirements of the amis of node class "${name}"`);
  const family = amiFamilyOf(spec).toLowerCase();
  const kubelet = traits.kubeletAnnotation ? kubeletOn(claim, spec) : (claim.spec.kubelet ?? spec.kubelet);
  const unregistered = traits.v1Api ? [{ key: UNREGISTERED, effect: 'NoExecute' }] : [];
  return cluster.launch({
    instanceType: labels[INSTANCE_TYPE] ?? '',
    zone: labels[ZONE] ?? '',
    imageId: ami.id,
    ...(family !== 'custom' && { bootstrap: family }),
    instanceProfile,
    tags: launchTags(cluster, dialect, labelOf(claim, dialect.poolLabel) ?? '', { name, spec }),
    node: { labels, taints: [...taints, ...startupTaints, ...unregistered], maxPods: kubelet?.maxPods },
  });
}
