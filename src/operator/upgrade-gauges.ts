import semver from 'semver';
import type { Finding } from '../api/finding.ts';
import type { KarpenterUpgrade } from '../api/resource.ts';
import { HEALTHY, PHASES, type StepStatus } from '../api/status.ts';
import { MINORS, NEWEST_RELEASE } from '../karpenter/releases.ts';

/** Label values and an amount. Samples with the same values add up. */
type Sample = [values: string[], amount: number];

export type Observed = KarpenterUpgrade & { healthFindings: Finding[] };

interface UpgradeGauge {
  name: string;
  help: string;
  /** Besides `name`, which is the resource's. */
  labels: string[];
  samples: (upgrade: Observed, now: Date) => Sample[];
}

/** All but the health findings come from the resource's status, so a new leader reports what the old one did. */
export const UPGRADE_GAUGES: readonly UpgradeGauge[] = [
  {
    name: 'karpenter_upgrade_info',
    help: 'Always 1. Carries the versions of the run.',
    labels: ['current_version', 'target_version', 'dry_run'],
    samples: ({ spec, status }) => [[[status.currentVersion ?? '', status.targetVersion ?? '', `${spec.dryRun}`], 1]],
  },
  {
    name: 'karpenter_upgrade_phase',
    help: '1 for the present phase, and 0 for the others.',
    labels: ['phase'],
    samples: ({ status }) => PHASES.map((phase) => [[phase], Number(phase === (status.phase ?? 'Pending'))]),
  },
  {
    name: 'karpenter_upgrade_steps',
    help: 'Steps of the run, by state.',
    labels: ['state'],
    samples: ({ status }) => (status.steps ?? []).map((step) => [[step.state], 1]),
  },
  {
    name: 'karpenter_upgrade_step_duration_seconds',
    help: 'Time that a step took, or has taken so far.',
    labels: ['hop', 'step'],
    samples: ({ status }, now) => (status.steps ?? []).flatMap((step) => durationOf(step, now)),
  },
  {
    name: 'karpenter_upgrade_findings',
    help: 'Findings of the run.',
    labels: ['severity', 'code', 'accepted'],
    samples: ({ status }) => (status.findings ?? []).map(sampleOfFinding),
  },
  {
    name: 'karpenter_upgrade_healthy',
    help: '1 when the condition Healthy is True, and 0 when it is False. Absent while it is Unknown.',
    labels: [],
    samples: ({ status: { conditions = [] } }) =>
      conditions
        .filter(({ type, status }) => type === HEALTHY && status !== 'Unknown')
        .map(({ status }) => [[], Number(status === 'True')]),
  },
  {
    name: 'karpenter_upgrade_health_findings',
    help: 'Findings of the last check of the install.',
    labels: ['severity', 'code', 'accepted'],
    samples: ({ healthFindings }) => healthFindings.map(sampleOfFinding),
  },
  {
    name: 'karpenter_upgrade_held_nodes',
    help: 'Nodes that the run holds against disruption.',
    labels: [],
    samples: ({ status }) => [[[], status.heldNodes ?? 0]],
  },
  {
    name: 'karpenter_upgrade_temporary_policies',
    help: "Temporary IAM policies attached to Karpenter's role.",
    labels: [],
    samples: ({ status }) => [[[], status.temporaryPolicies ?? 0]],
  },
  {
    name: 'karpenter_upgrade_versions_behind',
    help: 'Minor releases from the running one to the target, and to the newest that the operator knows.',
    labels: ['of'],
    samples: ({ status }) => [
      ...minorsBetween('target', status.currentVersion, status.targetVersion),
      ...minorsBetween('newest', status.currentVersion, NEWEST_RELEASE),
    ],
  },
];

function sampleOfFinding({ severity, code, accepted = false }: Finding): Sample {
  return [[severity, code, `${accepted}`], 1];
}

function durationOf({ hop, name, state, startedAt, finishedAt }: StepStatus, now: Date): Sample[] {
  const end = state === 'Running' || state === 'Waiting' ? now.toISOString() : finishedAt;
  if (!startedAt || !end) return [];
  return [[[hop, name], Math.max(0, Date.parse(end) - Date.parse(startedAt)) / 1000]];
}

function minorsBetween(label: string, from = '', to = ''): Sample[] {
  if (!semver.valid(from) || !semver.valid(to)) return [];
  const passed = MINORS.filter(({ minor }) => semver.gt(`${minor}.0`, from) && semver.lte(`${minor}.0`, to));
  return [[[label], passed.length]];
}
