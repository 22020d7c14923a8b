import semver from 'semver';
import { valueAt } from '../lib/json.ts';

interface ImageParts {
  tag: string | undefined;
  digest: string | undefined;
}

function partsOf(image: string): ImageParts {
  const [name = '', digest] = image.split('@');
  return { tag: /:([^:/]+)$/.exec(name)?.[1], digest };
}

/** The image that a chart's default values pin. Before 0.26 it is one string. */
function pinnedBy(chartDefaults: unknown): ImageParts {
  const image = valueAt(chartDefaults, ['controller', 'image']);
  if (typeof image === 'string') return partsOf(image);
  const [tag, digest] = ['tag', 'digest'].map((key) => valueAt(image, [key]));
  return { tag: typeof tag === 'string' ? tag : undefined, digest: typeof digest === 'string' ? digest : undefined };
}

/** The release that an image holds. A digest wins over a tag, so a changed tag beside the chart's digest is a lie. */
export function versionOfImage(image: string, chartDefaults?: unknown): string | undefined {
  const { tag, digest } = partsOf(image);
  const pinned = pinnedBy(chartDefaults);
  const trueTag = digest !== undefined && digest === pinned.digest ? pinned.tag : tag;
  // A rebuilt image may add to the tag, as in `0.37.0-fips`.
  return semver.valid(/^v?(\d+\.\d+\.\d+)/.exec(trueTag ?? '')?.[1]) ?? undefined;
}
