import http from 'node:http';
import https from 'node:https';
import redirects from 'follow-redirects';

const MAX_REDIRECTS = 5;
const MAX_BODY_MIB = 4;

export interface WebOptions {
  /** With this the request is a POST, and follows no redirect. */
  json?: unknown;
  /** With these the request follows no redirect, since they may hold a token. */
  headers?: Record<string, string>;
  /** PEM certificates, in place of Node's own. */
  ca?: string;
  timeoutMs: number;
  signal?: AbortSignal;
}

export interface Answer {
  status: number;
  headers: http.IncomingHttpHeaders;
  body: Buffer;
}

class BadAnswer extends Error {
  readonly code: string;
  readonly isFinal: boolean;

  constructor(code: string, message: string, isFinal: boolean) {
    super(message);
    this.code = code;
    this.isFinal = isFinal;
  }
}

/** The server answered, and asking again would get the same answer. */
export function isRefusal(error: unknown): boolean {
  return error instanceof BadAnswer && error.isFinal;
}

/** Every connection that this process opens comes from these, which honour HTTPS_PROXY, HTTP_PROXY and NO_PROXY. */
export function createAgents(options: https.AgentOptions): { http: http.Agent; https: https.Agent } {
  const settings = { ...options, proxyEnv: process.env };
  return { http: new http.Agent(settings), https: new https.Agent(settings) };
}

/** One request to a server outside the cluster. */
export function send(url: URL, options: WebOptions): Promise<Buffer> {
  return exchange(url, options, (response) => bodyOf(successful(response)));
}

/** The same, for an API whose refusals are worth reading. */
export function ask(url: URL, options: WebOptions): Promise<Answer> {
  return exchange(url, options, async (response) => {
    return { status: response.statusCode ?? 0, headers: response.headers, body: await bodyOf(response) };
  });
}

async function exchange<T>(
  url: URL,
  { timeoutMs, signal, ...options }: WebOptions,
  read: (response: http.IncomingMessage) => Promise<T>,
): Promise<T> {
  const deadline = AbortSignal.timeout(timeoutMs);
  try {
    return await read(await request(url, options, AbortSignal.any([deadline, signal ?? deadline])));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ERR_FR_TOO_MANY_REDIRECTS') {
      throw new BadAnswer(
        'ELOOP',
        `the server answered with a redirect, such as 302, more than ${MAX_REDIRECTS} times`,
        true,
      );
    }
    throw deadline.aborted ? new BadAnswer('ETIMEDOUT', `no full answer came in ${timeoutMs / 1000} s`, false) : error;
  }
}

function request(
  url: URL,
  { json, ca, headers }: Pick<WebOptions, 'json' | 'ca' | 'headers'>,
  signal: AbortSignal,
): Promise<http.IncomingMessage> {
  const post = { method: 'POST', headers: { ...headers, 'content-type': 'application/json' }, followRedirects: false };
  const options = {
    agents: createAgents({ ca }),
    signal,
    maxRedirects: MAX_REDIRECTS,
    ...(headers && { headers, followRedirects: false }),
    ...(json !== undefined && post),
  };
  return new Promise((resolve, reject) => {
    const protocol = url.protocol === 'http:' ? redirects.http : redirects.https;
    protocol.request(url, options, resolve).on('error', reject).end(JSON.stringify(json));
    // A request that still waits for its proxy's answer does not report an abort.
    signal.addEventListener('abort', () => reject(new Error('the request was stopped')), { once: true });
  });
}

function successful(response: http.IncomingMessage): http.IncomingMessage {
  const { statusCode = 0 } = response;
  if (statusCode >= 300) {
    response.destroy();
    const message = `the server answered ${statusCode} ${http.STATUS_CODES[statusCode] ?? ''}`;
    throw new BadAnswer(`HTTP ${statusCode}`, message, statusCode < 500 && statusCode !== 429);
  }
  return response;
}

async function bodyOf(response: http.IncomingMessage): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > MAX_BODY_MIB * 2 ** 20) throw new BadAnswer('EFBIG', `the answer exceeds ${MAX_BODY_MIB} MiB`, true);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
