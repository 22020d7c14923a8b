import { RUN_LABEL } from '../api/resource.ts';
import { CONTENT_LABEL } from '../clients/secret-store.ts';
import type { PendingChange } from '../features/step.ts';
import { sameJson } from '../lib/json.ts';
import type { Pass } from './pass.ts';
import type { RunRecord } from './record.ts';
import type { Run } from './store.ts';

function changeSecretOf({ runId }: RunRecord): string {
  return `karpenter-upgrade-change-${runId}`;
}

export function changeSecretRefOf({ clients }: Pass, record: RunRecord): { namespace: string; name: string } {
  return { namespace: clients.store.namespace, name: changeSecretOf(record) };
}

/** The change may hold Helm values, so it goes into a Secret, and the record and status only point there. */
export async function publishChange(
  { clients, timer }: Pass,
  run: Run,
  change: PendingChange,
  marks: Pick<RunRecord, 'waitingFor' | 'hasFollowUp'>,
): Promise<void> {
  const { record } = run;
  const text = JSON.stringify(change);
  const { waitingFor, hasFollowUp, hasPublished } = record;
  const isRecorded = hasPublished && sameJson([waitingFor, hasFollowUp], [marks.waitingFor, marks.hasFollowUp]);
  if (isRecorded && timer.published === text) return;
  // Recorded first, so that no crash leaves a Secret that the run does not know of.
  Object.assign(record, marks, { hasPublished: true });
  if (!isRecorded) await run.save();
  const labels = { [CONTENT_LABEL]: 'change', [RUN_LABEL]: record.runId };
  await clients.store.overwrite({ name: changeSecretOf(record), labels, content: change });
  timer.published = text;
}

export function waitForOwner(pass: Pass, run: Run, change: PendingChange): Promise<void> {
  const { owner, summary, id } = change;
  return publishChange(pass, run, change, { waitingFor: { owner, summary, id }, hasFollowUp: undefined });
}

export async function withdrawChange({ clients: { store } }: Pass, record: RunRecord): Promise<void> {
  if (record.hasPublished) await store.delete(changeSecretOf(record));
  Object.assign(record, { hasPublished: undefined, hasFollowUp: undefined });
}

/** For a run that can go on without a person again. */
export async function stopWaiting(pass: Pass, run: Run): Promise<void> {
  const { record } = run;
  if (!record.waitingFor && !record.hasPublished) return;
  await withdrawChange(pass, record);
  record.waitingFor = undefined;
  await run.save();
}
