import { z } from 'zod';
import { counted } from '../../api/finding.ts';
import { isTrue } from '../../clients/kube/schemas.ts';
import {
  conversionServiceOf,
  conversionServiceSchema,
  fingerprintOf,
  withConversion,
  type CrdSpec,
} from '../../karpenter/crds.ts';
import { readCrds, releaseOfCrd } from '../../observe/crds.ts';
import { observeControllerOwner, readDelivery } from '../../observe/owners.ts';
import { renderCrds } from '../../observe/sources.ts';
import { readController } from '../controller/release.ts';
import { defineStep, DONE, waiting } from '../step.ts';
import { crdChange, crdSourceName } from './crd-change.ts';
import { handOff, inspectStray } from './off-route-version.ts';

/**
 * Where no conversion is wanted, the stored version is what counts. An owner may apply the whole hop at once, and a
 * conversion block that is left on a CRD of one version is never called.
 */
function isLive(live: CrdSpec, wanted: CrdSpec, isInterim: boolean): boolean {
  if (conversionServiceOf(wanted)) return fingerprintOf(live) === fingerprintOf(wanted);
  const storesTheSame = fingerprintOf(withConversion(live, undefined)) === fingerprintOf(wanted);
  return storesTheSame && (isInterim || live.versions.length === 1);
}

export const awaitCrds = defineStep({
  kind: 'AwaitCRDs',
  skew: 'starts',
  stage: 'CRDsApplied',
  reversible: false,
  args: handOff.extend({
    conversion: conversionServiceSchema.optional(),
    /** A later step of the hop adds the conversion. */
    isInterim: z.boolean(),
  }),
  describe: ({ version, conversion }) =>
    `Publish the change to the ${version} CRDs` +
    (conversion ? `, converting through ${conversion.namespace}/${conversion.name}:${conversion.port},` : '') +
    ' and wait until their owner has applied it',

  async inspect(args, context) {
    const { version, owner, conversion, isInterim } = args;
    const { kube, install, spec } = context;
    const rendered = (await renderCrds(context, version, await kube.serverVersion())).crds;
    const crds = await readCrds(
      kube,
      rendered.map(({ metadata }) => metadata.name),
    );
    const behind = rendered.filter(({ metadata: { name }, spec }) => {
      const live = crds.find(({ metadata }) => metadata.name === name);
      // A CRD that other projects ship too may be at another's version.
      return !live || (name.includes('.karpenter.') && !isLive(live.spec, withConversion(spec, conversion), isInterim));
    });
    if (behind.length === 0) {
      const pending = crds.find(({ status }) => !isTrue(status.conditions, 'Established'));
      return pending ? waiting(`CRD ${pending.metadata.name} is not established yet`) : DONE;
    }
    const deployment = await readController(context);
    const stray = await inspectStray(context, deployment, args);
    if (stray) return stray;

    const [controller, declared, sibling] = await Promise.all([
      observeControllerOwner(kube, deployment, install.releaseName, spec.karpenter.managedBy),
      readDelivery(kube, owner),
      // An earlier step of this hop may have had the CRDs' own source made.
      readDelivery(kube, { ...owner, name: crdSourceName(owner.name) }),
    ]);
    const converting = crds.filter((crd) => conversionServiceOf(crd.spec)).map(({ metadata }) => metadata.name);
    const pendingChange = crdChange({
      ...{ owner, version, conversion, controller, deliveries: [declared, sibling] },
      release: crds.map(releaseOfCrd).find(Boolean),
      namespace: install.namespace,
      losingConversion: conversion ? [] : converting,
    });
    const names = behind.map(({ metadata }) => metadata.name);
    const message = `Waiting for ${pendingChange.owner} to apply the ${version} CRDs: ${counted('CRD', names)} to go.`;
    return { state: 'Waiting', message, pendingChange };
  },
});
