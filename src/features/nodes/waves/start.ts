import { z } from 'zod';
import { NODE_CLASS, NODE_POOL } from '../../../karpenter/names.ts';
import { readConfigObjects, readRecentClaims } from '../../../observe/objects.ts';
import { takeBackup } from '../../backup/back-up.ts';
import { readInstall } from '../../controller/release.ts';
import { defineNote, defineStep, DONE, toDo, type Note, type StepContext } from '../../step.ts';
import { listHeldNodes } from '../hold-nodes.ts';
import { ClassImages } from '../planning/class-images.ts';

/** The claims that Karpenter was going to replace anyway. The note is absent while the hop has changed nothing. */
export function driftedAtStart({ hop }: StepContext): Note<string[]> {
  return defineNote(`driftedAtStart ${hop}`, z.array(z.string()));
}

export async function readClassImages({ kube }: StepContext): Promise<ClassImages> {
  const [kubernetes, pools, classes] = await Promise.all([
    kube.serverVersion(),
    readConfigObjects(kube, NODE_POOL),
    readConfigObjects(kube, NODE_CLASS),
  ]);
  return new ClassImages({ kubernetes, pools, classes });
}

export const backUpNodes = defineStep({
  kind: 'BackUpNodes',
  reversible: true,
  describe: () => 'Back up the pools, classes and claims, and note which nodes have drifted already',

  inspect: (_args, context) => (context.notes.read(driftedAtStart(context)) ? DONE : toDo(() => backUp(context))),
});

async function backUp(context: StepContext): Promise<void> {
  const { kube, notes } = context;
  await takeBackup(context, await readInstall(context), {});
  const [claims, images, held] = await Promise.all([
    readRecentClaims(kube),
    readClassImages(context),
    listHeldNodes(kube),
  ]);
  const heldNodes = new Set(held);
  const drifted = claims.filter(
    (claim) => (claim.drift ?? images.isOutdated(claim)) && !heldNodes.has(claim.nodeName ?? ''),
  );
  await notes.write(
    driftedAtStart(context),
    drifted.map(({ name }) => name),
  );
}
