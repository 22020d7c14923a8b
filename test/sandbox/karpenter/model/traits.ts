import satisfies from 'semver/functions/satisfies.js';

/** The releases in which each behaviour is found. */
const RANGES = {
  // APIs
  alphaApi: '<0.33',
  betaApi: '>=0.32 <1',
  v1Api: '>=1',
  machines: '>=0.28',

  // Start-up
  settingsConfigMap: '<0.33',
  settingsEnvironment: '>=0.32',
  releasesLease: '>=0.34',
  requiresQueue: '>=0.33 <1.4',
  refusesKubeletAnnotation: '>=1.1 <1.6',
  readyWhenSynced: '>=0.26 <0.33.6 || ~0.34.0 <0.34.7 || ~0.35.0 <0.35.6 || ~0.36.0 <0.36.3 || 0.37.0 || >=1.1',

  // Webhooks
  webhook: '<1.1',
  admission: '<1',
  webhookLeases: '<0.33',
  conversion: '~0.33.6 || ~0.34.7 || ~0.35.6 || ~0.36.3 || ~0.37.1 || ~1.0.0',
  checksConversion: '~0.33.8 || ~0.34.9 || ~0.35.8 || ~0.36.5 || ~0.37.3',
  migratesStorage: '~1.0.4',

  // Status
  standardConditions: '>=0.37',
  observesGeneration: '>=1.1',
  classValidation: '>=1.2',
  dryRunsLaunch: '>=1.3',
  capacityReservations: '>=1.3',
  registrationHealth: '>=1.4',
  countsNodes: '>=1.8',
  placementGroups: '>=1.11',

  // Images
  marksDeprecatedImages: '>=1.1',
  armGpuImages: '>=1.4',
  refusesAl2: '>=1.6',

  // Nodes
  kubeletAnnotation: '~1.0.0',
  claimsInheritKubelet: '~1.0.4',
  classLabel: '>=1.1',
  listsByEksTag: '>=1.1',
  sparesReadyNodes: '>=0.36',

  // Disruption
  driftByDefault: '>=0.33',
  staticDrift: '>=0.30',
  doNotDisrupt: '>=0.30',
  doNotEvictBlocksDrain: '<0.26',
  budgets: '>=0.34',
} as const;

const FIRST_HASH_VERSION = '~0.32.9 || ~0.33.4 || ~0.34.5 || ~0.35.4';
const POOL_HASH_VERSIONS = { v1: FIRST_HASH_VERSION, v2: '>=0.36 <1', v3: '>=1' };
const CLASS_HASH_VERSIONS = { ...POOL_HASH_VERSIONS, v3: '~1.0.0', v4: '>=1.1 <1.12', v5: '>=1.12' };

export type Traits = Record<keyof typeof RANGES, boolean> & {
  poolHashVersion: string | undefined;
  classHashVersion: string | undefined;
};

export function traitsOf(version: string): Traits {
  const pick = (ranges: Record<string, string>): string | undefined =>
    Object.entries(ranges).find(([, range]) => satisfies(version, range))?.[0];
  const flags = Object.entries(RANGES).map(([name, range]) => [name, satisfies(version, range)]);
  return {
    ...(Object.fromEntries(flags) as Record<keyof typeof RANGES, boolean>),
    poolHashVersion: pick(POOL_HASH_VERSIONS),
    classHashVersion: pick(CLASS_HASH_VERSIONS),
  };
}
