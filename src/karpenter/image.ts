import semver from 'semver';
import { asMap, textOf, valueOf } from './values/tree.ts';

export const IMAGE_KEY = 'controller.image';

interface Image {
  repository: string;
  tag: string;
  digest: string;
}

/** Splits `repository:tag@digest`. An absent part is ''. A colon before the last slash belongs to a port. */
export function parseImage(reference: string): Image {
  const [named = '', digest = ''] = reference.split('@');
  const colon = named.lastIndexOf(':');
  return colon > named.lastIndexOf('/')
    ? { repository: named.slice(0, colon), tag: named.slice(colon + 1), digest }
    : { repository: named, tag: '', digest };
}

export function isImage(key: string): boolean {
  return key.startsWith(IMAGE_KEY);
}

/** The image that a chart's default values pin. Before 0.26 it is one string. */
function pinnedBy(chartDefaults: unknown): { tag?: unknown; digest?: unknown } {
  const image = valueOf(chartDefaults, IMAGE_KEY);
  return typeof image === 'string' ? parseImage(image) : asMap(image);
}

/** The release that an image holds. A digest wins over a tag, so a changed tag beside the chart's digest is a lie. */
export function versionOfImage(image: string, chartDefaults?: unknown): string | undefined {
  const { tag, digest } = parseImage(image);
  const pinned = pinnedBy(chartDefaults);
  const trueTag = digest && digest === pinned.digest ? textOf(pinned.tag) : tag;
  // A rebuilt image may add to the tag, as in `0.37.0-fips`.
  return semver.valid(/^v?(\d+\.\d+\.\d+)/.exec(trueTag ?? '')?.[1]) ?? undefined;
}
