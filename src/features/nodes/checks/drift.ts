import { z } from 'zod';
import { counted, findingKind, type Finding } from '../../../api/finding.ts';
import { classNameOf } from '../../../karpenter/conversion/names.ts';
import { forbidsDrift, isDriftOn, isDriftOnNow } from '../../../karpenter/drift.ts';
import { DO_NOT_DISRUPT } from '../../../karpenter/names.ts';
import { hasReached } from '../../../karpenter/releases.ts';
import type { Cluster } from '../../../observe/cluster.ts';
import type { Claim } from '../../../observe/objects.ts';
import type { PlanContext } from '../../check.ts';
import { nodeNamesOf, nodesDrifted } from '../../findings.ts';

export const driftedNodesPending = findingKind(
  'DriftedNodesPending',
  'Warning',
  'Nodes drifted under a hold, during this run, or under a risk that it has accepted. Karpenter replaces them once no run holds them.',
);
export const driftTurnsOn = findingKind(
  'DriftTurnsOn',
  'Warning',
  'Drift is off now and on after the route, so a new AMI or an edit of a pool or class will replace nodes.',
);

const BUDGET_REMEDY = 'To keep them, give their NodePool a disruption budget of nodes: "0".';

export function checkNodesDrifted(context: PlanContext): Finding[] {
  const movable = movableClaims(context);
  return [...alreadyDrifted(context, movable), ...driftToCome(context, movable)];
}

/** The claims that Karpenter would replace if they drifted: nothing of the user's forbids it for good. */
function movableClaims({ cluster: { claims, machines, nodes, pools }, route }: PlanContext): Claim[] {
  const frozen = new Set(pools.filter(({ spec }) => forbidsDrift(spec)).map(({ metadata }) => metadata.name));
  const kept = new Set(
    nodes.filter(({ protections, heldBy }) => !heldBy && protections.includes(DO_NOT_DISRUPT)).map(({ name }) => name),
  );
  // On the way to NodePools, every Machine is replaced anyway.
  const all = hasReached(route.target, 'alpha+beta') ? claims : machines;
  return all.filter(({ pool, nodeName, deletedAt }) => !deletedAt && !frozen.has(pool) && !kept.has(nodeName ?? ''));
}

function alreadyDrifted({ cluster, route, risksTaken, verifiedVersion }: PlanContext, movable: Claim[]): Finding[] {
  const [hop] = route.hops;
  const held = new Set(cluster.nodes.filter(({ heldBy }) => heldBy).map(({ name }) => name));
  const isAcceptedAlready = risksTaken.some(({ code }) => code === nodesDrifted.code);
  // In a busy cluster, some node has always just joined and drifted. Stopping between hops would not save it.
  const isUnderWay = verifiedVersion !== undefined;
  const groups = Map.groupBy(
    movable.filter(({ drift }) => hop && drift),
    ({ nodeName }) =>
      isAcceptedAlready || isUnderWay || held.has(nodeName ?? '') ? driftedNodesPending : nodesDrifted,
  );
  return [...groups].map(([kind, claims]) => {
    const nodes = nodeNamesOf(claims);
    const reasons = [...new Set(claims.map(({ drift }) => drift))].join(', ');
    return kind.found({
      hop,
      nodes,
      message: `Karpenter has marked ${counted('node', nodes)} as drifted (${reasons}), and will replace them when no run holds them.`,
      remedy:
        kind === nodesDrifted
          ? `Let it finish before the upgrade. ${BUDGET_REMEDY}`
          : `The run's last step releases them. If an upgrade made them drift, it first waits until NodesDrifted is accepted. ${BUDGET_REMEDY}`,
    });
  });
}

function driftToCome({ cluster, sources, related }: PlanContext, movable: Claim[]): Finding[] {
  const hop = sources.hops.find((next) => isDriftOn(next.version, next.values))?.version;
  if (!hop || isDriftOnNow(cluster.install)) return [];
  const reasonOf = latentDriftIn(cluster, new Set(related.claimsOutsideRequirements));
  const claims = movable.filter((claim) => !claim.drift && reasonOf(claim));
  const warning = driftTurnsOn.found({
    hop,
    message: `Drift is off now, and on from ${hop}. A class that follows the latest AMI then replaces its nodes with each new one, and so does a change of subnets or security groups, even one made earlier.`,
    remedy: 'Pin each class to an AMI in amiSelectorTerms, or pace it with disruption budgets on the NodePools.',
  });
  if (claims.length === 0) return [warning];
  const nodes = nodeNamesOf(claims);
  const reasons = [...new Set(claims.map(reasonOf))].join('; ');
  const message = `${hop} turns drift on, and will replace ${counted('node', nodes)}: ${reasons}.`;
  const remedy = `Change their class or pool to match what they run, such as by selecting their AMI by id. ${BUDGET_REMEDY}`;
  return [nodesDrifted.found({ hop, nodes, message, remedy }), warning];
}

const resolvedSchema = z.object({
  amis: z.array(z.object({ id: z.string() }).transform(({ id }) => id)).catch([]),
  subnets: z.array(z.object({ zone: z.string() }).transform(({ zone }) => zone)).catch([]),
});

/** Edits of hashed fields do not count: the hash changes version on the way, and each claim is stamped anew. */
function latentDriftIn(cluster: Cluster, outside: Set<string>): (claim: Claim) => string | undefined {
  const classes = new Map(cluster.classes.map(({ metadata, status }) => [metadata.name, resolvedSchema.parse(status)]));
  const resolved = new Map(cluster.pools.map(({ metadata, raw }) => [metadata.name, classes.get(classNameOf(raw))]));
  const zones = new Map(cluster.nodes.map(({ name, zone }) => [name, zone]));
  const lacks = (known: string[], value: string | undefined): boolean =>
    value !== undefined && known.length > 0 && !known.includes(value);
  return ({ name, pool, imageId, nodeName = '' }) => {
    const { amis = [], subnets = [] } = resolved.get(pool) ?? {};
    if (outside.has(name)) return "they no longer meet their pool's requirements";
    if (lacks(amis, imageId)) return 'their class now selects another AMI';
    return lacks(subnets, zones.get(nodeName)) ? 'their class has no subnet in their zone' : undefined;
  };
}
