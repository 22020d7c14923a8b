import { z } from 'zod';

export const stringMap = z
  .record(z.string(), z.string())
  .nullish()
  .transform((map) => map ?? {});

export const jsonObject = z.record(z.string(), z.unknown());

export const metadataSchema = z.object({
  name: z.string(),
  namespace: z.string().optional(),
  uid: z.string(),
  resourceVersion: z.string(),
  generation: z.number().optional(),
  creationTimestamp: z.string(),
  deletionTimestamp: z.string().optional(),
  labels: stringMap,
  annotations: stringMap,
});

export type Metadata = z.infer<typeof metadataSchema>;

/** Reads any object as its metadata alone. */
export const metadataOnly = z.object({ metadata: metadataSchema }).transform(({ metadata }) => metadata);

/** Who holds a Lease, and when it was renewed. Kubernetes writes a time that is not set as null. */
export const leaseSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({ holderIdentity: z.string().optional(), renewTime: z.string().default('').catch('') }).prefault({}),
});

export const conditionsSchema = z
  .array(
    z.object({
      type: z.string(),
      status: z.string(),
      reason: z.string().optional(),
      message: z.string().optional(),
      observedGeneration: z.number().optional(),
    }),
  )
  .nullish()
  .transform((conditions) => conditions ?? []);

export type Conditions = z.infer<typeof conditionsSchema>;

export function isTrue(conditions: Conditions, ...types: string[]): boolean {
  return conditions.some(({ type, status }) => types.includes(type) && status === 'True');
}

/** Parses with a schema, and keeps the whole object beside the result. */
export function withRaw<T extends object>(schema: z.ZodType<T>): z.ZodType<T & { raw: Record<string, unknown> }> {
  return jsonObject.transform((raw, context) => {
    const result = schema.safeParse(raw);
    if (result.success) return { ...result.data, raw };
    for (const { path, message } of result.error.issues) context.addIssue({ code: 'custom', path, message });
    return z.NEVER;
  });
}

export function selectorOf(labels: Record<string, string>): string {
  return Object.entries(labels)
    .map(([key, value]) => `${key}=${value}`)
    .join(',');
}
