// What each release makes of an error from EC2 when it launches an instance.
import gte from 'semver/functions/gte.js';
import type { ConditionChanges } from './conditions.ts';

/** Karpenter deletes a claim that meets one of these, and leaves no condition to read. */
const NO_CAPACITY =
  /^(InsufficientInstanceCapacity|MaxSpotInstanceCountExceeded|VcpuLimitExceeded|UnfulfillableCapacity|Unsupported|InsufficientFreeAddressesInSubnet):/;

/** The text in the error, the reason that it becomes, and the first release that knows it. The first match wins. */
const REASONS: [RegExp, string, string][] = [
  [/ServiceLinkedRoleCreationNotPermitted/, 'SpotSLRCreationFailed', '1.2.0'],
  [/Not authorized for images/, 'AMIAuthorizationFailure', '1.9.0'],
  [/UnauthorizedOperation|AccessDenied|AuthFailure/, 'Unauthorized', '1.2.0'],
  [/belong to different networks/, 'SecurityGroupSubnetVPCMismatch', '1.12.0'],
  [/iamInstanceProfile\.name is invalid/, 'InstanceProfileNameInvalid', '1.2.0'],
  [/InvalidLaunchTemplateId\.NotFound/, 'LaunchTemplateNotFound', '1.2.0'],
  [/User data is limited to/, 'UserDataSizeLimitExceeded', '1.14.1'],
  [/InvalidAMIID\.Malformed/, 'InvalidAMIID', '1.2.0'],
  [/InvalidAMIID\.NotFound/, 'AMINotFound', '1.6.0'],
  [/RequestLimitExceeded/, 'RequestLimitExceeded', '1.2.0'],
  [/InternalError/, 'InternalError', '1.2.0'],
  [/not eligible for Free Tier/, 'FreeTierIneligible', '1.10.0'],
  [/MaxFleetCountExceeded/, 'FleetQuotaExceeded', '1.2.0'],
  [/PendingVerification/, 'AccountPendingVerification', '1.2.0'],
  [/MaxSpotInstanceCountExceeded/, 'SpotQuotaExceeded', '1.2.0'],
  [/VcpuLimitExceeded/, 'VCPULimitExceeded', '1.2.0'],
  [/InsufficientFreeAddressesInSubnet/, 'InsufficientFreeAddressesInSubnet', '1.2.0'],
];

/** As the AWS SDK prints an error: its code, then its message. */
export function textOfError(error: unknown): string {
  const { code, message } = error as { code?: string; message: string };
  return code ? `${code}: ${message}` : message;
}

export const isLackOfCapacity = (text: string): boolean => NO_CAPACITY.test(text);

/** A claim's Launched condition after a failure. From 1.0 it stays Unknown, since the launch is tried again. */
export function failedLaunch(version: string, message: string): NonNullable<ConditionChanges[string]> {
  const [, reason = 'LaunchFailed'] =
    REASONS.find(([text, , since]) => gte(version, since) && text.test(message)) ?? [];
  return { status: gte(version, '1.0.0') ? 'Unknown' : 'False', reason, message };
}
