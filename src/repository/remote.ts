// Makes and pushes commits with Git's plumbing, so that the user's files, index and branches stay as they are.
import { spawnSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Problem } from '../api/problem.ts';
import type { FileChange } from './checkout.ts';
import { git } from './git.ts';

/** It names the commit's own tree, so an amended commit is no longer taken for this program's. */
const TRAILER = 'Karpenter-Upgrade-Tree';
const TIMEOUT_MS = 10 * 60_000;
const NETWORK_COMMANDS = ['ls-remote', 'fetch', 'push'];

export interface Tip {
  commit: string;
  tree: string;
  /** Set when this program made the commit, and nobody has changed it or built on it. */
  ownParent: string | undefined;
}

/** A remote of a checkout, reached with the user's own Git, configuration and credentials. */
export class Remote {
  readonly url: string;
  private readonly name: string;
  private readonly root: string;
  /** The folder that `--repo` names, below the root. */
  private readonly prefix: string;

  constructor(directory: string, name: string) {
    const [root, prefix = ''] =
      git(directory, ['rev-parse', '--show-toplevel', '--show-prefix'])?.toString().split('\n') ?? [];
    if (!root) throw invalid(directory, 'it is not a Git checkout, or git is not on PATH', 'Give a clone with --repo');
    const url = git(root, ['remote', 'get-url', '--', name])?.toString().trim();
    if (!url) throw invalid(directory, `it has no remote ${name}`, 'Name one with --remote');
    [this.url, this.name, this.root, this.prefix] = [url, name, root, prefix];
  }

  defaultBranch(): string {
    const branch = /^ref: refs\/heads\/(.+)\tHEAD$/m.exec(this.run(['ls-remote', '--symref', '--', this.name, 'HEAD']));
    if (branch?.[1]) return branch[1];
    throw invalid(`Remote ${this.name}`, 'it has no default branch', 'Name the branch to merge into with --base');
  }

  /** Undefined when the remote has no such branch. */
  fetch(branch: string): Tip | undefined {
    const [theirs, ours] = [`refs/heads/${branch}`, `refs/karpenter-upgrade/${randomUUID()}`];
    if (!`${this.run(['ls-remote', '--', this.name, theirs])}\n`.includes(`\t${theirs}\n`)) return undefined;
    const quietly = ['--no-tags', '--no-recurse-submodules', '--no-write-fetch-head', '--no-auto-gc', '--refmap='];
    try {
      this.run(['fetch', ...quietly, '--', this.name, `${theirs}:${ours}`]);
      const text = this.run(['cat-file', 'commit', ours]);
      const [, tree = '', parent] = /^tree (\w+)\n(?:parent (\w+)\nauthor )?/.exec(text) ?? [];
      const isOwn = text.endsWith(`\n${TRAILER}: ${tree}`);
      return { commit: this.run(['rev-parse', ours]), tree, ownParent: isOwn ? parent : undefined };
    } finally {
      git(this.root, ['update-ref', '-d', ours]);
    }
  }

  /** The tree of a commit with these files changed. They keep their modes. */
  treeWith(commit: string, files: readonly FileChange[]): string {
    const folder = mkdtempSync(join(tmpdir(), 'karpenter-upgrade-'));
    const env = { GIT_INDEX_FILE: join(folder, 'index') };
    try {
      this.run(['read-tree', commit], { env });
      const entries = files.map(({ path, after }) => {
        const [mode] = this.run(['ls-tree', commit, '--', this.prefix + path]).split(' ');
        const blob = this.run(['hash-object', '-w', '--no-filters', '--stdin'], { input: after });
        return `${mode || '100644'} ${blob}\t${this.prefix}${path}\0`;
      });
      this.run(['update-index', '-z', '--index-info'], { env, input: entries.join('') });
      return this.run(['write-tree'], { env });
    } finally {
      rmSync(folder, { recursive: true, force: true });
    }
  }

  commit(parent: string, files: readonly FileChange[], message: string): string {
    const tree = this.treeWith(parent, files);
    // Unlike `git commit`, this command does not read that setting.
    const signs = git(this.root, ['config', '--bool', 'commit.gpgSign'])?.toString().trim() === 'true';
    const input = `${message}\n\n${TRAILER}: ${tree}\n`;
    return this.run(['commit-tree', ...(signs ? ['-S'] : []), '-p', parent, tree], { input });
  }

  /** Fails unless the branch is still at `expected`, or with none, still does not exist. */
  push(commit: string, branch: string, expected: string | undefined): void {
    const ref = `refs/heads/${branch}`;
    const flags = [`--force-with-lease=${ref}:${expected ?? ''}`, '--no-follow-tags', '--recurse-submodules=no'];
    this.run(['push', ...flags, '--', this.name, `${commit}:${ref}`]);
  }

  private run(args: string[], { env, input }: { env?: NodeJS.ProcessEnv; input?: Buffer | string } = {}): string {
    const settings = ['--literal-pathspecs', '-c', 'core.fsmonitor=false', '-c', 'core.splitIndex=false'];
    const options = { cwd: this.root, env: { ...process.env, ...env }, input, timeout: TIMEOUT_MS };
    const { status, stdout, stderr, error } = spawnSync('git', [...settings, ...args], options);
    if (status === 0) return stdout.toString().trim();
    const [command = ''] = args;
    const isRemote = NETWORK_COMMANDS.includes(command);
    throw new Problem({
      code: 'GitFailed',
      object: isRemote ? `git ${command} ${this.name}` : `git ${command}`,
      cause: (error?.message ?? stderr.toString()).replace(/(?<=:\/\/)[^/\s]+@/g, '').slice(-1500),
      remedy: 'Your files and branches were not changed. Correct that, and run the command again',
      transient: isRemote,
    });
  }
}

function invalid(object: string, cause: string, remedy: string): Problem {
  return new Problem({ code: 'InputInvalid', object, cause, remedy });
}
