import { readFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import type { Command } from 'commander';
import pMap from 'p-map';
import semver from 'semver';
import { isTransient, messageOf, Problem } from '../api/problem.ts';
import { imagesOf, mirrorPath } from '../clients/source/mirror.ts';
import { replaceFiles } from '../clients/files.ts';
import { createReleaseSource, type ReleaseSource } from '../clients/source/release-source.ts';
import { FIRST_PUBLISHED_CRD_CHART, resolveVersion } from '../karpenter/releases.ts';
import { routeBetween } from '../karpenter/routes.ts';
import { printable, printLines, tell } from './output.ts';
import { addSourceOptions, cacheDirFrom, sourceSettingsFrom } from './source-options.ts';

const RELEASES_AT_ONCE = 3;

interface MirrorOptions {
  from: string;
  to: string;
  dir: string;
}

const EXAMPLES = `
The images that the charts name go to stdout, one per line. Copy them to your registry yourself.

Examples:
  karpenter-upgrade mirror --from 0.36.2 --to 1.14 --dir ./mirror > images.txt
  karpenter-upgrade plan --to 1.14 --mirror ./mirror`;

export function define(command: Command): void {
  command
    .requiredOption('--from <version>', 'the exact version that runs now, such as 0.36.2')
    .requiredOption('--to <version>', 'the target version, such as 1.14')
    .option('--dir <dir>', 'the mirror to fill; other releases in it are kept', 'karpenter-mirror');
  addSourceOptions(command).addHelpText('after', EXAMPLES).action(fillMirror);
}

async function fillMirror(options: MirrorOptions): Promise<void> {
  const from = resolveVersion(options.from);
  if (from !== options.from.replace(/^v/, '')) {
    throw new Error(`--from needs the exact version that runs now, such as ${from}: a rollback uses its chart.`);
  }
  const versions = new Set([from, ...routeBetween(from, resolveVersion(options.to))]);
  const settings = sourceSettingsFrom(options);
  // KARPENTER_UPGRADE_MIRROR may already name the folder to fill, which cannot be its own source.
  if (settings.mirror && resolve(settings.mirror) === resolve(options.dir)) delete settings.mirror;
  const source = createReleaseSource(settings, cacheDirFrom(options));

  const images = await pMap(versions, (version) => copyRelease(source, version, options.dir), {
    concurrency: RELEASES_AT_ONCE,
  });
  tell(`${options.dir} now holds ${[...versions].join(', ')}. Images to copy:`);
  printLines([...new Set(images.flat())].map(printable));
}

/** Returns the release's images. */
async function copyRelease(source: ReleaseSource, version: string, dir: string): Promise<string[]> {
  const controller = await source.chart('karpenter', version);
  const images = await imagesOf(controller.path);
  await store(mirrorPath(dir, version, 'karpenter.tgz'), await readFile(controller.path));
  const crds = await source.chart('karpenter-crd', version).catch((error: unknown) => {
    if (isTransient(error) || semver.gte(version, FIRST_PUBLISHED_CRD_CHART)) throw error;
    tell(`warning: ${version} has no karpenter-crd chart, so the mirror has none for it.`);
  });
  if (crds) await store(mirrorPath(dir, version, 'karpenter-crd.tgz'), await readFile(crds.path));
  await store(mirrorPath(dir, version, 'cloudformation.yaml'), await source.template(version));
  return images;
}

async function store(path: string, content: Buffer | string): Promise<void> {
  try {
    await replaceFiles([{ path, bytes: content }]);
  } catch (error) {
    const cause = error instanceof Problem ? error.details.cause : messageOf(error);
    const remedy = 'Give --dir a folder that you can write to';
    throw new Problem({ code: 'MirrorNotWritable', object: `Mirror file ${path}`, cause, remedy });
  }
}
