import { findingKind, type Finding } from '../../../api/finding.ts';
import { freePolicyName } from '../../../karpenter/iam/names.ts';
import { iamArn, splitPolicy, type Statement } from '../../../karpenter/iam/policy.ts';
import { statementsIn, type HeldPolicy } from '../../../karpenter/iam/rights.ts';
import { sameJson } from '../../../lib/json.ts';
import type { AwsFacts, RoleFacts } from '../../../observe/aws/facts.ts';
import type { OnRole } from '../role.ts';

export const attachmentLimit = findingKind(
  'AttachmentLimit',
  'Blocker',
  "At some point of the run, Karpenter's role would need more managed policies than the account allows.",
);

type ManagedPolicy = Required<HeldPolicy>;

/** The controller's role as it will be after the steps planned so far. */
export class RoleForecast {
  readonly on: OnRole;
  readonly facts: RoleFacts;
  held: HeldPolicy[];
  /** Ours, from this run or an earlier one, in the order in which to try to remove them. */
  temporary: ManagedPolicy[];
  /** The most managed policies that the role has had at once. */
  peak: number;
  private readonly takenNames: string[];

  constructor(on: OnRole, role: RoleFacts, { leftovers, takenPolicyNames }: AwsFacts) {
    this.on = on;
    this.facts = role;
    this.held = role.policies;
    this.temporary = leftovers.map(({ arn, statements }) => ({ arn, statements }));
    this.peak = 0;
    this.takenNames = [...takenPolicyNames, ...leftovers.map((policy) => policy.name)];
  }

  get statements(): Statement[] {
    return statementsIn(this.held);
  }

  /** Of the role and the policies that it has now. */
  get names(): string[] {
    return [this.facts, ...this.facts.policies].map(({ name }) => name);
  }

  get attachedArns(): string[] {
    return this.held.flatMap((policy) => policy.arn ?? []);
  }

  attach(policies: readonly ManagedPolicy[]): void {
    if (policies.length === 0) return;
    this.detach(policies.map((policy) => policy.arn));
    this.held = [...this.held, ...policies];
    this.peak = Math.max(this.peak, this.attachedArns.length);
  }

  detach(arns: readonly string[]): void {
    this.held = this.held.filter(({ arn = '' }) => !arns.includes(arn));
  }

  removeTemporary(arns: readonly string[]): void {
    this.detach(arns);
    this.temporary = this.temporary.filter(({ arn }) => !arns.includes(arn));
  }

  /** A policy is never edited: one with the same content is used again, and other content gets another name. */
  attachTemporary(version: string, needed: readonly Statement[]): ManagedPolicy[] {
    const policies = splitPolicy(needed).map(
      (statements) =>
        this.temporary.find((policy) => sameJson(policy.statements, statements)) ?? {
          arn: this.newArn(version),
          statements,
        },
    );
    this.temporary = [...this.temporary.filter((policy) => !policies.includes(policy)), ...policies];
    this.attach(policies);
    return policies;
  }

  private newArn(version: string): string {
    const name = freePolicyName(this.on.clusterName, version, this.takenNames);
    this.takenNames.push(name);
    return iamArn(this.on.place, `policy/${name}`);
  }
}

export function checkAttachments({ peak, facts: { name, attachmentQuota } }: RoleForecast): Finding[] {
  return attachmentLimit.foundIf(peak > attachmentQuota, {
    message: `IAM role ${name} would need ${peak} managed policies at once, and the account allows ${attachmentQuota}.`,
    remedy: `Detach ${peak - attachmentQuota} of its other policies or make them inline, or raise the IAM quota "Managed policies per role" in Service Quotas.`,
  });
}
