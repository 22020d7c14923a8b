import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { startWebServer, type Certificate } from './loopback.ts';

/** Serves the charts of a mirror, and `more` by their names and versions, as a Helm repository. */
export async function startChartRepository(
  mirror: string,
  more: Record<string, Record<string, string>> = {},
  tls?: Certificate,
) {
  const inMirror = (name: string) =>
    Object.fromEntries(
      readdirSync(mirror)
        .map((version) => [version, join(mirror, version, `${name}.tgz`)])
        .filter(([, file]) => existsSync(file)),
    );
  const charts: typeof more = { karpenter: inMirror('karpenter'), 'karpenter-crd': inMirror('karpenter-crd'), ...more };
  const entriesOf = (name: string) =>
    Object.keys(charts[name]).map((version) => ({
      ...{ apiVersion: 'v2', name, version },
      urls: [`${url}/${name}/${version}/${name}-${version}.tgz`],
    }));
  const { port, stop } = await startWebServer((request, response) => {
    const [, name, version] = request.url!.split('/');
    const entries = Object.fromEntries(Object.keys(charts).map((chart) => [chart, entriesOf(chart)]));
    if (name === 'index.yaml') return response.end(stringify({ apiVersion: 'v1', entries }));
    const file = charts[name]?.[version];
    return file ? response.end(readFileSync(file)) : response.writeHead(404).end();
  }, tls);
  const url = `${tls ? 'https' : 'http'}://127.0.0.1:${port}`;
  return { url, charts, stop };
}
