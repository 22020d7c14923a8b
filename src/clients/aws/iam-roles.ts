import {
  AttachRolePolicyCommand,
  DetachRolePolicyCommand,
  GetAccountSummaryCommand,
  GetInstanceProfileCommand,
  GetRoleCommand,
  GetRolePolicyCommand,
  ListAttachedRolePoliciesCommand,
  ListRolePoliciesCommand,
  SimulatePrincipalPolicyCommand,
  type IAMClient,
} from '@aws-sdk/client-iam';
import { statementsOf, type Statement } from '../../karpenter/iam/policy.ts';
import { allPages, Service } from './caller.ts';
import { unless } from './failure.ts';

export interface Role {
  arn: string;
  /** JSON text. */
  trustPolicy: string;
  boundaryArn: string | undefined;
}

export interface Attempt {
  actions: string[];
  resource: string;
  context?: Record<string, string>;
}

export interface Refusal {
  action: string;
  /** Condition keys that the simulator was not given. It may name those of unrelated statements too. */
  missingKeys: string[];
}

export class IamRoles extends Service<IAMClient> {
  async get(RoleName: string): Promise<Role | undefined> {
    const command = new GetRoleCommand({ RoleName });
    const reply = this.call('iam:GetRole', `IAM role ${RoleName}`, (o) => this.client.send(command, o));
    const role = (await unless(/NoSuchEntity/, reply))?.Role;
    if (!role?.Arn) return undefined;
    const trustPolicy = decoded(role.AssumeRolePolicyDocument);
    return { arn: role.Arn, trustPolicy, boundaryArn: role.PermissionsBoundary?.PermissionsBoundaryArn };
  }

  /** The ARN of the role that an instance profile holds. */
  async ofProfile(InstanceProfileName: string): Promise<string | undefined> {
    const command = new GetInstanceProfileCommand({ InstanceProfileName });
    const object = `Instance profile ${InstanceProfileName}`;
    const reply = this.call('iam:GetInstanceProfile', object, (o) => this.client.send(command, o));
    return (await unless(/NoSuchEntity/, reply))?.InstanceProfile?.Roles?.[0]?.Arn;
  }

  attachedArns(RoleName: string): Promise<string[]> {
    return allPages(async (Marker) => {
      const page = await this.call('iam:ListAttachedRolePolicies', `IAM role ${RoleName}`, (o) =>
        this.client.send(new ListAttachedRolePoliciesCommand({ RoleName, Marker }), o),
      );
      return [page.AttachedPolicies?.flatMap((policy) => policy.PolicyArn ?? []), page.Marker];
    });
  }

  inlineNames(RoleName: string): Promise<string[]> {
    return allPages(async (Marker) => {
      const page = await this.call('iam:ListRolePolicies', `IAM role ${RoleName}`, (o) =>
        this.client.send(new ListRolePoliciesCommand({ RoleName, Marker }), o),
      );
      return [page.PolicyNames, page.Marker];
    });
  }

  async inlineStatements(RoleName: string, PolicyName: string): Promise<Statement[] | undefined> {
    const reply = this.call('iam:GetRolePolicy', `Policy ${PolicyName} of IAM role ${RoleName}`, async (o) => {
      const { PolicyDocument } = await this.client.send(new GetRolePolicyCommand({ RoleName, PolicyName }), o);
      return statementsOf(decoded(PolicyDocument));
    });
    return unless(/NoSuchEntity/, reply);
  }

  async attach(RoleName: string, PolicyArn: string): Promise<void> {
    const command = new AttachRolePolicyCommand({ RoleName, PolicyArn });
    await this.call('iam:AttachRolePolicy', `IAM role ${RoleName}`, (o) => this.client.send(command, o));
  }

  async detach(RoleName: string, PolicyArn: string): Promise<void> {
    const command = new DetachRolePolicyCommand({ RoleName, PolicyArn });
    const reply = this.call('iam:DetachRolePolicy', `IAM role ${RoleName}`, (o) => this.client.send(command, o));
    await unless(/NoSuchEntity/, reply);
  }

  async attachmentQuota(): Promise<number | undefined> {
    const command = new GetAccountSummaryCommand();
    const reply = await this.call('iam:GetAccountSummary', 'AWS account', (o) => this.client.send(command, o));
    return reply.SummaryMap?.AttachedPoliciesPerRoleQuota;
  }

  /** The actions that IAM's simulator says a principal may not take on a resource. */
  async refusals(principalArn: string, { actions, resource, context = {} }: Attempt): Promise<Refusal[]> {
    const ContextEntries = Object.entries(context).map(([ContextKeyName, value]) => ({
      ContextKeyName,
      ContextKeyValues: [value],
      ContextKeyType: 'string' as const,
    }));
    const input = { PolicySourceArn: principalArn, ActionNames: actions, ResourceArns: [resource], ContextEntries };
    const results = await allPages(async (Marker) => {
      const page = await this.call('iam:SimulatePrincipalPolicy', principalArn, (o) =>
        this.client.send(new SimulatePrincipalPolicyCommand({ ...input, Marker }), o),
      );
      return [page.EvaluationResults, page.Marker];
    });
    // The simulator lacks a real request's context, so its word on SCPs is not final.
    return results
      .filter((result) => result.EvalDecision !== 'allowed')
      .filter((result) => result.OrganizationsDecisionDetail?.AllowedByOrganizations !== false)
      .map((result) => ({ action: result.EvalActionName ?? '', missingKeys: result.MissingContextValues ?? [] }));
  }
}

/** IAM returns policy documents URL-encoded. */
export function decoded(document = ''): string {
  return document.trimStart().startsWith('{') ? document : decodeURIComponent(document);
}
