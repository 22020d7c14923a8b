import { counted } from '../../api/finding.ts';
import { CLUSTER_NAME_TAGGED } from '../../karpenter/names.ts';
import { readRecentClaims } from '../../observe/objects.ts';
import { defineStep, DONE } from '../step.ts';

/** From 1.1 Karpenter lists instances by this tag, and deletes the claim of any that it cannot see. */
export const awaitInstanceTags = defineStep({
  kind: 'AwaitInstanceTags',
  reversible: true,
  describe: () => 'Wait until every instance has the tag eks:eks-cluster-name',

  async inspect(_args, { kube }) {
    // Karpenter neither tags nor collects a claim that has not registered, and a busy cluster always has some.
    const untagged = (await readRecentClaims(kube)).filter(
      ({ nodeName, deletedAt, clusterNameTagged }) => nodeName && !deletedAt && !clusterNameTagged,
    );
    if (untagged.length === 0) return DONE;
    const names = untagged.map(({ name }) => name);
    const message = `${counted('NodeClaim', names)} still lack ${CLUSTER_NAME_TAGGED}. Karpenter sets it once its role may add the tag eks:eks-cluster-name to instances`;
    // Karpenter tags about one instance a second, so a large fleet may take longer than any time-out.
    return { state: 'Waiting', message, remaining: untagged.length };
  },
});
