import { counted, findingKind, type Finding } from '../../../api/finding.ts';
import { isPastAl2, LAST_MINOR_WITH_AL2 } from '../../../karpenter/images/alias.ts';
import { kubernetesMinorOf } from '../../../karpenter/kubernetes-support.ts';
import type { Cluster } from '../../../observe/cluster.ts';
import type { EksFacts, InsightFacts, NodeGroupFacts } from '../../../observe/eks.ts';
import type { NodeFacts } from '../../../observe/nodes.ts';
import { addonFindings, addonUpdateFor } from './addons.ts';
import { kubeletFindings, kubeletMinorOf, ownerOf } from './kubelets.ts';

export const kubernetesNotOffered = findingKind(
  'KubernetesNotOffered',
  'Risk',
  'EKS does not list the Kubernetes minor that was asked for.',
);
export const insightFailing = findingKind(
  'EKSInsightFailing',
  'Risk',
  "One of EKS's upgrade insights reports an error. EKS itself does not stop an upgrade for that.",
);
export const insightWarning = findingKind(
  'EKSInsightWarning',
  'Warning',
  "One of EKS's upgrade insights reports a warning, or could not be evaluated.",
);
export const nodeGroupOnAl2 = findingKind(
  'NodeGroupOnAL2',
  'Risk',
  'A managed node group runs Amazon Linux 2, which has no image after Kubernetes 1.32.',
);
export const nodeGroupBehind = findingKind(
  'NodeGroupBehind',
  'Warning',
  'A managed node group is on an older minor than the control plane.',
);
export const controllerHostsStay = findingKind(
  'ControllerHostsStay',
  'Warning',
  "The nodes that Karpenter's controller runs on do not follow the control plane by themselves.",
);
export const eksNotRead = findingKind(
  'EKSNotRead',
  'Warning',
  'A read of EKS was denied or failed, so insights, add-ons or node groups were not checked.',
);

export interface KubernetesUpgrade {
  cluster: Pick<Cluster, 'kubernetes' | 'nodes' | 'install'>;
  /** Undefined when the cluster's name could not be found. */
  eks: EksFacts | undefined;
  /** A minor, such as `1.33`. */
  to: string;
}

/**
 * What stands between the control plane's minor and `to`, in the order in which to deal with it. Karpenter's own
 * version and its classes' images are judged elsewhere. Empty once the control plane is there.
 */
export function kubernetesFindings({ cluster, eks, to }: KubernetesUpgrade & { now: Date }): Finding[] {
  const [present, target] = [kubernetesMinorOf(cluster.kubernetes), kubernetesMinorOf(to)];
  if (present === undefined || target === undefined || target <= present) return [];
  const minors = Array.from({ length: target - present }, (_, index) => present + 1 + index);
  return [
    ...(eks ? eksFindings(eks, present, minors) : []),
    ...kubeletFindings(cluster.nodes, present, target),
    ...hostFindings(cluster, eks, to),
    ...unreadFindings(eks),
  ];
}

function eksFindings(eks: EksFacts, present: number, minors: number[]): Finding[] {
  const { clusterName, support = [], insights = [], addons = [], nodeGroups = [] } = eks;
  const target = present + minors.length;
  const isOffered = support.length === 0 || support.some(({ minor }) => minor === `1.${target}`);
  return [
    ...kubernetesNotOffered.foundIf(!isOffered, {
      message: `EKS does not list Kubernetes 1.${target} in this region.`,
      remedy: 'Choose a minor that `aws eks describe-cluster-versions` lists.',
    }),
    ...insights
      .filter(({ minor }) => (kubernetesMinorOf(minor ?? '') ?? target) <= target)
      .map((insight) => insightFinding(insight, clusterName)),
    // No add-on has a version for a minor that EKS lacks, and saying so of each would bury the cause.
    ...(isOffered ? addonFindings(addons, minors) : []),
    ...nodeGroups.flatMap((group) => nodeGroupFindings(group, present, target)),
  ];
}

function insightFinding(insight: InsightFacts, clusterName: string): Finding {
  const { id, name, status, reason, recommendation, culprits } = insight;
  const message = [
    `EKS's insight "${name}" is ${status}${reason ? `: ${sentenceOf(reason)}` : '.'}`,
    ...(culprits.length > 0 ? [`It names ${counted('cause', culprits)}.`] : []),
  ].join(' ');
  const remedy = [
    ...(recommendation ? [sentenceOf(recommendation)] : []),
    'EKS refreshes insights daily, and remembers a deprecated call for 30 days.',
    `For the details, run \`aws eks describe-insight --cluster-name ${clusterName} --id ${id}\`.`,
  ].join(' ');
  return (status === 'ERROR' ? insightFailing : insightWarning).found({ message, remedy });
}

function sentenceOf(text: string): string {
  return text.replace(/\s+/g, ' ').trim().slice(0, 500).replace(/\.?$/, '.');
}

function endsAtAl2({ amiType }: NodeGroupFacts, minor: number): boolean {
  return amiType.startsWith('AL2_') && isPastAl2(`1.${minor}`);
}

function isBehind(group: NodeGroupFacts, minor: number): boolean {
  return (kubernetesMinorOf(group.minor) ?? minor) < minor;
}

function nodeGroupFindings(group: NodeGroupFacts, present: number, target: number): Finding[] {
  if (endsAtAl2(group, target)) {
    const message = `The node group ${group.name} runs ${group.amiType}, which has no image after Kubernetes ${LAST_MINOR_WITH_AL2}.`;
    const remedy = 'Create a node group on AL2023 or Bottlerocket, move its pods there, and delete this one.';
    return [nodeGroupOnAl2.found({ message, remedy })];
  }
  return nodeGroupBehind.foundIf(isBehind(group, present), {
    message: `The node group ${group.name} is on ${group.minor}, and the control plane is on 1.${present}.`,
    remedy: `${groupUpdate(group, present)} Do so before the control plane moves again.`,
  });
}

