// The requests to GitHub and GitLab, against their own descriptions of their APIs, and those to a real Gitea.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { gitOpsTools } from '../../../scripts/toolchain.js';
import { GIT_HOSTS } from '../../../src/clients/git-hosts/apis.ts';
import { GitHost } from '../../../src/clients/git-hosts/client.ts';
import { valueAt } from '../../../src/lib/json.ts';
import { PROJECT_ROOT } from '../../sandbox/layout.ts';
import { run } from '../../sandbox/programs.ts';
import { APPLICATION, gitEnvironment, pushedCheckout, startGitHost } from '../../support/git-host.ts';
import { describeWith } from '../../support/needs.ts';
import { scratchFolders } from '../../support/scratch.ts';
import type { Status as Json } from '../../support/upgrade.ts';
import { startGitea } from './servers.ts';

const scratch = scratchFolders();
const REQUEST = { head: 'karpenter-upgrade/1.14.1', base: 'main', title: 'Upgrade', body: 'Why' };

/** An OpenAPI 3 description. The requests hold only texts and booleans, so types and enums are all there is to check. */
function descriptionIn(file: string) {
  const api = (file.endsWith('.json') ? JSON.parse : parse)(readFileSync(file, 'utf8'));
  const resolved = (node: Json): Json => (node?.$ref ? resolved(valueAt(api, node.$ref.split('/').slice(1))) : node);

  function faultsOf(given: Json, known: Record<string, Json>, required: string[]) {
    const isValid = (value: unknown, schema: Json) =>
      schema?.type === typeof value && (schema.enum?.includes(value) ?? true);
    const wrong = Object.keys(given).filter((name) => !isValid(given[name], resolved(known[name])));
    return [...wrong, ...required.filter((name) => !(name in given))];
  }

  function operationOf(method: string, path: string) {
    const matches = (template: string) =>
      new RegExp(`^${template.replace(/\{\w+\}/g, '[^/]+').replaceAll('*', '\\*')}$`).test(path);
    return api.paths[Object.keys(api.paths).find(matches)!]?.[method.toLowerCase()];
  }

  /** The parameters and fields that the operation lacks, refuses, or requires and was not sent. */
  function check({ method, url, body }: { method: string; url: URL; body: Json }) {
    const operation = operationOf(method, url.pathname.replace('/api/v3', ''));
    if (!operation) return [`${method} ${url.pathname}`];
    const query = (operation.parameters ?? []).map(resolved).filter((one: Json) => one.in === 'query');
    const { properties = {}, required = [] } =
      resolved(operation.requestBody?.content['application/json'].schema) ?? {};
    const schemas = Object.fromEntries(query.map(({ name, schema }: Json) => [name, schema]));
    const needed = query.filter((one: Json) => one.required).map(({ name }: Json) => name);
    return [
      ...faultsOf(Object.fromEntries(url.searchParams), schemas, needed),
      ...faultsOf(body ?? {}, properties, required),
    ];
  }
  return { check, operationOf, resolved };
}

describe.each(['github', 'gitlab'] as const)('%s', (kind) => {
  const variable = `${kind.toUpperCase()}_OPENAPI`;
  const file = process.env[variable];

  describeWith(file, variable)('against its description', () => {
    test('each request is valid, and a wrong one would not be', async () => {
      const { check } = descriptionIn(file!);
      const { url, env, requests, stop } = await startGitHost(kind, scratch(), { 'README.md': '' });
      const host = new GitHost({ remoteUrl: url, kind, env });
      await host
        .open(REQUEST)
        .then(() => host.find(REQUEST))
        .finally(stop);
      expect(requests.map((request) => [request.method, check(request)])).toEqual([
        ['POST', []],
        ['GET', []],
      ]);
      const [open, find] = requests;
      expect(check({ ...open, body: { name: 'x' } })).toEqual(expect.arrayContaining(['name']));
      expect(check({ ...find, url: new URL('?state=any', find.url) })).toEqual(['state']);
    });

    if (kind === 'github')
      test.each([
        ['GET', 200],
        ['POST', 201],
      ])('its example of an answer to %s is understood', (method, status) => {
        const { operationOf, resolved } = descriptionIn(file!);
        const { examples } = operationOf(method, '/repos/a/b/pulls').responses[status].content['application/json'];
        const [example] = [resolved(examples.default).value].flat();
        expect(GIT_HOSTS.github.answer.parse(example).url).toBe(example.html_url);
      });
  });
});

test('on a real Gitea, a pull request into a branch with a slash is opened, adopted, and not reopened', async () => {
  const gitea = await startGitea(gitOpsTools(PROJECT_ROOT).gitea);
  try {
    const repository = await gitea.createRepository('platform');
    const env = { ...gitEnvironment(scratch()), GITEA_TOKEN: gitea.token };
    const { dir, git } = await pushedCheckout(scratch(), repository.pushUrl, { 'app.yaml': APPLICATION }, env);
    await git('push', 'origin', 'main:clusters/staging');
    const args = ['edit', '--to=1.14', '--pull-request', '--git-host=gitea', '--base=clusters/staging'];
    const propose = () =>
      run(process.execPath, [join(PROJECT_ROOT, 'bin/karpenter-upgrade.js'), ...args], { env, cwd: dir });

    const opened = await propose();
    expect(opened).toMatchObject({ code: 0, stderr: expect.stringMatching(/^Opened: /) });
    expect(await propose()).toMatchObject({ stdout: opened.stdout, stderr: expect.stringMatching(/^Open already: /) });
    const [pull] = await repository.pulls();
    await repository.close(pull.number);
    await git('push', 'origin', '--delete', pull.head.label);
    expect(await propose()).toMatchObject({ code: 2, stderr: expect.stringContaining('was closed') });
    expect(await repository.pulls('all')).toMatchObject([{ state: 'closed', base: { ref: 'clusters/staging' } }]);
  } finally {
    await gitea.stop();
  }
});
