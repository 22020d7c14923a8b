import type { Cloud, Instance, LaunchRequest } from '../../contracts.ts';
import { dialectsOf } from '../model/dialects.ts';
import type { Dialect } from '../model/dialects.ts';
import { EKS_CLUSTER, LINKED, NODE_CLASS } from '../model/keys.ts';
import { annotationOf, labelOf } from '../model/objects.ts';
import type { Claim, ClaimSpec, DisruptionBudget, Node, NodeClass, Pod, Pool } from '../model/objects.ts';
import type { Traits } from '../model/traits.ts';
import { Cache } from '../runtime/cache.ts';
import type { Process } from '../runtime/process.ts';
import type { Settings } from '../settings.ts';
import { ImageFinder } from './images.ts';

export function classNameOf(spec: ClaimSpec): string | undefined {
  return (spec.nodeClassRef ?? spec.machineTemplateRef)?.name;
}

export function providerIdOf(claim: Claim): string | undefined {
  return claim.status?.providerID ?? annotationOf(claim, LINKED);
}

type LookUp<T> = (value: string | undefined) => T[];

/** The pools, classes and claims of one API generation. */
export class Fleet {
  readonly dialect: Dialect;
  readonly pools: Cache<Pool>;
  readonly classes: Cache<NodeClass>;
  readonly claims: Cache<Claim> | undefined;
  readonly claimsOfPool: LookUp<Claim>;
  readonly claimsOfClass: LookUp<Claim>;
  readonly claimsOfInstance: LookUp<Claim>;
  readonly nodesOfPool: LookUp<Node>;

  constructor(process: Process, dialect: Dialect, nodes: Cache<Node>) {
    this.dialect = dialect;
    this.pools = new Cache(process, dialect.pools);
    this.classes = new Cache(process, dialect.classes);
    this.claims = dialect.claims === undefined ? undefined : new Cache(process, dialect.claims);
    const index = (valueOf: (claim: Claim) => string | undefined): LookUp<Claim> =>
      this.claims?.index(valueOf) ?? (() => []);
    this.claimsOfPool = index((claim) => labelOf(claim, dialect.poolLabel));
    this.claimsOfClass = index((claim) => classNameOf(claim.spec));
    this.claimsOfInstance = index(providerIdOf);
    this.nodesOfPool = nodes.index((node) => labelOf(node, dialect.poolLabel));
  }

  poolOf(object: Claim | Node): Pool | undefined {
    return this.pools.get(labelOf(object, this.dialect.poolLabel));
  }
}

/** A fleet that has Machines or NodeClaims. */
export type ClaimedFleet = Fleet & { claims: Cache<Claim> };

export function hasClaims(fleet: Fleet): fleet is ClaimedFleet {
  return fleet.claims !== undefined;
}

/** All that the leader knows, of Kubernetes and of EC2. */
export class Cluster {
  readonly process: Process;
  readonly traits: Traits;
  readonly settings: Settings;
  readonly images = new ImageFinder(this);
  readonly cloud: Cloud;
  readonly role: string | undefined;
  readonly nodes: Cache<Node>;
  readonly pods: Cache<Pod>;
  readonly disruptionBudgets: Cache<DisruptionBudget>;
  readonly fleets: Fleet[];
  readonly podsOn: LookUp<Pod>;
  readonly unboundPods: () => Pod[];
  /** The names of nodes chosen for disruption, whose pods need room elsewhere first. */
  readonly leaving = new Set<string>();
  readonly #nodesOfInstance: LookUp<Node>;
  #instances = new Map<string | undefined, Instance>();

  constructor(process: Process, traits: Traits, settings: Settings) {
    this.process = process;
    this.traits = traits;
    this.settings = settings;
    this.cloud = process.setup.cloud;
    this.role = process.setup.roleArn;
    this.nodes = new Cache(process, '/api/v1/nodes');
    this.pods = new Cache(process, '/api/v1/pods');
    this.disruptionBudgets = new Cache(process, '/apis/policy/v1/poddisruptionbudgets');
    this.fleets = dialectsOf(traits).map((dialect) => new Fleet(process, dialect, this.nodes));
    this.#nodesOfInstance = this.nodes.index((node) => node.spec.providerID);
    const hasEnded = ({ status }: Pod): boolean => status?.phase === 'Succeeded' || status?.phase === 'Failed';
    this.podsOn = this.pods.index((pod) => (hasEnded(pod) ? undefined : (pod.spec.nodeName ?? '(none)')));
    this.unboundPods = () => this.podsOn('(none)');
  }

  async sync(): Promise<void> {
    const own = this.fleets.flatMap(({ pools, classes, claims }) => [pools, classes, claims]);
    await Promise.all([this.nodes, this.pods, this.disruptionBudgets, ...own].map((cache) => cache?.synced));
    this.#readInstances();
  }

  nodeOf(providerId: string | undefined): Node | undefined {
    return this.#nodesOfInstance(providerId)[0];
  }

  /** May lag EC2 by a moment for instances that others launch or end, as a real listing does. */
  instanceOf(providerId: string | undefined): Instance | undefined {
    return this.#instances.get(providerId);
  }

  async launch(request: LaunchRequest): Promise<Instance> {
    const instance = await this.cloud.launch(this.role, request);
    this.#instances.set(instance.providerId, instance);
    this.log(`launched ${instance.id} (${instance.instanceType})`);
    return instance;
  }

  #readInstances(): Instance[] {
    const instances = this.cloud.instances();
    this.#instances = new Map(instances.map((instance) => [instance.providerId, instance]));
    return instances;
  }

  /** What DescribeInstances returns with this release's filters. */
  async listInstances({ dialect }: Fleet): Promise<Instance[]> {
    await this.cloud.authorize(this.role, 'ec2:DescribeInstances', '*');
    const { clusterName } = this.settings;
    const isOurs = ({ tags }: Instance): boolean =>
      this.traits.listsByEksTag
        ? tags[EKS_CLUSTER] === clusterName && NODE_CLASS in tags
        : `kubernetes.io/cluster/${clusterName}` in tags;
    return this.#readInstances().filter((instance) => dialect.poolLabel in instance.tags && isOurs(instance));
  }

  async terminate(providerId: string | undefined): Promise<void> {
    const instance = this.instanceOf(providerId);
    if (instance) await this.cloud.terminate(this.role, instance.id);
    this.#instances.delete(providerId);
  }

  /** From 1.1, a pool or claim whose reference lacks AWS's group and kind is left to some other provider. */
  manages({ nodeClassRef }: ClaimSpec): boolean {
    return (
      !this.traits.classLabel || (nodeClassRef?.group === 'karpenter.k8s.aws' && nodeClassRef.kind === 'EC2NodeClass')
    );
  }

  log(line: string): void {
    this.process.setup.log(`INFO ${line}`);
  }
}
