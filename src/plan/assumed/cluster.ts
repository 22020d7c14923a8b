import type { Spec } from '../../api/spec.ts';
import { CONTROLLER_CHART } from '../../karpenter/names.ts';
import { EXTERNAL } from '../../karpenter/ownership.ts';
import { hasConversionWebhook } from '../../karpenter/releases.ts';
import type { Cluster } from '../../observe/cluster.ts';
import type { Install } from '../../observe/install.ts';
import type { HopSources } from '../../observe/sources.ts';
import type { RelatedObjects } from '../../observe/related-objects.ts';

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
