import semver from 'semver';

/** Which Karpenter API a release runs. `alpha+beta` and `beta+v1` are the releases that bridge two. */
export type Era = 'alpha' | 'alpha+beta' | 'beta' | 'beta+v1' | 'v1';

export interface Minor {
  minor: string;
  newestPatch: number;
  era: Era;
  /** Oldest and newest supported Kubernetes minor, for the newest patch. */
  kubernetes: readonly [string, string];
  /** Patches before `patch` support Kubernetes only up to `upTo`. */
  kubernetesBefore?: { patch: number; upTo: string };
  /** Patches with a known fault. No route lands on one unless it is asked for by name. */
  avoid?: Readonly<Record<number, string>>;
  /** A route that passes this minor must stop at `fromPatch` or later. */
  stop?: { fromPatch: number; why: string };
  /** The first patch that can read what the next era stored. */
  returnFromPatch?: number;
  /** The first patch that a later minor can be left for without drifting every node. */
  hashVersionFromPatch?: number;
  /** The first patch with a conversion webhook, whose CRDs serve v1beta1 and v1. */
  conversionFromPatch?: number;
  /** The last month in which a long-term release gets fixes, as Karpenter's SUPPORT.md gives it. */
  supportedUntil?: string;
  /** Patch numbers that were skipped. */
  unreleased?: readonly number[];
}

const MISSES_KUBELET = 'new nodes miss their kubelet settings';
const NO_PROFILE = 'an EC2NodeClass cannot name an instance profile';
const REVERTED_CORE = 'it carries a scheduling change that was later reverted';

// prettier-ignore
export const MINORS: readonly Minor[] = [
  { minor: '0.25', newestPatch: 0, era: 'alpha', kubernetes: ['1.21', '1.25'] },
  { minor: '0.26', newestPatch: 1, era: 'alpha', kubernetes: ['1.21', '1.25'] },
  { minor: '0.27', newestPatch: 8, era: 'alpha', kubernetes: ['1.21', '1.25'], unreleased: [7] },
  { minor: '0.28', newestPatch: 1, era: 'alpha', kubernetes: ['1.23', '1.27'],
    avoid: { 0: 'it launches extra nodes on Kubernetes 1.26 and later' } },
  { minor: '0.29', newestPatch: 2, era: 'alpha', kubernetes: ['1.23', '1.27'],
    avoid: { 1: 'it leaks file descriptors and memory' } },
  { minor: '0.30', newestPatch: 0, era: 'alpha', kubernetes: ['1.23', '1.27'] },
  { minor: '0.31', newestPatch: 5, era: 'alpha', kubernetes: ['1.23', '1.28'], returnFromPatch: 4,
    stop: { fromPatch: 4, why: 'it gives every node a Machine, and is the only way back from 0.32' } },
  { minor: '0.32', newestPatch: 10, era: 'alpha+beta', kubernetes: ['1.23', '1.28'], hashVersionFromPatch: 9,
    avoid: { 0: NO_PROFILE, 1: NO_PROFILE },
    stop: { fromPatch: 9, why: 'it is the only release that runs Provisioners and NodePools together' } },
  { minor: '0.33', newestPatch: 12, era: 'beta', kubernetes: ['1.23', '1.28'], returnFromPatch: 12,
    hashVersionFromPatch: 4, conversionFromPatch: 6 },
  { minor: '0.34', newestPatch: 13, era: 'beta', kubernetes: ['1.23', '1.29'], returnFromPatch: 13,
    hashVersionFromPatch: 5, conversionFromPatch: 7, unreleased: [4] },
  { minor: '0.35', newestPatch: 12, era: 'beta', kubernetes: ['1.23', '1.29'], returnFromPatch: 12,
    hashVersionFromPatch: 4, conversionFromPatch: 6, unreleased: [3] },
  { minor: '0.36', newestPatch: 9, era: 'beta', kubernetes: ['1.23', '1.29'], returnFromPatch: 9,
    hashVersionFromPatch: 0, conversionFromPatch: 3 },
  { minor: '0.37', newestPatch: 8, era: 'beta', kubernetes: ['1.23', '1.30'], returnFromPatch: 7,
    hashVersionFromPatch: 0, conversionFromPatch: 1 },
  { minor: '1.0', newestPatch: 14, era: 'beta+v1', kubernetes: ['1.25', '1.31'], returnFromPatch: 9,
    conversionFromPatch: 0,
    kubernetesBefore: { patch: 5, upTo: '1.30' },
    avoid: { 0: MISSES_KUBELET, 1: MISSES_KUBELET, 2: MISSES_KUBELET, 3: MISSES_KUBELET },
    stop: { fromPatch: 9, why: 'it is the only release that moves stored objects to v1' } },
  { minor: '1.1', newestPatch: 10, era: 'v1', kubernetes: ['1.25', '1.31'] },
  { minor: '1.2', newestPatch: 8, era: 'v1', kubernetes: ['1.25', '1.32'] },
  { minor: '1.3', newestPatch: 8, era: 'v1', kubernetes: ['1.25', '1.32'] },
  { minor: '1.4', newestPatch: 4, era: 'v1', kubernetes: ['1.25', '1.32'] },
  { minor: '1.5', newestPatch: 8, era: 'v1', kubernetes: ['1.26', '1.33'] },
  { minor: '1.6', newestPatch: 8, era: 'v1', kubernetes: ['1.26', '1.34'], kubernetesBefore: { patch: 6, upTo: '1.33' } },
  { minor: '1.7', newestPatch: 6, era: 'v1', kubernetes: ['1.26', '1.34'], kubernetesBefore: { patch: 4, upTo: '1.33' } },
  { minor: '1.8', newestPatch: 8, era: 'v1', kubernetes: ['1.26', '1.34'],
    avoid: { 0: 'its chart misspells the StaticCapacity feature gate', 4: 'it has a fault in topology spread' } },
  { minor: '1.9', newestPatch: 2, era: 'v1', kubernetes: ['1.26', '1.35'], supportedUntil: '2027-02' },
  { minor: '1.10', newestPatch: 2, era: 'v1', kubernetes: ['1.26', '1.35'] },
  { minor: '1.11', newestPatch: 3, era: 'v1', kubernetes: ['1.26', '1.35'], avoid: { 0: REVERTED_CORE, 2: REVERTED_CORE } },
  { minor: '1.12', newestPatch: 2, era: 'v1', kubernetes: ['1.26', '1.35'] },
  { minor: '1.13', newestPatch: 1, era: 'v1', kubernetes: ['1.26', '1.36'] },
  { minor: '1.14', newestPatch: 1, era: 'v1', kubernetes: ['1.26', '1.36'], supportedUntil: '2027-07' },
];

