import { z } from 'zod';
import { parseYaml } from '../../lib/yaml/index.ts';
import { runHelm } from '../helm/process.ts';
import { unavailable } from './settings.ts';

/** One string in 0.25, and three fields since. */
const imageSchema = z.union([
  z.string(),
  z
    .object({ repository: z.string(), tag: z.coerce.string(), digest: z.string().nullish() })
    .transform(({ repository, tag, digest }) => `${repository}:${tag}${digest ? `@${digest}` : ''}`),
]);

const valuesSchema = z.object({
  controller: z.object({ image: imageSchema }),
  postInstallHook: z.object({ image: imageSchema }).optional(),
});

/** The images that a packaged `karpenter` chart runs by default. */
export async function imagesOf(chartPath: string): Promise<string[]> {
  const values = valuesSchema.safeParse(parseYaml(await runHelm(['show', 'values', chartPath])));
  if (!values.success) {
    throw unavailable(
      `Chart ${chartPath}`,
      'its values name no controller image',
      "Check that it is Karpenter's chart",
    );
  }
  const { controller, postInstallHook } = values.data;
  return postInstallHook ? [controller.image, postInstallHook.image] : [controller.image];
}
