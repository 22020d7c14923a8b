import { amiFamilyOf } from '../model/hashes.ts';
import { BETA_KUBELET, BETA_UBUNTU, MIGRATED, NODE_POOL } from '../model/keys.ts';
import { annotationOf, labelOf, without } from '../model/objects.ts';
import type { Claim, ClaimSpec, KubeObject, NodeClass, NodePoolSpec, Pool, Strings } from '../model/objects.ts';

const BETA_REFERENCE = 'compatibility.karpenter.sh/v1beta1-nodeclass-reference';
const ALIAS_VERSION = 'compatibility.karpenter.k8s.aws/v1-alias-version';
const UBUNTU_ROOT = {
  deviceName: '/dev/sda1',
  rootVolume: true,
  ebs: { encrypted: true, volumeType: 'gp3', volumeSize: '20Gi' },
};

type NodePool = Pool<NodePoolSpec>;
export type ExpiryOfPool = (name: string) => Promise<string | undefined>;

function annotated<T extends KubeObject>(object: T, dropped: string[], added: Strings = {}): T {
  const annotations = { ...without(object.metadata.annotations ?? {}, ...dropped), ...added };
  return { ...object, metadata: { ...object.metadata, annotations } };
}

function claimSpecToV1({ kubelet, nodeClassRef, ...spec }: ClaimSpec): { spec: ClaimSpec; kept: Strings } {
  const { name = '', kind, apiVersion } = nodeClassRef ?? {};
  const group = apiVersion?.split('/')[0] || 'karpenter.k8s.aws';
  return {
    spec: { ...spec, nodeClassRef: { group, kind: kind || 'EC2NodeClass', name } },
    kept: {
      [BETA_REFERENCE]: JSON.stringify({ kind, name, apiVersion }),
      ...(kubelet && { [BETA_KUBELET]: JSON.stringify(kubelet) }),
    },
  };
}

/** The annotations beat the live fields, as they do in Karpenter. */
function claimSpecToBeta(spec: ClaimSpec, owner: KubeObject): ClaimSpec {
  const parsed = <T>(key: string): T | undefined => {
    const text = annotationOf(owner, key);
    return text ? (JSON.parse(text) as T) : undefined;
  };
  return {
    ...without(spec, 'expireAfter', 'terminationGracePeriod'),
    nodeClassRef: parsed(BETA_REFERENCE) ?? (spec.nodeClassRef && without(spec.nodeClassRef, 'group')),
    kubelet: parsed(BETA_KUBELET),
  };
}

function poolToV1(pool: NodePool): NodePool {
  const { expireAfter = 'Never', ...disruption } = pool.spec.disruption ?? {};
  const { spec, kept } = claimSpecToV1(without(pool.spec.template.spec, 'resources'));
  const policy =
    disruption.consolidationPolicy === 'WhenUnderutilized'
      ? { consolidationPolicy: 'WhenEmptyOrUnderutilized', consolidateAfter: '0s' }
      : { consolidateAfter: disruption.consolidateAfter ?? 'Never' };
  const template = { ...pool.spec.template, spec: { ...spec, expireAfter } };
  return {
    ...annotated(pool, [BETA_KUBELET], kept),
    spec: { ...pool.spec, template, disruption: { ...disruption, ...policy } },
  };
}

function poolToBeta(pool: NodePool): NodePool {
  const { template, disruption = {} } = pool.spec;
  const policy = disruption.consolidationPolicy === 'WhenEmptyOrUnderutilized' && {
    consolidationPolicy: 'WhenUnderutilized',
    consolidateAfter: undefined,
  };
  const budgets = disruption.budgets?.map((budget) => without(budget, 'reasons'));
  return {
    ...annotated(pool, [BETA_KUBELET, BETA_REFERENCE, MIGRATED]),
    spec: {
      ...pool.spec,
      template: { ...template, spec: claimSpecToBeta(template.spec, pool) },
      disruption: { ...disruption, ...policy, budgets, expireAfter: template.spec.expireAfter ?? 'Never' },
    },
  };
}

