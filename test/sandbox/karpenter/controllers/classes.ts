import { conditionOf, failed, readiness, TRUE, UNKNOWN } from '../model/conditions.ts';
import type { ConditionChanges } from '../model/conditions.ts';
import { hashOf } from '../model/hashes.ts';
import { resourceId } from '../model/ids.ts';
import { BETA_UBUNTU } from '../model/keys.ts';
import { annotationOf } from '../model/objects.ts';
import type { NodeClass } from '../model/objects.ts';
import { zonesOf } from '../model/offerings.ts';
import { messageOf } from '../runtime/api.ts';
import type { Cluster, Fleet } from './cluster.ts';
import { UnsupportedAlias } from './images.ts';
import { classStamp, keepsRealHash, kubeletStamp, restamp } from './stamps.ts';
import { classTags, launchTags } from './tags.ts';
import { addFinalizer, mark, removeFinalizer, setStatus } from './writes.ts';

const FINALIZER = 'karpenter.k8s.aws/termination';
const REFRESH_MS = 60_000;
const RETRY_MS = 2000;
const VERDICT_TTL_MS = 600_000;
const DRY_RUNS = { CreateFleet: 'fleet', CreateLaunchTemplate: 'launch-template', RunInstances: 'instance' };

type Verdict = NonNullable<ConditionChanges[string]>;
/** Fields of the status, and the condition if it is not True. */
type Found = { verdict?: Verdict; [field: string]: unknown };

/** Resolves each class's subnets, security groups, images and instance profile into its status. */
export class Classes {
  readonly #cluster: Cluster;
  readonly #fleet: Fleet;
  /** Karpenter remembers a dry run, so repaired rights are not noticed until the class changes or it restarts. */
  readonly #verdicts = new Map<string, { verdict: Verdict; until: number }>();

  constructor(cluster: Cluster, fleet: Fleet) {
    this.#cluster = cluster;
    this.#fleet = fleet;
  }

  async reconcile(name: string): Promise<number | undefined> {
    const { classes, dialect } = this.#fleet;
    let nodeClass = classes.get(name);
    if (!nodeClass) return undefined;
    if (nodeClass.metadata.deletionTimestamp) {
      if (this.#fleet.claimsOfClass(name).length > 0) return RETRY_MS;
      return void (await removeFinalizer(classes, nodeClass, FINALIZER));
    }
    if (dialect.name !== 'alpha') nodeClass = await addFinalizer(classes, nodeClass, FINALIZER);
    return this.#resolve(await this.#stamp(nodeClass));
  }

  async #stamp(nodeClass: NodeClass): Promise<NodeClass> {
    const { traits } = this.#cluster;
    const fleet = this.#fleet;
    const { classHash: key, classHashVersion: version } = fleet.dialect;
    const stamp = classStamp(traits, fleet.dialect, nodeClass.spec);
    const claims = fleet.claimsOfClass(nodeClass.metadata.name);
    await restamp(fleet, { owner: nodeClass, key, version, claims }, (claim) => ({
      ...stamp,
      ...kubeletStamp(traits, fleet.poolOf(claim), nodeClass.spec),
    }));
    return keepsRealHash(nodeClass, key, version) ? nodeClass : mark(fleet.classes, nodeClass, 'annotations', stamp);
  }

