// The calls of EKS that read add-ons, insights, node groups, Fargate profiles and versions.
import { AwsError } from '../aws-error.ts';
import { pageOf } from '../query.ts';
import { type EksState, type Insight, passingInsights } from './state.ts';
import type { AddonVersion } from './versions.ts';

export interface EksRequest {
  /** The name or id that ends the path. */
  name: string;
  /** The ARN of what is described. */
  arn: string;
  query: URLSearchParams;
  body: { filter?: Record<string, string[] | undefined>; maxResults?: number; nextToken?: string };
}

export interface Route {
  action: string;
  /** A method and a path. */
  pattern: RegExp;
  /** The type in the ARN that IAM checks. A call without one is checked against `*`. */
  resource?: string;
  answer(request: EksRequest): object;
}

interface Source {
  state: EksState;
  clusterName: string;
  createdAt: number;
  minor(): string;
  pageSize(): number;
}

const MOST_RESULTS = 100;

export const notFound = (message: string): AwsError => new AwsError('ResourceNotFoundException', message, 404);

/** One page of a list, under the key that its call uses. */
export function paged(key: string, all: unknown[], { query, body }: EksRequest, pageSize: number): object {
  const size = Number(query.get('maxResults') ?? body.maxResults ?? MOST_RESULTS);
  if (!(size >= 1 && size <= MOST_RESULTS)) {
    throw new AwsError('InvalidParameterException', `maxResults must be between 1 and ${MOST_RESULTS}.`);
  }
  const { items, next } = pageOf(all, query.get('nextToken') ?? body.nextToken, Math.min(size, pageSize));
  return { [key]: items, nextToken: next };
}

/** The calls that list the names of one kind, and that describe one of them. */
function listAndDescribe(
  source: Source,
  { kind, path, listKey, defaults }: { kind: string; path: string; listKey: string; defaults: object },
  all: () => Record<string, unknown>[],
): Route[] {
  const { clusterName, createdAt } = source;
  const key = kind[0]!.toLowerCase() + kind.slice(1);
  const nameOf = (one: Record<string, unknown>): unknown => one[`${key}Name`];
  return [
    {
      action: `List${kind}s`,
      pattern: new RegExp(`^GET /clusters/[^/]+/${path}$`),
      resource: 'cluster',
      answer: (request) => paged(listKey, all().map(nameOf), request, source.pageSize()),
    },
    {
      action: `Describe${kind}`,
      pattern: new RegExp(`^GET /clusters/[^/]+/${path}/[^/]+$`),
      resource: kind.toLowerCase(),
      answer({ name, arn }) {
        const found = all().find((one) => nameOf(one) === name);
        if (!found) throw notFound(`No ${key} found for name: ${name}.`);
        const common = { clusterName, createdAt, status: 'ACTIVE', health: { issues: [] }, [`${key}Arn`]: arn };
        return { [key]: { ...common, ...defaults, ...found } };
      },
    },
  ];
}

function insightRoutes(source: Source): Route[] {
  const all = (): Insight[] =>
    (source.state.insights ?? passingInsights(source.minor())).map((insight) => ({
      category: 'UPGRADE_READINESS',
      lastRefreshTime: source.createdAt,
      lastTransitionTime: source.createdAt,
      ...insight,
    }));
  return [
    {
      action: 'ListInsights',
      pattern: /^POST \/clusters\/[^/]+\/insights$/,
      resource: 'cluster',
      answer(request) {
        const passes = (name: string, value = ''): boolean => request.body.filter?.[name]?.includes(value) ?? true;
        const summaries = all()
          .filter((one) => passes('categories', one.category) && passes('kubernetesVersions', one.kubernetesVersion))
          .filter((one) => passes('statuses', one.insightStatus.status))
          .map(({ recommendation, additionalInfo, resources, categorySpecificSummary, ...summary }) => summary);
        return paged('insights', summaries, request, source.pageSize());
      },
    },
    {
      action: 'DescribeInsight',
      pattern: /^GET \/clusters\/[^/]+\/insights\/[^/]+$/,
      resource: 'cluster',
      answer({ name }) {
        const insight = all().find(({ id }) => id === name);
        if (!insight) throw notFound(`No insight found for id: ${name}.`);
        return { insight };
      },
    },
  ];
}

/** Asked for one minor, EKS lists only that minor's compatibility. */
function addonsFor(versions: AddonVersion[], query: URLSearchParams): object[] {
  const passes = (name: string, value: string): boolean => (query.get(name) ?? value) === value;
  const matching = versions
    .map((one) => ({ ...one, compatible: one.compatible.filter((minor) => passes('kubernetesVersion', minor)) }))
    .filter(({ addonName, compatible }) => passes('addonName', addonName) && compatible.length > 0);
  return [...new Set(matching.map(({ addonName }) => addonName))].map((addonName) => ({
    addonName,
    owner: 'aws',
    publisher: 'eks',
    addonVersions: matching
      .filter((one) => one.addonName === addonName)
      .map(({ addonVersion, compatible, defaultFor = [] }) => ({
        addonVersion,
        architecture: ['amd64', 'arm64'],
        compatibilities: compatible.map((clusterVersion) => ({
          clusterVersion,
          platformVersions: ['*'],
          defaultVersion: defaultFor.includes(clusterVersion),
        })),
      })),
  }));
}

/** A version that is out of support is listed only when it is asked for. */
function versionsFor({ clusterVersions }: EksState, query: URLSearchParams): object[] {
  const named = query.getAll('clusterVersions');
  const status = query.get('versionStatus');
  const listsAll = query.get('includeAll') === 'true' || named.length > 0 || status !== null;
  return clusterVersions
    .filter(({ clusterVersion }) => named.length === 0 || named.includes(clusterVersion))
    .filter(({ versionStatus }) => (status ?? versionStatus) === versionStatus)
    .filter(({ versionStatus }) => listsAll || versionStatus !== 'UNSUPPORTED')
    .filter(({ defaultVersion }) => query.get('defaultOnly') !== 'true' || defaultVersion)
    .map((version) => ({ clusterType: 'eks', ...version }));
}

export function readRoutes(source: Source): Route[] {
  const { state } = source;
  const nodegroup = { amiType: 'AL2023_x86_64_STANDARD', capacityType: 'ON_DEMAND' };
  return [
    ...insightRoutes(source),
    ...listAndDescribe(source, { kind: 'Addon', path: 'addons', listKey: 'addons', defaults: {} }, () => state.addons),
    ...listAndDescribe(
      source,
      { kind: 'Nodegroup', path: 'node-groups', listKey: 'nodegroups', defaults: nodegroup },
      () => state.nodegroups,
    ),
    ...listAndDescribe(
      source,
      { kind: 'FargateProfile', path: 'fargate-profiles', listKey: 'fargateProfileNames', defaults: {} },
      () => state.fargateProfiles,
    ),
    {
      action: 'DescribeAddonVersions',
      pattern: /^GET \/addons\/supported-versions$/,
      answer: (request) => paged('addons', addonsFor(state.addonVersions, request.query), request, source.pageSize()),
    },
    {
      action: 'DescribeClusterVersions',
      pattern: /^GET \/cluster-versions$/,
      answer: (request) => paged('clusterVersions', versionsFor(state, request.query), request, source.pageSize()),
    },
  ];
}
