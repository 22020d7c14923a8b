import { ARCH, CAPACITY_TYPE, HOSTNAME, INSTANCE_ACCELERATORS, INSTANCE_CPU, INSTANCE_GPUS } from './keys.ts';
import { INSTANCE_MEMORY, INSTANCE_TYPE, ZONE } from './keys.ts';
import type { Requirement, Strings } from './objects.ts';
import { allows, meets } from './selectors.ts';

const FAMILY = 'karpenter.k8s.aws/instance-family';
const FAMILIES = ['m5', 'c5', 'r5', 't3', 'm6i', 'c6i', 'm7i', 'm6g', 'c7g'];
const SIZES = ['large', 'xlarge', '2xlarge', '4xlarge', '8xlarge', '16xlarge'];
const GIB_PER_CORE: Record<string, number> = { c: 2, r: 8 };

export function zonesOf(region: string): string[] {
  return ['a', 'b', 'c'].map((letter) => region + letter);
}

/** An instance type is known by its name, so a pool may ask for one that the lists above lack. */
function describe(type: string): Strings {
  const [, family = '', category = '', generation = '', traits = '', size = ''] =
    /^(([a-z]+)(\d+)([\w-]*))\.(\w+)$/.exec(type) ?? [];
  const cores = size.endsWith('xlarge') ? 4 * (parseInt(size) || 1) : 2;
  return {
    [INSTANCE_TYPE]: type,
    [FAMILY]: family,
    [INSTANCE_CPU]: String(cores),
    [INSTANCE_MEMORY]: String(cores * (GIB_PER_CORE[category] ?? 4) * 1024),
    'karpenter.k8s.aws/instance-category': category,
    'karpenter.k8s.aws/instance-generation': generation,
    'karpenter.k8s.aws/instance-size': size,
    'karpenter.k8s.aws/instance-hypervisor': 'nitro',
    ...(['g', 'p'].includes(category) && { [INSTANCE_GPUS]: '1' }),
    ...(['inf', 'trn'].includes(category) && { [INSTANCE_ACCELERATORS]: '1' }),
    [ARCH]: traits.startsWith('g') ? 'arm64' : 'amd64',
    'kubernetes.io/os': 'linux',
  };
}

function named(requirements: Requirement[], key: string): string[] | undefined {
  return requirements.find((requirement) => requirement.key === key && requirement.operator === 'In')?.values;
}

export interface Order {
  region: string;
  /** Labels that the node will have in any case. */
  labels: Strings;
  /** The pool's or the claim's. Only these can give a node a label that AWS does not know. */
  requirements: Requirement[];
  /** A pod's. */
  demands?: Requirement[];
  milliCpu: number;
  /** Turns the order of the zones, which spreads nodes over them. */
  turn: number;
}

function customLabels({ requirements, demands = [] }: Order): Strings {
  const all = [...requirements, ...demands];
  const choices = requirements.flatMap(({ key, operator }) => {
    if (operator === 'DoesNotExist' || key === HOSTNAME) return [];
    const value = (named(all, key) ?? (operator === 'Exists' ? ['any'] : [])).find((candidate) =>
      all.every((requirement) => requirement.key !== key || allows(requirement, candidate)),
    );
    return value === undefined ? [] : [[key, value]];
  });
  return Object.fromEntries(choices) as Strings;
}

/** The labels of the smallest node that fills the order. */
export function chooseOffering(order: Order): Strings | undefined {
  const all = [...order.requirements, ...(order.demands ?? [])];
  const names =
    named(all, INSTANCE_TYPE) ??
    (named(all, FAMILY) ?? FAMILIES).flatMap((family) => SIZES.map((size) => `${family}.${size}`));
  const types = names
    .map(describe)
    .filter((type) => Number(type[INSTANCE_CPU]) * 1000 >= order.milliCpu)
    .sort((a, b) => Number(a[INSTANCE_CPU]) - Number(b[INSTANCE_CPU]));
  const zones = zonesOf(order.region);
  zones.push(...zones.splice(0, order.turn % zones.length));
  const common = { ...customLabels(order), ...order.labels, 'topology.kubernetes.io/region': order.region };
  for (const type of types) {
    for (const zone of zones) {
      const offering = ['on-demand', 'spot']
        .map((capacityType) => ({ ...common, ...type, [ZONE]: zone, [CAPACITY_TYPE]: capacityType }))
        .find((labels) => meets(labels, all));
      if (offering) return offering;
    }
  }
  return undefined;
}

export function capacityOf(labels: Strings, maxPods = 110): Strings {
  return { cpu: labels[INSTANCE_CPU] ?? '0', memory: `${labels[INSTANCE_MEMORY] ?? 0}Mi`, pods: String(maxPods) };
}
