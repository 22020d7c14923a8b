import { Command } from 'commander';

interface CommandEntry {
  group: 'Upgrade' | 'Repositories' | 'Convert files' | 'Set up';
  summary: string;
  load: () => Promise<{ define(command: Command): void }>;
}

export const COMMANDS: Record<string, CommandEntry> = {
  check: {
    group: 'Upgrade',
    summary: 'Say whether the install is sound, and what stands in the way of a Kubernetes minor',
    load: () => import('./check.ts'),
  },
  plan: {
    group: 'Upgrade',
    summary: 'Show what an upgrade would do, and change nothing',
    load: () => import('./plan.ts'),
  },
  start: {
    group: 'Upgrade',
    summary: 'Show the plan, ask for confirmation, then start the upgrade and watch it',
    load: () => import('./start.ts'),
  },
  status: { group: 'Upgrade', summary: 'Show the progress of an upgrade', load: () => import('./status.ts') },
  approve: { group: 'Upgrade', summary: 'Approve the next hop, or accept a risk', load: () => import('./approve.ts') },
  suspend: { group: 'Upgrade', summary: 'Pause an upgrade before its next change', load: () => import('./steer.ts') },
  resume: { group: 'Upgrade', summary: 'Continue a suspended upgrade', load: () => import('./steer.ts') },
  retry: { group: 'Upgrade', summary: 'Try again after a failure or a rollback', load: () => import('./steer.ts') },
  backup: { group: 'Upgrade', summary: 'List, export and restore backups', load: () => import('./backup.ts') },
  scan: {
    group: 'Repositories',
    summary: 'Find Karpenter in a checkout, or check a change to it',
    load: () => import('./scan.ts'),
  },
  edit: {
    group: 'Repositories',
    summary: 'Edit a checkout for the change that a run waits for, or for one hop',
    load: () => import('./edit.ts'),
  },
  convert: {
    group: 'Convert files',
    summary: 'Convert alpha and beta manifests to v1',
    load: () => import('./convert.ts'),
  },
  'convert-values': {
    group: 'Convert files',
    summary: "Translate Helm values from one release's chart to another's",
    load: () => import('./convert-values.ts'),
  },
  mirror: {
    group: 'Set up',
    summary: 'Copy the charts and templates of a route into a folder, for an air gap',
    load: () => import('./mirror.ts'),
  },
  'iam-policy': {
    group: 'Set up',
    summary: "Print the operator's IAM policy, or Karpenter's",
    load: () => import('./iam-policy.ts'),
  },
  operator: {
    group: 'Set up',
    summary: 'Run the operator, in a cluster or from a kubeconfig',
    load: () => import('./operator.ts'),
  },
};

const EXAMPLES = `
An upgrade moves through one or more releases of Karpenter. Each such move is called a hop.

Results go to stdout, and messages go to stderr. The exit code is 0 on success, 1 on an error or bad usage, and 2 when
the upgrade is blocked or the request is refused.

Examples:
  karpenter-upgrade plan --to 1.14
  karpenter-upgrade start --to 1.14
  karpenter-upgrade status --watch`;

/** Only a command that `argv` names is loaded, which keeps start-up short. */
export async function programFor(argv: readonly string[], version: string): Promise<Command> {
  const program = new Command('karpenter-upgrade')
    .description('Upgrade Karpenter on EKS from one resource, with no node lost.')
    .version(version)
    .option('--kubeconfig <file>', 'the kubeconfig file to use')
    .option('--context <name>', 'the kubeconfig context to use')
    .configureHelp({ showGlobalOptions: true })
    .addHelpText('after', EXAMPLES)
    .showHelpAfterError('Add --help to see the usage.');

  for (const [name, { summary, group, load }] of Object.entries(COMMANDS)) {
    const command = program.command(name).description(summary).helpGroup(`${group}:`);
    if (!argv.includes(name)) continue;
    (await load()).define(command);
    await acceptLatest(command);
  }
  return program.commandsGroup('Help:').helpCommand(true);
}

/** `--to latest` becomes the newest release before anything else sees it, so a resource never holds that word. */
async function acceptLatest(command: Command): Promise<void> {
  const option = command.options.find(({ long }) => long === '--to');
  if (!option) return;
  const { minorOf, NEWEST_RELEASE } = await import('../karpenter/releases.ts');
  const newest = option.argChoices?.[0] ?? minorOf(NEWEST_RELEASE);
  const parse = option.parseArg?.bind(option) ?? ((value: string) => value);
  option.description += `; latest is ${newest}`;
  option.argParser((value: string, previous: string) => parse(value === 'latest' ? newest : value, previous));
}
