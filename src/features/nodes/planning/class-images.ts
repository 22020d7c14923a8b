// Which nodes have an image that their class no longer asks for.
import { classNameOf } from '../../../karpenter/conversion/names.ts';
import { aliasOfClass } from '../../../karpenter/images/alias.ts';
import { kubernetesMinorOf } from '../../../karpenter/kubernetes-support.ts';
import { NODE_CLASS } from '../../../karpenter/names.ts';
import type { Claim, ConfigObject } from '../../../observe/objects.ts';
import { imagesOf } from '../../verify/config-changes.ts';

export interface ImageScene {
  /** The API server's version. */
  kubernetes: string;
  pools: Iterable<ConfigObject>;
  classes: ConfigObject[];
}

/** Why the images in a class's status may not be those that its spec and the control plane call for. */
export function whyUnresolved(nodeClass: ConfigObject, kubernetes: string): string | undefined {
  const { metadata, spec, status } = nodeClass;
  const label = `${NODE_CLASS.kind} ${metadata.name}`;
  const condition = ['AMIsReady', 'Ready']
    .map((wanted) => status.conditions.find(({ type }) => type === wanted))
    .find(Boolean);
  if (condition?.observedGeneration !== metadata.generation) return `Karpenter has not looked at ${label} yet`;
  if (condition?.status !== 'True') return `${label} has no images: ${condition?.message ?? condition?.reason}`;
  const [alias, minor] = [aliasOfClass(spec), String(kubernetesMinorOf(kubernetes))];
  // AWS names each image after its minor. Where a pin is not published for a minor, Karpenter keeps the old list.
  const minors = imagesOf(nodeClass).flatMap(({ name }) => /-1\.(\d+)-/.exec(name)?.[1] ?? []);
  return alias && minors.some((other) => other !== minor)
    ? `Karpenter has not found the images of ${alias} for Kubernetes 1.${minor} for ${label}. That can take 15 minutes; if it takes longer, name another pin in spec.nodes.images`
    : undefined;
}

export class ClassImages {
  private readonly byPool: Map<string, ConfigObject | undefined>;
  private readonly ids: Map<ConfigObject | undefined, string[]>;
  private readonly unresolved: Map<ConfigObject | undefined, string | undefined>;

  constructor({ kubernetes, pools, classes }: ImageScene) {
    const named = (name: string): ConfigObject | undefined => classes.find(({ metadata }) => metadata.name === name);
    this.byPool = new Map([...pools].map(({ metadata, raw }) => [metadata.name, named(classNameOf(raw))]));
    this.ids = new Map(classes.map((nodeClass) => [nodeClass, imagesOf(nodeClass).map(({ id }) => id)]));
    this.unresolved = new Map(classes.map((nodeClass) => [nodeClass, whyUnresolved(nodeClass, kubernetes)]));
  }

  classOf({ pool }: Pick<Claim, 'pool'>): ConfigObject | undefined {
    return this.byPool.get(pool);
  }

  /** With no name, every class counts. */
  isOf(claim: Pick<Claim, 'pool'>, name: string | undefined): boolean {
    return name === undefined || this.classOf(claim)?.metadata.name === name;
  }

  whyUnresolved(claim: Claim): string | undefined {
    return this.unresolved.get(this.classOf(claim));
  }

  isCurrent(claim: Claim): boolean {
    return this.ids.get(this.classOf(claim))?.includes(claim.imageId ?? '') ?? false;
  }

  isOutdated(claim: Claim): boolean {
    return claim.imageId !== undefined && !!this.ids.get(this.classOf(claim))?.length && !this.isCurrent(claim);
  }
}
