// The change that a run has published, and the edit of a checkout for it.
import { Refusal } from '../../api/problem.ts';
import { KIND, type KarpenterUpgrade } from '../../api/resource.ts';
import type { KubeClient } from '../../clients/kube/client.ts';
import type { PendingChange } from '../../features/step.ts';
import { envOf, findController } from '../../observe/controller.ts';
import { Checkout, type FileChange } from '../../repository/checkout.ts';
import type { Files } from '../../repository/files.ts';
import { editForRun, type RunEdit, type RunRequest } from '../../repository/run/edit.ts';
import { readPublishedChange, readUnpublishedCatchUp } from '../upgrade/change.ts';
import { phaseOf } from '../upgrade/progress.ts';

export type EditOptions = Pick<RunRequest, 'path' | 'crdsElsewhere' | 'identity'>;

export interface Published {
  upgrade: KarpenterUpgrade;
  change: PendingChange;
  clusterName: string | undefined;
}

export interface Edited extends RunEdit {
  files: FileChange[];
}

export async function readPublished(kube: KubeClient, upgrade: KarpenterUpgrade): Promise<Published | undefined> {
  const change = (await readPublishedChange(kube, upgrade)) ?? (await readUnpublishedCatchUp(kube, upgrade));
  if (!change) return undefined;
  // The name only helps to choose an install, so a user who may not read Deployments goes without it.
  const controller = await findController(kube, upgrade.spec.karpenter).catch(() => undefined);
  return { upgrade, change, clusterName: controller && envOf(controller.spec.template.spec).CLUSTER_NAME };
}

export function nothingPublished(upgrade: KarpenterUpgrade): string {
  return `${KIND} ${upgrade.metadata.name} is ${phaseOf(upgrade)}, and asks for no change in Git.`;
}

export function cannotEdit({ owner, summary }: PendingChange): string {
  return `The run waits for a change that \`edit\` cannot make. For ${owner}: ${summary}\n\`status --changes\` prints it.`;
}

/** Works out the edit, and writes nothing. */
export async function editFor(files: Files, published: Published, options: EditOptions): Promise<Edited> {
  const { change, upgrade, clusterName } = published;
  if (!change.edits) {
    throw new Refusal(cannotEdit(change));
  }
  const checkout = new Checkout(files);
  const { edits, purpose } = change;
  const overrides = upgrade.spec.karpenter.values;
  const result = await editForRun(checkout, { ...options, edits, purpose, clusterName, overrides });
  return { ...result, files: checkout.changes() };
}
