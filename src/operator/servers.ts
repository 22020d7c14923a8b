import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Logger } from 'pino';
import { prometheusContentType } from 'prom-client';
import { messageOf, Problem } from '../api/problem.ts';
import type { Metrics } from './metrics.ts';

export interface ServerOptions {
  /** 0 picks a free port. */
  healthPort: number;
  metricsPort: number;
  /** Unset means every address, which the kubelet's probes need. */
  host?: string;
  metrics: Pick<Metrics, 'render'>;
  /** A replica that waits for the Lease must be ready too, or a rolling update never ends. */
  isReady(): boolean;
  log: Pick<Logger, 'info' | 'warn'>;
}

export interface Servers {
  healthPort: number;
  metricsPort: number;
  close(): Promise<void>;
}

type Answer = [status: number, body: string, contentType?: string];
type Routes = Record<string, () => Answer | Promise<Answer>>;

interface Listener {
  port: number;
  close(): Promise<void>;
}

export async function startServers(options: ServerOptions): Promise<Servers> {
  const health = await listen('health', options, {
    '/healthz': () => [200, 'ok\n'],
    '/readyz': () => (options.isReady() ? [200, 'ok\n'] : [503, 'not ready\n']),
  });
  const metrics = await listen('metrics', options, {
    '/metrics': async () => [200, await options.metrics.render(), prometheusContentType],
  }).catch(async (error: unknown) => {
    await health.close();
    throw error;
  });
  const ports = { healthPort: health.port, metricsPort: metrics.port };
  options.log.info(ports, 'Serving health and metrics');
  return { ...ports, close: async () => void (await Promise.all([health.close(), metrics.close()])) };
}

async function listen(purpose: 'health' | 'metrics', options: ServerOptions, routes: Routes): Promise<Listener> {
  const answer = async (path: string): Promise<Answer> => {
    try {
      return (await new Map(Object.entries(routes)).get(path)?.()) ?? [404, 'not found\n'];
    } catch (error) {
      options.log.warn({ path, error: messageOf(error) }, 'Could not answer a request');
      return [500, 'internal error\n'];
    }
  };
  const server = createServer((request, response) => {
    void answer(request.url?.split('?')[0] ?? '').then(([status, body, contentType = 'text/plain']) => {
      response.writeHead(status, { 'content-type': contentType }).end(body);
    });
  });

  const port = options[`${purpose}Port`];
  try {
    await once(server.listen(port, options.host), 'listening');
  } catch (error) {
    const remedy = `Choose another with --${purpose}-port; 0 picks a free one`;
    throw new Problem({ code: 'PortUnavailable', object: `Port ${port}`, cause: messageOf(error), remedy });
  }
  return {
    port: (server.address() as AddressInfo).port,
    close: () => new Promise((resolve) => server.close(() => resolve()).closeAllConnections()),
  };
}
