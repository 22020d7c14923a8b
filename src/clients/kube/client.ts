import type { IncomingMessage } from 'node:http';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import pRetry from 'p-retry';
import { z } from 'zod';
import { Problem } from '../../api/problem.ts';
import { jsonOf, reducedListOf, textOf } from './body.ts';
import type { Connection } from './connection.ts';
import { errorFromNetwork, errorFromResponse, isConversionFailure, KubeError, unlessStatus } from './errors.ts';
import { formatRef, pathOf, rootOf, type Collection, type ObjectRef } from './resources.ts';
import { metadataOnly, type Metadata } from './schemas.ts';

export interface ListOptions {
  labelSelector?: string;
  fieldSelector?: string;
  /** Ask for PartialObjectMetadata, which is far smaller. */
  metadataOnly?: boolean;
  /** Let the API server answer from its cache: cheap, perhaps a moment old, and in one page. */
  cached?: boolean;
  pageSize?: number;
}

interface WatchOptions {
  since?: string;
  seconds?: number;
  /** Also yield BOOKMARK events, whose object holds only a resourceVersion. */
  bookmarks?: boolean;
}

export interface KubeClientOptions {
  signal?: AbortSignal;
  retries?: number;
  timeoutMs?: number;
  onResponse?(method: string, status: number): void;
}

export interface Page<T> {
  items: T[];
  next: string | undefined;
  /** The same on every page of a list. Empty for a type that is not served. */
  resourceVersion: string;
}

interface Call {
  method: string;
  path: string;
  object: string;
  query?: Record<string, string | undefined>;
  headers?: Record<string, string>;
  body?: unknown;
  read?: (response: IncomingMessage) => Promise<unknown>;
}

const REQUEST_TIMEOUT_MS = 65_000;
const START_UP_MS = 30_000;
const WATCH_SECONDS = 300;
const FIELD_MANAGER = 'karpenter-upgrade';
const METADATA_LIST = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1';
const METADATA_ONLY = 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json';

const pageSchema = z.object({
  metadata: z.object({ continue: z.string().optional(), resourceVersion: z.string().default('') }),
  items: z.array(z.unknown()).nullish(),
});
const discoverySchema = z.object({
  resources: z.array(z.object({ name: z.string(), kind: z.string(), namespaced: z.boolean() })),
});

/** Sends and receives raw JSON: client-node's typed serialiser drops fields from CRDs. */
export class KubeClient {
  private readonly connection: Connection;
  private readonly options: KubeClientOptions;

  constructor(connection: Connection, options: KubeClientOptions = {}) {
    this.connection = connection;
    this.options = options;
  }

  get server(): string {
    return this.connection.server;
  }

  get signal(): AbortSignal | undefined {
    return this.options.signal;
  }

  /** The same connection with other options. */
  with(options: KubeClientOptions): KubeClient {
    return new KubeClient(this.connection, { ...this.options, ...options });
  }

  async get<T>(ref: ObjectRef, schema: z.ZodType<T>): Promise<T | undefined> {
    const found = await unlessStatus([404], this.call({ method: 'GET', path: pathOf(ref), object: formatRef(ref) }));
    return found === undefined ? undefined : parse(schema, found, ref);
  }

  async getMetadata(ref: ObjectRef): Promise<Metadata | undefined> {
    const request = { method: 'GET', path: pathOf(ref), object: formatRef(ref), headers: { accept: METADATA_ONLY } };
    const found = await unlessStatus([404], this.call(request));
    return found === undefined ? undefined : parse(metadataOnly, found, ref);
  }

  /** One page, and the token of the next. A type that is not served is empty. */
  async page<T>(collection: Collection, schema: z.ZodType<T>, options: ListOptions, token?: string): Promise<Page<T>> {
    const { cached, pageSize = 500 } = options;
    const scope = cached ? { resourceVersion: '0' } : { limit: String(pageSize) };
    const body = await unlessStatus([404], this.call(listCall(collection, options, { continue: token, ...scope })));
    const { items, metadata } = parse(pageSchema, body ?? { metadata: {} }, collection);
    return {
      items: (items ?? []).map((item) => parse(schema, item, collection)),
      next: metadata.continue || undefined,
      resourceVersion: metadata.resourceVersion,
    };
  }

  /** Yields page after page, so that a large collection is never in memory whole. */
  async *pages<T>(collection: Collection, schema: z.ZodType<T>, options: ListOptions = {}): AsyncGenerator<T[]> {
    let token: string | undefined;
    do {
      const { items, next } = await this.page(collection, schema, options, token);
      yield items;
      token = next;
    } while (token);
  }

