// EC2's form of the query protocol numbers the elements of a list from 1, as in Filter.1.Value.2.
import { randomUUID } from 'node:crypto';
import { AwsError } from './aws-error.ts';
import { type Params, type Reply, xmlReply } from './query.ts';

export type Tags = Record<string, string>;

/** The fields under a name. A field that is the name itself has the key ''. */
export function under(params: Params, name: string): Params {
  const inside = Object.entries(params).filter(([key]) => key === name || key.startsWith(`${name}.`));
  return Object.fromEntries(inside.map(([key, value]) => [key.slice(name.length + 1), value]));
}

export function listIn(params: Params, name: string): Params[] {
  const list = under(params, name);
  const positions = new Set(Object.keys(list).flatMap((key) => key.split('.')[0] || []));
  return [...positions].sort((a, b) => Number(a) - Number(b)).map((position) => under(list, position));
}

export const valuesIn = (params: Params, name: string): string[] => listIn(params, name).map((one) => one[''] ?? '');

export const tagsOf = (params: Params): Tags =>
  Object.fromEntries(listIn(params, 'Tag').map(({ Key = '', Value = '' }) => [Key, Value]));

/** Karpenter gives every resource of a call the same tags. */
export const creationTagsOf = (params: Params): Tags => tagsOf(listIn(params, 'TagSpecification')[0] ?? {});

export const tagSetOf = (tags: Tags): object[] => Object.entries(tags).map(([key, value]) => ({ key, value }));

/** Whether a resource passes a request's filters. `fields` holds what filters other than tags can ask for. */
export function passesFilters(params: Params, fields: Record<string, string>, tags: Tags = {}): boolean {
  return listIn(params, 'Filter').every((filter) => {
    const { Name = '' } = filter;
    const actual = Name === 'tag-key' ? Object.keys(tags) : [fields[Name] ?? tags[Name.replace(/^tag:/, '')]];
    return valuesIn(filter, 'Value').some((wanted) => actual.includes(wanted));
  });
}

/** A call's result, or its error, as EC2 words it. */
export async function ec2Reply(action: string, result: Promise<object>): Promise<Reply> {
  try {
    return xmlReply(200, { [`${action}Response`]: { requestId: randomUUID(), ...(await result) } }, 'item');
  } catch (error) {
    if (!(error instanceof AwsError)) throw error;
    const Code = { AccessDenied: 'UnauthorizedOperation', ExpiredToken: 'RequestExpired' }[error.code] ?? error.code;
    const Errors = { Error: { Code, Message: error.message } };
    return xmlReply(error.status, { Response: { Errors, RequestID: randomUUID() } });
  }
}
