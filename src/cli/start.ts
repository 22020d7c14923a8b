import type { Command } from 'commander';
import { Refusal } from '../api/problem.ts';
import { API_VERSION, KIND, UPGRADES, type KarpenterUpgrade } from '../api/resource.ts';
import { goalOf, specSchema } from '../api/spec.ts';
import type { Clients } from '../clients/index.ts';
import { changedKeys } from '../karpenter/values/merge.ts';
import { refuseDeepValues } from '../karpenter/values/tree.ts';
import { mergePatchBetween, sameJson, type JsonObject } from '../lib/json.ts';
import { addNamespaceOption, reachCluster, serverOf } from './cluster-options.ts';
import { confirm, printLines, tell, timeoutOption } from './output.ts';
import { suggesterOf, wayToStart } from './invocation.ts';
import { hasWork } from './planning/report.ts';
import { addSpecOptions, resourceFileOf, withOptions } from './planning/spec-options.ts';
import { planWithCluster } from './planning/with-cluster.ts';
import { addSourceOptions } from './source-options.ts';
import { addNameArgument, refuseIfOwned, replaceSpec } from './upgrade/edit.ts';
import {
  chooseUpgrade,
  findUpgrade,
  listUpgrades,
  missingOperator,
  writtenSpecOf,
  type LiveUpgrade,
} from './upgrade/find.ts';
import { follow } from './upgrade/follow.ts';
import { awaitsApproval, isAtRest } from './upgrade/progress.ts';
import { planText } from './view/plan.ts';
import { styleOf } from './view/style.ts';

interface StartOptions {
  yes?: boolean;
  plan: boolean;
  watch: boolean;
  timeout?: string;
}

/** The resource as it is to be, and the one that is there now. */
interface Intent {
  name: string;
  spec: JsonObject;
  existing: LiveUpgrade | undefined;
}

const DEFAULT_NAME = 'karpenter';

const EXAMPLES = `
It creates the ${KIND}, or gives the existing one the new target, and watches until the run ends or needs
approval. The operator does the work, so Ctrl-C stops the watching but not the upgrade.

Examples:
  karpenter-upgrade start --to 1.14
  karpenter-upgrade start --to 1.14 --approved-up-to 1.0
  karpenter-upgrade start --image default=al2023@v20260801 --pause-after-first-wave
  karpenter-upgrade start -f upgrade.yaml --yes --timeout 2h`;

export function define(command: Command): void {
  addSpecOptions(addNameArgument(command))
    .option('-y, --yes', 'do not ask for confirmation')
    .option(
      '--no-plan',
      'skip the local plan and let the operator check, if this machine lacks Helm, charts or AWS access',
    )
    .option('--no-watch', 'return once the resource is written')
    .addOption(timeoutOption());
  addSourceOptions(addNamespaceOption(command)).addHelpText('after', EXAMPLES).action(start);
}

async function start(name: string | undefined, options: StartOptions, command: Command): Promise<void> {
  const file = await resourceFileOf(command);
  const clients = await reachCluster(command);
  const intent = await intentOf(clients, name ?? file?.name, file?.spec, command);
  const { existing, spec } = intent;
  if (existing && sameJson(existing.spec, specSchema.parse(spec)))
    tell(`${KIND} ${intent.name} asks for that already.`);
  else if (!(await begin(clients, intent, options, command))) return;

  const { upgrade, naming } = await findUpgrade(clients.kube, intent.name);
  const suggest = suggesterOf(command, naming);
  if (!options.watch) return tell(`To follow it: ${suggest('status', '--watch')}`);
  const isOver = (now: KarpenterUpgrade): boolean => isAtRest(now) || awaitsApproval(now);
  await follow(clients, upgrade, { isOver, timeout: options.timeout, suggest });
}

async function intentOf(
  { kube }: Clients,
  name: string | undefined,
  given: JsonObject | undefined,
  command: Command,
): Promise<Intent> {
  const existing = chooseUpgrade(await listUpgrades(kube), name);
  refuseDeepValues(existing?.spec.karpenter.values, `spec.karpenter.values of ${KIND} ${existing?.metadata.name}`);
  const spec = readyToRun(withOptions(given ?? (existing ? writtenSpecOf(existing) : {}), command));
  return { name: name ?? existing?.metadata.name ?? DEFAULT_NAME, spec, existing };
}

function readyToRun(spec: JsonObject): JsonObject {
  return { ...spec, ...(spec.dryRun === true && { dryRun: false }), ...(spec.suspend === true && { suspend: false }) };
}

/** False when there is nothing to do. */
async function begin(clients: Clients, intent: Intent, options: StartOptions, command: Command): Promise<boolean> {
  const { name, spec, existing } = intent;
  if (existing) refuseIfOwned(existing, { spec: mergePatchBetween(writtenSpecOf(existing), spec) });
  // A resource that is there may be heading elsewhere, so it is given the target even when that is met.
  if (options.plan && !(await showPlan(clients, spec, command)) && !existing) return false;

  const absence = await missingOperator(clients);
  if (absence) tell(`warning: ${absence}`);
  if (!options.yes) await confirm(questionOf(intent, serverOf(command)));
  if (existing) await replaceSpec(clients.kube, existing, spec);
  else await clients.kube.create(UPGRADES, { apiVersion: API_VERSION, kind: KIND, metadata: { name }, spec });
  tell(`${existing ? 'Changed' : 'Created'} ${KIND} ${name}.\n`);
  return true;
}

/** False when the target is met. */
async function showPlan(clients: Clients, spec: JsonObject, command: Command): Promise<boolean> {
  const report = await planWithCluster(clients, specSchema.parse(spec));
  printLines([...planText(report, styleOf()), '']);
  if (report.blocked)
    throw new Refusal(`Nothing was started. ${wayToStart(report, command) ?? 'Fix the blockers first.'}`);
  return hasWork(report);
}

function questionOf({ name, spec, existing }: Intent, server: string): string {
  const goal = goalOf(specSchema.parse(spec));
  const question = `Take ${spec.targetVersion ? 'Karpenter' : 'the nodes'} to ${goal} on ${server}?`;
  if (!existing) return question;
  const fields = changedKeys(writtenSpecOf(existing), spec).join(', ');
  return `This changes ${fields} of ${KIND} ${name}, which is ${existing.status.phase ?? 'new'}. ${question}`;
}
