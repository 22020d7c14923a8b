import { findingKind, type Finding } from '../../../api/finding.ts';
import { nameOf } from '../../../karpenter/iam/policy.ts';
import type { AwsFacts } from '../../../observe/aws/facts.ts';
import { awsAccessDenied } from '../../findings.ts';

export const awsSettingInvalid = findingKind(
  'AWSSettingInvalid',
  'Blocker',
  'The region is not known, or the name of the cluster, queue, a node role or a profile is one that AWS does not allow.',
);
export const awsRequestFailed = findingKind(
  'AWSRequestFailed',
  'Blocker',
  'AWS refused a read for a reason other than rights, or its certificate is not trusted.',
);
export const roleNotFound = findingKind(
  'RoleNotFound',
  'Blocker',
  "Karpenter's IAM role cannot be discovered, does not exist, or is in another account than the credentials.",
);
export const roleNotBound = findingKind(
  'RoleNotBound',
  'Blocker',
  "spec.aws.controllerRole is not the role that Karpenter's service account is given.",
);
export const stackNotFound = findingKind('StackNotFound', 'Blocker', 'spec.aws.stackName names no stack.');

const KINDS = [awsAccessDenied, awsSettingInvalid, roleNotFound, stackNotFound];

export function meansAwsUnseen({ code }: Finding): boolean {
  return [...KINDS, awsRequestFailed, roleNotBound].some((kind) => kind.code === code);
}

export function checkReads({ problems }: AwsFacts): Finding[] {
  return problems.map((details) => {
    const kind = KINDS.find(({ code }) => code === details.code) ?? awsRequestFailed;
    return kind.found({
      message: `${details.object}: ${details.cause.replace(/\.$/, '')}.`,
      remedy: `${details.remedy}.`,
    });
  });
}

/** Otherwise whoever writes the resource could have Karpenter's rights granted to any role. */
export function checkBinding({ hints, binding, role }: AwsFacts): Finding[] {
  if (!role || !hints.controllerRole) return [];
  const account = `ServiceAccount ${hints.namespace}/${hints.serviceAccount}`;
  if (binding) {
    return roleNotBound.foundIf(withoutPath(binding.roleArn) !== withoutPath(role.arn), {
      message: `spec.aws.controllerRole is ${role.name}, but ${account} is given ${binding.roleArn} by ${binding.by}.`,
      remedy: `Remove spec.aws.controllerRole, or set it to ${nameOf(binding.roleArn)}.`,
    });
  }
  return roleNotBound.foundIf(!role.trustsServiceAccount && hints.managedBy !== 'External', {
    message: `Nothing binds IAM role ${role.name} to ${account}: no annotation, Pod Identity association or trust policy.`,
    remedy: 'Bind the role by IRSA or Pod Identity, or set spec.aws.managedBy to External.',
  });
}

function withoutPath(arn: string): string {
  return arn.replace(/\/.*\//, '/').toLowerCase();
}
