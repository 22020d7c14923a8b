// What stands in the way of giving a class another alias.
import semver from 'semver';
import { counted, findingKind, type Finding } from '../../../api/finding.ts';
import { aliasOfClass, LATEST, parseAlias } from '../../../karpenter/images/alias.ts';
import { changeOfClass, systemOfClass } from '../../../karpenter/images/class-change.ts';
import { imagesOf } from '../../../karpenter/images/facts.ts';
import type { ChangeNote } from '../../../karpenter/images/translation.ts';
import type { ConfigObject } from '../../../observe/objects.ts';
import { coverageFindings, dayOf, isDeprecated, labelOf, notCheckedFindings, otherPinRemedy } from './coverage.ts';
import type { AliasUse } from './coverage.ts';

export const classNotFound = findingKind(
  'ClassNotFound',
  'Blocker',
  'spec.nodes.images names an EC2NodeClass that does not exist.',
);
export const imageWithdrawn = findingKind(
  'ImageWithdrawn',
  'Risk',
  'AWS has deprecated an image of the wanted alias, as it does with one that is faulty or two years old.',
);
export const imageNotPinned = findingKind(
  'ImageNotPinned',
  'Warning',
  'The wanted alias is @latest, so Karpenter will replace the nodes, unstaged, whenever AWS publishes an image.',
);
export const classUntranslatable = findingKind(
  'ClassUntranslatable',
  'Blocker',
  "A class's user data or block devices will not work with the new family of image, and cannot be translated with certainty.",
);
export const classTranslated = findingKind(
  'ClassTranslated',
  'Warning',
  "The run rewrites a class's user data, kubelet settings or block devices for the new family of image.",
);
export const userDataUnchecked = findingKind(
  'UserDataUnchecked',
  'Warning',
  'User data that was written for another family of image is kept as it is. Only running it shows whether it works.',
);
export const cgroupV2 = findingKind(
  'CgroupV2',
  'Warning',
  'The nodes move from AL2 to a system with cgroup v2, where old runtimes misjudge their memory limit.',
);
export const vpcCniTooOld = findingKind(
  'VPCCNITooOld',
  'Warning',
  'The nodes move to AL2023, which needs a newer VPC CNI than the cluster has.',
);

const OLDEST_CNI_FOR_AL2023 = '1.16.2';
const NOTES_SHOWN = 8;

export interface ImageChange extends Omit<AliasUse, 'nodeClass'> {
  class: ConfigObject | undefined;
  name: string;
  now: Date;
  vpcCni?: string;
}

export function imageFindings(change: ImageChange): Finding[] {
  const { class: nodeClass, name, hop, cluster, images } = change;
  if (!nodeClass) {
    const names = cluster.classes.map(({ metadata }) => metadata.name);
    const others = names.length > 0 ? counted('class', names) : 'none';
    const message = `There is no EC2NodeClass ${name}. The cluster has ${others}.`;
    return [classNotFound.found({ hop, message, remedy: 'Correct the name in spec.nodes.images.' })];
  }
  const use = { ...change, nodeClass };
  return [
    ...coverageFindings(use),
    ...choiceFindings(use),
    ...translationFindings(use),
    ...systemFindings(use),
    ...notCheckedFindings(images),
  ];
}

function choiceFindings(use: AliasUse & ImageChange): Finding[] {
  const { nodeClass, alias, hop, images, now } = use;
  const found = imagesOf(images, use);
  const withdrawn = found?.images.find((image) => isDeprecated(image, now));
  return [
    ...imageWithdrawn.foundIf(withdrawn !== undefined, {
      hop,
      message: `${labelOf(nodeClass)}: AWS deprecated ${withdrawn?.id}, an image of ${alias}, on ${dayOf(withdrawn?.deprecatedAt)}.`,
      remedy: found ? otherPinRemedy(found) : '',
    }),
    ...imageNotPinned.foundIf(!alias.startsWith('windows') && parseAlias(alias)?.version === LATEST, {
      hop,
      message: `${labelOf(nodeClass)}: with ${alias}, Karpenter replaces the nodes whenever AWS publishes an image, with no canary and no waves.`,
      remedy: `Name a pin in spec.nodes.images${found?.newest ? `, such as ${found.newest}` : ''}.`,
    }),
  ];
}

function translationFindings({ nodeClass, alias, hop }: AliasUse): Finding[] {
  const { notes } = changeOfClass(nodeClass.spec, alias);
  const ofKind = (wanted: ChangeNote['kind']): ChangeNote[] => notes.filter(({ kind }) => kind === wanted);
  const [refused, translated, unchecked] = [ofKind('Refused'), ofKind('Translated'), ofKind('Unchecked')];
  const label = labelOf(nodeClass);
  return [
    ...classUntranslatable.foundIf(refused.length > 0, {
      hop,
      message: `${label} cannot be moved to ${alias} as it is. ${listOf(refused)}`,
      remedy:
        'Change the class so that it suits both systems, which makes its nodes drift. Or write a new class for the new system, and move the pools to it.',
    }),
    ...classTranslated.foundIf(translated.length > 0, {
      hop,
      message: `${label} changes in more than its alias. ${listOf(translated)}`,
      remedy: 'Nothing. The canary boots with these changes first, and the way back undoes them too.',
    }),
    ...userDataUnchecked.foundIf(unchecked.length > 0, {
      hop,
      message: `${label} has user data that was not written for ${alias}. ${listOf(unchecked)}`,
      remedy:
        'Read those lines for what differs on the new system. A node may become Ready though a script has failed.',
    }),
  ];
}

function listOf(notes: ChangeNote[]): string {
  const shown = notes
    .toSorted((a, b) => (a.line ?? 0) - (b.line ?? 0))
    .slice(0, NOTES_SHOWN)
    .map(({ field, line, text }) => `spec.${field}${line ? `, line ${line}` : ''}: ${text}.`);
  return [...shown, ...(notes.length > shown.length ? [`There are ${notes.length - shown.length} more.`] : [])].join(
    ' ',
  );
}

function systemFindings({ nodeClass, alias, hop, vpcCni }: AliasUse & ImageChange): Finding[] {
  const [from, to] = [systemOfClass(nodeClass.spec), parseAlias(alias)?.family];
  if (from === to || aliasOfClass(nodeClass.spec) === alias) return [];
  const cni = semver.valid(vpcCni);
  return [
    ...cgroupV2.foundIf(from === 'al2' && (to === 'al2023' || to === 'bottlerocket'), {
      hop,
      message: `${labelOf(nodeClass)}: ${to} has cgroup v2, where AL2 has v1. An old runtime then sizes itself by the node's memory and not by its container's limit, and running out of memory kills every process of a container.`,
      remedy: 'Check that workloads have at least JDK 8u372, 11.0.16 or 15, and Node.js 20.3.',
    }),
    ...vpcCniTooOld.foundIf(to === 'al2023' && cni !== null && semver.lt(cni, OLDEST_CNI_FOR_AL2023), {
      hop,
      message: `DaemonSet kube-system/aws-node runs VPC CNI ${cni}, and AL2023 needs ${OLDEST_CNI_FOR_AL2023} or later.`,
      remedy: 'Upgrade the VPC CNI first.',
    }),
  ];
}
