import { z } from 'zod';

const DEFAULT_REGIONS = { aws: 'us-west-2', 'aws-cn': 'cn-north-1', 'aws-us-gov': 'us-gov-west-1' };

const label = z.string().regex(/^[a-z0-9]([-a-z0-9]{0,51}[a-z0-9])?$/, 'expected a short name in lower case');

const schema = z
  .strictObject({
    from: z
      .string()
      .regex(/^v?\d+\.\d+\.\d+$/, 'expected a release such as 0.36.2')
      .transform((version) => version.replace(/^v/, ''))
      .default('0.36.2'),
    install: z.enum(['helm', 'manifest']).default('helm'),
    namespace: label.default('karpenter'),
    releaseName: label.default('karpenter'),
    nodes: z.number('expected a number').int().min(0).max(200).default(3),
    kubernetes: z
      .string()
      .regex(/^1\.\d+$/, 'expected a minor such as 1.29')
      .default('1.29'),
    /** The images of the default class. */
    alias: z
      .string()
      .regex(/^(al2|al2023|bottlerocket)@(latest|v[\d.]+)$/, 'expected an alias such as al2@v20251101')
      .optional(),
    mirror: z.string().optional(),
    /** Holds `<version>/karpenter`: real controllers, which run in the stand-in's place. */
    controllers: z.string().optional(),
    /** Helm values, merged over those of the getting-started guide. */
    values: z.record(z.string(), z.unknown(), 'expected a YAML mapping').default({}),
    identity: z.enum(['irsa', 'pod-identity']).default('irsa'),
    partition: z.enum(['aws', 'aws-cn', 'aws-us-gov']).default('aws'),
    region: z
      .string()
      .regex(/^[a-z]{2}(-[a-z]+)+-\d$/, 'expected a region such as us-west-2')
      .optional(),
    clusterName: z
      .string()
      .regex(/^[0-9A-Za-z][\w-]{0,99}$/, 'expected an EKS cluster name')
      .default('demo'),
    roleName: z.string().optional(),
    stack: z.boolean().default(true),
    /** Only etcd and the API server. */
    controlPlaneOnly: z.boolean().default(false),
  })
  .refine(({ alias, from }) => !alias || !from.startsWith('0.'), {
    path: ['alias'],
    message: 'needs --from 1.0.0 or later',
  })
  .transform((options) => ({ ...options, region: options.region ?? DEFAULT_REGIONS[options.partition] }));

export type SandboxRequest = z.input<typeof schema>;
export type SandboxOptions = z.output<typeof schema>;

export function parseOptions(request: unknown): SandboxOptions {
  const parsed = schema.safeParse(request);
  if (parsed.success) return parsed.data;
  const flagOf = (key: PropertyKey): string => `--${String(key).replace(/[A-Z]/g, (c) => `-${c.toLowerCase()}`)}`;
  throw new Error(parsed.error.issues.map(({ path, message }) => `${flagOf(path[0] ?? '')}: ${message}`).join('\n'));
}
