import semver from 'semver';

/**
 * One note of upstream's upgrade guide, of its two migration guides, or of a patch. A row that names neither a step
 * nor a finding is left to the user, so the plan always shows it.
 */
export interface ReleaseNote {
  /** The first release that it is true of. */
  since: string;
  /** For a fault, the releases that have it, as a semver range. */
  only?: string;
  text: string;
  /** A list too long for a terminal. */
  details?: readonly string[];
  /** The kinds of the steps that see to it. */
  steps?: readonly string[];
  /** The codes of the findings that report it, where it applies to the cluster. */
  findings?: readonly string[];
}

const RIGHTS = { steps: ['AttachTemporaryPolicy', 'UpdateStack', 'AwaitRights'] };
const CRDS = { steps: ['ApplyCRDs'] };
/** The step translates the Helm values. */
const VALUES = { steps: ['UpgradeController'] };
const ALPHA_CONVERSION = { steps: ['CreateBetaObjects'] };
const BEHAVIOUR = { findings: ['BehaviourChanges'] };
const AVOID = { findings: ['ReleaseToAvoid'] };

export const CAPACITY_BLOCK_PANIC = '1.10.0 || 1.11.0 - 1.11.1';

// prettier-ignore
export const RELEASE_NOTES: readonly ReleaseNote[] = [
  { since: '0.25', ...RIGHTS, text: "The controller can look up the cluster's endpoint, with eks:DescribeCluster." },

  { since: '0.26', text: 'karpenter.sh/do-not-evict no longer stops the drain after a node is deleted by hand or interrupted.' },
  { since: '0.26', ...VALUES, text: 'The chart sets no requests or limits, and controller.image becomes a map.' },

  { since: '0.27', ...VALUES, text: 'By default, each replica needs a node of its own.' },
  { since: '0.27', text: "The controllers' own metrics move under controller_runtime_, and seven controllers are renamed.", details: [
    'karpenter_allocation_controller_scheduling_duration_seconds becomes karpenter_provisioner_scheduling_duration_seconds',
    'controller="podmetrics" becomes pod_metrics',
    'controller="provisionermetrics" becomes provisioner_metrics',
    'controller="metricscraper" becomes metric_scraper',
    'controller="provisioning" becomes provisioner_trigger',
    'controller="node-state", "pod-state" and "provisioner-state" take an underscore for the hyphen',
  ] },
  { since: '0.27.3', steps: ['RemoveLeftovers'], text: 'The webhook defaulting.webhook.karpenter.sh is gone.' },

  { since: '0.28', only: '0.28.0', ...AVOID, text: 'This patch launches extra nodes on Kubernetes 1.26 and later.' },
  { since: '0.28', steps: ['ApplyCRDs', 'AwaitMachines'], text: 'Each node gets a Machine, which is a new kind.' },
  { since: '0.28', findings: ['ObjectsLeaveRelease', 'ObjectsWouldBeDeleted'], text: 'The chart drops extraObjects, so Helm would delete the objects listed there.' },
  { since: '0.28', ...VALUES, text: "nodeNameConvention is gone, and the pod's default metrics port becomes 8000." },
  { since: '0.28', text: 'You can no longer set the tags karpenter.sh/managed-by, karpenter.sh/provisioner-name or kubernetes.io/cluster/NAME. Whoever may edit them in EC2 can make Karpenter terminate an instance.' },
  { since: '0.28', text: 'The metrics karpenter_nodes_created and karpenter_nodes_terminated lose their reason, which is now on karpenter_machines_*.', details: [
    'karpenter_deprovisioning_replacement_node_initialized_seconds becomes karpenter_deprovisioning_replacement_machine_initialized_seconds',
  ] },
  { since: '0.28', findings: ['NoWayBack'], text: 'Earlier releases cannot remove Machines, so there is no way back to them.' },

  { since: '0.29.1', only: '0.29.1', ...AVOID, text: 'This patch leaks file descriptors and memory.' },
  { since: '0.29', text: "The Service's ports become the pod's own: 8443 in place of 443, and controller.metrics.port in place of 8080." },
  { since: '0.29', text: 'With drift on, a node is replaced when its subnet or security groups no longer match its template.' },

  { since: '0.30', text: 'With drift on, an edit of a Provisioner or AWSNodeTemplate replaces the nodes launched from this release on.' },
  { since: '0.30', text: 'A selector that has ids beside other keys is rejected.' },
  { since: '0.30', findings: ['ValueDropped'], text: 'The chart fixes the security contexts, and ignores your values for them.' },

  { since: '0.31', text: "The pod's security context now covers the controller alone, so a sidecar needs its own." },

  { since: '0.32', steps: ['CreateBetaObjects', 'FenceProvisioners', 'ReplaceNodes', 'DeleteAlphaObjects'], text: 'NodePool, EC2NodeClass and NodeClaim succeed Provisioner, AWSNodeTemplate and Machine.' },
  { since: '0.32', ...ALPHA_CONVERSION, text: 'Inline providers, TTLs, consolidation and selectors with commas all take new forms.' },
  { since: '0.32', ...ALPHA_CONVERSION, text: 'Requirements and amiFamily lose their defaults, and consolidation and expiry gain some.' },
  { since: '0.32', ...ALPHA_CONVERSION, text: 'Global tags, the default instance profile and pod density move to each class or pool.' },
  { since: '0.32', ...RIGHTS, text: 'Rights are scoped by karpenter.sh/nodepool, and the controller makes instance profiles itself.' },
  { since: '0.32', ...VALUES, text: 'settings.aws.* moves to settings.*, logging moves to logConfig, and logs default to JSON.' },
  { since: '0.32', only: '0.32.0 - 0.32.1', ...AVOID, text: 'On this patch, an EC2NodeClass cannot name an instance profile.' },
  { since: '0.32', findings: ['NoWayBack'], text: 'The only way back is to 0.31.4 or 0.31.5.' },
  { since: '0.32', findings: ['AlphaNotConvertible', 'AlphaConversionNote'], text: 'A class cannot use your own launch template, and a pool cannot choose the container runtime.' },
  { since: '0.32', findings: ['LegacyNodeSelector', 'LegacyNodeAvoidance'], text: 'New nodes have the label karpenter.sh/nodepool, and lack karpenter.sh/provisioner-name and karpenter.k8s.aws/instance-pods.' },
  { since: '0.32', findings: ['AlphaConversionNote'], text: "An AMI's tags no longer act as requirements on the instance types that it is used for." },
  { since: '0.32', text: 'Instances are tagged karpenter.sh/nodepool in place of karpenter.sh/provisioner-name, and are named after their node. Check cost reports and SCPs.' },
  { since: '0.32', text: 'A draining node is tainted karpenter.sh/disruption, not cordoned, so DaemonSet pods are evicted too unless they tolerate that.' },
  { since: '0.32', text: 'Webhook metrics take port 8001, which must be free on the node if you use hostNetwork.' },
  { since: '0.32', text: 'Metrics, conditions and annotations are renamed after NodeClaims, NodePools and disruption.', details: [
    'karpenter_machines_* becomes karpenter_nodeclaims_*',
    'karpenter_provisioners_* becomes karpenter_nodepools_*, and its usage_pct is gone',
    'karpenter_deprovisioning_* becomes karpenter_disruption_*, with nodeclaims for machines and _total on counters',
    'karpenter_nodes_leases_deleted becomes karpenter_leases_deleted',
    'error="MachineNotFound" becomes NodeClaimNotFound',
    'conditions lose their prefix: MachineLaunched becomes Launched, and so on',
    'the annotations provisioner-hash and nodetemplate-hash become nodepool-hash and ec2nodeclass-hash',
  ] },

  { since: '0.33', steps: ['DeleteAlphaCRDs'], text: 'The alpha kinds are no longer served.' },
  { since: '0.33', ...RIGHTS, text: 'Spot requests are tagged, which needs ec2:CreateTags on them.' },
  { since: '0.33', steps: ['UpgradeController', 'RemoveLeftovers'], text: 'Settings and logging are no longer read from ConfigMaps through the API.' },
  { since: '0.33', ...VALUES, text: 'Drift is on by default, the log level is info, and the validating webhooks give way to CEL.' },
  { since: '0.33', steps: ['UpgradeController', 'ProveConversion'], text: 'The late patches of 0.33 to 0.37 turn the webhook on again, to convert objects.' },
  { since: '0.33', findings: ['WebhookShutOut'], text: 'A NetworkPolicy must let the API server reach the webhook, by default on port 8443.' },
  { since: '0.33', text: 'Upstream now advises kube-system, whose API requests have priority. The run leaves Karpenter in its namespace.' },

  { since: '0.34', ...CRDS, text: 'NodePools gain disruption budgets.' },
  { since: '0.34', ...VALUES, text: 'dnsPolicy defaults to ClusterFirst.' },
  { since: '0.34', text: "Up to 10% of a pool's nodes are disrupted at once, where most kinds of disruption took one. Set spec.disruption.budgets to slow it. The controller may need more CPU and memory." },
  { since: '0.34', text: "The pod's volumes get an fsGroup, which also applies to sidecars." },
  { since: '0.34', text: 'A NodePool that sets spec.template.spec.resources can no longer be edited until that field is removed.' },
  { since: '0.34', text: 'The Ubuntu family finds no AMI for Kubernetes 1.29 or later.' },

  { since: '0.35', text: 'Chart versions and image tags lose their leading v, which matters to mirrors and update bots.' },

  { since: '0.36', findings: ['NoWayBack'], text: 'Going back to an early patch of 0.32 to 0.35 may drift every node.' },
  { since: '0.36', text: 'The metric karpenter_cloudprovider_instance_type_price_estimate becomes karpenter_cloudprovider_instance_type_offering_price_estimate, with no region label.' },

  { since: '0.37', ...CRDS, text: 'An EC2NodeClass has a Ready condition, and launches nothing without its new CRD.' },
  { since: '0.37', text: 'Logs name the controller in the field "controller", not in "logger". The nodeclass controller is split in three, and NodeClaim conditions lose severity.' },

  { since: '1.0', only: '1.0.0 - 1.0.3', ...AVOID, text: 'On this patch, new nodes miss their kubelet settings.' },
  { since: '1.0', steps: ['ApplyCRDs', 'ProveConversion'], text: 'Objects are converted to v1, which renames, moves and requires fields, and keeps the stored IMDS hop limit.' },
  { since: '1.0', steps: ['VerifyObjects'], text: 'A pool or class that is not Ready is left out of scheduling.' },
  { since: '1.0', steps: ['RemoveLeftovers'], text: 'The defaulting and validating webhooks are gone.' },
  { since: '1.0', ...RIGHTS, text: 'Launches must carry the tag eks:eks-cluster-name.' },
  { since: '1.0', ...VALUES, text: 'Metrics default to port 8080, replicas to separate zones, and the RBAC rules change.' },
  { since: '1.0', findings: ['NoWayBack'], text: 'The only way back is to the last patches of 0.33 to 0.37.' },
  { since: '1.0', findings: ['NodesExpiring'], text: 'An expired node is drained at once, with no replacement first and whatever the budgets say.' },
  { since: '1.0', findings: ['LegacyDoNotEvict'], text: 'do-not-evict and do-not-consolidate are ignored. Only karpenter.sh/do-not-disrupt protects.' },
  { since: '1.0', findings: ['LegacyToleration'], text: 'The taint karpenter.sh/disruption becomes karpenter.sh/disrupted.' },
  { since: '1.0', findings: ['DriftTurnsOn', 'NodesDrifted'], text: 'Drift can no longer be turned off.' },
  { since: '1.0', findings: ['UbuntuUnpinned'], text: 'The Ubuntu family is gone, so such a class must select its own AMI.' },
  { since: '1.0', findings: ['IdentityChanges', 'ValueDropped'], text: 'The values assumeRoleARN and logConfig are gone, and logs are always JSON.' },
  { since: '1.0', findings: ['BehaviourChanges', 'RegistrationTaintMissing'], text: 'A Custom image must register with the taint karpenter.sh/unregistered:NoExecute.' },
  { since: '1.0', ...BEHAVIOUR, text: "On AL2023, Karpenter's own kubelet settings win over userData, so a maxPods set there is lost." },
  { since: '1.0', ...BEHAVIOUR, text: 'Launches in private subnets no longer set associatePublicIPAddress to false.' },
  { since: '1.0', text: 'A new EC2NodeClass defaults to an IMDS hop limit of 1, which cuts pods off from IMDS. Present classes keep theirs.' },
  { since: '1.0', text: "An edit of a pool's expireAfter now drifts its nodes, and does not change when the present ones expire." },
  { since: '1.0', text: 'The standard AL2023 AMI is no longer used for GPU or Neuron instance types.' },
  { since: '1.0', text: 'Instances lose the tag karpenter.sh/managed-by to eks:eks-cluster-name, and the variable LEADER_ELECT becomes DISABLE_LEADER_ELECTION.' },
  { since: '1.0', text: 'A Node stays until its instance has terminated, so deletion takes longer and karpenter_cloudprovider_errors_total counts more NodeClaimNotFoundError.' },
  { since: '1.0', text: '21 metrics are renamed and 10 are dropped, such as karpenter_nodepool_usage and karpenter_nodes_created. Update dashboards and alerts.', details: [
    'karpenter_nodes_{created,terminated,leases_deleted} gain _total',
    'karpenter_nodeclaims_{created,terminated,disrupted} gain _total',
    'karpenter_interruption_{received,deleted}_messages gain _total',
    'karpenter_nodepool_{usage,limit} become karpenter_nodepools_{usage,limit}',
    'karpenter_nodes_termination_time_seconds becomes karpenter_nodes_termination_duration_seconds',
    'karpenter_pods_startup_time_seconds becomes karpenter_pods_startup_duration_seconds',
    'karpenter_interruption_message_latency_time_seconds becomes karpenter_interruption_message_queue_duration_seconds',
    'karpenter_disruption_{eligible_nodes,consolidation_timeouts_total} move under karpenter_voluntary_disruption_',
    'karpenter_disruption_actions_performed_total becomes karpenter_voluntary_disruption_decisions_total',
    'karpenter_disruption_evaluation_duration_seconds becomes karpenter_voluntary_disruption_decision_evaluation_duration_seconds',
    'karpenter_disruption_replacement_nodeclaim_failures_total becomes karpenter_voluntary_disruption_queue_failures_total',
    'karpenter_disruption_budgets_allowed_disruptions becomes karpenter_nodepools_allowed_disruptions',
    'karpenter_provisioner_scheduling_queue_depth becomes karpenter_scheduler_queue_depth',
    'karpenter_provisioner_scheduling_simulation_duration_seconds becomes karpenter_scheduler_scheduling_duration_seconds',
    'karpenter_nodeclaims_{launched,registered,initialized,drifted} are dropped',
    'karpenter_disruption_{queue_depth,pods_disrupted_total,replacement_nodeclaim_initialized_seconds} are dropped',
    'karpenter_{consistency_errors,provisioner_scheduling_duration_seconds,interruption_actions_performed} are dropped',
  ] },

  { since: '1.1', steps: ['RewriteObjects', 'TrimStoredVersions'], text: 'Objects that are stored as v1beta1 can no longer be read.' },
  { since: '1.1', steps: ['MoveKubeletSettings'], text: 'Kubelet settings are read from the class alone.' },
  { since: '1.1', steps: ['CompleteClassReferences'], text: 'nodeClassRef must have its group and kind.' },
  { since: '1.1', steps: ['AwaitInstanceTags'], text: 'Instances are found by the tag eks:eks-cluster-name.' },
  { since: '1.1', findings: ['NodeClassSplit'], text: 'Pools that share a class but differ in kubelet settings need a class each, and their nodes drift.' },
  { since: '1.1', ...BEHAVIOUR, text: 'Manifests in v1beta1 no longer apply. Convert the files that you keep.' },
  { since: '1.1', findings: ['BottlerocketTooOld', 'BehaviourChanges'], text: 'With instanceStorePolicy: RAID0, Bottlerocket before 1.22 fails to join the cluster.' },
  { since: '1.1', text: 'The label karpenter.k8s.aws/instance-accelerator-name says trainium or inferentia2 where it said inferentia for every Neuron type. Check selectors on it.' },
  { since: '1.1', text: 'Launch templates lose the tag karpenter.k8s.aws/cluster to eks:eks-cluster-name, and the generic operator_* metrics give way to ones for each kind.' },

  { since: '1.2', text: 'In metrics, the reasons Drifted, Empty, Expired and Underutilized become lower case, and the controllers nodeclass.status and nodeclass.termination become nodeclass.' },

  { since: '1.3', text: 'The metric karpenter_ignored_pod_count becomes karpenter_scheduler_ignored_pod_count.' },
  { since: '1.3', text: 'With the gate ReservedCapacity on, nodes in a reservation have the capacity type reserved, which a selector for on-demand does not match.' },

  { since: '1.4', text: "The CloudFormation template swaps the node role's AmazonEC2ContainerRegistryReadOnly for PullOnly, which breaks pods that list images with the node's rights. The operator's stack update keeps both. If you update the role yourself, do the same." },

  { since: '1.6', ...VALUES, text: 'ReservedCapacity is on by default. minValuesPolicy and disableDryRun are new, and change nothing unless set.' },
  { since: '1.6', text: 'The run leaves the gate ReservedCapacity as it is, though it now defaults to on. Once it is on, open reservations that no class selects go unused and are still billed.' },

  { since: '1.7', ...RIGHTS, text: 'The controller needs iam:ListInstanceProfiles.' },
  { since: '1.7', text: 'Karpenter launches no node for a pod that has ResourceClaims (DRA). Until now it overlooked the claims and launched one.' },
  { since: '1.7', text: 'New instance profiles are made under the IAM path /karpenter/, not /. Check policies and SCPs that name them.' },
  { since: '1.7', text: 'The metric karpenter_pods_pods_drained_total becomes karpenter_pods_drained_total, and the reason liveness becomes registration_timeout.' },

  { since: '1.8', ...CRDS, text: 'NodePools gain static capacity.' },
  { since: '1.8', only: '1.8.0', ...AVOID, text: "This patch's chart misspells the StaticCapacity gate." },
  { since: '1.8.4', only: '1.8.4', ...AVOID, text: 'This patch fails to schedule some pods with topology spread constraints.' },

  { since: '1.9', steps: ['UpdateStack', 'AttachStackPolicies'], text: "The controller's policy is split in five." },

  { since: '1.10', steps: ['UpdateStack'], text: 'The stack gains a rule for interrupted capacity reservations.' },
  { since: '1.10', text: 'If you use interruptible capacity reservations and keep your own EventBridge rules, send their interruption warnings to the queue too.' },
  { since: '1.10', only: CAPACITY_BLOCK_PANIC, text: 'On this patch, the controller panics once a class selects a capacity block. Prefer the newest patch.' },

  { since: '1.11', ...RIGHTS, text: 'Placement groups need ec2:DescribePlacementGroups, and the right to launch into them.' },
  { since: '1.11', only: '1.11.0 || 1.11.2', ...AVOID, text: 'This patch has a scheduling change that was later reverted.' },

  { since: '1.12', ...RIGHTS, text: 'The controller needs ec2:DescribeInstanceStatus, and for zonal shift, which is off by default, arc-zonal-shift:GetManagedResource.' },
  { since: '1.12', text: "The cluster's CA bundle now counts for drift, and upstream warns that present nodes may be marked as drifted." },
  { since: '1.12', text: 'A node that fails an EC2 status check for two minutes, or is due for maintenance, is drained and terminated, even with no interruption queue. Budgets and holds do not stop it.' },
  { since: '1.12.2', text: 'After a failed status check the drain is forced: it waits for neither PodDisruptionBudgets nor do-not-disrupt.' },

  { since: '1.14', ...CRDS, text: 'CapacityBuffer is a new kind. DRA, Balanced consolidation and preview instance types are new, and off unless chosen.' },
];

function isTrueOf(version: string, { since, only }: ReleaseNote): boolean {
  return semver.satisfies(version, only ?? `>=${since}`);
}

/** The notes that a hop brings, or on the way down undoes. A fault that it leaves behind is no news. */
export function notesCrossed(from: string, to: string): { note: ReleaseNote; undone: boolean }[] {
  return RELEASE_NOTES.flatMap((note) => {
    const [before, after] = [isTrueOf(from, note), isTrueOf(to, note)];
    return before === after || (before && note.only) ? [] : { note, undone: before };
  });
}
