// What a user should know before the nodes move to another image or Kubernetes minor.
import { counted, findingKind, type Finding } from '../../../api/finding.ts';
import { forbidsDrift } from '../../../karpenter/drift.ts';
import { millisecondsOf } from '../../../lib/units.ts';
import type { Claim, ConfigObject } from '../../../observe/objects.ts';
import { nodeNamesOf, nodesReplaced } from '../../findings.ts';
import { isStatic } from './replacement.ts';

export const karpenterTooOld = findingKind(
  'KarpenterTooOld',
  'Blocker',
  'spec.nodes.images and spec.kubernetes need Karpenter 1.1 or later, and the target is earlier.',
);
export const checkedLater = findingKind(
  'ImagesCheckedLater',
  'Warning',
  'The classes are not v1 yet, so their images are checked only when Karpenter has been upgraded.',
);
export const holdHasLimits = findingKind(
  'HoldHasLimits',
  'Warning',
  'The nodes are held for as long as a person, a bake or the waves take. That costs money, and does not stop everything.',
);
export const nodesNotInWaves = findingKind(
  'NodesNotInWaves',
  'Risk',
  'A static pool cannot be given new nodes first. Karpenter replaces its nodes by itself, without a look at the workloads.',
);
export const wavesStopped = findingKind(
  'WavesStopped',
  'Warning',
  'A disruption budget of zero or a do-not-disrupt annotation keeps some nodes, so the waves will wait for you.',
);

const WEEK_MS = 7 * 24 * 3_600_000;

interface Move {
  hop: string;
  /** Those that are to get another image. */
  claims: Claim[];
  pools: ConfigObject[];
  /** The field that asks for it. */
  field: string;
}

export function waveFindings({ hop, claims, pools, field }: Move): Finding[] {
  const within = (test: (pool: ConfigObject) => boolean): Claim[] => {
    const names = new Set(pools.filter(test).map(({ metadata }) => metadata.name));
    return claims.filter(({ pool }) => names.has(pool));
  };
  const [moved, fixed] = [within((pool) => !isStatic(pool)), nodeNamesOf(within(isStatic))];
  const frozen = new Set(within(({ spec }) => forbidsDrift(spec)));
  const stopped = nodeNamesOf(moved.filter((claim) => claim.protectedByUser || frozen.has(claim)));
  const nodes = nodeNamesOf(moved);
  const replaced = nodesReplaced.foundIf(nodes.length > 0, {
    ...{ hop, nodes },
    message: `${counted('node', nodes)} will be replaced in waves in the hop to ${hop}, as ${field} asks.`,
    remedy: 'Check that the workloads have PodDisruptionBudgets, and that spec.nodes.maxUnavailable suits them.',
  });
  return [
    ...replaced.map((finding) => ({ ...finding, accepted: true })),
    ...nodesNotInWaves.foundIf(fixed.length > 0, {
      ...{ hop, nodes: fixed },
      message: `Karpenter will replace ${counted('node', fixed)} of static pools by itself after the last wave, at the pace of their budgets and whatever their workloads do.`,
      remedy: "Check those pools' disruption budgets.",
    }),
    ...wavesStopped.foundIf(stopped.length > 0, {
      hop,
      message: `No wave may take ${counted('node', stopped)}, because of do-not-disrupt or a budget that never lets a drifted node go. The run will wait for them.`,
      remedy: 'Lift the annotation, or raise the budget once the run holds the nodes. Delete them yourself otherwise.',
    }),
  ];
}

export function holdFindings(hop: string, claims: Claim[], now: Date): Finding[] {
  const isExpiring = ({ createdAt, expireAfter = 'Never' }: Claim): boolean =>
    expireAfter !== 'Never' && Date.parse(createdAt) + millisecondsOf(expireAfter) < now.getTime() + WEEK_MS;
  const expiring = nodeNamesOf(claims.filter(isExpiring));
  const due = expiring.length > 0 ? ` Within a week, ${counted('node', expiring)} will expire.` : '';
  return holdHasLimits.foundIf(claims.length > 0, {
    hop,
    message: `Karpenter consolidates no held node, not even an empty one, so the bill can only rise until the hop to ${hop} ends. A hold does not stop expiry, spot interruptions or node repair.${due} Once the image or the control plane has changed, each node that Karpenter launches is a new one, whatever the waves and the bake say.`,
    remedy: 'Make each change soon after the run asks for it, at a time when the cluster is not scaling up.',
  });
}
