// Keeps a long list up to date by asking only for what has changed. Nothing runs between two reads.

/** A change to one object, whose value is absent once it is gone. With no name, nothing has changed up to that version. */
export interface Change<T> {
  name?: string;
  resourceVersion: string;
  value?: T;
}

export interface Known<T> {
  /** By name. */
  objects: Map<string, T>;
  resourceVersion: string;
}

export interface ListSource<T> {
  apiVersion: string;
  /** As etcd holds them. The API server calls the conversion webhook once for each that is stored in another version. */
  list(): Promise<Known<T>>;
  listCache(notOlderThan: string): Promise<Known<T>>;
  /** How far the API server's cache has come. */
  latestVersion(): Promise<string>;
  /** What happened after that version, and goes on happening for a moment. It throws if the server cannot say. */
  changesSince(resourceVersion: string): AsyncIterable<Change<T>>;
}

// A shorter list is read whole in less time than a watch may take.
const WORTH_FOLLOWING = 300;
// The API server keeps changes for little longer than this, and an idle operator should hold no list.
const KEPT_MS = 2 * 60_000;

export class FollowedList<T> {
  private known: Known<T> | undefined;
  private apiVersion = '';
  /** The version of the last read, if that was a long list. One API server's cache may lag behind another's. */
  private longAt: string | undefined;
  private expiry: NodeJS.Timeout | undefined;

  /** In the order of their names. They are shared between callers, and must not be changed. */
  async read(source: ListSource<T>): Promise<T[]> {
    // A second caller finds nothing here meanwhile, and lists for itself.
    const earlier = this.apiVersion === source.apiVersion ? this.known : undefined;
    this.known = undefined;
    const known = earlier && (await catchUp(earlier, source)) ? earlier : await this.list(source);
    this.longAt = known.objects.size >= WORTH_FOLLOWING ? known.resourceVersion : undefined;
    if (this.longAt) this.keep(known, source.apiVersion);
    return [...known.objects].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, value]) => value);
  }

  /** A cache that does not fill gives no reason. A list from etcd then gives the objects, or the error. */
  private list(source: ListSource<T>): Promise<Known<T>> {
    return this.longAt ? source.listCache(this.longAt).catch(() => source.list()) : source.list();
  }

  private keep(known: Known<T>, apiVersion: string): void {
    this.apiVersion = apiVersion;
    this.known = known;
    clearTimeout(this.expiry);
    this.expiry = setTimeout(() => (this.known = undefined), KEPT_MS).unref();
  }
}

/** False when the changes cannot be had, as after a change of the CRD. */
async function catchUp<T>(known: Known<T>, source: ListSource<T>): Promise<boolean> {
  try {
    const latest = BigInt(await source.latestVersion());
    while (BigInt(known.resourceVersion) < latest) {
      const before = known.resourceVersion;
      await applyChanges(known, source, latest);
      // Silence proves nothing, since a server may end a watch before it has sent what it has.
      if (known.resourceVersion === before) return false;
    }
    return true;
  } catch {
    return false;
  }
}

async function applyChanges<T>(known: Known<T>, source: ListSource<T>, latest: bigint): Promise<void> {
  for await (const { name, resourceVersion, value } of source.changesSince(known.resourceVersion)) {
    if (name && value !== undefined) known.objects.set(name, value);
    else if (name) known.objects.delete(name);
    known.resourceVersion = resourceVersion;
    if (BigInt(resourceVersion) >= latest) return;
  }
}
