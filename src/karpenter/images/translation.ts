// What else must change in a class when its image is of another family.
import { z } from 'zod';
import type { JsonObject } from '../../lib/json.ts';
import type { Family } from './alias.ts';

/** What a user must know of a change. It never quotes user data beyond the name of a command, a flag or a path. */
export interface ChangeNote {
  /** `Refused`: the change must not be made. `Unchecked`: it is kept, and may not work. `Translated`: it is rewritten. */
  kind: 'Refused' | 'Unchecked' | 'Translated';
  field: 'userData' | 'blockDeviceMappings' | 'amiFamily';
  /** In `spec.userData`, counted from 1. */
  line?: number;
  /** A clause. */
  text: string;
}

export interface Translation {
  spec: JsonObject;
  notes: ChangeNote[];
}

const ROOT = '/dev/xvda';
/** Bottlerocket keeps its system on the first device, and images and pods on this one. */
const DATA = '/dev/xvdb';
const SMALLEST_AMAZON_LINUX_GIB = 20;

const mappingsSchema = z.array(
  z.looseObject({
    deviceName: z.string().optional(),
    ebs: z.looseObject({ volumeSize: z.string().optional(), snapshotID: z.string().optional() }).optional(),
  }),
);
type Mapping = z.infer<typeof mappingsSchema>[number];

/** Without mappings of its own, a class gets those of the new family from Karpenter. */
export function blockDevicesFor(spec: JsonObject, from: Family, to: Family): Translation {
  const mappings = mappingsSchema.catch([]).parse(spec.blockDeviceMappings);
  if (mappings.length === 0 || (from === 'bottlerocket') === (to === 'bottlerocket')) return { spec, notes: [] };
  const [source, target] = to === 'bottlerocket' ? [ROOT, DATA] : [DATA, ROOT];
  const translate = to === 'bottlerocket' ? withDataDevice : withoutDataDevice;
  const translated = mappings.some(({ ebs }) => ebs?.snapshotID) ? undefined : translate(mappings);
  const cause = `${to} keeps images and pods on ${target}, where ${from} has them on ${source}`;
  const field = 'blockDeviceMappings';
  if (!translated)
    return { spec, notes: [{ kind: 'Refused', field, text: `${cause}, and these cannot simply be moved` }] };
  const text = `${cause}, so that volume moves`;
  return { spec: { ...spec, blockDeviceMappings: translated }, notes: [{ kind: 'Translated', field, text }] };
}

function withDataDevice([root, other]: Mapping[]): Mapping[] | undefined {
  if (other || root?.deviceName !== ROOT) return undefined;
  // The rest, such as the key that encrypts it, holds for both volumes.
  const { iops, throughput, ...shared } = root.ebs ?? {};
  const system = { deviceName: ROOT, ebs: { ...shared, volumeSize: '4Gi', volumeType: 'gp3' } };
  return [system, { ...root, deviceName: DATA }];
}

function withoutDataDevice(mappings: Mapping[]): Mapping[] | undefined {
  const data = mappings.find(({ deviceName }) => deviceName === DATA);
  const [, size, unit] = /^(\d+)([GT])i?$/.exec(data?.ebs?.volumeSize ?? '') ?? [];
  const isLargeEnough = unit === 'T' || Number(size) >= SMALLEST_AMAZON_LINUX_GIB;
  const hasOthers = mappings.some(({ deviceName }) => deviceName !== ROOT && deviceName !== DATA);
  return data && isLargeEnough && !hasOthers ? [{ ...data, deviceName: ROOT }] : undefined;
}
