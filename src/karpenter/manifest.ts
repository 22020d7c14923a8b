import { z } from 'zod';
import { readYaml } from '../lib/yaml/index.ts';

const manifestObjectSchema = z.looseObject({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z.looseObject({
    name: z.string(),
    namespace: z.string().optional(),
    labels: z.record(z.string(), z.unknown()).nullish(),
    annotations: z.record(z.string(), z.unknown()).nullish(),
  }),
});

/** An object as a chart renders it. */
export type ManifestObject = z.infer<typeof manifestObjectSchema>;

export function parseManifest(text: string): ManifestObject[] {
  return readYaml(text).flatMap(({ value }) => manifestObjectSchema.safeParse(value).data ?? []);
}
