// All that a replacement knows of its progress is on the nodes and claims themselves, so any process can go on with it.
import { createHash } from 'node:crypto';
import { CORDON_LABEL, GROUP } from '../../../api/resource.ts';
import { unlessStatus } from '../../../clients/kube/errors.ts';
import { NODES, type ObjectRef } from '../../../clients/kube/resources.ts';
import type { Metadata } from '../../../clients/kube/schemas.ts';
import type { StepContext } from '../../step.ts';
import { markedObjectSchema, patchAsSeen, releasePatch, type MarkedObject } from '../node-marks.ts';

/** On a replacement's claim, and so on its node: the run and the hop that made it. */
export const MADE_BY = `${GROUP}/made-by`;
/** On a node that was unschedulable before a run came to it, and must stay so. */
const WAS_CORDONED = `${GROUP}/was-cordoned`;

const ID_LENGTH = 10;
// A claim's name becomes a label value.
const LONGEST_NAME = 63;

export function makerOf({ runId, hop }: StepContext): string {
  return `${runId}/${hop}`;
}

/** Short, since thousands are recorded. Node names come back, as addresses do; uids do not. */
export function idOf({ uid }: Metadata): string {
  return createHash('sha256').update(uid).digest('hex').slice(0, ID_LENGTH);
}

/** The same in every run, so a replacement is never launched twice. */
export function claimNameFor(pool: string, id: string): string {
  return `${pool.slice(0, LONGEST_NAME - ID_LENGTH - 1).replace(/[-.]+$/, '')}-${id}`;
}

/** The id of the node that a claim replaces. Any other claim gives one that no node has. */
export function replacedBy(claimName: string): string {
  return claimName.slice(-ID_LENGTH);
}

export function cordonedAt({ labels }: Metadata): Date | undefined {
  return CORDON_LABEL in labels ? new Date(Number(labels[CORDON_LABEL]) * 1000) : undefined;
}

export async function cordon({ kube, clock }: StepContext, node: Metadata, wasCordoned: boolean): Promise<void> {
  const metadata = {
    // If the node has changed, perhaps by the user's own cordon, the next look decides again.
    resourceVersion: node.resourceVersion,
    labels: { [CORDON_LABEL]: String(Math.floor(clock.now().getTime() / 1000)) },
    annotations: { [WAS_CORDONED]: wasCordoned ? 'true' : null },
  };
  const patch = { metadata, spec: { unschedulable: true } };
  await unlessStatus([404, 409], kube.patch({ ...NODES, name: node.name }, patch));
}

export function uncordon({ kube }: StepContext, seen: MarkedObject): Promise<void> {
  return patchAsSeen(kube, { ...NODES, name: seen.name }, seen, ({ labels, annotations, cordonedByUser }) => {
    if (!(CORDON_LABEL in labels)) return undefined;
    const metadata = { labels: { [CORDON_LABEL]: null }, annotations: { [WAS_CORDONED]: null } };
    return { metadata, spec: WAS_CORDONED in annotations || cordonedByUser ? {} : { unschedulable: null } };
  });
}

/** For a replacement's node, or its claim, which bears the hold only to hand it over as the node registers. */
export async function releaseReplacement({ kube }: StepContext, ref: ObjectRef): Promise<void> {
  await patchAsSeen(kube, ref, await kube.get(ref, markedObjectSchema), releasePatch);
}
