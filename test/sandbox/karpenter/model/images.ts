// How Karpenter turns a class's selectors into `status.amis`, and chooses among those for a node.
import type { Image } from '../../contracts.ts';
import { amiFamilyOf } from './hashes.ts';
import { ARCH, INSTANCE_ACCELERATORS, INSTANCE_GPUS } from './keys.ts';
import type { Ami, ClassSpec, ImageTerm, Requirement, Strings } from './objects.ts';
import { meets } from './selectors.ts';
import type { Traits } from './traits.ts';

type Variant = 'standard' | 'nvidia' | 'neuron' | 'windows';

/** An image that a selector found. Only an alias tells which variants it serves. */
export interface Candidate {
  image: Image;
  variants?: Variant[];
}

export interface Alias {
  family: string;
  version: string;
}

const REQUIREMENTS: Record<Variant, Requirement[]> = {
  standard: [
    { key: INSTANCE_GPUS, operator: 'DoesNotExist' },
    { key: INSTANCE_ACCELERATORS, operator: 'DoesNotExist' },
  ],
  nvidia: [{ key: INSTANCE_GPUS, operator: 'Exists' }],
  neuron: [{ key: INSTANCE_ACCELERATORS, operator: 'Exists' }],
  windows: [{ key: 'kubernetes.io/os', operator: 'In', values: ['windows'] }],
};

/** The selectors of any API generation, as terms. */
export function termsOf({ amiSelector, amiSelectorTerms = [] }: ClassSpec): ImageTerm[] {
  if (!amiSelector) return amiSelectorTerms;
  const { 'aws-ids': ids, 'aws::ids': newerIds, 'aws::name': name, 'aws::owners': owners, ...tags } = amiSelector;
  return (ids ?? newerIds)?.split(',').map((id) => ({ id: id.trim() })) ?? [{ name, tags }];
}

/** Before v1, a class without selectors has the latest image of its family. */
export function aliasOf(spec: ClassSpec): Alias | undefined {
  const [first] = termsOf(spec);
  if (first && !first.alias) return undefined;
  const [family = amiFamilyOf(spec).toLowerCase(), version = 'latest'] = first?.alias?.split('@') ?? [];
  return { family, version };
}

/** The SSM parameters that Karpenter reads for an alias, each with the variants that its image serves. */
export function parametersOf({ family, version }: Alias, minor: string, traits: Traits): [string, Variant[]][] {
  const eks = (folder: string, name: string, variants: Variant[]): [string, Variant[]] => [
    `/aws/service/eks/optimized-ami/${minor}/${folder}/${version === 'latest' ? 'recommended' : `${name}-${minor}-${version}`}/image_id`,
    variants,
  ];
  const al2023 = (architecture: string, variant: Variant): [string, Variant[]] =>
    eks(`amazon-linux-2023/${architecture}/${variant}`, `amazon-eks-node-al2023-${architecture}-${variant}`, [variant]);
  const bottlerocket = (build: string, variants: Variant[]): [string, Variant[]] => [
    `/aws/service/bottlerocket/aws-k8s-${minor}${build}/${version.replace(/^v/, '')}/image_id`,
    variants,
  ];
  switch (family) {
    case 'al2':
      return [
        eks('amazon-linux-2', 'amazon-eks-node', ['standard']),
        eks('amazon-linux-2-arm64', 'amazon-eks-arm64-node', ['standard']),
        eks('amazon-linux-2-gpu', 'amazon-eks-gpu-node', ['neuron', 'nvidia']),
      ];
    case 'al2023':
      return [
        al2023('x86_64', 'standard'),
        al2023('arm64', 'standard'),
        ...(traits.v1Api ? [al2023('x86_64', 'nvidia'), al2023('x86_64', 'neuron')] : []),
        ...(traits.armGpuImages ? [al2023('arm64', 'nvidia')] : []),
      ];
    case 'bottlerocket':
      return [
        bottlerocket('/x86_64', ['standard', 'neuron']),
        bottlerocket('/arm64', ['standard']),
        bottlerocket('-nvidia/x86_64', ['nvidia']),
        bottlerocket('-nvidia/arm64', ['nvidia']),
      ];
    case 'ubuntu':
      return ['amd64', 'arm64'].map((architecture) => [
        `/aws/service/canonical/ubuntu/eks/20.04/${minor}/stable/current/${architecture}/hvm/ebs-gp2/ami-id`,
        ['standard'],
      ]);
    default: {
      const series = `Windows_Server-${family.replace('windows', '')}-English-Core-EKS_Optimized-${minor}`;
      return [[`/aws/service/ami-windows-latest/${series}/image_id`, ['windows']]];
    }
  }
}

const isDeprecated = ({ deprecatedAt = '' }: Image): boolean => Date.parse(deprecatedAt) <= Date.now();
const descending = (a: string, b: string): number => Number(a < b) - Number(a > b);

/** One image for each set of requirements: one that is not deprecated before one that is, and then the newest. */
export function amisOf(candidates: Candidate[], traits: Traits): Ami[] {
  const ranked = candidates.toSorted(
    ({ image: a }, { image: b }) =>
      Number(isDeprecated(a)) - Number(isDeprecated(b)) ||
      descending(a.createdAt, b.createdAt) ||
      descending(a.name, b.name),
  );
  const best = new Map<string, { image: Image; requirements: Requirement[] }>();
  for (const { image, variants } of ranked) {
    const architecture = { key: ARCH, operator: 'In', values: [image.architecture === 'arm64' ? 'arm64' : 'amd64'] };
    for (const more of variants?.map((variant) => REQUIREMENTS[variant]) ?? [[]]) {
      const requirements = [architecture, ...more];
      const key = JSON.stringify(requirements);
      if (!best.has(key)) best.set(key, { image, requirements });
    }
  }
  return [...best.values()]
    .sort(({ image: a }, { image: b }) => descending(a.createdAt, b.createdAt) || descending(b.id, a.id))
    .map(({ image, requirements }) => ({
      id: image.id,
      name: image.name,
      requirements,
      ...(traits.marksDeprecatedImages && isDeprecated(image) && { deprecated: true }),
    }));
}

/** The image that a node with these labels is to run. */
export function amiFor(amis: Ami[], labels: Strings | undefined): Ami | undefined {
  return amis.find(({ requirements }) => meets(labels, requirements));
}
