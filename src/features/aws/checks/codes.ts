import { findingKind } from '../../../api/finding.ts';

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
export const attachmentLimit = findingKind(
  'AttachmentLimit',
  'Blocker',
  "At some point of the run, Karpenter's role would need more managed policies than the account allows.",
);
export const stackNotFound = findingKind('StackNotFound', 'Blocker', 'spec.aws.stackName names no stack.');
export const stackOfAnotherCluster = findingKind(
  'StackOfAnotherCluster',
  'Blocker',
  "The stack's ClusterName parameter is missing, or names another cluster.",
);
export const stackBusy = findingKind(
  'StackBusy',
  'Blocker',
  'The stack is being changed. The run starts by itself once that change has ended.',
);
export const stackNotUpdatable = findingKind(
  'StackNotUpdatable',
  'Blocker',
  'The stack is in a failed state, is nested in another, or has a template that cannot be read.',
);
export const stackCustomised = findingKind(
  'StackCustomised',
  'Risk',
  "The stack's template or policy was edited. The update puts the release's own template in its place.",
);
export const rightsDenied = findingKind(
  'RightsDenied',
  'Risk',
  "A Deny or a permissions boundary on Karpenter's role refuses a right that the release needs. No Allow overrides that.",
);
export const rolesLoseRights = findingKind(
  'RoleLosesRights',
  'Risk',
  "The target's template takes a policy from a role of the stack, such as the role that running nodes use.",
);
export const accessUnproven = findingKind(
  'AWSAccessUnproven',
  'Warning',
  "IAM's simulator refused one of the operator's writes, but lacked condition keys that the real request may have.",
);
export const rightsMissing = findingKind(
  'RightsMissing',
  'Warning',
  "Another owner manages Karpenter's role, and the run will wait until that owner grants the rights named.",
);
export const temporaryPolicyKept = findingKind(
  'TemporaryPolicyKept',
  'Warning',
  'A temporary policy will stay attached after the run, since nothing else grants its rights.',
);
export const stackPolicyTooLarge = findingKind(
  'StackPolicyTooLarge',
  'Warning',
  "The cluster's name makes a policy of the target's template too long for IAM, so the stack is not updated.",
);
