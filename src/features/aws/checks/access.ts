import type { Finding } from '../../../api/finding.ts';
import { nameOf } from '../../../karpenter/iam/policy.ts';
import type { AwsFacts } from '../../../observe/aws/facts.ts';
import { KINDS } from '../planning/route.ts';
import { awsRequestFailed, roleNotBound } from './codes.ts';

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
    if (withoutPath(binding.roleArn) === withoutPath(role.arn)) return [];
    return [
      roleNotBound.found({
        message: `spec.aws.controllerRole is ${role.name}, but ${account} is given ${binding.roleArn} by ${binding.by}.`,
        remedy: `Remove spec.aws.controllerRole, or set it to ${nameOf(binding.roleArn)}.`,
      }),
    ];
  }
  if (role.trustsServiceAccount || hints.managedBy === 'External') return [];
  return [
    roleNotBound.found({
      message: `Nothing binds IAM role ${role.name} to ${account}: no annotation, Pod Identity association or trust policy.`,
      remedy: 'Bind the role by IRSA or Pod Identity, or set spec.aws.managedBy to External.',
    }),
  ];
}

function withoutPath(arn: string): string {
  return arn.replace(/\/.*\//, '/').toLowerCase();
}
