// What a person reads who makes a change by hand. Each owner adds the words of its own tool, and no other's.
import { CONTROLLER_CHART, CRD_CHART } from '../../karpenter/names.ts';
import type { ChartEdit, ValueEdit } from '../../karpenter/owners/edits.ts';
import type { Proposal } from '../../karpenter/owners/owner.ts';
import { isTerraform, typeOfOwner, type Owner } from '../../karpenter/ownership.ts';
import { keyOf } from '../../karpenter/values/tree.ts';
import { valuesFileOf } from './publication.ts';

/** One chart's share of a change. */
export interface ChartPart {
  owner: Owner;
  /** The owner's object that deploys the chart, where that is not `owner` itself. */
  source?: Owner;
  chart: ChartEdit;
  proposal: Proposal | undefined;
  /** The chart is known to be a dependency of the user's own. */
  isWrapped?: boolean;
  /** What the live objects hold that values rebuilt from them cannot say. */
  inexpressible?: string[];
}

const REGISTRY = 'oci://public.ecr.aws/karpenter';

export function instructionsFor(part: ChartPart): string[] {
  const { chart, proposal, isWrapped } = part;
  const warning =
    chart.name === CRD_CHART
      ? 'Never delete a CRD or uninstall its release: that deletes every node.'
      : 'It may hold secrets, so read it before you commit it.';
  return [
    ...(proposal?.notes ?? []),
    ...(proposal?.isComplete ? [] : byHand(part)),
    ...valueNotes(chart, isWrapped ? [chart.name] : []),
    `${valuesFileOf(chart.name)} holds all of the values of ${chart.name}. ${warning}`,
  ];
}

function valueNotes({ name, valueEdits }: ChartEdit, above: string[]): string[] {
  const line = ({ path, value }: ValueEdit): string =>
    `\n    ${keyOf([...above, ...path])}${value === undefined ? '' : `: ${JSON.stringify(value)}`}`;
  const set = valueEdits.filter(({ value }) => value !== undefined);
  const removed = valueEdits.filter(({ value }) => value === undefined);
  if (valueEdits.length === 0) return [`No value of ${name} changes.`];
  return [
    ...(set.length > 0 ? [`Set these values of ${name}:${set.map(line).join('')}`] : []),
    ...(removed.length > 0 ? [`Remove these values of ${name}, if you set them:${removed.map(line).join('')}`] : []),
  ];
}

function byHand(part: ChartPart): string[] {
  const { owner, chart, proposal, isWrapped, inexpressible = [] } = part;
  // A patch has done all that the tool's own object needs.
  const inTool = proposal?.edits.length ? [] : (typeOfOwner(owner).chartInstructions?.(chart) ?? []);
  const lost = `The values were read from the live objects. Carry these edits over yourself: ${inexpressible.join(', ')}.`;
  if (isWrapped) return [inWrapper(chart), ...(isTerraform(owner) ? [] : inTool)];
  return [
    ...inTool,
    ...(isTerraform(owner) ? [] : inUnknownSource(chart)),
    ...(inexpressible.length > 0 ? [lost] : []),
  ];
}

function inWrapper({ name, version }: ChartEdit): string {
  return `In the Chart.yaml of your own chart, set the dependency {name: ${name}, version: ${version}, repository: "${REGISTRY}"}, or its like from your mirror, and run helm dependency update. If it has an alias, that is the first key of its values. Do not install ${name} in place of your chart: all else that yours holds would be deleted, pools included.`;
}

function inUnknownSource({ name, version, release }: ChartEdit): string[] {
  const place = `${release.namespace}/${release.name}`;
  const render = `helm template ${release.name} ${REGISTRY}/${name} --version ${version} --namespace ${release.namespace} --values ${valuesFileOf(name)}`;
  const wrapped = `If a chart of your own wraps ${name}, change the version of that dependency, and put the values under its name. Do not install ${name} in place of your chart.`;
  if (name === CONTROLLER_CHART) {
    return [
      `Deploy ${name} ${version} as the release ${place}, without the chart's crds/ folder. ${wrapped}`,
      `If Git holds plain manifests, edit them to the output of: ${render}`,
      'If your source holds the CRDs as plain manifests, leave them in it. A tool that removes a CRD deletes every node.',
    ];
  }
  const isTaken = release.name !== CRD_CHART;
  return [
    isTaken
      ? `The CRDs are part of Helm release ${place}, so change them in its source. ${wrapped}`
      : `If a source deploys ${name} already, alone or as a dependency, set it to ${version} there. Otherwise make it a source of its own, the release ${place}.`,
    `If Git holds the CRDs as plain manifests, edit those files in place, to the output of: ${render}`,
  ];
}

export function poolInstructionsFor(owners: Owner[]): string[] {
  return [
    'Edit each object in the source that holds it now, and keep its name. One that is moved or renamed may be pruned, and a pool that is deleted takes its nodes with it.',
    'Put an object that no source holds yet beside the one that it was made from.',
    ...owners.flatMap(
      (owner) =>
        typeOfOwner(owner).poolInstructions ??
        'Do not force the change. That may delete an object and create it again.',
    ),
  ];
}
