import pMap from 'p-map';

const WRITES_IN_FLIGHT = 8;

/** Works on a few items at a time. On an error it starts no more, and returns only once none is in flight. */
export async function inParallel<T>(items: Iterable<T>, work: (item: T) => Promise<unknown>): Promise<void> {
  const errors: unknown[] = [];
  const guarded = async (item: T): Promise<void> => {
    if (errors.length === 0) await work(item).catch((error: unknown) => errors.push(error));
  };
  await pMap(items, guarded, { concurrency: WRITES_IN_FLIGHT });
  if (errors.length > 0) throw errors[0];
}

/** Reads something for each item, a few at a time, and keeps their order. */
export async function readEach<T, R>(items: readonly T[], read: (item: T) => Promise<R>): Promise<R[]> {
  const results: R[] = [];
  await inParallel(items.entries(), async ([index, item]) => (results[index] = await read(item)));
  return results;
}
