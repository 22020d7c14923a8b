import { valueAt, type JsonObject } from '../../lib/json.ts';

export const CORE_GROUP = 'karpenter.sh';
export const AWS_GROUP = 'karpenter.k8s.aws';
export const KUBELET_ANNOTATION = 'compatibility.karpenter.sh/v1beta1-kubelet-conversion';
export const REFERENCE_ANNOTATION = 'compatibility.karpenter.sh/v1beta1-nodeclass-reference';
export const UBUNTU_ANNOTATION = 'compatibility.karpenter.k8s.aws/v1beta1-ubuntu';
export const ALIAS_ANNOTATION = 'compatibility.karpenter.k8s.aws/v1-alias-version';

/** A class's name becomes a label value. */
const MAX_NAME_LENGTH = 63;

export function textAt(object: unknown, path: readonly string[]): string | undefined {
  const value = valueAt(object, path);
  return typeof value === 'string' ? value : undefined;
}

export function nameOf(object: JsonObject): string {
  return textAt(object, ['metadata', 'name']) ?? '';
}

export function annotationOf(object: JsonObject, key: string): string | undefined {
  return textAt(object, ['metadata', 'annotations', key]);
}

export function classNameOf(pool: JsonObject): string {
  return textAt(pool, ['spec', 'template', 'spec', 'nodeClassRef', 'name']) ?? '';
}

/** Text that envsubst, Flux, Terraform or Helm fills in later. */
export function hasVariable(text: string): boolean {
  return /\$[{(A-Za-z_]|\{\{/.test(text);
}

/** The wanted name, shortened and numbered until it is valid and free. */
export function freeName(wanted: string, taken: ReadonlySet<string>): string {
  for (let attempt = 1; ; attempt++) {
    const suffix = attempt === 1 ? '' : `-${attempt}`;
    const stem = hasVariable(wanted) ? wanted : wanted.slice(0, MAX_NAME_LENGTH - suffix.length).replace(/[-.]+$/, '');
    if (!taken.has(stem + suffix)) return stem + suffix;
  }
}
