import { z } from 'zod';
import { RUN_LABEL } from '../api/resource.ts';
import type { Status } from '../api/status.ts';
import { CONTENT_LABEL } from '../clients/secret-store.ts';
import type { PendingChange } from '../features/step.ts';
import type { Pass } from './pass.ts';

export const pendingChangeSchema: z.ZodType<PendingChange> = z.object({
  owner: z.string(),
  summary: z.string(),
  files: z.record(z.string(), z.string()),
});

/** The change may hold Helm values, so it goes into a Secret, and status only points there. */
export async function publishChange(
  { clients: { store }, timer }: Pass,
  runId: string,
  change: PendingChange,
): Promise<Status['pendingChange']> {
  const name = `karpenter-upgrade-change-${runId}`;
  const text = JSON.stringify(change);
  if (timer.published !== text) {
    await store.overwrite({ name, labels: { [CONTENT_LABEL]: 'change', [RUN_LABEL]: runId }, content: change });
    timer.published = text;
  }
  return { owner: change.owner, summary: change.summary, secretRef: { namespace: store.namespace, name } };
}

/** Deletes the Secret that status points to, once its change is live or no longer wanted. */
export async function withdrawChange({ clients: { store }, upgrade }: Pass): Promise<void> {
  const name = upgrade.status.pendingChange?.secretRef.name;
  if (name?.startsWith('karpenter-upgrade-change-')) await store.delete(name);
}
