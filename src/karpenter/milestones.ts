import semver from 'semver';
import { CAPACITY_BLOCK_PANIC } from './release-notes.ts';
import { MINORS } from './releases.ts';

/** Behaviour that a check asks about, and the releases that have it, as a semver range. */
const MILESTONES = {
  machines: '>=0.28',
  /** A Node's own do-not-disrupt annotation is honoured. */
  nodeHolds: '>=0.30',
  /** A node that lacks the registration taint is never registered. */
  registrationTaintRequired: '1.0.0 - 1.0.8 || 1.1.0 - 1.1.3 || 1.2.0 - 1.2.1',
  /** associatePublicIPAddress is no longer set to false on private subnets. */
  publicIpLeftUnset: '>=1.0',
  /** On AL2023, the NodeConfig that Karpenter writes is merged after the user's. */
  ownNodeConfigWins: '>=1.0',
  /** The controller panics on a selected reservation that EC2 does not mark as interruptible or not. */
  capacityBlockPanic: CAPACITY_BLOCK_PANIC,
  bottlerocketRaid: '>=1.1',
  /** A class with an al2 alias is not ready on Kubernetes 1.33 and later. Earlier releases keep its old images. */
  refusesAl2: '>=1.6',
} as const;

export type Milestone = keyof typeof MILESTONES;

export function hasMilestone(version: string, milestone: Milestone): boolean {
  return semver.satisfies(version, MILESTONES[milestone]);
}

/** The patches to which the first hash version was backported. */
const BACKPORTS = MINORS.flatMap(({ minor, hashVersionFromPatch: patch }) => (patch ? `~${minor}.${patch}` : []));
const BETA_HASHES = [BACKPORTS.join(' || '), '>=0.36 <1'];

/** For each version of the hash that Karpenter detects drift by, the releases that write it. */
const HASH_VERSIONS = {
  pool: [...BETA_HASHES, '>=1'],
  class: [...BETA_HASHES, '~1.0.0', '>=1.1 <1.12', '>=1.12'],
};

export type Hashed = keyof typeof HASH_VERSIONS;

export function hashDiffersBetween(from: string, to: string, hashed: Hashed): boolean {
  return HASH_VERSIONS[hashed].some((range) => semver.satisfies(from, range) !== semver.satisfies(to, range));
}
