import type { Spec } from '../../api/spec.ts';
import type { Stage } from '../../api/status.ts';
import { attachStackPolicies, attachTemporaryPolicy } from '../../features/aws/attach-policies.ts';
import { awaitRights } from '../../features/aws/await-rights.ts';
import { removeTemporaryPolicies } from '../../features/aws/remove-temporary-policies.ts';
import { updateStack } from '../../features/aws/update-stack.ts';
import type { RegisteredStep } from '../../features/catalogue.ts';
import { hopsOf, type Hop, type Route } from '../../karpenter/hops.ts';
import { passesChange } from '../../karpenter/iam/stock-templates.ts';
import { CONTROLLER_CHART } from '../../karpenter/names.ts';
import { EXTERNAL } from '../../karpenter/ownership.ts';
import { hasConversionWebhook, minorOf } from '../../karpenter/releases.ts';
import type { Cluster } from '../../observe/cluster.ts';
import type { Install } from '../../observe/install.ts';
import type { RelatedObjects } from '../../observe/related-objects.ts';
import type { HopSources } from '../../observe/sources.ts';

// What the planner is shown when there is no cluster: a healthy install by Helm, with no pools and no nodes.

const WEBHOOK_PORT = 8443;

export const ASSUMED_RELATED_OBJECTS: RelatedObjects = {
  workloads: [],
  networkPolicies: [],
  lacksCertificate: false,
  claimsOutsideRequirements: [],
  operatorNodes: [],
};

export function assumedCluster(version: string, spec: Spec): Cluster {
  return {
    kubernetes: '',
    install: assumedInstall(version, spec),
    crds: [],
    crdRelease: undefined,
    owners: spec.karpenter.managedBy === 'External' ? { controller: EXTERNAL, crds: EXTERNAL } : {},
    converting: hasConversionWebhook(version),
    conversionFailures: [],
    nodes: [],
    pools: [],
    classes: [],
    claims: [],
    provisioners: [],
    nodeTemplates: [],
    machines: [],
    autoModePools: [],
  };
}

function assumedInstall(version: string, spec: Spec): Install {
  const { namespace = CONTROLLER_CHART, releaseName = CONTROLLER_CHART } = spec.karpenter;
  const name = releaseName.includes(CONTROLLER_CHART) ? releaseName : `${releaseName}-${CONTROLLER_CHART}`;
  return {
    namespace,
    releaseName,
    fullName: name,
    version,
    declaredVersion: version,
    deployment: {
      raw: {},
      metadata: { name, namespace, uid: '', resourceVersion: '', creationTimestamp: '', labels: {}, annotations: {} },
      spec: {
        replicas: 2,
        strategy: { type: 'RollingUpdate', rollingUpdate: { maxUnavailable: 1, maxSurge: '25%' } },
        selector: { matchLabels: {} },
        template: { spec: { containers: [], serviceAccountName: name, hostNetwork: false } },
      },
      status: { observedGeneration: 0, replicas: 2, updatedReplicas: 2, availableReplicas: 2, conditions: [] },
    },
    pods: [],
    service: undefined,
    serviceAccount: { name, roleArn: undefined },
    settings: {
      clusterName: spec.aws.clusterName,
      region: spec.aws.region,
      interruptionQueue: undefined,
      defaultInstanceProfile: undefined,
      webhookEnabled: hasConversionWebhook(version),
    },
    release: undefined,
    ownership: { delivery: {} },
    values: {},
    valuesVersion: version,
    inexpressible: [],
  };
}

export function assumedSources(version: string, { fullName: name, namespace }: Install): HopSources {
  return {
    version,
    valuesBefore: {},
    values: {},
    notes: [],
    chartDigest: '',
    crdChartDigest: '',
    manifest: [],
    crds: [],
    conversionService: hasConversionWebhook(version) ? { name, namespace, port: WEBHOOK_PORT } : undefined,
    template: '',
  };
}

// The AWS steps of a route, for a role and a stack that are as the present release's template made them. They have no
// arguments, since those come from the account, and so they can be shown and never run.

type Owner = Spec['aws']['managedBy'];

function outline(
  kind: { kind: RegisteredStep['kind']; stage?: Stage },
  hop: string,
  description: string,
): RegisteredStep {
  const reversible = kind.kind !== updateStack.kind;
  return {
    kind: kind.kind,
    component: 'Karpenter',
    hop,
    stage: kind.stage ?? 'IAMAttached',
    description,
    reversible,
    args: undefined,
  };
}

export function assumedAttachSteps({ from, to }: Hop, owner: Owner): RegisteredStep[] {
  if (minorOf(from) === minorOf(to)) return [];
  const rights = `the rights that Karpenter ${to} needs`;
  if (owner === 'External') return [outline(awaitRights, to, `Wait until the controller's role has ${rights}`)];
  return passesChange('addsRights', from, to)
    ? [outline(attachTemporaryPolicy, to, `Attach a temporary policy with ${rights}`)]
    : [];
}

export function assumedFinishingSteps(route: Route, owner: Owner): RegisteredStep[] {
  const { from, target } = route;
  if (owner === 'External' || !passesChange('template', from, target)) return [];
  const attaching = hopsOf(route).filter((hop) => assumedAttachSteps(hop, owner).length > 0);
  const needsBridge = passesChange('removesPolicies', from, target) && attaching.at(-1)?.to !== target;
  const steps = [
    needsBridge && outline(attachTemporaryPolicy, target, "Attach a temporary policy while the stack's are replaced"),
    outline(updateStack, target, `Update the stack to the template of ${target}`),
    passesChange(route.direction === 'up' ? 'addsPolicies' : 'removesPolicies', from, target) &&
      outline(attachStackPolicies, target, "Attach the stack's new policies to the controller's role"),
    (needsBridge || attaching.length > 0) &&
      outline(
        removeTemporaryPolicies,
        target,
        'Remove the temporary policies, once the role has the same rights from other policies',
      ),
  ];
  return steps.filter((step) => step !== false);
}
