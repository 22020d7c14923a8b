import { parse } from 'yaml';
import { z } from 'zod';
import { isObject, type JsonObject } from '../../lib/json.ts';

const jsonObject = z.record(z.string(), z.unknown());

const sourceSchema = z.looseObject({
  repoURL: z.string().default(''),
  chart: z.string().optional(),
  targetRevision: z.string().optional(),
  helm: z
    .looseObject({
      values: z.string().optional(),
      valuesObject: jsonObject.optional(),
      valueFiles: z.array(z.string()).optional(),
      parameters: z.array(z.looseObject({ name: z.string().optional() })).optional(),
      fileParameters: z.array(z.unknown()).optional(),
      skipCrds: z.boolean().optional(),
    })
    .optional(),
});

/** As much of an Argo CD Application as a hand-off reads. */
export const applicationSchema = z.object({
  metadata: z.object({
    name: z.string(),
    namespace: z.string(),
    ownerReferences: z.array(z.object({ kind: z.string(), name: z.string() })).default([]),
  }),
  spec: z.object({
    project: z.string().default('default'),
    destination: z.looseObject({ server: z.string().optional(), name: z.string().optional() }).prefault({}),
    source: sourceSchema.optional(),
    sources: z.array(sourceSchema).default([]),
    ignoreDifferences: z.array(jsonObject).optional(),
    syncPolicy: z
      .looseObject({ automated: jsonObject.optional(), syncOptions: z.array(z.string()).optional() })
      .optional(),
  }),
  status: z
    .object({
      resources: z
        .array(z.object({ version: z.string().optional(), kind: z.string().optional(), name: z.string().optional() }))
        .default([]),
    })
    .prefault({}),
});

export type Application = z.infer<typeof applicationSchema>;
export type Source = z.infer<typeof sourceSchema>;

export interface ChartSource {
  source: Source;
  /** A JSON pointer into the Application. */
  pointer: string;
}

/** The source that is the published chart itself. There is none where Git holds a wrapper or rendered manifests. */
export function chartSourceOf({ spec }: Application, chart: string): ChartSource | undefined {
  // Argo CD ignores `source` when `sources` is set.
  const all = spec.sources.map((source, index) => ({ source, pointer: `/spec/sources/${index}` }));
  if (all.length === 0 && spec.source) all.push({ source: spec.source, pointer: '/spec/source' });
  const addressOf = ({ chart, repoURL }: Source): string => chart ?? (repoURL.startsWith('oci://') ? repoURL : '');
  return all.find(({ source }) => addressOf(source).split('/').at(-1) === chart);
}

/** `valuesObject` hides `values` wholly. Undefined for text that is not a YAML map. */
export function inlineValuesOf({ helm }: Source): JsonObject | undefined {
  if (helm?.valuesObject) return helm.valuesObject;
  try {
    const values: unknown = parse(helm?.values ?? '', { version: '1.1', logLevel: 'error', uniqueKeys: false }) ?? {};
    return isObject(values) ? values : undefined;
  } catch {
    return undefined;
  }
}

/** The fields that add to the inline values. */
export function otherValuesOf({ helm }: Pick<Source, 'helm'>): string[] {
  return (['valueFiles', 'parameters', 'fileParameters'] as const).filter((field) => helm?.[field]?.length);
}

/** An Application on a hub may be for another cluster. */
export function isForOwnCluster({ spec: { destination } }: Application): boolean {
  return destination.name === 'in-cluster' || (destination.server ?? '').startsWith('https://kubernetes.default.svc');
}

/** The API version at which the Application applies an object; undefined when it does not. */
export function versionAppliedBy({ status }: Application, kind: string, name: string): string | undefined {
  return status.resources.find((resource) => resource.kind === kind && resource.name === name)?.version;
}
