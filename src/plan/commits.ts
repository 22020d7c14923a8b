// The commits that a route takes from other owners, read off its steps.
import type { Finding } from '../api/finding.ts';
import { isKarpenterHop } from '../api/spec.ts';
import { deleteAlphaObjects } from '../features/alpha/delete-alpha.ts';
import { fenceProvisioners } from '../features/alpha/fence-provisioners.ts';
import { awaitRights } from '../features/aws/await-rights.ts';
import { rightsMissing } from '../features/aws/planning/hop.ts';
import { awaitController, awaitCrds, awaitRelease, ownersOfStep } from '../features/handoff/await-owner.ts';
import { changeClass } from '../features/images/change-class.ts';
import { moveKubelet } from '../features/pools/move-kubelet.ts';
import type { PlannedStep } from '../features/step.ts';
import { CONTROLLER_CHART, CRD_CHART } from '../karpenter/names.ts';
import { EXTERNAL, formatOwner, ownerOfConfig, type ManagedBy, type Owner } from '../karpenter/ownership.ts';
import { chartVersionOf } from '../karpenter/releases.ts';
import type { Cluster } from '../observe/cluster.ts';
import type { ConfigObject } from '../observe/objects.ts';

export interface Commit {
  hop: string;
  owner: string;
  /** What is in it. */
  change: string;
}

interface Facts {
  findings: Finding[];
  managedBy: ManagedBy;
  /** Without it, the owners of pools are not known. */
  cluster?: Pick<Cluster, 'pools' | 'classes' | 'provisioners' | 'nodeTemplates'> | undefined;
}

/** At most these. A step whose change is live already asks for none. */
export function commitsOf(steps: PlannedStep[], facts: Facts): Commit[] {
  return steps.flatMap((step) => {
    const [owners, change] = (step.kind === changeClass.kind ? classRequestOf : requestOf)(step, facts);
    const names = [...new Set(owners.flatMap((owner) => (owner ? formatOwner(owner) : [])))];
    return names.length > 0 ? { hop: step.hop, owner: names.join(', '), change } : [];
  });
}

function requestOf(step: PlannedStep, { findings, managedBy, cluster }: Facts): [(Owner | undefined)[], string] {
  const ownersOf = (...lists: ConfigObject[][]): (Owner | undefined)[] =>
    lists.flat().map(({ raw }) => ownerOfConfig(raw, managedBy));
  const alpha = cluster ? ownersOf(cluster.provisioners, cluster.nodeTemplates) : [];
  const { crds, controller } = ownersOfStep(step);
  const version = isKarpenterHop(step.hop) ? chartVersionOf(step.hop) : '';
  switch (step.kind) {
    case awaitRelease.kind:
      return [[crds, controller], `${CRD_CHART} ${version}, and ${CONTROLLER_CHART} ${version} with its values`];
    case awaitController.kind:
      return [[controller], `${CONTROLLER_CHART} ${version} with its values`];
    case awaitCrds.kind:
      return [[crds], `${CRD_CHART} ${version}${conversionOf(step)}`];
    case moveKubelet.kind:
      // Whoever holds the Provisioners takes over their NodePools on the way.
      return [
        cluster ? [...ownersOf(cluster.pools, cluster.classes), ...alpha] : [],
        'the pools and classes as v1, unless they are already',
      ];
    case fenceProvisioners.kind:
      return [alpha, 'the new NodePools and classes, and a cpu limit of 0 on the Provisioners'];
    case deleteAlphaObjects.kind:
      return [alpha, 'the removal of the Provisioners and AWSNodeTemplates'];
    case awaitRights.kind:
      return [
        findings.filter(({ code, hop }) => code === rightsMissing.code && hop === step.hop).map(() => EXTERNAL),
        `the IAM rights of ${step.hop}`,
      ];
    default:
      return [[], ''];
  }
}

function classRequestOf({ args }: PlannedStep, { managedBy, cluster }: Facts): [(Owner | undefined)[], string] {
  const { name, alias } = changeClass.args.parse(args);
  const nodeClass = cluster?.classes.find(({ metadata }) => metadata.name === name);
  return [[nodeClass && ownerOfConfig(nodeClass.raw, managedBy)], `${alias} in EC2NodeClass ${name}`];
}

function conversionOf({ args }: PlannedStep): string {
  const { conversion, isInterim } = awaitCrds.args.parse(args);
  if (isInterim) return ', without conversion';
  return conversion ? ', with conversion' : '';
}
