import { Problem, type ProblemDetails } from '../api/problem.ts';
import type { Aws, AwsSession } from '../clients/aws/index.ts';
import { isValidName } from '../karpenter/iam/names.ts';
import { readEach } from '../lib/concurrency.ts';

export interface MinorSupport {
  minor: string;
  /** Days, such as `2027-03-23`. */
  standardEnds: string | undefined;
  extendedEnds: string | undefined;
}

export interface InsightFacts {
  id: string;
  name: string;
  /** ERROR, WARNING or UNKNOWN. Those that pass are left out. */
  status: string;
  /** The minor that it concerns. */
  minor: string | undefined;
  reason: string | undefined;
  recommendation: string | undefined;
  /** The objects and the clients at fault. */
  culprits: string[];
}

export interface AddonVersion {
  version: string;
  /** The Kubernetes minors that it fits, and those for which EKS picks it. */
  fits: string[];
  defaultFor: string[];
}

export interface AddonFacts {
  name: string;
  version: string;
  /** The versions that fit any minor that was asked about. Undefined when they could not be read. */
  available: AddonVersion[] | undefined;
}

export interface NodeGroupFacts {
  name: string;
  minor: string;
  /** Such as `AL2_x86_64`, or `CUSTOM` where a launch template names the image. */
  amiType: string;
}

/** Plain JSON. What could not be read is absent, and `problems` says why. */
export interface EksFacts {
  clusterName: string;
  problems: ProblemDetails[];
  /** The control plane's minor, such as `1.32`. */
  version?: string;
  /** With STANDARD, EKS upgrades the control plane when standard support ends. */
  supportType?: string;
  /** Of the present minor and those asked about. One that EKS does not offer is missing. */
  support?: MinorSupport[];
  insights?: InsightFacts[];
  addons?: AddonFacts[];
  nodeGroups?: NodeGroupFacts[];
  fargateProfiles?: { name: string; namespaces: string[] }[];
}

export interface EksCluster {
  /** The SDK's own region serves when this is absent. */
  region?: string | undefined;
  clusterName: string;
}

type Eks = AwsSession['eks'];
type Tolerate = <T>(reading: Promise<T>) => Promise<T | undefined>;

/** Throws only when the signal aborts. With no minors, it reads only the control plane's version and its support. */
export async function observeEks(
  aws: Aws,
  { region, clusterName }: EksCluster,
  minors: string[],
  signal?: AbortSignal,
): Promise<EksFacts> {
  const problems = new Map<string, ProblemDetails>();
  const tolerate: Tolerate = (reading) =>
    reading.catch((error: unknown) => {
      if (!(error instanceof Problem)) throw error;
      problems.set(error.details.cause, error.details);
      return undefined;
    });
  const eks = await tolerate(connect(aws, region, signal));
  const facts = eks && (await readFacts(eks, clusterName, minors, tolerate));
  return { clusterName, ...facts, problems: [...problems.values()].sort((a, b) => a.cause.localeCompare(b.cause)) };
}

async function connect(aws: Aws, given: string | undefined, signal: AbortSignal | undefined): Promise<Eks> {
  const region = given ?? (await aws.defaultRegion());
  if (region && isValidName('region', region)) return (await aws.in(region, signal)).eks;
  throw new Problem({
    code: 'AWSSettingInvalid',
    object: "The cluster's AWS region",
    cause: "the cluster's AWS region is not known",
    remedy: 'Set spec.aws.region, or AWS_REGION',
  });
}

async function readFacts(eks: Eks, name: string, minors: string[], tolerate: Tolerate): Promise<Partial<EksFacts>> {
  const ifAhead = <T>(read: () => Promise<T>): Promise<T | undefined> | undefined =>
    minors.length > 0 ? tolerate(read()) : undefined;
  const [cluster, versions, insights, addons, nodeGroups, profiles] = await Promise.all([
    tolerate(eks.cluster(name)),
    tolerate(eks.versions()),
    ifAhead(() => readInsights(eks, name, tolerate)),
    ifAhead(() => readAddons(eks, name, minors, tolerate)),
    ifAhead(() => eks.nodeGroups(name)),
    ifAhead(() => eks.fargateProfiles(name)),
  ]);
  return {
    version: cluster?.version,
    supportType: cluster?.upgradePolicy?.supportType,
    support: versions
      ?.map(({ clusterVersion = '', endOfStandardSupportDate, endOfExtendedSupportDate }) => ({
        minor: clusterVersion,
        standardEnds: endOfStandardSupportDate?.toISOString().slice(0, 10),
        extendedEnds: endOfExtendedSupportDate?.toISOString().slice(0, 10),
      }))
      .filter(({ minor }) => minor === cluster?.version || minors.includes(minor)),
    insights,
    addons,
    nodeGroups: nodeGroups?.map(({ nodegroupName = '', version = '', amiType = 'CUSTOM' }) => ({
      name: nodegroupName,
      minor: version,
      amiType,
    })),
    fargateProfiles: profiles?.map(({ fargateProfileName = '', selectors = [] }) => ({
      name: fargateProfileName,
      namespaces: selectors.flatMap(({ namespace }) => namespace ?? []),
    })),
  };
}

const passes = ({ insightStatus }: { insightStatus?: { status?: string } }): boolean =>
  insightStatus?.status === 'PASSING';

async function readInsights(eks: Eks, clusterName: string, tolerate: Tolerate): Promise<InsightFacts[]> {
  const failing = (await eks.upgradeInsights(clusterName)).filter((insight) => !passes(insight));
  return readEach(failing, async ({ id = '', name = id, kubernetesVersion, insightStatus }) => {
    const details = await tolerate(eks.insight(clusterName, id));
    return {
      id,
      name,
      status: insightStatus?.status ?? 'UNKNOWN',
      minor: kubernetesVersion,
      reason: insightStatus?.reason,
      recommendation: details?.recommendation,
      culprits: details ? culpritsIn(details) : [],
    };
  });
}

function culpritsIn(insight: NonNullable<Awaited<ReturnType<Eks['insight']>>>): string[] {
  const { resources = [], categorySpecificSummary: { deprecationDetails = [] } = {} } = insight;
  const objects = resources
    .filter((resource) => !passes(resource))
    .flatMap(({ kubernetesResourceUri, arn }) => kubernetesResourceUri ?? arn ?? []);
  const clients = deprecationDetails.flatMap(({ usage, clientStats = [] }) =>
    clientStats.map(({ userAgent }) => `${userAgent} calls ${usage}`),
  );
  return [...clients, ...objects];
}

async function readAddons(eks: Eks, clusterName: string, minors: string[], tolerate: Tolerate): Promise<AddonFacts[]> {
  return readEach(await eks.addons(clusterName), async ({ addonName = '', addonVersion = '' }) => ({
    name: addonName,
    version: addonVersion,
    available: (await tolerate(eks.addonVersions(addonName)))
      ?.map(({ addonVersion: version = '', compatibilities = [] }) => ({
        version,
        fits: compatibilities.flatMap(({ clusterVersion }) => clusterVersion ?? []),
        defaultFor: compatibilities.flatMap((one) => (one.defaultVersion ? (one.clusterVersion ?? []) : [])),
      }))
      .filter(({ fits }) => fits.some((minor) => minors.includes(minor))),
  }));
}
