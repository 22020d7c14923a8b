import type { ReleaseRef } from '../../clients/helm/releases.ts';
import type { ValueEdit } from '../../karpenter/handoff/value-edits.ts';
import { labelOfOwner, type Owner } from '../../karpenter/ownership.ts';
import { keysOfBoth } from '../../karpenter/values/tree.ts';
import { yamlOf } from '../../karpenter/yaml-text.ts';
import { isObject, sameJson, valueAt, type JsonObject } from '../../lib/json.ts';
import type { PendingChange } from '../step.ts';

/** What is asked of the controller's owner, in no one tool's terms. */
export interface ControllerEdit {
  chartVersion: string;
  edits: ValueEdit[];
  /** The Secret that the controller keeps its webhook's certificate in. Undefined for a release with no webhook. */
  certificate: string | undefined;
}

/** What is asked of the CRDs' owner, in no one tool's terms. */
export interface CrdEdit {
  chartVersion: string;
  values: JsonObject;
  release: ReleaseRef;
  converts: boolean;
  /** The conversion block must go whole. An apply would leave what Karpenter wrote there, and be refused. */
  dropsConversion: boolean;
}

/** A part of a change, in the terms of one tool. */
export interface Publication {
  files: Record<string, string>;
  /** What a person must know or do besides. Key names only, never a value. */
  notes: string[];
  /** There is no patch, and the notes say why. */
  isByHand?: boolean;
}

export const NOTHING: Publication = { files: {}, notes: [], isByHand: true };

/** The controller writes to these, so a tool that heals them would never come to rest. */
export const WEBHOOK_KINDS = ['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration'];

/** One field of an object: its JSON pointer, what it holds, and what it should hold. */
export type FieldEdit = [pointer: string, present: unknown, wanted: unknown];

/** Key by key, since a live map holds what a template or a substitution put there, which must not go into Git. */
function operationsOf([path, present, value]: FieldEdit): JsonObject[] {
  if (sameJson(present, value)) return [];
  if (!isObject(present) || !isObject(value))
    return [value === undefined ? { op: 'remove', path } : { op: 'add', path, value }];
  return keysOfBoth(present, value).flatMap((key) => {
    const pointer = `${path}/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`;
    return operationsOf([pointer, valueAt(present, [key]), valueAt(value, [key])]);
  });
}

/** A JSON patch, since a merge patch would replace a list of sources whole. No file when nothing differs. */
export function patchFile(
  kind: string,
  { name, namespace }: { name: string; namespace: string },
  edits: FieldEdit[],
): Publication['files'] {
  const operations = edits.flatMap(operationsOf);
  if (operations.length === 0) return {};
  const header = `# A JSON patch (RFC 6902) to ${kind} ${namespace}/${name}. Make these edits where it is declared.\n`;
  return { [`${kind.toLowerCase()}-${name}.patch.yaml`]: header + yamlOf(operations) };
}

/** The list, with those of `entries` that it lacks. */
export function including<T>(list: T[] | undefined, entries: T[]): T[] | undefined {
  const added = entries.filter((entry) => !list?.some((other) => sameJson(other, entry)));
  return added.length > 0 ? [...(list ?? []), ...added] : list;
}

export function pendingChangeOf(owner: Owner, summary: string, ...parts: Publication[]): PendingChange {
  const notes = parts.flatMap((part) => part.notes).map((note) => `- ${note}\n`);
  const readme = `${summary}\n\n${notes.join('')}\nThe run goes on by itself once this is live. Commit nothing beyond it.\n`;
  const files = Object.fromEntries(parts.flatMap((part) => Object.entries(part.files)));
  return { owner: labelOfOwner(owner), summary, files: { 'README.txt': readme, ...files } };
}
