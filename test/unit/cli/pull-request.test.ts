import { chmodSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, test } from '@jest/globals';
import { describeChange } from '../../../src/cli/editing/description.ts';
import { GitHost } from '../../../src/clients/git-hosts/client.ts';
import { PROJECT_ROOT } from '../../sandbox/layout.ts';
import { run } from '../../sandbox/programs.ts';
import { readFiles, writeFiles, type Files } from '../../support/checkouts.ts';
import { APPLICATION, startGitHost, TOKEN } from '../../support/git-host.ts';
import { scratchFolders } from '../../support/scratch.ts';

const scratch = scratchFolders();
const hosts: { stop(): Promise<unknown> }[] = [];
afterEach(() => Promise.all(hosts.splice(0).map((host) => host.stop())));

async function start(kind: 'github' | 'gitlab' = 'github', files: Files = { 'apps/karpenter.yaml': APPLICATION }) {
  const host = await startGitHost(kind, scratch(), files);
  hosts.push(host);
  const propose = (flags: string[] = [], env = {}) => {
    const command = [join(PROJECT_ROOT, 'bin/karpenter-upgrade.js'), 'edit', '--to=1.14', '--pull-request'];
    const options = { env: { ...host.env, ...env }, cwd: host.checkout.dir };
    return run(process.execPath, [...command, `--git-host=${kind}`, ...flags], options);
  };
  return { ...host, propose, tip: () => host.git('rev-parse', host.pulls[0].head) };
}

describe.each(['github', 'gitlab'] as const)('on %s', (kind) => {
  test('a pull request is opened once, and never again after it is closed or merged', async () => {
    const { propose, pulls, git, tip } = await start(kind);
    pulls.push({ head: 'another', base: 'main', title: '', body: '', state: 'open' });
    const first = await propose();
    expect(first).toMatchObject({ code: 0, stdout: expect.stringMatching(/^http:.*\/2\n$/) });
    pulls.shift();
    expect(await git('show', `${pulls[0].head}:apps/karpenter.yaml`)).toContain('targetRevision: 1.14.1');
    const pushed = await tip();

    expect(await propose()).toMatchObject({ code: 0, stderr: expect.stringMatching(/^Open already: /) });
    expect(await tip()).toBe(pushed);

    await git('branch', '-D', pulls[0].head);
    pulls[0].state = 'closed';
    expect(await propose()).toMatchObject({ code: 2, stderr: expect.stringContaining('was closed') });
    pulls[0].state = 'merged';
    expect(await propose()).toMatchObject({ code: 0, stdout: '', stderr: expect.stringContaining('is merged') });
    expect([pulls.length, await git('branch', '--format=%(refname:short)')]).toEqual([1, 'main']);
  });
});

test("the checkout's own changes, index and branches are neither touched nor pushed", async () => {
  const { propose, pulls, git, checkout } = await start();
  chmodSync(join(checkout.dir, 'apps/karpenter.yaml'), 0o755);
  await checkout.commit({ 'apps/karpenter.yaml': `\uFEFF${APPLICATION.replaceAll('\n', '\r\n')}` });
  await checkout.git('push', 'origin', 'main');
  await checkout.git('switch', '--create', 'mine');
  await checkout.commit({ 'unpushed.txt': '' });
  writeFiles(checkout.dir, { 'staged.txt': '', 'new.txt': '', 'apps/karpenter.yaml': `${APPLICATION}# mine\n` });
  await checkout.git('add', 'staged.txt');
  const state = async () => [
    readFiles(checkout.dir),
    await checkout.git('status', '--porcelain', '--branch'),
    await checkout.git('for-each-ref', 'refs/heads', 'refs/karpenter-upgrade', 'refs/stash'),
  ];
  const before = await state();

  expect((await propose(['--repo=apps'])).code).toBe(0);
  expect(await state()).toEqual(before);
  expect(await git('diff', '--raw', 'main', pulls[0].head)).toMatch(/^:100755 100755 .*\tapps\/karpenter.yaml$/);
  const pushed = await git('show', `${pulls[0].head}:apps/karpenter.yaml`);
  expect(pushed).toContain('targetRevision: 1.14.1\r\n');
  expect(pushed).not.toContain('# mine');
});

