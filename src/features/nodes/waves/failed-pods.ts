// Gets failed pods off a node of the bad image. Once a workload is at or below its budget, Kubernetes refuses to evict
// even the pods that do not work, and the workload could then never recover on the old image.
import { z } from 'zod';
import { GROUP } from '../../../api/resource.ts';
import { unlessStatus } from '../../../clients/kube/errors.ts';
import { NODES } from '../../../clients/kube/resources.ts';
import { metadataSchema } from '../../../clients/kube/schemas.ts';
import { readEach } from '../../../lib/concurrency.ts';
import type { StepContext } from '../../step.ts';
import { protectionOn } from '../replace/drain.ts';
import { isDraining, type FleetNode, type PendingWork } from '../replace/fleet.ts';
import { formatPod, podsToMove } from '../replace/pods.ts';
import { hasFailed, podsOn } from './pod-health.ts';

const TAINT = { key: `${GROUP}/failed-image`, effect: 'NoExecute' };

const nodeSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({ taints: z.array(z.looseObject({ key: z.string() })).default([]) }),
});

/** Only a node that has nothing else left on it is tainted, so no pod that works goes this way. */
export async function expelFailedPods(context: StepContext, work: PendingWork, nodes: FleetNode[]): Promise<void> {
  // An eviction comes first, wherever the budget allows one.
  if (work.writes.length > 0) return;
  const { kube, spec, clock } = context;
  const writes = await readEach(nodes.filter(isDraining), async (node) => {
    const ref = { ...NODES, name: node.name };
    const [left, health] = await Promise.all([podsToMove(kube, node.name), podsOn(context, [node.name])]);
    const failed = health.filter((pod) => hasFailed(pod, spec.verify, clock.now())).map(({ label }) => label);
    const isHopeless = left.length > 0 && left.every((pod) => failed.includes(formatPod(pod)));
    const live = isHopeless && !protectionOn(node, left, clock.now()) ? await kube.get(ref, nodeSchema) : undefined;
    if (!live || live.spec.taints.some(({ key }) => key === TAINT.key)) return [];
    const { resourceVersion } = live.metadata;
    const patch = { metadata: { resourceVersion }, spec: { taints: [...live.spec.taints, TAINT] } };
    return [() => unlessStatus([404, 409], kube.patch(ref, patch))];
  });
  work.writes.push(...writes.flat());
}
