import type { KarpenterUpgrade } from '../../api/resource.ts';
import type { KubeClient } from '../../clients/kube/client.ts';
import { SecretStore } from '../../clients/secret-store.ts';
import { pendingChangeSchema, type PendingChange } from '../../features/step.ts';

/** The change that the run waits for or, once it has ended, the one that it left. */
export async function readPublishedChange(
  kube: KubeClient,
  { status }: KarpenterUpgrade,
): Promise<PendingChange | undefined> {
  const { secretRef } = status.pendingChange ?? status.followUp ?? {};
  return secretRef && new SecretStore(kube, secretRef.namespace).readExisting(secretRef.name, pendingChangeSchema);
}
