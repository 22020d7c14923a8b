import { z } from 'zod';

const strings = z.union([z.string(), z.array(z.string())]);
const scalar = z.union([z.string(), z.number(), z.boolean()]);

export const statementSchema = z.object({
  Sid: z.string().optional(),
  Effect: z.enum(['Allow', 'Deny']),
  Action: strings.optional(),
  NotAction: strings.optional(),
  Resource: strings.optional(),
  NotResource: strings.optional(),
  Condition: z.record(z.string(), z.record(z.string(), z.union([scalar, z.array(scalar)]))).optional(),
});

export type Statement = z.infer<typeof statementSchema>;

/** Where a cluster lives. */
export const placeSchema = z.object({ partition: z.string(), region: z.string(), account: z.string() });

export type Place = z.infer<typeof placeSchema>;

const documentSchema = z.object({ Statement: z.union([statementSchema, z.array(statementSchema)]) });

/** IAM takes one value wherever it takes a list. */
export function listOf<T>(value: T | T[] | undefined): T[] {
  if (value === undefined) return [];
  return Array.isArray(value) ? value : [value];
}

/** The statements of a policy document, given as JSON text or as data. */
export function statementsOf(document: unknown): Statement[] {
  return listOf(documentSchema.parse(typeof document === 'string' ? JSON.parse(document) : document).Statement);
}

export function documentOf(statements: readonly Statement[]): { Version: string; Statement: readonly Statement[] } {
  return { Version: '2012-10-17', Statement: statements };
}

/** The name at the end of an IAM ARN, past any path. A bare name is returned as it is. */
export function nameOf(arn: string): string {
  return arn.slice(arn.lastIndexOf('/') + 1);
}

export function iamArn({ partition, account }: Omit<Place, 'region'>, resource: string): string {
  return `arn:${partition}:iam::${account}:${resource}`;
}

/** IAM's limit for a managed policy. White space does not count. */
export const POLICY_SIZE_LIMIT = 6144;

export function policySize(statements: readonly Statement[]): number {
  return JSON.stringify(documentOf(statements)).length;
}

/** Policies that IAM accepts and that together grant the same. Sids are dropped only where that saves a policy. */
export function splitPolicy(statements: readonly Statement[]): Statement[][] {
  const named = pack(statements.flatMap(halveUntilItFits));
  const bare = pack(statements.map(({ Sid, ...rest }) => rest).flatMap(halveUntilItFits));
  return bare.length < named.length ? bare : named;
}

function pack(statements: readonly Statement[]): Statement[][] {
  const policies: Statement[][] = [];
  for (const statement of statements) {
    const roomy = policies.find((policy) => policySize([...policy, statement]) <= POLICY_SIZE_LIMIT);
    if (roomy) roomy.push(statement);
    else policies.push([statement]);
  }
  return policies;
}

function halveUntilItFits(statement: Statement): Statement[] {
  if (policySize([statement]) <= POLICY_SIZE_LIMIT) return [statement];
  const { Sid, ...rest } = statement;
  const field = listOf(rest.Resource).length > 1 ? 'Resource' : 'Action';
  const list = listOf(rest[field]);
  if (list.length < 2) throw new Error(`the statement for ${list.join()} is larger than a whole IAM policy may be`);
  const middle = Math.ceil(list.length / 2);
  return [list.slice(0, middle), list.slice(middle)].flatMap((half) => halveUntilItFits({ ...rest, [field]: half }));
}
