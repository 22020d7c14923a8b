import { createHash } from 'node:crypto';
import { publishedAs, RELEASES } from './releases.ts';

export const IMAGE_REPOSITORY = 'public.ecr.aws/karpenter/controller';

/** The digest that the sandbox's registry gives a release. It is made up, but the same everywhere. */
export const digestOf = (version: string): string =>
  `sha256:${createHash('sha256').update(`karpenter/controller ${version}`).digest('hex')}`;

/** The image that a release's chart runs by default. */
export const imageOf = (version: string): string => `${IMAGE_REPOSITORY}:${publishedAs(version)}@${digestOf(version)}`;

function patchesUpTo(release: string): string[] {
  const [major, minor, patch] = release.split('.');
  return Array.from({ length: Number(patch) + 1 }, (_, earlier) => `${major}.${minor}.${earlier}`);
}

const PUBLISHED: ReadonlyMap<string, string> = new Map(
  RELEASES.flatMap(patchesUpTo).flatMap((version) => [
    [digestOf(version), version] as const,
    [publishedAs(version), version] as const,
  ]),
);

/**
 * The release that an image holds, in any repository, or undefined when a pull would find no such release.
 * As in a container runtime, the tag is ignored when there is a digest.
 */
export function versionOfImage(image: string, releases = PUBLISHED): string | undefined {
  const [name = '', digest] = image.split('@');
  return releases.get(digest ?? /:([^:/]+)$/.exec(name)?.[1] ?? '');
}
