import { goalOf, type Spec } from '../../api/spec.ts';
import type { Clients } from '../../clients/index.ts';
import { obstacleOf } from '../../engine/gate.ts';
import { preflight } from '../../engine/preflight.ts';
import { meansAwsUnseen } from '../../features/aws/checks/access.ts';
import { formatOwner } from '../../karpenter/ownership.ts';
import type { Cluster } from '../../observe/cluster.ts';
import { isKarpenters } from '../../observe/nodes.ts';
import { targetOf } from '../../plan/route.ts';
import { nodesAt, reportOfOutline, reportWithoutPlan, type PlanReport } from './report.ts';

const UNSEEN_OWNER =
  'If helmfile, a pipeline or another tool that leaves no mark owns this Helm release, set spec.karpenter.managedBy: External (--managed-by External).';

/** The operator's own preflight, with the user's credentials. */
export async function planWithCluster(clients: Clients, spec: Spec): Promise<PlanReport> {
  const target = targetOf(spec);
  const found = await preflight(clients, { spec, target, willRun: false });
  const { plan, cluster, findings } = found;
  if (!plan) return reportWithoutPlan(target ?? goalOf(spec), findings);

  const report = reportOfOutline({ ...plan, cluster }, spec, obstacleOf(found, spec) !== undefined);
  // A plan that AWS refused has no rights in it, which is not the same as no change.
  const sawAws = !findings.some(meansAwsUnseen);
  const hops = report.hops.map((hop, index) => {
    const { values, chartDigest, rightsAdded, rightsRemoved } = plan.hops[index] ?? {};
    const nodes = cluster.conversionFailures.length > 0 ? undefined : nodesAt(hop.version, findings, index === 0);
    return { ...hop, values, chartDigest, nodes, ...(sawAws && { rightsAdded, rightsRemoved }) };
  });
  const { stackChanges, templateChanges } = plan;
  const discovered = { install: installOf(cluster, spec), ...ownershipOf(cluster, spec) };
  return { ...report, ...discovered, hops, ...(sawAws && { stackChanges, templateChanges }) };
}

function ownershipOf({ owners, install }: Cluster, spec: Spec): Pick<PlanReport, 'owner' | 'caveat'> {
  if (owners.controller) return { owner: formatOwner(owners.controller) };
  return install.release && spec.karpenter.managedBy === 'Auto' ? { caveat: UNSEEN_OWNER } : {};
}

export function installOf({ install, kubernetes, nodes }: Cluster, spec: Spec): PlanReport['install'] {
  const { namespace, releaseName, settings } = install;
  const clusterName = spec.aws.clusterName ?? settings.clusterName;
  return { clusterName, kubernetes, namespace, releaseName, nodes: nodes.filter(isKarpenters).length };
}
