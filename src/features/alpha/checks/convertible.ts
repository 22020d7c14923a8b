import { counted, findingKind, type Finding } from '../../../api/finding.ts';
import { orRefusal, Refusal } from '../../../api/problem.ts';
import { missingSuccessors } from '../../../karpenter/beta-successors.ts';
import { lastOfEra, reasonToAvoid } from '../../../karpenter/releases.ts';
import { valueAt, type JsonObject } from '../../../lib/json.ts';
import type { Cluster } from '../../../observe/cluster.ts';
import type { PlanContext } from '../../check.ts';
import { globalSettingsOf, hopThatLeavesAlpha, liveConfigsOf } from './forecast.ts';

export const alphaNotConvertible = findingKind(
  'AlphaNotConvertible',
  'Blocker',
  'A Provisioner or AWSNodeTemplate cannot become a NodePool or EC2NodeClass, or a node has no Provisioner to convert.',
);
export const alphaConversionNote = findingKind(
  'AlphaConversionNote',
  'Warning',
  'A NodePool or EC2NodeClass will differ from the alpha object that it is made from: a default is written out, or a field is dropped.',
);

const LINES_SHOWN = 8;

function firstLines(lines: string[]): string {
  const rest = lines.length - LINES_SHOWN;
  return [...lines.slice(0, LINES_SHOWN), ...(rest > 0 ? [`And ${rest} more.`] : [])].join('\n');
}

export function refusalFinding({ message }: Refusal, hop: string): Finding {
  return alphaNotConvertible.found({
    hop,
    message: firstLines(message.split('\n')),
    remedy: 'Fix those objects. On 0.32 you may instead make a NodePool or EC2NodeClass of the same name yourself.',
  });
}

export function checkAlphaObjects(context: PlanContext): Finding[] {
  const hop = hopThatLeavesAlpha(context)?.to;
  return hop ? [...checkConversion(context, hop), ...checkOrphans(context.cluster, hop)] : [];
}

function checkConversion(context: PlanContext, hop: string): Finding[] {
  const successors = orRefusal(() => missingSuccessors(liveConfigsOf(context.cluster), globalSettingsOf(context)));
  if (successors instanceof Refusal) return [refusalFinding(successors, hop)];
  const { objects, warnings } = successors;
  const remedy = 'Check that this is what you want. If not, change the alpha object before the run.';
  const notes = alphaConversionNote.foundIf(warnings.length > 0, { hop, message: firstLines(warnings), remedy });
  return [...checkPatch(objects, hop), ...notes];
}

function checkPatch(objects: JsonObject[], hop: string): Finding[] {
  const fault = reasonToAvoid(hop);
  if (!fault || !objects.some((object) => valueAt(object, ['spec', 'instanceProfile']))) return [];
  const remedy = `Set spec.targetVersion to ${lastOfEra('alpha+beta')} or later.`;
  return [alphaNotConvertible.found({ hop, message: `On ${hop}, ${fault}.`, remedy })];
}

function checkOrphans({ nodes, provisioners }: Cluster, hop: string): Finding[] {
  const known = new Set(provisioners.map(({ metadata }) => metadata.name));
  const orphans = nodes.filter(
    ({ provisioner, isProbe, deleting }) => provisioner && !known.has(provisioner) && !isProbe && !deleting,
  );
  const names = orphans.map(({ name }) => name);
  const missing = [...new Set(orphans.map(({ provisioner = '' }) => provisioner))];
  return alphaNotConvertible.foundIf(orphans.length > 0, {
    hop,
    message: `${counted('node', names)} belong to ${counted('missing Provisioner', missing)}, so there is nothing to make their replacements from.`,
    remedy: 'Create those Provisioners again, or drain and delete the nodes.',
  });
}
