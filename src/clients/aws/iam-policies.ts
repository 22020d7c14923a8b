import {
  CreatePolicyCommand,
  DeletePolicyCommand,
  DeletePolicyVersionCommand,
  GetPolicyCommand,
  GetPolicyVersionCommand,
  ListEntitiesForPolicyCommand,
  ListPoliciesCommand,
  ListPolicyVersionsCommand,
  type IAMClient,
} from '@aws-sdk/client-iam';
import { documentOf, nameOf, statementsOf, type Statement } from '../../karpenter/iam/policy.ts';
import { allPages, recordOf, Service, tagsOf, unless } from './caller.ts';
import { decoded } from './iam-roles.ts';

export interface ManagedPolicy {
  name: string;
  arn: string;
  tags: Record<string, string>;
  statements: Statement[];
}

const DESCRIPTION = 'Made by karpenter-upgrade, which removes it once the role has the same rights without it.';

export class IamPolicies extends Service<IAMClient> {
  async get(PolicyArn: string): Promise<ManagedPolicy | undefined> {
    const reply = this.send('iam:GetPolicy', named(PolicyArn), new GetPolicyCommand({ PolicyArn }));
    const policy = (await unless(/NoSuchEntity/, reply))?.Policy;
    if (!policy) return undefined;
    const version = this.call('iam:GetPolicyVersion', named(PolicyArn), async (o) => {
      const input = { PolicyArn, VersionId: policy.DefaultVersionId };
      const { PolicyVersion } = await this.client.send(new GetPolicyVersionCommand(input), o);
      return statementsOf(decoded(PolicyVersion?.Document));
    });
    const statements = await unless(/NoSuchEntity/, version);
    return statements && { name: nameOf(PolicyArn), arn: PolicyArn, tags: recordOf(policy.Tags), statements };
  }

  /** The ARNs of the account's own policies. */
  list(): Promise<string[]> {
    return allPages(async (Marker) => {
      const command = new ListPoliciesCommand({ Scope: 'Local', MaxItems: 1000, Marker });
      const page = await this.send('iam:ListPolicies', 'AWS account', command);
      return [page.Policies?.flatMap((policy) => policy.Arn ?? []), page.Marker];
    });
  }

  /** Who has the policy apart from one role, as `role/NAME`, `user/NAME` or `group/NAME`. */
  async holdersBesides(PolicyArn: string, roleName: string): Promise<string[]> {
    const holders = allPages(async (Marker) => {
      const command = new ListEntitiesForPolicyCommand({ PolicyArn, Marker });
      const page = await this.send('iam:ListEntitiesForPolicy', named(PolicyArn), command);
      const { PolicyRoles = [], PolicyUsers = [], PolicyGroups = [] } = page;
      const names = [
        ...PolicyRoles.map((role) => `role/${role.RoleName}`),
        ...PolicyUsers.map((user) => `user/${user.UserName}`),
        ...PolicyGroups.map((group) => `group/${group.GroupName}`),
      ];
      return [names, page.Marker];
    });
    return ((await unless(/NoSuchEntity/, holders)) ?? []).filter((holder) => holder !== `role/${roleName}`);
  }

  /** Does nothing if the name is taken, as it is after a lost reply. */
  async create({ name, tags, statements }: Omit<ManagedPolicy, 'arn'>): Promise<void> {
    const command = new CreatePolicyCommand({
      PolicyName: name,
      Description: DESCRIPTION,
      PolicyDocument: JSON.stringify(documentOf(statements)),
      Tags: tagsOf(tags),
    });
    await unless(/EntityAlreadyExists/, this.send('iam:CreatePolicy', named(name), command));
  }

  /** Returns false while IAM still counts the policy as attached. */
  async delete(PolicyArn: string): Promise<boolean> {
    await unless(/NoSuchEntity/, this.deleteOldVersions(PolicyArn));
    const reply = this.send('iam:DeletePolicy', named(PolicyArn), new DeletePolicyCommand({ PolicyArn }));
    const gone = unless(/NoSuchEntity/, reply).then(() => true);
    return (await unless(/DeleteConflict/, gone)) ?? false;
  }

  /** IAM refuses to delete a policy that somebody has given more versions. There are five at most, so one page. */
  private async deleteOldVersions(PolicyArn: string): Promise<void> {
    const command = new ListPolicyVersionsCommand({ PolicyArn });
    const { Versions = [] } = await this.send('iam:ListPolicyVersions', named(PolicyArn), command);
    for (const { VersionId } of Versions.filter((version) => !version.IsDefaultVersion)) {
      const command = new DeletePolicyVersionCommand({ PolicyArn, VersionId });
      await this.send('iam:DeletePolicyVersion', named(PolicyArn), command);
    }
  }
}

function named(arn: string): string {
  return `IAM policy ${nameOf(arn)}`;
}
