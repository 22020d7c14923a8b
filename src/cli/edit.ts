import { isAbsolute, join, relative, sep } from 'node:path';
import { Option, type Command } from 'commander';
import { createTwoFilesPatch, FILE_HEADERS_ONLY } from 'diff';
import semver from 'semver';
import { Refusal } from '../api/problem.ts';
import { replaceFiles } from '../clients/files.ts';
import { mayExist, NEWEST_RELEASE, resolveVersion } from '../karpenter/releases.ts';
import { Checkout, decode, type FileChange } from '../repository/checkout.ts';
import { editForHop, type EditResult } from '../repository/edit.ts';
import { filesInDirectory } from '../repository/files.ts';
import type { PoolTiming } from '../repository/pools.ts';
import { formatInstall, scan } from '../repository/scan.ts';
import { addIdentityOptions, identityOf, type IdentityFlags } from './identity-options.ts';
import { printable, printLines, tell } from './output.ts';

interface Options extends IdentityFlags {
  repo: string;
  path?: string;
  to?: string;
  from?: string;
  diff?: boolean;
  pools: PoolTiming;
  crdsElsewhere?: boolean;
}

const EXAMPLES = `
It needs no cluster, and makes no commit. It writes all files or none. What remains for you to do goes to stderr.

Examples:
  karpenter-upgrade edit --to 1.0 --diff
  karpenter-upgrade edit --repo ../infrastructure --path clusters/staging --to latest`;

export function define(command: Command): void {
  const pools = new Option('--pools <when>', 'when to convert pools; due is when the new release lacks their API');
  command
    .option('--to <version>', 'the release to edit for, one hop away')
    .option('--repo <dir>', 'the checkout', '.')
    .option('--path <path>', 'of several installs, the one in this folder or file, or at this FILE:LINE')
    .option('--diff', 'print the change, and write nothing')
    .option('--from <version>', 'the exact release that runs now, where the pin does not say')
    .addOption(pools.choices(['due', 'now', 'never']).default('due'))
    .option('--crds-elsewhere', 'do not add the CRD chart, because the CRDs are upgraded outside this checkout');
  addIdentityOptions(command).addHelpText('after', EXAMPLES).action(run);
}

async function run(options: Options, command: Command): Promise<void> {
  if (options.to === undefined) {
    command.error('error: give the release to edit for with --to. `edit` does not read the change from a cluster.');
  }
  const [to, from] = [releaseOf(options.to), options.from && releaseOf(options.from)];
  if (from && from !== options.from?.replace(/^v/, '')) {
    throw new Error(`--from needs the exact release that runs now, such as ${from}.`);
  }
  const checkout = new Checkout(filesInDirectory(options.repo));
  const path = options.path && (isAbsolute(options.path) ? relative(options.repo, options.path) : options.path);
  const request = { ...options, to, from, path: path?.replaceAll(sep, '/'), identity: identityOf(options) };
  const result = await editForHop(await scan(checkout), request);
  const changes = checkout.changes();
  if (options.diff) process.stdout.write(changes.map(diffOf).join(''));
  else {
    await replaceFiles(changes.map(({ path: file, after }) => ({ path: join(options.repo, file), bytes: after })));
    printLines(changes.map((change) => printable(`edited ${change.path}`)));
  }
  report(result, to, changes.length > 0);
}

function releaseOf(wanted: string): string {
  const version = resolveVersion(wanted);
  if (!mayExist(version))
    throw new Refusal(`${version} is not a release of Karpenter that is known. Check the version.`);
  if (semver.gt(version, NEWEST_RELEASE)) {
    tell(`warning: ${version} is newer than this program knows. It is taken to be like ${NEWEST_RELEASE}.`);
  }
  return version;
}

/** Piped, it is exact enough for `git apply`. */
function diffOf({ path, before, after }: FileChange): string {
  const options = { context: 3, headerOptions: FILE_HEADERS_ONLY };
  const patch = createTwoFilesPatch(
    `a/${path}`,
    `b/${path}`,
    decode(before),
    decode(after),
    undefined,
    undefined,
    options,
  );
  return process.stdout.isTTY ? printable(patch.replaceAll('\r\n', '\n')) : patch;
}

function report({ installs, from, notes, remaining }: EditResult, to: string, hasChanged: boolean): void {
  const names = installs.map(formatInstall).join(' and ');
  tell(hasChanged ? `${names}: ${from} → ${to}` : `${names} is at ${to}. Nothing needs to change.`);
  for (const note of notes) tell(`note: ${note}`);
  if (remaining.length > 0) tell(`\nLeft for you:\n${remaining.map((work) => `- ${work}`).join('\n')}`);
}
