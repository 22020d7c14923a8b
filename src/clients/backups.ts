import { z } from 'zod';
import { GROUP, RUN_LABEL } from '../api/resource.ts';
import { crdDefinitionSchema } from '../karpenter/crds.ts';
import type { JsonObject } from '../lib/json.ts';
import { timestampOf } from '../lib/units.ts';
import { jsonObject } from './kube/schemas.ts';
import { CONTENT_LABEL, type SecretStore } from './secret-store.ts';

/** On a backup's first Secret: the Karpenter version that it was taken from. */
export const BACKUP_VERSION_LABEL = `${GROUP}/karpenter-version`;

/** Also on that Secret, whose own age says nothing once it has been copied or written again. */
export const TAKEN_AT_ANNOTATION = `${GROUP}/taken-at`;

export const FIRST_BACKUP_SUFFIX = '-first';

// Small enough to fit a Secret even if it hardly compresses.
const PART_BYTES = 800_000;

const backupSchema = z.object({
  version: z.string(),
  takenAt: z.string(),
  namespace: z.string(),
  releaseName: z.string(),
  values: jsonObject,
  crds: z.array(crdDefinitionSchema),
  /** The role's policies and the stack's template, by file name. */
  awsFiles: z.record(z.string(), z.string()),
  /** The objects that did not fill a part of their own. */
  objects: z.array(jsonObject),
  parts: z.number(),
});

export type Backup = z.infer<typeof backupSchema>;

export function backupName(runId: string, hop: string): string {
  return `karpenter-upgrade-backup-${runId}-${hop.toLowerCase().replace(/[ =@]/g, '-')}`;
}

/** The first Secret is written last, so a backup that can be found is whole. */
export async function writeBackup(
  store: SecretStore,
  { name, runId }: { name: string; runId: string },
  summary: Omit<Backup, 'objects' | 'parts'>,
  source: AsyncIterable<JsonObject>,
): Promise<void> {
  let [objects, bytes, parts]: [JsonObject[], number, number] = [[], 0, 0];
  for await (const object of source) {
    const size = JSON.stringify(object).length;
    if (bytes + size > PART_BYTES && objects.length > 0) {
      parts += 1;
      const labels = { [CONTENT_LABEL]: 'backup-part', [RUN_LABEL]: runId };
      await store.overwrite({ name: partName(name, parts), labels, content: objects });
      [objects, bytes] = [[], 0];
    }
    objects.push(object);
    bytes += size;
  }
  const labels = { [CONTENT_LABEL]: 'backup', [RUN_LABEL]: runId, [BACKUP_VERSION_LABEL]: summary.version };
  const annotations = { [TAKEN_AT_ANNOTATION]: timestampOf(new Date(summary.takenAt)) };
  await store.overwrite({ name, labels, annotations, content: { ...summary, objects, parts } });
}

/** A hop that starts again takes its backup again. The first is from before any of its steps, so a copy is kept. */
export async function keepFirstBackup(store: SecretStore, name: string): Promise<void> {
  const copy = `${name}${FIRST_BACKUP_SUFFIX}`;
  const backup = (await store.read(name, backupSchema))?.content;
  if (!backup || (await store.read(copy, backupSchema))) return;
  for (let part = 1; part <= backup.parts; part += 1)
    await store.copy(partName(name, part), store, partName(copy, part));
  await store.copy(name, store, copy);
}

export async function readBackup(store: SecretStore, name: string): Promise<Backup> {
  return store.readExisting(name, backupSchema);
}

export async function* objectsOfBackup(store: SecretStore, name: string, backup: Backup): AsyncGenerator<JsonObject> {
  for (let part = 1; part <= backup.parts; part += 1) {
    yield* await store.readExisting(partName(name, part), z.array(jsonObject));
  }
  yield* backup.objects;
}

function partName(name: string, part: number): string {
  return `${name}-part-${part}`;
}
