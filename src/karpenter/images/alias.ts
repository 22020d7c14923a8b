import { isObject, valueAt } from '../../lib/json.ts';
import { kubernetesMinorOf } from '../kubernetes-support.ts';

/** How an alias spells each family, and how `spec.amiFamily` does. */
export const FAMILY_NAMES = {
  al2: 'AL2',
  al2023: 'AL2023',
  bottlerocket: 'Bottlerocket',
  windows2019: 'Windows2019',
  windows2022: 'Windows2022',
  windows2025: 'Windows2025',
} as const;

export type Family = keyof typeof FAMILY_NAMES;

export const LATEST = 'latest';
export const LAST_MINOR_WITH_AL2 = '1.32';

export function isPastAl2(kubernetes: string): boolean {
  return (kubernetesMinorOf(kubernetes) ?? 0) > (kubernetesMinorOf(LAST_MINOR_WITH_AL2) ?? 0);
}

export interface Alias {
  family: Family;
  /** `latest`, or a pin such as `v20260801`. */
  version: string;
}

// The length is the CRD's limit. The characters are those of an SSM parameter's name.
const ALIAS = /^(?=.{1,30}$)([a-z0-9]+)@([\w.-]+)$/;

/** Undefined for text that Karpenter would refuse, or could never resolve. */
export function parseAlias(text: string): Alias | undefined {
  const [, family = '', version = ''] = ALIAS.exec(text) ?? [];
  if (!isFamily(family) || (family.startsWith('windows') && version !== LATEST)) return undefined;
  return { family, version };
}

function isFamily(name: string): name is Family {
  return Object.hasOwn(FAMILY_NAMES, name);
}

/** Undefined for a class that selects its images by id, name, tags or SSM parameter. */
export function aliasOfClass(spec: unknown): string | undefined {
  const terms = valueAt(spec, ['amiSelectorTerms']);
  const aliases = Array.isArray(terms) ? terms.filter(isObject).map(({ alias }) => alias) : [];
  return aliases.find((alias) => typeof alias === 'string');
}

/** The family for which Karpenter writes user data. `amiFamily` wins over the alias, since it may say Custom. */
export function familyOfClass(spec: unknown): Family | 'custom' {
  const named = valueAt(spec, ['amiFamily']);
  const family = typeof named === 'string' ? named.toLowerCase() : (aliasOfClass(spec)?.split('@')[0] ?? '');
  return isFamily(family) ? family : 'custom';
}

/** As the label `kubernetes.io/arch` has it. */
export type Architecture = 'amd64' | 'arm64';
export type Variant = 'standard' | 'nvidia' | 'neuron';

/** The instances that an image serves. */
export interface Platform {
  architecture: Architecture;
  variant: Variant;
}

/** The variant that Karpenter picks for a node, or that an image is for, by the labels that it has. */
export function variantOf(hasLabel: (key: string) => boolean): Variant {
  if (hasLabel('karpenter.k8s.aws/instance-gpu-count')) return 'nvidia';
  return hasLabel('karpenter.k8s.aws/instance-accelerator-count') ? 'neuron' : 'standard';
}

export interface ImageParameter extends Platform {
  /** Of the public SSM parameter that holds the image's id. One parameter may serve two variants. */
  name: string;
  /** The first release of Karpenter that reads it for this variant, where 1.1 does not. */
  since?: string;
}

const AWS_ARCHITECTURES = { amd64: 'x86_64', arm64: 'arm64' } as const;

/** The parameters that Karpenter reads to resolve an alias on a Kubernetes minor, such as `1.33`. */
export function parametersOf({ family, version }: Alias, minor: string): ImageParameter[] {
  if (family === 'al2') return al2Parameters(version, minor);
  if (family === 'al2023') return al2023Parameters(version, minor);
  if (family === 'bottlerocket') return bottlerocketParameters(version, minor);
  const image = `Windows_Server-${family.replace('windows', '')}-English-Core-EKS_Optimized-${minor}`;
  return [{ architecture: 'amd64', variant: 'standard', name: `/aws/service/ami-windows-latest/${image}/image_id` }];
}

function optimized(minor: string, folder: string, version: string, image: string): string {
  const release = version === LATEST ? 'recommended' : `${image}-${minor}-${version}`;
  return `/aws/service/eks/optimized-ami/${minor}/${folder}/${release}/image_id`;
}

function al2Parameters(version: string, minor: string): ImageParameter[] {
  const named = (suffix: string): string =>
    optimized(minor, `amazon-linux-2${suffix}`, version, `amazon-eks${suffix}-node`);
  return [
    { architecture: 'amd64', variant: 'standard', name: named('') },
    { architecture: 'amd64', variant: 'nvidia', name: named('-gpu') },
    { architecture: 'amd64', variant: 'neuron', name: named('-gpu') },
    { architecture: 'arm64', variant: 'standard', name: named('-arm64') },
  ];
}

function al2023Parameters(version: string, minor: string): ImageParameter[] {
  const at = (architecture: Architecture, variant: Variant): ImageParameter => {
    const cpu = AWS_ARCHITECTURES[architecture];
    const image = `amazon-eks-node-al2023-${cpu}-${variant}`;
    return { architecture, variant, name: optimized(minor, `amazon-linux-2023/${cpu}/${variant}`, version, image) };
  };
  return [
    at('amd64', 'standard'),
    at('amd64', 'nvidia'),
    at('amd64', 'neuron'),
    at('arm64', 'standard'),
    { ...at('arm64', 'nvidia'), since: '1.4.0' },
  ];
}

function bottlerocketParameters(version: string, minor: string): ImageParameter[] {
  const at = (architecture: Architecture, variant: Variant): ImageParameter => {
    const folder = `aws-k8s-${minor}${variant === 'nvidia' ? '-nvidia' : ''}/${AWS_ARCHITECTURES[architecture]}`;
    return {
      architecture,
      variant,
      name: `/aws/service/bottlerocket/${folder}/${version.replace(/^v+/, '')}/image_id`,
    };
  };
  return [
    at('amd64', 'standard'),
    at('amd64', 'nvidia'),
    { ...at('amd64', 'neuron'), since: '1.3.0' },
    at('arm64', 'standard'),
    at('arm64', 'nvidia'),
  ];
}

/** The alias that pins one of AWS's images, read from the image's name. Windows has no pins. */
export function pinOfImage(family: Family, imageName: string): string | undefined {
  const pattern = family === 'bottlerocket' ? /-(v\d+\.\d+\.\d+)(?:-|$)/ : /-(v\d{8})$/;
  const version = pattern.exec(imageName)?.[1];
  return version && `${family}@${version}`;
}
