import { z } from 'zod';
import { canonicalJson } from '../../lib/json.ts';
import { conditionsOf, globCovers, globsOverlap, implies, type Condition } from './conditions.ts';
import { listOf, statementSchema, type Place, type Statement } from './policy.ts';

/** One action on one resource pattern, under the conditions that Karpenter's requests meet. */
export const rightSchema = z.object({
  action: z.string(),
  resource: z.string(),
  condition: statementSchema.shape.Condition,
});

export type Right = z.infer<typeof rightSchema>;

/** Karpenter makes these itself, so they are in its own account. Subnets and the like may be shared from another. */
const OWN_RESOURCES = /:\*:(?=(fleet|instance|volume|network-interface|launch-template|spot-instances-request)\/)/;

/** Services that Karpenter calls in the cluster's own region. */
const REGIONAL_ACTION = /^(ec2|eks|sqs|ssm|arc-zonal-shift):/;

export function rightsOf(statements: readonly Statement[]): Right[] {
  return statements
    .filter((statement) => statement.Effect === 'Allow')
    .flatMap(({ Action, Resource, Condition: condition }) =>
      listOf(Action).flatMap((action) =>
        listOf(Resource).map((resource) => ({ action, resource, ...(condition && { condition }) })),
      ),
    );
}

/** Statements that grant these rights and no others. */
export function statementsGranting(rights: readonly Right[]): Statement[] {
  const byAction = Map.groupBy(rights, ({ action, condition }) => canonicalJson([action, condition]));
  const byScope = Map.groupBy(byAction.values(), (group) =>
    canonicalJson(group.map(({ resource, condition }) => [resource, condition])),
  );
  return [...byScope.values()].map((groups) => {
    const all = groups.flat();
    return {
      Effect: 'Allow',
      Action: actionsOf(all),
      Resource: [...new Set(all.map((right) => right.resource))],
      ...(all[0]?.condition && { Condition: all[0].condition }),
    };
  });
}

export function actionsOf(rights: readonly Right[]): string[] {
  return [...new Set(rights.map((right) => right.action))].sort();
}

/** The rights that no single Allow is sure to grant in full. */
export function notAllowed(rights: readonly Right[], held: readonly Statement[], place: Place): Right[] {
  return rights.filter((right) => !held.some((one) => one.Effect === 'Allow' && applies(one, right, place)));
}

/** The rights that a Deny is sure to refuse in full. One that refuses only some requests is left to the probe. */
export function denied(rights: readonly Right[], held: readonly Statement[], place: Place): Right[] {
  return rights.filter((right) => held.some((one) => one.Effect === 'Deny' && applies(one, right, place)));
}

/** The rights that a permissions boundary denies, or whose action it never allows. */
export function outsideBoundary(rights: readonly Right[], boundary: readonly Statement[], place: Place): Right[] {
  const refused = denied(rights, boundary, place);
  return rights.filter(
    (right) => refused.includes(right) || !boundary.some((one) => one.Effect === 'Allow' && namesAction(one, right)),
  );
}

/** The rights that `before` grants and `after` does not. */
export function lostBetween(
  rights: readonly Right[],
  before: readonly Statement[],
  after: readonly Statement[],
  place: Place,
): Right[] {
  const neverHeld = notAllowed(rights, before, place);
  return notAllowed(rights, after, place).filter((right) => !neverHeld.includes(right));
}

function applies(statement: Statement, right: Right, place: Place): boolean {
  if (!namesAction(statement, right)) return false;
  const resource = right.resource.replace(OWN_RESOURCES, `:${place.account}:`);
  if (!selects(statement.Resource, statement.NotResource, resource)) return false;
  const known = whatIsKnown(right, place);
  return conditionsOf(statement.Condition).every((condition) => implies(known, condition));
}

function namesAction({ Action, NotAction }: Statement, right: Right): boolean {
  const lower = (names: Statement['Action']): string[] | undefined =>
    names === undefined ? undefined : listOf(names).map((name) => name.toLowerCase());
  return selects(lower(Action), lower(NotAction), right.action.toLowerCase());
}

function selects(only: Statement['Action'], except: Statement['Action'], subject: string): boolean {
  if (except !== undefined) return !listOf(except).some((pattern) => globsOverlap(pattern, subject));
  return listOf(only).some((pattern) => globCovers(pattern, subject));
}

/** The right's own conditions, and what holds for every request that Karpenter makes here. */
function whatIsKnown(right: Right, place: Place): Condition[] {
  const ambient = conditionsOf({
    Bool: { 'aws:SecureTransport': true },
    StringEquals: {
      'aws:PrincipalAccount': place.account,
      ...(REGIONAL_ACTION.test(right.action) && { 'aws:RequestedRegion': place.region }),
    },
  });
  const own = conditionsOf(right.condition).map((condition) =>
    // Templates list EC2's name in China beside the usual one, which matters nowhere else.
    condition.key === 'iam:passedtoservice' && place.partition !== 'aws-cn'
      ? { ...condition, values: condition.values.filter((service) => !service.endsWith('.cn')) }
      : condition,
  );
  return [...own, ...ambient];
}

export interface HeldPolicy {
  /** Absent for an inline policy. */
  arn?: string;
  statements: Statement[];
}

export function statementsIn(policies: readonly HeldPolicy[]): Statement[] {
  return policies.flatMap((policy) => policy.statements);
}

/** Those of `candidates` that a role can give up together and keep `rights`. The earlier ones go first. */
export function dispensable(
  candidates: readonly string[],
  held: readonly HeldPolicy[],
  rights: readonly Right[],
  place: Place,
): string[] {
  const gone: string[] = [];
  for (const candidate of candidates) {
    const rest = held.filter(({ arn = '' }) => arn !== candidate && !gone.includes(arn));
    if (lostBetween(rights, statementsIn(held), statementsIn(rest), place).length === 0) gone.push(candidate);
  }
  return gone;
}
