// The Kubernetes minors of EKS, and the versions of its add-ons. The dates are AWS's. Patch numbers are made up.

/** When each minor came to EKS, and when its standard and its extended support end. */
const CALENDAR: Record<string, [released: string, standard: string, extended: string]> = {
  '1.23': ['2022-08-11', '2023-10-11', '2024-10-11'],
  '1.24': ['2022-11-15', '2024-01-31', '2025-01-31'],
  '1.25': ['2023-02-22', '2024-05-01', '2025-05-01'],
  '1.26': ['2023-04-11', '2024-06-11', '2025-06-11'],
  '1.27': ['2023-05-24', '2024-07-24', '2025-07-24'],
  '1.28': ['2023-09-26', '2024-11-26', '2025-11-26'],
  '1.29': ['2024-01-23', '2025-03-23', '2026-03-23'],
  '1.30': ['2024-05-23', '2025-07-23', '2026-07-23'],
  '1.31': ['2024-09-26', '2025-11-26', '2026-11-26'],
  '1.32': ['2025-01-23', '2026-03-23', '2027-03-23'],
  '1.33': ['2025-05-29', '2026-07-29', '2027-07-29'],
  '1.34': ['2025-10-02', '2026-12-02', '2027-12-02'],
  '1.35': ['2026-01-27', '2027-03-27', '2028-03-27'],
  '1.36': ['2026-06-02', '2027-08-02', '2028-08-02'],
};

export const MINORS = Object.keys(CALENDAR);
/** 33 for 1.33. */
export const minorNumber = (minor: string): number => Number(minor.split('.')[1]);
export const minorAfter = (minor: string): string => `1.${minorNumber(minor) + 1}`;
export const releaseDateOf = (minor: string): Date => new Date(CALENDAR[minor]?.[0] ?? 0);

const secondsAt = (date: string): number => Date.parse(date) / 1000;

export interface ClusterVersion {
  clusterVersion: string;
  versionStatus: 'STANDARD_SUPPORT' | 'EXTENDED_SUPPORT' | 'UNSUPPORTED';
  defaultVersion?: boolean;
  /** Seconds since the epoch, as every date of EKS. */
  releaseDate?: number;
  endOfStandardSupportDate?: number;
  endOfExtendedSupportDate?: number;
}

/** Newest first, with the support that each has today. */
export function clusterVersions(): ClusterVersion[] {
  const isPast = (date: string): boolean => Date.parse(date) <= Date.now();
  return Object.entries(CALENDAR)
    .reverse()
    .map(([clusterVersion, [released, standard, extended]], index) => ({
      clusterVersion,
      versionStatus: isPast(extended) ? 'UNSUPPORTED' : isPast(standard) ? 'EXTENDED_SUPPORT' : 'STANDARD_SUPPORT',
      defaultVersion: index === 0,
      releaseDate: secondsAt(released),
      endOfStandardSupportDate: secondsAt(standard),
      endOfExtendedSupportDate: secondsAt(extended),
    }));
}

export interface AddonVersion {
  addonName: string;
  addonVersion: string;
  /** The minors that it runs on, and those of them on which EKS installs it by default. */
  compatible: string[];
  defaultFor?: string[];
}

function addonVersion(addonName: string, version: string, [first, last]: number[], defaults: number[]): AddonVersion {
  const between = ([from = 0, to = from]: (number | undefined)[]): string[] =>
    MINORS.filter((minor) => minorNumber(minor) >= from && minorNumber(minor) <= to);
  return {
    addonName,
    addonVersion: `v${version}-eksbuild.1`,
    compatible: between([first, last]),
    defaultFor: between(defaults),
  };
}

/** Newest first. A kube-proxy may trail the control plane by three minors. */
export const addonVersions = (): AddonVersion[] => [
  addonVersion('vpc-cni', '1.20.4', [28, 36], [29, 36]),
  addonVersion('vpc-cni', '1.18.3', [23, 31], [23, 28]),
  addonVersion('vpc-cni', '1.15.1', [23, 29], []),
  addonVersion('coredns', '1.12.1', [33, 36], [33, 36]),
  addonVersion('coredns', '1.11.4', [29, 34], [29, 32]),
  addonVersion('coredns', '1.9.3', [23, 29], [23, 28]),
  ...MINORS.map(minorNumber)
    .reverse()
    .map((minor) => addonVersion('kube-proxy', `1.${minor}.0`, [minor, minor + 3], [minor])),
];
