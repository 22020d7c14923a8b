import { amiFamilyOf, hashOf } from './hashes.ts';
import type { ClassSpec } from './objects.ts';

export function resourceId(prefix: string, seed: unknown): string {
  return `${prefix}-0${BigInt(hashOf(seed)).toString(16).padStart(16, '0')}`;
}

/** The AMI that a class selects. Equivalent selectors of every API generation give the same one. */
export function imageOf(spec: ClassSpec, kubernetes: string, latest: string): { id: string; name: string } {
  const {
    'aws-ids': ids,
    'aws::ids': newerIds,
    'aws::name': name,
    'aws::owners': owner,
    ...tags
  } = spec.amiSelector ?? {};
  const term = spec.amiSelector
    ? { id: (ids ?? newerIds)?.split(',')[0], name, owner, tags }
    : spec.amiSelectorTerms?.[0];
  const alias = term && 'alias' in term ? term.alias : undefined;
  if (term && !alias) return { id: term.id ?? resourceId('ami', term), name: term.name ?? 'custom' };
  const release = alias?.split('@')[1]?.replace('latest', latest) ?? latest;
  const names: Record<string, string> = {
    AL2: `amazon-eks-node-${kubernetes}-${release}`,
    AL2023: `amazon-eks-node-al2023-x86_64-standard-${kubernetes}-${release}`,
  };
  const family = amiFamilyOf(spec);
  const imageName = names[family] ?? `${family.toLowerCase()}-aws-k8s-${kubernetes}-x86_64-${release}`;
  return { id: resourceId('ami', imageName), name: imageName };
}
