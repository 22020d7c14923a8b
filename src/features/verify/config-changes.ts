// Tells what other people have done to pools and classes since a hop began. Pure.
import { z } from 'zod';
import { CONVERTED_MARK } from '../../karpenter/beta-successors.ts';
import { SPLIT_FROM } from '../../karpenter/conversion/kubelet-move.ts';
import { hashDiffersBetween, type Hashed } from '../../karpenter/milestones.ts';
import { NODE_CLASS, NODE_POOL, NODE_TEMPLATE, PROVISIONER } from '../../karpenter/names.ts';
import { eraOf } from '../../karpenter/releases.ts';
import { asList, asMap } from '../../karpenter/values/tree.ts';
import { hashOf, mapValues, valueAt } from '../../lib/json.ts';
import { millisecondsOf } from '../../lib/units.ts';
import type { ConfigObject } from '../../observe/objects.ts';
import { formatObject } from '../../observe/readiness.ts';

export const CONFIG_KINDS = [NODE_TEMPLATE, PROVISIONER, NODE_CLASS, NODE_POOL];

/** The parts of a spec that decide how nodes are launched. Limits, weights and budgets are in none of them. */
export type SpecPart =
  | 'template'
  | 'requirements'
  | 'nodeClass'
  | 'images'
  | 'subnets'
  | 'securityGroups'
  | 'reservations'
  | 'settings'
  | 'kubelet';

const imagesSchema = z.array(z.object({ id: z.string(), name: z.string().default('') }));
export type Image = z.infer<typeof imagesSchema>[number];

export const configRecordSchema = z.object({
  generation: z.number().optional(),
  /** A hash of each `SpecPart`. */
  parts: z.record(z.string(), z.string()),
  /** The images that a class had resolved. */
  images: imagesSchema,
});
export type ConfigRecord = z.infer<typeof configRecordSchema>;

export const isPool = ({ kind }: ConfigObject): boolean => kind === NODE_POOL.kind || kind === PROVISIONER.kind;

export function imagesOf(nodeClass: ConfigObject | undefined): Image[] {
  return imagesSchema.catch([]).parse(nodeClass?.status.amis);
}

/** The `Kind name` of a pool's class. */
export function classLabelOf({ kind, spec }: ConfigObject): string {
  return kind === NODE_POOL.kind
    ? `${NODE_CLASS.kind} ${String(valueAt(spec, ['template', 'spec', 'nodeClassRef', 'name']))}`
    : `${NODE_TEMPLATE.kind} ${String(valueAt(spec, ['providerRef', 'name']))}`;
}

// Each part is spelt so that the conversion from v1beta1 to v1 leaves it as it is.

function partsOfPool(pool: ConfigObject): Partial<Record<SpecPart, unknown>> {
  const { kind, spec } = pool;
  const [metadata, node] =
    kind === NODE_POOL.kind
      ? [asMap(valueAt(spec, ['template', 'metadata'])), asMap(valueAt(spec, ['template', 'spec']))]
      : [spec, spec];
  const expireAfter = node.expireAfter ?? valueAt(spec, ['disruption', 'expireAfter']);
  return {
    template: [
      [metadata.labels, metadata.annotations].map(asMap),
      [node.taints, node.startupTaints].map(asList),
      [expireAfter, node.terminationGracePeriod].map((time) => typeof time === 'string' && millisecondsOf(time)),
    ],
    requirements: asList(node.requirements),
    nodeClass: [classLabelOf(pool), node.provider],
    kubelet: node.kubelet ?? node.kubeletConfiguration,
  };
}

function partsOfClass({ spec }: ConfigObject): Partial<Record<SpecPart, unknown>> {
  const { amiFamily, amiSelector, amiSelectorTerms, subnetSelector, subnetSelectorTerms, ...rest } = spec;
  const { securityGroupSelector, securityGroupSelectorTerms, capacityReservationSelectorTerms, kubelet, ...settings } =
    rest;
  const terms = asList(amiSelectorTerms);
  const alias = terms.length === 0 ? `${String(amiFamily).toLowerCase()}@latest` : valueAt(terms[0], ['alias']);
  return {
    images: amiSelector ?? alias ?? [amiFamily, terms],
    subnets: subnetSelectorTerms ?? subnetSelector,
    securityGroups: securityGroupSelectorTerms ?? securityGroupSelector,
    reservations: capacityReservationSelectorTerms,
    settings,
    kubelet,
  };
}

