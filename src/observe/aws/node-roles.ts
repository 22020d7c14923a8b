import pMap from 'p-map';
import type { AwsSession } from '../../clients/aws/index.ts';
import { iamArn, nameOf, type Place } from '../../karpenter/iam/policy.ts';
import { INSTANCE_PROFILE } from '../../karpenter/iam/template.ts';
import type { AwsFacts, AwsHints, StackFacts } from './facts.ts';
import { IAM_READS } from './policies.ts';

export async function readNodeRoles(
  session: AwsSession,
  hints: AwsHints,
  place: Place,
  stack: StackFacts | undefined,
): Promise<Pick<AwsFacts, 'nodeRoleArns' | 'profileRoles' | 'stackProfiles'>> {
  const stackProfiles = (stack?.resources ?? [])
    .filter((resource) => resource.type === INSTANCE_PROFILE)
    .map((resource) => nameOf(resource.physicalId));
  const profiles = await pMap(
    new Set([...hints.instanceProfiles, ...stackProfiles]),
    async (name) => ({ name, roleArn: await session.roles.ofProfile(nameOf(name)) }),
    IAM_READS,
  );
  // A role's ARN holds its path, which a class does not give.
  const ofClasses = await pMap(
    new Set(hints.nodeRoles.map(nameOf)),
    async (name) => (await session.roles.get(name))?.arn ?? iamArn(place, `role/${name}`),
    IAM_READS,
  );
  const ofProfiles = profiles
    .filter(({ name }) => hints.instanceProfiles.includes(name))
    .flatMap(({ roleArn }) => roleArn ?? []);
  return {
    nodeRoleArns: [...new Set([...ofClasses, ...ofProfiles])].sort(),
    profileRoles: Object.fromEntries(
      profiles.flatMap(({ name, roleArn }) => (roleArn ? [[name, nameOf(roleArn)]] : [])),
    ),
    stackProfiles,
  };
}
