import type { Command } from 'commander';
import { acceptRiskOption, fieldOption } from './planning/spec-options.ts';
import { addSteeringArguments, approvalEdit, editUpgrade, type Approval } from './upgrade/edit.ts';

const EXAMPLES = `
With no option, it approves the hop that is waiting, or the waves after a hop's first. --accept-risk alone approves no hop.

Examples:
  karpenter-upgrade approve
  karpenter-upgrade approve --up-to 1.14
  karpenter-upgrade approve --accept-risk NodesExpiring@1.0`;

export function define(command: Command): void {
  addSteeringArguments(command)
    .addOption(
      fieldOption('--up-to <version>', 'approvedUpTo', 'approve every hop up to this version, and none beyond'),
    )
    .addOption(acceptRiskOption())
    .addHelpText('after', EXAMPLES)
    .action(() => editUpgrade(command, (upgrade) => approvalEdit(upgrade, command.opts<Approval>())));
}
