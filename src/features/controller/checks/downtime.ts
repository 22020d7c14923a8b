import { findingKind, type Finding } from '../../../api/finding.ts';
import {
  controllerShapeIn,
  electsLeader,
  mayStopEveryPod,
  type ControllerShape,
} from '../../../karpenter/rendered-controller.ts';
import type { Cluster } from '../../../observe/cluster.ts';
import type { NodeFacts } from '../../../observe/nodes.ts';
import { isControllerDown, isRetreat, type PlanContext } from '../../check.ts';

export const controllerDowntime = findingKind(
  'ControllerDowntime',
  'Risk',
  'The rollout has to stop every pod of the controller before a new one is ready. If the new one cannot start, no Karpenter runs until the hop is undone.',
);

export function checkDowntime(context: PlanContext): Finding[] {
  const { cluster, sources } = context;
  if (isControllerDown(context) || isRetreat(context)) return [];
  return sources.hops.flatMap(({ version, manifest }) => {
    const controller = controllerShapeIn(manifest);
    const obstacle = controller && mayStopEveryPod(controller) && obstacleToOverlap(cluster, controller);
    if (!obstacle) return [];
    return controllerDowntime.found({
      hop: version,
      message: `Every pod of Deployment ${cluster.install.namespace}/${cluster.install.fullName} stops before one of ${version} is ready, because ${obstacle.cause}. If the new pod cannot start, nothing launches nodes until the hop is undone.`,
      remedy: obstacle.remedy,
    });
  });
}

type Obstacle = { cause: string; remedy: string };

/** Why the run cannot keep an old pod running beside a new one. */
function obstacleToOverlap(cluster: Cluster, controller: ControllerShape): Obstacle | undefined {
  const twoReplicas =
    "set replicas: 2 and strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 1}} in Karpenter's values";
  if (!electsLeader(controller.env))
    return { cause: 'leader election is off', remedy: `Turn leader election on, and ${twoReplicas}.` };
  const remedy = `Make sure that two nodes can run the controller, and ${twoReplicas}.`;
  if (controller.strategy.type === 'Recreate') return { cause: 'its strategy is Recreate', remedy };
  if (cluster.owners.controller) return { cause: 'its maxUnavailable covers all its replicas', remedy };
  if (controller.replicas > 1 || !controller.needsOwnNode || hasSpareNode(cluster)) return undefined;
  return {
    cause: 'it has one replica, two of its pods cannot share a node, and there is no other node for it',
    remedy: "Add a second node that Karpenter's controller may run on, outside Karpenter's own pools.",
  };
}

/** An estimate. If the scheduler disagrees, the old pod runs on and the hop times out. */
function hasSpareNode({ nodes, install }: Cluster): boolean {
  const isKarpenters = ({ pool, provisioner }: NodeFacts): boolean => (pool ?? provisioner) !== undefined;
  const hosts = nodes.filter(({ name }) => install.pods.some(({ nodeName }) => nodeName === name));
  // Fargate makes a node for each pod.
  if (hosts.some(({ name }) => name.startsWith('fargate-'))) return true;
  return nodes.some(
    (node) => !hosts.includes(node) && !node.unschedulable && (!isKarpenters(node) || hosts.some(isKarpenters)),
  );
}
