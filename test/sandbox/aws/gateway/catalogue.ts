// What the account offers: one family of instance types, a subnet in each zone, and one security group. The ids
// are the stand-in's, so that either controller can take over the other's nodes.
import { resourceId } from '../../karpenter/model/ids.ts';
import { zonesOf } from '../../karpenter/model/offerings.ts';
import type { Account } from '../account.ts';
import type { Params } from '../query.ts';
import { passesFilters, tagSetOf } from '../ec2-protocol.ts';

const PRICE_PER_CORE = 0.048;

/** Cheapest first. */
export const INSTANCE_TYPES = Object.entries({ large: 2, xlarge: 4, '2xlarge': 8, '4xlarge': 16 }).map(
  ([size, cores]) => ({ name: `m5.${size}`, cores, memoryMiB: cores * 4096, price: cores * PRICE_PER_CORE }),
);

function typeInfo({ name, cores, memoryMiB }: (typeof INSTANCE_TYPES)[number]): object {
  const card = { networkCardIndex: 0, maximumNetworkInterfaces: 3 };
  return {
    instanceType: name,
    hypervisor: 'nitro',
    bareMetal: false,
    supportedUsageClasses: ['on-demand', 'spot'],
    supportedVirtualizationTypes: ['hvm'],
    processorInfo: { supportedArchitectures: ['x86_64'], manufacturer: 'Intel', sustainedClockSpeedInGhz: 3.1 },
    vCpuInfo: { defaultVCpus: cores },
    memoryInfo: { sizeInMiB: memoryMiB },
    networkInfo: {
      maximumNetworkInterfaces: 3,
      ipv4AddressesPerInterface: 10,
      defaultNetworkCardIndex: 0,
      encryptionInTransitSupported: false,
      networkCards: [card],
    },
  };
}

export class Catalogue {
  readonly groupId: string;
  readonly subnets: { subnetId: string; availabilityZone: string; availabilityZoneId: string }[];
  readonly #discovery: Record<string, string>;

  constructor({ region, clusterName }: Account) {
    this.groupId = resourceId('sg', clusterName);
    this.subnets = zonesOf(region).map((zone, index) => ({
      subnetId: resourceId('subnet', zone),
      availabilityZone: zone,
      availabilityZoneId: `box-az${index + 1}`,
    }));
    this.#discovery = { 'karpenter.sh/discovery': clusterName };
  }

  /** The calls of EC2 that only read this. */
  readonly reads: Record<string, (params: Params) => object> = {
    DescribeInstanceTypes: () => ({ instanceTypeSet: INSTANCE_TYPES.map(typeInfo) }),
    DescribeInstanceTypeOfferings: () => ({
      instanceTypeOfferingSet: this.#inEachZone(({ name }, location) => ({ instanceType: name, location })),
    }),
    DescribeSpotPriceHistory: () => ({
      spotPriceHistorySet: this.#inEachZone(({ name, price }, availabilityZone) => ({
        instanceType: name,
        availabilityZone,
        spotPrice: price / 2,
        timestamp: new Date(),
      })),
    }),
    DescribeAvailabilityZones: () => ({
      availabilityZoneInfo: this.subnets.map(({ availabilityZone: zoneName, availabilityZoneId: zoneId }) => ({
        zoneName,
        zoneId,
        zoneType: 'availability-zone',
      })),
    }),
    DescribeSubnets: (params) => ({
      subnetSet: this.subnets
        .filter(({ subnetId }) => passesFilters(params, { 'subnet-id': subnetId }, this.#discovery))
        .map((subnet) => ({ ...subnet, ...this.#common, availableIpAddressCount: 8000, mapPublicIpOnLaunch: false })),
    }),
    DescribeSecurityGroups: (params) => ({
      securityGroupInfo: passesFilters(params, { 'group-id': this.groupId, 'group-name': 'nodes' }, this.#discovery)
        ? [{ groupId: this.groupId, groupName: 'nodes', ...this.#common }]
        : [],
    }),
    DescribeCapacityReservations: () => ({ capacityReservationSet: [] }),
    DescribePlacementGroups: () => ({ placementGroupSet: [] }),
  };

  get #common(): object {
    return { vpcId: 'vpc-05a4d0b0c5a4d0b0c', tagSet: tagSetOf(this.#discovery) };
  }

  #inEachZone(describe: (type: (typeof INSTANCE_TYPES)[number], zone: string) => object): object[] {
    return INSTANCE_TYPES.flatMap((type) => this.subnets.map((subnet) => describe(type, subnet.availabilityZone)));
  }
}
