import type { Command } from 'commander';
import { Refusal } from '../api/problem.ts';
import { Checkout } from '../repository/checkout.ts';
import { filesInCommit, filesInDirectory, MAX_FILE_MIB } from '../repository/files.ts';
import { versionAt } from '../repository/layout.ts';
import { unmask } from '../repository/masks.ts';
import { scan, type Install, type Inventory } from '../repository/scan.ts';
import { compare, type Comparison } from '../repository/since.ts';
import { formatOption, printable, printJson, printLines, type Format } from './output.ts';

interface Options {
  repo: string;
  since?: string;
  crdsElsewhere?: boolean;
  output: Format;
}

interface Location {
  file: string;
  line?: number;
}

interface InstallReport extends Location {
  layout: string;
  /** Null for a range, and where it is not written in the checkout. */
  version: string | null;
  editable: boolean;
  reason?: string;
  name?: string;
  environment?: string;
  declared?: Location;
  crdChart?: (Location & { version: string | null }) | null;
  values?: Location[];
}

interface Report extends Pick<Inventory, 'oldObjects'> {
  installs: InstallReport[];
  unread: Checkout['unread'];
  since?: Comparison;
}

const EXAMPLES = `
It needs no cluster. It skips what Git ignores, and lists each text file over ${MAX_FILE_MIB} MiB as unread.

Examples:
  karpenter-upgrade scan
  karpenter-upgrade scan --repo ../infrastructure -o json
  karpenter-upgrade scan --since origin/main`;

export function define(command: Command): void {
  command
    .option('--repo <dir>', 'the checkout', '.')
    .option('--since <ref>', 'exit 2 if the change since that commit is not safe to apply')
    .option('--crds-elsewhere', 'with --since: the CRDs are upgraded outside this checkout')
    .addOption(formatOption(['text', 'json']))
    .addHelpText('after', EXAMPLES)
    .action(run);
}

async function run(options: Options): Promise<void> {
  const before =
    options.since === undefined ? undefined : await scan(new Checkout(filesInCommit(options.repo, options.since)));
  const inventory = await scan(new Checkout(filesInDirectory(options.repo)));
  const report = { ...reportOf(inventory), since: before && compare(before, inventory, options) };
  if (options.output === 'json') printJson(report);
  else printLines(linesOf(report).map(printable));
  const blockers = report.since?.findings.filter(({ severity }) => severity === 'Blocker') ?? [];
  if (blockers.length > 0) {
    throw new Refusal(
      `The change since ${options.since} is not safe to apply: ${[...new Set(blockers.map(({ code }) => code))].join(', ')}.`,
    );
  }
}

function reportOf({ installs, reported, oldObjects, checkout }: Inventory): Report {
  const others = reported.map(({ version = null, ...install }) => ({ ...install, version, editable: false }));
  const unread = checkout.unread.map((one) => ({ ...one, reason: unmask(one.reason) }));
  return { installs: [...installs.map(reportOfInstall), ...others], oldObjects, unread };
}

function reportOfInstall(install: Install): InstallReport {
  const { layout, version = null, file, line, obstacle, title, environment, declared, crds, values } = install;
  const locate = (place: Location): Location => ({ file: place.file, line: place.line });
  return {
    ...{ layout, version, file, line, editable: obstacle === undefined, reason: obstacle },
    ...{ name: unmask(title), environment, declared: locate(declared) },
    crdChart: crds ? { ...locate(crds.pin.place), version: versionAt(crds.pin) ?? null } : null,
    values: values.filter(({ form }) => form === 'map' || form === 'set').map(locate),
  };
}

function at({ file, line }: Location): string {
  return line === undefined ? file : `${file}:${line}`;
}

function linesOf({ installs, oldObjects, unread, since }: Report): string[] {
  const section = (title: string, lines: string[]): string[] =>
    lines.length > 0 ? [title, ...lines.map((line) => `  ${line}`), ''] : [];
  const changes =
    since?.changes.map((change) => `${at(change)}  ${change.from ?? 'unknown'} → ${change.to ?? 'unknown'}`) ?? [];
  return [
    ...(installs.length > 0
      ? section('Installs', installs.flatMap(linesOfInstall))
      : ['No install of Karpenter was found.', '']),
    ...section(
      'Objects of an API before v1',
      oldObjects.map((one) => `${at(one)}  ${[one.kind, one.apiVersion].filter(Boolean).join('  ')}`),
    ),
    ...section(
      'Not read',
      unread.map((one) => `${at(one)}  ${one.reason}`),
    ),
    ...(since ? section('Changes', changes.length > 0 ? changes : ["No controller's version has changed."]) : []),
    ...section(
      'Findings',
      since?.findings.map((one) => `${one.severity} ${one.code}  ${at(one)}: ${one.message}`) ?? [],
    ),
  ].slice(0, -1);
}

function linesOfInstall(install: InstallReport): string[] {
  const { version, layout, name, environment, declared, crdChart, values = [], reason } = install;
  const crds = crdChart ? `${at(crdChart)}  ${crdChart.version ?? 'no exact version'}` : 'none';
  return [
    `${at(install)}  ${version ?? 'no exact version'}  ${layout}${environment ? `  ${environment}` : ''}`,
    ...(declared ? [`  declared   ${at(declared)}  ${name}`, `  CRD chart  ${crds}`] : []),
    ...values.map((place) => `  values     ${at(place)}`),
    ...(reason ? [`  It cannot be edited, because ${reason}.`] : []),
  ];
}
