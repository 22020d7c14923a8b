// What AWS says of node images.
import type { ImageParameter } from './alias.ts';

export interface Image {
  id: string;
  name: string;
  createdAt: string | undefined;
  /** Every public image has one, two years after its creation. AWS withdraws an image by bringing it forward. */
  deprecatedAt: string | undefined;
}

export interface WantedImages {
  alias: string;
  /** Of Kubernetes, such as `1.33`. */
  minor: string;
}

export type PlatformImage = Image & Omit<ImageParameter, 'name'>;

export interface AliasImages extends WantedImages {
  /** One for each architecture and variant that is published. Empty when the alias does not exist for the minor. */
  images: PlatformImage[];
  /** The pin of the same family that AWS recommends for the minor, such as `al2023@v20260801`. */
  newest: string | undefined;
}

export interface ImageFacts {
  aliases: AliasImages[];
  /** By id. It lacks an image that is deregistered, or is no longer shared with the account. */
  byId: Record<string, Image>;
  /** Why AWS could not be asked. The rest is then empty, and says nothing. */
  denied?: string;
}

export const NO_IMAGES: ImageFacts = { aliases: [], byId: {} };

/** Undefined when that alias was not looked up, or could not be. */
export function imagesOf({ aliases }: ImageFacts, { alias, minor }: WantedImages): AliasImages | undefined {
  return aliases.find((found) => found.alias === alias && found.minor === minor);
}
