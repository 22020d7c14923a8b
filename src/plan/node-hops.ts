// The hops that move nodes: to another image of their class, and to the next minors of Kubernetes.
import { imageHop, kubernetesHop } from '../api/spec.ts';
import type { Stage } from '../api/status.ts';
import type { RegisteredStep } from '../features/catalogue.ts';
import { launchCanary } from '../features/images/canary.ts';
import { changeClass } from '../features/images/change-class.ts';
import { awaitControlPlane, bake } from '../features/kubernetes/await-control-plane.ts';
import { controlPlaneWork } from '../features/kubernetes/checks/readiness.ts';
import { WENT_BACK, type ControlPlane } from '../features/kubernetes/control-plane.ts';
import { holdNodes } from '../features/nodes/hold-nodes.ts';
import { whyUnresolved } from '../features/nodes/planning/class-images.ts';
import type { ImageWork, NodeWork } from '../features/nodes/planning/goals.ts';
import { stopReplacing } from '../features/nodes/replace/stop-replacing.ts';
import { moveNodes } from '../features/nodes/waves/move-nodes.ts';
import { releaseMovedNodes } from '../features/nodes/waves/release.ts';
import { backUpNodes } from '../features/nodes/waves/start.ts';
import { sweepProbe } from '../features/verify/sweep-probe.ts';
import type { Route } from '../karpenter/hops.ts';
import { aliasOfClass, familyOfClass, isPastAl2 } from '../karpenter/images/alias.ts';
import { withClassFields } from '../karpenter/images/class-change.ts';
import { kubernetesMinorOf } from '../karpenter/kubernetes-support.ts';
import { hasReached } from '../karpenter/releases.ts';
import type { Cluster } from '../observe/cluster.ts';
import type { ConfigObject } from '../observe/objects.ts';
import type { NodeContext } from './node-findings.ts';
import type { Plan, PlannedHop } from './plan.ts';

/**
 * What comes before Karpenter's own hops. They end by releasing the nodes, so a move that is under way is finished
 * first. And where AL2 has no images, Karpenter 1.6 would launch nothing from such a class.
 */
function workFirst(work: NodeWork, { kubernetes }: Cluster, { from, hops }: Route): Omit<NodeWork, 'minors'> {
  const { images, catchUp } = work;
  if (hops.length === 0 || !hasReached(from, 'v1')) return { images: [], catchUp: undefined };
  if (catchUp !== undefined || images.some(({ isUnderWay }) => isUnderWay)) return { images, catchUp };
  const isAl2 = ({ nodeClass }: ImageWork): boolean => familyOfClass(nodeClass?.spec) === 'al2';
  return { images: isPastAl2(kubernetes) ? images.filter(isAl2) : [], catchUp };
}

/** The cluster as Karpenter's own hops will find it. */
export function afterFirstImages(work: NodeWork, cluster: Cluster, route: Route): Cluster {
  const first = workFirst(work, cluster, route).images;
  const changed = (nodeClass: ConfigObject): ConfigObject => {
    const fields = first.find((one) => one.nodeClass === nodeClass)?.change?.after;
    const spec = withClassFields(nodeClass.spec, fields ?? {});
    return fields ? { ...nodeClass, spec, raw: { ...nodeClass.raw, spec } } : nodeClass;
  };
  return { ...cluster, classes: cluster.classes.map(changed) };
}

export function planNodeHops(context: NodeContext): NonNullable<Plan['nodeHops']> {
  const { work, cluster, route } = context;
  const first = workFirst(work, cluster, route);
  const hopsOf = (images: ImageWork[], minors: (string | undefined)[], version: string): PlannedHop[] => [
    ...images.map((image) => planImage(image, version, context)),
    ...minors.flatMap((minor) => (minor ? planMinor(minor, version, context) : [])),
  ];
  const later = work.images.filter((image) => !first.images.includes(image));
  return {
    before: hopsOf(first.images, [first.catchUp], route.from),
    after: hopsOf(later, [first.catchUp ? undefined : work.catchUp, ...work.minors], route.target),
  };
}

/** The old selector must still find images, and they must be those that the nodes have. */
function canGoBack({ nodeClass, isUnderWay }: ImageWork, { cluster, route }: NodeContext): boolean {
  if (!nodeClass || !hasReached(route.from, 'v1')) return true;
  return !isUnderWay && !whyUnresolved(nodeClass, cluster.kubernetes);
}

