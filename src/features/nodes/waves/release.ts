import { z } from 'zod';
import { counted } from '../../../api/finding.ts';
import { CLASS_HASH } from '../../../karpenter/names.ts';
import { readClaims, type Claim } from '../../../observe/objects.ts';
import { nodeNamesOf } from '../../findings.ts';
import { defineStep, DONE, startSlice, toDo, waiting } from '../../step.ts';
import { readHeldNodes, release } from '../hold-nodes.ts';
import type { ClassImages } from '../planning/class-images.ts';
import { driftedAtStart, readClassImages } from './start.ts';

/** Its cause is gone, and Karpenter has yet to notice. Released now, the node would be replaced for nothing. */
function hasStaleDrift(claim: Claim, images: ClassImages): boolean {
  const hasSameHash = claim.classHash === images.classOf(claim)?.metadata.annotations[CLASS_HASH];
  return images.isCurrent(claim) && (claim.drift === 'AMIDrift' || (claim.drift === 'NodeClassDrift' && hasSameHash));
}

export const releaseMovedNodes = defineStep({
  kind: 'ReleaseMovedNodes',
  hold: 'ends',
  reversible: true,
  args: z.object({ nodeClass: z.string().optional(), isUndo: z.boolean().optional() }),
  describe: () => 'Lift the hold from the nodes',

  async inspect({ nodeClass, isUndo }, context) {
    const { kube, notes, clock } = context;
    const driftedBefore = notes.read(driftedAtStart(context));
    if (!driftedBefore) return DONE;
    const lookedAt = clock.now().getTime();
    const nodes = await readHeldNodes(kube);
    const held = new Set(nodes.map(({ name }) => name));
    if (held.size === 0) return DONE;
    const [all, images] = await Promise.all([readClaims(kube), readClassImages(context)]);
    const claims = all.filter(({ nodeName, deletedAt }) => held.has(nodeName ?? '') && !deletedAt);
    const settling = claims.filter((claim) => images.isOf(claim, nodeClass) && hasStaleDrift(claim, images));
    const isBehind = (claim: Claim): boolean => images.whyUnresolved(claim) !== undefined || images.isOutdated(claim);
    const spared = new Set(driftedBefore);
    // Another class's hop is still to come. This class is behind after a rollback only if someone else has changed it.
    const kept = claims.filter((claim) =>
      images.isOf(claim, nodeClass)
        ? isUndo && isBehind(claim) && !spared.has(claim.name)
        : (claim.drift ?? isBehind(claim)),
    );
    for (const name of nodeNamesOf([...settling, ...kept])) held.delete(name);
    const apply = (): Promise<void> => release(kube, held, { held: nodes, claims: all }, startSlice(context, lookedAt));
    if (held.size > 0) return toDo(apply, `${held.size} nodes to release`);
    if (settling.length > 0) {
      const message = `Karpenter still marks ${counted('node', nodeNamesOf(settling))} as drifted`;
      return waiting(message, { remaining: settling.length });
    }
    return kept.length > 0 ? { state: 'Done', note: `${counted('node', nodeNamesOf(kept))} still held` } : DONE;
  },
});
