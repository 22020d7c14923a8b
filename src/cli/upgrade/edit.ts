import type { Command } from 'commander';
import semver from 'semver';
import { Refusal } from '../../api/problem.ts';
import { KIND, RETRY_ANNOTATION, UPGRADES, type KarpenterUpgrade } from '../../api/resource.ts';
import { isKarpenterHop } from '../../api/spec.ts';
import type { KubeClient } from '../../clients/kube/client.ts';
import { hasStatus } from '../../clients/kube/errors.ts';
import { covers } from '../../features/acceptance.ts';
import { formatOwner, ownerOf, typeOfOwner } from '../../karpenter/ownership.ts';
import { minorOf } from '../../karpenter/releases.ts';
import type { JsonObject } from '../../lib/json.ts';
import { toYaml } from '../../lib/yaml/index.ts';
import { isApproved } from '../../plan/acceptance.ts';
import { addNamespaceOption, reachCluster } from '../cluster-options.ts';
import { suggesterOf } from '../invocation.ts';
import { printable, printLines, tell } from '../output.ts';
import { findUpgrade, type LiveUpgrade } from './find.ts';
import { awaitsApproval, isFresh, reasonOf } from './progress.ts';

export interface Edit {
  /** A merge patch; absent when the resource is as asked already. */
  patch?: JsonObject;
  /** Follows the resource's name, as in "is suspended". */
  result: string;
}

const ATTEMPTS = 10;

export function addNameArgument(command: Command): Command {
  return command.argument('[name]', `the name of the ${KIND}, if there are several`);
}

/** For the commands that steer a run. They take the operator's namespace too, so that one set of flags serves them all. */
export function addSteeringArguments(command: Command): Command {
  return addNamespaceOption(addNameArgument(command));
}

/** The owner would revert the edit, so it is printed for the user to commit. */
export function refuseIfOwned(upgrade: LiveUpgrade, patch: JsonObject): void {
  const owner = ownerOf(upgrade.raw);
  if (!owner || !typeOfOwner(owner).heals) return;
  printLines([printable(toYaml(patch).trimEnd())]);
  throw new Refusal(
    `${KIND} ${upgrade.metadata.name} belongs to ${formatOwner(owner)}, so it was not changed. Merge the edit above into its manifest in Git. The run continues as before until that commit is synced.`,
  );
}

/** It must fail with 409 when the resource has changed since `latest` was read. */
type Write = (latest: LiveUpgrade) => Promise<unknown>;

function patchUpgrade(kube: KubeClient, { metadata }: LiveUpgrade, patch: JsonObject): Promise<unknown> {
  const { name, resourceVersion } = metadata;
  return kube.patch({ ...UPGRADES, name }, { ...patch, metadata: { ...(patch.metadata ?? {}), resourceVersion } });
}

/** A merge patch cannot carry a null, which in Helm values removes a default. */
export function replaceSpec(kube: KubeClient, upgrade: LiveUpgrade, spec: JsonObject): Promise<void> {
  const ref = { ...UPGRADES, name: upgrade.metadata.name };
  return applyEdit(kube, upgrade, ({ raw }) => kube.replace(ref, { ...raw, spec }));
}

/**
 * The edit was worked out from the resource as the user found it. A write of status meanwhile does not matter; another
 * person's edit of the spec does.
 */
async function applyEdit(kube: KubeClient, upgrade: LiveUpgrade, write: Write): Promise<void> {
  const { name, uid, generation } = upgrade.metadata;
  let latest = upgrade;
  for (let attempt = 1; ; attempt += 1) {
    try {
      await write(latest);
      return;
    } catch (error) {
      if (!hasStatus(error, 409) || attempt === ATTEMPTS) throw error;
    }
    latest = (await findUpgrade(kube, name)).upgrade;
    if (latest.metadata.uid !== uid || latest.metadata.generation !== generation) {
      throw new Refusal(`${KIND} ${name} was edited meanwhile by someone else. Check its status, then try again.`);
    }
  }
}

/** The body of each command that steers a run. */
export async function editUpgrade(command: Command, editOf: (upgrade: LiveUpgrade) => Edit): Promise<void> {
  const { kube } = await reachCluster(command);
  const { upgrade, naming } = await findUpgrade(kube, command.args[0]);
  const { patch, result } = editOf(upgrade);
  if (patch) {
    refuseIfOwned(upgrade, patch);
    await applyEdit(kube, upgrade, (latest) => patchUpgrade(kube, latest, patch));
  }
  printLines([printable(`${KIND} ${upgrade.metadata.name} ${result}.`)]);
  if (patch) tell(`To follow it: ${suggesterOf(command, naming)('status', '--watch')}`);
}

// The edit that each steering command makes. The functions below neither read nor write the cluster.

export interface Approval {
  upTo?: string;
  acceptRisk?: string[];
}