function planImage(image: ImageWork, version: string, context: NodeContext): PlannedHop {
  const { class: name, alias, nodeClass, change } = image;
  const hop = imageHop(image);
  const from = aliasOfClass(nodeClass?.spec) ?? 'its selector';
  const scope = { version, nodeClass: name };
  const { catchUp } = context.work;
  const canary = change ? [launchCanary.plan(hop, { ...scope, alias, fields: change.after })] : [];
  const reversible = canGoBack(image, context);
  const steps = [
    ...tidyUp(hop, context),
    // After the control plane has moved, Karpenter is about to replace the nodes of every class.
    ...(catchUp
      ? [backUpNodes.plan(hop, {}), holdNodes.plan(hop, {}), ...canary, planBake(hop, catchUp, context)]
      : [...canary, backUpNodes.plan(hop, {}), holdNodes.plan(hop, { nodeClass: name })]),
    ...(change
      ? [{ ...changeClass.plan(hop, { name, alias, fields: change.after, replaces: change.before }), reversible }]
      : []),
    moveNodes.plan(hop, { ...scope, alias }),
    releaseMovedNodes.plan(hop, { nodeClass: name }),
  ];
  const undoes = changeClass.kind;
  const undo = change && [
    { ...changeClass.plan(hop, { name, alias: from, fields: change.before, replaces: change.after }), undoes },
    sweepProbe.plan(hop, {}),
    stopReplacing.plan(hop, {}),
    { ...moveNodes.plan(hop, { ...scope, isUndo: true }), undoes },
    releaseMovedNodes.plan(hop, { nodeClass: name, isUndo: true }),
  ];
  return hopOf('NodeImage', 'NodeImagesUpdated', { from, version: hop, steps, undo });
}

function planMinor(minor: string, version: string, context: NodeContext): PlannedHop {
  const { cluster, facts, work } = context;
  const hop = kubernetesHop(minor);
  const controlPlane = controlPlaneAt(minor, context);
  const around = controlPlaneWork({ cluster, eks: facts.eks, to: minor });
  const steps = [
    ...tidyUp(hop, context),
    backUpNodes.plan(hop, {}),
    holdNodes.plan(hop, {}),
    ...(minor === work.catchUp ? [] : [awaitControlPlane.plan(hop, { ...controlPlane, ...around })]),
    planBake(hop, minor, context),
    moveNodes.plan(hop, { version, controlPlane }),
    releaseMovedNodes.plan(hop, {}),
  ];
  // The control plane is not ours to take back, so the nodes go back only after it.
  const undo = [
    stopReplacing.plan(hop, {}),
    moveNodes.plan(hop, { version, isUndo: true }),
    releaseMovedNodes.plan(hop, {}),
  ];
  const from = `1.${(kubernetesMinorOf(minor) ?? 0) - 1}`;
  return hopOf('Kubernetes', 'KubernetesUpgraded', { from, version: hop, steps, undo, undoFor: WENT_BACK });
}

function controlPlaneAt(minor: string, { facts: { clusterName, region } }: NodeContext): ControlPlane {
  return { minor, clusterName, region };
}

function planBake(hop: string, minor: string, context: NodeContext): RegisteredStep {
  return bake.plan(hop, { ...controlPlaneAt(minor, context), duration: context.spec.kubernetes?.bake ?? '0s' });
}

/** After a run that was left in the middle of a canary or a wave. */
function tidyUp(hop: string, { cluster: { nodes } }: NodeContext): RegisteredStep[] {
  return [
    ...(nodes.some(({ isProbe }) => isProbe) ? [sweepProbe.plan(hop, {})] : []),
    ...(nodes.some(({ cordonedByRun }) => cordonedByRun) ? [stopReplacing.plan(hop, {})] : []),
  ];
}

function hopOf(component: PlannedHop['component'], stage: Stage, hop: Omit<PlannedHop, 'component'>): PlannedHop {
  const own = (step: RegisteredStep): RegisteredStep => ({ ...step, component, stage });
  return { ...hop, component, steps: hop.steps.map(own), undo: hop.undo?.map(own) };
}
