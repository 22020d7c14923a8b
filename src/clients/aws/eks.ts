import {
  DescribeAddonCommand,
  DescribeAddonVersionsCommand,
  DescribeClusterCommand,
  DescribeClusterVersionsCommand,
  DescribeFargateProfileCommand,
  DescribeInsightCommand,
  DescribeNodegroupCommand,
  ListAddonsCommand,
  ListFargateProfilesCommand,
  ListInsightsCommand,
  ListNodegroupsCommand,
  type Addon,
  type AddonVersionInfo,
  type Cluster,
  type ClusterVersionInformation,
  type EKSClient,
  type FargateProfile,
  type Insight,
  type InsightSummary,
  type Nodegroup,
} from '@aws-sdk/client-eks';
import { readEach } from '../../lib/concurrency.ts';
import { allPages, Service, unless } from './caller.ts';

const objectOf = (clusterName: string): string => `EKS cluster ${clusterName}`;

/** What was listed may be deleted before it is described. */
async function describeEach<T>(names: string[], describe: (name: string) => Promise<T | undefined>): Promise<T[]> {
  const described = await readEach(names, (name) => unless(/ResourceNotFound/, describe(name)));
  return described.filter((one) => one !== undefined);
}

/** Reads only: the control plane, its add-ons and its node groups belong to whoever made them. */
export class Eks extends Service<EKSClient> {
  async cluster(name: string): Promise<Cluster | undefined> {
    return (await this.send('eks:DescribeCluster', objectOf(name), new DescribeClusterCommand({ name }))).cluster;
  }

  /** Also those that are out of support. */
  versions(): Promise<ClusterVersionInformation[]> {
    return allPages(async (nextToken) => {
      const command = new DescribeClusterVersionsCommand({ includeAll: true, nextToken });
      const page = await this.send('eks:DescribeClusterVersions', 'EKS', command);
      return [page.clusterVersions, page.nextToken];
    });
  }

  upgradeInsights(clusterName: string): Promise<InsightSummary[]> {
    return allPages(async (nextToken) => {
      const filter = { categories: ['UPGRADE_READINESS' as const] };
      const command = new ListInsightsCommand({ clusterName, filter, nextToken });
      const page = await this.send('eks:ListInsights', objectOf(clusterName), command);
      return [page.insights, page.nextToken];
    });
  }

  async insight(clusterName: string, id: string | undefined): Promise<Insight | undefined> {
    const command = new DescribeInsightCommand({ clusterName, id });
    return (await unless(/ResourceNotFound/, this.send('eks:DescribeInsight', objectOf(clusterName), command)))
      ?.insight;
  }

  async addons(clusterName: string): Promise<Addon[]> {
    const object = objectOf(clusterName);
    const names = await allPages(async (nextToken) => {
      const page = await this.send('eks:ListAddons', object, new ListAddonsCommand({ clusterName, nextToken }));
      return [page.addons, page.nextToken];
    });
    return describeEach(names, async (addonName) => {
      const command = new DescribeAddonCommand({ clusterName, addonName });
      return (await this.send('eks:DescribeAddon', object, command)).addon;
    });
  }

  /** Each names the Kubernetes minors that it fits. */
  addonVersions(addonName: string): Promise<AddonVersionInfo[]> {
    return allPages(async (nextToken) => {
      const command = new DescribeAddonVersionsCommand({ addonName, nextToken });
      const page = await this.send('eks:DescribeAddonVersions', 'EKS', command);
      return [page.addons?.flatMap(({ addonVersions = [] }) => addonVersions), page.nextToken];
    });
  }

  async nodeGroups(clusterName: string): Promise<Nodegroup[]> {
    const object = objectOf(clusterName);
    const names = await allPages(async (nextToken) => {
      const page = await this.send('eks:ListNodegroups', object, new ListNodegroupsCommand({ clusterName, nextToken }));
      return [page.nodegroups, page.nextToken];
    });
    return describeEach(names, async (nodegroupName) => {
      const command = new DescribeNodegroupCommand({ clusterName, nodegroupName });
      return (await this.send('eks:DescribeNodegroup', object, command)).nodegroup;
    });
  }

  async fargateProfiles(clusterName: string): Promise<FargateProfile[]> {
    const object = objectOf(clusterName);
    const names = await allPages(async (nextToken) => {
      const command = new ListFargateProfilesCommand({ clusterName, nextToken });
      const page = await this.send('eks:ListFargateProfiles', object, command);
      return [page.fargateProfileNames, page.nextToken];
    });
    return describeEach(names, async (fargateProfileName) => {
      const command = new DescribeFargateProfileCommand({ clusterName, fargateProfileName });
      return (await this.send('eks:DescribeFargateProfile', object, command)).fargateProfile;
    });
  }
}
