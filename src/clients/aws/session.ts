import { readFile } from 'node:fs/promises';
import { rootCertificates } from 'node:tls';
import { CloudFormationClient } from '@aws-sdk/client-cloudformation';
import { EKSClient } from '@aws-sdk/client-eks';
import { IAMClient } from '@aws-sdk/client-iam';
import { SQSClient } from '@aws-sdk/client-sqs';
import { STSClient } from '@aws-sdk/client-sts';
import { NodeHttpHandler } from '@smithy/node-http-handler';
import { messageOf, Problem } from '../../api/problem.ts';
import { createAgents } from '../web.ts';
import { callWith } from './caller.ts';
import { ChangeSets } from './change-sets.ts';
import { Eks } from './eks.ts';
import { IamPolicies } from './iam-policies.ts';
import { IamRoles } from './iam-roles.ts';
import type { ImageClients, Images } from './images.ts';
import { Identities, Queues } from './lookups.ts';
import { Stacks } from './stacks.ts';

/** AWS in one region. Its calls end when the signal that it was opened with aborts. */
export interface AwsSession {
  identities: Identities;
  roles: IamRoles;
  policies: IamPolicies;
  stacks: Stacks;
  changeSets: ChangeSets;
  queues: Queues;
  /** Loaded on first use, since EC2's client is the SDK's largest. */
  images(): Promise<Images>;
  eks: Eks;
}

export type OpenSession = (signal: AbortSignal | undefined) => AwsSession;

/** The SDK backs off with jitter between these. A fault that outlasts them is left to the caller's requeue. */
const MAX_ATTEMPTS = 4;

export async function connect(region: string): Promise<OpenSession> {
  const shared = { region, maxAttempts: MAX_ATTEMPTS, requestHandler: await createTransport() };
  const sts = new STSClient(shared);
  const config = { ...shared, credentials: sts.config.credentials };
  const [iam, cloudFormation, eks] = [new IAMClient(config), new CloudFormationClient(config), new EKSClient(config)];
  const sqs = new SQSClient(config);
  let imageClients: ImageClients | undefined;
  return (signal) => {
    const call = callWith(signal);
    return {
      identities: new Identities({ sts, eks }, call),
      roles: new IamRoles(iam, call),
      policies: new IamPolicies(iam, call),
      stacks: new Stacks(cloudFormation, call),
      changeSets: new ChangeSets(cloudFormation, call),
      queues: new Queues(sqs, call),
      async images() {
        const { createImageClients, Images } = await import('./images.ts');
        imageClients ??= createImageClients(config);
        return new Images(imageClients, call);
      },
      eks: new Eks(eks, call),
    };
  };
}

export function configuredRegion(): Promise<string | undefined> {
  return new STSClient().config.region().catch(() => undefined);
}

const CONNECT_TIMEOUT_MS = 10_000;
const REQUEST_TIMEOUT_MS = 30_000;

/** One pool of connections for all AWS clients. The SDK reads neither the proxy variables nor AWS_CA_BUNDLE itself. */
async function createTransport(): Promise<NodeHttpHandler> {
  const agents = createAgents({ keepAlive: true, ca: await trustedCertificates() });
  return new NodeHttpHandler({
    connectionTimeout: CONNECT_TIMEOUT_MS,
    requestTimeout: REQUEST_TIMEOUT_MS,
    throwOnRequestTimeout: true,
    // The request's time-out ends with the headers; this one also covers a body that stalls.
    socketTimeout: REQUEST_TIMEOUT_MS,
    httpAgent: agents.http,
    httpsAgent: agents.https,
  });
}

async function trustedCertificates(): Promise<string[] | undefined> {
  const path = process.env.AWS_CA_BUNDLE;
  if (!path) return undefined;
  try {
    return [...rootCertificates, await readFile(path, 'utf8')];
  } catch (error) {
    const remedy = 'Point it at a PEM file, or unset it';
    throw new Problem({ code: 'AWSRequestFailed', object: 'AWS_CA_BUNDLE', cause: messageOf(error), remedy });
  }
}
