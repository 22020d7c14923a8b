import { z } from 'zod';
import { hashOf, isObject, mapValues, type JsonObject } from '../lib/json.ts';

export const conversionServiceSchema = z.object({
  name: z.string(),
  namespace: z.string(),
  port: z.number().default(443),
});
export type ConversionService = z.infer<typeof conversionServiceSchema>;

export const crdSpecSchema = z.looseObject({
  versions: z.array(
    z.looseObject({ name: z.string(), served: z.boolean(), storage: z.boolean(), schema: z.unknown().optional() }),
  ),
  conversion: z
    .looseObject({
      strategy: z.string(),
      webhook: z
        .looseObject({
          clientConfig: z
            .looseObject({ service: conversionServiceSchema.loose().optional(), caBundle: z.string().optional() })
            .optional(),
        })
        .optional(),
    })
    .optional(),
});
export type CrdSpec = z.infer<typeof crdSpecSchema>;

export const crdDefinitionSchema = z.object({ metadata: z.object({ name: z.string() }), spec: crdSpecSchema });
export type CrdDefinition = z.infer<typeof crdDefinitionSchema>;

export function crdObject(spec: CrdSpec, metadata: JsonObject): JsonObject {
  return { apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition', metadata, spec };
}

export function conversionServiceOf({ conversion }: CrdSpec): ConversionService | undefined {
  const service = conversion?.strategy === 'Webhook' ? conversion.webhook?.clientConfig?.service : undefined;
  return service && { name: service.name, namespace: service.namespace, port: service.port };
}

export function storageVersionOf({ versions }: CrdSpec): string {
  return versions.find(({ storage }) => storage)?.name ?? '';
}

/**
 * Points a CRD with several versions at the webhook. With no webhook, only the stored version is served: another one
 * would be handed out unconverted.
 */
export function withConversion(spec: CrdSpec, service: ConversionService | undefined): CrdSpec {
  const { conversion: _replaced, ...rest } = spec;
  if (!service || spec.versions.length === 1)
    return { ...rest, versions: spec.versions.filter(({ storage }) => storage) };
  const webhook = { conversionReviewVersions: ['v1beta1', 'v1'], clientConfig: { service } };
  return { ...rest, conversion: { strategy: 'Webhook', webhook } };
}

// An API server keeps these as they were sent. It may drop others, such as the parts of a CEL rule that it is too old for.
const COMPARED_KEYWORDS = ['type', 'enum', 'pattern', 'default', 'maxItems', 'maxLength', 'maximum', 'minimum'];

function outlineOf(schema: unknown): unknown {
  if (!isObject(schema)) return undefined;
  const { properties, items, additionalProperties, required } = schema;
  return [
    COMPARED_KEYWORDS.map((keyword) => schema[keyword]),
    required ?? [],
    mapValues(isObject(properties) ? properties : {}, outlineOf),
    outlineOf(items),
    outlineOf(additionalProperties),
  ];
}

/** Equal for a rendered CRD and a live one that serve the same versions, schemas and conversion. Labels can lie. */
export function fingerprintOf(spec: CrdSpec): string {
  const versions = spec.versions.map(({ name, served, storage, schema }) => [
    name,
    served,
    storage,
    outlineOf(isObject(schema) ? schema.openAPIV3Schema : undefined),
  ]);
  return hashOf([versions, conversionServiceOf(spec)]);
}

/** The fields of the API version that a release stores, as paths such as `.spec.kubelet.maxPods`. */
export interface CrdFields {
  name: string;
  apiVersion: string;
  fields: string[];
}

export function crdFieldsOf({ metadata: { name }, spec }: CrdDefinition): CrdFields {
  const apiVersion = storageVersionOf(spec);
  return { name, apiVersion, fields: fieldsOf(spec, apiVersion) ?? [] };
}

/** Undefined when the CRD lacks that version. */
export function fieldsOf({ versions }: CrdSpec, apiVersion: string): string[] | undefined {
  const schema = versions.find(({ name }) => name === apiVersion)?.schema;
  return isObject(schema) ? pathsIn(schema.openAPIV3Schema, '') : undefined;
}

function pathsIn(schema: unknown, path: string): string[] {
  if (!isObject(schema)) return [];
  const children = Object.entries(isObject(schema.properties) ? schema.properties : {});
  return [
    ...children.flatMap(([name, child]) => [`${path}.${name}`, ...pathsIn(child, `${path}.${name}`)]),
    ...pathsIn(schema.items, path),
  ];
}
