import { z } from 'zod';
import { isTransient, messageOf, Problem } from '../../api/problem.ts';

/** Sends one request, and turns its failure into a Problem that names the IAM action and the object. */
export type Call = <T>(
  action: string,
  object: string,
  send: (options: { abortSignal?: AbortSignal }) => Promise<T>,
) => Promise<T>;

/** Any command of the SDK, by the type of its reply. */
interface Command<Reply> {
  resolveMiddleware(...args: never[]): (args: never) => Promise<{ output: Reply }>;
}

type SdkClient = { send(command: unknown, options: { abortSignal?: AbortSignal }): Promise<unknown> };

/** One part of AWS's API, over the SDK client that serves it. */
export abstract class Service<Client> {
  protected readonly client: Client;
  protected readonly call: Call;

  constructor(client: Client, call: Call) {
    this.client = client;
    this.call = call;
  }

  protected send<Reply>(
    this: Service<SdkClient>,
    action: string,
    object: string,
    command: Command<Reply>,
  ): Promise<Reply> {
    return this.call(action, object, (options) => this.client.send(command, options) as Promise<Reply>);
  }
}

export function callWith(signal: AbortSignal | undefined): Call {
  return async (action, object, send) => {
    try {
      return await send({ abortSignal: signal });
    } catch (error) {
      signal?.throwIfAborted();
      throw new AwsFailure(error, action, object);
    }
  };
}

/** Reads pages until one has no token. A page may be short, or empty, and still not be the last. */
export async function allPages<T>(
  page: (token: string | undefined) => Promise<[items: T[] | undefined, next: string | undefined]>,
): Promise<T[]> {
  const all: T[] = [];
  let token: string | undefined;
  do {
    const [items = [], next] = await page(token);
    all.push(...items);
    token = next;
  } while (token);
  return all;
}

export function recordOf(tags: readonly { Key?: string; Value?: string }[] = []): Record<string, string> {
  return Object.fromEntries(tags.map(({ Key = '', Value = '' }) => [Key, Value]));
}

export function tagsOf(record: Readonly<Record<string, string>>): { Key: string; Value: string }[] {
  return Object.entries(record).map(([Key, Value]) => ({ Key, Value }));
}

const sdkError = z.object({
  name: z.string().default(''),
  Code: z.string().optional(),
  code: z.string().optional().catch(undefined),
  $metadata: z.object({ httpStatusCode: z.number().optional() }).optional(),
});

const NO_CREDENTIALS = /CredentialsProviderError|TokenProviderError/;
const BAD_CREDENTIALS =
  /ExpiredToken|InvalidClientTokenId|UnrecognizedClient|SignatureDoesNotMatch|InvalidIdentityToken|InvalidSignature/;
const DENIED = /AccessDenied|UnauthorizedOperation|NotAuthorized/;
const TRANSIENT = /Throttl|TooManyRequests|RequestLimitExceeded|ConcurrentModification|Timeout|IDPCommunicationError/;
const NETWORK = /\bE(CONN[A-Z]+|PIPE|TIMEDOUT|NOTFOUND|AI_AGAIN|(HOST|NET)UNREACH)\b|socket hang up/;
const UNTRUSTED = /self-signed certificate|unable to (verify|get)\b.* certificate/;

const ACCESS_DENIED = 'AWSAccessDenied';

/** A failed AWS call. */
export class AwsFailure extends Problem {
  /** AWS's own name for the error, such as `NoSuchEntity`. */
  readonly awsCode: string;

  constructor(error: unknown, action: string, object: string) {
    const { name, Code, code, $metadata } = sdkError.safeParse(error).data ?? { name: '' };
    const awsCode = Code ?? name;
    const said = messageOf(error).split('\n')[0]?.slice(0, 600) ?? '';
    super({ object, ...explain(action, said, `${awsCode} ${code ?? ''}`, $metadata?.httpStatusCode) });
    this.awsCode = awsCode;
  }
}

function mayPass(said: string, kind: string, status: number = 0): boolean {
  return TRANSIENT.test(kind) || NETWORK.test(`${kind} ${said}`) || status === 429 || status >= 500;
}

function explain(action: string, said: string, kind: string, status?: number): Omit<Problem['details'], 'object'> {
  if (mayPass(said, kind, status)) {
    const remedy = 'If this persists, check the route to AWS and any proxy';
    return { code: 'AWSUnavailable', cause: `${action} did not go through: ${said || kind}`, remedy, transient: true };
  }
  if (NO_CREDENTIALS.test(kind)) {
    const remedy = 'Give the operator a role by IRSA or Pod Identity; on a workstation, sign in or set AWS_PROFILE';
    return { code: ACCESS_DENIED, cause: 'no usable AWS credentials were found', remedy };
  }
  if (BAD_CREDENTIALS.test(kind)) {
    const remedy = 'Sign in again, and check that they belong to the partition of the region';
    return { code: ACCESS_DENIED, cause: 'the AWS credentials have expired or are not valid', remedy };
  }
  if (DENIED.test(kind)) {
    const remedy = 'Grant the policy that `karpenter-upgrade iam-policy` prints';
    return { code: ACCESS_DENIED, cause: `${action} was denied: ${said}`, remedy };
  }
  const remedy = UNTRUSTED.test(said)
    ? 'Set AWS_CA_BUNDLE to the CA that signs it'
    : 'Fix the cause that AWS names, then retry';
  return { code: 'AWSRequestFailed', cause: `${action} failed: ${said}`, remedy };
}

/** Resolves to undefined when AWS answers with a matching error code or message. */
export async function unless<T>(expected: RegExp, call: Promise<T>): Promise<T | undefined> {
  try {
    return await call;
  } catch (error) {
    const isAnswer = error instanceof AwsFailure && !isTransient(error) && error.details.code !== ACCESS_DENIED;
    if (isAnswer && expected.test(`${error.awsCode} ${error.details.cause}`)) return undefined;
    throw error;
  }
}
