// Lists that are read again and again, and that may be as old as the API server's cache.
import pRetry from 'p-retry';
import { z } from 'zod';
import type { KubeClient } from './client.ts';
import { hasStatus } from './errors.ts';
import { FollowedList, type Change, type ListSource } from './followed-list.ts';
import type { ResourceType } from './resources.ts';

const identitySchema = z.object({ metadata: z.object({ name: z.string(), resourceVersion: z.string() }) });
const bookmarkSchema = z.object({ metadata: z.object({ resourceVersion: z.string() }) });

// No object can have this name, so the answer holds only the version of the list.
const NO_OBJECT = 'metadata.name=-';
// The API server sends a bookmark two seconds before a watch ends, which is how a quiet list is known to be current.
const WATCH_SECONDS = 3;
// A minute, which is as long as an older API server waits by itself.
const WHILE_CACHE_FILLS = { retries: 30, minTimeout: 2000, factor: 1 };

/** Returns a function that lists a type that has no namespace. After its first call, it reads only what has changed. */
export function recentLister<T>(schema: z.ZodType<T>): (kube: KubeClient, type: ResourceType) => Promise<T[]> {
  const lists = new Map<string, FollowedList<T>>();
  return (kube, type) => {
    const key = `${kube.server} ${type.kind}`;
    const list = lists.get(key) ?? new FollowedList<T>();
    lists.set(key, list);
    return list.read(listSourceOf(kube, type, schema));
  };
}

export function listSourceOf<T>(kube: KubeClient, type: ResourceType, schema: z.ZodType<T>): ListSource<T> {
  const namedSchema = z.preprocess(
    (object) => ({ identity: object, value: object }),
    z.object({ identity: identitySchema, value: schema }),
  );
  const impatient = kube.with({ retries: 0 });
  return {
    apiVersion: type.apiVersion,
    async list() {
      const objects = new Map<string, T>();
      for (let token: string | undefined; ;) {
        const { items, next, resourceVersion } = await kube.page(type, namedSchema, {}, token);
        for (const { identity, value } of items) objects.set(identity.metadata.name, value);
        if (!next) return { objects, resourceVersion };
        token = next;
      }
    },
    async listCache(notOlderThan) {
      // With a broken conversion webhook the cache never fills, and this says so a minute sooner.
      await impatient.page(type, z.unknown(), { pageSize: 1, metadataOnly: true });
      const isFilling = ({ error }: { error: Error }): boolean => hasStatus(error, 429);
      const { items, resourceVersion } = await pRetry(() => impatient.listCache(type, namedSchema, notOlderThan), {
        ...WHILE_CACHE_FILLS,
        shouldRetry: isFilling,
        signal: kube.signal,
      });
      return { objects: new Map(items.map(({ identity, value }) => [identity.metadata.name, value])), resourceVersion };
    },
    async latestVersion() {
      const { resourceVersion } = await impatient.page(type, z.unknown(), { fieldSelector: NO_OBJECT, cached: true });
      // A type that is no longer served has none.
      return z.string().min(1).parse(resourceVersion);
    },
    async *changesSince(since): AsyncIterable<Change<T>> {
      const options = { since, seconds: WATCH_SECONDS, bookmarks: true };
      for await (const { type: event, object } of kube.watch(type, z.unknown(), options)) {
        if (event === 'BOOKMARK') yield bookmarkSchema.parse(object).metadata;
        else if (event === 'DELETED') yield identitySchema.parse(object).metadata;
        else yield { ...identitySchema.parse(object).metadata, value: schema.parse(object) };
      }
    },
  };
}
