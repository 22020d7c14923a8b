import {
  DescribeStackEventsCommand,
  DescribeStackResourcesCommand,
  DescribeStacksCommand,
  GetTemplateCommand,
  ListStackResourcesCommand,
  type CloudFormationClient,
} from '@aws-sdk/client-cloudformation';
import { allPages, recordOf, Service, unless } from './caller.ts';

export interface Stack {
  arn: string;
  name: string;
  status: string;
  /** When its latest update began, in milliseconds; 0 if it has had none. */
  updatedAt: number;
  parent: string | undefined;
  parameters: Record<string, string>;
  tags: Record<string, string>;
}

export interface StackResource {
  logicalId: string;
  type: string;
  physicalId: string;
}

export function namedStack(name: string): string {
  return `CloudFormation stack ${name}`;
}

export class Stacks extends Service<CloudFormationClient> {
  async get(StackName: string): Promise<Stack | undefined> {
    const command = new DescribeStacksCommand({ StackName });
    const reply = this.send('cloudformation:DescribeStacks', namedStack(StackName), command);
    const [stack] = (await unless(/does not exist/, reply))?.Stacks ?? [];
    if (!stack?.StackStatus || stack.StackStatus === 'DELETE_COMPLETE') return undefined;
    const parameters = stack.Parameters?.map((one) => ({ Key: one.ParameterKey, Value: one.ParameterValue }));
    return {
      arn: stack.StackId ?? '',
      name: StackName,
      status: stack.StackStatus,
      updatedAt: Number(stack.LastUpdatedTime ?? 0),
      parent: stack.ParentId,
      parameters: recordOf(parameters),
      tags: recordOf(stack.Tags),
    };
  }

  /** The name of the stack that made a resource. */
  async ownerOf(PhysicalResourceId: string): Promise<string | undefined> {
    const command = new DescribeStackResourcesCommand({ PhysicalResourceId });
    const reply = this.send('cloudformation:DescribeStackResources', PhysicalResourceId, command);
    return (await unless(/does not exist/, reply))?.StackResources?.[0]?.StackName;
  }

  async template(StackName: string): Promise<string> {
    const command = new GetTemplateCommand({ StackName, TemplateStage: 'Original' });
    return (await this.send('cloudformation:GetTemplate', namedStack(StackName), command)).TemplateBody ?? '';
  }

  resources(StackName: string): Promise<StackResource[]> {
    return allPages(async (NextToken) => {
      const command = new ListStackResourcesCommand({ StackName, NextToken });
      const page = await this.send('cloudformation:ListStackResources', namedStack(StackName), command);
      const resources = page.StackResourceSummaries?.map((one) => ({
        logicalId: one.LogicalResourceId ?? '',
        type: one.ResourceType ?? '',
        physicalId: one.PhysicalResourceId ?? '',
      }));
      return [resources, page.NextToken];
    });
  }

  /** What failed first in the latest update. Later failures only follow from it. */
  async firstFailure(StackName: string): Promise<string | undefined> {
    const command = new DescribeStackEventsCommand({ StackName });
    const reply = await this.send('cloudformation:DescribeStackEvents', namedStack(StackName), command);
    const newestFirst = reply.StackEvents ?? [];
    const start = newestFirst.findIndex(
      (event) => event.LogicalResourceId === StackName && event.ResourceStatus === 'UPDATE_IN_PROGRESS',
    );
    const failure = newestFirst
      .slice(0, start < 0 ? undefined : start)
      .findLast((event) => event.ResourceStatus?.endsWith('_FAILED') && event.ResourceStatusReason);
    return failure && `${failure.LogicalResourceId}: ${failure.ResourceStatusReason}`;
  }
}