test('its own commit is replaced only when the base has changed the same files', async () => {
  const { propose, checkout, git, tip, url } = await start();
  await propose();
  const first = await tip();
  const land = (files: Files) => checkout.commit(files).then(() => checkout.git('push', 'origin', 'main'));
  await land({ 'other.txt': '' });
  // As a CI job has it.
  const shallow = scratch();
  await checkout.git('clone', '--depth=1', url, shallow);
  expect((await propose(['--repo', shallow])).stderr).toMatch(/^Open already: /);
  expect(await tip()).toBe(first);

  await land({ 'apps/karpenter.yaml': `${APPLICATION}        replicas: 3\n` });
  expect((await propose(['--repo', shallow])).stderr).toMatch(/^Updated: /);
  expect(await git('rev-parse', `${await tip()}^`)).toBe(await git('rev-parse', 'main'));
});

test.each([
  ['added', []],
  ['amended', ['--amend', '--no-edit']],
])('a commit that someone has %s is never overwritten', async (_, flags) => {
  const { propose, checkout, pulls, tip } = await start();
  await propose();
  await checkout.git('switch', pulls[0].head);
  writeFiles(checkout.dir, { 'review.txt': '' });
  await checkout.git('add', '--all');
  await checkout.git('commit', ...(flags.length > 0 ? flags : ['--message=Review']));
  await checkout.git('push', '--force', 'origin', 'HEAD');
  const theirs = await tip();
  await checkout.git('switch', 'main');
  await checkout.commit({ 'apps/karpenter.yaml': `${APPLICATION}        replicas: 3\n` });
  await checkout.git('push', 'origin', 'main');

  expect(await propose()).toMatchObject({ code: 0, stderr: expect.stringContaining('left alone') });
  expect(await tip()).toBe(theirs);
});

test('a commit that arrives between the fetch and the push is not overwritten either', async () => {
  const { propose, checkout, pulls, git, tip, bare } = await start();
  await propose();
  await checkout.commit({ 'apps/karpenter.yaml': `${APPLICATION}        replicas: 3\n` });
  await checkout.git('push', 'origin', 'main');
  // Git runs this once the command has fetched the branch.
  const hook = `#!/bin/sh
grep -q ' ${await tip()} ' || exit 0
git --git-dir='${bare}' update-ref refs/heads/${pulls[0].head} main
`;
  writeFileSync(join(checkout.dir, '.git/hooks/reference-transaction'), hook, { mode: 0o755 });

  expect(await propose()).toMatchObject({ code: 1, stderr: expect.stringContaining('stale info') });
  expect(await tip()).toBe(await git('rev-parse', 'main'));
});

test('a host that fails costs no second pull request', async () => {
  const { propose, pulls, faults } = await start();
  faults.push({ method: 'GET', status: 503 }, { method: 'POST', status: 403, headers: { 'retry-after': '60' } });
  expect(await propose()).toMatchObject({ code: 1, stderr: expect.stringMatching(/403.*again later/) });
  faults.push({ method: 'POST', status: 502, after: true });
  expect(await propose()).toMatchObject({ code: 0, stdout: expect.stringMatching(/\/1\n$/) });
  expect(pulls).toHaveLength(1);
});