function groupUpdate({ name, amiType }: NodeGroupFacts, minor: number): string {
  return amiType === 'CUSTOM'
    ? `Give the node group ${name} a launch template with an image for 1.${minor}.`
    : `Update the node group ${name} to 1.${minor}.`;
}

/** Those that Karpenter made move with its other nodes, and EKS Auto Mode moves its own. */
function staysBehind({ pool, provisioner, computeType }: NodeFacts): boolean {
  return pool === undefined && provisioner === undefined && computeType !== 'auto';
}

function hostsOf({ install, nodes }: KubernetesUpgrade['cluster']): NodeFacts[] {
  return nodes.filter((node) => staysBehind(node) && install.pods.some(({ nodeName }) => nodeName === node.name));
}

function hostFindings(cluster: KubernetesUpgrade['cluster'], eks: EksFacts | undefined, to: string): Finding[] {
  const { namespace, fullName } = cluster.install;
  return [...Map.groupBy(hostsOf(cluster), ownerOf)].map(([owner, hosts]) => {
    const names = hosts.map(({ name }) => name);
    const message = `Karpenter's controller runs on ${counted('node', names)} of ${owner}, which will not move to ${to} with the control plane.`;
    const group = eks?.nodeGroups?.find(({ name }) => name === hosts[0]?.nodeGroup);
    const remedy =
      hosts[0]?.computeType === 'fargate'
        ? `Afterwards, run \`kubectl -n ${namespace} rollout restart deployment/${fullName}\`.`
        : `${group && endsAtAl2(group, kubernetesMinorOf(to) ?? 0) ? 'Replace that group first' : 'Update them afterwards'}. Leave room for a replica on another node, or Karpenter's PodDisruptionBudget stops the drain.`;
    return controllerHostsStay.found({ message, remedy });
  });
}

function unreadFindings(eks: EksFacts | undefined): Finding[] {
  const unchecked = "EKS's insights, add-ons and node groups";
  if (!eks) {
    const message = `${unchecked} were not checked, because Karpenter's settings do not name the cluster.`;
    return [eksNotRead.found({ message, remedy: 'Set spec.aws.clusterName.' })];
  }
  const [first, ...others] = eks.problems;
  if (!first) return [];
  const actions = others.flatMap(({ cause }) => /^eks:\w+/.exec(cause) ?? []);
  const more = actions.length > 0 ? ` These failed too: ${[...new Set(actions)].join(', ')}.` : '';
  const message = `${unchecked} were not all checked: ${sentenceOf(first.cause)}${more}`;
  return [eksNotRead.found({ message, remedy: sentenceOf(first.remedy) })];
}

export interface ControlPlaneWork {
  before: string[];
  after: string[];
}

/** What the cluster's owner has to move before and after the control plane goes to `to` from the minor before it. */
export function controlPlaneWork({ cluster, eks, to }: KubernetesUpgrade): ControlPlaneWork {
  const minor = kubernetesMinorOf(to);
  if (minor === undefined) return { before: [], after: [] };
  const updates = (eks?.addons ?? []).flatMap((addon) => {
    const update = addonUpdateFor(addon, minor);
    const text = `Update the add-on ${addon.name} from ${addon.version} to ${update?.version}.`;
    return update ? [{ when: update.when, text }] : [];
  });
  const addons = (wanted: string): string[] => updates.filter(({ when }) => when === wanted).map(({ text }) => text);
  const groups = eks?.nodeGroups ?? groupsSeenOn(cluster.nodes);
  const movable = groups.filter((group) => !endsAtAl2(group, minor));
  return {
    before: [
      ...groups
        .filter((group) => endsAtAl2(group, minor))
        .map(({ name }) => `Replace the node group ${name} by one on AL2023 or Bottlerocket: AL2 has no ${to} image.`),
      ...movable.filter((group) => isBehind(group, minor - 1)).map((group) => groupUpdate(group, minor - 1)),
      ...addons('before'),
      ...(eks?.addons?.every(({ available }) => available)
        ? []
        : [`Check that each add-on fits ${to}: EKS could not be asked.`]),
    ],
    after: [
      ...movable.filter((group) => isBehind(group, minor)).map((group) => groupUpdate(group, minor)),
      ...ungroupedWork(cluster.nodes, minor),
      ...addons('after'),
    ],
  };
}

/** Where EKS cannot be asked, the nodes' labels still name their groups. */
function groupsSeenOn(nodes: NodeFacts[]): NodeGroupFacts[] {
  return [...Map.groupBy(nodes, ({ nodeGroup }) => nodeGroup)].flatMap(([name, members]) => {
    const oldest = Math.min(...members.flatMap((node) => kubeletMinorOf(node) ?? []));
    return name === undefined ? [] : [{ name, minor: `1.${oldest}`, amiType: '' }];
  });
}

function ungroupedWork(nodes: NodeFacts[], minor: number): string[] {
  const old = nodes.filter((node) => staysBehind(node) && !node.nodeGroup && (kubeletMinorOf(node) ?? minor) < minor);
  const namesOf = (onFargate: boolean): string[] =>
    old.filter(({ computeType }) => (computeType === 'fargate') === onFargate).map(({ name }) => name);
  const [fargate, selfManaged] = [namesOf(true), namesOf(false)];
  return [
    ...(fargate.length > 0 ? [`Restart the pods on ${counted('Fargate node', fargate)}.`] : []),
    ...(selfManaged.length > 0 ? [`Move ${counted('self-managed node', selfManaged)} to 1.${minor}.`] : []),
  ];
}
