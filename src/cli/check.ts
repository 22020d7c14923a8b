import { Option, type Command } from 'commander';
import pMap from 'p-map';
import { messageOf } from '../api/problem.ts';
import { specSchema, type Spec } from '../api/spec.ts';
import { contextsIn } from '../clients/kube/connection.ts';
import { NEWEST_RELEASE } from '../karpenter/releases.ts';
import { checkCluster, type CheckReport, type FleetRow } from './checking/report.ts';
import { reachCluster } from './cluster-options.ts';
import { formatOption, printJson, printLines, type Format } from './output.ts';
import { acceptRiskOption, addDiscoveryOptions, kubernetesOf, withOptions } from './planning/spec-options.ts';
import { addSourceOptions } from './source-options.ts';
import { checkMarkdown, checkText, fleetMarkdown, fleetText } from './view/check.ts';
import { styleOf } from './view/style.ts';

interface CheckOptions {
  kubernetes?: string;
  allContexts?: boolean;
  output: Format;
}

const CLUSTERS_AT_ONCE = 4;

const EXAMPLES = `
It only reads, and needs nothing installed in the cluster. It exits 2 on a blocker or an unaccepted risk. An AWS read
that is denied gives a warning.

Examples:
  karpenter-upgrade check
  karpenter-upgrade check --kubernetes 1.33 -o markdown > readiness.md
  karpenter-upgrade check --all-contexts --kubernetes 1.33`;

export function define(command: Command): void {
  command
    .option('--kubernetes <version>', 'also list what stands in the way of this minor, such as 1.33', kubernetesOf)
    .addOption(
      new Option('--all-contexts', 'check every context of the kubeconfig, and print one row for each').conflicts([
        'clusterName',
        'controllerRole',
        'stackName',
      ]),
    )
    .addOption(acceptRiskOption())
    .addOption(formatOption());
  addSourceOptions(addDiscoveryOptions(command)).addHelpText('after', EXAMPLES).action(check);
}

async function check({ kubernetes, allContexts, output }: CheckOptions, command: Command): Promise<void> {
  // A check has no target, but the options are those of a spec, and a spec must have one.
  const spec = specSchema.parse(withOptions({ targetVersion: NEWEST_RELEASE }, command));
  if (allContexts) return checkFleet(command, spec, { kubernetes, output });
  const report = await checkCluster(await reachCluster(command), spec, kubernetes);
  if (report.blocked) process.exitCode = 2;
  if (output === 'json') return printJson(report);
  printLines(output === 'markdown' ? checkMarkdown(report) : checkText(report, styleOf()));
}

/** A cluster that cannot be checked gets a row too, and does not stop the others. */
async function checkFleet(command: Command, spec: Spec, { kubernetes, output }: CheckOptions): Promise<void> {
  const { kubeconfig, context: chosen } = command.optsWithGlobals<{ kubeconfig?: string; context?: string }>();
  if (chosen !== undefined) command.error('error: give either --all-contexts or --context');
  const checkContext = async (context: string): Promise<CheckReport> =>
    checkCluster(await reachCluster(command, context), spec, kubernetes);
  const rowOf = (context: string): Promise<FleetRow> =>
    checkContext(context).then(
      (report) => ({ context, ...report }),
      (error: unknown) => ({ context, error: messageOf(error) }),
    );
  const rows = await pMap(contextsIn(kubeconfig), rowOf, { concurrency: CLUSTERS_AT_ONCE });
  if (rows.some((row) => 'error' in row)) process.exitCode = 1;
  if (rows.some((row) => 'blocked' in row && row.blocked)) process.exitCode = 2;
  if (output === 'json') return printJson({ clusters: rows });
  printLines(output === 'markdown' ? fleetMarkdown(rows) : fleetText(rows, styleOf()));
}
