// The calls of EC2 that Karpenter makes, each with the rights that it needs on AWS.
import type { Cloud } from '../../contracts.ts';
import { arnOf } from '../account.ts';
import { AwsError } from '../aws-error.ts';
import { isWrite } from '../call-log.ts';
import { rightsToLaunch } from '../cloud.ts';
import type { Service } from '../front.ts';
import type { Caller } from '../iam.ts';
import { type AccessRequest, tagContext } from '../policy.ts';
import type { Params } from '../query.ts';
import type { World } from '../world.ts';
import type { Catalogue } from './catalogue.ts';
import { creationTagsOf, ec2Reply, tagsOf, valuesIn } from '../ec2-protocol.ts';
import { Fleet } from './fleet.ts';
import { LaunchTemplates, templateIn, viewOf } from './launch-templates.ts';

type InstanceCall = (roleArn: string, params: Params) => Promise<object>;

/** The cloud itself checks and logs these. */
function instanceCalls(cloud: Cloud, fleet: Fleet): Record<string, InstanceCall> {
  return {
    CreateFleet: (roleArn, params) => fleet.create(roleArn, params),
    async CreateTags(roleArn, params) {
      for (const id of valuesIn(params, 'ResourceId')) await cloud.tag(roleArn, id, tagsOf(params));
      return { return: true };
    },
    async TerminateInstances(roleArn, params) {
      const ids = valuesIn(params, 'InstanceId');
      for (const id of ids) await cloud.terminate(roleArn, id);
      return {
        instancesSet: ids.map((instanceId) => ({ instanceId, currentState: { code: 48, name: 'terminated' } })),
      };
    },
  };
}

function templateCalls(templates: LaunchTemplates): Record<string, (params: Params) => object> {
  return {
    DescribeLaunchTemplates: (params) => ({ launchTemplates: templates.selectedBy(params).map(viewOf) }),
    CreateLaunchTemplate(params) {
      const template = templateIn(params);
      templates.all.add(template);
      return { launchTemplate: viewOf(template) };
    },
    DeleteLaunchTemplate(params) {
      const template = templates.find(params);
      templates.all.delete(template);
      return { launchTemplate: viewOf(template) };
    },
  };
}

export function createEc2(world: World, cloud: Cloud, catalogue: Catalogue): Service {
  const templates = new LaunchTemplates();
  const fleet = new Fleet(cloud, catalogue, templates);
  const onInstances = instanceCalls(cloud, fleet);
  const others: Record<string, (params: Params) => object> = {
    ...catalogue.reads,
    ...templateCalls(templates),
    DescribeInstances: (params) => fleet.describe(params),
    DescribeInstanceStatus: () => ({ instanceStatusSet: [] }),
  };

  function rightsFor(action: string, params: Params): AccessRequest[] {
    if (!isWrite(action)) return [{ action: `ec2:${action}`, resource: '*' }];
    if (action !== 'DeleteLaunchTemplate') {
      return rightsToLaunch(world, { tags: creationTagsOf(params), imageId: '*' }, action);
    }
    const { id, tags } = templates.find(params);
    const resource = arnOf(world.account, 'ec2', `launch-template/${id}`);
    return [{ action: `ec2:${action}`, resource, context: tagContext('Resource', tags) }];
  }

  async function call(caller: Caller, action: string, params: Params): Promise<object> {
    const isDryRun = params.DryRun === 'true';
    const onInstance = isDryRun ? undefined : onInstances[action];
    if (onInstance) return onInstance(arnOf(world.account, 'iam', `role/${caller.arn.split('/')[1]}`), params);
    return world.log.record({ service: 'ec2', action, resource: '*', caller: caller.name }, () => {
      for (const right of rightsFor(action, params)) caller.authorize(right);
      if (isDryRun) throw new AwsError('DryRunOperation', 'The request would have succeeded.', 412);
      const answer = others[action];
      if (!answer) throw new AwsError('InvalidAction', `The sandbox's EC2 does not serve ${action}.`);
      return { result: answer(params), effective: isWrite(action) };
    });
  }

  return (caller, action, { body }) =>
    ec2Reply(action, call(caller, action, Object.fromEntries(new URLSearchParams(body))));
}
