import { counted, findingKind, type Finding } from '../../../api/finding.ts';
import { actionsBeyond, essentialRights, remembersRefusals } from '../../../karpenter/iam/needs.ts';
import type { Statement } from '../../../karpenter/iam/policy.ts';
import { actionsOf, denied, notAllowed, outsideBoundary, rightsOf, type Right } from '../../../karpenter/iam/rights.ts';
import type { StackChange } from '../../../karpenter/iam/stack-changes.ts';
import { moduleAdvice } from '../../../karpenter/iam/terraform-module.ts';
import { eraOf, minorOf } from '../../../karpenter/releases.ts';
import type { JsonObject } from '../../../lib/json.ts';
import type { AwsFacts } from '../../../observe/aws/facts.ts';
import type { RegisteredStep } from '../../catalogue.ts';
import { awaitRights } from '../await-rights.ts';
import type { ReleaseNeeds, RightsChange } from '../checks/templates.ts';
import { attachTemporaryPolicy } from '../policies.ts';
import type { RoleForecast } from './role-forecast.ts';

export const rightsDenied = findingKind(
  'RightsDenied',
  'Risk',
  "A Deny or a permissions boundary on Karpenter's role refuses a right that the release needs. No Allow overrides that.",
);
export const rightsMissing = findingKind(
  'RightsMissing',
  'Warning',
  "Another owner manages Karpenter's role, and the run will wait until that owner grants the rights named.",
);

export interface AwsPlanInput {
  facts: AwsFacts;
  from: { version: string; template?: string | undefined };
  /** The release that a run under way started from. */
  origin?: { version: string; template: string } | undefined;
  hops: readonly { version: string; template: string; values?: JsonObject }[];
  managedBy: 'Operator' | 'External';
}

interface AwsHopPlan extends RightsChange {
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
  /** What differs between the two releases' templates, where the run has no stack to update. */
  templateChanges?: StackChange[];
}

export interface Hop {
  earlier: { version: string; needed?: Statement[] };
  release: ReleaseNeeds;
}

type Grant = Pick<AwsHopPlan, 'attach'> & { findings: Finding[] };

/** `tags` go on the temporary policy; without them the role is another owner's. */
export function planHop(role: RoleForecast, hop: Hop, tags: Record<string, string> | undefined): AwsHopPlan & Grant {
  const { earlier, release } = hop;
  // Rights never change within a minor, and the running controller shows that the role will do. The release that runs
  // both APIs shows less: it may have had only Provisioners, and only their rights.
  if (minorOf(earlier.version) === minorOf(release.version) && eraOf(release.version) !== 'alpha+beta') {
    return { attach: [], findings: [], rightsAdded: [], rightsRemoved: [] };
  }
  return {
    rightsAdded: actionsBeyond(release.needed, role.statements, role.on.place),
    rightsRemoved: actionsBeyond(earlier.needed ?? [], release.needed, role.on.place),
    ...(tags ? grant(role, hop, tags) : askOwner(role, hop)),
  };
}

function grant(role: RoleForecast, { earlier, release }: Hop, tags: Record<string, string>): Grant {
  const { version, needed } = release;
  const refused = actionsOf(refusals(role, essentialRights(release)));
  const findings = rightsDenied.foundIf(refused.length > 0, {
    hop: version,
    message: `A Deny or the permissions boundary of IAM role ${role.on.role} refuses ${counted('action', refused)} that Karpenter ${version} needs.`,
    remedy: 'Take them out of the Deny, or allow them in the boundary.',
  });
  if (notAllowed(essentialRights(release), role.statements, role.on.place).length === 0)
    return { attach: [], findings };
  const earlierRights = rightsHeld(role, rightsOf(earlier.needed ?? needed));
  const policies = role.attachTemporary(version, needed);
  const args = { ...role.on, policies, awaitPropagation: remembersRefusals(version), earlierRights, tags };
  return { attach: [attachTemporaryPolicy.plan(version, args)], findings };
}

function rightsHeld(role: RoleForecast, rights: Right[]): Right[] {
  const lacking = notAllowed(rights, role.statements, role.on.place);
  return rights.filter((right) => !lacking.includes(right));
}

function refusals(role: RoleForecast, rights: readonly Right[]): Right[] {
  const { boundary } = role.facts;
  const bounded = boundary ? outsideBoundary(rights, boundary, role.on.place) : [];
  return [...denied(rights, role.statements, role.on.place), ...bounded];
}

/** The step is planned even when nothing is missing, since the owner may change the role before the hop starts. */
function askOwner(role: RoleForecast, { earlier, release }: Hop): Grant {
  const { version, needed } = release;
  const running = { version: earlier.version, rights: rightsHeld(role, essentialRights(earlier)) };
  const rights = essentialRights(release);
  const lacking = actionsOf([...notAllowed(rights, role.statements, role.on.place), ...refusals(role, rights)]);
  role.held = [...role.held, { statements: needed }];
  const awaitPropagation = lacking.length > 0 && remembersRefusals(version);
  const attach = [awaitRights.plan(version, { ...role.on, version, rights, running, awaitPropagation })];
  const findings = rightsMissing.foundIf(lacking.length > 0, {
    hop: version,
    message: `IAM role ${role.on.role} lacks, in whole or in part, ${counted('action', lacking)} that Karpenter ${version} needs.`,
    remedy: [
      'When the run waits, `karpenter-upgrade status --changes` prints the policy to add. Keep the present policies until the run ends.',
      ...moduleAdvice(role.names, { running: earlier.version, next: version }),
    ].join(' '),
  });
  return { attach, findings };
}
