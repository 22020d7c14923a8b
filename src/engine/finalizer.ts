import { FINALIZER, UPGRADES } from '../api/resource.ts';
import { unlessStatus } from '../clients/kube/errors.ts';
import { metadataOnly } from '../clients/kube/schemas.ts';
import type { Pass } from './pass.ts';

/** The finalizer is there only while a deletion would leave something to tidy, so other resources go at once. */
export async function setFinalizer({ upgrade: { metadata }, clients }: Pass, wanted: boolean): Promise<void> {
  if (metadata.finalizers.includes(FINALIZER) === wanted) return;
  const finalizers = wanted
    ? [...metadata.finalizers, FINALIZER]
    : metadata.finalizers.filter((name) => name !== FINALIZER);
  const patch = { metadata: { finalizers, resourceVersion: metadata.resourceVersion } };
  const request = clients.kube.patch({ ...UPGRADES, name: metadata.name }, patch);
  const written = await (wanted ? request : unlessStatus([404], request));
  metadata.finalizers = finalizers;
  if (written) metadata.resourceVersion = metadataOnly.parse(written).resourceVersion;
}
