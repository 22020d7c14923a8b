import type { JsonObject } from '../../lib/json.ts';
import { millisecondsOf } from '../../lib/units.ts';
import { DEFAULT_EXPIRY } from '../drift.ts';
import { DO_NOT_DISRUPT } from '../names.ts';
import { DO_NOT_CONSOLIDATE } from '../retired-keys.ts';
import { withoutKeys } from './metadata.ts';
import { AWS_GROUP, hasVariable } from './names.ts';
import { withoutNulls, type BetaPoolSpec, type ProvisionerSpec } from './schemas.ts';
import type { ConvertOptions, Notes } from './types.ts';

type Requirement = BetaPoolSpec['template']['spec']['requirements'][number];

/** What the alpha webhook added to a Provisioner that constrained none of the keys in `unless`. */
const DEFAULT_REQUIREMENTS: { unless: RegExp; add: Requirement[] }[] = [
  { unless: /^(beta\.)?kubernetes\.io\/os$/, add: [{ key: 'kubernetes.io/os', operator: 'In', values: ['linux'] }] },
  {
    unless: /^(beta\.)?kubernetes\.io\/arch$/,
    add: [{ key: 'kubernetes.io/arch', operator: 'In', values: ['amd64'] }],
  },
  {
    unless: /^karpenter\.sh\/capacity-type$/,
    add: [{ key: 'karpenter.sh/capacity-type', operator: 'In', values: ['on-demand'] }],
  },
  {
    unless: /^((node|beta)\.kubernetes\.io\/instance-type|karpenter\.k8s\.aws\/instance-(family|category|generation))$/,
    add: [
      { key: 'karpenter.k8s.aws/instance-category', operator: 'In', values: ['c', 'm', 'r'] },
      { key: 'karpenter.k8s.aws/instance-generation', operator: 'Gt', values: ['2'] },
    ],
  },
];

/** Keeps pods off a Provisioner while its nodes are replaced. On the new pool it would keep them off both. */
const FENCE_TAINT = 'karpenter.sh/legacy';

export function provisionerToBeta(spec: ProvisionerSpec, className: string, notes: Notes): BetaPoolSpec {
  const { labels, annotations, startupTaints, weight } = spec;
  return {
    template: {
      metadata: (labels ?? annotations) ? { labels, annotations } : undefined,
      spec: {
        nodeClassRef: { apiVersion: `${AWS_GROUP}/v1beta1`, kind: 'EC2NodeClass', name: className },
        requirements: requirementsOf(spec, notes),
        taints: taintsOf(spec, notes),
        startupTaints,
        kubelet: kubeletOf(spec, notes),
      },
    },
    disruption: disruptionOf(spec),
    limits: spec.limits?.resources,
    weight,
  };
}

function requirementsOf({ requirements = [] }: ProvisionerSpec, notes: Notes): Requirement[] {
  const implied = DEFAULT_REQUIREMENTS.filter(({ unless }) => !requirements.some(({ key }) => unless.test(key)));
  const added = implied.flatMap(({ add }) => add);
  if (added.length > 0) {
    const list = added.map(({ key, operator, values = [] }) => `${key} ${operator} ${values.join(',')}`).join('; ');
    notes.warn(['spec', 'requirements'], `the requirements that alpha added by itself are written out: ${list}.`);
  }
  return [...requirements, ...added];
}

function taintsOf({ taints }: ProvisionerSpec, notes: Notes): ProvisionerSpec['taints'] {
  if (!taints?.some(({ key }) => key === FENCE_TAINT)) return taints;
  notes.warn(['spec', 'taints'], `the taint ${FENCE_TAINT} is dropped: it is meant to fence the Provisioner alone.`);
  const kept = taints.filter(({ key }) => key !== FENCE_TAINT);
  return kept.length > 0 ? kept : undefined;
}

