// The one endpoint that AWS clients see. It tells services apart by the scope of a request's signature.
import { createServer, type IncomingMessage, type Server } from 'node:http';
import { text } from 'node:stream/consumers';
import { AwsError } from './aws-error.ts';
import { isWrite } from './call-log.ts';
import type { CloudFormation } from './cloudformation/api.ts';
import type { Control } from './control.ts';
import type { Eks } from './eks/index.ts';
import type { Caller } from './iam.ts';
import { describeImages } from './images/describe-images.ts';
import { callSsm } from './images/ssm.ts';
import type { HttpRequest, Moto } from './moto.ts';
import { tagContext } from './policy.ts';
import { jsonReply, type Params, queryError, type Reply, tagsIn } from './query.ts';
import { callSimulator, SIMULATE } from './simulator.ts';
import { listQueues } from './sqs.ts';
import { callSts } from './sts.ts';
import type { World } from './world.ts';

export type Service = (caller: Caller, action: string, request: HttpRequest) => Promise<Reply>;

export interface Services {
  world: World;
  moto: Moto;
  eks: Eks;
  cloudFormation: CloudFormation;
  control: Control;
  /** By name. These answer in moto's place. */
  direct?: Record<string, Service>;
}

const CONTROL_PATH = '/_sandbox/';
/** moto loads each on its first call. Their calls are logged, but nobody's rights are checked. */
const LEFT_TO_MOTO = ['ec2', 'sqs'];
/** Services that speak JSON name these errors differently. */
const JSON_CODES: Record<string, string> = {
  AccessDenied: 'AccessDeniedException',
  ExpiredToken: 'ExpiredTokenException',
};

async function callControl(control: Control, { path, body }: HttpRequest): Promise<Reply> {
  try {
    const method = control[path.slice(CONTROL_PATH.length) as keyof Control] as (
      ...args: unknown[]
    ) => Promise<unknown>;
    return method
      ? jsonReply(200, await method(...JSON.parse(body || '[]')))
      : jsonReply(404, { message: `There is no ${path}.` });
  } catch (error) {
    return jsonReply(400, { message: (error as Error).message });
  }
}

function callIam(world: World, caller: Caller, action: string, params: Params): Promise<Reply> {
  if (action === SIMULATE) return callSimulator(world, caller, params);
  // Tags in a call that creates something take the right to tag it.
  const tagging = action.startsWith('Create') && tagsIn(params) ? action.replace('Create', 'iam:Tag') : undefined;
  const authorize: Caller['authorize'] = (request) => {
    caller.authorize(request);
    // Karpenter's policy lets it tag only profiles that have its tags, and AWS counts those of a new one.
    const own = params.InstanceProfileName ? tagContext('Resource', tagsIn(params)) : {};
    if (tagging) caller.authorize({ ...request, action: tagging, context: { ...request.context, ...own } });
  };
  return world.iam.call({ ...caller, authorize }, action, params);
}

async function callAws(services: Services, service: string, caller: Caller, request: HttpRequest): Promise<Reply> {
  const { world, eks, cloudFormation } = services;
  if (service === 'eks') return jsonReply(200, await eks.call(caller, request));
  const { Action, ...params } = Object.fromEntries(new URLSearchParams(request.body));
  const action = Action ?? request.headers['x-amz-target']?.split('.').at(-1) ?? '';
  if (service === 'iam') return callIam(world, caller, action, params);
  if (service === 'sts') return callSts(world, caller, action, params);
  if (service === 'cloudformation') return cloudFormation.call(caller, action, params);
  if (service === 'ssm') return callSsm(world, caller, action, request.body);
  if (action === 'DescribeImages') return describeImages(world, caller, params);
  if (action === 'ListQueues') return listQueues(world, services.moto, caller, request.body);
  const direct = services.direct?.[service];
  return direct ? direct(caller, action, request) : callMoto(services, { service, action, caller }, request);
}

function callMoto(
  { world, moto }: Services,
  { service, action, caller }: { service: string; action: string; caller: Caller },
  request: HttpRequest,
): Promise<Reply> {
  if (!LEFT_TO_MOTO.includes(service)) throw new AwsError('InvalidAction', `The sandbox does not serve ${service}.`);
  return world.log.record({ service, action, resource: '*', caller: caller.name }, async () => {
    const result = await moto.send(service, request);
    return { result, effective: isWrite(action) && result.status < 400 };
  });
}

async function answer(services: Services, incoming: IncomingMessage): Promise<Reply> {
  const { authorization = '', host, connection, ...headers } = incoming.headers as Params;
  const request = { method: incoming.method!, path: incoming.url!, headers, body: await text(incoming) };
  if (request.path.startsWith(CONTROL_PATH)) return callControl(services.control, request);
  // Only AssumeRoleWithWebIdentity comes unsigned.
  const [, key = '', service = 'sts'] = /Credential=([^/]*)\/\d+\/[^/]+\/([^/]+)\//.exec(authorization) ?? [];
  try {
    return await callAws(services, service, services.world.callers.withKey(key), request);
  } catch (thrown) {
    const error = thrown instanceof AwsError ? thrown : new AwsError('InternalFailure', String(thrown), 500);
    if (service !== 'eks' && !headers['x-amz-target']) return queryError(error);
    const code = JSON_CODES[error.code] ?? error.code;
    return jsonReply(error.status, { __type: code, message: error.message }, { 'x-amzn-errortype': code });
  }
}

export function createFront(services: Services): Server {
  return createServer({ keepAliveTimeout: 120_000 }, (incoming, outgoing) => {
    answer(services, incoming).then(
      ({ status, headers, body }) => outgoing.writeHead(status, headers).end(body),
      // The client went away in the middle of its request.
      () => outgoing.destroy(),
    );
  });
}
