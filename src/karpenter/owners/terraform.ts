import { CONTROLLER_CHART } from '../names.ts';
import type { ChartEdit } from './edits.ts';
import { wasWrittenBy, type OwnerType } from './owner.ts';

/** The Kubernetes provider's own name, and the programs of the Helm and kubectl providers. OpenTofu runs the same ones. */
const MANAGERS = ['Terraform', 'terraform'];

/** Its state is not in the cluster, so nothing says which configuration or resource an object comes from. */
export const terraform: OwnerType = {
  kind: 'Terraform',
  title: 'Terraform',
  usesHelm: true,
  fieldManager: 'Terraform',
  appliesWhatItRead: true,
  recognise: (object) => (MANAGERS.some((manager) => wasWrittenBy(object, manager)) ? { name: '' } : undefined),
  chartInstructions,
  poolInstructions: [
    'Terraform plans a changed apiVersion of a kubernetes_manifest or kubectl_manifest as destroy and create. Forget each such resource with a removed block that has destroy = false, and import it under a new name. `karpenter-upgrade edit` writes those blocks.',
    'Apply only a plan that destroys nothing.',
  ],
};

function chartInstructions({ name, version, release, isInstalled }: ChartEdit): string[] {
  const place = `${release.namespace}/${release.name}`;
  if (name === CONTROLLER_CHART)
    return [`In the helm_release of ${place}, set version = "${version}" and skip_crds = true.`];
  const imported = isInstalled ? ` That release exists, so import it with the id "${place}".` : '';
  return [
    `In the helm_release of ${place}, set version = "${version}". If there is none, add one beside the controller's, with chart = "${name}" and prevent_destroy = true.${imported}`,
  ];
}
