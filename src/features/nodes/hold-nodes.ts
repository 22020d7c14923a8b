import { z } from 'zod';
import { HOLD_LABEL } from '../../api/resource.ts';
import type { KubeClient } from '../../clients/kube/client.ts';
import { unlessStatus } from '../../clients/kube/errors.ts';
import { NODES } from '../../clients/kube/resources.ts';
import { metadataOnly } from '../../clients/kube/schemas.ts';
import { DO_NOT_DISRUPT, POOL_LABEL, PROVISIONER_LABEL } from '../../karpenter/names.ts';
import { inParallel } from '../../lib/concurrency.ts';
import { NOT_A_PROBE } from '../../observe/objects.ts';
import { defineStep, DONE, startSlice, toDo, type StepContext } from '../step.ts';

// A hold is Karpenter's do-not-disrupt annotation on a Node, with a label that says it is ours to lift.

/** Karpenter's nodes that this run does not hold yet. Another run's hold is taken over; the user's own is left. */
export async function* nodesToHold(kube: KubeClient, runId: string, cached: boolean = false): AsyncGenerator<string[]> {
  for (const ownerLabel of [POOL_LABEL, PROVISIONER_LABEL]) {
    const labelSelector = `${ownerLabel},${NOT_A_PROBE},${HOLD_LABEL}!=${runId}`;
    for await (const page of kube.pages(NODES, metadataOnly, { labelSelector, metadataOnly: true, cached })) {
      const names = page
        .filter(({ deletionTimestamp }) => !deletionTimestamp)
        .filter(({ labels, annotations }) => HOLD_LABEL in labels || annotations[DO_NOT_DISRUPT] !== 'true')
        .map(({ name }) => name);
      if (names.length > 0) yield names;
    }
  }
}

/** The nodes that any run holds or, given a run, those that it and its resource's earlier runs hold. */
export async function listHeldNodes(kube: KubeClient, runId?: string): Promise<string[]> {
  const prefix = runId?.replace(/\d+$/, '') ?? '';
  const holding = metadataOnly.transform(({ name, labels }) => ({ name, holder: labels[HOLD_LABEL] ?? '' }));
  const holds = await kube.list(NODES, holding, { labelSelector: HOLD_LABEL, metadataOnly: true });
  return holds.filter(({ holder }) => holder.startsWith(prefix)).map(({ name }) => name);
}

export function hold(kube: KubeClient, names: string[], runId: string): Promise<void> {
  return mark(kube, names, { labels: { [HOLD_LABEL]: runId }, annotations: { [DO_NOT_DISRUPT]: 'true' } });
}

export function release(kube: KubeClient, names: string[]): Promise<void> {
  return mark(kube, names, { labels: { [HOLD_LABEL]: null }, annotations: { [DO_NOT_DISRUPT]: null } });
}

function mark(kube: KubeClient, names: string[], metadata: unknown): Promise<void> {
  return inParallel(names, (name) => unlessStatus([404], kube.patch({ ...NODES, name }, { metadata })));
}

export const holdNodes = defineStep({
  kind: 'HoldNodes',
  hold: 'starts',
  reversible: true,
  args: z.object({}),
  describe: () => "Hold Karpenter's nodes against disruption",

  async inspect(_args, context) {
    const { kube, runId, clock } = context;
    const lookedAt = clock.now().getTime();
    const pages = nodesToHold(kube, runId);
    const first = await pages.next();
    if (first.done) return DONE;
    return toDo(async () => {
      const isSliceOver = startSlice(context, lookedAt);
      for (let page: IteratorResult<string[]> = first; !page.done; page = await pages.next()) {
        await hold(kube, page.value, runId);
        if (isSliceOver()) return;
      }
    }, `Holding nodes, from ${first.value[0]} on`);
  },
});

/** Holds the nodes that have joined since, and returns how many. The API server's cache is fresh enough for this. */
export async function holdNewNodes({ kube, runId }: StepContext): Promise<number> {
  let count = 0;
  for await (const names of nodesToHold(kube, runId, true)) {
    await hold(kube, names, runId);
    count += names.length;
  }
  return count;
}
