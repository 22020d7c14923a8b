// Every node image of the account. SSM, EC2, the stand-in Karpenter and the kubelets all read this one catalogue.
import type { Image, ImageQuery, ImageSelector, ImageSource } from '../../contracts.ts';
import { resourceId } from '../../karpenter/model/ids.ts';
import { ALL_SERIES, buildImage, FAMILIES, imagesOf, type Series } from './published.ts';

export interface Parameter {
  value: string;
  modifiedAt: string;
}

/** What a test publishes. Where a field is left out, the release has every minor, architecture or variant. */
export interface Publication extends Partial<Series> {
  release: string;
  /** The date in the release's name by default, or else now. */
  createdAt?: string;
  /** False leaves `@latest` where it is. */
  latest?: boolean;
}

const PUBLISHED_NAME = /^(amazon-eks-|bottlerocket-|Windows_Server-|ubuntu-eks\/)/;

export function selectsImage(selector: ImageSelector, image: Partial<Image>): boolean {
  if (typeof selector === 'string') return [image.id, `${image.family}@${image.release}`].includes(selector);
  return Object.entries(selector).every(([key, value]) => image[key as keyof Image] === value);
}

/** EC2's filters know `*` and `?`. */
export function matchesWildcard(pattern: string, text: string): boolean {
  const source = pattern.replace(/[^\w]/g, (sign) => ({ '*': '.*', '?': '.?' })[sign] ?? `\\${sign}`);
  return new RegExp(`^${source}$`).test(text);
}

function dateIn(release: string): string | undefined {
  const date = new Date(release.replace(/^v(\d{4})(\d\d)(\d\d)$/, '$1-$2-$3'));
  return /^v\d{8}$/.test(release) && date.getTime() ? date.toISOString() : undefined;
}

/** Beside the id, EKS publishes the name and versions of an image, and all of them as one JSON parameter. */
function parametersAt(idParameter: string, image: Image): [string, Parameter][] {
  const folder = idParameter.replace(/\/image_id$/, '');
  const entry = (name: string, value: string): [string, Parameter] => [name, { value, modifiedAt: image.createdAt }];
  if (image.family === 'bottlerocket') {
    return [entry(idParameter, image.id), entry(`${folder}/image_version`, `${image.release.slice(1)}-5a4d0b0c`)];
  }
  if (!image.family.startsWith('al2')) return [entry(idParameter, image.id)];
  const fields = {
    schema_version: '2',
    image_id: image.id,
    image_name: image.name,
    release_version: `${image.kubernetes}.0-${image.release.slice(1)}`,
  };
  return [
    entry(folder, JSON.stringify(fields)),
    ...Object.entries(fields).map(([name, value]) => entry(`${folder}/${name}`, value)),
  ];
}

export class ImageCatalogue implements ImageSource {
  /** In the order of publication. The last that is not withdrawn is the latest. */
  readonly #series = new Map<Series, Image[]>(ALL_SERIES.map((series) => [series, imagesOf(series, new Date())]));
  readonly #byId = new Map([...this.#series.values()].flat().map((image) => [image.id, image]));
  readonly #withdrawn = new Set<string>();
  readonly #removed = new Set<string>();
  readonly #ownParameters = new Map<string, Parameter>();
  readonly #firstMinor: string;
  readonly #changed: () => void;
  #parameters: Map<string, Parameter> | undefined;

