import { KEEP_POLICY } from '../helm-marks.ts';
import { CONTROLLER_CHART } from '../names.ts';
import { namedBy, type OwnerType } from './owner.ts';

// Neither of these has a declaration in the cluster, so each is given values and instructions.

/** A release that no other tool drives. The run waits for it where it holds pools, or wraps Karpenter's chart. */
export const plainHelm: OwnerType = {
  kind: 'Helm release',
  title: 'Helm release',
  usesHelm: true,
  marks: /^meta\.helm\.sh\//,
  fieldManager: 'helm',
  recognise: ({ metadata }) => namedBy(metadata.annotations, 'meta.helm.sh/release-'),
  crdAnnotations: KEEP_POLICY,
  chartInstructions: ({ name }) => (name === CONTROLLER_CHART ? ['Pass --skip-crds to Helm.'] : []),
};

/** A tool that leaves no mark, such as helmfile. Only the spec tells of it. */
export const external: OwnerType = { kind: 'External', title: 'External', usesHelm: true };
