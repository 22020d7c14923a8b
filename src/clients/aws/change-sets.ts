import {
  CreateChangeSetCommand,
  DeleteChangeSetCommand,
  DescribeChangeSetCommand,
  ExecuteChangeSetCommand,
  type Change,
  type CloudFormationClient,
  type DescribeChangeSetOutput,
} from '@aws-sdk/client-cloudformation';
import type { StackChange } from '../../karpenter/iam/stack-changes.ts';
import { allPages, Service, tagsOf, unless } from './caller.ts';
import { namedStack, type Stack } from './stacks.ts';

export interface ChangeSetId {
  StackName: string;
  ChangeSetName: string;
}

export interface ChangeSet {
  state: 'Preparing' | 'Available' | 'Empty' | 'Invalid' | 'Running' | 'Spent';
  reason: string;
  changes: StackChange[];
}

const GONE = /ChangeSetNotFound|does not exist/;
const NO_CHANGES = /didn't contain changes|No updates are to be performed/;
/** Another update began, or this one did and its reply was lost. The next look at the stack tells which. */
const OVERTAKEN = /AlreadyExists|InvalidChangeSetStatus|ChangeSetNotFound|_IN_PROGRESS state/;

export class ChangeSets extends Service<CloudFormationClient> {
  async get(id: ChangeSetId): Promise<ChangeSet | undefined> {
    const reading = allPages(async (NextToken) => {
      const command = new DescribeChangeSetCommand({ ...id, NextToken });
      const page = await this.send('cloudformation:DescribeChangeSet', namedStack(id.StackName), command);
      return [[page], page.NextToken];
    });
    const pages = (await unless(GONE, reading)) ?? [];
    if (!pages[0]) return undefined;
    const changes = pages.flatMap((page) => page.Changes ?? []).map(changeOf);
    return { state: stateOf(pages[0]), reason: pages[0].StatusReason ?? '', changes };
  }

  /** Keeps the stack's tags and the named parameters. CloudFormation keeps its service role when none is given. */
  async create(id: ChangeSetId, stack: Stack, template: { body: string; parameters: string[] }): Promise<void> {
    const command = new CreateChangeSetCommand({
      ...id,
      ChangeSetType: 'UPDATE',
      ClientToken: id.ChangeSetName,
      TemplateBody: template.body,
      Capabilities: ['CAPABILITY_NAMED_IAM'],
      Parameters: template.parameters
        .filter((name) => Object.hasOwn(stack.parameters, name))
        .map((ParameterKey) => ({ ParameterKey, UsePreviousValue: true })),
      Tags: tagsOf(stack.tags).filter((tag) => !tag.Key.startsWith('aws:')),
    });
    await unless(OVERTAKEN, this.send('cloudformation:CreateChangeSet', namedStack(id.StackName), command));
  }

  async execute(id: ChangeSetId): Promise<void> {
    const command = new ExecuteChangeSetCommand({ ...id, ClientRequestToken: `${id.ChangeSetName}-run` });
    await unless(OVERTAKEN, this.send('cloudformation:ExecuteChangeSet', namedStack(id.StackName), command));
  }

  async delete(id: ChangeSetId): Promise<void> {
    const command = new DeleteChangeSetCommand(id);
    await unless(GONE, this.send('cloudformation:DeleteChangeSet', namedStack(id.StackName), command));
  }
}

function stateOf(changeSet: DescribeChangeSetOutput): ChangeSet['state'] {
  const { Status = 'CREATE_PENDING', ExecutionStatus, StatusReason = '' } = changeSet;
  if (Status === 'FAILED') return NO_CHANGES.test(StatusReason) ? 'Empty' : 'Invalid';
  if (Status.startsWith('DELETE')) return 'Spent';
  if (ExecutionStatus === 'AVAILABLE') return 'Available';
  if (ExecutionStatus === 'EXECUTE_IN_PROGRESS') return 'Running';
  return Status === 'CREATE_COMPLETE' && ExecutionStatus !== 'UNAVAILABLE' ? 'Spent' : 'Preparing';
}

/** A replacement that CloudFormation calls conditional is taken as one. */
function changeOf({ ResourceChange = {} }: Change): StackChange {
  const { Action, Replacement = 'False', LogicalResourceId: logicalId = '', ResourceType: type = '' } = ResourceChange;
  if (Action === 'Add' || Action === 'Remove') return { action: Action, logicalId, type };
  return { action: Replacement === 'False' ? 'Modify' : 'Replace', logicalId, type };
}
