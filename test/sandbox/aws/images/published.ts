// The node images that AWS publishes, named as it names them. The releases are made up: one on the first of each month.
import type { Image } from '../../contracts.ts';
import { resourceId } from '../../karpenter/model/ids.ts';
import { minorNumber, MINORS, releaseDateOf } from '../eks/versions.ts';

/** The images of one family, minor, architecture and variant, of which one is the latest. */
export type Series = Pick<Image, 'family' | 'kubernetes' | 'architecture' | 'variant'>;

interface Family {
  /** Architecture and variant. */
  builds: [Series['architecture'], string][];
  lastMinor?: number;
  lastDate?: string;
  releaseOn(date: Date): string;
  nameOf(series: Series, release: string): string;
  /** The parameter that holds the id of a release, or without one of the latest. Not every family has pins. */
  parameterOf(series: Series, release?: string): string | undefined;
  osImageOf(series: Series, release: string): string;
}

const FIRST_RELEASE = new Date('2024-08-07');
const DEPRECATED_AFTER_YEARS = 2;
const EKS = '/aws/service/eks/optimized-ami';
const STANDARD: Family['builds'] = [
  ['x86_64', 'standard'],
  ['arm64', 'standard'],
];
const NVIDIA: Family['builds'] = [
  ['x86_64', 'nvidia'],
  ['arm64', 'nvidia'],
];

const datedRelease = (date: Date): string => `v${date.toISOString().slice(0, 10).replaceAll('-', '')}`;

const al2Suffix = ({ architecture, variant }: Series): string =>
  variant === 'gpu' ? '-gpu' : architecture === 'arm64' ? '-arm64' : '';
const al2Name = (series: Series, release: string): string =>
  `amazon-eks${al2Suffix(series)}-node-${series.kubernetes}-${release}`;
const al2023Name = ({ architecture, variant, kubernetes }: Series, release: string): string =>
  `amazon-eks-node-al2023-${architecture}-${variant}-${kubernetes}-${release}`;
const bottlerocketVariant = ({ kubernetes, variant }: Series): string =>
  `aws-k8s-${kubernetes}${variant === 'nvidia' ? '-nvidia' : ''}`;

function windows(year: number): Family {
  const series = (kubernetes: string): string => `Windows_Server-${year}-English-Core-EKS_Optimized-${kubernetes}`;
  return {
    builds: [['x86_64', 'standard']],
    releaseOn: datedRelease,
    nameOf: ({ kubernetes }, release) => `${series(kubernetes)}-${release.replace(/v(....)(..)/, '$1.$2.')}`,
    parameterOf: ({ kubernetes }, release) =>
      release ? undefined : `/aws/service/ami-windows-latest/${series(kubernetes)}/image_id`,
    osImageOf: () => `Windows Server ${year} Datacenter`,
  };
}

const debianArchitecture = ({ architecture }: Series): string => (architecture === 'arm64' ? 'arm64' : 'amd64');

export const FAMILIES: Record<string, Family> = {
  al2: {
    builds: [...STANDARD, ['x86_64', 'gpu']],
    lastMinor: 32,
    lastDate: '2025-11-26',
    releaseOn: datedRelease,
    nameOf: al2Name,
    parameterOf: (series, release) =>
      `${EKS}/${series.kubernetes}/amazon-linux-2${al2Suffix(series)}/${release ? al2Name(series, release) : 'recommended'}/image_id`,
    osImageOf: () => 'Amazon Linux 2',
  },
  al2023: {
    builds: [...STANDARD, ...NVIDIA, ['x86_64', 'neuron']],
    releaseOn: datedRelease,
    nameOf: al2023Name,
    parameterOf: (series, release) =>
      `${EKS}/${series.kubernetes}/amazon-linux-2023/${series.architecture}/${series.variant}/${release ? al2023Name(series, release) : 'recommended'}/image_id`,
    osImageOf: (_, release) => `Amazon Linux 2023.7.${release.slice(1)}`,
  },
  bottlerocket: {
    builds: [...STANDARD, ...NVIDIA],
    releaseOn: (date) =>
      date > FIRST_RELEASE ? `v1.${30 + 12 * (date.getUTCFullYear() - 2025) + date.getUTCMonth()}.0` : 'v1.21.1',
    nameOf: (series, release) =>
      `bottlerocket-${bottlerocketVariant(series)}-${series.architecture.replace('arm64', 'aarch64')}-${release}-5a4d0b0c`,
    parameterOf: (series, release) =>
      `/aws/service/bottlerocket/${bottlerocketVariant(series)}/${series.architecture}/${release?.slice(1) ?? 'latest'}/image_id`,
    osImageOf: (series, release) => `Bottlerocket OS ${release.slice(1)} (${bottlerocketVariant(series)})`,
  },
  windows2019: windows(2019),
  windows2022: windows(2022),
  ubuntu: {
    builds: STANDARD,
    releaseOn: datedRelease,
    nameOf: (series, release) =>
      `ubuntu-eks/k8s_${series.kubernetes}/images/hvm-ssd/ubuntu-focal-20.04-${debianArchitecture(series)}-server-${release.slice(1)}`,
    parameterOf: (series, release) =>
      release
        ? undefined
        : `/aws/service/canonical/ubuntu/eks/20.04/${series.kubernetes}/stable/current/${debianArchitecture(series)}/hvm/ebs-gp2/ami-id`,
    osImageOf: () => 'Ubuntu 20.04.6 LTS',
  },
};

export const ALL_SERIES: Series[] = Object.entries(FAMILIES).flatMap(([family, { builds, lastMinor = Infinity }]) =>
  MINORS.filter((minor) => minorNumber(minor) <= lastMinor).flatMap((kubernetes) =>
    builds.map(([architecture, variant]) => ({ family, kubernetes, architecture, variant })),
  ),
);

export function buildImage(series: Series, release: string, date: Date): Image {
  const family = FAMILIES[series.family]!;
  const name = family.nameOf(series, release);
  // The variants of a release are not built at one instant, which decides between them where only ids are given.
  const created = new Date(date.getTime() + (series.variant === 'standard' ? 0 : 60_000));
  // EC2 gives every public image this date, so a date in the future does not mean that it was withdrawn.
  const deprecated = new Date(created);
  deprecated.setUTCFullYear(created.getUTCFullYear() + DEPRECATED_AFTER_YEARS);
  return {
    ...series,
    id: resourceId('ami', name),
    name,
    release,
    osImage: family.osImageOf(series, release),
    createdAt: created.toISOString(),
    deprecatedAt: deprecated.toISOString(),
  };
}

function releaseDates(today: Date): Date[] {
  const dates = [FIRST_RELEASE];
  for (let month = 0; Date.UTC(2025, month) <= today.getTime(); month++) dates.push(new Date(Date.UTC(2025, month)));
  return dates;
}

/** Oldest first. A minor has no image from before EKS offered it. */
export function imagesOf(series: Series, today: Date): Image[] {
  const { lastDate, releaseOn } = FAMILIES[series.family]!;
  return releaseDates(today)
    .filter((date) => date >= releaseDateOf(series.kubernetes) && (!lastDate || date <= new Date(lastDate)))
    .map((date) => buildImage(series, releaseOn(date), date));
}
