import type { Command } from 'commander';
import { Refusal } from '../../api/problem.ts';
import { KIND, UPGRADES } from '../../api/resource.ts';
import type { KubeClient } from '../../clients/kube/client.ts';
import { hasStatus } from '../../clients/kube/errors.ts';
import { isPlainHelm, formatOwner, ownerOf } from '../../karpenter/ownership.ts';
import { yamlOf } from '../../karpenter/yaml-text.ts';
import type { JsonObject } from '../../lib/json.ts';
import { reachCluster } from '../cluster-options.ts';
import { suggesterOf } from '../invocation.ts';
import { printable, printLines, tell } from '../output.ts';
import { findUpgrade, type LiveUpgrade } from './find.ts';

export interface Edit {
  /** A merge patch; absent when the resource is as asked already. */
  patch?: JsonObject;
  /** Follows the resource's name, as in "is suspended". */
  result: string;
}

const ATTEMPTS = 10;

export function addNameArgument(command: Command): Command {
  return command.argument('[name]', `the ${KIND}, where there are several`);
}

/** The owner would revert the edit, so it is printed for the user to commit. */
export function refuseIfOwned(upgrade: LiveUpgrade, patch: JsonObject): void {
  const owner = ownerOf(upgrade.raw);
  if (!owner || isPlainHelm(owner)) return;
  printLines([printable(yamlOf(patch).trimEnd())]);
  throw new Refusal(
    `${KIND} ${upgrade.metadata.name} belongs to ${formatOwner(owner)}, so it was not changed. Merge the edit above into its manifest in Git. The run goes on as before until that commit is synced.`,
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
      throw new Refusal(`${KIND} ${name} was edited meanwhile. Look at its status, and try again if need be.`);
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
