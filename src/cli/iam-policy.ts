import { InvalidArgumentError, type Command } from 'commander';
import { defaultStackName, isValidName, partitionOf, type NameKind } from '../karpenter/iam/names.ts';
import { operatorPolicy, rulePrefixOf, type OperatorScope } from '../karpenter/iam/operator-policy.ts';
import { documentOf, nameOf, POLICY_SIZE_LIMIT, policySize } from '../karpenter/iam/policy.ts';
import { printJson, tell } from './output.ts';

interface Options {
  readOnly?: boolean;
  cluster?: string;
  role?: string;
  stack?: string;
  account?: string;
  region?: string;
  partition?: string;
}

const ANY = '*';

const EXAMPLES = `
It needs no cluster and no credentials.

Examples:
  karpenter-upgrade iam-policy --cluster demo --account 111122223333 --region us-west-2 > policy.json
  karpenter-upgrade iam-policy --cluster demo --role KarpenterControllerRole-demo --read-only`;

export function define(command: Command): void {
  command
    .option('--read-only', 'only what `plan` and spec.aws.managedBy: External need')
    .option('--cluster <name>', "the EKS cluster's name (default: any)", valid('cluster name'))
    .option('--role <name>', "Karpenter's role, as NAME or PATH/NAME (default: CLUSTER-karpenter)", validRole)
    .option('--stack <name>', "Karpenter's stack (default: Karpenter-CLUSTER)", valid('stack name'))
    .option('--account <id>', 'the AWS account (default: any)', valid('account'))
    .option('--region <name>', "the cluster's region (default: any)", valid('region'))
    .option('--partition <name>', 'such as aws-cn (default: that of --region or AWS_REGION)', valid('partition'))
    .addHelpText('after', EXAMPLES)
    .action(print);
}

function print(options: Options): void {
  const statements = operatorPolicy(scopeOf(options), options.readOnly ? 'ReadOnly' : 'ReadWrite');
  if (!options.cluster) {
    tell('warning: this policy covers every cluster. Give --cluster to narrow it to one.');
  }
  if (policySize(statements) > POLICY_SIZE_LIMIT) {
    tell('warning: with names this long it exceeds a managed policy. Add it as an inline policy.');
  }
  printJson(documentOf(statements));
}

function scopeOf(options: Options): OperatorScope {
  const { cluster = ANY, region = ANY, account = ANY } = options;
  const { role = `${cluster}-karpenter`, stack = defaultStackName(cluster) } = options;
  const place = { partition: partitionFrom(options), region, account };
  return { place, clusterName: cluster, role, stackName: stack, rulePrefix: rulePrefixOf(stack) };
}

function partitionFrom({ partition, region }: Options): string {
  if (partition && region && partition !== partitionOf(region)) {
    throw new Error(`Region ${region} is in partition ${partitionOf(region)}, not ${partition}. Drop --partition.`);
  }
  return partition ?? partitionOf(region ?? process.env.AWS_REGION ?? '');
}

function valid(kind: NameKind): (value: string) => string {
  return (value) => {
    if (isValidName(kind, value)) return value;
    throw new InvalidArgumentError(`AWS allows no such ${kind}.`);
  };
}

function validRole(value: string): string {
  const withPath = value.replace(/^(arn:[\w-]+:iam::\d{12}:role)?\//, '');
  const name = valid('role name')(nameOf(withPath));
  valid('role path')(`/${withPath.slice(0, -name.length)}`);
  return withPath;
}
