import { z } from 'zod';
import { CORDON_LABEL, HOLD_LABEL, PROBE_LABEL } from '../api/resource.ts';
import { conditionsSchema, isTrue, metadataSchema } from '../clients/kube/schemas.ts';
import { isAutoModeNode } from '../karpenter/auto-mode.ts';
import { variantOf } from '../karpenter/images/alias.ts';
import { POOL_LABEL, PROVISIONER_LABEL } from '../karpenter/names.ts';

export const nodeSchema = z
  .object({
    metadata: metadataSchema,
    spec: z.object({ providerID: z.string().optional(), unschedulable: z.boolean().default(false) }).prefault({}),
    status: z
      .object({
        conditions: conditionsSchema,
        nodeInfo: z.object({ kubeletVersion: z.string().optional() }).prefault({}),
      })
      .prefault({}),
  })
  .transform(({ metadata, spec, status }) => ({
    name: metadata.name,
    uid: metadata.uid,
    createdAt: metadata.creationTimestamp,
    deleting: metadata.deletionTimestamp !== undefined,
    ready: isTrue(status.conditions, 'Ready'),
    unschedulable: spec.unschedulable,
    zone: metadata.labels['topology.kubernetes.io/zone'],
    region: metadata.labels['topology.kubernetes.io/region'],
    architecture: metadata.labels['kubernetes.io/arch'],
    imageVariant: variantOf((key) => key in metadata.labels),
    providerId: spec.providerID,
    kubeletVersion: status.nodeInfo.kubeletVersion,
    /** Its NodePool; a node of Karpenter's has this or `provisioner`. One of EKS Auto Mode has neither. */
    pool: isAutoModeNode(metadata.labels) ? undefined : metadata.labels[POOL_LABEL],
    provisioner: metadata.labels[PROVISIONER_LABEL],
    /** The managed node group that it belongs to. */
    nodeGroup: metadata.labels['eks.amazonaws.com/nodegroup'],
    /** `fargate`, `auto` or `hybrid`. */
    computeType: metadata.labels['eks.amazonaws.com/compute-type'],
    /** The run that holds it. */
    heldBy: metadata.labels[HOLD_LABEL],
    /** A run has cordoned it, to replace it. */
    cordonedByRun: CORDON_LABEL in metadata.labels,
    isProbe: PROBE_LABEL in metadata.labels,
    /** Those under `karpenter.sh/do-not-`. */
    protections: Object.keys(metadata.annotations).filter(
      (key) => key.startsWith('karpenter.sh/do-not-') && metadata.annotations[key] === 'true',
    ),
  }));
export type NodeFacts = z.infer<typeof nodeSchema>;

export function isKarpenters(node: NodeFacts): boolean {
  return node.pool !== undefined || node.provisioner !== undefined;
}
