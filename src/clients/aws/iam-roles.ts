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
import { allPages, Service, unless } from './caller.ts';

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
    const reply = this.send('iam:GetRole', `IAM role ${RoleName}`, new GetRoleCommand({ RoleName }));
    const role = (await unless(/NoSuchEntity/, reply))?.Role;
    if (!role?.Arn) return undefined;
    const trustPolicy = decoded(role.AssumeRolePolicyDocument);
    return { arn: role.Arn, trustPolicy, boundaryArn: role.PermissionsBoundary?.PermissionsBoundaryArn };
  }

  /** The ARN of the role that an instance profile holds. */
  async ofProfile(InstanceProfileName: string): Promise<string | undefined> {
    const command = new GetInstanceProfileCommand({ InstanceProfileName });
    const reply = this.send('iam:GetInstanceProfile', `Instance profile ${InstanceProfileName}`, command);
    return (await unless(/NoSuchEntity/, reply))?.InstanceProfile?.Roles?.[0]?.Arn;
  }

  attachedArns(RoleName: string): Promise<string[]> {
    return allPages(async (Marker) => {
      const command = new ListAttachedRolePoliciesCommand({ RoleName, Marker });
      const page = await this.send('iam:ListAttachedRolePolicies', `IAM role ${RoleName}`, command);
      return [page.AttachedPolicies?.flatMap((policy) => policy.PolicyArn ?? []), page.Marker];
    });
  }

  inlineNames(RoleName: string): Promise<string[]> {
    return allPages(async (Marker) => {
      const command = new ListRolePoliciesCommand({ RoleName, Marker });
      const page = await this.send('iam:ListRolePolicies', `IAM role ${RoleName}`, command);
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
    await this.send('iam:AttachRolePolicy', `IAM role ${RoleName}`, command);
  }

  async detach(RoleName: string, PolicyArn: string): Promise<void> {
    const command = new DetachRolePolicyCommand({ RoleName, PolicyArn });
    await unless(/NoSuchEntity/, this.send('iam:DetachRolePolicy', `IAM role ${RoleName}`, command));
  }

  async attachmentQuota(): Promise<number | undefined> {
    const reply = await this.send('iam:GetAccountSummary', 'AWS account', new GetAccountSummaryCommand());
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
      const command = new SimulatePrincipalPolicyCommand({ ...input, Marker });
      const page = await this.send('iam:SimulatePrincipalPolicy', principalArn, command);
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
