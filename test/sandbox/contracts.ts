// What the parts of the sandbox know of each other. All of them run in one daemon process.

export interface ApiAccess {
  url: string;
  /** PEM. */
  ca: string;
  token: string;
}

/** What the kubelet hands to the program of a pod. */
export interface ContainerSetup {
  podName: string;
  namespace: string;
  serviceAccount: string;
  /** The release that the image really holds: a digest wins over a tag. Without `v`. */
  version: string;
  /** With every valueFrom resolved. */
  env: Record<string, string>;
  /** The files of the ConfigMaps that the container mounts, by absolute path. */
  mountedFiles(): Promise<Record<string, string>>;
  /** Authenticated as the pod's service account, so the chart's RBAC applies. */
  api: ApiAccess;
  /** From IRSA or Pod Identity; undefined when neither binds a role to the service account. */
  roleArn: string | undefined;
  cloud: Cloud;
  log(line: string): void;
}

export interface RunningContainer {
  isReady(): boolean;
  /** The loopback address that serves a container port, if anything listens there. */
  addressOf(containerPort: number): { host: string; port: number } | undefined;
  /** Settles with the last log line when the program exits by itself. The kubelet then restarts it. */
  exited: Promise<string>;
  stop(): Promise<void>;
}

export interface Image {
  id: string;
  name: string;
  /** As an alias spells it, such as `al2023`. The account's own images are `custom`. */
  family: string;
  /** As an alias spells it, such as `v20240807`. */
  release: string;
  /** The minor of its kubelet. */
  kubernetes: string;
  architecture: 'x86_64' | 'arm64';
  /** `standard`, `nvidia`, `neuron`, or AL2's `gpu`. */
  variant: string;
  /** What its nodes report. */
  osImage: string;
  createdAt: string;
  deprecatedAt?: string;
}

/** An id, a pinned alias such as `al2023@v20240807`, or fields that an image must all have. */
export type ImageSelector = string | Partial<Image>;

export interface ImageQuery {
  /** With EC2's wildcards. */
  name?: string;
  tags?: Record<string, string>;
}

export interface ImageSource {
  withId(id: string): Image | undefined;
  /** What an instance runs, which outlives the image's removal. */
  onDisk(id: string): Image;
  search(query: ImageQuery): Image[];
  /** The value of an SSM parameter. */
  parameter(name: string): string | undefined;
}

export interface LaunchRequest {
  instanceType: string;
  zone: string;
  imageId: string;
  /** The family that its user data is written for, if that is known. */
  bootstrap?: string;
  /** As a real controller wrote it. */
  userData?: string;
  instanceProfile: string;
  tags: Record<string, string>;
  /** What the instance's kubelet registers with. */
  node: {
    labels: Record<string, string>;
    taints: { key: string; value?: string; effect: string }[];
    maxPods?: number;
  };
}

export interface Instance extends LaunchRequest {
  id: string;
  /** `aws:///<zone>/<id>` */
  providerId: string;
  nodeName: string;
  /** It gets no kubelet: whoever added it makes its Node. */
  unattended?: boolean;
}

/** The AWS account as Karpenter sees it. A call throws `not authorized to perform: <action>` as AWS would. */
export interface Cloud {
  partition: string;
  region: string;
  account: string;
  clusterName: string;
  /** Checks the role's actual policies. `context` holds condition keys such as `aws:RequestTag/x`. */
  authorize(
    roleArn: string | undefined,
    action: string,
    resource: string,
    context?: Record<string, string | string[]>,
  ): Promise<void>;
  /** Needs the rights of a real launch, and an instance profile that exists. */
  launch(roleArn: string | undefined, request: LaunchRequest): Promise<Instance>;
  tag(roleArn: string | undefined, id: string, tags: Record<string, string>): Promise<void>;
  terminate(roleArn: string | undefined, id: string): Promise<void>;
  /** Makes the profile for a class's `role`, if it is missing. */
  ensureInstanceProfile(
    roleArn: string | undefined,
    profile: { name: string; role: string; tags: Record<string, string> },
  ): Promise<void>;
  hasQueue(name: string): Promise<boolean>;
  /** Running instances. The kubelet keeps one Node for each. */
  instances(): Instance[];
  /** Instances that ran before anyone looked, with no launch and no kubelet. A large fleet costs little this way. */
  addUnattended(instances: Instance[]): void;
  onInstancesChanged(listener: () => void): void;
  images: ImageSource;
  /** The minor of a managed node group, if there is one of that name. */
  nodeGroupVersion(name: string): string | undefined;
  /** Tells of each change to the images, or to EKS. */
  onChange(listener: () => void, until?: AbortSignal): void;
  /** The role that a Pod Identity association binds to a service account. */
  podIdentityRole(namespace: string, serviceAccount: string): string | undefined;
}
