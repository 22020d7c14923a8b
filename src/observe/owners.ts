import { z } from 'zod';
import type { KubeClient } from '../clients/kube/client.ts';
import { unlessStatus } from '../clients/kube/errors.ts';
import { CRDS, DEPLOYMENTS } from '../clients/kube/resources.ts';
import { jsonObject } from '../clients/kube/schemas.ts';
import { crdSpecSchema, storageVersionOf } from '../karpenter/crds.ts';
import { CONTROLLER_CHART, CRD_CHART } from '../karpenter/names.ts';
import { plainHelm } from '../karpenter/owners/helm.ts';
import { markedSchema, type Delivery, type OwnerReader } from '../karpenter/owners/owner.ts';
import { EXTERNAL, isPlainHelm, isTerraform, OWNER_TYPES, ownerOf, typeOfOwner } from '../karpenter/ownership.ts';
import type { ManagedBy, Owner } from '../karpenter/ownership.ts';
import type { Deployment } from './controller.ts';
import type { LiveCrd } from './crds.ts';
import { observeRelease, type ReleaseFacts } from './release.ts';

/** Who must make each change. Undefined means the operator. */
export interface Owners {
  controller?: Owner;
  crds?: Owner;
  /** The controller's owner, which `managedBy: Operator` passes over. */
  overruled?: Owner;
}

export interface ControllerOwnership extends Pick<Owners, 'controller' | 'overruled'> {
  delivery: Delivery;
  release: ReleaseFacts | undefined;
}

export async function observeControllerOwner(
  kube: KubeClient,
  deployment: Deployment,
  releaseName: string,
  managedBy: ManagedBy,
): Promise<ControllerOwnership> {
  const ref = { namespace: deployment.metadata.namespace ?? '', name: releaseName };
  const [marked, release] = await Promise.all([gitOpsOwnerOf(kube, deployment), observeRelease(kube, ref)]);
  if (marked && managedBy !== 'Operator') {
    const delivery = await readDelivery(kube, marked);
    // Under a tool that makes no Helm release, one that is here is from before its time.
    if (!typeOfOwner(marked).usesHelm) return { controller: marked, delivery, release: undefined };
    const namespace = storageNamespaceOf(marked, delivery) ?? ref.namespace;
    return { controller: marked, delivery, release: (await observeRelease(kube, { ...ref, namespace })) ?? release };
  }
  // Nobody but its author can upgrade a chart that wraps Karpenter's, whatever the spec says.
  if (release && release.chartName !== CONTROLLER_CHART)
    return { controller: { kind: plainHelm.kind, ...ref }, delivery: {}, release };
  return { controller: managedBy === 'External' ? EXTERNAL : undefined, overruled: marked, delivery: {}, release };
}

/** A release's records lie beside its owner, not beside what it installs. */
export function storageNamespaceOf(owner: Owner, { storageNamespace }: Delivery): string | undefined {
  return storageNamespace ?? owner.namespace;
}

async function gitOpsOwnerOf(kube: KubeClient, { raw }: Deployment): Promise<Owner | undefined> {
  const deployment = markedSchema.parse({ ...raw, apiVersion: DEPLOYMENTS.apiVersion, kind: DEPLOYMENTS.kind });
  const witnesses = OWNER_TYPES.flatMap((type) => type.findWitnesses?.(readerOf(kube), deployment) ?? []);
  const owner = ownerOf(deployment, (await Promise.all(witnesses)).flat());
  return isPlainHelm(owner) ? undefined : owner;
}

interface CrdFacts extends Pick<ControllerOwnership, 'controller' | 'delivery'> {
  crds: LiveCrd[];
  crdRelease: ReleaseFacts | undefined;
}

export async function observeCrdOwner(
  kube: KubeClient,
  facts: CrdFacts,
  managedBy: ManagedBy,
): Promise<Owner | undefined> {
  const { crdRelease } = facts;
  const wrapper: Owner | undefined =
    crdRelease && crdRelease.chartName !== CRD_CHART
      ? { kind: plainHelm.kind, namespace: crdRelease.live.namespace, name: crdRelease.live.name }
      : undefined;
  if (managedBy === 'Operator') return wrapper;
  const found = (await gitOpsOwnerOfCrds(kube, facts)) ?? wrapper ?? terraformOwnerOf(facts) ?? presumedOwner(facts);
  return found ?? (managedBy === 'External' ? EXTERNAL : undefined);
}

async function gitOpsOwnerOfCrds(kube: KubeClient, facts: CrdFacts): Promise<Owner | undefined> {
  const crds = facts.crds.map(({ raw }) => markedSchema.parse(raw));
  const marked = crds.map((crd) => ownerOf(crd)).findLast((owner) => owner && typeOfOwner(owner).heals);
  if (marked) return marked;
  const evidence = { crds, controller: facts.controller, hasRelease: facts.crdRelease !== undefined };
  for (const type of OWNER_TYPES) {
    const found = await type.findCrdOwner?.(readerOf(kube), evidence);
    if (found) return { kind: type.kind, ...found };
  }
  return undefined;
}

/**
 * Of a release of the CRDs. Terraform's name on a CRD proves nothing alone, since it may only have installed the chart's
 * crds/ long ago. Nor does its absence, since a Helm that adopts a CRD writes nothing to it.
 */
function terraformOwnerOf({ controller, crds, crdRelease }: CrdFacts): Owner | undefined {
  const candidates = [controller, ...crds.map(({ raw }) => ownerOf(raw))];
  return crdRelease && !crdRelease.live.mark ? candidates.find(isTerraform) : undefined;
}

/** The controller's chart carries the CRDs, so its owner has them too, unless there is a sign that it does not. */
function presumedOwner({ controller, delivery, crdRelease }: CrdFacts): Owner | undefined {
  // Plain Helm installs a chart's crds/ once, and never touches them again.
  return crdRelease || isPlainHelm(controller) || delivery.skipsCrds ? undefined : controller;
}

export async function readDelivery(kube: KubeClient, owner: Owner): Promise<Delivery> {
  return (await typeOfOwner(owner).read?.(readerOf(kube), owner)) ?? {};
}

function readerOf(kube: KubeClient): OwnerReader {
  return {
    async list<T>(
      { name, ...collection }: Parameters<OwnerReader['list']>[0],
      schema: z.ZodType<T>,
      test = (_: T) => true,
    ) {
      const search = async (): Promise<T[]> => {
        const found: T[] = [];
        const options = { fieldSelector: name && `metadata.name=${name}`, pageSize: 100 };
        for await (const page of kube.pages(collection, jsonObject, options))
          found.push(...page.flatMap((item) => schema.safeParse(item).data ?? []).filter(test));
        return found;
      };
      return (await unlessStatus([403], search())) ?? [];
    },

    async get({ group, ...ref }, schema) {
      const definition = kube.get({ ...CRDS, name: `${ref.plural}.${group}` }, z.object({ spec: crdSpecSchema }));
      const crd = (await unlessStatus([403], definition))?.spec;
      if (!crd) return undefined;
      const apiVersion = `${group}/${storageVersionOf(crd)}`;
      return schema.safeParse(await unlessStatus([403], kube.get({ ...ref, apiVersion }, jsonObject))).data;
    },
  };
}
