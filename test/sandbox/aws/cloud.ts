// EC2 as Karpenter uses it: instances are kept in memory, and each call needs the rights of the real one.
import { randomBytes } from 'node:crypto';
import type { Cloud, Instance, LaunchRequest } from '../contracts.ts';
import { arnOf } from './account.ts';
import { AwsError } from './aws-error.ts';
import type { Eks } from './eks/index.ts';
import type { Caller } from './iam.ts';
import type { Moto } from './moto.ts';
import { type AccessRequest, type Context, tagContext } from './policy.ts';
import { tagParams } from './query.ts';
import { queueUrlsFrom } from './sqs.ts';
import type { World } from './world.ts';

/** The resources that each call of a launch creates, and those that it only uses. */
const LAUNCH_CALLS = [
  { call: 'CreateLaunchTemplate', creates: ['launch-template'], uses: [] },
  { call: 'CreateFleet', creates: ['fleet', 'instance', 'volume'], uses: ['image', 'subnet', 'launch-template'] },
  {
    call: 'RunInstances',
    creates: ['instance', 'volume', 'network-interface'],
    uses: ['image', 'subnet', 'security-group', 'launch-template'],
  },
];

// Templates before 1.1 name only this service, in every partition.
const passRole = (resource: string): AccessRequest => ({
  action: 'iam:PassRole',
  resource,
  context: { 'iam:PassedToService': 'ec2.amazonaws.com' },
});

/** With `only`, the rights of that one call. */
export function rightsToLaunch(
  { account }: World,
  { tags, imageId }: Pick<LaunchRequest, 'tags' | 'imageId'>,
  only?: string,
): AccessRequest[] {
  const on = (action: string, type: string, context: Context): AccessRequest => ({
    action: `ec2:${action}`,
    resource:
      type === 'image' ? arnOf({ ...account, id: '' }, 'ec2', `image/${imageId}`) : arnOf(account, 'ec2', `${type}/*`),
    context,
  });
  const requested = tagContext('Request', tags);
  return LAUNCH_CALLS.filter(({ call }) => call === (only ?? call)).flatMap(({ call, creates, uses }) => [
    ...creates.map((type) => on(call, type, requested)),
    ...creates.map((type) => on('CreateTags', type, { ...requested, 'ec2:CreateAction': call })),
    ...uses.map((type) => on(call, type, type === 'launch-template' ? tagContext('Resource', tags) : {})),
  ]);
}

