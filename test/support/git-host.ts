// A Git host on loopback. Git's own server holds one repository; the API of pull requests is an imitation.
import { spawn } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { join } from 'node:path';
import { buffer, text } from 'node:stream/consumers';
import { outputOf } from '../sandbox/programs.ts';
import { writeFiles, type Files } from './checkouts.ts';
import { startWebServer } from './loopback.ts';
import type { Status as Json } from './upgrade.ts';

export const TOKEN = 'token-of-the-test';

export interface Pull {
  head: string;
  base: string;
  title: string;
  body: string;
  state: 'open' | 'closed' | 'merged';
}

/** Nothing of the developer's own Git configuration, proxy or tokens. */
export function gitEnvironment(home: string) {
  const identity = ['AUTHOR', 'COMMITTER'].flatMap((role) => [
    [`GIT_${role}_NAME`, 'test'],
    [`GIT_${role}_EMAIL`, 'test@example.com'],
  ]);
  const own = { PATH: process.env.PATH!, HOME: home, GIT_CONFIG_NOSYSTEM: '1', GIT_TERMINAL_PROMPT: '0' };
  return { ...own, ...Object.fromEntries(identity) } as Record<string, string>;
}

/** A new checkout with these files, pushed as `main`. */
export async function pushedCheckout(dir: string, url: string, files: Files, env: Record<string, string>) {
  const git = async (...args: string[]) => (await outputOf('git', args, { env, cwd: dir })).trim();
  const commit = async (changed: Files, ...flags: string[]) => {
    writeFiles(dir, changed);
    await git('add', '--all');
    await git('commit', '--message=Change', ...flags);
  };
  mkdirSync(dir, { recursive: true });
  await git('init', '--initial-branch=main');
  await git('remote', 'add', 'origin', url);
  await commit(files);
  await git('push', 'origin', 'main');
  return { dir, git, commit };
}

const asGitHub = ({ state }: Pull, url: string) => ({
  html_url: url,
  state: state === 'open' ? state : 'closed',
  merged_at: state === 'merged' ? '2026-01-01T00:00:00Z' : null,
});
const asGitLab = ({ state }: Pull, url: string) => ({ web_url: url, state: state === 'open' ? 'opened' : state });

export async function startGitHost(kind: 'github' | 'gitlab', root: string, files: Files) {
  const project = kind === 'github' ? 'team/platform' : 'team/clusters/platform';
  const path =
    kind === 'github'
      ? `/api/v3/repos/${project}/pulls`
      : `/api/v4/projects/${encodeURIComponent(project)}/merge_requests`;
  const env = gitEnvironment(root);
  const bare = join(root, `${project}.git`);
  const pulls: Pull[] = [];
  const requests: { method: string; url: URL; body: Json }[] = [];
  /** The next answers of the API, in place of its own. With `after`, the request is carried out first. */
  const faults: { method: string; status: number; after?: boolean; headers?: object }[] = [];

  const shown = (pull: Pull) => (kind === 'github' ? asGitHub : asGitLab)(pull, `${origin}/${pulls.indexOf(pull) + 1}`);

  function answer(method: string, url: URL, body: Json): [number, object] {
    if (url.pathname !== path) return [404, { message: 'Not Found' }];
    if (method === 'POST') {
      const { head = body.source_branch, base = body.target_branch, title } = body;
      pulls.push({ head, base, title, body: body.body ?? body.description, state: 'open' });
      return [201, shown(pulls.at(-1)!)];
    }
    const query = Object.fromEntries(url.searchParams);
    const head = kind === 'github' ? /^team:(.+)/.exec(query.head)?.[1] : query.source_branch;
    const isAsked = (pull: Pull) =>
      pull.head === (head ?? pull.head) && (query.state === 'all' || pull.state === 'open');
    return [200, pulls.filter(isAsked).toReversed().map(shown)];
  }

  async function serveApi(request: IncomingMessage, response: ServerResponse, url: URL) {
    const [method, body] = [request.method!, JSON.parse((await text(request)) || 'null')];
    const { authorization } = request.headers;
    requests.push({ method, url, body });
    if (authorization !== `Bearer ${TOKEN}`)
      return response.writeHead(401).end(JSON.stringify({ message: `Bad credentials: ${authorization}` }));
    const fault = faults[0]?.method === method ? faults.shift() : undefined;
    const [status, result] = fault && !fault.after ? [0, {}] : answer(method, url, body);
    response.writeHead(fault?.status ?? status, { ...fault?.headers }).end(JSON.stringify(fault ? {} : result));
  }

  async function serveGit(request: IncomingMessage, response: ServerResponse, url: URL) {
    const variables = {
      ...{ GIT_PROJECT_ROOT: root, GIT_HTTP_EXPORT_ALL: '1', REMOTE_USER: 'test', PATH_INFO: url.pathname },
      ...{ REQUEST_METHOD: request.method, QUERY_STRING: url.search.slice(1) },
      ...{ CONTENT_TYPE: request.headers['content-type'], HTTP_CONTENT_ENCODING: request.headers['content-encoding'] },
    };
    const backend = spawn('git', ['http-backend'], { env: { ...env, ...variables } });
    request.pipe(backend.stdin).on('error', () => {});
    const output = await buffer(backend.stdout);
    const end = output.indexOf('\r\n\r\n');
    const lines = output.subarray(0, end).toString().split('\r\n');
    const { Status = '200', ...headers } = Object.fromEntries(lines.map((line) => line.split(': ')));
    response.writeHead(parseInt(Status), headers).end(output.subarray(end + 4));
  }

  const server = await startWebServer((request, response) => {
    const url = new URL(request.url!, origin);
    void (url.pathname.startsWith('/api/') ? serveApi : serveGit)(request, response, url);
  });
  const origin = `http://127.0.0.1:${server.port}`;
  await outputOf('git', ['init', '--bare', '--initial-branch=main', bare], { env });
  const url = `${origin}/${project}.git`;
  return {
    ...{ url, bare, pulls, requests, faults, stop: server.stop },
    env: { ...env, [`${kind.toUpperCase()}_TOKEN`]: TOKEN },
    checkout: await pushedCheckout(join(root, 'checkout'), url, files, env),
    git: async (...args: string[]) => (await outputOf('git', args, { env, cwd: bare })).trim(),
  };
}

export const APPLICATION = `apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: karpenter
spec:
  project: default
  destination:
    name: in-cluster
    namespace: karpenter
  source:
    repoURL: public.ecr.aws/karpenter
    chart: karpenter
    targetRevision: 1.5.8
    helm:
      valuesObject:
        settings:
          clusterName: demo
`;
