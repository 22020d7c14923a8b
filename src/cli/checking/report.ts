import { z } from 'zod';
import type { Finding } from '../../api/finding.ts';
import { karpenterUpgradeSchema, UPGRADES, type KarpenterUpgrade } from '../../api/resource.ts';
import type { Spec } from '../../api/spec.ts';
import type { Clients } from '../../clients/index.ts';
import type { KubeClient } from '../../clients/kube/client.ts';
import { unlessStatus } from '../../clients/kube/errors.ts';
import { putBackFindings } from '../../features/health/checks/controller.ts';
import { controllerFindings, judgedForRelease, surveyFindings } from '../../features/health/checks/health.ts';
import { runFindings } from '../../features/health/checks/runs.ts';
import { readInstall } from '../../features/health/read-install.ts';
import { surveyInstall } from '../../features/health/survey.ts';
import { findingsAhead, minorsAhead } from '../../features/kubernetes/checks/ahead.ts';
import { controlPlaneWork, type ControlPlaneWork } from '../../features/kubernetes/checks/readiness.ts';
import { bySeverity, obstaclesIn } from '../../plan/acceptance.ts';
import type { PlanReport } from '../planning/report.ts';
import { installOf } from '../planning/with-cluster.ts';

/** The JSON output. */
export interface CheckReport {
  /** These two are absent when Karpenter could not be read. */
  currentVersion?: string;
  install?: PlanReport['install'];
  /** Whether the install is sound as it is. */
  healthy: boolean;
  /** Whether any finding is a blocker or an unaccepted risk. */
  blocked: boolean;
  /** Those of the install as it is, the gravest first, and then those on the way to `kubernetes`, in order. */
  findings: (Finding & { kubernetes?: string })[];
  kubernetes?: {
    target: string;
    /** Each minor that the control plane must go through. Empty when it is there already. */
    route: string[];
    /** What goes with the first of them. */
    next?: ControlPlaneWork;
  };
}

export type FleetRow = { context: string } & (CheckReport | { error: string });

export async function checkCluster(clients: Clients, spec: Spec, to: string | undefined): Promise<CheckReport> {
  const [cluster, upgrades] = await Promise.all([
    readInstall(clients.kube, spec, { withFleet: true }),
    readUpgrades(clients.kube),
  ]);
  if ('code' in cluster) return { healthy: false, blocked: true, findings: [cluster] };
  const { install } = cluster;
  const route = to === undefined ? [] : minorsAhead(cluster.kubernetes, to);
  const survey = await surveyInstall(clients, { cluster, spec, minors: route });
  const [now, { eks, images }] = [clients.clock.now(), survey];
  const judged = (findings: Finding[]): Finding[] => judgedForRelease(findings, spec.acceptRisks, install.version);
  const present = judged([
    ...runFindings(upgrades),
    ...putBackFindings(install, upgrades),
    ...controllerFindings(cluster),
    ...surveyFindings({ cluster, survey, upgrades, now }),
  ]).sort(bySeverity);
  const ahead = to === undefined ? [] : judged(findingsAhead({ cluster, eks, images, to, now }));
  const isNew = ({ code, message }: Finding): boolean =>
    !present.some((finding) => finding.code === code && finding.message === message);
  const findings = [...present, ...ahead.filter(isNew).map((finding) => ({ ...finding, kubernetes: to }))];
  const next = route[0] === undefined ? undefined : controlPlaneWork({ cluster, eks, to: route[0] });
  return {
    currentVersion: install.version,
    install: installOf(cluster, spec),
    healthy: obstaclesIn(present).length === 0,
    blocked: obstaclesIn(findings).length > 0,
    findings,
    ...(to !== undefined && { kubernetes: { target: to, route, next } }),
  };
}

/** The operator need not be installed, nor its resources readable. */
async function readUpgrades(kube: KubeClient): Promise<KarpenterUpgrade[]> {
  const all = await unlessStatus([403], kube.list(UPGRADES, z.unknown()));
  return (all ?? []).flatMap((upgrade) => karpenterUpgradeSchema.safeParse(upgrade).data ?? []);
}
