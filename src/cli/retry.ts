import type { Command } from 'commander';
import { addNameArgument, editUpgrade, retryEdit } from './upgrade/edit.ts';

const EXAMPLES = `
Fix the cause first. A failed run continues where it stopped. A run that was rolled back is planned again.

Examples:
  karpenter-upgrade retry
  karpenter-upgrade retry karpenter --context prod`;

export function define(command: Command): void {
  addNameArgument(command)
    .addHelpText('after', EXAMPLES)
    .action(() => editUpgrade(command, (upgrade) => retryEdit(upgrade, new Date())));
}
