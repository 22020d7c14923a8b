// What the reviewer of a hop's commit is told: why it is needed, why it is safe, and what follows.
import semver from 'semver';
import { CONTROLLER_CHART, CRD_CHART } from '../../karpenter/names.ts';
import { chartVersionOf, entersEra, hasConversionWebhook } from '../../karpenter/releases.ts';
import { obstacleToGoingBack } from '../../karpenter/routes.ts';
import type { Heading } from './publication.ts';

export interface ChartMove {
  from: string;
  version: string;
  /** Which charts the commit moves. */
  part: 'crds' | 'crds-without-conversion' | 'controller' | 'crds-controller';
  /** The run holds the nodes against disruption. */
  isHolding: boolean;
}

export function summaryOfMove({ part, version }: Pick<ChartMove, 'part' | 'version'>): string {
  const chart = chartVersionOf(version);
  if (part === 'crds-controller')
    return `Deploy the charts ${CRD_CHART} ${chart} and ${CONTROLLER_CHART} ${chart} with the published values.`;
  return part === 'controller'
    ? `Deploy the chart ${CONTROLLER_CHART} ${chart} with the published values, and without its CRDs.`
    : `Apply the chart ${CRD_CHART} ${chart} with the published values.`;
}

const SUBJECTS: Record<ChartMove['part'], string> = {
  crds: "Karpenter's CRDs",
  'crds-without-conversion': "Karpenter's CRDs",
  controller: "Karpenter's controller",
  'crds-controller': 'Karpenter',
};

export function headingOfMove(move: ChartMove): Heading {
  const { from, version, part, isHolding } = move;
  const held = isHolding ? ' Its nodes are held against disruption until the hop is verified.' : '';
  const explanation = {
    title: `Move ${SUBJECTS[part]} to ${version}${part === 'crds-without-conversion' ? ', without conversion' : ''}`,
    why: `The run is taking Karpenter from ${from} to ${version}. ${reasonOf(move)}`,
    safety: `The run has backed up the pools, classes, CRDs and values, and has done all that must come before this change.${held} No CRD is deleted.`,
    irreversible: lossOf(move),
    next: part.endsWith('controller')
      ? `Once this is live, the run checks that every pod runs ${version}, and goes on. If the hop fails, it is held and its way back is published.`
      : 'Once this is live, the run goes on, and publishes the next change if there is one.',
  };
  return { id: `${version}-${part}`, summary: summaryOfMove(move), explanation };
}

/** From 1.9, for one, the controller writes requirements with the operator Gte, which earlier CRDs refuse. */
export function warningOfOrder({ from, version }: Pick<ChartMove, 'from' | 'version'>): string[] {
  const warning = `Karpenter ${version} may be unable to launch nodes until its CRDs are applied.`;
  return semver.gt(version, from) ? [warning] : [];
}

function reasonOf({ part, from, version }: ChartMove): string {
  if (part === 'crds-controller') {
    const together = 'The CRDs and the controller share a commit. If you sync by hand, sync both at once.';
    return [together, ...warningOfOrder({ from, version })].join(' ');
  }
  if (part === 'crds-without-conversion')
    return 'The new controller needs these CRDs, and they cannot serve v1 until its webhook is up.';
  if (!hasConversionWebhook(version))
    return 'The CRDs and the controller change one at a time, in the order that is safe.';
  return part === 'controller'
    ? 'This controller runs the webhook that converts between v1beta1 and v1. Its CRDs have a change of their own.'
    : 'These CRDs serve both v1beta1 and v1, through the webhook of the controller that runs now.';
}

function lossOf({ from, version, part }: ChartMove): string | undefined {
  if (part !== 'controller' && entersEra(from, version, 'v1'))
    return 'The API v1beta1 is no longer served, so a manifest that still has it fails to apply.';
  if (part !== 'controller' && entersEra(from, version, 'beta+v1'))
    return 'Objects are stored as v1 from here on. A revert alone does not undo that: going back takes a run with a lower target.';
  const obstacle = part.endsWith('controller') ? obstacleToGoingBack(version, from) : undefined;
  return obstacle && `There is no way straight back to ${from}: ${obstacle}.`;
}
