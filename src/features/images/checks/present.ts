// Whether the images that the classes launch, and that the nodes run, are sound today.
import { z } from 'zod';
import { counted, findingKind, type Finding } from '../../../api/finding.ts';
import { aliasOfClass, LATEST, parseAlias } from '../../../karpenter/images/alias.ts';
import { imagesOf, type Image, type ImageFacts, type WantedImages } from '../../../karpenter/images/facts.ts';
import type { ConfigObject } from '../../../observe/objects.ts';
import { coverageFindings, dayOf, imageNotFound, isDeprecated, labelOf, notCheckedFindings } from './coverage.ts';
import { otherPinRemedy, poolsOf, type ImageCluster } from './coverage.ts';

const OLD_AFTER_DAYS = 90;

export const imageDeprecated = findingKind(
  'ImageDeprecated',
  'Warning',
  'A class launches, or its nodes run, an image that its publisher has deprecated.',
);
export const imageOld = findingKind(
  'ImageOld',
  'Warning',
  `A class launches, or its nodes run, an image that was built more than ${OLD_AFTER_DAYS} days ago.`,
);

export interface PresentImages {
  cluster: ImageCluster;
  /** The control plane's. */
  minor: string;
  images: ImageFacts;
  now: Date;
}

const idsSchema = z.array(z.object({ id: z.string().optional() })).catch([]);
const idsIn = (list: unknown): string[] => idsSchema.parse(list).flatMap(({ id }) => id ?? []);

/** What `observeImages` must look up for `presentImageFindings`, and for `pinFindings` on the other minors. */
export function imagesToObserve(
  { classes, claims }: Pick<ImageCluster, 'classes' | 'claims'>,
  minors: readonly string[],
): { wanted: WantedImages[]; imageIds: string[] } {
  const aliases = new Set(classes.flatMap(({ spec }) => aliasOfClass(spec) ?? []));
  const imageIds = new Set([
    ...classes.flatMap(({ spec, status }) => [...idsIn(spec.amiSelectorTerms), ...idsIn(status.amis)]),
    ...claims.flatMap(({ imageId }) => imageId ?? []),
  ]);
  return {
    wanted: [...aliases].flatMap((alias) => minors.map((minor) => ({ alias, minor }))),
    imageIds: [...imageIds],
  };
}

export function presentImageFindings(present: PresentImages): Finding[] {
  const { cluster, images } = present;
  const inUse = cluster.classes.filter((nodeClass) => poolsOf(nodeClass, cluster).length > 0);
  return [
    ...inUse.flatMap((nodeClass) => [...missingFindings(nodeClass, present), ...ageFindings(nodeClass, present)]),
    ...notCheckedFindings(images),
  ];
}

function missingFindings(nodeClass: ConfigObject, present: PresentImages): Finding[] {
  const alias = aliasOfClass(nodeClass.spec);
  if (alias) return coverageFindings({ ...present, nodeClass, alias });
  const { byId, denied } = present.images;
  const gone = denied ? [] : idsIn(nodeClass.spec.amiSelectorTerms).filter((id) => !byId[id]);
  const findsNone = nodeClass.status.conditions.some(({ type, status }) => type === 'AMIsReady' && status === 'False');
  const cause =
    gone.length > 0 ? `selects ${counted('image', gone)} that this account cannot launch` : 'selects no image';
  return imageNotFound.foundIf(gone.length > 0 || findsNone, {
    message: `${labelOf(nodeClass)} ${cause}.`,
    remedy: 'Correct its amiSelectorTerms, or give it an alias in spec.nodes.images.',
  });
}

function ageFindings(nodeClass: ConfigObject, { cluster, minor, images, now }: PresentImages): Finding[] {
  const pools = new Set(poolsOf(nodeClass, cluster).map(({ metadata }) => metadata.name));
  const running = cluster.claims.filter(({ pool }) => pools.has(pool)).flatMap(({ imageId }) => imageId ?? []);
  const offered = idsIn(nodeClass.status.amis);
  const used = [...new Set([...running, ...offered])].flatMap((id) => images.byId[id] ?? []);
  const isOld = ({ createdAt }: Image): boolean =>
    now.getTime() - Date.parse(createdAt ?? '') > OLD_AFTER_DAYS * 24 * 3_600_000;
  const [deprecated, old] = [used.find((image) => isDeprecated(image, now)), used.find(isOld)];
  const image = deprecated ?? old;
  if (!image) return [];
  const verb = offered.includes(image.id) ? 'launches' : 'has nodes that still run';
  const subject = `${labelOf(nodeClass)} ${verb} ${image.id}`;
  const remedy = offered.includes(image.id)
    ? newerImageRemedy(nodeClass, minor, images)
    : 'See what keeps Karpenter from replacing those nodes, such as a budget or do-not-disrupt.';
  return [
    deprecated
      ? imageDeprecated.found({ message: `${subject}, which was deprecated on ${dayOf(image.deprecatedAt)}.`, remedy })
      : imageOld.found({ message: `${subject}, which was built on ${dayOf(image.createdAt)}.`, remedy }),
  ];
}

function newerImageRemedy({ spec }: ConfigObject, minor: string, images: ImageFacts): string {
  const alias = aliasOfClass(spec) ?? '';
  const [parsed, found] = [parseAlias(alias), imagesOf(images, { alias, minor })];
  if (parsed?.family === 'al2') return 'AL2 gets no more images. Give the class an al2023 alias in spec.nodes.images.';
  if (!found) return 'Select a newer image.';
  const isNewest = parsed?.version === LATEST || found.newest === alias;
  return isNewest ? `AWS has no newer image for Kubernetes ${minor}. Move to the next minor.` : otherPinRemedy(found);
}
