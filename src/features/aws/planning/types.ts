import type { Finding } from '../../../api/finding.ts';
import type { StackChange } from '../../../karpenter/iam/stack-changes.ts';
import type { AwsFacts } from '../../../observe/aws/facts.ts';
import type { RegisteredStep } from '../../catalogue.ts';
import type { RightsChange } from '../checks/templates.ts';

export interface AwsPlanInput {
  facts: AwsFacts;
  from: { version: string; template?: string | undefined };
  /** The release that a run under way started from. */
  origin?: { version: string; template: string } | undefined;
  hops: readonly { version: string; template: string }[];
  managedBy: 'Operator' | 'External';
}

export interface AwsHopPlan extends RightsChange {
  /** Runs before the hop's CRDs and controller. */
  attach: RegisteredStep[];
}

export interface AwsPlan {
  findings: Finding[];
  /** Has every hop of the input, even when a blocker leaves nothing to plan. */
  hops: Record<string, AwsHopPlan>;
  /** Runs once the last hop is verified. */
  finishing: RegisteredStep[];
  stackChanges: StackChange[];
}