  async list<T>(collection: Collection, schema: z.ZodType<T>, options?: ListOptions): Promise<T[]> {
    const items: T[] = [];
    for await (const page of this.pages(collection, schema, options)) items.push(...page);
    return items;
  }

  /**
   * A long list from the API server's cache, which has no pages, and has converted each object already.
   * While the cache is filling, the server waits or, from Kubernetes 1.31, says 429. Only for version "0" may it turn to etcd.
   */
  async listCache<T>(
    collection: Collection,
    schema: z.ZodType<T>,
    notOlderThan: string,
    options: ListOptions = {},
  ): Promise<Omit<Page<T>, 'next'>> {
    const read: Call['read'] = (response) => reducedListOf(response, (item) => parse(schema, item, collection));
    const scope = { resourceVersion: notOlderThan, resourceVersionMatch: 'NotOlderThan' };
    const body = await this.call({ ...listCall(collection, options, scope), read });
    const { items, metadata } = parse(pageSchema, body, collection);
    return { items: items as T[], resourceVersion: metadata.resourceVersion };
  }

  listMetadata(collection: Collection, options?: ListOptions): Promise<Metadata[]> {
    return this.list(collection, metadataOnly, { ...options, metadataOnly: true });
  }

  create(collection: Collection | ObjectRef, body: unknown, options: { dryRun?: boolean } = {}): Promise<unknown> {
    return this.write('POST', collection, { body, query: { dryRun: options.dryRun ? 'All' : undefined } });
  }

  /** Succeeds when the object exists already. */
  async createIfAbsent(collection: Collection, body: unknown): Promise<void> {
    await unlessStatus([409], this.create(collection, body));
  }

  replace(ref: ObjectRef, body: unknown): Promise<unknown> {
    return this.write('PUT', ref, { body });
  }

  /** A JSON merge patch. The answer is the object's metadata alone. */
  patch(ref: ObjectRef, body: unknown, options: { dryRun?: boolean } = {}): Promise<unknown> {
    const headers = { 'content-type': 'application/merge-patch+json', accept: METADATA_ONLY };
    return this.write('PATCH', ref, { body, headers, query: { dryRun: options.dryRun ? 'All' : undefined } });
  }

  /** Succeeds when the object is gone already. With `uid`, a newer object of the same name is safe. */
  async delete(ref: ObjectRef, options: { uid?: string; gracePeriodSeconds?: number } = {}): Promise<void> {
    const { uid, gracePeriodSeconds } = options;
    const body = { propagationPolicy: 'Background', gracePeriodSeconds, preconditions: uid ? { uid } : undefined };
    await unlessStatus([404], this.call({ method: 'DELETE', path: pathOf(ref), object: formatRef(ref), body }));
  }

  /**
   * Yields each changed object until the server ends the watch. With no `since`, it starts with those that exist in the
   * cache: a newer server ends a watch from the latest state when it cannot prove that its cache is fresh.
   */
  async *watch<T>(
    collection: Collection,
    schema: z.ZodType<T>,
    { since, seconds = WATCH_SECONDS, bookmarks }: WatchOptions = {},
  ): AsyncGenerator<{ type: string; object: T }> {
    const query = {
      watch: 'true',
      resourceVersion: since ?? '0',
      timeoutSeconds: String(seconds),
      allowWatchBookmarks: bookmarks ? 'true' : undefined,
    };
    const request = { method: 'GET', path: pathOf(collection), object: formatRef(collection), query };
    // The deadline also ends a connection that has gone silent.
    const response = await this.open(request, AbortSignal.timeout((seconds + 15) * 1000));
    try {
      for await (const line of createInterface({ input: response })) {
        const event = z.object({ type: z.string(), object: z.unknown() }).parse(JSON.parse(line));
        if (event.type === 'ERROR' && since === undefined) return;
        if (event.type === 'ERROR') throw errorFromResponse(request.object, 410, JSON.stringify(event.object));
        yield { type: event.type, object: parse(schema, event.object, collection) };
      }
    } finally {
      response.destroy();
    }
  }

  /** Finds where an object of any kind lives; undefined when the cluster does not serve its kind. */
  async locate(object: Omit<ObjectRef, 'plural'>): Promise<ObjectRef | undefined> {
    const request = { method: 'GET', path: rootOf(object.apiVersion), object: `API ${object.apiVersion}` };
    const { resources } = discoverySchema.parse((await unlessStatus([404], this.call(request))) ?? { resources: [] });
    const found = resources.find(({ kind, name }) => kind === object.kind && !name.includes('/'));
    return found && { ...object, plural: found.name, namespace: found.namespaced ? object.namespace : undefined };
  }

