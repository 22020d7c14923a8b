// How each type of resource is named, made, changed and deleted.
import { type Account, arnOf, urlSuffixOf } from '../account.ts';
import { isWrite } from '../call-log.ts';
import type { Caller } from '../iam.ts';
import type { Params } from '../query.ts';
import type { World } from '../world.ts';
import type { Properties } from './template.ts';

export interface Resource {
  logicalId: string;
  type: string;
  name: string;
  arn: string;
  /** What `Ref` gives. */
  physicalId: string;
  properties: Properties;
  retained: boolean;
  /** For each property, the attributes that it reads, as `LogicalId.Attribute`. */
  reads: Record<string, string[]>;
}

export interface Hands {
  world: World;
  caller: Caller;
}

export interface ResourceType {
  nameProperty?: string;
  /** Besides the name. */
  replacedBy: string[];
  identify(account: Account, name: string, properties: Properties): { arn: string; physicalId: string };
  /** Creates the resource when there is no earlier one. */
  put(hands: Hands, resource: Resource, earlier?: Resource): Promise<void>;
  remove(hands: Hands, resource: Resource): Promise<void>;
}

const json = (document: unknown): string => (typeof document === 'string' ? document : JSON.stringify(document));
const pathOf = (properties: Properties): string => String(properties.Path ?? '/');
const listed = (resource: Resource | undefined, property: string): string[] =>
  (resource?.properties[property] ?? []) as string[];
const iam = ({ world, caller }: Hands, action: string, params: Params): Promise<unknown> =>
  world.iam.call(caller, action, params);
const differs = (property: string, resource: Resource, earlier: Resource): boolean =>
  json(resource.properties[property]) !== json(earlier.properties[property]);

/** Calls `apply` with each item that only the first list has. */
async function forMissing(items: string[], others: string[], apply: (item: string) => Promise<unknown>): Promise<void> {
  for (const item of items) if (!others.includes(item)) await apply(item);
}

const managedPolicy: ResourceType = {
  nameProperty: 'ManagedPolicyName',
  replacedBy: ['Description', 'Path'],
  identify(account, name, properties) {
    const arn = arnOf(account, 'iam', `policy${pathOf(properties)}${name}`);
    return { arn, physicalId: arn };
  },
  async put(hands, resource, earlier) {
    const { name, arn: PolicyArn, properties } = resource;
    const PolicyDocument = json(properties.PolicyDocument);
    if (!earlier) await iam(hands, 'CreatePolicy', { PolicyName: name, Path: pathOf(properties), PolicyDocument });
    else if (differs('PolicyDocument', resource, earlier)) {
      await iam(hands, 'GetPolicy', { PolicyArn });
      await hands.world.iam.replaceDocument(hands.caller, PolicyArn, PolicyDocument);
    }
    const [roles, before] = [listed(resource, 'Roles'), listed(earlier, 'Roles')];
    await forMissing(roles, before, (RoleName) => iam(hands, 'AttachRolePolicy', { RoleName, PolicyArn }));
    await forMissing(before, roles, (RoleName) => iam(hands, 'DetachRolePolicy', { RoleName, PolicyArn }));
  },
  // Only what the template attached is detached, so another's attachment makes the deletion fail.
  async remove(hands, resource) {
    for (const RoleName of listed(resource, 'Roles'))
      await iam(hands, 'DetachRolePolicy', { RoleName, PolicyArn: resource.arn });
    for (const read of ['GetPolicy', 'ListEntitiesForPolicy']) await iam(hands, read, { PolicyArn: resource.arn });
    await hands.world.iam.deletePolicy(hands.caller, resource.arn);
  },
};

const inlinePolicies = (role: Resource | undefined): Map<string, string> =>
  new Map(
    ((role?.properties.Policies ?? []) as Properties[]).map((one) => [
      String(one.PolicyName),
      json(one.PolicyDocument),
    ]),
  );

async function setRolePolicies(
  hands: Hands,
  RoleName: string,
  role: Resource | undefined,
  earlier?: Resource,
): Promise<void> {
  const [attached, before] = [listed(role, 'ManagedPolicyArns'), listed(earlier, 'ManagedPolicyArns')];
  await forMissing(attached, before, (PolicyArn) => iam(hands, 'AttachRolePolicy', { RoleName, PolicyArn }));
  await forMissing(before, attached, (PolicyArn) => iam(hands, 'DetachRolePolicy', { RoleName, PolicyArn }));
  const [inline, inlineBefore] = [inlinePolicies(role), inlinePolicies(earlier)];
  for (const [PolicyName, PolicyDocument] of inline) {
    if (inlineBefore.get(PolicyName) !== PolicyDocument)
      await iam(hands, 'PutRolePolicy', { RoleName, PolicyName, PolicyDocument });
  }
  await forMissing([...inlineBefore.keys()], [...inline.keys()], (PolicyName) =>
    iam(hands, 'DeleteRolePolicy', { RoleName, PolicyName }),
  );
}