export function recordOf(object: ConfigObject): ConfigRecord {
  const parts = isPool(object) ? partsOfPool(object) : partsOfClass(object);
  return {
    generation: object.metadata.generation,
    parts: mapValues(parts, (value) => hashOf([value]).slice(0, 8)),
    images: imagesOf(object),
  };
}

/** What `ConfigChanges` needs of a baseline. */
interface Before {
  version: string;
  configs?: Record<string, ConfigRecord>;
}

/** The pools and classes as they are now, beside the record of them. With no record, nothing counts as changed. */
export class ConfigChanges {
  readonly objects: ConfigObject[];
  private readonly byLabel: Map<string, ConfigObject>;
  private readonly records: Before['configs'];
  private readonly movesKubelet: boolean;
  /** Whether the hop changes how Karpenter hashes pools, or classes. So then does its rollback. */
  readonly rehashes: (hashed: Hashed) => boolean;

  constructor(objects: ConfigObject[], before: Before | undefined, hop: string) {
    this.objects = objects;
    this.byLabel = new Map(objects.map((object) => [formatObject(object), object]));
    this.records = before?.configs;
    this.movesKubelet = eraOf(before?.version ?? hop) !== eraOf(hop);
    this.rehashes = (hashed) => hashDiffersBetween(before?.version ?? hop, hop, hashed);
  }

  /** While a Provisioner and its successor share a name, the one that was there before the hop. */
  poolNamed(name: string): ConfigObject | undefined {
    const pools = [NODE_POOL, PROVISIONER].flatMap(({ kind }) => this.byLabel.get(`${kind} ${name}`) ?? []);
    return pools.find((pool) => this.recordOf(pool)) ?? pools[0];
  }

  classOf(pool: ConfigObject | undefined): ConfigObject | undefined {
    return pool && this.byLabel.get(classLabelOf(pool));
  }

  recordOf(object: ConfigObject): ConfigRecord | undefined {
    return this.records?.[formatObject(object)];
  }

  /** Someone else has made it since. */
  isAdded(object: ConfigObject): boolean {
    return this.records !== undefined && !this.recordOf(object) && !this.isMadeByRun(object);
  }

  /** The parts that someone else has edited since. */
  editsOf(object: ConfigObject | undefined): SpecPart[] {
    const before = object && this.recordOf(object);
    if (!before || before.generation === object.metadata.generation) return [];
    const nodeClass = isPool(object) ? this.classOf(object) : undefined;
    const isRunsOwn = (part: string): boolean =>
      (part === 'kubelet' && this.movesKubelet) ||
      (part === 'nodeClass' && nodeClass !== undefined && this.isMadeByRun(nodeClass));
    return Object.entries(recordOf(object).parts)
      .filter(([part, hash]) => hash !== before.parts[part] && !isRunsOwn(part))
      .map(([part]) => part as SpecPart);
  }

  /** Someone else has added, edited or deleted it since. */
  isChanged(object: ConfigObject): boolean {
    return this.isAdded(object) || this.editsOf(object).length > 0 || object.metadata.deletionTimestamp !== undefined;
  }

  /** The same, of a pool or its class. A Provisioner may have no class. */
  isChangedWithClass(pool: ConfigObject): boolean {
    const nodeClass = this.classOf(pool);
    return this.isChanged(pool) || (nodeClass ? this.isChanged(nodeClass) : pool.kind === NODE_POOL.kind);
  }

  private isMadeByRun(object: ConfigObject): boolean {
    return !this.recordOf(object) && [SPLIT_FROM, CONVERTED_MARK].some((mark) => mark in object.metadata.annotations);
  }
}
