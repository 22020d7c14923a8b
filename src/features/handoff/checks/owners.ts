import { counted, findingKind, type Finding } from '../../../api/finding.ts';
import { formatOwner, isTerraform, ownerOfConfig, wasWrittenBy } from '../../../karpenter/ownership.ts';
import type { PlanContext } from '../../check.ts';

export const ownedElsewhere = findingKind(
  'OwnedElsewhere',
  'Warning',
  'Another tool owns the controller, the CRDs or some pools. The run publishes each change to them, and waits until it is live.',
);
export const ownerOverruled = findingKind(
  'OwnerOverruled',
  'Warning',
  'Argo CD, Flux, Terraform or Pulumi deploys the controller, yet the operator will change it. That tool may undo the upgrade.',
);

export function checkOwners(context: PlanContext): Finding[] {
  return [...handedOff(context), ...overruled(context)];
}

function handedOff({ cluster, spec }: PlanContext): Finding[] {
  const { controller, crds } = cluster.owners;
  const configs = [...cluster.pools, ...cluster.classes].flatMap(({ raw, kind, metadata }) => {
    const owner = ownerOfConfig(raw, spec.karpenter.managedBy);
    return owner ? [{ owner: formatOwner(owner), name: `${kind} ${metadata.name}` }] : [];
  });
  const holdings = [
    ...(controller ? [`the controller: ${formatOwner(controller)}`] : []),
    ...(crds ? [`the CRDs: ${formatOwner(crds)}`] : []),
    ...[...Map.groupBy(configs, ({ owner }) => owner)].slice(0, 5).map(
      ([owner, members]) =>
        `${counted(
          'object',
          members.map(({ name }) => name),
        )}: ${owner}`,
    ),
  ];
  if (holdings.length === 0) return [];
  const inPlace = isTerraform(controller)
    ? ' For one commit in all, set spec.karpenter.managedBy: Operator. The run then goes in place, nobody may apply until it has ended, and `karpenter-upgrade edit` makes the commit that is owed. Pools that Terraform has as v1beta1 then take one `terraform state rm`, which it prints.'
    : '';
  const rollback = (controller ?? crds) ? ' A failed hop is held, not rolled back.' : '';
  return [
    ownedElsewhere.found({
      message: `The run will wait for the owners of ${holdings.join('; ')}.${rollback}`,
      remedy: `Whenever it waits, \`karpenter-upgrade edit\` makes the change in your checkout, and \`status --changes\` prints it. Commit nothing ahead of that.${inPlace}`,
    }),
  ];
}

function overruled({ cluster: { owners, install } }: PlanContext): Finding[] {
  // Helm writes under the name of the program that it is built into.
  const program = wasWrittenBy(install.deployment.raw, 'pulumi') ? 'Pulumi' : undefined;
  const tool = owners.overruled ? formatOwner(owners.overruled) : program;
  if (owners.controller || !tool) return [];
  return [
    ownerOverruled.found({
      message: `${tool} has deployed Deployment ${install.namespace}/${install.fullName}. Its next run would put the old version back, over migrated CRDs.`,
      remedy: owners.overruled
        ? 'Keep it from applying until the run has ended, and then make the one commit that is owed with `karpenter-upgrade edit`. Or set spec.karpenter.managedBy: Auto, and the run hands each change to it.'
        : 'Set spec.karpenter.managedBy: External, or take Karpenter out of that tool without uninstalling it.',
    }),
  ];
}
