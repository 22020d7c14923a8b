// What an Argo CD Application says: its sources, its values, and how its latest sync went.
import { z } from 'zod';
import { isObject, sameJson, type JsonObject } from '../../lib/json.ts';
import { parseYaml, YamlError } from '../../lib/yaml/index.ts';
import { CONTROLLER_CHART } from '../names.ts';
import { jsonObject } from './edits.ts';
import { ownerMetadata, type OwnerName, type OwnerReader, type OwnerSync } from './owner.ts';

export const APPLICATIONS = { apiVersion: 'argoproj.io/v1alpha1', kind: 'Application', plural: 'applications' };

const sourceSchema = z.looseObject({
  repoURL: z.string().default(''),
  chart: z.string().optional(),
  path: z.string().optional(),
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

const revisions = z.object({ revision: z.string().optional(), revisions: z.array(z.string()).optional() });

export const applicationSchema = z.object({
  apiVersion: z.string().optional(),
  kind: z.string().optional(),
  metadata: ownerMetadata.extend({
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
      sourceType: z.string().optional(),
      sourceTypes: z.array(z.string()).optional(),
      conditions: z.array(z.object({ type: z.string(), message: z.string().optional() })).default([]),
      sync: revisions.extend({ status: z.string().optional() }).optional(),
      operationState: z
        .object({
          phase: z.string(),
          message: z.string().optional(),
          retryCount: z.number().default(0),
          syncResult: revisions.optional(),
        })
        .optional(),
    })
    .prefault({}),
});

export type Application = z.infer<typeof applicationSchema>;
export type Source = z.infer<typeof sourceSchema>;

export async function readApplication(
  reader: OwnerReader,
  { name, namespace }: OwnerName,
): Promise<Application | undefined> {
  const named = name ? await reader.list({ ...APPLICATIONS, name, namespace }, applicationSchema) : [];
  // A mark names the namespace of every Application but those in Argo CD's own, which is not known here.
  return named.length === 1 ? named[0] : named.find(({ metadata }) => metadata.namespace === 'argocd');
}

/** Argo CD ignores `source` when `sources` is set. */
function sourcesOf({ spec }: Application): Source[] {
  return spec.sources.length === 0 && spec.source ? [spec.source] : spec.sources;
}

/** The source that is the published chart itself. There is none where Git holds a wrapper or rendered manifests. */
export function chartSourceOf(application: Application, chart: string): Source | undefined {
  const addressOf = ({ chart, repoURL }: Source): string => chart ?? (repoURL.startsWith('oci://') ? repoURL : '');
  return sourcesOf(application).find((source) => addressOf(source).split('/').at(-1) === chart);
}

/** The chart in Git that wraps Karpenter's. Of several charts, nothing tells which one does. */
export function wrapperSourceOf(application: Application): Source | undefined {
  const { sourceType, sourceTypes = [sourceType] } = application.status;
  const charts = sourcesOf(application).filter(
    ({ path, helm }, index) => path !== undefined && (helm !== undefined || sourceTypes[index] === 'Helm'),
  );
  return charts.length === 1 && !chartSourceOf(application, CONTROLLER_CHART) ? charts[0] : undefined;
}

/** `valuesObject` hides `values` wholly. Undefined for text that is not a YAML map. */
export function inlineValuesOf({ helm }: Source): JsonObject | undefined {
  if (helm?.valuesObject) return helm.valuesObject;
  try {
    const values: unknown = parseYaml(helm?.values ?? '') ?? {};
    return isObject(values) ? values : undefined;
  } catch (error) {
    if (error instanceof YamlError) return undefined;
    throw error;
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

/** Undefined until Argo CD has compared it with its source. */
export function syncOf(application: Application): OwnerSync | undefined {
  const { conditions, sync, operationState: operation } = application.status;
  if (operation?.phase === 'Running' || operation?.phase === 'Terminating') {
    // With no limit on its retries, a sync that fails stays Running for good.
    return { state: operation.retryCount > 0 ? 'Failed' : 'Applying', message: operation.message };
  }
  const error = conditions.find(({ type }) => ['ComparisonError', 'InvalidSpecError', 'UnknownError'].includes(type));
  if (error) return { state: 'Failed', message: error.message };
  return sync?.status === 'OutOfSync' ? outOfSync(application) : sync && { state: 'NotCommitted' };
}

function outOfSync({ spec, status: { sync, operationState: operation } }: Application): OwnerSync {
  const revisionsOf = (result: z.infer<typeof revisions> | undefined): unknown => result?.revisions ?? result?.revision;
  if (operation && sameJson(revisionsOf(operation.syncResult ?? sync), revisionsOf(sync))) {
    // After a sync that succeeded, what differs is drift, such as the fields that Karpenter writes.
    return operation.phase === 'Succeeded'
      ? { state: 'NotCommitted' }
      : { state: 'Failed', message: operation.message };
  }
  const { automated } = spec.syncPolicy ?? {};
  const isManual = !automated || automated.enabled === false;
  return { state: 'Applying', message: isManual ? 'It is OutOfSync, and waits for someone to sync it' : undefined };
}
