import { counted } from '../../api/finding.ts';
import { NODE_CLAIM, NODE_CLASS } from '../../karpenter/names.ts';
import { ownerOfConfig, type Owner } from '../../karpenter/ownership.ts';
import { valueAt } from '../../lib/json.ts';
import { typeAt } from '../../observe/crds.ts';
import { listRecentClaims, listConfigObjects, type ConfigObject } from '../../observe/objects.ts';
import { nodeNamesOf } from '../findings.ts';
import { awaitPoolChange } from '../handoff/pool-change.ts';
import { defineStep, DONE, toDoForEach, type StepContext } from '../step.ts';
import { incompleteReferenceFinding } from './checks/class-references.ts';
import { asV1Pool, V1_POOLS } from './move-kubelet.ts';

async function incompletePools({ kube, spec }: StepContext): Promise<(ConfigObject & { owner?: Owner })[]> {
  return (await listConfigObjects(kube, V1_POOLS))
    .filter((pool) =>
      ['group', 'kind'].some((field) => !valueAt(pool.spec, ['template', 'spec', 'nodeClassRef', field])),
    )
    .map((pool) => ({ ...pool, owner: ownerOfConfig(pool.raw, spec.karpenter.managedBy) }));
}

const COMPLETION = {
  spec: { template: { spec: { nodeClassRef: { group: NODE_CLASS.group, kind: NODE_CLASS.kind } } } },
};

export const completeClassReferences = defineStep({
  kind: 'CompleteClassReferences',
  guards: 'change',
  reversible: true,
  describe: () => 'Make sure that every pool and claim names the group and kind of its class',

  async inspect(_args, context) {
    const { kube, hop } = context;
    const pools = await incompletePools(context);
    const unowned = pools.filter(({ owner }) => !owner);
    const completing = toDoForEach(unowned, ({ metadata: { name } }) => kube.patch({ ...V1_POOLS, name }, COMPLETION));
    if (completing) return completing;
    if (pools.length > 0) {
      return awaitPoolChange(context, {
        name: 'class-references',
        title: "Name each pool's class in full",
        owners: pools.flatMap(({ owner }) => owner ?? []),
        objects: pools.map(({ raw }) => asV1Pool(raw)),
        reason: `${hop} needs the group and kind in each nodeClassRef.`,
      });
    }
    const claims = (await listRecentClaims(kube, typeAt(NODE_CLAIM, 'v1'))).filter(
      ({ hasFullClassRef }) => !hasFullClassRef,
    );
    if (claims.length === 0) return DONE;
    const staying = claims.filter(({ deletedAt }) => !deletedAt).map(({ name }) => name);
    if (staying.length > 0) return { state: 'Blocked', finding: incompleteReferenceFinding(staying, hop) };
    const message = `Karpenter has not removed ${counted('node', nodeNamesOf(claims))} yet, and ${hop} refuses their claims. A PodDisruptionBudget or a do-not-disrupt pod may be holding up the drain`;
    return { state: 'Waiting', message, unlimited: true };
  },
});
