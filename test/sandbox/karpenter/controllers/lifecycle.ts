import type { Instance } from '../../contracts.ts';
import { conditionOf, failed, isTrue, readiness, TRUE, UNKNOWN } from '../model/conditions.ts';
import type { ConditionChanges } from '../model/conditions.ts';
import { specOf } from '../model/dialects.ts';
import { INITIALIZED, LINKED, MANAGED_BY, NODE_CLASS, TERMINATION, UNREGISTERED } from '../model/keys.ts';
import { failedLaunch, isLackOfCapacity, textOfError } from '../model/launch-errors.ts';
import { ageOf, annotationOf, ownerReferenceTo } from '../model/objects.ts';
import type { Claim, Node, Taint } from '../model/objects.ts';
import { capacityOf } from '../model/offerings.ts';
import { classNameOf, providerIdOf } from './cluster.ts';
import type { ClaimedFleet, Cluster, Fleet } from './cluster.ts';
import { markDisruption } from './drift.ts';
import { classOf, InsufficientCapacity, launchInstance } from './launch.ts';
import { classStamp, kubeletStamp } from './stamps.ts';
import { addFinalizer, mark, removeFinalizer, setStatus } from './writes.ts';

const REGISTRATION_TTL_MS = 900_000;
const STAGES = ['Launched', 'Registered', 'Initialized'];

function hasStarted(node: Node, startupTaints: Taint[] = []): boolean {
  return (
    isTrue(node, 'Ready') && !node.spec.taints?.some(({ key }) => startupTaints.some((taint) => taint.key === key))
  );
}

/** Before 0.28 a Node belongs straight to its Provisioner. */
export async function adoptNode({ nodes }: Cluster, fleet: Fleet, found: Node): Promise<void> {
  const pool = fleet.poolOf(found);
  if (!pool) return;
  let node = found;
  if (!node.metadata.finalizers?.includes(TERMINATION)) {
    const { finalizers = [] } = node.metadata;
    const metadata = {
      annotations: specOf(pool).template.metadata?.annotations,
      finalizers: [...finalizers, TERMINATION],
      ownerReferences: [ownerReferenceTo(pool)],
    };
    node = await nodes.patchLocked(node, { metadata });
  }
  if (hasStarted(node, specOf(pool).template.spec.startupTaints))
    await mark(nodes, node, 'labels', { [INITIALIZED]: 'true' });
}

/** Takes each claim, whoever made it, from launch through registration to its end. */
export class Lifecycle {
  readonly #cluster: Cluster;
  readonly #fleet: ClaimedFleet;
  /** By uid: a write that fails after a launch must not lead to a second instance. */
  readonly #launched = new Map<string, Instance>();

  constructor(cluster: Cluster, fleet: ClaimedFleet) {
    this.#cluster = cluster;
    this.#fleet = fleet;
  }

