import { z } from 'zod';
import type { KubeClient } from '../clients/kube/client.ts';
import { unlessStatus } from '../clients/kube/errors.ts';
import { CRDS, type ObjectRef } from '../clients/kube/resources.ts';
import { jsonObject } from '../clients/kube/schemas.ts';
import { crdSpecSchema, storageVersionOf, type CrdSpec } from '../karpenter/crds.ts';
import { applicationSchema, type Application } from '../karpenter/handoff/application.ts';
import { helmReleaseSchema, ociRepositorySchema, type FluxRelease } from '../karpenter/handoff/helm-release.ts';
import type { Owner } from '../karpenter/ownership.ts';
import { valueAt } from '../lib/json.ts';

/** An owner's own declaration. Empty where it lives in another cluster, or may not be read. */
export interface Delivery {
  application?: Application;
  flux?: FluxRelease;
}

const APPLICATIONS = { apiVersion: 'argoproj.io/v1alpha1', kind: 'Application', plural: 'applications' };
const FLUX_KINDS = {
  HelmRelease: { group: 'helm.toolkit.fluxcd.io', plural: 'helmreleases' },
  Kustomization: { group: 'kustomize.toolkit.fluxcd.io', plural: 'kustomizations' },
  OCIRepository: { group: 'source.toolkit.fluxcd.io', plural: 'ocirepositories' },
};

export async function readDelivery(kube: KubeClient, owner: Owner | undefined): Promise<Delivery> {
  if (owner?.kind === 'HelmRelease') return { flux: await readFluxRelease(kube, owner) };
  if (owner?.kind !== 'Application' || !owner.name) return {};
  const named = await findApplications(kube, () => true, owner);
  // A mark names the namespace of every Application but those in Argo CD's own, which is not known here.
  return { application: named.length === 1 ? named[0] : named.find(({ metadata }) => metadata.namespace === 'argocd') };
}

/** A hub may hold thousands, so only those that pass the test are kept. */
export async function findApplications(
  kube: KubeClient,
  test: (application: Application) => boolean,
  { name, namespace }: Partial<Pick<Owner, 'name' | 'namespace'>> = {},
): Promise<Application[]> {
  const search = async (): Promise<Application[]> => {
    const found: Application[] = [];
    const options = { fieldSelector: name && `metadata.name=${name}`, pageSize: 100 };
    for await (const page of kube.pages({ ...APPLICATIONS, namespace }, jsonObject, options))
      found.push(...page.flatMap((item) => applicationSchema.safeParse(item).data ?? []).filter(test));
    return found;
  };
  return (await unlessStatus([403], search())) ?? [];
}

async function readFluxRelease(kube: KubeClient, owner: Owner): Promise<FluxRelease | undefined> {
  const found = await readFluxObject(kube, 'HelmRelease', owner, helmReleaseSchema);
  if (!found) return undefined;
  const { chartRef } = found.object.spec;
  const source =
    chartRef?.kind === 'OCIRepository'
      ? await readFluxObject(kube, 'OCIRepository', { namespace: owner.namespace, ...chartRef }, ociRepositorySchema)
      : undefined;
  const field = ['openAPIV3Schema', ...['spec', 'upgrade', 'serverSideApply'].flatMap((key) => ['properties', key])];
  const appliesServerSide = found.crd.versions.some(({ schema, storage }) => storage && valueAt(schema, field));
  return { release: found.object, repository: source?.object, appliesServerSide };
}

/** Flux's API versions differ between its releases, so its CRD says which one to read. */
export async function readFluxObject<T>(
  kube: KubeClient,
  kind: keyof typeof FLUX_KINDS,
  { name, namespace }: Pick<ObjectRef, 'name' | 'namespace'>,
  schema: z.ZodType<T>,
): Promise<{ object: T; crd: CrdSpec } | undefined> {
  const { group, plural } = FLUX_KINDS[kind];
  const definition = kube.get({ ...CRDS, name: `${plural}.${group}` }, z.object({ spec: crdSpecSchema }));
  const crd = (await unlessStatus([403], definition))?.spec;
  if (!crd) return undefined;
  const ref = { apiVersion: `${group}/${storageVersionOf(crd)}`, kind, plural, name, namespace };
  const { data: object } = schema.safeParse(await unlessStatus([403], kube.get(ref, jsonObject)));
  return object && { object, crd };
}
