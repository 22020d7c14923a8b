import { z } from 'zod';
import { isObject, mapValues, pickBy, valueAt, type JsonObject } from '../../lib/json.ts';
import { hasVariable } from './names.ts';
import type { Notes, Path } from './types.ts';

// The fields that the alpha and beta CRDs know. What a value may be is left to the API server.

const text = z.string();
const texts = z.record(text, text);
const variable = text.refine(hasVariable, 'expected a number, a boolean or a ${VARIABLE}, without quotes');
const number = z.union([z.number(), variable], 'expected a number');
const boolean = z.union([z.boolean(), variable], 'expected true or false');
const quantity = z.union([text, z.number()], 'expected a quantity');
const quantities = z.record(text, quantity);
const asTexts = z.record(text, quantity.transform(String));
const seconds = z.union([z.int().nonnegative(), variable], 'expected a whole number of seconds');

export const kubeletSchema = z
  .object({
    clusterDNS: z.array(text),
    maxPods: number,
    podsPerCore: number,
    // Quantities in alpha and early beta, but only strings in v1.
    systemReserved: asTexts,
    kubeReserved: asTexts,
    evictionHard: asTexts,
    evictionSoft: asTexts,
    evictionSoftGracePeriod: texts,
    evictionMaxPodGracePeriod: number,
    imageGCHighThresholdPercent: number,
    imageGCLowThresholdPercent: number,
    cpuCFSQuota: boolean,
  })
  .partial();

const taints = z.array(z.object({ key: text, value: text.optional(), effect: text, timeAdded: text.optional() }));
const requirement = z.object({ key: text, operator: text, values: z.array(text).optional() });
const reference = z.object({ apiVersion: text.optional(), kind: text.optional(), name: text.min(1) });
const metadataOptions = z
  .object({ httpEndpoint: text, httpProtocolIPv6: text, httpPutResponseHopLimit: number, httpTokens: text })
  .partial();
const ebs = z
  .object({
    volumeSize: quantity,
    volumeType: text,
    encrypted: boolean,
    deleteOnTermination: boolean,
    iops: number,
    throughput: number,
    kmsKeyID: text,
    snapshotID: text,
  })
  .partial();
const classFields = {
  instanceProfile: text,
  tags: texts,
  metadataOptions,
  detailedMonitoring: boolean,
  context: text,
  userData: text,
};

export const nodeTemplateSchema = z
  .object({
    apiVersion: text,
    kind: text,
    amiFamily: text,
    amiSelector: asTexts,
    subnetSelector: asTexts,
    securityGroupSelector: asTexts,
    launchTemplate: text,
    blockDeviceMappings: z.array(z.object({ deviceName: text, ebs }).partial()),
    ...classFields,
  })
  .partial();

export const provisionerSchema = z
  .object({
    labels: texts,
    annotations: texts,
    requirements: z.array(requirement),
    taints,
    startupTaints: taints,
    kubeletConfiguration: kubeletSchema.extend({ containerRuntime: text.optional() }),
    providerRef: reference,
    provider: nodeTemplateSchema,
    limits: z.object({ resources: quantities.optional() }),
    weight: number,
    consolidation: z.object({ enabled: z.boolean().optional() }),
    ttlSecondsAfterEmpty: seconds,
    ttlSecondsUntilExpired: seconds,
  })
  .partial();

export const betaPoolSchema = z.object({
  template: z.object({
    metadata: z.object({ labels: texts, annotations: texts }).partial().optional(),
    spec: z.object({
      nodeClassRef: reference,
      requirements: z.array(requirement.extend({ minValues: number.optional() })),
      taints: taints.optional(),
      startupTaints: taints.optional(),
      kubelet: kubeletSchema.optional(),
      resources: z.record(text, z.unknown()).optional(),
    }),
  }),
  disruption: z
    .object({
      consolidationPolicy: z.enum(['WhenEmpty', 'WhenUnderutilized']),
      consolidateAfter: text,
      expireAfter: text,
      budgets: z.array(z.object({ nodes: quantity.transform(String), schedule: text, duration: text }).partial()),
    })
    .partial()
    .optional(),
  limits: quantities.optional(),
  weight: number.optional(),
});

export const betaClassSchema = z
  .object({
    amiFamily: text,
    amiSelectorTerms: z.array(z.object({ id: text, name: text, owner: text, tags: texts }).partial()),
    subnetSelectorTerms: z.array(z.object({ id: text, tags: texts }).partial()).min(1),
    securityGroupSelectorTerms: z.array(z.object({ id: text, name: text, tags: texts }).partial()).min(1),
    role: text,
    associatePublicIPAddress: boolean,
    instanceStorePolicy: text,
    blockDeviceMappings: z.array(z.object({ deviceName: text, rootVolume: boolean, ebs }).partial()),
    ...classFields,
  })
  .partial()
  .required({ amiFamily: true, subnetSelectorTerms: true, securityGroupSelectorTerms: true });

export type NodeTemplateSpec = z.infer<typeof nodeTemplateSchema>;
export type ProvisionerSpec = z.infer<typeof provisionerSchema>;
export type BetaPoolSpec = z.infer<typeof betaPoolSchema>;
export type BetaClassSpec = z.infer<typeof betaClassSchema>;

export const PATCH_HINT = 'If this is a Kustomize patch, pass the directory that holds its kustomization and its base.';
export const DECIDING_VARIABLE = 'is a variable, and the conversion depends on what it holds. Fill it in first.';

/** An object's spec as the API server stored it: without nulls, and without fields that its CRD did not know. */
export function readSpec<Spec>(schema: z.ZodType<Spec>, object: JsonObject, notes: Notes): Spec | undefined {
  const written = withoutNulls(object.spec ?? {});
  const { data, error } = schema.safeParse(written);
  for (const issue of error?.issues ?? []) {
    const path = ['spec', ...(issue.path as Path)];
    const isMissing = /received undefined/.test(issue.message);
    const value = valueAt(written, issue.path as Path);
    const invalid =
      typeof value === 'string' && hasVariable(value)
        ? DECIDING_VARIABLE
        : `is not valid (${issue.message}). Correct it.`;
    const cause = isMissing ? `is missing. Add it. ${PATCH_HINT}` : invalid;
    notes.refuse(path, `${path.join('.')} ${cause}`);
  }
  for (const path of error ? [] : droppedPaths(written, data, ['spec'])) {
    notes.warn(path, `${path.join('.')} is dropped: this API version has no such field, so it had no effect.`);
  }
  return data;
}

/** A deep copy without the keys whose value is null or undefined. */
export function withoutNulls<Value>(value: Value): Value {
  if (Array.isArray(value)) return value.map(withoutNulls) as Value;
  if (!isObject(value)) return value;
  const kept = pickBy(value, (item) => item !== null && item !== undefined);
  return mapValues(kept, withoutNulls) as Value;
}

function droppedPaths(written: unknown, kept: unknown, path: Path): Path[] {
  if (kept === undefined) return [path];
  if (Array.isArray(written) && Array.isArray(kept)) {
    return written.flatMap((item, index) => droppedPaths(item, kept[index], [...path, index]));
  }
  if (!isObject(written)) return [];
  return Object.entries(written).flatMap(([key, item]) => droppedPaths(item, valueAt(kept, [key]), [...path, key]));
}
