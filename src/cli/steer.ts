import type { Command } from 'commander';
import { addSteeringArguments, editUpgrade, retryEdit, suspensionEdit, type Edit } from './upgrade/edit.ts';
import type { LiveUpgrade } from './upgrade/find.ts';

/** The commands that take nothing but the resource's name. */
const COMMANDS = {
  suspend: {
    help: 'Held nodes stay held, and temporary policies stay attached, until the run is resumed.',
    editOf: (upgrade) => suspensionEdit(upgrade, true),
  },
  resume: {
    help: 'The run continues from the step at which it stopped.',
    editOf: (upgrade) => suspensionEdit(upgrade, false),
  },
  retry: {
    help: 'Fix the cause first. A failed run continues where it stopped. A run that was rolled back is planned again.',
    editOf: (upgrade) => retryEdit(upgrade, new Date()),
  },
} satisfies Record<string, { help: string; editOf: (upgrade: LiveUpgrade) => Edit }>;

export function define(command: Command): void {
  const { help, editOf } = COMMANDS[command.name() as keyof typeof COMMANDS];
  const example = `  karpenter-upgrade ${command.name()}`;
  addSteeringArguments(command)
    .addHelpText('after', `\n${help}\n\nExamples:\n${example}\n${example} karpenter --context prod`)
    .action(() => editUpgrade(command, editOf));
}
