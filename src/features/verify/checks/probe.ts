import { counted, findingKind, type Finding } from '../../../api/finding.ts';
import { isRetreat, type PlanContext } from '../../check.ts';
import { plannedProbePool, whyUnusual } from '../planning/probe-pool.ts';

export const probePoolNotFound = findingKind(
  'ProbePoolNotFound',
  'Blocker',
  '`spec.verify.probe.nodePool` names no NodePool or Provisioner of this Karpenter.',
);
export const probePoolUnsuitable = findingKind(
  'ProbePoolUnsuitable',
  'Warning',
  'The probe has no pool to copy, or only one whose nodes are costly or scarce.',
);

export function checkProbePool(context: PlanContext): Finding[] {
  const { cluster, route, spec } = context;
  const [hop] = route.hops;
  const names = [...new Set([...cluster.pools, ...cluster.provisioners].map(({ metadata }) => metadata.name))];
  if (!hop || !spec.verify.provisioning || cluster.conversionFailures.length > 0 || isRetreat(context)) return [];
  const named = spec.verify.probe.nodePool;
  if (named !== undefined && !names.includes(named)) {
    const message = `spec.verify.probe.nodePool is ${named}, but Karpenter has ${names.length > 0 ? `only ${counted('pool', names)}` : 'no pool'}.`;
    return [probePoolNotFound.found({ message, remedy: 'Correct that field, or remove it to have a pool chosen.' })];
  }
  return names.length > 0 ? checkChoice(context, hop) : [];
}

function checkChoice(context: PlanContext, hop: string): Finding[] {
  const named = context.spec.verify.probe.nodePool;
  const pool = plannedProbePool(context, hop);
  const remedy =
    'Name a pool of small instances that can launch in spec.verify.probe.nodePool, or set spec.verify.provisioning to false.';
  if (!pool) {
    const which = named === undefined ? 'Every pool is switched off, not ready' : `The pool ${named} is not ready`;
    const message = `${which} or failing to launch, so the probe can prove nothing.`;
    return [probePoolUnsuitable.found({ message, remedy })];
  }
  const unusual = named === undefined ? whyUnusual(pool) : undefined;
  const message = `The probe will copy ${pool.kind} ${pool.metadata.name}, which launches only ${unusual}, since no ordinary pool can launch. It runs one such node for a few minutes in each hop.`;
  return probePoolUnsuitable.foundIf(unusual !== undefined, { message, remedy });
}
