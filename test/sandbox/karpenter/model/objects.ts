// The fields that the stand-in reads. Karpenter's three API generations share one shape for each role.

export type Strings = Record<string, string>;

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
  blockOwnerDeletion?: boolean;
}

export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: {
    name: string;
    namespace?: string;
    uid: string;
    resourceVersion: string;
    generation?: number;
    creationTimestamp: string;
    deletionTimestamp?: string;
    labels?: Strings;
    annotations?: Strings;
    finalizers?: string[];
    ownerReferences?: OwnerReference[];
    managedFields?: unknown;
  };
}

export interface Condition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  lastTransitionTime?: string;
  observedGeneration?: number;
}

export interface Taint {
  key: string;
  value?: string;
  effect: string;
}

export interface Requirement {
  key: string;
  operator: string;
  values?: string[];
}

export interface LabelSelector {
  matchLabels?: Strings;
  matchExpressions?: Requirement[];
}

export interface Kubelet {
  maxPods?: number;
}

export interface ClassReference {
  name: string;
  kind?: string;
  group?: string;
  apiVersion?: string;
}

export interface ClaimSpec {
  requirements?: Requirement[];
  taints?: Taint[];
  startupTaints?: Taint[];
  resources?: { requests?: Strings };
  kubelet?: Kubelet;
  nodeClassRef?: ClassReference;
  machineTemplateRef?: ClassReference;
  expireAfter?: string;
  terminationGracePeriod?: string;
}

/** A NodeClaim or a Machine. */
export interface Claim extends KubeObject {
  spec: ClaimSpec;
  status?: { providerID?: string; nodeName?: string; imageID?: string; capacity?: Strings; conditions?: Condition[] };
}

export interface Budget {
  nodes: string;
  schedule?: string;
  duration?: string;
  reasons?: string[];
}

export interface NodePoolSpec {
  template: { metadata?: { labels?: Strings; annotations?: Strings }; spec: ClaimSpec };
  disruption?: { consolidationPolicy?: string; consolidateAfter?: string; expireAfter?: string; budgets?: Budget[] };
  limits?: Record<string, string | number>;
  weight?: number;
}

export interface ProvisionerSpec extends Pick<ClaimSpec, 'requirements' | 'taints' | 'startupTaints'> {
  labels?: Strings;
  annotations?: Strings;
  kubeletConfiguration?: Kubelet;
  providerRef?: ClassReference;
  provider?: ClassSpec;
  ttlSecondsAfterEmpty?: number;
  ttlSecondsUntilExpired?: number;
  consolidation?: { enabled?: boolean };
  limits?: { resources?: NodePoolSpec['limits'] };
  weight?: number;
}

/** A NodePool or a Provisioner. */
export interface Pool<Spec = NodePoolSpec | ProvisionerSpec> extends KubeObject {
  spec: Spec;
  status?: { resources?: Strings; conditions?: Condition[] };
}

export interface ImageTerm {
  alias?: string;
  id?: string;
  name?: string;
  tags?: Strings;
  ssmParameter?: string;
}

/** An entry of a class's `status.amis`. */
export interface Ami {
  id: string;
  name?: string;
  deprecated?: boolean;
  requirements?: Requirement[];
}

export interface ClassSpec {
  amiFamily?: string;
  amiSelector?: Strings;
  amiSelectorTerms?: ImageTerm[];
  role?: string;
  instanceProfile?: string;
  tags?: Strings;
  kubelet?: Kubelet;
  blockDeviceMappings?: object[];
}

/** An EC2NodeClass or an AWSNodeTemplate. */
export interface NodeClass extends KubeObject {
  spec: ClassSpec;
  status?: { amis?: Ami[]; instanceProfile?: string; conditions?: Condition[] };
}

export interface Node extends KubeObject {
  spec: { providerID?: string; taints?: Taint[]; unschedulable?: boolean };
  status?: { allocatable?: Strings; conditions?: Condition[] };
}

export interface AffinityTerm {
  labelSelector?: LabelSelector;
  topologyKey: string;
}

export interface Pod extends KubeObject {
  spec: {
    nodeName?: string;
    nodeSelector?: Strings;
    tolerations?: (Partial<Taint> & { operator?: string })[];
    containers: { resources?: { requests?: Strings } }[];
    affinity?: {
      nodeAffinity?: {
        requiredDuringSchedulingIgnoredDuringExecution?: { nodeSelectorTerms: { matchExpressions?: Requirement[] }[] };
      };
      podAntiAffinity?: { requiredDuringSchedulingIgnoredDuringExecution?: AffinityTerm[] };
    };
  };
  status?: { phase?: string; conditions?: Condition[] };
}

export interface DisruptionBudget extends KubeObject {
  spec: { selector?: LabelSelector };
  status?: { disruptionsAllowed?: number };
}

export interface Crd extends KubeObject {
  spec: {
    versions: { name: string; storage: boolean }[];
    conversion?: { webhook?: { clientConfig?: ClientConfig } };
  };
  status?: { storedVersions?: string[] };
}

export interface ClientConfig {
  caBundle?: string;
  service?: { path?: string };
}

export function annotationOf(object: KubeObject | undefined, key: string): string | undefined {
  return object?.metadata.annotations?.[key];
}

export function labelOf(object: KubeObject | undefined, key: string): string | undefined {
  return object?.metadata.labels?.[key];
}

export function ownerReferenceTo({ apiVersion, kind, metadata }: KubeObject): OwnerReference {
  return { apiVersion, kind, name: metadata.name, uid: metadata.uid, blockOwnerDeletion: true };
}

export function ageOf(object: KubeObject): number {
  return Date.now() - Date.parse(object.metadata.creationTimestamp);
}

export function without<T extends object>(fields: T, ...keys: string[]): T {
  return Object.fromEntries(Object.entries(fields).filter(([key]) => !keys.includes(key))) as T;
}
