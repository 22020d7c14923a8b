import { z } from 'zod';
import { GROUP } from '../../api/resource.ts';
import type { KubeClient } from '../../clients/kube/client.ts';
import { hasStatus, isConversionFailure, KubeError } from '../../clients/kube/errors.ts';
import type { ObjectRef } from '../../clients/kube/resources.ts';
import { metadataSchema, stringMap } from '../../clients/kube/schemas.ts';
import { NODE_CLASS, NODE_POOL } from '../../karpenter/names.ts';
import { typeAt } from '../../observe/crds.ts';
import { defineStep, toDoForEach, waiting, type Inspection } from '../step.ts';

// Before 1.0, turning the conversion webhook on also adds admission webhooks with failurePolicy: Fail. While the API
// server cannot reach them, no NodeClaim can be written. So they apply only to the run's own trial until that is proved.
// Nothing is lost meanwhile: from 0.33 the CRDs validate by themselves, and the webhooks are off by default.

const TRIAL_LABEL = `${GROUP}/webhook-trial`;
const POOL_WEBHOOK = 'validation.webhook.karpenter.sh';

function configuration(type: 'Mutating' | 'Validating', name: string): ObjectRef {
  const kind = `${type}WebhookConfiguration`;
  return { apiVersion: 'admissionregistration.k8s.io/v1', kind, plural: `${kind.toLowerCase()}s`, name };
}

const CONFIGURATIONS = [
  configuration('Validating', POOL_WEBHOOK),
  configuration('Validating', 'validation.webhook.config.karpenter.sh'),
  configuration('Validating', 'validation.webhook.karpenter.k8s.aws'),
  configuration('Mutating', 'defaulting.webhook.karpenter.k8s.aws'),
];

const configurationSchema = z.object({
  metadata: metadataSchema,
  webhooks: z
    .array(z.looseObject({ objectSelector: z.looseObject({ matchLabels: stringMap }).prefault({}) }))
    .default([]),
});

/** Limits the webhooks to the trial, or gives them back their whole scope. Undefined when they are as wanted. */
export async function inspectRestriction(kube: KubeClient, restricted: boolean): Promise<Inspection | undefined> {
  const patchOf = async (ref: ObjectRef): Promise<[ObjectRef, object][]> => {
    const live = await kube.get(ref, configurationSchema);
    if (!live?.webhooks.some(({ objectSelector }) => TRIAL_LABEL in objectSelector.matchLabels !== restricted))
      return [];
    const webhooks = live.webhooks.map(({ objectSelector, ...webhook }) => {
      const matchLabels = { ...objectSelector.matchLabels, [TRIAL_LABEL]: restricted ? 'true' : undefined };
      return { ...webhook, objectSelector: { ...objectSelector, matchLabels } };
    });
    return [[ref, { metadata: { resourceVersion: live.metadata.resourceVersion }, webhooks }]];
  };
  const patches = (await Promise.all(CONFIGURATIONS.map(patchOf))).flat();
  return toDoForEach(patches, ([ref, patch]) => kube.patch(ref, patch));
}

/** A dry run, which passes through admission and conversion and stores nothing. */
export async function tryCreatingPool(kube: KubeClient, version: 'v1beta1' | 'v1'): Promise<void> {
  const type = typeAt(NODE_POOL, version);
  const nodeClassRef = { name: 'none', ...(version === 'v1' && { group: NODE_CLASS.group, kind: NODE_CLASS.kind }) };
  const pool = {
    apiVersion: type.apiVersion,
    kind: type.kind,
    metadata: { generateName: 'conversion-trial-', labels: { [TRIAL_LABEL]: 'true' } },
    spec: { template: { spec: { nodeClassRef, requirements: [] } } },
  };
  await kube.create(type, pool, { dryRun: true });
}

/** `failure` is why the webhook was not reached; `unproved` is why the trial shows nothing either way. */
async function tryWebhook(kube: KubeClient): Promise<{ failure?: string; unproved?: string }> {
  if (!(await kube.get(configuration('Validating', POOL_WEBHOOK), configurationSchema)))
    return { unproved: `there is no admission webhook ${POOL_WEBHOOK}` };
  try {
    await tryCreatingPool(kube.with({ retries: 0 }), 'v1beta1');
    return {};
  } catch (error) {
    if (!(error instanceof KubeError)) throw error;
    const { cause } = error.details;
    if (cause.includes(`failed calling webhook "${POOL_WEBHOOK}"`)) return { failure: cause };
    // A refusal is an answer too.
    if (cause.includes(`admission webhook "${POOL_WEBHOOK}" denied`)) return {};
    if (hasStatus(error, 400, 403, 422) || isConversionFailure(error)) return { unproved: cause };
    throw error;
  }
}

export const proveWebhook = defineStep({
  kind: 'ProveWebhook',
  reversible: true,
  describe: () => "Check that the API server reaches Karpenter's webhook, before any CRD depends on it",

  async inspect(_args, { kube }) {
    const { failure, unproved } = await tryWebhook(kube);
    const restriction = await inspectRestriction(kube, failure !== undefined);
    if (restriction) return restriction;
    if (failure === undefined)
      return { state: 'Done', note: unproved ? `Not proved before the conversion, since ${unproved}` : 'It answers' };
    return waiting(
      `Karpenter's webhook gave no answer to the API server (${failure}). Until it does, the admission webhooks apply only to objects with the label ${TRIAL_LABEL}, so nodes are still launched. Let the cluster's security group reach the webhook's port, 8443 by default, on the controller's nodes. On an overlay network, set hostNetwork: true in Karpenter's values`,
    );
  },
});
