import type { Finding } from '../../api/finding.ts';
import { obstaclesIn } from '../../plan/acceptance.ts';
import type { CheckReport, FleetRow } from '../checking/report.ts';
import { printableCopy } from '../output.ts';
import {
  countOf,
  escaped,
  factsMarkdown,
  factsText,
  findingsText,
  gravityOf,
  obstaclesText,
  present,
  section,
  table,
  type Fact,
} from './facts.ts';
import { columns, hanging, paragraphs, type Style } from './style.ts';

/** The verdict comes last, where a reader at a terminal sees it without scrolling. */
export function checkText(given: CheckReport, style: Style): string[] {
  const report = printableCopy(given);
  const titled = (title: string, body: string[]): string[] =>
    body.length > 0 ? [style.paint('bold', title), ...body] : [];
  const { now, ahead } = partsOf(report);
  return paragraphs(
    [style.paint('bold', titleOf(report)), ...factsText(overviewOf(report), style)],
    findingsText(now, style),
    ahead.length > 0 ? [style.paint('bold', aheadTitleOf(report)), '', ...findingsText(ahead, style)] : [],
    titled(workTitleOf(report), factsText(workOf(report), style)),
    [style.paint(report.blocked ? 'red' : 'green', verdictOf(report))],
  );
}

export function checkMarkdown(given: CheckReport): string[] {
  const report = printableCopy(given);
  const { now, ahead } = partsOf(report);
  const rowOf = (finding: Finding): string[] => [gravityOf(finding), finding.code, finding.message, finding.remedy];
  const tableOf = (findings: Finding[]): string[] =>
    table(['Severity', 'Code', 'Finding', 'Remedy'], findings.map(rowOf));
  return paragraphs(
    [`# Check: ${escaped(titleOf(report))}`],
    [`**${escaped(verdictOf(report))}**`],
    factsMarkdown(overviewOf(report)),
    section('Findings', tableOf(now)),
    section(aheadTitleOf(report), tableOf(ahead)),
    section(workTitleOf(report), factsMarkdown(workOf(report))),
  );
}

function partsOf({ findings }: CheckReport): Record<'now' | 'ahead', Finding[]> {
  return {
    now: findings.filter(({ kubernetes }) => kubernetes === undefined),
    ahead: findings.filter(({ kubernetes }) => kubernetes !== undefined),
  };
}

const titleOf = ({ currentVersion }: CheckReport): string => `Karpenter ${currentVersion ?? ''}`.trim();
const aheadTitleOf = ({ kubernetes }: CheckReport): string =>
  `On the way to Kubernetes ${kubernetes?.target}, in order`;
const workTitleOf = ({ kubernetes }: CheckReport): string => `When the control plane goes to ${kubernetes?.route[0]}`;

function overviewOf({ install, kubernetes }: CheckReport): Fact[] {
  const route = kubernetes?.route ?? [];
  return present([
    ['Cluster', install && `${install.clusterName ?? 'name unknown'}, Kubernetes ${install.kubernetes}`],
    ['Install', install && `${install.namespace}/${install.releaseName}, with ${countOf(install.nodes, 'node')}`],
    ['Minors', route.length > 1 && `${route.join(', ')}; EKS takes one at a time`],
  ]);
}

function workOf({ kubernetes }: CheckReport): Fact[] {
  return present([
    ['Before', kubernetes?.next?.before.join('\n')],
    ['After', kubernetes?.next?.after.join('\n')],
  ]);
}

function verdictOf(report: CheckReport): string {
  const { now, ahead } = partsOf(report);
  const warnings = now.filter(({ severity }) => severity === 'Warning').length;
  const ofInstall = report.healthy
    ? `The install is sound${warnings > 0 ? `, with ${countOf(warnings, 'warning')}` : ''}.`
    : `The install is not sound: ${obstaclesText(now)}.`;
  if (!report.kubernetes) return ofInstall;
  const { target, route } = report.kubernetes;
  if (route.length === 0) return `${ofInstall} The control plane is on Kubernetes ${target} or later already.`;
  const obstacles = obstaclesText(ahead);
  const nothing = `${report.healthy ? 'Nothing' : 'Nothing else'} that was checked blocks Kubernetes ${target}.`;
  return `${ofInstall} ${obstacles ? `In the way of Kubernetes ${target}: ${obstacles}.` : nothing}`;
}

const FLEET_HEAD = ['Context', 'Karpenter', 'Kubernetes', 'Nodes', 'Result', 'Blockers and risks', 'Warnings'];

function cellsOf(row: FleetRow): string[] {
  if ('error' in row) return [row.context, '-', '-', '-', 'Not checked', '-', '-'];
  const { context, currentVersion = '-', install, findings } = row;
  const codes = [...new Set(obstaclesIn(findings).map(({ code }) => code))];
  const warnings = findings.filter(({ severity }) => severity === 'Warning').length;
  const cluster = install ? [install.kubernetes, String(install.nodes)] : ['-', '-'];
  return [context, currentVersion, ...cluster, resultOf(row), codes.join(', ') || '-', String(warnings)];
}

function resultOf({ healthy, blocked, kubernetes }: CheckReport): string {
  if (!healthy) return 'Not sound';
  if (!kubernetes?.route.length) return 'Sound';
  return `${blocked ? 'Not ready' : 'Ready'} for ${kubernetes.target}`;
}

function errorsIn(rows: FleetRow[]): Fact[] {
  return rows.flatMap((row): Fact[] => ('error' in row ? [[row.context, row.error]] : []));
}

export function fleetText(given: FleetRow[], style: Style): string[] {
  const rows = printableCopy(given);
  const oneLine = (cell: string): string => cell.replace(/\s/g, ' ');
  return paragraphs(
    columns([FLEET_HEAD.map((title) => title.toUpperCase()), ...rows.map((row) => cellsOf(row).map(oneLine))]),
    errorsIn(rows).flatMap(([context, error]) => hanging('', `${context}: ${error}`, style)),
  );
}

export function fleetMarkdown(given: FleetRow[]): string[] {
  const rows = printableCopy(given);
  return paragraphs(table(FLEET_HEAD, rows.map(cellsOf)), section('Not checked', factsMarkdown(errorsIn(rows))));
}
