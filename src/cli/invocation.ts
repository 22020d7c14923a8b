import { basename } from 'node:path';
import type { Command } from 'commander';
import type { Finding } from '../api/finding.ts';
import { acceptanceFor } from '../features/acceptance.ts';
import { obstaclesIn } from '../plan/acceptance.ts';
import type { PlanReport } from './planning/report.ts';

/** Writes out a command for the user to type next. */
export type Suggest = (...words: string[]) => string;

/** The suggested command goes to the same cluster as this one. `naming` is the resource's name, where it is needed. */
export function suggesterOf(command: Command, naming: readonly string[] = []): Suggest {
  const isPlugin = basename(process.argv[1] ?? '').startsWith('kubectl-');
  const program = isPlugin ? 'kubectl karpenter-upgrade' : 'karpenter-upgrade';
  const globals = command.optsWithGlobals<Record<string, string | undefined>>();
  const sameCluster = ['kubeconfig', 'context'].flatMap((name) => {
    const value = command.getOptionValueSourceWithGlobals(name) === 'cli' ? globals[name] : undefined;
    return value === undefined ? [] : [`--${name}`, value];
  });
  return (verb = '', ...words) => [program, ...[verb, ...naming, ...words, ...sameCluster].map(shellQuoted)].join(' ');
}

/** The command's own options as they were typed, but for those named. */
export function typedOptions(command: Command, except: readonly string[]): string[] {
  return command.options
    .filter((option) => command.getOptionValueSource(option.attributeName()) === 'cli')
    .filter((option) => !except.includes(option.name()))
    .flatMap((option) => {
      const values = [command.getOptionValue(option.attributeName()) as unknown].flat();
      const flag = option.long ?? '';
      return values.flatMap((value) => (typeof value === 'string' ? [flag, value] : [flag]));
    });
}

/** The options that accept these obstacles; undefined when one is a blocker, against which nothing helps. */
export function acceptanceOptions(obstacles: readonly Finding[]): string[] | undefined {
  if (obstacles.some(({ severity }) => severity === 'Blocker')) return undefined;
  return [...new Set(obstacles.map(acceptanceFor))].flatMap((code) => ['--accept-risk', code]);
}

function shellQuoted(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/** What to type to carry out a plan that was made with this command's options. */
export function wayToStart(report: PlanReport, command: Command): string | undefined {
  const acceptances = acceptanceOptions(report.blocked ? obstaclesIn(report.findings) : []);
  if ((report.route.length === 0 && !report.nodeHops) || !acceptances) return undefined;
  const same = typedOptions(command, ['output', 'from', 'kubernetes']);
  const suggest = suggesterOf(command);
  if (report.assumption) return `To check a cluster: ${suggest('plan', ...same)}`;
  const lead = report.blocked ? 'To accept the risks and start' : 'To start';
  return `${lead}: ${suggest('start', ...command.args, ...same, ...acceptances)}`;
}
