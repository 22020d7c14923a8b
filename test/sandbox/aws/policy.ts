// IAM's rules for identity policies: an explicit Deny wins, and what no statement allows is denied.

type OneOrMany<T> = T | T[];
type Scalar = string | boolean | number;

export interface Statement {
  Sid?: string;
  Effect: string;
  Action?: OneOrMany<string>;
  NotAction?: OneOrMany<string>;
  Resource?: OneOrMany<string>;
  NotResource?: OneOrMany<string>;
  Principal?: '*' | Record<string, OneOrMany<string>>;
  Condition?: Record<string, Record<string, OneOrMany<Scalar>>>;
}

export interface PolicyDocument {
  Version?: string;
  Statement: OneOrMany<Statement>;
}

export type Context = Record<string, OneOrMany<string>>;

export interface AccessRequest {
  action: string;
  resource: string;
  context?: Context;
}

export type Decision = 'allowed' | 'explicitDeny' | 'implicitDeny';

type Comparison = (actual: string, wanted: string) => boolean;

const listOf = <T>(value: OneOrMany<T> | undefined): T[] => (value === undefined ? [] : ([value].flat() as T[]));

const like: Comparison = (actual, pattern) => {
  const source = pattern
    .replace(/[.+^${}()|[\]\\]/g, '\\$&')
    .replace(/\*+/g, '.*')
    .replaceAll('?', '.');
  return new RegExp(`^${source}$`, 's').test(actual);
};
const same: Comparison = (actual, wanted) => actual === wanted;
const sameIgnoringCase: Comparison = (actual, wanted) => actual.toLowerCase() === wanted.toLowerCase();

const COMPARISONS: Record<string, Comparison> = {
  StringEquals: same,
  StringEqualsIgnoreCase: sameIgnoringCase,
  StringLike: like,
  ArnEquals: like,
  ArnLike: like,
  Bool: sameIgnoringCase,
};

function conditionHolds(operator: string, wanted: string[], actual: string[]): boolean {
  if (operator === 'Null') return wanted.includes(String(actual.length === 0));
  const [, quantifier, name = '', ifExists] = /^(?:(ForAllValues|ForAnyValue):)?(.*?)(IfExists)?$/.exec(operator)!;
  const negated = name.includes('Not');
  const compare = COMPARISONS[name.replace('Not', '')];
  if (!compare) throw new Error(`The sandbox cannot evaluate the condition operator ${operator}.`);

  const matches = (value: string): boolean => wanted.some((one) => compare(value, one)) !== negated;
  if (quantifier === 'ForAllValues') return actual.every(matches);
  if (actual.length === 0) return Boolean(ifExists) || (negated && !quantifier);
  return actual.some(matches);
}

function conditionsHold({ Condition = {} }: Statement, context: Context): boolean {
  const values = new Map(Object.entries(context).map(([key, value]) => [key.toLowerCase(), listOf(value)]));
  return Object.entries(Condition).every(([operator, keys]) =>
    Object.entries(keys).every(([key, wanted]) =>
      conditionHolds(operator, listOf(wanted).map(String), values.get(key.toLowerCase()) ?? []),
    ),
  );
}

function concerns(statement: Statement, { action, resource }: AccessRequest): boolean {
  const namesAction = listOf(statement.Action ?? statement.NotAction).some((pattern) =>
    like(action.toLowerCase(), pattern.toLowerCase()),
  );
  const namesResource = listOf(statement.Resource ?? statement.NotResource).some((pattern) => like(resource, pattern));
  return namesAction === (statement.Action !== undefined) && namesResource === (statement.Resource !== undefined);
}

const statementsFor = (documents: PolicyDocument[], request: AccessRequest): Statement[] =>
  documents.flatMap(({ Statement }) => listOf(Statement)).filter((statement) => concerns(statement, request));

/** The keys that any statement asks about. IAM's simulator may name them all, whatever the action. */
export function conditionKeysOf(documents: PolicyDocument[]): string[] {
  const statements = documents.flatMap(({ Statement }) => listOf(Statement));
  const blocks = statements.flatMap(({ Condition = {} }) => Object.values(Condition));
  return [...new Set(blocks.flatMap(Object.keys))];
}

export function evaluate(documents: PolicyDocument[], request: AccessRequest): Decision {
  const applying = statementsFor(documents, request).filter((one) => conditionsHold(one, request.context ?? {}));
  if (applying.some(({ Effect }) => Effect === 'Deny')) return 'explicitDeny';
  return applying.length > 0 ? 'allowed' : 'implicitDeny';
}

/** Whether a role's trust policy lets a federated principal, given as the request's resource, assume it. */
export function trusts(trust: PolicyDocument, request: AccessRequest): boolean {
  const Statement = listOf(trust.Statement).map(({ Principal, ...rest }) => ({
    ...rest,
    Resource: Principal === '*' ? '*' : listOf(Principal?.Federated),
  }));
  return evaluate([{ Statement }], request) === 'allowed';
}

/** The condition keys that a set of tags gives. */
export function tagContext(side: 'Request' | 'Resource', tags: Record<string, string> = {}): Context {
  const context: Context = Object.fromEntries(
    Object.entries(tags).map(([key, value]) => [`aws:${side}Tag/${key}`, value]),
  );
  return side === 'Request' ? { ...context, 'aws:TagKeys': Object.keys(tags) } : context;
}
