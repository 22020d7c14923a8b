import { z } from 'zod';
import { valueAt, type JsonObject } from '../lib/json.ts';
import { INSTANCE_LABEL } from './helm-marks.ts';

export const ownerSchema = z.object({
  /** `Helm release` is one that no HelmRelease drives; `External` is an owner that only the spec tells of. */
  kind: z.enum(['Application', 'HelmRelease', 'Kustomization', 'Helm release', 'External']),
  name: z.string(),
  namespace: z.string().optional(),
});

/** Who applies an object, and would undo anybody else's change to it. */
export type Owner = z.infer<typeof ownerSchema>;

export type ManagedBy = 'Auto' | 'Operator' | 'External';

export const EXTERNAL: Owner = { kind: 'External', name: '' };

const texts = z.record(z.string(), z.string()).catch({});
const markedSchema = z.object({
  apiVersion: z.string().catch(''),
  kind: z.string().catch(''),
  metadata: z.object({
    name: z.string().catch(''),
    namespace: z.string().catch(''),
    labels: texts,
    annotations: texts,
  }),
});
type Marked = z.infer<typeof markedSchema>;

/**
 * The owner that a live object's own marks name. `applications` are the names of the Argo CD Applications known to
 * deploy it; they only settle a doubtful label. Flux comes first, since its HelmRelease is a Helm release too.
 */
export function ownerOf(object: JsonObject, applications: readonly string[] = []): Owner | undefined {
  const marked = markedSchema.safeParse(object).data;
  if (!marked) return undefined;
  const { labels, annotations } = marked.metadata;
  const named = (kind: Owner['kind'], marks: Record<string, string>, prefix: string): Owner | undefined => {
    const name = marks[`${prefix}name`];
    return name ? { kind, name, namespace: marks[`${prefix}namespace`] } : undefined;
  };
  return (
    named('HelmRelease', labels, 'helm.toolkit.fluxcd.io/') ??
    named('Kustomization', labels, 'kustomize.toolkit.fluxcd.io/') ??
    applicationNamed(trackedBy(marked) ?? labelledBy(marked, object, applications)) ??
    named('Helm release', annotations, 'meta.helm.sh/release-')
  );
}

/** Who must make a change to a pool, class, Provisioner or node template; undefined when the operator may. */
export function ownerOfConfig(object: JsonObject, managedBy: ManagedBy): Owner | undefined {
  return managedBy === 'Operator' ? undefined : ownerOf(object);
}

/** Whether a program whose name starts so still holds some field of the object. */
export function wasWrittenBy(object: JsonObject, program: string): boolean {
  const entries = z.array(z.object({ manager: z.string() })).safeParse(valueAt(object, ['metadata', 'managedFields']));
  return entries.data?.some(({ manager }) => manager.startsWith(program)) ?? false;
}

/** The annotation counts only on the object that it names: controllers and people copy annotations. */
function trackedBy({ apiVersion, kind, metadata }: Marked): string | undefined {
  const [application, type, place] = metadata.annotations['argocd.argoproj.io/tracking-id']?.split(':') ?? [];
  const group = apiVersion.includes('/') ? apiVersion.split('/')[0] : '';
  const [namespace, name] = place?.split('/') ?? [];
  // A cluster-scoped object is tracked under its Application's destination namespace.
  const isSamePlace = name === metadata.name && (metadata.namespace === '' || namespace === metadata.namespace);
  return type === `${group}/${kind}` && isSamePlace ? application : undefined;
}

/** Charts set Argo CD's default label themselves, so it needs a second witness. */
function labelledBy({ metadata }: Marked, object: JsonObject, applications: readonly string[]): string | undefined {
  const dedicated = metadata.labels['argocd.argoproj.io/instance'];
  const instance = metadata.labels[INSTANCE_LABEL];
  if (dedicated || !instance) return dedicated;
  const selected = valueAt(object, ['spec', 'selector', 'matchLabels', INSTANCE_LABEL]);
  const isWitnessed =
    (selected !== undefined && selected !== instance) ||
    applications.includes(instance.split('_').at(-1) ?? '') ||
    wasWrittenBy(object, 'argocd');
  return isWitnessed ? instance : undefined;
}

/** An Application outside Argo CD's own namespace is written `namespace_name`. */
function applicationNamed(written: string | undefined): Owner | undefined {
  if (!written) return undefined;
  const [first = '', second] = written.split('_');
  return second ? { kind: 'Application', name: second, namespace: first } : { kind: 'Application', name: first };
}

const TOOLS: Record<Owner['kind'], string> = {
  Application: 'Argo CD Application',
  HelmRelease: 'Flux HelmRelease',
  Kustomization: 'Flux Kustomization',
  'Helm release': 'Helm release',
  External: 'External',
};

/** `Argo CD Application argocd/karpenter`, for status and messages. */
export function labelOfOwner({ kind, name, namespace }: Owner): string {
  return name ? `${TOOLS[kind]} ${namespace ? `${namespace}/` : ''}${name}` : TOOLS[kind];
}