export function newestOf(row: Minor): string {
  return `${row.minor}.${row.newestPatch}`;
}

export const OLDEST_RELEASE: string = `${MINORS[0]?.minor}.0`;
export const NEWEST_RELEASE: string = MINORS.map(newestOf).at(-1) ?? OLDEST_RELEASE;

export function minorOf(version: string): string {
  return `${semver.major(version)}.${semver.minor(version)}`;
}

/** The row of an exact version; undefined for a minor that the table lacks. */
export function rowOf(version: string): Minor | undefined {
  return MINORS.find((row) => row.minor === minorOf(version));
}

/** A release newer than the table is taken to be like the newest one. */
export function eraOf(version: string): Era {
  return rowOf(version)?.era ?? (semver.lt(version, OLDEST_RELEASE) ? 'alpha' : 'v1');
}

export function isKnownRelease(version: string): boolean {
  return semver.patch(version) <= (rowOf(version)?.newestPatch ?? -1);
}

export function reasonToAvoid(version: string): string | undefined {
  return rowOf(version)?.avoid?.[semver.patch(version)];
}

export const VERSION_PATTERN = /^v?(0|[1-9]\d{0,3})\.(0|[1-9]\d{0,3})(\.(0|[1-9]\d{0,3}))?$/;

/** `1.0` becomes its newest good patch, `v1.0.9` becomes `1.0.9`, and an unknown minor its `.0`. */
export function resolveVersion(wanted: string): string {
  if (!VERSION_PATTERN.test(wanted)) {
    throw new Error(`"${wanted}" is not a Karpenter version. Give a minor such as 1.0, or a patch such as 1.0.14.`);
  }
  const bare = wanted.replace(/^v/, '');
  if (semver.valid(bare)) return bare;
  const row = rowOf(`${bare}.0`);
  let patch = row?.newestPatch ?? 0;
  while (patch > 0 && row?.avoid?.[patch]) patch -= 1;
  return `${bare}.${patch}`;
}

/** Every release in the table, oldest first. */
export function allReleases(): string[] {
  return MINORS.flatMap((row) =>
    Array.from({ length: row.newestPatch + 1 }, (_, patch) => `${row.minor}.${patch}`),
  ).filter((version) => !wasSkipped(version));
}

export const FIRST_PUBLISHED_CRD_CHART = '0.26.1';

/** The version under which a release's charts are published. */
export function chartVersionOf(version: string): string {
  return semver.lt(version, '0.35.0') ? `v${version}` : version;
}

function wasSkipped(version: string): boolean {
  return rowOf(version)?.unreleased?.includes(semver.patch(version)) ?? false;
}

/** False for a version that is older than the table, or that was passed over. One newer than the table may exist. */
export function mayExist(version: string): boolean {
  if (rowOf(version)) return !wasSkipped(version);
  return semver.gt(version, NEWEST_RELEASE);
}

/** Oldest and newest supported Kubernetes minor; undefined for a minor that the table lacks. */
export function kubernetesRangeOf(version: string): readonly [string, string] | undefined {
  const row = rowOf(version);
  if (!row?.kubernetesBefore || semver.patch(version) >= row.kubernetesBefore.patch) return row?.kubernetes;
  return [row.kubernetes[0], row.kubernetesBefore.upTo];
}

export function hasConversionWebhook(version: string): boolean {
  return semver.patch(version) >= (rowOf(version)?.conversionFromPatch ?? Infinity);
}

const ERAS: readonly Era[] = ['alpha', 'alpha+beta', 'beta', 'beta+v1', 'v1'];

/** True when the release is of that era or a later one. */
export function hasReached(version: string, era: Era): boolean {
  return ERAS.indexOf(eraOf(version)) >= ERAS.indexOf(era);
}

/** True when going from one release to the other enters the era, or passes through it. */
export function entersEra(from: string, to: string, era: Era): boolean {
  return !hasReached(from, era) && hasReached(to, era);
}

/** The newest release of an era. */
export function lastOfEra(era: Era): string {
  return (
    MINORS.filter((row) => row.era === era)
      .map(newestOf)
      .at(-1) ?? NEWEST_RELEASE
  );
}
