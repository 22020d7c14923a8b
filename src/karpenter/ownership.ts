import type { JsonObject } from '../lib/json.ts';
import * as tools from './owner-types.ts';
import type { Owner } from './owners/edits.ts';
import { external, plainHelm } from './owners/helm.ts';
import { markedSchema, type OwnerType } from './owners/owner.ts';
import { terraform } from './owners/terraform.ts';

export { ownerSchema, type Owner } from './owners/edits.ts';
export { wasWrittenBy } from './owners/owner.ts';

const { fluxHelmRelease, fluxKustomization, ...otherTools } = tools;

/** The first that recognises an object owns it. Tools drive Helm, and Terraform's name stays on what they take over. */
export const OWNER_TYPES: OwnerType[] = [
  fluxHelmRelease,
  fluxKustomization,
  ...Object.values(otherTools),
  terraform,
  plainHelm,
  external,
];

export type ManagedBy = 'Auto' | 'Operator' | 'External';

export const EXTERNAL: Owner = { kind: external.kind, name: '' };

/** Matches the key of any owner's label or annotation. */
export const OWNER_MARKS = new RegExp(OWNER_TYPES.flatMap(({ marks }) => marks?.source ?? []).join('|'));

/** A plan that a later release stored may name a kind that this one does not know. */
export function typeOfOwner({ kind }: Owner): OwnerType {
  return OWNER_TYPES.find((type) => type.kind === kind) ?? { ...external, title: kind };
}

/** Unlike other owners, it undoes nothing by itself. */
export function isPlainHelm(owner: Owner | undefined): boolean {
  return owner?.kind === plainHelm.kind;
}

export function isTerraform(owner: Owner | undefined): boolean {
  return owner?.kind === terraform.kind;
}

/** The owner that a live object's own marks name. `witnesses` only settle a doubtful mark. */
export function ownerOf(object: JsonObject, witnesses: readonly string[] = []): Owner | undefined {
  const marked = markedSchema.safeParse(object).data;
  for (const type of OWNER_TYPES) {
    const found = marked && type.recognise?.(marked, witnesses);
    if (found) return { kind: type.kind, ...found };
  }
  return undefined;
}

/** Who must make a change to a pool, class, Provisioner or node template; undefined when the operator may. */
export function ownerOfConfig(object: JsonObject, managedBy: ManagedBy): Owner | undefined {
  return managedBy === 'Operator' ? undefined : ownerOf(object);
}

/** `Argo CD Application argocd/karpenter`, for status and messages. */
export function formatOwner(owner: Owner): string {
  const [{ name, namespace }, { title }] = [owner, typeOfOwner(owner)];
  return name ? `${title} ${namespace ? `${namespace}/` : ''}${name}` : title;
}

/** Deleting a CRD deletes its objects, and so their nodes. These stop every tool from doing that. */
export function crdAnnotations(): Record<string, string> {
  return Object.fromEntries(OWNER_TYPES.toReversed().flatMap((type) => Object.entries(type.crdAnnotations ?? {})));
}
