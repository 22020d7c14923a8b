import { counted, findingKind, type Finding } from '../../../api/finding.ts';
import { hopsOf } from '../../../karpenter/hops.ts';
import { hasMilestone } from '../../../karpenter/milestones.ts';
import { hasReached } from '../../../karpenter/releases.ts';
import type { Claim } from '../../../observe/objects.ts';
import { isRetreat, type PlanContext } from '../../check.ts';

const holdUnavailable = findingKind(
  'HoldUnavailable',
  'Warning',
  'Releases before 0.30 ignore a hold on a node, so Karpenter may consolidate or expire nodes during that hop.',
);

export function checkHold({ cluster, route, spec }: PlanContext): Finding[] {
  const hop = hopsOf(route).find(({ from, to }) => !hasMilestone(from, 'nodeHolds') || !hasMilestone(to, 'nodeHolds'));
  const names = cluster.nodes.filter(({ provisioner }) => provisioner).map(({ name }) => name);
  if (!hop) return [];
  const deaf = hasMilestone(hop.from, 'nodeHolds') ? hop.to : hop.from;
  return holdUnavailable.foundIf(spec.nodes.holdDisruption && names.length > 0, {
    hop: hop.to,
    message: `While ${deaf} runs, ${counted('node', names)} cannot be held. Karpenter goes on consolidating and expiring them as it does today.`,
    remedy: `To pause consolidation on a Provisioner meanwhile:\nkubectl patch provisioner NAME --type merge -p '{"spec":{"consolidation":{"enabled":false}}}'`,
  });
}

const claimsStuck = findingKind(
  'ClaimsStuck',
  'Risk',
  'NodeClaims or Machines have been terminating, or without a node, for over 30 minutes. One can stop all provisioning once the controller restarts.',
);

// Karpenter itself gives up on a registration after 15 minutes.
const PATIENCE_MINUTES = 30;

export function checkStuckClaims(context: PlanContext): Finding[] {
  const { cluster, route, now } = context;
  if (isRetreat(context)) return [];
  const isOld = (time: string): boolean => now.getTime() - Date.parse(time) > PATIENCE_MINUTES * 60_000;
  const isStuck = ({ deletedAt, registered, createdAt }: Claim): boolean =>
    deletedAt ? isOld(deletedAt) : !registered && isOld(createdAt);
  const byKind = { NodeClaim: cluster.claims, Machine: hasReached(route.from, 'beta') ? [] : cluster.machines };
  return Object.entries(byKind).flatMap(([kind, claims]) => {
    const stuck = claims.filter(isStuck);
    const states = stuck.map(({ name, deletedAt }) => `${name}: ${deletedAt ? 'terminating' : 'not registered'}`);
    return claimsStuck.foundIf(stuck.length > 0, {
      message: `${counted(kind, states)} made no progress for over ${PATIENCE_MINUTES} minutes.`,
      remedy: `Find and fix what each one is waiting for, which is often a PodDisruptionBudget or a failed launch. Never remove the finalizer: the instance would keep running.\nkubectl describe ${kind.toLowerCase()} ${stuck[0]?.name}`,
    });
  });
}

const autoModeSharesCrds = findingKind(
  'AutoModeSharesCRDs',
  'Warning',
  'EKS Auto Mode has NodePools in this cluster. The run leaves them and their nodes alone, but upgrades the CRDs that both use.',
);
const autoModeUnsupported = findingKind(
  'AutoModeUnsupported',
  'Risk',
  "The run goes back to a release before 1.1, which takes the pools and claims of EKS Auto Mode for its own and may delete that mode's nodes.",
);

export function checkAutoMode({ cluster: { autoModePools }, route }: PlanContext): Finding[] {
  if (autoModePools.length === 0) return [];
  const pools = counted('NodePool', autoModePools);
  const shared = autoModeSharesCrds.found({
    message: `EKS Auto Mode manages ${pools}. The run does not check, hold, probe or replace them or their nodes. Auto Mode shares the CRDs nodepools.karpenter.sh and nodeclaims.karpenter.sh with Karpenter, so it will use those of ${route.target} too.`,
    remedy:
      'AWS advises against changing those CRDs while workloads move to Auto Mode. If you are moving, finish that first. Otherwise, check after the run that Auto Mode still launches nodes.',
  });
  const unsupported = autoModeUnsupported.foundIf(hasReached(route.from, 'v1') && !hasReached(route.target, 'v1'), {
    message: `Karpenter ${route.target} would take ${pools} of EKS Auto Mode for its own, and may delete their nodes. Only 1.1 and later can run beside Auto Mode.`,
    remedy: 'Choose a targetVersion of 1.1 or later, or move the workloads off Auto Mode and remove its pools first.',
  });
  return [shared, ...unsupported];
}
