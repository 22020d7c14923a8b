import { gunzipSync, gzipSync } from 'node:zlib';
import { z } from 'zod';
import { Problem } from '../api/problem.ts';
import { GROUP } from '../api/resource.ts';
import type { KubeClient } from './kube/client.ts';
import { unlessStatus } from './kube/errors.ts';
import { formatRef, SECRETS, type ObjectRef } from './kube/resources.ts';
import { metadataOnly, metadataSchema, stringMap, type Metadata } from './kube/schemas.ts';

/** What a Secret holds: `run`, `backup`, `backup-part` or `change`. */
export const CONTENT_LABEL = `${GROUP}/content`;

// Only a run's record has a second format. The rest is written in the first, which every release can open.
const NEWEST_FORMAT = 2;
const DATA_KEY = 'data.json.gz';
// A Secret holds 1 MiB at most.
const LARGEST_PAYLOAD = 1_000_000;

const secretSchema = z.object({ metadata: metadataSchema, data: stringMap });
const envelopeSchema = z.object({ formatVersion: z.number(), content: z.unknown() });

export interface Stored<T> {
  content: T;
  resourceVersion: string;
}

export interface SecretEntry {
  name: string;
  labels: Record<string, string>;
  annotations?: Record<string, string>;
  formatVersion?: number;
  content: unknown;
}

/** Gzipped, versioned JSON in Secrets of the operator's namespace. They have no owner, so they outlive the resource. */
export class SecretStore {
  readonly namespace: string;
  private readonly kube: KubeClient;

  constructor(kube: KubeClient, namespace: string) {
    this.kube = kube;
    this.namespace = namespace;
  }

  /** The same store in another namespace. */
  in(namespace: string): SecretStore {
    return new SecretStore(this.kube, namespace);
  }

  async read<T>(
    name: string,
    schema: z.ZodType<T> | ((formatVersion: number) => z.ZodType<T>),
  ): Promise<Stored<T> | undefined> {
    const secret = await this.kube.get(this.refOf(name), secretSchema);
    if (!secret) return undefined;
    const { formatVersion, content } = this.open(name, secret.data[DATA_KEY] ?? '');
    if (formatVersion > NEWEST_FORMAT) {
      throw this.unreadable(name, `A newer release wrote it, in format ${formatVersion}`, 'Use that release');
    }
    const parsed = (typeof schema === 'function' ? schema(formatVersion) : schema).safeParse(content);
    if (!parsed.success) throw this.damaged(name);
    return { content: parsed.data, resourceVersion: secret.metadata.resourceVersion };
  }

  async readExisting<T>(name: string, schema: z.ZodType<T>): Promise<T> {
    const stored = await this.read(name, schema);
    if (!stored) throw this.unreadable(name, 'It does not exist', "Check the name, and the operator's namespace");
    return stored.content;
  }

  /** Creates the Secret or, given the version last read, replaces it. A rival's write makes this fail with 409. */
  async write(entry: SecretEntry, resourceVersion?: string): Promise<string> {
    const body = this.secretOf(entry, resourceVersion);
    const written = resourceVersion
      ? await this.kube.replace(this.refOf(entry.name), body)
      : await this.kube.create({ ...SECRETS, namespace: this.namespace }, body);
    return metadataOnly.parse(written).resourceVersion;
  }

  /** Writes whether or not the Secret exists. */
  async overwrite(entry: SecretEntry): Promise<void> {
    const created = await unlessStatus([409], this.write(entry));
    if (created === undefined) await this.kube.replace(this.refOf(entry.name), this.secretOf(entry));
  }

  list(labelSelector: string): Promise<Metadata[]> {
    return this.kube.listMetadata({ ...SECRETS, namespace: this.namespace }, { labelSelector });
  }

  /** The namespaces that have a Secret of this name. */
  async namespacesWith(name: string): Promise<string[]> {
    const found = await this.kube.listMetadata(SECRETS, { fieldSelector: `metadata.name=${name}` });
    return found.flatMap(({ namespace }) => namespace ?? []);
  }

  /** Copies a Secret as it is, over any of the new name. */
  async copy(name: string, to: SecretStore, newName: string = name): Promise<void> {
    const secret = await this.kube.get(this.refOf(name), secretSchema);
    if (!secret) return;
    const { labels, annotations } = secret.metadata;
    await to.overwrite({ name: newName, labels, annotations, ...this.open(name, secret.data[DATA_KEY] ?? '') });
  }

  delete(name: string): Promise<void> {
    return this.kube.delete(this.refOf(name));
  }

  private secretOf(entry: SecretEntry, resourceVersion?: string): unknown {
    const { name, labels, annotations, formatVersion = 1, content } = entry;
    const payload = gzipSync(JSON.stringify({ formatVersion, content }));
    if (payload.length > LARGEST_PAYLOAD) {
      throw new Problem({
        code: 'TooLargeToStore',
        object: formatRef(this.refOf(name)),
        cause: `Its content is ${payload.length} bytes compressed, and a Secret holds 1 MiB`,
        remedy: 'Move large files out of the Helm values and the userData of classes',
      });
    }
    return {
      apiVersion: 'v1',
      kind: 'Secret',
      type: `${GROUP}/data`,
      metadata: { name, resourceVersion, annotations, labels },
      data: { [DATA_KEY]: payload.toString('base64') },
    };
  }

  private open(name: string, data: string): z.infer<typeof envelopeSchema> {
    try {
      return envelopeSchema.parse(JSON.parse(gunzipSync(Buffer.from(data, 'base64')).toString()));
    } catch {
      throw this.damaged(name);
    }
  }

  private refOf(name: string): ObjectRef {
    return { ...SECRETS, namespace: this.namespace, name };
  }

  private damaged(name: string): Problem {
    return this.unreadable(name, 'Its content is damaged', 'Restore it from a cluster backup, or delete it');
  }

  private unreadable(name: string, cause: string, remedy: string): Problem {
    return new Problem({ code: 'StoredDataUnreadable', object: formatRef(this.refOf(name)), cause, remedy });
  }
}
