// Parameter Store, as far as it is read: the public parameters of node images, and those that a test has put.
import { hashOf } from '../../karpenter/model/hashes.ts';
import { arnOf } from '../account.ts';
import { AwsError } from '../aws-error.ts';
import type { Caller } from '../iam.ts';
import { jsonReply, pageOf, type Reply } from '../query.ts';
import type { World } from '../world.ts';

interface Input {
  Name?: string;
  Names?: string[];
  Path?: string;
  Recursive?: boolean;
  MaxResults?: number;
  NextToken?: string;
}

const MOST_PARAMETERS = 10;

const invalid = (message: string): AwsError => new AwsError('ValidationException', message);

/** A public parameter belongs to no account. */
const arnOfParameter = ({ account }: World, name: string): string =>
  arnOf(/^\/aws(\/|$)/.test(name) ? { ...account, id: '' } : account, 'ssm', `parameter/${name.replace(/^\//, '')}`);

function viewOf(world: World, Name: string): object | undefined {
  const parameter = world.images.parameters().get(Name);
  return (
    parameter && {
      Name,
      Type: 'String',
      Value: parameter.value,
      Version: 1,
      LastModifiedDate: Date.parse(parameter.modifiedAt) / 1000,
      ARN: arnOfParameter(world, Name),
      DataType: 'text',
    }
  );
}

const READS: Record<string, (world: World, input: Input) => object> = {
  GetParameter(world, { Name = '' }) {
    const Parameter = viewOf(world, Name);
    if (!Parameter) throw new AwsError('ParameterNotFound', '');
    return { Parameter };
  },

  GetParameters(world, { Names = [] }) {
    if (Names.length < 1 || Names.length > MOST_PARAMETERS) {
      throw invalid(`Value at 'names' must have a length from 1 to ${MOST_PARAMETERS}`);
    }
    const names = [...new Set(Names)].sort();
    return {
      Parameters: names.flatMap((name) => viewOf(world, name) ?? []),
      InvalidParameters: names.filter((name) => !viewOf(world, name)),
    };
  },

  GetParametersByPath(world, { Path = '', Recursive, MaxResults = MOST_PARAMETERS, NextToken }) {
    if (!Path.startsWith('/')) throw invalid('The parameter name must begin with a forward slash "/".');
    if (MaxResults < 1 || MaxResults > MOST_PARAMETERS) {
      throw invalid(`Value '${MaxResults}' at 'maxResults' must be from 1 to ${MOST_PARAMETERS}`);
    }
    if (NextToken !== undefined && !/^\d+$/.test(NextToken)) {
      throw new AwsError('InvalidNextToken', 'The specified token is not valid.');
    }
    const folder = Path.replace(/\/?$/, '/');
    // SSM promises no order, so no caller may lean on one.
    const names = [...world.images.parameters().keys()]
      .filter((name) => name.startsWith(folder) && (Recursive || !name.includes('/', folder.length)))
      .map((name) => ({ name, place: hashOf(name) }))
      .sort((a, b) => (a.place < b.place ? -1 : 1));
    const { items, next } = pageOf(names, NextToken, Math.min(MaxResults, world.faults.pageSize));
    return { Parameters: items.map(({ name }) => viewOf(world, name)), NextToken: next };
  },
};

export function callSsm(world: World, caller: Caller, action: string, body: string): Promise<Reply> {
  const read = READS[action];
  if (!read) throw new AwsError('InvalidAction', `The sandbox does not serve ssm:${action}.`);
  const input: Input = JSON.parse(body);
  const resources = (input.Names ?? [input.Name ?? input.Path ?? '']).map((name) => arnOfParameter(world, name));
  return world.log.record({ service: 'ssm', action, resource: resources[0] ?? '*', caller: caller.name }, () => {
    for (const resource of resources) caller.authorize({ action: `ssm:${action}`, resource });
    return { result: jsonReply(200, read(world, input)), effective: false };
  });
}
