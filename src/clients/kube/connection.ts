import { existsSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
// The package's index would bring in its whole generated API.
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { messageOf, Problem } from '../../api/problem.ts';
import { createAgents } from '../web.ts';

export interface KubeSettings {
  kubeconfig?: string;
  context?: string;
}

export interface RawRequest {
  method: string;
  path: string;
  headers: Record<string, string>;
  body?: string;
  signal: AbortSignal;
}

/** An authenticated way to the API server that keeps its connections open. */
export interface Connection {
  server: string;
  /** When a request last got no answer, by `performance.now()`. */
  unansweredAt?: number;
  send(request: RawRequest): Promise<http.IncomingMessage>;
}

export function connect(settings: KubeSettings): Connection {
  const config = loadConfig(settings);
  const { server, proxyUrl } = config.getCurrentCluster() ?? { server: '' };
  const transport = server.startsWith('http:') ? http : https;
  // client-node makes a new agent, and so a new TLS session, for each request. Only its credentials are used.
  const agent = createAgents({ keepAlive: true, maxSockets: 32 })[transport === http ? 'http' : 'https'];

  const sendOnce: Connection['send'] = async ({ method, path, headers, body, signal }) => {
    const options: https.RequestOptions = { method, headers: { ...headers }, signal };
    await authenticate(config, options);
    if (!proxyUrl) options.agent = agent;
    return new Promise((resolve, reject) => {
      transport
        .request(server.replace(/\/$/, '') + path, options, resolve)
        .on('error', reject)
        .end(body);
    });
  };

  return {
    server,
    async send(request) {
      const response = await sendOnce(request);
      if (response.statusCode !== 401 || !config.getCurrentUser()?.exec) return response;
      response.resume();
      // A token can be refused before it expires. Setting this policy is client-node's one way to forget it.
      config.setExecCredentialPluginPolicy(undefined);
      return sendOnce(request);
    },
  };
}

async function authenticate(config: KubeConfig, options: https.RequestOptions): Promise<void> {
  try {
    await config.applyToHTTPSOptions(options);
  } catch (error) {
    const cause = `Its credentials cannot be used (${firstLine(messageOf(error))})`;
    throw badConfig(`Context ${config.getCurrentContext()}`, cause, 'Sign in again, or choose another with --context');
  }
}

/** With no kubeconfig at all, client-node invents a context that points at localhost:8080. */
const INVENTED_CONTEXT = 'loaded-context';

function loadConfig({ kubeconfig, context }: KubeSettings): KubeConfig {
  const config = readConfig(kubeconfig);
  if (context) config.setCurrentContext(context);
  if (!context && config.getCurrentContext() === INVENTED_CONTEXT) {
    throw badConfig('kubeconfig', 'None was found', 'Set KUBECONFIG, or pass --kubeconfig');
  }
  if (!config.getCurrentCluster()) {
    const known = config.getContexts().map(({ name }) => name);
    const cause = `It has no context "${config.getCurrentContext() ?? ''}"`;
    throw badConfig('kubeconfig', cause, `Pass --context with one of: ${known.join(', ') || 'none is defined'}`);
  }
  return config;
}

export function contextsIn(kubeconfig: string | undefined): string[] {
  const config = readConfig(kubeconfig);
  const names = config.getCurrentContext() === INVENTED_CONTEXT ? [] : config.getContexts().map(({ name }) => name);
  if (names.length === 0) throw badConfig('kubeconfig', 'No context was found', 'Set KUBECONFIG, or pass --kubeconfig');
  return names;
}

function readConfig(file: string | undefined): KubeConfig {
  const object = `kubeconfig ${file ?? process.env.KUBECONFIG ?? ''}`.trim();
  if (file && !existsSync(file)) throw badConfig(object, 'There is no such file', 'Check the path');
  const config = new KubeConfig();
  try {
    if (file) config.loadFromFile(file);
    else config.loadFromDefault();
  } catch (error) {
    // A YAML error goes on to quote the file, which holds credentials.
    throw badConfig(object, `It cannot be read (${firstLine(messageOf(error))})`, 'Correct it, or pass --kubeconfig');
  }
  return config;
}

function firstLine(text: string): string {
  return text.trim().split('\n')[0] ?? '';
}

function badConfig(object: string, cause: string, remedy: string): Problem {
  return new Problem({ code: 'BadKubeconfig', object, cause, remedy });
}
