import { z } from 'zod';

const VERSION = String.raw`v?(0|[1-9][0-9]{0,3})\.(0|[1-9][0-9]{0,3})(\.(0|[1-9][0-9]{0,3}))?`;

function text(maxLength: number, pattern: RegExp): z.ZodString {
  return z.string().max(maxLength).regex(pattern);
}

const version = z.string().regex(new RegExp(`^${VERSION}$`));
const duration = text(32, /^([0-9]{1,6}(h|m|s))+$/);
const positiveDuration = text(32, /^([0-9]{1,6}(h|m|s))*0*[1-9][0-9]{0,5}(h|m|s)([0-9]{1,6}(h|m|s))*$/);

const windowSchema = z.strictObject({
  schedule: text(120, /^[-*/,0-9A-Za-z]+( +[-*/,0-9A-Za-z#]+){4}$/).describe(
    'When the window opens, as five cron fields.',
  ),
  duration: positiveDuration.describe('How long it stays open, such as 4h or 1h30m.'),
  timeZone: text(64, /^[A-Za-z][-+_/A-Za-z0-9]*$/)
    .default('UTC')
    .describe('An IANA time zone, such as Europe/Berlin.'),
});

const karpenterSchema = z.strictObject({
  namespace: text(63, /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/)
    .optional()
    .describe('Where Karpenter runs. Discovered when unset.'),
  releaseName: text(53, /^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$/)
    .optional()
    .describe("Karpenter's Helm release. Discovered when unset."),
  managedBy: z
    .enum(['Auto', 'Operator', 'External'])
    .default('Auto')
    .describe(
      'Who changes the controller and its CRDs. With Auto, whatever Argo CD or Flux owns is left to them. With Operator, the operator changes it all. With External, it publishes each change and waits.',
    ),
  values: z
    .record(z.string(), z.unknown())
    .default({})
    .describe(
      'Helm values, merged over the translated ones at the target. Anyone who can read the resource can read these, so put no secret here.',
    ),
});

const awsSchema = z.strictObject({
  region: text(32, /^[a-z]{2,4}(-[a-z]+)+-[0-9]+$/)
    .optional()
    .describe("The cluster's region. Discovered when unset."),
  clusterName: text(100, /^[0-9A-Za-z][-_0-9A-Za-z]*$/)
    .optional()
    .describe("The EKS cluster's name. Read from Karpenter's settings when unset."),
  controllerRole: text(2048, /^[-+=,.@_:/0-9A-Za-z]+$/)
    .optional()
    .describe("The name or ARN of Karpenter's IAM role. Found through IRSA or Pod Identity when unset."),
  stackName: text(128, /^[A-Za-z][-0-9A-Za-z]*$/)
    .optional()
    .describe("Karpenter's CloudFormation stack. Discovered when unset."),
  managedBy: z
    .enum(['Operator', 'External'])
    .default('Operator')
    .describe(
      'Who changes IAM and the stack. With External, the operator only checks the rights of the role, and publishes what is missing.',
    ),
});

const quantities = z.strictObject(
  Object.fromEntries(
    ['cpu', 'memory', 'ephemeral-storage'].map((resource) => [
      resource,
      text(32, /^[0-9]+(\.[0-9]+)?(m|[kMGT]|[KMGT]i)?$/)
        .optional()
        .describe('A Kubernetes quantity, as a quoted string.'),
    ]),
  ),
);

const probeSchema = z.strictObject({
  nodePool: text(253, /^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$/)
    .optional()
    .describe(
      'The NodePool or Provisioner to copy. When unset, a cheap, ordinary one is chosen and named in the plan.',
    ),
  labels: z
    .record(z.string(), z.string())
    .default({})
    .describe('Labels for the pod, as an admission policy may demand.'),
  image: text(512, /^[A-Za-z0-9][-_./:@A-Za-z0-9]*$/)
    .default('registry.k8s.io/pause:3.10')
    .describe("The pod's image. It only has to be admitted: the probe passes even if it cannot be pulled."),
  resources: z
    .strictObject({
      requests: quantities.optional().describe('What the pod requests.'),
      limits: quantities.optional().describe("The pod's limits."),
    })
    .optional()
    .describe("The pod's resources. When unset, requests and limits are both 10m of CPU and 16Mi of memory."),
});

const verifySchema = z.strictObject({
  provisioning: z.boolean().default(true).describe('Launch and remove one throwaway node after each hop.'),
  probe: probeSchema.prefault({}).describe('The pool and the pod that launch the throwaway node.'),
  soak: duration.default('2m').describe('How long to watch after each hop for restarts, failed launches and drift.'),
  failAfter: duration
    .default('1m')
    .describe('How long a launch must keep failing, or a restarted controller stay unready, to fail the soak.'),
  timeout: positiveDuration.default('10m').describe('How long a step may make no progress before it fails.'),
});

const imageSchema = z.strictObject({
  class: text(63, /^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$/).describe('The name of an EC2NodeClass.'),
  alias: text(30, /^(al2|al2023)@(latest|v[0-9]{8})$|^bottlerocket@(latest|v?[0-9]+\.[0-9]+\.[0-9]+)$/).describe(
    'The image that it is to use, such as al2023@v20260801 or bottlerocket@v1.50.0.',
  ),
});

const kubernetesSchema = z.strictObject({
  version: z
    .string()
    .regex(/^1\.[1-9][0-9]$/)
    .describe('The Kubernetes minor that you want, as a quoted string such as "1.33".'),
  bake: duration.default('30m').describe('How long the old nodes stay after the control plane has moved.'),
});

const nodesSchema = z.strictObject({
  holdDisruption: z.boolean().default(true).describe('Keep Karpenter from disrupting nodes during a hop.'),
  replace: z
    .enum(['None', 'Expiring', 'All'])
    .default('None')
    .describe(
      'Expiring replaces the nodes that 1.0 would expire, before that hop. All replaces every node after the last hop.',
    ),
  maxUnavailable: z
    .union([z.int().min(1), z.string().regex(/^([1-9][0-9]?|100)%$/)])
    .default('10%')
    .describe('How many nodes are replaced or released at a time: a number, or a percentage rounded up.'),
  images: z
    .array(imageSchema)
    .max(100)
    .refine((images) => new Set(images.map((image) => image.class)).size === images.length, 'names a class twice')
    .meta({ 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['class'] })
    .optional()
    .describe('The classes to move to another image, one after the other. Their nodes are replaced in waves.'),
  pauseAfterFirstWave: z
    .boolean()
    .optional()
    .describe('After the first node of each new image or Kubernetes minor, wait until approvedHops names that hop.'),
  approvedHops: z
    .array(text(100, /^[^\s,]+( [0-9.]+)?$/))
    .max(200)
    .optional()
    .describe(
      'The hops that may go on after their first wave, as status names them: "default=al2023@v20260801" or "Kubernetes 1.33".',
    ),
});

const fieldsSchema = z.strictObject({
  targetVersion: version
    .optional()
    .describe(
      'The Karpenter version that you want, as a quoted string. Give a patch, or a minor such as "1.0" for its newest patch with no known fault. With kubernetes or nodes.images you may leave it out: the present release then stays if it can do that work, and otherwise the newest is taken.',
    ),
  kubernetes: kubernetesSchema
    .optional()
    .describe(
      'Prepares Karpenter and the nodes for this minor, waits for the control plane, and then moves the nodes.',
    ),
  dryRun: z
    .boolean()
    .default(false)
    .describe('Only plan and check the upgrade. Nothing is written but the status of this resource.'),
  suspend: z
    .boolean()
    .default(false)
    .describe('Pause the run before its next change. Held nodes stay held, and temporary IAM policies stay attached.'),
  approvedUpTo: version
    .optional()
    .describe('The run waits for approval before any hop beyond this version. When unset, every hop is approved.'),
  acceptRisks: z
    .array(text(80, new RegExp(`^[A-Z][A-Za-z0-9]*(@${VERSION})?$`)))
    .max(100)
    .default([])
    .describe('The risks that you accept. Write Code to accept one in every hop, or Code@1.0 for that hop only.'),
  windows: z
    .array(windowSchema)
    .max(50)
    .default([])
    .describe(
      'A hop starts only inside one of these maintenance windows, and may finish outside it. With no windows, a hop starts at any time.',
    ),
  onFailure: z
    .enum(['Rollback', 'Hold'])
    .default('Rollback')
    .describe('Rollback undoes the failed hop where that is possible. Hold stops, with the nodes held.'),
  karpenter: karpenterSchema.prefault({}).describe("Karpenter's install."),
  aws: awsSchema.prefault({}).describe("Karpenter's IAM role and CloudFormation stack."),
  verify: verifySchema.prefault({}).describe('How each hop is verified.'),
  nodes: nodesSchema.prefault({}).describe('How nodes are protected and replaced.'),
});

export const specSchema = fieldsSchema.refine((spec) => goalOf(spec) !== '', {
  path: ['targetVersion'],
  error: 'is missing',
});

export type Spec = z.infer<typeof fieldsSchema>;
export type ImageGoal = z.infer<typeof imageSchema>;
export type Window = z.infer<typeof windowSchema>;
export type MaxUnavailable = Spec['nodes']['maxUnavailable'];

/** How many of `total` nodes may be away at once; never less than one. */
export function allowedUnavailable(limit: MaxUnavailable, total: number): number {
  return typeof limit === 'number' ? limit : Math.max(1, Math.ceil((Number.parseInt(limit, 10) * total) / 100));
}

/** The names of hops that are not Karpenter's. None can be read as a version of Karpenter. */
export const imageHop = ({ class: name, alias }: ImageGoal): string => `${name}=${alias}`;
export const kubernetesHop = (minor: string): string => `Kubernetes ${minor}`;

export function isKarpenterHop(hop: string): boolean {
  return /^[0-9.]+$/.test(hop);
}

/** All that the spec asks for. Another goal asks for another run. With a target alone, it is that target as written. */
export function goalOf({ targetVersion, kubernetes, nodes }: Spec): string {
  const images = (nodes.images ?? []).map(imageHop);
  return [targetVersion, ...images, kubernetes && kubernetesHop(kubernetes.version)].filter(Boolean).join(', ');
}