export function createCloud(world: World & { moto: Moto }, eks: Eks): Cloud {
  const { account, iam, log } = world;
  const running = new Map<string, Instance>();
  const listeners: (() => void)[] = [];
  let launched = 0;

  function karpenter(roleArn: string | undefined): Caller {
    if (roleArn) return world.callers.asRole('karpenter', roleArn);
    const authorize = ({ action }: AccessRequest): never => {
      throw new AwsError('AccessDenied', `A pod with no IAM role is not authorized to perform: ${action}`, 403);
    };
    return { name: 'karpenter', arn: '', authorize };
  }

  /** `change` says whether it changed anything. */
  async function changeInstance(action: string, id: string, change: (resource: string) => boolean): Promise<void> {
    const resource = arnOf(account, 'ec2', `instance/${id}`);
    const changed = await log.record({ service: 'ec2', action, resource, caller: 'karpenter' }, () => {
      const effective = change(resource);
      return { result: effective, effective };
    });
    if (changed) for (const listener of listeners) listener();
  }

  function roleArnInProfile(name: string): string {
    const { profiles, roles } = iam.propagated;
    const role = roles[profiles[name]?.roles[0] ?? ''];
    if (role) return role.arn;
    throw new AwsError(
      'InvalidParameterValue',
      `Value (${name}) for parameter iamInstanceProfile.name is invalid. Invalid IAM Instance Profile name`,
    );
  }

  function throwPlantedError({ tags }: LaunchRequest): void {
    const pool = tags['karpenter.sh/nodepool'] ?? tags['karpenter.sh/provisioner-name'];
    const error = world.faults.launchErrors.find((planted) => planted.times !== 0 && (planted.pool ?? pool) === pool);
    if (!error) return;
    if (error.times) error.times -= 1;
    throw new AwsError(error.code, error.message ?? 'The request could not be fulfilled.');
  }

  function newInstance(request: LaunchRequest): Instance {
    const id = `i-0${randomBytes(8).toString('hex')}`;
    const host = 10 + launched++;
    const domain = account.region === 'us-east-1' ? 'ec2.internal' : `${account.region}.compute.internal`;
    const nodeName = `ip-10-0-${host >> 8}-${host & 255}.${domain}`;
    return { ...structuredClone(request), id, providerId: `aws:///${request.zone}/${id}`, nodeName };
  }

  return {
    partition: account.partition,
    region: account.region,
    account: account.id,
    clusterName: account.clusterName,

    async authorize(roleArn, action, resource, context = {}) {
      karpenter(roleArn).authorize({ action, resource, context });
    },

    async launch(roleArn, request) {
      const instance = newInstance(request);
      await changeInstance('CreateFleet', instance.id, () => {
        const caller = karpenter(roleArn);
        for (const right of rightsToLaunch(world, request)) caller.authorize(right);
        caller.authorize(passRole(roleArnInProfile(request.instanceProfile)));
        throwPlantedError(request);
        if (!world.images.withId(request.imageId)) {
          throw new AwsError('InvalidAMIID.NotFound', `The image id '[${request.imageId}]' does not exist`);
        }
        running.set(instance.id, instance);
        return true;
      });
      return instance;
    },

    tag: (roleArn, id, tags) =>
      changeInstance('CreateTags', id, (resource) => {
        const instance = running.get(id);
        if (!instance) throw new AwsError('InvalidInstanceID.NotFound', `The instance ID '${id}' does not exist`);
        const context = { ...tagContext('Request', tags), ...tagContext('Resource', instance.tags) };
        karpenter(roleArn).authorize({ action: 'ec2:CreateTags', resource, context });
        const changes = Object.entries(tags).some(([key, value]) => instance.tags[key] !== value);
        Object.assign(instance.tags, tags);
        return changes;
      }),

    terminate: (roleArn, id) =>
      changeInstance('TerminateInstances', id, (resource) => {
        const instance = running.get(id);
        if (!instance) return false;
        karpenter(roleArn).authorize({
          action: 'ec2:TerminateInstances',
          resource,
          context: tagContext('Resource', instance.tags),
        });
        if (world.faults.terminationsStall)
          throw new AwsError('IncorrectInstanceState', `${id} is still shutting down`);
        return running.delete(id);
      }),

    async ensureInstanceProfile(roleArn, { name: InstanceProfileName, role: RoleName, tags }) {
      const caller = karpenter(roleArn);
      const resource = arnOf(account, 'iam', `instance-profile/${InstanceProfileName}`);
      caller.authorize({ action: 'iam:GetInstanceProfile', resource });
      if (!iam.state.profiles[InstanceProfileName]) {
        const allTags = { 'topology.kubernetes.io/region': account.region, ...tags };
        const context = { ...tagContext('Request', allTags), ...tagContext('Resource', allTags) };
        caller.authorize({ action: 'iam:TagInstanceProfile', resource, context });
        await iam.call(caller, 'CreateInstanceProfile', { InstanceProfileName, ...tagParams(allTags) });
      }
      const [present] = iam.state.profiles[InstanceProfileName]!.roles;
      if (present === RoleName) return;
      caller.authorize(passRole(iam.state.roles[RoleName]?.arn ?? arnOf(account, 'iam', `role/${RoleName}`)));
      if (present) await iam.call(caller, 'RemoveRoleFromInstanceProfile', { InstanceProfileName, RoleName: present });
      await iam.call(caller, 'AddRoleToInstanceProfile', { InstanceProfileName, RoleName });
    },

    hasQueue: async (name) => (await queueUrlsFrom(world, world.moto, name)).some((url) => url.endsWith(`/${name}`)),
    instances: () => [...running.values()],
    addUnattended(instances) {
      for (const instance of instances) running.set(instance.id, { ...instance, unattended: true });
      for (const listener of listeners) listener();
    },
    onInstancesChanged: (listener) => void listeners.push(listener),
    images: world.images,
    nodeGroupVersion: (name) => eks.state.nodegroups.find(({ nodegroupName }) => nodegroupName === name)?.version,
    onChange: (listener, signal) => world.changes.addEventListener('change', listener, { signal }),
    podIdentityRole: (namespace, serviceAccount) => eks.associationsOf({ namespace, serviceAccount })[0]?.roleArn,
  };
}
