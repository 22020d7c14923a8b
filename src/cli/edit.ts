import { isAbsolute, relative, sep } from 'node:path';
import { Option, type Command } from 'commander';
import semver from 'semver';
import { Refusal } from '../api/problem.ts';
import { GIT_HOSTS } from '../clients/git-hosts/apis.ts';
import { mayExist, NEWEST_RELEASE, resolveVersion } from '../karpenter/releases.ts';
import { Checkout } from '../repository/checkout.ts';
import { editForHop } from '../repository/edit.ts';
import { filesInDirectory } from '../repository/files.ts';
import type { PoolTiming } from '../repository/pools.ts';
import { formatInstall, scan } from '../repository/scan.ts';
import type { EditOptions } from './editing/published.ts';
import type { PullRequestFlags } from './editing/pull-request.ts';
import { tellRest, writeOrPrint } from './editing/result.ts';
import { addIdentityOptions, identityOf, type IdentityFlags } from './identity-options.ts';
import { tell, timeoutOption } from './output.ts';

interface Options extends IdentityFlags, PullRequestFlags {
  path?: string;
  to?: string;
  from?: string;
  diff?: boolean;
  pullRequest?: boolean;
  follow?: boolean;
  timeout?: string;
  pools: PoolTiming;
  crdsElsewhere?: boolean;
}

const EXAMPLES = `
Without --to, it edits for the change that the run waits for, or has left when it ended.
It writes all files or none. What remains for you to do goes to stderr.
--pull-request leaves your files and branches alone. It needs GITHUB_TOKEN, GITLAB_TOKEN or GITEA_TOKEN.

Examples:
  karpenter-upgrade edit
  karpenter-upgrade edit --pull-request --follow
  karpenter-upgrade edit --to 1.0 --diff
  karpenter-upgrade edit --repo ../infrastructure --path clusters/staging --to latest`;

export function define(command: Command): void {
  const pools = new Option('--pools <when>', 'when to convert pools; due is when the new release lacks their API');
  command
    .argument('[name]', 'the KarpenterUpgrade, if there are several')
    .option('--to <version>', 'edit for this release, one hop away, and read no cluster')
    .option('--repo <dir>', 'the checkout', '.')
    .option('--path <path>', 'of several installs, the one in this folder or file, or at this FILE:LINE')
    .option('--diff', 'print the change, and write nothing')
    .option('--from <version>', 'the exact release that runs now, where the pin does not say')
    .addOption(pools.choices(['due', 'now', 'never']).default('due'))
    .option('--crds-elsewhere', 'do not add the CRD chart, because the CRDs are upgraded outside this checkout');
  addPullRequestOptions(command);
  addIdentityOptions(command).addHelpText('after', EXAMPLES).action(run);
}

function addPullRequestOptions(command: Command): void {
  const follow = new Option('--follow', 'open a pull request for each change, until the run ends');
  const host = new Option('--git-host <kind>', 'what the Git host runs, if it is not a public one');
  command
    .addOption(new Option('--pull-request', 'commit on a branch, push it, and open a pull request').conflicts('diff'))
    .addOption(follow.implies({ pullRequest: true }).conflicts(['to', 'diff']))
    .addOption(timeoutOption())
    .option('--remote <name>', 'the Git remote to push to', 'origin')
    .option('--base <branch>', "the branch that the cluster is deployed from (default: the remote's own default)")
    .addOption(host.choices(Object.keys(GIT_HOSTS)))
    .option('--api-url <url>', "the Git host's API, if it is not in the usual place");
}

function refuseUnusedOptions(name: string | undefined, options: Options, command: Command): void {
  const isGiven = (...keys: string[]): boolean => keys.some((key) => command.getOptionValueSource(key) === 'cli');
  const faults = {
    '--to reads no cluster, so it takes no name': isGiven('to') && name !== undefined,
    '--from and --pools need --to. Without it, the run says what to change': isGiven('from', 'pools') && !isGiven('to'),
    '--timeout needs --follow': isGiven('timeout') && !options.follow,
    '--remote, --base, --git-host and --api-url need --pull-request':
      isGiven('remote', 'base', 'gitHost', 'apiUrl') && !options.pullRequest,
  };
  for (const [message, isFault] of Object.entries(faults)) if (isFault) command.error(`error: ${message}.`);
}

async function run(name: string | undefined, options: Options, command: Command): Promise<void> {
  const path = options.path && (isAbsolute(options.path) ? relative(options.repo, options.path) : options.path);
  const chosen = {
    path: path?.replaceAll(sep, '/'),
    crdsElsewhere: options.crdsElsewhere,
    identity: identityOf(options),
  };
  refuseUnusedOptions(name, options, command);
  if (options.to !== undefined) return editOneHop(options.to, options, chosen);
  // The clients take longer to load than an edit with --to takes to run.
  const { editFromCluster } = await import('./editing/from-cluster.ts');
  return editFromCluster(command, { name, ...options, edit: chosen });
}

async function editOneHop(wanted: string, options: Options, chosen: EditOptions): Promise<void> {
  const [to, from] = [releaseOf(wanted), options.from && releaseOf(options.from)];
  if (from && from !== options.from?.replace(/^v/, '')) {
    throw new Error(`--from needs the exact release that runs now, such as ${from}.`);
  }
  const request = { ...chosen, to, from, pools: options.pools };
  if (options.pullRequest) return (await import('./editing/pull-request.ts')).proposeHop(options, request);
  const checkout = new Checkout(filesInDirectory(options.repo));
  const result = await editForHop(await scan(checkout), request);
  const changes = checkout.changes();
  await writeOrPrint(changes, options);
  const names = result.installs.map(formatInstall).join(' and ');
  tell(changes.length > 0 ? `${names}: ${result.from} → ${to}` : `${names} is at ${to}. Nothing needs to change.`);
  tellRest(result);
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
