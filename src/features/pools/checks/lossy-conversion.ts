import { counted, findingKind, type Finding } from '../../../api/finding.ts';
import { annotationOf, nameOf, UBUNTU_ANNOTATION } from '../../../karpenter/conversion/names.ts';
import { hopEntering } from '../../../karpenter/hops.ts';
import { valueAt, type JsonObject } from '../../../lib/json.ts';
import type { ConfigObject } from '../../../observe/objects.ts';
import { objectsAhead } from '../../alpha/checks/forecast.ts';
import type { PlanContext } from '../../check.ts';

export const ubuntuUnpinned = findingKind(
  'UbuntuUnpinned',
  'Blocker',
  'A class leaves Karpenter to find the Ubuntu AMI. From 1.0 it cannot, and the class launches no node.',
);

export function checkUbuntu(context: PlanContext): Finding[] {
  const { cluster, route } = context;
  const hop = hopEntering(route, 'beta+v1') ?? hopEntering(route, 'v1');
  const names = hop ? objectsAhead(context).classes.filter(isUnpinnedUbuntu).map(nameOf) : [];
  return ubuntuUnpinned.foundIf(names.length > 0, {
    hop,
    message: `${hop} could launch no node from ${counted('node class', names)}: the family is Ubuntu, and no AMI is selected.`,
    remedy: remedyFor(names[0] ?? '', cluster.classes),
  });
}

function isUnpinnedUbuntu(nodeClass: JsonObject): boolean {
  const terms = valueAt(nodeClass, ['spec', 'amiSelectorTerms']);
  const selectsNone = !Array.isArray(terms) || terms.length === 0;
  const isMarked = annotationOf(nodeClass, UBUNTU_ANNOTATION)?.split(',').includes('incompatible') ?? false;
  return isMarked || (valueAt(nodeClass, ['spec', 'amiFamily']) === 'Ubuntu' && selectsNone);
}

function remedyFor(name: string, classes: ConfigObject[]): string {
  const isClassAlready = classes.some(({ metadata }) => metadata.name === name);
  const command = isClassAlready
    ? `ec2nodeclasses.v1beta1.karpenter.k8s.aws ${name} --type merge -p '{"spec":{"amiSelectorTerms":[{"id":"AMI_ID"}]}}'`
    : `awsnodetemplate ${name} --type merge -p '{"spec":{"amiSelector":{"aws-ids":"AMI_ID"}}}'`;
  return `Select the AMI that their nodes run now, so that none drifts:\nkubectl patch ${command}`;
}

export const consolidationTurnsOn = findingKind(
  'ConsolidationTurnsOn',
  'Risk',
  'A pool turns consolidation off with WhenUnderutilized and consolidateAfter: Never, which the conversion to v1 loses.',
);

export function checkConsolidationOff({ cluster, route }: PlanContext): Finding[] {
  const hop = hopEntering(route, 'beta+v1');
  const names = cluster.pools
    .filter(({ spec }) => valueAt(spec, ['disruption', 'consolidationPolicy']) === 'WhenUnderutilized')
    .filter(({ spec }) => valueAt(spec, ['disruption', 'consolidateAfter']) === 'Never')
    .map(({ metadata }) => metadata.name);
  const patch = JSON.stringify({ spec: { disruption: { consolidationPolicy: 'WhenEmpty' } } });
  return consolidationTurnsOn.foundIf(hop !== undefined && names.length > 0, {
    hop,
    message: `${hop} would start to consolidate the nodes of ${counted('NodePool', names)}: with WhenUnderutilized, its webhook turns consolidateAfter: Never into 0s.`,
    remedy: `Set WhenEmpty on each, which keeps Never and drifts no node:\nkubectl patch nodepools.v1beta1.karpenter.sh ${names[0]} --type merge -p '${patch}'`,
  });
}
