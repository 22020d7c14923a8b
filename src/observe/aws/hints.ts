import { Problem } from '../../api/problem.ts';
import type { Spec } from '../../api/spec.ts';
import { isValidName, type NameKind } from '../../karpenter/iam/names.ts';
import { nameOf } from '../../karpenter/iam/policy.ts';
import { valueAt } from '../../lib/json.ts';
import type { Cluster } from '../cluster.ts';
import type { ConfigObject } from '../objects.ts';
import type { AwsHints } from './facts.ts';

/** What the cluster says about AWS, with the resource's overrides. Undefined when the cluster's name is unknown. */
export function awsHintsOf(cluster: Cluster, { aws: overrides, karpenter }: Spec): AwsHints | undefined {
  const { namespace, serviceAccount, settings } = cluster.install;
  const clusterName = overrides.clusterName ?? settings.clusterName;
  if (clusterName === undefined) return undefined;
  const nodeClassProfiles = named(cluster.classes, 'instanceProfile');
  const alphaProfiles = [
    ...named(cluster.nodeTemplates, 'instanceProfile'),
    ...named(cluster.provisioners, 'provider', 'instanceProfile'),
    ...(settings.defaultInstanceProfile ? [settings.defaultInstanceProfile] : []),
  ];
  return {
    clusterName,
    region: overrides.region ?? settings.region ?? cluster.nodes.find(({ region }) => region)?.region,
    namespace,
    serviceAccount: serviceAccount.name,
    annotatedRoleArn: serviceAccount.roleArn,
    controllerRole: overrides.controllerRole,
    stackName: overrides.stackName,
    interruptionQueue: settings.interruptionQueue,
    targetQueue: queueIn(karpenter.values),
    nodeRoles: named(cluster.classes, 'role'),
    instanceProfiles: [...new Set([...nodeClassProfiles, ...alphaProfiles])],
    nodeClassProfiles,
    managedBy: overrides.managedBy,
  };
}

function queueIn(values: unknown): string | undefined {
  const queue = valueAt(values, ['settings', 'interruptionQueue']);
  return typeof queue === 'string' || queue === null ? (queue ?? '') : undefined;
}

function named(objects: ConfigObject[], ...path: string[]): string[] {
  const names = objects.map(({ spec }) => valueAt(spec, path));
  return [...new Set(names.filter((name) => typeof name === 'string'))];
}

/** These names go into a policy, where a `*` would grant far more than was meant. Returns the region. */
export function checkHints(hints: AwsHints, region: string | undefined): string {
  if (!region) throw invalid("The cluster's AWS region", 'it is not known', 'Set spec.aws.region, or AWS_REGION');
  const names: [NameKind, string | undefined][] = [
    ['region', region],
    ['cluster name', hints.clusterName],
    ['queue name', hints.interruptionQueue || undefined],
    ['queue name', hints.targetQueue || undefined],
    ...hints.nodeRoles.map((role): [NameKind, string] => ['role name', nameOf(role)]),
    ...hints.instanceProfiles.map((profile): [NameKind, string] => ['instance profile name', nameOf(profile)]),
  ];
  for (const [kind, name] of names) {
    if (name === undefined || isValidName(kind, name)) continue;
    const remedy = "Correct it in Karpenter's settings, its node classes or spec.aws";
    throw invalid(`The ${kind} ${JSON.stringify(name.slice(0, 130))}`, 'AWS allows no such name', remedy);
  }
  return region;
}

function invalid(object: string, cause: string, remedy: string): Problem {
  return new Problem({ code: 'AWSSettingInvalid', object, cause, remedy });
}