async function claimToV1(claim: Claim, expiryOfPool: ExpiryOfPool): Promise<Claim> {
  const { spec, kept } = claimSpecToV1(claim.spec);
  const pool = labelOf(claim, NODE_POOL);
  const expireAfter = (pool && (await expiryOfPool(pool))) || 'Never';
  return { ...annotated(claim, [BETA_KUBELET], kept), spec: { ...spec, expireAfter } };
}

function claimToBeta(claim: Claim): Claim {
  return { ...annotated(claim, [BETA_KUBELET, BETA_REFERENCE, MIGRATED]), spec: claimSpecToBeta(claim.spec, claim) };
}

function ubuntuToV1(nodeClass: NodeClass): NodeClass {
  const spec = { ...nodeClass.spec, amiFamily: 'AL2' };
  const marks = ['amiFamily'];
  if (!spec.blockDeviceMappings) {
    marks.push('blockDeviceMappings');
    spec.blockDeviceMappings = [UBUNTU_ROOT];
  }
  if (!spec.amiSelectorTerms?.length) {
    marks.push('incompatible');
    spec.amiSelectorTerms = [{ id: 'ami-placeholder' }];
  }
  return { ...annotated(nodeClass, [ALIAS_VERSION], { [BETA_UBUNTU]: marks.join() }), spec };
}

function classToV1(nodeClass: NodeClass): NodeClass {
  const { amiFamily = 'Custom', ...spec } = nodeClass.spec;
  if (amiFamily === 'Ubuntu') return ubuntuToV1(nodeClass);
  const alias = `${amiFamily.toLowerCase()}@${annotationOf(nodeClass, ALIAS_VERSION) ?? 'latest'}`;
  const images =
    amiFamily === 'Custom' || spec.amiSelectorTerms?.length ? { amiFamily } : { amiSelectorTerms: [{ alias }] };
  return { ...annotated(nodeClass, [ALIAS_VERSION]), spec: { ...spec, ...images } };
}

function classToBeta(nodeClass: NodeClass): NodeClass {
  const spec = without(nodeClass.spec, 'kubelet');
  const ubuntu = annotationOf(nodeClass, BETA_UBUNTU)?.split(',');
  const pinned = spec.amiSelectorTerms?.[0]?.alias?.split('@')[1];
  spec.amiFamily = ubuntu ? 'Ubuntu' : amiFamilyOf(spec);
  if (pinned || ubuntu?.includes('incompatible')) delete spec.amiSelectorTerms;
  if (ubuntu?.includes('blockDeviceMappings')) delete spec.blockDeviceMappings;
  const kept: Strings = pinned && pinned !== 'latest' ? { [ALIAS_VERSION]: pinned } : {};
  return { ...annotated(nodeClass, [BETA_UBUNTU, MIGRATED], kept), spec };
}

/** Between v1beta1 and v1, losing what Karpenter's webhook loses. */
export async function convert(object: KubeObject, apiVersion: string, expiryOfPool: ExpiryOfPool): Promise<KubeObject> {
  if (object.apiVersion === apiVersion) return object;
  const toV1 = apiVersion.endsWith('/v1');
  // The API server also converts the empty objects with which it starts to track managed fields.
  const whole = { spec: {}, ...object, apiVersion };
  switch (object.kind) {
    case 'NodePool': {
      const { template, ...spec } = whole.spec as Partial<NodePoolSpec>;
      const pool = { ...whole, spec: { ...spec, template: { spec: {}, ...template } } };
      return toV1 ? poolToV1(pool) : poolToBeta(pool);
    }
    case 'NodeClaim':
      return toV1 ? claimToV1(whole, expiryOfPool) : claimToBeta(whole);
    default:
      return toV1 ? classToV1(whole) : classToBeta(whole);
  }
}
