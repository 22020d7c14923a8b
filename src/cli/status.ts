import { Option, type Command } from 'commander';
import { KIND, type KarpenterUpgrade } from '../api/resource.ts';
import type { Clients } from '../clients/index.ts';
import { leftByLatestRun } from '../engine/store.ts';
import { addNamespaceOption, reachCluster } from './cluster-options.ts';
import { suggesterOf } from './invocation.ts';
import { formatOption, printable, printJson, printLines, tell, type Format, timeoutOption } from './output.ts';
import { openPrivateFolder, safeFileName } from './private-folder.ts';
import { readPublishedChange } from './upgrade/change.ts';
import { addNameArgument } from './upgrade/edit.ts';
import { findUpgrade, missingOperator } from './upgrade/find.ts';
import { follow, warner, watchUpgrade } from './upgrade/follow.ts';
import { exitCodeOf, isAtRest } from './upgrade/progress.ts';
import { statusMarkdown, statusText } from './view/status.ts';
import { styleOf } from './view/style.ts';

interface StatusOptions {
  watch?: boolean;
  timeout?: string;
  changes?: boolean;
  outputDir?: string;
  output: Format;
}

const EXAMPLES = `
It exits 1 when the run has failed or was rolled back, and 2 when it is blocked. --watch ends with the run.

Examples:
  karpenter-upgrade status
  karpenter-upgrade status --watch --timeout 1h
  karpenter-upgrade status --changes
  karpenter-upgrade status --changes --output-dir change
  karpenter-upgrade status -o markdown > report.md`;

export function define(command: Command): void {
  addNameArgument(command)
    .option('-w, --watch', 'follow the run until it ends or is blocked')
    .addOption(timeoutOption().implies({ watch: true }))
    .addOption(
      new Option('--changes', 'print the change that the run waits for; it may hold Helm values').conflicts('watch'),
    )
    .addOption(
      new Option('--output-dir <dir>', "write the change's files into this new or empty folder")
        .implies({ changes: true })
        .conflicts(['watch', 'timeout']),
    )
    .addOption(formatOption());
  addNamespaceOption(command).addHelpText('after', EXAMPLES).action(status);
}

async function status(name: string | undefined, options: StatusOptions, command: Command): Promise<void> {
  if (options.changes && options.output === 'markdown') command.error('error: --changes prints text or json');
  const clients = await reachCluster(command);
  const { upgrade, naming } = await findUpgrade(clients.kube, name).catch(async (error: unknown) => {
    // The resource has taken its status with it, and its Events expire.
    const left = await leftByLatestRun(clients.store).catch(() => undefined);
    if (left) tell(left);
    throw error;
  });
  if (options.changes) return printChanges(clients, upgrade, options);

  const suggest = suggesterOf(command, naming);
  const watching = { isOver: isAtRest, timeout: options.timeout };
  if (options.watch && options.output === 'text') return follow(clients, upgrade, { ...watching, suggest });

  const warn = warner();
  const last = options.watch
    ? await watchUpgrade(clients, upgrade, { ...watching, show: (_upgrade, notice) => warn(notice) })
    : upgrade;
  const now = clients.clock.now();
  if (options.output === 'json') printJson(last.raw);
  else if (options.output === 'markdown') printLines(statusMarkdown(last, now));
  else printLines(statusText(last, { now, style: styleOf(), suggest }));
  if (!isAtRest(last)) warn(await missingOperator(clients));
  process.exitCode = exitCodeOf(last);
}

async function printChanges({ kube }: Clients, upgrade: KarpenterUpgrade, options: StatusOptions): Promise<void> {
  const { output: format, outputDir } = options;
  const published = await readPublishedChange(kube, upgrade);
  if (!published) {
    if (format === 'json') printJson({ files: {} });
    return tell(`${KIND} ${upgrade.metadata.name} waits for no change by another owner.`);
  }
  const { edits: _edits, ...change } = published;
  const written = outputDir === undefined ? undefined : await writeFiles(outputDir, change.files);
  if (format === 'json') return printJson(change);
  tell(`For ${change.owner}: ${change.summary}`);
  const files = Object.entries(change.files).map(([file, text]) => `==> ${file} <==\n${text.trimEnd()}`);
  printLines((written ?? [files.join('\n\n')]).map(printable));
}

async function writeFiles(dir: string, files: Record<string, string>): Promise<string[]> {
  const folder = await openPrivateFolder(dir, '--output-dir');
  return Promise.all(Object.entries(files).map(([file, text]) => folder.append(safeFileName(file), text)));
}
