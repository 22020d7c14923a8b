import { counted, findingKind, type Finding } from '../../../api/finding.ts';
import { hasReached } from '../../../karpenter/releases.ts';
import type { PlanContext } from '../../check.ts';

export const autoModeSharesCrds = findingKind(
  'AutoModeSharesCRDs',
  'Warning',
  'EKS Auto Mode has NodePools in this cluster. The run leaves them and their nodes alone, but upgrades the CRDs that both use.',
);
export const autoModeUnsupported = findingKind(
  'AutoModeUnsupported',
  'Risk',
  "The run goes back to a release before 1.1, which takes the pools and claims of EKS Auto Mode for its own and may delete that mode's nodes.",
);

export function checkAutoMode({ cluster: { autoModePools }, route }: PlanContext): Finding[] {
  if (autoModePools.length === 0) return [];
  const pools = counted('NodePool', autoModePools);
  const shared = autoModeSharesCrds.found({
    message: `EKS Auto Mode manages ${pools}. The run does not check, hold, probe or replace them or their nodes. Auto Mode shares the CRDs nodepools.karpenter.sh and nodeclaims.karpenter.sh with Karpenter, so it will use those of ${route.target} too.`,
    remedy:
      'AWS advises against changing those CRDs while workloads move to Auto Mode. If you are moving, finish that first. Otherwise, check after the run that Auto Mode still launches nodes.',
  });
  if (!hasReached(route.from, 'v1') || hasReached(route.target, 'v1')) return [shared];
  const unsupported = autoModeUnsupported.found({
    message: `Karpenter ${route.target} would take ${pools} of EKS Auto Mode for its own, and may delete their nodes. Only 1.1 and later can run beside Auto Mode.`,
    remedy: 'Choose a targetVersion of 1.1 or later, or move the workloads off Auto Mode and remove its pools first.',
  });
  return [shared, unsupported];
}
