import type { World } from '../../support/snapshot.ts';
import { spares, trips } from './cases.ts';

const ARGO = { kind: 'Application', name: 'karpenter', namespace: 'argocd' };
const TERRAFORM = { kind: 'Terraform', name: '' };
const route = '0.37.8>1.0';
const writtenBy =
  (manager: string) =>
  ({ cluster }: World) =>
    (cluster.install.deployment.raw.metadata.managedFields = [{ manager }]);

trips(
  'OwnerOverruled',
  'managedBy: Operator under Argo CD',
  { route, damage: ({ cluster }) => (cluster.owners.overruled = ARGO) },
  { says: ['Argo CD', 'managedBy: Auto'] },
);
trips(
  'OwnerOverruled',
  'managedBy: Operator under Terraform',
  { route, damage: ({ cluster }) => (cluster.owners.overruled = TERRAFORM) },
  { says: ['Terraform has deployed', 'karpenter-upgrade edit', 'managedBy: Auto'] },
);
trips(
  'OwnedElsewhere',
  'Terraform, with the other way on offer',
  { route, damage: ({ cluster }) => (cluster.owners.controller = TERRAFORM) },
  { says: ['the controller: Terraform', 'managedBy: Operator'] },
);
trips(
  'OwnerOverruled',
  "Pulumi's provider",
  { route, damage: writtenBy('pulumi-resource-kubernetes') },
  { says: ['Pulumi has deployed', 'managedBy: External'] },
);
spares('OwnerOverruled', 'plain Helm', { route, damage: writtenBy('helm') });
spares('OwnerOverruled', 'an owner that is waited for', {
  route,
  damage: ({ cluster }) => (cluster.owners.controller = ARGO),
});
