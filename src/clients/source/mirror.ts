import { isUtf8 } from 'node:buffer';
import { readFile, stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import { z } from 'zod';
import { messageOf } from '../../api/problem.ts';
import { parseYaml } from '../../lib/yaml/index.ts';
import { runHelm } from '../helm/process.ts';
import { sha256, unavailable, type Chart, type ChartName } from './settings.ts';

/** Real charts and templates are under 100 KiB, and a Helm release must fit a Secret of 1 MiB. */
const MAX_FILE_MIB = 4;

type MirrorFile = `${ChartName}.tgz` | 'cloudformation.yaml';

export function mirrorPath(mirror: string, version: string, file: MirrorFile): string {
  return resolve(mirror, version, file);
}

export async function chartFromMirror(mirror: string, name: ChartName, version: string): Promise<Chart> {
  const path = mirrorPath(mirror, version, `${name}.tgz`);
  return { path, digest: `sha256:${sha256(await read(path, version))}` };
}

export async function templateFromMirror(mirror: string, version: string): Promise<string> {
  const path = mirrorPath(mirror, version, 'cloudformation.yaml');
  const content = await read(path, version);
  if (!isUtf8(content)) throw unavailable(`Mirror file ${path}`, 'it is not UTF-8', 'Save it again as UTF-8');
  // The decoder drops a byte order mark.
  return new TextDecoder().decode(content);
}

async function read(path: string, version: string): Promise<Buffer> {
  try {
    const stats = await stat(path);
    if (!stats.isFile()) throw new Error('it is not a regular file');
    if (stats.size === 0) throw new Error('it is empty');
    if (stats.size > MAX_FILE_MIB * 2 ** 20) throw new Error(`it exceeds ${MAX_FILE_MIB} MiB`);
    return await readFile(path);
  } catch (error) {
    const isAbsent = (error as NodeJS.ErrnoException).code === 'ENOENT';
    throw unavailable(
      `Mirror file ${path}`,
      isAbsent ? 'it does not exist' : messageOf(error),
      `Add this release to the mirror with \`karpenter-upgrade mirror --from ${version} --to ${version}\``,
    );
  }
}

/** One string in 0.25, and three fields since. */
const imageSchema = z.union([
  z.string(),
  z
    .object({ repository: z.string(), tag: z.coerce.string(), digest: z.string().nullish() })
    .transform(({ repository, tag, digest }) => `${repository}:${tag}${digest ? `@${digest}` : ''}`),
]);

const valuesSchema = z.object({
  controller: z.object({ image: imageSchema }),
  postInstallHook: z.object({ image: imageSchema }).optional(),
});

/** The images that a packaged `karpenter` chart runs by default. */
export async function imagesOf(chartPath: string): Promise<string[]> {
  const values = valuesSchema.safeParse(parseYaml(await runHelm(['show', 'values', chartPath])));
  if (!values.success) {
    throw unavailable(
      `Chart ${chartPath}`,
      'its values name no controller image',
      "Check that it is Karpenter's chart",
    );
  }
  const { controller, postInstallHook } = values.data;
  return postInstallHook ? [controller.image, postInstallHook.image] : [controller.image];
}
