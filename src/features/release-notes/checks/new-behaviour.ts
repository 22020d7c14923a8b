import { counted, findingKind, type Finding, type FindingKind } from '../../../api/finding.ts';
import { nameOf, textAt } from '../../../karpenter/conversion/names.ts';
import { hopBringing, hopEntering, type Route } from '../../../karpenter/hops.ts';
import { REGISTRATION_TAINT } from '../../../karpenter/names.ts';
import { controllerShapeIn, type ControllerShape } from '../../../karpenter/rendered-controller.ts';
import { valueAt, type JsonObject } from '../../../lib/json.ts';
import { objectsAhead } from '../../alpha/checks/forecast.ts';
import type { PlanContext } from '../../check.ts';

export const behaviourChanges = findingKind(
  'BehaviourChanges',
  'Warning',
  'A release on the route treats the objects named differently. It shows only later, often on the next new node.',
);
export const registrationTaintMissing = findingKind(
  'RegistrationTaintMissing',
  'Risk',
  'A class has a custom image that is not seen to set the registration taint, and a release on the route registers no node without it.',
);

interface ClassChange {
  kind?: FindingKind;
  hopOn(route: Route): string | undefined;
  affects(nodeClass: JsonObject): boolean;
  /** Goes on from the names of the classes. */
  effect: string;
  remedy: string;
}

const field = (nodeClass: JsonObject, ...path: string[]): unknown => valueAt(nodeClass, ['spec', ...path]);

function isOfFamily(nodeClass: JsonObject, family: string): boolean {
  const terms = field(nodeClass, 'amiSelectorTerms');
  const alias = Array.isArray(terms) ? textAt(terms[0], ['alias']) : undefined;
  return (textAt(nodeClass, ['spec', 'amiFamily']) ?? alias?.split('@')[0])?.toLowerCase() === family;
}

const CUSTOM_IMAGE = {
  affects: (nodeClass: JsonObject): boolean =>
    isOfFamily(nodeClass, 'custom') && !textAt(nodeClass, ['spec', 'userData'])?.includes(REGISTRATION_TAINT),
  remedy: `Start the kubelet of that image with --register-with-taints=${REGISTRATION_TAINT}:NoExecute, once Karpenter runs 1.0.`,
};

const CLASS_CHANGES: readonly ClassChange[] = [
  {
    ...CUSTOM_IMAGE,
    hopOn: (route) => hopEntering(route, 'beta+v1'),
    effect: `a custom image without the taint ${REGISTRATION_TAINT} lets pods start before its node has its labels and taints`,
  },
  {
    ...CUSTOM_IMAGE,
    kind: registrationTaintMissing,
    hopOn: (route) => hopBringing(route, 'registrationTaintRequired'),
    effect: `a custom image without the taint ${REGISTRATION_TAINT} never registers. The newest patch of that minor does not insist on it`,
  },
  {
    hopOn: (route) => hopBringing(route, 'publicIpLeftUnset'),
    affects: (nodeClass) => field(nodeClass, 'associatePublicIPAddress') === undefined,
    effect: 'launches on private subnets no longer set associatePublicIPAddress to false',
    remedy: 'Only if an IAM policy or an SCP demands that field: set spec.associatePublicIPAddress: false on each.',
  },
  {
    hopOn: (route) => hopBringing(route, 'bottlerocketRaid'),
    affects: (nodeClass) =>
      isOfFamily(nodeClass, 'bottlerocket') && field(nodeClass, 'instanceStorePolicy') === 'RAID0',
    effect: 'Karpenter sets up RAID0 on Bottlerocket itself, and images before Bottlerocket 1.22 then fail to join',
    remedy: 'Use Bottlerocket 1.22 or later, and remove any RAID set-up of your own from userData.',
  },
  {
    hopOn: (route) => hopEntering(route, 'v1'),
    affects: (nodeClass) => textAt(nodeClass, ['apiVersion'])?.endsWith('/v1beta1') ?? false,
    effect:
      'manifests in v1beta1 no longer apply, and a v1 manifest that leaves out the IMDS hop limit lowers it to 1 and drifts every node',
    remedy:
      'Convert the files that you keep, once Karpenter runs 1.0. Terraform takes a changed apiVersion for destroy and create, which deletes the nodes, so there remove each from the state and import it again:\nkarpenter-upgrade convert -f DIR --in-place',
  },
];

export function checkNewBehaviour(context: PlanContext): Finding[] {
  const { classes } = objectsAhead(context);
  const ofClasses = CLASS_CHANGES.flatMap((change) => {
    const hop = change.hopOn(context.route);
    const names = classes.filter((nodeClass) => change.affects(nodeClass)).map(nameOf);
    if (!hop || names.length === 0) return [];
    const message = `For ${counted('EC2NodeClass', names)}, from ${hop}: ${change.effect}.`;
    return (change.kind ?? behaviourChanges).found({ hop, message, remedy: change.remedy });
  });
  return [...ofClasses, ...ofController(context, classes)];
}

const usesReservations = ({ env }: ControllerShape): boolean => /ReservedCapacity=true/.test(env.FEATURE_GATES ?? '');

/** The translation keeps both settings as they are, so these show only when something overrides it. */
function ofController({ cluster, sources }: PlanContext, classes: JsonObject[]): Finding[] {
  const last = sources.hops.at(-1);
  const [before, after] = [[cluster.install.deployment.raw], last?.manifest ?? []].map(controllerShapeIn);
  if (!last || !before || !after) return [];
  const unselective = classes.filter((nodeClass) => !field(nodeClass, 'capacityReservationSelectorTerms')).map(nameOf);
  const changes = [
    before.env.METRICS_PORT !== after.env.METRICS_PORT && {
      message: `The controller's metrics move to another port at ${last.version}.`,
      remedy: 'Change whatever scrapes them by port number, or keep controller.metrics.port as it is now.',
    },
    usesReservations(after) &&
      !usesReservations(before) &&
      unselective.length > 0 && {
        message: `${last.version} turns ReservedCapacity on, so ${counted('EC2NodeClass', unselective)} will stop using open capacity reservations, which are still billed.`,
        remedy: 'If you have such reservations, select them in spec.capacityReservationSelectorTerms.',
      },
  ];
  return changes.flatMap((change) => (change ? behaviourChanges.found({ hop: last.version, ...change }) : []));
}
