// What differs between the Git hosts: where the API is, the token, and how a pull request is found and opened.
import { z } from 'zod';

export interface PullRequest {
  url: string;
  state: 'open' | 'merged' | 'closed';
}

export interface Branches {
  head: string;
  base: string;
}

export interface NewPullRequest extends Branches {
  title: string;
  body: string;
}

export interface Call {
  /** Below the API's address. */
  path: string;
  query?: Record<string, string>;
  json?: Record<string, unknown>;
  /** The host answers 404 when it finds nothing. */
  mayBeMissing?: boolean;
}

export interface HostApi {
  title: string;
  /** The public sites, by each name that a remote may have for them, with their API. */
  sites: Record<string, string>;
  /** Where a company's own server has the API. */
  apiPath: string;
  tokenVariables: string[];
  rights: string;
  headers(token: string): Record<string, string>;
  /** `project` is the parts of the repository's path. The answer is one pull request, or a list with the newest first. */
  find(project: string[], branches: Branches): Call;
  open(project: string[], request: NewPullRequest): Call;
  answer: z.ZodType<PullRequest>;
}

function pullsOf(project: string[]): string {
  return `repos/${project.slice(-2).map(encodeURIComponent).join('/')}/pulls`;
}

function mergeRequestsOf(project: string[]): string {
  return `projects/${encodeURIComponent(project.join('/'))}/merge_requests`;
}

const pullSchema = z
  .object({ html_url: z.string(), state: z.enum(['open', 'closed']), merged_at: z.string().nullish() })
  .transform(({ html_url: url, state, merged_at: at }): PullRequest => ({ url, state: at ? 'merged' : state }));

const github: HostApi = {
  title: 'GitHub',
  sites: { 'github.com': 'https://api.github.com', 'ssh.github.com': 'https://api.github.com' },
  apiPath: '/api/v3',
  tokenVariables: ['GH_TOKEN', 'GITHUB_TOKEN'],
  rights: 'write access to pull requests',
  headers: (token) => ({ authorization: `Bearer ${token}`, accept: 'application/vnd.github+json' }),
  // Without the owner's name, GitHub ignores the filter.
  find: (project, { head, base }) => ({
    path: pullsOf(project),
    query: { head: `${project.at(-2)}:${head}`, base, state: 'all' },
  }),
  open: (project, request) => ({ path: pullsOf(project), json: { ...request } }),
  answer: pullSchema,
};

const gitlab: HostApi = {
  title: 'GitLab',
  sites: { 'gitlab.com': 'https://gitlab.com/api/v4', 'altssh.gitlab.com': 'https://gitlab.com/api/v4' },
  apiPath: '/api/v4',
  tokenVariables: ['GITLAB_TOKEN'],
  rights: 'the scope api, and the role Developer',
  headers: (token) => ({ authorization: `Bearer ${token}` }),
  find: (project, { head, base }) => ({
    path: mergeRequestsOf(project),
    query: { source_branch: head, target_branch: base, state: 'all' },
  }),
  open: (project, { head, base, title, body }) => ({
    path: mergeRequestsOf(project),
    json: { source_branch: head, target_branch: base, title, description: body, remove_source_branch: true },
  }),
  // One that is locked is being merged.
  answer: z
    .object({ web_url: z.string(), state: z.enum(['opened', 'locked', 'merged', 'closed']) })
    .transform(({ web_url: url, state }) => ({
      url,
      state: state === 'merged' || state === 'closed' ? state : 'open',
    })),
};

const gitea: HostApi = {
  title: 'Gitea',
  sites: { 'gitea.com': 'https://gitea.com/api/v1' },
  apiPath: '/api/v1',
  tokenVariables: ['GITEA_TOKEN'],
  rights: 'the scope write:repository',
  headers: (token) => ({ authorization: `token ${token}` }),
  // Its list of pull requests has no filter for the branch.
  find: (project, { head, base }) => ({
    path: `${pullsOf(project)}/${encodeURIComponent(base)}/${head}`,
    mayBeMissing: true,
  }),
  open: (project, request) => ({ path: pullsOf(project), json: { ...request } }),
  answer: pullSchema,
};

export const GIT_HOSTS = { github, gitlab, gitea };
export type HostKind = keyof typeof GIT_HOSTS;
