import { CONVERTED_MARK } from '../../karpenter/beta-successors.ts';
import { fenced, fencePatch, isFenced } from '../../karpenter/fence.ts';
import { includesKeepPolicy } from '../../karpenter/helm-marks.ts';
import { NODE_CLASS, NODE_POOL, PROVISIONER } from '../../karpenter/names.ts';
import { ownerOfConfig, type Owner } from '../../karpenter/ownership.ts';
import { typeAt } from '../../observe/crds.ts';
import { readConfigObjects, type ConfigObject } from '../../observe/objects.ts';
import { awaitPoolChange } from '../handoff/pool-change.ts';
import { defineStep, DONE, toDoForEach, type StepContext } from '../step.ts';

/**
 * An object from `extraObjects` keeps the marks of Karpenter's release, which has not rendered it since 0.28. Only the
 * keep policy can have saved it; without that, a wrapper chart of the same release still renders it.
 */
export function ownerOfAlphaObject({ metadata, raw }: ConfigObject, { spec, install }: StepContext): Owner | undefined {
  const { 'meta.helm.sh/release-name': name, 'meta.helm.sh/release-namespace': namespace } = metadata.annotations;
  const isLeftBehind =
    name === install.releaseName && namespace === install.namespace && includesKeepPolicy(metadata.annotations);
  return isLeftBehind ? undefined : ownerOfConfig(raw, spec.karpenter.managedBy);
}

export const fenceProvisioners = defineStep({
  kind: 'FenceProvisioners',
  reversible: false,
  describe: () => 'Set the cpu limit of each Provisioner to 0, so that only NodePools launch nodes',

  async inspect(_args, context) {
    const open = (await readConfigObjects(context.kube, PROVISIONER)).filter(({ raw }) => !isFenced(raw));
    if (open.length === 0) return DONE;
    const unowned = open.filter((provisioner) => !ownerOfAlphaObject(provisioner, context));
    const fencing = toDoForEach(unowned, ({ metadata: { name }, raw }) =>
      context.kube.patch({ ...typeAt(PROVISIONER, 'v1alpha5'), name }, fencePatch(raw)),
    );
    if (fencing) return fencing;
    const successors = (await readConfigObjects(context.kube, NODE_CLASS, NODE_POOL)).filter(
      ({ metadata }) => CONVERTED_MARK in metadata.annotations,
    );
    return awaitPoolChange(context, {
      name: 'fence',
      title: 'Let NodePools take over from the Provisioners',
      owners: open.flatMap((provisioner) => ownerOfAlphaObject(provisioner, context) ?? []),
      objects: [...open.map(({ raw }) => fenced(raw)), ...successors.map(({ raw }) => raw)],
      reason:
        'A cpu limit of 0 stops the Provisioners from launching nodes. Do not remove them yet: that would delete all their nodes at once. The NodePools and classes exist already, and are there for you to take over.',
    });
  },
});
