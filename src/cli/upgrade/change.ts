import { OPERATOR_ANNOTATION, type KarpenterUpgrade } from '../../api/resource.ts';
import type { KubeClient } from '../../clients/kube/client.ts';
import { SecretStore } from '../../clients/secret-store.ts';
import { upgradeController } from '../../features/controller/upgrade-controller.ts';
import { readCatchUp } from '../../features/handoff/follow-ups.ts';
import { pendingChangeSchema, type PendingChange } from '../../features/step.ts';
import { observeInstall } from '../../observe/install.ts';

/** The change that the run waits for or, once it has ended, the one that it left. */
export async function readPublishedChange(
  kube: KubeClient,
  { status }: KarpenterUpgrade,
): Promise<PendingChange | undefined> {
  const { secretRef } = status.pendingChange ?? status.followUp ?? {};
  return secretRef && new SecretStore(kube, secretRef.namespace).readExisting(secretRef.name, pendingChangeSchema);
}

/**
 * For a tool that leaves no mark, such as helmfile. The operator cannot know that a run in place owes it a commit, so
 * the command works that out when it is asked to.
 */
export async function readUnpublishedCatchUp(
  kube: KubeClient,
  upgrade: KarpenterUpgrade,
): Promise<PendingChange | undefined> {
  const { metadata, spec, status } = upgrade;
  const { runId, fromVersion, route } = status;
  const namespace = metadata.annotations[OPERATOR_ANNOTATION];
  if (!hasSucceededInPlace(upgrade) || !(runId && fromVersion && route && namespace)) return undefined;
  const install = await observeInstall(kube, { ...spec.karpenter, managedBy: 'Operator' });
  if (install.ownership.overruled) return undefined;
  const store = new SecretStore(kube, namespace);
  return (await readCatchUp({ kube, store }, { runId, fromVersion, route }, install))?.change;
}

/** After a hand-off nothing is owed, and a user who may read only the published changes is asked for no more. */
function hasSucceededInPlace({ status: { phase, steps = [] } }: KarpenterUpgrade): boolean {
  return phase === 'Succeeded' && steps.some(({ name }) => name === upgradeController.kind);
}
