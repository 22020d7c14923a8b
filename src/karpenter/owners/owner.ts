import { z } from 'zod';
import { valueAt, type JsonObject } from '../../lib/json.ts';
import type { CrdSpec } from '../crds.ts';
import type { ChangeEdits, ChartEdit, Owner } from './edits.ts';

/** All that is known of one tool that deploys Karpenter or its pools. `karpenter/ownership.ts` lists them. */
export interface OwnerType {
  /** It is stored in plans, so it never changes. */
  kind: string;
  /** For messages, as in `Argo CD Application`. */
  title: string;
  /** It makes Helm releases, which record what it applies and take over only objects that bear their marks. */
  usesHelm: boolean;
  /** The keys of the labels and annotations that it writes on what it applies. They never belong in a source. */
  marks?: RegExp;
  /** How the name of its field manager starts. */
  fieldManager?: string;
  /** The owner that the object's own marks name. `witnesses` come from `findWitnesses`. */
  recognise?(object: MarkedObject, witnesses: readonly string[]): OwnerName | undefined;
  /** For a mark that proves nothing alone: the names of the owners that say they deploy this Deployment. */
  findWitnesses?(reader: OwnerReader, deployment: MarkedObject): Promise<string[]>;
  /** For a tool that does not mark CRDs. */
  findCrdOwner?(reader: OwnerReader, evidence: CrdEvidence): Promise<OwnerName | undefined>;
  read?(reader: OwnerReader, owner: Owner): Promise<Delivery>;
  /** What stops it from deleting a CRD and, where asked, lets it remove a conversion block whole. */
  crdAnnotations?(dropsConversion: boolean): Record<string, string>;
  /** Whether it deletes an object with these annotations once its chart drops it. Without this, Helm's rule holds. */
  prunes?(annotations: Record<string, string>): boolean;
}

export type OwnerName = Omit<Owner, 'kind'>;

/** What an owner's own objects say. It is empty where they live in another cluster, or may not be read. */
export interface Delivery {
  /** The owner's object as it was read, so that preflight can refuse values that are nested too deeply. */
  declaration?: JsonObject;
  /** The controller's values, where all of them can be read here. */
  values?: JsonObject;
  /** It leaves out the `crds/` folder of the controller's chart. */
  skipsCrds?: boolean;
  /** Where it keeps its Helm records, if not in its own namespace. */
  storageNamespace?: string;
  /** The API version at which it applies an object; undefined when it does not. */
  appliedVersion?(kind: string, name: string): string | undefined;
  /** Each of these three gives undefined when the owner does not deploy that chart directly. */
  changeController?(edit: ControllerEdit): Proposal | undefined;
  changeCrds?(edit: CrdEdit): Proposal | undefined;
  /** Declares the CRD chart under this name, beside the controller's chart. */
  addCrdSource?(name: string, edit: CrdEdit): Proposal | undefined;
}

export interface ControllerEdit extends ChartEdit {
  /** The Secret that the controller keeps its webhook's certificate in. Undefined for a release with no webhook. */
  certificate: string | undefined;
}

export interface CrdEdit extends ChartEdit {
  converts: boolean;
  /** The conversion block must go whole. An apply would leave what Karpenter wrote there, and be refused. */
  dropsConversion: boolean;
  /** The annotations that stop every tool from deleting a CRD. */
  protection: Record<string, string>;
}

/** A change in one tool's terms. Without `patches`, the user is told how to make it by hand. */
export interface Proposal extends Pick<ChangeEdits, 'patches' | 'newSource'> {
  /** What a person must know or do besides. Key names only, never a value. */
  notes: string[];
}

export interface CrdEvidence {
  crds: MarkedObject[];
  controller: Owner | undefined;
  /** The CRDs name a Helm release that exists. */
  hasRelease: boolean;
}

/** Reads an owner's own objects. One that is absent, forbidden or of another shape is not found. */
export interface OwnerReader {
  /** A hub may hold thousands, so only those that pass the test are kept. */
  list<T>(
    query: { apiVersion: string; kind: string; plural: string } & Partial<OwnerName>,
    schema: z.ZodType<T>,
    test?: (object: T) => boolean,
  ): Promise<T[]>;
  /** Reads at the version that the kind's CRD stores. */
  get<T>(
    ref: { group: string; kind: string; plural: string } & OwnerName,
    schema: z.ZodType<T>,
  ): Promise<{ object: T; crd: CrdSpec } | undefined>;
}

/** The controller writes to these, so a tool that heals them would never come to rest. */
export const WEBHOOK_KINDS = ['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration'];

const texts = z.record(z.string(), z.string()).catch({});
export const markedSchema = z.looseObject({
  apiVersion: z.string().catch(''),
  kind: z.string().catch(''),
  metadata: z.looseObject({
    name: z.string().catch(''),
    namespace: z.string().catch(''),
    labels: texts,
    annotations: texts,
  }),
});
export type MarkedObject = z.infer<typeof markedSchema>;

/** The owner in a pair of marks whose keys end in `name` and `namespace`. */
export function namedBy(marks: Record<string, string>, prefix: string): OwnerName | undefined {
  const name = marks[`${prefix}name`];
  return name ? { name, namespace: marks[`${prefix}namespace`] } : undefined;
}

/** Whether a program whose name starts so still holds some field of the object. */
export function wasWrittenBy(object: JsonObject, program: string): boolean {
  const entries = z.array(z.object({ manager: z.string() })).safeParse(valueAt(object, ['metadata', 'managedFields']));
  return entries.data?.some(({ manager }) => manager.startsWith(program)) ?? false;
}
