import { type Alias, aliasOf, amisOf, type Candidate, parametersOf, termsOf } from '../model/images.ts';
import type { Ami, ClassSpec } from '../model/objects.ts';
import type { Cluster } from './cluster.ts';

const FIRST_MINOR_WITHOUT_AL2 = 33;

export class UnsupportedAlias extends Error {}

/** Finds the images of a class, with the rights that Karpenter needs for it. */
export class ImageFinder {
  readonly #cluster: Cluster;
  /** Karpenter keeps a parameter for a day. Here that holds for pins, while `@latest` is followed at once. */
  readonly #pins = new Map<string, string>();

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  /** Empty when the selectors match nothing. It throws for an alias that resolves to no parameter. */
  async find(spec: ClassSpec): Promise<Ami[]> {
    const { cloud, role, traits } = this.#cluster;
    const alias = aliasOf(spec);
    const candidates = alias ? await this.#ofAlias(alias) : await this.#ofTerms(spec);
    await cloud.authorize(role, 'ec2:DescribeImages', '*');
    return amisOf(candidates, traits);
  }

  async #ofAlias(alias: Alias): Promise<Candidate[]> {
    const { cloud, process, traits } = this.#cluster;
    const { gitVersion } = await process.api.get<{ gitVersion: string }>('/version');
    const [minor = '', number] = /\d+\.(\d+)/.exec(gitVersion) ?? [];
    if (traits.refusesAl2 && alias.family === 'al2' && Number(number) >= FIRST_MINOR_WITHOUT_AL2) {
      throw new UnsupportedAlias('getting AMI queries, AL2 aliases are no longer supported on EKS 1.33+');
    }
    const found = [];
    for (const [name, variants] of parametersOf(alias, minor, traits)) {
      // A parameter that is missing or denied is passed over in silence.
      const id = this.#pins.get(name) ?? (await this.#parameter(name, '').catch(() => undefined));
      if (id && alias.version !== 'latest') this.#pins.set(name, id);
      if (id) found.push({ id, variants });
    }
    if (found.length === 0) {
      throw new Error(`getting amis, failed to discover any AMIs for alias (alias=${alias.family}@${alias.version})`);
    }
    return found.flatMap(({ id, variants }) => {
      const image = cloud.images.withId(id);
      return image ? [{ image, variants }] : [];
    });
  }

  async #ofTerms(spec: ClassSpec): Promise<Candidate[]> {
    const { images, account } = this.#cluster.cloud;
    const found = [];
    for (const { id, ssmParameter: name, ...query } of termsOf(spec)) {
      const named = name ? await this.#parameter(name, name.startsWith('/aws/') ? '' : account) : id;
      if (named) found.push(images.withId(named));
      else if (!name) found.push(...images.search(query));
    }
    return found.flatMap((image) => (image ? [{ image }] : []));
  }

  async #parameter(name: string, owner: string): Promise<string | undefined> {
    const { cloud, role } = this.#cluster;
    const arn = `arn:${cloud.partition}:ssm:${cloud.region}:${owner}:parameter/${name.replace(/^\//, '')}`;
    await cloud.authorize(role, 'ssm:GetParameter', arn);
    return cloud.images.parameter(name);
  }
}
