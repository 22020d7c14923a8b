import { RUN_LABEL } from '../../api/resource.ts';
import {
  BACKUP_VERSION_LABEL,
  backupName,
  FIRST_BACKUP_SUFFIX,
  objectsOfBackup,
  readBackup,
  type Backup,
} from '../../clients/backups.ts';
import { CONTENT_LABEL, type SecretStore } from '../../clients/secret-store.ts';
import type { JsonObject } from '../../lib/json.ts';

export interface BackupEntry {
  /** The run's id and the hop. */
  name: string;
  secret: string;
  runId: string;
  /** The Karpenter release that it was taken from. */
  version: string;
  hop: string;
  takenAt: string;
}

export interface OpenBackup extends BackupEntry {
  content: Backup;
  /** Read a Secret at a time, since a large cluster's claims fill many. */
  objects(): AsyncGenerator<JsonObject>;
}

export async function listBackups(store: SecretStore): Promise<BackupEntry[]> {
  const secrets = await store.list(`${CONTENT_LABEL}=backup`);
  const entries = secrets.map(({ name: secret, labels, creationTimestamp: takenAt }) => {
    const [runId = '', version = ''] = [labels[RUN_LABEL], labels[BACKUP_VERSION_LABEL]];
    const hop = secret.slice(backupName(runId, '').length);
    return { name: `${runId}-${hop}`, secret, runId, version, hop: hop.replace(FIRST_BACKUP_SUFFIX, ''), takenAt };
  });
  return entries.sort((a, b) => b.takenAt.localeCompare(a.takenAt));
}

export async function openBackup(store: SecretStore, name: string): Promise<OpenBackup> {
  const entry = (await listBackups(store)).find((one) => one.name === name || one.secret === name);
  if (!entry) {
    throw new Error(
      `Namespace ${store.namespace} has no backup ${name}. \`karpenter-upgrade backup list\` names them.`,
    );
  }
  const content = await readBackup(store, entry.secret);
  return { ...entry, content, objects: () => objectsOfBackup(store, entry.secret, content) };
}