  /** Such as `v1.29.4-eks-036c24b`. */
  async serverVersion(): Promise<string> {
    const body = await this.call({ method: 'GET', path: '/version', object: 'API server' });
    return z.object({ gitVersion: z.string() }).parse(body).gitVersion;
  }

  /** An API server that has just started forbids everything until it has read its RBAC rules. */
  mayBeStarting(): boolean {
    return performance.now() - (this.connection.unansweredAt ?? -Infinity) < START_UP_MS;
  }

  private write(method: string, target: Collection, call: Partial<Call>): Promise<unknown> {
    const query = { ...call.query, fieldManager: FIELD_MANAGER };
    return this.call({ method, path: pathOf(target), object: formatRef(target), ...call, query });
  }

  /** Every write here is safe to send twice: names are fixed, and patches state the end result. */
  private call(request: Call): Promise<unknown> {
    const { signal, retries = 4 } = this.options;
    const mayRetry = (error: Error): boolean =>
      error instanceof KubeError &&
      !isConversionFailure(error) &&
      (error.status === 0 || error.status >= 500 || (error.status === 429 && !request.path.endsWith('/eviction')));
    return pRetry(() => this.callOnce(request), {
      retries,
      signal,
      minTimeout: 100,
      randomize: true,
      shouldRetry: async ({ error }) => {
        if (!mayRetry(error)) return false;
        if (error instanceof KubeError) await sleep(Math.min(error.retryAfterMs, 10_000), undefined, { signal });
        return true;
      },
    });
  }

  private async callOnce(request: Call): Promise<unknown> {
    // AbortSignal.timeout() would keep a kilobyte for each request until its time is up, long after the answer.
    const deadline = new AbortController();
    const expire = (): void => deadline.abort(new DOMException('The operation timed out', 'TimeoutError'));
    const timer = setTimeout(expire, this.options.timeoutMs ?? REQUEST_TIMEOUT_MS);
    try {
      const headers = { 'accept-encoding': 'gzip', ...request.headers };
      return await this.read(await this.open({ ...request, headers }, deadline.signal), request);
    } finally {
      clearTimeout(timer);
    }
  }

  private async read(response: IncomingMessage, { read = jsonOf }: Call): Promise<unknown> {
    try {
      return await read(response);
    } catch (error) {
      if (error instanceof Problem) throw error;
      throw errorFromNetwork(this.connection.server, error instanceof SyntaxError ? 'the reply is not JSON' : error);
    }
  }

  private async open(request: Call, deadline: AbortSignal): Promise<IncomingMessage> {
    const { method, object } = request;
    const headers = { accept: 'application/json', 'content-type': 'application/json', 'user-agent': FIELD_MANAGER };
    const body = request.body === undefined ? undefined : JSON.stringify(request.body);
    try {
      const response = await this.connection.send({
        method,
        path: targetOf(request),
        headers: { ...headers, ...request.headers, 'content-length': String(Buffer.byteLength(body ?? '')) },
        body,
        signal: this.options.signal ? AbortSignal.any([this.options.signal, deadline]) : deadline,
      });
      const status = response.statusCode ?? 0;
      this.options.onResponse?.(method, status);
      if (status < 300) return response;
      throw errorFromResponse(object, this.meaningOf(status), await textOf(response), response.headers['retry-after']);
    } catch (error) {
      if (error instanceof Problem) throw error;
      this.connection.unansweredAt = performance.now();
      throw errorFromNetwork(this.connection.server, error);
    }
  }

  private meaningOf(status: number): number {
    return status === 403 && this.mayBeStarting() ? 503 : status;
  }
}

function listCall(collection: Collection, options: ListOptions, scope: Call['query']): Call {
  const { labelSelector, fieldSelector } = options;
  const query = { labelSelector, fieldSelector, ...scope };
  const headers = options.metadataOnly ? { accept: METADATA_LIST } : undefined;
  return { method: 'GET', path: pathOf(collection), object: formatRef(collection), query, headers };
}

function targetOf({ path, query = {} }: Call): string {
  const search = new URLSearchParams(Object.entries(query).filter((pair): pair is [string, string] => !!pair[1]));
  return search.size > 0 ? `${path}?${search.toString()}` : path;
}

function parse<T>(schema: z.ZodType<T>, data: unknown, source: Collection): T {
  const result = schema.safeParse(data);
  if (result.success) return result.data;
  const fields = result.error.issues.map((issue) => issue.path.join('.')).join(', ');
  throw new Problem({
    code: 'UnexpectedObject',
    object: formatRef(source),
    cause: `These fields are missing or have an unexpected form: ${fields}`,
    remedy: 'Correct the object, or use a newer karpenter-upgrade',
  });
}
