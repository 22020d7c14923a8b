import { z } from 'zod';
import type { ProblemDetails } from '../api/problem.ts';
import type { Images } from '../clients/aws/images.ts';
import type { Aws } from '../clients/aws/index.ts';
import type { KubeClient } from '../clients/kube/client.ts';
import { DAEMON_SETS } from '../clients/kube/resources.ts';
import { LATEST, parametersOf, parseAlias, pinOfImage, type ImageParameter } from '../karpenter/images/alias.ts';
import { NO_IMAGES, type ImageFacts, type PlatformImage, type WantedImages } from '../karpenter/images/facts.ts';
import { attempt } from './aws/facts.ts';

export type { ImageFacts };

/** Throws only for a temporary fault. With nothing to look up, it asks AWS nothing. */
// eslint-disable-next-line max-params -- the signal is optional, and last as in observeAws
export async function observeImages(
  aws: Aws,
  region: string | undefined,
  wanted: readonly WantedImages[],
  imageIds: readonly string[],
  signal?: AbortSignal,
): Promise<ImageFacts> {
  if (wanted.length + imageIds.length === 0) return NO_IMAGES;
  const place = region ?? (await aws.defaultRegion());
  if (!place) return { ...NO_IMAGES, denied: "the cluster's region is not known" };
  const problems: ProblemDetails[] = [];
  const reading = aws.in(place, signal).then(async (session) => readImages(await session.images(), wanted, imageIds));
  return (await attempt(reading, problems)) ?? { ...NO_IMAGES, denied: problems.map(({ cause }) => cause).join('; ') };
}

async function readImages(
  client: Images,
  wanted: readonly WantedImages[],
  imageIds: readonly string[],
): Promise<ImageFacts> {
  const lookups = wanted.map(({ alias, minor }) => {
    const parsed = parseAlias(alias);
    const own = parsed ? parametersOf(parsed, minor) : [];
    const latest = parsed ? parametersOf({ ...parsed, version: LATEST }, minor).slice(0, 1) : [];
    return { alias, minor, family: parsed?.family, own, latest };
  });
  const ids = await client.parameters(
    lookups.flatMap(({ own, latest }) => [...own, ...latest]).map(({ name }) => name),
  );
  const described = await client.describe([...ids.values(), ...imageIds]);
  const byId = Object.fromEntries(described.map((image) => [image.id, image]));
  const imagesAt = (parameters: ImageParameter[]): PlatformImage[] =>
    parameters.flatMap(({ name, ...platform }) => {
      const image = byId[ids.get(name) ?? ''];
      return image ? [{ ...platform, ...image }] : [];
    });
  const aliases = lookups.map(({ alias, minor, family, own, latest }) => {
    const [recommended] = imagesAt(latest);
    return {
      alias,
      minor,
      images: imagesAt(own),
      newest: family && recommended && pinOfImage(family, recommended.name),
    };
  });
  return { aliases, byId };
}

const containersSchema = z.array(z.object({ name: z.string(), image: z.string().default('') }));
const daemonSetSchema = z.object({
  spec: z.object({ template: z.object({ spec: z.object({ containers: containersSchema }) }) }),
});

/** The version of the VPC CNI, such as `1.19.2`. Undefined with another CNI, or when the image's tag does not say. */
export async function observeVpcCni(kube: KubeClient): Promise<string | undefined> {
  const daemonSet = await kube.get({ ...DAEMON_SETS, namespace: 'kube-system', name: 'aws-node' }, daemonSetSchema);
  const container = daemonSet?.spec.template.spec.containers.find(({ name }) => name === 'aws-node');
  return /:v?(\d+\.\d+\.\d+)[^/]*$/.exec(container?.image ?? '')?.[1];
}
