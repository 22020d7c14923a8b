import { createHash } from 'node:crypto';
import { eraOf, minorOf, type Era } from '../releases.ts';

/** What AWS allows in each kind of name. None allows a wildcard or a quote, so a valid name is safe in a policy. */
const PATTERNS = {
  'cluster name': /^[0-9A-Za-z][\w-]{0,99}$/,
  region: /^[a-z]{2,4}(-[a-z]+)+-\d+$/,
  partition: /^aws(-[a-z]+)*$/,
  account: /^\d{12}$/,
  'role name': /^[\w+=,.@-]{1,64}$/,
  'role path': /^\/([\w+=,.@-]+\/)*$/,
  'instance profile name': /^[\w+=,.@-]{1,128}$/,
  'queue name': /^[\w-]{1,80}(\.fifo)?$/,
  'stack name': /^[A-Za-z][-0-9A-Za-z]{0,127}$/,
};

export type NameKind = keyof typeof PATTERNS;

export function isValidName(kind: NameKind, name: string): boolean {
  return PATTERNS[kind].test(name);
}

const PARTITIONS: Record<string, string> = {
  'cn-': 'aws-cn',
  'us-gov-': 'aws-us-gov',
  'us-iso-': 'aws-iso',
  'us-isob-': 'aws-iso-b',
  'us-isof-': 'aws-iso-f',
  'eu-isoe-': 'aws-iso-e',
  'eusc-': 'aws-eusc',
};

export function partitionOf(region: string): string {
  return Object.entries(PARTITIONS).find(([prefix]) => region.startsWith(prefix))?.[1] ?? 'aws';
}

/** The name that Karpenter's getting-started guide gives the stack. */
export function defaultStackName(clusterName: string): string {
  return `Karpenter-${clusterName}`;
}

/** A policy is ours only if it has this tag, with the cluster's name. */
export const CLUSTER_TAG = 'karpenter-upgrade.dev/cluster';
export const RUN_TAG = 'karpenter-upgrade.dev/run';
/** The fingerprint of the stack's template, where the run that made the policy found it to be a release's own. */
export const STOCK_TEMPLATE_TAG = 'karpenter-upgrade.dev/stock-template';

/** The names that Karpenter's migration guides give. */
const GUIDE_SUFFIXES: Partial<Record<Era, string>> = { 'alpha+beta': '1beta1', 'beta+v1': '1' };

/** Of IAM's 128 characters, this leaves room for the prefix, a version and a part number. */
const LONGEST_CLUSTER_PART = 85;

export function temporaryPolicyPrefix(clusterName: string): string {
  const hash = createHash('sha256').update(clusterName).digest('hex').slice(0, 8);
  const fitting =
    clusterName.length > LONGEST_CLUSTER_PART
      ? `${clusterName.slice(0, LONGEST_CLUSTER_PART - hash.length - 1)}-${hash}`
      : clusterName;
  return `KarpenterControllerPolicy-${fitting}-v`;
}

/** The first name for a release's temporary policy that is not taken: `…-v1`, `…-v1-2` and so on. */
export function freePolicyName(clusterName: string, version: string, taken: readonly string[]): string {
  const base = temporaryPolicyPrefix(clusterName) + (GUIDE_SUFFIXES[eraOf(version)] ?? minorOf(version));
  // IAM does not tell names apart by case.
  const used = new Set(taken.map((name) => name.toLowerCase()));
  let name = base;
  for (let part = 2; used.has(name.toLowerCase()); part += 1) name = `${base}-${part}`;
  return name;
}
