import { counted, findingKind, type Finding } from '../../../api/finding.ts';
import { expireAfterOf, EXPIRY_MARGIN_MS } from '../../../karpenter/drift.ts';
import { hopEntering } from '../../../karpenter/hops.ts';
import { millisecondsOf } from '../../../lib/units.ts';
import type { Cluster } from '../../../observe/cluster.ts';
import type { Claim, ConfigObject } from '../../../observe/objects.ts';
import type { PlanContext } from '../../check.ts';
import { nodeNamesOf } from '../../findings.ts';
import { askedForFinding } from './replacement.ts';

export const nodesExpiring = findingKind(
  'NodesExpiring',
  'Risk',
  'Nodes are past their age limit, or within 24 hours of it. From 1.0 they are drained at once, with no replacement first, whatever the budgets and holds say.',
);

export interface Fleet {
  pools: ConfigObject[];
  claims: Claim[];
}

/** The claims that 1.0 would expire at once, or within the margin. */
export function expiringClaims({ pools, claims }: Fleet, now: Date): Claim[] {
  const limits = new Map(pools.map(({ metadata, spec }) => [metadata.name, expireAfterOf(spec)]));
  return claims.filter(({ pool, createdAt, deletedAt, expireAfter }) => {
    const expiresAt = Date.parse(createdAt) + millisecondsOf(expireAfter ?? limits.get(pool) ?? 'Never');
    return deletedAt === undefined && expiresAt <= now.getTime() + EXPIRY_MARGIN_MS;
  });
}

/** Whether a node would be due from the moment it is launched, so that replacing it does not help. */
function isTooShort(limit: string): boolean {
  return millisecondsOf(limit) <= EXPIRY_MARGIN_MS;
}

/** The expiring claims that `nodes.replace: Expiring` deals with. */
export function renewableClaims(fleet: Fleet, now: Date): Claim[] {
  const pools = fleet.pools.filter(({ spec }) => !isTooShort(expireAfterOf(spec)));
  const names = new Set(pools.map(({ metadata }) => metadata.name));
  return expiringClaims(fleet, now).filter(({ pool }) => names.has(pool));
}

type Doomed = Pick<Claim, 'name' | 'nodeName' | 'pool'>;

export function expiryFinding(claims: Doomed[], hop: string): Finding {
  const nodes = nodeNamesOf(claims);
  const pools = [...new Set(claims.map(({ pool }) => pool))];
  return nodesExpiring.found({
    hop,
    nodes,
    message: `${counted('node', nodes)} of ${counted('NodePool', pools)} will reach expireAfter within 24 hours, or have. ${hop} drains such nodes all at once, with no replacement first.`,
    remedy:
      'Raise spec.disruption.expireAfter on those pools or, where it is over 24 hours, set spec.nodes.replace: Expiring to replace the nodes safely before that hop.',
  });
}

/** The alpha route gives these nodes successors that are as short-lived, in a pool of the same name. */
function shortLivedAlphaNodes({ provisioners, pools, nodes }: Cluster): Doomed[] {
  const limits = new Map([
    ...provisioners.map(({ metadata, spec: { ttlSecondsUntilExpired: ttl } }): [string, string] => [
      metadata.name,
      typeof ttl === 'number' ? `${ttl}s` : 'Never',
    ]),
    ...pools.map(({ metadata, spec }): [string, string] => [metadata.name, expireAfterOf(spec)]),
  ]);
  return nodes.flatMap(({ name, provisioner: pool }) =>
    pool && isTooShort(limits.get(pool) ?? 'Never') ? [{ name, nodeName: name, pool }] : [],
  );
}

export function checkNodesExpiring({ cluster, route, spec, now }: PlanContext): Finding[] {
  const hop = hopEntering(route, 'beta+v1');
  if (hop === undefined) return [];
  const renewed = new Set(spec.nodes.replace === 'Expiring' ? renewableClaims(cluster, now) : []);
  const doomed = [
    ...expiringClaims(cluster, now).filter((claim) => !renewed.has(claim)),
    ...shortLivedAlphaNodes(cluster),
  ];
  return [
    ...(renewed.size > 0 ? [askedForFinding(nodeNamesOf([...renewed]), hop, 'Expiring')] : []),
    ...(doomed.length > 0 ? [expiryFinding(doomed, hop)] : []),
  ];
}
