import { STATUS_CODES } from 'node:http';
import pRetry from 'p-retry';
import { z } from 'zod';
import { isTransient, messageOf, Problem } from '../../api/problem.ts';
import { parsedJson } from '../../karpenter/values/tree.ts';
import { ask, type Answer } from '../web.ts';
import { GIT_HOSTS } from './apis.ts';
import type { Branches, Call, HostApi, HostKind, NewPullRequest, PullRequest } from './apis.ts';

export interface HostSettings {
  /** The Git remote's address. It may hold a password. */
  remoteUrl: string;
  kind?: HostKind;
  apiUrl?: string;
  env: NodeJS.ProcessEnv;
}

const TIMEOUT_MS = 30_000;

/** Finds and opens the pull requests of one repository. It never merges, closes or reopens one. */
export class GitHost {
  private readonly api: HostApi;
  private readonly address: URL;
  private readonly project: string[];
  private readonly token: string;

  constructor({ remoteUrl, kind, apiUrl, env }: HostSettings) {
    const remote = siteOf(remoteUrl);
    this.api = kind ? GIT_HOSTS[kind] : publicHostOf(remote.hostname);
    this.address = addressOf(apiUrl ?? this.api.sites[remote.hostname] ?? remote.origin + this.api.apiPath);
    // A server below a path has that path before both its API and its repositories.
    const above = this.address.pathname.replace(/api\/v\d\/$/, '');
    const path = remote.pathname.startsWith(above) ? remote.pathname.slice(above.length) : remote.pathname;
    this.project = path
      .replace(/(\.git)?\/*$/, '')
      .split('/')
      .filter(Boolean)
      .map(decodeURIComponent);
    this.token = tokenOf(this.api, env);
  }

  /** An open one if there is any, and otherwise the newest. */
  async find(branches: Branches): Promise<PullRequest | undefined> {
    const call = this.api.find(this.project, branches);
    const options = { retries: 2, shouldRetry: ({ error }: { error: Error }) => isTransient(error) };
    const all = await pRetry(() => this.call(call), options);
    return all.find(({ state }) => state === 'open') ?? all[0];
  }

  /** A request that fails may have worked, or lost to a rival's. So it is looked for, and never sent again. */
  async open(request: NewPullRequest): Promise<PullRequest> {
    try {
      return (await this.call(this.api.open(this.project, request)))[0] as PullRequest;
    } catch (error) {
      const found = await this.find(request).catch(() => undefined);
      if (found) return found;
      throw error;
    }
  }

  private async call({ path, query, json, mayBeMissing }: Call): Promise<PullRequest[]> {
    const url = new URL(path, this.address);
    url.search = new URLSearchParams(query).toString();
    const headers = { accept: 'application/json', 'user-agent': 'karpenter-upgrade', ...this.api.headers(this.token) };
    const answer = await ask(url, { headers, json, timeoutMs: TIMEOUT_MS }).catch((error: unknown) => {
      const remedy = "Check the network and HTTPS_PROXY. For a company's own certificate, set NODE_EXTRA_CA_CERTS";
      throw this.problem(`It cannot be reached: ${messageOf(error)}`, remedy, true);
    });
    if (answer.status === 404 && mayBeMissing) return [];
    if (answer.status >= 300) throw this.refusal(answer);
    const parsed = z.array(this.api.answer).safeParse([parsedJson(answer.body.toString())].flat());
    if (parsed.success) return parsed.data;
    throw this.problem(`Its answer is not that of ${this.api.title}'s API`, 'Check --git-host and --api-url');
  }

  private refusal({ status, headers, body }: Answer): Problem {
    const said = z.looseObject({}).safeParse(parsedJson(body.toString())).data ?? {};
    const words = [said.message, said.errors, said.error, said.error_description].filter(Boolean);
    const text = words.map((one) => (typeof one === 'string' ? one : JSON.stringify(one))).join(' ');
    const cause = [`It answered ${status} ${STATUS_CODES[status] ?? ''}`, text].filter(Boolean).join(': ');
    // GitHub gives 403 for a rate limit too.
    const isLimited = status === 429 || 'retry-after' in headers || headers['x-ratelimit-remaining'] === '0';
    if (isLimited || status >= 500) return this.problem(cause, 'Run the command again later', true);
    if (status < 400) return this.problem(cause, "If the repository has moved, correct the remote's address");
    const { tokenVariables, rights } = this.api;
    return this.problem(cause, `Check that the token in ${tokenVariables.join(' or ')} has ${rights} there`);
  }

  private problem(cause: string, remedy: string, transient = false): Problem {
    const object = `${this.api.title} at ${this.address.host}, repository ${this.project.join('/')}`;
    const safe = cause.replaceAll(this.token, '***').slice(0, 500);
    return new Problem({ code: 'GitHostFailed', object, cause: safe, remedy, transient });
  }
}

/** The web address of a remote. The port of SSH is not that of the API. */
function siteOf(remoteUrl: string): URL {
  const [, host, path] = /^(?:[^@/]+@)?([^:/]{2,}):(?!\/\/)(.+)$/.exec(remoteUrl) ?? [];
  const url = URL.parse(host ? `ssh://${host}/${path}` : remoteUrl);
  if (url && /^https?:$/.test(url.protocol)) return url;
  if (url?.hostname) return new URL(`https://${url.hostname}${url.pathname}`);
  throw invalid('The remote', 'It is a folder, and not on a Git host', 'Name another with --remote');
}

/** A name that only looks like a host's is not enough to be sent its token. */
function publicHostOf(hostname: string): HostApi {
  const found = Object.values(GIT_HOSTS).find(({ sites }) => Object.hasOwn(sites, hostname));
  if (found) return found;
  const remedy = `Pass --git-host with one of ${Object.keys(GIT_HOSTS).join(', ')}. For any other, run \`edit\` without --pull-request, and commit the result`;
  throw invalid(`The remote on ${hostname}`, 'It is not known what that host runs', remedy);
}

function addressOf(text: string): URL {
  const url = URL.parse(text.replace(/\/*$/, '/'));
  if (url && /^https?:$/.test(url.protocol)) return url;
  throw invalid('--api-url', 'It is not a web address', 'Give one such as https://git.example.com/api/v4');
}

function tokenOf({ title, tokenVariables, rights }: HostApi, env: NodeJS.ProcessEnv): string {
  const token = tokenVariables.map((name) => env[name]?.trim()).find(Boolean);
  if (token && /^[!-~]+$/.test(token)) return token;
  const cause = token ? 'It holds a space or a line break' : 'It is not set';
  throw invalid(tokenVariables.join(' or '), cause, `Set it to a ${title} token with ${rights}`);
}

function invalid(object: string, cause: string, remedy: string): Problem {
  return new Problem({ code: 'InputInvalid', object, cause, remedy });
}
