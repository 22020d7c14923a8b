import { isObject, type JsonObject } from '../../lib/json.ts';
import { DO_NOT_DISRUPT, POOL_LABEL, PROVISIONER_LABEL } from '../names.ts';
import { DISRUPTED_TAINT, DO_NOT_CONSOLIDATE, DO_NOT_EVICT, OLD_DISRUPTION_TAINT } from '../retired-keys.ts';
import type { ConvertOptions, Notes, Path } from './types.ts';

interface Retired {
  from: '0.32' | '1.0';
  successor?: string;
}

/** Labels, annotations and taints that workloads may name, and that stop working. */
const RETIRED = new Map<string, Retired>([
  [PROVISIONER_LABEL, { from: '0.32', successor: POOL_LABEL }],
  ['karpenter.k8s.aws/instance-pods', { from: '0.32' }],
  [DO_NOT_EVICT, { from: '1.0', successor: DO_NOT_DISRUPT }],
  [DO_NOT_CONSOLIDATE, { from: '1.0', successor: DO_NOT_DISRUPT }],
  [OLD_DISRUPTION_TAINT, { from: '1.0', successor: DISRUPTED_TAINT }],
]);
const OLD_API = {
  v1beta1: /^karpenter\.(sh|k8s\.aws)\/v1alpha[15]$/,
  v1: /^karpenter\.(sh|k8s\.aws)\/v1(alpha[15]|beta1)$/,
};

/** Warns of what will stop working in an object that passes through unchanged. */
export function inspectOtherKind(object: JsonObject, { to }: ConvertOptions, notes: Notes): void {
  if (object.kind === 'CustomResourceDefinition' || object.kind === 'NodeOverlay') return;
  if (OLD_API.v1.test(String(object.apiVersion))) return inspectOldKind(object, notes);
  const mentions = new Map<string, Path>();
  collectMentions(object, [], mentions);
  for (const [text, path] of mentions) {
    const message = OLD_API[to].test(text)
      ? `it holds or names a ${text} object, which is not converted here. Convert that one by itself.`
      : retirement(text, to, mentions);
    if (message) notes.warn(path, message);
  }
}

function inspectOldKind({ kind }: JsonObject, notes: Notes): void {
  if (kind === 'NodeClaim' || kind === 'Machine') {
    notes.warn([], 'it is left as it is. Karpenter makes these itself: do not apply it.');
  } else {
    notes.refuse(['kind'], 'Karpenter has no such kind. Write Provisioner, AWSNodeTemplate, NodePool or EC2NodeClass.');
  }
}

function retirement(key: string, to: ConvertOptions['to'], mentions: Map<string, Path>): string | undefined {
  const { from, successor } = RETIRED.get(key) ?? {};
  if (!from || (from === '1.0' && to !== 'v1') || (successor && mentions.has(successor))) return undefined;
  const remedy = successor ? `Use ${successor}.` : 'Select on the instance size or CPU count.';
  return `it uses ${key}, which stops working ${from === '1.0' ? 'in 1.0' : 'on the nodes of a NodePool'}. ${remedy}`;
}

/** The first place of each key or value that starts with Karpenter's name. */
function collectMentions(value: unknown, path: Path, mentions: Map<string, Path>): void {
  for (const text of [path.at(-1), value]) {
    if (typeof text === 'string' && text.startsWith('karpenter.') && !mentions.has(text)) mentions.set(text, path);
  }
  const children = Array.isArray(value) ? value.entries() : Object.entries(isObject(value) ? value : {});
  for (const [step, child] of children) collectMentions(child, [...path, step], mentions);
}
