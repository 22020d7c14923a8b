import type { Finding } from '../../api/finding.ts';
import type { Spec } from '../../api/spec.ts';
import type { Stage } from '../../api/status.ts';
import { awaitRights } from '../../features/aws/await-rights.ts';
import { attachStackPolicies, attachTemporaryPolicy, removeTemporaryPolicies } from '../../features/aws/policies.ts';
import { updateStack } from '../../features/aws/update-stack.ts';
import type { PlanContext } from '../../features/check.ts';
import { checkReleases, checkWayBack } from '../../features/controller/checks/releases.ts';
import { supportFindings } from '../../features/kubernetes/checks/support.ts';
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
import { judged, staleAcceptance } from '../acceptance.ts';
import { stepsOfHop, stepsToUndoHop } from '../hop-steps.ts';
import { finishingSteps, type HopPlan } from '../plan.ts';

export type HopOutline = Pick<HopPlan, 'from' | 'version' | 'steps' | 'undo'>;

export interface Outline {
  hops: HopOutline[];
  finishing: RegisteredStep[];
}

/** The steps that the planner gives a route, with no cluster and no charts. They are for reading, not for running. */
export function outlinePlan(route: Route, spec: Spec, now: Date): Outline {
  if (route.hops.length === 0) return { hops: [], finishing: [] };
  const cluster = assumedCluster(route.from, spec);
  const inputs = hopsOf(route).map((hop) => ({
    ...hop,
    sources: assumedSources(hop.to, cluster.install),
    attach: [],
    awsFiles: {},
  }));
  const sources = { hops: inputs.map((hop) => hop.sources), failures: [], presentTemplate: undefined };
  const related = ASSUMED_RELATED_OBJECTS;
  const context: PlanContext = { now, cluster, related, sources, aws: undefined, spec, route, risksTaken: [] };
  const owner = spec.aws.managedBy;
  return {
    hops: inputs.map((hop) => ({
      from: hop.from,
      version: hop.to,
      steps: stepsOfHop(context, { ...hop, attach: assumedAttachSteps(hop, owner) }),
      undo: stepsToUndoHop(context, hop),
    })),
    finishing: finishingSteps(context, assumedFinishingSteps(route, owner)),
  };
}

export interface RouteQuestion {
  route: Route;
  /** Such as `1.29`. */
  kubernetes?: string | undefined;
  acceptRisks: readonly string[];
}

/** What the release table alone says about a route. */
export function findingsWithoutCluster({ route, kubernetes, acceptRisks }: RouteQuestion): Finding[] {
  const findings = [
    ...checkReleases({ route }),
    ...checkWayBack({ route }),
    ...(kubernetes === undefined ? [] : supportFindings(route, kubernetes)),
  ];
  // Only a cluster can show that an acceptance is stale.
  return judged(findings, acceptRisks).filter(({ code }) => code !== staleAcceptance.code);
}

// What the planner is shown when there is no cluster: a healthy install by Helm, with no pools and no nodes.

const WEBHOOK_PORT = 8443;

export const ASSUMED_RELATED_OBJECTS: RelatedObjects = {
  workloads: [],
  networkPolicies: [],
  lacksCertificate: false,
  claimsOutsideRequirements: [],
  operatorNodes: [],
};

function assumedCluster(version: string, spec: Spec): Cluster {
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

function assumedSources(version: string, { fullName: name, namespace }: Install): HopSources {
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

type StepKind = { kind: RegisteredStep['kind']; stage?: Stage };

function outline({ kind, stage = 'IAMAttached' }: StepKind, hop: string, description: string): RegisteredStep {
  const reversible = kind !== updateStack.kind;
  return { kind, component: 'Karpenter', hop, stage, description, reversible, args: undefined };
}

function assumedAttachSteps({ from, to }: Hop, owner: Owner): RegisteredStep[] {
  if (minorOf(from) === minorOf(to)) return [];
  const rights = `the rights that Karpenter ${to} needs`;
  if (owner === 'External') return [outline(awaitRights, to, `Wait until the controller's role has ${rights}`)];
  return passesChange('addsRights', from, to)
    ? [outline(attachTemporaryPolicy, to, `Attach a temporary policy with ${rights}`)]
    : [];
}

function assumedFinishingSteps(route: Route, owner: Owner): RegisteredStep[] {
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
