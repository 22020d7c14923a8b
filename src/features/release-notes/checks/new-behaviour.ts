import semver from 'semver';
import { counted, findingKind, type Finding, type FindingKind } from '../../../api/finding.ts';
import { ALIAS_ANNOTATION, annotationOf, nameOf, textAt } from '../../../karpenter/conversion/names.ts';
import { setsOverriddenKubeletKey } from '../../../karpenter/conversion/classes.ts';
import { hopBringing, hopEntering, type Route } from '../../../karpenter/hops.ts';
import { hasMilestone } from '../../../karpenter/milestones.ts';
import { REGISTRATION_TAINT } from '../../../karpenter/names.ts';
import { controllerShapeIn, type ControllerShape } from '../../../karpenter/rendered-controller.ts';
import { asList } from '../../../karpenter/values/tree.ts';
import { valueAt, type JsonObject } from '../../../lib/json.ts';
import { objectsAhead } from '../../alpha/checks/forecast.ts';
import type { PlanContext } from '../../check.ts';
import { releaseToAvoid } from '../../controller/checks/releases.ts';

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
export const bottlerocketTooOld = findingKind(
  'BottlerocketTooOld',
  'Risk',
  'A class with instanceStorePolicy: RAID0 is pinned to a Bottlerocket before 1.22. From Karpenter 1.1, its new nodes fail to join the cluster.',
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

const hasBottlerocketRaid = (nodeClass: JsonObject): boolean =>
  isOfFamily(nodeClass, 'bottlerocket') && field(nodeClass, 'instanceStorePolicy') === 'RAID0';

/** The version shows in an alias or in an image's name, such as `bottlerocket-aws-k8s-1.28-x86_64-v1.19.2-29cc92cc`. */
function isPinnedBeforeRaid(nodeClass: JsonObject): boolean {
  const images = [field(nodeClass, 'amiSelectorTerms'), valueAt(nodeClass, ['status', 'amis'])].flatMap(asList);
  const names = [
    `bottlerocket@${annotationOf(nodeClass, ALIAS_ANNOTATION)}`,
    ...images.map((image) => textAt(image, ['alias']) ?? textAt(image, ['name']) ?? ''),
  ];
  return names.some((name) => {
    const version = semver.coerce(/^bottlerocket(?:@v?|-.*-v)(\d+\.\d+)/.exec(name)?.[1]);
    return version !== null && semver.lt(version, '1.22.0');
  });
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
    remedy: 'If an IAM policy or an SCP demands that field, set spec.associatePublicIPAddress: false on each.',
  },
  {
    hopOn: (route) => hopBringing(route, 'ownNodeConfigWins'),
    affects: (nodeClass) =>
      isOfFamily(nodeClass, 'al2023') && setsOverriddenKubeletKey(textAt(nodeClass, ['spec', 'userData'])),
    effect:
      "Karpenter's own settings win over those in userData, so its maxPods, clusterDNS or registerWithTaints is lost on new nodes",
    remedy:
      "Unless the NodePools set them already, copy maxPods and clusterDNS to each pool's spec.template.spec.kubelet, and taints to spec.template.spec.taints, before that hop. That edit drifts the pool's nodes.",
  },
  {
    kind: bottlerocketTooOld,
    hopOn: (route) => hopBringing(route, 'bottlerocketRaid'),
    affects: (nodeClass) => hasBottlerocketRaid(nodeClass) && isPinnedBeforeRaid(nodeClass),
    effect:
      'new nodes will fail to join, since Karpenter sets up RAID0 in a way that needs Bottlerocket 1.22 and an earlier one is selected',
    remedy: 'Select Bottlerocket 1.22 or later in spec.amiSelectorTerms before that hop. That edit drifts the nodes.',
  },
  {
    kind: releaseToAvoid,
    hopOn: ({ hops }) => hops.find((hop) => hasMilestone(hop, 'capacityBlockPanic')),
    affects: (nodeClass) => asList(field(nodeClass, 'capacityReservationSelectorTerms')).length > 0,
    effect: 'the controller panics if a reservation that is selected is a capacity block',
    remedy: 'Give the minor alone in spec.targetVersion, which takes its newest patch.',
  },
  {
    hopOn: (route) => hopBringing(route, 'bottlerocketRaid'),
    affects: (nodeClass) => hasBottlerocketRaid(nodeClass) && !isPinnedBeforeRaid(nodeClass),
    effect: 'Karpenter sets up RAID0 on Bottlerocket itself, and images before Bottlerocket 1.22 then fail to join',
    remedy: 'Use Bottlerocket 1.22 or later, and remove any RAID set-up of your own from userData.',
  },
  {
    hopOn: (route) => hopEntering(route, 'v1'),
    // On 1.0 every class reads as v1, whatever the file that it came from says.
    affects: () => true,
    effect:
      'manifests in v1beta1 no longer apply, and a v1 manifest that leaves out the IMDS hop limit lowers it to 1 and drifts every node',
    remedy:
      'Convert any v1beta1 files that you keep, once Karpenter runs 1.0. If Terraform manages them, remove each from its state and import it again, because Terraform destroys an object whose apiVersion changes, and that deletes the nodes. To convert the files:\nkarpenter-upgrade convert -f DIR --in-place',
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
