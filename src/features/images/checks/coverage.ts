// Whether an alias has an image for every kind of instance that a class launches.
import semver from 'semver';
import { z } from 'zod';
import { counted, findingKind, type Finding } from '../../../api/finding.ts';
import { classNameOf } from '../../../karpenter/conversion/names.ts';
import {
  isPastAl2,
  LAST_MINOR_WITH_AL2,
  parseAlias,
  variantOf,
  type Variant,
} from '../../../karpenter/images/alias.ts';
import { imagesOf, type AliasImages, type Image, type ImageFacts } from '../../../karpenter/images/facts.ts';
import { meetsAll, requirementSchema, type Requirement } from '../../../karpenter/requirements.ts';
import { valueAt } from '../../../lib/json.ts';
import type { Cluster } from '../../../observe/cluster.ts';
import type { ConfigObject } from '../../../observe/objects.ts';

export const imageNotFound = findingKind(
  'ImageNotFound',
  'Blocker',
  'A class has, or would have, no image for the Kubernetes minor, or none for an architecture or GPU that its nodes use. No al2 image exists after Kubernetes 1.32.',
);
export const imageVariantLost = findingKind(
  'ImageVariantLost',
  'Warning',
  'An alias has no image for an architecture or GPU that a pool can launch today, though no node uses it.',
);
export const imagesNotChecked = findingKind(
  'ImagesNotChecked',
  'Warning',
  'SSM or EC2 could not be asked about node images, so an image that is missing or withdrawn is not found beforehand.',
);

export type ImageCluster = Pick<Cluster, 'pools' | 'classes' | 'claims' | 'nodes'> & {
  install: Pick<Cluster['install'], 'version'>;
};

export interface AliasUse {
  nodeClass: ConfigObject;
  alias: string;
  minor: string;
  cluster: ImageCluster;
  images: ImageFacts;
  hop?: string;
  /** The release that will resolve the alias, where that is not the one that runs. */
  karpenter?: string;
}

export const labelOf = ({ kind, metadata }: ConfigObject): string => `${kind} ${metadata.name}`;

/** It has no hop, so that a plan shows it once. */
export function notCheckedFindings({ denied }: ImageFacts): Finding[] {
  return imagesNotChecked.foundIf(denied !== undefined, {
    message: `Node images were not looked up: ${denied?.replace(/\.$/, '')}.`,
    remedy:
      'Grant the policy that `karpenter-upgrade iam-policy` prints, which has ssm:GetParameters and ec2:DescribeImages.',
  });
}

export function coverageFindings(use: AliasUse): Finding[] {
  const { nodeClass, alias, minor, images, hop } = use;
  const found = imagesOf(images, use);
  const subject = `${labelOf(nodeClass)}: ${alias}`;
  if (parseAlias(alias)?.family === 'al2' && isPastAl2(minor)) {
    const message = `${subject} does not exist for Kubernetes ${minor}, since AL2 ended with ${LAST_MINOR_WITH_AL2}. Karpenter 1.6 and later then launch no node from the class.`;
    return [imageNotFound.found({ hop, message, remedy: 'Give the class an al2023 alias in spec.nodes.images.' })];
  }
  if (!found) return [];
  const remedy = otherPinRemedy(found);
  if (found.images.length === 0) {
    return [imageNotFound.found({ hop, message: `${subject} is not published for Kubernetes ${minor}.`, remedy })];
  }
  const { used, unused } = gapsOf(use, found);
  const lacks = (platforms: string[]): string =>
    `${subject} has no image on Kubernetes ${minor} for ${platforms.join(' or ')}`;
  return [
    ...[...used].map(([platform, nodes]) =>
      imageNotFound.found({ hop, message: `${lacks([platform])}, as on ${counted('node', nodes)}.`, remedy }),
    ),
    ...imageVariantLost.foundIf(unused.length > 0, {
      hop,
      message: `${lacks(unused)}. No node is of that kind now, but the class's pools can launch one today.`,
      remedy: `Nothing, if no pod needs such a node. Otherwise: ${remedy}`,
    }),
  ];
}

export function otherPinRemedy({ alias, minor, newest }: AliasImages): string {
  const hint = newest && newest !== alias ? ` The newest for Kubernetes ${minor} is ${newest}.` : '';
  return `Give the class another alias in spec.nodes.images.${hint}`;
}

export function isDeprecated({ deprecatedAt }: Image, now: Date): boolean {
  return Date.parse(deprecatedAt ?? '') <= now.getTime();
}

export const dayOf = (timestamp: string | undefined): string => timestamp?.slice(0, 10) ?? 'an unknown day';

export function poolsOf(nodeClass: ConfigObject, { pools }: Pick<Cluster, 'pools'>): ConfigObject[] {
  return pools.filter(({ raw }) => classNameOf(raw) === nodeClass.metadata.name);
}

interface Kind {
  architecture: string;
  variant: Variant;
}

const nameOf = ({ architecture, variant }: Kind): string =>
  variant === 'standard' ? architecture : `${architecture} with ${variant === 'nvidia' ? 'a GPU' : 'Neuron'}`;

/** The kinds of instance that the alias lacks: with the nodes that are of each, and those that a pool only allows. */
function gapsOf(use: AliasUse, { images }: AliasImages): { used: Map<string, string[]>; unused: string[] } {
  const { nodeClass, cluster, karpenter = cluster.install.version } = use;
  const served = new Set(images.filter(({ since }) => !since || semver.gte(karpenter, since)).map(nameOf));
  const pools = poolsOf(nodeClass, cluster);
  const poolNames = new Set<string | undefined>(pools.map(({ metadata }) => metadata.name));
  const used = new Map<string, string[]>();
  for (const { name, pool, architecture, imageVariant: variant } of cluster.nodes) {
    const kind = architecture && poolNames.has(pool) ? nameOf({ architecture, variant }) : undefined;
    if (kind && !served.has(kind)) used.set(kind, [...(used.get(kind) ?? []), name]);
  }
  const allowed = kindsOffered(nodeClass).filter((kind) => pools.some((pool) => allows(pool, kind)));
  return { used, unused: [...new Set(allowed.map(nameOf))].filter((kind) => !served.has(kind) && !used.has(kind)) };
}

const ARCHITECTURE = 'kubernetes.io/arch';
const CATEGORY = 'karpenter.k8s.aws/instance-category';
const CATEGORIES = { nvidia: ['g', 'p'], neuron: ['inf', 'trn'] };
const requirementsSchema = z.array(requirementSchema).catch([]);

function kindsOffered({ status }: ConfigObject): Kind[] {
  const images = z.array(z.object({ requirements: requirementsSchema })).catch([]);
  return images.parse(status.amis).flatMap(({ requirements }) => {
    const variant = variantOf((label) =>
      requirements.some(({ key, operator }) => key === label && operator === 'Exists'),
    );
    const architectures = requirements.find(({ key }) => key === ARCHITECTURE)?.values ?? [];
    return architectures.map((architecture) => ({ architecture, variant }));
  });
}

/** By architecture and instance category, which is how pools usually say it. It errs towards yes. */
function allows({ spec }: ConfigObject, { architecture, variant }: Kind): boolean {
  const all: Requirement[] = requirementsSchema.parse(valueAt(spec, ['template', 'spec', 'requirements']));
  const admits = (label: string, value: string): boolean =>
    meetsAll(
      { [label]: value },
      all.filter(({ key }) => key === label),
    );
  const hasCategory = variant === 'standard' || CATEGORIES[variant].some((category) => admits(CATEGORY, category));
  return admits(ARCHITECTURE, architecture) && hasCategory;
}
