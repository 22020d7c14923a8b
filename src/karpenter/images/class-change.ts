import { z } from 'zod';
import { isObject, mergePatchBetween, pickBy, sameJson, withMergePatch, type JsonObject } from '../../lib/json.ts';
import { FAMILY_NAMES, familyOfClass, parseAlias } from './alias.ts';

/** A JSON merge patch of an EC2NodeClass's spec. It holds only the fields that change, and null removes one. */
export const classFieldsSchema = z.record(z.string(), z.unknown());
export type ClassFields = z.infer<typeof classFieldsSchema>;

/** What a user must know of a change. It never quotes user data beyond the name of a command, a flag or a path. */
export interface ChangeNote {
  /** `Refused`: the change must not be made. `Unchecked`: it is kept, and may not work. `Translated`: it is rewritten. */
  kind: 'Refused' | 'Unchecked' | 'Translated';
  field: 'userData' | 'blockDeviceMappings' | 'amiFamily';
  /** In `spec.userData`, counted from 1. */
  line?: number;
  text: string;
}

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

/** What must change in a class for it to use an alias. Both patches are empty when it does so already. */
export function changeOfClass(spec: unknown, alias: string): ClassChange {
  const present = isObject(spec) ? spec : {};
  const family = parseAlias(alias)?.family;
  const wanted: JsonObject = { ...present, amiSelectorTerms: [{ alias }] };
  if (family && present.amiFamily && familyOfClass(present) !== 'custom') wanted.amiFamily = FAMILY_NAMES[family];
  return {
    after: classFieldsSchema.parse(mergePatchBetween(present, wanted)),
    before: classFieldsSchema.parse(mergePatchBetween(wanted, present)),
    notes: [],
  };
}
