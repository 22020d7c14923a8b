import { z } from 'zod';
import { isObject, mergePatchBetween, pickBy, sameJson, withMergePatch, type JsonObject } from '../../lib/json.ts';
import { aliasOfClass, FAMILY_NAMES, familyOfClass, parseAlias, type Family } from './alias.ts';
import { blockDevicesFor, type ChangeNote, type Translation } from './translation.ts';
import { BOOTSTRAP } from './user-data/bootstrap-call.ts';
import { userDataForAl2023 } from './user-data/to-al2023.ts';

/** A JSON merge patch of an EC2NodeClass's spec. It holds only the fields that change, and null removes one. */
export const classFieldsSchema = z.record(z.string(), z.unknown());
export type ClassFields = z.infer<typeof classFieldsSchema>;

export interface ClassChange {
  after: ClassFields;
  /** Puts back exactly what `after` changes. */
  before: ClassFields;
  notes: ChangeNote[];
}

/** Every field that a change of the image may touch. */
const IMAGE_FIELDS = [
  'amiSelectorTerms',
  'amiFamily',
  'userData',
  'kubelet',
  'instanceStorePolicy',
  'blockDeviceMappings',
];

export function imageFieldsOf(spec: JsonObject): JsonObject {
  return pickBy(spec, (_value, key) => IMAGE_FIELDS.includes(key));
}

export function withClassFields(spec: JsonObject, fields: ClassFields): JsonObject {
  return classFieldsSchema.parse(withMergePatch(spec, fields));
}

/** The names of the fields of a spec that a patch would change. */
export function fieldsToChange(spec: JsonObject, fields: ClassFields): string[] {
  const patched = withClassFields(spec, fields);
  return Object.keys(fields).filter((key) => !sameJson(spec[key], patched[key]));
}

/**
 * What must change in a class for it to use an alias. Both patches are empty when it does so already. After a note that
 * is `Refused` they hold no translation, and must not be applied.
 */
export function changeOfClass(spec: unknown, alias: string): ClassChange {
  const present = isObject(spec) ? spec : {};
  const family = parseAlias(alias)?.family;
  const translation = family ? translate(present, family) : { spec: present, notes: [] };
  const refusals = translation.notes.filter(({ kind }) => kind === 'Refused');
  const wanted = { ...(refusals.length > 0 ? present : translation.spec), amiSelectorTerms: [{ alias }] };
  return {
    after: classFieldsSchema.parse(mergePatchBetween(present, wanted)),
    before: classFieldsSchema.parse(mergePatchBetween(wanted, present)),
    notes: refusals.length > 0 ? refusals : translation.notes,
  };
}

/** The system on the class's nodes. Undefined for a Custom class that selects by id, and whose user data does not tell. */
export function systemOfClass(spec: JsonObject): Family | undefined {
  const family = familyOfClass(spec);
  if (family !== 'custom') return family;
  return parseAlias(aliasOfClass(spec) ?? '')?.family ?? (userDataOf(spec).includes(BOOTSTRAP) ? 'al2' : undefined);
}

function translate(spec: JsonObject, to: Family): Translation {
  const from = systemOfClass(spec);
  if (from === to) return { spec, notes: [] };
  const ofUserData = translateUserData(spec, from, to);
  const ofDevices = blockDevicesFor(ofUserData.spec, from ?? to, to);
  const notes = [...ofUserData.notes, ...ofDevices.notes];
  if (staysCustom(spec, ofUserData.spec)) {
    const text = `amiFamily stays Custom, so the user data alone must make ${to} join the cluster`;
    return { spec: ofDevices.spec, notes: [...notes, { kind: 'Unchecked', field: 'userData', text }] };
  }
  return {
    spec: spec.amiFamily === undefined ? ofDevices.spec : { ...ofDevices.spec, amiFamily: FAMILY_NAMES[to] },
    notes: [...familyNotes(spec, from ?? to, to), ...notes],
  };
}

function userDataOf({ userData }: JsonObject): string {
  return typeof userData === 'string' ? userData : '';
}

/** Karpenter takes over only from a call of bootstrap.sh that is translated, or where there is no user data. */
function staysCustom(before: JsonObject, after: JsonObject): boolean {
  return before.amiFamily === 'Custom' && userDataOf(before).trim() !== '' && after.userData === before.userData;
}

function translateUserData(spec: JsonObject, from: Family | undefined, to: Family): Translation {
  const text = userDataOf(spec);
  if (!from || !text.trim()) return { spec, notes: [] };
  if (from === 'al2' && to === 'al2023') return userDataForAl2023(spec, text);
  const why = `it is written for ${from}, and the only translation is from al2 to al2023`;
  return { spec, notes: [{ kind: 'Refused', field: 'userData', text: why }] };
}

function familyNotes(spec: JsonObject, from: Family, to: Family): ChangeNote[] {
  const field = 'amiFamily';
  if (from.startsWith('windows') !== to.startsWith('windows')) {
    return [{ kind: 'Refused', field, text: `pods that run on ${from} cannot run on ${to}` }];
  }
  const text = `Custom becomes ${FAMILY_NAMES[to]}, so that Karpenter gives nodes the cluster's details, labels and taints`;
  return spec.amiFamily === 'Custom' ? [{ kind: 'Translated', field, text }] : [];
}
