import { z } from 'zod';
import { pickBy, type JsonObject } from '../lib/json.ts';
import { amountOf } from '../lib/units.ts';
import { KUBELET_ANNOTATION } from './conversion/index.ts';
import { CLASS_LABEL, NODE_CLAIM, NODE_POOL, POOL_HASH, POOL_LABEL } from './names.ts';
import { hasReached } from './releases.ts';
import { meetsAll, requirementSchema, requirementsFrom, type Labels, type Requirement } from './requirements.ts';

export const INSTANCE_TYPE = 'node.kubernetes.io/instance-type';
const CAPACITY_TYPE = 'karpenter.sh/capacity-type';
const SIZE_KEYS = ['karpenter.k8s.aws/instance-cpu', 'karpenter.k8s.aws/instance-memory'];
const PLACE_KEYS = ['topology.kubernetes.io/zone', 'kubernetes.io/arch', 'kubernetes.io/os', CAPACITY_TYPE];

/** The labels that follow from the instance type. */
const OF_TYPE =
  /^(karpenter\.k8s\.aws\/instance-|(node|beta)\.kubernetes\.io\/instance-type$|(beta\.)?kubernetes\.io\/arch$)/;
/** Those of them that a pod depends on by requesting a device, without naming the label. */
const OF_DEVICES = /^karpenter\.k8s\.aws\/instance-(gpu|accelerator)-(name|count)$|\/instance-local-nvme$/;
/** Labels that Karpenter or AWS decides. Any other in a pool's requirements is the user's own. */
const WELL_KNOWN =
  /^(karpenter\.sh|(karpenter|topology)\.k8s\.aws|((topology|beta|failure-domain\.beta)\.)?kubernetes\.io)\/|^node\.kubernetes\.io\/(instance-type|windows-build)$/;
/** A claim that requests one of these is not initialised until the device plugin has reported it. */
const DEVICES = ['nvidia.com/gpu', 'amd.com/gpu', 'aws.amazon.com/neuron', 'habana.ai/gaudi', 'vpc.amazonaws.com/efa'];

/** The annotations that a claim takes from its pool. */
const STAMPS = [POOL_HASH, `${POOL_HASH}-version`, KUBELET_ANNOTATION];

const texts = z.record(z.string(), z.string()).default({});
const poolSchema = z.object({
  apiVersion: z.string(),
  metadata: z.object({ name: z.string(), uid: z.string(), annotations: texts }),
  spec: z.object({
    template: z.object({
      metadata: z.object({ labels: texts, annotations: texts }).prefault({}),
      spec: z.looseObject({
        nodeClassRef: z.looseObject({ name: z.string() }),
        // This drops minValues, which is about the choice that a pool offers and not about one node.
        requirements: z.array(requirementSchema).default([]),
      }),
    }),
  }),
});

export interface ReplacementOrder {
  name: string;
  /** The live NodePool. */
  pool: JsonObject;
  /** The running release. */
  version: string;
  node: { labels: Labels; capacity: Record<string, string> };
  /** The node labels that its pods select on. */
  selectedKeys: string[];
  /** False once the node's own instance type has proved unavailable: any that is as large will then do. */
  sameType: boolean;
}

export interface ReplacementClaim extends JsonObject {
  metadata: { name: string; labels: Labels; annotations: Labels; ownerReferences: JsonObject[] };
}

/** The claim that Karpenter would make from the pool, narrowed to a node like the given one. */
export function replacementClaim(order: ReplacementOrder): ReplacementClaim {
  const { apiVersion, metadata, spec } = poolSchema.parse(order.pool);
  const { template } = spec;
  const { requirements, nodeClassRef } = template.spec;
  const pinned = pinnedLabels(order, requirements, template.metadata.labels);
  const devices = DEVICES.filter((device) => amountOf(order.node.capacity[device]) > 0);
  const stamps = pickBy(metadata.annotations, (_value, key) => STAMPS.includes(key));
  return {
    apiVersion,
    kind: NODE_CLAIM.kind,
    metadata: {
      name: order.name,
      labels: {
        ...pickBy(pinned, (_value, key) => !WELL_KNOWN.test(key)),
        ...template.metadata.labels,
        [POOL_LABEL]: metadata.name,
        ...(hasReached(order.version, 'v1') && { [CLASS_LABEL]: nodeClassRef.name }),
      },
      annotations: { ...template.metadata.annotations, ...stamps },
      ownerReferences: [
        { apiVersion, kind: NODE_POOL.kind, name: metadata.name, uid: metadata.uid, blockOwnerDeletion: true },
      ],
    },
    spec: {
      ...template.spec,
      requirements: [
        ...requirements.filter(({ key }) => !(key in pinned)),
        ...requirementsFrom(pinned),
        // Karpenter takes a template's well-known labels as requirements too.
        ...requirementsFrom(pickBy(template.metadata.labels, (_value, key) => WELL_KNOWN.test(key))),
        ...(INSTANCE_TYPE in pinned ? [] : atLeastAsLarge(order.node.labels, pinned)),
      ],
      resources: { requests: Object.fromEntries(devices.map((device) => [device, '1'])) },
    },
  };
}

/** The old node's labels that the new one must have. None is kept against the pool, or the new node would drift. */
function pinnedLabels(order: ReplacementOrder, own: Requirement[], given: Labels): Labels {
  const { node, selectedKeys, sameType } = order;
  const { labels } = node;
  const rules = [...own, ...requirementsFrom(given)];
  const allows = (concerns: (key: string) => boolean): boolean =>
    rules.every((rule) => !concerns(rule.key) || meetsAll(labels, [rule]));
  const isTypeAllowed = allows((key) => OF_TYPE.test(key));
  const isWanted = (key: string): boolean => {
    if (PLACE_KEYS.includes(key)) return !(key === CAPACITY_TYPE && labels[key] === 'reserved');
    if (!WELL_KNOWN.test(key)) return own.some((requirement) => requirement.key === key);
    if (sameType && isTypeAllowed) return key === INSTANCE_TYPE;
    return OF_DEVICES.test(key) || (OF_TYPE.test(key) && selectedKeys.includes(key));
  };
  const kept = pickBy(labels, (_value, key) => isWanted(key) && allows((other) => other === key));
  return { ...firstChoices(own), ...kept };
}

/** A label of the user's that the pool requires, and the old node cannot supply, gets the first value allowed. */
function firstChoices(requirements: Requirement[]): Labels {
  const choices = requirements
    .filter(({ key, operator }) => operator === 'In' && !WELL_KNOWN.test(key))
    .flatMap(({ key, values = [] }): [string, string][] => {
      const rules = requirements.filter((other) => other.key === key);
      const value = values.find((candidate) => meetsAll({ [key]: candidate }, rules));
      return value === undefined ? [] : [[key, value]];
    });
  return Object.fromEntries(choices);
}

function atLeastAsLarge(labels: Labels, pinned: Labels): Requirement[] {
  return SIZE_KEYS.filter((key) => Number(labels[key]) > 0 && !(key in pinned)).map((key) => ({
    key,
    operator: 'Gt',
    values: [String(Number(labels[key]) - 1)],
  }));
}
