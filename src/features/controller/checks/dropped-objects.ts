import { counted, findingKind, type Finding } from '../../../api/finding.ts';
import { includesKeepPolicy } from '../../../karpenter/helm-marks.ts';
import { hopsOf, type Hop } from '../../../karpenter/hops.ts';
import { droppedObjects } from '../../../karpenter/leftovers.ts';
import { parseManifest, type ManifestObject } from '../../../karpenter/manifest.ts';
import { CONTROLLER_CHART } from '../../../karpenter/names.ts';
import { formatOwner, ownerOf, typeOfOwner } from '../../../karpenter/ownership.ts';
import { translateValues } from '../../../karpenter/values/index.ts';
import { sameJson } from '../../../lib/json.ts';
import type { ConfigObject } from '../../../observe/objects.ts';
import type { PlanContext } from '../../check.ts';
import { objectsWouldBeDeleted } from '../../findings.ts';

export const objectsLeaveRelease = findingKind(
  'ObjectsLeaveRelease',
  'Warning',
  "Objects from the chart's extraObjects are kept in the cluster, but Helm no longer manages them.",
);

export function checkDroppedObjects({ cluster: { install, owners }, sources }: PlanContext): Finding[] {
  if (owners.controller || sources.failures.length > 0) return [];
  const deployed = install.release?.chartName === CONTROLLER_CHART ? parseManifest(install.release.manifest) : [];
  return sources.hops.flatMap(({ version: hop, manifest: after, valuesBefore }, index) => {
    const before = sources.hops[index - 1]?.manifest ?? deployed;
    const { vital, toKeep } = droppedObjects({ ...install, before, valuesBefore, after });
    return [
      ...objectsWouldBeDeleted.foundIf(vital.length > 0, {
        hop,
        message: `The chart of ${hop} no longer renders ${describe(vital)}, which Helm would delete.`,
        remedy:
          'Remove from spec.karpenter.values whatever renames or disables them, such as fullnameOverride or serviceAccount. If a post-renderer added them, move them out of the release first.',
      }),
      ...objectsLeaveRelease.foundIf(toKeep.length > 0, {
        hop,
        message: `${describe(toKeep)} from extraObjects will leave the Helm release at ${hop}. The run keeps them in the cluster.`,
        remedy: 'Keep them in manifests of their own from then on.',
      }),
    ];
  });
}

function describe(objects: ManifestObject[]): string {
  const labels = objects.map(({ kind, metadata }) => `${kind} ${metadata.name}`);
  return counted('object', labels);
}

const SYNC_OPTIONS = 'argocd.argoproj.io/sync-options';

function dropsExtraObjects({ from, to }: Hop): boolean {
  return translateValues({ from, to, values: { extraObjects: [{ kind: 'Provisioner' }] } }).notes.some(
    ({ kind }) => kind === 'extra-objects',
  );
}

/** A run that deploys the chart itself keeps what `extraObjects` made. Another owner would delete it, nodes and all. */
export function checkOwnedExtraObjects({ cluster, route }: PlanContext): Finding[] {
  const { install, owners, provisioners, nodeTemplates } = cluster;
  const hop = hopsOf(route).find(dropsExtraObjects)?.to;
  if (!owners.controller || hop === undefined) return [];
  const isAtRisk = ({ raw, metadata: { annotations } }: ConfigObject): boolean => {
    const owner = ownerOf(raw);
    const prunes = owner && typeOfOwner(owner).prunes?.(annotations);
    if (prunes !== undefined) return prunes && sameJson(owner, ownerOf(install.deployment.raw));
    return annotations['meta.helm.sh/release-name'] === install.releaseName && !includesKeepPolicy(annotations);
  };
  const names = [...provisioners, ...nodeTemplates]
    .filter(isAtRisk)
    .map(({ kind, metadata }) => `${kind.toLowerCase()}/${metadata.name}`);
  return objectsWouldBeDeleted.foundIf(names.length > 0, {
    hop,
    message: `${formatOwner(owners.controller)} deploys ${counted('object', names)} together with Karpenter. Any that comes from extraObjects is deleted at ${hop}, with its nodes.`,
    remedy: `Protect them, then move them to manifests of their own:\nkubectl annotate --overwrite ${names.join(' ')} helm.sh/resource-policy=keep ${SYNC_OPTIONS}=Prune=false`,
  });
}
