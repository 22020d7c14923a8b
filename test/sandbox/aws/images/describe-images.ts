// EC2's DescribeImages, over the catalogue.
import type { Image } from '../../contracts.ts';
import { AwsError } from '../aws-error.ts';
import { ec2Reply, listIn, valuesIn } from '../ec2-protocol.ts';
import type { Caller } from '../iam.ts';
import { pageOf, type Params, type Reply } from '../query.ts';
import type { World } from '../world.ts';
import { type ImageCatalogue, matchesWildcard } from './catalogue.ts';

type Filters = Record<string, string[] | undefined>;

const EKS_ACCOUNT = '602401143452';
const MOST_FILTER_VALUES = 200;
const FIELDS: Record<string, (image: Image) => string> = {
  'image-id': ({ id }) => id,
  name: ({ name }) => name,
  architecture: ({ architecture }) => architecture,
  'creation-date': ({ createdAt }) => createdAt,
  state: () => 'available',
};

const isOwn = ({ family }: Image): boolean => family === 'custom';
const isTagFilter = (name: string): boolean => /^tag(:|-key$)/.test(name);

function filtersIn(params: Params): Filters {
  const filters = listIn(params, 'Filter').map((filter) => [filter.Name ?? '', valuesIn(filter, 'Value')] as const);
  const unknown = filters.find(([name]) => !FIELDS[name] && !isTagFilter(name));
  if (unknown)
    throw new AwsError('InvalidParameterValue', `The sandbox's EC2 does not know the filter '${unknown[0]}'`);
  if (filters.flatMap(([, values]) => values).length > MOST_FILTER_VALUES) {
    throw new AwsError('FilterLimitExceeded', `The maximum number of filter values is ${MOST_FILTER_VALUES}`);
  }
  return Object.fromEntries(filters);
}

function namedBy(images: ImageCatalogue, ids: string[]): Image[] {
  const malformed = ids.find((id) => !/^ami-[0-9a-f]+$/.test(id));
  if (malformed) throw new AwsError('InvalidAMIID.Malformed', `Invalid id: "${malformed}" (expecting "ami-...")`);
  const missing = ids.filter((id) => !images.withId(id));
  if (missing.length > 0) {
    throw new AwsError('InvalidAMIID.NotFound', `The image id '[${missing.join(', ')}]' does not exist`);
  }
  return ids.map((id) => images.onDisk(id));
}

function candidatesFor(images: ImageCatalogue, filters: Filters): Image[] {
  if (filters['image-id']) return filters['image-id'].flatMap((id) => images.withId(id) ?? []);
  const tags = Object.entries(filters)
    .filter(([name]) => isTagFilter(name))
    .map(([name, [value = ''] = []]) => (name === 'tag-key' ? [value, '*'] : [name.slice('tag:'.length), value]));
  if (!filters.name && tags.length === 0) return images.all();
  return (filters.name ?? [undefined]).flatMap((name) => images.search({ name, tags: Object.fromEntries(tags) }));
}

function describe({ account, faults, images }: World, params: Params): object {
  const ids = valuesIn(params, 'ImageId');
  if (ids.length > 0 && params.MaxResults) {
    throw new AwsError('InvalidParameterCombination', 'The parameter imagesSet cannot be used with maxResults');
  }
  const filters = filtersIn(params);
  const owners = valuesIn(params, 'Owner');
  const passes = (image: Image): boolean =>
    Object.entries(FIELDS).every(
      ([name, valueOf]) => filters[name]?.some((pattern) => matchesWildcard(pattern, valueOf(image))) ?? true,
    );
  const hasOwner = (image: Image): boolean =>
    owners.length === 0 || owners.some((owner) => ['amazon', EKS_ACCOUNT].includes(owner) !== isOwn(image));
  // A search hides the deprecated images of others. An id that is named, and not merely filtered for, does not.
  const showsDeprecated = ids.length > 0 || params.IncludeDeprecated === 'true';
  const isShown = (image: Image): boolean =>
    showsDeprecated || isOwn(image) || !(Date.parse(image.deprecatedAt ?? '') <= Date.now());
  const candidates = new Set(ids.length > 0 ? namedBy(images, ids) : candidatesFor(images, filters));
  const found = [...candidates].filter((image) => passes(image) && hasOwner(image) && isShown(image));
  const size = params.MaxResults ? Math.min(Number(params.MaxResults), faults.pageSize) : Infinity;
  const { items, next } = pageOf(found, params.NextToken, size);
  return {
    imagesSet: items.map((image) => ({
      imageId: image.id,
      name: image.name,
      architecture: image.architecture,
      imageState: 'available',
      imageOwnerId: isOwn(image) ? account.id : EKS_ACCOUNT,
      imageOwnerAlias: isOwn(image) ? undefined : 'amazon',
      isPublic: !isOwn(image),
      creationDate: image.createdAt,
      deprecationTime: image.deprecatedAt,
    })),
    nextToken: next,
  };
}

export function describeImages(world: World, caller: Caller, params: Params): Promise<Reply> {
  const action = 'DescribeImages';
  const answer = world.log.record({ service: 'ec2', action, resource: '*', caller: caller.name }, () => {
    caller.authorize({ action: `ec2:${action}`, resource: '*' });
    return { result: describe(world, params), effective: false };
  });
  return ec2Reply(action, answer);
}