export function approvalEdit(upgrade: KarpenterUpgrade, { upTo, acceptRisk = [] }: Approval): Edit {
  const { spec } = upgrade;
  const paused = upTo === undefined && acceptRisk.length === 0 ? pausedHopOf(upgrade) : undefined;
  if (paused) {
    const approvedHops = [...(spec.nodes.approvedHops ?? []), paused];
    return { patch: { spec: { nodes: { approvedHops } } }, result: `may go on with the waves of ${paused}` };
  }
  return hopApprovalEdit(upgrade, { upTo, acceptRisk });
}

/** The hop that waits after its first wave. */
function pausedHopOf(upgrade: KarpenterUpgrade): string | undefined {
  const step = upgrade.status.steps?.find(({ state, hop }) => state === 'Waiting' && !isKarpenterHop(hop));
  return awaitsApproval(upgrade) ? step?.hop : undefined;
}

function hopApprovalEdit(upgrade: KarpenterUpgrade, { upTo, acceptRisk = [] }: Approval): Edit {
  const { spec } = upgrade;
  const approvedUpTo = upTo ?? (acceptRisk.length > 0 ? undefined : hopToApprove(upgrade));
  const added = [...new Set(acceptRisk)].filter((code) => !spec.acceptRisks.includes(code));
  added.forEach((acceptance) => refuseUnseen(upgrade, acceptance));
  const changes = {
    ...(approvedUpTo !== undefined && approvedUpTo !== spec.approvedUpTo && { approvedUpTo }),
    ...(added.length > 0 && { acceptRisks: [...spec.acceptRisks, ...added] }),
  };
  const patch = Object.keys(changes).length > 0 ? { spec: changes } : undefined;
  return { patch, result: approvalText(approvedUpTo, acceptRisk) };
}

function approvalText(approvedUpTo: string | undefined, risks: string[]): string {
  const said = [
    ...(approvedUpTo === undefined ? [] : [`is approved up to ${approvedUpTo}`]),
    ...(risks.length > 0 ? [`accepts ${risks.join(', ')}`] : []),
  ];
  return said.join(', and ') || 'has every hop approved already';
}

/** Only a hop that waits is approved unnamed, so that typing the command twice does not approve two. */
function hopToApprove(upgrade: KarpenterUpgrade): string | undefined {
  const { metadata, spec, status } = upgrade;
  if (spec.approvedUpTo === undefined) return undefined;
  const { route, fromVersion, targetVersion } = status;
  if (!isFresh(upgrade) || !route || !fromVersion || !targetVersion) {
    throw new Refusal(`The operator has not planned ${KIND} ${metadata.name} as it is now. Wait, or use --up-to.`);
  }
  const direction = semver.lt(targetVersion, fromVersion) ? 'down' : 'up';
  const next = route.find((hop) => !isApproved(spec.approvedUpTo, hop, direction));
  if (next === undefined) return undefined;
  if (reasonOf(upgrade) === 'AwaitingApproval') return minorOf(next);
  throw new Refusal(
    `${KIND} ${metadata.name} is ${status.phase}, and no hop waits for approval. To approve the hop to ${next} ahead of time, add --up-to ${minorOf(next)}.`,
  );
}

/** A misspelt code would unblock nothing, and a right one would accept a risk that nobody has read. */
function refuseUnseen({ metadata, status }: KarpenterUpgrade, acceptance: string): void {
  const matches = (status.findings ?? []).filter((finding) => covers(acceptance, finding));
  if (matches.some(({ severity }) => severity === 'Risk')) return;
  const risks = (status.findings ?? []).filter(({ severity }) => severity === 'Risk').map(({ code }) => code);
  throw new Refusal(
    matches[0]
      ? `${acceptance} is a ${matches[0].severity.toLowerCase()}, and only a risk can be accepted. ${matches[0].remedy}`
      : `${KIND} ${metadata.name} has no risk ${acceptance}. Its risks are: ${[...new Set(risks)].join(', ') || 'none'}.`,
  );
}

export function suspensionEdit({ spec }: KarpenterUpgrade, suspend: boolean): Edit {
  if (spec.suspend === suspend) return { result: suspend ? 'is suspended already' : 'is not suspended' };
  const result = suspend
    ? 'is suspended: it stops before its next change, and its held nodes and temporary IAM policies stay as they are'
    : 'is resumed';
  return { patch: { spec: { suspend } }, result };
}

export function retryEdit(upgrade: KarpenterUpgrade, now: Date): Edit {
  const { metadata, status } = upgrade;
  if (status.phase !== 'Failed' && status.phase !== 'RolledBack') {
    const hint = status.phase === 'Blocked' ? ' A blocked run is checked again each minute.' : '';
    throw new Refusal(`${KIND} ${metadata.name} is ${status.phase ?? 'new'}, so there is nothing to retry.${hint}`);
  }
  return { patch: { metadata: { annotations: { [RETRY_ANNOTATION]: now.toISOString() } } }, result: 'will try again' };
}
