// Starts the programs around a GitOps tool, among them a real Gitea on loopback.
import { spawn, type SpawnOptions } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir, userInfo } from 'node:os';
import { delimiter, join } from 'node:path';
import { waitFor } from '../../sandbox/wait.ts';
import { startWebServer } from '../../support/loopback.ts';
import type { Status as Json } from '../../support/upgrade.ts';

const NOBODY = 65534;

export async function freePort() {
  const { port, stop } = await startWebServer(() => {});
  await stop();
  return port;
}

/** The program sees only the environment that it is given. */
export function startProgram(program: string, args: string[], log: string, options: SpawnOptions) {
  const output = openSync(log, 'a');
  const child = spawn(program, args, { ...options, stdio: ['ignore', output, output] });
  const ended = once(child, 'close');
  return { ended, stop: () => (child.kill('SIGKILL'), ended) };
}

export type Gitea = Awaited<ReturnType<typeof startGitea>>;

export async function startGitea(bin: string) {
  const [dir, port] = [mkdtempSync(join(tmpdir(), 'gitea-')), await freePort()];
  // Gitea does not run as root.
  const account = userInfo().uid === 0 ? { uid: NOBODY, gid: NOBODY } : undefined;
  if (account) chownSync(dir, NOBODY, NOBODY);
  const [origin, user] = [`http://127.0.0.1:${port}`, account ? 'nobody' : userInfo().username];
  const config = join(dir, 'app.ini');
  const settings = {
    server: [
      `HTTP_ADDR=127.0.0.1`,
      `HTTP_PORT=${port}`,
      `ROOT_URL=${origin}/`,
      'DISABLE_SSH=true',
      'OFFLINE_MODE=true',
    ],
    database: ['DB_TYPE=sqlite3', `PATH=${dir}/gitea.db`, 'SQLITE_JOURNAL_MODE=WAL', 'SQLITE_TIMEOUT=30000'],
    security: ['INSTALL_LOCK=true'],
    'cron.update_checker': ['ENABLED=false'],
    actions: ['ENABLED=false'],
    indexer: ['ISSUE_INDEXER_TYPE=db'],
    log: ['LEVEL=Warn'],
  };
  const sections = Object.entries(settings).map(([name, lines]) => `[${name}]\n${lines.join('\n')}\n`);
  writeFileSync(config, [`RUN_USER=${user}\nWORK_PATH=${dir}\n`, ...sections].join('\n'));
  if (account) chownSync(config, NOBODY, NOBODY);
  const env = { PATH: [bin, '/usr/bin', '/bin'].join(delimiter), HOME: dir, USER: user, GITEA_WORK_DIR: dir };
  const log = join(dir, 'log.txt');
  const gitea = (...args: string[]) =>
    startProgram(join(bin, 'gitea'), ['--config', config, ...args], log, { env, cwd: dir, ...account });

  const server = gitea('web');
  await waitFor(`Gitea, which logs to ${log}`, async () => (await fetch(`${origin}/api/v1/version`)).ok);
  const login = ['--username=team', '--email=team@example.com', '--random-password', '--must-change-password=false'];
  await gitea('admin', 'user', 'create', ...login, '--access-token').ended;
  const token = /token was successfully created\.* (\w+)/.exec(readFileSync(log, 'utf8'))![1];

  async function call(method: string, path: string, body?: object): Promise<Json> {
    const headers = { authorization: `token ${token}`, 'content-type': 'application/json' };
    const response = await fetch(`${origin}/api/v1/${path}`, { method, headers, body: JSON.stringify(body) });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${text}`);
    return text && JSON.parse(text);
  }

  async function createRepository(name: string) {
    await call('POST', 'user/repos', { name, default_branch: 'main' });
    const pulls = `repos/team/${name}/pulls`;
    return {
      url: `${origin}/team/${name}.git`,
      pushUrl: `http://team:${token}@127.0.0.1:${port}/team/${name}.git`,
      pulls: async (state = 'open'): Promise<Json[]> =>
        (await call('GET', `${pulls}?state=${state}`)).sort((a: Json, b: Json) => a.number - b.number),
      close: (number: number) => call('PATCH', `${pulls}/${number}`, { state: 'closed' }),
      // Gitea refuses until it has checked for conflicts.
      merge: (number: number) =>
        waitFor(
          `the merge of pull request ${number}`,
          () =>
            call('POST', `${pulls}/${number}/merge`, { Do: 'squash', delete_branch_after_merge: true }).then(
              () => true,
            ),
          { intervalMs: 1000 },
        ),
    };
  }

  const stop = () => server.stop().then(() => rmSync(dir, { recursive: true, force: true }));
  return { token, createRepository, stop };
}
