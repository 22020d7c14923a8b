// CreateFleet and DescribeInstances, over the sandbox's instances.
import type { Cloud, Instance } from '../../contracts.ts';
import { CAPACITY_TYPE, INSTANCE_CPU, INSTANCE_MEMORY } from '../../karpenter/model/keys.ts';
import { AwsError } from '../aws-error.ts';
import type { Params } from '../query.ts';
import { type Catalogue, INSTANCE_TYPES } from './catalogue.ts';
import { creationTagsOf, listIn, passesFilters, tagSetOf, under, valuesIn } from '../ec2-protocol.ts';
import type { LaunchTemplates } from './launch-templates.ts';
import { bootstrapIn, registrationIn } from './user-data.ts';

export class Fleet {
  readonly #cloud: Cloud;
  readonly #catalogue: Catalogue;
  readonly #templates: LaunchTemplates;
  readonly #launchTimes = new Map<string, Date>();

  constructor(cloud: Cloud, catalogue: Catalogue, templates: LaunchTemplates) {
    this.#cloud = cloud;
    this.#catalogue = catalogue;
    this.#templates = templates;
    cloud.onInstancesChanged(() => {
      for (const { id } of cloud.instances()) if (!this.#launchTimes.has(id)) this.#launchTimes.set(id, new Date());
    });
  }

  /** Launches the cheapest type on offer. */
  async create(roleArn: string, params: Params): Promise<object> {
    const offers = listIn(params, 'LaunchTemplateConfigs').flatMap((config) =>
      listIn(config, 'Overrides').map((override) => ({ ...under(config, 'LaunchTemplateSpecification'), ...override })),
    );
    const type = INSTANCE_TYPES.find(({ name }) => offers.some(({ InstanceType }) => InstanceType === name));
    const offer = offers.find(({ InstanceType }) => InstanceType === type?.name);
    const subnet = this.#catalogue.subnets.find(({ subnetId }) => subnetId === offer?.SubnetId);
    if (!type || !offer || !subnet) throw new AwsError('InvalidParameterValue', 'No override can be launched.');
    const { id, name, imageId, instanceProfile, userData } = this.#templates.find(offer);
    const { subnetId, availabilityZone } = subnet;
    const node = registrationIn(userData);
    Object.assign(node.labels, { [INSTANCE_CPU]: String(type.cores), [INSTANCE_MEMORY]: String(type.memoryMiB) });
    const tags = creationTagsOf(params);
    const bootstrap = bootstrapIn(userData);
    const request = {
      instanceType: type.name,
      zone: availabilityZone,
      imageId,
      bootstrap,
      userData,
      instanceProfile,
      tags,
      node,
    };
    const { TotalTargetCapacity, DefaultTargetCapacityType } = under(params, 'TargetCapacitySpecification');
    const launches = Array.from({ length: Number(TotalTargetCapacity) }, () => this.#cloud.launch(roleArn, request));
    const launched = {
      instanceIds: (await Promise.all(launches)).map((instance) => instance.id),
      instanceType: type.name,
      lifecycle: DefaultTargetCapacityType,
      launchTemplateAndOverrides: {
        launchTemplateSpecification: { launchTemplateId: id, launchTemplateName: name, version: '1' },
        overrides: { instanceType: type.name, subnetId, availabilityZone, imageId },
      },
    };
    return { fleetId: `fleet-${id}`, errorSet: [], fleetInstanceSet: [launched] };
  }

  describe(params: Params): object {
    const ids = valuesIn(params, 'InstanceId');
    const found = this.#cloud
      .instances()
      .filter(({ id }) => ids.length === 0 || ids.includes(id))
      .filter(({ tags }) => passesFilters(params, { 'instance-state-name': 'running' }, tags));
    return { reservationSet: found.map((instance) => ({ instancesSet: [this.#viewOf(instance)] })) };
  }

  #viewOf({ id, imageId, instanceType, zone, nodeName, node, tags }: Instance): object {
    const { groupId, subnets } = this.#catalogue;
    const { subnetId, ...placement } = subnets.find(({ availabilityZone }) => availabilityZone === zone) ?? {};
    return {
      instanceId: id,
      imageId,
      instanceType,
      instanceState: { code: 16, name: 'running' },
      launchTime: this.#launchTimes.get(id),
      privateDnsName: nodeName,
      placement: { ...placement, tenancy: 'default' },
      subnetId,
      groupSet: [{ groupId }],
      tagSet: tagSetOf(tags),
      ...(node.labels[CAPACITY_TYPE] === 'spot' && { instanceLifecycle: 'spot', spotInstanceRequestId: `sir-${id}` }),
    };
  }
}
