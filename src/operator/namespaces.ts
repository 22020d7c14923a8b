// A Lease elects one leader in a namespace. This decides between the leaders of several namespaces.
import { OPERATOR_ANNOTATION, UPGRADES } from '../api/resource.ts';
import type { Clients } from '../clients/index.ts';
import { LEASES } from '../clients/kube/resources.ts';
import { leaseSchema, metadataOnly, type Metadata } from '../clients/kube/schemas.ts';
import type { Pass } from '../engine/pass.ts';
import { LEASE_NAME } from './leader-election.ts';

// Twice a Lease's duration. A leader that cannot renew stops after ten seconds, so clocks may differ by twenty.
const SILENCE_MS = 30_000;

/** The namespaces in which an operator leads now, the one that was installed first at the front. */
async function leadingNamespaces({ kube, clock }: Clients): Promise<string[]> {
  const leases = await kube.list(LEASES, leaseSchema, { fieldSelector: `metadata.name=${LEASE_NAME}`, cached: true });
  const ageOf = ({ creationTimestamp, namespace }: Metadata): string => `${creationTimestamp} ${namespace}`;
  return leases
    .filter(({ spec }) => spec.holderIdentity && clock.now().getTime() - Date.parse(spec.renewTime) < SILENCE_MS)
    .sort((a, b) => ageOf(a.metadata).localeCompare(ageOf(b.metadata)))
    .flatMap(({ metadata }) => metadata.namespace ?? []);
}

/**
 * The other namespace whose operator acts on this resource, if there is one. A resource belongs to the namespace that
 * holds its record. When no operator leads there any more, the record and the backups are copied here.
 */
export async function otherOperatorFor(pass: Pass): Promise<string | undefined> {
  const { upgrade, runs, clients } = pass;
  const own = clients.store.namespace;
  const home = await runs.namespaceOf(upgrade);
  if (home === own) return undefined;
  // What this process remembers of the run is from before the other namespace had it.
  runs.forget(upgrade);

  const leaders = await leadingNamespaces(clients);
  const acting = home !== undefined && leaders.includes(home) ? home : (leaders[0] ?? own);
  if (acting !== own) return acting;
  if (home !== undefined) await takeOver(pass, home);
  return undefined;
}

async function takeOver({ upgrade, runs, clients, warn }: Pass, from: string): Promise<void> {
  const { namespace } = clients.store;
  await runs.copyFrom(from, upgrade);
  const { name, resourceVersion } = upgrade.metadata;
  const metadata = { annotations: { [OPERATOR_ANNOTATION]: namespace }, resourceVersion };
  Object.assign(upgrade.metadata, metadataOnly.parse(await clients.kube.patch({ ...UPGRADES, name }, { metadata })));
  await warn('OperatorMoved', `No operator leads in namespace ${from}, so the one in ${namespace} has taken over.`);
}