  async #resolve(nodeClass: NodeClass): Promise<number> {
    const { cloud, role, process, traits } = this.#cluster;
    const lookUps = this.#lookUps(nodeClass);
    const status: Record<string, unknown> = {};
    const dependents: ConditionChanges = {};
    let again = REFRESH_MS;
    for (const [type, { action, find }] of Object.entries(lookUps)) {
      try {
        if (action) await cloud.authorize(role, action, '*');
        const { verdict = TRUE, ...fields } = await find();
        Object.assign(status, fields);
        dependents[type] = verdict;
      } catch (error) {
        // An AWS error leaves the condition as it was: a Ready class does not prove that the rights are still there.
        process.report(`${nodeClass.kind} ${nodeClass.metadata.name} ${type}`, error);
        dependents[type] = conditionOf(nodeClass, type) ?? UNKNOWN;
        again = RETRY_MS;
      }
    }
    const conditions = traits.v1Api
      ? await this.#v1Conditions(nodeClass, dependents)
      : { Ready: readiness(dependents) };
    await setStatus(this.#cluster, this.#fleet.classes, nodeClass, {
      ...status,
      ...(traits.standardConditions && { conditions }),
    });
    return again;
  }

  #lookUps(nodeClass: NodeClass): Record<string, { action?: string; find(): Found | Promise<Found> }> {
    const { cloud, settings, traits } = this.#cluster;
    const subnets = zonesOf(cloud.region).map((zone) => ({ id: resourceId('subnet', zone), zone }));
    const securityGroups = [{ id: resourceId('sg', settings.clusterName) }];
    return {
      SubnetsReady: { action: 'ec2:DescribeSubnets', find: () => ({ subnets }) },
      SecurityGroupsReady: { action: 'ec2:DescribeSecurityGroups', find: () => ({ securityGroups }) },
      ...(traits.machines && { AMIsReady: { find: () => this.#images(nodeClass) } }),
      ...(this.#fleet.dialect.name !== 'alpha' && {
        InstanceProfileReady: { find: async () => ({ instanceProfile: await this.#instanceProfile(nodeClass) }) },
      }),
    };
  }

  async #images({ spec, status }: NodeClass): Promise<Found> {
    try {
      const amis = await this.#cluster.images.find(spec);
      if (amis.length > 0) return { amis };
      return {
        ...(status?.amis && { amis: null }),
        verdict: failed('AMINotFound', 'AMISelector did not match any AMIs'),
      };
    } catch (error) {
      if (error instanceof UnsupportedAlias) return { verdict: failed('UnsupportedAlias', error.message) };
      throw error;
    }
  }

  async #instanceProfile({ metadata, spec }: NodeClass): Promise<string | undefined> {
    if (!spec.role) return spec.instanceProfile;
    const { cloud, role, settings } = this.#cluster;
    const name = `${settings.clusterName}_${hashOf(cloud.region + metadata.name)}`;
    const tags = { ...classTags(this.#cluster, metadata.name, spec), 'topology.kubernetes.io/region': cloud.region };
    await cloud.ensureInstanceProfile(role, { name, role: spec.role, tags });
    return name;
  }

  async #v1Conditions(nodeClass: NodeClass, resolved: ConditionChanges): Promise<ConditionChanges> {
    const { traits, settings } = this.#cluster;
    const isUbuntu = annotationOf(nodeClass, BETA_UBUNTU)?.includes('incompatible');
    const dependents = {
      ...resolved,
      ...(isUbuntu && { AMIsReady: failed('AMINotFound', 'Ubuntu needs amiSelectorTerms in v1') }),
      ...(settings.reservedCapacity && { CapacityReservationsReady: TRUE }),
      ...(traits.placementGroups && { PlacementGroupReady: TRUE }),
      ...(traits.classValidation && { ValidationSucceeded: await this.#validate(nodeClass, resolved) }),
    };
    return { ...dependents, Ready: this.#readiness(nodeClass, dependents) };
  }

  /** A condition that an error left at an earlier generation says nothing of the class as it is now. */
  #readiness(nodeClass: NodeClass, dependents: ConditionChanges): Verdict {
    const isStale = ([type, condition]: [string, ConditionChanges[string]]): boolean =>
      condition === conditionOf(nodeClass, type) && condition?.observedGeneration !== nodeClass.metadata.generation;
    const stale = this.#cluster.traits.observesGeneration ? Object.entries(dependents).filter(isStale) : [];
    if (stale.length === 0) return readiness(dependents);
    const ready = readiness({ ...dependents, ...Object.fromEntries(stale.map(([type]) => [type, UNKNOWN])) });
    const message = stale.map(([type, condition]) => `${type}=${condition?.status}`).join(', ');
    return ready.status === 'False' ? ready : { status: 'Unknown', reason: 'ReconcilingDependents', message };
  }

  async #validate(nodeClass: NodeClass, { AMIsReady }: ConditionChanges): Promise<Verdict> {
    const { traits, process } = this.#cluster;
    if (traits.dryRunsLaunch && AMIsReady && AMIsReady.status !== 'True') {
      return { status: AMIsReady.status, reason: 'DependenciesNotReady', message: 'Awaiting AMI resolution' };
    }
    if (!traits.dryRunsLaunch || process.setup.env.DISABLE_DRY_RUN === 'true') return TRUE;
    const key = hashOf([nodeClass.metadata.uid, nodeClass.spec]);
    const known = this.#verdicts.get(key);
    if (known && known.until > Date.now()) return known.verdict;
    const verdict = await this.#dryRun(nodeClass);
    this.#verdicts.set(key, { verdict, until: Date.now() + VERDICT_TTL_MS });
    return verdict;
  }

  async #dryRun({ metadata, spec }: NodeClass): Promise<Verdict> {
    const { cloud, role } = this.#cluster;
    const tags = launchTags(this.#cluster, this.#fleet.dialect, 'dry-run', { name: metadata.name, spec });
    const context = {
      ...Object.fromEntries(Object.entries(tags).map(([key, value]) => [`aws:RequestTag/${key}`, value])),
      'aws:TagKeys': Object.keys(tags),
    };
    for (const [call, resource] of Object.entries(DRY_RUNS)) {
      try {
        const arn = `arn:${cloud.partition}:ec2:${cloud.region}:${cloud.account}:${resource}/*`;
        await cloud.authorize(role, `ec2:${call}`, arn, context);
      } catch (error) {
        if (!messageOf(error).includes('not authorized')) throw error;
        return failed(`${call}AuthCheckFailed`, messageOf(error));
      }
    }
    return TRUE;
  }
}
