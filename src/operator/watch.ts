import type { Logger } from 'pino';
import { messageOf } from '../api/problem.ts';
import { RETRY_ANNOTATION, UPGRADES } from '../api/resource.ts';
import type { Clients } from '../clients/index.ts';
import { metadataOnly, type Metadata } from '../clients/kube/schemas.ts';

const RELIST_MS = 15_000;
const FIRST_RECONNECT_MS = 250;
const SLOWEST_RECONNECT_MS = 10_000;

/** Changes when there is something new to act on, and not when status is written. */
function signatureOf({ uid, generation, deletionTimestamp, annotations }: Metadata): string {
  return JSON.stringify([uid, generation, deletionTimestamp, annotations[RETRY_ANNOTATION]]);
}

/** Names each resource that changed, until the signal aborts. A list now and then makes up for a lost event. */
export async function watchUpgrades(
  clients: Pick<Clients, 'kube' | 'clock'>,
  log: Logger,
  stop: AbortSignal,
  changed: (name: string) => void,
): Promise<void> {
  const kube = clients.kube.with({ signal: stop });
  const seen = new Map<string, string>();
  const notice = (name: string, signature: string | undefined): void => {
    if (seen.get(name) === signature) return;
    if (signature === undefined) seen.delete(name);
    else seen.set(name, signature);
    changed(name);
  };
  const pause = (milliseconds: number): Promise<void> => clients.clock.sleep(milliseconds, stop).catch(() => undefined);

  const watchForever = async (): Promise<void> => {
    for (let delay = FIRST_RECONNECT_MS; !stop.aborted; await pause(delay)) {
      try {
        for await (const { type, object } of kube.watch(UPGRADES, metadataOnly)) {
          delay = FIRST_RECONNECT_MS;
          notice(object.name, type === 'DELETED' ? undefined : signatureOf(object));
        }
      } catch (error) {
        delay = Math.min(SLOWEST_RECONNECT_MS, delay * 2);
        if (!stop.aborted) log.warn(`Cannot watch KarpenterUpgrades; is their CRD installed? ${messageOf(error)}`);
      }
    }
  };
  const relistForever = async (): Promise<void> => {
    for (await pause(RELIST_MS); !stop.aborted; await pause(RELIST_MS)) {
      const listed = await kube.list(UPGRADES, metadataOnly, { metadataOnly: true }).catch(() => undefined);
      if (!listed) continue;
      const signatures = new Map(listed.map((metadata) => [metadata.name, signatureOf(metadata)]));
      for (const name of new Set([...seen.keys(), ...signatures.keys()])) notice(name, signatures.get(name));
    }
  };
  await Promise.all([watchForever(), relistForever()]);
}
