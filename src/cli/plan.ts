import type { Command } from 'commander';
import { specSchema, type Spec } from '../api/spec.ts';
import { addNamespaceOption } from './cluster-options.ts';
import { wayToStart } from './invocation.ts';
import { formatOption, printJson, printLines, tell, type Format } from './output.ts';
import type { PlanReport } from './planning/report.ts';
import { addSpecOptions, fieldOption, kubernetesOf, resourceFileOf, withOptions } from './planning/spec-options.ts';
import { addSourceOptions } from './source-options.ts';
import { planMarkdown, planText } from './view/plan.ts';
import { styleOf } from './view/style.ts';

interface PlanOptions {
  from?: string;
  kubernetes?: string;
  output: Format;
}

const EXAMPLES = `
It only reads, and needs nothing installed in the cluster. It exits 2 on a blocker or an unaccepted risk.

Examples:
  karpenter-upgrade plan --to 1.14
  karpenter-upgrade plan -f upgrade.yaml -o markdown > change-request.md
  karpenter-upgrade plan --to 1.0 --accept-risk NodesExpiring -o json
  karpenter-upgrade plan --to-kubernetes 1.33 --image default=al2023@v20260801
  karpenter-upgrade plan --from 0.36.2 --to 1.14 --kubernetes 1.29`;

export function define(command: Command): void {
  addSpecOptions(command)
    .addOption(
      fieldOption('--from <version>', 'targetVersion', 'plan from this release, with no cluster and no network'),
    )
    .option('--kubernetes <version>', 'with --from: the Kubernetes version to check, such as 1.29', kubernetesOf)
    .addOption(formatOption());
  addSourceOptions(addNamespaceOption(command)).addHelpText('after', EXAMPLES).action(plan);
}

async function plan(options: PlanOptions, command: Command): Promise<void> {
  if (options.kubernetes && !options.from)
    command.error(
      'error: --kubernetes goes with --from; a cluster reports its own version. To plan the next one, use --to-kubernetes',
    );
  const file = await resourceFileOf(command);
  const report = await reportFor(specSchema.parse(withOptions(file?.spec ?? {}, command)), options, command);
  if (report.blocked) process.exitCode = 2;
  if (options.output === 'json') return printJson(report);
  if (options.output === 'markdown') return printLines(planMarkdown(report));
  printLines(planText(report, styleOf()));
  const next = wayToStart(report, command);
  if (next) tell(next);
}

/** The clients take most of the start-up time, so they are loaded only for a cluster. */
async function reportFor(spec: Spec, { from, kubernetes }: PlanOptions, command: Command): Promise<PlanReport> {
  if (from !== undefined) {
    const { planWithoutCluster } = await import('./planning/without-cluster.ts');
    return planWithoutCluster({ spec, from, kubernetes }, command.opts());
  }
  const { reachCluster } = await import('./cluster-options.ts');
  const { planWithCluster } = await import('./planning/with-cluster.ts');
  return planWithCluster(await reachCluster(command), spec);
}
