import type { KubeClient } from '../../clients/kube/client.ts';
import { isConversionFailure } from '../../clients/kube/errors.ts';
import { CONVERTED_KINDS, crdNameOf } from '../../karpenter/names.ts';
import { readCrd, tryConversion, type ConversionTrial } from '../../observe/crds.ts';
import { defineStep, waiting } from '../step.ts';
import { tryCreatingPool } from './admission-webhooks.ts';

export const proveConversion = defineStep({
  kind: 'ProveConversion',
  reversible: true,
  describe: () => 'Check that real objects can be read as both v1beta1 and v1',

  async inspect(_args, { kube }) {
    const trials = await Promise.all(
      CONVERTED_KINDS.map(async (kind): Promise<ConversionTrial> => {
        const crd = await readCrd(kube, crdNameOf(kind));
        if (crd?.spec.conversion?.strategy !== 'Webhook')
          return { failure: `CRD ${crdNameOf(kind)} has no conversion webhook` };
        return tryConversion(kube, crd, kind);
      }),
    );
    if (trials.every(({ provedOn, failure }) => !provedOn && !failure)) trials.push(await tryWithoutObjects(kube));
    const failure = trials.find((trial) => trial.failure)?.failure;
    if (failure) return waiting(`Conversion does not work yet: ${failure}`);
    return { state: 'Done', note: `Converted ${trials.flatMap(({ provedOn }) => provedOn ?? []).join(', ')}` };
  },
});

/** An empty cluster has nothing to read, but a dry run at each version passes through the webhook too. */
async function tryWithoutObjects(kube: KubeClient): Promise<ConversionTrial> {
  try {
    for (const version of ['v1beta1', 'v1'] as const) await tryCreatingPool(kube, version);
    return { provedOn: 'a NodePool in a dry run' };
  } catch (error) {
    if (isConversionFailure(error)) return { failure: error.details.cause };
    throw error;
  }
}