  async reconcile(name: string): Promise<number | void> {
    const { claims } = this.#fleet;
    let claim = claims.get(name);
    if (!claim || !this.#cluster.manages(claim.spec)) return;
    const found = this.#cluster.nodeOf(claim.status?.providerID);
    if (this.#cluster.traits.classLabel && found?.metadata.deletionTimestamp)
      [claim] = await this.#hydrate(claim, found);
    if (claim.metadata.deletionTimestamp) return this.#finalize(claim);
    claim = await addFinalizer(claims, claim, TERMINATION);
    if (!this.#reached(claim, 'Registered') && ageOf(claim) > REGISTRATION_TTL_MS) return claims.delete(claim);
    // From 1.0 only a stage that is Unknown is tried, and earlier releases leave one that is not reached False.
    const isAbandoned =
      this.#cluster.traits.v1Api && STAGES.some((stage) => conditionOf(claim, stage)?.status === 'False');
    if (!this.#reached(claim, 'Launched') && !isAbandoned) claim = await this.#launch(claim);
    const node = this.#cluster.nodeOf(claim.status?.providerID);
    if (!node && !this.#reached(claim, 'Registered')) return REGISTRATION_TTL_MS - ageOf(claim);
    if (node && !node.metadata.deletionTimestamp && !isAbandoned) claim = await this.#join(claim, node);
    return markDisruption(this.#cluster, this.#fleet, claim);
  }

  #reached(claim: Claim, stage: string): boolean {
    return isTrue(claim, this.#fleet.dialect.conditionPrefix + stage);
  }

  /** The first `count` stages are done, and `next` says how the one after them stands. */
  #stages(count: number, next?: ConditionChanges[string]): ConditionChanges {
    const { conditionPrefix } = this.#fleet.dialect;
    const pending = this.#cluster.traits.v1Api ? UNKNOWN : failed('NodeNotFound', 'The node has not joined.');
    const stages = Object.fromEntries(
      STAGES.map((stage, index) => [
        conditionPrefix + stage,
        index < count ? TRUE : index === count ? (next ?? pending) : pending,
      ]),
    );
    return { ...stages, Ready: readiness(stages) };
  }

  async #launch(claim: Claim): Promise<Claim> {
    const { traits, settings } = this.#cluster;
    const { claims, dialect } = this.#fleet;
    const instance = await this.#instanceFor(claim);
    const spec = annotationOf(claim, LINKED) ? undefined : classOf(this.#fleet, claim)?.spec;
    const annotations = {
      ...(!traits.v1Api && { [MANAGED_BY]: settings.clusterName }),
      ...(spec && { ...classStamp(traits, dialect, spec), ...kubeletStamp(traits, claim, spec) }),
    };
    const labelled = await claims.patch(claim, { metadata: { annotations, labels: instance.node.labels } });
    const capacity = capacityOf(instance.node.labels, instance.node.maxPods);
    return setStatus(this.#cluster, claims, labelled, {
      providerID: instance.providerId,
      ...(dialect.name !== 'alpha' && { imageID: instance.imageId }),
      capacity,
      allocatable: capacity,
      conditions: this.#stages(1),
    });
  }

  async #instanceFor(claim: Claim): Promise<Instance> {
    const { claims } = this.#fleet;
    try {
      const known = this.#launched.get(claim.metadata.uid) ?? this.#cluster.instanceOf(providerIdOf(claim));
      if (!known && annotationOf(claim, LINKED)) throw new InsufficientCapacity('the linked instance is gone');
      const instance = known ?? (await launchInstance(this.#cluster, this.#fleet, claim));
      this.#launched.set(claim.metadata.uid, instance);
      return instance;
    } catch (error) {
      const text = textOfError(error);
      const conditions = this.#stages(0, failedLaunch(this.#cluster.process.setup.version, text));
      await (error instanceof InsufficientCapacity || isLackOfCapacity(text)
        ? claims.delete(claim)
        : setStatus(this.#cluster, claims, claim, { conditions }));
      throw error;
    }
  }

  async #join(found: Claim, joining: Node): Promise<Claim> {
    const { nodes, traits } = this.#cluster;
    const { claims } = this.#fleet;
    let claim = found;
    let node = this.#reached(claim, 'Registered') ? joining : await this.#register(claim, joining);
    if (traits.classLabel) [claim, node] = await this.#hydrate(claim, node);
    if (this.#reached(claim, 'Initialized')) return claim;
    const started = hasStarted(node, claim.spec.startupTaints);
    if (started) await mark(nodes, node, 'labels', { [INITIALIZED]: 'true' });
    return setStatus(this.#cluster, claims, claim, {
      nodeName: node.metadata.name,
      conditions: this.#stages(started ? 3 : 2),
    });
  }

  /** From 1.1, a node without its class's label is not terminated. Karpenter adds it, even to one that is deleted. */
  async #hydrate(claim: Claim, node: Node): Promise<[Claim, Node]> {
    const label = { [NODE_CLASS]: classNameOf(claim.spec) ?? '' };
    return [
      await mark(this.#fleet.claims, claim, 'labels', label),
      await mark(this.#cluster.nodes, node, 'labels', label),
    ];
  }

  #register(claim: Claim, node: Node): Promise<Node> {
    const { finalizers = [], ownerReferences = [] } = node.metadata;
    const others = ownerReferences.filter(({ kind, uid }) => kind !== 'Provisioner' && uid !== claim.metadata.uid);
    return this.#cluster.nodes.patchLocked(node, {
      metadata: {
        labels: { ...claim.metadata.labels, 'karpenter.sh/registered': 'true' },
        annotations: claim.metadata.annotations,
        finalizers: [...new Set([...finalizers, TERMINATION])],
        ownerReferences: [...others, ownerReferenceTo(claim)],
      },
      spec: { taints: node.spec.taints?.filter(({ key }) => key !== UNREGISTERED) },
    });
  }

  /** The Node goes first, and its own finalizer drains it. */
  async #finalize(claim: Claim): Promise<void> {
    if (!claim.metadata.finalizers?.includes(TERMINATION)) return;
    const providerId = providerIdOf(claim) ?? this.#launched.get(claim.metadata.uid)?.providerId;
    const node = this.#cluster.nodeOf(providerId);
    if (node?.metadata.finalizers?.includes(TERMINATION)) return this.#cluster.nodes.delete(node);
    await this.#cluster.terminate(providerId);
    await removeFinalizer(this.#fleet.claims, claim, TERMINATION);
    this.#launched.delete(claim.metadata.uid);
  }
}
