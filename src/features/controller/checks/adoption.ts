import { counted, findingKind, type Finding } from '../../../api/finding.ts';
import type { Install } from '../../../observe/install.ts';
import type { PlanContext } from '../../check.ts';

export const adoptInstallRisk = findingKind(
  'AdoptInstall',
  'Risk',
  'Karpenter is not a Helm release. The run makes it one, with values read from the live objects.',
);
export const installNotAdoptable = findingKind(
  'InstallNotAdoptable',
  'Blocker',
  "Karpenter is not a Helm release, and its chart cannot render the live objects' names and selectors.",
);

export function checkAdoption({ sources: { adoption }, cluster: { install }, route }: PlanContext): Finding[] {
  if (!adoption) return [];
  const [hop] = route.hops;
  if (adoption.conflicts.length > 0) return [unadoptableFinding(install, adoption.conflicts, hop)];

  const lost = [...install.inexpressible, ...adoption.overwritten];
  const loss =
    lost.length > 0
      ? `The chart cannot express ${counted('hand-made edit', lost)}, which this or a later chart may overwrite.`
      : 'The chart can express every edit that was found.';
  return [
    adoptInstallRisk.found({
      hop,
      message: `${subjectOf(install)}. It becomes the release ${install.releaseName} at ${adoption.version}, with values read from the live objects, while it keeps running. ${loss}`,
      remedy:
        'Stop whatever applies its manifests, since that would undo the upgrade. To keep applying them yourself, set spec.karpenter.managedBy: External.',
    }),
  ];
}

type Place = Pick<Install, 'namespace' | 'fullName'>;

function subjectOf({ namespace, fullName }: Place): string {
  return `Deployment ${namespace}/${fullName} is not a Helm release`;
}

export function unadoptableFinding(install: Place, conflicts: string[], hop: string | undefined): Finding {
  return installNotAdoptable.found({
    hop,
    message: `${subjectOf(install)}, and Helm cannot take it over: ${conflicts.join('; ')}.`,
    remedy: 'Undo those edits, or set spec.karpenter.managedBy: External and apply each published change yourself.',
  });
}
