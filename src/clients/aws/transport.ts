import { readFile } from 'node:fs/promises';
import { rootCertificates } from 'node:tls';
import { NodeHttpHandler } from '@smithy/node-http-handler';
import { messageOf, Problem } from '../../api/problem.ts';
import { createAgents } from '../web.ts';

const CONNECT_TIMEOUT_MS = 10_000;
const REQUEST_TIMEOUT_MS = 30_000;

/** One pool of connections for all AWS clients. The SDK reads neither the proxy variables nor AWS_CA_BUNDLE itself. */
export async function createTransport(): Promise<NodeHttpHandler> {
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
