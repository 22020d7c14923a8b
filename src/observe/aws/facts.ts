import { isTransient, Problem, type ProblemDetails } from '../../api/problem.ts';
import type { Stack, StackResource } from '../../clients/aws/stacks.ts';
import type { Place, Statement } from '../../karpenter/iam/policy.ts';

/** What the cluster and the resource say about AWS. */
export interface AwsHints {
  clusterName: string;
  /** The SDK's own region serves when this is absent. */
  region?: string | undefined;
  namespace: string;
  serviceAccount: string;
  annotatedRoleArn?: string | undefined;
  /** A name or an ARN. */
  controllerRole?: string | undefined;
  stackName?: string | undefined;
  interruptionQueue?: string | undefined;
  /** The queue that spec.karpenter.values gives the target. Empty when it takes the queue away. */
  targetQueue?: string | undefined;
  nodeRoles: string[];
  instanceProfiles: string[];
  /** Those of `instanceProfiles` that an EC2NodeClass names. They stay in use when the alpha objects go. */
  nodeClassProfiles?: string[];
  managedBy: 'Operator' | 'External';
  /** These credentials will carry out the run, so check beforehand that they may write. */
  checkOwnRights?: boolean;
}

export interface PolicyFacts {
  name: string;
  /** Absent for an inline policy. */
  arn?: string;
  statements: Statement[];
}

export interface RoleFacts {
  name: string;
  arn: string;
  /** Its trust policy names Karpenter's service account. */
  trustsServiceAccount: boolean;
  /** Attached and inline. */
  policies: PolicyFacts[];
  boundary?: Statement[];
  /** How many managed policies the account lets a role have. */
  attachmentQuota: number;
}

export interface ManagedPolicyFacts extends PolicyFacts {
  arn: string;
  tags: Record<string, string>;
  /** Roles, users and groups that have it, apart from the controller's role. */
  otherHolders: string[];
}

export interface StackFacts extends Pick<Stack, 'arn' | 'name' | 'status' | 'parameters'> {
  /** The stack that this one is nested in. */
  parent?: string;
  template: string;
  resources: StackResource[];
  /** The stack's managed policies, as IAM has them now. */
  policies: ManagedPolicyFacts[];
}

/** Plain JSON. What could not be read is absent, and `problems` says why. */
export interface AwsFacts {
  hints: AwsHints;
  problems: ProblemDetails[];
  place?: Place;
  /** The role that Karpenter's pods are given. */
  binding?: { by: 'IRSA' | 'PodIdentity'; roleArn: string };
  role?: RoleFacts;
  stack?: StackFacts;
  /** Temporary policies of earlier runs, attached or not. */
  leftovers: ManagedPolicyFacts[];
  /** Names like those of the temporary policies that belong to somebody else. */
  takenPolicyNames: string[];
  /** Every role that nodes run as, whether a class names it or a profile holds it. */
  nodeRoleArns: string[];
  /** The name of the role in each instance profile of the hints and of the stack. */
  profileRoles: Record<string, string>;
  /** Names of the instance profiles that the stack owns. */
  stackProfiles: string[];
  /** Writes that IAM says these credentials may not make. Empty unless `checkOwnRights` is set. */
  deniedWrites: string[];
  /** Writes that the simulator refused while it lacked condition keys that a real request may have. */
  doubtfulWrites?: { action: string; missingKeys: string[] }[];
  /** The interruption queues of the hints, by name. `unknown` says why SQS could not be asked. */
  queues?: Record<string, { exists: boolean } | { unknown: string }>;
}

/** Resolves to undefined on a lasting Problem, which goes into `problems` if that is given. */
export async function attempt<T>(reading: Promise<T>, problems?: ProblemDetails[]): Promise<T | undefined> {
  try {
    return await reading;
  } catch (error) {
    if (!(error instanceof Problem) || isTransient(error)) throw error;
    problems?.push(error.details);
    return undefined;
  }
}
