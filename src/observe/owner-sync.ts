// How far an owner has got with a change that is not live yet.
import { redact } from '../clients/helm/client.ts';
import { isPending, listRevisions, readRevision } from '../clients/helm/releases.ts';
import type { KubeClient } from '../clients/kube/client.ts';
import type { ChartEdit } from '../karpenter/owners/edits.ts';
import type { Delivery, OwnerSync } from '../karpenter/owners/owner.ts';
import { formatOwner, isPlainHelm, ownerOf, typeOfOwner, type Owner } from '../karpenter/ownership.ts';
import { readDelivery } from './owners.ts';

/** An owner, and the chart that is asked of it. There is none in a change to pools. */
export interface Request {
  owner: Owner;
  chart?: ChartEdit;
}

const LONGEST_MESSAGE = 1500;
const MOST_OWNERS = 5;

/** The state that most needs a person's attention. Undefined where no owner can be seen. */
export async function observeSync(
  kube: KubeClient,
  requests: Request[],
  secrets?: unknown,
): Promise<OwnerSync | undefined> {
  const all = await Promise.all(requests.slice(0, MOST_OWNERS).map((request) => syncOf(kube, request)));
  const found = ['Failed', 'Applying', 'NotCommitted']
    .map((state) => all.find((one) => one?.state === state))
    .find(Boolean);
  if (!found?.message) return found;
  // Argo CD quotes the command that failed, with every parameter in it.
  const message = redact(found.message.replace(/(--set[\w-]* [^=\s]+=).*?(?= --|`|$)/gs, '$1[value]'), secrets);
  return { ...found, message: message.slice(0, LONGEST_MESSAGE) };
}

async function syncOf(kube: KubeClient, { owner, chart }: Request): Promise<OwnerSync | undefined> {
  if (!typeOfOwner(owner).read) return chart && helmSyncOf(kube, chart);
  const delivery = await readDelivery(kube, owner);
  const own = named(owner, syncOfDelivery(delivery, chart));
  if (own?.state !== 'NotCommitted') return own;
  // A commit to the owner's own object comes through whoever applies that.
  const parent = ownerOf(delivery.declaration ?? {});
  const above = parent && !isPlainHelm(parent) ? named(parent, (await readDelivery(kube, parent)).sync) : undefined;
  return above?.state === 'Failed' ? above : own;
}

function syncOfDelivery(delivery: Delivery, chart: ChartEdit | undefined): OwnerSync | undefined {
  const declared = chart && delivery.declaredVersion?.(chart.name);
  const isOtherVersion = declared !== undefined && declared.replace(/^v/, '') !== chart?.version.replace(/^v/, '');
  return isOtherVersion ? { state: 'NotCommitted', message: `It asks for ${chart?.name} ${declared}` } : delivery.sync;
}

function named(owner: Owner, sync: OwnerSync | undefined): OwnerSync | undefined {
  return sync?.message ? { ...sync, message: `${formatOwner(owner)}: ${sync.message}` } : sync;
}

/** A tool with nothing in the cluster shows only in the records of the Helm that it runs. */
async function helmSyncOf(kube: KubeClient, { release, version }: ChartEdit): Promise<OwnerSync> {
  const [newest] = await listRevisions(kube, release);
  const place = `Helm release ${release.namespace}/${release.name}`;
  if (newest && isPending(newest)) return { state: 'Applying', message: `${place} is ${newest.status}` };
  const failed = newest?.status === 'failed' ? await readRevision(kube, newest) : undefined;
  if (failed?.chart.metadata.version !== version) return { state: 'NotCommitted' };
  return { state: 'Failed', message: `${place}: ${redact(failed.info?.description ?? 'It failed', failed.config)}` };
}
