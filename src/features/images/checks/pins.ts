// Whether each class's nodes can follow the control plane to a Kubernetes minor.
import { counted, findingKind, type Finding } from '../../../api/finding.ts';
import { aliasOfClass } from '../../../karpenter/images/alias.ts';
import { asList } from '../../../karpenter/values/tree.ts';
import { coverageFindings, notCheckedFindings, poolsOf, type AliasUse } from './coverage.ts';

export const imagesWillNotMove = findingKind(
  'ImagesWillNotMove',
  'Warning',
  'A class selects its images by id, name, tags or SSM parameter, so its nodes keep their kubelet when the control plane moves.',
);

export interface ComingMinor extends Omit<AliasUse, 'nodeClass' | 'alias'> {
  /** By the name of the class, where it will have another alias by then. */
  aliases?: Record<string, string>;
}

/** A class that no pool uses launches nothing, so it stands in no one's way. */
export function pinFindings({ aliases = {}, ...coming }: ComingMinor): Finding[] {
  const { cluster, minor, images, hop } = coming;
  const planned = new Map(Object.entries(aliases));
  const classes = cluster.classes
    .filter((nodeClass) => poolsOf(nodeClass, cluster).length > 0)
    .map((nodeClass) => ({ nodeClass, alias: planned.get(nodeClass.metadata.name) ?? aliasOfClass(nodeClass.spec) }));
  const fixed = classes
    .filter(({ nodeClass, alias }) => !alias && asList(nodeClass.spec.amiSelectorTerms).length > 0)
    .map(({ nodeClass }) => nodeClass.metadata.name);
  return [
    ...classes.flatMap(({ nodeClass, alias }) => (alias ? coverageFindings({ ...coming, nodeClass, alias }) : [])),
    ...imagesWillNotMove.foundIf(fixed.length > 0, {
      hop,
      message: `The nodes of ${counted('EC2NodeClass', fixed)} will not follow the control plane to ${minor}, since no alias selects their images. A kubelet may trail it by three minors at most.`,
      remedy: `Select images for ${minor} once the control plane runs it, or give the class an alias in spec.nodes.images.`,
    }),
    ...notCheckedFindings(images),
  ];
}
