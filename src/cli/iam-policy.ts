import { InvalidArgumentError, Option, type Command } from 'commander';
import { defaultStackName, isValidName, partitionOf, type NameKind } from '../karpenter/iam/names.ts';
import { neededStatements } from '../karpenter/iam/needs.ts';
import { isOptional, operatorPolicy, rulePrefixOf, type OperatorScope } from '../karpenter/iam/operator-policy.ts';
import {
  documentOf,
  iamArn,
  nameOf,
  POLICY_SIZE_LIMIT,
  policySize,
  splitPolicy,
  type Statement,
} from '../karpenter/iam/policy.ts';
import { parseTemplate } from '../karpenter/iam/template.ts';
import { resolveVersion } from '../karpenter/releases.ts';
import { printJson, tell } from './output.ts';
import { addSourceOptions, cacheDirFrom, sourceSettingsFrom } from './source-options.ts';

interface Options {
  readOnly?: boolean;
  cluster?: string;
  role?: string;
  stack?: string;
  account?: string;
  region?: string;
  partition?: string;
  controller?: boolean;
  to?: string;
  queue?: string | false;
  nodeRole?: string[];
  part?: string;
}

const ANY = '*';

const EXAMPLES = `
It needs no cluster and no credentials. With --controller it fetches the release's CloudFormation template.

Examples:
  karpenter-upgrade iam-policy --cluster demo --account 111122223333 --region us-west-2 > policy.json
  karpenter-upgrade iam-policy --cluster demo --role KarpenterControllerRole-demo --read-only
  karpenter-upgrade iam-policy --controller --to 1.14 --cluster demo --region us-west-2 --node-role nodes`;

export function define(command: Command): void {
  command
    .option('--read-only', 'only what `plan` and spec.aws.managedBy: External need')
    .option('--cluster <name>', "the EKS cluster's name (default: any)", valid('cluster name'))
    .option('--role <name>', "Karpenter's role, as NAME or PATH/NAME (default: CLUSTER-karpenter)", validRole)
    .option('--stack <name>', "Karpenter's stack (default: Karpenter-CLUSTER)", valid('stack name'))
    .option('--account <id>', 'the AWS account (default: any)', valid('account'))
    .option('--region <name>', "the cluster's region (default: any)", valid('region'))
    .option('--partition <name>', 'such as aws-cn (default: that of --region or AWS_REGION)', valid('partition'))
    .optionsGroup("Karpenter's own policy:")
    .addOption(new Option('--controller', "print Karpenter's whole policy, not the operator's").conflicts('readOnly'))
    .option('--to <version>', 'the Karpenter release')
    .option('--queue <name>', 'its interruption queue (default: CLUSTER)', valid('queue name'))
    .option('--no-queue', 'it has no interruption queue')
    .option('--node-role <name>', 'a role of its nodes; may be repeated (default: KarpenterNodeRole-CLUSTER)', addRole)
    .option('--part <number>', 'print one part of a policy that is too long for one managed policy');
  addSourceOptions(command)
    .addHelpText('after', EXAMPLES)
    .action((options: Options) => (options.controller ? printControllerPolicy(options) : printOperatorPolicy(options)));
}

function printOperatorPolicy(options: Options): void {
  const { to, queue, nodeRole, part } = options;
  const stray = Object.entries({ to, queue, 'node-role': nodeRole, part }).find(([, value]) => value !== undefined);
  if (stray) throw new Error(`--${stray[0]} goes with --controller, which prints Karpenter's own policy.`);
  const statements = fitted(operatorPolicy(scopeOf(options), options.readOnly ? 'ReadOnly' : 'ReadWrite'));
  if (!options.cluster) {
    tell('warning: this policy covers every cluster. Give --cluster to narrow it to one.');
  }
  if (policySize(statements) > POLICY_SIZE_LIMIT) {
    tell('warning: with names this long it exceeds a managed policy. Add it as an inline policy.');
  }
  printJson(documentOf(statements));
}

/** The optional reads must not be what keeps the policy from being a managed one. */
function fitted(statements: Statement[]): Statement[] {
  const needed = statements.filter((statement) => !isOptional(statement));
  if (policySize(statements) <= POLICY_SIZE_LIMIT || policySize(needed) > POLICY_SIZE_LIMIT) return statements;
  tell('note: the optional reads do not fit with names this long. To grant them, also attach what --read-only prints.');
  return needed;
}

async function printControllerPolicy(options: Options): Promise<void> {
  const { to, cluster, queue = cluster, nodeRole = [] } = options;
  const region = options.region ?? process.env.AWS_REGION;
  if (!to) throw new Error('--controller needs --to, with the Karpenter release, such as --to 1.14.');
  // The policy compares both with StringEquals, where a wildcard matches nothing.
  if (!cluster || !region) throw new Error("--controller needs --cluster and --region: Karpenter's policy names both.");
  const { place } = scopeOf({ ...options, region: valid('region')(region) });
  const { createReleaseSource } = await import('../clients/source/release-source.ts');
  const source = createReleaseSource(sourceSettingsFrom(options), cacheDirFrom(options));
  const statements = neededStatements(parseTemplate(await source.template(resolveVersion(to))), {
    place,
    clusterName: cluster,
    queue: queue || undefined,
    nodeRoleArns: nodeRole.map((role) => iamArn(place, `role/${role}`)),
  });
  printJson(documentOf(partOf(statements, options.part)));
  tellOfDefaults(options, statements);
}

function tellOfDefaults({ cluster, queue, nodeRole }: Options, statements: Statement[]): void {
  if (queue === undefined) tell(`note: it is for the queue ${cluster}. For another, give --queue.`);
  if (nodeRole === undefined) {
    tell(`note: it launches nodes only as KarpenterNodeRole-${cluster}. For other roles, give --node-role.`);
  }
  const unmet = statements.filter(({ Condition }) =>
    JSON.stringify(Condition?.StringEquals ?? {}).includes(`:${ANY}:`),
  );
  if (unmet.length > 0) {
    const actions = unmet.flatMap(({ Action }) => Action ?? []).join(', ');
    tell(`warning: without --account it does not grant ${actions}, whose condition must name the account.`);
  }
}

function partOf(statements: Statement[], wanted: string | undefined): Statement[] {
  const parts = splitPolicy(statements);
  if (wanted !== undefined) {
    const part = parts[Number(wanted) - 1];
    if (part) return part;
    throw new Error(`This policy has ${parts.length} part${parts.length > 1 ? 's' : ''}, and no part ${wanted}.`);
  }
  if (parts.length === 1) return parts.flat();
  tell(
    `warning: it is too long for one managed policy. Print it with --part 1 to --part ${parts.length}, and attach all.`,
  );
  return statements;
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

function addRole(value: string, roles: string[] = []): string[] {
  return [...roles, validRole(value)];
}
