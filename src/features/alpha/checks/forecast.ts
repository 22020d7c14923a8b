import { orRefusal, Refusal } from '../../../api/problem.ts';
import { missingSuccessors, type GlobalSettings } from '../../../karpenter/beta-successors.ts';
import { KUBELET_ANNOTATION, nameOf } from '../../../karpenter/conversion/names.ts';
import { hopsOf, type Hop } from '../../../karpenter/hops.ts';
import { NODE_CLASS, NODE_POOL } from '../../../karpenter/names.ts';
import { eraOf } from '../../../karpenter/releases.ts';
import { classSettingsOf } from '../../../karpenter/values/index.ts';
import { valueAt, type JsonObject } from '../../../lib/json.ts';
import type { Cluster } from '../../../observe/cluster.ts';
import type { PlanContext } from '../../check.ts';

export function hasAlphaObjects({ provisioners, nodeTemplates, machines, nodes }: Cluster): boolean {
  return (
    provisioners.length + nodeTemplates.length + machines.length > 0 || nodes.some(({ provisioner }) => provisioner)
  );
}

/** The hop that moves every node from a Provisioner to a NodePool. The stack's update relies on it, even for 0.32. */
export function hopThatLeavesAlpha({ cluster, route }: Pick<PlanContext, 'cluster' | 'route'>): Hop | undefined {
  const hop = route.direction === 'up' ? hopsOf(route).find(({ to }) => eraOf(to) === 'alpha+beta') : undefined;
  return hop && (eraOf(hop.from) === 'alpha' || hasAlphaObjects(cluster)) ? hop : undefined;
}

/** What the controller and the stack give to alpha objects, and classes must carry for themselves. */
export function globalSettingsOf({ cluster: { install }, aws }: PlanContext): Required<GlobalSettings> {
  // The ConfigMap is what the controller reads, and it may have been edited by hand.
  const { defaultInstanceProfile } = install.settings;
  const doomed = Object.entries(aws?.profileRoles ?? {}).filter(([profile]) => aws?.stackProfiles.includes(profile));
  return {
    classSettings: {
      ...classSettingsOf(install.values, install.valuesVersion),
      ...(defaultInstanceProfile && { defaultInstanceProfile }),
    },
    profileRoles: Object.fromEntries(doomed),
  };
}

export interface ObjectsAhead {
  /** A v1beta1 pool also has the annotation in which 1.0 will show its kubelet settings. */
  pools: JsonObject[];
  classes: JsonObject[];
}

/** The pools and classes that the later hops will meet: those that exist, and those that the alpha objects become. */
export function objectsAhead(context: PlanContext): ObjectsAhead {
  const all = [...liveConfigsOf(context.cluster), ...(hopThatLeavesAlpha(context) ? successorsAhead(context) : [])];
  return {
    pools: all.filter(({ kind }) => kind === NODE_POOL.kind).map(withKubeletAnnotation),
    classes: all.filter(({ kind }) => kind === NODE_CLASS.kind),
  };
}

export function liveConfigsOf({ provisioners, nodeTemplates, pools, classes }: Cluster): JsonObject[] {
  return [...provisioners, ...nodeTemplates, ...pools, ...classes].map(({ raw }) => raw);
}

export function successorsAhead(context: PlanContext): JsonObject[] {
  const successors = orRefusal(() => missingSuccessors(liveConfigsOf(context.cluster), globalSettingsOf(context)));
  // What cannot be converted is a blocker of the hop that converts it.
  return successors instanceof Refusal ? [] : successors.objects;
}

function withKubeletAnnotation(pool: JsonObject): JsonObject {
  const kubelet = valueAt(pool, ['spec', 'template', 'spec', 'kubelet']);
  if (!kubelet) return pool;
  return { ...pool, metadata: { name: nameOf(pool), annotations: { [KUBELET_ANNOTATION]: JSON.stringify(kubelet) } } };
}
