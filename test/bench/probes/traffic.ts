// What the operator and its Helm read from the API server, counted in a relay between them.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { startProxy, type Exchange } from '../../faults/proxy.ts';
import { layoutOf } from '../../sandbox/layout.ts';
import type { Sandbox } from '../../support/sandbox.ts';

export interface Traffic {
  requests: number;
  /** The answers' bodies as they were sent, in bytes. */
  sent: number;
  /** The same, unpacked. */
  unpacked: number;
}

const nothing = (): Traffic => ({ requests: 0, sent: 0, unpacked: 0 });

/** Such as `list nodes (metadata)`. */
function labelOf({ method, url, headers }: Exchange): string {
  if (headers['user-agent'] !== 'karpenter-upgrade') return 'Helm';
  const path = url.pathname.replace(/^\/(api|apis\/[^/]+)\/[^/]+\/(namespaces\/[^/]+\/)?/, '');
  const [resource, name] = path.split('/');
  const read = url.searchParams.has('watch') ? 'watch' : name ? 'get' : 'list';
  const form = headers.accept?.includes('PartialObjectMetadata') ? ' (metadata)' : '';
  return `${method === 'GET' ? read : method.toLowerCase()} ${resource || path}${form}`;
}

export async function countTraffic(sandbox: Sandbox) {
  const byLabel = new Map<string, Traffic>();
  const key = readFileSync(join(layoutOf(sandbox.dir).run, 'pki', 'apiserver.key'), 'utf8');
  const relay = await startProxy({ url: sandbox.api.url, tls: { cert: sandbox.api.ca, key } }, async (exchange) => {
    const label = labelOf(exchange);
    const traffic = byLabel.get(label) ?? nothing();
    byLabel.set(label, traffic);
    traffic.requests += 1;
    const answer = await exchange.open();
    const isPacked = answer.headers['content-encoding'] === 'gzip';
    let tail = Buffer.alloc(0);
    answer.on('data', (chunk: Buffer) => {
      traffic.sent += chunk.length;
      if (isPacked) tail = Buffer.concat([tail, chunk.subarray(-4)]).subarray(-4);
      else traffic.unpacked += chunk.length;
    });
    exchange.response.writeHead(answer.statusCode!, answer.headers).flushHeaders();
    await pipeline(answer, exchange.response);
    // A gzip stream ends with the length of what it holds.
    if (isPacked) traffic.unpacked += tail.readUInt32LE();
  });
  const total = (): Traffic =>
    [...byLabel.values()].reduce(
      (sum, one) => ({
        requests: sum.requests + one.requests,
        sent: sum.sent + one.sent,
        unpacked: sum.unpacked + one.unpacked,
      }),
      nothing(),
    );
  const largest = (count: number) => [...byLabel].sort(([, a], [, b]) => b.unpacked - a.unpacked).slice(0, count);
  return { ...relay, total, largest };
}