  constructor(firstMinor: string, onChange: () => void) {
    this.#firstMinor = firstMinor;
    this.#changed = () => {
      this.#parameters = undefined;
      onChange();
    };
  }

  /** An id that AWS did not publish is one of the account's own images, until it is removed. */
  withId(id: string): Image | undefined {
    return this.#removed.has(id) ? undefined : this.onDisk(id);
  }

  onDisk(id: string): Image {
    return this.#byId.get(id) ?? this.#addOwn(id, 'custom');
  }

  /** A query that does not name a published image finds one of the account's own, the same each time. */
  search({ name, tags = {} }: ImageQuery): Image[] {
    if (name && PUBLISHED_NAME.test(name)) return this.all().filter((image) => matchesWildcard(name, image.name));
    const id = resourceId('ami', { name, tags });
    if (!this.#byId.has(id)) this.#addOwn(id, name?.replace(/[*?]/g, '') || 'custom');
    return [this.withId(id) ?? []].flat();
  }

  all(selector: ImageSelector = {}): Image[] {
    return [...this.#byId.values()].filter((image) => !this.#removed.has(image.id) && selectsImage(selector, image));
  }

  parameter(name: string): string | undefined {
    return this.parameters().get(name)?.value;
  }

  parameters(): Map<string, Parameter> {
    this.#parameters ??= new Map([
      ...[...this.#series].flatMap(([series, images]) => this.#parametersOf(series, images)),
      ...this.#ownParameters,
    ]);
    return this.#parameters;
  }

  putParameter(name: string, value: string): void {
    this.#ownParameters.set(name, { value, modifiedAt: new Date().toISOString() });
    this.#changed();
  }

  publish({ release, createdAt = dateIn(release), latest = true, ...wanted }: Publication): Image[] {
    const isWanted = (series: Series): boolean =>
      selectsImage(wanted, series) && (wanted.family !== undefined || series.family.startsWith('al2'));
    const published = [...this.#series].flatMap(([series, images]) => {
      if (!isWanted(series)) return [];
      const image = buildImage(series, release, new Date(createdAt ?? Date.now()));
      const others = images.filter(({ id }) => id !== image.id);
      const staysLast = latest || images.at(-1)?.id === image.id;
      this.#series.set(series, staysLast ? [...others, image] : [image, ...others]);
      this.#byId.set(image.id, image);
      for (const marks of [this.#withdrawn, this.#removed]) marks.delete(image.id);
      return [image];
    });
    if (published.length === 0) throw new Error(`AWS publishes no images of ${JSON.stringify(wanted)}.`);
    this.#changed();
    return published;
  }

  /** As AWS withdraws a bad image: it is deprecated and no longer the latest, but its pin still resolves. */
  withdraw(selector: ImageSelector): void {
    for (const image of this.#selectedBy(selector)) {
      image.deprecatedAt = new Date().toISOString();
      this.#withdrawn.add(image.id);
    }
    this.#changed();
  }

  /** From EC2 and SSM alike, as if it had never been published. */
  remove(selector: ImageSelector): void {
    for (const { id } of this.#selectedBy(selector)) this.#removed.add(id);
    this.#changed();
  }

  #selectedBy(selector: ImageSelector): Image[] {
    const isId = typeof selector === 'string' && selector.startsWith('ami-');
    const images = isId ? [this.onDisk(selector)] : this.all(selector);
    if (images.length === 0) throw new Error(`No image matches ${JSON.stringify(selector)}.`);
    return images;
  }

  #parametersOf(series: Series, images: Image[]): [string, Parameter][] {
    const { parameterOf } = FAMILIES[series.family]!;
    const present = images.filter(({ id }) => !this.#removed.has(id));
    const latest = present.findLast(({ id }) => !this.#withdrawn.has(id));
    return [
      ...present.flatMap((image) => {
        const pin = parameterOf(series, image.release);
        return pin ? parametersAt(pin, image) : [];
      }),
      ...(latest ? parametersAt(parameterOf(series)!, latest) : []),
    ];
  }

  #addOwn(id: string, name: string): Image {
    const image: Image = {
      id,
      name,
      family: 'custom',
      release: '',
      kubernetes: this.#firstMinor,
      architecture: name.includes('arm64') ? 'arm64' : 'x86_64',
      variant: 'standard',
      osImage: 'Custom Linux',
      createdAt: '2024-08-07T00:00:00.000Z',
    };
    this.#byId.set(id, image);
    return image;
  }
}
