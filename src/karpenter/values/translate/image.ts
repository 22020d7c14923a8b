import { isObject, type JsonObject } from '../../../lib/json.ts';
import { chartVersionOf } from '../../releases.ts';
import { PUBLIC_REPOSITORY } from '../data/keys.ts';
import { IMAGE_KEY, parseImage } from '../image.ts';
import { isBlank, textOf } from '../tree.ts';
import type { Translation } from './translation.ts';

/** A tag or digest would keep the old controller running under the new chart. A private repository stays. */
export function translateImage(translation: Translation): void {
  const given = translation.get(IMAGE_KEY);
  const image: unknown = typeof given === 'string' ? parseImage(given) : given;
  if (!isObject(image)) return;
  const repository = textOf(image.repository) || PUBLIC_REPOSITORY;
  const { version } = translation.target;

  translation.set(IMAGE_KEY, unpinned(image, repository, translation));
  if (image.tag || image.digest) {
    translation.note('image', IMAGE_KEY, `loses its tag and digest, which would keep ${version} from running.`);
  }
  if (repository !== PUBLIC_REPOSITORY) {
    const digest = translation.get(`${IMAGE_KEY}.digest`) === undefined ? ', with its published digest' : '';
    translation.note('image', IMAGE_KEY, `names a repository of your own. It must hold the ${version} image${digest}.`);
  }
}

function unpinned(image: JsonObject, repository: string, { target }: Translation): unknown {
  const isPrivate = repository !== PUBLIC_REPOSITORY;
  if (target.has('imageIsOneString')) return isPrivate ? `${repository}:${chartVersionOf(target.version)}` : undefined;
  const { tag: _tag, digest, repository: _repository, ...others } = image;
  // A blank digest is how a mirror whose digests differ switches off the chart's own.
  const own = isPrivate && { repository, ...(digest !== undefined && isBlank(digest) && { digest: '' }) };
  const kept = { ...own, ...others };
  return isBlank(kept) ? undefined : kept;
}
