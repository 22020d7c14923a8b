// What EKS says of the cluster. A test replaces any part of it, in the shapes that the API returns.
import { NODE_GROUP } from '../../kubelet/machines.ts';
import { type AddonVersion, addonVersions, type ClusterVersion, clusterVersions, minorAfter } from './versions.ts';

/** Fields that a type does not list are served as they are given. */
type With<T> = T & Record<string, unknown>;

export type Insight = With<{
  id: string;
  name: string;
  /** `UPGRADE_READINESS` unless it is given. */
  category?: string;
  kubernetesVersion: string;
  insightStatus: { status: 'PASSING' | 'WARNING' | 'ERROR' | 'UNKNOWN'; reason?: string };
}>;

export interface EksState {
  status: string;
  supportType: 'STANDARD' | 'EXTENDED';
  /** With null, one passing insight for the minor after the cluster's. */
  insights: Insight[] | null;
  addons: With<{ addonName: string; addonVersion: string }>[];
  addonVersions: AddonVersion[];
  nodegroups: With<{ nodegroupName: string; version: string; amiType?: string }>[];
  fargateProfiles: With<{ fargateProfileName: string; selectors?: { namespace: string; labels?: object }[] }>[];
  clusterVersions: ClusterVersion[];
}

/** A cluster that was made on this minor, with the default add-ons. */
export function newCluster(minor: string): EksState {
  const versions = addonVersions();
  return {
    status: 'ACTIVE',
    supportType: 'EXTENDED',
    insights: null,
    addons: versions
      .filter(({ defaultFor }) => defaultFor?.includes(minor))
      .map(({ addonName, addonVersion }) => ({ addonName, addonVersion })),
    addonVersions: versions,
    nodegroups: [{ nodegroupName: NODE_GROUP, version: minor }],
    fargateProfiles: [],
    clusterVersions: clusterVersions(),
  };
}

export function passingInsights(minor: string): Insight[] {
  const kubernetesVersion = minorAfter(minor);
  return [
    {
      id: 'cluster-health',
      name: 'Cluster health issues',
      kubernetesVersion,
      insightStatus: { status: 'PASSING', reason: 'No cluster health issues detected.' },
    },
  ];
}
