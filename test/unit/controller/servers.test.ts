import { expect, test } from '@jest/globals';
import { createMetrics } from '../../../src/operator/metrics.ts';
import { startServers } from '../../../src/operator/servers.ts';

function start(changes = {}) {
  const log = { info() {}, warn() {} };
  const ports = { healthPort: 0, metricsPort: 0, host: '127.0.0.1' };
  return startServers({ ...ports, metrics: createMetrics(), isReady: () => true, log, ...changes });
}

const get = (port: number, path: string) => fetch(`http://127.0.0.1:${port}${path}`);

test('serves health, readiness and metrics on the ports that it logs', async () => {
  let ready = false;
  let logged;
  const servers = await start({ isReady: () => ready, log: { info: (fields) => (logged = fields) } });
  try {
    const statusOf = async (path) => (await get(logged.healthPort, path)).status;
    expect(await Promise.all(['/healthz', '/readyz', '/metrics'].map(statusOf))).toEqual([200, 503, 404]);
    ready = true;
    expect(await statusOf('/readyz?verbose')).toBe(200);
    const metrics = await get(logged.metricsPort, '/metrics');
    expect(metrics.headers.get('content-type')).toContain('version=0.0.4');
    expect(await metrics.text()).toContain('workqueue_depth{');
  } finally {
    await servers.close();
  }
  await expect(get(servers.healthPort, '/healthz')).rejects.toThrow('fetch failed');
});

test('outlives a scrape that fails', async () => {
  const servers = await start({ metrics: { render: () => Promise.reject(new Error('broken')) } });
  const answers = [await get(servers.metricsPort, '/metrics'), await get(servers.healthPort, '/healthz')];
  await servers.close();
  expect(answers.map(({ status }) => status)).toEqual([500, 200]);
});

test('names the flag when a port is taken', async () => {
  const first = await start();
  await expect(start({ metricsPort: first.metricsPort }).finally(first.close)).rejects.toThrow(/--metrics-port/);
});
