export const GATES = 'settings.featureGates';
export const DRIFT = `${GATES}.drift`;

/** New spelling to old. 0.32 reads both, and the old one wins unless it is blank. */
export const OLD_SPELLINGS: Readonly<Record<string, string>> = {
  'settings.clusterName': 'settings.aws.clusterName',
  'settings.clusterEndpoint': 'settings.aws.clusterEndpoint',
  'settings.clusterCABundle': 'settings.aws.clusterCABundle',
  'settings.interruptionQueue': 'settings.aws.interruptionQueueName',
  'settings.isolatedVPC': 'settings.aws.isolatedVPC',
  'settings.vmMemoryOverheadPercent': 'settings.aws.vmMemoryOverheadPercent',
  'settings.reservedENIs': 'settings.aws.reservedENIs',
  'settings.assumeRoleARN': 'settings.aws.assumeRoleARN',
  'settings.assumeRoleDuration': 'settings.aws.assumeRoleDuration',
  [DRIFT]: `${GATES}.driftEnabled`,
};

export interface KeptDefault {
  key: string;
  why: string;
  /** How a release behaves whose chart lacks the key. */
  withoutKey?: unknown;
}

/**
 * Defaults that are written out when they change. The others follow the chart, because they belong to the release:
 * the image's user and group, the label on Karpenter's nodes, and whether a webhook is needed.
 */
export const KEPT_DEFAULTS: readonly KeptDefault[] = [
  { key: 'controller.resources', why: 'the controller keeps its requests and limits' },
  { key: 'affinity.podAntiAffinity', why: 'the replicas fit on the nodes that they have now' },
  { key: 'topologySpreadConstraints', why: 'the replicas fit in the zones that they have now' },
  { key: 'controller.metrics.port', why: 'metrics stay on the port that is scraped now' },
  { key: 'dnsPolicy', why: 'the controller resolves names as it does now, with or without CoreDNS' },
  { key: DRIFT, why: 'drifted nodes are treated as they are now', withoutKey: true },
  { key: `${GATES}.reservedCapacity`, why: 'capacity reservations are used as they are now', withoutKey: false },
  { key: `${GATES}.staticCapacity`, why: 'the controller is not started with an empty gate', withoutKey: false },
];

/** Keys that later charts read again. They stay in the values while no chart reads them. */
export const CARRIED: readonly string[] = ['podSecurityContext', 'controller.securityContext'];

export interface Removal {
  kind: 'dropped' | 'moves-to-class' | 'extra-objects';
  advice: string;
}

export const CLASS_KEYS = {
  tags: 'settings.aws.tags',
  defaultInstanceProfile: 'settings.aws.defaultInstanceProfile',
  eniLimitedPodDensity: 'settings.aws.enableENILimitedPodDensity',
} as const;

/** What follows from losing a key, by its newest spelling. */
export const REMOVALS: Readonly<Record<string, Removal>> = {
  extraObjects: {
    kind: 'extra-objects',
    advice:
      'Helm would delete those objects, and a deleted Provisioner takes its nodes with it. Annotate each live ' +
      'object with helm.sh/resource-policy=keep, move it to a manifest of its own, and remove the key.',
  },
  [CLASS_KEYS.tags]: { kind: 'moves-to-class', advice: 'Put the tags in spec.tags of each EC2NodeClass.' },
  [CLASS_KEYS.defaultInstanceProfile]: {
    kind: 'moves-to-class',
    advice: 'Set spec.role or spec.instanceProfile on each EC2NodeClass.',
  },
  [CLASS_KEYS.eniLimitedPodDensity]: {
    kind: 'moves-to-class',
    advice:
      'To keep the pod density, set maxPods: 110 in the kubelet settings of each EC2NodeClass (before 1.0, NodePool).',
  },
  'settings.aws.enablePodENI': { kind: 'dropped', advice: 'Pod ENIs are always supported.' },
  'settings.aws.nodeNameConvention': { kind: 'dropped', advice: "Nodes take their instance's private DNS name." },
  'settings.assumeRoleARN': {
    kind: 'dropped',
    advice: "The controller will act as its service account's own role, which needs all the rights of the assumed one.",
  },
  [DRIFT]: { kind: 'dropped', advice: 'Drift is always on. To stop it, give each NodePool a budget of 0 for Drifted.' },
};

export function newestSpelling(key: string): string {
  return Object.keys(OLD_SPELLINGS).find((newest) => OLD_SPELLINGS[newest] === key) ?? key;
}

export const LOG_SETTINGS = ['level', 'globalLevel', 'webhookLevel', 'encoding', 'outputs', 'errorOutputs'] as const;

export type LogSetting = (typeof LOG_SETTINGS)[number];

export interface LogKeys {
  /** Through 0.32. */
  flat: string;
  /** From 0.32 to 0.37, with `logConfig.enabled`. */
  config: string;
  /** Where no logging ConfigMap is used. */
  plain?: string;
}

export const LOG_CONFIG_ENABLED = 'logConfig.enabled';

// prettier-ignore
export const LOG_KEYS: Readonly<Record<LogSetting, LogKeys>> = {
  level: { flat: 'controller.logLevel', config: 'logConfig.logLevel.controller', plain: 'logLevel' },
  globalLevel: { flat: 'logLevel', config: 'logConfig.logLevel.global' },
  webhookLevel: { flat: 'webhook.logLevel', config: 'logConfig.logLevel.webhook' },
  encoding: { flat: 'logEncoding', config: 'logConfig.logEncoding' },
  outputs: { flat: 'controller.outputPaths', config: 'logConfig.outputPaths', plain: 'logOutputPaths' },
  errorOutputs: { flat: 'controller.errorOutputPaths', config: 'logConfig.errorOutputPaths', plain: 'logErrorOutputPaths' },
};

/** How the controller logs when it has no logging ConfigMap. */
export const PLAIN_LOGGING: Readonly<Partial<Record<LogSetting, unknown>>> = {
  webhookLevel: 'error',
  encoding: 'json',
  outputs: ['stdout'],
  errorOutputs: ['stderr'],
};

/** From 0.32 the controller refuses to start on any LOG_LEVEL but debug, info and error. */
export const NEAREST_LEVEL: ReadonlyMap<unknown, string> = new Map([
  ['warn', 'info'],
  ['dpanic', 'error'],
  ['panic', 'error'],
  ['fatal', 'error'],
]);
