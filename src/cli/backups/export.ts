import { appendFile, mkdir, readdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { messageOf, Problem, Refusal } from '../../api/problem.ts';
import { CRDS } from '../../clients/kube/resources.ts';
import { isConvertible } from '../../karpenter/conversion/index.ts';
import { ALL_KINDS } from '../../karpenter/names.ts';
import { toYaml } from '../../lib/yaml/index.ts';
import type { OpenBackup } from './list.ts';
import { asManifest } from './restoration.ts';

const PRIVATE_FOLDER = 0o700;
const PRIVATE_FILE = 0o600;

/** Returns the files that it wrote. What must never be applied goes under reference/, where `apply -f` does not look. */
export async function exportBackup(backup: OpenBackup, dir: string): Promise<string[]> {
  await refuseIfUsed(dir);
  const written = new Set<string>();
  const add = async (file: string, text: string): Promise<void> => {
    const path = join(dir, file);
    await append(path, written.has(path) ? `---\n${text}` : text);
    written.add(path);
  };

  const { version, takenAt, namespace, releaseName, values, crds, awsFiles } = backup.content;
  await add('backup.txt', toYaml({ name: backup.name, version, takenAt, namespace, releaseName }));
  await add('helm/values.yaml', toYaml(values));
  for (const crd of crds)
    await add('reference/crds.yaml', toYaml({ apiVersion: CRDS.apiVersion, kind: CRDS.kind, ...crd }));
  for (const [file, text] of Object.entries(awsFiles)) await add(`aws/${file.replace(/[^\w.-]|^\./g, '_')}`, text);
  for await (const object of backup.objects()) {
    const file = `${ALL_KINDS.find(({ kind }) => kind === object.kind)?.plural ?? 'others'}.yaml`;
    if (isConvertible(object)) await add(file, toYaml(asManifest(object)));
    else await add(`reference/${file}`, toYaml(object));
  }
  return [...written].sort();
}

async function refuseIfUsed(dir: string): Promise<void> {
  const entries = await readdir(dir).catch(() => []);
  if (entries.length > 0) throw new Refusal(`Folder ${dir} is not empty. Give --dir a new or empty one.`);
}

async function append(path: string, text: string): Promise<void> {
  try {
    await mkdir(dirname(path), { recursive: true, mode: PRIVATE_FOLDER });
    await appendFile(path, text, { mode: PRIVATE_FILE });
  } catch (error) {
    const remedy = 'Give --dir a folder that you can write to';
    throw new Problem({ code: 'ExportNotWritable', object: `File ${path}`, cause: messageOf(error), remedy });
  }
}
