import { counted, findingKind, type Finding } from '../../../api/finding.ts';
import { hopEntering } from '../../../karpenter/hops.ts';
import { POOL_LABEL, PROVISIONER_LABEL } from '../../../karpenter/names.ts';
import { controllerShapeIn } from '../../../karpenter/rendered-controller.ts';
import type { PlanContext } from '../../check.ts';

export const runsOnOwnNodes = findingKind(
  'RunsOnKarpenterNodes',
  'Warning',
  'Karpenter or this operator runs on a node that Karpenter may remove.',
);
export const replicasNeedZones = findingKind(
  'ReplicasNeedZones',
  'Risk',
  "The controller's replicas are all in one zone, and a hop's values insist on spreading them. A replica may stay Pending.",
);
export const replicasInOneZone = findingKind(
  'ReplicasInOneZone',
  'Warning',
  "The controller's replicas are all in one zone. The run keeps the lenient spread that charts before 1.0 had.",
);

export function checkPlacement(context: PlanContext): Finding[] {
  return [...onOwnNodes(context), ...inOneZone(context)];
}

function onOwnNodes({ cluster: { install, nodes }, related }: PlanContext): Finding[] {
  const hosts = {
    "Karpenter's controller": install.pods.flatMap(({ nodeName }) => nodeName ?? []),
    'This operator': related.operatorNodes,
  };
  const rules = [POOL_LABEL, PROVISIONER_LABEL].map((key) => `{key: ${key}, operator: DoesNotExist}`).join(', ');
  return Object.entries(hosts).flatMap(([who, hostNames]) => {
    const names = nodes
      .filter(({ name, pool, provisioner }) => (pool ?? provisioner) && hostNames.includes(name))
      .map(({ name }) => name);
    return runsOnOwnNodes.foundIf(names.length > 0, {
      message: `${who} runs on ${counted('node', names)} of Karpenter's. If that node goes while Karpenter is down, nothing launches another.`,
      remedy: `Run it on a managed node group or on Fargate, with this required node affinity:\nmatchExpressions: [${rules}]`,
    });
  });
}

function inOneZone({ cluster: { install, nodes }, route, sources }: PlanContext): Finding[] {
  const hosts = install.pods.flatMap(({ nodeName }) => nodes.find(({ name }) => name === nodeName) ?? []);
  const [zone, ...others] = new Set(hosts.map((host) => host.zone));
  if (hosts.length < 2 || !zone || others.length > 0 || controllerShapeIn([install.deployment.raw])?.insistsOnZones)
    return [];
  const where = `The replicas of Deployment ${install.namespace}/${install.fullName} are all in ${zone}.`;
  const strict = sources.hops.find(({ manifest }) => {
    const controller = controllerShapeIn(manifest);
    return controller?.insistsOnZones && controller.replicas > 1;
  })?.version;
  if (strict) {
    const message = `${where} At ${strict} they must spread over zones, or stay Pending.`;
    const remedy = 'Add a node for Karpenter in a second zone, or set whenUnsatisfiable: ScheduleAnyway in its values.';
    return [replicasNeedZones.found({ hop: strict, message, remedy })];
  }
  const hop = hopEntering(route, 'beta+v1');
  const message = `${where} The chart of ${hop} wants two zones by default; the values of this run do not.`;
  const remedy = 'Keep topologySpreadConstraints in your values, until Karpenter has a node in a second zone.';
  return replicasInOneZone.foundIf(hop !== undefined, { hop, message, remedy });
}