function kubeletOf(spec: ProvisionerSpec, notes: Notes): BetaPoolSpec['template']['spec']['kubelet'] {
  const { containerRuntime, ...kubelet } = spec.kubeletConfiguration ?? {};
  if (containerRuntime !== undefined) {
    const path = ['spec', 'kubeletConfiguration', 'containerRuntime'];
    notes.warn(path, `containerRuntime (${containerRuntime}) is dropped: new nodes always run containerd.`);
  }
  return Object.keys(kubelet).length > 0 ? kubelet : undefined;
}

/** Alpha did nothing unless asked to, while a pool consolidates and expires by default. */
function disruptionOf(spec: ProvisionerSpec): BetaPoolSpec['disruption'] {
  const after = (seconds?: number | string): string => (seconds === undefined ? 'Never' : formatSeconds(seconds));
  const expireAfter = after(spec.ttlSecondsUntilExpired);
  if (spec.consolidation?.enabled) return { consolidationPolicy: 'WhenUnderutilized', expireAfter };
  return { consolidationPolicy: 'WhenEmpty', consolidateAfter: after(spec.ttlSecondsAfterEmpty), expireAfter };
}

const REJECTED_LABELS = /^(karpenter\.sh\/(provisioner-name|nodepool)|karpenter\.k8s\.aws\/instance-pods)$/;
const MAX_REQUIREMENTS = { v1beta1: 30, v1: 100 };
const PODS_WITHOUT_ENI_LIMIT = 110;

/** A v1beta1 pool that needs no global setting and that every later CRD takes. */
export function settleBetaPool(given: BetaPoolSpec, options: ConvertOptions, notes: Notes): BetaPoolSpec {
  const pool = withoutNulls(given);
  const { spec } = pool.template;
  dropRejectedLabels(pool, notes);
  if (spec.requirements.length > MAX_REQUIREMENTS[options.to]) {
    notes.refuse(['spec'], `a ${options.to} pool takes ${MAX_REQUIREMENTS[options.to]} requirements. Merge some.`);
  }
  if (Object.keys(spec.resources ?? {}).length > 0) {
    notes.warn(['spec', 'template', 'spec', 'resources'], 'template.spec.resources is dropped: a pool may not set it.');
  }
  delete spec.resources;
  // Karpenter's own converter left the alpha kind here, and beta never looked at it.
  if (spec.nodeClassRef.kind === 'AWSNodeTemplate') {
    Object.assign(spec.nodeClassRef, { apiVersion: `${AWS_GROUP}/v1beta1`, kind: 'EC2NodeClass' });
  }
  if (options.classSettings?.eniLimitedPodDensity === false && spec.kubelet?.maxPods === undefined) {
    spec.kubelet = { ...spec.kubelet, maxPods: PODS_WITHOUT_ENI_LIMIT };
    notes.warn([], `maxPods is set to ${PODS_WITHOUT_ENI_LIMIT}, which enableENILimitedPodDensity: false meant.`);
  }
  return pool;
}

function dropRejectedLabels({ template: { metadata, spec } }: BetaPoolSpec, notes: Notes): void {
  const keys = [...Object.keys(metadata?.labels ?? {}), ...spec.requirements.map(({ key }) => key)];
  for (const key of new Set(keys.filter((key) => REJECTED_LABELS.test(key)))) {
    notes.warn(
      ['spec'],
      `the label or requirement ${key} is dropped: a pool may not use it. More instance types may match.`,
    );
  }
  spec.requirements = spec.requirements.filter(({ key }) => !REJECTED_LABELS.test(key));
  if (metadata?.labels) metadata.labels = withoutKeys(metadata.labels, REJECTED_LABELS);
}

