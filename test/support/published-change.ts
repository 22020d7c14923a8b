import { gunzipSync } from 'node:zlib';
import type { Scene, Status } from './upgrade.ts';
import { AT_REST } from './upgrade.ts';

export interface PublishedChange {
  id: string;
  owner: string;
  summary: string;
  files: Record<string, string>;
}

/** The change that status points to; undefined once it has been withdrawn. */
export async function readChange({ sandbox }: Scene, status: Status): Promise<PublishedChange | undefined> {
  const { namespace, name } = (status.pendingChange ?? status.followUp)?.secretRef ?? {};
  const secret = name && (await sandbox.get(`/api/v1/namespaces/${namespace}/secrets/${name}`));
  return secret && JSON.parse(gunzipSync(Buffer.from(secret.data['data.json.gz'], 'base64')).toString()).content;
}

/** Hands each published change to `commit`, as a person would, until the run comes to rest or `stop` says so. */
export async function commitEachChange(
  scene: Scene,
  commit: (change: PublishedChange) => Promise<void>,
  stop: (status: Status) => unknown = (status) => AT_REST.includes(status.phase),
): Promise<{ status: Status; changes: PublishedChange[] }> {
  const changes: PublishedChange[] = [];
  // A patch is worked out from the owner's object, so it shrinks once committed. Only a new id is a new change.
  const seen = new Set<string>();
  const keyOf = ({ steps, pendingChange }: Status) =>
    pendingChange && `${steps.findIndex(({ state }: Status) => state !== 'Done')} ${pendingChange.id}`;
  for (;;) {
    const isNew = (now: Status) => keyOf(now) && !seen.has(keyOf(now));
    const status = await scene.upgrade.until('a change or the end', (now) => stop(now) || isNew(now));
    if (stop(status)) return { status, changes };
    seen.add(keyOf(status));
    const change = await readChange(scene, status);
    if (!change) continue;
    changes.push(change);
    await commit(change);
  }
}
