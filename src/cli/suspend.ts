import type { Command } from 'commander';
import { addNameArgument, editUpgrade, suspensionEdit } from './upgrade/edit.ts';

const EXAMPLES = `
Held nodes stay held, and temporary policies stay attached, until the run is resumed.

Examples:
  karpenter-upgrade suspend
  karpenter-upgrade suspend karpenter --context prod`;

export function define(command: Command): void {
  addNameArgument(command)
    .addHelpText('after', EXAMPLES)
    .action(() => editUpgrade(command, (upgrade) => suspensionEdit(upgrade, true)));
}
