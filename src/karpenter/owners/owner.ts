import { z } from 'zod';
import type { CHANGE_STATES } from '../../api/status.ts';
import { valueAt, type JsonObject } from '../../lib/json.ts';
import type { ChangeEdits, ChartEdit, ObjectEdit, Owner } from './edits.ts';

/** All that is known of one tool that deploys Karpenter or its pools. `karpenter/ownership.ts` lists them. */
export interface OwnerType {
  /** It is stored in plans, so it never changes. */
  kind: string;
  /** For messages, as in `Argo CD Application`. */
  title: string;
  /** It makes Helm releases, which record what it applies and take over only objects that bear their marks. */
  usesHelm: boolean;
  /** It runs in a loop, and puts back what others change without anybody asking it to. */
  heals?: boolean;
  /** The keys of the labels and annotations that it writes on what it applies. They never belong in a source. */
  marks?: RegExp;
  /** How the name of its field manager starts. */
  fieldManager?: string;
  /** Its apply sends back what it has read of an object, so it comes to own annotations that its source does not have. */
  appliesWhatItRead?: boolean;
  /** The owner that the object's own marks name. `witnesses` come from `findWitnesses`. */
  recognise?(object: MarkedObject, witnesses: readonly string[]): OwnerName | undefined;
  /** For a mark that proves nothing alone: the names of the owners that say they deploy this Deployment. */
  findWitnesses?(reader: OwnerReader, deployment: MarkedObject): Promise<string[]>;
  /** For a tool that does not mark CRDs. */
  findCrdOwner?(reader: OwnerReader, evidence: CrdEvidence): Promise<OwnerName | undefined>;
  read?(reader: OwnerReader, owner: Owner): Promise<Delivery>;
  /** What stops it from deleting a CRD. */
  crdAnnotations?: Record<string, string>;
  /** Its rules for leaving alone what Karpenter writes: to its webhooks and their certificate, and to its CRDs. */
  ignoreRules?: { webhooks(certificate: string): JsonObject[]; conversion: JsonObject[] };
  /** How to make a change of either chart in this tool, where no patch does it. */
  chartInstructions?(edit: ChartEdit): string[];
  /** What a person must know who changes pools and classes with this tool. */
  poolInstructions?: string[];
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
  /** The version that it asks for; undefined when it does not deploy that chart directly. */
  declaredVersion?(chart: string): string | undefined;
  /** How its latest attempt went. `NotCommitted` stands for having applied all that it has. */
  sync?: OwnerSync;
  /** These two give undefined when the owner does not deploy that chart, or the controller's, directly. */
  changeChart?(edit: ChartEdit): Proposal | undefined;
  /** Declares the CRD chart under this name, beside the controller's chart. */
  addCrdSource?(name: string, edit: CrdSource): Proposal | undefined;
  /** For a wrapper chart or manifests in Git: all of the change but the version and the values. */
  changeGitSource?(edit: ChartEdit): Proposal;
}

export interface CrdSource extends ChartEdit {
  /** The annotations that stop every tool from deleting a CRD. */
  protection: Record<string, string>;
}

export interface OwnerSync {
  state: (typeof CHANGE_STATES)[number];
  /** In the tool's own words, which may quote a value. */
  message?: string;
}

/** A change in one tool's terms. */
export interface Proposal extends Pick<ChangeEdits, 'newSource'> {
  edits: ObjectEdit[];
  /** False where the version and the values are left to a person. */
  isComplete: boolean;
  /** The chart is known to be a dependency of one in Git. */
  isWrapped?: boolean;
  /** What a person must know or do besides. */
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
  ): Promise<T | undefined>;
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

/** The metadata of an owner's own object. Its marks say whether another owner applies it in turn. */
export const ownerMetadata = z.object({ name: z.string(), namespace: z.string(), labels: texts, annotations: texts });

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
