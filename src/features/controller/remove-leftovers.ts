import { z } from 'zod';
import type { KubeClient } from '../../clients/kube/client.ts';
import type { ObjectRef } from '../../clients/kube/resources.ts';
import { leaseSchema } from '../../clients/kube/schemas.ts';
import { leftoverSchema, type Leftover } from '../../karpenter/leftovers.ts';
import { defineStep, DONE, toDoForEach } from '../step.ts';

type Found = ObjectRef & { uid: string };

/** Other projects built on Knative use these names too, and may share the namespace. */
function isSharedName({ name }: Leftover): boolean {
  return name === 'config-logging' || name.startsWith('webhook.');
}

async function findLeftovers(kube: KubeClient, leftovers: Leftover[], fullName: string): Promise<Found[]> {
  const find = async (leftover: Leftover): Promise<Found[]> => {
    const ref = { ...leftover, plural: `${leftover.kind.toLowerCase()}s` };
    // Some are Leases. The others read as one that nobody holds.
    const live = await kube.get(ref, leaseSchema);
    if (!live || live.metadata.deletionTimestamp) return [];
    const isKarpenters = [live.metadata.labels['helm.sh/chart'], live.spec.holderIdentity].some(
      (mark) => mark?.startsWith('karpenter-') || mark?.startsWith(`${fullName}-`) || mark === '',
    );
    return isKarpenters || !isSharedName(leftover) ? [{ ...ref, uid: live.metadata.uid }] : [];
  };
  return (await Promise.all(leftovers.map(find))).flat();
}

export const removeLeftovers = defineStep({
  kind: 'RemoveLeftovers',
  reversible: true,
  args: z.object({ version: z.string(), objects: z.array(leftoverSchema) }),
  describe: ({ version }) => `Delete the admission webhooks and other objects that ${version} no longer uses`,

  async inspect({ objects }, { kube, install }) {
    const found = await findLeftovers(kube, objects, install.fullName);
    return toDoForEach(found, ({ uid, ...ref }) => kube.delete(ref, { uid })) ?? DONE;
  },
});