/** The v1 spec of a pool. Its kubelet settings are left out: they belong to the class. */
export function betaPoolToV1(pool: BetaPoolSpec, notes: Notes): JsonObject {
  const { kubelet, nodeClassRef, ...spec } = pool.template.spec;
  const { expireAfter = DEFAULT_EXPIRY, consolidationPolicy, consolidateAfter, budgets } = pool.disruption ?? {};
  const onlyEmpty = consolidationPolicy === 'WhenEmpty';
  if (onlyEmpty && consolidateAfter === undefined) {
    notes.refuse(['spec', 'disruption'], 'consolidationPolicy is WhenEmpty, and consolidateAfter is missing. Add it.');
  }
  if (expireAfter !== 'Never') {
    notes.warn(
      ['spec', 'disruption', 'expireAfter'],
      `expiry (after ${expireAfter}) is forceful in v1: it ignores budgets, and launches no replacement first. ` +
        'Set expireAfter to Never if you do not want that.',
    );
  }
  return {
    ...pool,
    template: {
      metadata: nodeMetadata(pool.template.metadata, !onlyEmpty && consolidateAfter !== 'Never', notes),
      spec: {
        nodeClassRef: v1Reference(nodeClassRef),
        ...spec,
        expireAfter: duration('expireAfter', expireAfter, notes),
      },
    },
    disruption: {
      consolidationPolicy: onlyEmpty ? 'WhenEmpty' : 'WhenEmptyOrUnderutilized',
      consolidateAfter: duration('consolidateAfter', consolidateAfter ?? '0s', notes),
      budgets,
    },
  };
}

function v1Reference({ apiVersion, kind, name }: BetaPoolSpec['template']['spec']['nodeClassRef']): JsonObject {
  // Beta ignored all but the name, so anything may stand in the other two.
  const isAws = !kind || kind.toLowerCase() === 'ec2nodeclass' || !apiVersion?.includes('/');
  return isAws ? { group: AWS_GROUP, kind: 'EC2NodeClass', name } : { group: apiVersion?.split('/')[0], kind, name };
}

function duration(field: string, text: string, notes: Notes): string | undefined {
  const strict = strictDuration(text);
  if (strict === undefined) {
    notes.refuse(['spec', 'disruption', field], `${field} (${text}) is not a duration. Use h, m and s, or Never.`);
  }
  return strict;
}

type NodeMetadata = BetaPoolSpec['template']['metadata'];

function nodeMetadata(metadata: NodeMetadata, consolidates: boolean, notes: Notes): NodeMetadata {
  const { [DO_NOT_CONSOLIDATE]: value, ...annotations } = metadata?.annotations ?? {};
  if (value === undefined) return metadata;
  // Where it protected nothing, its successor would only keep empty nodes alive.
  const hadEffect = consolidates && value === 'true';
  if (hadEffect) annotations[DO_NOT_DISRUPT] = value;
  notes.warn(
    ['spec', 'template', 'metadata', 'annotations', DO_NOT_CONSOLIDATE],
    hadEffect
      ? `v1 ignores ${DO_NOT_CONSOLIDATE}, so it becomes ${DO_NOT_DISRUPT}, which also keeps drifted nodes.`
      : `${DO_NOT_CONSOLIDATE} is dropped: v1 ignores it, and it had no effect on this pool.`,
  );
  if (Object.keys(annotations).length > 0) return { ...metadata, annotations };
  return metadata?.labels && { labels: metadata.labels };
}

function formatSeconds(seconds: number | string): string {
  if (typeof seconds === 'string' || seconds === 0 || seconds % 60 !== 0) return `${seconds}s`;
  return seconds % 3600 === 0 ? `${seconds / 3600}h` : `${seconds / 60}m`;
}

/** A Go duration in the narrower form that v1 takes, rounded up to seconds; undefined if it is none. */
function strictDuration(text: string): string | undefined {
  if (/^((\d+[smh])+|Never)$/.test(text) || hasVariable(text)) return text;
  const seconds = Math.ceil(millisecondsOf(text) / 1000);
  return Number.isNaN(seconds) ? undefined : formatSeconds(seconds);
}
