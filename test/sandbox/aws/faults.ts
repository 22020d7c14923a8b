import type { PolicyDocument } from './policy.ts';

export interface LaunchError {
  /** As EC2 names it, such as `InternalError` or `InvalidAMIID.NotFound`. */
  code: string;
  message?: string;
  /** How many launches it fails. Without this, all of them. */
  times?: number;
  /** Only the launches of this NodePool or Provisioner. */
  pool?: string;
}

/** What a test can make go wrong. Each is read at the moment it matters. */
export interface Faults {
  /** A service control policy denies every launch. */
  scpDeniesLaunches: boolean;
  /** A launch fails with the first of these that applies to it. */
  launchErrors: LaunchError[];
  /** No instance finishes terminating until this is cleared. */
  terminationsStall: boolean;
  /** The next stack update fails after its last resource, and rolls back. Clears itself. */
  nextUpdateRollsBack: boolean;
  /** A stack update stays UPDATE_IN_PROGRESS, with nothing changed, until this is cleared. */
  updatesStall: boolean;
  /** How long a change in IAM takes to affect what a role may do. */
  propagationMs: number;
  /** All that the operator's credentials may do. With null, anything. */
  operatorPolicy: PolicyDocument[] | null;
  operatorTokenExpired: boolean;
  /** The most items in one page of a list. */
  pageSize: number;
}

export const noFaults = (): Faults => ({
  scpDeniesLaunches: false,
  launchErrors: [],
  terminationsStall: false,
  nextUpdateRollsBack: false,
  updatesStall: false,
  propagationMs: 0,
  operatorPolicy: null,
  operatorTokenExpired: false,
  pageSize: 100,
});
