import type { Command } from 'commander';
import { addNameArgument, editUpgrade, suspensionEdit } from './upgrade/edit.ts';

const EXAMPLES = `
The run continues from the step at which it stopped.

Examples:
  karpenter-upgrade resume
  karpenter-upgrade resume karpenter --context prod`;

export function define(command: Command): void {
  addNameArgument(command)
    .addHelpText('after', EXAMPLES)
    .action(() => editUpgrade(command, (upgrade) => suspensionEdit(upgrade, false)));
}
