import type { Command } from 'commander';
import { exportBackup, listBackups, openBackup } from './backups/contents.ts';
import { restoreBackup, type RestoreOptions } from './backups/restore.ts';
import { addNamespaceOption, reachCluster } from './cluster-options.ts';
import { addIdentityOptions } from './identity-options.ts';
import { formatOption, printable, printableCopy, printJson, printLines, tell, type Format } from './output.ts';
import { columns } from './view/style.ts';

const NAME = ['<name>', 'a name from `backup list`'] as const;

const EXAMPLES = {
  list: `
  karpenter-upgrade backup list`,
  export: `
  karpenter-upgrade backup export 3f2a91c4-1-1.0.14 --dir ./before-1.0`,
  restore: `
  karpenter-upgrade backup restore 3f2a91c4-1-1.0.14 --dry-run
  karpenter-upgrade backup restore 3f2a91c4-1-1.0.14 --only NodePool/default --overwrite`,
};

function help(text: string, ...examples: string[]): string {
  return `\n${text}\n\nExamples:${examples.join('')}`;
}

export function define(command: Command): void {
  const about = 'A run takes a backup before each hop. Backups are kept when the KarpenterUpgrade is deleted.';
  command.addHelpText('after', help(about, ...Object.values(EXAMPLES)));
  const subcommand = (name: keyof typeof EXAMPLES, summary: string, text: string): Command =>
    addNamespaceOption(command.command(name).description(summary)).addHelpText('after', help(text, EXAMPLES[name]));

  subcommand('list', 'List the backups, newest first', about)
    .addOption(formatOption(['text', 'json']))
    .action(list);
  subcommand('export', 'Write a backup to a folder', 'Helm values may be secret, so only you can read the files.')
    .argument(...NAME)
    .option('--dir <dir>', "a new or empty folder (default: one with the backup's name)")
    .action(exportTo);
  const restoring = subcommand(
    'restore',
    "Bring back a backup's pools and classes",
    'It creates the missing ones, converted to the API that the cluster serves now. It never creates a NodeClaim or Machine.',
  )
    .argument(...NAME)
    .option('--dry-run', 'have the API server check them, and change nothing')
    .option('--overwrite', 'also put back the spec of those that differ; their nodes may drift and be replaced')
    .option('--only <kind/name...>', 'restore only these objects')
    .option('-y, --yes', 'do not ask for confirmation');
  addIdentityOptions(restoring).action(restore);
}

async function list({ output }: { output: Format }, command: Command): Promise<void> {
  const { store } = await reachCluster(command);
  const backups = await listBackups(store);
  if (output === 'json') return printJson(backups);
  if (backups.length === 0)
    return tell(`Namespace ${store.namespace} has no backups. A run takes one before each hop.`);
  const rows = printableCopy(backups).map(({ name, version, hop, takenAt }) => [name, version, hop, takenAt]);
  printLines(columns([['NAME', 'KARPENTER', 'BEFORE HOP', 'TAKEN'], ...rows]));
}

async function exportTo(name: string, { dir }: { dir?: string }, command: Command): Promise<void> {
  const backup = await openBackup((await reachCluster(command)).store, name);
  printLines((await exportBackup(backup, dir ?? `karpenter-backup-${backup.name}`)).map(printable));
}

async function restore(name: string, options: RestoreOptions, command: Command): Promise<void> {
  const { kube, store } = await reachCluster(command);
  await restoreBackup(kube, await openBackup(store, name), options);
}
