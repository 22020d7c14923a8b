import { isConvertible, type ConvertOptions } from '../../karpenter/conversion/index.ts';
import type { JsonObject } from '../../lib/json.ts';
import type { TextFile } from './documents.ts';

type Version = ConvertOptions['to'];

export interface OldObject {
  line: number;
  apiVersion: string;
  kind: string;
}

/** A file whose old objects must be converted by hand. */
export interface Unconverted {
  file: string;
  line: number;
  /** A clause with no full stop. */
  reason: string;
  edits: { line: number; text: string }[];
}

const OLD_VERSIONS = {
  v1beta1: /karpenter\.(?:sh\/v1alpha5|k8s\.aws\/v1alpha1)(?![\w-])/,
  v1: /karpenter\.(?:sh\/v1(?:alpha5|beta1)|k8s\.aws\/v1(?:alpha1|beta1))(?![\w-])/,
};
const KIND = /\bkind\\?["']?\s*[:=]\s*\\?["']?([\w${]+\.?)/;
/** Each old API has one kind that people write. */
const KINDS: Record<string, string> = {
  'karpenter.sh/v1alpha5': 'Provisioner',
  'karpenter.k8s.aws/v1alpha1': 'AWSNodeTemplate',
  'karpenter.sh/v1beta1': 'NodePool',
  'karpenter.k8s.aws/v1beta1': 'EC2NodeClass',
};
const REFERENCE = /\b(nodeClassRef|providerRef|ownerReferences)\b/;
const NEAR = 6;

export function isOld(object: JsonObject, to: Version): boolean {
  return isConvertible(object) && OLD_VERSIONS[to].test(String(object.apiVersion));
}

/** Found by their text, so that templates, programs and files that do not parse are covered too. */
export function findOldObjects(text: string, to: Version): OldObject[] {
  if (!OLD_VERSIONS[to].test(text)) return [];
  const lines = text.split('\n');
  return lines.flatMap((line, index) => {
    const apiVersion = OLD_VERSIONS[to].exec(line)?.[0];
    if (!apiVersion || /^\s*(#|\/\/)/.test(line)) return [];
    const above = lines.slice(Math.max(index - NEAR, 0), index).reverse();
    const depth = line.search(/[^\s-]/);
    const parent = above.find((other) => other.trim() && other.search(/[^\s-]/) < depth) ?? '';
    const kinds = [line, lines[index + 1], above[0], ...lines.slice(index + 2, index + NEAR), ...above];
    const written = kinds.map((other) => KIND.exec(other ?? '')?.[1]).find(Boolean) ?? '';
    const isComputed = /[${.]/.test(written);
    const kind = isComputed ? (KINDS[apiVersion] as string) : written;
    const isReference = REFERENCE.test(parent) || REFERENCE.test(line.slice(0, line.indexOf(apiVersion)));
    return Object.values(KINDS).includes(kind) && !isReference ? { line: index + 1, apiVersion, kind } : [];
  });
}

/** What to do with a field. The third entry is for v1, where that differs, and an empty text means nothing. */
type Instruction = [field: string, text: string, inV1?: string];

const KUBELET =
  "Move this block to spec.kubelet of the pool's EC2NodeClass. Pools whose settings differ need a class each";
const REFERENCE_V1 = 'group: karpenter.k8s.aws, kind: EC2NodeClass and the name, and no apiVersion';
const FAMILY: Instruction = [
  'amiFamily',
  '',
  'If the class selects no AMI, write amiSelectorTerms with one alias in lower case, such as al2023@latest. For Ubuntu, select the AMI and write AL2 here',
];
const HOP_LIMIT: Instruction = [
  'kind',
  '',
  'Unless it is set, write spec.metadataOptions.httpPutResponseHopLimit: 2, which was the default',
];

const INSTRUCTIONS: Record<string, Instruction[]> = {
  Provisioner: [
    [
      'kind',
      'Write the kind NodePool. For each of these that it does not constrain, add the old default to its requirements: linux, amd64, on-demand, and the categories c, m and r above generation 2. Without TTLs and consolidation, write expireAfter: Never, consolidationPolicy: WhenEmpty and consolidateAfter: Never',
    ],
    ['labels|annotations', 'If this is directly under spec, move it to spec.template.metadata'],
    [
      'requirements|taints|startupTaints',
      'Move this to spec.template.spec, and indent what it prints by four more spaces',
    ],
    [
      'providerRef',
      'Move this to spec.template.spec.nodeClassRef, with only the name',
      `Move this to spec.template.spec.nodeClassRef, with ${REFERENCE_V1}`,
    ],
    ['provider', 'Move this block to an EC2NodeClass of its own, and name that in spec.template.spec.nodeClassRef'],
    [
      'kubeletConfiguration',
      'Move this to spec.template.spec.kubelet, without containerRuntime',
      `${KUBELET}. Leave out containerRuntime`,
    ],
    ['resources', 'Move these entries up, directly under spec.limits'],
    [
      'consolidation',
      'If it is enabled, write spec.disruption.consolidationPolicy: WhenUnderutilized instead',
      'If it is enabled, write consolidationPolicy: WhenEmptyOrUnderutilized and consolidateAfter: 0s under spec.disruption instead',
    ],
    [
      'ttlSecondsAfterEmpty',
      'Write consolidationPolicy: WhenEmpty, and these seconds as consolidateAfter (such as 30s), under spec.disruption',
    ],
    [
      'ttlSecondsUntilExpired',
      'Write these seconds as spec.disruption.expireAfter (such as 3600s)',
      'Write these seconds as spec.template.spec.expireAfter (such as 3600s)',
    ],
  ],
  AWSNodeTemplate: [
    [
      'kind',
      'Write the kind EC2NodeClass. It needs a role or an instanceProfile, and the amiFamily that was the default is AL2',
    ],
    [
      '(?:ami|subnet|securityGroup)Selector',
      'Add Terms to this name, and make it a list: `- tags: {...}` for tags, and one `- id:` for each id',
    ],
    [
      'launchTemplate',
      "Remove this, and copy the launch template's image, user data, groups, profile and disks into the class",
    ],
    FAMILY,
    HOP_LIMIT,
  ],
  NodePool: [
    ['nodeClassRef', '', `Give this ${REFERENCE_V1}`],
    ['kubelet', '', KUBELET],
    ['disruption', '', 'Unless it is set, add consolidateAfter: 0s, which v1 requires here'],
    ['consolidationPolicy', '', 'Write WhenEmptyOrUnderutilized wherever this gives WhenUnderutilized'],
    ['expireAfter', '', 'Move this to spec.template.spec.expireAfter'],
    ['karpenter\\.sh/do-not-consolidate', '', 'Write karpenter.sh/do-not-disrupt instead'],
  ],
  EC2NodeClass: [FAMILY, HOP_LIMIT],
};

export function editsByHand({ name, text }: TextFile, reason: string | undefined, to: Version): Unconverted {
  const objects = findOldObjects(text, to);
  const lines = text.split('\n');
  const edits = objects.flatMap(({ line, apiVersion, kind }, position) => {
    const own = lines.slice(line - 2 < 0 ? 0 : line - 2, (objects[position + 1]?.line ?? Infinity) - 1);
    const end = own.findIndex((other, index) => index > 1 && /^\s*---|^resource\s/.test(other));
    const found = (INSTRUCTIONS[kind] ?? []).flatMap(([field, inBeta, inV1 = inBeta]) => {
      const key = new RegExp(`^[\\s-]*["']?(?:${field})["']?\\s*[:=]`);
      const indexes = own.slice(0, end < 0 ? undefined : end).flatMap((other, index) => (key.test(other) ? index : []));
      const instruction = to === 'v1' ? inV1 : inBeta;
      return indexes
        .slice(0, field === 'kind' ? 1 : undefined)
        .flatMap((index) => (instruction ? { line: Math.max(line - 1, 1) + index, text: `${instruction}.` } : []));
    });
    return [{ line, text: `Write the apiVersion ${apiVersion.replace(/\/.*/, `/${to}`)}.` }, ...found];
  });
  const why = reason ?? 'its old objects are not manifests or patches of their own';
  return { file: name, line: objects[0]?.line ?? 1, reason: why, edits: edits.sort((a, b) => a.line - b.line) };
}
