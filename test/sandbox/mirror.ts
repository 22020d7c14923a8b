import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { z } from 'zod';
import { fileInArchive } from './charts/archive.ts';
import { versionOfImage } from './charts/image.ts';

export interface ReleaseFiles {
  chart: string;
  template: string;
}

/** The files that install a release, or an error that lists the releases that the mirror has. */
export function checkMirror(mirror: string, version: string): ReleaseFiles {
  if (!existsSync(mirror)) throw new Error(`The mirror ${mirror} does not exist.`);
  const filesOf = (release: string): ReleaseFiles => ({
    chart: join(mirror, release, 'karpenter.tgz'),
    template: join(mirror, release, 'cloudformation.yaml'),
  });
  const isComplete = (release: string): boolean => Object.values(filesOf(release)).every((path) => existsSync(path));
  if (isComplete(version)) return filesOf(version);
  const releases = readdirSync(mirror)
    .filter(isComplete)
    .sort((a, b) => a.localeCompare(b, 'en', { numeric: true }));
  throw new Error(
    `${mirror} lacks karpenter.tgz or cloudformation.yaml for ${version}. --from can be: ${releases.join(', ') || 'nothing'}.`,
  );
}

/** Before 0.26 the image is one string. */
const imageSchema = z.union([
  z.string().transform((image) => ({ tag: /:([^:/@]+)@/.exec(image)?.[1], digest: image.split('@')[1] })),
  z.object({ tag: z.string().nullish(), digest: z.string().nullish() }),
]);
const valuesSchema = z.object({ controller: z.object({ image: imageSchema }) });

/**
 * The references to its image that a chart holds, each with the release that it names. That is the release of the tag,
 * which in a chart that was packaged from Git, and not published, is an earlier one than the chart's.
 */
function referencesIn(mirror: string, release: string): [string, string][] {
  try {
    const text = fileInArchive(readFileSync(join(mirror, release, 'karpenter.tgz')), 'karpenter/values.yaml');
    const { tag, digest } = valuesSchema.parse(parse(text ?? '')).controller.image;
    const version = /^v?(\d+\.\d+\.\d+)$/.exec(tag ?? '')?.[1] ?? release;
    return [tag, digest].flatMap((reference) => (reference ? [[reference, version] as [string, string]] : []));
  } catch {
    // A folder without a readable chart names no image. Helm reports a broken chart when it is used.
    return [];
  }
}

/** The sandbox's registry: its own made-up images, and those that the charts of a mirror name. */
export function registryOf(mirror: string): (image: string) => string | undefined {
  let mirrored = new Map<string, string>();
  return (image) => {
    const known = versionOfImage(image) ?? versionOfImage(image, mirrored);
    if (known) return known;
    // A mirror may gain releases while the sandbox runs.
    mirrored = new Map(readdirSync(mirror).flatMap((release) => referencesIn(mirror, release)));
    return versionOfImage(image, mirrored);
  };
}
