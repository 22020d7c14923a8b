import { join } from 'node:path';
import { RUN_LABEL } from '../../api/resource.ts';
import {
  BACKUP_VERSION_LABEL,
  backupName,
  FIRST_BACKUP_SUFFIX,
  objectsOfBackup,
  readBackup,
  TAKEN_AT_ANNOTATION,
  type Backup,
} from '../../clients/backups.ts';
import { CRDS } from '../../clients/kube/resources.ts';
import { CONTENT_LABEL, type SecretStore } from '../../clients/secret-store.ts';
import { convertObjects, isConvertible, type ConvertOptions } from '../../karpenter/conversion/index.ts';
import { cleanMetadata } from '../../karpenter/conversion/metadata.ts';
import { nameOf } from '../../karpenter/conversion/names.ts';
import { ALL_KINDS, NODE_CLASS, NODE_POOL, NODE_TEMPLATE, PROVISIONER } from '../../karpenter/names.ts';
import type { JsonObject } from '../../lib/json.ts';
import { toYaml } from '../../lib/yaml/index.ts';
import { openPrivateFolder, safeFileName } from '../private-folder.ts';

interface BackupEntry {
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
  const entries = secrets.map(({ name: secret, labels, annotations, creationTimestamp }) => {
    const takenAt = annotations[TAKEN_AT_ANNOTATION] ?? creationTimestamp;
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

/** Returns the files that it wrote. What must never be applied goes under reference/, where `apply -f` does not look. */
export async function exportBackup(backup: OpenBackup, dir: string): Promise<string[]> {
  const folder = await openPrivateFolder(dir, '--dir');
  const written = new Set<string>();
  const add = async (file: string, text: string): Promise<void> => {
    const path = join(dir, file);
    await folder.append(file, written.has(path) ? `---\n${text}` : text);
    written.add(path);
  };

  const { version, takenAt, namespace, releaseName, values, crds, awsFiles } = backup.content;
  await add('backup.txt', toYaml({ name: backup.name, version, takenAt, namespace, releaseName }));
  await add('helm/values.yaml', toYaml(values));
  for (const crd of crds)
    await add('reference/crds.yaml', toYaml({ apiVersion: CRDS.apiVersion, kind: CRDS.kind, ...crd }));
  for (const [file, text] of Object.entries(awsFiles)) await add(`aws/${safeFileName(file)}`, text);
  for await (const object of backup.objects()) {
    const file = `${ALL_KINDS.find(({ kind }) => kind === object.kind)?.plural ?? 'others'}.yaml`;
    if (isConvertible(object)) await add(file, toYaml(asManifest(object)));
    else await add(`reference/${file}`, toYaml(object));
  }
  return [...written].sort();
}

interface Restoration {
  /** Classes first, so that no pool is ever without its own. */
  objects: JsonObject[];
  warnings: string[];
}

/** The API versions that the cluster serves, by kind. */
export type Served = Record<string, string[] | undefined>;

const SUCCESSORS: Record<string, string> = {
  [PROVISIONER.kind]: NODE_POOL.kind,
  [NODE_TEMPLATE.kind]: NODE_CLASS.kind,
};
const ORDER = [NODE_TEMPLATE, NODE_CLASS, PROVISIONER, NODE_POOL].map(({ kind }) => kind);

export function formatObject(object: JsonObject): string {
  return `${String(object.kind)}/${nameOf(object)}`;
}

/** Without status, and without what the API server and Karpenter wrote into its metadata. */
export function asManifest(object: JsonObject): JsonObject {
  return { apiVersion: object.apiVersion, kind: object.kind, metadata: cleanMetadata(object), spec: object.spec };
}

/** A backup's pools and classes, in the form that the cluster takes now. */
export function restorationOf(saved: JsonObject[], served: Served, options: Omit<ConvertOptions, 'to'>): Restoration {
  const poolVersions = served[NODE_POOL.kind] ?? [];
  const to = poolVersions.includes('v1') ? 'v1' : 'v1beta1';
  // Past 1.0 even v1 objects need converting: their kubelet settings may lie in an annotation that nothing reads.
  const isV1Only = poolVersions.length === 1 && to === 'v1';
  const fits = ({ kind, apiVersion }: JsonObject): boolean =>
    !isV1Only && (served[String(kind)] ?? []).includes(String(apiVersion).split('/')[1] ?? '');
  const labels = new Set(saved.map(formatObject));
  const isSuperseded = (object: JsonObject): boolean =>
    labels.has(formatObject({ ...object, kind: SUCCESSORS[String(object.kind)] }));

  const others = saved.filter((object) => !fits(object) && !isSuperseded(object));
  const { objects, warnings } =
    poolVersions.length > 0
      ? convertObjects(others, { ...options, to })
      : {
          objects: [],
          warnings: others.map((one) => `${formatObject(one)} is left out: the cluster has no CRD for it.`),
        };
  const rank = ({ kind }: JsonObject): number => ORDER.indexOf(String(kind));
  return { objects: [...saved.filter(fits).map(asManifest), ...objects].sort((a, b) => rank(a) - rank(b)), warnings };
}
