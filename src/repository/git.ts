import { spawnSync } from 'node:child_process';
import { Problem } from '../api/problem.ts';

/** Undefined when Git is not installed, or fails. */
export function git(directory: string, args: readonly string[]): Buffer | undefined {
  // A checkout's own configuration could name a program to run as the file monitor.
  const { status, stdout } = spawnSync('git', ['-c', 'core.fsmonitor=false', ...args], {
    cwd: directory,
    maxBuffer: 2 ** 30,
  });
  // `git grep` exits 1 when nothing matches.
  return status === 0 || (status === 1 && args[0] === 'grep') ? stdout : undefined;
}

/** The output of a command that was given `-z`. */
export function gitList(directory: string, args: readonly string[]): string[] | undefined {
  return git(directory, args)?.toString().split('\0').filter(Boolean);
}

export function commitOf(directory: string, ref: string): string {
  const commit = git(directory, ['rev-parse', '--verify', '--quiet', '--end-of-options', `${ref}^{commit}`]);
  if (commit) return commit.toString().trim();
  const isCheckout = git(directory, ['rev-parse', '--git-dir']) !== undefined;
  throw new Problem({
    code: 'InputInvalid',
    object: `--since ${ref}`,
    cause: isCheckout ? 'Git knows no such commit here' : `${directory} is not a Git checkout, or git is not on PATH`,
    remedy: isCheckout
      ? 'Check the name. In a shallow clone, fetch that commit first'
      : 'Run it in a clone, with Git installed',
  });
}