const role: ResourceType = {
  nameProperty: 'RoleName',
  replacedBy: ['Path'],
  identify: (account, name, properties) => ({
    arn: arnOf(account, 'iam', `role${pathOf(properties)}${name}`),
    physicalId: name,
  }),
  async put(hands, resource, earlier) {
    const { name: RoleName, properties } = resource;
    const trust = json(properties.AssumeRolePolicyDocument);
    if (!earlier)
      await iam(hands, 'CreateRole', { RoleName, Path: pathOf(properties), AssumeRolePolicyDocument: trust });
    else if (differs('AssumeRolePolicyDocument', resource, earlier))
      await iam(hands, 'UpdateAssumeRolePolicy', { RoleName, PolicyDocument: trust });
    await iam(hands, 'GetRole', { RoleName });
    await setRolePolicies(hands, RoleName, resource, earlier);
  },
  async remove(hands, resource) {
    await setRolePolicies(hands, resource.name, undefined, resource);
    await iam(hands, 'DeleteRole', { RoleName: resource.name });
  },
};

async function setProfileRoles(
  hands: Hands,
  InstanceProfileName: string,
  roles: string[],
  before: string[],
): Promise<void> {
  await forMissing(before, roles, (RoleName) =>
    iam(hands, 'RemoveRoleFromInstanceProfile', { InstanceProfileName, RoleName }),
  );
  await forMissing(roles, before, (RoleName) =>
    iam(hands, 'AddRoleToInstanceProfile', { InstanceProfileName, RoleName }),
  );
}

const instanceProfile: ResourceType = {
  nameProperty: 'InstanceProfileName',
  replacedBy: ['Path'],
  identify: (account, name, properties) => ({
    arn: arnOf(account, 'iam', `instance-profile${pathOf(properties)}${name}`),
    physicalId: name,
  }),
  async put(hands, resource, earlier) {
    if (!earlier)
      await iam(hands, 'CreateInstanceProfile', {
        InstanceProfileName: resource.name,
        Path: pathOf(resource.properties),
      });
    await setProfileRoles(hands, resource.name, listed(resource, 'Roles'), listed(earlier, 'Roles'));
  },
  async remove(hands, resource) {
    await setProfileRoles(hands, resource.name, [], listed(resource, 'Roles'));
    await iam(hands, 'DeleteInstanceProfile', { InstanceProfileName: resource.name });
  },
};

/** For a type that lives in the stack alone: its calls are checked and logged, and change nothing else. */
function recorded(
  service: string,
  actions: Record<'create' | 'update' | 'remove', string[]>,
): Pick<ResourceType, 'put' | 'remove'> {
  async function perform({ world, caller }: Hands, { arn: resource }: Resource, calls: string[]): Promise<void> {
    for (const action of calls) {
      await world.log.record({ service, action, resource, caller: caller.name }, () => ({
        result: caller.authorize({ action: `${service}:${action}`, resource }),
        effective: isWrite(action),
      }));
    }
  }
  return {
    put: (hands, resource, earlier) => perform(hands, resource, earlier ? actions.update : actions.create),
    remove: (hands, resource) => perform(hands, resource, actions.remove),
  };
}

const SET_ATTRIBUTES = ['GetQueueAttributes', 'SetQueueAttributes'];
const PUT_RULE = ['DescribeRule', 'PutRule', 'PutTargets'];
const queueCalls = recorded('sqs', { create: ['CreateQueue'], update: SET_ATTRIBUTES, remove: ['DeleteQueue'] });

const RESOURCE_TYPES: Record<string, ResourceType> = {
  'AWS::IAM::ManagedPolicy': managedPolicy,
  'AWS::IAM::Role': role,
  'AWS::IAM::InstanceProfile': instanceProfile,
  'AWS::SQS::Queue': {
    nameProperty: 'QueueName',
    replacedBy: ['FifoQueue'],
    identify: (account, name) => ({
      arn: arnOf(account, 'sqs', name),
      physicalId: `https://sqs.${account.region}.${urlSuffixOf(account)}/${account.id}/${name}`,
    }),
    async put(hands, resource, earlier) {
      await queueCalls.put(hands, resource, earlier);
      hands.world.queueUrls.add(resource.physicalId);
    },
    async remove(hands, resource) {
      await queueCalls.remove(hands, resource);
      hands.world.queueUrls.delete(resource.physicalId);
    },
  },
  'AWS::SQS::QueuePolicy': {
    replacedBy: [],
    identify: (account, name, { Queues }) => ({
      arn: arnOf(account, 'sqs', String(Queues).split('/').at(-1)!),
      physicalId: name,
    }),
    ...recorded('sqs', { create: SET_ATTRIBUTES, update: SET_ATTRIBUTES, remove: SET_ATTRIBUTES }),
  },
  'AWS::Events::Rule': {
    nameProperty: 'Name',
    replacedBy: ['EventBusName'],
    identify: (account, name) => ({ arn: arnOf(account, 'events', `rule/${name}`), physicalId: name }),
    ...recorded('events', {
      create: PUT_RULE,
      update: PUT_RULE,
      remove: ['RemoveTargets', 'DeleteRule'],
    }),
  },
};

/** A type that a user added to the template exists only as an entry of the stack. */
export function resourceType(type: string): ResourceType {
  const service = type.split('::')[1]?.toLowerCase() ?? '';
  return (
    RESOURCE_TYPES[type] ?? {
      replacedBy: [],
      identify: (account, name) => ({ arn: arnOf(account, service, name), physicalId: name }),
      ...recorded(service, { create: [], update: [], remove: [] }),
    }
  );
}