test('no token or password is printed, pushed, or sent on to where a host redirects', async () => {
  const { propose, checkout, url, git, faults, requests } = await start();
  await checkout.git('remote', 'set-url', 'origin', url.replace('//', '//user:sesame@'));
  const refused = await propose([], { GITHUB_TOKEN: 'wrong-secret' });
  expect(refused.stderr).toMatch(/401 Unauthorized: Bad credentials: Bearer \*\*\*.*GITHUB_TOKEN/);

  faults.push({ method: 'GET', status: 301, headers: { location: '/api/elsewhere' } });
  expect((await propose()).stderr).toContain('has moved');
  expect(requests.map((request) => request.url.pathname)).not.toContain('/api/elsewhere');

  const opened = await propose();
  await checkout.git('remote', 'set-url', 'origin', url.replace('//', '//user:sesame@').replace('platform', 'gone'));
  const missing = await propose();
  expect([opened.code, missing.code]).toEqual([0, 1]);
  const everything = JSON.stringify([refused, opened, missing, requests, await git('log', '--all', '--patch')]);
  expect(everything).not.toMatch(new RegExp(`sesame|wrong-secret|${TOKEN}`));
});

describe("a remote's address", () => {
  const env = { GITHUB_TOKEN: 'a', GITLAB_TOKEN: 'b', GITEA_TOKEN: 'c' };
  const hostOf = (remoteUrl: string, more = {}) => new GitHost({ remoteUrl, env, ...more });

  test.each([
    ['git@github.com:team/platform.git', {}, 'https://api.github.com/', 'team/platform'],
    ['ssh://git@ssh.github.com:443/team/platform', {}, 'https://api.github.com/', 'team/platform'],
    ['https://me:secret@gitlab.com/a/b/c.git/', {}, 'https://gitlab.com/api/v4/', 'a/b/c'],
    ['ssh://git@git.example:2222/a/b.git', { kind: 'gitea' }, 'https://git.example/api/v1/', 'a/b'],
    ['git@git.example:/a/b.git', { kind: 'github' }, 'https://git.example/api/v3/', 'a/b'],
    ['https://example:8443/lab/a/b', { kind: 'gitlab', apiUrl: 'https://example:8443/lab/api/v4' }, undefined, 'a/b'],
  ])('%s gives the API and the repository', (remoteUrl, more, api, project) => {
    const host = hostOf(remoteUrl, more) as unknown as { address: URL; project: string[] };
    expect([host.address.href, host.project.join('/')]).toEqual([api ?? 'https://example:8443/lab/api/v4/', project]);
  });

  test.each([
    ['https://github.com.example/a/b', {}, /Pass --git-host/],
    ['../platform.git', {}, /It is a folder/],
    ['git@github.com:a/b', { env: {} }, /GH_TOKEN or GITHUB_TOKEN: It is not set/],
    ['git@github.com:a/b', { apiUrl: 'api.github.com' }, /--api-url: It is not a web address/],
  ])('%s is refused with %j', (remoteUrl, more, message) => {
    expect(() => hostOf(remoteUrl, more)).toThrow(message);
  });
});

test('the text explains the change, holds none of its files, and keeps what it quotes as text', () => {
  const explanation = { title: 'Deploy 1.0', why: 'Because.', safety: 'No node goes.', next: 'The pools.' };
  const change = {
    id: '1.0.14-controller',
    owner: 'Flux',
    summary: '',
    files: { 'values.yaml': 'hunter2' },
    explanation,
  };
  const status = { runId: 'abcd1234-1', fromVersion: '0.36.2', targetVersion: '1.14.1' };
  const described = (more = {}) =>
    describeChange({ upgrade: { status: { ...status, ...more } }, change, clusterName: 'demo' } as never, {
      notes: Array(1000).fill('<'.repeat(5000)),
      remaining: ['a.yaml\n/merge <img src=x>'],
    });
  const { branch, title, body } = described();
  expect([branch, title]).toEqual(['karpenter-upgrade/abcd1234-1-1.0.14-controller', 'demo: Deploy 1.0']);
  expect(body).toMatch(/before you merge[^]*Because\.[^]*No node goes\.[^]*cannot be undone[^]*The pools\./);
  expect(body).not.toMatch(/hunter2|^\/|[^\\]<img/m);
  expect(body.length).toBeLessThan(65_536);
  expect(described({ lastHandledRetry: 'again' }).branch).not.toBe(branch);
});
